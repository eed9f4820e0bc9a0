import dask
import numpy as np
import pytest

from dclust import KMeans
from dclust.engine import local_points
from dclust.engine.inputs import as_points
from dclust.kernels.random_stream import RandomStream
from dclust.methods.seeding.coreset import coreset
from dclust.methods.seeding.cover import Cover
from tests import twins
from tests.samples import blobs, column, in_parts, missed_clusters, same_grouping


def test_the_search_leaves_a_local_optimum_that_lloyd_keeps():
    rows, stuck = column(0, 1, 100, 101, 110, 111), column(0, 1, 105)
    assert KMeans(init=stuck).fit(rows).inertia_ == 101
    assert KMeans(init=stuck, effort=1).fit(rows).inertia_ == 1.5


def test_more_effort_buys_a_lower_cost():
    rows = blobs(4000, 4, 150, spread=1.5)[0]
    none, some, much = (KMeans(60, effort=effort).fit(rows).inertia_ for effort in (0, 0.1, 3))
    assert none > some > much


def test_the_search_gives_one_answer_on_any_threads_here_or_through_dask(monkeypatch):
    rows = blobs(20_000, 10, 60, spread=7)[0]
    with dask.config.set(num_workers=1):
        expected = KMeans(30, effort=0.3).fit(rows).cluster_centers_
    with dask.config.set(num_workers=5):
        np.testing.assert_array_equal(KMeans(30, effort=0.3).fit(rows).cluster_centers_, expected)
    monkeypatch.setattr(local_points, "_FEW_VALUES", 0)
    found = KMeans(30, effort=0.3).fit(in_parts(rows, 3)).cluster_centers_
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("far_rows_have_a_centre", [False, True])
def test_a_sample_keeps_five_far_rows_and_weighs_as_the_table_does(far_rows_have_a_centre):
    rows = blobs(300_000, 2)[0]
    rows[-5:] += 1e4
    points = as_points(rows)
    cells = Cover(rows[[0, 1, 2, -1 if far_rows_have_a_centre else 3]]).weighed(points)
    picks = coreset(points, cells, 5000, RandomStream(0))
    assert (picks.rows[:, 0] > 5000).sum() == 5
    assert picks.weights.sum() == pytest.approx(len(rows), rel=0.05)
    costs = twins.squared_distances(picks.rows, rows[-9:]).min(axis=1) @ picks.weights
    assert costs == pytest.approx(
        twins.squared_distances(rows, rows[-9:]).min(axis=1).sum(), rel=0.1
    )


def test_every_true_cluster_is_found_in_89_of_90_default_runs(public):
    misses = 0
    for name in ("s1", "s2", "s3", "s4", "a1", "a3", "unbalance", "d31", "birch1"):
        rows, truth = public(name)
        for seed in range(10):
            model = KMeans(len(set(truth)), random_state=seed).fit(rows)
            misses += missed_clusters(model.cluster_centers_, rows, truth) > 0
    assert misses <= 1


def test_few_clusters_in_one_cloud_with_a_rare_far_group_cost_the_same_from_any_seed():
    """Halving the cloud is a deep optimum at k = 2, though parting the far group costs less."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(8000, 6))
    rows[:, 1] += 0.3 * rows[:, 0]
    rows[:, 5] = rng.random(8000) < 0.04
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    for seed in range(8):
        labels = KMeans(2, random_state=seed).fit(rows).labels_
        assert same_grouping(labels, rows[:, 5])
