"""Estimates and comparisons from one model's per-row means."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fourfold.formulas.declare import Metric, ratio
from fourfold.inference.distributions import upper_tail
from fourfold.inference.intervals import NAN, Estimate, Gap, Level
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.tallies.sums import FIRST, Means


class Averaged:
    """Any smooth function of the means gets its variance from their covariance."""

    def __init__(self, means: Means, level: Level) -> None:
        self.means, self._sums, self._level = means, means.sums, level
        moments = self._sums.by_mass
        self.rows = moments.mass**2 / (self._sums.by_square or moments).mass
        """How many equally weighted rows would be as informative."""
        self._spread = moments.products / moments.mass
        self.freedom = math.inf if self._sums.blocks is not None else self.rows - 1

    @lazy
    def _block_shifts(self) -> Array:
        """How far each mean moves when one block of clusters is left out."""
        assert self._sums.blocks is not None
        blocks = self._sums.blocks[:, self._sums.blocks[0] > 0]
        excess = blocks[1:] - np.outer(self.means.values, blocks[0])
        return ratio(excess, blocks[0].sum() - blocks[0]).T

    @property
    def blocks(self) -> int:
        """How many blocks of clusters hold rows."""
        return len(self._block_shifts)

    def spread(self, name: str) -> float:
        """The variance of one value from row to row."""
        return float(self._spread.diagonal()[self.means.index(name)])

    def design_effect(self, name: str) -> float:
        """How many times noisier clusters make a mean than independent rows would."""
        if self._sums.blocks is None:
            return 1.0
        return max(1.0, float(ratio(self.variance(self.axis(name)) * self.rows, self.spread(name))))

    def variance(self, slopes: Array) -> float:
        """Of a weighted sum of the means."""
        if self._sums.blocks is not None:
            return float(self._level.between_blocks(self._block_shifts @ slopes))
        if self.rows < 1 + 1e-9:
            return NAN
        mass, moments = self._sums.by_mass.mass, self._sums.by_square or self._sums.by_mass
        shift = (moments.mean - self.means.values) @ slopes
        squares = slopes @ moments.products @ slopes + moments.mass * shift * shift
        return max(0.0, float(squares / mass / mass * self.rows / (self.rows - 1)))

    def axis(self, name: str, prefix: str = "") -> Array:
        """The slopes that select one mean."""
        return np.eye(len(self._spread))[replace(self.means, prefix=prefix).index(name)]

    def slopes(self, metric: Metric, prefix: str = "") -> Array:
        """The metric's exact derivative along each mean, by imaginary steps."""
        values = self.means.values
        steps = 1e-30 * np.where(values == 0, 1e-100, np.abs(values))
        nudged = replace(self.means, values=values[:, None] + np.diag(steps) * 1j, prefix=prefix)
        return np.imag(metric.compute(nudged)) / steps

    def _worst(self, loss: str) -> float:
        """The size of the one more bad row that an upper limit allows for."""
        seen = self.means.highest(loss)
        if loss in ("surprise", "brier"):
            return max(seen, math.log(self.rows) if loss == "surprise" else 1.0)
        if seen > 0 or loss == "relative":
            return seen or 1.0
        # No row has an error yet; the next could be as wrong as always guessing the mean can be.
        return self._reach ** (2 if loss == "squared" else 1)

    @property
    def _reach(self) -> float:
        centre = self.means["offset"]
        return float(
            max(self.means.highest("offset") - centre, centre - self.means.lowest("offset"))
        )

    def _limits(self, loss: str, variance: float, cube: float, worst: float) -> tuple[float, float]:
        spread, rows = self.spread(loss), self.rows
        skew = cube / spread**1.5 if spread > 1e-200 else 0.0
        if self._sums.blocks is not None:
            rows = min(rows, max(self.blocks, rows / self.design_effect(loss)))
        return self._level.mean_loss(float(self.means[loss]), variance, skew, rows, worst)

    def _loss_limits(self, loss: str, variance: float) -> tuple[float, float]:
        moments = self._sums.by_mass
        cube = moments.cubes[self.means.index(loss)] / moments.mass
        return self._limits(loss, variance, cube, self._worst(loss))

    def _from_loss(self, metric: Metric, loss: str, slopes: Array) -> tuple[float, float]:
        at = self.means.index(loss)
        values = np.repeat(self.means.values[:, None], 2, axis=1)
        values[at] = self._loss_limits(loss, self.variance(slopes / slopes[at]))
        low, high = metric.compute(replace(self.means, values=values))
        two_classes = loss == "brier" and self.means.shares.shape[1] == 2
        return low, min(high, 1.0 if two_classes else metric.bounds[1])

    def _r2_limits(self) -> tuple[float, float]:
        """Combine both mean squares' limits on a log scale, allowing for their correlation."""
        means, spread = self.means, self._spread
        error, scatter = means["squared"], means["offset2"]
        axes = self.axis("squared"), self.axis("offset2")
        var_error, var_scatter, var_both = map(self.variance, (*axes, sum(axes)))
        error_ends = self._loss_limits("squared", var_error)
        second, third = means.index("offset2"), means.index("offset3")
        fourth, sixth = (
            spread[second, second] + scatter**2,
            spread[third, third] + means["offset3"] ** 2,
        )
        cube = sixth - 3 * fourth * scatter + 2 * scatter**3
        scatter_ends = self._limits("offset2", var_scatter, cube, self._reach**2)
        if error == 0:
            return 1 - ratio(error_ends[1], scatter_ends[0]), 1.0
        link = ratio(var_both - var_error - var_scatter, 2 * math.sqrt(var_error * var_scatter))
        link = float(np.clip(np.nan_to_num(link), -1, 1))
        a = np.abs(np.log(np.divide(error_ends, error)))
        b = np.abs(np.log(np.divide(scatter_ends, scatter)))[::-1]
        down, up = np.sqrt(np.maximum(0, a * a + b * b - 2 * link * a * b))
        return 1 - error / scatter * np.exp(up), 1 - error / scatter * np.exp(-down)

    def estimate(self, metric: Metric) -> Estimate:
        value = float(metric.compute(self.means))
        slopes = self.slopes(metric) if math.isfinite(value) else np.zeros(1)
        if not slopes.any():  # undefined, or not a function of means, as a maximum is not
            return Estimate(value)
        variance = self.variance(slopes)
        if metric.loss:
            return Estimate(value, *self._from_loss(metric, metric.loss, slopes), variance)
        if metric.name == "r2":
            return Estimate(value, *self._r2_limits(), variance)
        if math.isfinite(metric.bounds[1] - metric.bounds[0]):
            if self._sums.by_square is None and self._sums.blocks is None:
                return Estimate(value, *self._level.wilson(value, self.rows), variance, self.rows)
            return self._level.bounded(value, variance, self.rows, metric.bounds)
        # Where every row agrees, allow for one that does not.
        spread = math.sqrt(variance) or self._worst("absolute") / self.rows or NAN
        half = self._level.t(self.freedom) * spread
        return Estimate(value, value - half, value + half, variance)

    def baseline(self, metric: Metric) -> float:
        return float(metric.baseline(self.means)) if metric.baseline else NAN

    def gap(self, metric: Metric, first: Averaged) -> Gap:
        """Against the first model, whose per-row values these sums also hold: a paired t test."""
        variance, p_value = self.variance(self.slopes(metric) - self.slopes(metric, FIRST)), NAN
        if metric.loss:
            losses = self.axis(metric.loss) - self.axis(metric.loss, FIRST)
            size = abs(float(losses @ self.means.values))
            p_value = 2 * upper_tail(size, self.variance(losses), self.freedom)
        return Gap(variance, p_value, self.freedom)
