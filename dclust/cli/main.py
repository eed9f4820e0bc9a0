"""The `dclust` command. Each command imports what it needs, so that `--help` answers at once."""

import gc
import io
import os
import shlex
import shutil
import sys
import threading
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

import dclust
from dclust.cli.binding import with_flags
from dclust.cli.options import DemoOptions, Printing, Running, Watching
from dclust.options.commands import (
    EvaluateOptions,
    ExportOptions,
    FitOptions,
    PredictOptions,
    RunOptions,
    RunsOptions,
    StreamOptions,
)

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
    from dclust.cli.display import show
    from dclust.cli.messages import printable
    from dclust.cli.session import session

    with session(running):
        summary = job.demo(options.out, options.rows)
    show(summary, os.path.join(options.out, job.RESULT), printing.json)
    if not printing.json:
        data = os.path.join(options.out, job.DATA)
        again = os.path.join(options.out, "result-8")
        command = [*_program(), "fit", data, "-k", "8", "--id", "customer_id", "--out", again]
        print(f"\nNext, try more segments:\n  {printable(shlex.join(command))}")


@app.command()
@with_flags
def fit(options: FitOptions, running: Running, printing: Printing) -> None:
    """Cluster a table, and write its labels, the model, a summary and a report."""
    from dclust.batch import fitting
    from dclust.cli.display import show
    from dclust.cli.session import session

    with session(running):
        summary = fitting.fit(**vars(options))
    show(summary, str(options.out), printing.json)


@app.command()
@with_flags
def predict(options: PredictOptions, running: Running, printing: Printing) -> None:
    """Label a table with a stored model."""
    from dclust.batch import predicting
    from dclust.cli.display import show
    from dclust.cli.session import session

    with session(running):
        summary = predicting.predict(**vars(options))
    show(summary, str(options.out), printing.json)


@app.command()
@with_flags
def evaluate(options: EvaluateOptions, running: Running, printing: Printing) -> None:
    """Score a stored model on a table."""
    from dclust.batch import evaluating
    from dclust.cli.display import show_scores
    from dclust.cli.session import session

    with session(running):
        scores = evaluating.evaluate(**vars(options))
    show_scores(scores, printing.json)


@app.command()
@with_flags
def export(options: ExportOptions) -> None:
    """Print one SELECT that gives each row of a table its cluster."""
    from dclust.cli.messages import messages

    with messages():
        typer.echo(dclust.export_sql(**vars(options)).encode())  # UTF-8 in any locale


@app.command()
@with_flags
def stream(
    options: StreamOptions, watching: Watching, running: Running, printing: Printing
) -> None:
    """Watch a folder: learn from each new file, once, and write its labels."""
    from dclust.cli.display import show, show_line
    from dclust.cli.session import session
    from dclust.stream.watching import Stream

    with session(running, bars=watching.once), Stream(**vars(options)) as files:
        if not watching.once:
            for summary in files.watch(watching.interval):
                show_line(summary, printing.json)
        summary = files.drain()
    show(summary, str(options.state), printing.json)


@app.command()
@with_flags
def run(options: RunOptions, running: Running, printing: Printing) -> None:
    """Segment tonight's customers, and publish the result if it passes the gates."""
    from dclust.cli.nightly_display import show_night
    from dclust.cli.session import session
    from dclust.nightly import night

    with session(running):
        try:
            summary = night.run(**vars(options))
        except dclust.GateError as refusal:
            if printing.json:
                show_night(refusal.summary, printing.json)
            raise
    show_night(summary, printing.json)


@app.command()
@with_flags
def runs(options: RunsOptions, printing: Printing) -> None:
    """List the runs of a store, or roll back to one."""
    from dclust.cli.messages import messages
    from dclust.cli.nightly_display import show_runs

    with messages():
        show_runs(dclust.runs(**vars(options)), printing.json)


def _program() -> list[str]:
    """How the user can run dclust again: its environment may not be on the PATH."""
    if sys.argv[0].endswith("__main__.py"):
        return [sys.executable, "-m", "dclust"]
    return ["dclust" if shutil.which("dclust") == sys.argv[0] else sys.argv[0]]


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
