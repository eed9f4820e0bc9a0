"""English for a column, and for a segment that is high or low in it or has one of its levels."""

import re

YES = ("yes", "y", "true", "ja", "oui", "si", "sí", "sim")
_NO = ("no", "n", "false", "none", "nein", "nee", "non", "não")
_EVENT = re.compile(r"churn|attrit|cancel|lost|left|exit|default|fraud|convert|respond|bad")
_NEGATION = re.compile(r"\b(no|not|non|never)\b|^(non|un)")
_LONGEST = 40

_SHORT_FOR = {
    "acct": "account",
    "amt": "amount",
    "avg": "average",
    "bal": "balance",
    "cnt": "count",
    "ct": "count",
    "cust": "customer",
    "freq": "frequency",
    "mnt": "spend on",
    "nb": "number",
    "nbr": "number",
    "num": "number",
    "pct": "share",
    "perc": "share",
    "pmt": "payment",
    "prc": "share",
    "qty": "quantity",
    "tot": "total",
    "trx": "transactions",
    "txn": "transactions",
    "txns": "transactions",
    "yr": "year",
    "yrs": "years",
}
_NEW_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_")
_UNIT = re.compile(r"\s+[(\[].*[)\]]$")

RECENCY = re.compile(
    r"^(?!.*(score|rank|tile|decile|band)).*\brecency( (in )?(days|weeks|months))?$"
    r"|\b(days|weeks|months) since (last$|(last )?(order|purchase|visit|login|transaction|activ))"
)
"""Time since the customer was last seen. A score of recency runs the other way."""
_TIME_SINCE = re.compile(r"(days|weeks|months|years) since .+")
_BIRTH_YEAR = re.compile(r"year (of )?birth|birth year")
_DURATION = re.compile(r"(.* )?(tenure|duration|length)")
_COUNT = re.compile(r"(?:(?:number|count)(?: of)?|n|no of) (.+)|(.+) count")
_COUNTABLE = re.compile(
    r"((?!amount |spend )\w+ )*(orders|visits|transactions|children|calls|sessions)"
)
_AMOUNT = re.compile(r"amount (?!of |on |in |per |\w+ed\b|spent|paid|due)(.+)")
_A_STATE = re.compile(r"(.* )?(citizen|member|smoker|student|owner|subscriber|active|\w{3,}ed)")
_A_PLACE = re.compile(r"(.* )?(city|country|county|district|geography|province|region|state|town)")
_GOES_WITHOUT_SAYING = re.compile(
    r"(.* )?(gender|sex|marital|status|job|occupation|profession|relationship)|column \d+"
)
_A_WORD = re.compile(r"[^\W\d_]{3}")


def spoken(name: str) -> str:
    """`AvgOrderAmt (k$)` as "average order amount"."""
    words = _NEW_WORD.sub(" ", _UNIT.sub("", name[:200])).split()
    is_shouted = name.isupper() and any(len(word) > 3 and word.isalpha() for word in words)
    words = [word.lower() if is_shouted else _in_a_sentence(word) for word in words]
    return _short(" ".join(_SHORT_FOR.get(word.lower(), word) for word in words)) or "value"


def affirms(level: str, column: str) -> bool:
    """Whether a level of an outcome says that it happened."""
    words = level.lower().replace("_", " ")
    if _NEGATION.search(words):
        return False
    return words in YES or words == column.lower() or bool(_EVENT.match(words))


def of_date(name: str, is_high: bool, degree: str) -> str:
    if "birth" in name or name == "dob":
        return "younger" if is_high else "older"
    return f"{degree}{'recent' if is_high else 'early'} {name}"


def of_amount(name: str, is_high: bool, degree: str) -> str:
    """Such as "very high spend". `name` is `spoken`, and `degree` is such as "very "."""
    if RECENCY.search(name):
        lapsed = {"very ": "long lapsed", "fairly ": "less recent"}.get(degree, "lapsed")
        return lapsed if is_high else f"{degree}recent"
    if name == "age" or _BIRTH_YEAR.fullmatch(name):
        return "older" if is_high == (name == "age") else "younger"
    if _DURATION.fullmatch(name):
        return f"{degree}{'long' if is_high else 'short'} {name}"
    if things := _things_counted(name):
        return f"{degree}{'many' if is_high else 'few'} {things}"
    return f"{degree}{'high' if is_high else 'low'} {as_noun(name)}"


def as_noun(name: str) -> str:
    if name == "monetary":
        return "spend"
    if things := _things_counted(name):
        return f"number of {things}"
    amount = _AMOUNT.fullmatch(name)
    return f"amount of {amount[1]}" if amount else name


def of_answer(name: str, is_yes: bool) -> str:
    """Such as "with dependents", "no internet service" or "not married"."""
    if name in ("sex", "gender"):  # which of 0 and 1 is which is not known
        return f"{name} {int(is_yes)}"
    state = name.removeprefix("is ")
    if state != name or _A_STATE.fullmatch(name):
        return state if is_yes else f"not {state}"
    thing = name.removeprefix("has ").removesuffix(" flag")
    return f"with {thing}" if is_yes else f"no {thing}"


def of_level(name: str, level: str, is_had: bool, *, is_one_of_two: bool) -> str:
    """Such as "two year contract", "in France" or "channel 2"."""
    level = _short(level.replace("_", " "))
    if level.lower() in (*YES, *_NO) and (is_had or is_one_of_two or level.lower() in YES):
        return of_answer(name, is_yes=(level.lower() in YES) == is_had)
    if not _A_WORD.search(level) or level.lower() in _NO:
        return f"{name} {level}" if is_had else f"{name} other than {level}"
    if _A_PLACE.fullmatch(name):
        return f"in {level}" if is_had else f"outside {level}"
    words = " ".join(map(_in_a_sentence, level.split()))
    if words.startswith("no "):
        return words if is_had else of_answer(words.removeprefix("no "), is_yes=True)
    if _GOES_WITHOUT_SAYING.fullmatch(name) or name in words:
        return words if is_had else f"not {words}"
    if name.startswith("payment "):
        return f"pays by {words}" if is_had else f"does not pay by {words}"
    return f"{words} {name}" if is_had else f"no {words} {name}"


def _things_counted(name: str) -> str | None:
    if count := _COUNT.fullmatch(name):
        things = count[1] or count[2]
        return things if count[1] or things.endswith("s") else f"{things}s"
    is_countable = _COUNTABLE.fullmatch(name) or _TIME_SINCE.fullmatch(name)
    return name.removeprefix("total ") if is_countable else None


def _in_a_sentence(word: str) -> str:
    """In small letters, unless it is like TV or NOx."""
    return word.lower() if word[1:] == word[1:].lower() else word


def _short(text: str) -> str:
    if len(text) <= _LONGEST:
        return text
    return text[:_LONGEST].rpartition(" ")[0] or text[:_LONGEST]
