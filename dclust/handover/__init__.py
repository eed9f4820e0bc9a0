"""What is done with a finished result: it is renamed, compared with another, and exported."""
