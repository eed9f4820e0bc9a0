"""An unpruned pass beside the machine's limits, and on narrower vector instructions."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.benchmarks.harness import table
from tests.benchmarks.shapes import SHAPES

TARGETS = {
    "This CPU": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"},
    "Generic": {"NUMBA_CPU_NAME": "generic"},
}


def fastest(*actions, turns=9):
    """The best time of each action, taken in turns."""
    best = [np.inf] * len(actions)
    for _ in range(turns):
        for index, action in enumerate(actions):
            started = time.perf_counter()
            action()
            best[index] = min(best[index], time.perf_counter() - started)
    return best


def shares(path, k):
    """Seconds for the limit, for a scan that only labels, and for one that also sums."""
    from threadpoolctl import threadpool_limits

    from dclust.engine.survey import Survey
    from dclust.kernels.assignment import Assignment
    from dclust.kernels.panel import pack

    rows, threads = np.load(path), os.cpu_count()
    parts, pool = np.array_split(rows, threads), ThreadPoolExecutor(threads)
    panel, limbs = pack(rows[:k], rows.dtype), Survey.of(rows, None).limbs
    square = np.random.default_rng(0).random((2048, 2048), np.float32)

    def scan(sums):
        states = [Assignment(len(part), sums) for part in parts]
        return lambda: list(pool.map(lambda s, part: s.update(part, None, panel), states, parts))

    with threadpool_limits(1):
        multiply, read, labels, both = fastest(
            lambda: list(pool.map(lambda _: square @ square, parts)),
            lambda: list(pool.map(lambda part: part.view(np.uint32).max(), parts)),
            scan(None),
            scan(limbs),
        )
    compute = multiply * rows.size * k / (threads * 2048**3)
    return max((compute, "multiply"), (read, "memory")), labels, both


def on_target(path, k):
    from dclust import KMeans

    rows = np.load(path)
    model = KMeans(init=rows[:k], max_iter=10, tol=0)
    (seconds,) = fastest(lambda: model.fit(rows), turns=2)
    return seconds / model.n_iter_, hashlib.sha256(model.cluster_centers_.tobytes()).hexdigest()


def report(bench):
    tasks = {name: (bench.workspace.array(name), SHAPES[name].k) for name in bench.shapes}

    def limits():
        for name, task in tasks.items():
            (limit, kind), *scans = bench.harness.call(shares, *task).value
            cells = (f"{seconds * 1e3:.0f} ({limit / seconds:.0%})" for seconds in scans)
            yield name, f"{limit * 1e3:.0f} ({kind})", *cells

    def targets():
        for name, task in tasks.items():
            runs = [bench.harness.call(on_target, *task, environment=e) for e in TARGETS.values()]
            same = len({run.value and run.value[1] for run in runs}) == 1
            yield name, *(run.failure or f"{run.value[0] * 1e3:.0f}" for run in runs), same

    table("An unpruned pass, in ms", ["Shape", "Limit", "Labels", "Labels and sums"], limits())
    table("ms for each of 10 iterations", ["Shape", *TARGETS, "Same centres"], targets())
