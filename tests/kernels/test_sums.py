import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dclust.engine.survey import Survey
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import exact_total
from tests import twins
from tests.samples import awkward_rows, column


def means_of(rows, labels, k, weights=None):
    limbs = Survey.of(rows, weights).limbs
    return Sums.of(rows, weights, np.array(labels), k, limbs).means(limbs)[0]


@given(awkward_rows(60, 15), st.integers(0, 99), st.booleans())
def test_means_are_those_of_rational_arithmetic(rows, seed, weighted):
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 5, len(rows)) * (rng.random(len(rows)) < 0.9) if weighted else None
    labels = rng.integers(4, size=len(rows))
    expected = twins.means(rows, labels, 4, weights)
    np.testing.assert_allclose(means_of(rows, labels, 4, weights), expected, rtol=2**-52)


def test_the_mean_of_equal_rows_is_that_row():
    rng = np.random.default_rng(0)
    row = rng.normal(size=(1, 200))
    means = means_of(row.repeat(77, axis=0), [0] * 77, 1, rng.random(77))
    np.testing.assert_array_equal(means, row)


def test_a_huge_outlier_does_not_blunt_the_other_rows():
    assert means_of(column(1.1, 1.1, 1e12, 9.97e36), [0, 0, 1, 2], 3)[0, 0] == 1.1


def test_a_million_million_rows_do_not_overflow():
    rows = column(1 - 2.0**-53, 2.0**-30)
    limbs = Limbs.fitting(10**12, Survey.of(rows, None).values, None)
    once = Sums.of(rows[:1], None, np.array([0]), 1, limbs)
    means, mass = Sums(*(part * 10**12 for part in once)).means(limbs)
    assert (means[0, 0], mass[0]) == (rows[0, 0], 1e12)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=30))
def test_totals_are_exact_for_any_floats(values):
    assert exact_total(np.array(values)) == twins.total(values)
