"""How much of the truth's variation predictions of a quantity account for."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.formulas import losses
from fourfold.formulas.quantiles import quantile
from fourfold.formulas.thresholds import SLACK
from fourfold.kernels.arrays import Array
from fourfold.kernels.sifting import Derived
from fourfold.kernels.sorting import settle
from fourfold.kernels.summing import RowValue
from fourfold.tallies.middle import middle
from fourfold.tallies.ranking import Side, sort_side
from fourfold.tallies.residuals import TINY, Residuals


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


def explained(loss: Any, baseline: Any, force_finite: bool = True) -> Any:
    """1 - loss / baseline. Where the baseline is perfect: 1 if the model is too, and else 0."""
    if type(loss) is type(baseline) is np.float64 and baseline:
        return 1 - float(loss) / float(baseline)
    with np.errstate(all="ignore"):
        score = 1 - np.divide(loss, baseline)
    return np.where(baseline == 0, loss == 0, score)[()] if force_finite else score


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
