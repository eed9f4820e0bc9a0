import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import entropy

import dclust
from dclust.methods.distances import distance_named
from tests.samples import frame, in_parts, same_grouping, write

RNG = np.random.default_rng(0)
SOURCE = np.arange(300) % 3
ROWS = (
    (np.eye(3, 6) * 9 + 1)[SOURCE] * RNG.lognormal(0, 0.1, (300, 6)) * RNG.lognormal(0, 2, (300, 1))
)
FLAGS = 1.0 * (RNG.random((300, 6)) < 0.4)
PEERS = {
    "euclidean": "euclidean", "manhattan": "cityblock", "chebyshev": "chebyshev",
    "minkowski": "minkowski", "cosine": "cosine", "pearson": "correlation", "jaccard": "jaccard",
    "kl": None,
}  # fmt: skip


def case(metric):
    """Rows, the settings, and SciPy's version of the distance."""
    power = {"p": 3.5} if metric == "minkowski" else {}

    def peer(a, b):
        return (
            cdist(a, b, PEERS[metric], **power)
            if PEERS[metric]
            else entropy(a[:, None], b[None], axis=2)
        )

    return FLAGS if metric == "jaccard" else ROWS, {"metric": metric, **power}, peer


@pytest.mark.parametrize("metric", PEERS)
def test_a_distance_equals_scipys(metric):
    rows, settings, peer = case(metric)
    distance = distance_named(**settings)
    embedded, expected = distance.embed(rows), peer(rows, rows[:7])
    np.testing.assert_allclose(distance.between(embedded, embedded[:7]), expected, 1e-9, 1e-12)
    np.testing.assert_allclose(
        distance.lengths(distance.nearest(embedded, embedded[:7])[1]),
        expected.min(axis=1),
        1e-9,
        1e-12,
    )


@pytest.mark.parametrize("metric", PEERS)
def test_canopy_max_min_and_k_medoids_take_any_distance(metric):
    rows, settings, peer = case(metric)
    for kind in (dclust.MaxMin, dclust.KMedoids, dclust.Canopy):
        model = kind(**settings).fit(in_parts(rows, 3))
        apart = peer(rows, model.cluster_centers_)
        np.testing.assert_allclose(
            apart[np.arange(300), model.labels_.compute()], apart.min(axis=1), atol=1e-12
        )
    assert apart.min(axis=1).max() <= model.t2_ + 1e-12
    assert len(model.memberships(rows).compute()) == (apart <= model.t1_).sum()


@pytest.mark.parametrize("init", ["k-means||", "uniform"])
@pytest.mark.parametrize("metric", ["cosine", "pearson", "kl"])
def test_k_means_ends_at_a_fixed_point_of_its_distance(metric, init, here):
    _, settings, peer = case(metric)
    model = dclust.KMeans(3, tol=0, init=init, n_init=5, **settings).fit(ROWS)
    assert same_grouping(model.labels_, SOURCE)
    assert model.inertia_ == pytest.approx(peer(ROWS, model.cluster_centers_).min(axis=1).sum())
    rows = ROWS - ROWS.mean(axis=1, keepdims=True) * (metric == "pearson")
    rows /= np.linalg.norm(rows, 1 if metric == "kl" else 2, axis=1, keepdims=True)
    means = np.array([rows[model.labels_ == n].mean(axis=0) for n in range(3)])
    np.testing.assert_allclose(peer(means, model.cluster_centers_).diagonal(), 0, atol=1e-12)
    dclust.fit(write("t.parquet", frame(ROWS)), "out", settings=settings, scale="none")
    assert same_grouping(dclust.load("out").predict(frame(ROWS)), SOURCE)
    with pytest.raises(dclust.InputError, match="Euclidean"):
        dclust.export_sql("out", "duckdb", "t")


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (dclust.KMeans(2, metric="manhattan"), ROWS, "Use kmedians"),
        (dclust.KMeans(2, metric="jaccard"), FLAGS, "Use kmedoids"),
        (dclust.KMeans(2, metric="cosine", outliers=0.1), ROWS, "euclidean"),
        (dclust.KMeans(2, metric="cosine"), np.eye(3, 2), "all zeros"),
        (dclust.KMeans(2, metric="pearson"), np.full((3, 3), 0.1), "one value"),
        (dclust.KMeans(2, metric="kl"), -ROWS, "negative"),
        (dclust.KMedoids(2, metric="jaccard"), ROWS, "only 0 and 1"),
        (dclust.MaxMin(metric="minkowski", p=0.5), ROWS, "1 or more"),
        (dclust.MaxMin(p=3), ROWS, "minkowski"),
        (dclust.Canopy(metric="hamming"), ROWS, "must be one of"),
    ],
)
def test_a_senseless_pairing_or_row_is_refused_with_the_reason(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows)
