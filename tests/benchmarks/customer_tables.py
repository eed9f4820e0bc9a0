"""Tables as users have them: a text id, skewed amounts and counts, a gap, and categories."""

import numpy as np

from tests.benchmarks.shapes import Shape, draw

CUSTOMERS = Shape(5_000_000, 12, 8)
FILES = 16
CSV_SHARE = 0.4
ID = "customer_id"
LEVELS = {
    "channel": ["web", "store", "app"],
    "plan": ["free", "basic", "plus", "premium", "family", "business"],
    "region": [f"region {letter}" for letter in "ABCDEFGHIJ"],
}


def customers(rows, *, with_text=False, seed=0):
    """A pandas frame. Its 12 numbers come from the same mixture as the float32 shapes."""
    import pandas as pd

    latent = draw(CUSTOMERS, rows, seed).astype(np.float64)
    rng = np.random.default_rng([2, seed])
    columns = {ID: np.char.mod("C%09d", rng.permutation(rows))}
    for name, values in zip(["spend", "basket", "refunds"], latent.T[:3], strict=True):
        columns[name] = np.exp(4 + values / 2).round(2)
    for name, values in zip(["orders", "visits", "clicks"], latent.T[3:6], strict=True):
        columns[name] = np.exp(2 + values / 2).astype(np.int64)
    for name, values in zip(["age", "tenure", "points"], latent.T[6:9], strict=True):
        columns[name] = (100 + 8 * values).astype(np.int32)
    for name, values in zip(["affinity", "loyalty", "risk"], latent.T[9:], strict=True):
        columns[name] = values + 1e-3 * rng.standard_normal(rows)
    columns["loyalty"][rng.random(rows) < 0.03] = np.nan
    if with_text:
        for (name, levels), values in zip(LEVELS.items(), latent.T[::4], strict=True):
            leaning = np.floor(values / 2 + rng.standard_normal(rows)).astype(np.int64)
            columns[name] = np.array(levels)[leaning % len(levels)]
    return pd.DataFrame(columns)


def write_parts(frame, folder, files=FILES):
    folder.mkdir(parents=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame.iloc[rows].to_parquet(folder / f"part-{number:05d}.parquet", index=False)


def table_in(workspace, name):
    """The path of `customers`, `customers-mixed` or `customers-csv`."""
    rows = int(CUSTOMERS.rows * workspace.fraction)
    if name == "customers-csv":
        return workspace.made(
            f"{name}-{rows}.csv",
            lambda path: customers(rows)[: int(rows * CSV_SHARE)].to_csv(path, index=False),
        )
    with_text = name == "customers-mixed"
    return workspace.made(
        f"{name}-{rows}", lambda path: write_parts(customers(rows, with_text=with_text), path)
    )
