"""Counting labels.

A count of large columns checks the labels in the same pass, and gives None if one is bad.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import (
    AnyArray,
    Array,
    ArrayT,
    add_up,
    cast,
    is_large,
    kind,
    namespace,
    plain,
    to_host,
)
from fourfold.kernels.compiler import Loop
from fourfold.kernels.summing import LANES, empty_lanes, extent, fill_lanes, lane_totals, sum_down
from fourfold.kernels.threads import BLOCK, CHUNK, each, each_block, spans


class Span(NamedTuple):
    """A column whose values are expected to be whole numbers from `low` to `low + size - 1`."""

    values: AnyArray
    low: int
    size: int


def _part(array: AnyArray | None, rows: slice) -> Array | None:
    return None if array is None else plain(array[rows])


def _whole(xp: Any, value: Any) -> Any:
    # From 2**53 on, a float no longer says which whole number was meant.
    return (xp.floor(value) == value) & (xp.abs(value) < 2.0**53)


def _always(xp: Any, value: Any) -> Any:
    return True


def whole(values: ArrayT) -> ArrayT:
    """Per row of a float column, whether it holds an exact whole number."""
    marks: ArrayT = _whole(
        namespace(values), plain(values) if type(values) is np.ndarray else values
    )
    return marks


def all_whole(values: AnyArray) -> bool:
    """Whether every value is an exact whole number."""
    if kind(values) != "f":
        return True
    if is_large(values):
        head = values[:BLOCK]  # fractions nearly always show at once
        return bool(whole(head).all()) and all(
            each_block(lambda rows: whole(values[rows]).all(), len(values))
        )
    return bool(namespace(values).all(whole(values)))


def bin_sums(index: AnyArray, size: int, weight: AnyArray | None = None) -> Array:
    """Per value of `index` below `size`, on the host: its rows, or the sum of their weights."""
    if type(index) is np.ndarray:
        if weight is None:
            return np.bincount(index, None, size)
        return cast(np.bincount(index, to_host(weight), size), "float64")  # no rows give integers
    weight = None if weight is None else cast(weight, "float64")
    # This is not in the array API standard, but PyTorch and CuPy have it.
    return to_host(namespace(index).bincount(index, weights=weight, minlength=size))


def slots_of(span: Span) -> AnyArray:
    """Each row's value, counted from the low end of the span."""
    codes = cast(span.values, "int64")
    return codes - span.low if span.low else codes


is_label = _always  # replaced when `_equal` is compiled


