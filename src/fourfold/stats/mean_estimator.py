"""Estimates and comparisons from one model's per-row means."""

from __future__ import annotations

import math

import numpy as np

from fourfold.formulas.declaration import Metric, ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.distributions import upper_tail
from fourfold.stats.intervals import NAN, Estimate, Gap, Level
from fourfold.tallies.sums import FIRST, Means

_ROUNDING = 1e-14


class MeanEstimator:
    """Any smooth function of the means gets its variance from their covariance."""

    def __init__(self, means: Means, level: Level) -> None:
        self.means, self._sums, self._level = means, means.sums, level
        moments = self._sums.by_mass
        self.rows = moments.mass**2 / (self._sums.by_square or moments).mass
        """How many equally weighted rows would be as informative."""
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
        at, moments = self.means.places[name], self._sums.by_mass
        return float(moments.products[at, at] / moments.mass)

    def design_effect(self, name: str) -> float:
        """How many times noisier clusters make a mean than independent rows would."""
        if self._sums.blocks is None:
            return 1.0
        return max(1.0, float(ratio(self.variance(self.axis(name)) * self.rows, self.spread(name))))

    @lazy
    def _covariance(self) -> Array:
        """Of the means, over independent rows."""
        moments, squares = self._sums.by_mass, self._sums.by_square
        products = moments.products
        if squares:
            shift = squares.mean - moments.mean
            products = squares.products + squares.mass * np.outer(shift, shift)
        return products / moments.mass / moments.mass * (self.rows / (self.rows - 1))

    def variance(self, slopes: Array) -> float:
        """Of a weighted sum of the means."""
        if self._sums.blocks is not None:
            return float(self._level.between_blocks(self._block_shifts @ slopes))
        if self.rows < 1 + 1e-9:
            return NAN
        return max(0.0, float(slopes.dot(self._covariance).dot(slopes)))

    def axis(self, name: str) -> Array:
        """The slopes that select one mean."""
        slopes = np.zeros(len(self._sums.names))
        slopes[self.means.places[name]] = 1
        return slopes

    @lazy
    def _nudged(self) -> tuple[Array, Array]:
        """A tiny step for each mean, and the means with each step in turn as imaginary part."""
        values = self.means.values
        steps = 1e-30 * np.where(values == 0, 1e-100, abs(values))
        nudged = values.astype(complex).repeat(len(values)).reshape(len(values), -1)
        nudged.imag.flat[:: len(values) + 1] = steps
        return steps, nudged

    def slopes(self, metric: Metric, first: bool = False) -> Array:
        """The exact derivative along each mean of this model's metric, or of the first's."""
        steps, nudged = self._nudged
        return metric.compute(self.means.varied(nudged, first)).imag / steps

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
        cube = moments.cubes[self.means.places[loss]] / moments.mass
        return self._limits(loss, variance, cube, self._worst(loss))

    def _from_loss(self, metric: Metric, loss: str, variance: float) -> tuple[float, float]:
        """`variance` is on the scale of the loss."""
        values, ends = self.means.values.tolist(), []
        for end in self._loss_limits(loss, variance):
            values[self.means.places[loss]] = end
            ends.append(metric.compute(self.means.varied(values)))
        low, high = ends
        two_classes = loss == "brier" and self.means.shares.shape[1] == 2
        return low, min(high, 1.0 if two_classes else metric.bounds[1])

    def _r2_limits(self) -> tuple[float, float]:
        """Combine both mean squares' limits on a log scale, allowing for their correlation."""
        means = self.means
        error, scatter = means["squared"], means["offset2"]
        ours, theirs = self.axis("squared"), self.axis("offset2")
        var_error, var_scatter, var_both = map(self.variance, (ours, theirs, ours + theirs))
        error_ends = self._loss_limits("squared", var_error)
        fourth = self.spread("offset2") + scatter**2
        sixth = self.spread("offset3") + means["offset3"] ** 2
        cube = sixth - 3 * fourth * scatter + 2 * scatter**3
        scatter_ends = self._limits("offset2", var_scatter, cube, self._reach**2)
        if error == 0:
            return 1 - ratio(error_ends[1], scatter_ends[0]), 1.0
        link = ratio(var_both - var_error - var_scatter, 2 * math.sqrt(var_error * var_scatter))
        link = 0.0 if math.isnan(link) else min(max(link, -1.0), 1.0)
        ends = np.array([error_ends, scatter_ends[::-1]])
        a, b = abs(np.log(ends / [[error], [scatter]]))
        down, up = np.sqrt(np.maximum(0, a * a + b * b - 2 * link * a * b))
        return 1 - error / scatter * np.exp(up), 1 - error / scatter * np.exp(-down)

    def estimate(self, metric: Metric) -> Estimate:
        value = float(metric.compute(self.means))
        slopes = self.slopes(metric) if math.isfinite(value) else np.zeros(1)
        if not np.count_nonzero(slopes):  # undefined, or no function of means, as a maximum
            return Estimate(value)
        variance = self.variance(slopes)
        if metric.loss:
            slope = slopes[self.means.places[metric.loss]]
            ends = self._from_loss(metric, metric.loss, variance / slope / slope)
            return Estimate(value, *ends, variance)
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

    def _gap_variance(self, slopes: Array) -> float:
        """Of a difference between the models, and never less than its rounding error.

        That error counts where both share a huge outlier. A model's copy stays at exactly 0.
        """
        variance = self.variance(slopes)
        if self._sums.blocks is None and variance >= 0 and (slopes * self.means.values).sum():
            variance += _ROUNDING * float(slopes * self._covariance.diagonal() @ slopes)
        return variance

    def gap(self, metric: Metric, first: MeanEstimator) -> Gap:
        """Against the first model, whose per-row values these sums also hold: a paired t test."""
        variance = self._gap_variance(self.slopes(metric) - self.slopes(metric, first=True))
        p_value = NAN
        if metric.loss:
            losses = self.axis(metric.loss) - self.axis(FIRST + metric.loss)
            size = abs(float(losses @ self.means.values))
            p_value = 2 * upper_tail(size, self._gap_variance(losses), self.freedom)
        return Gap(variance, p_value, self.freedom)
