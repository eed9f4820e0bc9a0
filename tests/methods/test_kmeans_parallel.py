import numpy as np
import pytest

from dclust import KMeans
from dclust.engine.inputs import as_points
from dclust.kernels.random_stream import RandomStream
from dclust.methods.seeding.kmeans_parallel import oversample, recluster
from tests import twins
from tests.samples import blobs, column, in_parts


def test_candidates_are_rows_weighted_by_the_rows_nearest_to_them():
    rows, weights = blobs(500)[0], np.arange(500) % 7 / 4
    cells = oversample(as_points(in_parts(rows, 3), weights), 5, 10, 3, RandomStream(0))
    candidates = cells.cover.centers
    assert len(candidates) == 1 + 3 * 10
    assert not twins.squared_distances(candidates, rows[weights > 0]).min(axis=1).any()
    np.testing.assert_allclose(cells.mass, np.bincount(twins.labels(rows, candidates), weights))
    assert cells.sse == twins.cost(rows, candidates, weights)


def test_rounds_go_on_while_duplicates_leave_too_few_candidates():
    rows = column(*(100.0 ** np.arange(8)).repeat(200))
    assert len(oversample(as_points(rows), 8, 16, 1, RandomStream(0)).cover.centers) == 8


@pytest.mark.parametrize(("k", "seeded", "final"), [(20, 260, 234), (50, 69, 66), (100, 24, 24)])
def test_spambase_costs_no_more_than_in_the_paper(public, k, seeded, final):
    rows = public("spambase")[0]
    points, after_seeding, after_lloyd = as_points(rows), [], []
    for seed in range(11):
        seeds = recluster(
            oversample(points, k, 2 * k, 5, RandomStream(seed)), k, RandomStream(seed).of(1)
        )
        after_seeding.append(twins.squared_distances(rows, seeds).min(axis=1).sum())
        after_lloyd.append(KMeans(k, effort=0, random_state=seed).fit(rows).inertia_)
    assert np.median(after_seeding) <= seeded * 1e5
    assert np.median(after_lloyd) <= final * 1e5
