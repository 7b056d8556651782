"""Closed-form intervals. docs/statistics.md gives the methods and their simulated coverage."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import N, ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.distributions import gamma_quantile, normal_quantile, student_quantile
from fourfold.tallies.counts import Number

NAN = math.nan
_EDGE = 3 + 1e-9  # rows
_CLUSTER_POWER = 1.5  # a total's variance goes as its rows if they are unrelated, else their square
_FEWEST = 2.0  # degrees of freedom; the jackknife itself allows for one dominant block


def _within(value: N, low: float, high: float) -> N:
    """Like `np.clip`, which is slow on one number. NaN stays NaN."""
    return value.clip(low, high) if isinstance(value, np.ndarray) else min(max(value, low), high)


def _usual(sizes: Array) -> Array:
    """Weights on blocks' squared shifts that give the total to expect of blocks of these sizes.

    A huge cluster that happens to be calm hides most of the noise. So a block's square is fitted
    as a·size + b·size², where the many small blocks have as much say as the few large ones.
    """
    inverse = 1 / sizes
    apart = sizes - len(sizes) / inverse.sum()
    slope = (sizes @ apart) / (inverse @ apart**2 + 1e-9)
    return np.asarray(inverse**2 * (sizes.sum() / inverse.sum() + slope * apart))


class Estimate(NamedTuple):
    """A value and what is known of its noise. NaN stands for whatever is undefined."""

    value: float
    low: float = NAN
    high: float = NAN
    variance: float = NAN
    support: float = math.inf
    """The rows it rests on. Two more errors among them are always allowed for."""
    bound: float = 0.0
    """How far the value can be off because scores were reduced to fit the memory budget."""


class Level:
    """A confidence level, and the intervals at it."""

    def __init__(self, confidence: float) -> None:
        self.confidence = confidence
        self.tail = (1 - confidence) / 2

    @lazy
    def z(self) -> float:
        return normal_quantile(1 - self.tail)

    def t(self, freedom: float) -> float:
        return student_quantile(freedom, 1 - self.tail)

    def _lowest(self, share: N, rows: N) -> N:
        pull, events = self.z**2 / rows, share * rows
        half = (pull * share * (1 - share) + pull * pull / 4) ** 0.5
        low: N = (share + pull / 2 - half) / (1 + pull)
        if not isinstance(events, np.ndarray):
            return min(low, self._poisson(events, rows)) if events <= _EDGE else low
        near = events <= _EDGE
        lows = np.asarray(low)
        lows[near] = np.minimum(lows[near], self._poisson(events[near], np.asarray(rows)[near]))
        return lows

    def _poisson(self, events: N, rows: N) -> N:
        limit: N = gamma_quantile(events, 2 * self.tail) / rows
        return limit

    def wilson(self, share: N, rows: N) -> tuple[N, N]:
        """Wilson's interval, widened by Poisson limits within three rows of either end."""
        share, rows = _within(share, 0, 1), rows * ratio(rows, rows)  # no rows give NaN
        low, high = self._lowest(share, rows), 1 - self._lowest(1 - share, rows)
        return _within(low, 0, 1), _within(high, 0, 1)

    def padded(self, share: N, variance: N, support: N) -> tuple[N, N]:
        """Wilson's interval for a share of known variance, allowing for two more errors."""
        share, pad = _within(share, 0, 1), ratio(1.0, support * (support > 1e-9))
        return self.wilson(share, ratio(share * (1 - share) + 2 * pad, variance + 2 * pad * pad))

    def within(
        self, value: Number, variance: Number, support: Number, bounds: tuple[float, float]
    ) -> tuple[Number, Number]:
        """Limits on any finite range, or of odds, which run from 0 upwards."""
        if bounds[1] == math.inf:
            low, high = self.padded(value / (1 + value), variance / (1 + value) ** 4, support)
            return ratio(low, 1 - low), ratio(high, 1 - high)
        least, width = bounds[0], bounds[1] - bounds[0]
        low, high = self.padded((value - least) / width, variance / width**2, support)
        return least + width * low, least + width * high

    def bounded(
        self, value: float, variance: float, support: float, bounds: tuple[float, float]
    ) -> Estimate:
        low, high = self.within(value, variance, support, bounds)
        return Estimate(value, float(low), float(high), variance, support)

    def skewed_t(self, skew: float, rows: float) -> float:
        """The standard errors up to a mean's upper limit, given the rows' skew (Hall, 1992)."""
        t, tilt = self.t(rows - 1), skew / math.sqrt(rows)
        return 3 / tilt * (1 - math.cbrt(1 - tilt * (t + tilt / 6))) if abs(tilt) > 1e-6 else t

    def mean_loss(
        self, mean: float, variance: float, skew: float, rows: float, worst: float
    ) -> tuple[float, float]:
        """Limits for the mean of a loss that is never negative and has a long right tail.

        The upper one allows for one more row as bad as `worst`, and for the skew.
        """

        def gamma(centre: float, spread: float, share: float) -> float:
            if not spread > (1e-12 * centre) ** 2:
                return centre
            return float(gamma_quantile(centre * centre / spread, share)) * spread / centre

        if not (rows > 1 and variance >= 0 and worst > 0):
            return NAN, NAN
        t, extra = self.skewed_t(skew, rows), worst / rows
        high = gamma(mean + extra, variance + extra * extra, 1 - self.tail)
        low = gamma(mean, variance, self.tail) if mean > 0 else 0.0
        return low, max(high, mean + t * math.sqrt(variance))

    def one_more(self, variance: float, step: float, freedom: float = math.inf) -> float:
        """How far a limit lies from a value, allowing for one more row that moves it by `step`."""
        return step + self.t(freedom) * math.sqrt(variance + step * step)

    def between_blocks(self, shifts: Array, sizes: Array, bounded: bool = True) -> Number:
        """The variance, from how far a value moves when each block of clusters is left out.

        Few blocks make the variance itself uncertain, so it is enlarged until a normal interval
        equals Student's. Blocks of unequal `sizes` count as fewer, after Satterthwaite.
        Where a row's influence is `bounded`, the other blocks also show what a large one could do.
        """
        blocks = len(shifts)
        if blocks < 2:
            return np.full(shifts.shape[1:], NAN) if shifts.ndim > 1 else NAN
        shifts = np.where(np.isnan(shifts), 0, shifts)
        squares, sizes = np.square(shifts - shifts.mean(axis=0)), sizes / sizes.max()
        parts = sizes**_CLUSTER_POWER
        freedom = min(blocks - 1.0, max(_FEWEST, float(parts.sum() ** 2 / (parts @ parts))))
        seen = squares.sum(axis=0) * (self.t(freedom) / self.z) ** 2
        variance: Number = np.maximum(seen, _usual(sizes) @ squares) if bounded else seen
        return variance * ((blocks - 1) / blocks)
