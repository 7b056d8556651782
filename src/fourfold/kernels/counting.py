"""Counting labels. Each count checks the labels in the same pass, and gives None if one is bad."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import (
    Array,
    add_up,
    cast,
    is_large,
    is_long,
    kind,
    namespace,
    on_device,
    plain,
    to_host,
)
from fourfold.kernels.compiler import Loop
from fourfold.kernels.summing import sum_down
from fourfold.kernels.threads import BLOCK, CHUNK, each, each_block, spans


class Span(NamedTuple):
    """A column whose values are expected to be whole numbers from `low` to `low + size - 1`."""

    values: Array
    low: int
    size: int


def _part(array: Array | None, rows: slice) -> Array | None:
    return None if array is None else plain(array[rows])


def _whole(xp: Any, value: Any) -> Any:
    # From 2**53 on, a float no longer says which whole number was meant.
    return (xp.floor(value) == value) & (xp.abs(value) < 2.0**53)


def _always(xp: Any, value: Any) -> Any:
    return True


def whole(values: Array) -> Array:
    """Per row of a float column, whether it holds an exact whole number."""
    return _whole(namespace(values), values if on_device(values) else plain(values))


def all_whole(values: Array) -> bool:
    """Whether every value is an exact whole number."""
    if kind(values) != "f":
        return True
    if is_long(values):
        head = values[:BLOCK]  # fractions nearly always show at once
        return bool(whole(head).all()) and all(
            each_block(lambda rows: whole(values[rows]).all(), len(values))
        )
    return bool(namespace(values).all(whole(values)))


def bin_sums(index: Array, size: int, weight: Array | None = None) -> Array:
    """Per value of `index` below `size`, on the host: its rows, or the sum of their weights."""
    if type(index) is np.ndarray:
        sums = np.bincount(index, weight, size)
        return sums if weight is None else cast(sums, "float64")  # no rows give integers
    xp = namespace(index)
    weight = None if weight is None else cast(weight, "float64")
    if hasattr(xp, "bincount"):  # not in the standard, but PyTorch and CuPy have it
        return to_host(xp.bincount(index, weights=weight, minlength=size))
    order = xp.argsort(index)
    edges = xp.searchsorted(xp.take(index, order), xp.arange(size + 1, device=index.device))
    if weight is not None:
        edges = xp.take(xp.cumulative_sum(xp.take(weight, order), include_initial=True), edges)
    return np.diff(to_host(edges))


def slots_of(span: Span) -> Array:
    """Each row's value, counted from the low end of the span."""
    codes = cast(span.values, "int64")
    return codes - span.low if span.low else codes


is_label = _always  # replaced when `_equal` is compiled


@Loop
def _equal(a: Any, b: Any, weight: Any) -> Any:
    hits, same, other, fine = 0, 0.0, 0.0, 0
    for i in range(a.size):
        fine += is_label(np, a[i]) & is_label(np, b[i])
        hits += a[i] == b[i]
        if weight is not None:
            same += np.float64(weight[i]) * (a[i] == b[i])
            other += np.float64(weight[i]) * (a[i] != b[i])
    return hits, same, other, fine


def count_marked(marked: Array, weight: Array | None = None) -> tuple[float, float]:
    """The rows, or their weight, that are marked and that are not.

    Each is a sum of its own: taking one from the total would leave rounding in place of 0.
    """
    if weight is not None:
        part = cast(marked, "float64") * weight
        return add_up(part), add_up(weight - part)
    hits = float(sum_down(marked))
    return hits, marked.shape[0] - hits


def count_equal(a: Array, b: Array, weight: Array | None = None) -> tuple[float, float] | None:
    """The rows, or their weight, on which two columns of whole numbers agree and differ."""
    if is_large(a):
        check = _whole if "f" in (a.dtype.kind, b.dtype.kind) else _always
        parts = each(
            lambda rows: _equal(
                plain(a[rows]), plain(b[rows]), _part(weight, rows), is_label=check
            ),
            spans(len(a)),
        )
        hits, same, other, fine = map(math.fsum, zip(*parts, strict=True))
        if fine < len(a):
            return None
        return (hits, len(a) - hits) if weight is None else (same, other)
    if not (all_whole(a) and all_whole(b)):
        return None
    if type(a) is not np.ndarray:
        a, b = cast(a, "int64"), cast(b, "int64")
    return count_marked(a == b, weight)


