import bz2
import gzip
import json
import zipfile
from pathlib import Path

import dask
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dclust
from dclust.tables.sources import csv_file, csv_sniffing
from tests.command import dclust as command
from tests.command import python, summary_of
from tests.samples import labels_in

CLEAN = """user_id,città,spend,visits,member
0001,Liège,1234.5,3,true
0002,"Köln, Nord",20.25,,false
0010,Århus,-7.75,11,true
0011,"the ""old"" town",98765.125,4,false
0012,Gent,0.5,5,true
"""


def fit(text, name="t.csv", k=2, **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    summary = dclust.fit(name, "out", k, **options)
    return summary["features"], summary["centers"], pq.read_table("out/labels").to_pydict()


def semicolons(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        semicolons(CLEAN),
        "sep=;\n" + semicolons(CLEAN),
        "Customers, spring 2026\n\n" + CLEAN,
        "Customers, spring 2026\n" + semicolons(CLEAN),
        "Customers,,,,\nExported,2026-01-01,,,\n,,,,\n" + CLEAN,
        "\n" + CLEAN.replace("\n0010", "\n\n,,,,\n  \n0010") + ",,,,\n\n",
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("member\n", "member\n,,-,---,\n"),
        CLEAN.replace("spend", " spend ").replace("20.25,,", " 20.25 , N/A ,"),
        CLEAN.replace("1234.5", '"$1,234.50 "').replace("-7.75", "($7.75)").replace("true", "TRUE"),
        CLEAN.replace("Gent", '"Gent\nZuid"'),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
    ],
)
def test_the_same_table_saved_another_way_gives_the_same_result(here, saved):
    expected = fit(CLEAN)
    assert (expected[0], expected[2]["user_id"][0]) == (["spend", "visits", "member"], "0001")
    assert fit(saved) == expected
    assert "città" in Path("out/summary.json").read_text().encode().decode("unicode_escape")


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("zst", zstd)]
)
def test_a_compressed_file_reads_as_a_plain_one(here, suffix, pack):
    assert fit(pack(CLEAN.encode()), f"t.csv.{suffix}") == fit(CLEAN)


def test_a_file_whose_first_accent_comes_late_is_utf_8(here):
    text = "name,x\n" + "plain,1\n" * 40_000 + "Liège,2\n"
    assert fit(text, id="name")[2]["name"][-1] == "Liège"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("name\tx\nc|e|b\t1\nb\t2\na|d\t4\n", ["c|e|b", "b", "a|d"]),
        ("Report\nname,x,y\na|b|c|d,65,33\nb|c|d|e,5,3\n", ["a|b|c|d", "b|c|d|e"]),
        ('name;"x, y"\n"a, b";"1,5"\n"c, d";"2,25"\n', ["a, b", "c, d"]),
        ("name,x\n\x1dé1,1\n\x1dè2,2\n".encode("cp1252"), ["\x1dé1", "\x1dè2"]),
        ('x,name,tags\n1,"Doe, Jo",g|a|c|e|d|b|f\n2,"Li, B",a|b|c|d|e|f|g\n', ["Doe, Jo", "Li, B"]),
        ('y;name;x\n1,5;"a\nb";1\n2,5;c;2\n3,25;"d\ne";4\n', ["a\nb", "c", "d\ne"]),
        ("name\tx\nGroß\t€5\nb\t€7\n".encode("cp1252"), ["Groß", "b"]),
        ("\n" * 300 + "name,x\na,1\nb,2\n", ["a", "b"]),
        ("Report, 2026\n\nname;x\na;1,5\nb;2,25\nc;7,5\n", ["a", "b", "c"]),
        ('name,x\n"a \\"b\\", c",1\nd,2\ne,4\n', ['a "b", c', "d", "e"]),
        ("name,x\nC:\\a\\,1\nC:\\b\\,2\nC:\\,4\n", ["C:\\a\\", "C:\\b\\", "C:\\"]),
    ],
    ids=lambda value: str(value).strip()[:20],
)
def test_marks_inside_cells_and_titles_do_not_mislead_the_sniffer(here, text, names):
    assert fit(text, id="name")[2]["name"] == names


