"""The mutual information of two labellings that are shuffled at random (Vinh et al. 2010).

A cell's count is hypergeometric. The usual sum over all its values takes time in proportion to
the rows, and its log-factorials lose their digits by 10^10. Here a small count is summed near its
mean, by ratios of neighbouring terms, and a large one comes from its moments.
"""

import numpy as np

from dclust.kernels.buffers import Array

_LARGE = 1000
"""Past this mean, the series below is good to 1e-12 of the result's unit."""


def expected_information(classes: Array, clusters: Array) -> float:
    """The expected information, from the sizes on each side, which are rounded to whole rows."""
    total = float(np.rint(classes.sum()))
    class_sizes, class_counts = np.unique(np.rint(classes).clip(1, total), return_counts=True)
    sizes, counts = np.unique(np.rint(clusters).clip(1, total), return_counts=True)
    found = 0.0
    for class_size, times in zip(class_sizes, class_counts, strict=True):
        large = class_size * sizes / total > _LARGE
        found += times * (counts[large] * _by_moments(class_size, sizes[large], total)).sum()
        found += times * (counts[~large] * _by_terms(class_size, sizes[~large], total)).sum()
    return float(found / total)


def _by_moments(a: float, b: Array, total: float) -> Array:
    """E[n log(n / mean)], by Taylor's series around the mean."""
    mean = a * b / total
    second = mean * (1 - a / total) * (total - b) / (total - 1)
    third = second * (1 - 2 * a / total) * (total - 2 * b) / (total - 2)
    return second / (2 * mean) - third / (6 * mean**2) + second**2 / (4 * mean**3)


def _by_terms(a: float, b: Array, total: float) -> Array:
    """E[n log(n / mean)], by the terms near the mean."""
    b = b[:, None]
    mean = a * b / total
    reach = int(20 + 9 * np.sqrt(mean.max(initial=0)))
    least = np.maximum(np.floor(mean) - reach, (a + b - total).clip(0))
    n = least + np.arange(2 * reach + 1)
    ratios = (a - n).clip(0) * (b - n).clip(0) / ((n + 1) * (total - a - b + n + 1))
    with np.errstate(divide="ignore"):
        logs = np.pad(np.log(ratios[:, :-1]).cumsum(axis=1), ((0, 0), (1, 0)))
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray((odds * n * np.log(n.clip(1) / mean)).sum(axis=1) / odds.sum(axis=1))