@Loop
def _equal(a: Array, b: Array, weight: Array | None, out: Array) -> tuple[int, bool]:
    hits = fine = 0
    for start in range(0, a.size, LANES):
        for lane in range(min(LANES, a.size - start)):
            i = np.uint64(start + lane)
            fine += is_label(np, a[i]) & is_label(np, b[i])
            hits += a[i] == b[i]
            if weight is not None:
                out[start // BLOCK, lane] += np.float64(weight[i]) * (a[i] == b[i])
                out[start // BLOCK, LANES + lane] += np.float64(weight[i]) * (a[i] != b[i])
    return hits, fine == a.size


def _equal_in_numpy(a: Array, b: Array, weight: Array | None, out: Array) -> tuple[int, bool]:
    same, blocks = a == b, spans(len(a), BLOCK)
    if weight is not None:
        for lanes, rows in zip(out, blocks, strict=True):
            part = np.multiply(weight[rows], same[rows], dtype=np.float64)
            fill_lanes(lanes, part, weight[rows] - part)
    fine = all(all_whole(side[rows]) for side in (a, b) if kind(side) == "f" for rows in blocks)
    return int(np.count_nonzero(same)), fine


def count_marked(marked: AnyArray, weight: AnyArray | None = None) -> tuple[float, float]:
    """The rows, or their weight, that are marked and that are not.

    Each is a sum of its own: taking one from the total would leave rounding in place of 0.
    """
    if weight is not None:
        part = cast(marked, "float64") * weight
        return add_up(part), add_up(weight - part)
    hits = float(sum_down(marked))
    return hits, marked.shape[0] - hits


def count_equal(
    a: AnyArray, b: AnyArray, weight: AnyArray | None = None
) -> tuple[float, float] | None:
    """The rows, or their weight, on which two columns of whole numbers agree and differ."""
    if not is_large(a):
        if not (all_whole(a) and all_whole(b)):
            return None
        if type(a) is not np.ndarray:
            a, b = cast(a, "int64"), cast(b, "int64")
        return count_marked(a == b, weight)
    check = _whole if "f" in (a.dtype.kind, b.dtype.kind) else _always

    def work(rows: slice) -> tuple[Array | tuple[int, int], bool]:
        size = rows.stop - rows.start
        lanes = empty_lanes(0 if weight is None else size, 2)
        given = plain(a[rows]), plain(b[rows]), _part(weight, rows), lanes
        hits, fine = _equal(*given, is_label=check) if compiled else _equal_in_numpy(*given)
        return (hits, size - hits) if weight is None else lane_totals(lanes), fine

    with _equal.if_paid(a, b, weight) as compiled:
        totals, fine = zip(*each(work, spans(len(a))), strict=True)
    same, other = np.add.reduce(totals, dtype=np.float64).tolist()
    return (same, other) if all(fine) else None


@Loop
def _two_by_two(a: Array, b: Array) -> tuple[Any, ...]:
    first = second = both = seen = np.int64(0)
    for i in range(a.size):
        x, y = np.int64(a[i]), np.int64(b[i])
        seen |= x | y
        first += x
        second += y
        both += x & y
    return first, second, both, seen >> 1 == 0


def _two_by_two_in_numpy(a: Array, b: Array) -> tuple[Any, ...]:
    fine = all(0 <= np.bitwise_or.reduce(side) <= 1 for side in (a, b))
    x, y = (side.astype(bool, copy=False) for side in (a, b))
    return np.count_nonzero(x), np.count_nonzero(y), np.count_nonzero(x & y), fine


@Loop
def _pairs(a: Array, b: Array, weight: Array | None, low_a: int, low_b: int, out: Array) -> bool:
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
def _margins(a: Array, b: Array, weight: Array | None, low: int, _: int, out: Array) -> bool:
    high = low + out.shape[1] - 1
    for i in range(a.size):
        if not (low <= a[i] <= high and low <= b[i] <= high):
            return False
        x, y = np.int64(a[i]), np.int64(b[i])
        if x != a[i] or y != b[i]:
            return False
        weight_sum = 1 if weight is None else weight[i]
        out[0, np.uint64(x - low)] += weight_sum * (x == y)
        out[1, np.uint64(x - low)] += weight_sum
        out[2, np.uint64(y - low)] += weight_sum
    return True


def _add_rows(table: Array, index: Array, weight: Array | None) -> None:
    if weight is None and table.size <= len(index):
        table += np.bincount(index, None, table.size)
    else:  # row after row, so that weights round as they do in the loops
        np.add.at(table, index, 1 if weight is None else weight)


def _add_pairs(table: Array, x: Array, y: Array, weight: Array | None) -> None:
    _add_rows(table.reshape(-1), x * table.shape[1] + y, weight)


def _add_margins(table: Array, x: Array, y: Array, weight: Array | None) -> None:
    _add_rows(table[0], x, (x == y).astype(np.int64) if weight is None else weight * (x == y))
    _add_rows(table[1], x, weight)
    _add_rows(table[2], y, weight)


def _holds(span: Span) -> bool:
    low, high = extent(span.values)
    return bool(span.low <= low and high < span.low + span.size and all_whole(span.values))


def _scatter(
    loop: Loop,
    add: Callable[[Array, Array, Array, Array | None], None],
    a: Span,
    b: Span,
    weight: AnyArray | None,
    shape: tuple[int, int],
) -> Array | None:
    """Fill a table from large columns, with a loop or with its counterpart for a block."""

    def work(rows: slice) -> Array | None:
        table = np.zeros(shape, np.int64 if weight is None else np.float64)
        x, y, weight_sum = plain(a.values[rows]), plain(b.values[rows]), _part(weight, rows)
        if compiled:
            return table if loop(x, y, weight_sum, a.low, b.low, table) else None
        for block in spans(len(x), BLOCK):
            one, other = Span(x[block], *a[1:]), Span(y[block], *b[1:])
            if not (_holds(one) and _holds(other)):
                return None
            add(table, to_host(slots_of(one)), to_host(slots_of(other)), _part(weight_sum, block))
        return table

    # Every piece has a table of its own, so wide tables get longer pieces.
    pieces = spans(a.values.shape[0], max(CHUNK, 32 * shape[0] * shape[1]))
    with loop.if_paid(a.values, b.values, weight) as compiled:
        tables = [table for table in each(work, pieces) if table is not None]
    return sum(tables[1:], tables[0]) if len(tables) == len(pieces) else None


def _count_bits(x: Array, y: AnyArray) -> Array | None:
    with _two_by_two.if_paid(x, y) as compiled:
        count = _two_by_two if compiled else _two_by_two_in_numpy
        parts = each(lambda rows: count(plain(x[rows]), plain(y[rows])), spans(len(x)))
    first, second, both, fine = map(sum, zip(*parts, strict=True))
    cells = [[len(x) - first - second + both, second - both], [first - both, both]]
    return np.array(cells) if fine == len(parts) else None


def count_pairs(a: Span, b: Span, weight: AnyArray | None = None) -> Array | None:
    """The table of rows, or of weight, per pair of values.

    Only large columns are checked against their spans, so only their spans may be guesses.
    """
    x, y = a.values, b.values
    if not is_large(x):
        index = slots_of(a) * b.size + slots_of(b)
        return bin_sums(index, a.size * b.size, weight).reshape(a.size, b.size)
    if weight is None and a[1:] == b[1:] == (0, 2) and "f" not in (x.dtype.kind, y.dtype.kind):
        return _count_bits(x, y)
    return count_guessed(a, b, weight)


def count_guessed(a: Span, b: Span, weight: AnyArray | None = None) -> Array | None:
    """`count_pairs` for host columns of any size, which are checked against their spans."""
    return _scatter(_pairs, _add_pairs, a, b, weight, (a.size, b.size))


def count_codes(a: Span, b: Span, weight: AnyArray | None = None) -> Array:
    """`count_pairs` for values that are known to lie within their spans."""
    table = count_pairs(a, b, weight)
    assert table is not None
    return table


def count_margins(a: Span, b: Span, weight: AnyArray | None = None) -> Array | None:
    """Per value of one shared span: rows on which both hold it, `a` holds it, `b` holds it."""
    if is_large(a.values):
        return _scatter(_margins, _add_margins, a, b, weight, (3, a.size))
    x, y = slots_of(a), slots_of(b)
    hits = bin_sums(x + cast(x != y, "int64") * a.size, 2 * a.size, weight)[: a.size]
    return np.array([hits, bin_sums(x, a.size, weight), bin_sums(y, a.size, weight)])
