"""Real worker processes."""

import os
import signal
import time
from collections import Counter

import numpy as np
import psutil
import pytest
from distributed import get_client

import dclust
from dclust.engine import memory, progress
from dclust.engine.inputs import as_points
from dclust.methods.centroid.assign import tally_at
from tests.samples import blobs, frame, in_parts, labels_in, write_parts

ROWS = blobs(150_000, 8, 30, spread=9)[0].astype(np.float32)


@pytest.fixture(scope="module")
def expected():

    return dclust.KMeans(12).fit(ROWS)


@pytest.fixture(scope="module")
def client(expected):
    with dclust.open_scheduler(workers=2):
        yield get_client()


def kill_a_worker(client):
    victim, pid = min(client.run(os.getpid).items())
    os.kill(pid, signal.SIGKILL)
    return victim


def test_workers_give_the_centres_that_threads_do(client, expected):
    for rows in (ROWS, in_parts(ROWS, 7)):
        model = dclust.KMeans(12).fit(rows)
        np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
        np.testing.assert_array_equal(np.asarray(model.labels_), expected.labels_)


def test_nothing_listens_beyond_loopback(client):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [s for p in family for s in p.net_connections() if s.status == psutil.CONN_LISTEN]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


def test_bad_input_found_on_a_worker_is_an_input_error(client):
    with pytest.raises(dclust.InputError, match="NaN"):
        dclust.KMeans(2).fit(in_parts(np.vstack([ROWS[:50], ROWS[:1] * np.nan]), 3))


def test_workers_hold_nothing_after_a_fit(client):

    dclust.KMeans(3).fit(in_parts(ROWS, 4))
    for _ in range(200):
        if not any((held := client.run(lambda: memory._claimed)).values()):
            break
        time.sleep(0.05)
    assert set(held.values()) == {0}


@pytest.mark.parametrize("stage", ["Seeding", "Lloyd", "Writing labels"])
def test_a_worker_killed_mid_fit_changes_nothing(client, expected, stage, tmp_path):
    client.wait_for_workers(2)
    killed = []

    def listener(update):
        if update.stage == stage and not killed:
            killed.append(kill_a_worker(client))

    data = write_parts(tmp_path / "data", frame(ROWS), 5)
    with progress.listening(listener):
        summary = dclust.fit(data, tmp_path / "out", 12, scale="none")
    assert killed[0] not in client.nthreads()
    assert summary["centers"] == expected.cluster_centers_.tolist()
    labels = labels_in(tmp_path / "out")
    np.testing.assert_array_equal(labels["row"], np.arange(len(ROWS)))
    np.testing.assert_array_equal(labels["cluster"], expected.labels_)


def test_blocks_spread_out_again_when_a_worker_is_replaced(client):
    client.wait_for_workers(2)
    points = as_points(in_parts(ROWS, 6))
    before = tally_at(points, ROWS[:3])
    victim = kill_a_worker(client)
    while victim in client.nthreads():
        assert tally_at(points, ROWS[:3]).cost == before.cost
    client.wait_for_workers(2)
    assert tally_at(points, ROWS[:3]).cost == before.cost
    assert sorted(Counter(points.collect(lambda _: os.getpid())).values()) == [3, 3]
