"""What one row of a score matrix contributes. Each returns a value per row of a block."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.formulas.losses import surprise
from fourfold.kernels.arrays import Array, cast, namespace
from fourfold.kernels.summing import sum_across
from fourfold.tallies.row_ranks import RowRanks


def _own(codes: Array, score: Array) -> Array:
    """Each row's score for its true class."""
    xp, (rows, width) = namespace(score), score.shape
    cells = xp.arange(0, rows * width, width, device=score.device) + cast(codes, "int64")
    return xp.take(xp.reshape(score, (-1,)), cells)


def log_loss(truth: Array, proba: Array, floor: float) -> Array:
    """`truth` holds each row's column, or marks its true columns."""
    if truth.ndim == 2:
        return sum_across(truth * surprise(np, 1.0, cast(proba, "float64"), floor))
    return surprise(namespace(proba), 1.0, cast(_own(truth, proba), "float64"), floor)


def brier(truth: Array, proba: Array) -> Array:
    """`truth` holds each row's column, or marks its true columns."""
    if truth.ndim == 1 and type(proba) is np.ndarray:
        miss = proba.astype(np.float64, order="C")
        miss.reshape(-1)[np.arange(0, miss.size, miss.shape[1]) + truth] -= 1
    else:
        if truth.ndim == 1:
            truth = truth[:, None] == namespace(proba).arange(proba.shape[1], device=proba.device)
        miss = cast(proba, "float64") - cast(truth, "float64")
    return sum_across(miss * miss)


def hinge(codes: Array, decision: Array, dtype: str) -> Array:
    """Crammer and Singer's loss: the margin is over the best of the other classes."""
    others, cells = decision.T.astype(dtype, order="C"), (codes, np.arange(len(codes)))
    own = others[cells]
    others[cells] = -np.inf
    return np.maximum(1 - (own - others.max(axis=0)), 0)


def in_top(codes: Array, score: Array, k: int, ranks: Array) -> Array:
    """Whether the true class is among the k best. Of equal scores, the higher of `ranks` wins."""
    own, columns = _own(codes, score), np.ascontiguousarray(score.T)
    later = ranks[:, None] > ranks.take(codes)
    ahead = (columns > own) | ((columns == own) & later)
    return np.add.reduce(ahead.view(np.uint8), 0, np.int32) < k


def coverage(marked: Array, score: Array) -> Array:
    """How many of the best scores it takes to include every true label; `marked` is transposed."""
    columns = np.ascontiguousarray(score.T)
    lowest = np.where(marked, columns, columns.max(axis=0)).min(axis=0)
    return np.add.reduce((columns >= lowest).view(np.uint8), 0, np.int32) * marked.any(axis=0)


def average_precision(ranks: RowRanks) -> Array:
    """NaN for a row with no true label."""
    found = (ranks.relevance * ranks.running(ranks.stop) / ranks.stop).sum(axis=0)
    return ratio(found, ranks.relevance.sum(axis=0))


def misordered(ranks: RowRanks, tie: float) -> Array:
    """The share of (true, false) pairs in the wrong order, a tie counting as `tie` of one."""
    false = tie * (ranks.stop - ranks.running(ranks.stop))
    if tie < 1:
        false += (1 - tie) * (ranks.start - ranks.running(ranks.start))
    true = ranks.relevance.sum(axis=0)
    return ratio((ranks.relevance * false).sum(axis=0), true * (len(false) - true))


def discounts(width: int, k: int | None, log_base: float = 2) -> Array:
    """The worth of each place, which is 0 past the first k."""
    worth: Any = np.log(log_base) / np.log(np.arange(2, width + 2))
    worth[width if k is None else k :] = 0
    return worth


def gain(ranks: RowRanks, worth: Array) -> Array:
    """The discounted relevance, where tied items share the worth of their places."""
    if ranks.start.shape[1] == 1 and (ranks.stop - ranks.start).max() == 1:
        return np.einsum("i,ij->j", worth, ranks.relevance)
    running = np.concat([[0.0], worth.cumsum()])
    shared = (running[ranks.stop] - running[ranks.start]) / (ranks.stop - ranks.start)
    return (ranks.relevance * shared).sum(axis=0)


def ideal_gain(relevance: Array, worth: Array) -> Array:
    return np.einsum("ij,j->i", np.sort(relevance.astype(np.float64), axis=1), worth[::-1])
