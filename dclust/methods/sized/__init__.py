"""k-means with a least and a greatest size for every cluster."""
