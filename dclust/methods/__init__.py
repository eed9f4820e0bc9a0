"""Clustering algorithms, as passes over `Points`."""
