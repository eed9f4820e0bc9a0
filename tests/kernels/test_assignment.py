import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dclust.engine.survey import Survey
from dclust.kernels.assignment import Assignment, labels_of
from dclust.kernels.distances import Targets, to_own_center
from dclust.kernels.panel import Grouping, pack
from tests import twins
from tests.samples import awkward_rows, blobs, column


def nearest(rows, panel):
    labels = labels_of(rows, panel)
    return labels, to_own_center(rows, panel.centers, labels)


def centers_among(rows, k, rng):
    """Rows and midpoints of rows, which make exact ties and near ones."""
    first, second = rows[rng.integers(len(rows), size=(2, k))].astype(np.float64)
    return np.where(rng.random((k, 1)) < 0.5, first, (first + second) / 2)


@given(awkward_rows(), st.integers(1, 300), st.integers(0, 99))
def test_labels_and_distances_equal_the_twins(rows, k, seed):
    centers = centers_among(rows, k, np.random.default_rng(seed))
    labels, squared = nearest(rows, pack(centers, rows.dtype))
    expected = twins.squared_distances(rows, centers)
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_array_equal(squared, expected.min(axis=1))
    np.testing.assert_array_equal(Targets(centers).squared_distances(rows), expected)


@given(
    awkward_rows(most_columns=150),
    st.one_of(st.integers(1, 40), st.integers(1, 300)),
    st.integers(0, 99),
    st.booleans(),
)
def test_pruned_updates_equal_full_scans_however_centres_move(rows, k, seed, weighted):
    rng = np.random.default_rng(seed)
    weights = rng.random(len(rows)) if weighted else None
    limbs, centers = Survey.of(rows, weights).limbs, centers_among(rows, k, rng)
    grouping, state = Grouping.by_nearness(centers), Assignment(len(rows), limbs, bounded=True)
    for step in (0.3, 1e-2, 1e-7, 0, 1e-3, 1, 1e-2, 0):
        panel = pack(centers, rows.dtype, grouping)
        state.update(rows, weights, panel)
        np.testing.assert_array_equal(state.labels, twins.labels(rows, centers))
        plain = Assignment(len(rows), limbs).update(rows, weights, panel)
        for kept, fresh in zip(state.sums, plain.sums, strict=True):
            np.testing.assert_array_equal(kept, fresh)
        moving = rng.random((k, 1)) < rng.random()
        centers = centers + step * moving * (centers_among(rows, k, rng) - centers)


@pytest.mark.parametrize(("columns", "k"), [(2, 8), (8, 32), (16, 40), (33, 200), (260, 1100)])
def test_bounds_skip_most_rows_once_lloyd_slows_and_change_no_label(columns, k):
    rows = blobs(min(20_000, 10**6 // columns), columns, k, spread=8)[0].astype(np.float32)
    centers, limbs = rows[:k].astype(np.float64), Survey.of(rows, None).limbs
    grouping, state = Grouping.by_nearness(centers), Assignment(len(rows), limbs, bounded=True)
    for iteration in range(30):
        state.update(rows, None, pack(centers, rows.dtype, grouping))
        if iteration % 7 == 1:
            np.testing.assert_array_equal(state.labels, labels_of(rows, pack(centers, rows.dtype)))
            if k <= 200:  # the twin is too slow for more
                np.testing.assert_array_equal(state.labels, twins.labels(rows, centers))
        centers = state.sums.means(limbs)[0]
    assert state.scanned < len(rows) / 3


def test_a_move_past_the_range_of_float32_makes_every_row_due_and_no_more():
    rows = np.column_stack([np.full(65, 1e30), np.arange(65) - 31.5])
    state = Assignment(len(rows), bounded=True)
    for first in (0, 1e30):
        state.update(rows, None, pack(np.array([[first, -1.0], [first, 1]]), rows.dtype))
    assert state.scanned == 65
    assert state.labels.tolist() == [0] * 32 + [1] * 33


def test_a_tie_goes_to_the_lowest_index():
    labels, _ = nearest(column(1, 3), pack(column(4, 2, 0, 2), np.float64))
    assert labels.tolist() == [1, 0]


def test_a_difference_that_float32_cannot_see_decides():
    centers = column(-1 - 1e-12, 1)
    assert nearest(column(0, dtype=np.float32), pack(centers, np.float32))[0].tolist() == [1]


@pytest.mark.parametrize(
    ("rows", "centers"),
    [
        (column(3e38, -3e38, 1, dtype=np.float32), column(-2e38, 2e38, 0)),
        (column(3e38, -3e38, 1, dtype=np.float32), column(1e-30, 2e-30)),
        (column(1, 5, dtype=np.float32), column(1e90, 4, 2, -1e90)),
        (column(1e100, -1e100, 1.4), column(1, 2, 3)),
        (column(1e-200, 3e-200), column(4e-200, 0)),
    ],
)
def test_values_at_the_ends_of_the_range_are_labelled_as_the_twin_does(rows, centers):
    labels, _ = nearest(rows, pack(centers, rows.dtype))
    np.testing.assert_array_equal(labels, twins.labels(rows, centers))
