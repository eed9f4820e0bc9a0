"""The nightly job, its gates and its store."""
