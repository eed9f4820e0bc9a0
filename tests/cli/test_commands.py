import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.command import dclust, python, summary_of
from tests.nights import write_job
from tests.samples import blobs, frame, labels_in, snapshot, write, write_parts

TABLE = frame(blobs()[0]).assign(key=np.arange(600), city="Ghent")


def test_the_demo_finds_its_segments_and_the_command_that_it_suggests_works(here):
    shown = python("-m", "dclust", "demo", "--rows", 5000, "--out", "my demo").stdout
    assert "5,000 rows in 5 clusters" in shown
    sizes = json.loads(Path("my demo/result/summary.json").read_text())["sizes"]
    np.testing.assert_allclose(sorted(sizes), [350, 600, 1200, 1200, 1650], rtol=0.15)
    assert "8 clusters" in python(*shlex.split(shown.splitlines()[-1])[1:]).stdout


def test_fit_says_what_it_did(here):
    result = dclust("fit", write_parts("data", TABLE, 2), "-k", 4, "--id", "key", "--out", "out")
    for text in (
        "600 rows in 4 clusters",
        "x0, x1, x2",
        "Id (given by --id): key",
        "Left out (constant): city",
    ):
        assert text in result.stdout
    assert (result.exit_code, result.stderr) == (0, "")


def test_options_reach_the_fit(here):
    data = write("t.parquet", TABLE.rename(columns={"x0": "a,b"}))
    options = "--columns", 'x2,"a,b"', "--weight", "key", "--scale", "none", "--seed", 5
    summary = summary_of("fit", data, "-k", 3, "--out", "out", *options, "--set", "max_iter=1")
    assert (summary["features"], summary["weight"], summary["seed"]) == (["x2", "a,b"], "key", 5)
    assert (summary["scale"], summary["settings"]["max_iter"]) == ("none", 1)
    summary = summary_of("fit", data, "-k", 3, "--out", "out", "--exclude", "key,x1")
    assert summary["features"] == ["a,b", "x2"]
    assert summary_of("predict", "out", data, "--out", "scored", "--id", "city")["id"] == "city"


def test_markup_and_control_codes_in_a_name_stay_text(here):
    data = write("t.parquet", {"[red]a": [1, 2], "\x1b[2Jb": [1, 2]})
    shown = dclust("fit", data, "-k", 2, "--out", "out").stdout
    assert min(shown.count("[red]a"), shown.count(r"\x1b[2Jb")) >= 2
    assert "\x1b" not in shown


def test_warnings_go_to_stderr_and_leave_the_json_alone(here):
    data = write("t.parquet", {"x": [1, 1, 2]})
    done = python("-m", "dclust", "fit", data, "-k", 3, "--out", "out", "--json")
    assert json.loads(done.stdout)["k"] == 2
    assert done.stderr.startswith("Warning: Found 2 of the 3")


BAD_CALLS = [
    ("nowhere -k 2", ["nowhere does not exist"]),
    ("data/*.csv -k 2", ["no data files"]),
    ("data -k 601", ["601", "600"]),
    ("data -k 0", ["-k must be"]),
    ("data -k 2 --id keys", ["'keys'", "Did you mean 'key'"]),
    ("data -k 2 --exclude x9", ["'x9'"]),
    ("data -k 2 --id key --columns key", ["named twice"]),
    ("data -k 2 --exclude x0,x1,x2,key", ["No numeric column"]),
    ("data -k 2 --weight x0", ["'x0'", "negative", "part.0.parquet"]),
    ("data -k 2 --set efort=1", ["'efort'", "effort"]),
    ("data -k 2 --set tol=low", ["tol", "'low'"]),
    ("data -k 2 --method best", ["'best'", "kmeans"]),
    ("data -k 2 --scale log", ["'log'", "standard"]),
    ("data -k 2 --log city", ["--log", "'city'"]),
    ("data -k 2 --pca 9", ["--pca 9"]),
    ("data -k 2 --clip 0.5", ["--clip"]),
    ("data -k 2 --encoding klingon", ["'klingon'"]),
    ("data -k 2 --workers 0", ["--workers"]),
    ("data -k 2 --workers 2 --scheduler tcp://127.0.0.1:1", ["not both"]),
    ("data -k 2 --memory-limit lots", ["'lots'"]),
    (
        "data odd/null.parquet -k 2 --missing error",
        ["'x1'", "missing value", "row 2 of", "null.parquet"],
    ),
    (
        "data odd/null.parquet -k 2 --scale none --missing error",
        ["'x1'", "missing value", "null.parquet"],
    ),
    ("data odd/infinite.parquet -k 2", ["'x2'", "infinity", "infinite.parquet"]),
    ("data odd/text.parquet -k 2", ["'x0'", "'one'", "text.parquet"]),
    ("data odd/narrow.parquet -k 2 --missing error", ["'x2'", "narrow.parquet"]),
    ("data odd/ids.parquet -k 2 --id key", ["'key'", "part.0.parquet", "ids.parquet"]),
    ("data odd/cut.parquet -k 2", ["cut.parquet"]),
    ("data odd/blank.parquet -k 2", ["blank.parquet"]),
    ("odd/empty.parquet -k 2", ["no rows"]),
    ("odd/twice.parquet -k 1", ["two columns named 'x'"]),
]


