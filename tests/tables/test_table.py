from decimal import Decimal

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dclust
from dclust.options.table import ColumnChoice, Reading, Recipe
from dclust.tables.inference.assigning import assign_roles
from dclust.tables.opening import open_table
from dclust.tables.pieces import feature_pieces
from dclust.tables.sources.formats import snapshot_of
from dclust.tables.sources.listing import list_files
from dclust.tables.sources.parquet import ParquetFragment
from tests.samples import labels_in, pieces_of, roles_in, same_grouping, values, write


def test_files_are_read_once_and_in_natural_order_however_they_are_named(here):
    names = [write(f"data/part.{n}.parquet", {"x": [n]}) for n in (10, 2, 1)]
    assert values("data") == values("data/*") == values(*names, "data") == [1, 2, 10]


def test_what_writers_leave_among_the_data_is_ignored(here):
    write("data/_day=1/000000_0", {"x": [1]})
    write("data/b.snappy", {"x": [2]})
    for stray in ("_temporary/0/a.parquet", ".hidden.parquet", "_metadata", "b.snappy_1/.x.crc"):
        write(f"data/{stray}", {"x": [99]})
    for text in ("_SUCCESS", "README.md", "LICENSE"):
        (here / "data" / text).write_text("done")
    assert values("data") == values("data/**") == [1, 2]


def test_linked_files_and_folders_are_followed(here):
    write("real/a/1.parquet", {"x": [1]})
    write("real/2.parquet", {"x": [2]})
    (here / "data").mkdir()
    (here / "data/a").symlink_to(here / "real/a")
    (here / "data/b.parquet").symlink_to(here / "real/2.parquet")
    (here / "data/latest").symlink_to(here / "real/a")
    (here / "data/loop").symlink_to(here / "data")
    assert values("data") == [1, 2]


def test_only_the_files_of_a_result_are_passed_over(here):
    for x, name in enumerate(["labels/a", "model=S/b", "model_y"]):
        write(f"data/{name}.parquet", {"x": [x]})
    dclust.fit("data/model_y.parquet", "data/result", 1)
    (here / "data/model.json").write_text((here / "data/result/model.json").read_text())
    assert values("data") == values("data/**/*.parquet") == values("data/*") == [0, 1, 2]
    assert len(list_files(["data/result/labels"])) == 1


def test_a_path_with_pattern_characters_is_taken_as_it_is(here):
    write("sales [2024]/a*.parquet", {"x": [1]})
    write("sales 2/a.parquet", {"x": [2]})
    assert values("sales [2024]") == [1]


@pytest.mark.parametrize("group_rows", [7_000, 10**6])
def test_spans_cover_every_row_once(here, group_rows):
    for part, (start, stop) in enumerate([(0, 3), (3, 3), (3, 400_000), (400_000, 400_100)]):
        write(f"data/{part}.parquet", {"x": np.arange(start, stop)}, row_group_size=group_rows)
    with dask.config.set(num_workers=5):
        assert len(pieces_of("data")) >= 5
        assert values("data") == list(range(400_100))


def test_numbers_of_any_type_read_as_float64_would(here):
    kinds = [
        pa.array([7], pa.uint8()),
        pa.array([0.5], pa.float32()),
        pa.array([Decimal("1.15")]),
        pa.array([True]),
        pa.array([2**60 + 1]),
        pa.array([0.1]).dictionary_encode(),
        pa.array(np.array([1.5], np.float16)),
    ]
    for part, kind in enumerate(kinds):
        write(f"data/{part}.parquet", {"x": kind})
    assert values("data") == [7, 0.5, 1.15, 1, 2.0**60, 0.1, 1.5]


def test_a_file_that_changes_during_the_run_is_named(here):
    (piece,) = pieces_of(write("a.parquet", {"x": [1]}))
    write("a.parquet", {"x": [1, 2]})
    with pytest.raises(dclust.InputChangedError, match=r"a\.parquet"):
        piece.read()


def roles_of(table, **choice):
    """The id, the features, and why each other column is left out."""
    pd.DataFrame(table, index=pd.Index([5, 3], name="n")).to_parquet("t.parquet")
    roles = roles_in("t.parquet", **choice)[1]
    return roles.ids.column, [feature.name for feature in roles.features], roles.left_out


@pytest.mark.parametrize(
    "name",
    ["id", "CustomerID", "customer_id", "CUST_ID", "userId", "ID no", "USERID", "customer_no"],
)
def test_a_numeric_id_that_was_not_mentioned_is_the_id_and_no_feature(here, name):
    roles = roles_of({name: [1, 2], "Kidhome": [1, 2], "PAID": [1, 2], "zip": ["1", "2"]})
    assert roles == (
        name,
        ["Kidhome", "PAID"],
        {"zip": "text that seldom repeats", "n": "a row index"},
    )


