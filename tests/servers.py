"""Real programs, on loopback or on a socket file. A test skips if its program is absent."""

import glob
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import pytest


def program(name, *patterns):
    found = shutil.which(name) or next((p for each in patterns for p in glob.glob(each)), None)
    if not found:
        give_up(f"{name} is not installed")
    return found


def give_up(reason):
    (pytest.fail if os.environ.get("DCLUST_SKIP_NOTHING") else pytest.skip)(reason)


@contextmanager
def postgres():
    import psycopg

    control = program("pg_ctl", "/usr/lib/postgresql/*/bin/pg_ctl")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            command = [control, "-s", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, timeout=120)

        run("initdb", "-o", "-U tester -A trust -E UTF8 --no-locale --no-sync")
        run("start", "-l", f"{folder}/log", "-o", f"-k {folder} -h '' -F -c jit=off")
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres") as connection:
                connection.autocommit = True
                yield connection
        finally:
            run("stop", "-m", "immediate")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)
