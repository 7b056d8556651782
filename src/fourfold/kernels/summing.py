"""Sums and extremes of per-row values, always in float64."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fourfold.kernels.arrays import Array, add_up, cast, is_large, namespace, plain, to_host
from fourfold.kernels.compiler import Loop, is_arithmetic
from fourfold.kernels.threads import BLOCK, CHUNK, each, each_block, spans

R = TypeVar("R")

RowValue = Callable[[Any, Any, Any, Any], Any]
"""`(xp, truth, prediction, constant)`: one value per row, from float64 arrays or numbers."""

_FEW_COLUMNS = 16  # NumPy is slow on short rows, and fast enough on longer ones


def _nothing(xp: Any, truth: Any, pred: Any, constant: Any) -> Any:
    return 0.0


first = second = third = _nothing  # replaced when `_sums` is compiled


@Loop
def _sums(a: Any, b: Any, weight: Any, constant: float) -> Any:
    one = two = three = 0.0
    for i in range(a.size):
        x, y = np.float64(a[i]), np.float64(b[i])
        mass = 1.0 if weight is None else np.float64(weight[i])
        one += mass * first(np, x, y, constant)
        two += mass * second(np, x, y, constant)
        three += mass * third(np, x, y, constant)
    return one, two, three


def sum_down(rows: Array, weight: Array | None = None) -> Any:
    """The weighted sum of a column, or of each column of a matrix, on the host."""
    if type(rows) is not np.ndarray:
        rows = cast(rows, "float64")
        if weight is not None:
            rows = rows * (weight if rows.ndim == 1 else weight[:, None])
        return to_host(namespace(rows).sum(rows, axis=0))[()]
    if weight is not None:
        return np.einsum("i,i...->...", weight, rows)
    if rows.dtype == bool and rows.ndim == 1:
        return np.count_nonzero(rows)
    return np.add.reduce(rows) if rows.ndim == 1 else np.einsum("ij->j", rows)


def sum_across(matrix: Array) -> Array:
    """The sum of each row of a float matrix."""
    if type(matrix) is np.ndarray:
        return np.einsum("ij->i", matrix)  # several times faster than `sum` on short rows
    return namespace(matrix).sum(matrix, axis=1)


def total_weight(rows: Array, weight: Array | None) -> float:
    """The number of rows, or their weight."""
    if weight is not None:
        if is_large(weight):
            return sum(each(lambda part: add_up(weight[part]), spans(len(weight))))
        return add_up(weight)
    return int(rows.shape[0] if hasattr(rows, "shape") else len(rows))


def over_blocks(work: Callable[..., R], *arrays: Array | None) -> list[R]:
    """Run `work` on the same cache-sized blocks of rows of each array; on a device, on all."""
    given = [array for array in arrays if array is not None]
    if type(given[0]) is not np.ndarray or (size := max(a.size for a in given)) <= BLOCK:
        return [work(*arrays)]
    rows = len(given[0])
    return each_block(
        lambda part: work(*[None if a is None else a[part] for a in arrays]), rows, size // rows
    )


def sum_blocks(value: Callable[..., Array], weight: Array | None, *arrays: Array) -> float:
    """The weighted sum of a per-row value that needs whole rows of a matrix."""

    def work(mass: Array | None, *blocks: Array) -> float:
        return float(sum_down(value(*blocks), mass))

    return math.fsum(over_blocks(work, weight, *arrays))


def _portable_sums(
    values: tuple[RowValue, ...], constant: Any, dtype: str, a: Array, b: Array, mass: Array | None
) -> list[Any]:
    xp: Any = np
    if type(a) is np.ndarray:
        a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    else:
        xp, a, b = namespace(a), cast(a, dtype), cast(b, dtype)
        constant = xp.asarray(np.array(constant, dtype), device=a.device)
    return [sum_down(value(xp, a, b, constant), mass) for value in values]


def _fused_sums(
    values: tuple[RowValue, ...], constant: Any, truth: Array, pred: Array, weight: Array | None
) -> list[Any]:
    parts = dict(zip(("first", "second", "third"), (*values, _nothing, _nothing), strict=False))

    def work(rows: slice) -> Any:
        a, b, mass = truth[rows], pred[rows], None if weight is None else plain(weight[rows])
        if b.ndim == 1:
            return _sums(plain(a), plain(b), mass, float(constant), **parts)
        columns = zip(a.T, b.T, np.broadcast_to(constant, b.shape[1]), strict=True)
        return [_sums(plain(x), plain(y), mass, float(c), **parts) for x, y, c in columns]

    # Columns that must be copied come in short pieces, which stay in the cache.
    ready = pred.ndim == 1 and truth.flags.c_contiguous and pred.flags.c_contiguous
    sums = each(work, spans(len(truth), CHUNK if ready else BLOCK))
    return list(np.sum(sums, axis=0).T[: len(values)])


@np.errstate(all="ignore")
def sum_rows(
    values: tuple[RowValue, ...],
    truth: Array,
    pred: Array,
    weight: Array | None = None,
    constant: Any = 0.0,
    dtype: str = "float64",
) -> list[Any]:
    """The weighted sum down the rows of up to three row values, in one pass.

    Matrices give one sum per column. NaN or infinity in a row shows in the sums.
    """
    fusable = is_large(pred) and dtype == "float64" and is_arithmetic(*values)
    if fusable and pred[0].size <= _FEW_COLUMNS:
        return _fused_sums(values, constant, truth, pred, weight)
    if type(pred) is not np.ndarray or pred.size <= BLOCK:
        return _portable_sums(values, constant, dtype, truth, pred, weight)
    blocks = over_blocks(partial(_portable_sums, values, constant, dtype), truth, pred, weight)
    return list(np.sum(blocks, axis=0))


def extent(values: Array) -> tuple[Any, Any]:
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
