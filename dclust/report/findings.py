"""What only some methods have to show: a k-distance curve, or a dendrogram."""

from collections.abc import Iterator, Mapping
from typing import Any

from dclust.report.charts import Chart, curve
from dclust.report.page import GREY, Section, Text, colour, figure


def method_sections(summary: Mapping[str, Any]) -> Iterator[Section]:
    if distances := summary.get("k_distances"):
        eps, k = summary["eps"], summary["neighbours"]
        # The last percentile may be an outlier's, which would flatten the rest.
        shown = [distance for distance in distances if distance <= max(distances[99], 3 * eps)]
        chart = curve(
            f"Distance within which a row has {k} rows",
            "Percentile of rows",
            range(len(shown)),
            shown,
        )
        chart.line([0, len(shown) - 1], [eps, eps], "#d55e00", 1.5, dashed=True)
        text = (
            f"eps = {figure(eps)}, the dashed line, is just past the knee of the k-distance curve."
        )
        yield Section("The choice of eps", [Text(text), chart])
    if (tree := summary.get("dendrogram")) and tree["merges"]:
        note = "The top of the tree. Under each branch is its segment, if it lies in just one."
        yield Section("Dendrogram", [Text(note, "note"), _dendrogram(tree)])


def _dendrogram(tree: Mapping[str, Any]) -> Chart:
    leaves, merges = tree["leaves"], tree["merges"]
    members = [[leaf] for leaf in range(len(leaves))]
    for a, b, _ in merges:
        members.append(members[a] + members[b])
    order, heights = members[-1], [0.0] * len(leaves) + [height for *_, height in merges]
    clusters, xs = (
        [leaf["cluster"] for leaf in leaves],
        [float(order.index(n)) for n in range(len(leaves))],
    )
    chart = Chart("", "Segment", tree["unit"], [-0.5, len(leaves) - 0.5], heights, 880, 360)
    chart.axes((x, "" if c is None else str(c)) for x, c in zip(xs, clusters, strict=True))
    for a, b, height in merges:
        xs.append((xs[a] + xs[b]) / 2)
        clusters.append(clusters[a] if clusters[a] == clusters[b] else None)
        for side, cluster in ((a, clusters[a]), (b, clusters[b])):
            shade = GREY if cluster is None else colour(cluster)
            chart.line([xs[side], xs[side], xs[-1]], [heights[side], height, height], shade)
    return chart
