"""Grid, agglomerative, mean shift, kernel and spectral clustering."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score, pairwise_kernels

import dclust
from dclust.methods.hierarchical.linkage import LINKAGES
from tests.samples import blobs, frame, in_parts, same_grouping, write

ROWS, SOURCE = blobs(500, 3, 5, spread=2)
WEIGHTS = 1 + np.arange(500) % 3


def assert_grid_equals_its_twin(rows, weights, **settings):
    model = dclust.GridClustering(**settings).fit(in_parts(rows, 4), sample_weight=weights)
    cells = np.floor(rows / model.cell_size_).astype(int)
    cells = tuple((cells - cells.min(axis=0)).T)
    image = np.zeros([axis.max() + 1 for axis in cells])
    np.add.at(image, cells, 1 if weights is None else weights)
    expected = (
        ndimage.label(image >= model.min_samples_, np.ones((3,) * rows.shape[1]))[0][cells] - 1
    )
    np.testing.assert_array_equal(model.labels_.compute(), expected)
    return expected


def test_the_grid_equals_labelling_a_dense_image():
    assert assert_grid_equals_its_twin(ROWS, WEIGHTS, cell_size=2, min_samples=5).max() > 1


def test_the_grid_finds_the_shapes_of_t4_8k(public):
    rows, truth = public("t4_8k")
    assert (
        adjusted_rand_score(
            truth, assert_grid_equals_its_twin(rows, None, cell_size=8, min_samples=4)
        )
        > 0.75
    )
    assert assert_grid_equals_its_twin(rows, None).max() > 1


def test_a_grid_is_sparse():
    rows = np.array([[0] * 6, [1e12] * 6, [-1e12, 0] * 3]).repeat(3, axis=0)
    assert same_grouping(dclust.GridClustering(0.1).fit(rows).labels_, np.arange(9) // 3)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("linkage", LINKAGES)
def test_agglomerative_equals_scipy_with_weights_as_repeats(linkage, weights):
    repeats = 1 if weights is None else weights
    tree = hierarchy.linkage(ROWS.repeat(repeats, axis=0), linkage)
    height = tree[-12:-10, 2].mean()
    for settings, expected in (
        ({"n_clusters": 5}, hierarchy.fcluster(tree, 5, "maxclust")),
        ({"distance_threshold": height}, hierarchy.fcluster(tree, height, "distance")),
    ):
        model = dclust.AgglomerativeClustering(linkage=linkage, **settings).fit(
            ROWS, sample_weight=weights
        )
        assert same_grouping(model.labels_.repeat(repeats), expected)
    np.testing.assert_allclose(model.distances_, tree[-499:, 2])


def test_many_rows_are_merged_as_micro_clusters_and_the_summary_says_so(here):
    rows, truth = make_circles(30_000, factor=0.4, noise=0.03, random_state=0)
    settings = {"linkage": "single", "n_micro": 300}
    summary = dclust.fit(
        write("t.parquet", frame(rows)), "out", 2, method="agglomerative", settings=settings
    )
    assert (summary["exact"], "300 micro-clusters" in summary["note"]) == (False, True)
    assert sum(leaf["weight"] for leaf in summary["dendrogram"]["leaves"]) == 30_000
    assert same_grouping(dclust.load("out").predict(frame(rows)), truth)
    assert "Dendrogram" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    "settings", [{}, {"bandwidth": 4}, {"bandwidth": 3, "cluster_all": False, "min_bin_freq": 4}]
)
def test_mean_shift_finds_scikit_learns_modes(settings):
    ours, peer = (
        dclust.MeanShift(**settings).fit(ROWS),
        cluster.MeanShift(bin_seeding=True, **settings).fit(ROWS),
    )
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-6)
    np.testing.assert_array_equal(ours.labels_, peer.labels_)


@pytest.mark.parametrize("rows", [500, 30_000])
def test_gaussian_modes_are_peaks_of_the_weighted_density_of_all_rows(rows):
    points, weights = blobs(rows, 6, 3)[0], 1 + np.arange(rows) % 3
    modes = (
        dclust.MeanShift(2, kernel="gaussian").fit(points, sample_weight=weights).cluster_centers_
    )
    pulls = np.exp(-cdist(modes, points, "sqeuclidean") / 8) * weights
    assert len(modes) == 3
    np.testing.assert_allclose(pulls @ points / pulls.sum(axis=1, keepdims=True), modes, atol=2e-3)


def test_a_linear_kernel_gives_k_means():
    expected = dclust.KMeans(7).fit(ROWS)
    np.testing.assert_array_equal(
        dclust.KernelKMeans(7, kernel="linear").fit(ROWS).labels_, expected.labels_
    )
    flat = dclust.KernelKMeans(5, kernel="poly", degree=1, coef0=0).fit(ROWS)
    assert same_grouping(flat.labels_, dclust.KMeans(5).fit(ROWS).labels_)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_with_every_row_a_landmark_each_is_nearest_its_own_cluster_in_the_kernels_space(kernel):
    model = dclust.KernelKMeans(4, kernel=kernel, rank=150).fit(ROWS[:150])
    gram = pairwise_kernels(ROWS[:150], metric=kernel, gamma=model.gamma_)
    members = np.eye(4)[model.labels_] / np.bincount(model.labels_)
    apart = (members * (gram @ members)).sum(axis=0) - 2 * gram @ members
    np.testing.assert_array_equal(apart.argmin(axis=1), model.labels_)


@pytest.mark.parametrize("name", ["jain", "spiral", "atom", "chainlink", "lsun"])
def test_spectral_finds_the_standard_shapes(public, name):
    rows, truth = public(name)
    assert (
        adjusted_rand_score(truth, dclust.SpectralClustering(len(set(truth))).fit_predict(rows))
        >= 0.95
    )


def test_spectral_parts_a_million_rows_of_two_rings():
    rows, truth = make_circles(10**6, factor=0.5, noise=0.06, random_state=0)
    assert adjusted_rand_score(truth, dclust.SpectralClustering(2).fit_predict(rows)) >= 0.95


def test_single_linkage_chooses_its_own_k_and_refuses_a_threshold_that_it_cannot_see(public, here):
    data = write("t.parquet", frame(public("spiral")[0]))
    assert dclust.fit(data, "out", method="agglomerative", settings={"linkage": "single"})["k"] == 3
    with pytest.raises(ValueError, match="too coarse"):
        dclust.AgglomerativeClustering(distance_threshold=0.1, exact_rows=0, n_micro=100).fit(ROWS)


def test_mean_shift_keeps_a_few_far_rows_among_many_columns():
    rows = np.vstack([blobs(60_000, 5, 1)[0], np.full((6, 5), 90), np.full((6, 5), -60)])
    assert len(dclust.MeanShift(4).fit(rows).cluster_centers_) == 3
