"""No file of the input goes unread without a word, and none is read that is no part of it."""

import errno
import json
import os
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dclust
from dclust.errors import StorageError
from dclust.storage import retry
from dclust.storage.location import Location
from tests.command import dclust as command
from tests.nights import shop_orders, write_job
from tests.samples import values, write


@pytest.fixture
def failing(monkeypatch):
    """Makes a call of `os` fail on one path, so many times. Root could list any real folder."""
    monkeypatch.setattr(retry, "_PAUSES", (0, 0, 0))

    def fail(call, ending, number, times=1000):
        real, left = getattr(os, call), iter(range(times))

        def flaky(path, *arguments, **options):
            if str(path).endswith(ending) and next(left, None) is not None:
                raise OSError(number, os.strerror(number), path)
            return real(path, *arguments, **options)

        monkeypatch.setattr(os, call, flaky)

    return fail


@pytest.fixture
def days(here):
    for day in (1, 2, 3):
        write(f"data/day={day}/a.parquet", {"x": [day]})


every_form = pytest.mark.parametrize("given", ["data", "data/*", "data/*/*.parquet", "data/**"])
every_call = pytest.mark.parametrize("call", ["scandir", "stat"])


@every_form
@every_call
def test_a_folder_that_fails_for_a_moment_is_tried_again(days, failing, given, call):
    failing(call, "day=2", errno.ESTALE, times=2)
    assert values(given) == [1, 2, 3]


@every_form
@every_call
@pytest.mark.parametrize(
    ("number", "kind"), [(errno.EACCES, PermissionError), (errno.ESTALE, StorageError)]
)
def test_a_folder_that_cannot_be_listed_is_an_error(days, failing, given, call, number, kind):
    failing(call, "day=2", number)
    with pytest.raises(kind, match="day=2"):
        values(given)


def test_a_night_is_not_published_without_a_folder(here, failing):
    orders = shop_orders()
    for part in range(2):
        write(f"orders/shop={part}/a.parquet", orders[part::2])
    failing("scandir", "shop=1", errno.EACCES)
    result = command("run", write_job("orders"), "--as-of", "2020-02-10")
    assert (result.exit_code, "shop=1" in result.stderr) == (1, True)
    assert not Path("store").exists()


def test_folders_that_are_no_part_of_the_input_are_not_listed(days, failing):
    for name in ("_temporary", "lost+found"):
        write(f"data/{name}/a.parquet", {"x": [99]})
        failing("scandir", name, errno.EACCES)
    assert values("data") == [1, 2, 3]
    failing("scandir", "day=2", errno.EACCES)
    assert values("data/day=[13]/*") == [1, 3]


def test_a_failing_folder_is_not_taken_for_an_absent_one(days, failing):
    failing("stat", "data", errno.EIO)
    for question in (Location.exists, Location.is_folder, Location.names):
        with pytest.raises(StorageError):
            question(Location.of("data"))


def test_unfinished_files_are_passed_over_and_named_unless_asked_for(days, caplog):
    write("data/day=3/b.parquet.tmp", {"x": [4]})
    write("data/c.parquet.inprogress/part-0.parquet", {"x": [5]})
    write("data/day=4.tmp/a.parquet", {"x": [5]})
    write("data/kind=car.spare.part/a.parquet", {"x": [6]})
    assert values("data") == [1, 2, 3, 6]
    assert "Left out, as unfinished" in caplog.text
    assert values("data/day=3/b.parquet.tmp") == values("data/*/*.tmp") == [4]


@pytest.mark.parametrize("given", ["data", "data/**/*.parquet", "data/year=2026", "files"])
def test_a_plain_folder_inside_a_partition_keeps_its_values(here, given):
    names = ["year=2026/m=1/a", "year=2026/m=2/sub/a", "year=2025/m=2/sub/a"]
    files = [write(f"data/{name}.parquet", {"x": [x]}) for x, name in enumerate(names)]
    inputs = files if given == "files" else [given]
    assert values(*inputs, filters=["year=2026"]) == [0, 1]
    assert values(*inputs, filters=["year=2026", "m=2"]) == [1]


def test_a_folder_far_above_the_input_is_no_partition(here):
    write("run_id=7/data/a.parquet", {"x": [1, 5]})
    assert list(dclust.fit("run_id=7/data", "out", 1)["columns"]) == ["x"]


