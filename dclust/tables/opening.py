"""Open a snapshot of an input as one table, filtered."""

from collections.abc import Iterator, Sequence
from functools import cache

import pyarrow as pa

from dclust.engine.tasks import map_by_part
from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.spelling import option
from dclust.tables.filters import Filter
from dclust.tables.names import Names
from dclust.tables.sources.base import Fragment, Partition, Snapshot
from dclust.tables.table import Table
from dclust.tables.view import FragmentView


def open_table(snapshot: Snapshot, reading: Reading) -> Table:
    filters = _Filters([Filter.parse(condition, reading) for condition in reading.filters])
    fragments, ruled_out = snapshot.open(reading, filters.may_pass)
    if not fragments:
        raise _no_match(reading)
    views = [FragmentView(each, each.group_rows, filters.left_for(each)) for each in fragments]
    table = Table.of(views, ruled_out)
    if not any(view.filters for view in views):
        return table

    for rule in filters.rules:
        table.schema.names.require(rule.column)
    table.expect_rereading()
    groups = [len(view.group_rows) if view.filters else 0 for view in views]
    counts = map_by_part("count", FragmentView.count, views, groups)
    views = [
        view.counted(own) if view.filters else view for view, own in zip(views, counts, strict=True)
    ]
    if not any(view.rows for view in views):
        raise _no_match(reading)
    return Table.of(views, ruled_out)


class _Filters:
    """A partition's values settle some filters for all its rows. Many fragments share one."""

    def __init__(self, rules: Sequence[Filter]) -> None:
        self.rules = rules
        self._verdict = cache(self._verdict_on)

    def may_pass(self, partition: Partition) -> bool:
        return False not in self._verdicts(partition)

    def left_for(self, fragment: Fragment) -> tuple[Filter, ...]:
        """Those that its rows must be tested against."""
        if not self.rules:
            return ()
        pairs = zip(self.rules, self._verdicts(fragment.partition), strict=True)
        return tuple(rule for rule, verdict in pairs if verdict is not True)

    def _verdicts(self, partition: Partition) -> Iterator[bool | None]:
        """None where the partition has no value, so that rows without one can be counted."""
        names = Names(partition)
        for rule in self.rules:
            name = names.find(rule.column)
            yield self._verdict(rule, None if name is None else partition[name])

    @staticmethod
    def _verdict_on(rule: Filter, value: str | None) -> bool | None:
        return rule.verdicts(pa.array([value]))[0].as_py()


def _no_match(reading: Reading) -> InputError:
    conditions = " and ".join(option("filters", condition) for condition in reading.filters)
    return InputError(f"No row passes {conditions}.")
