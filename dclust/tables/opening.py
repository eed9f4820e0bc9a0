"""Open the files of an input as one table."""

import logging
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from dclust.engine.cluster import require_shared
from dclust.engine.tasks import map_in_shares
from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.spelling import option, spelled
from dclust.tables.filters import Filter
from dclust.tables.names import Names
from dclust.tables.sources.csv_file import CsvSource
from dclust.tables.sources.listing import InputFile, report_left_out
from dclust.tables.sources.parquet import ParquetSource
from dclust.tables.sources.total_row import refuse_totals
from dclust.tables.table import Table
from dclust.tables.view import FileView, Source, partition_of

_COMPRESSED = r"(\.(gz|bz2|xz|zst|zip))?"
_SURELY_CSV = re.compile(rf".*\.(csv|tsv|tab){_COMPRESSED}", re.IGNORECASE)
_MAYBE_CSV = re.compile(
    rf".*\.(txt|dat|data){_COMPRESSED}|[^.]*\d[^.]*{_COMPRESSED}", re.IGNORECASE
)


def open_table(files: Sequence[InputFile], options: Reading) -> Table:
    require_shared(files[0].location)
    filters = [Filter.parse(condition, options) for condition in options.filters]
    undecided = {
        file: rules for file in files if (rules := _beyond_folders(file, filters)) is not None
    }
    conditions = " and ".join(option("filters", condition) for condition in options.filters)
    no_match = InputError(f"No row passes {conditions}.")
    if not undecided:
        raise no_match
    sources = _sources(list(undecided), options)
    views = [FileView(source, source.group_rows, undecided[source.file]) for source in sources]
    ruled_out = len(files) - len(undecided)
    table = Table.of(views, ruled_out)
    refuse_totals([source for source in sources if isinstance(source, CsvSource)], options.nulls)
    if not any(view.filters for view in views):
        return table
    for rule in filters:
        table.schema[rule.column]
    filtered = [view for view in views if view.filters]
    counts = _by_group(filtered, [len(view.group_rows) for view in filtered], FileView.count)
    counted = {view.file: view.counted(rows) for view, rows in zip(filtered, counts, strict=True)}
    views = [counted.get(view.file, view) for view in views]
    if not any(any(view.group_rows) for view in views):
        raise no_match
    return Table.of(views, ruled_out)


def _beyond_folders(file: InputFile, filters: Sequence[Filter]) -> tuple[Filter, ...] | None:
    """The filters that the file's folders do not settle, or None if they rule it out."""
    partition, rest = partition_of(file) if filters else {}, []
    for rule in filters:
        name = Names(partition).find(rule.column)
        value = None if name is None else partition[name]
        verdict = rule.verdicts(pa.array([value]))[0].as_py()
        if verdict is None:  # no folder has a value, so rows without one can be counted
            rest.append(rule)
        elif not verdict:
            return None
    return tuple(rest)


def _sources(files: Sequence[InputFile], options: Reading) -> list[Source]:
    """Files that the user named are all data. Of those found, only the likeliest kind is."""
    parquet = dict(zip(files, map_in_shares("inspect", ParquetSource.inspect, files), strict=True))
    text = [file for file in files if not parquet[file] and file.named]
    if not any(source and not file.named for file, source in parquet.items()):
        found = [
            file for file in files if not file.named and file.location.fs.size(file.location.path)
        ]
        for pattern in (_SURELY_CSV, _MAYBE_CSV):
            if likely := [file for file in found if pattern.fullmatch(file.location.name)]:
                text += likely
                break
    sources = parquet | {source.file: source for source in _text_sources(text, options)}
    skipped = [file for file in files if not sources[file]]
    if len(skipped) == len(files):
        raise InputError(f"The input has no Parquet or CSV files; {skipped[0]} is neither.")
    report_left_out(skipped, "empty or of another kind")
    return [source for source in sources.values() if source]


def _text_sources(files: Sequence[InputFile], options: Reading) -> list[CsvSource]:
    if not files:
        return []
    from dclust.tables.sources import csv_sniffing

    done: list[CsvSource] = []
    sources = map_in_shares("sniff", partial(csv_sniffing.inspect, options=options), files)
    while sources:
        counts = _by_group(sources, [max(1, source.chunks) for source in sources], CsvSource.count)
        counted = [source.counted(rows) for source, rows in zip(sources, counts, strict=True)]
        done += filter(None, counted)
        sources = [replace(s, chunks=0) for s, ok in zip(sources, counted, strict=True) if not ok]
    bare = [source.file for source in done if not source.dialect.has_header]
    if bare and len(bare) < len(done):
        raise InputError(
            f"{bare[0]} seems to have no header, but other files have. "
            f"Give {option('header', True)}."
        )
    if bare:
        logging.getLogger("dclust").info(
            "Found no header in %s; %s says it has one.", bare[0], spelled(option("header", True))
        )
    return done


def _by_group(
    items: Sequence[Any], groups: Sequence[int], function: Callable[[Any, int], Any]
) -> list[list[Any]]:
    calls = [
        partial(function, item, g) for item, n in zip(items, groups, strict=True) for g in range(n)
    ]
    results = iter(map_in_shares("count", operator.call, calls))
    return [list(islice(results, count)) for count in groups]
