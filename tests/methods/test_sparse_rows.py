import pickle
import tracemalloc
from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import KMeans as Peer

import dclust
from dclust.engine.conversion import as_sparse_rows
from dclust.engine.survey import Survey
from dclust.errors import InputError
from dclust.kernels import nearest
from dclust.kernels.sparse_rows import SparseRows, heaviest
from dclust.kernels.sparse_sums import SparseSums
from dclust.kernels.sums import Sums
from dclust.methods.registry import METHODS
from tests import twins
from tests.kernels.test_assignment import centers_among
from tests.samples import awkward_rows, documents, same_grouping

TEXT, _ = documents(600, 2000, 8, topical=0.4)
ESTIMATORS = {
    "k-means": dclust.KMeans,
    "cosine": partial(dclust.KMeans, metric="cosine"),
    "k-means||": partial(dclust.KMeans, init_rounds=2),
    "k-means++": partial(dclust.KMeans, init="k-means++", n_init=2),
    "to the end": partial(dclust.KMeans, tol=0),
    "mini-batch": dclust.MiniBatchKMeans,
    "bisecting": dclust.BisectingKMeans,
    "unrefined": partial(dclust.BisectingKMeans, refine=False),
}
every = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)


def thinned(rows, rng):
    return np.where(rng.random(rows.shape) < rng.choice([0.05, 0.5, 1]), rows, 0)


@given(awkward_rows(), st.integers(1, 100), st.integers(0, 99), st.sampled_from([1, 10**6]))
def test_labels_equal_the_twins(rows, k, seed, stretch):
    rng = np.random.default_rng(seed)
    rows = thinned(rows, rng)
    centers = centers_among(rows, k, rng)
    spread_out = [
        SparseRows(each.starts, each.columns * stretch, each.values, each.width * stretch)
        for each in map(SparseRows.of, (rows, centers))
    ]
    labels, squared = nearest.nearest(*spread_out)
    expected = twins.squared_distances(rows, centers)
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_allclose(squared, expected.min(axis=1), rtol=1e-10)


@given(awkward_rows(), st.integers(0, 99), st.booleans())
def test_means_equal_those_of_dense_rows_bit_for_bit(rows, seed, weighted):
    rng = np.random.default_rng(seed)
    rows = thinned(rows, rng)
    weights = rng.random(len(rows)) if weighted else None
    limbs = Survey.of(rows, weights).limbs
    first, labels = rng.integers(5, size=(2, len(rows)))
    sums = SparseSums.of(SparseRows.of(rows), weights, first, 5, limbs)
    for sign, own in ((-1, first), (1, labels)):
        sums.add(SparseRows.of(rows), weights, np.arange(len(rows)), own, limbs, sign)
    means, mass = sums.means(limbs)
    expected, expected_mass = Sums.of(rows, weights, labels, 5, limbs).means(limbs)
    np.testing.assert_array_equal(mass, expected_mass)
    np.testing.assert_array_equal(means.dense()[mass > 0], expected[mass > 0])
    np.testing.assert_array_equal(np.isnan(means[:, 0]), mass == 0)


@every
@pytest.mark.parametrize("columns", [60, 2000])
def test_a_fit_equals_that_of_the_dense_rows(make, columns):
    rows, _ = documents(500, columns, 8, topical=0.4)
    weights = np.arange(500) % 4
    ours = make(14).fit(rows, sample_weight=weights)
    dense = make(14).fit(rows.toarray(), sample_weight=weights)
    np.testing.assert_array_equal(ours.labels_, dense.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    np.testing.assert_allclose(ours.transform(rows), dense.transform(rows.toarray()), atol=1e-9)
    np.testing.assert_array_equal(ours.predict(rows.toarray()), dense.predict(rows))
    assert ours.inertia_ == pytest.approx(dense.inertia_)


def test_rows_with_few_zeros_take_the_route_of_dense_ones():
    rows = sparse.random_array((600, 128), density=0.5, rng=0)
    ours, dense = dclust.KMeans(64).fit(rows), dclust.KMeans(64).fit(rows.toarray())
    np.testing.assert_array_equal(ours.cluster_centers_, dense.cluster_centers_)


def test_narrow_rows_that_are_mostly_zeros_stay_sparse(monkeypatch):
    rows = sparse.random_array((3000, 200), density=0.02, rng=0)
    dense = dclust.KMeans(64).fit(rows.toarray())
    monkeypatch.delattr(SparseRows, "dense")
    np.testing.assert_array_equal(dclust.KMeans(64).fit(rows).labels_, dense.labels_)


@every
def test_a_dask_array_gives_the_same_bits_in_any_chunks_and_from_scratch(make):
    expected = make(9).fit(TEXT)
    chunked = da.from_array(TEXT, chunks=(170, 1200), asarray=False)
    with dask.config.set({"dclust.memory-limit": 1000}):
        model = make(9).fit(chunked)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)
    assert model.inertia_ == expected.inertia_


