import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dclust.engine.blocks import ArrayPiece, Origin
from dclust.engine.dask_points import DaskPoints
from dclust.stats.quantiles import quantiles
from tests.samples import awkward_rows


@given(awkward_rows(), st.integers(1, 5), st.booleans())
def test_quantiles_equal_numpys_on_any_split(rows, parts, gaps):
    if gaps:
        rows[1::3, ::2] = np.nan
    pieces = [
        ArrayPiece(p, None, rows.dtype.name, Origin.LENT) for p in np.array_split(rows, parts)
    ]
    levels = [0, 0.01, 0.5, 0.75, 1]
    found = quantiles(DaskPoints(pieces, missing_allowed=True), levels)
    expected = np.nanquantile(rows.astype(np.float64), levels, axis=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-15 * float(np.nanmax(abs(rows))))
    np.testing.assert_array_equal(found[[0, -1]], expected[[0, -1]])


def _spread_out(parts=3):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.lognormal(size=60_001), rng.integers(5, size=60_001)])
    pieces = [ArrayPiece(p, None, "float64", Origin.LENT) for p in np.array_split(rows, parts)]
    return rows, DaskPoints(pieces)


def test_a_fair_sample_finds_the_quantiles_in_one_pass(monkeypatch):
    monkeypatch.setattr("dclust.stats.quantiles._KEPT_VALUES", 40_000)
    rows, points = _spread_out()
    found = quantiles(points, [0.5, 0.99], sample=rows[:5000])
    np.testing.assert_allclose(found, np.quantile(rows, [0.5, 0.99], axis=0), rtol=1e-15)
    assert points.passes == 2  # with the survey


@pytest.mark.parametrize("shift", [-100, 0, 100])
def test_a_misleading_sample_and_little_room_change_no_quantile(monkeypatch, shift):
    monkeypatch.setattr("dclust.stats.quantiles._KEPT_VALUES", 0)
    rows, points = _spread_out()
    found = quantiles(points, [0.2, 0.5], sample=rows[:300] + shift)
    np.testing.assert_array_equal(found, np.quantile(rows, [0.2, 0.5], axis=0))
    assert points.passes > 3
