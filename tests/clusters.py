"""A real cluster on loopback: `dask scheduler` and `dask worker`, each a process to kill."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROGRAMS = Path(sys.executable).parent


def free_ports(count=1):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(OSError):
            if found := check():
                return found
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.05)


class Cluster:
    """`environment` is added to that of every process, the client included."""

    def __init__(self, workers=2, environment=None, protocol="tcp", scheduler_environment=None):
        self._folder = tempfile.TemporaryDirectory()
        self._environment = os.environ | {"PYTHONPATH": str(ROOT)} | (environment or {})
        self._scheduler_environment = scheduler_environment or {}
        (self._port,) = free_ports()
        self.address = f"{protocol}://127.0.0.1:{self._port}"
        self.scheduler = self._start_scheduler()
        self.workers = [self._start_worker() for _ in range(workers)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
        self._folder.cleanup()

    def add_worker(self, **environment):
        self.workers.append(self._start_worker(environment))

    def heal(self):
        """Replace what has died, as an orchestrator would."""
        if self.scheduler.poll() is not None:
            for worker in self.workers:  # they would end by themselves, in a while
                worker.kill()
                worker.wait()
            self.scheduler = self._start_scheduler()
        self.workers = [w if w.poll() is None else self._start_worker() for w in self.workers]

    def dclust(self, *arguments, sabotage=None, healing=False, **environment):
        """Run a command. `sabotage` is (moment, signal, pids), as tests/saboteur.py takes them."""
        module = ["tests.saboteur", repr(sabotage)] if sabotage else ["dclust"]
        command = [sys.executable, "-m", *module, *map(str, arguments), "--scheduler", self.address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=self._environment | environment, **pipes) as process:
            for _ in range(1200):
                with suppress(subprocess.TimeoutExpired):
                    out, err = process.communicate(timeout=0.1)
                    return subprocess.CompletedProcess(command, process.returncode, out, err)
                if healing:
                    self.heal()
            process.kill()
            raise AssertionError(f"{arguments} hangs: {process.stderr.read()}")

    def _start_scheduler(self):
        where = "--host", self.address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        process = self._dask("scheduler", *where, environment=self._scheduler_environment)
        eventually(lambda: socket.create_connection(("127.0.0.1", self._port)).close() or True)
        return process

    def _start_worker(self, environment=None):
        where = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        size = "--no-nanny", "--nthreads", "1", "--memory-limit", "4GB"
        return self._dask("worker", self.address, *where, *size, environment=environment)

    def _dask(self, *arguments, environment):
        own = {"DASK_TEMPORARY_DIRECTORY": self._folder.name, "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.Popen(
            [PROGRAMS / "dask", *arguments],
            env=self._environment | own | (environment or {}),
            cwd=self._folder.name,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
