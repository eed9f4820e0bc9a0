"""The manual's examples run, and its links lead somewhere.

Every page has one at least. A `toml` block goes into the file that its first line names. A `text`
block is output, or needs what a test cannot have, such as Docker, and is not run.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.clusters import PROGRAMS, ROOT
from tests.command import dclust

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INSTALLING = "python3 -m venv", "pip install"
"""`tests/test_install.py` tries that."""


@pytest.fixture(scope="module")
def after_the_demo(tmp_path_factory):
    """What the examples need of a clone, and a small demo."""
    folder = tmp_path_factory.mktemp("docs")
    for name in ("deploy", "jobs"):
        shutil.copytree(
            ROOT / name, folder / name, ignore=shutil.ignore_patterns("orders", "segments")
        )
    assert dclust("demo", "--rows", 20_000, "--out", folder / "dclust-demo").exit_code == 0
    return folder


def run_line(line):
    if line.startswith("dclust "):  # in this process, which is quicker
        result = dclust(*shlex.split(line.partition(" > ")[0], comments=True)[1:])
        assert result.exit_code == 0, result.stderr
    elif not line.startswith(INSTALLING):
        where = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
        done = subprocess.run(line, shell=True, env=os.environ | where, capture_output=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_after_the_demo(after_the_demo, here, page):
    shutil.copytree(after_the_demo, here, dirs_exist_ok=True)
    blocks, names = re.findall(r"```(sh|python|toml)\n(.*?)```", page.read_text(), re.S), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        elif language == "toml":
            with open(re.search(r"\w+\.toml", code.splitlines()[0])[0], "a") as file:
                file.write(code)
        else:
            for line in code.splitlines():
                run_line(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = Path(os.path.normpath(page.parent / name)) if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ], link
