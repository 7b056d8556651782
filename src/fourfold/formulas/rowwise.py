"""What one row of a score matrix contributes. Each returns a value per row of a block."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fourfold.formulas import losses
from fourfold.kernels.arrays import Array, ArrayT, cast, namespace
from fourfold.kernels.lazy import lazy
from fourfold.kernels.score_rows import Softmax, softmax
from fourfold.kernels.summing import over_blocks, sum_across


def _true_scores(codes: ArrayT, score: ArrayT) -> ArrayT:
    """Each row's score for its true class."""
    xp, (rows, width) = namespace(score), score.shape
    cells = xp.arange(0, rows * width, width, device=score.device) + cast(codes, "int64")
    scores: ArrayT = xp.take(xp.reshape(score, (-1,)), cells)
    return scores


def log_loss(truth: ArrayT, proba: ArrayT, floor: float) -> ArrayT:
    """`truth` holds each row's column, or marks its true columns."""
    if truth.ndim == 2:
        each: ArrayT = truth * losses.log_loss(np, 1.0, cast(proba, "float64"), floor)
        return sum_across(each)
    loss: ArrayT = losses.log_loss(
        namespace(proba), 1.0, cast(_true_scores(truth, proba), "float64"), floor
    )
    return loss


def brier(truth: ArrayT, proba: ArrayT) -> ArrayT:
    """`truth` holds each row's column, or marks its true columns."""
    if truth.ndim == 1 and type(proba) is np.ndarray:
        miss = proba.astype(np.float64, order="C")
        miss.reshape(-1)[np.arange(0, miss.size, miss.shape[1]) + truth] -= 1
    else:
        if truth.ndim == 1:
            truth = truth[:, None] == namespace(proba).arange(proba.shape[1], device=proba.device)
        miss = cast(proba, "float64") - cast(truth, "float64")
    return sum_across(miss * miss)


def by_block(value: Callable[[Array, Array], Array], truth: Array, score: Array) -> Array:
    """A value per row, from blocks of rows that stay in the cache."""
    return np.concat(over_blocks(value, truth, score))


def _logistic(logits: Array) -> Array:
    odds = np.exp(-abs(logits.astype(float)))
    probability: Array = np.where(logits < 0, odds, 1) / (1 + odds)
    return probability


def _log_odds_loss(against: Array) -> Array:
    loss: Array = np.maximum(against, 0) + np.log1p(np.exp(-abs(against)))
    return loss


class Logits:
    """A model's logits: one per row, per class or per label. Their losses need no clipping."""

    def __init__(self, truth: Array, scores: Array, keep: bool = False) -> None:
        """With `keep`, the softmax that gives the losses also keeps its probabilities."""
        self.truth, self.scores, self._keep = truth, scores, keep
        self._per_class = scores.ndim > truth.ndim

    @lazy
    def softmax(self) -> Softmax:
        kept = np.float32 if self.scores.dtype.itemsize == 4 else np.float64
        return softmax(self.scores, self.truth, kept if self._keep else None)

    def _mean(self, loss: Callable[[Array], Array]) -> Array:
        """Of a function of each label's log odds against the truth."""

        def work(truth: Array, scores: Array) -> Array:
            values = loss((1.0 - 2.0 * truth) * scores)
            return values if values.ndim == 1 else sum_across(values) / values.shape[1]

        return by_block(work, self.truth, self.scores)

    @property
    def log_loss(self) -> Array:
        return self.softmax.log_loss if self._per_class else self._mean(_log_odds_loss)

    @property
    def brier(self) -> Array:
        if self._per_class:
            return self.softmax.brier / (2 if self.scores.shape[1] == 2 else 1)
        return self._mean(lambda against: _logistic(against) ** 2)

    @lazy
    def probabilities(self) -> Array:
        if self._per_class:
            return np.asarray(softmax(self.scores, self.truth, np.float64).proba)
        return _logistic(self.scores)
