"""The other methods beside their peers, on ten million rows, and on the labelled sets."""

import importlib
import time

import numpy as np

from dclust.methods.registry import method_named
from tests.benchmarks.harness import megabytes, table

LABELLED = (
    "s1", "unbalance", "d31", "engytime", "iris", "aggregation", "flame", "jain", "spiral", "atom",
    "chainlink", "lsun", "target", "t4_8k", "t7_10k",
)  # fmt: skip


def shapes(rows, columns):
    """20 Gaussians of varied width in a unit box, and 5% noise."""
    rng = np.random.default_rng(0)
    means, widths = rng.random((20, columns)), rng.uniform(0.01, 0.03, (20, 1))
    source = rng.integers(20, size=rows)
    points = means[source] + widths[source] * rng.standard_normal((rows, columns))
    points[::20] = rng.random(points[::20].shape)
    return points


def shapes_file(bench, rows, columns):
    rows = int(rows * bench.workspace.fraction)
    if not (path := bench.workspace.folder / f"shapes-{rows}-{columns}.npy").exists():
        np.save(path, shapes(rows, columns))
    return path


def timed(estimator, path, rows, settings, report):
    """Seconds of a warm fit, and an attribute of it."""
    module, name = estimator.rsplit(".", 1)
    kind, data = getattr(importlib.import_module(module), name), np.load(path, mmap_mode="r")
    data = np.array(data[:rows])
    kind(**settings).fit(data[:3000])
    started = time.perf_counter()
    value = getattr(kind(**settings).fit(data), report)
    seconds = time.perf_counter() - started
    if report == "labels_":
        return seconds, f"{value.max() + 1:,} clusters, {(value < 0).sum():,} noise"
    return seconds, f"{len(value)} modes" if report == "cluster_centers_" else f"{value:.5g}"


def race(bench, title, ours, peer, path, rows, settings, report, peer_settings=None):
    call = bench.harness.call
    runs = bench.harness.race(
        {
            "dclust": lambda _: call(timed, f"dclust.{ours}", path, rows, settings, report),
            "peer": lambda _: call(
                timed, peer, path, rows, settings | (peer_settings or {}), report
            ),
        },
        lambda outcome: outcome.value[0],
    )
    own, other = runs["dclust"][0], runs["peer"][0]
    if own.failure:
        return title, own.failure
    ratio, found = (
        (other.failure, "")
        if other.failure
        else (f"{other.value[0] / own.value[0]:.1f}", other.value[1])
    )
    return (
        title,
        f"{own.value[0]:.2f}",
        ratio,
        megabytes(own.peak),
        megabytes(other.peak),
        own.value[1],
        found,
    )


def medoid_costs(path):
    import kmedoids
    from scipy.spatial.distance import cdist

    from dclust import KMedoids

    rows = np.load(path, mmap_mode="r")[:10_000].astype(float)
    best = kmedoids.fasterpam(cdist(rows, rows), 32, random_state=0).loss
    return KMedoids(32).fit(rows).inertia_ / best - 1


