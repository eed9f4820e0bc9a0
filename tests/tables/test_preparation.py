from datetime import date
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler

import dclust
from dclust.tables import repeats
from tests.command import dclust as command
from tests.samples import blobs, frame, labels_in, same_grouping, write, write_parts

ROWS = np.abs(blobs(900, 4, spread=2)[0]) * [1, 50, 0.1, 3]
GAPPY = frame(ROWS).mask(np.random.default_rng(0).random(ROWS.shape) < [0.1, 0, 0.2, 0])
CLIP = FunctionTransformer(lambda rows: rows.clip(*np.nanquantile(GAPPY, [0.05, 0.95], axis=0)))


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, [StandardScaler()]),
        ({"scale": "robust"}, [RobustScaler()]),
        ({"scale": "minmax"}, [MinMaxScaler()]),
        ({"scale": "none"}, []),
        ({"log": list(GAPPY), "scale": "robust"}, [FunctionTransformer(np.log1p), RobustScaler()]),
        ({"clip": 0.05}, [CLIP, StandardScaler()]),
        ({"pca": 2}, [StandardScaler(), PCA(2)]),
        ({"pca": 0.999, "scale": "none"}, [PCA(0.999)]),
    ],
)
def test_distances_are_those_of_scikit_learns_pipeline_on_any_split(here, options, steps):
    dclust.fit(write("t.parquet", GAPPY), "out", 4, **{"scale": "standard"} | options)
    prepared = make_pipeline(SimpleImputer(strategy="median"), *steps).fit_transform(GAPPY)
    labels = labels_in("out")
    means = pd.DataFrame(prepared).groupby(labels["cluster"]).transform("mean")
    np.testing.assert_allclose(labels["distance"], np.linalg.norm(prepared - means, axis=1), 1e-6)
    np.testing.assert_array_equal(dclust.load("out").predict(GAPPY), labels["cluster"])
    dclust.predict("out", write_parts("parts", GAPPY, 7), "scored")
    assert labels_in("scored").equals(labels)


def test_the_model_does_not_depend_on_the_blocks(here):
    table = frame(np.abs(blobs(60_000, 5, spread=4)[0])).mask(lambda t: t > 25)
    options = {"log": "x1", "clip": 0.01, "scale": "robust", "pca": 3}
    for threads in (1, 7):
        with dask.config.set(num_workers=threads):
            dclust.fit(write_parts(f"in{threads}", table, threads), f"out{threads}", 4, **options)
    assert Path("out1/model.json").read_text() == Path("out7/model.json").read_text()


def test_centres_are_reported_in_input_units(here):
    data = write("t.parquet", {"x": [0, 99, 0, 99], "y": [-3, -3, 1, 1], "z": [2, 2, 6, 6]})
    np.testing.assert_allclose(dclust.fit(data, "out", 1, log="X", pca=2)["centers"], [[9, -1, 4]])


def test_missing_values_are_counted_by_column_and_by_row(here):
    result = command("fit", write("t.parquet", GAPPY), "-k", 3, "--out", "out")
    counts = GAPPY.isna().sum()
    assert f"filled with the median: x0 ({counts.x0}), x2 ({counts.x2})" in result.stdout
    np.testing.assert_array_equal(labels_in("out")["missing"], GAPPY.isna().sum(axis=1))


def test_predict_fills_a_column_that_had_no_gaps_in_the_fit(here):
    dclust.fit(write("t.parquet", {"x": [0, 1, 2, 3, 100]}), "out", 2)
    assert len(set(dclust.load("out").predict(pd.DataFrame({"x": [None, 2]})))) == 1


def test_dropped_rows_play_no_part_and_are_labelled_minus_one(here):
    whole = dclust.fit(write("whole.parquet", GAPPY.dropna().reset_index(drop=True)), "whole", 4)
    summary = dclust.fit(write_parts("data", GAPPY, 3), "out", 4, missing="drop")
    gappy = GAPPY.isna().any(axis=1)
    assert (summary["centers"], summary["sizes"]) == (whole["centers"], whole["sizes"])
    assert summary["dropped"] == gappy.sum()
    clusters = labels_in("out")["cluster"]
    np.testing.assert_array_equal(clusters == -1, gappy)
    lazy = dclust.load("out").predict(dd.from_pandas(GAPPY, 3))
    np.testing.assert_array_equal(lazy.compute(), clusters)


def test_a_column_may_be_null_or_absent_in_a_file_and_of_any_number_type(here):
    write("data/1.parquet", {"x": pa.nulls(1), "y": [1]})
    write("data/2.parquet", {"x": [1], "y": [2]})
    write("data/3.parquet", {"x": [2.5], "y": [3]})
    write("data/4.parquet", {"y": [4]})
    summary = dclust.fit("data", "out", 1)
    assert (summary["centers"], summary["missing"]) == ([[1.75, 2.5]], {"x": 2})


