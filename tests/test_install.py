"""The package as users get it. Its dependencies are borrowed from this environment."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.command import python

ROOT = Path(__file__).parents[1]
PIP = "-m", "pip", "--disable-pip-version-check"
OFFLINE = "--no-deps", "--no-build-isolation", "--no-index"


def wheel(folder):
    python(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("dclust-*.whl"))


def repository(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_a_read_only_install_runs_the_demo_from_elsewhere(source, tmp_path):
    site = tmp_path / "site"
    python(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, source(tmp_path))
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    installed = set(site.rglob("*"))
    where = {
        "cwd": tmp_path,
        "env": os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"},
    }
    try:
        assert str(site) in python("-c", "import dclust; print(dclust.__file__)", **where).stdout
        assert "5 clusters" in python(site / "bin/dclust", "demo", "--rows", 2000, **where).stdout
        assert set(site.rglob("*")) == installed  # root may write in spite of the mode
    finally:
        subprocess.run(["chmod", "-R", "u+w", site], check=True)
