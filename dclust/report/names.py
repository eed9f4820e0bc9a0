"""A name for each segment, from what sets it apart."""

from collections import Counter

import numpy as np

from dclust.report.profile import Profile, Trait
from dclust.report.topics import topics
from dclust.report.trade_names import trade_names
from dclust.tables import phrases

_EXTREME = 0.42
"""A standing beyond this is "very" high or low."""
_TRAITS_TRIED = 12
"""Many may give one phrase, such as "no internet service"."""


def generated_names(profile: Profile) -> tuple[str, ...]:
    """Two phrases each, or three where two would not tell segments apart. No two are the same."""
    ids = profile.model.cluster_ids
    found = [_phrases(profile, cluster) for cluster in range(len(ids))]
    sharing = Counter(frozenset(own[:2]) for own in found)
    given = trade_names(profile) | topics(profile)
    names = []
    for cluster, own in enumerate(found):
        count = 2 if sharing[frozenset(own[:2])] == 1 else 3
        names.append(given.get(cluster) or _joined(own[:count]) or _plain(profile, cluster))
    uses = Counter(names)
    pairs = zip(names, ids, strict=True)
    return tuple(name if uses[name] == 1 else f"{name} ({cluster})" for name, cluster in pairs)


def _phrases(profile: Profile, cluster: int) -> list[str]:
    found = []
    for index in profile.telling(cluster, _TRAITS_TRIED):
        trait = profile.traits[index]
        standing = profile.standings[cluster, index]
        phrase = _phrase(trait, standing)
        has_it = profile.middles[cluster, index] > 0.5
        if not trait.flag or has_it == (standing > 0):
            found.append(phrase)
        elif standing > 0:
            found.append(f"often {phrase}")
    return list(dict.fromkeys(found))


def _joined(found: list[str]) -> str:
    """Two that start alike share that, as in "low spend on wine and meat"."""
    if len(found) > 1:
        start, on, _ = found[0].partition(" on ")
        if on and found[1].startswith(start + on):
            found = [f"{found[0]} and {found[1].removeprefix(start + on)}", *found[2:]]
    return ", ".join(found)


def _phrase(trait: Trait, standing: float) -> str:
    """Such as "high spend", for a segment that stands so."""
    is_high = bool(standing > 0)
    degree = "very " if abs(standing) > _EXTREME else ""
    name = phrases.spoken(trait.feature.name)
    if own := trait.feature.phrase(name, trait.index, is_high, degree):
        return own
    if trait.flag:
        return phrases.of_answer(name, is_yes=is_high)
    return phrases.of_amount(name, is_high, degree)


def _plain(profile: Profile, cluster: int) -> str:
    """For a segment that nothing sets apart, but that it lies between the others."""
    if not profile.sizes[cluster]:
        return "empty"
    if profile.sizes[cluster] == round(profile.stands_for.sum()):
        return "everyone"
    for index in profile.most_telling:
        trait = profile.traits[index]
        middles = profile.middles[:-1, index]
        is_between = np.any(middles < middles[cluster]) and np.any(middles > middles[cluster])
        if trait.feature.is_amount and not trait.flag and is_between:
            return f"mid-range {phrases.as_noun(phrases.spoken(trait.feature.name))}"
    return f"segment {profile.model.cluster_ids[cluster]}"
