"""What each row of a matrix of class scores says: its best class, the true one's place, its loss.

`truth` holds each row's true column. A matrix on a device is worked on there, and only values
per row come to the host. NumPy's own loops run near the speed of memory here, but for the softmax
of a vocabulary.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fourfold.kernels.arrays import (
    AnyArray,
    Array,
    cast,
    is_large,
    namespace,
    on_device,
    plain,
    to_host,
)
from fourfold.kernels.compiler import Loop, arithmetic, compiled_as, reordering_loop
from fourfold.kernels.summing import extent
from fourfold.kernels.threads import BLOCK, each, spans

R = TypeVar("R")

MOST_CLASSES = 4096
"""More columns than this are a vocabulary."""
_NARROW = 64  # NumPy is slow along rows shorter than this, so such blocks are transposed first
_LEAST_EXPONENT = -43.0  # the square of a smaller power is subnormal in float32, and slow
_TILE = 512  # rows and columns of a piece of a transpose


def _over_columns(work: Callable[[slice, Any], R], matrix: AnyArray, size: int) -> list[R]:
    """Run `work(rows, scores)` on blocks of about `size` scores, shaped (classes, rows)."""
    rows, width = matrix.shape

    def run(part: slice) -> R:
        block = matrix[part, :].T
        return work(part, np.ascontiguousarray(block) if narrow else block)

    narrow = width < _NARROW and not on_device(matrix)
    if on_device(matrix):  # long pieces keep a GPU busy, and still bound its temporaries
        return list(map(run, spans(rows, max(1, (1 << 25) // width))))
    return each(run, spans(rows, max(1, size // width)))


def _joined(parts: list[AnyArray], dtype: type[np.generic]) -> Array:
    return np.concat([np.empty(0, dtype), *map(to_host, parts)], dtype=dtype, casting="unsafe")


def _count(marks: Any) -> Any:
    """The marks in each column."""
    if on_device(marks):
        return namespace(marks).count_nonzero(marks, axis=0)
    return np.add.reduce(marks.view(np.uint8), 0, np.min_scalar_type(len(marks)))


def _true_cells(truth: AnyArray, scores: AnyArray) -> tuple[Any, Any]:
    xp = namespace(scores)
    columns = xp.asarray(cast(truth, "int64"), device=scores.device)
    return columns, xp.arange(scores.shape[1], device=scores.device)


def best_columns(matrix: AnyArray) -> Array:
    """Per row, the column of the highest score; of equal ones, the first. No score is NaN."""
    width = matrix.shape[1]

    def work(_: slice, scores: Any) -> Any:
        if on_device(scores) or width >= _NARROW:
            return namespace(scores).argmax(scores.T, axis=1)
        from_end = np.arange(width - 1, -1, -1, dtype=np.uint8)[:, None]
        return width - 1 - ((scores == scores.max(axis=0)).view(np.uint8) * from_end).max(axis=0)

    return _joined(_over_columns(work, matrix, 8 * BLOCK), np.uint8 if width <= 256 else np.int32)


def places(truth: AnyArray, matrix: AnyArray, ranks: Array | None = None) -> Array:
    """Per row, how many classes stand ahead of the true one.

    Of equal scores the later column does, or the one with the higher of `ranks`.
    """
    order = np.arange(matrix.shape[1]) if ranks is None else ranks

    def work(rows: slice, scores: Any) -> Any:
        xp, cells = namespace(scores), _true_cells(truth[rows], scores)
        true = scores[cells]
        ahead, level = scores > true, scores == true
        if xp.count_nonzero(level) > true.shape[0]:
            ranked = xp.asarray(order, dtype=xp.int32, device=scores.device)
            ahead |= level & (ranked[:, None] > ranked[cells[0]])
        return _count(ahead)

    return _joined(_over_columns(work, matrix, 8 * BLOCK), np.int32)


class Softmax(NamedTuple):
    """Per row. The losses come from the logits, so they need no clipping."""

    log_loss: Array
    brier: Array
    """Summed over the classes."""
    proba: Array | None


def _totals(odds: Any) -> Any:
    """Each column's sum, in an order that no other row affects, so that equal rows stay tied."""
    if on_device(odds):
        return namespace(odds).sum(odds, axis=0)
    return sum(odds) if len(odds) < _NARROW else np.einsum("ij->i", np.ascontiguousarray(odds.T))


def _exp_of_one(x: Any) -> Any:
    # x = k log(2) + r with r near 0. Adding 1.5 * 2**23 leaves k in the last bits.
    single = np.float32
    x = x if x > single(_LEAST_EXPONENT) else single(_LEAST_EXPONENT)
    carried: Any = single(x * single(1.442695041) + single(1.5 * 2**23))
    k = carried - single(1.5 * 2**23)
    r = (x - k * single(0.693359375)) + k * single(2.12194440e-4)
    late = single(1 / 24) + r * (single(1 / 120) + r * single(1 / 720))
    series = single(1) + r * (single(1) + r * (single(1 / 2) + r * (single(1 / 6) + r * late)))
    scale: Any = np.int32((single(carried).view(np.int32) + 127) << 23)
    return series * scale.view(np.float32)


@compiled_as(_exp_of_one)
def narrow_exp(x: Array) -> Array:
    """Of float32 values up to 0, in place."""
    return np.asarray(np.exp(x, out=x))


