"""Work that outlives one run."""
