"""The stream, which learns from each file that arrives in a folder."""
