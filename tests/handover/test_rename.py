import json
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import dclust
from tests.command import dclust as run
from tests.nights import current, published, shop_orders, write_job
from tests.samples import blobs, frame, labels_in, snapshot, write, write_parts

TABLE = frame(blobs()[0]).assign(customer_id=range(600))
ODD = "<b>O'Neil</b> & \\1 --> = 顧客"


def test_new_names_reach_the_labels_the_report_the_sql_and_predictions(here, browser):
    before = dclust.fit(write_parts("data", TABLE, 3), "out", 4, outliers=0.02)
    labels = labels_in("out")
    assert run("rename", "out", "0=Earlier", "2=Third").exit_code == 0
    assert run("rename", "out", f"0={ODD}").exit_code == 0
    names = [ODD, before["names"][1], "Third", before["names"][3]]

    assert json.loads(Path("out/summary.json").read_text())["names"] == names
    expected = labels["cluster"].map(dict(enumerate(names)))
    pd.testing.assert_frame_equal(labels_in("out").drop(columns="segment"), labels)
    queried = duckdb.sql(dclust.export_sql("out", "duckdb", '"data/*.parquet"')).df()
    dclust.predict("out", "data", "again")
    for found in (labels_in("out"), labels_in("again"), queried):
        assert found["segment"].fillna("").tolist() == expected.fillna("").tolist()
    by_rules = duckdb.sql(dclust.export_sql("out", "duckdb", '"data/*.parquet"', rules=True)).df()
    assert set(by_rules["segment"].dropna()) == set(names)

    page = browser.new_page()
    page.goto(Path("out/report.html").resolve().as_uri())
    text = page.inner_text("body")
    assert f"0 · {ODD}" in text and "Earlier" not in text
    assert f"2 · {before['names'][2]}" not in text


def test_a_result_in_python_follows():
    result = dclust.fit(TABLE, k=2)
    assert "Big" not in set(result.labels["segment"])
    assert dclust.rename(result, {1: "Big"})[1] == result["names"][1] == "Big"
    assert "Big" in set(result.labels["segment"]) & set(result.profile["segment"])
    assert "Big" in result._repr_html_()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["7=A"], "no segment 7. The ids are 0, 1"),
        (["A"], "no segment's id"),
        (["0="], "needs a name"),
        (["0=A", "0=B"], "two names"),
        (["0=A\nB"], "one line"),
    ],
)
def test_a_bad_name_changes_nothing(here, given, message):
    dclust.fit(TABLE, "out", 2)
    before = snapshot("out")
    result = run("rename", "out", *given)
    assert result.exit_code == 2 and message in result.stderr
    assert snapshot("out") == before


def names_in(labels):
    return dict(zip(labels["cluster"], labels["segment"], strict=True))


def test_on_a_store_it_is_an_entry_in_the_log_that_later_nights_follow(here):
    write("orders.parquet", shop_orders())
    first = dclust.run(write_job(), as_of="2020-02-20")["run"]
    runs = snapshot("store/runs")
    dclust.rename("store", {1: "Ours"})
    assert snapshot("store/runs") == runs
    entries = [json.loads(file.read_text()) for file in sorted(Path("store/log").iterdir())]
    assert [entry["format_version"] for entry in entries] == [1, 2]
    assert "'Ours'" in dclust.export_sql("store", "duckdb", "t")
    dclust.export("store", "list.parquet")
    assert names_in(pd.read_parquet("list.parquet"))[1] == "Ours"

    for day, refit in ("2020-02-20", False), ("2020-02-21", False), ("2020-02-22", True):
        assert dclust.run("job.toml", as_of=day, refit=refit)["status"] == "published"
        assert names_in(published())[1] == "Ours"
        assert "Ours" in (current() / "report.html").read_text()
    dclust.runs("store", rollback=first)
    assert dclust.load("store").names[1] == "Ours"
    with pytest.raises(dclust.InputError, match="Give the store"):
        dclust.rename(current(), {1: "Theirs"})


def test_the_names_of_the_job_come_first(here):
    write("orders.parquet", shop_orders())
    dclust.run(write_job(), as_of="2020-02-20")
    dclust.rename("store", {0: "Renamed", 1: "Kept"})
    dclust.run(write_job(names={"0": "From the job"}), as_of="2020-02-21")
    assert dclust.load("store").names[:2] == ("From the job", "Kept")
    result = run("rename", "store", "0=Again")
    assert result.exit_code == 2 and "[names]" in result.stderr
