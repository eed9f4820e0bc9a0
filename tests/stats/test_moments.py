import statistics

import numpy as np
from hypothesis import given

from dclust.stats.moments import Moments
from tests.samples import awkward_rows, column


@given(awkward_rows(50, 3))
def test_moments_are_exact_on_any_split(rows):
    moments = Moments.of(rows[:7], None).merge(Moments.of(rows[7:], None))
    columns = rows.T.tolist()
    assert moments.means().tolist() == list(map(statistics.mean, columns))
    np.testing.assert_allclose(moments.deviations(), list(map(statistics.pstdev, columns)), 1e-15)


def test_weights_equal_repeated_rows():
    rows, weights = column(0.1, 0.7, 1e9 + 0.3), np.array([3, 0, 7])
    weighted = Moments.of(rows, weights * 1.0)
    repeated = Moments.of(rows.repeat(weights, axis=0), None)
    assert (weighted.sums, weighted.squares) == (repeated.sums, repeated.squares)
