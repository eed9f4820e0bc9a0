"""`fit`, `predict`, `evaluate` and the estimators on frames, as in a notebook."""

import gc
import json
import os
import pickle
from pathlib import Path

import dask.dataframe as dd
import duckdb
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from nbclient import NotebookClient
from scipy.sparse import csr_matrix

import dclust
from tests.clusters import PROGRAMS, ROOT
from tests.samples import blobs, frame, labels_in, write

ROWS, SOURCE = blobs(900)
TABLE = (
    frame(ROWS)
    .assign(
        x0=lambda table: table["x0"].mask(table.index % 9 == 0),
        customer_id=[f"C{number}" for number in range(900)],
        city=pd.Categorical(np.array(["Gent", "Köln", "Oslo", "Gent"])[SOURCE]),
        tier=np.array(["gold", "plain", None])[np.arange(900) % 3],
        Churn=SOURCE == 1,
    )
    .set_axis(np.arange(900) * 3 + 7)
)
KINDS = {
    "pandas": (lambda table: table, pd.DataFrame),
    "polars": (pl.from_pandas, pl.DataFrame),
    "lazy polars": (lambda table: pl.from_pandas(table).lazy(), pl.DataFrame),
    "arrow": (lambda table: pa.Table.from_pandas(table, preserve_index=False), pa.Table),
    "dask": (lambda table: dd.from_pandas(table, 4), dd.DataFrame),
}


def as_pandas(labels):
    if isinstance(labels, dd.DataFrame):
        return labels.compute()
    return labels if isinstance(labels, pd.DataFrame) else labels.to_pandas()


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_gives_the_model_of_the_same_rows_in_a_file(here, kind):
    convert, expected_type = KINDS[kind]
    TABLE.to_parquet("t.parquet", index=False)
    expected = dclust.fit("t.parquet", "file", 4)
    result = dclust.fit(convert(TABLE), "frame", 4)
    assert Path("frame/model.json").read_text() == Path("file/model.json").read_text()
    assert result["profiles"] == expected["profiles"]

    for own in (result, dclust.predict(result.model, convert(TABLE))):
        assert type(own.labels) is expected_type
        labels = as_pandas(own.labels)
        assert labels["customer_id"].tolist() == TABLE["customer_id"].tolist()
        assert labels["cluster"].tolist() == labels_in("file")["cluster"].tolist()
        assert labels["segment"].tolist() == [result["names"][c] for c in labels["cluster"]]
    assert dclust.evaluate(result, convert(TABLE)) == dclust.evaluate("file", "t.parquet")
    assert np.asarray(result.model.predict(convert(TABLE))).tolist() == labels["cluster"].tolist()


@pytest.mark.parametrize("kind", ["pandas", "dask"])
@pytest.mark.parametrize("filters", [(), "x1>0"])
def test_labels_are_on_the_callers_index(kind, filters):
    table = KINDS[kind][0](TABLE)
    labels = dclust.fit(table, k=3, filters=filters).labels
    gc.collect()  # the result has gone, and its files with it
    joined = as_pandas(table.assign(owner=labels["customer_id"])).dropna(subset="owner")
    assert joined["owner"].tolist() == joined["customer_id"].tolist()
    assert len(joined) == ((TABLE["x1"] > 0).sum() if filters else 900)


def test_a_shuffled_dask_frame_keeps_each_label_with_its_id():
    result = dclust.fit(dd.from_pandas(TABLE, 4).shuffle("tier"), k=4)
    joined = TABLE.merge(result.labels.compute(), on="customer_id")
    assert joined["cluster"].tolist() == result.model.predict(TABLE).tolist()


def test_a_named_index_can_be_the_id_and_an_odd_column_stops_nothing():
    table = TABLE.set_index("customer_id").assign(note=[1, "two", 3.5] * 300, z=[1j] * 900)
    result = dclust.fit(table, k=4)
    assert result["id"] == "customer_id"
    assert result.labels.reset_index()["customer_id"].tolist() == table.index.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pandas", "dask"])
def test_workers_give_the_same(kind):
    expected = dclust.fit(TABLE, k=4, max_size=230)
    with dclust.open_scheduler(2):
        result = dclust.fit(KINDS[kind][0](TABLE), k=4, max_size=230)
        pd.testing.assert_frame_equal(as_pandas(result.labels), expected.labels, check_dtype=False)
        assert dclust.evaluate(result, TABLE)["rows"] == 900


