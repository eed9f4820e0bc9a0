"""The findings of a method that can be drawn: curves and dendrograms."""

from collections.abc import Iterable, Iterator

from dclust.methods.findings import Curve, Dendrogram, Finding
from dclust.report.charts import Chart, curve
from dclust.report.page import GREY, Legend, Section, Text, colour


def method_sections(findings: Iterable[Finding], legend: Legend) -> Iterator[Section]:
    for finding in findings:
        if isinstance(finding, Curve):
            yield Section(finding.heading, [Text(finding.explanation), _curve(finding)])
        elif isinstance(finding, Dendrogram) and finding.merges:
            note = "The top of the tree. Under each branch is its segment, if it lies in just one."
            yield Section("Dendrogram", [Text(note, "note"), _dendrogram(finding), legend])


def _curve(found: Curve) -> Chart:
    shown = [(x, value) for x, value in enumerate(found.values) if value <= found.ceiling]
    xs, ys = zip(*shown, strict=True)
    chart = curve(found.title, found.x_title, xs, ys)
    if found.level is not None:
        chart.line([xs[0], xs[-1]], [found.level, found.level], "#d55e00", 1.5, dashed=True)
    return chart


def _dendrogram(tree: Dendrogram) -> Chart:
    count = len(tree.leaves)
    members = [[leaf] for leaf in range(count)]
    for merge in tree.merges:
        members.append(members[merge.first] + members[merge.second])
    order = members[-1]

    # These have an entry for each node. Those of the merges are added as they are drawn.
    heights = [0.0] * count + [merge.height for merge in tree.merges]
    clusters = [leaf.cluster for leaf in tree.leaves]
    xs = [float(order.index(leaf)) for leaf in range(count)]

    chart = Chart("", "Segment", tree.unit, [-0.5, count - 0.5], heights, width=880, height=360)
    chart.axes((x, "" if c is None else str(c)) for x, c in zip(xs, clusters, strict=True))
    for first, second, height in tree.merges:
        xs.append((xs[first] + xs[second]) / 2)
        clusters.append(clusters[first] if clusters[first] == clusters[second] else None)
        for side in (first, second):
            cluster = clusters[side]
            shade = GREY if cluster is None else colour(cluster)
            chart.line([xs[side], xs[side], xs[-1]], [heights[side], height, height], shade)
    return chart
