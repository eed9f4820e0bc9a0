"""Data for tests, in the forms that users bring."""

from itertools import pairwise
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn.preprocessing import normalize

from dclust.options.table import ColumnChoice, Reading, Recipe
from dclust.tables.inference.assigning import assign_roles
from dclust.tables.opening import open_table
from dclust.tables.pieces import feature_pieces
from dclust.tables.sources.formats import snapshot_of


def blobs(rows=600, columns=3, k=4, spread=1.0, seed=0):
    """Rows, and which of `k` Gaussians each came from."""
    rng = np.random.default_rng(seed)
    source = rng.integers(k, size=rows)
    return rng.normal(0, 10, (k, columns))[source] + rng.normal(0, spread, (rows, columns)), source


def documents(rows, columns, k, topical, length=12):
    """Sparse rows of length 1, and their topics. A `topical` share of words is the topic's own."""
    rng = np.random.default_rng(0)
    topics = rng.integers(k, size=rows)
    own = rng.integers(columns, size=(k, 10))[
        topics[:, None], rng.integers(10, size=(rows, length))
    ]
    words = np.where(rng.random(own.shape) < topical, own, rng.integers(columns, size=own.shape))
    cells = np.repeat(np.arange(rows, dtype=np.int32), length), words.ravel().astype(np.int32)
    return normalize(csr_matrix((np.ones(words.size), cells), (rows, columns))), topics


def column(*values, dtype=np.float64):
    return np.array(values, dtype).reshape(-1, 1)


def split(rows, *cuts):
    """A Dask array of unknown chunk lengths, which dclust takes as it is cut."""
    edges = [0, *sorted(cuts), len(rows)]
    sizes = tuple(stop - start for start, stop in pairwise(edges))
    known = da.from_array(rows, (sizes, -1), name=False)
    return known.map_blocks(np.copy, chunks=((np.nan,) * len(sizes), rows.shape[1:]), meta=rows[:0])


def in_parts(rows, parts):
    return split(rows, *(len(rows) * part // parts for part in range(1, parts)))


def frame(rows):
    return pd.DataFrame(rows, columns=[f"x{index}" for index in range(rows.shape[1])])


def write(path, columns, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def write_parts(folder, table, parts):
    for part in range(parts):
        rows = table.iloc[len(table) * part // parts : len(table) * (part + 1) // parts]
        write(Path(folder, f"part.{part}.parquet"), rows.reset_index(drop=True))
    return folder


def roles_in(*inputs, filters=(), **choice):
    table = open_table(snapshot_of(inputs), Reading(filters=filters))
    return table, assign_roles(table, ColumnChoice(**choice), Recipe(), Reading())


def pieces_of(*inputs, **options):
    return feature_pieces(*roles_in(*inputs, columns=["x"], **options), "error")


def values(*inputs, **options):
    return np.concatenate(
        [piece.read()[0][:, 0] for piece in pieces_of(*inputs, **options)]
    ).tolist()


def labels_in(folder):
    return pq.read_table(Path(folder, "labels")).to_pandas()


def snapshot(folder):
    """Every file under a folder with its bytes, and every subfolder."""
    paths = Path(folder).rglob("*")
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in paths}


def same_grouping(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@st.composite
def awkward_rows(draw, most_rows=300, most_columns=40):
    """Rows of any scale and offset, with ties, duplicates and outliers."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, most_rows)), draw(st.integers(1, most_columns))
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    rows = rng.integers(-2, 3, shape) * 1.0 if draw(st.booleans()) else rng.normal(size=shape)
    if draw(st.booleans()):
        rows = rows[rng.integers(max(1, len(rows) // 5), size=len(rows))]
    if draw(st.booleans()):
        rows[rng.integers(len(rows))] *= draw(st.sampled_from([1e3, 1e12]))
    rows += draw(st.sampled_from([0, 0, 1e3, 1e6, -1e9]))
    if draw(st.booleans()):
        rows[::2] += 1e5
    extreme = [1e-38, 1e24] if dtype == np.float32 else [1e-60, 1e80]
    return (rows * draw(st.sampled_from([1, 1, 1e-6, 1e6, *extreme]))).astype(dtype)


def missed_clusters(centers, rows, truth):
    """The centroid index (Fränti et al. 2014): 0 when each true cluster has one centre."""
    means = np.array([rows[truth == label].mean(axis=0) for label in np.unique(truth)])
    apart = ((centers[:, None] - means) ** 2).sum(axis=2)
    return max(len(means) - len(set(apart.argmin(1))), len(centers) - len(set(apart.argmin(0))))
