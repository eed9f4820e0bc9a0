"""Every estimator's methods on arrays in memory, warm, beside scikit-learn's."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np

from tests.benchmarks.harness import table
from tests.benchmarks.shapes import Shape, draw

SEED = 17
K = 8
BATCH = 1000
_BATCHES = 200
METHODS = ["fit", "predict", "transform", "predict_proba", "score"]


@dataclass(frozen=True)
class Entry:
    """An estimator, scikit-learn's nearest kin, and as many rows as that can fit."""

    ours: str
    theirs: str
    rows: int
    columns: int = 16
    settings: dict = field(default_factory=lambda: {"n_clusters": K})
    their_settings: dict | None = None


_WIDTH = {"bandwidth": 1.0}
_ABOUT_K = {"settings": {}, "their_settings": {"n_clusters": K}}
ENTRIES = [
    Entry("KMeans", "cluster.KMeans", 2_000_000),
    Entry("MiniBatchKMeans", "cluster.MiniBatchKMeans", 2_000_000),
    Entry("BisectingKMeans", "cluster.BisectingKMeans", 500_000),
    Entry("GaussianMixture", "mixture.GaussianMixture", 100_000, settings={"n_components": K}),
    Entry("DBSCAN", "cluster.DBSCAN", 200_000, 2, {"eps": 0.03, "min_samples": 10}),
    Entry("MeanShift", "cluster.MeanShift", 50_000, 2, _WIDTH, _WIDTH | {"bin_seeding": True}),
    Entry("AgglomerativeClustering", "cluster.AgglomerativeClustering", 10_000),
    Entry("SpectralClustering", "cluster.SpectralClustering", 4000, 2),
    Entry("KernelKMeans", "cluster.SpectralClustering", 4000, 2),
    Entry("GridClustering", "cluster.DBSCAN", 200_000, 2, {}, {"eps": 0.03}),
    Entry("FuzzyCMeans", "cluster.KMeans", 500_000),
    Entry("KMedians", "cluster.KMeans", 500_000),
    Entry("KMedoids", "cluster.KMeans", 500_000),
    Entry("Isodata", "cluster.KMeans", 500_000),
    Entry("MaxMin", "cluster.KMeans", 500_000, **_ABOUT_K),
    Entry("Canopy", "cluster.KMeans", 500_000, **_ABOUT_K),
]


def _seconds(call):
    """The median of the calls that fit in a short while. The first warms up, unless it is long."""
    times = []
    while sum(times) < 3 and (len(times) < 2 or sum(times[1:]) < 0.3) and len(times) < 200:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return float(np.median(times[1:] or times))


def _estimator(entry, is_ours):
    import sklearn.cluster
    import sklearn.mixture

    import dclust

    if is_ours:
        return getattr(dclust, entry.ours)(**entry.settings)
    module, name = entry.theirs.split(".")
    model = getattr(getattr(sklearn, module), name)(**(entry.their_settings or entry.settings))
    return model.set_params(random_state=0) if hasattr(model, "random_state") else model


def _rows(count, columns):
    return draw(Shape(count, columns, K), count, SEED).astype(np.float64)


def timed_methods(is_ours, entry, fraction):
    """Seconds by method and rows."""
    model = _estimator(entry, is_ours)
    found = {}
    for count in (BATCH, max(2 * BATCH, int(entry.rows * fraction))):
        rows = _rows(count, entry.columns)
        for method in filter(lambda name: hasattr(model, name), METHODS):
            call = getattr(model, method)
            found[method, count] = _seconds(lambda call=call, rows=rows: call(rows))
    return found | timed_calls(model, rows)


def timed_calls(model, rows):
    """The calls that a service makes, one small batch after another."""
    found = {}
    if hasattr(model, "predict"):
        found["predict", 1] = _seconds(lambda: model.predict(rows[:1]))
    if hasattr(model, "partial_fit"):
        batches = np.resize(rows, (_BATCHES, BATCH, rows.shape[1]))
        seconds = _seconds(lambda: [model.partial_fit(batch) for batch in batches])
        found["partial_fit", BATCH] = seconds / _BATCHES  # the mean, since some batches take longer
        drifting = batches + np.linspace(0, 40, _BATCHES)[:, None, None]
        seconds = _seconds(lambda: [model.partial_fit(batch) for batch in drifting])
        found["partial_fit, drifting fast", BATCH] = seconds / _BATCHES
    return found


def timed_with_client(is_ours):
    from dclust.engine.scheduler import open_scheduler

    rows = _rows(200 * BATCH, 16)
    model = _estimator(ENTRIES[1], is_ours).fit(rows)
    with open_scheduler(workers=2) if is_ours else nullcontext():
        return timed_calls(model, rows)


def report(bench):
    def lines(title, function, *arguments):
        ours, theirs = (bench.harness.call(function, side, *arguments) for side in (True, False))
        if ours.failure or theirs.failure:
            yield title, "", "", ours.failure or "", theirs.failure or "", ""
            return
        for (method, rows), seconds in ours.value.items():
            peer = theirs.value.get((method, rows))
            beside = (f"{peer * 1e3:.2f}", f"{peer / seconds:.2f}") if peer else ("", "")
            yield title, method, f"{rows:,}", f"{seconds * 1e3:.2f}", *beside

    def all_lines():
        for entry in ENTRIES:
            peer = entry.theirs.split(".")[1]
            title = (
                entry.ours if peer == entry.ours else f"{entry.ours}, beside another method: {peer}"
            )
            yield from lines(title, timed_methods, entry, bench.workspace.fraction)
        yield from lines("MiniBatchKMeans, with a Client", timed_with_client)

    headings = ["Estimator", "Method", "Rows", "ms", "The peer, ms", "Times its speed"]
    table("Every estimator", headings, all_lines())
