"""The steps from input units to the space that is clustered in."""
