"""The command that repeats a fit."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict

from dclust.methods.registry import method_named
from dclust.options.commands import FitOptions
from dclust.options.flags import written
from dclust.options.spec import declared
from dclust.report.page import Text
from dclust.results.summaries import FitSummary

_LONGEST = 50_000


def repeating_command(summary: FitSummary) -> list[Text]:
    command = shlex.join(_words(summary))
    if len(command) >= _LONGEST:
        command = "The command is too long; see summary.json."
    return [Text("On the same rows, this gives the same segments:"), Text(command, "code")]


def _words(summary: FitSummary) -> Iterator[str]:
    options = {each.name: each for each in declared(FitOptions)}
    method = summary.clusters.method
    yield from (
        "dclust",
        "fit",
        *(summary.source.inputs or ["TABLE"]),
        options["out"].flag,
        "again",
    )
    yield from (options["method"].flag, method, options["seed"].flag, str(summary.fitting.seed))

    kind = method_named(method)
    defaults = asdict(kind())
    for name, value in summary.fitting.settings.items():
        if value == defaults[name]:
            continue
        if name == kind.k_setting:
            yield from (options["k"].flag, str(value))
        else:
            yield from written(options["settings"], {name: value})
    for name, value in summary.source.options.items():
        yield from written(options[name], value)