def against_peers(bench):
    def lines():
        tabular, cluster = bench.workspace.array("tabular"), "sklearn.cluster"
        start = {"means_init": np.load(tabular, mmap_mode="r")[:16].astype(float), "tol": 0}
        start |= {
            "weights_init": np.full(16, 1 / 16),
            "precisions_init": np.tile(np.eye(16), (16, 1, 1)),
        }
        yield race(
            bench, "Mixture, 5 iterations", "GaussianMixture", "sklearn.mixture.GaussianMixture",
            tabular, 2_000_000, {"n_components": 16, "max_iter": 5, **start}, "lower_bound_",
        )  # fmt: skip
        bisecting = "BisectingKMeans", f"{cluster}.BisectingKMeans", tabular, None
        yield race(
            bench, "Bisecting", *bisecting, {"n_clusters": 32, "random_state": 0}, "inertia_"
        )
        for columns, eps in ((2, 0.001), (2, 0.002), (3, 0.005), (3, 0.008)):
            path, settings = shapes_file(bench, 10**6, columns), {"eps": eps, "min_samples": 10}
            title = f"DBSCAN, {columns} columns, eps {eps}"
            yield race(
                bench,
                title,
                "DBSCAN",
                f"{cluster}.DBSCAN",
                path,
                None,
                settings,
                "labels_",
                {"n_jobs": -1},
            )
        yield race(
            bench, "Mean shift", "MeanShift", f"{cluster}.MeanShift",
            shapes_file(bench, 200_000, 2),
            None, {"bandwidth": 0.06}, "cluster_centers_", {"bin_seeding": True},
        )  # fmt: skip

    headings = [
        "",
        "Seconds",
        "scikit-learn, times that",
        "Peak MB",
        "Its MB",
        "Result",
        "Its result",
    ]
    table("Beside scikit-learn", headings, lines())
    excess = bench.harness.call(medoid_costs, bench.workspace.array("tabular"))
    print(f"\nk-medoids' cost above FasterPAM's: {excess.failure or format(excess.value, '.2%')}")
    plain = bench.harness.call(
        timed,
        "dclust.BisectingKMeans",
        bench.workspace.array("tabular"),
        None,
        {"n_clusters": 32, "refine": False},
        "inertia_",
    )
    print(f"Bisecting, not refined: {plain.failure or plain.value}")


def dbscan_growth(bench):
    def lines():
        # eps shrinks with the rows, so that each has about as many neighbours.
        cases = [(10**6, 2, 0.002), (10**7, 2, 0.00063), (10**6, 3, 0.008), (10**7, 3, 0.0037)]
        for rows, columns, eps in [*cases, (10**6, 5, 0.02), (10**6, 8, 0.04), (10**5, 16, 0.09)]:
            path, settings = shapes_file(bench, rows, columns), {"eps": eps, "min_samples": 10}
            outcome = bench.harness.call(timed, "dclust.DBSCAN", path, None, settings, "labels_")
            seconds = outcome.failure or f"{outcome.value[0]:.1f}"
            yield f"{rows:,}", columns, eps, seconds, megabytes(outcome.peak)

    table(
        "DBSCAN as rows and columns grow", ["Rows", "Columns", "eps", "Seconds", "Peak MB"], lines()
    )


def ten_million(bench):
    from dclust.methods.registry import METHODS

    def lines():
        source, out = bench.workspace.parquet("rfm"), bench.workspace.folder / "ten-million"
        for name in METHODS:
            options = (
                "--method",
                name,
                *["-k", 8] * bool(method_named(name).k_setting),
                "--memory-limit",
                "2GB",
            )
            outcome = bench.harness.command("-m", "dclust", "fit", source, "--out", out, *options)
            yield name, outcome.failure or f"{outcome.wall:.1f}", megabytes(outcome.peak)

    table("The whole job on rfm", ["Method", "Seconds", "Peak MB"], lines())


def adjusted_rands(name, cases):
    from sklearn.metrics import adjusted_rand_score

    from dclust.engine.inputs import as_points
    from dclust.methods.plan import Plan

    scores = []
    for path, truth in cases:
        rows, k = np.load(path), len(set(truth) - {0}) if method_named(name).k_setting else None
        model = Plan.of(name, k, {}).run(as_points(rows), 0).model
        scores.append(f"{adjusted_rand_score(truth, model.measure(rows).labels):z.2f}")
    return scores


def labelled(bench):
    from dclust.methods.registry import METHODS

    cases = [bench.workspace.public(name) for name in LABELLED]
    outcomes = ((name, bench.harness.call(adjusted_rands, name, cases)) for name in METHODS)
    table("Adjusted Rand", ["", *LABELLED], ((n, *(o.value or [o.failure])) for n, o in outcomes))
