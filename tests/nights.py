"""Nightly jobs for tests."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RETAIL = {"date": "InvoiceDate", "order": "InvoiceNo", "amount": ["Quantity", "UnitPrice"]}
SHOP = {"date": "at", "order": "order", "amount": "amount"}


def job_text(path="orders.parquet", id="customer", store="store", **tables):
    tables = {"rfm": SHOP, "model": {"k": 3}} | tables
    tables["input"] = {"path": str(path), "id": id, **tables.get("input", {})}
    tables["output"] = {"store": store, **tables.get("output", {})}
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        for name, keys in tables.items()
        if keys is not None
    )


def write_job(*arguments, **tables):
    Path("job.toml").write_text(job_text(*arguments, **tables))
    return "job.toml"


def shop_orders(rows=6000):
    """Orders of 400 customers from 2020-01-01 to 2020-02-29."""
    rng = np.random.default_rng(0)
    customer = (400 * rng.random(rows) ** 2).astype(int)
    return pd.DataFrame({
        "customer": customer,
        "order": np.arange(rows),
        "at": np.datetime64("2020-01-01", "s") + np.sort(rng.integers(60 * 86_400, size=rows)),
        "amount": (rng.lognormal(2, 0.3, rows) * (1 + customer % 3 * 4)).round(2),
    })  # fmt: skip


def customer_file(name):
    if not os.environ.get("DCLUST_DATA"):
        pytest.skip("DCLUST_DATA does not name the folder of public data sets")
    return Path(os.environ["DCLUST_DATA"], "customers", name)


def current(store="store"):
    return Path(store, json.loads(Path(store, "current.json").read_text())["path"])


def published(store="store"):
    return pd.read_parquet(current(store) / "labels")
