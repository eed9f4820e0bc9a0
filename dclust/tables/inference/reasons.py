"""Reasons to leave a column out that the code goes by. Runs store them, so the words must stay."""

from dclust.spelling import option

CONSTANT = "constant"
EMPTY = "empty"
ROW_COUNTER = "a row counter"
OUTCOME = "named like an outcome"
NAMED_KEY = "a key, by its name and values"
PADDED_CODES = "codes with leading zeros"
EXCLUDED = "excluded"
NOT_CHOSEN = f"not in {option('columns')}"
PROFILED = f"given by {option('profile')}"
PARTITION = "a partition folder"
TEXT = "text"
NUMBERS_AS_TEXT = "numbers stored as text"
SELDOM_REPEATING = "text that seldom repeats"
MANY_LEVELS = "text with many levels"
BESIDE_A_VECTOR = "beside a vector"
NEW_SINCE_REFIT = "no feature at the last refit"


def is_unseen(reason: str) -> bool:
    """Whether it says nothing against the column's values, which may well be worth a profile."""
    is_not_chosen = reason.startswith("not in ")  # in the spelling of any front end
    unseen = OUTCOME, EXCLUDED, PARTITION, TEXT, BESIDE_A_VECTOR, NEW_SINCE_REFIT
    return is_not_chosen or reason in unseen
