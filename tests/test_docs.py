"""The manual's examples run, and its links lead somewhere. A `text` block is not run."""

import os
import re
import shlex
from pathlib import Path

import pytest

from tests.command import dclust

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_after_the_demo(here, page):
    blocks, names = re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.S), {}
    assert not blocks or dclust("demo", "--rows", 20_000).exit_code == 0
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line.partition(" > ")[0])
            result = dclust(*arguments)
            assert (program, result.exit_code) == ("dclust", 0), result.stderr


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
