"""The demo: make a table of customers, and run the real job on it."""

import os
from functools import partial
from itertools import pairwise

import pyarrow.parquet as pq

from dclust.batch.demo_customers import KINDS, make_customers
from dclust.batch.fitting import run_fit
from dclust.batch.given import given
from dclust.bounds import Whole
from dclust.engine import tasks
from dclust.engine.cluster import require_shared
from dclust.options.commands import FitOptions
from dclust.results.summaries import TableSummary
from dclust.spelling import option
from dclust.storage.commit import staging
from dclust.storage.location import Location, PathLike

DATA = "customers"
RESULT = "result"
_MOST_ROWS = 10**10


def demo(out: PathLike, rows: int) -> TableSummary:
    Whole(KINDS, _MOST_ROWS).check(option("rows"), rows)
    folder = Location.of(out)
    parts = min(rows, max(8, rows // 1_000_000))
    names = [f"{DATA}/part-{part:05d}.parquet" for part in range(parts)]
    ranges = pairwise(rows * part // parts for part in range(parts + 1))
    with staging(folder, "_demo.json", [f"{DATA}/"]) as stage:
        require_shared(stage.hidden)
        jobs = [
            tasks.task("customers", partial(_write, stage.hidden / name, start, stop))
            for name, (start, stop) in zip(names, ranges, strict=True)
        ]
        tasks.persist(jobs, "Making customers")
        stage.publish({"rows": rows}, names)
    data = os.path.join(out, DATA)
    result = os.path.join(out, RESULT)
    options = FitOptions(data, k=KINDS, id="customer_id")
    return run_fit(options, given(data), Location.of(result)).summary


def _write(file: Location, start: int, stop: int) -> None:
    with file.writing() as stream:
        pq.write_table(make_customers(start, stop), stream)
