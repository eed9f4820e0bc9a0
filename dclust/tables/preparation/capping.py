"""Clip the far-out values that automatic scaling finds, so that none gets a segment to itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dclust.kernels.buffers import Array
from dclust.stats.shape import Shape
from dclust.tables.preparation.clipping import NO_LIMIT, clipped, clipped_sql
from dclust.tables.preparation.step import Lesson, Step
from dclust.wording import figure

DEVIATIONS = 4
_FAR_OUT = 6
"""A Gaussian column of a billion rows stays within this many deviations, and is left alone."""
_HARMLESS = 0.02
"""Far values that add under this share to a variance win no centre, and are left alone too."""


@dataclass(frozen=True)
class Capping(Step):
    """Outlier scores come from rows that have not been through it."""

    heading = "Far-out values, clipped"

    floors: Array
    ceilings: Array

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        if rows.recipe.clip is not None:
            return None
        ceilings = np.full(rows.points.survey.columns, NO_LIMIT)
        floors = -ceilings
        least, most = rows.extremes
        for column, shape in rows.shapes():
            deviation = max(shape.deviation, shape.departure / 2)
            reach = max(most[column] - shape.mean, shape.mean - least[column])
            if not deviation or reach <= _FAR_OUT * deviation:
                continue
            if _far_variance(shape, deviation, reach, rows.points.survey.rows) > _HARMLESS:
                # More than a few rows beyond a limit are a group, and move it out.
                floors[column] = min(shape.mean - DEVIATIONS * deviation, shape.tamed[0])
                ceilings[column] = max(shape.mean + DEVIATIONS * deviation, shape.tamed[-1])
        step = cls(
            floors=np.where(floors > least, floors, -NO_LIMIT),
            ceilings=np.where(ceilings < most, ceilings, NO_LIMIT),
        )
        return step if step.is_capped.any() else None

    @property
    def is_capped(self) -> Array:
        return (self.floors > -NO_LIMIT) | (self.ceilings < NO_LIMIT)

    def limits(self, undone: Callable[[Array], Array]) -> tuple[Array, Array]:
        """In input units, and infinite where there are none."""
        limits = np.array([self.floors, self.ceilings])
        is_set = np.abs(limits) < NO_LIMIT
        floors, ceilings = np.where(is_set, undone(limits * is_set), [[-np.inf], [np.inf]])
        return floors, ceilings

    def apply(self, rows: Array, lost: Array) -> Array:
        return clipped(rows, self.floors, self.ceilings, lost)

    def inverted(self, rows: Array) -> Array:
        return rows

    def sql(self, columns: Sequence[str]) -> list[str]:
        return clipped_sql(columns, self.floors, self.ceilings)

    def remarks(self, undone: Callable[[Array], Array]) -> Mapping[int, str]:
        floors, ceilings = self.limits(undone)
        remarks = {}
        for column in np.flatnonzero(self.is_capped).tolist():
            sides = {"under": floors[column], "over": ceilings[column]}
            words = [f"{side} {figure(at)}" for side, at in sides.items() if np.isfinite(at)]
            remarks[column] = " or ".join(words)
        return remarks


def _far_variance(shape: Shape, deviation: float, reach: float, rows: int) -> float:
    """What the values beyond the limits add. The sample may lack the farthest, at `reach`."""
    beyond_doubt = 1e9 * deviation  # or a square might overflow
    scores = np.abs(shape.ascending - shape.mean).clip(max=beyond_doubt) / deviation
    far = scores[scores > DEVIATIONS]
    farthest = min(reach, beyond_doubt) / deviation
    return max(float((far * far).sum()) / len(scores), farthest * farthest / rows)
