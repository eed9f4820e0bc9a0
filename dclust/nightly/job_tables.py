"""What the tables of a job file are made of: pydantic models, some with dclust's own options."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, create_model

from dclust.options.spec import Declared, declared

Extended = TypeVar("Extended", bound="JobTable")

Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
"""One text stands for a list of it."""


class JobTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def with_options(*groups: type) -> Callable[[type[Extended]], type[Extended]]:
    """Give a table a key for each option of the groups, unless it declares that key itself."""

    def extended(table: type[Extended]) -> type[Extended]:
        keys: dict[str, Any] = {}
        for group in groups:
            for each in declared(group):
                if each.name not in table.model_fields:
                    keys[each.name] = _as_key(each)
        return create_model(table.__name__, __base__=table, __module__=table.__module__, **keys)

    return extended


def _as_key(option: Declared) -> tuple[Any, Any]:
    """Its type and its default."""
    return (Texts, list(option.default)) if option.is_list else (option.type, option.default)


def in_words(failure: ValidationError, job: type[JobTable]) -> str:
    """The first thing that is wrong. A mistyped key comes before the one that it leaves missing."""
    error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *tables, key = map(str, error["loc"][:2])
    name = ".".join([*tables, key])
    if error["type"] == "missing":
        return f"{name} is missing."
    if error["type"] != "extra_forbidden":
        return f"{name} is {error['input']!r}. {error['msg']}."
    table: Any = job.model_fields[tables[0]].annotation if tables else job
    if get_args(table):  # a table that may be left out
        table = get_args(table)[0]
    known = list(table.model_fields)
    close = get_close_matches(key, known, 1)
    hint = f"Did you mean {close[0]}?" if close else f"There are {', '.join(known)}."
    return f"there is no key {name}. {hint}"
