"""Picking out the few rows whose value lies in a range."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array, is_large, plain
from fourfold.kernels.compiler import arithmetic, reordering_loop
from fourfold.kernels.summing import sum_down
from fourfold.kernels.threads import BLOCK, CHUNK, each, spans


@arithmetic
def _itself(one: Any, other: Any) -> Any:
    return one


@arithmetic
def _distance(one: Any, other: Any) -> Any:
    return abs(other - one)


value = _itself  # replaced when `_sift` is compiled


@reordering_loop
def _sift(
    a: Array, b: Array, weight: Array | None, low: float, high: float, out_rows: Array
) -> tuple[float, float, int]:
    below = above = 0.0
    count = 0
    for start in range(0, a.size, 64):
        marks = np.uint64(0)  # a bit per row, so that this loop vectorises and the next is short
        for i in range(min(64, a.size - start)):
            at = np.uint64(start + i)
            derived, weight_sum = value(a[at], b[at]), 1.0 if weight is None else weight[at]
            below += weight_sum if derived < low else 0.0
            above += weight_sum if derived > high else 0.0
            marks |= np.uint64((derived >= low) & (derived <= high)) << np.uint64(i)
        while marks:
            rest = marks & (marks - np.uint64(1))
            lowest: Any = np.float64(marks - rest).view(np.int64)  # its exponent is the row
            out_rows[count], count, marks = start + (lowest >> 52) - 1023, count + 1, rest
    return below, above, count


class Derived(NamedTuple):
    """A float column, or its distance from another, which is never held whole."""

    column: Array
    other: Array | None = None

    def _parts(self, rows: slice | Array) -> tuple[Any, Array, Array]:
        one = self.column[rows]
        return (_itself, one, one) if self.other is None else (_distance, one, self.other[rows])

    def at(self, rows: slice | Array = slice(None)) -> Array:
        value, one, other = self._parts(rows)
        values: Array = value(one, other)
        return values

    def sift(self, low: Any, high: Any, weight: Array | None = None) -> tuple[float, float, Array]:
        """The rows, or their weight, below `low` and above `high`, and which rows lie between."""

        def work(rows: slice) -> tuple[float, float, Array]:
            (value, a, b), weight_sum = (
                self._parts(rows),
                None if weight is None else plain(weight[rows]),
            )
            if compiled:
                inside, ends = np.empty(len(a), np.int32), (float(low), float(high))
                below, above, count = _sift(
                    plain(a), plain(b), weight_sum, *ends, inside, value=value
                )
                return below, above, inside[:count].astype(np.intp) + rows.start
            values = value(a, b)
            under, over = values < low, values > high
            between = (under == over).nonzero()[0]
            return sum_down(under, weight_sum), sum_down(over, weight_sum), between + rows.start

        with _sift.if_paid(
            self.column, self.other, weight, large=is_large(self.column)
        ) as compiled:
            pieces = spans(len(self.column), CHUNK if compiled else BLOCK)
            below, above, inside = zip(*each(work, pieces), strict=True)
        return sum(below), sum(above), np.concatenate(inside)
