"""Cells that do not mean what they seem to: nulls that are numbers, rounded ids, wrong letters."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import dclust
from tests.command import dclust as command
from tests.samples import labels_in, write


@pytest.mark.parametrize("cells", ["-200.0 1 3", "-200,00 1,0 3,0", "-2e2 1 3"])
def test_a_null_that_is_a_number_matches_however_csv_writes_it(here, cells):
    (here / "t.csv").write_text("x;y\n" + "".join(f"{x};{len(x)}\n" for x in cells.split()))
    summary = dclust.fit("t.csv", "out", 1, nulls="-200", columns="x")
    assert (summary["centers"], summary["missing"]) == ([[2]], {"x": 1})


@pytest.mark.parametrize(("kind", "null"), [("i4", -200), ("f8", -999.9), ("f4", -999.9)])
def test_a_null_that_is_a_number_matches_in_parquet_at_predict_and_in_sql(here, kind, null):
    table = pd.DataFrame({"id": range(6), "x": np.array([null, 1, 2, 50, 51, 52], kind)})
    summary = dclust.fit(write("t.parquet", table), "out", 2, nulls=str(null))
    clusters = labels_in("out")["cluster"].tolist()
    assert summary["missing"] == {"x": 1}
    assert clusters[0] == clusters[-1]
    assert dclust.load("out").predict(table).tolist() == clusters
    query = dclust.export_sql("out", "duckdb", "table")
    assert duckdb.sql(query).df()["cluster"].tolist() == clusters


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_null_that_is_a_number_passes_no_filter(here, name):
    table = pd.DataFrame({"x": [-200, 1, 3, 9]})
    write(name, table) if name.endswith("parquet") else table.astype(float).to_csv(name)
    summary = dclust.fit(name, "out", 1, nulls="-200", filters="x<5", columns="x")
    assert (summary["centers"], summary["filtered"]["rows_without_value"]) == ([[2]], 1)


def test_ids_that_a_spreadsheet_rounded_are_refused(here):
    (here / "t.csv").write_text("customer_id,x\n17,1\n1.23457E+15,2\n1.23457E+15,4\n")
    with pytest.raises(dclust.InputError, match=r"'1.23457E\+15', whose last digits are lost"):
        dclust.fit("t.csv", "out", 2)
    assert not (here / "out").exists()


def test_a_file_that_is_not_utf_8_is_said_to_be_read_as_something_else(here):
    (here / "t.csv").write_bytes("年龄,收入\n1,2\n5,3\n2,2\n".encode("gbk"))
    notice = command("fit", "t.csv", "-k", 2, "--out", "out").stderr
    assert "read as Windows-1252" in notice and "--encoding" in notice
    told = command("fit", "t.csv", "-k", 2, "--out", "out", "--encoding", "gbk")
    assert "收入" in told.stdout and not told.stderr
