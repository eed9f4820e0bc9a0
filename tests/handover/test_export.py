import csv
import os
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import dclust
from dclust.handover import file_writers
from tests.command import dclust as run
from tests.nights import published, shop_orders, write_job
from tests.samples import blobs, frame, labels_in, snapshot, write, write_parts

TABLE = frame(blobs(500, 2)[0]).assign(
    customer_id=[f"C{number}" for number in range(500)],
    cluster=np.arange(500) % 3,
    city=np.resize(["Gent", 'Köln, "Mitte"', None], 500),
)
READERS = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}
FORMULAS = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", "{=A1}", "<r><t>x</t></r>", "http://example.org"]


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("source", ["parquet", "csv"])
def test_one_file_has_the_labels_their_names_and_the_input(here, kind, source):
    TABLE.to_csv("t.csv", index=False)
    data = "t.csv" if source == "csv" else write_parts("data", TABLE, 3)
    result = dclust.fit(data, "out", 4, filters="x0>-3")
    assert run("export", "out", "--to", f"new/list.{kind}").exit_code == 0
    assert dclust.export("out", f"all.{kind}", with_input=True) == result["rows"]

    brief, found = READERS[kind](f"new/list.{kind}"), READERS[kind](f"all.{kind}")
    pd.testing.assert_frame_equal(brief, result.labels, check_dtype=False)
    assert list(brief)[:3] == ["customer_id", "cluster", "segment"]
    kept = (
        TABLE[TABLE["x0"] > -3].reset_index(drop=True).rename(columns={"cluster": "input_cluster"})
    )
    pd.testing.assert_frame_equal(found[list(kept)], kept, check_dtype=False)
    pd.testing.assert_frame_equal(found[list(brief)], brief)


def test_text_stays_text_in_a_spreadsheet(here):
    table = {"id": FORMULAS, "x": [1, 2, 3, 4, 15, 16, 17], "=note": FORMULAS, "sign": ["-5"] * 7}
    dclust.fit(write("t.parquet", table), "out", 1, columns="x")
    dclust.rename("out", {0: "=2+2"})
    for name in ("list.xlsx", "list.csv"):
        dclust.export("out", name, with_input=True)

    sheet = openpyxl.load_workbook("list.xlsx").active
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
    found = pd.read_excel("list.xlsx")
    assert found["id"].tolist() == found["=note"].tolist() == FORMULAS
    with open("list.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    guarded = ["'=1+1", "'+A1", "'-1+A1", "'@SUM(A1)", *FORMULAS[4:]]
    assert [line["id"] for line in lines] == [line["'=note"] for line in lines] == guarded
    assert (lines[0]["segment"], lines[0]["sign"]) == ("'=2+2", "-5")


def test_a_sheet_changes_no_value(here):
    table = {
        "id": [2**62 + 1, 5],
        "x": [1.0, 2.0],
        "far": [np.inf, np.nan],
        "day": [date(1850, 1, 2), date(2026, 3, 4)],
        "at": pa.array([0, None], pa.timestamp("ns", "Asia/Tokyo")),
        "price": [Decimal("1.25"), Decimal("12345678901234567.89")],
        "tags": [["a"], None],
    }
    dclust.fit(write("t.parquet", table), "out", 1, columns="x")
    dclust.export("out", "list.xlsx", with_input=True)
    _, first, second = openpyxl.load_workbook("list.xlsx").active.values
    assert (first[0], second[0]) == (str(2**62 + 1), 5)
    assert first[-5:] == ("inf", "1850-01-02", datetime(1970, 1, 1, 9), 1.25, "['a']")
    assert second[-5:] == (None, datetime(2026, 3, 4), None, "12345678901234567.89", None)


def test_codes_in_csv_keep_their_digits(here):
    Path("t.csv").write_text("x;branch;card\n1,5;0012;12345678901234567890\n2,5;0013;\n9;0014;1\n")
    dclust.export(dclust.fit("t.csv", k=2, columns="x"), "list.parquet", with_input=True)
    found = pd.read_parquet("list.parquet")
    assert found["x"].tolist() == [1.5, 2.5, 9]
    assert (found["branch"][0], found["card"][0]) == ("0012", "12345678901234567890")


def test_long_integers_stay_whole_beside_a_word_for_missing(here):
    Path("t.csv").write_text("x,n\n1,9007199254740993\n2,?\n")
    dclust.export(dclust.fit("t.csv", k=1, columns="x", nulls="?"), "l.parquet", with_input=True)
    assert pd.read_parquet("l.parquet")["n"][0] == "9007199254740993"


def test_what_a_sheet_cannot_hold_is_refused_and_the_old_file_stays(here, monkeypatch):
    dclust.fit(write("t.parquet", {"x": [1, 2, 4], "text": ["a", "b" * 40_000, "c"]}), "out", 2)
    Path("list.xlsx").write_text("old")
    before = snapshot(".")
    with pytest.raises(dclust.InputError, match=r"'text'.*40,000 characters in row 2"):
        dclust.export("out", "list.xlsx", with_input=True)
    monkeypatch.setattr(file_writers, "_SHEET_ROWS", 2)
    with pytest.raises(dclust.InputError, match="3 rows, and a sheet holds 2"):
        dclust.export("out", "list.xlsx")
    assert snapshot(".") == before


@pytest.mark.parametrize("has_ids", [True, False])
def test_rows_are_never_put_beside_the_labels_of_others(here, has_ids):
    table = TABLE if has_ids else TABLE[["x0", "x1"]]
    dclust.fit(write("t.parquet", table), "out", 4)
    write("t.parquet", table[::-1].reset_index(drop=True))
    with pytest.raises(dclust.InputError, match="changed since it was labelled"):
        dclust.export("out", "list.csv", with_input=True)
    assert not os.path.exists("list.csv")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--to data/part.0.parquet", "replace the input"),
        ("--to data/list.parquet", "part of it"),
        ("--to out/labels/list.csv", "the result itself"),
        ("--to list.xls", ".csv, .xlsx or .parquet"),
        ("", "either --to"),
        ("--to a.csv --sql duckdb", "either --to"),
        ("--to a.csv --rules", "--rules has no use with --to"),
        ("--sql duckdb --table t --with-input", "--with-input has no use with --sql"),
        ("--sql duckdb", "needs --table"),
    ],
)
def test_a_bad_call_is_refused(here, flags, message):
    dclust.fit(write_parts("data", TABLE, 2), "out", 4)
    before = snapshot(".")
    result = run("export", "out", *flags.split())
    assert result.exit_code == 2 and message in result.stderr
    assert snapshot(".") == before


