"""The options of each command, which are the arguments of its Python function too."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Annotated, Any

from dclust.bounds import Positive, RowsOrShare, Whole
from dclust.limits import MOST_CLUSTERS, MOST_OUTLIERS
from dclust.methods.registry import METHODS
from dclust.options.spec import Form, Option, Options
from dclust.options.table import ColumnChoice, IdColumn, Profiling, Reading, Recipe

*_OTHER_METHODS, _LAST_METHOD = METHODS
_METHODS = f"{', '.join(_OTHER_METHODS)} or {_LAST_METHOD}."

_Path = str | os.PathLike[str]
_Inputs = Annotated[
    _Path | Iterable[_Path],
    Option("INPUT...", "Parquet or CSV files, folders, globs or fsspec URLs.", Form.ARGUMENTS),
]
_Model = Annotated[_Path, Option("DIR", "The result folder of a fit.", Form.ARGUMENT)]
_Out = Annotated[_Path, Option("DIR", "The result folder to write.")]


@dataclass(frozen=True, kw_only=True)
class Reporting(Options):
    report: Annotated[bool, Option("", "Whether to write report.html.")] = True
    examples: Annotated[bool, Option("", "Whether the report shows example rows.")] = True


@dataclass(frozen=True, kw_only=True)
class Seeded(Options):
    seed: Annotated[int, Option("N", "The same rows and seed give the same model."), Whole(0)] = 0


@dataclass(frozen=True)
class FitOptions(ColumnChoice, Profiling, Recipe, Reading, Reporting, Seeded):
    inputs: _Inputs
    out: _Out
    k: Annotated[
        int | str | range | None,
        Option("N|auto|A..B", "How many clusters. By default, auto.", flag="-k"),
    ] = None
    _: KW_ONLY
    method: Annotated[str, Option("NAME", _METHODS)] = "kmeans"
    settings: Annotated[
        Mapping[str, Any] | None,
        Option("NAME=VALUE", "A parameter of the method, such as effort=3.", Form.PAIRS, "--set"),
    ] = None
    outliers: Annotated[
        float | None,
        Option("FRACTION", "Label this share, the farthest rows, -1."),
        Positive(most=MOST_OUTLIERS, or_zero=True),
    ] = None
    min_size: Annotated[
        float | None, Option("N|SHARE", "The fewest rows that a cluster may have."), RowsOrShare()
    ] = None
    max_size: Annotated[
        float | None, Option("N|SHARE", "The most rows that a cluster may have."), RowsOrShare()
    ] = None


@dataclass(frozen=True)
class PredictOptions(Profiling, Reading, Reporting):
    model: _Model
    inputs: _Inputs
    out: _Out
    _: KW_ONLY
    id: IdColumn = None


@dataclass(frozen=True)
class EvaluateOptions(Reading, Seeded):
    model: _Model
    inputs: _Inputs
    _: KW_ONLY
    truth: Annotated[str | None, Option("COL", "A column of true classes to compare with.")] = None


@dataclass(frozen=True)
class ExportOptions(Options):
    model: _Model
    dialect: Annotated[
        str, Option("DIALECT", "duckdb, postgres, spark, bigquery or snowflake.", flag="--sql")
    ]
    table: Annotated[str, Option("NAME", "The table that has the features.")]
    _: KW_ONLY
    id: IdColumn = None


@dataclass(frozen=True)
class StreamOptions(ColumnChoice, Recipe, Seeded):
    folder: Annotated[_Path, Option("FOLDER", "Where Parquet files arrive.", Form.ARGUMENT)]
    state: Annotated[_Path, Option("DIR", "Keeps the model and the labels.")]
    k: Annotated[int, Option("N", "The number of clusters.", flag="-k"), Whole(1, MOST_CLUSTERS)]
    _: KW_ONLY
    half_life: Annotated[
        float | None, Option("ROWS", "After this many more rows, a row counts half."), Positive()
    ] = None


@dataclass(frozen=True)
class RunOptions(Options):
    job: Annotated[_Path, Option("JOB.toml", "The job file.", Form.ARGUMENT)]
    _: KW_ONLY
    as_of: Annotated[
        date | str | None, Option("DATE", "The last day that counts. By default, yesterday.")
    ] = None
    refit: Annotated[bool, Option("", "Fit the segments anew, and match their ids.")] = False
    force: Annotated[bool, Option("", "Publish even if a gate refuses.")] = False


@dataclass(frozen=True)
class RunsOptions(Options):
    store: Annotated[_Path, Option("STORE", "The store of a nightly job.", Form.ARGUMENT)]
    _: KW_ONLY
    rollback: Annotated[
        str | None, Option("RUN", "Make this run, or this date's, the current one.")
    ] = None
