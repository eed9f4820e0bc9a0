"""The k that `auto` finds, and what trying a range costs beside one fit."""

import time

import numpy as np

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

    table("The k of auto", ["Data", "True k", "Found with seeds 0 to 4"], counts())
    table("Choosing k and then fitting it, on tabular", ["-k", "Seconds"], timings())
