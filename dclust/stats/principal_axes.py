"""Principal axes, from a covariance that does not depend on the split."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.stats.quantiles import View

_ROWS = 4096


@dataclass(frozen=True)
class _Products(Totals):
    high: Array
    mixed: Array


def principal_axes(points: Points, centred: View, reach: float) -> tuple[Array, Array]:
    """Axes as columns, and their shares of the variance, for rows within `reach` of 0.

    Values are cut into two short integers, whose products BLAS sums exactly in any order.
    """
    bits = min(20, (62 - points.survey.rows.bit_length()) // 2)
    heaviest = points.survey.weights.largest if points.survey.weights else 1.0
    unit = 2.0 ** (math.frexp(reach * math.sqrt(heaviest))[1] - bits)
    products = points.reduce(partial(_products, centred, unit, bits))
    mixed = products.mixed / 2.0**bits
    variances, axes = np.linalg.eigh(products.high + mixed + mixed.T)
    variances = variances[::-1].clip(0)
    axes = axes[:, ::-1]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    return axes * signs, variances / (variances.sum() or 1)


def _products(centred: View, unit: float, bits: int, block: Block) -> _Products:
    high, mixed = np.zeros((2, block.rows.shape[1], block.rows.shape[1]), np.int64)
    for start in range(0, len(block.rows), _ROWS):
        values = centred(block.rows[start : start + _ROWS]) / unit
        if block.weights is not None:
            values *= np.sqrt(block.weights[start : start + _ROWS, None])
        whole = np.rint(values)
        high += (whole.T @ whole).astype(np.int64)
        mixed += (whole.T @ np.rint((values - whole) * 2.0**bits)).astype(np.int64)
    return _Products(high, mixed)
