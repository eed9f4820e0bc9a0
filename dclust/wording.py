"""Figures and counts as people read them."""

import math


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


def counted(count: int, noun: str) -> str:
    """Such as "1 cluster" and "1,200 clusters"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
