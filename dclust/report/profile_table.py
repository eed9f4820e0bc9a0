"""The segments as a pandas frame, with a line for each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dclust.results.profiles import CLUSTERS, Measure
from dclust.results.summaries import FittedSummary, TableSummary


def profile_table(
    summary: TableSummary, names: Sequence[str], medians: Mapping[str, Any]
) -> pd.DataFrame:
    """`medians` are those of the features, by heading."""
    clusters = summary.clusters
    sizes = np.array(clusters.sizes)
    columns: dict[str, Any] = {
        "segment": names,
        "rows": sizes,
        "share": sizes / max(1, clusters.rows),
    }
    measures = [measure for profile in summary.profiles.items for measure in profile.measures]
    if summary.profiles.value:
        measures.insert(0, summary.profiles.value)
    for measure in measures:
        columns |= _of_measure(measure)
    columns |= {heading: own for heading, own in medians.items() if heading not in columns}
    if summary.rules:
        columns["rule"] = [rule.text for rule in summary.rules]
        columns["precision"] = [rule.precision for rule in summary.rules]
        columns["coverage"] = [rule.coverage for rule in summary.rules]
    if isinstance(summary, FittedSummary) and summary.stability:
        columns["stability"] = np.array(summary.stability, float)
    return pd.DataFrame(columns, pd.Index(clusters.cluster_ids, name="cluster"))


def _of_measure(measure: Measure) -> Iterator[tuple[str, Any]]:
    heading = measure.heading
    if measure.feature.is_one_hot:
        yield heading, measure.means[CLUSTERS]
    elif not measure.feature.is_amount:
        yield f"{heading} mean", pd.to_datetime(measure.means[CLUSTERS], unit="D", errors="coerce")
    else:
        yield f"{heading} mean", measure.means[CLUSTERS]
        yield f"{heading} index", measure.indices[CLUSTERS]
        yield f"{heading} total", measure.totals[CLUSTERS]
        yield f"{heading} share", measure.shares_of_total[CLUSTERS]
