"""`dclust compare`: how the segments of two results, or of two nights, overlap."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dclust.errors import InputError
from dclust.limits import MOST_CELLS
from dclust.methods.models import NOISE
from dclust.metrics.contingency import adjusted_rand_of
from dclust.nightly.joining import Flow, flows_of, join
from dclust.nightly.matching import matches
from dclust.options.commands import CompareOptions
from dclust.options.keywords import takes
from dclust.results.label_files import Cursor, LabelFiles
from dclust.results.model_file import load
from dclust.results.opening import StoredResult
from dclust.results.records import Record
from dclust.storage.location import PathLike
from dclust.tables.arrays import is_text, workable
from dclust.tables.keys import Keys, are_same, as_type


@dataclass(frozen=True, kw_only=True)
class Side:
    """One of the two results. `unpaired` counts its rows that the other lacks."""

    path: str
    cluster_ids: list[int]
    names: list[str]
    unpaired: int


@dataclass(frozen=True, kw_only=True)
class Match:
    """Two segments that are much the same. They share `rows`, which is `jaccard` of their union."""

    first: int
    second: int
    rows: int
    jaccard: float


@dataclass(frozen=True, kw_only=True)
class Comparison(Record):
    """Of the `rows` that both have. `cross_table` has a line for each of the first's clusters."""

    first: Side
    second: Side
    paired_by: str
    rows: int
    adjusted_rand: float
    matched_share: float
    matches: tuple[Match, ...]
    cross_table: list[list[int]]


@takes(CompareOptions)
def compare(options: CompareOptions) -> dict[str, Any]:
    """Do what `dclust compare` does, on the active Dask scheduler. Returns the comparison."""
    return run_compare(options).to_json()


def run_compare(options: CompareOptions) -> Comparison:
    first, second = _Compared.of(options.first), _Compared.of(options.second)
    cells = len(first.labels.names) * len(second.labels.names)
    if cells > MOST_CELLS:
        raise InputError(
            f"The cross-table would have {cells:,} cells; the limit is {MOST_CELLS:,}."
        )
    _require_pairable(first, second)
    flows = _side_by_side(first.labels, second.labels) or _joined(first, second)
    shared = {(a, b): rows for (a, b), rows in flows.items() if a is not None and b is not None}
    rows = sum(shared.values())
    if not rows:
        raise InputError(
            f"The two results share no row: none of the {first.id_name!r} of the first is among "
            f"the {second.id_name!r} of the second."
        )

    sides = [
        each.side(rows, has_noise=any(pair[at] == NOISE for pair in shared))
        for at, each in enumerate((first, second))
    ]
    table = [[shared.get((a, b), 0) for b in sides[1].cluster_ids] for a in sides[0].cluster_ids]
    counts = np.array(table)
    found = tuple(_matches(flows, counts, *sides))
    return Comparison(
        first=sides[0],
        second=sides[1],
        paired_by=first.id_name,
        rows=rows,
        adjusted_rand=adjusted_rand_of(counts),
        matched_share=sum(match.rows for match in found) / rows,
        matches=found,
        cross_table=table,
    )


@dataclass(frozen=True)
class _Compared:
    stored: StoredResult
    labels: LabelFiles

    @classmethod
    def of(cls, path: PathLike) -> Self:
        stored = StoredResult.of(path)
        return cls(stored, LabelFiles.of(stored.label_files, load(stored).names_by_id))

    @property
    def id_column(self) -> str | None:
        """That of the input, if the rows are not only numbered."""
        return self.stored.summary.get("id")

    @property
    def id_name(self) -> str:
        return str(self.labels.schema.names[0])

    def side(self, paired: int, *, has_noise: bool) -> Side:
        names = {**self.labels.names, NOISE: "in no segment"} if has_noise else self.labels.names
        return Side(
            path=str(self.stored.folder),
            cluster_ids=list(names),
            names=list(names.values()),
            unpaired=self.labels.rows - paired,
        )


def _side_by_side(first: LabelFiles, second: LabelFiles) -> Counter[Flow] | None:
    """If both have the same ids in the same order. Those may then repeat."""
    if first.rows != second.rows or first.schema.names[0] != second.schema.names[0]:
        return None
    flows: Counter[Flow] = Counter()
    others = Cursor(second.parts())
    for own in first.parts():
        other = others.take(len(own))
        if not are_same(own[0], other[0]):
            return None
        flows += flows_of(own["cluster"], other["cluster"])
    return flows


def _require_pairable(first: _Compared, second: _Compared) -> None:
    """Row numbers pair the rows of one input only."""
    if first.id_column and second.id_column:
        return
    if first.id_column or second.id_column:
        raise InputError(
            f"One result has the ids {first.id_column or second.id_column!r}, and the other only "
            "numbers its rows. Make both with the same id column."
        )
    signatures = {each.stored.summary.get("input_signature") for each in (first, second)}
    if None not in signatures and len(signatures) == 1:
        return
    if None not in signatures or first.labels.rows != second.labels.rows:
        raise InputError(
            "The results are of different inputs, and have no ids by which to pair their rows. "
            "Make both with the same id column, or from the same files."
        )
    logging.getLogger("dclust").warning("There are no ids, so rows are paired by their position.")


def _joined(first: _Compared, second: _Compared) -> Counter[Flow]:
    for each in (first, second):
        if repeats := each.stored.summary.get("repeated_ids"):
            raise InputError(
                f"In {each.stored.folder}, {repeats:,} rows have the id of an earlier row, so they "
                "cannot be paired with the rows of another table."
            )
    kind = second.labels.schema.types[0]
    keys = _Unchanged(second.id_name, pa.string() if is_text(kind) else workable(kind), (), False)
    return join(second.labels.files, first.labels.files, keys).flows


class _Unchanged(Keys):
    """Both sides are compared as their labels have them."""

    def __call__(self, column: pa.Array) -> pa.Array:
        return as_type(column, self.type)


def _matches(flows: Mapping[Flow, int], table: Any, first: Side, second: Side) -> Iterator[Match]:
    old, new = ([c for c in side.cluster_ids if c != NOISE] for side in (first, second))
    for b, a in sorted(matches(flows, old, new).items(), key=lambda pair: pair[1]):
        line, column = first.cluster_ids.index(a), second.cluster_ids.index(b)
        rows = int(table[line, column])
        either = int(table[line].sum() + table[:, column].sum()) - rows
        yield Match(first=a, second=b, rows=rows, jaccard=rows / either)
