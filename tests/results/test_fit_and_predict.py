import json
import shutil
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dclust
from dclust.tables.preparation.scaling import Scaling
from tests import twins
from tests.samples import blobs, frame, labels_in, same_grouping, snapshot, write, write_parts

ROWS, SOURCE = blobs(spread=0.2)
ROWS = ROWS * [1, 1000, 0.001] + [0, 1e6, 0]
TABLE = frame(ROWS).assign(key=np.arange(600)[::-1] + 2**60)


@pytest.fixture
def fitted(here):
    return dclust.fit(write_parts("data", TABLE, 3), "out", 4, id="key")


def test_the_summary_and_labels_agree_with_numpy(fitted):
    labels = labels_in("out")
    assert list(labels) == ["key", "cluster", "distance", "outlier_score", "missing"]
    assert same_grouping(labels["cluster"], SOURCE)
    means = TABLE.drop(columns="key").groupby(labels["cluster"]).mean().to_numpy()
    np.testing.assert_allclose(fitted["centers"], means)
    apart = (ROWS - means[labels["cluster"]]) / ROWS.std(axis=0)
    np.testing.assert_allclose(labels["distance"], np.linalg.norm(apart, axis=1))
    assert fitted["sse"] == pytest.approx((apart**2).sum())
    radii = np.sqrt((labels["distance"] ** 2).groupby(labels["cluster"]).transform("mean"))
    np.testing.assert_allclose(labels["outlier_score"], labels["distance"] / radii, rtol=1e-6)
    assert fitted["sizes"] == np.bincount(labels["cluster"]).tolist()
    assert (fitted["rows"], fitted["k"], fitted["cluster_ids"]) == (600, 4, [0, 1, 2, 3])
    assert fitted["iterations"] == len(fitted["history"]) < fitted["passes"]
    assert json.loads(Path("out/summary.json").read_text()) == fitted


def test_any_split_into_files_gives_the_same_model_file(fitted):
    dclust.fit(write_parts("many", TABLE, 41), "again", 4, id="key")
    assert Path("again/model.json").read_bytes() == Path("out/model.json").read_bytes()


def test_unscaled_files_give_the_estimators_centres(here):
    weights = np.arange(600) % 5
    data = write_parts("data", frame(ROWS).assign(w=weights), 3)
    summary = dclust.fit(data, "out", 9, scale="none", weight="w", seed=3)
    model = dclust.KMeans(9, random_state=3).fit(ROWS, sample_weight=weights)
    assert (summary["centers"], summary["sse"]) == (model.cluster_centers_.tolist(), model.inertia_)


@pytest.mark.parametrize("narrow", [["x0"], ["x0", "x1", "x2"]])
def test_prepared_values_are_rounded_only_if_every_feature_is_float32(here, narrow):
    table = frame(ROWS).astype(dict.fromkeys(narrow, np.float32))
    dclust.fit(write("t.parquet", table), "out", 4)
    model = dclust.load("out")
    rows = (
        table.to_numpy(np.float64) - model.preparation.step(Scaling).offsets
    ) / model.preparation.step(Scaling).divisors
    rows = rows.astype(np.float32) if len(narrow) == 3 else rows
    expected = np.sqrt(twins.squared_distances(rows, model.clusters.centers).min(axis=1))
    np.testing.assert_array_equal(labels_in("out")["distance"], expected)


def test_predict_takes_columns_by_name(fitted):
    shuffled = TABLE[["x2", "key", "x0", "x1"]].assign(extra="text")
    summary = dclust.predict("out", write_parts("new", shuffled, 7), "scored")
    assert labels_in("scored").equals(labels_in("out"))
    assert (summary["sizes"], summary["sse"]) == (fitted["sizes"], fitted["sse"])
    model, expected = dclust.load("scored"), labels_in("out")["cluster"]
    np.testing.assert_array_equal(model.predict(shuffled), expected)
    np.testing.assert_array_equal(model.predict(dd.from_pandas(shuffled, 3)).compute(), expected)


def test_predict_names_a_missing_column_or_a_bad_value(fitted):
    with pytest.raises(dclust.InputError, match="no column 'x1'"):
        dclust.predict("out", write("new.parquet", TABLE.drop(columns="x1")), "scored")
    with pytest.raises(dclust.InputError, match="no column 'x1'"):
        dclust.load("out").predict(TABLE.drop(columns="x1"))
    with pytest.raises(dclust.InputError, match="'x2' has infinity"):
        dclust.load("out").predict(TABLE.assign(x2=np.inf))


