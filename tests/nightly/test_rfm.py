from datetime import date

import numpy as np
import pandas as pd
import pytest

import dclust
from dclust.engine import shuffle, sizing
from dclust.nightly import sums
from tests.nights import RETAIL, SHOP, current, customer_file, published, shop_orders, write_job
from tests.samples import write, write_parts


def values(id="customer"):
    table = published().set_index(id)[["recency", "frequency", "monetary"]]
    return dict(zip(table.index, table.itertuples(index=False, name=None), strict=True))


def test_online_retail_gives_the_known_figures(here):
    job = write_job(
        customer_file("online_retail.parquet"), "CustomerID", rfm=RETAIL, model={"k": 5}
    )
    summary, labels = dclust.run(job, as_of="2011-12-09"), published()
    assert list(labels)[:6] == [
        "CustomerID",
        "cluster",
        "segment",
        "previous_cluster",
        "distance",
        "as_of",
    ]
    assert (len(labels), labels["frequency"].sum(), labels["CustomerID"].dtype) == (
        4338,
        18532,
        "int64",
    )
    assert labels["monetary"].sum() == pytest.approx(8_310_477.05, abs=0.005)
    assert (values("CustomerID")[12347], values("CustomerID")[12346]) == ((2, 7, 4310), (325, 1, 0))
    assert (summary["orders"]["without_id"], summary["orders"]["ids_without_orders"]) == (
        135_080,
        34,
    )
    features = labels.assign(
        f=np.log1p(labels["frequency"]), m=np.log1p(labels["monetary"].clip(0))
    )
    scaled = features[["recency", "f", "m"]].pipe(lambda t: (t - t.mean()) / t.std(ddof=0))
    spread = scaled - scaled.groupby(labels["cluster"]).transform("mean")
    assert summary["sse"] == pytest.approx((spread**2).sum().sum(), rel=1e-3)
    assert dclust.load(summary["path"]).predict(labels).tolist() == labels["cluster"].tolist()


def test_the_daily_csv_files_give_what_pandas_does(here):
    folder = customer_file("online_retail_by_day")
    lines = pd.concat(pd.read_csv(file, dtype={"InvoiceNo": str}) for file in folder.glob("*.csv"))
    dclust.run(write_job(folder, "CustomerID", rfm=RETAIL), as_of=lines["InvoiceDate"].max()[:10])
    orders = (
        (lines["Quantity"] * lines["UnitPrice"])
        .groupby([lines["CustomerID"], lines["InvoiceNo"]])
        .sum()
    )
    frequency = (orders > 0).groupby("CustomerID").sum().loc[lambda counts: counts > 0]
    assert published()["CustomerID"].dtype == "int64"
    assert {key: row[1] for key, row in values("CustomerID").items()} == frequency.to_dict()


def test_returns_gaps_and_the_edges_of_the_day_worked_by_hand(here):
    lines = [
        (1.0, "a", "2020-03-01 10:00", 0.1), (1.0, "a", "2020-03-01 10:00", 0.2),
        (1.0, "b", "2020-03-10 23:59", 5), (1.0, "c", "2020-03-11 00:00", 99),
        (2.0, "d", "2020-03-02 08:00", 7), (2.0, "d", "2020-03-09 08:00", -2),
        (2.0, "e", "2020-03-09 08:00", -9),
        (3.0, "f", "2020-03-03 08:00", 0.1), (3.0, "f", "2020-03-03 08:00", 0.2),
        (3.0, "f", "2020-03-04 08:00", -0.3),
        (4.0, None, "2020-03-05 08:00", 1), (4.0, None, "2020-03-05 08:00", 1),
        (4.0, "g", "2020-02-29 23:00", 50), (4.0, "h", None, 1),
        (4.0, "i", "2020-03-05 08:00", None),
        (None, "j", "2020-03-05 08:00", 1),
    ]  # fmt: skip
    table = pd.DataFrame(lines, columns=["customer", "order", "at", "amount"])
    table.astype({"at": "datetime64[s]"}).to_parquet("orders.parquet")
    summary = dclust.run(write_job(rfm=SHOP | {"window_days": 10}), as_of=date(2020, 3, 10))
    assert values() == {1: (0, 2, 5.3), 2: (8, 1, -4), 4: (5, 2, 2)}
    assert summary["orders"] == dict.fromkeys(summary["orders"], 1) | {"rows": 13}


@pytest.mark.parametrize("as_text", [False, True])
def test_days_are_those_of_the_jobs_time_zone(here, as_text):
    times = ["2020-03-09T14:59:59.5Z", "2020-03-09T15:00:00+00:00", "2020-03-10T11:00:00-04:00"]
    at = times if as_text else pd.to_datetime(times, utc=True, format="ISO8601")
    write("orders.parquet", {"customer": ["007", "7", "x"], "at": at, "amount": [1, 2, 3]})
    zoned = {"date": "at", "amount": "amount", "timezone": "Asia/Tokyo"}
    dclust.run(write_job(rfm=zoned, model={"k": 1}), as_of="2020-03-10")
    assert values() == {"007": (1, 1, 1), "7": (0, 1, 2)}


def test_many_files_and_a_real_shuffle_give_the_same_runs(here, monkeypatch):
    def two_nights(store, path):
        for day in ("2020-02-20", "2020-02-21"):
            summary = dclust.run(write_job(path, store=store), as_of=day)
        return summary["centers"], published(store).sort_values("customer", ignore_index=True)

    centers, labels = two_nights("one", write("orders.parquet", shop_orders()))
    monkeypatch.setattr(sizing, "_GROUP_ROWS", 150)
    monkeypatch.setattr(shuffle, "_FEW_PAIRS", 0)
    again = two_nights(
        "many", write_parts("parts", shop_orders().sample(frac=1, random_state=0), 9)
    )
    assert again[0] == centers
    pd.testing.assert_frame_equal(again[1], labels)


@pytest.mark.parametrize("numbered", [True, False])
def test_a_guest_with_most_of_the_lines_is_summed_as_any_customer_is(here, monkeypatch, numbered):
    orders = shop_orders().astype({"customer": str})
    orders.loc[orders.index % 5 < 3, "customer"] = "guest"
    orders["order"] //= 4
    orders.loc[::50, "amount"] *= -20
    write_parts("parts", pd.concat([orders, orders[-40:]]), 5)
    keys = SHOP if numbered else {"date": "at", "amount": "amount"}

    def night(store):
        summary = dclust.run(
            write_job("parts", store=store, rfm=keys), as_of="2020-02-29", force=True
        )
        days = pd.read_parquet(current(store) / "days.parquet")
        labels = published(store).sort_values("customer", ignore_index=True)
        return summary["orders"], summary["centers"], days.to_dict(), labels.to_csv()

    expected = night("one")
    largest = []
    by_customer = sums.by_customer
    monkeypatch.setattr(sums, "by_customer", lambda t: largest.append(len(t)) or by_customer(t))
    monkeypatch.setattr(sizing, "_GROUP_ROWS", 600)
    assert night("many") == expected
    assert sum(expected[2]["duplicates"].values()) >= 40
    assert max(largest) < 1200