@Loop
def _two_by_two(a: Any, b: Any) -> Any:
    first = second = both = seen = np.int64(0)
    for i in range(a.size):
        x, y = np.int64(a[i]), np.int64(b[i])
        seen |= x | y
        first += x
        second += y
        both += x & y
    return (a.size - first - second + both, second - both, first - both, both), seen >> 1 == 0


@Loop
def _pairs(a: Any, b: Any, weight: Any, low_a: int, low_b: int, out: Any) -> bool:
    high_a, high_b = low_a + out.shape[0] - 1, low_b + out.shape[1] - 1
    for i in range(a.size):
        if not (low_a <= a[i] <= high_a and low_b <= b[i] <= high_b):
            return False
        x, y = np.int64(a[i]), np.int64(b[i])
        if x != a[i] or y != b[i]:
            return False
        out[np.uint64(x - low_a), np.uint64(y - low_b)] += 1 if weight is None else weight[i]
    return True


@Loop
def _margins(a: Any, b: Any, weight: Any, low: int, _: int, out: Any) -> bool:
    high = low + out.shape[1] - 1
    for i in range(a.size):
        if not (low <= a[i] <= high and low <= b[i] <= high):
            return False
        x, y = np.int64(a[i]), np.int64(b[i])
        if x != a[i] or y != b[i]:
            return False
        mass = 1 if weight is None else weight[i]
        out[0, np.uint64(x - low)] += mass * (x == y)
        out[1, np.uint64(x - low)] += mass
        out[2, np.uint64(y - low)] += mass
    return True


def _scatter(loop: Loop, a: Span, b: Span, weight: Array | None, shape: tuple[int, int]) -> Array:
    def work(rows: slice) -> Array:
        table = np.zeros(shape, np.int64 if weight is None else np.float64)
        x, y = plain(a.values[rows]), plain(b.values[rows])
        return table if loop(x, y, _part(weight, rows), a.low, b.low, table) else None

    # Every piece has a table of its own, so wide tables get longer pieces.
    tables = each(work, spans(len(a.values), max(CHUNK, 32 * shape[0] * shape[1])))
    return None if any(table is None for table in tables) else sum(tables[1:], tables[0])


def count_pairs(a: Span, b: Span, weight: Array | None = None) -> Array | None:
    """The table of rows, or of weight, per pair of values.

    Only the compiled form checks the spans, so they may be guesses for large columns alone.
    """
    x, y = a.values, b.values
    if is_long(x) and not is_large(x) and a.size * b.size < BLOCK:

        def count(rows: slice) -> Any:
            parts = a._replace(values=x[rows]), b._replace(values=y[rows])
            return count_pairs(*parts, _part(weight, rows))

        return sum(each_block(count, len(x)))
    if not is_large(x):
        index = slots_of(a) * b.size + slots_of(b)
        return bin_sums(index, a.size * b.size, weight).reshape(a.size, b.size)
    if weight is None and a[1:] == b[1:] == (0, 2) and "f" not in (x.dtype.kind, y.dtype.kind):
        parts = each(lambda rows: _two_by_two(plain(x[rows]), plain(y[rows])), spans(len(x)))
        cells, fine = zip(*parts, strict=True)
        return np.sum(cells, axis=0).reshape(2, 2) if all(fine) else None
    return _scatter(_pairs, a, b, weight, (a.size, b.size))


def count_margins(a: Span, b: Span, weight: Array | None = None) -> Array | None:
    """Per value of one shared span: rows on which both hold it, `a` holds it, `b` holds it."""
    if is_large(a.values):
        return _scatter(_margins, a, b, weight, (3, a.size))
    x, y = slots_of(a), slots_of(b)
    hits = bin_sums(x + a.size * cast(x != y, "int64"), 2 * a.size, weight)[: a.size]
    return np.array([hits, bin_sums(x, a.size, weight), bin_sums(y, a.size, weight)])
