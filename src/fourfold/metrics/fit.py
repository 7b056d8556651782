"""Deviances, and scores that compare a model's loss with that of the best constant.

For the scores 1 is perfect, 0 is no better than the constant, and there is no lower limit. On a
constant target they are 1 for exact predictions and else 0.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fourfold.columns.containers import Values
from fourfold.columns.numbers import check_above
from fourfold.columns.parameters import check_flag, check_number
from fourfold.errors import InputError, quoted
from fourfold.formulas import losses
from fourfold.formulas.declaration import explained
from fourfold.formulas.operating_points import SLACK
from fourfold.formulas.quantiles import quantile
from fourfold.kernels.arrays import Array, to_host
from fourfold.kernels.sifting import Derived
from fourfold.kernels.sorting import settle
from fourfold.kernels.summing import RowValue
from fourfold.metrics.arguments import hosted
from fourfold.metrics.conventions import undefined
from fourfold.metrics.residuals import TINY, Residuals, combined, one_output, residuals
from fourfold.tallies.middle import middle
from fourfold.tallies.ranking import Side, sort_side


def _spread(rows: Residuals, centre: Any, *values: RowValue) -> list[Any]:
    """The means of some losses, then a mean and variance from the last two, taken about a row.

    Measuring from a row's own value keeps a constant's variance at exactly 0.
    """
    for _ in range(2):
        *others, shift, square = rows.means(*values, constant=centre)
        centre, variance = centre + shift, square - shift * shift
        settled = variance >= 1e-3 * square  # else the row was an outlier, and digits cancelled
        if settled.all() if type(settled) is np.ndarray else settled:
            break
    return [*others, centre, abs(variance)]


def truth_spread(rows: Residuals) -> list[Any]:
    """The mean squared error, and the truth's mean and variance."""
    centre, _ = rows.typical_row()
    return _spread(rows, centre, losses.squared, losses.offset, losses.offset_squared)


def error_variance(rows: Residuals) -> Any:
    truth, pred = rows.typical_row()
    return _spread(rows, pred - truth, losses.error_offset, losses.error_offset_squared)[-1]


def mean_deviance(rows: Residuals, power: float) -> Any:
    if power == 0:
        return rows.means(losses.squared)[0]
    half = losses.poisson if power == 1 else losses.gamma if power == 2 else losses.tweedie
    (mean,) = rows.means(half, constant=power)
    # High powers underflow on values whose squares do not.
    if mean < TINY and rows.means(losses.absolute)[0] and rows.widen():
        (mean,) = rows.means(half, constant=power)
    return 2 * mean


def skill(loss: Any, baseline: Any, force_finite: bool = True) -> Any:
    """`explained`, with a convention for a perfect baseline: 1 if the model is too, and else 0."""
    if type(loss) is type(baseline) is np.float64 and baseline:
        return explained(float(loss), float(baseline))
    with np.errstate(all="ignore"):
        score = explained(loss, baseline)
    exact, inexact = (1.0, 0.0) if force_finite else (np.nan, -np.inf)
    return np.where(baseline == 0, np.where(loss == 0, exact, inexact), score)[()]


def column_quantiles(values: Array, weight: Array | None, share: float) -> Any:
    """The quantile of a column, or of each column of a matrix. `values` may be reordered."""
    if values.ndim == 2:
        return np.array([column_quantiles(column, weight, share) for column in values.T])
    side = middle(Derived(values), weight, share)
    if side is None and weight is not None:
        side = sort_side(values[kept := weight > 0], weight[kept])
    if side is None:
        side = Side(np.ascontiguousarray(values))
        settle(side.score, min(int(share * len(values) * (1 + SLACK)), len(values) - 1))
    return np.float64(quantile(side, share))


_ONE_ROW = "there is only one row"


def _tweedie_rows(
    y_true: Values, y_pred: Values, sample_weight: Values | None, power: float
) -> Residuals:
    if 0 < check_number("power", power, -math.inf) < 1 or math.isinf(power):
        raise InputError(
            f"power={quoted(power)} names no Tweedie distribution. Use at most 0 or at least 1."
        )
    rows, why = one_output(y_true, y_pred, sample_weight), f"The deviance of power {power:g}"
    if power >= 1:
        check_above(rows.truth, "y_true", 0, why, or_equal=power < 2)
    if power:
        check_above(rows.pred, "y_pred", 0, why)
    return rows


