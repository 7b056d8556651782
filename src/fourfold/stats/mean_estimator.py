"""Estimates and comparisons from one model's per-row means."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Self

import numpy as np

from fourfold.formulas import losses
from fourfold.formulas.declaration import ratio
from fourfold.formulas.terms import MeanMetric, PerRow, prefix, tally_sums
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.lazy import lazy
from fourfold.kernels.moments import Term
from fourfold.stats.constants import BestConstants, Constant
from fourfold.stats.distributions import upper_tail
from fourfold.stats.estimator import Gap
from fourfold.stats.intervals import NAN, Estimate, Level
from fourfold.stats.noise import STENCIL, STEP, slope
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.tallies.sums import FIRST, Means, Sums

_ROUNDING = 1e-14
_MOST_WILD = 10  # rows


class MeanEstimator:
    """Any function of the means gets its variance from their covariance.

    A regression has `constants`, which also lead to its rows. `model` is the model's number.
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

    def _between(self, shifts: Array) -> float:
        assert self._sums.blocks is not None
        sizes = self._sums.blocks[0]
        return float(self._level.between_blocks(shifts, sizes[sizes > 0], bounded=False))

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
            return self._between(self._block_shifts @ slopes)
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

    def _tried(self, metric: MeanMetric, first: bool = False) -> Array:
        return np.asarray(metric(self.means.varied(self._nudged[1], first)))

    def slopes(self, metric: MeanMetric, first: bool = False) -> Array:
        """The derivative along each mean of this model's metric, or of the first's."""
        return slope(self._tried(metric, first), self._nudged[0])

    def _worst(self, value: PerRow) -> float:
        """The size of the one more bad row that a limit allows for."""
        return value.worst(
            self.means, max(self.means.highest(value.name), -self.means.lowest(value.name))
        )

    def _shape(self, name: str) -> tuple[float, float]:
        """A value's skew, and the independent rows that its mean amounts to."""
        spread, rows, moments = self.spread(name), self.rows, self._sums.by_mass
        cube = moments.cubes[self.means.places[name]] / moments.mass
        if self._sums.blocks is not None:
            # Noise that comes from a few large clusters does not make every row count for less.
            sizes = self._sums.blocks[0] / moments.mass
            alike = self.design_effect(name) / (self.blocks * float(sizes @ sizes))
            rows = min(rows, max(self.blocks, rows / alike))
        return cube / spread**1.5 if spread > 1e-200 else 0.0, rows

    def _worse(self, loss: PerRow) -> float:
        """The same, but past normal errors the worst square yet says too little of the next."""
        worst, mean = self._worst(loss), self.means[loss.name]
        return 2 * worst if loss.outgrows and worst > 3 * math.log(self.rows) * mean > 0 else worst

    def _loss_limits(self, loss: PerRow) -> tuple[float, float]:
        mean, variance = float(self.means[loss.name]), self.variance(self.axis(loss.name))
        return self._level.mean_loss(mean, variance, *self._shape(loss.name), self._worse(loss))

    def _log_ratio(self, top: PerRow, bottom: PerRow) -> tuple[float, float, float]:
        """Of the logarithm of a ratio of means: its variance, and one row's reach down and up."""
        means = self.means
        variance = self.variance(
            self.axis(top.name) / means[top.name] - self.axis(bottom.name) / means[bottom.name]
        )

        def reach(value: PerRow) -> float:
            # A row that is large in both means moves their ratio little. So it is taken to stand
            # out from the ratio's noise only as far as it does from that of its own mean.
            excess = (self._worst(value) - means[value.name]) / self.rows
            noise = math.sqrt(self.spread(value.name) / self.rows)
            standing = min(1.0, ratio(excess, noise)) * math.sqrt(variance) if noise else math.inf
            return max(0.0, min(excess / means[value.name], standing))

        return variance, reach(bottom), reach(top)

    def _ratio_limits(self, loss: PerRow, bottom: PerRow) -> tuple[float, float]:
        """Those of a loss, with the mean that divides it held fixed."""
        mean = self.means[loss.name]
        variance, *reaches = self._log_ratio(loss, bottom) if mean > 0 else (0.0,)
        if not variance > 0:
            return self._loss_limits(loss)
        down, up = (self._level.one_more(variance, step, self.freedom) for step in reaches)
        return mean * math.exp(-down), mean * math.exp(min(up, 500))

    def _from_loss(self, metric: MeanMetric, loss: PerRow) -> list[float]:
        if metric.relative_to:
            low, high = self._ratio_limits(loss, metric.relative_to)
        else:
            low, high = self._loss_limits(loss)
            # An interval does not claim a lead that the test against the baseline denies.
            theirs = self.means[metric.constant_loss.name] if metric.constant_loss else 0.0
            if high < theirs and self.baseline_p_value(metric) >= self._level.tail:
                high = theirs * (1 + 1e-9)
        return sorted(float(metric(self.means.replaced(loss.name, end))) for end in (low, high))

    def _is_share(self, metric: MeanMetric) -> bool:
        """Whether it is a share of rows. Values that are all 0 could be on any scale."""
        value = metric.averages
        if value is None or metric.best == "zero" or not self.means.is_indicator(value.name):
            return False
        return metric.bounds == (0, 1) or self.means.highest(value.name) == 1

    @property
    def _plain(self) -> bool:
        return self._sums.by_square is None and self._sums.blocks is None

    def _mean_limits(self, value: PerRow, variance: float) -> list[float]:
        """Student's, but where the rows are clearly skewed, with room for more on the long side."""
        name, level = value.name, self._level
        mean, (skew, rows) = self.means[name], self._shape(name)
        # Where every row agrees, allow for one that does not.
        noise = math.sqrt(variance) or self._worst(value) / self.rows or NAN
        near = far = level.t(self.freedom) * noise
        if rows > 1 and skew * skew > 4 * 6 / rows:  # two standard errors of normal rows' skew
            worst = self.means.highest(name) if skew > 0 else self.means.lowest(name)
            more = level.one_more(variance, abs(worst - mean) / rows, self.freedom)
            far = max(more, level.skewed_t(abs(skew), rows) * noise)
        return [mean - near, mean + far] if skew > 0 else [mean - far, mean + near]

    def holds(self, metric: MeanMetric) -> bool:
        return all(value.name in self.means for value in metric.values)

    def _within_range(self, metric: MeanMetric, low: float, high: float) -> tuple[float, float]:
        least, most = metric.range(self.means) if metric.range else metric.bounds
        return max(low, least), min(high, most)

    def limits(self, metric: MeanMetric) -> tuple[float, float, float]:
        """The value and its limits. Those of a loss need no slopes, which take half of the time."""
        value = float(metric(self.means))
        if not (metric.loss and math.isfinite(value)) or self._is_share(metric):
            return self.estimate(metric)[:3]
        return value, *self._within_range(metric, *self._from_loss(metric, metric.loss))

    def estimate(self, metric: MeanMetric) -> Estimate:
        value = float(metric(self.means))
        if not math.isfinite(value) or (tried := self._tried(metric)).ndim == 0:
            return Estimate(value)  # undefined, or no function of means, as a maximum
        variance = self.variance(slope(tried, self._nudged[0]))
        if self._is_share(metric):
            value = min(max(value, 0.0), 1.0)  # rounding can overshoot
            if self._plain:
                return Estimate(value, *self._level.wilson(value, self.rows), variance, self.rows)
            return self._level.bounded(value, variance, self.rows, (0, 1))
        if metric.loss:
            low, high = self._from_loss(metric, metric.loss)
        elif metric.averages:
            low, high = self._mean_limits(metric.averages, variance)
        else:
            half = self._level.t(self.freedom) * math.sqrt(variance)
            low, high = value - half, value + half
        return Estimate(value, *self._within_range(metric, low, high), variance)

    def _constant(self, metric: MeanMetric) -> Constant | None:
        """The best one, if the metric's loss names it."""
        loss = metric.loss
        if self._constants and loss and loss.names_constant:
            return self._constants.under(loss, self.means)
        return None

    @property
    def _rows(self) -> ScoredRows | None:
        """A regression's rows, while all are kept."""
        constants = self._constants
        return constants.reading.rows if constants and constants.reading.exact else None

    def _pred(self, model: int) -> Array:
        assert self._rows
        return np.asarray(self._rows.scores[model])

    def _of_terms(self, *terms: Term) -> MeanEstimator:
        """Of other values of the same rows."""
        assert self._rows
        truth, extras = self._rows.truth, self._rows.extras
        return MeanEstimator(
            Means.of(Sums.build(terms, truth, extras, is_large(truth))), self._level
        )

    def baseline(self, metric: MeanMetric) -> float:
        if metric.loss and (constant := self._constant(metric)):
            return float(metric(self.means.replaced(metric.loss.name, constant.loss)))
        return float(metric.baseline(self.means)) if metric.baseline else NAN

    def baseline_p_value(self, metric: MeanMetric) -> float:
        loss, theirs, means = metric.loss, metric.constant_loss, self.means
        if loss and theirs and means[loss.name] > 0 and means[theirs.name] > 0:
            variance, _, step = self._log_ratio(loss, theirs)
            lead = math.log(means[theirs.name] / means[loss.name]) - step
            return upper_tail(lead, variance + step * step, self.freedom) if variance > 0 else NAN
        if not (loss and self._rows and (constant := self._constant(metric))):
            return NAN
        if loss.name not in self._leads:
            truth = self._rows.truth
            guessing = loss.term(truth, np.broadcast_to(constant.answer, truth.shape))
            both = self._of_terms(
                guessing._replace(name=FIRST), loss.term(truth, self._pred(self._model))
            )
            slopes = np.array([1.0, -1.0])
            lead = float(slopes @ both.means.values)
            self._leads[loss.name] = upper_tail(lead, both.variance(slopes), self.freedom)
        return self._leads[loss.name]

    def _gap_variance(self, slopes: Array) -> float:
        """Of a difference between the models, and never less than its rounding error.

        That error counts where both share a huge outlier. A model's copy stays at exactly 0.
        """
        variance = self.variance(slopes)
        if self._sums.blocks is None and variance >= 0 and (slopes * self.means.values).sum():
            variance += _ROUNDING * float(slopes * self._covariance.diagonal() @ slopes)
        return variance

    def _tamed(
        self, loss: PerRow, first: Self, lead: float, variance: float
    ) -> tuple[float, float] | None:
        """The p-value, and the sure share of a difference, with its few largest rows pulled in.

        A wild row adds as much to the noise as to the difference, so it can hide all the others.
        Pulling it in only lessens the difference, so what is then clear holds for the whole.
        """
        rows, name = self._rows, loss.name if lead > 0 else FIRST + loss.name
        wild = min(_MOST_WILD, (len(rows.truth) + 80) // 100) if rows else 0
        if not rows or 2 * wild * (self.means.highest(name) / self.rows) ** 2 < variance:
            return None
        ours, theirs = (loss.term(rows.truth, self._pred(own._model)) for own in (self, first))
        gaps = np.subtract(*(t.value(np, rows.truth, t.pred, t.constant) for t in (ours, theirs)))
        gaps *= math.copysign(1, lead)
        cap = np.partition(gaps, -wild - 1)[-wild - 1]
        tamed = self._of_terms(Term(FIRST, losses.given, np.minimum(gaps, cap), 0.0))
        mean, noise = tamed.means[FIRST], tamed.variance(np.ones(1))
        sure = mean - self._level.t(self.freedom) * math.sqrt(noise)
        if not (sure > 0 and 2 * noise < variance):
            return None
        return 2 * upper_tail(mean, noise, self.freedom), sure / abs(lead)

    def _paired_gap(self, metric: MeanMetric, first: Self) -> Gap:
        """Where these sums also hold the other model's values: a paired t test."""
        variance = self._gap_variance(self.slopes(metric) - self.slopes(metric, first=True))
        value = metric.loss or metric.averages
        if value is None:
            return Gap(variance, freedom=self.freedom)
        slopes = self.axis(value.name) - self.axis(FIRST + value.name)
        lead, noise = float(slopes @ self.means.values), self._gap_variance(slopes)
        if self._plain and self._is_share(metric) and first._is_share(metric):
            flips = (self.variance(slopes) * (self.rows - 1) + lead * lead) * self.rows
            gained, lost = (round((flips + sign * lead * self.rows) / 2) for sign in (1, -1))
            return Gap.of_flips(gained, lost, self.rows)
        p_value = 2 * upper_tail(abs(lead), noise, self.freedom)
        unclear = lead and metric.loss and p_value >= 2 * self._level.tail
        if unclear and (tamed := self._tamed(value, first, lead, noise)):
            return Gap(variance, tamed[0], self.freedom, kept=tamed[1])
        return Gap(variance, p_value, self.freedom, diluted=self._diluted(metric))

    def _diluted(self, metric: MeanMetric) -> float:
        """A root or a ratio shrinks a difference as the losses grow, and samples lack the worst."""
        loss, means = metric.loss, self.means
        if loss is None or not (loss.outgrows or metric.relative_to):
            return 1.0
        more, mean = self._worse(loss) / self.rows, means[loss.name]
        bottom = metric.relative_to
        after = means.replaced(bottom.name, means[bottom.name] + more) if bottom else means

        def rise(own: Means, start: float) -> float:
            low, high = (metric(own.replaced(loss.name, start + step)) for step in (0, mean / 8))
            return float(high - low)

        return float(np.fmin(1.0, ratio(rise(after, mean + more), rise(means, mean))))

    def gap(self, metric: MeanMetric, first: Self) -> Gap | None:
        holds = [FIRST + value.name in self.means for value in metric.values if not value.of_truth]
        if self.rows < 1 + 1e-9:
            return None
        if all(holds) and not any(name.startswith(FIRST) for name in first.means.places):
            return self._paired_gap(metric, first)
        between = prefix(first._model)
        places = {
            FIRST + name.removeprefix(between): at
            for name, at in self.means.places.items()
            if name.startswith(between) and first._model
        }
        if places:
            means = replace(self.means, places={**self.means.places, **places})
            return MeanEstimator(means, self._level)._paired_gap(metric, first)
        if rows := self._rows:
            preds = [self._pred(own._model) for own in (first, self)]
            both = tally_sums(
                [metric], rows.truth, preds, rows.extras, paired=True, compiled=is_large(rows.truth)
            )[1]
            assert both
            return MeanEstimator(
                Means.of(both), self._level, self._constants, self._model
            )._paired_gap(metric, first)
        if self._sums.blocks is not None:
            ours, theirs = (own._block_shifts @ own.slopes(metric) for own in (self, first))
            return Gap(self._between(ours - theirs))
        return None
