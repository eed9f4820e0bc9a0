"""Reasons to leave a column out that the code goes by. Runs store them, so the words must stay."""

CONSTANT = "constant"
EMPTY = "empty"
ROW_COUNTER = "a row counter"
OUTCOME = "named like an outcome"
NAMED_KEY = "a key, by its name and values"
PADDED_CODES = "codes with leading zeros"
