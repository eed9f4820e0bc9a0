import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import dclust
from dclust.results import array_store
from dclust.stream import ledger
from dclust.tables.preparation.scaling import Scaling
from tests.command import dclust as command
from tests.command import python, summary_of
from tests.samples import blobs, frame, labels_in, same_grouping, snapshot, write, write_parts

ROWS, SOURCE = blobs(4000, spread=0.2)
TABLE = frame(ROWS).assign(user_id=np.arange(4000))
ONCE = "stream", "in", "-k", 4, "--once", "--state"


def arrive(name, start, stop):
    return write(f"in/{name}.parquet", TABLE[start:stop].reset_index(drop=True))


def drain(state="state", *options):
    return summary_of(*ONCE, state, *options)


def stored(state):
    """All of a state folder but the time in its summary."""
    files = snapshot(state)
    return files | {"summary.json": json.loads(files["summary.json"]) | {"seconds": 0}}


def test_each_file_counts_once_even_if_it_comes_late_under_an_earlier_name(here):
    arrive("b", 0, 1000)
    assert drain()["rows"] == drain()["rows"] == 1000
    arrive("a", 1000, 1500)
    arrive("day=2/c", 1500, 4000)
    summary = drain()
    assert (summary["rows"], sum(summary["sizes"]), summary["consumed"]) == (4000, 4000, 3)
    assert summary["cluster_ids"] == [0, 1, 2, 3]
    labels = labels_in("state")
    assert labels["user_id"].tolist() == list(range(4000))
    assert same_grouping(labels["cluster"], SOURCE)


def test_rows_without_an_id_are_numbered_across_files(here):
    write_parts("in", frame(ROWS), 3)
    drain()
    assert labels_in("state")["row"].tolist() == list(range(4000))


def test_the_first_file_fixes_the_preparation_and_the_state_predicts(here):
    arrive("a", 0, 1000)
    write("in/b.parquet", TABLE[["x2", "x1", "x0", "user_id"]][1000:2000].assign(more=1))
    drain()
    np.testing.assert_allclose(
        dclust.load("state").preparation.step(Scaling).offsets, ROWS[:1000].mean(axis=0)
    )
    summary_of("predict", "state", "in/a.parquet", "--out", "scored")
    assert labels_in("scored")["cluster"].equals(labels_in("state")["cluster"][:1000])


