"""Sums and extremes of per-row values, always in float64."""

from __future__ import annotations

import math
from collections.abc import Callable, Sized
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fourfold.kernels.arrays import (
    AnyArray,
    Array,
    ArrayT,
    Sparse,
    add_up,
    cast,
    is_large,
    namespace,
    plain,
    to_host,
)
from fourfold.kernels.compiler import Loop, is_arithmetic
from fourfold.kernels.threads import BLOCK, CHUNK, each, each_block, spans

R = TypeVar("R")

RowValue = Callable[[Any, Any, Any, Any], Any]
"""`(xp, truth, prediction, constant)`: one value per row, from float64 arrays or numbers."""

LANES = 256
"""Long sums add every 256th row together, an order that vectorises in loops and in NumPy alike.
Both forms then round alike, so a result does not depend on which one ran."""
_FEW_COLUMNS = 16  # NumPy is slow on short rows, and fast enough on longer ones


# Those that a call gives are compiled into `_sums`.
first: Any = None
second: Any = None
third: Any = None


@Loop
def _sums(a: Array, b: Array, weight: Array | None, constant: float, out: Array) -> None:
    for start in range(0, a.size, LANES):
        lanes = out[start // BLOCK]
        for lane in range(min(LANES, a.size - start)):
            at = np.uint64(start + lane)
            x, y = np.float64(a[at]), np.float64(b[at])
            weight_sum = 1.0 if weight is None else np.float64(weight[at])
            lanes[lane] += weight_sum * first(np, x, y, constant)
            if second is not None:
                lanes[LANES + lane] += weight_sum * second(np, x, y, constant)
            if third is not None:
                lanes[2 * LANES + lane] += weight_sum * third(np, x, y, constant)


def empty_lanes(rows: int, sums: int) -> Array:
    """Room for several sums over some rows: per block of rows, the lanes of each sum in turn."""
    room = np.zeros(-(-rows // BLOCK) * sums * LANES + 8)
    start = -room.ctypes.data % 64 // 8  # on a cache line
    return room[start : start + len(room) - 8].reshape(-1, sums * LANES)


def fill_lanes(lanes: Array, *blocks: Array) -> None:
    """Add up one block's values for each sum, in the order in which the loops do."""
    for into, values in zip(lanes.reshape(-1, LANES), blocks, strict=True):
        rest = len(values) % LANES
        np.add.reduce(values[: len(values) - rest].reshape(-1, LANES), 0, out=into)
        if rest:
            into[:rest] += values[-rest:]


def lane_totals(lanes: Array) -> Array:
    totals: Array = np.add.reduce(np.add.reduce(lanes).reshape(-1, LANES), 1)
    return totals


def sum_down(rows: AnyArray, weight: AnyArray | None = None) -> Any:
    """The weighted sum of a column, or of each column of a matrix, on the host."""
    if type(rows) is not np.ndarray:
        rows = cast(rows, "float64")
        if weight is not None:
            rows = rows * (weight if rows.ndim == 1 else weight[:, None])
        return to_host(namespace(rows).sum(rows, axis=0))[()]
    if weight is not None:
        return np.einsum("i,i...->...", to_host(weight), rows)
    if rows.dtype == bool and rows.ndim == 1:
        return np.count_nonzero(rows)
    return np.add.reduce(rows) if rows.ndim == 1 else np.einsum("ij->j", rows)


def sum_across(matrix: ArrayT) -> ArrayT:
    """The sum of each row of a float matrix."""
    sums: ArrayT = (
        np.einsum("ij->i", matrix)  # several times faster than `sum` on short rows
        if type(matrix) is np.ndarray
        else namespace(matrix).sum(matrix, axis=1)
    )
    return sums


def total_weight(rows: AnyArray | Sparse | Sized, weight: AnyArray | None) -> float:
    """The number of rows, or their weight."""
    if weight is not None:
        if is_large(weight):
            return sum(each(lambda part: add_up(weight[part]), spans(len(weight))))
        return add_up(weight)
    return int(rows.shape[0] if hasattr(rows, "shape") else len(rows))


def over_blocks(work: Callable[..., R], *arrays: AnyArray | None) -> list[R]:
    """Run `work` on the same cache-sized blocks of rows of each array; on a device, on all."""
    given = [array for array in arrays if array is not None]
    if (
        type(given[0]) is not np.ndarray
        or (size := max(math.prod(a.shape) for a in given)) <= BLOCK
    ):
        return [work(*arrays)]
    rows = len(given[0])
    return each_block(
        lambda part: work(*[None if a is None else a[part] for a in arrays]), rows, size // rows
    )


def sum_blocks(value: Callable[..., AnyArray], weight: AnyArray | None, *arrays: AnyArray) -> float:
    """The weighted sum of a per-row value that needs whole rows of a matrix."""

    def work(weight_sum: AnyArray | None, *blocks: AnyArray) -> float:
        return float(sum_down(value(*blocks), weight_sum))

    return math.fsum(over_blocks(work, weight, *arrays))


def _portable_sums(
    values: tuple[RowValue, ...],
    constant: Any,
    dtype: str,
    a: AnyArray,
    b: AnyArray,
    weight_sum: AnyArray | None,
) -> list[Any]:
    xp: Any = np
    if type(a) is np.ndarray and type(b) is np.ndarray:
        a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    else:
        xp, a, b = namespace(a), cast(a, dtype), cast(b, dtype)
        constant = xp.asarray(np.array(constant, dtype), device=a.device)
    return [sum_down(value(xp, a, b, constant), weight_sum) for value in values]


def _long_sums(
    values: tuple[RowValue, ...], constant: Any, truth: Array, pred: Array, weight: Array | None
) -> list[Any]:
    parts = dict(zip(("first", "second", "third"), values, strict=False))

    def column(a: Array, b: Array, weight_sum: Array | None, constant: float) -> Array:
        lanes = empty_lanes(len(a), len(values))
        if compiled:
            _sums(plain(a), plain(b), weight_sum, constant, lanes, **parts)
            return lane_totals(lanes)
        for into, rows in zip(lanes, spans(len(a), BLOCK), strict=True):
            x, y = (np.ascontiguousarray(side[rows], np.float64) for side in (a, b))
            terms = [value(np, x, y, constant) for value in values]
            fill_lanes(
                into,
                *(terms if weight_sum is None else [weight_sum[rows] * term for term in terms]),
            )
        return lane_totals(lanes)

    def work(rows: slice) -> Array | list[Array]:
        a, b, weight_sum = truth[rows], pred[rows], None if weight is None else plain(weight[rows])
        if b.ndim == 1:
            return column(a, b, weight_sum, float(constant))
        columns = zip(a.T, b.T, np.broadcast_to(constant, b.shape[1]), strict=True)
        return [column(x, y, weight_sum, float(c)) for x, y, c in columns]

    # Columns that must be copied come in short pieces, which stay in the cache.
    ready = pred.ndim == 1 and truth.flags.c_contiguous and pred.flags.c_contiguous
    with _sums.if_paid(truth, pred, weight, *values) as compiled:
        sums = each(work, spans(len(truth), CHUNK if ready else BLOCK))
    return list(np.sum(sums, axis=0).T)


@np.errstate(all="ignore")
def sum_rows(
    values: tuple[RowValue, ...],
    truth: AnyArray,
    pred: AnyArray,
    weight: AnyArray | None = None,
    constant: Any = 0.0,
    dtype: str = "float64",
) -> list[Any]:
    """The weighted sum down the rows of up to three row values, in one pass.

    Matrices give one sum per column. NaN or infinity in a row shows in the sums.
    """
    fusable = is_large(pred) and dtype == "float64" and is_arithmetic(*values)
    if fusable and pred[0].size <= _FEW_COLUMNS:
        weight_sum = None if weight is None else to_host(weight)
        return _long_sums(values, constant, to_host(truth), to_host(pred), weight_sum)
    if type(pred) is not np.ndarray or pred.size <= BLOCK:
        return _portable_sums(values, constant, dtype, truth, pred, weight)
    blocks = over_blocks(partial(_portable_sums, values, constant, dtype), truth, pred, weight)
    return list(np.sum(blocks, axis=0))


def extent(values: AnyArray) -> tuple[Any, Any]:
    """The least and greatest value as Python numbers; both NaN if any value is."""
    if type(values) is not np.ndarray:
        xp = namespace(values)
        if values.dtype == xp.bool:
            values = cast(values, "uint8")
        return to_host(xp.min(values)).item(), to_host(xp.max(values)).item()
    if values.size > 4 * BLOCK and len(values) > 1:
        pieces = spans(len(values), max(1, 4 * BLOCK // values[0].size))
        values = np.array(each(lambda rows: extent(values[rows]), pieces), values.dtype)
    if values.size <= 4096:  # these start up three times faster than `min` and `max`
        return values.item(values.argmin()), values.item(values.argmax())
    return np.minimum.reduce(values, None).item(), np.maximum.reduce(values, None).item()
