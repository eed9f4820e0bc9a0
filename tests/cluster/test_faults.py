"""Real processes, with all data on S3."""

import gc
import os
import signal
import subprocess
import sys

import pytest
from distributed import Client, get_client

import dclust
from dclust.engine import memory, progress
from tests import faults, servers
from tests.clusters import Cluster, eventually, free_ports
from tests.command import python
from tests.faults import OPTIONS, QUICK, SETTINGS, fit_under_kill, outcome
from tests.samples import snapshot, write

pytestmark = pytest.mark.slow

DATA = "s3://bucket/data"
SHORT = {"DASK_DCLUST__WAIT_SECONDS": "2", **QUICK}


def failure(done):
    """The one message of a run that failed."""
    lines = [line for line in done.stderr.splitlines() if not line.startswith("Waiting")]
    assert (done.returncode, len(lines)) == (1, 1), done.stderr
    return lines[0]


@pytest.mark.parametrize(
    ("victim", "stage"),
    [
        *(("one worker", stage) for stage in ("Seeding", "Lloyd", "Writing labels")),
        ("all workers", "Lloyd"),
    ],
)
def test_killed_workers_change_nothing(cluster, expected, out, victim, stage):
    (done,) = fit_under_kill(cluster, "s3://bucket", out, victim, (stage, 1, 0.01))
    assert "Struck" in done.stdout
    assert outcome(out) == expected


@pytest.mark.parametrize("victim", ["the client", "the scheduler"])
def test_the_same_command_resumes_from_its_checkpoint(cluster, expected, out, victim, s3):
    first, second = fit_under_kill(cluster, "s3://bucket", out, victim, ("Lloyd", 5, 0))
    assert victim == "the client" or "Lost the scheduler" in failure(first)
    assert "Resuming from a checkpoint: iteration 5" in second.stderr
    assert outcome(out) == expected
    assert not [name for name in s3.find(out) if ".dclust-checkpoint" in name]


@pytest.mark.parametrize("change", ["seed", "input"])
def test_a_checkpoint_of_other_input_or_settings_is_ignored(here, change, caplog):
    def interrupt(update):
        if update.stage == "Lloyd":
            raise KeyboardInterrupt

    data = write("t.parquet", faults.TABLE[:5000])
    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        dclust.fit(data, "out", 9)
    assert os.listdir("out") == [".dclust-checkpoint.json"]
    if change == "input":
        write(data, faults.TABLE[5000:10_000])
    seed = int(change == "seed")
    assert (
        dclust.fit(data, "out", 9, seed=seed)["centers"]
        == dclust.fit(data, "fresh", 9, seed=seed)["centers"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_random_kill_changes_nothing(cluster, expected, out, seed):
    fit_under_kill(cluster, "s3://bucket", out, *faults.random_kill(seed))
    assert outcome(out) == expected


def test_workers_that_join_retire_or_pause_change_nothing(expected, out):
    def pause(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-6

    def meddle(update):
        client = get_client()
        if (update.stage, update.done) == ("Lloyd", 2):
            cluster.add_worker()
            client.wait_for_workers(3)
        elif (update.stage, update.done) == ("Lloyd", 5):
            client.retire_workers([min(client.nthreads())])
        elif (update.stage, update.done) == ("Lloyd", 8):
            client.run(pause, workers=[max(client.nthreads())])
            eventually(
                lambda: "paused" in client.run(lambda dask_worker: dask_worker.status.name).values()
            )

    with Cluster() as cluster, dclust.open_scheduler(scheduler=cluster.address):
        get_client().wait_for_workers(2)
        with progress.listening(meddle):
            dclust.fit(DATA, out, 12, settings=SETTINGS)
    assert outcome(out) == expected


def test_losing_every_worker_or_the_schedulers_answers_is_an_error_in_time(cluster, expected, s3):
    before, command = (
        s3.find("bucket/expected"),
        ("fit", DATA, *OPTIONS, "--out", "s3://bucket/expected"),
    )
    for sent, pids, message in (
        (signal.SIGKILL, [worker.pid for worker in cluster.workers], "no workers for 2 s"),
        (signal.SIGSTOP, [cluster.scheduler.pid], "Lost the scheduler"),
    ):
        cluster.heal()
        with Client(cluster.address) as client:
            client.wait_for_workers(2)
        done = cluster.dclust(*command, sabotage=(("Seeding", 1, 0), int(sent), pids), **SHORT)
        cluster.scheduler.send_signal(signal.SIGCONT)
        assert message in failure(done)
        assert (s3.find("bucket/expected"), outcome("s3://bucket/expected")) == (before, expected)


def test_no_scheduler_is_an_error(here):
    address = f"tcp://127.0.0.1:{free_ports()[0]}"
    done = python(
        "-m", "dclust", "demo", "--scheduler", address, env=os.environ | SHORT, check=False
    )
    assert f"Cannot connect to a scheduler at {address}" in failure(done)


@pytest.mark.parametrize(
    ("source", "message"),
    [("raise ImportError", "does not have dclust"), ("__version__ = '9'", "has dclust 9")],
)
def test_a_missing_or_other_dclust_is_named(here, source, message):
    (here / "site/dclust").mkdir(parents=True)
    (here / "site/dclust/__init__.py").write_text(source)
    other = {"PYTHONPATH": str(here / "site")}
    with Cluster(0, scheduler_environment=other) as cluster:
        assert f"The scheduler {message}" in failure(cluster.dclust("demo"))
    with Cluster(0) as cluster:
        assert "no workers" in failure(cluster.dclust("demo", DASK_DCLUST__WAIT_SECONDS="1"))
        cluster.add_worker(**other)
        assert message in failure(cluster.dclust("demo"))
    assert not (here / "dclust-demo").exists()


def test_an_input_object_replaced_mid_run_is_an_error(cluster, out, s3):
    def replace(update):
        if update.stage == "Lloyd":
            faults.TABLE[500:1000].to_parquet(f"{out}.parquet")

    faults.TABLE[:500].assign(key=range(500)).to_parquet(f"{out}.parquet")
    with (
        pytest.raises(dclust.InputChangedError, match="changed"),
        dclust.open_scheduler(scheduler=cluster.address),
        progress.listening(replace),
    ):
        dclust.fit(f"{out}.parquet", out, 3, id="key")
    assert not s3.exists(f"{out}/summary.json")


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_work_and_frees_the_cluster(cluster, expected, out, sent):
    with Client(cluster.address) as client:
        client.run(gc.collect)  # a task that failed in an earlier test leaves its block as garbage
    done = cluster.dclust(
        "fit", DATA, *OPTIONS, "--out", out, sabotage=(("Lloyd", 2, 0.01), int(sent), [0])
    )
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")
    with Client(cluster.address) as client:
        eventually(lambda: not any(client.run(lambda: memory._claimed).values()), 10)
        assert not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def test_a_full_disk_is_an_error_that_keeps_the_last_result(here):
    if subprocess.run([servers.program("unshare"), "-rm", "true"]).returncode:
        servers.give_up("this user may not make a mount namespace")
    write("small.parquet", faults.TABLE[:100]), write("large.parquet", faults.TABLE)
    fit = f"{sys.executable} -m dclust fit -k 3 --out disk/out"
    script = f"""mkdir disk; mount -t tmpfs -o size=500k none disk; {fit} small.parquet
        cp -r disk/out before; {fit} large.parquet; code=$?; cp -r disk/out after; exit $code"""
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)
    assert "No space left" in failure(done)
    after = snapshot("after")
    after.pop(".dclust-checkpoint.json")
    assert after == snapshot("before")
