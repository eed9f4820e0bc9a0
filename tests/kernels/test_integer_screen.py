import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dclust.kernels import nearest
from dclust.kernels.integer_screen import IntegerScreen
from dclust.kernels.integer_tiles import CODE_TYPES
from dclust.kernels.rough import RoughCenters
from dclust.kernels.shortlists import Heirs, choose, narrowed
from tests import twins
from tests.kernels.test_assignment import centers_among
from tests.samples import awkward_rows, blobs


@given(awkward_rows(), st.integers(1, 300), st.integers(1, 8), st.integers(0, 99))
def test_the_few_nearest_equal_the_twins_whatever_the_codes(rows, k, count, seed):
    centers = centers_among(rows, k, np.random.default_rng(seed))
    screen = IntegerScreen(centers, rows.dtype)
    squared = twins.rough_distances(rows, screen.centers)
    expected = np.argsort(squared, kind="stable")[:, :count]
    for kind in CODE_TYPES:
        found, _ = screen.scanned(rows, min(count, k), kind)
        np.testing.assert_array_equal(found.labels, expected)
        np.testing.assert_array_equal(found.squared, np.take_along_axis(squared, expected, 1))


@given(awkward_rows(), st.integers(2, 300), st.integers(0, 99))
def test_labels_by_integers_are_exact(rows, k, seed):
    centers = centers_among(rows, k, np.random.default_rng(seed))
    np.testing.assert_array_equal(nearest._by_integers(rows, centers), twins.labels(rows, centers))


@pytest.mark.parametrize("kind", CODE_TYPES)
def test_residuals_that_all_point_one_way_stay_within_the_bound(kind):
    # Every value but the first rounds down by almost half a step, which is Cauchy-Schwarz's worst.
    rng = np.random.default_rng(0)
    vectors = rng.integers(0, 3, (900, 96)) + rng.choice([0.01, 0.49], (900, 1))
    vectors[:, 0] = 127
    rows, centers = vectors[:300], np.vstack([np.zeros((601, 96)), vectors[300:]])
    screen = IntegerScreen(centers, rows.dtype)
    expected = np.argsort(twins.rough_distances(rows, screen.centers), kind="stable")[:, :2]
    np.testing.assert_array_equal(screen.scanned(rows, 2, kind)[0].labels, expected)


def test_the_screen_rules_out_almost_all_of_thousands_of_centres():
    rows = blobs(5000, 100, 50)[0].astype(np.float32)
    rows, centers = rows[:300], rows[300:].astype(np.float64)
    found, measured = IntegerScreen(centers, rows.dtype).scanned(rows, 1, np.int16)
    np.testing.assert_array_equal(found.labels[:, 0], twins.labels(rows, centers))
    assert measured < 10 * len(rows)


@pytest.mark.parametrize("far", [1e15, 1e30, 3e38])
@pytest.mark.parametrize("far_one", ["row", "centre"])
def test_a_value_far_beyond_the_rest_changes_no_label(far, far_one):
    rows = blobs(500, 40, 5)[0].astype(np.float32)
    rows, centers = rows[:300], rows[300:].astype(np.float64)
    (rows if far_one == "row" else centers)[7, 3] = far
    np.testing.assert_array_equal(nearest._by_integers(rows, centers), twins.labels(rows, centers))


def test_a_row_takes_the_nearest_heir_of_its_anchors_and_no_other_centre():
    centers = RoughCenters.of(np.array([[0.0], [1], [4], [6], [9]]), np.float64)
    heirs = Heirs.of_pairs(np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 4, 2, 3]))
    rows = np.array([[4.0], [4]])
    anchors = np.array([[0, 1], [0, 2]], np.uint32)
    chosen = choose(rows, anchors, heirs, centers)
    assert [part.tolist() for part in chosen] == [[1, 2], [9, 0], [16, 4]]
    assert narrowed(rows[1:], anchors[1:], heirs, centers).tolist() == [[2, 3]]
