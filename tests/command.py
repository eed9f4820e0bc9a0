"""Run the command line."""

import json
import subprocess
import sys

from typer.testing import CliRunner

from dclust.cli.main import app


def dclust(*arguments):
    """In this process, which is quick."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def summary_of(*arguments):
    result = dclust(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def python(*arguments, check=True, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert not check or done.returncode == 0, done.stderr
    return done
