"""The files of one run in a store: write tonight's, and read what is needed of earlier ones."""

import io
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from dclust.nightly.candidate import Guide
from dclust.nightly.gates import Night
from dclust.nightly.joining import Flow
from dclust.nightly.store import damaged
from dclust.nightly.summary import NightFacts
from dclust.results.model import TableModel
from dclust.results.model_file import load
from dclust.results.stored import LABELS, SUMMARY_FILE
from dclust.storage.location import Location
from dclust.tables.inference.precedent import Precedent


class StoredRun:
    def __init__(self, location: Location) -> None:
        self._location = location

    @cached_property
    def facts(self) -> NightFacts:
        file = self._location / SUMMARY_FILE
        try:
            return NightFacts.model_validate(file.read_json())
        except ValueError as error:
            raise damaged(file, error) from None

    @cached_property
    def _model(self) -> TableModel:
        return load(self._location)

    def as_guide(self, *, is_night_before: bool) -> Guide:
        return Guide(
            model=self._model,
            definition=self.facts.definition,
            labels=[self._location / name for name in self.facts.files if name.startswith(LABELS)],
            is_night_before=is_night_before,
        )

    def as_precedent(self, nulls: Sequence[str]) -> Precedent:
        return Precedent.of(self._model.preparation, self.facts.columns, nulls)

    def as_night(self) -> Night:
        days = self.table("days")
        return Night(self.facts, None if days is None else days.set_index("day"))

    def table(self, name: str) -> pd.DataFrame | None:
        file = self._location / f"{name}.parquet"
        return pd.read_parquet(io.BytesIO(file.read_bytes())) if file.exists() else None


def write_tables(
    location: Location, flows: Counter[Flow], drift: pd.DataFrame, days: pd.DataFrame | None
) -> list[str]:
    """Returns the names of their files."""
    lines = [(before, now, customers) for (before, now), customers in flows.items()]
    migration = pd.DataFrame(lines, columns=["previous_cluster", "cluster", "customers"])
    tables = {
        "migration.parquet": migration.astype("Int64").sort_values(["previous_cluster", "cluster"]),
        "drift.parquet": drift,
    }
    if days is not None:
        tables["days.parquet"] = days.reset_index()
    for name, table in tables.items():
        with (location / name).writing() as stream:
            table.to_parquet(stream, index=False)
    return list(tables)
