"""One look at the columns whose type does not say what they are: text, codes and lists."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.engine import tasks
from dclust.kernels import texts
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import count_labels
from dclust.limits import MOST_COUNTED_LEVELS
from dclust.options.table import Reading
from dclust.tables import text
from dclust.tables.arrays import arrow, as_text, coded, is_number_list, is_text, text_bytes
from dclust.tables.batches import Batch
from dclust.tables.categories import CategoryFeature
from dclust.tables.spark_vectors import Vectors, is_vector
from dclust.tables.table import Span, Table

_FEW = 16
_NOT_ZERO = re.compile(rb"[1-9]")
_CODE = r"^0\d{3,}$"
_EITHER_CENTURY = r"^\d\d?[-/.]\d\d?[-/.](5\d|6[0-8])([ T]|$)"
"""Such a year would be read as 2050 to 2068, but is more likely that of a birth."""


@dataclass(frozen=True)
class Example:
    """A cell, and the words that say where it is."""

    cell: str
    locate: str

    def __str__(self) -> str:
        return f"{self.cell[:60]!r} {self.locate}"


@dataclass
class Evidence:
    """What the cells of a column would fit. An example is the first such cell.

    `misfits` has one for each reading that fails, and `disputed` one for each pair of
    readings that both fit a cell and differ on it. `ends` are the least and greatest value
    under each reading. `levels` counts the rows of each text, and is None if those are too many.
    """

    filled: int = 0
    fits: Counter[str] = field(default_factory=Counter)
    misfits: dict[str, Example] = field(default_factory=dict)
    disputed: dict[tuple[str, str], Example] = field(default_factory=dict)
    ends: dict[str, tuple[float, float]] = field(default_factory=dict)
    currencies: set[str] = field(default_factory=set)
    levels: Counter[str] | None = field(default_factory=Counter)
    lengths: set[int] = field(default_factory=set)
    sparse_vectors: int = 0
    vector_values: int = 0
    """Those that are held, in all the vectors together."""
    in_percent: set[bool] = field(default_factory=set)
    plain_integers: bool = True
    zero_padded: bool = False
    has_padded_code: bool = False
    """Whether a cell is like 02134, and so too long for a padded month or hour."""
    either_century: Example | None = None
    is_counted: bool = True
    """Whether `levels` has every row. Runs of plain numbers are passed over."""

    @property
    def lacks_levels(self) -> bool:
        """Whether they may yet be asked for, as not every cell is a number."""
        return not self.is_counted and self.levels is not None and "." in self.misfits

    def add(self, later: "Evidence") -> None:
        self.filled += later.filled
        self.fits += later.fits
        self.misfits = later.misfits | self.misfits
        self.disputed = later.disputed | self.disputed
        for reading, ends in later.ends.items():
            both = [*ends, *self.ends.get(reading, ())]
            self.ends[reading] = min(both), max(both)
        self.currencies |= later.currencies
        self.in_percent |= later.in_percent
        self.levels = _together(self.levels, later.levels)
        self.lengths = set(sorted(self.lengths | later.lengths)[:2])
        self.sparse_vectors += later.sparse_vectors
        self.vector_values += later.vector_values
        self.plain_integers &= later.plain_integers
        self.is_counted &= later.is_counted
        self.zero_padded |= later.zero_padded
        self.has_padded_code |= later.has_padded_code
        self.either_century = self.either_century or later.either_century


Witness = Callable[[pa.Array, Batch, Reading], Evidence]
"""Gives the evidence of one column in a batch."""


def gather(
    table: Table,
    names: Sequence[str],
    options: Reading,
    counted: Sequence[str] = (),
    ids: Sequence[str] = (),
    vectors: Sequence[str] = (),
) -> dict[str, Evidence]:
    """Evidence for each column. It is empty for those whose type says all, which are not read.

    Of the `counted` columns, whatever their type, it has only the levels, and of the `ids` only
    whether they are plain integers. Both are much quicker.
    """

    def unsure(kind: pa.DataType) -> bool:
        return is_text(kind) or (is_number_list(kind) and not pa.types.is_fixed_size_list(kind))

    witnesses: dict[str, Witness] = {name: _of_ids for name in ids if table.schema[name].untyped}
    for name in names:
        if table.schema[name].has(unsure):
            witnesses[name] = _of_untyped if table.schema[name].untyped else _of_cells
    witnesses |= dict.fromkeys(counted, _of_levels)
    witnesses |= {name: partial(_of_vectors, name) for name in vectors}

    found = {name: Evidence() for name in (*ids, *names, *counted, *vectors)}
    if not witnesses:
        return found
    table.expect_rereading()
    look = partial(_look, witnesses, options)
    for part in tasks.map_in_shares("evidence", look, table.spans(8 * len(witnesses))):
        for name, evidence in part.items():
            found[name].add(evidence)

    uncounted = [name for name, evidence in found.items() if evidence.lacks_levels]
    if uncounted:
        for name, evidence in gather(table, (), options, counted=uncounted).items():
            found[name].levels = evidence.levels
    return found


def _look(witnesses: Mapping[str, Witness], options: Reading, span: Span) -> dict[str, Evidence]:
    found = {name: Evidence() for name in witnesses}
    for batch in span.batches(list(found), keep=True):
        for name, column in zip(batch.names, batch.columns.columns, strict=True):
            if witnesses[name] is not _of_levels or found[name].levels is not None:
                found[name].add(witnesses[name](column, batch, options))
        if all(each is _of_levels and found[n].levels is None for n, each in witnesses.items()):
            break
    return found


def _of_levels(column: pa.Array, batch: Batch, options: Reading) -> Evidence:
    codes, distinct = coded(column)
    repeats = count_labels(codes, len(distinct))
    occurring = np.flatnonzero(repeats)
    distinct = as_text(distinct.take(arrow(occurring)))
    return Evidence(levels=_levels(distinct, arrow(repeats[occurring]), options))


def _of_ids(column: pa.Array, batch: Batch, options: Reading) -> Evidence:
    return Evidence(plain_integers=not is_text(column.type) or _are_integers(_forms(column)))


def _of_vectors(name: str, column: pa.Array, batch: Batch, options: Reading) -> Evidence:
    if not is_vector(column.type):
        return Evidence()
    vectors = Vectors(column, name, batch.locate)
    return Evidence(
        lengths=set(np.unique(vectors.sizes[~vectors.is_null])[:2].tolist()),
        sparse_vectors=int(vectors.is_sparse.sum()),
        vector_values=int(vectors.lengths.sum()),
    )


def _of_cells(column: pa.Array, batch: Batch, options: Reading) -> Evidence:
    if is_text(column.type):
        return _of_text(column.cast(pa.string()), batch, options)
    if is_number_list(column.type):
        lengths = pc.list_value_length(column).drop_null().unique().to_pylist()
        return Evidence(lengths=set(lengths))
    return Evidence()


def _of_untyped(column: pa.Array, batch: Batch, options: Reading) -> Evidence:
    """Most such columns are numbers as programs write them, which one scan of the bytes shows."""
    if not is_text(column.type):
        return _of_cells(column, batch, options)
    cells = column.cast(pa.string())
    as_written = forms = _forms(cells)
    if forms is None or options.nulls:
        if _forms(text.cells(cells[:_FEW], options.nulls)) is None:
            return _of_cells(column, batch, options)
        cells = text.cells(cells, options.nulls)
        forms = _forms(cells)
    dates = options.date_format
    if forms is None or (dates and text.parse(cells, dates).null_count < len(cells)):
        return _of_cells(column, batch, options)
    return replace(
        _of_numbers(cells, forms, batch, dates), plain_integers=_are_integers(as_written)
    )


def _forms(cells: pa.Array) -> Array | None:
    cells = cells.cast(pa.string())
    return texts.number_forms(*text_bytes(cells.fill_null("") if cells.null_count else cells))


def _are_integers(forms: Array | None) -> bool:
    return forms is not None and bool((forms <= texts.INTEGER).all())


def _of_numbers(cells: pa.Array, forms: Array, batch: Batch, date_format: str | None) -> Evidence:
    """All that `_of_text` would find and a judge could ask, but for the levels."""

    def example(where: Array) -> Example:
        row = int(where.argmax())
        return Example(cells[row].as_py(), batch.locate(row))

    evidence = Evidence(filled=int(np.count_nonzero(forms)), is_counted=False)
    if not evidence.filled:
        return evidence
    needs_point = forms == texts.FRACTION
    is_in_doubt = forms == texts.FRACTION_OR_THOUSANDS
    evidence.fits["."] = evidence.filled
    evidence.fits[","] = evidence.filled - int(np.count_nonzero(needs_point))
    date_readings = [date_format] if date_format else text.DATE_ORDERS
    evidence.misfits = dict.fromkeys(date_readings, example(forms != texts.EMPTY))
    if needs_point.any():
        evidence.misfits[","] = example(needs_point)
    if is_in_doubt.any():
        evidence.disputed[".", ","] = example(is_in_doubt)
    edges, data = text_bytes(cells)
    if _NOT_ZERO.search(data[edges[0] : edges[-1]].data):
        evidence.in_percent = {False}
    return evidence


def _levels(distinct: pa.Array, repeats: pa.Array, options: Reading) -> Counter[str] | None:
    first = CategoryFeature.cells(distinct[: 2 * MOST_COUNTED_LEVELS], options.nulls)
    if pc.count_distinct(first).as_py() > MOST_COUNTED_LEVELS:
        return None
    cells = CategoryFeature.cells(distinct, options.nulls)
    return _together(counted_by(cells, repeats.to_pylist()), Counter())


def counted_by(cells: pa.Array, counts: Iterable[int]) -> Counter[str]:
    """The total of `counts` for each cell that is not null."""
    totals: Counter[str] = Counter()
    for cell, count in zip(cells.to_pylist(), counts, strict=True):
        if cell is not None:
            totals[cell] += count
    return totals


def _together(first: Counter[str] | None, second: Counter[str] | None) -> Counter[str] | None:
    if first is None or second is None:
        return None
    if not first and not second:
        return first
    both = first + second
    return both if len(both) <= MOST_COUNTED_LEVELS else None


def _of_text(column: pa.Array, batch: Batch, options: Reading) -> Evidence:
    # Each distinct cell is judged once, in the order in which they first occur.
    distinct, repeats = pc.value_counts(column).flatten()
    cells = text.cells(distinct, options.nulls)

    def count(values: pa.Array) -> int:
        return pc.sum(repeats.filter(values.is_valid())).as_py() or 0

    def example(where: pa.Array) -> Example | None:
        index = pc.index(where, True).as_py()
        if index < 0:
            return None
        row = pc.index(column, distinct[index]).as_py()
        return Example(cells[index].as_py(), batch.locate(row))

    parsed = _by_reading(cells, options.date_format)
    evidence = Evidence(
        filled=count(cells),
        levels=_levels(distinct, repeats, options),
        plain_integers=_are_integers(_forms(distinct)),
    )
    if all(values.null_count == len(values) for values in parsed.values()):
        if cell := example(cells.is_valid()):
            evidence.misfits = dict.fromkeys(parsed, cell)
        return evidence

    evidence.zero_padded = not text.all_match(cells, r"^([^0]|0$|0\D)")
    if evidence.zero_padded:
        evidence.has_padded_code = bool(pc.any(pc.match_substring_regex(cells, _CODE)).as_py())
    if text.SHORT_YEAR_FIRST in parsed:
        evidence.either_century = example(pc.match_substring_regex(cells, _EITHER_CENTURY))
    for reading, values in parsed.items():
        evidence.fits[reading] = count(values)
        if values.null_count < len(values):
            evidence.ends[reading] = pc.min(values).as_py(), pc.max(values).as_py()
        if cell := example(pc.and_(cells.is_valid(), values.is_null())):
            evidence.misfits[reading] = cell
    for first, second in combinations(parsed, 2):
        if cell := example(pc.not_equal(parsed[first], parsed[second])):
            evidence.disputed[first, second] = cell
    signs = pc.extract_regex(cells, f"(?P<sign>{text.CURRENCY})").drop_null().field("sign")
    evidence.currencies = set(signs.unique().to_pylist())
    not_zero = cells.filter(pc.match_substring_regex(cells, "[1-9]"))
    evidence.in_percent = set(pc.ends_with(not_zero, "%").unique().to_pylist())
    return evidence


def _by_reading(cells: pa.Array, date_format: str | None) -> dict[str, pa.Array]:
    """The cells' values under each reading, with null where they do not fit it."""
    wordless = text.like_numbers(cells)
    parsed = {".": text.parse(wordless, ".")}
    numeric = parsed["."].null_count == cells.null_count

    # Plain numbers fit no date, and the first few usually rule the decimal comma out.
    few = cells[:50]
    if numeric and text.parse(few, ",").null_count > few.null_count:
        untried = pa.nulls(len(cells) - len(few), "f8")
        parsed[","] = pa.concat_arrays([text.parse(few, ","), untried])
    else:
        parsed[","] = text.parse(wordless, ",")

    if date_format:
        parsed[date_format] = text.parse(cells, date_format)
    else:
        dates = pa.nulls(len(cells), pa.string()) if numeric else text.like_dates(cells)
        for order in text.DATE_ORDERS:
            parsed[order] = text.parse(dates, order)

    year_last = [parsed[order] for order in ("dmy", "mdy") if order in parsed]
    if any(dates.null_count < len(dates) for dates in year_last):
        parsed[text.SHORT_YEAR_FIRST] = text.parse(cells, text.SHORT_YEAR_FIRST)
    return parsed
