"""A model's rules as one SELECT, with one CASE that people can read and change."""

import re
from collections.abc import Sequence

from dclust.errors import InputError
from dclust.limits import MOST_EXPLAINED_CLUSTERS
from dclust.methods.models import NOISE
from dclust.results.model import TableModel
from dclust.results.rules import Condition, RuleBook
from dclust.sql.dialects import SqlDialect
from dclust.tables.features import locate_column
from dclust.tables.names import unique_name

_LONGEST_ALIAS = 40


class RuleQuery:
    """An inner SELECT cleans the columns that are tested, so that the CASE need not."""

    def __init__(self, model: TableModel, sql: SqlDialect, taken: Sequence[str]) -> None:
        """The names of the cleaned columns differ from those that are `taken`."""
        self._model = model
        self._sql = sql
        self.book = _book_of(model)
        self._aliases: dict[str, str] = {}
        for case in self.book.cases:
            for condition in case.conditions:
                self._name(condition, taken)

    @property
    def cleaned(self) -> list[str]:
        """The columns of the inner SELECT."""
        return [f"{value} AS {self._sql.quoted(name)}" for value, name in self._aliases.items()]

    @property
    def label(self) -> str:
        """The cluster's id, from those columns."""
        *cases, last = self.book.cases
        if not cases:
            return str(self._id(last.label))
        lines = [
            f"WHEN {' AND '.join(map(self._test, case.conditions))} THEN {self._id(case.label)}"
            for case in cases
        ]
        return "\n    ".join(["CASE", *lines, f"ELSE {self._id(last.label)}"]) + "\n  END"

    def _name(self, condition: Condition, taken: Sequence[str]) -> None:
        feature, index = locate_column(self._model.preparation.features, condition.column)
        operand = feature.operand(self._sql, index)
        if operand not in self._aliases:
            name = feature.operand_name(index)
            self._aliases[operand] = _alias(name, [*taken, *self._aliases.values()])

    def _test(self, condition: Condition) -> str:
        feature, index = locate_column(self._model.preparation.features, condition.column)
        alias = self._sql.quoted(self._aliases[feature.operand(self._sql, index)])
        return feature.test_in_sql(self._sql, alias, index, condition.threshold, condition.is_above)

    def _id(self, label: int) -> int:
        return NOISE if label == NOISE else self._model.cluster_ids[label]


def _alias(name: str, taken: Sequence[str]) -> str:
    """Short and plain, since engines cut long names, and refuse some letters in new ones."""
    plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:_LONGEST_ALIAS]
    return unique_name(plain if plain[:1].isalpha() else f"x{plain}", taken)


def _book_of(model: TableModel) -> RuleBook:
    if model.rules:
        return model.rules
    if model.clusters.k > MOST_EXPLAINED_CLUSTERS:
        raise InputError(
            f"Rules are made for up to {MOST_EXPLAINED_CLUSTERS} clusters, and this model has "
            f"{model.clusters.k:,}."
        )
    raise InputError(
        "This model has no rules: it is of Spark ML vectors, or comes from a stream, an estimator "
        "or dclust 0.1. To get some, fit a table with dclust fit."
    )
