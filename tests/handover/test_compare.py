import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import dclust
from tests.command import dclust as run
from tests.command import summary_of
from tests.nights import shop_orders, write_job
from tests.samples import blobs, frame, labels_in, write, write_parts

TABLE = frame(blobs(900, k=5, spread=4)[0]).assign(customer_id=np.arange(900) + 10)


@pytest.mark.parametrize(
    "other",
    [TABLE, TABLE[100:].sample(frac=1, random_state=0), TABLE[::-1].astype({"customer_id": str})],
    ids=["same rows", "fewer and shuffled", "ids as text"],
)
def test_the_table_and_the_index_are_those_of_pandas_and_scikit_learn(here, other):
    dclust.fit(write_parts("first", TABLE, 3), "a", 5, outliers=0.03)
    dclust.fit(write_parts("second", other, 2), "b", 3)
    found = summary_of("compare", "a", "b")
    both = labels_in("a").merge(labels_in("b").astype({"customer_id": int}), on="customer_id")
    table = pd.crosstab(both["cluster_x"], both["cluster_y"]).loc[[0, 1, 2, 3, 4, -1]]
    assert found["cross_table"] == table.to_numpy().tolist()
    assert found["adjusted_rand"] == pytest.approx(
        adjusted_rand_score(both["cluster_x"], both["cluster_y"])
    )
    assert (found["first"]["unpaired"], found["second"]["unpaired"]) == (900 - len(other), 0)
    for match in found["matches"]:
        assert match["rows"] == table.loc[match["first"], match["second"]]
    assert "no match" in run("compare", "a", "b").stdout


def test_the_same_segments_under_other_numbers_all_match():
    table = frame(blobs()[0]).assign(customer_id=np.arange(600) // 2)
    first, second = (dclust.fit(table, k=4, seed=seed) for seed in (0, 1))
    found = dclust.compare(first, second)
    assert found["adjusted_rand"] == found["matched_share"] == 1
    assert [match["jaccard"] for match in found["matches"]] == [1] * 4


def test_row_numbers_pair_the_rows_of_one_input_only(here):
    rows = TABLE.iloc[:, :3]
    first = dclust.fit(write("t.parquet", rows), k=3)
    assert (
        dclust.compare(first, dclust.predict(first, "t.parquet", filters="x0>0"))["adjusted_rand"]
        == 1
    )
    other = dclust.predict(first, write("other.parquet", rows[::-1].reset_index(drop=True)))
    with pytest.raises(dclust.InputError, match="no ids"):
        dclust.compare(first, other)


def test_two_nights_give_the_changes_that_the_later_one_reported(here):
    write("orders.parquet", shop_orders())
    earlier = dclust.run(write_job(), as_of="2020-01-20")["path"]
    changes = dclust.run("job.toml", as_of="2020-01-22", force=True)["changes"]
    found = dclust.compare(earlier, "store")
    assert np.trace(found["cross_table"]) == changes["stayed"]
    assert found["second"]["unpaired"] == changes["new"] > 0


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (TABLE, TABLE.assign(customer_id=np.arange(900) + 5000), "share no row"),
        (TABLE, TABLE.iloc[:, :3], "only numbers its rows"),
        (TABLE.iloc[:, :3], TABLE.iloc[100:, :3], "no ids"),
        (TABLE, TABLE.assign(customer_id=np.arange(900) // 2), "id of an earlier row"),
    ],
)
def test_rows_that_cannot_be_paired_are_refused(first, second, message):
    with pytest.raises(dclust.InputError, match=message):
        dclust.compare(dclust.fit(first, k=2), dclust.fit(second, k=2))