def test_a_file_still_being_written_waits(here):
    arrive("a", 0, 100)
    whole = arrive("b", 100, 300).read_bytes()
    Path("in/b.parquet.tmp").write_bytes(whole)
    for written in (0, 2, len(whole) // 2):
        Path("in/b.parquet").write_bytes(whole[:written])
        summary = drain()
        assert (summary["rows"], summary["waiting"], summary["set_aside"]) == (
            100,
            ["b.parquet"],
            {},
        )
    os.utime("in/b.parquet", (0, 0))
    assert list(drain()["set_aside"]) == ["b.parquet"]
    Path("in/b.parquet").write_bytes(whole)
    assert (drain()["rows"], drain()["set_aside"]) == (300, {})


def test_a_bad_file_is_named_and_set_aside_and_the_stream_goes_on(here):
    write("in/a.parquet", TABLE[:99].assign(x1=np.inf))
    arrive("b", 0, 100)
    Path("in/c.csv").write_text("x0,x1,x2\n1,2,3\n")
    write("in/d.parquet", TABLE[:9].drop(columns="x0"))
    arrive("e", 0, 0)
    arrive("f", 100, 200)
    result = command(*ONCE, "state")
    assert result.exit_code == 0
    assert "a.parquet is set aside: Column 'x1' has infinity" in result.stderr
    summary = drain()
    assert list(summary["set_aside"]) == ["a.parquet", "c.csv", "d.parquet"]
    assert (summary["rows"], summary["consumed"], len(labels_in("state"))) == (200, 3, 200)


def test_a_file_changed_after_it_was_consumed_is_reported_and_a_moved_one_is_not_new(here):
    arrive("a", 0, 100)
    arrive("b", 100, 200)
    drain()
    arrive("a", 0, 300)
    os.renames("in/b.parquet", "in/done/b.parquet")
    assert "a.parquet changed after it was consumed" in command(*ONCE, "state").stderr
    assert (drain()["rows"], drain()["changed"]) == (200, ["a.parquet"])


@pytest.mark.parametrize("archive", [os.renames, lambda a, b: (shutil.copy(a, b), os.remove(a))])
@pytest.mark.parametrize("looks_between", [0, 1])
def test_a_name_is_free_again_once_its_file_is_archived(here, archive, looks_between):
    arrive("a", 0, 300)
    drain()
    archive("in/a.parquet", "in/old.parquet")
    for _ in range(looks_between):
        assert drain()["rows"] == 300
    arrive("a", 300, 400)
    for _ in range(2):
        summary = drain()
        assert (summary["rows"], summary["consumed"], summary["changed"]) == (400, 2, [])
    assert labels_in("state")["user_id"].tolist() == list(range(400))


def test_a_touched_file_is_unchanged_and_an_equal_one_beside_it_is_new(here):
    arrive("a", 0, 100)
    drain()
    os.utime("in/a.parquet", (0, 0))
    arrive("b", 0, 100)
    assert (drain()["rows"], drain()["changed"]) == (200, [])


def test_a_tiny_first_file_waits_for_rows_to_scale_by(here):
    arrive("a", 0, 1)
    assert drain()["waiting"] == ["a.parquet"]
    arrive("b", 1, 100)
    assert drain()["rows"] == 100
    np.testing.assert_allclose(
        dclust.load("state").preparation.step(Scaling).divisors, ROWS[:100].std(axis=0)
    )


def test_ids_keep_the_type_of_the_first_file_and_a_dangling_link_is_set_aside(here):
    arrive("a", 0, 100)
    write("in/b.parquet", TABLE[:5].astype({"user_id": "int16"}))
    write("in/c.parquet", TABLE[:5].assign(user_id="007"))
    Path("in/d.parquet").symlink_to("nowhere")
    assert list(drain()["set_aside"]) == ["c.parquet", "d.parquet"]
    assert (len(labels_in("state")), labels_in("state")["user_id"].dtype) == (105, np.int64)


def test_a_wrong_call_leaves_no_state_and_spends_no_file(here):
    arrive("a", 0, 100)
    result = command(*ONCE, "state", "--id", "nobody")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert not Path("state").exists()
    assert drain()["rows"] == 100
    assert "None for --half-life, not 9.0" in command(*ONCE, "state", "--half-life", 9).stderr


def test_an_empty_folder_is_no_error(here):
    Path("in").mkdir()
    assert drain()["rows"] == 0


def test_a_fit_and_a_stream_never_take_each_others_folder(here):
    arrive("a", 0, 100)
    drain("in/state")
    dclust.fit("in", "result", 2)
    before = snapshot(".")
    assert command(*ONCE, "result").exit_code == 2
    assert command("fit", "in", "-k", 2, "--out", "in/state").exit_code == 2
    assert snapshot(".") == before
    assert drain("in/state")["rows"] == 100


def test_a_commit_does_not_grow_with_the_files(here, monkeypatch):
    monkeypatch.setattr(ledger, "_PAGE", 4)
    sizes = []
    for start in range(0, 64, 16):
        for number in range(start, start + 16):
            arrive(number, number * 50, number * 50 + 50)
        assert drain()["rows"] == 50 * (start + 16)
        sizes.append(Path("state/model.json").stat().st_size)
    assert max(sizes) < 1.1 * min(sizes)


class Killed(BaseException):
    pass


def test_a_stop_at_any_write_ends_in_the_state_of_an_unbroken_run(here, monkeypatch):
    monkeypatch.setattr(ledger, "_PAGE", 2)
    monkeypatch.setattr(array_store, "_MOST_INLINE_VALUES", 50)
    write_parts("in", TABLE, 4)
    Path("in/part.2.txt").write_text("bad")
    drain("unbroken")
    for fatal in itertools.count():
        steps, move = itertools.count(), os.replace

        def mortal(*arguments, steps=steps, fatal=fatal, move=move):
            if next(steps) >= fatal:
                raise Killed
            move(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", mortal)
            try:
                with dclust.Stream("in", "state", 4) as stream:
                    stream.drain()
                break
            except Killed:
                pass
        drain()
        assert stored("state") == stored("unbroken")
        shutil.rmtree("state")
    assert fatal > 15


def start(*arguments):
    command = [sys.executable, "-m", "dclust", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


@pytest.mark.slow
def test_kills_at_random_moments_end_in_the_state_of_an_unbroken_run(here):
    write_parts("in", TABLE, 160)
    options = "--half-life", 500
    drain("unbroken", *options)
    chance, kills = random.Random(0), 0
    while True:
        labelled = len(list(Path("state").glob("labels/*")))
        with start(*ONCE, "state", *options) as process:
            goal = labelled + chance.randint(1, 25)
            while process.poll() is None and len(list(Path("state").glob("labels/*"))) < goal:
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.03))
            process.kill()
        if process.returncode != -signal.SIGKILL:
            break
        kills += 1
    assert (process.returncode, kills >= 5) == (0, True)
    assert stored("state") == stored("unbroken")


def test_watching_picks_up_new_files_until_it_is_stopped(here):
    arrive("a", 0, 100)
    with start(
        "stream", "in", "-k", 4, "--state", "state", "--interval", 0.05, "--json"
    ) as process:
        try:
            assert json.loads(process.stdout.readline())["rows"] == 100
            arrive("b", 100, 300)
            assert json.loads(process.stdout.readline())["rows"] == 300
            assert "Another dclust run" in command(*ONCE, "state").stderr
        finally:
            process.terminate()
    assert process.returncode == 130


def test_workers_give_the_state_that_threads_do(here):
    write_parts("in", TABLE, 3)
    python("-m", "dclust", *ONCE, "on-workers", "--workers", 2)
    drain()
    assert stored("on-workers") == stored("state")


def test_a_state_of_format_1_goes_on(here):
    Path("state").mkdir()
    shutil.copy(Path(__file__).with_name("stream-format-1.json"), "state/model.json")
    write("in/new.parquet", {"x": [4.0, 100.0]})
    summary = summary_of("stream", "in", "-k", 2, "--once", "--state", "state", "--scale", "none")
    assert (summary["rows"], sorted(summary["centers"])) == (6, [[2], [100]])


@pytest.mark.parametrize("folder", ["nowhere", "state/in"])
def test_a_folder_that_cannot_be_watched_is_refused(here, folder):
    Path("state/in").mkdir(parents=True)
    assert command("stream", folder, "-k", 2, "--once", "--state", "state").exit_code == 2


def deny_once(monkeypatch, method, ending, after):
    """Refuse one call for a file, as S3 does while keys are being renewed."""
    real, calls = getattr(MemoryFileSystem, method), itertools.count()

    def call(files, path, *arguments, **options):
        if path.endswith(ending) and next(calls) == after:
            raise PermissionError("Access Denied")
        return real(files, path, *arguments, **options)

    monkeypatch.setattr(MemoryFileSystem, method, call)
    return calls


@pytest.mark.parametrize(("method", "moved"), [("info", False), ("_open", False), ("_open", True)])
def test_a_file_that_is_denied_once_waits_and_then_counts_once(here, monkeypatch, method, moved):
    for after in itertools.count():
        folder = f"memory://{here.name}/{after}"
        TABLE[:100].to_parquet(f"{folder}/a.parquet")
        with dclust.Stream(folder, f"state{after}", 4) as stream, monkeypatch.context() as patch:
            stream.drain()
            if moved:
                MemoryFileSystem().mv(f"{folder}/a.parquet", f"{folder}/b.parquet")
            else:
                TABLE[100:150].to_parquet(f"{folder}/b.parquet")
            calls = deny_once(patch, method, "b.parquet", after)
            summary = stream.drain()
            if next(calls) <= after:
                break
            assert (summary["waiting"], summary["set_aside"]) == (["b.parquet"], {})
            assert stream.drain()["rows"] == (100 if moved else 150)
    assert after


def test_a_watch_outlasts_a_folder_that_cannot_be_listed(here, monkeypatch, caplog):
    folder = f"memory://{here.name}"
    TABLE[:100].to_parquet(f"{folder}/day=1/a.parquet")
    deny_once(monkeypatch, "ls", "day=1", 0)
    with dclust.Stream(folder, "state", 4) as stream:
        assert next(stream.watch(0.01))["rows"] == 100
    assert "day=1" in caplog.text
