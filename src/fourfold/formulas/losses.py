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


@arithmetic
def zero_truth(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    return 1 - abs(xp.sign(truth))


@arithmetic
def symmetric(xp: Any, truth: Any, pred: Any, least: Any) -> Any:
    """The miss as a share of the mean size of both values; `least` keeps 0 against 0 at 0."""
    return abs(pred - truth) / xp.maximum(0.5 * abs(truth) + 0.5 * abs(pred), least)


@arithmetic
def error_offset(xp: Any, truth: Any, pred: Any, centre: Any) -> Any:
    return (pred - truth) - centre


@arithmetic
def error_offset_squared(xp: Any, truth: Any, pred: Any, centre: Any) -> Any:
    distance = (pred - truth) - centre
    return distance * distance


@arithmetic
def pinball(xp: Any, truth: Any, pred: Any, alpha: Any) -> Any:
    miss = pred - truth
    return xp.maximum(-alpha * miss, (1 - alpha) * miss)


@arithmetic
def hinge(xp: Any, truth: Any, decision: Any, _: Any) -> Any:
    """How far the margin falls short of 1, with truth 0 or 1."""
    return xp.maximum(1 + (1 - 2 * truth) * decision, 0.0)


def squared_log(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    """The squared difference of log(1 + x), as one logarithm so that nothing cancels."""
    miss = xp.log1p(abs(pred - truth) / (1 + xp.minimum(truth, pred)))
    return miss * miss


def half_deviance(xp: Any, truth: Any, pred: Any, power: Any) -> Any:
    """Half of Tweedie's unit deviance, for a power other than 0.

    It is written in truth / pred, whose rounding error cancels where the two are close.
    """
    share = truth / pred
    if power == 2:
        return (share - 1) - xp.log(share)
    if power == 1:
        return pred * (share * xp.log(share + 1e-300) - (share - 1))
    grown = xp.expm1((2 - power) * xp.log(share if power > 0 else xp.maximum(share, 0.0)))
    return pred ** (2 - power) * (grown * (1 / (2 - power)) - (share - 1)) * (1 / (1 - power))
