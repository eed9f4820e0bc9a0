"""Run a contender in its own process, under a time limit and a memory cap."""

import importlib
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

_UNSET = (
    # These pin OpenBLAS to an older CPU, which would slow the peers unfairly.
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    # The peers were compiled to bytecode when they were installed, but a clone is not.
    "PYTHONDONTWRITEBYTECODE",
    "DASK_SCHEDULER_ADDRESS",
)
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _UNSET}
ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Outcome:
    """`wall` covers the whole process, imports included. `peak` is resident bytes, children too."""

    value: object = None
    wall: float = 0.0
    peak: int = 0
    failure: str | None = None


@dataclass(frozen=True)
class Harness:
    seconds: float
    memory: int
    repeats: int

    def command(self, *arguments, environment=None):
        started, peak, failure = time.perf_counter(), 0, None
        with tempfile.TemporaryFile("w+") as log:
            process = psutil.Popen(
                [sys.executable, *map(str, arguments)],
                env=ENVIRONMENT | (environment or {}),
                cwd=ROOT,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
            while failure is None and not _ended(process):
                peak = max(peak, _resident(process))
                if peak > self.memory:
                    failure = "past the memory cap"
                elif time.perf_counter() - started > self.seconds:
                    failure = f"over {self.seconds:.0f} s"
            wall = time.perf_counter() - started
            if failure:
                for member in _family(process):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            if process.wait() and not failure:
                log.seek(0)
                failure = ["failed", *log.read().strip().splitlines()][-1][:100]
        return Outcome(None, wall, peak, failure)

    def call(self, function, *arguments, environment=None):
        with tempfile.TemporaryDirectory() as folder:
            box = Path(folder, "box")
            box.write_bytes(pickle.dumps((function.__module__, function.__name__, arguments)))
            outcome = self.command("-m", __name__, box, environment=environment)
            if outcome.failure:
                return outcome
            return replace(outcome, value=pickle.loads(box.read_bytes()))

    def race(self, contenders, seconds):
        """Run each `contenders[name](round)` in turns, so that all meet the same noise.

        Returns every contender's outcomes, the one with the median of `seconds` first.
        """
        runs = {name: [] for name in contenders}
        for turn in range(self.repeats):
            for name, run in contenders.items():
                if not any(outcome.failure for outcome in runs[name]):
                    runs[name].append(run(turn))
        for outcomes in runs.values():
            if outcomes[-1].failure:
                del outcomes[:-1]
            else:
                middle = statistics.median_low(map(seconds, outcomes))
                outcomes.sort(key=lambda outcome, middle=middle: seconds(outcome) != middle)
        return runs


def table(title, headings, rows):
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def megabytes(size):
    return f"{size / 1e6:,.0f}"


def _ended(process):
    with suppress(psutil.TimeoutExpired):
        process.wait(0.05)
        return True
    return False


def _family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def _resident(process):
    """The larger of the family's memory now and the high-water mark of its first process."""
    total = mark = 0
    for member in _family(process):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    with suppress(OSError, IndexError):
        mark = 1024 * int(
            Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        )
    return max(total, mark)


if __name__ == "__main__":
    box = Path(sys.argv[1])
    module, name, arguments = pickle.loads(box.read_bytes())
    box.write_bytes(pickle.dumps(getattr(importlib.import_module(module), name)(*arguments)))
