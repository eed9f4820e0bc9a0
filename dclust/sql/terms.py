"""Expressions that every dialect writes alike."""

from collections.abc import Sequence

import numpy as np

_LONGEST_CHAIN = 16


def number(value: float) -> str:
    """With an exponent, which makes it a double and not a decimal."""
    text = np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    return f"({text})" if text.startswith("-") else text


def short_number(value: float) -> str:
    """As people write it."""
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else repr(value)


def comparison(operand: str, literal: str, is_above: bool) -> str:
    return f"{operand} {'>' if is_above else '<='} {literal}"


def total(terms: Sequence[str]) -> str:
    """Nested, since parsers limit the depth that a long chain of + has."""
    if len(terms) <= _LONGEST_CHAIN:
        return " + ".join(terms)
    half = len(terms) // 2
    return f"({total(terms[:half])}) + ({total(terms[half:])})"


def least(terms: Sequence[str]) -> str:
    return f"LEAST({', '.join(terms)})" if len(terms) > 1 else terms[0]


def is_among(value: str, numbers: Sequence[float]) -> str:
    """The warehouse may hold the column as 32-bit floats, so their nearest ones match too."""
    with np.errstate(over="ignore"):
        narrowed = np.array(numbers, np.float32)
    both = dict.fromkeys([*numbers, *narrowed[np.isfinite(narrowed)].tolist()])
    return f"({value} IN ({', '.join(map(number, both))}))"
