"""Name a segment of vectors by the words that mark its rows' texts."""

import math
import re
from collections import Counter

from dclust.report.profile import Profile

_WORD = re.compile(r"[^\W\d_]{3,20}(?![\w'’])")
_MOST_WORDS = 3
_LEAST_SHARE = 0.15
_LEAST_ROWS = 2
"""A word must be in so many of a segment's texts. One row's words are no name, and are private."""
_LEAST_LIFT = 1.5
_EMPTY_WORDS = frozenset(
    re.findall(
        r"\w+",
        "about all and any are been but can could did does for from had has have how its many much "
        "not please should that the their them there they this was were what when where which who "
        "why will with would you your",
    )
)


def topics(profile: Profile) -> dict[int, str]:
    """By cluster, for those whose texts share some words. The weights are like TF-IDF's."""
    captions = profile.sample.columns.get("captions")
    if captions is None:
        return {}
    labels = profile.sample.labels.tolist()
    drawn = Counter(labels)
    by_cluster: dict[int, Counter[str]] = {label: Counter() for label in drawn}
    for label, caption in zip(labels, captions, strict=True):
        by_cluster[label].update(set(_WORD.findall(caption.lower())) - _EMPTY_WORDS)
    everywhere: Counter[str] = Counter()
    for counts in by_cluster.values():
        everywhere.update(counts)

    names = {}
    for label, counts in by_cluster.items():
        weights = {}
        for word, rows in counts.items():
            share = rows / drawn[label]
            lift = share * len(labels) / everywhere[word]
            if rows >= _LEAST_ROWS and share >= _LEAST_SHARE and lift >= _LEAST_LIFT:
                weights[word] = round(share * math.log(lift), 9)
        if words := sorted(weights, key=lambda word: (-weights[word], word))[:_MOST_WORDS]:
            names[label] = f"about {', '.join(words)}"
    return names
