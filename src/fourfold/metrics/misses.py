"""The size of the errors in predicted quantities.

With several outputs, `multioutput` is "uniform_average", "raw_values" for a score per column, or
a weight per column.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from fourfold.columns.containers import Values
from fourfold.columns.numbers import check_above
from fourfold.columns.parameters import check_number
from fourfold.errors import warn
from fourfold.formulas import losses
from fourfold.formulas.declaration import ratio
from fourfold.metrics.arguments import hosted
from fourfold.metrics.conventions import undefined
from fourfold.metrics.fit import column_quantiles
from fourfold.metrics.residuals import combined, one_output, residuals


def _squared_logs(y_true: Values, y_pred: Values, sample_weight: Values | None) -> Any:
    rows = residuals(y_true, y_pred, sample_weight)
    check_above(rows.truth, "y_true", -1, "log(1 + y)")
    check_above(rows.pred, "y_pred", -1, "log(1 + y)")
    return rows.means(losses.squared_log)[0]


def mean_absolute_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean size of a miss, in the target's own unit.

    >>> mean_absolute_error([10, 20, 30], [12, 20, 26])
    2.0
    """
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    return combined(rows.means(losses.absolute)[0], multioutput, y_true)


def mean_squared_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean squared miss, in the square of the target's unit.

    >>> mean_squared_error([10, 20], [11, 23])
    5.0
    """
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    return combined(rows.means(losses.squared)[0], multioutput, y_true)


def root_mean_squared_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The root of the mean squared miss: like MAE, with large misses counting for more.

    >>> root_mean_squared_error([10, 20], [11, 27])
    5.0
    """
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    return combined(rows.means(losses.squared)[0] ** 0.5, multioutput, y_true)


def mean_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean of prediction minus truth: positive if the model predicts too much.

    >>> mean_error([10, 20], [13, 19])
    1.0
    """
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    return combined(rows.means(losses.error)[0], multioutput, y_true)


def mean_squared_log_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean squared miss in log(1 + y), which scores ratios instead of differences.

    >>> mean_squared_log_error([0, 99], [1, 199])
    0.480...
    """
    return combined(_squared_logs(y_true, y_pred, sample_weight), multioutput, y_true)


def root_mean_squared_log_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The root of the mean squared miss in log(1 + y).

    >>> root_mean_squared_log_error([0, 99], [1, 199])
    0.693...
    """
    return combined(_squared_logs(y_true, y_pred, sample_weight) ** 0.5, multioutput, y_true)


def mean_pinball_loss(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The loss for a forecast of the `alpha` quantile.

    Each unit too low costs `alpha`, and each unit too high costs 1 - `alpha`.

    >>> mean_pinball_loss([10, 10], [6, 14], alpha=0.75)
    2.0
    """
    alpha = check_number("alpha", alpha, 0, 1)
    rows = residuals(y_true, y_pred, sample_weight)
    return combined(rows.means(losses.pinball, constant=alpha)[0], multioutput, y_true)


def median_absolute_error(
    y_true: Values,
    y_pred: Values,
    *,
    multioutput: Any = "uniform_average",
    sample_weight: Values | None = None,
) -> Any:
    """The size of miss that half of the rows stay within.

    >>> median_absolute_error([10, 20, 30], [11, 22, 900])
    2.0
    """
    rows = residuals(y_true, y_pred, sample_weight)
    return combined(column_quantiles(rows.misses(), hosted(rows.weight), 0.5), multioutput, y_true)


def max_error(y_true: Values, y_pred: Values) -> float:
    """The size of the worst miss.

    >>> max_error([10, 20, 30], [11, 13, 30])
    7.0
    """
    return float(one_output(y_true, y_pred, None).largest_miss()[0])


def mean_absolute_percentage_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean of |miss| / |truth|. A true value of 0 makes it huge and meaningless.

    >>> mean_absolute_percentage_error([100, 200], [150, 200])
    0.25
    """
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    zeros, mean = rows.means(losses.zero_truth, losses.relative, constant=sys.float_info.epsilon)
    if zeros.any():
        warn(
            "y_true holds 0, and no miss is a percentage of 0, so this MAPE means nothing. "
            "Use WAPE: weighted_absolute_percentage_error."
        )
    return combined(mean, multioutput, y_true)


def weighted_absolute_percentage_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """WAPE: the total |miss| over the total |truth|, which allows true values of 0.

    >>> weighted_absolute_percentage_error([0, 100, 300], [20, 100, 220])
    0.25
    """
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    miss, size = rows.means(losses.absolute, losses.size)
    if not np.all(size):
        undefined("WAPE", "every true value is 0", remedy="Use mean_absolute_error.")
    return combined(ratio(miss, size), multioutput, y_true)


def symmetric_mean_absolute_percentage_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """sMAPE: the mean of 2 |miss| / (|truth| + |prediction|), from 0 to 2; 0 against 0 is 0.

    >>> symmetric_mean_absolute_percentage_error([0, 100], [0, 300])
    0.5
    """
    rows = residuals(y_true, y_pred, sample_weight, keep_device=True)
    return combined(
        rows.means(losses.symmetric, constant=sys.float_info.min)[0], multioutput, y_true
    )
