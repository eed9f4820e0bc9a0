import os
import signal
import tracemalloc

import dask
import numpy as np
import pyarrow as pa
import pytest
from sklearn.cluster import KMeans as Peer

import dclust
from dclust.engine import blocks, progress
from dclust.engine.inputs import as_points
from dclust.errors import FewerClustersWarning, InputError
from dclust.kernels.packed_rows import PackedRows
from dclust.methods.centroid import many_centers
from tests import faults, twins
from tests.clusters import Cluster
from tests.samples import blobs, documents, in_parts, missed_clusters, same_grouping, write

ROWS = blobs(3000, 128, 40, spread=25)[0].astype(np.float32)


def centers(rows, k=70, weights=None, **settings):
    return dclust.KMeans(k, **settings).fit(rows, sample_weight=weights).cluster_centers_


def as_lists(rows):
    return {"embedding": pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])}


@pytest.mark.parametrize("effort", [0.1, None, 3])
def test_labels_and_the_cost_are_exact_at_any_effort(effort):
    model = dclust.KMeans(70, effort=effort).fit(ROWS)
    squared = twins.squared_distances(ROWS, model.cluster_centers_)
    np.testing.assert_array_equal(model.labels_, squared.argmin(axis=1))
    assert model.inertia_ == model.history_[-1].sse == pytest.approx(squared.min(axis=1).sum())
    assert len(set(model.labels_)) == 70


def test_it_costs_less_than_scikit_learn_and_less_again_with_more_effort():
    least, default, most = (dclust.KMeans(70, effort=e).fit(ROWS).inertia_ for e in (0.1, 1, 4))
    assert most < default < least
    assert default < Peer(70, random_state=0).fit(ROWS).inertia_


@pytest.mark.parametrize("spread", [0.01, 3])
def test_every_one_of_many_clusters_gets_a_centre(spread):
    rows, truth = blobs(6000, 128, 200, spread)
    assert missed_clusters(centers(rows, 200), rows, truth) == 0


def test_groups_of_near_duplicates_are_found_however_skewed_their_sizes():
    rng = np.random.default_rng(5)
    truth = np.concatenate([np.arange(500), rng.zipf(1.3, 6000) % 500])
    rows = rng.normal(size=(500, 128))[truth] + rng.normal(0, 0.05, (len(truth), 128))
    assert same_grouping(dclust.KMeans(500).fit(rows).labels_, truth)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dear", [False, True], ids=["scanned", "through an index"])
def test_any_split_and_any_lost_memo_give_the_same_centres(monkeypatch, metric, dear):
    if dear:
        monkeypatch.setattr(many_centers, "_WORK", 1)
    weights = np.random.default_rng(0).random(len(ROWS)).round(1)
    expected = centers(ROWS, weights=weights, metric=metric)
    take, rng = blocks.Memo.take, np.random.default_rng(0)
    monkeypatch.setattr(blocks.Memo, "take", lambda *a: take(*a) if rng.random() < 0.9 else None)
    found = centers(in_parts(ROWS, 5), weights=weights, metric=metric)
    np.testing.assert_array_equal(found, expected)


def test_the_cosine_distance_gives_unit_centres_and_the_labels_of_predict():
    model = dclust.KMeans(70, metric="cosine").fit(ROWS)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    np.testing.assert_array_equal(model.labels_, model.predict(ROWS))
    np.testing.assert_array_equal(model.labels_, (ROWS @ model.cluster_centers_.T).argmax(axis=1))
    assert model.cost_ == pytest.approx(model.inertia_)


def test_without_a_tolerance_every_centre_is_the_mean_of_its_rows():
    model = dclust.KMeans(70, tol=0).fit(ROWS)
    means = [ROWS[model.labels_ == label].mean(axis=0, dtype=np.float64) for label in range(70)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-9)


def test_given_centres_and_no_tolerance_are_plain_lloyd():
    rows = ROWS.astype(np.float64)
    plain = Peer(70, init=rows[:70], max_iter=3, tol=0, n_init=1).fit(rows).cluster_centers_
    np.testing.assert_allclose(centers(rows, init=rows[:70], max_iter=3, tol=0), plain, atol=1e-9)


@pytest.mark.parametrize("effort", [0.1, None])
def test_repeated_rows_each_get_a_centre_and_too_few_are_warned_of(effort):
    rows = np.repeat(ROWS[:80], 7, axis=0)
    assert dclust.KMeans(80, effort=effort).fit(rows).inertia_ == 0
    with pytest.warns(FewerClustersWarning, match="Found 80 of the 100"):
        assert dclust.KMeans(100, effort=effort).fit(rows).inertia_ == 0


@pytest.mark.parametrize("metric", ["cosine", "pearson"])
@pytest.mark.parametrize("distinct", [20, 50])
def test_too_few_directions_are_warned_of(metric, distinct):
    rows = np.repeat(ROWS[:distinct], 5, axis=0)
    with pytest.warns(FewerClustersWarning, match=f"Found {distinct} of the 70"):
        assert dclust.KMeans(70, metric=metric).fit(rows).inertia_ == 0


# The last two stop the tree, and the usual route ends about 2% higher on these rows.
@pytest.mark.parametrize(("far", "allowed"), [(1e9, 1.01), (1e15, 1.03), (3e38, 1.03)])
def test_a_far_row_takes_one_centre_and_one_of_weight_zero_none(far, allowed):
    rows = np.vstack([ROWS, np.full((1, 128), far, np.float32)])
    model = dclust.KMeans(70).fit(rows)
    assert model.inertia_ < allowed * dclust.KMeans(69).fit(ROWS).inertia_
    without = centers(rows, weights=np.arange(3001) < 3000)
    assert np.abs(without).max() < 1e3
    np.testing.assert_array_equal(without, centers(ROWS, weights=np.ones(3000)))