@every
def test_a_billion_columns_take_no_room(make):
    rows, topics = documents(400, 10**9, 4, topical=0.9)
    make(4).fit(rows)  # loads the kernels
    tracemalloc.start()
    model = pickle.loads(pickle.dumps(make(4).fit(rows)))
    labels = model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert model.sparse_centers_.shape == (4, 10**9)
    np.testing.assert_array_equal(labels, model.labels_)
    if make is dclust.KMeans:
        assert same_grouping(labels, topics)


def test_the_heaviest_values_are_kept_and_ties_go_to_the_first():
    rows = SparseRows.of(np.array([[1.0, -3, 2, 2], [0, 1, 0, 0], [5, 4, 3, 2]]))
    found = heaviest(rows, np.array([2, 2, 3])).dense()
    assert found.tolist() == [[0, -3, 2, 0], [0, 1, 0, 0], [5, 4, 3, 0]]


def test_memory_does_not_grow_with_k_times_the_vocabulary():
    rows = sparse.random_array((1500, 2**20), density=1e-4, rng=0)
    dclust.KMeans(2).fit(rows)  # loads the kernels
    tracemalloc.start()
    dclust.KMeans(100).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100 * rows.nnz


def test_a_tree_of_long_rows_has_short_routers_and_whole_centres():
    rows = sparse.random_array((600, 2**20), density=1e-4, rng=0).tocsr()
    model = dclust.BisectingKMeans(5, refine=False).fit(rows)
    assert model._fitted.routers.lengths.max() == 20_000
    means = [rows[model.labels_ == label].mean(axis=0) for label in range(5)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)


def test_text_costs_less_than_with_scikit_learn():
    rows, _ = documents(2000, 3000, 40, topical=0.4)
    assert dclust.KMeans(25).fit(rows).inertia_ < Peer(25, random_state=0).fit(rows).inertia_


def test_batches_give_what_dense_ones_do_even_if_the_two_are_mixed():
    ours, dense = dclust.MiniBatchKMeans(6), dclust.MiniBatchKMeans(6)
    for start in range(0, 600, 100):
        batch = TEXT[start : start + 100]
        ours.partial_fit(batch.toarray() if start == 300 else batch)
        dense.partial_fit(batch if start == 400 else batch.toarray())
        np.testing.assert_array_equal(ours.labels_, dense.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-12)


def test_centres_may_be_given_sparse_or_dense_and_changed_afterwards():
    first, second = (dclust.KMeans(init=c).fit(TEXT) for c in (TEXT[:5], TEXT[:5].toarray()))
    np.testing.assert_array_equal(first.labels_, second.labels_)
    first.cluster_centers_ = first.cluster_centers_[::-1]
    np.testing.assert_array_equal(first.predict(TEXT), 4 - second.labels_)


def test_entries_in_any_order_or_repeated_add_up_and_the_matrix_is_left_alone():
    matrix = sparse.csr_array(([1, 2, 3, 0], [2, 0, 2, 1], [0, 3, 4]), (2, 3))
    assert as_sparse_rows(matrix).dense().tolist() == [[2, 0, 4], [0, 0, 0]]
    assert matrix.indices.tolist() == [2, 0, 2, 1]


def test_scores_equal_those_of_the_dense_rows():
    labels = np.arange(600) % 5
    for score in (dclust.metrics.silhouette_score, dclust.metrics.calinski_harabasz_score):
        assert score(TEXT, labels) == pytest.approx(score(TEXT.toarray(), labels))


@pytest.mark.parametrize("name", sorted({entry.estimator for entry in METHODS.values()} - {None}))
def test_other_methods_refuse_sparse_rows(name):
    if name not in ("KMeans", "MiniBatchKMeans", "BisectingKMeans"):
        with pytest.raises(InputError, match="does not take sparse rows"):
            getattr(dclust, name)().fit(TEXT)


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"metric": "pearson"}, TEXT, "euclidean or cosine, not pearson"),
        ({"outliers": 0.1}, TEXT, "not trimmed"),
        ({"init": "uniform"}, TEXT, "init must be centres"),
        ({"metric": "cosine"}, sparse.csr_array([[1.0, 0], [0, 0], [0, 1]]), "all zeros"),
        ({}, sparse.csr_array([[1.0, 0], [0, np.nan]]), r"\(NaN\) in column 1"),
        ({}, sparse.csr_array(([1.0, 1], [0, 7], [0, 1, 2]), (2, 3)), "damaged"),
    ],
)
def test_what_cannot_be_done_is_refused(settings, rows, message):
    with pytest.raises(InputError, match=message):
        dclust.KMeans(2, **settings).fit(rows)
