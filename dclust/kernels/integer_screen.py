"""Each row's few nearest of many centres. Integer scores rule out all but a few more.

A vector v is coded as step * q, with whole numbers q, which leaves a residual r. For a row x and a
centre c, Cauchy-Schwarz and then 2ab <= t a² + b² / t give, for any t > 0,

    2 |x·c - coded x · coded c| <= 2 |r_x| |c| + 2 |x| |r_c| + 2 |r_x| |r_c| <= e(x) + e(c),

where e(v) = t |v|² + (1 + 1 / t) |r|². So a score is within e(x) + e(c) of the squared distance,
once e allows for rounding too. The centres that this cannot rule out are ranked by the rough
distance. So the outcome depends neither on the codes' width nor on the CPU.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.compiler import kernel, reordering_subroutine, subroutine
from dclust.kernels.integer_tiles import (
    BYTE_OFFSET,
    CLASSES,
    CODE_TYPES,
    STRIP,
    TILE_ROWS,
    dot_tile,
    next_ceiling,
    sweep,
)
from dclust.kernels.rough import UNDERFLOW, RoughCenters, clear_ranks, place, rank, rough_distance

_BATCH = 48
_SECTION = 2048
"""The scores of so many rows by so many centres stay in the cache."""

_LONGEST_SHORTS = 32_000
"""The length of a vector's int16 codes, at which no dot product passes 2^31."""
_OVERFLOW = 2.0**120

_TRIAL_ROWS = 2 * _BATCH
_CENTERS_PER_DOUBT = 64
"""Measuring one centre takes as long as int8 saves over int16 on about this many."""

_INFINITY = np.float32(np.inf)


class Nearest(NamedTuple):
    """Rows by rank: the centres, and their rough distances; and each row's squared length."""

    labels: Array
    squared: Array
    norms: Array


class _Coded(NamedTuple):
    """Vectors as codes. `norms` and `residuals` are squared lengths."""

    codes: Array
    steps: Array
    offsets: Array
    norms: Array
    residuals: Array

    @classmethod
    def room_for(cls, count: int, columns: int, kind: DTypeLike) -> "_Coded":
        steps, norms, residuals = np.zeros((3, count), np.float32)
        codes = aligned((count, columns), kind)
        codes.fill(0)
        return cls(codes, steps, np.zeros(count, np.int32), norms, residuals)