def test_commas_inside_quotes_are_no_rival_to_the_delimiter(here):
    assert fit('"Umsatz, EUR";"Menge, kg"\n"12,50";"3,10"\n', k=1)[1] == [[12.5, 3.1]]
    assert fit('decc0\n"67,25"\n"3,75"\n', k=1)[1] == [[35.5]]


def test_a_zip_of_one_file_reads_too(here):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert fit(Path("t.zip").read_bytes(), "t.zip") == fit(CLEAN)


def test_a_folder_is_one_table_with_one_reading_for_each_column(here):
    Path("data").mkdir()
    Path("data/1.csv").write_text('id,x\n1,"1,250"\n')
    Path("data/2.csv").write_text('X ,ID\n"2,5",2\n')
    Path("data/README.txt").write_text("Two days of sales")
    assert dclust.fit("data", "out", 1)["centers"] == [[1.875]]
    assert labels_in("out")["id"].tolist() == [1, 2]


@pytest.mark.parametrize("note", ["plain", '"two\nlines"', '5" disk'])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_a_large_file_is_read_in_chunks_and_loses_no_row(here, monkeypatch, note, name):
    monkeypatch.setattr(csv_file, "_CHUNK_BYTES", 997)
    monkeypatch.setattr(csv_sniffing, "_HEAD_BYTES", 2000)
    text = "id,x,note\n" + "".join(f"{n},{n % 2}.5,{note}\r\n" for n in range(3000))
    with dask.config.set({"dclust.memory-limit": "1MB"}, num_workers=3):
        _, centers, labels = fit(gzip.compress(text.encode()) if "gz" in name else text, name)
    assert labels["id"] == list(range(3000))
    assert [centers[cluster][0] for cluster in labels["cluster"]] == [0.5, 1.5] * 1500


def column_of(cells, delimiter=",", **options):
    """The values that a column's cells are read as."""
    text = f"id{delimiter}x\n" + "".join(
        f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells)
    )
    _, centers, labels = fit(text, k=len(cells), scale="none", **options)
    return [centers[cluster][0] for cluster in labels["cluster"]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "7"], [1234.5, 7]),
        (["1.234,5", "7"], [1234.5, 7]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1 234,5", "12\u202f000", "1'000"], [1234.5, 12000, 1000]),
        (["12,34,567.5", "+3"], [1234567.5, 3]),
        (["€ 5,50", "-3 €", "€−1"], [5.5, -3, -1]),
        (["(1,200.00)", "5-", "USD 4"], [-1200, -5, 4]),
        (["12.5%", "7 %", "0"], [0.125, 0.07, 0]),
        (["$-", "$3"], [0, 3]),
        (["1.5E+3", ".5", "2.", "１２．５"], [1500, 0.5, 2, 12.5]),
    ],
)
def test_numbers_written_as_text_become_numbers(here, cells, values):
    assert column_of(cells) == values


