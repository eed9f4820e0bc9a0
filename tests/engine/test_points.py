import gc
from dataclasses import dataclass

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback

import dclust
from dclust.engine import memory, placement, tasks
from dclust.engine.blocks import ArrayPiece, Contents, Memo, Origin
from dclust.engine.held import Held
from dclust.engine.inputs import as_points
from tests.samples import blobs, column, in_parts, split


@dataclass(frozen=True)
class Seen:
    rows: frozenset

    def merge(self, other):
        return Seen(self.rows | other.rows)


@pytest.mark.parametrize("threads", [1, 3, 20])
def test_a_pass_sees_every_row_at_its_position(threads):
    with dask.config.set(num_workers=threads):
        points = as_points(split(column(*range(100)), 0, 0, *range(3, 90, 4)))
        seen = points.reduce(lambda b: Seen(frozenset(enumerate(b.rows[:, 0], b.start))))
    assert seen.rows == {(position, position) for position in range(100)}


def test_the_last_iteration_costs_the_scheduler_what_the_second_did():
    rows, sizes = np.random.default_rng(0).random((200_000, 2)), []
    with Callback(start=lambda graph: sizes.append(len(graph))):
        model = dclust.KMeans(init=rows[:60] / 9, max_iter=200, tol=0).fit(rows)
    assert model.n_iter_ == 200
    assert len(set(sizes[5:-1])) == 1


def test_tasks_in_a_pass_do_not_grow_with_the_blocks():
    def tasks_run(parts):
        points, ran = as_points(in_parts(column(*range(500)), parts)), []
        with Callback(pretask=lambda key, *_: ran.append(key)):
            points.reduce(lambda _: Seen(frozenset()))
        return len(ran)

    with dask.config.set(num_workers=2):
        assert tasks_run(8) == tasks_run(100) == 8


def test_a_memo_is_handed_out_once_and_only_to_its_owner():
    memo = Memo()
    memo.put("mine", "state", 1)
    assert (memo.take("mine"), memo.take("mine")) == ("state", None)
    memo.put("mine", "state", 1)
    assert memo.take("yours") is None


def test_losing_every_memo_changes_no_centre(monkeypatch):
    rows = blobs(5000, 12, 70, spread=9)[0]
    expected = dclust.KMeans(70, effort=0.2).fit(rows).cluster_centers_
    monkeypatch.setattr(Memo, "put", lambda *_: None)
    np.testing.assert_array_equal(
        dclust.KMeans(70, effort=0.2).fit(rows).cluster_centers_, expected
    )


def test_rows_and_memos_are_freed_when_the_fit_ends():
    gc.collect()
    before = memory._claimed
    model = dclust.KMeans(4).fit(da.from_array(blobs(50_000)[0], (10_000, -1)))
    assert (model.n_features_in_, memory._claimed) == (3, before)


def test_rows_that_come_back_in_another_order_are_refused():
    def held(*values):
        return Held(ArrayPiece(column(*values), None, "float64", Origin.COMPUTED), "run", None)

    with pytest.raises(dclust.InputChangedError):
        held(3.5, 1.25, 2).open(0, held(1.25, 2, 3.5).survey)


def test_blocks_move_to_a_new_worker_and_no_more_than_needed():
    assert placement.moves(["a"] * 4, {"a": 1, "b": 1}) == {2: "b", 3: "b"}
    assert placement.moves(["a", "gone", "b", None], {"a": 1, "b": 1}) == {1: "a", 3: "b"}
    assert placement.moves(["a", "b", "a"], {"a": 1, "b": 1}) == {}


def test_a_task_takes_blocks_from_one_worker_only():
    assert placement.groups(list("abaab"), {"a": 2, "b": 1}) == [[0, 3], [2], [1, 4]]


@dataclass(frozen=True)
class _Stored:
    """As if read from a file. `reads` notes each time."""

    factor: float
    reads: list
    origin = Origin.STORED
    labels = None

    def read(self):
        self.reads.append(self.factor)
        return Contents(column(1, 2, 3) * self.factor, None)


def test_rows_are_handed_over_once_and_a_task_that_runs_again_reads_them():
    def doubled(contents):
        contents.rows[:] *= 2
        return contents

    reads = []
    raw = Held(_Stored(1.0, reads), "run", None)
    for expected_reads in ([1], [1, 2]):
        prepared = raw.succeeded_by(_Stored(2.0, reads), doubled, missing_allowed=False)
        assert prepared.open(0, prepared.survey).rows.tolist() == [[2], [4], [6]]
        assert reads == expected_reads
    assert raw.open(0, raw.survey).rows.tolist() == [[1], [2], [3]]


def test_a_small_array_never_reaches_the_scheduler():
    def refuse(*_, **__):
        raise AssertionError("a task was scheduled")

    rows = blobs(1000)[0]
    with dask.config.set(scheduler=refuse):
        model = dclust.MiniBatchKMeans(3).fit(rows).partial_fit(rows)
        assert model.predict(rows[:1]) == model.labels_[0]


def test_tasks_in_a_pool_of_the_users_own_are_not_taken_to_share_memory():
    assert tasks.shares_memory()
    with dask.config.set(pool=object()):
        assert not tasks.shares_memory()
