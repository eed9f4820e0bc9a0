"""Input formats. Each gives a snapshot of fragments."""
