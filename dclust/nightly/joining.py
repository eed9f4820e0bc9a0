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
    """`digest` is a sum of hashes of tonight's ids, segments and distances."""

    flows: Counter[Flow] = field(default_factory=Counter)
    revenue: Counter[Any] = field(default_factory=Counter)
    repeated: int = 0
    nameless: int = 0
    digest: int = 0

    def merge(self, other: "Joined") -> "Joined":
        revenue = self.revenue.copy()
        revenue.update(other.revenue)  # adding would drop a total below zero
        return Joined(
            self.flows + other.flows, revenue, self.repeated + other.repeated,
            self.nameless + other.nameless, (self.digest + other.digest) % 2**64,
        )  # fmt: skip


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
        before = (
            labels["previous_cluster"] if self.has_night_before else pa.nulls(len(labels), "i4")
        )
        ids = labels["id"].cast(self.id_type)
        columns = {
            output_name(name, _OWN_COLUMNS): ids,
            "cluster": labels["cluster"],
            "segment": pa.array(list(self.names.values()), pa.string()).take(indices),
            "previous_cluster": before,
            "distance": labels["distance"],
            "as_of": pa.repeat(self.as_of, len(labels)),
        }
        rest = [n for n in labels.column_names if n not in (*columns, "id", "key")]
        write_labels(self.folder / label_file(group), columns | {n: labels[n] for n in rest})


def groups_for(rows: int) -> int:
    return -(-rows // _GROUP_ROWS)


def join(
    tonight: Sequence[Location], earlier: Sequence[Location], keys: Keys, groups: int,
    publication: Publication | None = None,
) -> Joined:  # fmt: skip
    """Where the type of the ids has changed, they are compared as text."""
    same_type = not earlier or workable(_schema(earlier[0]).types[0]) == keys.type
    kind = keys.type if same_type else pa.string()
    senders = [
        tasks.task("labels", partial(_send, file, own, kind, groups))
        for files, own in ((tonight, keys), (earlier, None))
        for file in files
    ]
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
    ids = keys(table.column(0).combine_chunks())
    return table.set_column(0, "id", ids).append_column("key", as_type(ids, kind))


def _send(file: Location, keys: Keys | None, kind: pa.DataType, groups: int) -> dict[int, pa.Table]:
    """Without `keys`, the file is the earlier run's."""
    with file.open() as stream:
        reader = pq.ParquetFile(stream)
        wanted = None if keys else [reader.schema_arrow.names[0], "cluster"]
        table = reader.read(wanted, use_threads=False)
    if keys:
        table = _keyed(table, keys, kind)
    else:
        ids = as_type(table[0].combine_chunks(), kind)
        table = pa.table({"key": ids, "previous_cluster": table[1]}).drop_null()
    shares = shares_of(hashes(table["key"]), groups)
    return {group: table.take(members) for group, members in by_group(shares)}


def _join(
    empty: pa.Table, publication: Publication | None, group: int, parcels: list[pa.Table]
) -> Joined:
    labels = pa.concat_tables([empty, *(p for p in parcels if "id" in p.column_names)])
    labels = labels.sort_by("id")
    ids, clusters = labels["key"].combine_chunks(), labels["cluster"]
    before, flows = pa.nulls(len(labels), pa.int32()), Counter[Flow]()
    if old := [parcel for parcel in parcels if "id" not in parcel.column_names]:
        earlier = pa.concat_tables(old)
        before = earlier["previous_cluster"].take(pc.index_in(ids, earlier["key"].combine_chunks()))
        gone = earlier["previous_cluster"].filter(pc.invert(pc.is_in(earlier["key"], ids)))
        flows += _flows(gone, pa.nulls(len(gone), pa.int32()))
    flows += _flows(before, clusters)
    if publication:
        publication.write(group, labels.append_column("previous_cluster", before))
    revenue: dict[int, Fraction] = {}
    if "monetary" in labels.column_names:
        amounts, indices = np.asarray(labels["monetary"]), np.asarray(clusters)
        revenue = {cluster: exact_total(amounts[members]) for cluster, members in by_group(indices)}
    outcome = (hashes(ids) | np.uint64(1)) * (hashes(labels["distance"]) + hashes(clusters))
    repeated = len(ids) - ids.null_count - pc.count_distinct(ids).as_py()
    return Joined(flows, Counter(revenue), repeated, ids.null_count, int(outcome.sum()))


def _flows(before: Any, now: Any) -> Counter[Flow]:
    pairs = pa.table([before, now], ["before", "now"]).group_by(
        ["before", "now"], use_threads=False
    )
    counted = pairs.aggregate([([], "count_all")]).to_pylist()
    return Counter({(pair["before"], pair["now"]): pair["count_all"] for pair in counted})
