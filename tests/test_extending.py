"""The manual's example of a new method, added to a copy of the project just as it says."""

import json
import os
import re
import shutil

import pytest

from tests.clusters import ROOT
from tests.command import python
from tests.samples import blobs, frame, write

pytestmark = pytest.mark.slow

REGISTRY = "dclust/methods/registry.py"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs Python in the copy."""
    copy = tmp_path_factory.mktemp("extended")
    for name in ("dclust", "deploy", "docs", "jobs", "tests"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", copy)
    manual = (ROOT / "docs/architecture.md").read_text()
    edits = dict(re.findall(r"```py\n# (\S+)\n(.*?)```", manual, re.S))
    assert len(edits) == 3
    registry = (copy / REGISTRY).read_text()
    edits[REGISTRY] = registry.replace("METHODS = {\n", f"METHODS = {{\n    {edits[REGISTRY]}")
    for path, text in edits.items():
        (copy / path).write_text(text)
    environment = os.environ | {"PYTHONPATH": str(copy)}
    return lambda *arguments: python(*arguments, cwd=copy, env=environment, check=False)


def test_the_new_method_passes_the_tests_of_every_method(run):
    done = run("-m", "pytest", "-q", "-n", 0, "-k", "bands")
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 40


def test_the_command_knows_the_new_method_with_its_setting_and_its_finding(run, tmp_path):
    assert "bands" in run("-m", "dclust", "fit", "--help").stdout
    data = write(tmp_path / "t.parquet", frame(blobs(600, 2)[0]))
    options = "--method", "bands", "-k", 4, "--set", "column=1", "--out", tmp_path / "out"
    summary = json.loads(run("-m", "dclust", "fit", data, *options, "--json").stdout)
    assert (summary["sizes"], summary["sampled"]) == ([150] * 4, 600)


def test_the_example_passes_the_checks_of_the_source(run):
    for check in (("ruff", "check", "dclust"), ("mypy", "dclust")):
        done = run("-m", *check)
        assert done.returncode == 0, done.stdout
