"""Holds rows where the work is done, and runs passes over them."""
