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
from dclust.kernels.totals import exact_total
from dclust.results.stored import label_file
from dclust.storage.location import Location
from dclust.storage.retry import retried
from dclust.tables.arrays import workable
from dclust.tables.keys import Keys, as_type, hashes, shares_of
from dclust.tables.labels import Ids, write_labels
from dclust.tables.names import output_name

_GROUP_ROWS = 1_000_000
_OWN_COLUMNS = ("previous_cluster", "as_of", "recency", "frequency", "monetary")
Flow = tuple[int | None, int | None]
"""A customer's segment before and now. None is for one who is new, or gone."""


@dataclass(frozen=True)
class Joined:
    """What the join found: who went where, each segment's revenue, and the faulty ids.

    `digest` is a sum of hashes of tonight's ids, segments and distances.
    """

    flows: Counter[Flow] = field(default_factory=Counter)
    revenue: Counter[Any] = field(default_factory=Counter)
    repeated: int = 0
    nameless: int = 0
    digest: int = 0

    def merge(self, other: "Joined") -> "Joined":
        revenue = self.revenue.copy()
        revenue.update(other.revenue)  # adding would drop a total below zero
        return Joined(
            flows=self.flows + other.flows,
            revenue=revenue,
            repeated=self.repeated + other.repeated,
            nameless=self.nameless + other.nameless,
            digest=(self.digest + other.digest) % 2**64,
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


def groups_for(rows: int) -> int:
    return -(-rows // _GROUP_ROWS)


def join(
    tonight: Sequence[Location],
    earlier: Sequence[Location],
    keys: Keys,
    groups: int,
    publication: Publication | None = None,
) -> Joined:
    """Join two sets of label files. Ids whose type has changed are compared as text."""
    same_type = not earlier or workable(_schema(earlier[0]).types[0]) == keys.type
    kind = keys.type if same_type else pa.string()
    sends = [partial(_send_tonight, file, keys, kind, groups) for file in tonight]
    sends += [partial(_send_earlier, file, kind, groups) for file in earlier]
    senders = [tasks.task("labels", send) for send in sends]
    empty = _keyed(_schema(tonight[0]).empty_table(), keys, kind)
    jobs = [
        tasks.task("join", partial(_join, empty, publication, group), parcels)
        for group, parcels in enumerate(regrouped(senders, groups))
    ]
    joined: Joined = tasks.merge_results(jobs, "Joining")
    return joined


@retried
def _schema(file: Location) -> pa.Schema:
    with file.open() as stream:
        return pq.read_schema(stream)


def _keyed(table: pa.Table, keys: Callable[[Any], Any], kind: pa.DataType) -> pa.Table:
    """Labels with their `id` in one form, and a `key` of type `kind` to join by."""
    ids = keys(table.column(0).combine_chunks())
    return table.set_column(0, "id", ids).append_column("key", as_type(ids, kind))


def _send_tonight(
    file: Location, keys: Keys, kind: pa.DataType, groups: int
) -> dict[int, pa.Table]:
    with file.open() as stream:
        table = pq.ParquetFile(stream).read(use_threads=False)
    table = _keyed(table, keys, kind)
    return _parcels(table, groups)


def _send_earlier(file: Location, kind: pa.DataType, groups: int) -> dict[int, pa.Table]:
    with file.open() as stream:
        reader = pq.ParquetFile(stream)
        table = reader.read([reader.schema_arrow.names[0], "cluster"], use_threads=False)
    ids = as_type(table[0].combine_chunks(), kind)
    table = pa.table({"key": ids, "previous_cluster": table[1]}).drop_null()
    return _parcels(table, groups)


def _parcels(table: pa.Table, groups: int) -> dict[int, pa.Table]:
    shares = shares_of(hashes(table["key"]), groups)
    return {group: table.take(members) for group, members in by_group(shares)}


def _join(
    empty: pa.Table, publication: Publication | None, group: int, parcels: list[pa.Table]
) -> Joined:
    """Join one group. Of its parcels, only tonight's have a column `id`."""
    new = [parcel for parcel in parcels if "id" in parcel.column_names]
    old = [parcel for parcel in parcels if "id" not in parcel.column_names]
    labels = pa.concat_tables([empty, *new]).sort_by("id")
    ids = labels["key"].combine_chunks()
    clusters = labels["cluster"]
    before = pa.nulls(len(labels), pa.int32())
    flows: Counter[Flow] = Counter()
    if old:
        earlier = pa.concat_tables(old)
        before = earlier["previous_cluster"].take(pc.index_in(ids, earlier["key"].combine_chunks()))
        gone = earlier["previous_cluster"].filter(pc.invert(pc.is_in(earlier["key"], ids)))
        flows += _flows(gone, pa.nulls(len(gone), pa.int32()))
    flows += _flows(before, clusters)
    if publication:
        publication.write(group, labels.append_column("previous_cluster", before))
    outcome = (hashes(ids) | np.uint64(1)) * (hashes(labels["distance"]) + hashes(clusters))
    return Joined(
        flows=flows,
        revenue=Counter(_revenue(labels)),
        repeated=len(ids) - ids.null_count - pc.count_distinct(ids).as_py(),
        nameless=ids.null_count,
        digest=int(outcome.sum()),
    )


def _revenue(labels: pa.Table) -> dict[int, Fraction]:
    if "monetary" not in labels.column_names:
        return {}
    amounts = np.asarray(labels["monetary"])
    clusters = np.asarray(labels["cluster"])
    return {cluster: exact_total(amounts[members]) for cluster, members in by_group(clusters)}


def _flows(before: Any, now: Any) -> Counter[Flow]:
    pairs = pa.table({"before": before, "now": now})
    grouped = pairs.group_by(["before", "now"], use_threads=False)
    counted = grouped.aggregate([([], "count_all")]).to_pylist()
    return Counter({(pair["before"], pair["now"]): pair["count_all"] for pair in counted})
