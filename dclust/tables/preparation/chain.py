"""The preparation as a whole: from input units to the space that is clustered in, and back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array, aligned
from dclust.kernels.layout import into_rows, runs_in_cache
from dclust.limits import LARGEST_VALUE
from dclust.tables.features import Feature, Treatment, check_values, column_names, starts, widths
from dclust.tables.lists import ListFeature
from dclust.tables.preparation import (
    bending,
    capping,
    clipping,
    factors,
    filling,
    logarithm,
    projection,
    scaling,
)
from dclust.tables.preparation.step import Applying, Step

STEPS: tuple[type[Step], ...] = (
    filling.Filling,
    clipping.Clipping,
    logarithm.Logarithm,
    bending.Bending,
    capping.Capping,
    scaling.Scaling,
    factors.Damping,
    factors.Weighing,
    projection.Projection,
)
"""Every kind of step, in the order in which they are learned and applied."""

_Kind = TypeVar("_Kind", bound=Step)


class Prepared(NamedTuple):
    """Prepared rows, which of them cannot be brought back, and those as they were."""

    rows: Array
    is_lost: Array
    as_read: Array


@dataclass(frozen=True)
class Preparation:
    """`scale` and `missing` are the options that the `steps` were learned with."""

    features: tuple[Feature, ...]
    scale: str
    missing: str
    steps: tuple[Step, ...]

    @property
    def width(self) -> int:
        """Of the features' numbers."""
        return sum(widths(self.features))

    @property
    def is_sparse(self) -> bool:
        return self.features[0].is_sparse

    @property
    def prepared_width(self) -> int:
        width = self.width
        for step in self.steps:
            width = step.width_after(width)
        return width

    @property
    def changes_values(self) -> bool:
        """Apart from filling them in."""
        return not all(step.only_fills for step in self.steps)

    @property
    def is_linear(self) -> bool:
        return not any(self.bends(column) for column in range(self.width))

    @property
    def mixes_columns(self) -> bool:
        return any(step.mixes_columns for step in self.steps)

    def bends(self, column: int) -> bool:
        return any(step.bends(column) for step in self.steps)

    def step(self, kind: type[_Kind]) -> _Kind | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    def apply(self, rows: Array, has_missing: bool) -> Prepared:
        """Prepare rows, in their own place if they keep their width.

        They are worked out in float64, and are float32 only if `rows` are.
        """
        lost = np.zeros(len(rows), bool)
        originals = [rows[:0].copy()]
        if not self.changes_values and not (has_missing and self.steps):
            return Prepared(rows, lost, originals[0])
        width = self.prepared_width
        out = aligned((len(rows), width), rows.dtype) if self.mixes_columns else rows
        steps = Applying(self.steps, has_missing)
        with np.errstate(over="ignore"):
            for run in runs_in_cache(rows):
                prepared = steps(rows[run], lost[run])
                originals.append(rows[run].compress(lost[run], axis=0))
                into_rows(prepared.T, np.arange(width), out[run])
                self._require_in_range(out[run])
        return Prepared(out, lost, np.concatenate(originals))

    def recovered(self, rows: Array) -> Array:
        """Prepared rows in input units, where counts and amounts of money come out exact."""
        if self.is_sparse:
            return rows
        found = np.empty((len(rows), self.width))
        for run in runs_in_cache(rows):  # each step makes a copy
            found[run] = self._recovered_run(rows[run])
        return found

    def _recovered_run(self, rows: Array) -> Array:
        undone = self.in_input_units(rows).astype(np.float64)
        if self.mixes_columns:
            return undone
        with np.errstate(over="ignore"):
            rounded = (undone.round(2) + 0.0).astype(rows.dtype)
            again = Applying(self.steps)(rounded).astype(rows.dtype)
        return np.where(again == rows, rounded, undone)

    def unclipped(self, rows: Array) -> tuple[Array, Array]:
        """Which of these rows automatic scaling clips, and those as they would be without that."""
        step = self.step(capping.Capping)
        if step is None:
            return np.empty(0, np.intp), np.empty((0, self.prepared_width))
        floors, ceilings = step.limits(self._undoing_before(step))
        clipped = np.flatnonzero(((rows < floors) | (rows > ceilings)).any(axis=1))
        others = Applying([each for each in self.steps if each is not step])
        with np.errstate(over="ignore"):
            return clipped, others(rows[clipped]).clip(-LARGEST_VALUE, LARGEST_VALUE)

    def treatments(self) -> list[Treatment]:
        """What was decided of single columns."""
        found = [feature.treatment for feature in self.features if feature.treatment]
        for step in self.steps:
            names = column_names(self.features)
            for column, detail in step.remarks(self._undoing_before(step)).items():
                found.append(Treatment(names[column], step.heading, detail))
        return list(dict.fromkeys(found))

    def pivots(self) -> dict[str, float]:
        """For each feature, where its long tail was bent, or 0."""
        step = self.step(bending.Bending)
        pairs = zip(self.features, starts(self.features), strict=True)
        return {feature.name: float(step.pivots[first]) if step else 0 for feature, first in pairs}

    def unmixed(self, rows: Array) -> Array:
        """Prepared rows, undone only until they have a column for each of the features' numbers."""
        mixing = [index for index, step in enumerate(self.steps) if step.mixes_columns]
        return _undone(self.steps[mixing[0] :], rows) if mixing else rows

    def in_input_units(self, rows: Array) -> Array:
        """With a column for each of the features' numbers."""
        return _undone(self.steps, rows.copy())

    def described(self, centers: Array) -> list[list[Any]]:
        """For each centre and feature: a number, a date, the commonest text, or a list.

        Of sparse vectors it is the heaviest columns.
        """
        if self.is_sparse:
            return [[each] for each in self.features[0].decoded(centers)]
        parts = np.hsplit(self.in_input_units(centers), starts(self.features)[1:])
        columns = [each.decoded(part) for each, part in zip(self.features, parts, strict=True)]
        return [list(center) for center in zip(*columns, strict=True)]

    def sql(self, names: Callable[[int], list[str]]) -> list[list[str]]:
        """The columns of each SELECT, in terms of the `names` of those of the one before."""
        selects = []
        columns = names(self.width)
        for step in self.steps:
            if step.mixes_columns:  # or each column would be written out many times
                selects.append(columns)
                columns = names(len(columns))
            columns = step.sql(columns)
        return [*selects, columns]

    def state(self) -> dict[str, Any]:
        """For the model file: the options, and the arrays of all steps, by name."""
        state: dict[str, Any] = {"scale": self.scale, "missing": self.missing}
        for step in self.steps:
            state |= {each.name: getattr(step, each.name) for each in fields(step)}
        return state

    @classmethod
    def from_state(cls, features: Sequence[Feature], state: Mapping[str, Any]) -> "Preparation":
        """Raises ValueError if the arrays do not suit the features. Kernels check no bounds."""
        arrays = dict(state)
        scale = arrays.pop("scale")
        missing = arrays.pop("missing")
        width = sum(widths(features))
        steps = []
        for kind in STEPS:
            own = {each.name: arrays.pop(each.name) for each in fields(kind) if each.name in arrays}
            if not own:
                continue
            if not all(len(array) == width and np.isfinite(array).all() for array in own.values()):
                raise ValueError("the preparation does not match the features")
            steps.append(kind(**own))
            width = steps[-1].width_after(width)
        if arrays:
            raise InputError(
                f"The model's preparation has {next(iter(arrays))!r}, which this dclust lacks. "
                "If the file is not damaged, upgrade dclust."
            )
        if any(feature.is_sparse for feature in features):
            if steps or len(features) > 1:
                raise ValueError("sparse vectors are prepared, or not alone")
        elif missing == "median" and not any(step.only_fills for step in steps):
            raise ValueError("the medians are missing")
        return cls(tuple(features), scale, missing, tuple(steps))

    def _undoing_before(self, step: Step) -> Callable[[Array], Array]:
        return partial(_undone, list(takewhile(lambda each: each is not step, self.steps)))

    def _require_in_range(self, prepared: Array) -> None:
        blamed: Sequence[Feature] = self.features
        if self.mixes_columns:
            blamed = [ListFeature("a principal axis", length=prepared.shape[1])]
        check_values(
            prepared, blamed, lambda _: "under the model", missing_allowed=False, verb="scales to"
        )


def _undone(steps: Sequence[Step], rows: Array) -> Array:
    for step in reversed(steps):
        rows = step.inverted(rows)
    return rows
