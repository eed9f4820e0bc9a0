"""k-means with bounded sizes: beside k-means-constrained, and beside a plain fit."""

import statistics
import time

import numpy as np

from tests.benchmarks.harness import table

ROWS = 20_000


def skewed(rows=ROWS):
    """Ten groups of very different sizes."""
    rng = np.random.default_rng(0)
    source = rng.choice(10, rows, p=rng.dirichlet(np.full(10, 0.7)))
    return rng.normal(0, 3, (10, 8))[source] + rng.normal(size=(rows, 8))


def long_tailed(rows=ROWS):
    return np.random.default_rng(0).lognormal(size=(rows, 3))


def first_rows(path):
    rows = np.load(path, mmap_mode="r")
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:ROWS])].astype(float)


def timed(model, rows):
    """Seconds, and the SSE worked out from the labels."""
    started = time.perf_counter()
    labels = model.fit(rows).labels_
    seconds = time.perf_counter() - started
    groups = (rows[labels == label].astype(float) for label in np.unique(labels))
    return seconds, sum(len(group) * group.var(axis=0).sum() for group in groups)


def ours(rows, k, least, most):
    from dclust import KMeans

    rows = np.load(rows) if not isinstance(rows, np.ndarray) else rows
    KMeans(2, min_size=0.5).fit(rows[:1000])
    fits = [
        timed(KMeans(k, min_size=least, max_size=most, random_state=seed), rows)
        for seed in range(3)
    ]
    return [statistics.median(each) for each in zip(*fits, strict=True)]


def theirs(rows, k, least, most):
    from k_means_constrained import KMeansConstrained

    return timed(KMeansConstrained(k, size_min=least, size_max=most, random_state=0), rows)


def report(bench):
    call, workspace = bench.harness.call, bench.workspace
    small = {
        "skewed": (skewed(), 10, 1500, 2500),
        "long-tailed": (long_tailed(), 6, 2000, None),
        "tabular": (first_rows(workspace.array("tabular")), 8, 2500, 2500),
        "letter": (first_rows(workspace.public("letter")[0]), 26, 700, 850),
        "birch3": (first_rows(workspace.public("birch3")[0]), 20, None, 1100),
    }

    def against_the_peer():
        for name, case in small.items():
            own, peer = call(ours, *case), call(theirs, *case)
            figures = [own.failure or peer.failure, "", ""]
            if not figures[0]:
                (seconds, sse), (their_seconds, their_sse) = own.value, peer.value
                ratios = f"{their_seconds / seconds:.0f}", f"{sse / their_sse - 1:+.2%}"
                figures = [f"{seconds:.2f}", *ratios]
            yield name, case[1], f"{case[2] or 0} to {case[3] or ROWS}", *figures

    def against_a_plain_fit():
        path = workspace.folder / "skewed.npy"
        np.save(path, skewed(10_000_000).astype(np.float32))
        for name, rows, k in ("rfm", workspace.array("rfm"), 8), ("skewed", path, 10):
            plain = call(ours, rows, k, None, None)
            for least, most in (0.8 / k, 1.2 / k), (1 / k, None):
                sized = call(ours, rows, k, round(least, 3), most and round(most, 3))
                figures = [plain.failure or sized.failure, ""]
                if not figures[0]:
                    figures = [f"{sized.value[0]:.2f}", f"{sized.value[0] / plain.value[0]:.1f}"]
                yield name, k, "within 20% of even" if most else "even", *figures
        path.unlink()

    headings = ["Data", "k", "Sizes", "Seconds"]
    table("10 million rows", [*headings, "In plain fits"], against_a_plain_fit())
    table("20,000 rows", [*headings, "The peer, times that", "SSE"], against_the_peer())
