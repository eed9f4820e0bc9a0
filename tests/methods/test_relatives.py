"""The relatives of k-means, each against a peer or a twin."""

import kmedoids
import numpy as np
import pytest
import skfuzzy
from scipy.spatial.distance import cdist
from sklearn import cluster, mixture

import dclust
from dclust.engine.inputs import as_points
from dclust.methods.plan import Plan
from tests.samples import blobs, column, in_parts, missed_clusters, same_grouping

ROWS, SOURCE = blobs(1500, 3, 4, spread=4)
WEIGHTS = np.arange(1500) % 3
KINDS = ["full", "tied", "diag", "spherical"]


def common_start(kind):
    precisions = {"full": np.tile(np.eye(3), (4, 1, 1)), "tied": np.eye(3), "diag": np.ones((4, 3))}
    start = {"means_init": ROWS[:4], "precisions_init": precisions.get(kind, np.ones(4)) / 9}
    return {"n_components": 4, "covariance_type": kind, "weights_init": [0.25] * 4, **start}


@pytest.mark.parametrize("kind", KINDS)
def test_em_equals_scikit_learns_from_the_same_start_with_weights_as_repeats(kind):
    repeated = ROWS.repeat(WEIGHTS, axis=0)
    ours = dclust.GaussianMixture(**common_start(kind)).fit(
        in_parts(ROWS, 3), sample_weight=WEIGHTS
    )
    peer = mixture.GaussianMixture(**common_start(kind)).fit(repeated)
    for name in ("means_", "weights_", "covariances_", "lower_bound_", "n_iter_", "converged_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), 1e-8, err_msg=name)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(
            getattr(ours, name)(ROWS), getattr(peer, name)(ROWS), 1e-8, 1e-12
        )


@pytest.mark.parametrize("kind", KINDS)
def test_collapsed_and_abandoned_components_stay_finite(kind):
    line = np.linspace(0, 1e7, 200)[:, None] * [1, 2, 3]
    rows = np.vstack([line, np.full((100, 3), -5e7)])
    model = dclust.GaussianMixture(
        covariance_type=kind, means_init=[line[99], rows[-1], [1e12] * 3]
    ).fit(rows)
    assert np.isfinite([model.score(rows), *model.means_.flat]).all()
    np.testing.assert_allclose(model.weights_, [2 / 3, 1 / 3, 0], atol=1e-6)


def test_bic_finds_long_gaussians_and_says_when_there_is_one():
    rng = np.random.default_rng(0)
    rows = np.vstack(
        [
            rng.normal(size=(700, 2)) * scale + shift
            for scale, shift in (((9, 1), 0), ((1, 9), -30), (1, 30))
        ]
    )
    assert Plan.of("gmm", None, {}).run(as_points(rows), 0).choice.k == 3
    assert not Plan.of("gmm", None, {}).run(as_points(rows[:700]), 0).choice.clustered


@pytest.mark.parametrize("m", [1.5, 2, 3])
def test_fuzzy_c_means_equals_scikit_fuzzy_from_the_same_start(m):
    start, repeated = ROWS[:4] + 0.1, ROWS.repeat(WEIGHTS, axis=0)
    odds = cdist(start, repeated) ** (-2 / (m - 1))
    centers, memberships, *_ = skfuzzy.cmeans(repeated.T, 4, m, 0, 10, init=odds / odds.sum(axis=0))
    ours = dclust.FuzzyCMeans(m=m, init=start, max_iter=10, tol=0).fit(ROWS, sample_weight=WEIGHTS)
    np.testing.assert_allclose(ours.cluster_centers_, centers, 1e-8)
    np.testing.assert_allclose(ours.predict_proba(repeated), memberships.T, 1e-7)
    np.testing.assert_array_equal(ours.predict_proba(ours.cluster_centers_), np.eye(4))


def test_bisecting_splits_by_error_or_by_size_as_worked_by_hand():
    rows = column(*[0] * 5, *[1] * 5, 100, 110)
    assert same_grouping(dclust.BisectingKMeans(3).fit(rows).labels_, [0] * 10 + [1, 2])
    model = dclust.BisectingKMeans(3, bisecting_strategy="largest_cluster").fit(rows)
    assert same_grouping(model.labels_, [0] * 5 + [1] * 5 + [2, 2])
    assert sorted(model.cluster_centers_.flat) == [0, 1, 105]
    assert np.count_nonzero(model.children_) == 2


def test_bisecting_costs_no_more_than_scikit_learns_in_rounds_far_fewer_than_k():
    rows = blobs(20_000, 6, 60, spread=6)[0]
    ours = dclust.BisectingKMeans(32).fit(rows)
    peers = [cluster.BisectingKMeans(32, random_state=seed).fit(rows).inertia_ for seed in range(5)]
    assert ours.inertia_ <= np.median(peers)
    plain = dclust.BisectingKMeans(32, refine=False).fit(rows)
    assert (plain.n_iter_ <= 10, plain.inertia_ <= 1.05 * np.median(peers)) == (True, True)
    means = [rows[plain.labels_ == n].mean(axis=0) for n in range(32)]
    np.testing.assert_allclose(plain.cluster_centers_, means)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_k_medians_equals_its_twin(dtype):
    rows = ROWS.astype(dtype)
    repeated = rows.repeat(WEIGHTS, axis=0).astype(float)
    centers = rows[:4]
    for _ in range(4):
        labels = cdist(repeated, centers, "cityblock").argmin(axis=1)
        centers = np.array([np.median(repeated[labels == n], axis=0) for n in range(4)])
    ours = dclust.KMedians(init=rows[:4], max_iter=4, tol=0).fit(
        in_parts(rows, 3), sample_weight=WEIGHTS
    )
    np.testing.assert_array_equal(ours.cluster_centers_, centers)
    assert ours.inertia_ == pytest.approx(cdist(repeated, centers, "cityblock").min(axis=1).sum())


