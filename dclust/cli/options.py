"""Arguments that several commands take."""

import csv
import json
from dataclasses import fields
from typing import Annotated, Any

from typer import Argument, Option

from dclust.errors import InputError

Inputs = Annotated[
    list[str],
    Argument(metavar="INPUT...", help="Parquet or CSV files, folders, globs or fsspec URLs."),
]
Model = Annotated[str, Argument(metavar="DIR", help="The result folder of a fit.")]
Report = Annotated[bool, Option("--report/--no-report", help="Whether to write report.html.")]
Out = Annotated[str, Option(metavar="DIR", help="The result folder to write.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column that names each row.")]
Columns = Annotated[
    str | None, Option(metavar="A,B", help="The features. By default, every numeric column.")
]
Exclude = Annotated[str | None, Option(metavar="A,B", help="Columns that are not features.")]
Weight = Annotated[str | None, Option(metavar="COL", help="How many times each row counts.")]
Scale = Annotated[
    str, Option(metavar="standard|robust|minmax|none", help="How to scale the features.")
]
Missing = Annotated[
    str, Option(metavar="median|error|drop", help="What to do where a value is missing.")
]
Log = Annotated[str | None, Option(metavar="A,B", help="Features to take log(1 + x) of.")]
Clip = Annotated[
    float | None, Option(metavar="SHARE", help="Clip this share at each end, such as 0.01.")
]
Pca = Annotated[
    float | None, Option(metavar="N|SHARE", help="Keep N principal axes, or a share of variance.")
]
Filters = Annotated[
    list[str] | None,
    Option("--filter", metavar="CONDITION", help="Such as year=2026 or 'spend>=10'. Repeatable."),
]
Delimiter = Annotated[str | None, Option(metavar="CHAR", help="CSV: between cells, or 'tab'.")]
Quote = Annotated[str | None, Option(metavar="CHAR", help="CSV: around cells, or 'none'.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark of numbers in text.")]
Nulls = Annotated[
    list[str] | None, Option("--null", metavar="TEXT", help="Also means missing. Repeatable.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="CSV: whether the first row has the names.")
]
SkipLines = Annotated[int | None, Option(metavar="N", help="CSV: lines above the table.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="CSV: such as cp1252.")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y.")]
Seed = Annotated[int, Option(metavar="N", help="The same rows and seed give the same model.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A parameter of the method, such as effort=3."),
]
Workers = Annotated[
    int | None, Option(metavar="N", help="Run on N local processes instead of threads.")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on a Dask cluster. Also DASK_SCHEDULER_ADDRESS."),
]
MemoryLimit = Annotated[
    str | None,
    Option(metavar="SIZE", help="Such as 8GB. Rows that do not fit go to local scratch."),
]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON, and nothing else.")]


def names(text: str | None) -> list[str]:
    """Names between commas. One with a comma in it goes in double quotes."""
    if text is None:
        return []
    found = [name for name in next(csv.reader([text], skipinitialspace=True)) if name]
    if not found:
        raise InputError("A list of columns is empty.")
    return found


def table_options(given: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that concern the table, as `dclust.fit` takes them."""
    from dclust.tables.options import ColumnChoice, Reading, Recipe

    known = {field.name for kind in (ColumnChoice, Reading, Recipe) for field in fields(kind)}
    options = {name: value for name, value in given.items() if name in known}
    options |= {
        name: names(options[name]) for name in ("columns", "exclude", "log") if name in given
    }
    return options


def settings(pairs: list[str] | None) -> dict[str, Any]:
    """A value is JSON where it can be, and text otherwise."""
    parsed = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE; got {pair!r}.")
        try:
            parsed[name.strip()] = json.loads(value)
        except ValueError:
            parsed[name.strip()] = value
    return parsed
