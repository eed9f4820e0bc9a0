"""Make a Typer command of a function whose arguments are classes of options."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

from dclust.options.flags import flag_spelling, negated, parsed
from dclust.options.spec import Declared, Form, declared
from dclust.spelling import spelling

_SEVERAL = (Form.REPEATED, Form.PAIRS, Form.ARGUMENTS)


def with_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Every field of every argument's class becomes a flag or an argument of the command."""
    groups = [each.annotation for each in inspect.signature(function).parameters.values()]

    def command(**given: Any) -> None:
        from dclust.cli.messages import messages

        with spelling(flag_spelling(*groups)):
            with messages():
                arguments = [_built(group, given) for group in groups]
            function(*arguments)

    parameters = [_parameter(each) for group in groups for each in declared(group)]
    command.__name__ = function.__name__
    command.__doc__ = function.__doc__
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _built(group: type, given: dict[str, Any]) -> Any:
    return group(**{each.name: parsed(each, given[each.name]) for each in declared(group)})


def _parameter(spec: Declared) -> inspect.Parameter:
    default = spec.default
    if spec.is_required or spec.option.is_needed_as_flag:
        default = inspect.Parameter.empty
    elif spec.is_list:
        default = None
    annotation = Annotated[_typed_as(spec), _described(spec)]  # type: ignore[valid-type]
    return inspect.Parameter(
        spec.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _typed_as(spec: Declared) -> Any:
    """What Typer should make of the text."""
    if spec.option.form in _SEVERAL:
        return list[str]
    kinds = set(get_args(spec.type) or [spec.type]) - {type(None)}
    return kinds.pop() if kinds in ({bool}, {int}, {float}) else str


def _described(spec: Declared) -> Any:
    about = spec.option
    if about.form in (Form.ARGUMENT, Form.ARGUMENTS):
        return typer.Argument(metavar=about.metavar, help=about.help)
    flag = spec.flag
    if _typed_as(spec) is bool and spec.default is not False:
        flag = f"{flag}/{negated(flag)}"
    text = f"{about.help} Repeatable." if about.form is Form.REPEATED else about.help
    return typer.Option(flag, metavar=about.metavar or None, help=text)
