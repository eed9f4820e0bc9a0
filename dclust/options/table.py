"""What the user may say of a table: how to read it, what its columns are for, how to prepare it."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from dclust.bounds import Bound, OneOf, Positive, Satisfies, Whole
from dclust.errors import InputError
from dclust.options.spec import Form, Option, Options

AUTO = "auto"
_SCALES = (AUTO, "standard", "robust", "minmax", "none")
_MOST_IMPORTANCE = 1e6
_MISSING = ("median", "error", "drop")
DEFAULTS_OF_FORMAT_1 = {"scale": "standard", "text": False}
"""Those of 0.1.0, which a store or a stream that it began keeps."""

IdColumn = Annotated[str | None, Option("COL", "The column that names each row.")]


class _Factors(Bound):
    def check(self, name: str, value: Any) -> None:
        Satisfies(lambda given: isinstance(given, Mapping), "columns with factors").check(
            name, value
        )
        for column, factor in value.items():
            if isinstance(factor, str) and "=" in factor:
                raise InputError(f"{name} takes one column. Repeat it for each; got {factor!r}.")
            Positive(most=_MOST_IMPORTANCE).check(f"{name} of {column!r}", factor)


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(codecs.lookup(name or "utf-8").name)  # refuses a codec such as base64
    except LookupError:
        return False
    return True


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """How to read the files. None leaves a matter to be found from the file."""

    filters: Annotated[
        Sequence[str],
        Option(
            "CONDITION",
            "Such as year=2026 or 'spend>=10'.",
            Form.REPEATED,
            flag="--filter",
            chooses_data=True,
        ),
    ] = ()
    delimiter: Annotated[
        str | None,
        Option("CHAR", "CSV: between cells, or 'tab'.", aliases={"tab": "\t", "\\t": "\t"}),
        Satisfies(lambda text: len(text) == 1 and text.isascii(), "one character, or tab"),
    ] = None
    quote: Annotated[
        str | None,
        Option("CHAR", "CSV: around cells, or 'none'."),
        Satisfies(lambda text: text in ('"', "'", "none"), "\", ' or none"),
    ] = None
    decimal: Annotated[
        str | None,
        Option(".|,", "The decimal mark of numbers in text."),
        Satisfies(lambda text: text in (".", ","), "'.' or ','"),
    ] = None
    nulls: Annotated[
        Sequence[str], Option("TEXT", "Also means missing.", Form.REPEATED, flag="--null")
    ] = ()
    header: Annotated[bool | None, Option("", "CSV: whether the first row has the names.")] = None
    skip_lines: Annotated[int | None, Option("N", "CSV: lines above the table."), Whole(0)] = None
    encoding: Annotated[
        str | None,
        Option("NAME", "CSV: such as cp1252."),
        Satisfies(_is_text_encoding, "a known encoding"),
    ] = None
    date_format: Annotated[
        str | None,
        Option("FORMAT", "Such as %d/%m/%Y."),
        Satisfies(lambda text: "%" in text, "like %d/%m/%Y"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class ColumnChoice(Options):
    """What the columns are for."""

    id: IdColumn = None
    columns: Annotated[
        Sequence[str],
        Option(
            "A,B",
            "The features. By default, those that suit.",
            Form.COLUMNS,
            chooses_data=True,
        ),
    ] = ()
    exclude: Annotated[
        Sequence[str],
        Option("A,B", "Columns that are not features.", Form.COLUMNS, chooses_data=True),
    ] = ()
    weight: Annotated[
        str | None, Option("COL", "How many times each row counts.", chooses_data=True)
    ] = None
    categorical: Annotated[
        Sequence[str],
        Option("A,B", "Codes to take as categories.", Form.COLUMNS, chooses_data=True),
    ] = ()
    as_is: Annotated[
        Sequence[str],
        Option(
            "A,B",
            "Features to use as they are, whatever dclust would decide.",
            Form.COLUMNS,
            chooses_data=True,
        ),
    ] = ()
    text: Annotated[
        bool, Option("", "Whether text with few levels is a feature.", chooses_data=True)
    ] = True


@dataclass(frozen=True, kw_only=True)
class Profiling(Options):
    """What the segments are judged by."""

    profile: Annotated[
        Sequence[str],
        Option("A,B", "Columns to show first, and not cluster.", Form.COLUMNS, chooses_data=True),
    ] = ()
    value: Annotated[
        str | None, Option("COL", "Such as revenue. Its total and share lead the report.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class OtherColumns(Options):
    other_columns: Annotated[
        bool, Option("", "Whether the columns that are left out are profiled too.")
    ] = True


@dataclass(frozen=True, kw_only=True)
class Recipe(Options):
    """How to prepare the features."""

    scale: Annotated[
        str, Option("|".join(_SCALES), "How to scale the features."), OneOf(_SCALES)
    ] = AUTO
    missing: Annotated[
        str, Option("|".join(_MISSING), "What to do where a value is missing."), OneOf(_MISSING)
    ] = "median"
    log: Annotated[
        Sequence[str], Option("A,B", "Features to take log(1 + x) of.", Form.COLUMNS)
    ] = ()
    clip: Annotated[
        float | None,
        Option("SHARE", "Clip this share at each end, such as 0.01. 0 clips nothing."),
        Positive(most=0.49, or_zero=True),
    ] = None
    pca: Annotated[
        float | None,
        Option("N|SHARE", "Keep N principal axes, or a share of variance."),
        Positive(),
        Satisfies(lambda size: size < 1 or size % 1 == 0, "a whole number or a share below 1"),
    ] = None
    importance: Annotated[
        Mapping[str, float] | None,
        Option("COL=FACTOR", "Stretch a feature, such as spend=2.", Form.PAIRS),
        _Factors(),
    ] = None

    def without_automatic_clipping(self) -> Self:
        return replace(self, clip=self.clip or 0)
