"""Tell which files are CSV, and find the dialect and the rows of each."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dclust.engine.tasks import map_by_part, map_in_shares
from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.spelling import option, spelled
from dclust.tables.sources.csv_file import CsvFragment
from dclust.tables.sources.listing import InputFile
from dclust.tables.sources.stash import Stash
from dclust.tables.sources.total_row import refuse_totals

_COMPRESSED = r"(\.(gz|bz2|xz|zst|zip))?"
_SURELY_CSV = re.compile(rf".*\.(csv|tsv|tab){_COMPRESSED}", re.IGNORECASE)
_MAYBE_CSV = re.compile(
    rf".*\.(txt|dat|data){_COMPRESSED}|[^.]*\d[^.]*{_COMPRESSED}", re.IGNORECASE
)


def open_csv(files: Sequence[InputFile], reading: Reading) -> list[CsvFragment]:
    own = [file for file in files if file.named] + _likeliest([f for f in files if not f.named])
    if not own:
        return []
    from dclust.tables.sources import csv_sniffing

    inspect = partial(csv_sniffing.inspect, options=reading, sniffed={})
    stash = Stash.new()
    stash.open_on_workers()
    sniffed = map_in_shares("sniff", inspect, own)
    fragments = _counted([replace(fragment, stash=stash) for fragment in sniffed])
    _check_headers(fragments)
    if not reading.encoding:
        _tell_of_encodings(fragments)
    refuse_totals(fragments, reading.nulls)
    return fragments


def _likeliest(found: Sequence[InputFile]) -> list[InputFile]:
    filled = [file for file in found if file.location.fs.size(file.location.path)]
    for pattern in (_SURELY_CSV, _MAYBE_CSV):
        if likely := [file for file in filled if pattern.fullmatch(file.location.name)]:
            return likely
    return []


def _counted(fragments: Sequence[CsvFragment]) -> list[CsvFragment]:
    """One that was cut inside a quoted cell is counted again, from end to end."""
    groups = [max(1, fragment.chunks) for fragment in fragments]
    counts = map_by_part("count", CsvFragment.count, fragments, groups)
    done = []
    cut_badly = []
    for fragment, own in zip(fragments, counts, strict=True):
        if counted := fragment.counted(own):
            done.append(counted)
        else:
            cut_badly.append(replace(fragment, chunks=0))
    return done + _counted(cut_badly) if cut_badly else done


def _tell_of_encodings(fragments: Sequence[CsvFragment]) -> None:
    """Any bytes pass for Windows-1252, so only the user can tell whether that is right."""
    names: dict[str, list[str]] = {}
    for fragment in fragments:
        if not fragment.dialect.encoding.startswith("utf-8"):
            names.setdefault(fragment.dialect.encoding, []).append(fragment.name)
    for encoding, (first, *others) in names.items():
        logging.getLogger("dclust").warning(
            "%s%s is not UTF-8, and is read as %s. If its text comes out wrong, give %s.",
            first,
            f", like {len(others):,} more," if others else "",
            "Windows-1252" if encoding == "cp1252" else encoding.upper(),
            spelled(option("encoding")),
        )


def _check_headers(fragments: Sequence[CsvFragment]) -> None:
    bare = [fragment.name for fragment in fragments if not fragment.dialect.has_header]
    if not bare:
        return
    header = option("header", True)
    if len(bare) < len(fragments):
        raise InputError(f"{bare[0]} seems to have no header, but other files have. Give {header}.")
    logging.getLogger("dclust").info(
        "Found no header in %s; %s says it has one.", bare[0], spelled(header)
    )
