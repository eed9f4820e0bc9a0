import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dclust
from dclust.errors import InputError
from tests.command import dclust as command
from tests.samples import documents, labels_in, same_grouping, write

SPARK = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)
ROWS, TOPICS = documents(400, 300, 4, topical=0.9)


def vector(size, indices, values):
    return {"type": 0, "size": size, "indices": indices, "values": values}


def vectors(rows, dense=()):
    cells = [vector(rows.shape[1], row.indices, row.data) for row in rows]
    for at in dense:
        cells[at] = {"type": 1, "values": rows[[at]].toarray()[0]}
    return cells


def table(cells, path="t.parquet", **others):
    columns = {"id": range(len(cells)), "features": pa.array(cells, SPARK), **others}
    return write(path, columns, row_group_size=90)


@pytest.mark.parametrize("method", ["kmeans", "minibatch", "bisecting"])
def test_sparse_dense_and_mixed_vectors_give_the_same_labels(here, method):
    found = []
    for name, dense in (("sparse", ()), ("mixed", range(0, 400, 3)), ("dense", range(400))):
        dclust.fit(table(vectors(ROWS, dense), f"{name}.parquet"), name, 6, method=method)
        found.append(labels_in(name).cluster.tolist())
    for model, data in (("sparse", "dense.parquet"), ("dense", "sparse.parquet")):
        dclust.predict(model, data, "again")
        found.append(labels_in("again").cluster.tolist())
        found.append(dclust.load(model).predict(pd.read_parquet(data)).tolist())
    assert all(labels == found[0] for labels in found)


def test_a_million_columns_are_fitted_saved_and_described_by_the_heaviest(here):
    rows, topics = documents(400, 2**20, 4, topical=0.9)
    data = table(vectors(rows), age=np.arange(400.0) % 50, topic=topics.astype(str))
    result = command("fit", data, "-k", 4, "--out", "out")
    assert "Left out (beside a vector): age, topic" in result.stdout
    labels = labels_in("out").cluster.to_numpy()
    assert same_grouping(labels, topics)

    means = np.ravel(rows[labels == 0].mean(axis=0))
    summary = json.loads((here / "out/summary.json").read_text())
    assert summary["centers"][0][0]["values"] == pytest.approx(np.sort(means)[:-21:-1])
    assert summary["names"][0] == "segment 0"
    assert f"features[{means.argmax()}]" in (here / "out/report.html").read_text()
    np.testing.assert_allclose(dclust.load("out").centers[[0]].toarray()[0], means)
    assert dclust.evaluate("out", data, truth="topic")["adjusted_rand"] == 1


def test_weights_count_and_a_null_vector_is_zeros_or_dropped_or_refused(here):
    cells = [vector(9, [0], [2.0]), vector(9, [0], [6.0]), None, vector(9, [8], [90.0])]
    data = table(cells, w=[3, 1, 4, 1])
    for missing, mean in (("median", 1.5), ("drop", 3)):
        summary = dclust.fit(data, missing, 2, weight="w", missing=missing)
        assert [{"columns": [0], "values": [mean]}] in summary["centers"]
        assert summary["missing"] == {"features": 1}
    assert labels_in("drop").cluster[2] == -1
    with pytest.raises(InputError, match=r"null or empty vector .*row 3"):
        dclust.fit(data, "out", 2, missing="error")


def test_under_the_cosine_a_vector_of_zeros_is_left_unclustered(here):
    cells = [*vectors(ROWS), vector(300, [], []), None]
    result = command("fit", table(cells), "-k", 4, "--set", "metric=cosine", "--out", "out")
    assert "2 rows left unclustered" in result.stdout
    assert "value in the unit centre" in (here / "out/report.html").read_text()
    dclust.predict("out", "t.parquet", "again")
    for labels in (labels_in("out").cluster, labels_in("again").cluster):
        assert same_grouping(labels[:400], TOPICS)
        assert labels[400:].tolist() == [-1, -1]
    with pytest.raises(InputError, match="empty vector, so none is left"):
        dclust.evaluate("out", table(cells[400:], "empty.parquet"))


@pytest.mark.parametrize("width", [9, 2**20])
def test_sql_refuses_sparse_vectors(here, width):
    dclust.fit(table([vector(width, [at % 3], [1.0]) for at in range(9)]), "out", 3)
    with pytest.raises(InputError, match="SQL cannot read the Spark ML vectors"):
        dclust.export_sql("out", "duckdb", "t")


def test_an_uneven_result_gets_advice_that_the_command_takes(here):
    cells = [vector(9, [0], [1.0 + at / 1000]) for at in range(300)] + [vector(9, [1], [99.0])]
    result = command("fit", table(cells), "-k", 2, "--out", "out")
    assert "try --set metric=cosine." in result.stderr


def test_of_several_vectors_the_one_that_spark_would_cluster_is_taken(here):
    data = table(vectors(ROWS), counts=pa.array(vectors(ROWS * 2), SPARK), label=TOPICS * 1.0)
    assert dclust.fit(data, "out", 4)["features"] == ["features"]


def test_of_several_other_vectors_one_must_be_named(here):
    data = write("t.parquet", dict.fromkeys(["tfidf", "counts"], pa.array(vectors(ROWS), SPARK)))
    with pytest.raises(InputError, match="one of several vectors"):
        dclust.fit(data, "out", 4)
    assert dclust.fit(data, "out", 4, columns=["counts"])["features"] == ["counts"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (vector(301, [0], [1.0]), "vectors of 300 and of 301 values"),
        (vector(300, [300], [1.0]), "indices do not rise"),
        (vector(300, [5, 5], [1.0, 1]), "indices do not rise"),
        (vector(300, [1, 2], [1.0]), "without an index for each value"),
        (vector(300, [1], [np.inf]), "has infinity"),
        ({"type": 2, "values": [1.0]}, "unknown type"),
    ],
)
def test_a_broken_vector_is_refused(here, cell, message):
    with pytest.raises(InputError, match=message):
        dclust.fit(table([*vectors(ROWS), cell]), "out", 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": None}, "not chosen for sparse rows"),
        ({"method": "gmm"}, "does not take sparse rows"),
        ({"scale": "standard"}, "Leave out scale"),
        ({"pca": 3}, "Leave out pca"),
        ({"columns": ["features", "age"]}, "must be the only feature"),
    ],
)
def test_what_sparse_rows_do_not_allow_is_refused(here, options, message):
    with pytest.raises(InputError, match=message):
        dclust.fit(table(vectors(ROWS), age=TOPICS * 1.5), "out", **{"k": 4} | options)


def test_a_model_whose_columns_are_out_of_range_is_refused(here):
    dclust.fit(table(vectors(ROWS)), "out", 4)
    model = json.loads((here / "out/model.json").read_text())
    model["fitted"]["centers"]["sparse"]["columns"]["values"][-1] = 300
    (here / "out/model.json").write_text(json.dumps(model))
    with pytest.raises(InputError, match="damaged"):
        dclust.load("out")