@pytest.mark.parametrize(
    ("cells", "delimiter", "options", "named", "flag", "values"),
    [
        (["1,234", "5"], ",", {}, ["'1,234' in row 1", "decimal="], {"decimal": "."}, [1234, 5]),
        (["1,234", "5"], ";", {}, ["decimal="], {"decimal": ","}, [1.234, 5]),
        (["5", "1.234"], ";", {}, ["'1.234' in row 2"], {"decimal": ","}, [5, 1234]),
        (["1", "9", "tbd"], ",", {}, ["'tbd' in row 3", "nulls="], {"nulls": "TBD"}, [1, 9, 5]),
        (
            ["04-09-2012", "05-09-2012"], ",", {"columns": "x"}, ["'04-09-2012'", "date_format="],
            {"date_format": "%d-%m-%Y"}, ["2012-09-04", "2012-09-05"],
        ),
    ],
)  # fmt: skip
def test_a_doubt_names_the_column_a_cell_and_the_flag_that_settles_it(
    here, cells, delimiter, options, named, flag, values
):
    with pytest.raises(dclust.InputError) as error:
        column_of(cells, delimiter, **options)
    assert all(text in str(error.value) for text in ["'x'", "t.csv", *named])
    assert column_of(cells, delimiter, **options, **flag) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["6/16/14", "1/2/99"],
        ["16.06.2014", "02.01.1999"],
        ["2014-06-16 09:30:00", "1999-01-02T00:00"],
    ],
)
def test_named_dates_are_read_in_the_one_order_that_fits(here, cells):
    assert column_of(cells, columns="x") == ["2014-06-16", "1999-01-02"]


@pytest.mark.parametrize(
    ("text", "options", "features", "rows"),
    [
        ("1.5,a,2\n3,b,7\n4,c,9\n", {}, ["column_1", "column_3"], 3),
        ("land,2020,2021\na,1,5\nb,3,2\n", {}, ["2020", "2021"], 2),
        ("land,2010,2005\na,1,5\nb,3,2\n", {}, ["2010", "2005"], 2),
        ("5,?,3\n1,2,9\n4,4,4\n", {}, ["column_1", "column_2", "column_3"], 3),
        ("n,x\n't Hooft,1\nb,2\nJones',4\n", {}, ["x"], 3),
        ('n,x\n"big,1\nb,2\ntv 5",4\n', {"quote": "none"}, ["x"], 3),
        (",0,1\n0,1.5,5\n1,3,2\n", {}, ["0", "1"], 2),
        ("7,3\n1,5\n3,2\n", {"header": True}, ["7", "3"], 2),
        ("a,b\nx,y\n1,5\n3,2\n", {"skip_lines": 1}, ["x", "y"], 2),
        ("x y\n1 5\n3 2\n", {"delimiter": " "}, ["x", "y"], 2),
        ("x\n1\n\n3\n", {}, ["x"], 2),
        ("ż,b\n1,5\n3,2\n".encode("cp1250"), {"encoding": "cp1250"}, ["ż", "b"], 2),
    ],
)
def test_the_header_is_found_or_given(here, text, options, features, rows):
    found, _, labels = fit(text, **options)
    assert (found, len(labels["row"])) == (features, rows)


def test_predict_reads_a_table_saved_another_way_and_lets_the_model_settle_a_doubt(here):
    fit('id,x\n1,"1,5"\n2,"900,25"\n')
    low, high = labels_in("out")["cluster"]
    for text, expected in (("id;x\n1;1,234\n", low), ("ID;X\n1;1234.5\n", high)):
        Path("new.csv").write_text(text)
        dclust.predict("out", "new.csv", "scored")
        assert labels_in("scored")["cluster"].tolist() == [expected]
    Path("new.csv").write_text("id,x\n1,1.234\n")
    with pytest.raises(dclust.InputError, match="two ways"):
        dclust.predict("out", "new.csv", "scored")


@pytest.mark.parametrize(
    ("condition", "rows"), [("g=1", 2), ("g!=1", 2), ("g=01", 1), ("g>0.5", 3)]
)
def test_a_filter_compares_numbers_in_text_as_numbers(here, condition, rows):
    text = "g,x\n1.0,1\n1,2\n01,3\n0,4\nNA,5\n"
    assert len(fit(text, k=1, columns="x", filters=condition)[2]["row"]) == rows


def test_workers_read_csv_too(here):
    expected = fit(CLEAN)[1]
    done = python("-m", "dclust", "fit", "t.csv", "-k", 2, "--out", "o", "--workers", 2, "--json")
    assert json.loads(done.stdout)["centers"] == expected


