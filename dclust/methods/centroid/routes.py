"""Which shapes of data the fit for many centres suits, and in which form it takes their rows."""

from dclust.engine.points import Points
from dclust.engine.survey import Survey
from dclust.kernels.packed_rows import PackedRows
from dclust.kernels.sparse_rows import SparseRows, are_best_sparse
from dclust.methods.distances import Distance

_LEAST_SHAPES = ((64, 128), (512, 64), (2048, 1))
"""Centres and columns, from which on that fit is the better one."""
_LEAST_SPARSE_COLUMNS = 256
"""On rows that are mostly zeros and so wide, it is the better one for any k."""


def suits_many_centers(k: int, survey: Survey, distance: Distance) -> bool:
    if any(k >= least and survey.columns >= width for least, width in _LEAST_SHAPES):
        return True
    return survey.columns >= _LEAST_SPARSE_COLUMNS and _is_worked_sparse(survey, distance)


def in_best_form(points: Points, distance: Distance) -> Points:
    """Sparse or dense by their values alone, so that the way they came changes no cluster."""
    survey = points.survey
    if _is_worked_sparse(survey, distance) == survey.is_sparse:
        return points
    return points.mapped(PackedRows if survey.is_sparse else SparseRows.of)


def _is_worked_sparse(survey: Survey, distance: Distance) -> bool:
    nonzeros = survey.values.nonzeros
    return distance.takes_sparse and are_best_sparse(nonzeros, survey.rows, survey.columns)
