"""The order of the scores within each row of a matrix."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array


class RowRanks(NamedTuple):
    """Arrays shaped (places, rows), best score first."""

    relevance: Array
    start: Array
    """How many items score higher. One column serves all rows if no scores tie."""
    stop: Array
    """How many items score at least as high."""

    def running(self, places: Array) -> Array:
        """The relevance of the items before each of `start` or `stop`."""
        sums = np.zeros((len(self.relevance) + 1, self.relevance.shape[1]))
        np.cumsum(self.relevance, axis=0, out=sums[1:])
        return sums[places[:, 0]] if places.shape[1] == 1 else np.take_along_axis(sums, places, 0)


def rank_rows(relevance: Array, score: Array, ties: bool = True) -> RowRanks:
    """Order each row of a block. Without `ties`, equal scores fall in an arbitrary order."""
    rows, width = score.shape
    order = score.argsort(axis=1).T[::-1] + np.arange(0, rows * width, width)
    start = np.arange(width)[:, None]
    stop = start + 1
    if ties:
        ordered = score.take(order)
        tied = ordered[1:] == ordered[:-1]
        if tied.any():
            rim = np.zeros((1, rows), bool)
            start = np.maximum.accumulate(np.where(np.concat([rim, tied]), 0, start))
            stop = np.minimum.accumulate(np.where(np.concat([tied, rim]), width, stop)[::-1])[::-1]
    return RowRanks(relevance.take(order).astype(np.float64, copy=False), start, stop)