def test_far_rows_of_every_size_do_not_stop_the_tree():
    far = np.logspace(3, 12, 10, dtype=np.float32)[:, None] * np.ones(128, np.float32)
    model = dclust.KMeans(80, effort=0.1).fit(np.vstack([ROWS, far]))
    assert model.inertia_ < 1.01 * dclust.KMeans(70, effort=0.1).fit(ROWS).inertia_


@pytest.mark.parametrize(("unit", "first"), [(1e30, 0), (1e-36, 0), (1e-60, 0), (1, 1.7e15)])
def test_neither_the_unit_nor_a_large_constant_column_raises_the_cost(unit, first):
    rows = ROWS.astype(np.float64)
    rows[:, 0] = 0
    expected = dclust.KMeans(70).fit(rows).inertia_
    rows[:, 0] = first
    found = dclust.KMeans(70).fit(rows * unit).inertia_
    assert found / unit**2 == pytest.approx(expected, rel=0.03)


def test_pearson_takes_dense_rows_that_are_mostly_zeros():
    rows = np.zeros((290, 300))
    rows[np.arange(290), 1 + np.arange(290) % 5] = 1
    rows[np.arange(290), 10 + np.arange(290)] = -1
    labels = dclust.KMeans(5, metric="pearson").fit(rows).labels_
    assert len(set(zip(labels, np.arange(290) % 5, strict=True))) == len(set(labels)) == 5


def test_the_history_of_the_cosine_is_in_its_own_cost():
    costs = [step.sse for step in dclust.KMeans(70, metric="cosine", effort=0.1).fit(ROWS).history_]
    assert len(costs) > 1
    assert costs[0] == pytest.approx(costs[-1], rel=0.1)


def test_the_stop_rule_holds_at_a_low_effort_too():
    settings = [{}, {"max_iter": 1}, {"tol": 0.9}]
    assert [dclust.KMeans(70, effort=0.1, **each).fit(ROWS).n_iter_ for each in settings] == [
        2,
        1,
        1,
    ]


def test_memory_does_not_grow_with_the_square_of_k():
    rows = blobs(24_000, 4, 10)[0]
    centers(rows[:5000], 2048, effort=0.1)  # loads the kernels
    tracemalloc.start()
    centers(rows, 12_000, effort=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000**2 / 2


def test_nor_does_it_for_sparse_rows():
    rows, _ = documents(5000, 3000, 40, topical=0.4)
    dclust.KMeans(5).fit(rows)  # loads the kernels
    tracemalloc.start()
    dclust.KMeans(2000).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 4


def test_every_float16_is_widened_exactly():
    halves = np.arange(2**16 - 1, dtype=np.uint16).view(np.float16).reshape(-1, 3)
    np.testing.assert_array_equal(PackedRows(halves).unpacked(), halves.astype(np.float32))


@pytest.mark.parametrize("kind", ["float16", "int8", "uint8"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_narrow_rows_give_the_model_of_float32_and_are_held_narrow(here, monkeypatch, kind, metric):
    narrow = (ROWS + 100 * (kind == "uint8")).clip(0 if kind == "uint8" else -127, 127).astype(kind)
    expected = centers(narrow.astype(np.float32), metric=metric, effort=0.1)
    sizes = []
    claim = blocks.memory.claim

    def spy(size, share, limit):
        sizes.append(size)
        return claim(size, share, limit)

    monkeypatch.setattr(blocks.memory, "claim", spy)
    for rows in (narrow, in_parts(narrow, 2)):
        np.testing.assert_array_equal(centers(rows, metric=metric, effort=0.1), expected)
    settings = {"metric": metric, "effort": 0.1}
    dclust.fit(write("t.parquet", as_lists(narrow)), "out", 70, settings=settings)
    np.testing.assert_array_equal(dclust.load("out").centers, expected)
    assert max(sizes) < 1.2 * narrow.nbytes / len(as_points(narrow).starts)


def test_float16_that_overflowed_is_refused():
    rows = ROWS.astype(np.float16)
    rows[5, 9] = np.inf
    with pytest.raises(InputError, match="infinity in column 9"):
        centers(rows)


def test_an_interrupted_fit_goes_on_from_its_last_round(here, caplog, monkeypatch):
    def interrupt(update):
        if (update.stage, update.done) == ("Searching", 1):
            raise KeyboardInterrupt

    data = write("t.parquet", as_lists(ROWS))
    caplog.set_level("INFO", "dclust")
    with (
        dask.config.set({"dclust.checkpoint-seconds": 0}),
        pytest.raises(KeyboardInterrupt),
        progress.listening(interrupt),
    ):
        dclust.fit(data, "out", 70)
    assert os.listdir("out") == [".dclust-checkpoint.json"]
    assert dclust.fit(data, "out", 70)["centers"] == dclust.fit(data, "fresh", 70)["centers"]
    assert "Resuming from a checkpoint: round 1" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("moment", [("Seeding", 3, 0.02), ("Searching", 1, 0.1)])
def test_a_killed_worker_changes_nothing(here, moment):
    for part, rows in enumerate(np.split(blobs(12_000, 128, 40, spread=25)[0], 4)):
        write(f"data/{part}.parquet", as_lists(rows))
    dclust.fit("data", "expected", 70)
    with Cluster() as cluster:
        sabotage = moment, int(signal.SIGKILL), [cluster.workers[0].pid]
        command = "fit", here / "data", "-k", 70, "--out", here / "out"
        done = cluster.dclust(*command, sabotage=sabotage, healing=True, **faults.QUICK)
    assert done.returncode == 0, done.stderr
    assert "Struck" in done.stdout
    assert faults.outcome(here / "out") == faults.outcome(here / "expected")
