"""How often each value of a column occurs, as finely as bins need."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array

_MOST = 1 << 17  # values
_STEP = 2  # bits


def _shortest(low: float, high: float) -> float:
    """The number with the fewest digits above `low` and at most `high`, near their middle."""
    if low < 0 <= high:
        return 0.0
    first = -math.ceil(math.log10(max(abs(low), abs(high))))
    near = low / 2 + high / 2, high  # a middle such as 40.5 may round the wrong way
    tried = (round(number, first + digits) for digits in range(17) for number in near)
    return next((number for number in tried if low < number <= high), high)


def _summed(values: Array, rows: Array) -> tuple[Array, Array]:
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    return values[starts], np.add.reduceat(rows, starts)


class Frequencies(NamedTuple):
    """Too many values lose their last bits. The result is the same however rows were batched."""

    values: Array
    """Finite and rising."""
    rows: Array
    lost: int = 0
    """How many bits."""

    @classmethod
    def of(cls, values: Array, rows: Array | None = None) -> Frequencies:
        finite = np.isfinite(values)
        if rows is None:
            values, rows = np.unique(values if finite.all() else values[finite], return_counts=True)
            return cls(values.astype(np.float64) + 0.0, rows)._thinned(0)
        return cls.merge([cls(values[finite].astype(np.float64) + 0.0, rows[finite])])

    @classmethod
    def merge(cls, parts: Sequence[Frequencies]) -> Frequencies:
        values = np.concatenate([part.values for part in parts])
        order = values.argsort(kind="stable")
        whole = cls(values[order], np.concatenate([part.rows for part in parts])[order])
        return whole._thinned(max(part.lost for part in parts))

    def _thinned(self, lost: int) -> Frequencies:
        values, rows, _ = self
        bits = values.view(np.uint64)
        if len(values) > _MOST:
            # Neighbours stay apart while they differ in a bit that is kept.
            closest = int(np.partition(bits[1:] ^ bits[:-1], -_MOST)[-_MOST])
            lost = max(lost, math.ceil(closest.bit_length() / _STEP) * _STEP)
        if len(values):
            values, rows = _summed((bits >> lost << lost).view(np.float64), rows)
        return Frequencies(values, rows, lost)

    @property
    def fractional(self) -> bool:
        return bool((self.values != self.values.round()).any())

    def edges(self, bins: int, slack: float = 0.0) -> tuple[float, ...]:
        """Short numbers that cut the rows into equal shares, as nearly as ties allow.

        A rounder edge may move `slack` of a bin's rows.
        """
        if len(self.values) < 2:
            return ()
        below = self.rows.cumsum()[:-1]  # the rows under each gap between values
        share = self.rows.sum() / bins
        edges, values = set[float](), self.values.tolist()
        for target in np.arange(1, bins) * share:
            nearest = int(abs(below - target).argmin())
            first, stop = below.searchsorted([target - slack * share, target + slack * share])
            edges.add(_shortest(values[min(nearest, first)], values[max(nearest + 1, stop)]))
        return tuple(sorted(edges))
