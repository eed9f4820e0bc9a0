"""Time and memory as the input grows: rows past the memory limit, and files in a stream."""

import shutil
import time

import psutil

from tests.benchmarks.duels import Duels
from tests.benchmarks.harness import megabytes, table
from tests.benchmarks.shapes import SHAPES, draw
from tests.samples import frame, write


def larger_than_memory(bench):
    """It needs about 30 GB of disk."""
    duels = Duels(bench.harness, bench.workspace.folder)
    settings = "-k", 32, "--scale", "none", "--memory-limit", "2GB"

    def lines():
        for millions in (2, 20, 200):
            rows, models = int(millions * 10**6 * bench.workspace.fraction), []
            source = bench.workspace.long_parquet("tabular", rows)
            for where, options in (("threads", ()), ("2 workers", ("--workers", 2))):
                run = duels.dclust("fit", source, *settings, *options)
                shutil.rmtree(duels.out, ignore_errors=True)
                if run.failure:
                    yield f"{rows:,}", where, run.failure, "", "", megabytes(run.peak), ""
                    continue
                models.append(run.value["centers"])
                seconds, same = run.value["seconds"], models[-1] == models[0]
                each = f"{seconds / rows * 1e9:.0f}"
                yield (
                    f"{rows:,}",
                    where,
                    seconds,
                    each,
                    run.value["passes"],
                    megabytes(run.peak),
                    same,
                )

    headings = ["Rows", "On", "Seconds", "ns a row", "Passes", "Peak MB", "Same centres"]
    table("The whole job on 16 columns, k=32, with --memory-limit 2GB", headings, lines())


def stream_files(folder, files):
    """For each tenth of the files: the seconds for a file, and resident bytes after them."""
    import dclust

    rows, tenth, marks = draw(SHAPES["rfm"], 200 * files), files // 10, []
    (folder / "in").mkdir(parents=True)
    with dclust.Stream(folder / "in", folder / "state", 8, half_life=50_000) as stream:
        for first in range(0, files, tenth):
            for file in range(first, first + tenth):
                write(folder / f"in/{file}.parquet", frame(rows[200 * file : 200 * file + 200]))
            started = time.perf_counter()
            consumed = stream.drain()["consumed"]
            each = (time.perf_counter() - started) / tenth
            marks.append((consumed, each, psutil.Process().memory_info().rss))
    return marks


def stream(bench):
    folder = bench.workspace.folder / "stream"
    outcome = bench.harness.call(stream_files, folder, int(10_000 * bench.workspace.fraction))
    shutil.rmtree(folder)
    lines = [(n, f"{each * 1e3:.1f}", megabytes(size)) for n, each, size in outcome.value or []]
    headings = ["Files so far", "ms a file", "Resident MB"]
    table("A stream of 200-row files", headings, lines or [(outcome.failure, "", "")])
