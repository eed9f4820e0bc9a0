"""Thin scikit-learn classes over the methods."""
