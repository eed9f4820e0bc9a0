"""Methods whose clusters lie around their centres: k-means and its relatives."""
