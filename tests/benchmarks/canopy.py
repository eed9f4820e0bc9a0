"""Canopy's time beside Lloyd's, and the k that canopies find."""

import time

import numpy as np

from tests.benchmarks import fits
from tests.benchmarks.harness import table


def run(path, t2):
    from dclust import Canopy, KMeans

    rows = np.load(path)
    KMeans(init=Canopy()).fit(rows[:100_000])
    started = time.perf_counter()
    model = Canopy(t2=t2).fit(rows)
    middle = time.perf_counter()
    lloyd = KMeans(init=model.cluster_centers_, max_iter=30, tol=0).fit(rows)
    each = (time.perf_counter() - middle) / lloyd.n_iter_
    return model.t2_, model.canopies_, model.n_iter_, middle - started, each


def report(bench):
    def timings():
        for given in (None, 4, 2):
            outcome = bench.harness.call(run, bench.workspace.array("rfm"), given)
            if outcome.failure:
                yield given, outcome.failure, "", "", ""
                continue
            t2, canopies, rounds, seconds, each = outcome.value
            name = f"{t2:.3g}{'' if given else ' (estimated)'}"
            yield name, canopies, rounds, f"{seconds:.2f}", f"{seconds / each:.1f}"

    def counts():
        for name in ("s1", "a1", "d31", "hepta", "a3", "unbalance"):
            path, truth = bench.workspace.public(name)
            outcome = bench.harness.call(fits.run, "canopy-kmeans", path, None, 10)
            found = outcome.failure or ", ".join(str(len(c)) for _, c in outcome.value)
            yield name, len(set(truth)), found

    table("Canopy on rfm", ["T2", "Canopies", "Rounds", "Seconds", "In Lloyd passes"], timings())
    table("The k of canopy-kmeans", ["Data", "True k", "Found with seeds 0 to 9"], counts())
