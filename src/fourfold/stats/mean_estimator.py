"""Estimates and comparisons from one model's per-row means."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.formulas.terms import MeanMetric, PerRow
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.lazy import lazy
from fourfold.stats.constants import BestConstants
from fourfold.stats.distributions import upper_tail
from fourfold.stats.estimator import Gap
from fourfold.stats.intervals import NAN, Estimate, Level
from fourfold.stats.noise import STENCIL, STEP, slope
from fourfold.tallies.sums import FIRST, Means, Sums

_ROUNDING = 1e-14


class MeanEstimator:
    """Any function of the means gets its variance from their covariance.

    A regression has `constants`, which also lead to the rows of this `model`.
    """

    def __init__(
        self, means: Means, level: Level, constants: BestConstants | None = None, model: int = 0
    ) -> None:
        self.means, self._sums, self._level = means, means.sums, level
        self._constants, self._model = constants, model
        self.rows = means.rows
        self.freedom = math.inf if self._sums.blocks is not None else self.rows - 1
        self._leads: dict[str, float] = {}

    @lazy
    def _block_shifts(self) -> Array:
        """How far each mean moves when one block of clusters is left out."""
        assert self._sums.blocks is not None
        blocks = self._sums.blocks[:, self._sums.blocks[0] > 0]
        excess = blocks[1:] - np.outer(self.means.values, blocks[0])
        return np.transpose(ratio(excess, blocks[0].sum() - blocks[0]))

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
        return np.asarray(products / moments.mass / moments.mass * (self.rows / (self.rows - 1)))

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
        """A step for each mean, and the means with each multiple of each step in turn."""
        values, moments = self.means.values, self._sums.by_mass
        scatter = np.sqrt(moments.products.diagonal() / moments.mass) * (self._sums.low < 0)
        sizes = abs(values) + scatter
        steps = np.ldexp(STEP, np.frexp(sizes)[1]) * (sizes > 0)  # powers of 2 add exactly
        moves = (STENCIL[:, None, None] * np.diag(steps)).swapaxes(0, 1)
        return np.where(sizes > 0, steps, np.inf), values[:, None, None] + moves

    def slopes(self, metric: MeanMetric, first: bool = False) -> Array:
        """The derivative along each mean of this model's metric, or of the first's."""
        steps, nudged = self._nudged
        return slope(np.asarray(metric(self.means.varied(nudged, first))), steps)

    def _worst(self, value: PerRow) -> float:
        """The size of the one more bad row that a limit allows for."""
        return value.worst(
            self.means, max(self.means.highest(value.name), -self.means.lowest(value.name))
        )

    def _limits(self, loss: str, variance: float, cube: float, worst: float) -> tuple[float, float]:
        spread, rows = self.spread(loss), self.rows
        skew = cube / spread**1.5 if spread > 1e-200 else 0.0
        if self._sums.blocks is not None:
            rows = min(rows, max(self.blocks, rows / self.design_effect(loss)))
        return self._level.mean_loss(float(self.means[loss]), variance, skew, rows, worst)

    def _loss_limits(self, loss: PerRow, variance: float) -> tuple[float, float]:
        moments = self._sums.by_mass
        cube = moments.cubes[self.means.places[loss.name]] / moments.mass
        return self._limits(loss.name, variance, cube, self._worst(loss))

    def _from_loss(self, metric: MeanMetric, loss: PerRow, variance: float) -> tuple[float, float]:
        """`variance` is on the scale of the loss."""
        ends = self._loss_limits(loss, variance)
        low, high = (float(metric(self.means.replaced(loss.name, end))) for end in ends)
        return low, min(high, metric.ceiling(self.means) if metric.ceiling else metric.bounds[1])

    def _r2_limits(self, loss: PerRow) -> tuple[float, float]:
        """Combine both mean squares' limits on a log scale, allowing for their correlation."""
        means = self.means
        error, scatter = float(means["squared"]), float(means["offset2"])
        ours, theirs = self.axis("squared"), self.axis("offset2")
        var_error, var_scatter, var_both = map(self.variance, (ours, theirs, ours + theirs))
        error_ends = self._loss_limits(loss, var_error)
        fourth = self.spread("offset2") + scatter**2
        sixth = self.spread("offset3") + float(means["offset3"]) ** 2
        cube = sixth - 3 * fourth * scatter + 2 * scatter**3
        scatter_ends = self._limits("offset2", var_scatter, cube, means.reach**2)
        if error == 0:
            return 1 - ratio(error_ends[1], scatter_ends[0]), 1.0
        link = ratio(var_both - var_error - var_scatter, 2 * math.sqrt(var_error * var_scatter))
        link = 0.0 if math.isnan(link) else min(max(link, -1.0), 1.0)
        ends = np.array([error_ends, scatter_ends[::-1]])
        a, b = abs(np.log(ends / [[error], [scatter]]))
        down, up = np.sqrt(np.maximum(0, a * a + b * b - 2 * link * a * b))
        return 1 - error / scatter * np.exp(up), 1 - error / scatter * np.exp(-down)

    def holds(self, metric: MeanMetric) -> bool:
        return all(value.name in self.means for value in metric.values)

    def estimate(self, metric: MeanMetric) -> Estimate:
        value, loss = float(metric(self.means)), metric.loss
        if not math.isfinite(value) or isinstance(
            metric(self.means.varied(self._nudged[1])), float
        ):
            return Estimate(value)  # undefined, or no function of means, as a maximum
        slopes = self.slopes(metric)
        variance = self.variance(slopes)
        if loss and metric.relative_to:
            return Estimate(value, *self._r2_limits(loss), variance)
        if loss:
            along = slopes[self.means.places[loss.name]]
            ends = self._from_loss(metric, loss, variance / along / along if along else variance)
            return Estimate(value, *ends, variance)
        if math.isfinite(metric.bounds[1] - metric.bounds[0]):
            if self._sums.by_square is None and self._sums.blocks is None:
                return Estimate(value, *self._level.wilson(value, self.rows), variance, self.rows)
            return self._level.bounded(value, variance, self.rows, metric.bounds)
        # Where every row agrees, allow for one that does not.
        spread = math.sqrt(variance) or self._worst(metric.reads[0]) / self.rows or NAN
        half = self._level.t(self.freedom) * spread
        return Estimate(value, value - half, value + half, variance)

    def baseline(self, metric: MeanMetric) -> float:
        loss = metric.loss
        if self._constants and loss and loss.best_quantile is not None:
            return float(metric(self.means.replaced(loss.name, self._constants.under(loss).loss)))
        return float(metric.baseline(self.means)) if metric.baseline else NAN

    def baseline_p_value(self, metric: MeanMetric) -> float:
        loss, constants = metric.loss, self._constants
        if loss and metric.constant_loss:
            return self._lead(metric.constant_loss.name, loss.name)
        if not (loss and loss.best_quantile and constants and constants.reading.exact):
            return NAN
        if loss.name not in self._leads:
            rows = constants.reading.rows
            truth, pred = rows.truth, rows.scores[self._model]
            assert pred is not None
            answer = np.broadcast_to(constants.under(loss).answer, truth.shape)
            terms = loss.term(truth, answer)._replace(name=FIRST), loss.term(truth, pred)
            sums = Sums.build(terms, truth, rows.extras, is_large(truth))
            self._leads[loss.name] = MeanEstimator(Means.of(sums), self._level)._lead(
                FIRST, loss.name
            )
        return self._leads[loss.name]

    def _lead(self, theirs: str, ours: str) -> float:
        """The one-sided p-value of a paired t test that our loss is the smaller."""
        lead = self.axis(theirs) - self.axis(ours)
        return upper_tail(float(lead @ self.means.values), self.variance(lead), self.freedom)

    def _gap_variance(self, slopes: Array) -> float:
        """Of a difference between the models, and never less than its rounding error.

        That error counts where both share a huge outlier. A model's copy stays at exactly 0.
        """
        variance = self.variance(slopes)
        if self._sums.blocks is None and variance >= 0 and (slopes * self.means.values).sum():
            variance += _ROUNDING * float(slopes * self._covariance.diagonal() @ slopes)
        return variance

    def gap(self, metric: MeanMetric, first: Self) -> Gap | None:
        """Against the first model, whose per-row values these sums also hold: a paired t test."""
        if not all(value.of_truth or FIRST + value.name in self.means for value in metric.values):
            return None
        ours, theirs = self.slopes(metric), self.slopes(metric, first=True)
        variance, p_value, side = self._gap_variance(ours - theirs), NAN, 0
        if metric.loss:
            losses = self.axis(metric.loss.name) - self.axis(FIRST + metric.loss.name)
            size = abs(float(losses @ self.means.values))
            p_value = 2 * upper_tail(size, self._gap_variance(losses), self.freedom)
        if metric.best == "zero":
            total = float(metric(self.means) + metric(first.means))
            if (
                upper_tail(abs(total), self.variance(ours + theirs), self.freedom)
                < self._level.tail
            ):
                side = 1 if total > 0 else -1
        return Gap(variance, p_value, self.freedom, side=side)
