"""Closed-form intervals. docs/statistics.md gives the methods and their simulated coverage."""

from __future__ import annotations

import math
from typing import NamedTuple, overload

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number, anywhere, clip, maximum, minimum, where
from fourfold.stats.distributions import gamma_quantile, normal_quantile, student_quantile

NAN = math.nan
_EDGE = 3 + 1e-9  # rows


class Estimate(NamedTuple):
    """A value and what is known of its noise, in each slice. NaN stands for what is undefined."""

    value: Number
    low: Number = NAN
    high: Number = NAN
    variance: Number = NAN
    support: Number = math.inf
    """The rows it rests on. Two more errors among them are always allowed for."""
    bound: Number = 0.0
    """How far the value can be off because scores were reduced to fit the memory budget."""

    def widened(self, bound: Number, limits: tuple[float, float]) -> Estimate:
        """With the error of reduced scores added to both ends."""
        if not anywhere(bound > 0):
            return self
        low, high = clip(self.low - bound, *limits), clip(self.high + bound, *limits)
        return self._replace(low=low, high=high, bound=bound)


class ConfidenceLevel:
    """A confidence level, and the intervals at it."""

    def __init__(self, confidence: float) -> None:
        self.confidence = confidence
        self.tail = (1 - confidence) / 2

    @lazy
    def z(self) -> float:
        return normal_quantile(1 - self.tail)

    @overload
    def t(self, freedom: Array) -> Array: ...
    @overload
    def t(self, freedom: Number) -> Number: ...
    def t(self, freedom: Number) -> Number:
        return student_quantile(freedom, 1 - self.tail)

    def _wilson_low(self, share: Number, rows: Number) -> Number:
        pull, events = self.z**2 / rows, share * rows
        half = (pull * share * (1 - share) + pull * pull / 4) ** 0.5
        low, near = (share + pull / 2 - half) / (1 + pull), events <= _EDGE
        if not anywhere(near):
            return low
        poisson = gamma_quantile(where(near, events, NAN), 2 * self.tail) / rows
        return where(near, minimum(low, poisson), low)

    def wilson(self, share: Number, rows: Number) -> tuple[Number, Number]:
        """Wilson's interval, widened by Poisson limits within three rows of either end."""
        share, rows = clip(share, 0, 1), rows * ratio(rows, rows)  # no rows give NaN
        low, high = self._wilson_low(share, rows), 1 - self._wilson_low(1 - share, rows)
        return clip(low, 0, 1), clip(high, 0, 1)

    def padded(self, share: Number, variance: Number, support: Number) -> tuple[Number, Number]:
        """Wilson's interval for a share of known variance, allowing for two more errors."""
        share, pad = clip(share, 0, 1), ratio(1.0, support * (support > 1e-9))
        return self.wilson(share, ratio(share * (1 - share) + 2 * pad, variance + 2 * pad * pad))

    def bounded(
        self, value: Number, variance: Number, support: Number, bounds: tuple[float, float]
    ) -> Estimate:
        """The padded Wilson interval on a finite range or of odds, and Wald's without bounds."""
        if bounds[0] == -math.inf:
            half = self.z * variance**0.5
            return Estimate(value, value - half, value + half, variance, support)
        if bounds[1] == math.inf:
            low, high = self.padded(value / (1 + value), variance / (1 + value) ** 4, support)
            return Estimate(value, ratio(low, 1 - low), ratio(high, 1 - high), variance, support)
        least, width = bounds[0], bounds[1] - bounds[0]
        low, high = self.padded((value - least) / width, variance / width**2, support)
        return Estimate(value, least + width * low, least + width * high, variance, support)

    def lowered(self, estimate: Estimate, support: Number, bounds: tuple[float, float]) -> Estimate:
        """With a lower limit that also allows for two more errors among `support` heavier rows."""
        low = self.bounded(estimate.value, estimate.variance, support, bounds).low
        return estimate._replace(low=where(low < estimate.low, low, estimate.low))

    def skewed_t(self, skew: Number, rows: Number) -> Number:
        """The standard errors up to a mean's upper limit, given the rows' skew (Hall, 1992)."""
        t, tilt = self.t(rows - 1), skew / np.sqrt(rows)
        return where(abs(tilt) > 1e-6, 3 / tilt * (1 - np.cbrt(1 - tilt * (t + tilt / 6))), t)

    def mean_loss(
        self, mean: Number, variance: Number, skew: Number, rows: Number, worst: Number
    ) -> tuple[Number, Number]:
        """Gamma limits for the mean of a loss that is never negative and has a long right tail.

        The upper one allows for one more row as bad as `worst`, and is at least Hall's.
        """

        def gamma(centre: Number, noise: Number, share: float) -> Number:
            limit = gamma_quantile(ratio(centre * centre, noise), share) * ratio(noise, centre)
            return where(noise > (1e-12 * centre) ** 2, limit, centre)

        extra = worst / rows
        high = gamma(mean + extra, variance + extra * extra, 1 - self.tail)
        high = maximum(high, mean + self.skewed_t(skew, rows) * np.sqrt(variance))
        low = where(mean > 0, gamma(mean, variance, self.tail), 0.0)
        defined = (rows > 1) & (variance >= 0) & (worst > 0)
        return where(defined, low, NAN), where(defined, high, NAN)

    def one_more(self, variance: Number, step: Number, freedom: Number = math.inf) -> Number:
        """The half-width of Student's interval, plus one more row that moves a value by `step`."""
        return step + self.t(freedom) * (variance + step * step) ** 0.5
