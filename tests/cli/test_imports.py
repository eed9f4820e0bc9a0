"""No module is first imported inside a task, where two threads could deadlock over it."""

import os
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dclust
from dclust.cli.main import app
from tests.clusters import ROOT
from tests.command import python
from tests.nights import SHOP, job_text, shop_orders
from tests.samples import blobs, frame, write, write_parts

COMMANDS = {
    "demo": "--rows 2000 --out {out}",
    "fit": "tables --columns x0,x1,city,at,price,pair --filter at>=2020-01-02 -k 3 --out {out}"
    " --max-size 0.34 --value x0",
    "predict": "model odd.csv.zip odd.csv.gz odd.csv --out {out}",
    "evaluate": "model wide.csv --encoding utf-32 --truth city",
    "stream": "tables --state {out} -k 3 --once",
    "run": "{out}.toml --as-of 2020-02-10",
    "compare": "model filtered",
    "export": "text --to {out}.xlsx --with-input",
    "rename": "text 0=First",
}
WITHOUT_TASKS = {"runs"}
ON_THREADS_ALONE = {"export", "rename"}
on_workers = partial(pytest.param, marks=pytest.mark.slow)

EVERY_METHOD = """
import tests.import_watch
import dclust
from dclust.engine import shuffle
from dclust.methods.registry import METHODS, method_named

shuffle._FEW_PAIRS = 0  # as for a large table
with dclust.open_scheduler({workers}):
    for name in METHODS:
        k = 3 if method_named(name).k_setting else None
        dclust.fit("plain", "methods", k, method=name, report=False)
"""
CONTROL = """
import tests.import_watch, importlib, dask, dclust
with dclust.open_scheduler({workers}):
    dask.delayed(lambda: importlib.import_module("wave").__name__)().compute()
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Text ids, missing values, zones, lists, encodings and archives: what wakes lazy imports."""
    plain = frame(blobs(600, 2, 3)[0])
    table = plain.assign(
        x1=plain["x1"].mask(plain.index % 9 == 0),
        customer_id=[f"C{number * 7 % 600}" for number in range(600)],
        city=np.resize(["Gent", "Köln"], 600),
        at=pd.date_range("2020-01-01", periods=600, freq="h", tz="Europe/Paris"),
        price=np.resize(["1,5", "22,25"], 600),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("imports"))
        write_parts("plain", plain, 2)
        write_parts("tables", table.assign(pair=list(plain.to_numpy())), 3)
        table.to_csv("odd.csv", index=False, encoding="utf-16")
        table.to_csv("odd.csv.gz", index=False, encoding="cp1252")
        table.to_csv("odd.csv.zip", index=False, encoding="utf-8-sig")
        table.assign(city="Омск").to_csv("wide.csv", index=False, encoding="utf-32")
        orders = pa.table(shop_orders().astype({"customer": str}))
        write("orders.parquet", orders.append_column("note", [["a"] * len(orders)]))
        dclust.fit("tables", "model", 3, columns=["x0", "x1"])
        dclust.fit("tables", "filtered", 2, filters="x0>0", min_size=0.45)
        dclust.fit("odd.csv", "text", 3)
    return folder


def imported_in_tasks(folder, *arguments, **environment):
    log = folder / uuid.uuid4().hex
    log.touch()
    environment |= {
        "DCLUST_IMPORT_LOG": str(log),
        "DASK_DISTRIBUTED__WORKER__PRELOAD": "['tests.import_watch']",
        "PYTHONPATH": str(ROOT),
    }
    python(*arguments, cwd=folder, env=os.environ | environment)
    return log.read_text().split()


def test_every_command_is_listed():
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert commands == {*COMMANDS, *WITHOUT_TASKS}


@pytest.mark.parametrize("where", [[], on_workers(["--workers", 1])], ids=["threads", "workers"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_imports_nothing_in_a_task(inputs, command, where):
    out = uuid.uuid4().hex
    job = job_text(store=out, rfm=SHOP | {"timezone": "Asia/Tokyo"})
    Path(inputs, f"{out}.toml").write_text(job)
    arguments = COMMANDS[command].format(out=out).split()
    where = [] if command in ON_THREADS_ALONE else where
    assert imported_in_tasks(inputs, "-m", "tests.import_watch", command, *arguments, *where) == []


@pytest.mark.parametrize("workers", [None, on_workers(1)])
def test_no_method_imports_anything_in_a_task(inputs, workers):
    assert imported_in_tasks(inputs, "-c", EVERY_METHOD.format(workers=workers)) == []


@pytest.mark.parametrize("workers", [None, on_workers(1)])
def test_the_watch_sees_an_import_in_a_task(inputs, workers):
    assert "wave" in imported_in_tasks(inputs, "-c", CONTROL.format(workers=workers))
