"""Give a function the arguments of a class of options, for callers, editors and type checkers."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from dclust.bounds import split_annotation
from dclust.options.spec import Options, declared
from dclust.spelling import Spelling, spelling

P = ParamSpec("P")
Given = TypeVar("Given", bound=Options)
Owner = TypeVar("Owner")
Result = TypeVar("Result")


def takes(spec: Callable[P, Given]) -> Callable[[Callable[[Given], Result]], Callable[P, Result]]:
    """The function is written for one `spec`, and is called with its fields."""
    return lambda function: _unpacked(function, spec)


def method_takes(
    spec: Callable[P, Given],
) -> Callable[[Callable[[Owner, Given], Result]], Callable[Concatenate[Owner, P], Result]]:
    """As `takes`, after `self`."""
    return lambda method: _unpacked(method, spec)


def keyword_spelling(spec: type) -> Spelling:
    """That of a function that takes this class of options."""
    return Spelling({each.name for each in declared(spec)})


def _unpacked(function: Callable[..., Any], spec: Any) -> Any:
    own = inspect.signature(function)
    *leading, _ = own.parameters.values()
    signature = own.replace(parameters=[*leading, *_parameters(spec)])

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{function.__qualname__}() {error}") from None
        first = [given.pop(parameter.name) for parameter in leading]
        with spelling(keyword_spelling(spec)):
            return function(*first, spec(**given))

    lines = [f"{each.name}\n    {each.option.help}" for each in declared(spec)]
    call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Parameters", "-" * 10, *lines])
    call.__annotations__ = {each.name: each.type for each in declared(spec)}
    call.__annotations__["return"] = own.return_annotation
    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def _parameters(spec: Any) -> list[inspect.Parameter]:
    """Those of its constructor, in the order of the command's help."""
    by_name = inspect.signature(spec).parameters
    parameters = [by_name[each.name] for each in declared(spec)]
    return [each.replace(annotation=split_annotation(each.annotation)[0]) for each in parameters]
