"""One fit on a cluster, under a seeded random kill."""

import json
import random
import signal

import pandas as pd

import dclust
from dclust.storage.location import Location
from tests.samples import blobs, frame

TABLE = frame(blobs(120_000, 6, 30, spread=9)[0])
SETTINGS = {"effort": 0.05, "tol": 0, "max_iter": 12}
OPTIONS = "-k", 12, *(f"--set={name}={value}" for name, value in SETTINGS.items())
QUICK = {"DASK_DCLUST__CHECKPOINT_SECONDS": "0", "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
VICTIMS = "one worker", "all workers", "the client", "the scheduler"


def prepare(home):
    """Write the input under `home`, and return what a run on threads makes of it."""
    (Location.of(home) / "data").make_folder()
    for part in range(6):
        TABLE[part * 20_000 :][:20_000].to_parquet(f"{home}/data/{part}.parquet", index=False)
    with dclust.open_scheduler():
        dclust.fit(f"{home}/data", f"{home}/expected", 12, settings=SETTINGS)
    return outcome(f"{home}/expected")


def outcome(folder):
    labels = pd.read_parquet(f"{folder}/labels")
    return json.dumps((Location.of(folder) / "model.json").read_json()), labels.to_numpy().tobytes()


def fit_under_kill(cluster, home, out, victim, moment):
    """Repeats the command if it died, as cron would. Returns every try."""
    cluster.heal()
    workers = [worker.pid for worker in cluster.workers]
    pids = dict(zip(VICTIMS, (workers[:1], workers, [0], [cluster.scheduler.pid]), strict=True))
    command = "fit", f"{home}/data", *OPTIONS, "--out", out
    sabotage = moment, int(signal.SIGKILL), pids[victim]
    tries = [cluster.dclust(*command, sabotage=sabotage, healing=victim in VICTIMS[:2], **QUICK)]
    if tries[0].returncode and victim in VICTIMS[2:]:
        cluster.heal()
        tries.append(cluster.dclust(*command))
    assert tries[-1].returncode == 0, tries[-1].stderr
    return tries


def random_kill(seed):
    rng = random.Random(seed)
    return rng.choices(VICTIMS, [4, 2, 2, 2])[0], (None, rng.randint(1, 30), rng.uniform(0, 0.04))