def r2_score(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the truth's variance that the predictions account for.

    `multioutput` may also be "variance_weighted". Without `force_finite`, a constant target
    gives NaN or minus infinity.

    >>> r2_score([0, 2, 4, 6], [1, 2, 4, 4])
    0.75
    """
    check_flag("force_finite", force_finite)
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    loss, _, variance = truth_spread(rows)
    if rows.truth.shape[0] < 2:
        return undefined("R²", _ONE_ROW)
    return combined(skill(loss, variance, force_finite), multioutput, y_true, variance)


def explained_variance_score(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """Like R², but blind to an error that is the same on every row.

    >>> explained_variance_score([1, 2, 3], [11, 12, 13])
    1.0
    """
    check_flag("force_finite", force_finite)
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    variance = truth_spread(rows)[-1]
    return combined(
        skill(error_variance(rows), variance, force_finite), multioutput, y_true, variance
    )


def d2_pinball_score(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The share of pinball loss saved against always predicting the truth's `alpha` quantile.

    >>> d2_pinball_score([0, 4, 8], [2, 4, 8], alpha=0.75)
    0.833...
    """
    alpha = check_number("alpha", alpha, 0, 1)
    rows = residuals(y_true, y_pred, sample_weight)
    (loss,) = rows.means(losses.pinball, constant=alpha)
    if rows.truth.shape[0] < 2:
        return undefined("D²", _ONE_ROW)
    # Measured from one of its own values, a quantile of huge integers is exact as a float.
    centre = 0.0 if rows.dtype == "float64" else rows.typical_row()[0]
    values = np.subtract(to_host(rows.truth), centre, dtype=rows.dtype, order="F")
    best = centre + column_quantiles(values, hosted(rows.weight), alpha)
    (baseline,) = rows.against(best).means(losses.pinball, constant=alpha)
    return combined(skill(loss, baseline), multioutput, y_true)


def d2_absolute_error_score(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The share of absolute error saved against always predicting the truth's median.

    >>> d2_absolute_error_score([0, 4, 8], [2, 4, 8])
    0.75
    """
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)


def mean_tweedie_deviance(
    y_true: Values, y_pred: Values, *, sample_weight: Values | None = None, power: float = 0
) -> float:
    """The loss for targets whose variance grows as their mean to a `power`.

    0 is the squared error, 1 is Poisson's, 2 is gamma's, and 1.5 suits insurance claims.

    >>> round(mean_tweedie_deviance([0, 4], [1, 4], power=1.5), 9)
    2.0
    """
    return float(mean_deviance(_tweedie_rows(y_true, y_pred, sample_weight, power), float(power)))


def mean_poisson_deviance(
    y_true: Values, y_pred: Values, *, sample_weight: Values | None = None
) -> float:
    """The loss for counts. The truth is 0 or more, and predictions are above 0.

    >>> mean_poisson_deviance([0, 3], [1, 3])
    1.0
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(
    y_true: Values, y_pred: Values, *, sample_weight: Values | None = None
) -> float:
    """The loss for positive amounts, which depends only on the ratio of truth to prediction.

    >>> mean_gamma_deviance([2, 200], [1, 100])
    0.613...
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


def d2_tweedie_score(
    y_true: Values, y_pred: Values, *, sample_weight: Values | None = None, power: float = 0
) -> float:
    """The share of Tweedie deviance saved against always predicting the truth's mean.

    >>> d2_tweedie_score([0, 2, 4, 6], [1, 2, 4, 4])
    0.75
    """
    rows = _tweedie_rows(y_true, y_pred, sample_weight, power)
    _, mean, baseline = truth_spread(rows)
    if rows.truth.shape[0] < 2:
        return undefined("D²", _ONE_ROW)
    if power and baseline:
        if mean <= 0:
            return undefined("D²", f"the mean of y_true is no valid prediction at power {power:g}")
        baseline = mean_deviance(rows.against(mean), float(power))
    return float(skill(mean_deviance(rows, float(power)), baseline))
