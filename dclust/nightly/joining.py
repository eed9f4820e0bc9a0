"""Join tonight's labels with an earlier run's, by id, and write the ones that are published."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.acero  # which `group_by` would first import inside a task
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dclust.engine import tasks
from dclust.engine.groups import by_group
from dclust.engine.shuffle import regrouped
from dclust.engine.sizing import group_count
from dclust.kernels.totals import exact_total
from dclust.results.stored import label_file
from dclust.storage.location import Location
from dclust.tables.arrays import workable
from dclust.tables.keys import Keys, as_type, hashes, shares_of
from dclust.tables.labels import Ids, write_labels
from dclust.tables.names import output_name

_OWN_COLUMNS = ("previous_cluster", "as_of", "recency", "frequency", "monetary")
Flow = tuple[int | None, int | None]
"""A customer's segment before and now. None is for one who is new, or gone."""


@dataclass(frozen=True)
class Joined:
    """What the join found: who went where, each segment's revenue, and the faulty ids.

    `digest` is a sum of hashes of tonight's ids, segments and distances. `parts` counts the files
    that they were dealt into.
    """

    flows: Counter[Flow] = field(default_factory=Counter)
    revenue: Counter[Any] = field(default_factory=Counter)
    repeated: int = 0
    nameless: int = 0
    digest: int = 0
    parts: int = 0

    def merge(self, other: "Joined") -> "Joined":
        revenue = self.revenue.copy()
        revenue.update(other.revenue)  # adding would drop a total below zero
        return Joined(
            flows=self.flows + other.flows,
            revenue=revenue,
            repeated=self.repeated + other.repeated,
            nameless=self.nameless + other.nameless,
            digest=(self.digest + other.digest) % 2**64,
            parts=self.parts + other.parts,
        )


@dataclass(frozen=True)
class Publication:
    """Where the joined labels go, and what is added to them."""

    folder: Location
    id_name: str
    id_type: pa.DataType
    names: Mapping[int, str]
    as_of: date
    has_night_before: bool

    def write(self, group: int, labels: pa.Table) -> None:
        name = Ids(self.id_name, self.id_type).name
        indices = pc.index_in(labels["cluster"], pa.array(self.names, pa.int32()))
        if self.has_night_before:
            before = labels["previous_cluster"]
        else:
            before = pa.nulls(len(labels), pa.int32())
        ids = labels["id"].cast(self.id_type)
        columns = {
            output_name(name, _OWN_COLUMNS): ids,
            "cluster": labels["cluster"],
            "segment": pa.array(list(self.names.values()), pa.string()).take(indices),
            "previous_cluster": before,
            "distance": labels["distance"],
            "as_of": pa.repeat(self.as_of, len(labels)),
        }
        done = {*columns, "id", "key"}
        columns |= {other: labels[other] for other in labels.column_names if other not in done}
        write_labels(self.folder / label_file(group), [pa.table(columns)])