def test_the_result_is_still_the_summary_and_can_be_saved(here):
    result = dclust.fit(TABLE, k=4)
    assert os.listdir() == []
    assert pickle.loads(pickle.dumps(result)) == json.loads(json.dumps(result)) == result
    assert result.profile["rows"].tolist() == result["sizes"]
    result.save("kept")
    temporary = Path(result)
    expected = result.labels["cluster"].tolist()
    del result
    gc.collect()
    assert not temporary.exists()
    assert dclust.load("kept").predict(TABLE).tolist() == expected


def test_a_result_never_shows_the_labels_of_a_later_one(here):
    first = dclust.fit(TABLE, "out", 4)
    dclust.fit(TABLE, "out", 2)
    with pytest.raises(dclust.InputError, match="replaced"):
        _ = first.labels


def test_saving_keeps_new_names_and_no_prediction_replaces_a_fit(here):
    result = dclust.fit(TABLE, "out", 4)
    dclust.rename("out", {0: "Ours"})
    result.pop("seconds")
    result.save("copy")
    assert json.loads(Path("copy/summary.json").read_text())["names"][0] == "Ours"
    with pytest.raises(dclust.InputError, match="would replace"):
        dclust.predict(result, TABLE[:50]).save("out")


def test_numbers_that_pandas_read_as_text_are_pointed_out(caplog):
    dclust.fit(TABLE.assign(charges=[" ", *map(str, ROWS[1:, 0].round(2))]), k=2)
    assert "'charges' holds numbers as text" in caplog.text


def test_an_estimator_is_not_saved_over_a_result(here):
    dclust.fit(TABLE, "out", 2)
    with pytest.raises(dclust.InputError, match="would be lost"):
        dclust.KMeans(2).fit(ROWS).save("out")


def test_large_ids_stay_whole_beside_a_missing_one():
    ids = pd.array([None, *(2**60 + number for number in range(899))], "Int64")
    labels = dclust.fit(TABLE.assign(customer_id=ids), k=2).labels
    assert labels["customer_id"][1:].tolist() == ids[1:].tolist()


def test_the_report_shows_inline(browser):
    page = browser.new_page()
    page.set_content(dclust.fit(TABLE, k=4)._repr_html_())
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="Technical notes").click()
    assert report.locator("h1").inner_text() == "900 customers in 4 segments"


@pytest.mark.parametrize("kind", ["polars", "lazy polars", "arrow"])
def test_estimators_take_other_frames(kind):
    table = frame(ROWS)
    weights = np.arange(900) % 3
    expected = dclust.KMeans(4).fit(table, sample_weight=weights)
    model = dclust.KMeans(4).fit(KINDS[kind][0](table), sample_weight=pl.Series(weights))
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(model.predict(KINDS[kind][0](table)), expected.labels_)
    assert model.feature_names_in_.tolist() == list(table)


@pytest.mark.parametrize(
    "estimator",
    [dclust.KMeans(4, min_size=220), dclust.GaussianMixture(4), dclust.DBSCAN(2.0)],
    ids=["kmeans", "mixture", "dbscan"],
)
def test_a_saved_estimator_predicts_a_table(here, estimator):
    table = frame(ROWS).add_prefix("my ")
    estimator.fit(table).save("model")
    labels = dclust.predict("model", write("t.parquet", table.iloc[:, ::-1])).labels
    assert labels["cluster"].tolist() == estimator.predict(table).tolist()
    inside = labels[labels["cluster"] >= 0]
    assert (inside["outlier_score"] ** 2).mean() == pytest.approx(1, abs=0.01)


def test_a_saved_estimator_is_sql_too_and_no_prediction_replaces_it(here):
    model = dclust.KMeans(4).fit(ROWS)
    model.save("model", columns="vector")
    write("t.parquet", {"vector": ROWS.tolist()})
    query = dclust.export_sql("model", "duckdb", '"t.parquet"')
    assert duckdb.sql(query).df()["cluster"].tolist() == model.labels_.tolist()
    with pytest.raises(dclust.InputError, match="would replace"):
        dclust.predict(dclust.load("model"), "t.parquet", "model")
    dclust.KMeans(4).fit(csr_matrix(ROWS)).save("sparse")
    assert dclust.load("sparse").centers.shape == (4, 3)


def test_the_example_notebook_runs(here, monkeypatch):
    monkeypatch.setenv("PATH", f"{PROGRAMS}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{ROOT / 'jobs'}")
    notebook = nbformat.read(ROOT / "jobs/segmentation.ipynb", as_version=4)
    NotebookClient(notebook, timeout=200).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("<iframe" in each.get("text/html", "") for each in shown)
    assert Path("segments.xlsx").exists()
