"""The options of each command, which are the arguments of its Python function too."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Annotated, Any

from dclust.bounds import Positive, RowsOrShare, Whole
from dclust.errors import InputError
from dclust.limits import MOST_CLUSTERS, MOST_OUTLIERS
from dclust.methods.registry import METHODS
from dclust.options.spec import Form, Option, Options, declared
from dclust.options.table import ColumnChoice, IdColumn, OtherColumns, Profiling, Reading, Recipe
from dclust.spelling import option

*_OTHER_METHODS, _LAST_METHOD = METHODS
_METHODS = f"{', '.join(_OTHER_METHODS)} or {_LAST_METHOD}."

_Path = str | os.PathLike[str]
_Frame = Any
"""Of pandas, Polars, Arrow or Dask."""
_LoadedModel = Any
_Inputs = Annotated[
    _Path | Iterable[_Path] | _Frame,
    Option("INPUT...", "Parquet or CSV files, folders, globs or fsspec URLs.", Form.ARGUMENTS),
]
_FolderOrStore = Option("DIR", "A result folder, or the store of a nightly job.", Form.ARGUMENT)
_Result = Annotated[_Path, _FolderOrStore]
_Model = Annotated[_Path | _LoadedModel, _FolderOrStore]
_Out = Annotated[_Path | None, Option("DIR", "The result folder to write.", is_needed_as_flag=True)]


@dataclass(frozen=True, kw_only=True)
class Reporting(Options):
    report: Annotated[bool, Option("", "Whether to write report.html.")] = True
    examples: Annotated[bool, Option("", "Whether the report shows example rows.")] = True


@dataclass(frozen=True, kw_only=True)
class Seeded(Options):
    seed: Annotated[int, Option("N", "The same rows and seed give the same model."), Whole(0)] = 0


@dataclass(frozen=True)
class FitOptions(ColumnChoice, Profiling, OtherColumns, Recipe, Reading, Reporting, Seeded):
    inputs: _Inputs
    out: _Out = None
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
        float | None,
        Option("N|SHARE", "The fewest rows in a cluster, such as 500 or 0.1."),
        RowsOrShare(),
    ] = None
    max_size: Annotated[
        float | None, Option("N|SHARE", "The most rows in a cluster."), RowsOrShare()
    ] = None


@dataclass(frozen=True)
class PredictOptions(Profiling, Reading, Reporting):
    model: _Model
    inputs: _Inputs
    out: _Out = None
    _: KW_ONLY
    id: IdColumn = None


@dataclass(frozen=True)
class EvaluateOptions(Reading, Seeded):
    model: _Model
    inputs: _Inputs
    _: KW_ONLY
    truth: Annotated[str | None, Option("COL", "A column of true classes to compare with.")] = None


_Dialect = Option("DIALECT", "duckdb, postgres, spark, bigquery or snowflake.", flag="--sql")
_Table = Option("NAME", "The table that has the features.")
_To = Option("FILE", "Write the labels to this .csv, .xlsx or .parquet file.")


@dataclass(frozen=True, kw_only=True)
class QueryOptions(Options):
    id: IdColumn = None
    rules: Annotated[bool, Option("", "Simple rules, which come close to the model.")] = False
    keep_case: Annotated[bool, Option("", "Snowflake: do not put names in upper case.")] = False


@dataclass(frozen=True, kw_only=True)
class FileOptions(Options):
    with_input: Annotated[bool, Option("", "Put the input's columns into the file too.")] = False


@dataclass(frozen=True)
class SqlExport(QueryOptions):
    model: _Model
    dialect: Annotated[str, _Dialect]
    table: Annotated[str, _Table]


@dataclass(frozen=True)
class FileExport(FileOptions):
    model: _Result
    to: Annotated[_Path, _To]


@dataclass(frozen=True)
class ExportOptions(FileOptions, QueryOptions):
    """The command does either."""

    model: _Result
    to: Annotated[str | None, _To] = None
    dialect: Annotated[str | None, _Dialect] = None
    table: Annotated[str | None, _Table] = None

    def chosen(self) -> FileExport | SqlExport:
        if (self.to is None) == (self.dialect is None):
            raise InputError(
                f"Give either {option('to')} for a file, or {option('dialect')} for a query."
            )
        kind = FileExport if self.dialect is None else SqlExport
        taken = {each.name for each in declared(kind)}
        for each in declared(ExportOptions):
            if each.name not in taken and getattr(self, each.name) != each.default:
                given = "to" if self.dialect is None else "dialect"
                raise InputError(f"{option(each.name)} has no use with {option(given)}.")
        if kind is SqlExport and self.table is None:
            raise InputError(f"{option('dialect')} needs {option('table')}.")
        return kind.of(self)


@dataclass(frozen=True)
class RenameOptions(Options):
    result: _Result
    names: Annotated[
        Mapping[int, str] | Iterable[str],
        Option("ID=NAME...", "Such as 3=Champions.", Form.ARGUMENTS),
    ]


@dataclass(frozen=True)
class CompareOptions(Options):
    first: Annotated[_Path, Option("A", "A result folder, a run, or a store.", Form.ARGUMENT)]
    second: Annotated[_Path, Option("B", "Another.", Form.ARGUMENT)]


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
