"""Methods in which a row belongs to every cluster, to a degree."""
