"""A name for each segment, from what sets it apart."""

import re
from collections import Counter

from dclust.report.profile import Profile, Trait

_EXTREME = 0.42
"""A standing beyond this is "very" high or low."""
_RECENCY = re.compile(r"\brecency\b|\b(days|weeks|months) since (last|order|purchase|visit|login)")
_LONGEST_WORDS = 32


def generated_names(profile: Profile) -> tuple[str, ...]:
    """Two phrases each, or three where two would not tell segments apart. No two are the same."""
    phrases = [_phrases(profile, cluster) for cluster in range(len(profile.sizes))]
    sharing = Counter(frozenset(own[:2]) for own in phrases)
    names = []
    for own in phrases:
        count = 2 if sharing[frozenset(own[:2])] == 1 else 3
        names.append(", ".join(own[:count]))
    uses = Counter(names)
    pairs = zip(names, profile.model.cluster_ids, strict=True)
    return tuple(name if uses[name] == 1 else f"{name} ({cluster})" for name, cluster in pairs)


def _phrases(profile: Profile, cluster: int) -> list[str]:
    standings = profile.standings[cluster]
    found = [_phrase(profile.traits[t], standings[t]) for t in profile.telling(cluster, 3)]
    if profile.model.preparation.is_sparse:
        found = [f"column {column}" for column in profile.heaviest(cluster)[0][:3]]
    if not found:
        return ["typical" if profile.sizes[cluster] else "empty"]
    return list(dict.fromkeys(found))


def _phrase(trait: Trait, standing: float) -> str:
    """Such as "high spend", for a segment that stands so."""
    is_high = bool(standing > 0)
    degree = "very " if abs(standing) > _EXTREME else ""
    name = trait.feature.spoken(_in_words(trait.feature.name), trait.index)
    if own := trait.feature.phrase(name, trait.index, is_high, degree):
        return own
    if name == "monetary":
        name = "spend"
    if trait.flag:
        return f"with {name}" if is_high else f"without {name}"
    if not _RECENCY.search(name):
        return f"{degree}{'high' if is_high else 'low'} {name}"
    if is_high:
        return "long lapsed" if degree else "lapsed"
    return f"{degree}recent"


def _in_words(name: str) -> str:
    """`AnnualIncome_k` as "annual income k"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).replace("_", " ").split()
    return " ".join(words).lower()[:_LONGEST_WORDS].strip()


def segment_names(profile: Profile) -> tuple[str, ...]:
    """The model's own, if it has any."""
    return profile.model.names or profile.model.descriptions or generated_names(profile)
