"""Arguments that several commands take."""

import csv
import json
from typing import Annotated, Any

from typer import Argument, Option

from dclust.errors import InputError

Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Parquet files, folders, globs or fsspec URLs.")
]
Out = Annotated[str, Option(metavar="DIR", help="The result folder to write.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column that names each row.")]
Columns = Annotated[
    str | None, Option(metavar="A,B", help="The features. By default, every numeric column.")
]
Exclude = Annotated[str | None, Option(metavar="A,B", help="Columns that are not features.")]
Weight = Annotated[str | None, Option(metavar="COL", help="How many times each row counts.")]
Scale = Annotated[str, Option(metavar="standard|none", help="How to scale the features.")]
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