def join(
    tonight: Sequence[Location],
    earlier: Sequence[Location],
    keys: Keys,
    publication: Publication | None = None,
) -> Joined:
    """Join two sets of label files. Ids whose type has changed are compared as text."""
    new, old = (tasks.map_in_shares("footers", _Stored.of, files) for files in (tonight, earlier))
    rows = sum(file.rows for file in new)
    groups = group_count(rows, sum(file.size for file in (*new, *old)) // rows)
    same_type = not old or workable(old[0].schema.types[0]) == keys.type
    kind = keys.type if same_type else pa.string()
    sends = [partial(_send_tonight, read, keys, kind, groups) for f in new for read in f.readers()]
    sends += [partial(_send_earlier, read, kind, groups) for f in old for read in f.readers()]
    senders = [tasks.task("labels", send) for send in sends]
    empty = _keyed(new[0].schema.empty_table(), keys, kind)
    jobs = [
        tasks.task("join", partial(_join, empty, publication, group), parcels)
        for group, parcels in enumerate(regrouped(senders, groups))
    ]
    joined: Joined = tasks.merge_results(jobs, "Joining")
    return joined


_Read = Callable[[Sequence[str] | None], pa.Table]
"""Gives some rows of a label file: the id and the columns of these names, or all columns."""


@dataclass(frozen=True)
class _Stored:
    """A file of labels, which takes `size` bytes in memory."""

    file: Location
    schema: pa.Schema
    rows: int
    row_groups: int
    size: int

    @classmethod
    def of(cls, file: Location) -> "_Stored":
        with file.open() as stream:
            reader = pq.ParquetFile(stream)
            footer = reader.metadata
            groups = map(footer.row_group, range(footer.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            return cls(file, reader.schema_arrow, footer.num_rows, footer.num_row_groups, size)

    def readers(self) -> list[_Read]:
        """One for each part of it that a task can hold."""
        parts = min(self.row_groups, group_count(self.rows, self.size // max(1, self.rows)))
        shares = np.array_split(np.arange(self.row_groups), max(1, parts))
        return [partial(self._read, share.tolist()) for share in shares]

    def _read(self, row_groups: list[int], names: Sequence[str] | None) -> pa.Table:
        columns = None if names is None else [self.schema.names[0], *names]
        with self.file.open() as stream:
            return pq.ParquetFile(stream).read_row_groups(row_groups, columns, use_threads=False)


def _keyed(table: pa.Table, keys: Callable[[Any], Any], kind: pa.DataType) -> pa.Table:
    """Labels with their `id` in one form, and a `key` of type `kind` to join by."""
    ids = keys(table.column(0).combine_chunks())
    return table.set_column(0, "id", ids).append_column("key", as_type(ids, kind))


def _send_tonight(read: _Read, keys: Keys, kind: pa.DataType, groups: int) -> dict[int, pa.Table]:
    return _parcels(_keyed(read(None), keys, kind), groups)


def _send_earlier(read: _Read, kind: pa.DataType, groups: int) -> dict[int, pa.Table]:
    table = read(["cluster"])
    ids = as_type(table[0].combine_chunks(), kind)
    return _parcels(pa.table({"key": ids, "previous_cluster": table[1]}).drop_null(), groups)


def _parcels(table: pa.Table, groups: int) -> dict[int, pa.Table]:
    shares = shares_of(hashes(table["key"]), groups)
    return {group: table.take(members) for group, members in by_group(shares)}


def _join(
    empty: pa.Table, publication: Publication | None, group: int, parcels: list[pa.Table]
) -> Joined:
    """Join one group. Of its parcels, only tonight's have a column `id`."""
    new = [parcel for parcel in parcels if "id" in parcel.column_names]
    old = [parcel for parcel in parcels if "id" not in parcel.column_names]
    labels = pa.concat_tables([empty, *new]).combine_chunks().sort_by("id")
    ids = labels["key"].combine_chunks()
    clusters = labels["cluster"]
    before = pa.nulls(len(labels), pa.int32())
    flows: Counter[Flow] = Counter()
    if old:
        earlier = pa.concat_tables(old)
        before, gone = _matched(ids, earlier)
        flows += flows_of(gone, pa.nulls(len(gone), pa.int32()))
    flows += flows_of(before, clusters)
    if publication:
        publication.write(group, labels.append_column("previous_cluster", before))
    outcome = (hashes(ids) | np.uint64(1)) * (hashes(labels["distance"]) + hashes(clusters))
    return Joined(
        flows=flows,
        revenue=Counter(_revenue(labels)),
        repeated=pc.sum(pc.equal(ids[1:], ids[:-1])).as_py() or 0,
        nameless=ids.null_count,
        digest=int(outcome.sum()),
        parts=1,
    )


def _matched(ids: pa.Array, earlier: pa.Table) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """The earlier cluster of each id, and those of the earlier rows whose id has gone."""
    clusters = earlier["previous_cluster"]
    keys = earlier["key"].combine_chunks()
    found = pc.index_in(ids, keys)
    is_gone = np.ones(len(keys), bool)
    is_gone[np.asarray(found.drop_null())] = False
    # Of an id that was there twice, only the first row has been found.
    unfound = np.flatnonzero(is_gone)
    doubtful = keys.take(unfound)
    stayed = pc.is_in(doubtful, ids.filter(pc.is_in(ids, doubtful)))
    return clusters.take(found), clusters.take(unfound[~np.asarray(stayed)])


def _revenue(labels: pa.Table) -> dict[int, Fraction]:
    if "monetary" not in labels.column_names:
        return {}
    amounts = np.asarray(labels["monetary"])
    clusters = np.asarray(labels["cluster"])
    return {cluster: exact_total(amounts[members]) for cluster, members in by_group(clusters)}


def flows_of(before: Any, now: Any) -> Counter[Flow]:
    pairs = pa.table({"before": before, "now": now})
    grouped = pairs.group_by(["before", "now"], use_threads=False)
    counted = grouped.aggregate([([], "count_all")]).to_pylist()
    return Counter({(pair["before"], pair["now"]): pair["count_all"] for pair in counted})
