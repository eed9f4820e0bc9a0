"""Read a result's input again, and put each row beside its labels."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from dclust.errors import InputError
from dclust.handover.file_writers import RowStream
from dclust.handover.input_columns import InputColumns
from dclust.options.spec import declared
from dclust.options.table import Reading
from dclust.results.label_files import Cursor, LabelFiles
from dclust.spelling import option
from dclust.storage.checkpoint import signature_of
from dclust.storage.location import Location
from dclust.tables.keys import Keys, are_same, as_type
from dclust.tables.labels import Ids
from dclust.tables.names import unique_name
from dclust.tables.opening import open_table
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of
from dclust.tables.table import Span, Table


def input_paths(summary: Mapping[str, Any]) -> list[Location]:
    """Those of a fit or a prediction, or the files of a night."""
    files = [each["path"] for each in summary.get("input_files", ())]
    return [Location.of(path) for path in summary.get("inputs", files)]


def with_input(labels: LabelFiles, summary: Mapping[str, Any], *, is_typed: bool) -> RowStream:
    """If the output `is_typed`, numbers in CSV become numbers."""
    paths = input_paths(summary)
    if not paths:
        raise InputError(
            f"{option('with_input')} needs a result that dclust fit, predict or run made from "
            "files. Join the labels to the rows yourself."
        )
    is_night = "job" in summary
    options = summary["job"]["input"] if is_night else summary["options"]
    reading = Reading(**{o.name: options[o.name] for o in declared(Reading) if o.name in options})
    snapshot = snapshot_of(paths)
    table = open_table(snapshot, reading)
    id_column = summary["id"] and table.schema[summary["id"]].name
    _note_any_change(snapshot, summary, has_ids=bool(id_column))

    pairing: _ById | _ByPosition
    if is_night:
        pairing = _ById(labels, Keys.of(table, id_column, reading))
    else:
        pairing = _ByPosition(labels, table, id_column)
    columns = InputColumns.of(table, reading, without=id_column, is_typed=is_typed)
    schema = labels.schema.remove_metadata()
    for field in columns.schema:
        schema = schema.append(field.with_name(unique_name(field.name, schema.names)))

    def parts() -> Iterator[pa.Table]:
        for span in table.spans(columns.row_bytes):
            yield pa.table([*pairing.labels_of(span).columns, *columns.read(span)], schema=schema)

    return RowStream(schema, table.rows, parts())


def _note_any_change(snapshot: Snapshot, summary: Mapping[str, Any], *, has_ids: bool) -> None:
    if "input_files" in summary:
        is_same = [each._asdict() for each in snapshot.versions] == summary["input_files"]
    else:
        is_same = signature_of(snapshot.versions) == summary.get("input_signature")
    if is_same:
        return
    if not has_ids:
        raise InputError(
            "The input may have changed since it was labelled, and has no ids by which to check "
            "that. Label it anew with dclust predict, and export that result."
        )
    logging.getLogger("dclust").warning(
        "The input may have changed since it was labelled. Its columns are as they are now."
    )


class _ByPosition:
    """The labels of a fit are in the order of its input."""

    def __init__(self, labels: LabelFiles, table: Table, id_column: str | None) -> None:
        if labels.rows != table.rows:
            raise _changed(f"it has {table.rows:,} rows, not {labels.rows:,}")
        self._ids = Ids(id_column, labels.schema.types[0])
        self._cursor = Cursor(labels.parts())

    def labels_of(self, span: Span) -> pa.Table:
        labels = self._cursor.take(span.rows)
        chunks = [chunk for run in self._ids.runs(span) for chunk in run.chunks]
        if not are_same(pa.chunked_array(chunks, self._ids.type), labels[0]):
            raise _changed("its ids are others, or in another order")
        return labels


class _ById:
    """Those of a night are not, and each order gets its customer's. They are held in memory."""

    def __init__(self, labels: LabelFiles, keys: Keys) -> None:
        self._keys = keys
        every = labels.read()
        self._labels = every.filter(every[0].is_valid()).combine_chunks()
        self._index = pd.Index(self._comparable(self._labels[0].combine_chunks()))
        if not self._index.is_unique:
            raise InputError("The run has ids that repeat, so its labels cannot be joined by them.")

    def labels_of(self, span: Span) -> pa.Table:
        ids = pa.concat_arrays([self._keys(b.columns[0]) for b in span.batches([self._keys.name])])
        found = self._index.get_indexer(self._comparable(ids))
        labels = self._labels.take(pa.array(found, mask=found < 0))
        kind = labels.schema.types[0]
        return labels.set_column(0, labels.schema.field(0), as_type(ids, kind))

    @staticmethod
    def _comparable(ids: pa.Array) -> Any:
        return as_type(ids, pa.string()).to_numpy(zero_copy_only=False)


def _changed(how: str) -> InputError:
    return InputError(
        f"The input has changed since it was labelled: {how}. Label it anew with dclust predict, "
        "and export that result."
    )
