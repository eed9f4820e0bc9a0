"""A fit decodes each column once, and what it keeps to that end changes no result."""

import re
import shutil
from collections import Counter
from types import SimpleNamespace

import dask
import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

import dclust
from dclust.engine import memory
from dclust.tables.sources import csv_file
from dclust.tables.sources.parquet import ParquetFragment
from tests.benchmarks.customer_tables import ID, customers
from tests.samples import labels_in, write, write_parts

ROWS = 40_000


def untidy(rows=ROWS):
    """With gaps, a placeholder, far-out values, a constant, text and an outcome."""
    table = customers(rows, with_text=True)
    table.loc[::7, "tenure"] = -1
    table.loc[::997, "age"] = 400 + np.arange(len(table[::997]), dtype=np.int32)
    return table.assign(country=1, churn=np.where(table["risk"] > 0, "yes", "no"))


@pytest.fixture
def decoded(monkeypatch):
    """The rows of each column that have come out of Parquet files."""
    counts = Counter()
    batches = ParquetFragment._batches

    def counted(self, *arguments):
        for at, batch in batches(self, *arguments):
            counts.update(dict.fromkeys(batch.schema.names, len(batch)))
            yield at, batch

    monkeypatch.setattr(ParquetFragment, "_batches", counted)
    return counts


@pytest.mark.parametrize(
    "options", [{}, {"missing": "drop"}, {"pca": 3}, {"filters": ["plan != free"]}], ids=str
)
def test_a_fit_decodes_each_column_of_parquet_once(here, decoded, options):
    table = untidy()
    summary = dclust.fit(write_parts("data", table, 8), "out", 4, **options)
    assert summary["placeholders"]["tenure"] > 0
    assert set(decoded) == set(table.columns)
    assert max(decoded.values()) <= ROWS + 2000  # the first rows settle what a name hints at


def test_a_fit_parses_csv_once(here, monkeypatch):
    sizes = []
    parse = csv_file.CsvFragment._parse

    def counted(self, text, first):
        sizes.append(len(text))
        return parse(self, text, first)

    monkeypatch.setattr(csv_file.CsvFragment, "_parse", counted)
    monkeypatch.setattr(csv_file, "_CHUNK_BYTES", 2**19)
    untidy().to_csv("t.csv", index=False)
    dclust.fit("t.csv", "out", 4)
    assert len(sizes) > 5
    assert sum(sizes) == (here / "t.csv").stat().st_size


def test_a_default_fit_of_customers_makes_seven_passes_besides_those_of_lloyd(here):
    summary = dclust.fit(write_parts("data", customers(300_000), 4), "out", 8)
    assert summary["passes"] == 7 + 1 + summary["iterations"]


class Metered(MemoryFileSystem):
    """Like an object store: files are read in ranges, which it adds up."""

    protocol = "metered"
    fetched = 0

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("metered:/"))

    def _open(self, path, mode="rb", block_size=None, **options):
        if mode != "rb":
            return super()._open(path, mode, **options)
        return MeteredFile(self, path, block_size=block_size)


class MeteredFile(AbstractBufferedFile):
    def _fetch_range(self, start, end):
        data = self.fs.store[self.path].getvalue()[start:end]
        Metered.fetched += len(data)
        return data


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_fit_fetches_each_byte_from_afar_about_once(here, monkeypatch, kind):
    fsspec.register_implementation("metered", Metered, clobber=True)
    monkeypatch.setattr(Metered, "store", {})
    monkeypatch.setattr(Metered, "fetched", 0)
    table = customers(200_000, with_text=True)
    if kind == "csv":
        Metered().pipe("/data/t.csv", table.to_csv(index=False).encode())
    else:
        for part in range(4):
            Metered().pipe(f"/data/{part}.parquet", table[part::4].to_parquet(index=False))
    with dask.config.set(num_workers=2):
        dclust.fit("metered://data", "out", 4)
    assert 0.95 < Metered.fetched / Metered().du("/data") < 1.15


@pytest.mark.parametrize("options", [{}, {"missing": "drop"}, {"clip": 0.01}], ids=str)
def test_labels_of_rows_prepared_in_place_equal_those_of_rows_read_anew(here, options):
    data = write_parts("data", untidy(5000), 3)
    fitted = dclust.fit(data, "out", 4, **options)
    predicted = dclust.predict("out", data, "again")
    pd.testing.assert_frame_equal(labels_in("out"), labels_in("again"))
    for key in ("sse", "missing", "placeholders", "dropped"):
        assert fitted[key] == predicted[key]
    assert fitted["missing"]["loyalty"] == untidy(5000)["loyalty"].isna().sum()


