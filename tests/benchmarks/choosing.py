"""The k that `auto` finds, and what trying a range costs beside one fit."""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks import segments
from tests.benchmarks.harness import table

SETS = "s1", "s2", "s3", "s4", "a1", "a3", "unbalance", "d31", "hepta", "engytime"


def run(path, k, seeds):
    from dclust.engine.inputs import as_points
    from dclust.methods.plan import Plan

    rows, found = np.load(path), []
    Plan.of("kmeans", "2..3", {}).run(as_points(rows[:200_000]), 0)
    for seed in range(seeds):
        started = time.perf_counter()
        fit = Plan.of("kmeans", k, {}).run(as_points(rows), seed)
        found.append((time.perf_counter() - started, len(fit.model.centers)))
    return found


def silhouette_errors(name, copies):
    """The chosen k, and the worst gap between the table's silhouette and that of the real fit.

    More `copies` of the rows, with jitter, make a table that is tried on a sample.
    """
    import dclust

    rows = pd.concat([segments.load(name)[0]] * copies, ignore_index=True)
    measures = [
        name for name, column in rows.select_dtypes("number").items() if column.nunique() > 99
    ]
    if copies > 1:
        rows[measures] *= np.random.default_rng(0).normal(1, 0.01, (len(rows), len(measures)))
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "t.parquet"), Path(folder, "out")
        rows.to_parquet(data)
        choice = dclust.fit(data, out, report=False)["k_choice"]
        errors = []
        for trial in choice["trials"]:
            if trial["k"] <= 8 or abs(trial["k"] - choice["k"]) <= 2:
                dclust.fit(data, out, trial["k"], report=False)
                errors.append(abs(dclust.evaluate(out, data)["silhouette"] - trial["silhouette"]))
    return choice["k"], max(errors), sum(error > 0.02 for error in errors), len(errors)


def report(bench):
    def counts():
        for name in SETS:
            path, truth = bench.workspace.public(name)
            outcome = bench.harness.call(run, path, "auto", 5)
            yield name, len(set(truth)), outcome.failure or [k for _, k in outcome.value]

    def timings():
        for k in (20, "2..20", "auto"):
            outcome = bench.harness.call(run, bench.workspace.array("tabular"), k, 3)
            yield k, outcome.failure or f"{sorted(outcome.value)[1][0]:.2f}"

    def small():
        rng = np.random.default_rng(0)
        path = bench.workspace.folder / "small.npy"
        for k in (1, 4, 16):
            centers = rng.normal(0, 2, (k, 20))
            np.save(path, centers[rng.integers(k, size=10_000)] + rng.normal(size=(10_000, 20)))
            outcome = bench.harness.call(run, path, "auto", 3)
            yield k, outcome.failure or "{:.2f} s, k = {}".format(*sorted(outcome.value)[1])

    def errors():
        for name in segments.TABLES:
            copies = 1, math.ceil(100_000 / len(segments.load(name)[0]))
            outcomes = (bench.harness.call(silhouette_errors, name, each) for each in copies)
            yield (
                name,
                *(o.failure or "k = {}: {:.3f}, {} of {}".format(*o.value) for o in outcomes),
            )

    table("The k of auto", ["Data", "True k", "Found with seeds 0 to 4"], counts())
    table("Choosing k and then fitting it, on tabular", ["-k", "Seconds"], timings())
    table("On 10,000 rows by 20", ["Clusters", "Choosing and fitting"], small())
    headings = ["Data", "As it is", "Repeated to 100,000 rows"]
    table("The worst error of a silhouette in the table, and those over 0.02", headings, errors())
