"""Lloyd iterations from the same centres. Each contender returns (centres, iterations run)."""

import time
from contextlib import contextmanager

import numpy as np

from tests.benchmarks.harness import megabytes, table
from tests.benchmarks.shapes import SHAPES
from tests.benchmarks.workspace import cost


def _like_sklearn(estimator, rows, start, iterations, **extra):
    model = estimator(len(start), init=start, max_iter=iterations, tol=0, **extra).fit(rows)
    return model.cluster_centers_, model.n_iter_


def _dclust(*task):
    from dclust import KMeans

    return _like_sklearn(KMeans, *task)


def _sklearn(*task):
    from sklearn.cluster import KMeans

    return _like_sklearn(KMeans, *task, n_init=1)


def _intelex(*task):
    from sklearnex.cluster import KMeans

    return _like_sklearn(KMeans, *task, n_init=1)


def _dask_ml(*task):
    from dask_ml.cluster import KMeans

    return _like_sklearn(KMeans, *task)


def _faiss(rows, start, iterations):
    import faiss

    model = faiss.Kmeans(
        rows.shape[1], len(start), niter=iterations, max_points_per_centroid=len(rows)
    )
    model.train(rows, init_centroids=start)
    return model.centroids, len(model.obj)


def _superkmeans(rows, start, iterations):
    """It takes no first centres, so it starts from rows of its own choice."""
    from superkmeans import SuperKMeans

    model = SuperKMeans(
        len(start),
        rows.shape[1],
        iters=iterations,
        sampling_fraction=1.0,
        max_points_per_cluster=len(rows),
        early_termination=False,
        hierarchical=False,
    )
    return model.train(rows), iterations


CONTENDERS = {
    "dclust": _dclust,
    "dclust, float64": _dclust,
    "scikit-learn": _sklearn,
    "scikit-learn-intelex": _intelex,
    "FAISS": _faiss,
    "SuperKMeans": _superkmeans,
    "dask-ml": _dask_ml,
}


@contextmanager
def _placed(rows, workers):
    """The rows as they are, or as a Dask array that `workers` processes already hold."""
    if not workers:
        yield rows
        return
    import dask.array as da
    from distributed import wait

    from dclust import open_scheduler

    with open_scheduler(workers):
        held = da.from_array(rows, (-(-len(rows) // (2 * workers)), -1), name=False).persist()
        wait(held)
        yield held


def run(contender, path, k, iterations, workers):
    rows = np.load(path)
    if contender.endswith("float64"):
        rows = rows.astype(np.float64)
    start = rows[np.random.default_rng(0).choice(len(rows), k, replace=False)]
    with _placed(rows, workers) as placed:
        CONTENDERS[contender](placed[:: max(1, len(rows) // (40 * k))].copy(), start, 2)  # warm up
        started = time.perf_counter()
        centers, done = CONTENDERS[contender](placed, start, iterations)
        return (time.perf_counter() - started) / done, done, np.asarray(centers)


def compare(bench, contenders, workers=None):
    def rows():
        for name in bench.shapes:
            path, k = bench.workspace.array(name), SHAPES[name].k
            task = path, k, bench.iterations, workers
            calls = {c: lambda _, c=c, t=task: bench.harness.call(run, c, *t) for c in contenders}
            runs = bench.harness.race(calls, lambda outcome: outcome.value[0])
            ours = runs["dclust"][0].value
            for contender, (outcome, *_) in runs.items():
                if outcome.failure:
                    yield name, contender, outcome.failure, "", "", "", megabytes(outcome.peak)
                    continue
                each, done, centers = outcome.value
                yield (
                    name, contender, f"{each * 1e3:.1f}", done, f"{each / ours[0]:.2f}",
                    f"{cost(path, centers):.5g}", megabytes(outcome.peak),
                )  # fmt: skip

    where = f"{workers} worker processes" if workers else "threads"
    headings = ["Shape", "", "ms an iteration", "Iterations", "Times dclust", "SSE", "Peak MB"]
    table(f"Lloyd from the same centres, on {where}", headings, rows())


def against_sklearn(bench):
    compare(bench, ["dclust", "dclust, float64", "scikit-learn"])


def against_dask_ml(bench):
    compare(bench, ["dclust", "dask-ml"], workers=2)


def against_specialists(bench):
    compare(bench, ["dclust", "scikit-learn-intelex", "FAISS", "SuperKMeans"])
