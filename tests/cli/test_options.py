"""An option is declared once, and each front end has it and names it in its own way."""

import ast
import inspect
import pickle
import re
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dclust
from dclust.nightly.job import read_job
from dclust.options.flags import flag_spelling
from dclust.options.spec import declared
from dclust.options.table import ColumnChoice, Reading, Recipe
from dclust.spelling import option, spelling
from tests.command import dclust as command
from tests.command import python, summary_of
from tests.nights import write_job
from tests.samples import write

DOUBTFUL = "id,x,day\n" + "".join(f"{n},{n * n},0{n}/02/2020\n" for n in range(1, 9))
TYPED_PROGRAM = """
import dclust
dclust.fit("in", "out", 3, date_format="%d", columns=["a"], seed=1)
dclust.fit("in", "out", skip_lines="two")
dclust.predict("model", "in", "out", scale="none")
dclust.Stream("in", "state", 3, half_life="long")
from dclust import *
print(KMeans, fit, InputError)
"""


def test_each_front_end_names_an_option_as_its_user_writes_it(here):
    Path("t.csv").write_text(DOUBTFUL)
    job = write_job("t.csv", "id", rfm=None, input={"columns": ["x", "day"]})

    by_flags = command("fit", "t.csv", "--columns", "x,day", "--out", "o")
    assert "Settle it with --date-format, such as" in by_flags.stderr
    assert "Settle it with input.date_format, such as" in command("run", job).stderr
    with pytest.raises(dclust.InputError, match="Settle it with date_format=, such as"):
        dclust.fit("t.csv", "o", columns=["x", "day"])
    with pytest.raises(dclust.InputError, match=r"Settle it with input\.date_format, such as"):
        dclust.run(job)


def test_an_option_that_a_job_file_lacks_is_named_as_its_caller_gave_it(here):
    job = write_job()
    assert "--as-of must be a day" in command("run", job, "--as-of", "soon").stderr
    with pytest.raises(dclust.InputError, match="as_of= must be a day"):
        dclust.run(job, as_of="soon")


def test_a_remedy_is_left_out_where_its_option_does_not_exist(here):
    table = pd.DataFrame({"x": np.arange(30.0) ** 2, "q": ["1", "2", "tbd"] * 10})
    Path("in").mkdir()
    write("in/t.parquet", table)
    fitting = command("fit", "in", "--columns", "x,q", "--out", "o").stderr
    assert all(flag in fitting for flag in ("--null.", "--decimal", "--exclude"))

    streaming = command("stream", "in", "--state", "s", "-k", 2, "--once", "--columns", "x,q")
    assert streaming.stderr.endswith("name it in --exclude.\n")
    assert "--null" not in streaming.stderr
    with pytest.raises(dclust.InputError, match=r"parquet\. If they .* in exclude=\.$"):  # noqa: SIM117
        with dclust.Stream("in", "s", 2, columns=["x", "q"]) as stream:
            stream.drain()

    dclust.fit(write("clean.parquet", table.assign(q=table["x"] % 7)), "model", 2)
    predicting = command("predict", "model", "in", "--out", "o").stderr
    assert "--null." in predicting and "exclude" not in predicting
    with pytest.raises(dclust.InputError, match=r"no row of zeros\.$"):
        dclust.KMeans(2, metric="kl").fit(-np.eye(3))


def test_a_result_has_the_same_words_from_python_as_from_the_command(here):
    data = write("t.parquet", pd.DataFrame({"n": [1, 2, 3], "x": [1.0, 2, 9], "y": [3, 1, 2]}))
    from_python = dclust.fit(data, "a", 2, id="n", columns="x")["columns"]
    by_flags = summary_of("fit", data, "-k", 2, "--id", "n", "--columns", "x", "--out", "b")
    assert from_python == by_flags["columns"]


def test_an_option_that_a_later_release_adds_changes_no_stored_night(here, monkeypatch):
    job = read_job(write_job(model={"clip": 0.01}))[0]
    monkeypatch.setattr("dclust.nightly.job._ALWAYS_SIGNED", {"scale"})
    assert job.definition()["model"] == {"k": "auto", "scale": "auto", "clip": 0.01}
    assert job.signed_settings()["input"] == {"id": "customer"}


def test_a_value_is_written_as_each_front_end_takes_it(here):
    write("t.parquet", pd.DataFrame({"id": [1, 2], "a": [1.0, None], "b": [None, 2.0]}))
    job = write_job(
        "t.parquet",
        "id",
        rfm=None,
        model={"k": 1, "missing": "drop"},
        input={"columns": ["a", "b"]},
    )
    by_flags = command("fit", "t.parquet", "--columns", "a,b", "--missing", "drop", "--out", "o")
    assert "so --missing drop leaves" in by_flags.stderr
    assert "so model.missing = 'drop' leaves" in command("run", job).stderr
    with pytest.raises(dclust.InputError, match="so missing='drop' leaves"):
        dclust.fit("t.parquet", "o", columns=["a", "b"], missing="drop")


def test_an_error_from_a_worker_is_spelled_by_the_front_end_that_catches_it():
    sent = pickle.dumps(dclust.InputError(f"Give {option('nulls')} or {option('header', False)}."))
    assert pickle.loads(sent).args == ("Give nulls= or header=False.",)
    assert dclust.InputError(KeyError("x"), 2).args[1] == 2
    with pytest.raises(dclust.InputError) as caught, spelling(flag_spelling(Reading)):
        raise pickle.loads(sent)
    assert str(caught.value) == "Give --null or --no-header."


def test_a_users_text_that_looks_like_an_option_is_left_alone(here):
    write("t.parquet", pd.DataFrame({"x": [1.0, 2.0]}))
    for name in ("--date-format", option("date_format")):
        with pytest.raises(dclust.InputError) as caught:
            dclust.fit("t.parquet", "o", columns=name)
        assert repr(name) in str(caught.value)


def test_every_table_option_is_a_typed_keyword_a_flag_and_a_key_of_the_job_file(here):
    keywords = inspect.signature(dclust.fit).parameters
    hints = typing.get_type_hints(dclust.fit)
    flags = command("fit", "--help").stdout
    keys = command("run", write_job(input={"zzz": 1})).stderr
    keys += command("run", write_job(model={"zzz": 1})).stderr
    for each in (*declared(ColumnChoice), *declared(Reading), *declared(Recipe)):
        assert keywords[each.name].kind is inspect.Parameter.KEYWORD_ONLY
        assert hints[each.name] is not typing.Any
        assert each.name in dclust.fit.__doc__
        assert each.flag in flags
        assert each.name in keys


def test_no_message_below_the_command_line_names_a_flag():
    package = Path(dclust.__file__).parent
    for file in package.rglob("*.py"):
        if file.relative_to(package).parts[0] in ("cli", "options"):
            continue
        calls = [
            node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call)
        ]
        for call in calls:
            assert not re.search(r"['\" ]--[a-z]", ast.unparse(call)), file


@pytest.mark.slow
def test_a_type_checker_sees_the_keywords(here):
    Path("program.py").write_text(TYPED_PROGRAM)
    root = Path(dclust.__file__).parents[1]
    checked = ("--follow-imports", "silent", here / "program.py")
    report = python("-m", "mypy", *checked, cwd=root, check=False).stdout
    lines = [line.split(":")[1] for line in report.splitlines() if ": error:" in line]
    assert lines == ["4", "5", "6"]
