"""Columns of the types and values that databases and Spark write."""

import uuid
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dclust
from dclust.tables.arrays import arrow
from tests.nights import SHOP, current, published, shop_orders, write_job
from tests.samples import labels_in, write

ORDERS = pa.table(shop_orders(1500))
NUMBERS = ORDERS["customer"].to_pylist()
UUIDS = [uuid.UUID(int=2**127 + number) for number in NUMBERS]
KEYS = {
    "uuid": pa.array([key.bytes for key in UUIDS], pa.binary(16)).cast(pa.uuid()),
    "bytes": pa.array([b"\xff%d" % number for number in NUMBERS], pa.binary_view()),
    "view": pa.array([f"C{number}" for number in NUMBERS], pa.string_view()),
    "json": pa.array(map(str, NUMBERS), pa.json_()),
    "decimal": pa.array(map(Decimal, NUMBERS), pa.decimal32(6, 0)),
    "period": pa.array(pd.Series(pd.PeriodIndex.from_ordinals(NUMBERS, freq="D"))),
    "ancient": pa.array(np.int32(NUMBERS) - 720_000).cast(pa.date32()),
}
ONE_SEGMENT = {"rfm": {"date": "at", "amount": "amount"}, "model": {"k": 1}}


@pytest.mark.parametrize("kind", KEYS)
def test_a_column_of_any_type_can_be_an_id_or_a_class_or_just_be_there(here, kind):
    write("orders.parquet", ORDERS.append_column("key", KEYS[kind]))
    sizes = []
    for id in ("customer", "key"):
        job = write_job(id=id, store=id, model={"k": 1})
        sizes.append([dclust.run(job, as_of=f"2020-02-{day}")["changes"] for day in (10, 11)])
    assert sizes[0] == sizes[1]
    summary = dclust.fit("orders.parquet", "out", 2, id="key", filters="order>=0")
    assert summary["repeated_ids"] == len(NUMBERS) - len(set(NUMBERS))
    scores = [dclust.evaluate("out", "orders.parquet", truth=name) for name in ("customer", "key")]
    assert scores[0]["adjusted_rand"] == scores[1]["adjusted_rand"]


def test_uuids_come_out_as_uuids_and_match_their_text_of_the_night_before(here):
    write("orders.parquet", ORDERS.append_column("key", [list(map(str, UUIDS))]))
    dclust.run(write_job(id="key", model={"k": 1}), as_of="2020-02-10")
    write("orders.parquet", ORDERS.append_column("key", KEYS["uuid"]))
    assert dclust.run("job.toml", as_of="2020-02-11")["changes"]["gone"] == 0
    assert set(pq.read_table(current() / "labels")["key"].to_pylist()) <= set(UUIDS)


def test_uuids_in_one_file_match_their_text_in_another(here):
    write("orders/a.parquet", ORDERS.append_column("key", [list(map(str, UUIDS))])[:700])
    write("orders/b.parquet", ORDERS.append_column("key", KEYS["uuid"])[700:])
    dclust.run(write_job("orders", id="key", model={"k": 1}), as_of="2020-02-11")
    write("whole.parquet", ORDERS)
    whole = dclust.run(
        write_job("whole.parquet", store="plain", model={"k": 1}), as_of="2020-02-11"
    )
    assert len(published()) == whole["rows"]


def test_a_filter_compares_a_uuid_with_its_text(here):
    write("orders.parquet", ORDERS.append_column("key", KEYS["uuid"]))
    summary = dclust.fit("orders.parquet", "out", 1, filters=f"key!={UUIDS[0].hex.upper()}")
    assert summary["row_counts"]["filtered_out"] == UUIDS.count(UUIDS[0])
    with pytest.raises(dclust.InputError, match="no UUID"):
        dclust.fit("orders.parquet", "out", 1, filters="key!=junk")


def test_booleans_reach_arrow_whole():
    flags = [True, True, False, True] * 3
    assert arrow(np.array(flags)).to_pylist() == flags


def write_as_spark(path, columns):
    return write(path, columns, use_deprecated_int96_timestamps=True, store_schema=False)


