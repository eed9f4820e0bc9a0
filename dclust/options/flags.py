"""Options as a command line has them: read from it, written to it, and named in messages."""

import ast
import csv
import json
import re
from collections.abc import Iterator
from typing import Any

from dclust.errors import InputError
from dclust.options.spec import Declared, Form, declared
from dclust.spelling import Spelling, option

_PLAIN_WORD = re.compile(r"'([\w.]+)'")


def flag_spelling(*groups: type) -> Spelling:
    """That of a command that takes these classes of options."""
    flags = {each.name: each.flag for group in groups for each in declared(group)}

    def words(name: str, value: str) -> str:
        flag = flags.get(name, name)
        if value in ("", "True"):
            return flag
        if value == "False":
            return negated(flag)
        if value.startswith("{"):
            return " ".join(f"{flag} {key}={each}" for key, each in ast.literal_eval(value).items())
        word = _PLAIN_WORD.fullmatch(value)
        return f"{flag} {word[1] if word else value}"

    return Spelling(flags, words)


def negated(flag: str) -> str:
    return f"--no-{flag.removeprefix('--')}"


def parsed(spec: Declared, given: Any) -> Any:
    """An option's value, from the text that the command line gave."""
    if given is None:
        return None
    if spec.option.form is Form.COLUMNS:
        return _names(spec.name, given)
    if spec.option.form is Form.PAIRS:
        return dict(_pair(spec.name, text) for text in given)
    return given


def written(spec: Declared, value: Any) -> Iterator[str]:
    """The words of a command line that give an option this value. The default takes none."""
    if spec.tidied(value) == spec.default:
        return
    if isinstance(value, bool):
        yield spec.flag if value else negated(spec.flag)
    elif spec.option.form is Form.PAIRS:
        for name, each in value.items():
            yield spec.flag
            yield f"{name}={each if isinstance(each, str) else json.dumps(each)}"
    elif spec.option.form is Form.REPEATED:
        for each in value:
            yield f"{spec.flag}={each}"
    elif spec.option.form is Form.COLUMNS:
        yield f"{spec.flag}={','.join(map(_in_a_list, value))}"
    else:
        words = [word for word, meaning in spec.option.aliases.items() if meaning == value]
        yield f"{spec.flag}={words[0] if words else value}"


def _names(name: str, text: str) -> list[str]:
    """Names between commas. One with a comma in it goes in double quotes."""
    found = [each for each in next(csv.reader([text], skipinitialspace=True)) if each]
    if not found:
        raise InputError(f"The list of columns in {option(name)} is empty.")
    return found


def _in_a_list(name: str) -> str:
    if "," not in name and '"' not in name:
        return name
    return '"{}"'.format(name.replace('"', '""'))


def _pair(name: str, text: str) -> tuple[str, Any]:
    """A value is JSON where it can be, and text otherwise."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option(name)} takes NAME=VALUE; got {text!r}.")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        return key.strip(), value
