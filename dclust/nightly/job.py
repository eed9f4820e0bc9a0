"""The job file of a nightly run."""

import glob
import os
import tomllib
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, ValidationError

from dclust.errors import InputError
from dclust.methods.choosing_k.ranges import parse_k
from dclust.nightly.job_tables import JobTable, Texts, in_words, with_options
from dclust.options.spec import Form, declared
from dclust.options.table import DEFAULTS_OF_FORMAT_1, ColumnChoice, Profiling, Reading, Recipe
from dclust.spelling import Spelling, option
from dclust.storage.location import Location, PathLike

_INPUT_OPTIONS = (*declared(ColumnChoice), *declared(Profiling), *declared(Reading))
_ALWAYS_SIGNED = {
    *("id", "columns", "exclude", "weight", "filters", "delimiter", "quote", "decimal", "nulls"),
    *("header", "skip_lines", "encoding", "date_format", "scale", "missing", "log", "clip", "pca"),
    "text",
}
"""Runs are signed with these, whatever their values. `text` tells them from those of 0.1.0.

To add one would refit every store.
"""

Share = Annotated[float, Field(ge=0, le=1)]


def _only_false(value: object) -> object:
    if value is not False:
        raise ValueError("Give a number, or false")
    return value


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Off = Annotated[Literal[False], BeforeValidator(_only_false)]
"""By itself `Literal[False]` would take 0 too, since the two are equal in Python."""
Days = Annotated[int, BeforeValidator(_whole), Field(ge=0)]


@with_options(ColumnChoice, Profiling, Reading)
class Input(JobTable):
    path: Annotated[Texts, Field(min_length=1)]
    id: str


class Rfm(JobTable):
    date: str
    amount: Annotated[Texts, Field(min_length=1)]
    order: str | None = None
    window_days: Annotated[int, Field(ge=1, le=100_000)] | None = None
    timezone: str = "UTC"


@with_options(Recipe)
class ModelTable(JobTable):
    k: int | str = "auto"
    policy: Literal["step", "frozen", "refit"] = "step"
    challenger_margin: Annotated[float, Field(ge=0)] = 0.03
    adopt_challenger: bool = False
    seed: Annotated[int, Field(ge=0)] = 0
    effort: Annotated[float, Field(ge=0, le=10_000)] = 1.0


class Gates(JobTable):
    """`false` turns a gate off, and 0 makes it as strict as can be."""

    moved: Share | Off = 0.1
    customer_drop: Share | Off = 0.01
    gone: Share | Off = 0.1
    unique_ids: bool = True
    null_jump: Share | Off = 0.05
    day_change: Annotated[float, Field(ge=0)] | Off = 0.05
    day_factor: Annotated[float, Field(gt=1)] | Off = 4.0
    duplicates: Share | Off = 0.25
    max_age_days: Days | Off = 14


class Output(JobTable):
    store: str
    keep: Annotated[int, Field(ge=1)] | None = None
    examples: bool = True
    other_columns: bool = True


