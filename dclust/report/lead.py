"""The sentences that open the report."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from dclust.methods.findings import Note
from dclust.report.page import Text, capitalised, clipped
from dclust.report.segments import Segments
from dclust.report.stability import is_stable
from dclust.results.profiles import CLUSTERS, Measure
from dclust.results.summaries import FittedSummary, TableSummary
from dclust.wording import counted, figure, listed, percent

_FEATURES_NAMED = 5
_FEATURES_TELLING = 3
_OUTCOMES_TOLD = 2
_SEGMENTS_NAMED = 2
_SLIGHT = 0.1
"""A difference in an outcome, as a share of everyone's figure."""
_TINY = 0.05
"""As a share of an even split's rows. The outcome of a smaller segment is mostly chance."""


def lead(segments: Segments, value_name: str | None) -> list[Text]:
    """Any warnings; what the segments show; and how far they go."""
    summary = segments.summary
    warnings = summary.warnings if isinstance(summary, FittedSummary) else ()
    return [
        *(Text(clipped(warning, 600), "warning") for warning in warnings),
        *(Text(sentence, "lead") for sentence in _findings(segments, value_name)),
        Text(Markup(" ").join(_caveats(segments))),
    ]


def _findings(segments: Segments, value_name: str | None) -> Iterator[str]:
    profiles = segments.summary.profiles
    sizes = segments.profile.sizes
    first = segments.shown[0]
    size = f"{percent(sizes[first] / segments.rows)} of the {segments.unit}"
    value = profiles.value
    if value and not np.isnan(value.shares_of_total[first]):
        worth = percent(value.shares_of_total[first])
        yield Markup("The most valuable segment, {}, has {}, and {} of all {}.").format(
            _name(segments, first), size, worth, value_name or clipped(value.heading)
        )
    elif value and np.ptp(value.totals) > 0:
        yield Markup("The most valuable segment, {}, has {}, and {} in {}.").format(
            _name(segments, first), size, figure(value.totals[first]), clipped(value.heading)
        )
    else:
        largest = int(sizes.argmax())
        yield Markup("The largest segment, {}, has {} of the {}.").format(
            _name(segments, largest), percent(sizes[largest] / segments.rows), segments.unit
        )
    events = [profile.event for profile in profiles.leading if profile.event]
    for event in events[:_OUTCOMES_TOLD]:
        yield from _range_of(segments, event)


def _range_of(segments: Segments, event: Measure) -> Iterator[str]:
    sizes = segments.profile.sizes
    counts = (sizes >= _TINY * sizes.mean()) & np.isfinite(event.means[CLUSTERS])
    if np.count_nonzero(counts) < 2:
        return
    means = np.where(counts, event.means[CLUSTERS], np.nan)
    low, high = int(np.nanargmin(means)), int(np.nanargmax(means))
    is_level = means[high] - means[low] <= _SLIGHT * abs(event.means[-1])
    title = capitalised(clipped(event.title))
    if is_level and (event.is_share or event.feature.is_amount):
        overall = event.mean_in_words(-1)
        yield f"{title} is much the same in every segment: {overall}."
    else:
        yield Markup(
            "{} is highest in {}, at {}, and lowest in {}, at {}; overall it is {}."
        ).format(
            title,
            _name(segments, high),
            event.mean_in_words(high),
            _name(segments, low),
            event.mean_in_words(low),
            event.mean_in_words(-1),
        )


def _caveats(segments: Segments) -> Iterator[str]:
    summary = segments.summary
    yield _grounds(segments)
    if isinstance(summary, FittedSummary):
        choice = summary.fitting.k_choice
        if choice and not choice.clustered:
            yield "No number of segments stands out, so another may serve as well."
        yield from _trust(segments, summary.stability or ())
        yield from (each.text for each in summary.fitting.findings if isinstance(each, Note))
    yield from _rows_left_out(summary)


def _grounds(segments: Segments) -> str:
    """What the rows were grouped by."""
    profile = segments.profile
    features = segments.summary.clusters.features
    if len(features) <= _FEATURES_NAMED:
        names = listed([clipped(name, 40) for name in features])
        return f"The {segments.unit} were grouped by {names}."
    grounds = f"The {segments.unit} were grouped by {len(features):,} columns."
    telling = dict.fromkeys(profile.traits[trait].feature.name for trait in profile.most_telling)
    if not telling:
        return grounds
    names = listed([clipped(name, 40) for name in telling][:_FEATURES_TELLING])
    return f"{grounds} The segments differ most in {names}."


def _trust(segments: Segments, stability: Sequence[float | None]) -> Iterator[str]:
    measured = [at for at, overlap in enumerate(stability) if overlap is not None]
    doubtful = [at for at in measured if not is_stable(stability[at] or 0)]
    if len(measured) < 2:
        return
    if not doubtful:
        yield "Every segment is stable: it comes back in a fit to a random resample."
        return
    which: str = f"{len(doubtful)} of the segments"
    if len(doubtful) <= _SEGMENTS_NAMED:
        which = Markup(" and of ").join(_name(segments, cluster) for cluster in doubtful)
    yield Markup("The borders of {} shift in a fit to a random resample.").format(which)


def _rows_left_out(summary: TableSummary) -> Iterator[str]:
    if noise := summary.labelling.noise:
        share = percent(noise / summary.clusters.rows)
        yield f"{noise:,} rows ({share}) are noise, in no segment."
    if dropped := summary.labelling.dropped:
        yield f"Left out for lack of a value: {counted(dropped, 'more row')}."
    if filtered_out := summary.account.row_counts.filtered_out:
        yield f"The filters left out {filtered_out:,} rows."


def _name(segments: Segments, cluster: int) -> Markup:
    return Markup("<strong>{}</strong>").format(segments.name(cluster))
