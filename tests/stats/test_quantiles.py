import numpy as np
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
