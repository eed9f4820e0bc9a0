"""Write what a release stores, and what it goes on to make of it, for `test_stored_data.py`.

Run it once for each release, with that release installed, in an empty folder:

    python PATH/record.py

It leaves VERSION.tar.xz beside itself. An archive is never made again, as later code must open
the very files that the release wrote. All data in it is made up.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import dclust

PLAIN = {"columns": ["x", "y"], "scale": "none"}
NUMBERS = {"columns": ["x", "y", "spend"]}
MODELS = {
    # One for each kind of model.
    "centroids": {"k": 3, **PLAIN},
    "canopies": {"method": "canopy", "settings": {"t1": 6, "t2": 4}, **PLAIN},
    "trimmed": {"k": 3, "outliers": 0.05, **PLAIN},
    "bisections": {"k": 4, "method": "bisecting", "settings": {"refine": False}, **PLAIN},
    "mixture": {"k": 3, "method": "gmm", **PLAIN},
    "fuzzy": {"k": 3, "method": "fuzzy", **PLAIN},
    "cores": {"method": "dbscan", "settings": {"eps": 0.7}, **PLAIN},
    "cells": {"method": "grid", "settings": {"cell_size": 1.0, "min_samples": 3}, **PLAIN},
    "exemplars": {"k": 3, "method": "agglomerative", **PLAIN},
    "kernel": {"k": 3, "method": "kernel", **PLAIN},
    # Their variants.
    "bisections-refined": {"k": 4, "method": "bisecting", **PLAIN},
    "mixture-diag": {"k": 3, "method": "gmm", "settings": {"covariance_type": "diag"}, **PLAIN},
    "cosine": {"k": 3, "settings": {"metric": "cosine"}, **PLAIN},
    "minkowski": {"k": 3, "method": "kmedoids", "settings": {"metric": "minkowski", "p": 3}}
    | PLAIN,
    "arrays-in-parquet": {"k": 110, "columns": ["long"], "settings": {"effort": 0}},
    # One for each step of the preparation, and each kind of feature.
    "standard": {"k": 3, **NUMBERS},
    "robust": {"k": 3, "scale": "robust", **NUMBERS},
    "minmax": {"k": 3, "scale": "minmax", **NUMBERS},
    "median": {"k": 3, "columns": ["x", "patchy"]},
    "drop": {"k": 3, "columns": ["x", "patchy"], "missing": "drop"},
    "error": {"k": 3, "missing": "error", **NUMBERS},
    "clip": {"k": 3, "clip": 0.05, **NUMBERS},
    "log": {"k": 3, "log": ["spend"], **NUMBERS},
    "pca": {"k": 3, "pca": 2, **NUMBERS},
    "weight": {"k": 3, "weight": "visits", **NUMBERS},
    "features": {
        "k": 4,
        "columns": ["x", "city", "joined", "member", "pair", "price", "renewed"],
        "nulls": ["unknown"],
    },
}
ORDERS_JOB = """
[input]
path = "orders.parquet"
id = "customer"

[rfm]
date = "at"
order = "order"
amount = "amount"

[model]
k = 3

[gates]
moved = 0.3
gone = false

[output]
store = "store"
"""
CUSTOMERS_JOB = """
[input]
path = "tonight.parquet"
id = "customer"
columns = ["x", "y", "spend", "city"]

[model]
k = 3
log = ["spend"]

[output]
store = "store"
"""
NAMES = '\n[names]\n0 = "Champions"\n2 = "Köpare"\n'


def customers(count, seed):
    rng = np.random.default_rng(seed)
    group = np.arange(count) % 3
    places = np.array([[0, 1], [9, 2], [4, 9]])[group] + rng.normal(0, 0.9, (count, 2))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=count), "D")
    return pd.DataFrame(
        {
            "customer": [f"C{number:04d}" for number in range(count)],
            "x": places[:, 0],
            "y": places[:, 1],
            "spend": rng.lognormal(3 + group, 0.4).round(2),
            "visits": rng.integers(1, 5, count),
            "patchy": np.where(rng.random(count) < 0.1, np.nan, places[:, 1]),
            "city": rng.choice(["Gent", "Oslo", "Łódź", "unknown"], count),
            "joined": days,
            "renewed": days.strftime("%d/%m/%Y"),
            "member": rng.random(count) < 0.4,
            "price": [f"{value:.2f}".replace(".", ",") for value in rng.uniform(1, 90, count)],
            "pair": list(rng.normal(size=(count, 2)).astype(np.float32)),
            "long": list(rng.integers(4, size=(count, 100)).astype(np.float32)),
        }
    )


def orders(count=3000):
    rng = np.random.default_rng(3)
    customer = (200 * rng.random(count) ** 2).astype(int)
    seconds = np.sort(rng.integers(60 * 86_400, size=count))
    return pd.DataFrame(
        {
            "customer": customer,
            "order": np.arange(count),
            "at": np.datetime64("2020-01-01", "s") + seconds,
            "amount": (rng.lognormal(2, 0.3, count) * (1 + customer % 3 * 4)).round(2),
        }
    )


def record_models(home):
    home.mkdir()
    customers(240, seed=0).to_parquet(home / "fitted.parquet")
    customers(120, seed=1).to_parquet(home / "new.parquet")
    for name, options in MODELS.items():
        model = home / name / "model"
        dclust.fit(home / "fitted.parquet", model, id="customer", report=False, **options)
        dclust.predict(model, home / "new.parquet", home / name / "expected", report=False)


def record_store(home, text, load_night):
    """Four nights, names from the second on, and a rollback. `expected` has one night more."""
    home.mkdir()
    job = home / "job.toml"
    for day in (20, 21, 22, 23):
        job.write_text(text if day == 20 else text + NAMES, "utf-8")
        load_night(home, day)
        dclust.run(job, as_of=f"2020-02-{day}", refit=day == 22)
    dclust.runs(home / "store", rollback="2020-02-22")
    load_night(home, 24)
    shutil.copytree(home / "store", home / "before")
    dclust.run(job, as_of="2020-02-24")
    (home / "store").rename(home / "expected")
    (home / "before").rename(home / "store")


def load_orders(home, _):
    if not (home / "orders.parquet").exists():
        orders().to_parquet(home / "orders.parquet")


def load_customers(home, day):
    table = customers(10 * day, seed=day)
    table[["customer", "x", "y", "spend", "city"]].to_parquet(home / "tonight.parquet")


def record_stream(home):
    """So many files that the ledger has a sealed page. `expected` has taken `later` too."""
    table = customers(2800, seed=2)[["customer", "x", "patchy"]]
    for part in range(70):
        folder = home / ("incoming" if part < 68 else "later")
        folder.mkdir(parents=True, exist_ok=True)
        table[40 * part : 40 * part + 40].to_parquet(folder / f"{part}.parquet", index=False)
    options = {"id": "customer", "half_life": 500, "missing": "drop"}
    with dclust.Stream(home / "incoming", home / "state", 3, **options) as stream:
        stream.drain()
    shutil.copytree(home / "state", home / "expected")
    with dclust.Stream(home / "later", home / "expected", 3, **options) as stream:
        stream.drain()


def main():
    record_models(Path("models"))
    record_store(Path("orders"), ORDERS_JOB, load_orders)
    record_store(Path("customers"), CUSTOMERS_JOB, load_customers)
    record_stream(Path("stream"))
    shutil.make_archive(str(Path(__file__).with_name(dclust.__version__)), "xztar", ".")


if __name__ == "__main__":
    main()
