"""The order of the scores within each row of a matrix, and what each row gains or loses by it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import ratio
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


def hinge(codes: Array, decision: Array, dtype: str) -> Array:
    """Crammer and Singer's loss: the margin is over the best of the other classes."""
    others, cells = decision.T.astype(dtype, order="C"), (codes, np.arange(len(codes)))
    true_score = others[cells]
    others[cells] = -np.inf
    shortfall: Array = 1 - (true_score - others.max(axis=0))
    return shortfall.clip(min=0)


def coverage(marked: Array, score: Array) -> Array:
    """How many of the best scores it takes to include every true label; `marked` is transposed."""
    columns = np.ascontiguousarray(score.T)
    lowest = np.where(marked, columns, columns.max(axis=0)).min(axis=0)
    depth: Array = np.add.reduce((columns >= lowest).view(np.uint8), 0, np.int32)
    return depth * marked.any(axis=0)


def average_precision(ranks: RowRanks) -> Array:
    """NaN for a row with no true label."""
    precision_sum: Array = (ranks.relevance * ranks.running(ranks.stop) / ranks.stop).sum(axis=0)
    true: Array = ranks.relevance.sum(axis=0)
    return ratio(precision_sum, true)


def misordered(ranks: RowRanks, tie: float) -> Array:
    """The share of (true, false) pairs in the wrong order, a tie counting as `tie` of one."""
    false = tie * (ranks.stop - ranks.running(ranks.stop))
    if tie < 1:
        false += (1 - tie) * (ranks.start - ranks.running(ranks.start))
    true: Array = ranks.relevance.sum(axis=0)
    wrong: Array = (ranks.relevance * false).sum(axis=0)
    return ratio(wrong, true * (len(false) - true))


def discounts(width: int, k: int | None, log_base: float = 2) -> Array:
    """The discount of each place, which is 0 past the first k."""
    discount: Array = np.log(log_base) / np.log(np.arange(2, width + 2))
    discount[width if k is None else k :] = 0
    return discount


def gain(ranks: RowRanks, discount: Array) -> Array:
    """The discounted relevance, where tied items share the discounts of their places."""
    if ranks.start.shape[1] == 1 and (ranks.stop - ranks.start).max() == 1:
        return np.asarray(np.einsum("i,ij->j", discount, ranks.relevance))
    running = np.concat([[0.0], discount.cumsum()])
    shared = (running[ranks.stop] - running[ranks.start]) / (ranks.stop - ranks.start)
    return np.asarray((ranks.relevance * shared).sum(axis=0))


def ideal_gain(relevance: Array, discount: Array) -> Array:
    best_last = np.sort(relevance.astype(np.float64), axis=1)
    return np.asarray(np.einsum("ij,j->i", best_last, discount[::-1]))
