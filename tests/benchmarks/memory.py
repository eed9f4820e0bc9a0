"""Peak memory under `--memory-limit 1GB`, on the inputs that strain it most."""

import shutil
from datetime import timedelta
from functools import partial

import numpy as np

from tests.benchmarks import nightly
from tests.benchmarks.customer_tables import ID, customers, write_parts
from tests.benchmarks.harness import megabytes, table

LIMIT = "--memory-limit", "1GB"


def _long_ids(rows, path):
    path.mkdir()
    for part in range(2):
        frame = customers(rows // 2, seed=part)
        frame[ID] = (frame[ID].str[1:] + str(part)) * 50
        frame.to_parquet(path / f"part-{part}.parquet")


def _columns(rows, path):
    import pandas as pd

    values = np.random.default_rng(0).lognormal(size=(rows, 20_000)).astype(np.float32)
    pd.DataFrame(values).add_prefix("x").to_parquet(path)


def _csv(rows, path):
    customers(rows, with_text=True).to_csv(path, index=False)


def _mixed(rows, path):
    write_parts(customers(rows, with_text=True), path)


def _changed_orders(change, rows, path):
    import pandas as pd

    nightly.make_orders(rows, False, 0, path)
    for file in path.iterdir():
        change(pd.read_parquet(file)).to_parquet(file)


def _guest(orders):
    return orders.assign(customer=orders["customer"].mask(orders["order"] % 5 < 3, -1))


def _uuids(orders):
    return orders.assign(
        **{name: np.char.mod("%036d", orders[name]) for name in ("customer", "order")}
    )


FITS = {
    "customers-mixed": (_mixed, 5_000_000, ""),
    "CSV": (_csv, 3_000_000, ".csv"),
    "ids of 500 characters": (_long_ids, 2_000_000, ""),
    "20,000 columns": (_columns, 2000, ".parquet"),
}
NIGHTS = {
    "60% under one guest id": (_guest, 10_000_000),
    "ids of 36 characters": (_uuids, 5_000_000),
}


def report(bench):
    from tests.nights import job_text

    workspace = bench.workspace
    out = workspace.folder / "out"

    def dclust(command, *arguments):
        outcome = bench.harness.command("-m", "dclust", command, *arguments, *LIMIT)
        return outcome.failure or f"{outcome.wall:.1f}", megabytes(outcome.peak)

    def lines():
        for name, (make, rows, suffix) in FITS.items():
            rows = max(100, int(rows * workspace.fraction))
            source = workspace.made(f"memory{make.__name__}-{rows}{suffix}", partial(make, rows))
            yield "fit", name, f"{rows:,}", *dclust("fit", source, "-k", 8, "--out", out)
            shutil.rmtree(out, ignore_errors=True)
        for name, (change, rows) in NIGHTS.items():
            rows = int(rows * workspace.fraction)
            make = partial(_changed_orders, change, rows)
            orders = workspace.made(f"memory{change.__name__}-{rows}", make)
            job = workspace.folder / "job.toml"
            job.write_text(job_text(orders, store=out.name, model={"k": 5}))
            dclust("run", job, "--as-of", nightly.FIRST + timedelta(358))
            night = dclust("run", job, "--as-of", nightly.FIRST + timedelta(359))
            yield "run", name, f"{rows:,}", *night
            shutil.rmtree(out, ignore_errors=True)

    table("With --memory-limit 1GB", ["Command", "Input", "Rows", "Seconds", "Peak MB"], lines())
