"""Errors relative to the size of the truth. They are fractions: 0.25 means 25%."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from fourfold.errors import warn
from fourfold.formulas import losses
from fourfold.formulas.declaration import ratio
from fourfold.metrics.conventions import Values, undefined
from fourfold.metrics.outputs import combined, residuals


def mean_absolute_percentage_error(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values = None,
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
    sample_weight: Values = None,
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
    sample_weight: Values = None,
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
