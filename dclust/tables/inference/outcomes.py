"""The columns that were left out as outcomes, as features that can be profiled."""

from contextlib import suppress
from dataclasses import replace

from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.tables.features import Feature
from dclust.tables.inference.evidence import gather
from dclust.tables.inference.judging import Judge
from dclust.tables.inference.reasons import OUTCOME
from dclust.tables.inference.roles import Roles
from dclust.tables.table import Table

_MOST = 5


def outcomes_of(table: Table, roles: Roles, options: Reading) -> list[Feature]:
    """Those that are numbers or categories. One that cannot be read must not stop a fit."""
    names = [name for name, why in roles.left_out.items() if why == OUTCOME][:_MOST]
    evidence = gather(table, names, options)
    judge = replace(Judge.of(table, evidence.values(), options), takes_text=True)
    outcomes = []
    for name in names:
        with suppress(InputError):
            verdict = judge.feature(table.schema[name], evidence[name], named=False)
            if isinstance(verdict, Feature) and verdict.kind in ("number", "category"):
                outcomes.append(verdict)
    return outcomes
