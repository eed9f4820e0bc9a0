"""The quick ways with numbers in text and with decimals agree with the thorough ones."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

import dclust
from dclust.options.table import Reading
from dclust.tables import text
from dclust.tables.arrays import numbers
from dclust.tables.batches import Batch
from dclust.tables.inference import evidence
from dclust.tables.keys import hashes

_PLAIN = st.from_regex(r"(-?(0|[1-9][0-9]{0,4})(\.[0-9]{0,4})?([eE][+-][0-9])?)?", fullmatch=True)
_ODD = st.sampled_from(["NA", " 7", "007", "-", "1,5", "1e", "1e+", "1.2.3", "-0", "9" * 19, "x"])
CELLS = st.lists(_PLAIN | _PLAIN | _PLAIN | _ODD, min_size=1, max_size=6)


@given(CELLS, st.sampled_from([(), ("0",), ("x",)]))
def test_one_scan_finds_the_evidence_that_the_patterns_do(cells, nulls):
    column = pa.array(["skipped", *cells])[1:]
    batch = Batch(pa.record_batch([column], ["x"]), locate=str, offset=0)
    quick = evidence._of_untyped(column, batch, Reading(nulls=nulls))
    thorough = evidence._of_text(column, batch, Reading(nulls=nulls))
    for name in ("filled", "misfits", "disputed", "in_percent", "currencies", "zero_padded"):
        assert getattr(quick, name) == getattr(thorough, name), name
    assert +quick.fits == +thorough.fits
    assert quick.plain_integers == text.all_match(column, f"^({text.WHOLE_NUMBER}|)$")


@given(CELLS)
def test_plain_numbers_are_read_as_python_reads_them(cells):
    values = text.plain_numbers(pa.array(cells))
    if values is not None:
        np.testing.assert_array_equal(values, [float(cell or "nan") for cell in cells])


def test_levels_are_counted_in_all_rows_though_only_late_ones_show_a_category(here, monkeypatch):
    monkeypatch.setattr("dclust.tables.sources.csv_file._CHUNK_BYTES", 2**16)
    children = [str(row % 3) for row in range(50_000)] + ["3+"] * 5000
    lines = [f"{cell},{row % 11}.5" for row, cell in enumerate(children)]
    (here / "t.csv").write_text("\n".join(["children,x", *lines]))
    dclust.fit("t.csv", "out", 2)
    assert list(dclust.load("out").preparation.features[0].levels) == ["0", "1", "2", "3+"]


@given(st.lists(st.none() | st.integers(-(10**20), 10**20), min_size=1), st.integers(0, 25))
def test_a_decimal_becomes_the_nearest_float(digits, scale):
    values = [None if each is None else Decimal(each).scaleb(-scale) for each in digits]
    expected = [np.nan if each is None else float(each) for each in values]
    np.testing.assert_array_equal(numbers(pa.array(values, pa.decimal128(38, scale))), expected)


def test_a_text_has_one_hash_however_it_is_stored_and_no_other_has_it():
    cells = ["", "\0", "\0\0", "a", "a\0", *(f"customer-{row:09d}" for row in range(50_000))]
    expected = hashes(pa.array(cells))
    assert len(set(expected.tolist())) == len(cells)
    stored = pa.array(cells, pa.large_string()), pa.array(cells).dictionary_encode()
    for column in (*stored, pa.array(["x", *cells])[1:], pa.chunked_array([cells[:3], cells[3:]])):
        np.testing.assert_array_equal(hashes(column), expected)


def test_the_ways_in_which_c_writes_nan_are_missing_values(here):
    cells = [f"{row % 7}.5" for row in range(100)] + ["-nan", "-nan(ind)", "+NaN"]
    (here / "t.csv").write_text("\n".join(["x,z", *(f"{cell},{len(cell)}" for cell in cells)]))
    assert dclust.fit("t.csv", "out", 2)["missing"] == {"x": 3}
