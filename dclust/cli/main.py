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
from typer import Argument, Option

import dclust
from dclust.cli import options as o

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
def demo(
    out: Annotated[str, Option(metavar="DIR", help="Where to put both.")] = "dclust-demo",
    rows: Annotated[int, Option(metavar="N", help="How many customers.")] = 200_000,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """Make a table of customers, and find its segments."""
    from dclust.batch import demo as job
    from dclust.cli.display import printable, show
    from dclust.cli.session import session

    with session(workers, scheduler, memory_limit):
        summary = job.demo(out, rows)
    data, result, again = (os.path.join(out, name) for name in (job.DATA, job.RESULT, "result-8"))
    show(summary, result, as_json)
    if not as_json:
        command = [*_program(), "fit", data, "-k", "8", "--id", "customer_id", "--out", again]
        print(f"\nNext, try more segments:\n  {printable(shlex.join(command))}")


@app.command()
def fit(
    context: typer.Context,
    inputs: o.Inputs,
    out: o.Out,
    k: Annotated[
        str | None,
        Option("-k", metavar="N|auto|A..B", help="How many clusters. By default, auto."),
    ] = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="kmeans, minibatch, canopy, canopy-kmeans, bisecting, kmedians, kmedoids, "
            "isodata, maxmin, gmm, fuzzy, dbscan, grid, agglomerative, meanshift, kernel or "
            "spectral.",
        ),
    ] = "kmeans",
    settings: o.Settings = None,
    outliers: Annotated[
        float | None, Option(metavar="FRACTION", help="Label this share, the farthest rows, -1.")
    ] = None,
    id: o.Id = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    weight: o.Weight = None,
    scale: o.Scale = "standard",
    missing: o.Missing = "median",
    log: o.Log = None,
    clip: o.Clip = None,
    pca: o.Pca = None,
    filters: o.Filters = None,
    delimiter: o.Delimiter = None,
    quote: o.Quote = None,
    decimal: o.Decimal = None,
    nulls: o.Nulls = None,
    header: o.Header = None,
    skip_lines: o.SkipLines = None,
    encoding: o.Encoding = None,
    date_format: o.DateFormat = None,
    report: o.Report = True,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """Cluster a table, and write its labels, the model, a summary and a report."""
    from dclust.batch import fitting
    from dclust.cli.display import show
    from dclust.cli.session import session

    with session(workers, scheduler, memory_limit):
        given = o.table_options(context.params) | {"settings": o.settings(settings)}
        summary = fitting.fit(
            inputs, out, k, method=method, outliers=outliers, seed=seed, report=report, **given
        )
    show(summary, out, as_json)


@app.command()
def predict(
    context: typer.Context,
    model: o.Model,
    inputs: o.Inputs,
    out: o.Out,
    id: o.Id = None,
    filters: o.Filters = None,
    delimiter: o.Delimiter = None,
    quote: o.Quote = None,
    decimal: o.Decimal = None,
    nulls: o.Nulls = None,
    header: o.Header = None,
    skip_lines: o.SkipLines = None,
    encoding: o.Encoding = None,
    date_format: o.DateFormat = None,
    report: o.Report = True,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """Label a table with a stored model."""
    from dclust.batch import predicting
    from dclust.cli.display import show
    from dclust.cli.session import session

    with session(workers, scheduler, memory_limit):
        summary = predicting.predict(
            model, inputs, out, report=report, **o.table_options(context.params)
        )
    show(summary, out, as_json)


@app.command()
def evaluate(
    context: typer.Context,
    model: o.Model,
    inputs: o.Inputs,
    truth: Annotated[
        str | None, Option(metavar="COL", help="A column of true classes to compare with.")
    ] = None,
    filters: o.Filters = None,
    delimiter: o.Delimiter = None,
    quote: o.Quote = None,
    decimal: o.Decimal = None,
    nulls: o.Nulls = None,
    header: o.Header = None,
    skip_lines: o.SkipLines = None,
    encoding: o.Encoding = None,
    date_format: o.DateFormat = None,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """Score a stored model on a table."""
    from dclust.batch import evaluating
    from dclust.cli.display import show_scores
    from dclust.cli.session import session

    with session(workers, scheduler, memory_limit):
        given = o.table_options(context.params)
        scores = evaluating.evaluate(model, inputs, truth=truth, seed=seed, **given)
    show_scores(scores, as_json)


@app.command()
def export(
    model: o.Model,
    sql: Annotated[
        str, Option(metavar="DIALECT", help="duckdb, postgres, spark, bigquery or snowflake.")
    ],
    table: Annotated[str, Option(metavar="NAME", help="The table that has the features.")],
    id: o.Id = None,
) -> None:
    """Print one SELECT that gives each row of a table its cluster."""
    from dclust.cli.session import messages

    with messages():
        typer.echo(dclust.export_sql(model, sql, table, id=id).encode())  # UTF-8 in any locale


@app.command()
def stream(
    context: typer.Context,
    folder: Annotated[str, Argument(metavar="FOLDER", help="Where Parquet files arrive.")],
    state: Annotated[str, Option(metavar="DIR", help="Keeps the model and the labels.")],
    k: Annotated[int, Option("-k", metavar="N", help="The number of clusters.")],
    once: Annotated[bool, Option("--once", help="Consume what is there, then exit.")] = False,
    interval: Annotated[float, Option(metavar="SECONDS", help="The pause between looks.")] = 5,
    half_life: Annotated[
        float | None, Option(metavar="ROWS", help="After this many more rows, a row counts half.")
    ] = None,
    id: o.Id = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    weight: o.Weight = None,
    scale: o.Scale = "standard",
    missing: o.Missing = "median",
    log: o.Log = None,
    clip: o.Clip = None,
    pca: o.Pca = None,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """Watch a folder: learn from each new file, once, and write its labels."""
    from dclust.cli.display import show, show_line
    from dclust.cli.session import session
    from dclust.stream.watching import Stream

    with (
        session(workers, scheduler, memory_limit, bars=once),
        Stream(
            folder, state, k, half_life=half_life, seed=seed, **o.table_options(context.params)
        ) as files,
    ):
        if not once:
            for summary in files.watch(interval):
                show_line(summary, as_json)
        summary = files.drain()
    show(summary, state, as_json)


@app.command()
def run(
    job: Annotated[str, Argument(metavar="JOB.toml", help="The job file.")],
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="The last day that counts. By default, yesterday.")
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Fit the segments anew, and match their ids.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Publish even if a gate refuses.")] = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """Segment tonight's customers, and publish the result if it passes the gates."""
    from dclust.cli.nightly_display import show_night
    from dclust.cli.session import session
    from dclust.nightly import night

    with session(workers, scheduler, memory_limit):
        try:
            summary = night.run(job, as_of=as_of, refit=refit, force=force)
        except dclust.GateError as refusal:
            if as_json:
                show_night(refusal.summary, as_json)
            raise
    show_night(summary, as_json)


@app.command()
def runs(
    store: Annotated[str, Argument(metavar="STORE", help="The store of a nightly job.")],
    rollback: Annotated[
        str | None, Option(metavar="RUN", help="Make this run, or this date's, the current one.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """List the runs of a store, or roll back to one."""
    from dclust.cli.nightly_display import show_runs
    from dclust.cli.session import messages

    with messages():
        show_runs(dclust.runs(store, rollback=rollback), as_json)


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