@pytest.fixture(scope="module")
def bad_inputs(tmp_path_factory):
    root, few = tmp_path_factory.mktemp("bad"), TABLE[:3]
    write_parts(root / "data", TABLE, 2)
    write(root / "odd/null.parquet", few.assign(x1=[1, None, 3]))
    write(root / "odd/infinite.parquet", few.assign(x2=np.inf))
    write(root / "odd/text.parquet", few.assign(x0="one"))
    write(root / "odd/narrow.parquet", few.drop(columns="x2"))
    write(root / "odd/ids.parquet", few.assign(key="a"))
    write(root / "odd/empty.parquet", few[:0])
    write(root / "odd/twice.parquet", pa.table([[1], [2]], ["x", "x"]))
    (root / "odd/cut.parquet").write_bytes((root / "data/part.0.parquet").read_bytes()[:-20])
    (root / "odd/blank.parquet").touch()
    summary_of("fit", root / "data", "-k", 2, "--out", root / "good")
    return root


@pytest.mark.parametrize(("call", "named"), BAD_CALLS)
def test_bad_input_is_exit_2_with_one_message_and_no_harm(bad_inputs, monkeypatch, call, named):
    monkeypatch.chdir(bad_inputs)
    before = snapshot(".")
    for out in ("good", "new/out"):
        result = dclust("fit", *call.split(), "--out", out)
        (message,) = result.stderr.splitlines()
        assert (result.exit_code, result.stdout) == (2, "")
        assert all(text in message for text in named), message
    assert snapshot(".") == before


def test_help_loads_none_of_the_heavy_libraries():
    loaded = python("-X", "importtime", "-m", "dclust", "--help").stderr
    assert not [name for name in ("numpy", "dask", "numba", "rich") if f" {name}\n" in loaded]


def test_a_default_run_loads_neither_scikit_learn_nor_a_server(here):
    data = write("t.parquet", TABLE)
    loaded = python("-X", "importtime", "-m", "dclust", "fit", data, "-k", 2, "--out", "o").stderr
    assert not [name for name in ("sklearn", "distributed") if f" {name}\n" in loaded]


@pytest.mark.slow
def test_kdd_cup_gives_the_same_model_in_1_file_or_37_on_threads_or_workers(public, here):
    table = frame(public("kddcup99_10pct")[0])
    models = set()
    for parts in (1, 37):
        data = write_parts(f"in{parts}", table, parts)
        for where in ([], ["--workers", 2]):
            python("-m", "dclust", "fit", data, "-k", 23, "--out", "out", *where)
            models.add((Path("out/model.json").read_text(), labels_in("out").to_numpy().tobytes()))
    assert len(models) == 1


def test_bad_input_on_workers_is_one_message_too(here):
    data = write("t.parquet", {"x": [1, np.inf]})
    done = python("-m", "dclust", "fit", data, "-k", 1, "--out", "o", "--workers", 2, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_ctrl_c_on_workers_is_one_message_and_leaves_nothing(here):
    data = write("t.parquet", frame(blobs(200_000, 8)[0]))
    fit = "fit", data, "-k", "400", "--set", "effort=100", "--out", "out", "--workers", "2"
    with subprocess.Popen(
        [sys.executable, "-m", "dclust", *fit], stderr=subprocess.PIPE, text=True, process_group=0
    ) as process:
        while process.poll() is None and not list(Path("out").glob(".*/labels")):
            time.sleep(0.02)
        time.sleep(0.3)
        os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.read() == "Interrupted.\n"
    assert (process.returncode, Path("out").exists()) == (130, False)


STUCK = """
import threading
from dclust.cli.main import main
from dclust.engine import tasks

stuck = threading.Event()

def fail_beside_a_stuck_task(*_):
    def stay():
        stuck.set()
        threading.Event().wait()

    def fail():
        stuck.wait()
        raise OSError("the storage is gone")

    import dask
    both = tasks.task("stay", stay), tasks.task("fail", fail)
    dask.compute(*both, scheduler="threads", num_workers=2)

tasks.persist = fail_beside_a_stuck_task
main()
"""


@pytest.mark.parametrize(
    "call",
    [
        "demo --rows 100",
        "fit data -k 2 --out out",
        "predict good data --out out",
        "evaluate good data",
        "stream data --state out -k 2 --once",
        "run job.toml",
    ],
    ids=lambda call: call.split()[0],
)
def test_a_command_exits_after_an_error_though_a_task_never_ends(bad_inputs, here, call):
    for name in ("data", "good"):
        shutil.copytree(bad_inputs / name, name)
    write_job("data", id="key", rfm=None)
    done = python("-c", STUCK, *call.split(), check=False)
    assert (done.returncode, done.stderr) == (1, "Failed: the storage is gone\n")


def test_names_outside_the_locale_are_read_shown_and_exported(here):
    data = write("größe.parquet", {"客": [1, 2, 9]})
    ascii_only = {"env": os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}, "encoding": "utf-8"}
    shown = python("-m", "dclust", "fit", data, "-k", 2, "--out", "ö", **ascii_only).stdout
    assert r"\u5ba2" in shown
    export = "export", "ö", "--sql", "duckdb", "--table", "t"
    assert '"客"' in python("-m", "dclust", *export, **ascii_only).stdout


def test_folders_and_job_files_outside_the_locale_work_or_name_the_cause(here):
    for city, x in (("Köln", 1), ("Kiel", 2)):
        write(f"data/city={city}/a.parquet", {"key": [x], "x": [x]})
    ascii_only = {"env": os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}, "encoding": "utf-8"}
    python("-m", "dclust", "fit", "data", "-k", 1, "--id", "city", "--out", "out", **ascii_only)
    assert labels_in("out")["city"].tolist() == ["Kiel", "Köln"]
    job = write_job("data/city=Köln", id="key", rfm=None)
    done = python("-m", "dclust", "run", job, check=False, **ascii_only)
    assert (done.returncode, "PYTHONUTF8" in done.stderr) == (2, True)
