"""Pieces of SQL text, for the features, steps and models that write their own."""
