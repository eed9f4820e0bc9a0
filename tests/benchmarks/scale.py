"""What a pass costs as rows and workers grow, and a campaign of random kills."""

import statistics
import tempfile
import time
from collections import Counter

import numpy as np

from dclust.options.table import Recipe
from dclust.tables.inference.assigning import assign_roles
from dclust.tables.sources.formats import snapshot_of
from tests.benchmarks.harness import megabytes, table
from tests.benchmarks.shapes import SHAPES

PASSES = 20


def lloyd_on(workers, folder, k):
    """For each pass: seconds, tasks, bytes to the driver, and the driver's and scheduler's CPU."""
    import psutil
    from distributed import get_client
    from distributed.comm import tcp

    import dclust
    from dclust.engine.dask_points import DaskPoints
    from dclust.kernels.random_stream import RandomStream
    from dclust.methods.centroid.lloyd import StopRule, converge
    from dclust.options.table import ColumnChoice, Reading
    from dclust.stats.row_sample import draw
    from dclust.tables.opening import open_table
    from dclust.tables.pieces import feature_pieces
    from tests.clusters import Cluster

    received, decode = Counter(), tcp.from_frames

    def counting(frames, *arguments, **options):
        received["bytes"] += sum(memoryview(frame).nbytes for frame in frames)
        return decode(frames, *arguments, **options)

    tcp.from_frames = counting
    with Cluster(workers) as cluster, dclust.open_scheduler(scheduler=cluster.address):
        (client := get_client()).wait_for_workers(workers)
        source = open_table(snapshot_of([folder]), Reading())
        roles = assign_roles(source, ColumnChoice(id="id"), Recipe(), Reading())
        points = DaskPoints(feature_pieces(source, roles, "error"))
        start = draw(points, k, RandomStream(0)).distinct_rows()
        converge(points, start[::-1], StopRule(1, 0))

        def counters():
            tasks = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
            scheduler = sum(psutil.Process(cluster.scheduler.pid).cpu_times()[:2])
            return np.array(
                [time.perf_counter(), tasks, received["bytes"], time.process_time(), scheduler]
            )

        before = counters()
        converge(points, start, StopRule(PASSES - 1, 0))
        return *(counters() - before) / PASSES, psutil.Process().memory_info().rss


def report(bench):
    def speeds():
        folder, seconds = bench.workspace.parquet("wide"), {1: [], 2: []}
        for workers in [1, 2] * bench.harness.repeats:
            seconds[workers].append(
                bench.harness.call(lloyd_on, workers, folder, SHAPES["wide"].k).value[0]
            )
        one, two = map(statistics.median, seconds.values())
        yield f"{1e3 * one:.0f}", f"{1e3 * two:.0f}", f"{one / two:.2f}"

    def counts():
        for workers in (1, 4, 16):
            for rows in (4_000_000, 16_000_000):
                folder = bench.workspace.long_parquet("tabular", rows)
                outcome = bench.harness.call(lloyd_on, workers, folder, SHAPES["tabular"].k)
                if outcome.failure:
                    yield workers, f"{rows:,}", outcome.failure
                    continue
                wall, tasks, size, driver, scheduler, memory = outcome.value
                times = (f"{1e3 * each:.0f}" for each in (wall, driver, scheduler))
                yield (
                    workers,
                    f"{rows:,}",
                    f"{tasks:.0f}",
                    f"{size / 1e3:.0f}",
                    megabytes(memory),
                    *times,
                )

    table(
        "A Lloyd pass on wide, one thread to a worker",
        ["One worker, ms", "Two, ms", "Ratio"],
        speeds(),
    )
    headings = [
        "Workers",
        "Rows",
        "Tasks",
        "kB to the driver",
        "Driver MB",
        "ms",
        "Driver CPU ms",
        "Scheduler CPU ms",
    ]
    table("A Lloyd pass on tabular", headings, counts())


def campaign(bench):
    from tests import faults
    from tests.clusters import Cluster

    tally = Counter()
    with tempfile.TemporaryDirectory() as home, Cluster() as cluster:
        expected = faults.prepare(home)
        for seed in range(int(100 * bench.workspace.fraction)):
            victim, moment = faults.random_kill(seed)
            tally[victim, "Runs"] += 1
            try:
                tries = faults.fit_under_kill(cluster, home, f"{home}/{seed}", victim, moment)
            except AssertionError as error:
                print(f"Seed {seed} failed: {error}", flush=True)
                continue
            tally[victim, "Struck"] += "Struck" in tries[0].stdout
            tally[victim, "Resumed"] += "Resuming" in tries[-1].stderr
            tally[victim, "Identical"] += faults.outcome(f"{home}/{seed}") == expected
    columns = "Runs", "Struck", "Resumed", "Identical"
    lines = ((victim, *(tally[victim, name] for name in columns)) for victim in faults.VICTIMS)
    table("Random kills", ["Killed", *columns], lines)
