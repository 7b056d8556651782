"""Dealing numbers into bins, and counting rows by every pair of several binned columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold.kernels.arrays import LARGE_FROM, Array
from fourfold.kernels.compiler import Loop
from fourfold.kernels.threads import BLOCK, each, spans

_COMPARED = 40  # edges; past this a search is quicker than comparing with each


def bin_of(values: Array, edges: Sequence[float] | Array) -> Array:
    """How many edges each value reaches. NaN gets the bin after the last."""
    # 0.7 in 32 bits lies under 0.7 in 64, though nobody would say so.
    limits = np.array(edges, values.dtype if values.dtype.kind == "f" else float)
    bins = np.zeros(len(values), np.uint8 if len(limits) < 255 else np.int32)

    def deal(rows: slice) -> None:
        block, out = np.ascontiguousarray(values[rows]), bins[rows]
        if len(limits) > _COMPARED:
            out[:] = limits.searchsorted(block, "right")
        else:
            for limit in limits:
                np.add(out, (block >= limit).view(np.uint8), out=out)
        out[block != block] = len(limits) + 1

    each(deal, spans(len(values), 4 * BLOCK))
    return bins


@Loop
def _count(left: Array, right: Array, weight: Array | None, out: Array) -> None:
    for i in range(left.size):
        out[np.uint64(left[i]) + np.uint64(right[i])] += 1.0 if weight is None else weight[i]


def count_by_pairs(
    codes: Array, width: int, kind: Array, kinds: int, weight: Array | None
) -> Array:
    """Per pair of rows of `codes`, a table of kind by the first's code by the second's.

    Pairs are in the order of `itertools.combinations`, and every code is under `width`.
    """
    columns, size = len(codes), kinds * width * width
    pieces = spans(len(kind), max(2 * BLOCK, 8 * size))
    tables = np.zeros((columns * (columns - 1) // 2, size))
    start = kind.astype(np.uint16 if size <= 1 << 16 else np.uint32) * width

    def with_later(first: int) -> None:
        out = tables[first * (2 * columns - first - 1) // 2 :][: columns - first - 1]
        for rows in pieces:
            left = (start[rows] + codes[first, rows]) * width
            weights = None if weight is None else weight[rows]
            for table, right in zip(out, codes[first + 1 :, rows], strict=True):
                if compiled:
                    _count(left, right, weights, table)
                else:
                    table += np.bincount(left + right, weights, size)

    large = len(kind) * columns >= LARGE_FROM
    with _count.if_paid(start, weight, large=large) as compiled:
        list((each if large else map)(with_later, range(columns - 1)))
    return tables.reshape(-1, kinds, width, width)
