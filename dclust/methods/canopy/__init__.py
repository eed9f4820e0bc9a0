"""Canopy clustering, and k-means that starts from it."""
