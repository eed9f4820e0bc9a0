"""Data larger than memory."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import dask
import numpy as np
import psutil
import pytest

import dclust
from dclust.engine import memory, scratch, shuffle, tasks
from tests.samples import blobs, frame, in_parts, labels_in, write_parts

ROWS = blobs(150_000, 8, 12, spread=6)[0]
WEIGHTS = np.arange(len(ROWS)) % 4
TIGHT = {memory.LIMIT_SETTING: "50MB"}  # room for about a quarter of the rows

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")


@pytest.fixture
def spills(monkeypatch):
    """The sizes of the arrays that went to scratch."""
    sizes, spill = [], scratch.ScratchArray.__init__

    def counted(self, array, *place):
        spill(self, array, *place)
        sizes.append(array.nbytes)

    monkeypatch.setattr(scratch.ScratchArray, "__init__", counted)
    return sizes


def open_in(folder, pid="self"):
    links = []
    for handle in Path(f"/proc/{pid}/fd").iterdir():
        try:
            links.append(os.readlink(handle))
        except OSError:
            continue
    return [link for link in links if link.startswith(str(folder))]


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_files_that_do_not_fit_give_the_same_result(here, spills, monkeypatch, disk_is_full):
    data = write_parts("data", frame(ROWS).assign(w=WEIGHTS), 4)
    expected = dclust.fit(data, "in-memory", 6, weight="w")
    assert not spills
    if disk_is_full:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with dask.config.set(TIGHT):
        assert dclust.fit(data, "out", 6, weight="w")["centers"] == expected["centers"]
    assert labels_in("out").equals(labels_in("in-memory"))
    assert not spills if disk_is_full else sum(spills) > ROWS.nbytes / 2


def test_a_detected_limit_spills_with_no_flag(spills, monkeypatch):
    expected = dclust.KMeans(6).fit(ROWS).cluster_centers_
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=50e6))
    np.testing.assert_array_equal(
        dclust.KMeans(6).fit(in_parts(ROWS, 9)).cluster_centers_, expected
    )
    assert spills


@linux_only
@pytest.mark.parametrize("fails", [False, True])
def test_scratch_is_given_back_after_success_and_failure(tmp_path, spills, fails):
    with dask.config.set({**TIGHT, "temporary-directory": str(tmp_path)}, scheduler="sync"):
        # A wrong `init` is refused only once every block is loaded.
        model = dclust.KMeans(3, init=[[0]] * 3 if fails else "k-means||")
        with pytest.raises(dclust.InputError) if fails else nullcontext():
            model.fit(in_parts(ROWS, 30))
        del model
    gc.collect()  # an error's traceback refers to the blocks
    assert spills
    assert open_in(tmp_path) == list(tmp_path.iterdir()) == []


@linux_only
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_scratch_is_private_and_gone_however_the_run_is_stopped(here, stop, code):
    data, folder = write_parts("data", frame(ROWS), 4), here / "scratch"
    folder.mkdir()
    fit = "fit", data, "-k", "300", "--set", "effort=100", "--out", "out"
    env = os.environ | {"TMPDIR": str(folder), "DASK_DCLUST__MEMORY_LIMIT": "50MB"}
    with subprocess.Popen([sys.executable, "-m", "dclust", *fit], env=env) as process:
        while process.poll() is None and not open_in(folder, process.pid):
            time.sleep(0.02)
        assert list(folder.iterdir()) == []
        process.send_signal(stop)
    assert (process.returncode, list(folder.iterdir())) == (code, [])
    assert not Path("out/summary.json").exists()


def test_a_shuffle_stays_in_memory_while_it_fits_if_the_disk_is_nearly_full(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**29))

    def shuffled(size):
        parcels = dict.fromkeys(range(5), np.ones(size))
        senders = [tasks.task("parcels", parcels.copy) for _ in range(5)]
        return [np.sum(group) for group in tasks.compute(shuffle.regrouped(senders, 5))]

    assert shuffled(100_000) == [500_000] * 5
    with dask.config.set(TIGHT), pytest.raises(OSError, match="neither in memory nor in scratch"):
        shuffled(100_000)


SERVICE = "system.slice/dclust.service"


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {"memory.max": 7}, 7),
        ("0::/docker/abc", {"memory.max": 7}, 7),
        (f"0::/{SERVICE}", {f"{SERVICE}/memory.max": 7, "system.slice/memory.max": "max"}, 7),
        (f"0::/{SERVICE}", {f"{SERVICE}/memory.max": 7, "system.slice/memory.high": 5}, 5),
        (f"0::/{SERVICE}", {"user.slice/memory.max": 7}, None),
        (
            "5:cpu:/\n4:memory:/slurm/job_1/step_0",
            {"memory/slurm/job_1/memory.limit_in_bytes": 7},
            7,
        ),
    ],
)
def test_the_memory_limit_is_that_of_its_own_cgroup(here, monkeypatch, own, files, expected):
    for name, content in {"own": own, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", here / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", here)
    monkeypatch.setattr(memory, "cgroup_limit", memory.cgroup_limit.__wrapped__)
    assert memory.cgroup_limit() == expected
    assert (memory.detected_limit() == expected) == bool(expected)
