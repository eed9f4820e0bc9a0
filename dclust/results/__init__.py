"""The pipeline from a table to its labels, and what it stores."""