class Job(JobTable):
    input: Input
    rfm: Rfm | None = None
    model: ModelTable = ModelTable()
    names: dict[str, Annotated[str, Field(min_length=1)]] = {}
    gates: Gates = Gates()
    output: Output

    def options(self) -> tuple[ColumnChoice, Recipe, Reading]:
        return ColumnChoice.of(self.input), Recipe.of(self.model), Reading.of(self.input)

    def definition(self) -> dict[str, Any]:
        """What the segments are made of. A change to it asks for a refit."""
        choosing = {each.name for each in _INPUT_OPTIONS if each.option.chooses_data}
        preparing = {each.name for each in declared(Recipe)}
        parts = self.model_dump(
            include={"input": choosing, "rfm": True, "model": {"k", *preparing}}
        )
        return self._signed(parts)

    def signed_settings(self) -> dict[str, Any]:
        """All that a night's outcome depends on, but for its input."""
        parts = self.model_dump(exclude={"input": {"path"}, "gates": True, "output": True})
        return self._signed(parts)

    def continuing(self, stored: Mapping[str, Any]) -> "Job":
        """This job, with the defaults of 0.1.0 if that gives the `stored` definition."""
        given = self.model_dump(exclude_unset=True)
        given["input"] = {"text": DEFAULTS_OF_FORMAT_1["text"]} | given["input"]
        given["model"] = {"scale": DEFAULTS_OF_FORMAT_1["scale"]} | given.get("model", {})
        earlier = _JobOfFormat1.model_validate(given)
        return earlier if earlier.definition() == stored else self

    def _signed(self, tables: dict[str, Any]) -> dict[str, Any]:
        """Without any later option that has its default, so that an upgrade changes no night."""
        for table, options in (("input", _INPUT_OPTIONS), ("model", declared(Recipe))):
            for each in options:
                value = tables[table].get(each.name)
                if each.name not in _ALWAYS_SIGNED and each.tidied(value) == each.default:
                    tables[table].pop(each.name, None)
        return tables

    @property
    def fixed_options(self) -> list[str]:
        """Those that it may not give: with `[rfm]`, any that name a column to cluster on."""
        options = (*declared(ColumnChoice), *declared(Profiling), *declared(Recipe))
        naming = [each.name for each in options if each.option.form is Form.COLUMNS]
        return [*naming, "weight", "text", "value"] if self.rfm else []


class _JobOfFormat1(Job):
    """That of a store that 0.1.0 began, whose runs were signed without `text`."""

    def _signed(self, tables: dict[str, Any]) -> dict[str, Any]:
        if not self.input.model_dump()["text"]:
            del tables["input"]["text"]
        return super()._signed(tables)


def job_spelling(caller: Spelling, lacking: Collection[str] = ()) -> Spelling:
    """Options that the job file has are called by their keys, and the others as by its `caller`."""
    tables = dict.fromkeys(Input.model_fields, "input")
    tables |= dict.fromkeys(ModelTable.model_fields, "model")

    def words(name: str, value: str) -> str:
        if name not in tables:
            return caller.words(name, value)
        key = f"{tables[name]}.{name}"
        if value in ("True", "False"):
            value = value.lower()
        return f"{key} = {value}" if value else key

    return Spelling({*caller.options, *tables} - set(lacking), words)


def read_job(path: PathLike | Location) -> tuple[Job, list[Location], Location]:
    """The job, its inputs and its store."""
    file = Location.of(path)
    if not file.exists() or file.is_folder():
        raise InputError(f"There is no job file {file}.")
    try:
        job = Job.model_validate(tomllib.loads(file.read_bytes().decode("utf-8-sig")))
        _check(job)
    except ValidationError as error:
        raise InputError(f"{file}: {in_words(error, Job)}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from None
    except InputError as error:
        raise InputError(f"{file}: {error.marked}") from None
    inputs = [_beside(file, given) for given in job.input.path]
    return job, inputs, _beside(file, job.output.store)


def _check(job: Job) -> None:
    job.options()
    parse_k(job.model.k)
    for key in job.names:
        if not (key.isascii() and key.isdigit() and str(int(key)) == key):
            raise InputError(f'names.{key} is not a segment id. Write, say, 3 = "Champions".')
    if job.rfm:
        given = job.input.model_dump(exclude_defaults=True) | job.model.model_dump()
        for key in job.fixed_options:
            if key in given and given[key] != []:
                raise InputError(f"{option(key)} has no use with [rfm], whose features are fixed.")
        try:
            ZoneInfo(job.rfm.timezone)
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"rfm.timezone {job.rfm.timezone!r} is not like Europe/Paris."
            ) from None


def _beside(file: Location, path: str) -> Location:
    """Where a path in the job file leads. A relative one starts from that file's folder."""
    if "://" in path or os.path.isabs(os.path.expanduser(path)):
        return Location.of(path)
    location = Location(file.fs, os.path.normpath((file.parent / path).path))
    if glob.has_magic(path) and not location.exists():  # the job's own folder is no pattern
        pattern = os.path.join(glob.escape(file.parent.path), path)
        return Location(file.fs, os.path.normpath(pattern))
    return location
