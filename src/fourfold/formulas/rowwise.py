"""What one row of a score matrix contributes. Each returns a value per row of a block."""

from __future__ import annotations

import numpy as np

from fourfold.formulas.losses import surprise
from fourfold.kernels.arrays import Array, cast, namespace
from fourfold.kernels.summing import sum_across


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


def in_top(codes: Array, score: Array, k: int, ranks: Array) -> Array:
    """Whether the true class is among the k best. Of equal scores, the higher of `ranks` wins."""
    own, columns = _own(codes, score), np.ascontiguousarray(score.T)
    later = ranks[:, None] > ranks.take(codes)
    ahead = (columns > own) | ((columns == own) & later)
    return np.add.reduce(ahead.view(np.uint8), 0, np.int32) < k
