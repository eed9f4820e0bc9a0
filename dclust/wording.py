"""Figures and counts as people read them."""

import math
from collections.abc import Sequence


def figure(value: float | None, blur: float = 0) -> str:
    """About four digits. A value within `blur` of 0 is 0."""
    if value is None or math.isnan(value):
        return "–"
    if abs(value) <= blur:
        return "0"
    if not 1e-3 <= abs(value) < 1e12:
        return f"{value:.3g}"
    text = f"{value:,.{max(0, 3 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """In whole numbers, unless that would hide a small share or a small remainder."""
    if math.isnan(share):
        return "–"
    if 0 < share < 0.0005:
        return "<0.1%"
    is_near_an_end = 0 < abs(share) < 0.095 or 0.995 <= share < 0.9995
    return f"{share:z.1%}" if is_near_an_end else f"{share:z.0%}"


def listed(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 cluster" and "1,200 clusters"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
