"""What one row contributes. Each takes `(xp, truth, prediction, constant)` in float64."""

from __future__ import annotations

from typing import Any

from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.elementary import exp_minus, is_zero, log, log1p


@arithmetic
def given(xp: Any, truth: Any, value: Any, _: Any) -> Any:
    """A value that has been worked out already."""
    return value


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
    return abs(pred - truth) / (abs(truth) + floor * is_zero(xp, truth))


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


@arithmetic
def log_loss(xp: Any, truth: Any, proba: Any, floor: Any) -> Any:
    """Minus the log of the probability given to what happened, with truth 0 or 1."""
    given = abs((1.0 - truth) - proba)  # faster than choosing between p and 1 - p
    return -log(xp, xp.minimum(xp.maximum(given, floor), 1 - floor))


@arithmetic
def zero_truth(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    return is_zero(xp, truth)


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


@arithmetic
def squared_log(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    """The squared difference of log(1 + x), as one logarithm so that nothing cancels."""
    miss = log1p(xp, abs(pred - truth) / (1 + xp.minimum(truth, pred)))
    return miss * miss


@arithmetic
def log_truth(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    return log1p(xp, truth)


# Half of each unit deviance, written in truth / pred: its rounding error cancels near 1.


@arithmetic
def poisson(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    share = truth / pred
    return pred * (share * log(xp, share + 1e-300) - (share - 1))


@arithmetic
def gamma(xp: Any, truth: Any, pred: Any, _: Any) -> Any:
    share = truth / pred
    return (share - 1) - log(xp, share)


@arithmetic
def tweedie(xp: Any, truth: Any, pred: Any, power: Any) -> Any:
    """For powers other than 1 and 2."""
    share, rest = truth / pred, 2 - power
    grown = exp_minus(xp, rest * log(xp, xp.maximum(share, 0.0)), 1.0)
    scale = exp_minus(xp, rest * log(xp, pred), 0.0) * (1 / (1 - power))
    return scale * (grown * (1 / rest) - (share - 1))
