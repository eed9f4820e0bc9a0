"""What `--scale auto` does to numbers, and what it leaves alone."""

from pathlib import Path

import dask
import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import dclust
from tests.benchmarks.methods import LABELLED
from tests.samples import blobs, frame, labels_in, same_grouping, write, write_parts


def customers(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": np.arange(rows),
            "profit": rng.lognormal(4, 1.5, rows) * rng.choice([-1, 0, 1, 1, 1], rows),
            "age": rng.normal(45, 12, rows).round(),
            "days": np.where(rng.random(rows) < 0.6, -1, rng.integers(1, 300, rows)),
            "vip": rng.random(rows) < 0.02,
            "plan": rng.choice([*"abcdef"], rows, p=[0.5, 0.3, 0.19, 0.004, 0.003, 0.003]),
            "region_code": rng.choice([1, 2, 7], rows),
        }
    )
    table.loc[:1, "age"] = 400, 5000
    return table.astype({"days": float}).mask(lambda t: (t == 17) & (t.columns != "id"))


def treated(summary, word):
    return [each["column"] for each in summary["treatments"] if word in each["what"]]


def fit(table, k=4, **options):
    return dclust.fit(write("t.parquet", table), "out", k, report=False, **options)


def test_well_behaved_numbers_are_merely_standardised(here):
    table = frame(blobs(20_000, 5, spread=3)[0])
    assert fit(table)["centers"] == fit(table, scale="standard")["centers"]


def test_far_groups_are_not_taken_for_tails_or_outliers(here):
    group = np.repeat([0, 1, 2], [4700, 200, 100])
    rows = np.random.default_rng(0).normal(size=(5000, 2))
    rows[:, 0] += np.array([0, 40, 80])[group]
    rows[:, 1] += np.array([0, 40, 0])[group]
    assert not treated(fit(frame(rows), 3), "log scale")
    assert same_grouping(labels_in("out")["cluster"], group)


@pytest.mark.parametrize("name", [*LABELLED, "wine", "letter"])
def test_no_labelled_set_loses_by_it(here, public, name):
    rows, truth = public(name)
    scores = {}
    for scale in ("auto", "standard"):
        fit(frame(rows), len(set(truth)), scale=scale)
        scores[scale] = adjusted_rand_score(truth, labels_in("out")["cluster"])
    assert scores["auto"] >= scores["standard"] - 0.02


def test_a_long_tail_is_bent_by_asinh_about_half_its_usual_size(here):
    spend = np.random.default_rng(0).lognormal(3, 1.2, 1001)
    summary = fit({"spend": spend}, 1)
    pivot = np.median(spend) / 2
    bent = np.arcsinh(spend / pivot)
    assert summary["centers"] == [[pytest.approx(pivot * np.sinh(bent.mean()))]]
    np.testing.assert_allclose(labels_in("out")["distance"], abs(bent - bent.mean()) / bent.std())


def test_the_segments_do_not_depend_on_a_columns_unit(here):
    table = customers()
    expected = fit(table)["sizes"]
    assert fit(table.assign(profit=1000 * table["profit"]))["sizes"] == expected


def test_neither_a_typo_nor_a_rare_flag_gets_a_segment(here):
    summary = fit(customers(), 6)
    assert min(summary["sizes"]) > 100
    assert (treated(summary, "clipped"), treated(summary, "rare values")) == (["age"], ["vip"])
    assert min(fit(customers(), 6, scale="standard")["sizes"]) <= 2


def test_outlier_scores_come_from_unclipped_values(here):
    table = customers()
    table.loc[1] = table.loc[0].to_dict() | {"id": 1, "age": 5000}
    fit(table)
    fitted = labels_in("out")
    assert fitted["distance"][0] == fitted["distance"][1]
    assert fitted["outlier_score"][1] > 10 * fitted["outlier_score"][0] > 50
    dclust.predict("out", "t.parquet", "again")
    assert labels_in("again").equals(fitted)


@pytest.mark.parametrize("options", [{"outliers": 0.01}, {"method": "dbscan"}, {"clip": 0}])
def test_nothing_is_clipped_where_far_rows_matter(here, options):
    k = None if "method" in options else 3
    summary = fit(customers()[["age", "profit"]], k, **options)
    assert (treated(summary, "clipped"), treated(summary, "log scale")) == ([], ["profit"])


def test_a_stated_geometry_is_not_rescaled_and_gets_no_text(here):
    table = frame(blobs()[0] * [1, 10, 100]).assign(source=["web", "app"] * 300)
    options = {"settings": {"metric": "cosine"}}
    summary = fit(table, **options)
    assert summary["scale"] == "none"
    assert summary["centers"] == fit(table, scale="none", text=False, **options)["centers"]


def test_an_embedding_keeps_its_distances_and_a_list_of_unlike_measures_is_standardised(here):
    rows = blobs(300, 32, spread=6)[0]
    for values, scale in ((rows, "none"), (rows * np.logspace(0, 4, 32), "standard")):
        table = {"e": values.tolist()}
        assert fit(table)["sse"] == fit(table, scale=scale)["sse"]


@pytest.mark.parametrize("scale", ["auto", "minmax", "none"])
def test_importance_stretches_a_column(here, scale):
    corners = pd.DataFrame([(a, b) for a in (0, 1) for b in (0, 1)] * 30, columns=["a", "b"])
    for name in "ab":
        summary = fit(corners, 2, scale=scale, importance={name.upper(): 2})
        assert same_grouping(labels_in("out")["cluster"], corners[name])
        np.testing.assert_allclose(np.ptp(summary["centers"], axis=0).max(), 1)


def test_the_model_is_the_same_on_any_split_of_a_sampled_table(here):
    table = customers(60_000)
    for threads in (1, 7):
        with dask.config.set(num_workers=threads):
            dclust.fit(write_parts(f"in{threads}", table, threads), f"out{threads}", 4)
    assert Path("out1/model.json").read_text() == Path("out7/model.json").read_text()


@pytest.mark.parametrize("options", [{}, {"missing": "drop", "pca": 3, "importance": {"age": 3}}])
def test_sql_and_frames_give_the_labels_of_predict_on_new_rows(here, postgres, options):
    fit(customers(), 6, **options)
    new = customers(seed=1)
    new.loc[5:40, ["plan", "region_code"]] = "unseen", 99
    dclust.predict("out", write("new.parquet", new), "again", report=False)
    expected = list(labels_in("again")[["id", "cluster"]].itertuples(index=False))
    assert dclust.load("out").predict(new).tolist() == [cluster for _, cluster in expected]
    assert sorted(duckdb.sql(dclust.export_sql("out", "duckdb", "new")).fetchall()) == expected

    columns = "id int, profit float8, age float8, days int, vip bool, plan text, region_code int"
    with postgres.transaction(force_rollback=True), postgres.cursor() as cursor:
        cursor.execute(f"CREATE TABLE new ({columns})")
        with cursor.copy("COPY new FROM STDIN (FORMAT csv)") as copy:
            copy.write(new.astype({"days": "Int64"}).to_csv(header=False, index=False))
        query = dclust.export_sql("out", "postgres", "new")
        assert sorted(cursor.execute(query).fetchall()) == expected