def test_no_export_joins_a_glob_of_inputs_or_spoils_an_earlier_night(here):
    TABLE.to_csv("t.csv", index=False)
    dclust.fit("*.csv", "out", 2)
    with pytest.raises(dclust.InputError, match="part of it"):
        dclust.export("out", "list.csv")
    assert dclust.export("out", "elsewhere/list.csv") == 500

    write("orders.parquet", shop_orders())
    earlier = dclust.run(write_job(), as_of="2020-02-20")["path"]
    dclust.run("job.toml", as_of="2020-02-21")
    with pytest.raises(dclust.InputError, match="spoil"):
        dclust.export("store", f"{earlier}/labels/part-000000.parquet")


@pytest.mark.parametrize("given", ["data", "data/20*", "data/*/*.gz"])
@pytest.mark.parametrize("target", ["data/2024/a.csv", "link/2024/a.csv", "data/2024/new.csv"])
def test_no_way_of_naming_the_input_lets_an_export_spoil_it(here, given, target):
    Path("data/2024").mkdir(parents=True)
    Path("link").symlink_to("data")
    TABLE.to_csv("data/2024/b.csv.gz", index=False)
    TABLE.to_csv("data/2024/a.csv", index=False)
    result = dclust.fit(given, k=2)
    if given.endswith(".gz"):  # which reads no plain CSV
        assert dclust.export(result, target) == 500
        return
    with pytest.raises(dclust.InputError, match="replace the input"):
        dclust.export(result, target)


@pytest.mark.parametrize("given", ["data", "data/*/*.csv"])
@pytest.mark.parametrize("target", ["data/linked/new.csv", "raw/new.csv"])
def test_no_export_joins_the_input_through_a_linked_folder(here, given, target):
    Path("raw").mkdir()
    Path("data").mkdir()
    Path("data/linked").symlink_to("../raw")
    TABLE.to_csv("raw/a.csv", index=False)
    with pytest.raises(dclust.InputError, match="become part of it"):
        dclust.export(dclust.fit(given, k=2), target)


def test_the_name_of_an_input_file_is_not_taken_for_a_glob(here):
    TABLE.to_csv("a**b.csv", index=False)
    assert dclust.export(dclust.fit("a**b.csv", k=2), "list.csv") == len(TABLE)


def test_a_store_exports_its_current_run_and_gives_each_order_its_segment(here):
    orders = shop_orders()
    write("orders.parquet", orders)
    dclust.run(write_job(), as_of="2020-01-20")
    dclust.export("store", "customers.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("customers.parquet"), published())
    dclust.export("store", "lines.parquet", with_input=True)
    expected = orders.merge(published()[["customer", "segment"]], how="left")
    found = pd.read_parquet("lines.parquet")[list(expected)]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert found["segment"].isna().any()


def test_a_stream_and_a_prediction_export_too(here):
    write_parts("data", TABLE, 2)
    run("stream", "data", "--state", "state", "-k", 3, "--once")
    assert dclust.export("state", "list.csv") == 500
    dclust.export(dclust.predict("state", "data", "out"), "list.csv", with_input=True)
    assert pd.read_csv("list.csv")["cluster"].tolist() == labels_in("out")["cluster"].tolist()
