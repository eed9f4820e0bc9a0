import numpy as np
import pytest

from dclust.kernels import logarithms
from dclust.kernels.layout import in_columns

RNG = np.random.default_rng(0)
SIZES = np.concatenate([[0], 10 ** RNG.uniform(-300, 200, 3000), RNG.uniform(0, 20, 3000)])
VALUES = SIZES * RNG.choice([-1, 1], len(SIZES))


def asinh(values):
    rows = in_columns(values.reshape(-1, 1))
    logarithms.bend(rows, np.ones(1))
    return rows.reshape(values.shape)


@pytest.mark.parametrize(
    ("own", "inverse", "library"),
    [
        (asinh, logarithms.sinh, np.arcsinh),
        (logarithms.signed_log1p, logarithms.signed_expm1, np.log1p),
    ],
)
def test_a_series_is_within_a_few_last_digits_of_the_library(own, inverse, library):
    found = own(VALUES)
    np.testing.assert_allclose(found, np.sign(VALUES) * library(SIZES), rtol=1e-15)
    np.testing.assert_allclose(inverse(found), VALUES, rtol=2e-13)
    assert np.isnan(own(np.array([np.nan]))).all()
