import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dclust
from tests.nights import published, shop_orders, write_job
from tests.samples import blobs, frame, labels_in, write, write_parts

RNG = np.random.default_rng(1)
TABLE = frame(blobs(3000, 2)[0]).assign(
    customer_id=np.arange(3000),
    region=RNG.choice(["north", "south", None], 3000),
    revenue=np.where(np.arange(3000) % 7, RNG.lognormal(3, 2, 3000).round(2), np.nan),
    store=RNG.integers(1, 4, 3000),
    zip=RNG.integers(10_000, 99_999, 3000),
    email=[f"someone{number}@example.org" for number in range(3000)],
    Churn=RNG.choice(["Yes", "No"], 3000),
    joined=pd.date_range("2020-01-01", periods=3000).date,
)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_columns_that_were_not_clustered_are_profiled_exactly(here, kind):
    getattr(TABLE, f"to_{kind}")(f"t.{kind}", index=False)
    profiles = dclust.fit(f"t.{kind}", "out", 4, columns=["x0", "x1"], outliers=0.05)["profiles"]
    assert list(profiles) == ["Churn", "region", "revenue", "store"]
    clusters = labels_in("out")["cluster"]
    groups = TABLE[clusters >= 0].groupby(clusters)
    assert profiles["revenue"]["total"] == [math.fsum(own.dropna()) for _, own in groups["revenue"]]
    np.testing.assert_allclose(profiles["revenue"]["mean"], groups["revenue"].mean())
    shares = groups["region"].value_counts(normalize=True).unstack(fill_value=0)
    for level in ("north", "south"):
        np.testing.assert_allclose(profiles["region"]["shares"][level], shares[level])


def test_profiled_columns_are_kept_out_and_come_first(here):
    asked = {"profile": ["store", "joined"], "categorical": "store", "value": "revenue"}
    result = dclust.fit(TABLE, k=3, **asked)
    assert result["features"] == ["x0", "x1", "region", "revenue"]
    assert list(result["profiles"]) == ["store", "joined", "Churn", "revenue"]
    assert list(result["profiles"]["store"]["shares"]) == ["1", "2", "3"]
    assert result["profiles"]["joined"]["mean"][0].startswith("202")

    revenue = TABLE["revenue"].groupby(result.labels["cluster"])
    table = result.profile
    np.testing.assert_allclose(table["revenue share"], revenue.sum() / TABLE["revenue"].sum())
    np.testing.assert_allclose(
        table["revenue index"], 100 * revenue.mean() / TABLE["revenue"].mean()
    )
    np.testing.assert_allclose(table["revenue median"], revenue.median())


def test_profiles_are_the_same_on_any_split_and_in_a_prediction(here):
    asked = {"profile": "region", "value": "revenue"}
    one, five = (dclust.fit(write_parts(f"d{n}", TABLE, n), k=4, **asked) for n in (1, 5))
    for key in ("profiles", "rules", "stability"):
        assert one[key] == five[key]
    assert dclust.predict(one, "d5", **asked)["profiles"] == one["profiles"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value": "region"}, "column of numbers"),
        ({"value": "revnue"}, "Did you mean 'revenue'"),
        ({"profile": "email"}, "over 1,000 different values, so it cannot be profiled"),
        ({"profile": "x0", "columns": ["x0", "x1"]}, "named twice"),
    ],
)
def test_a_column_that_cannot_serve_is_refused(options, message):
    with pytest.raises(dclust.InputError, match=message):
        dclust.fit(TABLE, k=3, **options)


def test_the_headline_is_the_event_even_if_most_have_it_and_bands_are_categories():
    table = TABLE.assign(
        Churn=np.where(np.arange(3000) % 4, "Churned", "Stayed"),
        band=pd.qcut(TABLE["x0"], 3),
        label=[f"topic {number % 150}" for number in range(3000)],
    )
    result = dclust.fit(table, k=3, profile="band")
    assert "Churn: Churned" in result._repr_html_() and "Stayed is" not in result._repr_html_()
    assert [len(result["profiles"][name]["shares"]) for name in ("band", "label")] == [3, 150]


def test_other_columns_can_be_kept_out_of_the_report():
    result = dclust.fit(TABLE, k=3, exclude="region", other_columns=False, examples=False)
    assert list(result["profiles"]) == ["Churn"]
    assert "north" not in result._repr_html_()


def test_a_damaged_column_that_nobody_asked_for_stops_nothing(here):
    broken = pa.array([b"a", b"\xff\xfe"] * 1500).view(pa.string())
    data = write("t.parquet", pa.table(TABLE).append_column("broken", [broken]))
    profiles = dclust.fit(data, k=3, columns=["x0", "x1"])["profiles"]
    assert list(profiles) == ["Churn", "region", "revenue", "store"]


def test_the_value_of_orders_is_their_amount(here):
    write("orders.parquet", shop_orders())
    summary = dclust.run(write_job(), as_of="2020-02-29")
    assert summary["value"] == "monetary"
    totals = published().groupby("cluster")["monetary"].sum()
    np.testing.assert_allclose(summary["profiles"]["monetary"]["total"], totals)
    assert len(summary["rules"]) == len(summary["stability"]) == 3


@pytest.mark.parametrize("policy", ["step", "frozen"])
def test_a_nightly_table_is_profiled_on_every_night(here, policy):
    keys = {"profile": "region", "value": "revenue", "columns": ["x0", "x1"]}
    model = {"k": 3, "policy": policy}
    data = write("t.parquet", TABLE)
    job = write_job(data, "customer_id", rfm=None, input=keys, model=model)
    for day in ("2020-01-01", "2020-01-02"):
        assert list(dclust.run(job, as_of=day)["profiles"]) == [
            "region",
            "Churn",
            "revenue",
            "store",
        ]