def test_the_flags_reach_the_reader(here):
    Path("t.txt").write_bytes("é\n1.000\t01/02/2026\n-\t03/04/2026\n3.000\tx\n".encode("cp850"))
    flags = "--delimiter tab --decimal , --null x --no-header --skip-lines 1 --encoding cp850"
    flags += " --date-format %d/%m/%Y --columns column_1,column_2 --filter column_1>0"
    summary = summary_of("fit", "t.txt", "-k", 1, "--out", "out", *flags.split())
    assert (summary["centers"], summary["missing"]) == ([[2000, "2026-02-01"]], {"column_2": 1})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "a,b\nx,y\nz,w\n", "No numeric column"),
        ("t.csv", "a,b,c\n1,2,3\n4,5,6\n7,8", "has 2 cells, not 3"),
        ("t.csv", 'a,b\n1,x\n2,"y\n3,z\n', "never closed"),
        ("t.csv", 'n,x\n"big,1\nb,2\ntv 5",4\n', "--quote"),
        ("t.csv", "user,1,2,3\na,5,9,2\nb,4,4,1\n", "--no-header"),
        ("t.csv", "a,b\n1,2%\n3,4\n", "with % and without"),
        ("t.csv", "a,a\n1,2\n", "two columns named 'a'"),
        ("t.csv", "a,b\n1,2\n3,inf\n", "'b' has infinity in row 2"),
        ("t.csv", "a,b\n1,$2\n3,€4\n", "currencies"),
        ("t.csv", "a,b\nx,2\ny,3\nTotal,5\n", "add up"),
        ("t.csv", "1,5;2,5\n3,5;4,1\n", "--delimiter"),
        ("t.csv", ",".join(f"c{n}" for n in range(20_001)) + "\n", "20,000"),
        ("t.csv", "a,b\n1," + "x" * 2**24, "past the limit"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-20], "t.csv.gz"),
        ("t.xlsx", b"PK\3\4\0\0" + np.random.default_rng(0).bytes(900), "t.xlsx"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_exit_2_with_one_message_and_no_output(here, name, content, message):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = command("fit", name, "-k", 1, "--out", "out")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1), result.stderr
    assert message in result.stderr
    assert not Path("out").exists()


def test_a_last_row_called_total_is_data_unless_it_adds_up(here):
    assert fit("brand,x\nShell,1\nEsso,3\nTotal,11\n")[2]["row"] == [0, 1, 2]
    shops = "".join(f"shop {n},{n % 5 + 1}\n" for n in range(20))
    assert len(fit(f"brand,x\n{shops}Total,4\n")[2]["row"]) == 21
    for last in ("Total,60", "Total,55", "Total,", "Grand total,4"):
        with pytest.raises(dclust.InputError, match="add up"):
            fit(f"brand,x\n{shops}{last}\n,\n")


def test_a_total_is_known_below_a_large_subtotal_and_among_missing_values(here):
    shops = "".join(f"shop {n},2\n" for n in range(20))
    with pytest.raises(dclust.InputError, match="add up"):
        fit(f"brand,x\n{shops}North,40\nTotal,40\n")
    Path("gaps.csv").write_text("brand,x\na,2\nb,-999\nc,3\nTotal,5\n")
    with pytest.raises(dclust.InputError, match="add up"):
        dclust.fit("gaps.csv", "out", 1, nulls="-999")


def test_a_rare_flag_makes_no_total_and_subtotals_hide_none(here):
    shops = "".join(f"shop {n},{n},{int(n < 2)}\n" for n in range(30))
    assert len(fit(f"brand,x,vip\n{shops}Total,11,1\n")[2]["row"]) == 31
    for rows in ("a,1\nb,2\nSubtotal,3\nc,4\nSubtotal,4\nTotal,7", "a,1\nb,0\nc,0\nTotal,1"):
        with pytest.raises(dclust.InputError, match="add up"):
            fit(f"brand,x\n{rows}\n")