def test_each_column_gets_a_role_and_a_reason(here):
    table = {
        "Population": np.arange(40) ** 2, "flag": np.arange(40) % 2 == 0, "n": np.arange(1, 41),
        "cycle": np.arange(40) % 20, "same": [3] * 40, "void": [np.nan] * 40,
        "cluster": [1, 5] * 20,
        "joined": [date(2026, 1, 1)] * 40, "city": ["a", "b"] * 20, "Unnamed: 0": [9, 4] * 20,
    }  # fmt: skip
    summary = dclust.fit(write("t.parquet", table), "out", 2)
    assert {name: column["reason"] for name, column in summary["columns"].items()} == {
        "Population": "numbers", "flag": "numbers", "cluster": "numbers", "n": "a row counter",
        "cycle": "numbers", "same": "constant", "void": "empty", "joined": "dates",
        "city": "text, one-hot in 2 levels", "Unnamed: 0": "a row index",
    }  # fmt: skip
    named = dclust.fit("t.parquet", "out", 1, columns=["n", "same", "joined"], id="cluster")
    assert named["centers"] == [[20.5, 3, "2026-01-01"]]
    assert list(labels_in("out"))[:2] == ["input_cluster", "cluster"]


@pytest.mark.parametrize(
    ("period", "files", "reason"),
    [(24, 1, "numbers"), (24, 10, "numbers"), (500, 5, "numbers"), (500, 10, "a row counter")],
)
def test_a_count_that_starts_again_is_a_feature_unless_it_numbers_each_files_rows(
    here, period, files, reason
):
    rows = np.arange(10 * period)
    data = write_parts("data", pd.DataFrame({"n": rows % period, "x": rows**2}), files)
    assert dclust.fit(data, "out", 2)["columns"]["n"]["reason"] == reason


def test_named_text_is_one_hot_and_an_unseen_level_is_none_of_them(here):
    cities = pa.array(["NA", "Gent ", "Gent", None, "NA", "NA"]).dictionary_encode()
    summary = dclust.fit(write("t.parquet", {"city": cities}), "out", 3, columns="city")
    assert summary["missing"] == {"city": 1}
    clusters, model = labels_in("out")["cluster"], dclust.load("out")
    assert same_grouping(clusters, [0, 1, 1, 2, 0, 0])
    assert [summary["centers"][clusters[row]] for row in (0, 1)] == [["NA"], ["Gent"]]
    found = model.predict(pd.DataFrame({"City": ["Gent", "Oslo"]}))
    assert found.tolist() == [clusters[1], clusters[3]]


def test_too_many_levels_are_refused(here):
    with pytest.raises(dclust.InputError, match="'name' has over 100"):
        dclust.fit(
            write("t.parquet", {"name": [f"n{n}" for n in range(101)]}), "out", 2, columns="name"
        )


@pytest.mark.parametrize("kind", [pa.list_(pa.float32(), 4), pa.list_(pa.float32())])
def test_an_embedding_clusters_as_its_columns_would(here, kind):
    rows = ROWS.astype(np.float32)
    expected = dclust.fit(write("wide.parquet", frame(rows)), "wide", 5)
    table = {"tags": [[1] * (n % 3) for n in range(900)], "e": pa.array(rows.tolist(), kind)}
    summary = dclust.fit(write("t.parquet", table), "out", 5)
    assert summary["centers"] == [[center] for center in expected["centers"]]
    assert summary["columns"]["tags"]["reason"] == "lists of different lengths"
    found = dclust.load("out").predict(pd.read_parquet("t.parquet"))
    np.testing.assert_array_equal(found, labels_in("wide")["cluster"])


def test_a_null_embedding_is_missing_and_a_short_one_is_an_error_at_predict(here):
    data = write("t.parquet", {"e": pa.array([[0, 0], None, [4, 2]], pa.list_(pa.int8(), 2))})
    assert dclust.fit(data, "out", 1)["centers"] == [[[2, 1]]]
    with pytest.raises(dclust.InputError, match="list of 1 values, not 2, in row 2"):
        dclust.predict("out", write("new.parquet", {"e": [[1, 2], [3]]}), "scored")


@pytest.mark.parametrize("ids", [[1, 2, 3, 4, 1, 1], list("abcdaa"), [3, 3, 4, 5, 6, 6]])
def test_repeated_ids_are_reported(here, ids):
    result = command(
        "fit", write("t.parquet", {"id": ids, "x": [1, 2] * 3}), "-k", 2, "--out", "out"
    )
    assert "Repeated ids: 2 rows" in result.stdout


def test_a_file_given_twice_shows_in_the_sampled_ids_of_a_large_table(here, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_COMPARED", 20_000)
    for copy in "ab":
        write(f"data/{copy}.parquet", {"id": np.arange(100_000), "x": np.arange(100_000) % 7.5})
    assert dclust.fit("data", "out", 2)["repeated_ids"] == pytest.approx(100_000, rel=0.05)


@pytest.mark.parametrize(
    ("odd", "remedy"),
    [(np.random.default_rng(0).lognormal(0, 3, 900), "--log"), (np.arange(900) < 3, "rare flag")],
)
def test_a_lopsided_result_is_warned_of_with_its_cause_and_remedy(here, odd, remedy):
    plain = np.random.default_rng(1).random(900)
    data = write("t.parquet", {"plain": plain, "odd": odd})
    (warning,) = dclust.fit(data, "out", 3, scale="standard")["warnings"]
    assert "'odd'" in warning and remedy in warning
    assert dclust.fit("t.parquet", "out", 3)["warnings"] == []


def test_a_column_too_small_to_standardise_is_refused_and_not_ignored(here):
    data = write("t.parquet", {"x": [1, 2, 4], "tiny": [1e-200, 3e-200, 2e-200]})
    with pytest.raises(dclust.InputError, match="'tiny' spans only 2e-200"):
        dclust.fit(data, "out", 2)
    assert dclust.fit(data, "out", 1, scale="minmax")["centers"][0][1] / 2e-200 == pytest.approx(1)
