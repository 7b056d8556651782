"""Quantiles of sorted, weighted values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fourfold.formulas import mean_metrics
from fourfold.formulas.declaration import UNBOUNDED, Metric, declares
from fourfold.formulas.operating_points import SLACK
from fourfold.kernels.segments import Number, where
from fourfold.tallies.ranking import Side


def quantile(values: Side, share: Number) -> Number:
    """In each slice, the value with this share of the weight below it.

    Where the share falls exactly between two values it is their mean, so that whole weights
    give what repeated rows would.
    """
    if values.weight_sum is not None and values.offsets is not None:
        shares = np.broadcast_to(share, len(values.apart))
        return np.array(list(map(quantile, values.apart, shares)))
    start, stop = (
        (0, len(values)) if values.offsets is None else (values.offsets[:-1], values.offsets[1:])
    )
    total = stop - start if values.weight_sum is None else values.running[-1]
    least, most = share * total * (1 - SLACK), share * total * (1 + SLACK)
    if values.weight_sum is None:
        ends = np.ceil(least) - 1, np.floor(most)
    else:
        ends = values.running.searchsorted(least), values.running.searchsorted(most, "right")
    rows = np.fmin(np.fmax(np.array(ends) + start, start), stop - 1).astype(np.intp)
    low, high = values.score.take(rows)
    return where(share == share, low / 2 + high / 2, math.nan)


@dataclass(frozen=True)
class MedianMetric(Metric):
    """The median of a regression's sorted errors."""

    tally = "errors"

    compute: Callable[[Side], Number]

    @property
    def summed(self) -> Metric:
        """The mean error bounds the median where rows are few."""
        return mean_metrics.mae


metric = declares(MedianMetric)


@metric(
    title="Median error",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    formula="median of |predicted - actual|",
    use="You want the miss on an ordinary row, whatever happens on the worst ones.",
    misleads="Nearly half of the rows can be wildly wrong without moving it.",
)
def median_ae(errors: Side) -> Number:
    """The size of miss that half of the rows stay within."""
    return quantile(errors, 0.5)