def test_files_of_uneven_size_give_every_id_its_own_label(here):
    ids = np.arange(200_000)
    for part, run in enumerate(np.split(ids, [1, 1, 8, 150_000, 150_003])):
        write(f"data/{part}.parquet", {"key": run, "x": run % 2 * 100.0}, row_group_size=9_999)
    with dask.config.set(num_workers=4):
        dclust.fit("data", "out", 2, id="key")
    labels = labels_in("out")
    np.testing.assert_array_equal(labels["key"], ids)
    assert same_grouping(labels["cluster"], ids % 2)


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2**53 + 1, None, 2**63 - 1]),
        pa.array([2**64 - 1, 0, 1], pa.uint64()),
        pa.array(["0001", "1", ""]),
        pa.array(["b", "a", "b"]).dictionary_encode(),
        pa.array([b"\0\xff", b"ab", b"cd"], pa.binary(2)),
    ],
)
def test_ids_come_out_as_they_went_in(here, ids):
    dclust.fit(write("t.parquet", {"key": ids, "x": [1, 2, 3]}), "out", 2, id="key")
    written = pq.read_table("out/labels")["key"]
    assert (written.type, written.to_pylist()) == (ids.type, ids.to_pylist())


def test_ten_files_of_one_row_fit(here):
    assert dclust.fit(write_parts("data", frame(ROWS[:10]), 10), "out", 3)["k"] == 3
    assert labels_in("out")["row"].tolist() == list(range(10))


def test_a_rerun_with_fewer_parts_leaves_no_stale_rows(here):
    with dask.config.set(num_workers=6):
        dclust.fit(write_parts("big", frame(blobs(100_000)[0]), 6), "out", 2)
    assert len(list(Path("out/labels").iterdir())) == 6
    dclust.fit(write("small.parquet", TABLE), "out", 2, id="key")
    assert len(labels_in("out")) == 600


def test_tasks_that_run_twice_double_no_rows(fitted):
    def twice(graph, keys, **options):
        dask.get(graph, keys, **options)
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=twice):
        dclust.fit("data", "again", 4, id="key")
    assert labels_in("again").equals(labels_in("out"))


def test_a_result_inside_the_input_folder_is_not_read_as_input(fitted):
    for _ in range(2):
        assert dclust.fit("data", "data/result", 4, id="key")["sse"] == fitted["sse"]


def test_no_command_replaces_its_input_and_predict_replaces_no_fit(fitted):
    before = snapshot("out")
    with pytest.raises(dclust.InputError, match="own input"):
        dclust.fit("out/labels", "out", 2)
    dclust.fit("data", "other", 2)
    for model in ("out", "other"):
        with pytest.raises(dclust.InputError, match="replace the model"):
            dclust.predict(model, "data", "./out/")
    assert snapshot("out") == before


def test_a_large_model_keeps_its_centres_in_parquet_and_reloads_exactly(here):
    table = frame(blobs(300, 120)[0])
    summary = dclust.fit(write("t.parquet", table), "out", 100, settings={"effort": 0})
    assert summary["files"][1].startswith("model-centers-")
    assert dclust.load("out").centers.tolist() == summary["centers"]


def test_a_model_of_format_1_opens(here):
    shutil.copy(Path(__file__).with_name("model-format-1.json"), "model.json")
    model = dclust.load(".")
    assert model.centers.tolist() == [[20, 50], [40, 250]]
    assert model.predict(frame(np.array([[21, 60], [45, 200]]))).tolist() == [3, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({"cluster_ids": [0]}, "damaged"),
        ({"fitted": 1}, "damaged"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(fitted, change, message):
    file = Path("out/model.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(dclust.InputError, match=message):
        dclust.load("out")


def test_many_columns_are_read_in_groups_and_land_in_order(here):
    table = frame(blobs(50, 48)[0]).assign(w=2)
    names = list(table.columns[-2::-1])
    summary = dclust.fit(write("t.parquet", table), "out", 1, columns=names, weight="w")
    np.testing.assert_allclose(summary["centers"][0], table[names].mean())
    assert summary["sse"] == pytest.approx(2 * 50 * 48)


def test_python_arguments_are_taken_as_people_write_them(here):
    table = frame(ROWS).set_axis([10, 11, 12], axis=1)
    table.to_parquet("t.parquet")
    assert dclust.fit(here.glob("*.parquet"), "out", 4, exclude="12")["features"] == ["10", "11"]
    np.testing.assert_array_equal(dclust.load("out").predict(table), labels_in("out")["cluster"])
    with pytest.raises(dclust.InputError, match="KMeans"):
        dclust.fit(ROWS, "out", 4)


def test_whole_ids_that_one_file_holds_as_floats_stay_whole(here):
    write("data/a.parquet", {"key": [2**53 + 1], "x": [1]})
    write("data/b.parquet", {"key": [7.0, None], "x": [2, 3]})
    dclust.fit("data", "out", 1, id="key")
    assert pq.read_table("out/labels")["key"].to_pylist() == [2**53 + 1, 7, None]
