"""The names that marketers give to segments by recency, frequency and monetary value."""

import re
from collections.abc import Callable
from typing import NamedTuple

from dclust.report.profile import Profile
from dclust.tables import phrases

_MOST_FEATURES = 6
"""With more, the segments are about other things too."""
_MEASURES = (
    phrases.RECENCY,
    re.compile(r"^((order |purchase )?frequency|(number (of )?|total |n )?orders|order count)$"),
    re.compile(r"^(total )?(monetary( value)?|spend|spent|revenue|sales|amount)$"),
)


class _Ranks(NamedTuple):
    """The mean rank of a segment's customers, from 0 to 1. In each, higher is better."""

    recent: float
    frequent: float
    spending: float

    @property
    def worth(self) -> float:
        return (self.frequent + self.spending) / 2


class _Name(NamedTuple):
    """Of the segments that it `fits`, it goes to the one with the highest `claim`."""

    text: str
    fits: Callable[[_Ranks], bool]
    claim: Callable[[_Ranks], float]


_NAMES = (
    _Name("Champions", lambda s: s.recent >= 0.6 and s.worth >= 0.7, lambda s: s.recent + s.worth),
    _Name("Lost", lambda s: s.recent < 0.3 and s.worth < 0.45, lambda s: -s.recent - s.worth),
    _Name("At risk", lambda s: s.recent < 0.42 and s.worth >= 0.45, lambda s: s.worth - s.recent),
    _Name("New", lambda s: s.recent >= 0.55 and s.frequent < 0.4, lambda s: s.recent - s.frequent),
    _Name("Loyal", lambda s: s.recent >= 0.5 and s.frequent >= 0.65, lambda s: s.frequent),
    _Name("Big spenders", lambda s: s.recent >= 0.42 and s.spending >= 0.8, lambda s: s.spending),
    _Name("Promising", lambda s: s.recent >= 0.55 and 0.4 <= s.worth < 0.7, lambda s: s.recent),
    _Name("Hibernating", lambda s: s.recent < 0.35 and s.worth < 0.45, lambda s: -s.recent),
    _Name(
        "About to sleep", lambda s: 0.35 <= s.recent < 0.55 and s.worth < 0.4, lambda s: -s.worth
    ),
    _Name(
        "Need attention", lambda s: 0.35 <= s.recent < 0.55 and s.worth >= 0.4, lambda s: s.worth
    ),
)
"""Each goes to one segment at most, in this order."""


def trade_names(profile: Profile) -> dict[int, str]:
    """By cluster, for those that one fits."""
    traits = _measures(profile)
    if traits is None:
        return {}
    unnamed = {}
    for cluster, (recency, frequency, monetary) in enumerate(profile.standings[:, traits].round(6)):
        if 0 < profile.sizes[cluster] < profile.sizes.sum():
            unnamed[cluster] = _Ranks(0.5 - recency, 0.5 + frequency, 0.5 + monetary)
    names = {}
    for name in _NAMES:
        claims = {cluster: name.claim(own) for cluster, own in unnamed.items() if name.fits(own)}
        if claims:
            cluster = max(claims, key=claims.__getitem__)
            names[cluster] = name.text
            del unnamed[cluster]
    return names


def _measures(profile: Profile) -> list[int] | None:
    """The traits of recency, frequency and monetary value, if the features are mostly those."""
    if len(profile.model.features) > _MOST_FEATURES:
        return None
    amounts = {
        profile.traits[index].spoken: index
        for index in profile.most_telling
        if profile.traits[index].feature.is_amount and not profile.traits[index].flag
    }
    found = []
    for pattern in _MEASURES:
        matches = [index for name, index in amounts.items() if pattern.search(name)]
        if not matches:
            return None
        found.append(matches[0])
    return found
