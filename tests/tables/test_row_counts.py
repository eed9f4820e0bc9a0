"""Every input row is accounted for, and `row` finds it again."""

import gzip
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dclust
from dclust.tables.sources import csv_file, csv_sniffing
from tests.command import dclust as command
from tests.command import summary_of
from tests.nights import customer_file, shop_orders, write_job
from tests.samples import labels_in, write

LINES = {"row": "{x},{y},1", "gap": "{x},,1", "empty": ",,", "short": ",", "blank": ""}


def counts(read, labelled, filtered_out=0, skipped=0, dropped=0):
    return locals()


def test_an_empty_row_of_csv_is_counted_and_keeps_its_number(here):
    Path("t.csv").write_text("a,b\n1.5,2\n,\n3.5,4\n")
    result = command("fit", "t.csv", "-k", 2, "--out", "out")
    assert "Rows: 3 read = 2 labelled + 0 filtered out + 1 skipped + 0 dropped." in result.stdout
    assert labels_in("out")["row"].tolist() == [0, 2]


@settings(max_examples=30)
@given(
    files=st.lists(st.lists(st.sampled_from(list(LINES)), max_size=30), min_size=1, max_size=3),
    packed=st.booleans(),
    least=st.sampled_from([None, 0, 4]),
)
def test_the_counts_and_row_numbers_of_csv_are_those_of_pandas(
    tmp_path_factory, files, packed, least
):
    folder = tmp_path_factory.mktemp("rows")
    paths = [folder / f"{n}.csv{'.gz' * packed}" for n in range(len(files))]
    for path, kinds in zip(paths, files, strict=True):
        lines = [LINES[kind].format(x=n + 0.5, y=n % 9) for n, kind in enumerate(kinds)]
        text = "\n".join(["x,y,z", *["0.25,8,1"] * 25, *lines, ""]).encode()
        path.write_bytes(gzip.compress(text) if packed else text)
    table = pd.concat(map(pd.read_csv, paths), ignore_index=True)
    filled = table.dropna(how="all")
    passing = filled if least is None else filled[filled["y"] >= least]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_file, "_CHUNK_BYTES", 64)
        patch.setattr(csv_sniffing, "_HEAD_BYTES", 230)
        options = {"columns": ["x", "y"], "missing": "drop", "report": False}
        filters = [] if least is None else [f"y>={least}"]
        summary = dclust.fit(paths, folder / "out", 1, filters=filters, **options)

    assert summary["row_counts"] == counts(
        read=len(table),
        labelled=len(passing.dropna()),
        filtered_out=len(filled) - len(passing),
        skipped=len(table) - len(filled),
        dropped=passing["y"].isna().sum(),
    )
    assert labels_in(folder / "out")["row"].tolist() == passing.index.tolist()


@pytest.mark.parametrize("group_rows", [100, 10**6])
def test_filtered_rows_are_counted_and_the_others_keep_their_numbers(here, group_rows):
    x = np.arange(1000.0)
    table = pd.DataFrame({"x": np.where(x % 250 == 0, np.nan, x), "y": x % 7})
    for folder in ("year=2025", "year=2026", "year=__HIVE_DEFAULT_PARTITION__"):
        write(f"data/{folder}/a.parquet", table, row_group_size=group_rows)
    filters = "--filter", "year=2026", "--filter", "x>=600"
    with dask.config.set(num_workers=3):
        shown = command("fit", "data", "-k", 2, "--out", "out", *filters).stdout
    assert "2,000 read = 399 labelled + 1,601 filtered out + 0 skipped + 0 dropped" in shown
    assert "lack of a value: 407." in shown  # four in 2026, and all that pass x>=600 or lack x
    assert "not read: 1." in shown
    assert labels_in("out")["row"].tolist() == table.query("x >= 600").index.tolist()
    for call in (("predict", "out", "data", "--out", "again"), ("evaluate", "out", "data")):
        assert summary_of(*call, *filters)["row_counts"] == counts(2000, 399, filtered_out=1601)


def test_an_error_names_the_row_of_the_file_and_not_of_what_is_left(here):
    Path("t.csv").write_text("a,b\n0,1\n,\n1,2\n2,inf\n")
    with pytest.raises(dclust.InputError, match="row 4 of"):
        dclust.fit("t.csv", "out", 1, filters="a>0")


def test_customers_without_an_income_are_counted_under_a_filter_on_it(here):
    file = customer_file("marketing_campaign.csv")
    summary = dclust.fit(file, "out", 3, filters="Income<200000")
    assert summary["row_counts"] == counts(2240, 2215, filtered_out=25)
    assert summary["filtered"]["rows_without_value"] == 24


def test_nan_lacks_a_value_even_in_a_group_whose_numbers_all_fail(here):
    spend = pa.array([1.0, np.nan, 7.0, 8.0], from_pandas=False)
    write("t.parquet", pa.table({"spend": spend}), row_group_size=2)
    assert (
        dclust.fit("t.parquet", "out", 1, filters="spend>5")["filtered"]["rows_without_value"] == 1
    )


def test_a_column_is_not_pruned_by_the_statistics_of_a_field_with_its_path(here):
    write("t.parquet", pa.table({"a": [{"b": 0}] * 3, "a.b": [5, 6, 7], "x": [1, 2, 4]}))
    assert dclust.fit("t.parquet", "out", 1, filters="a.b>5")["rows"] == 2


def test_every_row_of_orders_is_used_or_dropped_for_one_reason(here):
    orders = shop_orders().astype({"customer": "Int64"})
    inside = orders["at"].between("2020-01-12", "2020-02-11", inclusive="left")
    rows = orders.index[inside]
    orders.loc[rows[:3], "customer"] = None
    orders.loc[rows[2:7], "amount"] = None
    orders.loc[rows[7:12], "at"] = None
    orders.loc[rows[12:18], ["customer", "amount"]] = 999, -1.0
    orders["shop"] = np.where(orders.index.isin(rows[18:25]), "test", "real")
    write("orders.parquet", orders)
    rfm = {"date": "at", "amount": "amount", "window_days": 30}
    job = write_job(rfm=rfm, input={"filters": "shop=real"})
    shown = command("run", job, "--as-of", "2020-02-10").stdout
    used, dropped = len(rows) - 25, (~inside).sum() + 18
    assert f"6,000 read = {used:,} used + 7 filtered out + 0 skipped + {dropped:,} dropped" in shown
    assert "5 without a date, 3 without an id, 4 without an amount, 6 of ids with no" in shown


def test_a_stream_counts_the_rows_that_it_drops_across_starts(here):
    for part in range(2):
        write(f"in/{part}.parquet", {"x": [None, *np.linspace(0, 1, 29)]})
        once = "stream", "in", "--state", "state", "-k", 2, "--missing", "drop", "--once"
        summary = summary_of(*once)
    assert summary["row_counts"] == counts(60, 58, dropped=2)
