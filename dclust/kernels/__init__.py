"""Arrays in, arrays out, on one thread and without the GIL."""
