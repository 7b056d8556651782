"""The conventions of regression metrics: `multioutput`, and those that allow one output."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.columns.arguments import read_quantities
from fourfold.columns.columns import flat, read
from fourfold.columns.headings import by_columns
from fourfold.columns.numbers import as_weights
from fourfold.columns.options import check_choice
from fourfold.errors import InputError
from fourfold.metrics.conventions import Values, average_of
from fourfold.tallies.residuals import Residuals


def residuals(
    y_true: Values, y_pred: Values, sample_weight: Values, keep_device: bool = False
) -> Residuals:
    return Residuals(*read_quantities(y_true, y_pred, sample_weight, keep_device))


def one_output(y_true: Values, y_pred: Values, sample_weight: Values) -> Residuals:
    rows = residuals(y_true, y_pred, sample_weight)
    flat(rows.truth, "y_true")
    return rows


def combined(values: Any, multioutput: Any, y_true: Values, variance: Any = None) -> Any:
    """A score per output, or their average. "variance_weighted" needs `variance`."""
    default = type(multioutput) is str and multioutput == "uniform_average"
    if default and type(values) is not np.ndarray:
        return float(values)
    values = np.atleast_1d(values)
    if multioutput is None or isinstance(multioutput, str):
        more = () if variance is None else ("variance_weighted", None)
        check_choice("multioutput", multioutput, "uniform_average", "raw_values", *more)
        if multioutput == "raw_values":
            return values.astype(np.float64)
        by_variance = multioutput == "variance_weighted"
        return average_of(values, np.atleast_1d(variance) if by_variance else None)
    weights = as_weights(flat(read(multioutput, "multioutput"), "multioutput"), "multioutput")
    if len(weights) != len(values) or len(values) == 1:
        raise InputError(
            f"multioutput has {len(weights):,} weights for {len(values):,} columns of y_true. "
            "Give one weight to each of several outputs, or leave it out."
        )
    return average_of(values, by_columns(multioutput, weights, y_true, "multioutput"))