@pytest.mark.parametrize(("rows", "init"), [(4000, "farthest"), (60_000, "k-means||")])
def test_k_medians_is_unmoved_by_a_twentieth_of_wild_rows(rows, init):
    clean, truth = blobs(rows, 3, 5, spread=0.5)
    wild = np.random.default_rng(1).normal(0, 1e4, (rows // 19, 3))
    before, after = (
        dclust.KMedians(5, init=init).fit(each).cluster_centers_
        for each in (clean, np.vstack([clean, wild]))
    )
    assert missed_clusters(after, clean, truth) == 0
    assert cdist(before, after).min(axis=1).max() < 0.25


@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean",) * 2, ("manhattan", "cityblock"), ("cosine",) * 2]
)
@pytest.mark.parametrize("sample_size", [None, 500])
def test_medoids_are_rows_and_cost_little_more_than_fasterpams(metric, name, sample_size):
    model = dclust.KMedoids(6, metric=metric, sample_size=sample_size).fit(ROWS)
    assert (cdist(model.cluster_centers_, ROWS).min(axis=1) == 0).all()
    assert model.inertia_ == pytest.approx(
        cdist(ROWS, model.cluster_centers_, name).min(axis=1).sum()
    )
    best = kmedoids.fasterpam(cdist(ROWS, ROWS, name), 6, random_state=0, n_cpu=1).loss
    assert model.inertia_ <= best * (1.05 if sample_size else 1.02)


@pytest.mark.parametrize(
    ("values", "start", "settings", "expected"),
    [
        ([0, 1, 10, 11, 50, 51], [5, 50], {"max_std": 2}, [0.5, 10.5, 50.5]),
        ([0, 1, 2, 3, 50, 51], [0, 3, 50], {"min_distance": 3}, [1.5, 50.5]),
        ([0, 1, 2, 9, 50, 51], [1, 9, 50], {"min_size": 2}, [3, 50.5]),
        ([0, 10, 100, 110], [50], {"max_std": 1}, [5, 105]),  # at most twice the desired
        ([0, 1, 10, 11], [0, 1, 10, 11], {"min_distance": 99}, [0.5, 10.5]),  # at least half
    ],
)
def test_isodata_splits_merges_and_drops_as_worked_by_hand(values, start, settings, expected):
    settings = {"max_std": 99, "min_distance": 0, "min_size": 0} | settings
    model = dclust.Isodata(init=column(*start), **settings).fit(column(*values))
    assert sorted(model.cluster_centers_.flat) == expected


@pytest.mark.parametrize("desired", [10, 25])
def test_isodata_finds_the_clusters_of_s1(public, desired):
    assert 13 <= len(dclust.Isodata(desired).fit(public("s1")[0]).cluster_centers_) <= 17


@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean",) * 2, ("chebyshev",) * 2, ("pearson", "correlation")]
)
def test_max_min_equals_the_sequential_loop(metric, name):
    found = dclust.MaxMin(0.3, metric=metric).fit(in_parts(ROWS, 4)).cluster_centers_
    centers, first = [found[0]], cdist(ROWS, found[:1], name).max()
    while (apart := cdist(ROWS, centers, name).min(axis=1)).max() > 0.3 * first:
        centers.append(ROWS[apart.argmax()])
    np.testing.assert_array_equal(found, centers)
    with pytest.raises(ValueError, match="over 2 clusters"):
        dclust.MaxMin(0.1, max_clusters=2).fit(ROWS)


@pytest.mark.parametrize("kind", [dclust.KMedians, dclust.KMedoids])
def test_rare_rows_that_a_sample_lacks_still_get_centres(kind):
    rows = np.zeros((100_000, 3))
    rows[:8] = ROWS[:8]
    assert len(np.unique(kind(5).fit(rows).cluster_centers_, axis=0)) == 5


def test_k_medians_keeps_small_far_clusters(public):
    rows, truth = public("unbalance")
    assert missed_clusters(dclust.KMedians(8).fit(rows).cluster_centers_, rows, truth) == 0


def test_the_default_fuzziness_keeps_centres_apart_among_many_columns():
    rows = blobs(2000, 30, 4, spread=25)[0]
    assert "run together" in dclust.FuzzyCMeans(4, m=2).fit(rows).note_
    model = dclust.FuzzyCMeans(4).fit(rows)
    assert (model.m_ < 2, hasattr(model, "note_")) == (True, False)


def test_a_constant_column_leaves_a_mixture_its_usual_floor():
    model = dclust.GaussianMixture(4).fit(np.column_stack([ROWS, np.full(1500, 0.1)]))
    np.testing.assert_allclose(model.covariances_[:, 3, 3], 1e-6)


def test_fuzzy_centres_that_were_given_far_apart_are_not_said_to_have_run_together():
    rows = np.array([[0.0], [1], [2], [10], [11], [12]])
    assert not hasattr(dclust.FuzzyCMeans(init=[[-100], [100]]).fit(rows), "note_")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("gmm", {"means_init": [[0], [1]]}, "fix the number"),
        ("agglomerative", {"distance_threshold": 1}, "not both"),
    ],
)
def test_a_range_of_k_is_refused_at_once_beside_settings_that_fix_k(name, settings, message):
    with pytest.raises(dclust.InputError, match=message):
        Plan.of(name, "2..5", settings)


def test_misshapen_first_means_are_called_by_their_name():
    with pytest.raises(dclust.InputError, match="means_init has shape"):
        dclust.GaussianMixture(2, means_init=[[0, 0]]).fit(np.eye(2))
