"""Files and folders on fsspec, and results that are whole or absent."""