@pytest.mark.parametrize("given", ["lake", "lake/t", "lake/t/{top}", "lake/t/**/*.parquet"])
@pytest.mark.parametrize(
    ("kind", "log", "folder"),
    [
        ("Delta", "_delta_log/0.json", "Xq"),
        ("Delta", "_delta_log/0.json", "day=1"),
        ("Iceberg", "metadata/00001-ab.metadata.json", "data/0101/0110/day=1"),
        ("Iceberg", "metadata/v2.metadata.json.gz", "data"),
        ("Hudi", ".hoodie/hoodie.properties", "2026/01/31"),
        ("Iceberg", "metadata/00001-ab.gz.metadata.json", "data"),
        ("Spark", "_spark_metadata/0", "day=1"),
    ],
)
def test_a_table_with_a_log_that_dclust_cannot_read_is_refused(here, given, kind, log, folder):
    write(f"lake/t/{folder}/a.parquet", {"x": [1]})
    write(f"lake/t/{log}", {"x": [1]})
    with pytest.raises(dclust.InputError, match=kind):
        values(given.format(top=folder.split("/")[0]))


@pytest.mark.parametrize("store", ["", "memory://"])
@pytest.mark.parametrize("given", ["shop=a/*/*.parquet", "shop=a/day=1"])
def test_a_table_in_a_folder_named_like_a_partition_is_refused_too(here, store, given):
    lake = f"{store}{here}"
    for name in ("day=1/a.parquet", "_delta_log/0.checkpoint.parquet"):
        with fsspec.open(f"{lake}/shop=a/{name}", "wb") as stream:
            pq.write_table(pa.table({"x": [1]}), stream)
    with pytest.raises(dclust.InputError, match="Delta"):
        values(f"{lake}/{given}")


def test_a_link_into_a_table_is_refused(here):
    write("table/Xq/a.parquet", {"x": [1]})
    write("table/_delta_log/0.checkpoint.parquet", {"x": [1]})
    Path("latest").symlink_to("table/Xq")
    with pytest.raises(dclust.InputError, match="Delta"):
        values("latest")


def test_a_folder_of_other_metadata_does_not_make_an_iceberg_table(days):
    Path("metadata").mkdir()
    Path("metadata/2026_export.metadata.json").write_text("{}")
    assert values("data") == [1, 2, 3]


def test_a_pattern_that_is_no_glob_is_bad_input(days):
    with pytest.raises(dclust.InputError, match="must stand alone"):
        values("data/**.parquet")


def commit_batch(name, *files):
    lines = [json.dumps({"path": f"hdfs://far/sink/{file}", "action": "add"}) for file in files]
    Path("sink/_spark_metadata").mkdir(exist_ok=True)
    Path("sink/_spark_metadata", name).write_text("\n".join(["v1", *lines]))


def test_only_the_committed_files_of_a_spark_stream_count(here):
    for x in range(4):
        write(f"sink/day=1/part-{x}.parquet", {"x": [x] * 20})
    commit_batch("9.compact", "day=1/part-0.parquet")
    commit_batch("10", "day=1/part-2.parquet")
    assert set(values("sink")) == set(values("sink/day=1")) == {0, 2}
    with dclust.Stream("sink", "state", 1) as stream:
        assert stream.drain()["consumed"] == 2
        commit_batch("11", "day=1/part-3.parquet")
        assert stream.drain()["consumed"] == 3


def test_a_committed_file_that_is_gone_is_an_error_if_the_whole_output_is_asked_for(here):
    write("sink/day=2/part-1.parquet", {"x": [1, 2]})
    write("sink/_trash/day=1/part-0.parquet", {"x": [3]})
    commit_batch("0", "day=1/part-0.parquet", "day=2/part-1.parquet")
    for given in ("sink", "."):
        with pytest.raises(dclust.InputError, match=r"lacks 1 of the files.*part-0"):
            values(given)
    assert values("sink/day=2") == values("sink/**/*.parquet") == [1, 2]


def test_nothing_is_read_or_set_aside_while_sparks_log_lacks_a_batch(here, monkeypatch):
    for x in range(3):
        write(f"sink/part-{x}.parquet", {"x": [x] * 20})
    commit_batch("0", "part-0.parquet")
    commit_batch("2", "part-2.parquet")
    with pytest.raises(dclust.InputError, match="batch 1 is missing"):
        values("sink")
    monkeypatch.setattr("time.sleep", lambda _: commit_batch("1", "part-1.parquet"))
    with dclust.Stream("sink", "state", 1) as stream:
        summary = next(stream.watch())
    assert (summary["consumed"], summary["set_aside"]) == (3, {})
