"""The `dclust` command. Each command imports what it needs, so that `--help` answers at once."""

import gc
import io
import json
import os
import shlex
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

import typer
from typer import Option

import dclust
from dclust.cli.binding import with_flags
from dclust.cli.options import DemoOptions, Printing, Running, Watching
from dclust.options.commands import (
    CompareOptions,
    EvaluateOptions,
    ExportOptions,
    FitOptions,
    PredictOptions,
    RenameOptions,
    RunOptions,
    RunsOptions,
    SqlExport,
    StreamOptions,
)
from dclust.wording import counted

_SECONDS_TO_EXIT = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"dclust {dclust.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Clustering for big data, on Dask. Start with: dclust demo"""


@app.command()
@with_flags
def demo(options: DemoOptions, running: Running, printing: Printing) -> None:
    """Make a table of customers, and find its segments."""
    from dclust.batch import demo as job
    from dclust.cli.display import show_table
    from dclust.cli.session import session

    with session(running):
        summary = job.demo(options.out, options.rows)
    if printing.json:
        _print_json(summary.to_json())
        return
    show_table(summary, os.path.join(options.out, job.RESULT))
    data = os.path.join(options.out, job.DATA)
    again = os.path.join(options.out, "result-8")
    _suggest("fit", data, "-k", "8", "--id", "customer_id", "--out", again)


@app.command()
@with_flags
def fit(options: FitOptions, running: Running, printing: Printing) -> None:
    """Cluster a table, and write its labels, the model, a summary and a report."""
    from dclust.batch.fitting import run_fit

    _label(run_fit, options, running, printing)


@app.command()
@with_flags
def predict(options: PredictOptions, running: Running, printing: Printing) -> None:
    """Label a table with a stored model."""
    from dclust.batch.predicting import run_predict

    _label(run_predict, options, running, printing)


def _label(
    run: Callable[..., Any],
    options: FitOptions | PredictOptions,
    running: Running,
    printing: Printing,
) -> None:
    from dclust.batch.given import given
    from dclust.cli.display import show_table
    from dclust.cli.session import session
    from dclust.storage.location import Location

    with session(running):
        summary = run(options, given(options.inputs), Location.of(str(options.out))).summary
    if printing.json:
        _print_json(summary.to_json())
    else:
        show_table(summary, str(options.out))


@app.command()
@with_flags
def evaluate(options: EvaluateOptions, running: Running, printing: Printing) -> None:
    """Score a stored model on a table."""
    from dclust.batch.evaluating import run_evaluate
    from dclust.cli.scores_display import show_scores
    from dclust.cli.session import session

    with session(running):
        scores = run_evaluate(options)
    if printing.json:
        _print_json(scores.to_json())
    else:
        show_scores(scores)


@app.command()
@with_flags
def export(options: ExportOptions) -> None:
    """Write the labels to one file, or print a SELECT that labels a table."""
    from dclust.cli.messages import messages, printable

    with messages():
        chosen = options.chosen()
        if isinstance(chosen, SqlExport):
            from dclust.results.sql import query_for

            typer.echo(query_for(chosen).encode())  # UTF-8 in any locale
        else:
            from dclust.handover.exporting import run_export

            done = run_export(chosen)
            print(f"Wrote {counted(done.rows, 'row')} to {printable(str(done.file))}")


@app.command()
@with_flags
def rename(options: RenameOptions) -> None:
    """Give segments your own names, in the labels, the report and the SQL."""
    from dclust.cli.messages import messages, printable
    from dclust.handover.renaming import run_rename

    with messages():
        names = run_rename(options)
    for cluster, name in names.items():
        print(f"{cluster:>4}  {printable(name)}")


@app.command()
@with_flags
def compare(options: CompareOptions, running: Running, printing: Printing) -> None:
    """Show how the segments of two results, or of two nights, overlap."""
    from dclust.cli.comparison_display import show_comparison
    from dclust.cli.session import session
    from dclust.handover.comparing import run_compare

    with session(running):
        comparison = run_compare(options)
    if printing.json:
        _print_json(comparison.to_json())
    else:
        show_comparison(comparison)


@app.command()
@with_flags
def stream(
    options: StreamOptions, watching: Watching, running: Running, printing: Printing
) -> None:
    """Watch a folder: learn from each new file, once, and write its labels."""
    from dclust.cli.session import session
    from dclust.cli.stream_display import show_look, show_stream
    from dclust.stream.watching import Watcher

    with session(running, bars=watching.once), Watcher(options) as watcher:
        if not watching.once:
            for summary in watcher.watch(watching.interval):
                show_look(summary, printing.json)
        summary = watcher.drain()
    if printing.json:
        _print_json(summary.to_json())
    else:
        show_stream(summary, str(options.state))


@app.command()
@with_flags
def run(options: RunOptions, running: Running, printing: Printing) -> None:
    """Segment tonight's customers, and publish the result if it passes the gates."""
    from dclust.cli.nightly_display import show_night
    from dclust.cli.session import session
    from dclust.nightly.night import run_night

    with session(running):
        try:
            night = run_night(options)
        except dclust.GateError as refusal:
            if printing.json:
                _print_json(refusal.summary)
            raise
    show_night(night, printing.json)


@app.command()
@with_flags
def runs(options: RunsOptions, printing: Printing) -> None:
    """List the runs of a store, or roll back to one."""
    from dclust.cli.history_display import show_history
    from dclust.cli.messages import messages
    from dclust.nightly.history import list_runs

    with messages():
        history = list_runs(options)
    if printing.json:
        _print_json(asdict(history))
    else:
        show_history(history)


def _print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def _suggest(*arguments: str) -> None:
    from dclust.cli.messages import printable

    command = shlex.join([*_program(), *arguments])
    print(f"\nNext, try more segments:\n  {printable(command)}")


def _program() -> list[str]:
    """How the user can run dclust again: its environment may not be on the PATH."""
    if sys.argv[0].endswith("__main__.py"):
        return [sys.executable, "-m", "dclust"]
    return ["dclust" if shutil.which("dclust") == sys.argv[0] else sys.argv[0]]


def _on_a_roomy_stack(function: Callable[[], None]) -> Callable[[], None]:
    """Have CPython set aside one large chunk for the frames of all that the function calls.

    It otherwise maps and unmaps a small chunk at every call across the end of the last. Where that
    end falls inside a library's import, a run takes 0.1 s longer.
    """
    function.__code__ = function.__code__.replace(co_stacksize=2**16)
    return function


@_on_a_roomy_stack
def main() -> None:
    gc.disable()  # until `session` begins: imports make little garbage, and seeking it takes 0.3 s
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack a name's letters
    try:
        app(prog_name="dclust")
    except SystemExit as stop:
        if isinstance(stop.code, int) and stop.code:
            _exit_soon(stop.code)
        gc.freeze()  # or Python searches all objects once more on its way out
        raise


def _exit_soon(code: int) -> None:
    """Cut Python's own exit short if it waits on a task, which may be stuck on storage."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):  # closed by the caller
            stream.flush()
    watchdog = threading.Timer(_SECONDS_TO_EXIT, os._exit, [code])
    watchdog.daemon = True
    watchdog.start()