@pytest.mark.parametrize("disk_is_full", [False, True])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_fit_with_no_room_to_keep_anything_gives_the_same(here, monkeypatch, name, disk_is_full):
    table = untidy(6000)
    table.to_csv(name, index=False) if name == "t.csv" else table.to_parquet(name)
    expected = dclust.fit(name, "roomy", 4)
    if disk_is_full:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    monkeypatch.setattr(memory, "claim", lambda *_: None)
    assert dclust.fit(name, "out", 4)["centers"] == expected["centers"]
    pd.testing.assert_frame_equal(labels_in("out"), labels_in("roomy"))


def test_a_placeholder_is_found_in_files_that_store_it_in_different_types(here):
    values = np.random.default_rng(0).normal(20, 2, (2, 500))
    values[:, ::10] = 999.9
    for part, kind in enumerate(["float32", "float64"]):
        write(f"data/{part}.parquet", {"x": values[part].astype(kind), "z": values[part, ::-1] % 1})
    assert dclust.fit("data", "out", 2)["placeholders"] == {"x": 100}


def test_many_tiny_files_give_what_one_does_and_are_opened_once(here, decoded):
    table = untidy(2000)
    many = dclust.fit(write_parts("many", table, 80), "out", 4)
    assert not decoded
    assert many["centers"] == dclust.fit(write("one.parquet", table), "one", 4)["centers"]
    pd.testing.assert_frame_equal(labels_in("out"), labels_in("one"))


def test_an_error_in_one_of_many_tiny_files_names_the_file_and_its_row(here):
    for part in range(70):
        write(f"data/{part}.parquet", {"x": [1.5, 2, np.inf if part == 41 else 3]})
    with pytest.raises(dclust.InputError, match=r"row 3 of \S*/41\.parquet"):
        dclust.fit("data", "out", 2)


def test_tiny_files_that_differ_in_their_columns_keep_the_order_of_ids(here):
    table = customers(300)[[ID, "spend", "risk"]]
    for part in range(100):
        rows = table[3 * part : 3 * part + 3]
        write(f"data/{part}.parquet", rows.drop(columns="risk") if part % 3 else rows)
    dclust.fit("data", "out", 2)
    assert labels_in("out")[ID].tolist() == table[ID].tolist()
    assert labels_in("out")["missing"].tolist() == [int(row // 3 % 3 > 0) for row in range(300)]


def test_long_ids_are_written_a_few_at_a_time_and_still_compared(here):
    ids = [f"{row % 19_000:05d}" * 200 for row in range(20_000)]
    write("t.parquet", {"id": ids, "x": np.arange(20_000) % 7.5})
    with dask.config.set(num_workers=1):
        assert dclust.fit("t.parquet", "out", 2)["repeated_ids"] == 1000
    assert labels_in("out")["id"].tolist() == ids


def test_a_damaged_code_in_a_dictionary_is_an_error(here):
    columns = {"plan": np.tile(["a", "b", "c"], 3000), "x": np.arange(9000) % 7.5}
    file = write("t.parquet", columns, compression="none")
    chunk = pq.read_metadata(file).row_group(0).column(0)
    data = bytearray(file.read_bytes())
    middle = chunk.dictionary_page_offset + chunk.total_compressed_size // 2
    data[middle : middle + 4] = b"\xff" * 4
    file.write_bytes(data)
    with pytest.raises(dclust.InputError, match=r"Cannot read \S*t.parquet as Parquet"):
        dclust.fit(file, "out", 2)


def test_the_report_of_a_large_prediction_does_not_depend_on_the_split(here):
    table = customers(150_000).sort_values("visits")
    dclust.fit(write("few.parquet", table[::50].reset_index(drop=True)), "model", 8)
    medians = []
    for parts in (1, 7):
        with dask.config.set(num_workers=parts):
            dclust.predict("model", write_parts(f"data{parts}", table, parts), f"out{parts}")
        medians.append(
            re.findall(r"<td[^>]*>([\d.,-]+)<", (here / f"out{parts}/report.html").read_text())
        )
    assert len(medians[0]) > 100
    assert medians[0] == medians[1]
