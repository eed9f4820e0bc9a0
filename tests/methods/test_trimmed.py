import numpy as np
import pytest

import dclust
from tests import twins
from tests.samples import blobs, frame, in_parts, labels_in, missed_clusters, write


def with_noise(rows, seed=0):
    """1% more rows, over twenty times the data's range."""
    low, span = rows.min(axis=0), np.ptp(rows, axis=0)
    far = np.random.default_rng(seed).uniform(-10, 10, (len(rows) // 100, rows.shape[1]))
    return np.vstack([rows, low + span * far])


@pytest.mark.parametrize("seed", range(5))
def test_s1_with_far_noise_keeps_all_its_clusters(public, seed):
    rows, truth = public("s1")
    model = dclust.KMeans(15, outliers=0.01, random_state=seed).fit(with_noise(rows, seed))
    assert missed_clusters(model.cluster_centers_, rows, truth) == 0


def test_the_farthest_rows_are_noise_and_move_no_centre():
    rows = with_noise(blobs(3000, spread=0.5)[0])
    model = dclust.KMeans(4, outliers=0.02, tol=0).fit(rows)
    squared = twins.squared_distances(rows, model.cluster_centers_).min(axis=1)
    assert set(np.flatnonzero(model.labels_ < 0)) == set(np.argsort(squared)[-60:])
    np.testing.assert_allclose(model.cluster_centers_, twins.means(rows, model.labels_, 4))
    assert model.inertia_ == pytest.approx(np.sort(squared)[:-60].sum())


def test_a_sampled_table_gives_one_model_on_any_split():
    rows, truth = blobs(120_000, 2, 6, spread=0.3)
    whole, split = (
        dclust.KMeans(6, outliers=0.01).fit(form).cluster_centers_
        for form in (with_noise(rows), in_parts(with_noise(rows), 5))
    )
    np.testing.assert_array_equal(whole, split)
    assert missed_clusters(whole, rows, truth) == 0


def test_predict_applies_the_stored_cut_off_and_auto_ignores_the_noise(here):
    table = frame(with_noise(blobs(2000, spread=0.5)[0]))
    summary = dclust.fit(write("t.parquet", table), "out", outliers=0.01, scale="none")
    assert (summary["k"], summary["rows"], summary["noise"]) == (4, 2020, 20)
    assert sum(summary["sizes"]) == 2000
    dclust.predict("out", write("far.parquet", table[1990:]), "far")
    far = labels_in("far")
    assert (far["cluster"] < 0).tolist() == [False] * 10 + [True] * 20
    assert far["outlier_score"][10:].min() > 10 > far["outlier_score"][:10].max()
