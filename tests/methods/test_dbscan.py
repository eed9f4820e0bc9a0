from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

import dclust
from dclust.methods.density import dbscan
from tests.samples import blobs, frame, in_parts, labels_in, write


def fitted(rows, boxes, parts=3, weights=None, **parameters):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dclust.engine.boxes.block_count", lambda *_: boxes)
        model = dclust.DBSCAN(**parameters).fit(in_parts(rows, parts), sample_weight=weights)
    return model, model.labels_.compute(), model.kinds_.compute()


def assert_exact(rows, boxes, weights=None, **parameters):
    model, labels, kinds = fitted(rows, boxes, weights=weights, **parameters)
    peer = DBSCAN(algorithm="kd_tree", **parameters).fit(rows, sample_weight=weights)
    core, border = peer.core_sample_indices_, kinds == 1
    np.testing.assert_array_equal(np.flatnonzero(kinds == 2), core)
    np.testing.assert_array_equal(labels[~border], peer.labels_[~border])
    if border.any():
        np.testing.assert_array_equal(
            labels[border], labels[core[cdist(rows[border], rows[core]).argmin(axis=1)]]
        )
    np.testing.assert_array_equal(model.predict(rows), labels)


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 12), st.integers(1, 8), st.booleans())
def test_it_is_exact_with_ties_duplicates_and_weights_in_any_boxes(
    seed, columns, boxes, least, weighted
):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, round(900 ** (1 / columns)), (400, columns)) * 1.0
    weights = rng.integers(0, 4, 400) if weighted else None
    assert_exact(rows, boxes, weights, eps=rng.choice([1, 1.5, 2]), min_samples=least)


@pytest.mark.parametrize(
    ("name", "eps", "least"), [("t4_8k", 9, 15), ("t7_10k", 10, 12), ("aggregation", 1.5, 8)]
)
def test_it_is_exact_on_standard_shapes(public, name, eps, least):
    assert_exact(public(name)[0], 16, eps=eps, min_samples=least)


def test_heavy_duplicates_equal_their_weighted_distinct_rows(public):
    rows = np.log1p(public("kddcup99_10pct")[0][::3])
    distinct, inverse, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    labels = dclust.DBSCAN(0.1, min_samples=20).fit(rows).labels_
    weighted = dclust.DBSCAN(0.1, min_samples=20).fit(distinct, sample_weight=counts).labels_
    assert counts.max() > 10_000
    assert adjusted_rand_score(labels, weighted[inverse]) > 0.99999


def test_a_million_rows_in_one_dense_spot_are_one_cluster():
    rows = np.append(np.random.default_rng(0).normal(0, 1e-3, (10**6, 2)), [[5, 5]], axis=0)
    assert np.bincount(dclust.DBSCAN(0.5).fit(rows).labels_ + 1).tolist() == [1, 10**6]


def test_lazy_labels_are_the_fits_even_when_the_model_keeps_few_core_rows(monkeypatch):
    rows = blobs(6000, 2, 3, spread=0.5)[0]
    expected = dclust.DBSCAN(0.1).fit(rows).labels_
    monkeypatch.setattr(dbscan, "_STORED_ROWS", 1500)
    model = dclust.DBSCAN(0.1).fit(lazy := da.from_array(rows, (700, 1)))
    assert model.labels_.chunks == lazy.chunks[:1]
    np.testing.assert_array_equal(model.labels_.compute(), expected)
    assert 0.9 < (model.predict(rows) == expected).mean() < 1


def test_eps_comes_from_the_curve_which_the_report_shows(public, here):
    rows, truth = public("t4_8k")
    summary = dclust.fit(write("t.parquet", frame(rows)), "out", method="dbscan", scale="none")
    labels = labels_in("out")
    assert adjusted_rand_score(truth, labels["cluster"]) > 0.75
    assert summary["k_distances"][50] == pytest.approx(
        np.median(np.sort(cdist(rows[::5], rows))[:, 9]), rel=0.05
    )
    assert labels["kind"].value_counts()[["core", "noise"]].tolist() == [
        summary["core_rows"],
        summary["noise"],
    ]
    assert "k-distance curve" in Path("out/report.html").read_text()


@pytest.mark.parametrize("weight", [1e-3, 100])
def test_the_defaults_follow_the_weights(weight):
    rows = blobs(spread=0.5)[0]
    weighted = dclust.DBSCAN().fit(rows, sample_weight=np.full(600, weight))
    np.testing.assert_array_equal(weighted.labels_, dclust.DBSCAN().fit(rows).labels_)


def test_the_defaults_find_two_rings_among_many_rows():
    rows, truth = make_circles(300_000, factor=0.5, noise=0.04, random_state=0)
    model = dclust.DBSCAN().fit(rows)
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert len(model.cluster_centers_) < 10


def test_only_noise_is_a_result_in_python_and_advice_on_the_command_line(here):
    rows = blobs()[0]
    assert set(dclust.DBSCAN(1e-6).fit(rows).predict(rows)) == {-1}
    with pytest.raises(dclust.InputError, match="only noise"):
        dclust.fit(write("t.parquet", frame(rows)), "out", method="dbscan", settings={"eps": 1e-6})