@arithmetic
def _ordered(bits: Any) -> Any:
    """The bits of a float32 as an integer of the same rank, and back. Only those vectorise."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@Loop
def _bit_extent(bits: Array) -> tuple[Any, Any]:
    low = high = _ordered(bits[0])
    for i in range(bits.size):
        low, high = min(low, _ordered(bits[i])), max(high, _ordered(bits[i]))
    return _ordered(low), _ordered(high)


def logit_extent(logits: AnyArray) -> tuple[Any, Any]:
    """As `extent`, but in one read of many float32 values, among which NaN ranks outermost."""
    if is_large(logits) and logits.dtype == np.float32 and logits.flags.c_contiguous:
        with _bit_extent.if_paid(bits := plain(logits).reshape(-1).view(np.int32)) as compiled:
            if not compiled:
                return extent(logits)
            ends = each(lambda part: _bit_extent(bits[part]), spans(bits.size, 32 * BLOCK))
            logits = np.array(ends, np.int32).view(np.float32)
    return extent(logits)


@reordering_loop
def _wrong_odds(logits: Array, truth: Array, out: Array) -> None:
    """Per row: the top logit, and the sum and the sum of squares of the wrong classes' odds."""
    for i in range(len(logits)):
        row, highest = logits[i], np.int32(-(2**31))
        bits = row.view(np.int32)
        for j in range(row.size):
            highest = max(highest, _ordered(bits[j]))
        flipped: Any = np.int32(_ordered(highest))
        top, wrong, squares = flipped.view(np.float32), 0.0, 0.0
        for side in (row[: truth[i]], row[truth[i] + 1 :]):
            for start in range(0, side.size, 1024):  # short sums stay exact enough in float32
                part, some, some_squares = side[start : start + 1024], np.float32(0), np.float32(0)
                for j in range(part.size):
                    odds: Any = narrow_exp(part[j] - top)
                    some += odds
                    some_squares += odds * odds
                wrong, squares = wrong + some.item(), squares + some_squares.item()
        out[i, 0], out[i, 1], out[i, 2] = top, wrong, squares


def _vocabulary_softmax(logits: Array, truth: Array) -> Softmax:
    """With exponentials in the logits' own float32, which is several times faster."""
    logits, truth, sums = plain(logits), truth.astype(np.intp), np.empty((len(logits), 3))

    def work(rows: slice) -> None:
        if compiled:
            _wrong_odds(logits[rows], truth[rows], sums[rows])
            return
        odds = logits[rows] - (top := logits[rows].max(axis=1, keepdims=True))
        odds[np.arange(len(odds)), truth[rows]] = -np.inf
        odds = narrow_exp(odds)
        sums[rows] = np.column_stack([top, odds.sum(axis=1), np.vecdot(odds, odds)])

    with _wrong_odds.if_paid(logits, large=is_large(logits)) as compiled:
        each(work, spans(len(logits), max(1, (32 if compiled else 4) * BLOCK // logits.shape[1])))
    top, wrong, squares = sums.T
    true = np.exp(-(lag := top - logits[np.arange(len(logits)), truth]))
    return Softmax(*_losses(np, lag, true, wrong, squares), None)


def _losses(xp: Any, lag: Any, true: Any, wrong: Any, squares: Any) -> tuple[Any, Any]:
    """The wrong classes are added up apart, so that a near-certain row keeps its tiny losses."""
    total = true + wrong
    return lag + xp.log1p(wrong + (true - 1)), (squares + wrong * wrong) / (total * total)


def softmax(logits: AnyArray, truth: AnyArray, keep: type[np.floating] | None = None) -> Softmax:
    """Computed in float64, but for a vocabulary. The probabilities are kept if a dtype is given."""
    is_vocabulary = logits.shape[1] > MOST_CLASSES and keep is None
    if is_vocabulary and isinstance(logits, np.ndarray) and logits.dtype == np.float32:
        return _vocabulary_softmax(logits, to_host(truth))
    if keep is np.float64:  # a device rounds otherwise, which would part equal rows of two batches
        logits = to_host(logits)
    proba = None if keep is None else np.empty(logits.shape, keep)

    def work(rows: slice, scores: Any) -> tuple[Any, Any]:
        xp, cells = namespace(scores), _true_cells(truth[rows], scores)
        odds = xp.astype(scores, xp.float64)
        odds -= cast(xp.max(scores, axis=0), "float64")
        lag = -odds[cells]
        odds = xp.exp(odds) if on_device(odds) else np.exp(odds, out=odds)
        true, odds[cells] = odds[cells], 0.0
        if on_device(odds):
            wrong, squares = xp.sum(odds, axis=0), xp.sum(odds * odds, axis=0)
        else:
            wrong, squares = np.einsum("ij->j", odds), np.einsum("ij,ij->j", odds, odds)
        if proba is not None:
            odds[cells] = true
            odds /= _totals(odds)
            proba[rows] = to_host(odds).T
        return _losses(xp, lag, true, wrong, squares)

    parts = _over_columns(work, logits, 2 * BLOCK)
    log_loss, brier = (_joined([part[i] for part in parts], np.float64) for i in (0, 1))
    return Softmax(log_loss, brier, proba)


def transposed(matrix: Array) -> Array:
    """The transpose in C order, copied in pieces that stay in the cache if it is not so already."""
    if matrix.flags.f_contiguous:
        return matrix.T
    out = np.empty(matrix.shape[::-1], matrix.dtype)
    height = max(_TILE, 4 * BLOCK // matrix.shape[1])

    def work(rows: slice) -> None:
        for columns in spans(matrix.shape[1], _TILE):
            out[columns, rows] = matrix[rows, columns].T

    each(work, spans(len(matrix), height))
    return out
