"""What a user waits for before any clustering."""

import tempfile
from pathlib import Path

from tests.benchmarks.harness import table


def report(bench):
    run = bench.harness.command
    with tempfile.TemporaryDirectory() as folder:
        demo, cache = (
            ("-m", "dclust", "demo", "--out", Path(folder, "demo")),
            {"NUMBA_CACHE_DIR": folder},
        )
        seconds = {
            "import typer": min(run("-c", "import typer").wall for _ in range(9)),
            "dclust --help": min(run("-m", "dclust", "--help").wall for _ in range(9)),
            "dclust demo, the first time": run(*demo, environment=cache).wall,
            "dclust demo, again": run(*demo, environment=cache).wall,
        }
    table("Start-up", ["", "Seconds"], ((name, f"{s:.2f}") for name, s in seconds.items()))
