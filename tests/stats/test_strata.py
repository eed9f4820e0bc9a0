from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dclust.engine.inputs import as_points
from dclust.engine.summaries import merged
from dclust.stats.by_label import ExactTotals
from dclust.stats.strata import Strata
from dclust.stats.weighted_quantiles import weighted_quantile
from tests import twins
from tests.samples import awkward_rows, in_parts


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 6))
def test_strata_are_the_lowest_keys_of_each_label_on_any_split(seed, quota, parts):
    rng = np.random.default_rng(seed)
    keys, labels = rng.integers(30, size=200) * 1.0, rng.integers(4, size=200)
    found = merged(*(
        Strata.of(keys[at], at, labels[at], 5, quota, lambda chosen, at=at: {"at": at[chosen]})
        for at in reversed(np.array_split(np.arange(200), parts))
    )).in_order()  # fmt: skip
    order = np.argsort(keys, kind="stable")
    expected = np.concatenate([order[labels[order] == label][:quota] for label in range(4)])
    assert found.positions.tolist() == found.columns["at"].tolist() == expected.tolist()


@given(awkward_rows(most_columns=1))
def test_totals_by_label_are_exact_whatever_the_split(rows):
    values, labels = rows[:, 0], np.arange(len(rows)) % 3
    whole = ExactTotals.of(values, labels, 3).values()
    halves = (ExactTotals.of(values[start::2], labels[start::2], 3) for start in (1, 0))
    np.testing.assert_array_equal(merged(*halves).values(), whole)
    np.testing.assert_allclose(whole, [float(twins.total(values[n::3])) for n in range(3)], 1e-15)


def test_a_weighted_median_is_that_of_repeated_rows():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(301, 3)), rng.integers(4, size=301)
    points = as_points(in_parts(rows, 4), weights)
    low, high = weighted_quantile(
        points, lambda b: (b.rows, b.rows[:, 0] > 0), (3, 3), Fraction(1, 2)
    )
    repeated = rows.repeat(weights, axis=0)
    expected = [np.median(repeated[(repeated[:, 0] > 0) == side], axis=0) for side in (0, 1)]
    np.testing.assert_array_equal((low + high) / 2, [*expected, [np.nan] * 3])
