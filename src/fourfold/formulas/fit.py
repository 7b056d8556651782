"""How much of the truth's variation predictions of a quantity account for."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.formulas import losses
from fourfold.formulas.quantiles import quantile
from fourfold.formulas.thresholds import SLACK
from fourfold.kernels.arrays import Array
from fourfold.kernels.sorting import settle
from fourfold.kernels.summing import RowValue, over_blocks, sum_down
from fourfold.tallies.ranking import Side, sort_side
from fourfold.tallies.residuals import TINY, Residuals

_SAMPLE = 4096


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


def _weighted_quantile(values: Array, weight: Array, share: float) -> float:
    kept = weight > 0
    return quantile(sort_side(values[kept], weight[kept]), share)


def _bracketed_quantile(values: Array, weight: Array, share: float) -> float:
    """Sort only the values that a sample puts near the quantile; not finite if it misled."""
    step = len(values) // _SAMPLE
    sample = values[::step], weight[::step] + 1e-300
    low, high = (_weighted_quantile(*sample, min(max(share + d, 0), 1)) for d in (-0.04, 0.04))

    def divide(block: Array, mass: Array) -> tuple[Array, Array]:
        below, above = block < low, block > high
        near = (below == above).nonzero()[0]
        outer = [sum_down(below, mass), sum_down(above, mass)]
        return np.concat([[-np.inf, np.inf], block[near]]), np.concat([outer, mass[near]])

    near, mass = map(np.concat, zip(*over_blocks(divide, values, weight), strict=True))
    return _weighted_quantile(near, mass, share)


def column_quantiles(values: Array, weight: Array | None, share: float) -> Any:
    """The quantile of a column, or of each column of a matrix. `values` is reordered."""
    if values.ndim == 2:
        return np.array([column_quantiles(column, weight, share) for column in values.T])
    if weight is None:
        side = Side(np.ascontiguousarray(values))
        settle(side.score, min(int(share * len(values) * (1 + SLACK)), len(values) - 1))
        return np.float64(quantile(side, share))
    value = _bracketed_quantile(values, weight, share) if len(values) > 8 * _SAMPLE else np.nan
    return np.float64(value if np.isfinite(value) else _weighted_quantile(values, weight, share))