def test_of_two_id_columns_neither_is_guessed_and_either_can_be_a_feature(here):
    table = {"user_id": [1, 2], "shop_id": [1, 2], "x": [1, 2]}
    assert roles_of(table)[:2] == (None, ["x"])
    assert roles_of(table, columns=[" X", "SHOP_ID"])[1] == ["x", "shop_id"]


def test_an_index_that_pandas_only_noted_is_the_id(here):
    pd.DataFrame({"x": [5, 1, 9]}, index=pd.RangeIndex(10, 16, 2, name="id")).to_parquet(
        "t.parquet"
    )
    dclust.fit("t.parquet", "out", 2, filters="id>10")
    assert labels_in("out")["id"].tolist() == [12, 14]


def test_names_match_across_files_despite_case_and_padding(here):
    write("data/a.parquet", {"x": [1]})
    write("data/b.parquet", {" X ": [2]})
    assert values("data") == [1, 2]


@pytest.fixture
def hive(here):
    for x, folder in enumerate(["007", "7", "__HIVE_DEFAULT_PARTITION__", "a%20b"]):
        write(f"data/year={2024 + x}/s={folder}/part.parquet", {"x": [x, x + 0.5]})


def test_hive_values_stay_distinct_and_no_row_is_lost(hive):
    summary = dclust.fit("data", "out", 2, id="s")
    assert (summary["features"], summary["columns"]["year"]["reason"]) == (
        ["x"],
        "a partition folder",
    )
    ids = pq.read_table("out/labels")["s"].to_pylist()
    assert ids[::2] == ["007", "7", None, "a b"]
    assert dclust.fit("data", "out", 1, columns=["year"])["centers"] == [[2025.5]]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["s=007"], [0, 0.5]),
        (["s != '7'", "YEAR>2024"], [3, 3.5]),
        (["year<=2025", "x>=0.5"], [0.5, 1, 1.5]),
        (["x==2"], [2]),
    ],
)
def test_filters_choose_rows_by_folder_and_by_value(hive, filters, expected):
    assert values("data", filters=filters) == expected


def test_a_filter_opens_no_pruned_file_and_reads_no_pruned_row_group(here, monkeypatch):
    days = pd.date_range("2026-01-01", periods=1000, freq="h", tz="Europe/Brussels")
    write("data/p=1/a.parquet", {"x": np.arange(1000), "at": days}, row_group_size=100)
    write("data/p=2/a.parquet", {"x": [1]}).write_text("damaged")
    read, batches = set(), ParquetFragment.batches
    monkeypatch.setattr(ParquetFragment, "batches", lambda *a: read.add(a[2] // 100) or batches(*a))
    assert values("data", filters=["p=1", "x<350.5", "at>=2026-01-11"]) == list(range(240, 351))
    assert read == {2, 3}


def test_filtered_rows_keep_their_ids_on_any_cut(here):
    keys = np.arange(300_000)
    write("t.parquet", {"key": keys, "x": keys % 2, "pick": keys % 7}, row_group_size=170_000)
    with dask.config.set(num_workers=5):
        dclust.fit("t.parquet", "out", 2, id="key", columns="x", filters="pick<3")
    labels = labels_in("out")
    np.testing.assert_array_equal(labels["key"], keys[keys % 7 < 3])
    assert same_grouping(labels["cluster"], labels["key"] % 2)


@pytest.mark.parametrize(
    ("condition", "message"),
    [("x>9", "No row passes"), ("year=1", "No row passes"), ("y=1", "no column 'y'"),
     ("x=one", "cannot compare"), ("x", "is not like"), ("s>3", "'a b'"),
     ("s>1O", "only by a number"), ("x<>1", "is not like"), ("x>1 and x<3", "several")],
)  # fmt: skip
def test_a_filter_that_cannot_work_says_why(hive, condition, message):
    with pytest.raises(dclust.InputError, match=message):
        values("data", filters=[condition])


def test_a_frame_in_memory_reads_as_its_file_does(here):
    table = pd.DataFrame({"id": [7, 8, 9], "x": [1.5, None, 4.0], "city": ["a", "b", "a"]})
    reading = Reading(filters="id>7")
    found = []
    for source in (table, write("t.parquet", table)):
        opened = open_table(snapshot_of([source]), reading)
        roles = assign_roles(opened, ColumnChoice(columns=["x", "city"]), Recipe(), reading)
        (piece,) = feature_pieces(opened, roles, "median")
        found.append(piece.read()[0])
    np.testing.assert_array_equal(found, [[[np.nan, 0, 1], [4, 1, 0]]] * 2)
