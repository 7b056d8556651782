"""Quantiles of sorted, weighted values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import SupportsIndex

import numpy as np

from fourfold.formulas import mean_metrics
from fourfold.formulas.declaration import UNBOUNDED, Metric, declares
from fourfold.formulas.operating_points import SLACK
from fourfold.tallies.ranking import Side


def quantile(values: Side, share: float) -> float:
    """The value with this share of the mass below it.

    Where the share falls exactly between two values it is their mean, so that whole weights
    give what repeated rows would.
    """
    total = len(values) if values.mass is None else values.running[-1]
    least, most = share * total * (1 - SLACK), share * total * (1 + SLACK)
    ends: tuple[SupportsIndex, SupportsIndex]
    if values.mass is None:
        ends = math.ceil(least) - 1, math.floor(most)
    else:
        ends = values.running.searchsorted(least), values.running.searchsorted(most, "right")
    low, high = values.score.take(np.array(ends), mode="clip").tolist()
    return float(low / 2 + high / 2)


@dataclass(frozen=True)
class MedianMetric(Metric):
    """The median of a regression's sorted errors."""

    tally = "errors"

    compute: Callable[[Side], float]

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
def median_ae(errors: Side) -> float:
    """The size of miss that half of the rows stay within."""
    return quantile(errors, 0.5)
