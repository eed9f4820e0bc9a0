import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dclust import KMeans
from tests import twins
from tests.samples import blobs, column, frame, in_parts, same_grouping, split

ROWS, SOURCE = blobs(spread=0.2)


@pytest.mark.parametrize(
    "form",
    [
        frame,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda rows: frame(rows).convert_dtypes(),
        lambda rows: frame(rows).convert_dtypes(dtype_backend="pyarrow"),
        lambda rows: da.from_array(rows, (70, 2)),
        lambda rows: dd.from_pandas(frame(rows), 5),
        lambda rows: dd.from_pandas(frame(rows).convert_dtypes(), 2),
    ],
)
def test_every_form_of_input_gives_the_same_model(form):
    model, expected = KMeans(6).fit(form(ROWS)), KMeans(6).fit(ROWS)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(np.asarray(model.labels_), expected.labels_)
    np.testing.assert_array_equal(np.asarray(model.predict(form(ROWS))), expected.labels_)
    distances = np.sqrt(twins.squared_distances(ROWS, model.cluster_centers_))
    np.testing.assert_array_equal(np.asarray(model.transform(form(ROWS))), distances)


def test_dask_in_gives_lazy_dask_out_with_the_same_partitions():
    def refuse(*_, **__):
        raise AssertionError("computed too early")

    array, table = da.from_array(ROWS, (250, 1)), dd.from_pandas(frame(ROWS), 4)
    on_array, on_table = KMeans(4).fit(array), KMeans(4).fit(table)
    with dask.config.set(scheduler=refuse):
        assert on_array.predict(array).chunks == on_array.labels_.chunks == array.chunks[:1]
        assert on_table.predict(table).divisions == table.divisions
    assert same_grouping(table.assign(c=on_table.labels_).compute()["c"], SOURCE)


def test_a_filtered_frame_fits_with_weights_from_its_own_column(tmp_path):
    table = frame(ROWS).assign(w=np.arange(600) % 3)
    dd.from_pandas(table, 12).to_parquet(tmp_path)
    lazy, kept = dd.read_parquet(tmp_path).query("x0 > -5"), table.query("x0 > -5")
    expected = KMeans(3).fit(kept.drop(columns="w"), sample_weight=kept["w"]).cluster_centers_
    for weights in (lazy["w"], kept["w"].to_numpy()):
        model = KMeans(3).fit(lazy.drop(columns="w"), sample_weight=weights)
        np.testing.assert_array_equal(model.cluster_centers_, expected)


def test_an_empty_partition_fits_and_predicts():
    rows = split(column(0, 1, 2, 3, 4, 50, 51, 52, 53, 54), 0, 5)
    weights = da.ones(10, chunks=3)
    labels = KMeans(2).fit(rows, sample_weight=weights).predict(rows).compute()
    assert same_grouping(labels, [0] * 5 + [1] * 5)


def test_a_pickle_holds_the_model_and_not_the_dask_input():
    model = KMeans(4).fit(in_parts(blobs(50_000)[0], 3))
    data = pickle.dumps(model)
    assert len(data) < 5000
    np.testing.assert_array_equal(pickle.loads(data).predict(ROWS), model.predict(ROWS))


def test_lazy_labels_do_not_follow_a_later_change_to_the_centres():
    model = KMeans(4).fit(in_parts(ROWS, 2))
    expected = model.predict(ROWS)
    model.cluster_centers_[:] = 0
    np.testing.assert_array_equal(model.labels_.compute(), expected)


def test_it_works_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), KMeans(4)).set_output(transform="pandas")
    assert same_grouping(pipeline.fit(frame(ROWS)).predict(frame(ROWS)), SOURCE)
    assert list(pipeline.transform(frame(ROWS))) == ["kmeans0", "kmeans1", "kmeans2", "kmeans3"]


def test_a_dask_frame_with_other_columns_is_refused():
    table = dd.from_pandas(frame(ROWS), 2)
    with pytest.raises(ValueError, match="feature names"):
        KMeans(2).fit(table).predict(table[["x1", "x0", "x2"]])


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (in_parts(column(1, 2, np.nan), 2), None, "NaN"),
        (column(1, 2, 1e200), None, "past the limit"),
        (np.ma.masked_greater(column(1, 2, 3), 2), None, "NaN"),
        (pd.DataFrame({"zip": ["01", "02"]}), None, "'zip' holds"),
        (dd.from_dict({"day": pd.to_datetime([0, 1])}, 1), None, "'day' holds"),
        (pd.DataFrame({"zip": ["01", "02"]}, dtype=object), None, "'zip' holds"),
        (da.ones(5), None, "rows by columns"),
        (split(ROWS[:0], 0), None, "no rows"),
        (column(1, 2), [1, -1], "negative"),
        (column(1, 2), [0, 0], "zero"),
        (in_parts(column(1, 2, 3), 2), [1, 1], "3 rows"),
        (column(1), None, "2 clusters of 1 rows"),
    ],
)
def test_bad_data_is_a_value_error_that_names_the_cause(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(rows, sample_weight=weights)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_clusters": 0},
        {"n_clusters": 2.5},
        {"n_clusters": 10**9},
        {"init": "best"},
        {"init": np.zeros((2, 9))},
        {"init": np.full((2, 3), np.nan)},
        {"tol": -1},
        {"effort": np.inf},
        {"max_iter": 0},
    ],
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        KMeans(**setting).fit(ROWS)
