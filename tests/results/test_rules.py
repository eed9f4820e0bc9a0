"""Rules and stability. `test_sql.py` runs rules on real engines."""

import re

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import dclust
from dclust.methods.resampling import best_overlaps
from tests.samples import blobs, frame


def by_rules(result, table):
    query = dclust.export_sql(result, "duckdb", "t", rules=True)
    database = duckdb.connect()
    database.register("t", table)
    return database.execute(query).df()["cluster"].to_numpy()


def test_rules_are_round_and_no_longer_than_they_need_be():
    rng = np.random.default_rng(0)
    kind = np.arange(900) % 3
    spend = np.array([510, 1490, 2510])[kind] + rng.uniform(-433, 433, 900)
    table = pd.DataFrame({"spend": spend, "noise": rng.normal(size=900)})
    result = dclust.fit(table, k=3, importance={"noise": 0.01})
    assert {(rule["text"], rule["precision"], rule["coverage"]) for rule in result["rules"]} == {
        ("spend ≤ 1000", 1, 1),
        ("spend > 1000 and spend ≤ 2000", 1, 1),
        ("spend > 2000", 1, 1),
    }


@pytest.mark.parametrize(("rows", "k"), [(4000, 5), (4000, 30), (150_000, 12)])
def test_the_case_agrees_as_often_as_a_tree_of_twice_k_leaves_and_says_how_often(rows, k):
    table = frame(blobs(rows, 6, k, spread=6)[0])
    result = dclust.fit(table, k=k)
    labels = result.labels["cluster"]
    agreement = (by_rules(result, table) == labels).mean()
    tree = DecisionTreeClassifier(max_leaf_nodes=2 * k).fit(table, labels)
    assert agreement > tree.score(table, labels) - 0.015
    assert result.model.rules.agreement == pytest.approx(agreement, abs=0.007)
    assert all(rule["sql"].count(" AND ") < 4 for rule in result["rules"])


def test_no_threshold_is_a_value_that_float32_rounds():
    tenths = pd.DataFrame({"a": np.resize(np.arange(1, 10) / 10, 900).astype("float32")})
    for rule in dclust.fit(tenths, k=3)["rules"]:
        assert len(duckdb.from_df(tenths).filter(rule["sql"])) == 300


def test_the_words_of_a_rule_say_what_becomes_of_a_placeholder():
    rng = np.random.default_rng(0)
    days = np.concatenate([np.full(600, -1), rng.integers(5, 60, 300), rng.integers(300, 400, 300)])
    texts = [rule["text"] for rule in dclust.fit(pd.DataFrame({"days": days}), k=3)["rules"]]
    assert "days is -1" in texts
    assert any(re.fullmatch(r"days ≤ \d+ \(but not -1\)", text) for text in texts)


def test_a_missing_value_goes_where_the_model_sends_it():
    table = pd.DataFrame({"x": [1.0, 2, 3, 50, 51, 52, 53], "y": [1.0, 1, 1, 1, 1, 1, 1]})
    for values in (table, -table):
        result = dclust.fit(values, k=2)
        new = pd.DataFrame({"x": [np.nan]})
        assert by_rules(result, new).tolist() == result.model.predict(new).tolist()


def test_real_groups_are_stable_and_slices_of_a_disc_are_not():
    assert min(dclust.fit(frame(blobs()[0]), k=4)["stability"]) > 0.98
    disc = frame(np.random.default_rng(0).normal(size=(5000, 2)))
    assert max(dclust.fit(disc, k=4)["stability"]) < 0.8


def test_a_tiny_far_group_of_a_large_table_is_stable_too():
    rows = np.vstack([blobs(80_000, k=3)[0], np.full((8, 3), 1e4)])
    assert min(dclust.fit(frame(rows), k=4, scale="none")["stability"]) > 0.98


def test_overlaps_worked_by_hand():
    own = np.array([0, 0, 0, 1, 1, 2])
    other = np.array([1, 1, 0, 0, 0, -1])
    np.testing.assert_allclose(best_overlaps(own, other, 3), [2 / 3, 2 / 3, 0])


def test_above_fifty_clusters_there_are_neither():
    result = dclust.fit(frame(blobs()[0]), k=51)
    assert not {"rules", "stability"} & result.keys()
    with pytest.raises(dclust.InputError, match="up to 50 clusters"):
        dclust.export_sql(result, "duckdb", "t", rules=True)
