"""The values that a report takes from each row. Saved tallies know them by these names."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.columns.numbers import epsilon
from fourfold.formulas import losses, rowwise
from fourfold.formulas.mean_metrics import top_k
from fourfold.kernels.arrays import Array
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.moments import Term
from fourfold.tallies.sums import POWERS


@arithmetic
def _of_error(xp: Any, truth: Any, pred: Any, floor: Any) -> Any:
    return (
        losses.error(xp, truth, pred, floor),
        losses.absolute(xp, truth, pred, floor),
        losses.squared(xp, truth, pred, floor),
        losses.relative(xp, truth, pred, floor),
    )


@arithmetic
def _of_truth(xp: Any, truth: Any, pred: Any, anchor: Any) -> Any:
    offset = truth - anchor
    square = offset * offset
    return abs(truth), losses.zero_truth(xp, truth, pred, anchor), offset, square, square * offset


@arithmetic
def _of_chance(xp: Any, truth: Any, proba: Any, floor: Any) -> Any:
    return losses.surprise(xp, truth, proba, floor), losses.squared(xp, truth, proba, floor)


def _of_label_chances(xp: Any, truth: Array, proba: Array, floor: float) -> Any:
    return tuple(value.mean(axis=1) for value in _of_chance(xp, truth, proba, floor))


def _of_class_chances(xp: Any, truth: Array, proba: Array, floor: float) -> Any:
    width = proba.shape[1]
    return (
        rowwise.log_loss(truth, proba, floor),
        rowwise.brier(truth, proba) / (2 if width == 2 else 1),
        rowwise.in_top(truth, proba, top_k(width), np.arange(width)),
    )


def error_term(truth: Array, pred: Array) -> Term:
    return Term(("error", "absolute", "squared", "relative"), _of_error, pred, 1.0)


def truth_term(truth: Array, anchor: float) -> Term:
    return Term(("size", "zero", *POWERS), _of_truth, truth, anchor)


def score_term(truth: Array, score: Array) -> Term:
    if score.ndim > truth.ndim:
        return Term(("surprise", "brier", "listed"), _of_class_chances, score, epsilon(score))
    values = _of_chance if score.ndim == 1 else _of_label_chances
    return Term(("surprise", "brier"), values, score, epsilon(score))
