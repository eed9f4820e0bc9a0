"""Sums and samples that do not depend on how the rows are split."""