def test_int96_times_are_instants_in_utc(here):
    evening = datetime(2020, 3, 11, 2, tzinfo=UTC)  # 22:00 on the 10th in New York
    write_as_spark("orders.parquet", {"customer": [1], "at": [evening], "amount": [5]})
    job = ONE_SEGMENT | {"rfm": ONE_SEGMENT["rfm"] | {"timezone": "America/New_York"}}
    dclust.run(write_job(**job), as_of="2020-03-10")
    assert published()["recency"].tolist() == [0]


def test_int96_times_reach_the_year_9999(here):
    write_as_spark("t.parquet", {"until": [datetime(9999, 12, 31)]})
    assert dclust.fit("t.parquet", "out", 1, columns="until")["centers"] == [["9999-12-31"]]


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("us")], ids=str)
def test_dates_outside_the_calendar_are_filtered_and_left_out_of_orders(here, kind):
    per_day, infinity = (1, 2**31 - 1) if kind == pa.date32() else (86_400 * 10**6, 2**63 - 1)
    values = [18_330 * per_day, -719_400 * per_day, infinity, -infinity]  # in 2020, and in year 0
    at = pa.array(values, f"int{kind.bit_width}").cast(kind)
    write("orders.parquet", {"customer": [1, 2, 3, 4], "at": at, "amount": [1, 2, 4, 8]})
    dclust.fit("orders.parquet", "out", 1, columns=["amount", "at"], filters="at>=2020-01-01")
    assert labels_in("out")["row"].tolist() == [0, 2]
    orders = dclust.run(write_job(**ONE_SEGMENT), as_of="2020-03-10")["orders"]
    assert (orders["rows"], orders["without_date"], orders["later"]) == (1, 2, 1)


def orders_dated(*days):
    lines = [f"{number},{number},{day},5" for number, day in enumerate(days)]
    Path("orders.csv").write_text("\n".join(["customer,order,at,amount", *lines]))
    return {"path": "orders.csv", "rfm": SHOP, "model": {"k": 1}}


def test_a_short_year_that_may_come_first_is_asked_about(here):
    job = orders_dated("26-06-29", "26-06-26", "26-05-02")
    with pytest.raises(dclust.InputError, match="year first or last"):
        dclust.run(write_job(**job), as_of="2026-06-30")
    dclust.run(write_job(**job, input={"date_format": "%y-%m-%d"}), as_of="2026-06-30")
    assert sorted(published()["recency"]) == [1, 4, 59]


def test_one_mistyped_date_does_not_put_the_year_last(here):
    job = orders_dated(*pd.date_range("2026-06-01", "2026-06-30").strftime("%y-%m-%d"), "26-06-92")
    with pytest.raises(dclust.InputError, match="year first or last"):
        dclust.run(write_job(**job), as_of="2026-06-30")


@pytest.mark.parametrize(
    ("date", "advice"), [("01/02/26", "'%d/%m/%y' or '%m/%d/%y'"), ("1.2.2026", "'%d.%m.%Y'")]
)
def test_the_advised_format_fits_the_date_in_doubt(here, date, advice):
    with pytest.raises(dclust.InputError, match=advice):
        dclust.run(write_job(**orders_dated(date)), as_of="2026-06-30")


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y"])
def test_a_short_year_that_comes_last_is_known_by_a_months_days(here, form):
    job = orders_dated(*pd.date_range("2026-06-01", "2026-06-30").strftime(form))
    dclust.run(write_job(**job), as_of="2026-06-30")
    assert sorted(published()["recency"]) == list(range(30))


def test_a_short_year_of_birth_is_not_put_in_the_future(here):
    Path("t.csv").write_text("born,x\n24/06/1985,2\n23/06/59,1\n")
    with pytest.raises(dclust.InputError, match=r"either century.*'%d/%m/%y'"):
        dclust.fit("t.csv", "out", 1, columns=["born"])
    Path("t.csv").write_text("born,x\n24/06/85,2\n23/06/59,1\n")
    assert dclust.fit("t.csv", "out", 1, columns=["born"], date_format="%d/%m/%y")["rows"] == 2
    Path("t.csv").write_text("until,x\n23/06/24,1\n31/12/9999,2\n")
    assert dclust.fit("t.csv", "out", 1, columns=["until"])["rows"] == 2


def test_tab_names_the_delimiter_in_python_too(here):
    Path("t.txt").write_text("a\tb\n1\t2\n3\t5\n")
    assert dclust.fit("t.txt", "out", 1, delimiter="tab")["centers"] == [[2, 3.5]]
