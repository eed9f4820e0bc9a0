"""Methods that find clusters where rows lie dense."""
