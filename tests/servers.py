"""Real programs, on loopback or on a socket file. A test skips if its program is absent."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

from tests.clusters import eventually, free_ports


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


S3_KEYS = {
    "AWS_ACCESS_KEY_ID": "dummy-key-id",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-value",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@contextmanager
def s3():
    """SeaweedFS with a bucket `bucket`. This process and its children are pointed at it."""
    import s3fs

    names = [
        f"-{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = free_ports(len(names))
    command = [
        program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3",
        "-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64",
        "-master.electionTimeout=500ms", "-volume.max=50", "-volume.minFreeSpace=0",
        *(f"{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]  # fmt: skip
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name, value in (S3_KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}"}).items():
            patch.setenv(name, value)
        patch.setenv("no_proxy", "127.0.0.1")
        s3fs.S3FileSystem.clear_instance_cache()
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                eventually(
                    lambda: socket.create_connection(("127.0.0.1", ports[0])).close() or True
                )
                files = s3fs.S3FileSystem(use_listings_cache=False)
                files.makedirs("bucket", exist_ok=True)
                eventually(lambda: files.pipe_file("bucket/ready", b"x" * 9999))
                yield files
            finally:
                server.kill()
