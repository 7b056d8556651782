"""Closed-form intervals. docs/statistics.md gives the methods and their simulated coverage."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.distributions import gamma_quantile, normal_quantile, student_quantile

NAN = math.nan
_EDGE = 3 + 1e-9  # rows


def _within(value: Any, low: float, high: float) -> Any:
    """Like `np.clip`, which is slow on one number. NaN stays NaN."""
    return value.clip(low, high) if isinstance(value, np.ndarray) else min(max(value, low), high)


class Estimate(NamedTuple):
    """A value and what is known of its noise. NaN stands for whatever is undefined."""

    value: Any
    low: Any = NAN
    high: Any = NAN
    variance: Any = NAN
    support: Any = math.inf
    """The rows it rests on. Two more errors among them are always allowed for."""
    bound: float = 0.0
    """How far the value can be off because scores were reduced to fit the memory budget."""


class Gap(NamedTuple):
    """The noise in the difference between two estimates from the same rows."""

    variance: float
    p_value: float = NAN
    """From an exact or established test; NaN leaves it to the variance."""
    freedom: float = math.inf
    """Degrees of freedom, where Student's t applies."""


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

    def _lowest(self, share: Any, rows: Any) -> Any:
        pull, events = self.z**2 / rows, share * rows
        half = (pull * share * (1 - share) + pull * pull / 4) ** 0.5
        low = (share + pull / 2 - half) / (1 + pull)
        if not isinstance(events, np.ndarray):
            return min(low, self._poisson(events, rows)) if events <= _EDGE else low
        near = events <= _EDGE
        low[near] = np.minimum(low[near], self._poisson(events[near], rows[near]))
        return low

    def _poisson(self, events: Any, rows: Any) -> Any:
        return gamma_quantile(events, 2 * self.tail) / rows

    def wilson(self, share: Any, rows: Any) -> tuple[Any, Any]:
        """Wilson's interval, widened by Poisson limits within three rows of either end."""
        share, rows = _within(share, 0, 1), rows * ratio(rows, rows)  # no rows give NaN
        low, high = self._lowest(share, rows), 1 - self._lowest(1 - share, rows)
        return _within(low, 0, 1), _within(high, 0, 1)

    def padded(self, share: Any, variance: Any, support: Any) -> tuple[Any, Any]:
        """Wilson's interval for a share of known variance, allowing for two more errors."""
        share, pad = _within(share, 0, 1), ratio(1.0, support)
        return self.wilson(share, ratio(share * (1 - share) + 2 * pad, variance + 2 * pad * pad))

    def bounded(
        self, value: Any, variance: Any, support: Any, bounds: tuple[float, float]
    ) -> Estimate:
        """An estimate on any finite range."""
        least, width = bounds[0], bounds[1] - bounds[0]
        ends = self.padded((value - least) / width, variance / width**2, support)
        return Estimate(value, least + width * ends[0], least + width * ends[1], variance, support)

    def mean_loss(
        self, mean: float, variance: float, skew: float, rows: float, worst: float
    ) -> tuple[float, float]:
        """Limits for the mean of a loss that is never negative and has a long right tail.

        The upper one allows for one more row as bad as `worst`, and for the skew (Hall, 1992).
        """

        def gamma(centre: float, spread: float, share: float) -> float:
            if not spread > (1e-12 * centre) ** 2:
                return centre
            return float(gamma_quantile(centre * centre / spread, share)) * spread / centre

        if not (rows > 1 and variance >= 0 and worst > 0):
            return NAN, NAN
        t, tilt, extra = self.t(rows - 1), skew / math.sqrt(rows), worst / rows
        if abs(tilt) > 1e-6:
            t = 3 / tilt * (1 - math.cbrt(1 - tilt * (t + tilt / 6)))
        high = gamma(mean + extra, variance + extra * extra, 1 - self.tail)
        low = gamma(mean, variance, self.tail) if mean > 0 else 0.0
        return low, max(high, mean + t * math.sqrt(variance))

    def between_blocks(self, shifts: Array, jackknife: bool = True) -> Any:
        """The variance, from how far a value moves when each block of clusters is left out.

        With `jackknife` unset the shifts are first-order ones. Few blocks make the variance
        itself uncertain, so it is enlarged until a normal interval equals Student's.
        """
        blocks = len(shifts)
        if blocks < 2:
            return np.full(shifts.shape[1:], NAN)[()]
        shifts = np.where(np.isnan(shifts), 0, shifts)
        squares = np.square(shifts - shifts.mean(axis=0)).sum(axis=0)
        scale = (blocks - 1) / blocks if jackknife else blocks / (blocks - 1)
        return squares * scale * (self.t(blocks - 1) / self.z) ** 2
