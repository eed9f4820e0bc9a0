"""What a table's columns hold, and what each is for."""
