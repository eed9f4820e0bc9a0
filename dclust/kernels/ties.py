"""Make costs that differ only by rounding tie, so that their order decides and not the rounding.

Sparse and dense rows add the same terms in other ways, and text is full of true ties.
"""

from typing import Any

import numpy as np

_DROPPED = 22


def coarsened(costs: Any) -> Any:
    """A float64 or an array of them, rounded to about nine digits."""
    bits = np.asarray(costs, np.float64).view(np.int64)
    return ((bits + 2 ** (_DROPPED - 1)) >> _DROPPED << _DROPPED).view(np.float64)
