"""A name for each segment, from what sets it apart."""

from collections import Counter, defaultdict

import numpy as np

from dclust.report.profile import Profile, Trait
from dclust.report.topics import topics
from dclust.report.trade_names import trade_names
from dclust.tables import phrases

_EXTREME = 0.42
_SLIGHT = 0.2
"""A standing beyond the first is "very" high or low, and one within the second "fairly" so."""
_MOST_RIVALS = 20
_TRAITS_TRIED = 12
"""Many may give one phrase, such as "no internet service"."""


def generated_names(profile: Profile) -> tuple[str, ...]:
    """Two phrases each, or three where two would not tell segments apart. No two are the same."""
    ids = profile.model.cluster_ids
    found = [_phrases(profile, cluster) for cluster in range(len(ids))]
    alike = defaultdict(list)
    for own in found:
        alike[frozenset(own[:2])].append(own)
    given = trade_names(profile) | topics(profile)
    names = []
    for cluster, own in enumerate(found):
        words = _joined(_distinctive(own, alike[frozenset(own[:2])]))
        names.append(given.get(cluster) or words or _plain(profile, cluster))
    uses = Counter(names)
    pairs = zip(names, ids, strict=True)
    return tuple(name if uses[name] == 1 else f"{name} ({cluster})" for name, cluster in pairs)


def _phrases(profile: Profile, cluster: int) -> list[str]:
    found = []
    for index in profile.telling(cluster, _TRAITS_TRIED):
        trait = profile.traits[index]
        standing = profile.standings[cluster, index]
        phrase = _phrase(trait, standing)
        holds_for = profile.known[cluster, index]
        if trait.flag:
            share = profile.middles[cluster, index]
            holds_for *= share if standing > 0 else 1 - share
        if holds_for > 0.5:
            found.append(phrase)
        elif trait.flag and standing > 0:
            found.append(f"often {phrase}")
    return list(dict.fromkeys(found))


def _distinctive(own: list[str], alike: list[list[str]]) -> list[str]:
    """The first two phrases. If those are `alike` in several, the rarest among them as well."""
    if len(alike) == 1 or len(own) <= 2:
        return own[:2]
    rivals = alike[:_MOST_RIVALS]
    return [*own[:2], min(own[2:], key=lambda phrase: sum(phrase in each for each in rivals))]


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
    degree = ""
    if abs(standing) > _EXTREME:
        degree = "very "
    elif abs(standing) < _SLIGHT:
        degree = "fairly "
    name = trait.spoken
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
            return f"mid-range {phrases.as_noun(trait.spoken)}"
    if len(profile.readable) and 2 * profile.sizes[cluster] > profile.stands_for.sum():
        return "the majority"
    return f"segment {profile.model.cluster_ids[cluster]}"
