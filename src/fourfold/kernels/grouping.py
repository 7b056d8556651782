"""Gathering rows that share a key."""

from __future__ import annotations

import numpy as np

from fourfold.kernels.arrays import Array, is_large, plain
from fourfold.kernels.compiler import Loop
from fourfold.kernels.sorting import gather
from fourfold.kernels.threads import each, spans


@Loop
def _deal(codes: Array, values: Array, out_next: Array, out: Array) -> None:
    for i in range(codes.size):
        code = np.uint64(codes[i])
        out[np.uint64(out_next[code])] = values[i]
        out_next[code] += 1


class Groups:
    """The rows of each code from 0 to `size - 1`, which keep their order within a group."""

    def __init__(self, codes: Array, size: int) -> None:
        # NumPy sorts 16-bit keys by their digits, many times faster than wider ones.
        codes = codes.astype(np.uint16) if size <= 1 << 16 and codes.itemsize > 2 else codes
        self._codes, self._pieces = plain(codes), spans(len(codes))
        sizes = np.array(each(lambda rows: np.bincount(codes[rows], minlength=size), self._pieces))
        self.edges: list[int] = [0, *sizes.sum(axis=0).cumsum().tolist()]
        """Where each group starts in an arranged column, and where the last one ends."""
        self._starts = sizes.cumsum(axis=0) - sizes + self.edges[:-1]
        self._order: Array | None = None

    def arrange(self, values: Array) -> Array:
        """A copy of a column or matrix, with the rows of each group together."""
        if values.ndim > 1 or not is_large(values):
            return self._sorted(values)
        with _deal.if_paid(self._codes, values) as compiled:
            return self._dealt(values) if compiled else self._sorted(values)

    def _sorted(self, values: Array) -> Array:
        if self._order is None:
            self._order = self._codes.argsort(kind="stable")
        return gather(values, self._order) if values.ndim == 1 else values[self._order]

    def _dealt(self, values: Array) -> Array:
        # Only bytes are moved, so one compiled form serves every dtype of a width.
        raw = plain(values).view(f"u{plain(values[:0]).itemsize}")
        out = np.empty_like(raw)

        def deal(i: int) -> None:
            rows = self._pieces[i]
            _deal(self._codes[rows], raw[rows], self._starts[i].copy(), out)

        each(deal, range(len(self._pieces)))
        return out.view(plain(values[:0]).dtype)
