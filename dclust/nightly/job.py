"""The job file of a nightly run."""

import glob
import os
import tomllib
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dclust.errors import InputError
from dclust.methods.choosing_k.by_kmeans import parse_k
from dclust.storage.location import Location, PathLike
from dclust.tables.options import ColumnChoice, Reading, Recipe, sort_options

Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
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


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Input(_Table):
    path: Annotated[Texts, Field(min_length=1)]
    id: str
    columns: Texts = []
    exclude: Texts = []
    weight: str | None = None
    filters: Texts = []
    delimiter: str | None = None
    quote: str | None = None
    decimal: str | None = None
    nulls: Texts = []
    header: bool | None = None
    skip_lines: int | None = None
    encoding: str | None = None
    date_format: str | None = None


class Rfm(_Table):
    date: str
    amount: Annotated[Texts, Field(min_length=1)]
    order: str | None = None
    window_days: Annotated[int, Field(ge=1, le=100_000)] | None = None
    timezone: str = "UTC"


class ModelTable(_Table):
    k: int | str = "auto"
    policy: Literal["step", "frozen", "refit"] = "step"
    challenger_margin: Annotated[float, Field(ge=0)] = 0.03
    adopt_challenger: bool = False
    seed: Annotated[int, Field(ge=0)] = 0
    effort: Annotated[float, Field(ge=0, le=10_000)] = 1.0
    scale: str = Recipe.scale
    missing: str = Recipe.missing
    log: Texts = []
    clip: float | None = None
    pca: float | None = None


class Gates(_Table):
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


class Output(_Table):
    store: str
    keep: Annotated[int, Field(ge=1)] | None = None


class Job(_Table):
    input: Input
    rfm: Rfm | None = None
    model: ModelTable = ModelTable()
    names: dict[str, Annotated[str, Field(min_length=1)]] = {}
    gates: Gates = Gates()
    output: Output

    def options(self) -> tuple[ColumnChoice, Recipe, Reading]:
        given = self.input.model_dump(exclude={"path"})
        given |= self.model.model_dump(include={"scale", "missing", "log", "clip", "pca"})
        choice, recipe, reading = sort_options(given, ColumnChoice, Recipe, Reading)
        return choice, recipe, reading

    def definition(self) -> dict[str, Any]:
        """What the segments are made of. A change to it asks for a refit."""
        return self.model_dump(
            include={
                "input": {"columns", "exclude", "weight", "filters"},
                "rfm": True,
                "model": {"k", "scale", "missing", "log", "clip", "pca"},
            }
        )


def read_job(path: PathLike | Location) -> tuple[Job, list[Location], Location]:
    """The job, its inputs and its store."""
    file = Location.of(path)
    if not file.exists() or file.is_folder():
        raise InputError(f"There is no job file {file}.")
    try:
        job = Job.model_validate(tomllib.loads(file.read_bytes().decode("utf-8-sig")))
        _check(job)
    except ValidationError as error:
        unknown_first = sorted(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        raise InputError(f"{file}: {_in_words(unknown_first[0])}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from None
    except InputError as error:
        raise InputError(f"{file}: {str(error).replace('--', '').replace('-k ', 'k ')}") from None
    return job, [_beside(file, path) for path in job.input.path], _beside(file, job.output.store)


def _check(job: Job) -> None:
    job.options()
    parse_k(job.model.k)
    for key in job.names:
        if not (key.isascii() and key.isdigit() and str(int(key)) == key):
            raise InputError(f'names.{key} is not a segment id. Write, say, 3 = "Champions".')
    if job.rfm:
        given = job.input.model_dump() | job.model.model_dump()
        for key in filter(given.get, ("columns", "exclude", "weight", "log")):
            raise InputError(f"{key} has no use with [rfm], whose features are fixed.")
        try:
            ZoneInfo(job.rfm.timezone)
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"rfm.timezone {job.rfm.timezone!r} is not like Europe/Paris."
            ) from None


def _beside(file: Location, path: str) -> Location:
    if "://" in path or os.path.isabs(os.path.expanduser(path)):
        return Location.of(path)
    location = Location(file.fs, os.path.normpath((file.parent / path).path))
    if glob.has_magic(path) and not location.exists():  # the job's own folder is no pattern
        return Location(
            file.fs, os.path.normpath(os.path.join(glob.escape(file.parent.path), path))
        )
    return location


def _in_words(error: Any) -> str:
    *tables, key = map(str, error["loc"][:2])
    name = ".".join([*tables, key])
    if error["type"] == "missing":
        return f"{name} is missing."
    if error["type"] != "extra_forbidden":
        return f"{name} is {error['input']!r}. {error['msg']}."
    table: Any = Job.model_fields[tables[0]].annotation if tables else Job
    known = list((get_args(table) or [table])[0].model_fields)
    close = get_close_matches(key, known, 1)
    hint = f"Did you mean {close[0]}?" if close else f"There are {', '.join(known)}."
    return f"there is no key {name}. {hint}"
