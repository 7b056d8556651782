"""What one row contributes. Each takes `(xp, truth, prediction, constant)` in float64."""

from __future__ import annotations

from typing import Any

from fourfold.kernels.summing import arithmetic


@arithmetic
def error(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    return pred - truth


@arithmetic
def absolute(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    return abs(pred - truth)


@arithmetic
def squared(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    miss = pred - truth
    return miss * miss


@arithmetic
def relative(xp: Any, truth: Any, pred: Any, floor: Any) -> Any:
    """The miss as a share of the truth, which counts as `floor` where it is 0."""
    return abs(pred - truth) / (abs(truth) + floor * (1 - abs(xp.sign(truth))))


@arithmetic
def size(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    return abs(truth)


@arithmetic
def offset(xp: Any, truth: Any, pred: Any, centre: Any) -> Any:
    return truth - centre


@arithmetic
def offset_squared(xp: Any, truth: Any, pred: Any, centre: Any) -> Any:
    distance = truth - centre
    return distance * distance


def surprise(xp: Any, truth: Any, proba: Any, floor: Any) -> Any:
    """Minus the log of the probability given to what happened, with truth 0 or 1."""
    given = abs((1.0 - truth) - proba)  # faster than choosing between p and 1 - p
    return -xp.log(xp.clip(given, floor, 1 - floor))