class _Strips(NamedTuple):
    """The coded centres, as `dot_tile` takes them, and the factors of e(v)."""

    words: Array
    terms: Array
    per_norm: float
    per_residual: float

    @classmethod
    def of(cls, centers: RoughCenters, kind: DTypeLike) -> "_Strips":
        k, columns = centers.values.shape
        places = CLASSES * -(-k // CLASSES)
        coded = _Coded.room_for(places, columns, kind)
        _encode_all(centers.values, coded)
        if coded.codes.itemsize == 1:
            np.bitwise_xor(coded.codes, -BYTE_OFFSET, out=coded.codes)
        by_center = coded.codes.view(np.int32).reshape(places // STRIP, STRIP, -1)
        words = aligned((len(by_center), by_center.shape[2], STRIP), np.int32)
        words[:] = by_center.transpose(0, 2, 1)

        # The bound is tightest where t is the usual residual, as a share of its vector.
        shares = coded.residuals[:k] / coded.norms[:k].clip(UNDERFLOW)
        t = max(float(np.sqrt(np.sort(shares)[k // 2])), 2.0**-14)
        per_norm = t + 8 * (columns + 16) * 2.0**-24
        per_residual = 1.01 * (1 + 1 / t)
        errors = per_norm * coded.norms + per_residual * coded.residuals
        terms = np.stack([-2 * coded.steps, coded.norms - errors, 2 * errors])
        terms[1, k:] = np.inf
        by_strip = terms.reshape(3, -1, STRIP).transpose(1, 0, 2).copy()
        return cls(words, by_strip, per_norm, per_residual)


class _Work(NamedTuple):
    """Working space for one batch of rows."""

    placed: Array
    coded: _Coded
    scores: Array
    ceilings: Array
    doubts: Array

    @classmethod
    def of(cls, centers: RoughCenters, kind: DTypeLike) -> "_Work":
        return cls(
            placed=centers.room_for(_BATCH),
            coded=_Coded.room_for(_BATCH, centers.values.shape[1], kind),
            scores=aligned((_BATCH, _SECTION + 16), np.float32),  # or rows would share cache sets
            ceilings=aligned((_BATCH, CLASSES), np.float32),
            doubts=np.empty(_SECTION, np.int64),
        )


@reordering_subroutine
def _encode(values: Array, coded: _Coded, at: int) -> None:
    codes = coded.codes[at]
    bits = values.view(np.int32)
    norm = np.float32(0)
    top = np.int32(0)
    for column in range(len(values)):
        norm += values[column] * values[column]
        top = max(top, np.int32(bits[column] & 0x7FFFFFFF))
    coded.norms[at] = coded.residuals[at] = norm
    coded.steps[at] = 0
    if not UNDERFLOW < norm < _OVERFLOW:
        coded.residuals[at] = norm if norm < 1 else _INFINITY
        return

    is_bytes = codes.itemsize == 1
    largest = np.int32(top).view(np.float32)
    step = np.float32(largest / 127 if is_bytes else np.sqrt(norm) / _LONGEST_SHORTS)
    per_unit = np.float32(1) / step
    residual = np.float32(0)
    total = np.int32(0)
    for column in range(len(values)):
        whole = np.rint(values[column] * per_unit)
        rest = values[column] - whole * step
        residual += rest * rest
        codes[column] = np.int32(whole)
        total = np.int32(total + np.int32(whole))
    coded.steps[at] = step
    coded.residuals[at] = residual
    coded.offsets[at] = BYTE_OFFSET * total if is_bytes else 0


@kernel
def _encode_all(vectors: Array, coded: _Coded) -> None:
    for at in range(len(vectors)):
        _encode(vectors[at], coded, at)


@subroutine
def _settle(
    centers: RoughCenters, strips: _Strips, start: int, count: int, work: _Work, row: int,
    labels: Array, squared: Array,
) -> int:  # fmt: skip
    """Rank those of `count` scored centres from `start` that may be among a row's nearest."""
    norm = np.float64(work.coded.norms[row])
    error = strips.per_norm * norm + strips.per_residual * work.coded.residuals[row] + UNDERFLOW
    # Ceilings are of different centres, so enough centres lie under the last of these.
    ceiling = -_INFINITY
    for _ in range(len(labels)):
        ceiling = next_ceiling(work.ceilings, row, ceiling)
    bar = np.float32(min(ceiling + 2 * error, squared[-1] - norm + error))

    measured = 0
    for doubt in range(sweep(work.scores, row, count, bar, work.doubts)):
        slot = work.doubts[doubt]
        is_beaten = work.scores[row, slot] > squared[-1] - norm + error
        if not is_beaten and start + slot < len(centers.values):
            distance = rough_distance(work.placed, row, centers.values, start + slot)
            rank(start + slot, distance, labels, squared)
            measured += 1
    return measured


@kernel
def _scan(rows: Array, centers: RoughCenters, strips: _Strips, work: _Work, out: Nearest) -> int:
    """Returns how many distances were measured."""
    coded = work.coded
    places = len(strips.words) * STRIP
    measured = 0
    for first in range(0, len(rows), _BATCH):
        size = min(_BATCH, len(rows) - first)
        for row in range(size):
            place(rows[first + row], centers.origin, centers.scale, work.placed[row])
            _encode(work.placed[row], coded, row)
            out.norms[first + row] = coded.norms[row]
            for each in range(CLASSES):
                work.ceilings[row, each] = _INFINITY
            clear_ranks(out.labels[first + row], out.squared[first + row])

        for start in range(0, places, _SECTION):
            count = min(_SECTION, places - start)
            for slot in range(0, count, STRIP):
                for row in range(0, size, TILE_ROWS):
                    dot_tile(
                        coded.codes, row, coded.offsets, coded.steps, strips.words, strips.terms,
                        (start + slot) // STRIP, work.scores, slot, work.ceilings,
                    )  # fmt: skip
            for row in range(size):
                labels, squared = out.labels[first + row], out.squared[first + row]
                measured += _settle(centers, strips, start, count, work, row, labels, squared)
    return measured


class IntegerScreen:
    """Centres, ready for rows of `dtype`."""

    def __init__(self, centers: Array, dtype: DTypeLike) -> None:
        self.centers = RoughCenters.of(centers, dtype)
        self._strips: dict[Any, _Strips] = {}

    def nearest(self, rows: Array, count: int) -> Nearest:
        """The `count` nearest centres by the rough distance, with ties to the lowest label."""
        k = len(self.centers.values)
        count = min(count, k)
        trial = rows[:: max(1, len(rows) // _TRIAL_ROWS)]
        for kind in CODE_TYPES[:-1]:  # narrow codes may be too coarse to rule much out
            _, measured = self.scanned(trial, count, kind)
            if measured <= len(trial) * (count + k / _CENTERS_PER_DOUBT):
                return self.scanned(rows, count, kind)[0]
        return self.scanned(rows, count, CODE_TYPES[-1])[0]

    def scanned(self, rows: Array, count: int, kind: DTypeLike) -> tuple[Nearest, int]:
        """With codes of one `kind`. Also how many distances had to be measured."""
        if kind not in self._strips:
            self._strips[kind] = _Strips.of(self.centers, kind)
        out = Nearest(
            labels=np.empty((len(rows), count), np.uint32),
            squared=np.empty((len(rows), count), np.float32),
            norms=np.empty(len(rows), np.float32),
        )
        work = _Work.of(self.centers, kind)
        return out, _scan(frozen(rows), self.centers, self._strips[kind], work, out)
