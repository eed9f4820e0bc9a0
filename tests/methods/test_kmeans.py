import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dclust import FewerClustersWarning, KMeans
from tests import twins
from tests.samples import awkward_rows, blobs, column, in_parts, same_grouping, split


@settings(max_examples=60)
@given(awkward_rows(most_columns=12), st.data())
def test_any_split_gives_the_same_model_and_labels_are_the_nearest_centre(rows, data):
    k = data.draw(st.integers(1, min(len(rows), 20)))
    cuts = data.draw(st.lists(st.integers(0, len(rows)), max_size=5))
    weights = data.draw(st.sampled_from([None, np.arange(1, len(rows) + 1) % 5 / 3]))
    with warnings.catch_warnings(action="ignore", category=FewerClustersWarning):
        whole = KMeans(k).fit(rows, sample_weight=weights)
        parts = KMeans(k).fit(split(rows, *cuts), sample_weight=weights)
    centers = whole.cluster_centers_
    assert parts.cluster_centers_.tobytes() == centers.tobytes()
    assert parts.history_ == whole.history_
    assert parts.inertia_ == whole.inertia_ == twins.cost(rows, centers, weights)
    np.testing.assert_array_equal(whole.labels_, twins.labels(rows, centers))
    weighted = rows if weights is None else rows[weights > 0]
    assert len(np.unique(centers, axis=0)) == min(k, len(np.unique(weighted, axis=0)))


def test_a_table_larger_than_the_sample_gives_the_same_model_on_any_split():
    rows = blobs(250_000, 3, 20, spread=5)[0]
    whole, parts = KMeans(10).fit(rows), KMeans(10).fit(in_parts(rows, 13))
    np.testing.assert_array_equal(whole.cluster_centers_, parts.cluster_centers_)


def test_one_iteration_worked_by_hand():
    model = KMeans(init=column(0, 3), max_iter=1).fit(column(0, 2, 10))
    assert model.cluster_centers_.tolist() == [[0], [6]]
    assert (model.labels_.tolist(), model.inertia_) == ([0, 0, 1], 20)
    assert [(line.iteration, line.sse, line.shift) for line in model.history_] == [(1, 20, 3)]


@pytest.mark.parametrize("parts", [1, 2, 4])
def test_given_centres_run_plain_lloyd(parts):
    rows = blobs(400, 5, 9, spread=12)[0]
    model = KMeans(init=rows[:9], max_iter=4, tol=0).fit(in_parts(rows, parts))
    assert model.n_iter_ == 4
    np.testing.assert_array_equal(model.cluster_centers_, twins.lloyd(rows, rows[:9], 4))


def test_lloyd_stops_at_a_fixed_point():
    assert KMeans(init=column(0, 9), max_iter=50, tol=0).fit(column(0, 1, 9, 10)).n_iter_ == 2


def test_lloyd_stops_at_the_first_gain_under_tol():
    rows = blobs(3000, 2, 30, spread=9)[0]
    costs = np.array([line.sse for line in KMeans(init=rows[:9], tol=1e-3).fit(rows).history_])
    gains = -np.diff(costs) / costs[1:]
    assert 0 < gains[-1] <= 1e-3 < gains[:-1].min()


def test_weights_equal_repeated_rows():
    rows, weights = blobs(300, spread=8)[0], np.arange(300) % 4
    model = KMeans(init=rows[:5], tol=0)
    weighted = model.fit(rows, sample_weight=weights).cluster_centers_, model.inertia_
    model.fit(rows.repeat(weights, axis=0))
    np.testing.assert_array_equal(weighted[0], model.cluster_centers_)
    assert weighted[1] == model.inertia_


@pytest.mark.parametrize("seed", range(10))
def test_seeding_honours_weights(seed):
    model = KMeans(2, random_state=seed).fit(column(1, 5, 100), sample_weight=[9, 9, 0])
    assert sorted(model.cluster_centers_[:, 0]) == [1, 5]


@pytest.mark.parametrize("init", ["k-means||", column(0, 0, 0, 50, 60)])
def test_three_distinct_rows_give_three_clusters_and_a_warning(init):
    with pytest.warns(FewerClustersWarning, match="3 of the 5"):
        model = KMeans(5, init=init).fit(column(*[0.1, 0.2, 0.7] * 30))
    assert sorted(model.cluster_centers_[:, 0]) == [0.1, 0.2, 0.7]
    assert model.inertia_ == 0


def test_an_empty_cluster_restarts_at_the_worst_served_row():
    model = KMeans(init=column(11, 500), max_iter=1).fit(column(10, 11, 12, 27))
    assert model.cluster_centers_.tolist() == [[15], [27]]
    assert model.history_[0].restarted == 1


def test_a_large_offset_does_not_blur_float32():
    model = KMeans(2).fit(column(0, 1, 10, 11, dtype=np.float32) + np.float32(1e6))
    assert sorted(model.cluster_centers_[:, 0]) == [1e6 + 0.5, 1e6 + 10.5]


def test_small_distances_count_beside_a_large_one():
    rows = column(4096, *[1] * 1000, dtype=np.float32)
    assert KMeans(1).fit(column(0)).score(rows) == -(2**24 + 1000)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_no_tolerance_is_absolute(factor):
    rows = blobs(2000, spread=6)[0]
    plain, scaled = KMeans(7).fit(rows), KMeans(7).fit(rows * factor)
    np.testing.assert_array_equal(scaled.labels_, plain.labels_)
    assert scaled.n_iter_ == plain.n_iter_


def test_many_clusters_need_no_matrix_of_rows_by_candidates():
    rows = blobs(50_000, 2, 50, spread=5)[0]
    KMeans(40).fit(rows[:500])
    tracemalloc.start()
    model = KMeans(2000, effort=0.2).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(model.labels_)) == 2000
    assert peak < 40e6  # such a matrix would take 400 MB for the centres alone


def test_the_seed_decides_the_model():
    rows = np.random.default_rng(0).random((2000, 6))
    first, again, other = (KMeans(20, random_state=seed).fit(rows).inertia_ for seed in (1, 1, 2))
    assert first == again != other


def test_restarts_keep_the_cheapest_fit():
    rows = blobs(2000, 2, 25, spread=0.5)[0]
    costs = [KMeans(25, effort=0, n_init=n).fit(rows).inertia_ for n in (1, 3, 12)]
    assert costs[0] >= costs[1] >= costs[2] < costs[0]


def test_separate_clusters_are_recovered():
    rows, source = blobs(3000, 6, 12)
    assert same_grouping(KMeans(12, effort=0).fit(rows).labels_, source)


@pytest.mark.parametrize("seed", range(3))
def test_far_groups_on_several_scales_that_a_sample_misses_each_get_a_centre(seed):
    rows = np.random.default_rng(0).normal(size=(400_000, 2))
    far = np.array([[1e9, 0], [0, 1e6], [-1e4, 0], [0, -1e3]])
    rows[[11, 100_003, 200_007, 399_001]] = far
    model = KMeans(6, random_state=seed).fit(rows)
    assert model.transform(far).min(axis=1).max() == 0
