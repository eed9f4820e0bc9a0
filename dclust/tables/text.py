"""Numbers and dates written as text.

A *reading* is a decimal mark ("." or ","), an order of a date's parts ("ymd", "dmy" or
"mdy"), or a strptime format. A date reads as its days since 1970.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.tables.arrays import arrow, as_text, numbers, text_bytes

MARKS = (".", ",")
DATE_ORDERS = ("ymd", "dmy", "mdy")
SHORT_YEAR_FIRST = "short ymd"
"""As in 26-06-29. It is never taken unasked, but it casts doubt on the other orders."""

WHOLE_NUMBER = r"0|-?[1-9]\d{0,17}"
"""One that fits 64 bits, and would be printed the same again."""
_NULL_WORDS = ("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")
_NULL_SIGNS = ("?", ".", "-", "--", "–", "—")
CURRENCY = (
    r"(?:US|R|C|A)?\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr)\b|zł|Kč"
)
_NUMBER = (
    r"(?i)^[+-]?((((\d+|[1-9]\d{0,2}((G\d{3})+|(G\d\d)+G\d{3}))(D\d*)?|D\d+)(e[+-]?\d+|%)?)"
    r"|inf|infinity)$"
)
"""G stands for a mark between groups of digits, and D for the decimal mark."""
_WITHOUT_WORDS = rf"(?i)^(?:[^a-z@:]|{CURRENCY}|e|true|false|inf|infinity|nan|nan\(.*\))*$"
"""One quick test that every number passes, and that most other text fails."""
_FEW = 16
_PLAIN_NUMBER = re.compile(r"[+-]?\d{1,99}(\.\d*|,(\d\d?|\d{4,}))?([eE][+-]?\d\d?)?")
_ROUNDED_ID = r"^\s*\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)\s*$"
"""Spreadsheets write numbers so from 12 digits on."""
_DATE = r"^(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})([ T]\d\d?:.*)?$"


def cells(column: pa.Array, nulls: Sequence[str], *, usual_nulls: bool = True) -> pa.Array:
    """Text without its padding, and null where it spells a missing value."""
    text = as_text(column)
    spellings = ["", *(null.strip().lower() for null in nulls)]
    if usual_nulls:
        spellings += [*_NULL_WORDS, *_NULL_SIGNS]
    if _are_long_and_solid(text, max(map(len, spellings))):
        return text
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(spellings)), None, text)


def _are_long_and_solid(text: pa.Array, short: int) -> bool:
    """Whether every cell is ASCII without spaces, and longer than `short`, as most ids are."""
    edges, data = text_bytes(text)
    if not len(text) or np.diff(edges).min() <= short:
        return False
    return bool(data[edges[0] : edges[-1]].view(np.int8).min() > ord(" "))


def null_values(nulls: Sequence[str]) -> tuple[float, ...]:
    """The numbers among the spellings of a missing value. They match however a cell writes them."""
    plain = (null.strip() for null in nulls if _PLAIN_NUMBER.fullmatch(null.strip()))
    return tuple(float(null.replace(",", ".")) for null in plain)


def require_whole_ids(ids: pa.Array, name: str) -> None:
    """Refuse ids that a spreadsheet took for numbers and rounded, so that different ones merge."""
    edges, data = text_bytes(ids)
    if not (data[edges[0] : edges[-1]] == ord("+")).any():
        return
    suspects = ids.filter(pc.match_substring(ids, "+"))
    rounded = suspects.filter(pc.match_substring_regex(suspects, _ROUNDED_ID))
    if len(rounded):
        raise InputError(
            f"Column {name!r} has the id {rounded[0].as_py()!r}, whose last digits are lost, so "
            "that different ids look the same. A spreadsheet does that to long numbers. Export "
            "the ids again, as text."
        )


def without_zero_decimals(text: pa.Array) -> pa.Array:
    """17850.0 as 17850: pandas writes whole numbers so once their column has a null."""
    return pc.replace_substring_regex(text, rf"^({WHOLE_NUMBER})\.0*$", r"\1")


def all_match(text: pa.Array, pattern: str) -> bool:
    """Whether every cell that is not null has the pattern."""
    return bool(pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py())


def parse(text: pa.Array, reading: str) -> pa.Array:
    """The cells as float64, with null where one does not fit the reading."""
    if reading in MARKS:
        return _numbers(text, reading)
    if reading not in (*DATE_ORDERS, SHORT_YEAR_FIRST):
        return days(pc.strptime(text, reading, "s", error_is_null=True))
    order = reading.removeprefix("short ")
    year, month, day = (f"\\{order.index(part) + 1}" for part in "ymd")
    text = like_dates(text)
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.float64())
    iso = pc.replace_substring_regex(text, _DATE, f"{year}-{month}-{day}")
    if reading != "ymd":  # two digits mean 1969 to 2068, as for strptime
        iso = _rewritten(iso, (r"^(69|[7-9]\d)-", r"19\1-"), (r"^(\d\d)-", r"20\1-"))
    return days(pc.strptime(_only(iso, r"^\d{4}-"), "%Y-%m-%d", "s", error_is_null=True))


def like_numbers(text: pa.Array) -> pa.Array:
    """With null for most cells that can be no number. They are then quicker to parse."""
    return _only(text, _WITHOUT_WORDS)


def like_dates(text: pa.Array) -> pa.Array:
    """With null for the cells that can be no date in any order."""
    return _only(text, _DATE)


def plain_numbers(column: pa.Array) -> Array | None:
    """The values, with NaN for an empty cell, if Arrow can read every other cell as it stands."""
    column = column.cast(pa.string())
    is_filled = np.diff(text_bytes(column)[0]) > 0
    if is_filled.all():
        cast = _cast(column)
        return None if cast is None else numbers(cast)
    cast = _cast(column.filter(arrow(is_filled)))
    if cast is None:
        return None
    values = np.full(len(column), np.nan)
    values[is_filled] = numbers(cast)
    return values


def _cast(text: pa.Array) -> pa.Array | None:
    try:
        text[:_FEW].cast(pa.float64())  # Arrow would word an error for every cell that fails
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def days(moments: pa.Array) -> pa.Array:
    return moments.cast(pa.date32(), safe=False).cast(pa.int32()).cast(pa.float64())


def _numbers(text: pa.Array, mark: str) -> pa.Array:
    if mark == "." and (cast := _cast(text)) is not None:
        return cast
    text = like_numbers(text)
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.float64())
    bare = _rewritten(
        pc.utf8_normalize(text, "NFKC"),  # full-width digits
        (r"(?i)^true$", "1"),
        (r"(?i)^false$", "0"),
        (rf"\pZ*(?:{CURRENCY})\pZ*", ""),
        ("^-$", "0"),  # an accountant's $-
        (r"\pZ+%$", "%"),
        ("^[−–]", "-"),
        (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    )
    other_mark = "," if mark == "." else "."
    group = rf"[{other_mark}'’\pZ]"
    fitting = _only(bare, _NUMBER.replace("G", group).replace("D", f"[{mark}]"))
    standard = _rewritten(fitting, (group, ""), (",", "."), ("%", "e-2"), (r"^\+", ""))
    return standard.cast(pa.float64())


def _only(text: pa.Array, pattern: str) -> pa.Array:
    if text.null_count == len(text):
        return text
    return pc.if_else(pc.match_substring_regex(text, pattern), text, None)


def _rewritten(text: pa.Array, *rules: tuple[str, str]) -> pa.Array:
    for pattern, replacement in rules:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text
