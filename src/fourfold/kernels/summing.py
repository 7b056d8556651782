"""Sums, extremes and moments of per-row values, always in float64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array, cast, is_large, namespace, plain, to_host
from fourfold.kernels.compiler import Loop
from fourfold.kernels.threads import BLOCK, each, each_block, spans

RowValue = Callable[[Any, Any, Any, Any], Any]
"""`(xp, truth, prediction, constant)`: one value per row, from float64 arrays or numbers."""

_ARITHMETIC: set[RowValue] = set()


def arithmetic(value: RowValue) -> RowValue:
    """Mark a row value that Numba can fuse into the summing loop.

    Logarithms and powers stay unmarked: NumPy's vectorised ones are several times faster.
    """
    _ARITHMETIC.add(value)
    return value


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


def _sum_rows(rows: Array, weight: Array | None) -> Any:
    if type(rows) is not np.ndarray:
        if weight is not None:
            rows = rows * (weight if rows.ndim == 1 else weight[:, None])
        return to_host(namespace(rows).sum(rows, axis=0))[()]
    if weight is not None:
        return np.einsum("i,i...->...", weight, rows)
    return np.add.reduce(rows) if rows.ndim == 1 else np.einsum("ij->j", rows)


def sum_rows(
    values: tuple[RowValue, ...],
    truth: Array,
    pred: Array,
    weight: Array | None = None,
    constant: Any = 0.0,
) -> list[Any]:
    """The weighted sum down the rows of up to three row values, in one pass.

    Matrices give one sum per column. NaN or infinity in a row shows in the sums.
    """
    if truth.ndim == pred.ndim == 1 and is_large(truth) and _ARITHMETIC.issuperset(values):
        parts = dict(zip(("first", "second", "third"), (*values, _nothing, _nothing), strict=False))

        def fused(rows: slice) -> Any:
            mass = None if weight is None else plain(weight[rows])
            return _sums(plain(truth[rows]), plain(pred[rows]), mass, float(constant), **parts)

        with np.errstate(all="ignore"):
            return list(np.sum(each(fused, spans(len(truth))), axis=0)[: len(values)])

    def portable(a: Array, b: Array, mass: Array | None) -> list[Any]:
        xp, a, b = namespace(a), cast(a, "float64"), cast(b, "float64")
        mass = None if mass is None else cast(mass, "float64")
        return [_sum_rows(value(xp, a, b, constant), mass) for value in values]

    with np.errstate(all="ignore"):
        if type(pred) is not np.ndarray or pred.size <= BLOCK:
            return portable(truth, pred, weight)
        blocks = each_block(
            lambda rows: portable(
                truth[rows], pred[rows], None if weight is None else weight[rows]
            ),
            len(pred),
            pred[0].size,
        )
        return [np.sum(sums, axis=0) for sums in zip(*blocks, strict=True)]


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
    return np.minimum.reduce(values, None).item(), np.maximum.reduce(values, None).item()


class Moments(NamedTuple):
    """Weighted moments of several values per row. Any leading axes list separate sets of rows."""

    mass: Any
    mean: Array
    products: Array
    """The sums of products of centred values, for every pair of values."""
    cubes: Array
    """The sums of centred cubes."""


@Loop
def _centred(weight: Any, mass: float, out_values: Any, out_sums: Any) -> None:
    width, rows = out_values.shape
    for j in range(width):
        row, total, cubes = out_values[j], 0.0, 0.0
        start = row[0]
        for i in range(rows):
            total += (row[i] - start) * (1.0 if weight is None else weight[i])
        mean = start + total / mass
        for i in range(rows):
            row[i] -= mean
            cubes += row[i] * row[i] * row[i] * (1.0 if weight is None else weight[i])
        out_sums[width, j], out_sums[width + 1, j] = mean, cubes
        for k in range(j + 1):
            other, total = out_values[k], 0.0
            for i in range(rows):
                total += row[i] * other[i] * (1.0 if weight is None else weight[i])
            out_sums[j, k] = out_sums[k, j] = total


def moments(values: Array, weight: Array | None, compiled: bool) -> Moments:
    """The moments of one block, shaped (values, rows), which may be overwritten."""
    width, rows = values.shape
    mass = float(rows if weight is None else weight.sum())
    sums = np.zeros((width + 2, width))
    if mass and compiled:
        _centred(weight, mass, values, sums)
    elif mass:
        # Measuring from the first row keeps the mean of a constant exact.
        start = values[:, 0].copy()
        values -= start[:, None]
        shift = (values if weight is None else values * weight).sum(axis=1) / mass
        values -= shift[:, None]
        weighted = values if weight is None else values * weight
        sums[:width] = np.einsum("in,jn->ij", weighted, values)
        sums[width] = start + shift
        sums[width + 1] = np.einsum("in,in->i", weighted * values, values)
    return Moments(mass, sums[width], sums[:width], sums[width + 1])
