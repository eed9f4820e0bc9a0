"""Table in, result folder out."""
