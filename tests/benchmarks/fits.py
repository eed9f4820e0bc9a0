"""Whole fits of an array in memory, at default settings."""

import statistics
import time

import numpy as np

from tests.benchmarks.harness import table
from tests.benchmarks.shapes import SHAPES
from tests.benchmarks.workspace import cost
from tests.samples import missed_clusters

QUALITY = [
    ("s1", 15), ("s2", 15), ("s3", 15), ("s4", 15), ("a1", 20), ("a3", 50), ("unbalance", 8),
    ("d31", 31), ("birch1", 100), ("birch3", 100), ("spambase", 20), ("spambase", 50),
    ("spambase", 100), ("letter", 100),
]  # fmt: skip


def _estimator(name, k, seed):
    import sklearn.cluster

    import dclust

    if name == "breathing":
        from bkmeans import BKMeans

        return BKMeans(n_clusters=k, random_state=seed)
    return {
        "dclust": lambda: dclust.KMeans(k, random_state=seed),
        "dclust mini-batch": lambda: dclust.MiniBatchKMeans(k, random_state=seed),
        "canopy-kmeans": lambda: dclust.KMeans(init=dclust.Canopy(random_state=seed)),
        "scikit-learn": lambda: sklearn.cluster.KMeans(k, random_state=seed),
        "scikit-learn n_init=10": lambda: sklearn.cluster.KMeans(k, n_init=10, random_state=seed),
        "scikit-learn mini-batch": lambda: sklearn.cluster.MiniBatchKMeans(k, random_state=seed),
    }[name]()


def run(name, path, k, seeds):
    """The seconds and the centres of a warm fit for each seed."""
    rows, fits = np.load(path), []
    _estimator(name, 2, 0).fit(rows[:: max(1, len(rows) // 200_000)])
    for seed in range(seeds):
        started = time.perf_counter()
        model = _estimator(name, k, seed).fit(rows)
        fits.append((time.perf_counter() - started, model.cluster_centers_))
    return fits


def _lines(bench, title, path, k, contenders, seeds, truth=None):
    """Each contender's median time and SSE, and their ratios to the first's."""
    first = None
    for name in contenders:
        outcome = bench.harness.call(run, name, path, k, seeds)
        if outcome.failure:
            yield title, k, name, outcome.failure, "", "", "", ""
            continue
        seconds = statistics.median(each for each, _ in outcome.value)
        sse = statistics.median(cost(path, centers) for _, centers in outcome.value)
        first = first or (seconds, sse)
        found = ""
        if truth is not None:
            hits = sum(not missed_clusters(c, np.load(path), truth) for _, c in outcome.value)
            found = f"{hits}/{seeds}"
        ratios = f"{seconds / first[0]:.2f}", f"{sse:.5g}", f"{sse / first[1] - 1:+.2%}"
        yield title, k, name, f"{seconds:.3f}", *ratios, found


def _report(title, cases):
    headings = ["Data", "k", "", "Seconds", "Times dclust", "SSE", "Over dclust", "All found"]
    table(title, headings, (line for case in cases for line in case))


def quality(bench):
    def cases():
        for name, k in QUALITY:
            path, truth = bench.workspace.public(name)
            truth = truth if truth is not None and len(set(truth)) == k else None
            yield _lines(bench, name, path, k, ["dclust", "scikit-learn", "breathing"], 10, truth)

    _report("Default fits on the standard sets, medians of 10 seeds", cases())


def real_data(bench):
    contenders, repeats = ["dclust", "scikit-learn"], bench.harness.repeats
    cases = (
        _lines(bench, name, bench.workspace.public(name)[0], k, contenders, repeats)
        for name, k in (("kddcup99_10pct", 500), ("letter", 26))
    )
    _report("Default fits on real data", cases)


def small(bench):
    path = bench.workspace.folder / "small.npy"
    np.save(path, np.load(bench.workspace.array("tabular"), mmap_mode="r")[:1000])
    contenders = ["dclust", "scikit-learn n_init=10"]
    _report("Warm fits", (_lines(bench, "1,000 rows", path, k, contenders, 21) for k in (8, 32)))


def minibatch(bench):
    contenders = ["dclust", "dclust mini-batch", "scikit-learn mini-batch"]
    cases = (
        _lines(bench, n, bench.workspace.array(n), SHAPES[n].k, contenders, bench.harness.repeats)
        for n in ("tabular", "wide")
    )
    _report("Mini-batch fits", cases)
