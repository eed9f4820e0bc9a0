"""Run dclust beside its peers, and print ratios, recomputed cost and peak memory."""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.benchmarks import (
    canopy,
    choosing,
    customers,
    embeddings,
    estimators,
    everyday,
    fits,
    growth,
    job,
    lloyd,
    memory,
    methods,
    nightly,
    roofline,
    scale,
    segments,
    sizes,
    soak,
    startup,
)
from tests.benchmarks.harness import Harness
from tests.benchmarks.shapes import SHAPES
from tests.benchmarks.workspace import Workspace

SUITES = {
    "customers": customers.report,
    "everyday": everyday.report,
    "commands": everyday.commands,
    "estimators": estimators.report,
    "lloyd": lloyd.against_sklearn,
    "workers": lloyd.against_dask_ml,
    "specialists": lloyd.against_specialists,
    "embeddings": embeddings.embeddings,
    "centres": embeddings.fifty_thousand,
    "tfidf": embeddings.tfidf,
    "job": job.against_sklearn,
    "spark": job.against_spark,
    "quality": fits.quality,
    "real": fits.real_data,
    "sizes": sizes.report,
    "small": fits.small,
    "minibatch": fits.minibatch,
    "canopy": canopy.report,
    "choosing": choosing.report,
    "segments": segments.report,
    "methods": methods.against_peers,
    "dbscan": methods.dbscan_growth,
    "millions": methods.ten_million,
    "labelled": methods.labelled,
    "nightly": nightly.against_pandas,
    "replay": nightly.replay,
    "scale": scale.report,
    "campaign": scale.campaign,
    "soak": soak.report,
    "roofline": roofline.report,
    "memory": memory.report,
    "large": growth.larger_than_memory,
    "stream": growth.stream,
    "startup": startup.report,
}


@dataclass(frozen=True)
class Bench:
    harness: Harness
    workspace: Workspace
    shapes: list
    iterations: int


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: the first)")
    add("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    add("--repeats", type=int, default=3, help="runs of each contender; the median is shown")
    add("--iterations", type=int, default=100)
    add("--fraction", type=float, default=1, help="of each shape's rows, for a quick trial")
    add("--seconds", type=float, default=300, help="time limit of one run")
    add("--gigabytes", type=float, default=0.7e-9 * psutil.virtual_memory().total, help="its cap")
    add("--data", type=Path, help="keep the generated data in this folder")
    given = parser.parse_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.data or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        harness = Harness(given.seconds, int(given.gigabytes * 1e9), given.repeats)
        harness.command("-m", "dclust", "demo", "--out", Path(temporary, "compile"))
        bench = Bench(harness, Workspace(folder, given.fraction), given.shapes, given.iterations)
        for suite in given.suites or ["customers"]:
            SUITES[suite](bench)


main()
