"""Every command and estimator, small and large, on many kinds of input, beside the obvious peer.

The rows come from another seed than those of the headline. Later work must not fall behind this.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks import estimators, nightly
from tests.benchmarks.customer_tables import ID, LEVELS, customers, write_parts
from tests.benchmarks.duels import HEADINGS, Duels, cells
from tests.benchmarks.harness import table

SEED = 17
K = 6
SMALL = 2000
LARGE = 2_000_000


def _plain(rows, path):
    write_parts(customers(rows, with_text=True, seed=SEED), path, files=1 if rows <= SMALL else 8)


def _one_file(rows, path):
    write_parts(customers(rows, with_text=True, seed=SEED), path, files=1)


def _decimals(rows, path):
    frame = customers(rows, seed=SEED)
    columns = {name: pa.array(column) for name, column in frame.items()}
    for name in frame.select_dtypes("float").columns:
        columns[name] = columns[name].cast(pa.decimal128(12, 2))
    path.mkdir()
    pq.write_table(pa.table(columns), path / "part.parquet", row_group_size=250_000)


def _dictionaries(rows, path):
    frame = customers(rows, with_text=True, seed=SEED)
    write_parts(frame.astype(dict.fromkeys(LEVELS, "category")), path)


def _many_nulls(rows, path):
    frame = customers(rows, with_text=True, seed=SEED)
    is_null = np.random.default_rng(SEED).random(frame.shape) < 0.3
    is_null[:, 0] = False
    write_parts(frame.mask(is_null), path)


def _untidy(rows, path):
    """With columns that are left out, and a placeholder."""
    frame = customers(rows, with_text=True, seed=SEED)
    frame["email"] = frame[ID] + "@example.org"
    frame["country"] = 1
    frame.loc[::7, "tenure"] = -1
    if ".csv" in path.name:
        frame.to_csv(path, index=False, na_rep="NA")
    else:
        write_parts(frame, path)


def _tiny_files(rows, path):
    write_parts(customers(rows, seed=SEED), path, files=max(1, rows // 100))


def _wide(rows, path):
    import pandas as pd

    rows = max(SMALL // 10, rows // 200)
    values = np.random.default_rng(SEED).normal(size=(rows, 5000))
    values[:, :50] += 2 * (np.arange(rows) % K)[:, None]
    frame = pd.DataFrame(values).add_prefix("x")
    frame.insert(0, ID, [f"C{row}" for row in range(rows)])
    write_parts(frame, path, files=2)


def _csv(rows, path):
    customers(rows // 2, with_text=True, seed=SEED).to_csv(path, index=False)


def _arrivals(rows, path):
    write_parts(customers(rows, seed=SEED), path, files=max(2, rows // 10_000))


KINDS = {
    "one file": (_one_file, ""),
    "decimals": (_decimals, ""),
    "dictionaries": (_dictionaries, ""),
    "30% nulls": (_many_nulls, ""),
    "untidy": (_untidy, ""),
    "untidy CSV": (_untidy, ".csv"),
    "gzip CSV": (_csv, ".csv.gz"),
    "files of 100 rows": (_tiny_files, ""),
    "5,000 columns": (_wide, ""),
}


def report(bench):
    commands(bench)
    estimators.report(bench)


def commands(bench):
    duels = Duels(bench.harness, bench.workspace.folder)

    def made(make, rows, suffix=""):
        return bench.workspace.made(f"everyday{make.__name__}-{rows}{suffix}", partial(make, rows))

    def lines():
        large = max(SMALL + 1, int(LARGE * bench.workspace.fraction))
        for size, rows in (("small", SMALL), ("large", large)):
            source = made(_plain, rows)
            yield "fit", size, *cells(*duels.fit(source, K))
            yield "fit -k auto", size, *cells(*duels.choose_k(source))
            yield "predict", size, *cells(*duels.predict(source, K))
            yield "evaluate", size, *cells(*duels.evaluate(source, K))
            yield "stream", size, *cells(*duels.stream(made(_arrivals, rows), K))
            yield "run", size, *cells(*nightly.duel(bench, 5 * rows, text_ids=False, seed=SEED))
        for kind, (make, suffix) in KINDS.items():
            yield "fit", kind, *cells(*duels.fit(made(make, large, suffix), K))

    table("Every command, at default settings", ["Command", "Input", *HEADINGS], lines())
