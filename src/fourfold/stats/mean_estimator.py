"""Estimates and comparisons from one model's per-row means, by the delta method."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from functools import reduce
from typing import Self, cast

import numpy as np

from fourfold.formulas import losses
from fourfold.formulas.declaration import ratio
from fourfold.formulas.terms import (
    ABSOLUTE,
    OFFSET,
    OFFSET2,
    MeanMetric,
    PerRow,
    prefix,
    tally_sums,
)
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.lazy import lazy
from fourfold.kernels.moments import Term
from fourfold.kernels.segments import (
    Mask,
    Number,
    anywhere,
    clip,
    magnitude,
    maximum,
    minimum,
    per_slice,
    where,
)
from fourfold.stats.constants import BestConstants, Constant
from fourfold.stats.distributions import upper_tail
from fourfold.stats.estimator import Estimator, PairedNoise
from fourfold.stats.intervals import NAN, ConfidenceLevel, Estimate
from fourfold.stats.variance import STENCIL, STEP, Design, Jackknife, slope
from fourfold.tallies.clusters import ClusterIndex
from fourfold.tallies.joined_scores import JoinedScores
from fourfold.tallies.sums import FIRST, ClassShares, Means, Sums

_ROUNDING = 1e-14
_FLAT = 1e-9  # of a ratio's variance with its divisor held fixed, below which it has none
_NORMAL = 1e15  # degrees of freedom
_MOST_OUTLIERS = 10  # rows
_FEWEST_ROWS = 2 - 1e-9  # effective ones, below which the spread is a guess


class MeanEstimator(Estimator[MeanMetric]):
    """Any function of the means gets its variance from their covariance.

    A regression has `constants`, which also lead to its rows. `model` is the model's number.
    """

    def __init__(
        self,
        sums: Sums,
        design: Design,
        level: ConfidenceLevel,
        model: int = 0,
        classes: ClassShares | None = None,
        constants: BestConstants | None = None,
    ) -> None:
        self.means, self._sums = Means.of(sums, classes), sums
        self._design, self._level, self._model, self._constants = design, level, model, constants
        self.effective_n = self.means.effective_n
        self._clusters = sums.clusters if design else None
        self.freedom = math.inf if self._clusters else self.effective_n - 1
        self._leads: dict[str, Number] = {}

    def _of(self, sums: Sums) -> MeanEstimator:
        """Of other values of the same rows."""
        return MeanEstimator(sums, self._design, self._level, self._model, None, self._constants)

    @lazy
    def jackknife(self) -> Jackknife | None:
        if (sums := self._clusters) is None:
            return None
        index = ClusterIndex(sums.slices, sums.clusters, None)
        return Jackknife(self._design, self._level, index, sums.weight_sum, len(self._sums.anchor))

    @lazy
    def mean_shifts(self) -> Array:
        """How far each mean moves when each group is left out."""
        assert self.jackknife and self._clusters
        jackknife, moments = self.jackknife, self._sums.described.by_weight
        excess = np.array(list(map(jackknife.regrouped, self._clusters.totals)))
        excess -= moments.mean.take(jackknife.slices, 1) * jackknife.sizes
        return np.asarray(excess / (jackknife.rest * moments.weight_sum.take(jackknife.slices)))

    def shifts(self, metric: MeanMetric) -> Array:
        assert self.jackknife
        slopes = self.slopes(metric).reshape(len(self.mean_shifts), -1)
        return np.asarray((slopes[:, self.jackknife.slices] * self.mean_shifts).sum(axis=0))

    @lazy
    def _covariances(self) -> list[Array]:
        """Of the means: one matrix for independent rows, or one for each clustering."""
        if self.jackknife:
            return [np.asarray(per_slice(c)) for c in self.jackknife.covariances(self.mean_shifts)]
        (moments, squares), rows = self.means.described[:2], self.effective_n
        products = moments.products
        if squares:
            shift = squares.mean - moments.mean
            products = squares.products + squares.weight_sum * shift[:, None] * shift
        unbiased = where(rows >= _FEWEST_ROWS, rows / (rows - 1), NAN)
        return [products / moments.weight_sum / moments.weight_sum * unbiased]

    def variance(self, slopes: Array) -> Number:
        """Of a weighted sum of the means."""
        forms = (
            slopes.dot(matrix).dot(slopes)
            if slopes.ndim == 1
            else np.einsum("is,ijs,js->s", slopes, matrix, slopes)
            for matrix in self._covariances
        )
        return maximum(reduce(np.fmax, forms), 0.0)

    def axis(self, name: str) -> Array:
        """The slopes that select one mean."""
        slopes = np.zeros(self.means.values.shape)
        slopes[self.means.places[name]] = 1
        return slopes

    @lazy
    def _nudged(self) -> tuple[Array, Array]:
        """A step for each mean, and the means with each multiple of each step in turn."""
        values, (moments, _, low, _) = self.means.values, self.means.described
        sizes = magnitude(values) + np.sqrt(moments.products.diagonal().T / moments.weight_sum) * (
            low < 0
        )
        steps = np.ldexp(STEP, np.frexp(sizes)[1]) * (sizes > 0)  # powers of 2 add exactly
        nudged, at = np.empty((len(values), len(STENCIL), *values.shape)), np.arange(len(values))
        nudged[:] = values[:, None, None]
        nudged[at, :, at] += np.multiply.outer(STENCIL, steps).swapaxes(0, 1)
        return np.where(sizes > 0, steps, np.inf), nudged

    def slopes(self, metric: MeanMetric, places: Mapping[str, int] | None = None) -> Array:
        """The derivative along each mean, where `places` may put another model's for ours.

        They are NaN for what is no function of means, such as a maximum.
        """
        steps, nudged = self._nudged
        tried = np.asarray(metric(self.means.varied(nudged, places)))
        return slope(tried, steps) if tried.ndim > steps.ndim else steps * NAN

    def _worst(self, value: PerRow) -> Number:
        """The size of the one more bad row that a limit allows for."""
        means = self.means
        return value.worst(means, maximum(means.highest(value.name), -means.lowest(value.name)))

    def _next_worst(self, loss: PerRow) -> Number:
        """With heavy tails the next error may exceed the largest so far, so that counts double."""
        worst, mean = self._worst(loss), self.means[loss.name]
        if not loss.outgrows:
            return worst
        return cast(
            Number,
            where((worst > 3 * np.log(self.effective_n) * mean) & (mean > 0), 2 * worst, worst),
        )

    def _shape(self, name: str, variance: Number) -> tuple[Number, Number]:
        """A value's skewness, and the independent rows that a mean of this variance is worth."""
        scatter, rows, moments = (
            self.means.variance(name),
            self.effective_n,
            self.means.described[0],
        )
        scatter = scatter * (scatter > (1e-10 * self.means[name]) ** 2)  # less is only rounding
        skew = moments.cubes[self.means.places[name]] / moments.weight_sum / scatter**1.5
        if jackknife := self.jackknife:
            # Noise that comes from a few large clusters does not make every row count for less.
            clusters = per_slice(np.fmax.reduce(jackknife.clusters))
            unequal = per_slice(
                np.fmax.reduce(jackknife.clusters * jackknife.sums(jackknife.shares**2))
            )
            design_effect = np.fmax(1.0, ratio(variance * rows, scatter))
            rows = minimum(rows, maximum(clusters, rows * unequal / design_effect))
        return where(scatter > 1e-200, skew, 0.0), where(rows >= _FEWEST_ROWS, rows, NAN)

    def _loss_limits(self, loss: PerRow) -> tuple[Number, Number]:
        variance = self.variance(self.axis(loss.name))
        shape = self._shape(loss.name, variance)
        return self._level.mean_loss(
            self.means[loss.name], variance, *shape, self._next_worst(loss)
        )

    def _log_ratio(self, top: PerRow, bottom: PerRow) -> tuple[Number, Number, Number]:
        """Of the logarithm of a ratio of means: its variance, and one row's reach down and up."""
        means, rows = self.means, self.effective_n
        variance = self.variance(
            self.axis(top.name) / means[top.name] - self.axis(bottom.name) / means[bottom.name]
        )

        def reach(value: PerRow) -> Number:
            # A row that is large in both means moves their ratio little. So it is taken to stand
            # out from the ratio's noise only as far as it does from that of its own mean.
            excess = (self._worst(value) - means[value.name]) / rows
            noise = (means.variance(value.name) / rows) ** 0.5
            standing = where(noise > 0, minimum(excess / noise, 1.0) * variance**0.5, math.inf)
            return maximum(minimum(excess / means[value.name], standing), 0.0)

        return variance, reach(bottom), reach(top)

    def _ratio_limits(self, loss: PerRow, bottom: PerRow) -> tuple[Number, Number]:
        """Limits for a loss, with the mean that divides it held fixed, on the log scale."""
        mean, (variance, *reaches) = self.means[loss.name], self._log_ratio(loss, bottom)
        down, up = (self._level.one_more(variance, step, self.freedom) for step in reaches)
        low, high = mean * np.exp(-down), mean * np.exp(minimum(up, 500))
        fixed = ratio(self.variance(self.axis(loss.name)), mean * mean)
        varies = (mean > 0) & (variance > 10 * _ROUNDING + _FLAT * fixed)
        if not anywhere(flat := np.logical_not(varies)):
            return low, high
        plain = self._loss_limits(loss)
        return where(flat, plain[0], low), where(flat, plain[1], high)

    def _from_loss(self, metric: MeanMetric, loss: PerRow) -> tuple[Number, Number]:
        """The metric at each limit of its loss."""
        if metric.relative_to:
            low, high = self._ratio_limits(loss, metric.relative_to)
        else:
            low, high = self._loss_limits(loss)
        # An interval does not claim a lead that the test against the baseline denies.
        theirs = self.means[metric.constant_loss.name] if metric.constant_loss else 0.0
        if metric.constant_loss is not metric.relative_to and anywhere(claims := high < theirs):
            denied = claims & (self.baseline_p_value(metric) >= self._level.tail)
            high = where(denied, theirs * (1 + 1e-9), high)
        one, other = (metric(self.means.replaced(loss.name, end)) for end in (low, high))
        return minimum(one, other), maximum(one, other)

    def _is_share(self, metric: MeanMetric) -> Mask:
        """Whether it is a share of rows. Values that are all 0 could be on any scale."""
        if (value := metric.averages) is None or metric.best == "zero":
            return False
        on_scale = (self.means.highest(value.name) == 1) | (metric.bounds == (0, 1))
        return self.means.is_indicator(value.name) & on_scale

    @property
    def _plain(self) -> bool:
        return self.means.described.by_weight_square is None and self._clusters is None

    def _mean_limits(self, value: PerRow, variance: Number) -> tuple[Number, Number]:
        """Student's limits; where the rows are clearly skewed, at least Hall's on the long side."""
        name, level, means = value.name, self._level, self.means
        mean, (skew, rows) = means[name], self._shape(name, variance)
        # Where every row agrees, allow for one that does not.
        agree = variance <= (1e-12 * mean) ** 2
        noise = where(agree, self._worst(value) / self.effective_n, variance**0.5)
        near = far = level.t(self.freedom) * where(noise > 0, noise, NAN)
        if anywhere(
            skewed := skew * skew > 4 * 6 / rows
        ):  # two standard errors of normal rows' skew
            worst = where(skew > 0, means.highest(name), means.lowest(name))
            more = level.one_more(variance, magnitude(worst - mean) / rows, self.freedom)
            far = where(skewed, maximum(more, level.skewed_t(magnitude(skew), rows) * noise), near)
        return mean - where(skew > 0, near, far), mean + where(skew > 0, far, near)

    def _thinned(self, metric: MeanMetric) -> Number:
        """How many times larger a variance counts where the metric's rows lie in few clusters."""
        if not (metric.among and self._clusters and (jackknife := self.jackknife)):
            return 1.0
        totals = jackknife.regrouped(self._clusters.totals[self.means.places[metric.among.name]])
        some, every = (
            self._level.t(n - 1) ** 2 * ratio(n, n - 1)
            for n in (jackknife.sums(1.0 * (totals > 0)), jackknife.clusters)
        )
        return per_slice(np.fmax.reduce(some / every))

    def _among(self, metric: MeanMetric, rows: PerRow, value: Number, variance: Number) -> Estimate:
        """From only some of the rows: Wilson's padded limits for a rate, and else Student's."""
        support, variance = self.means.effective_among(rows.name), variance * self._thinned(metric)
        if metric.rate:
            return self._level.bounded(clip(value, 0.0, 1.0), variance, support, metric.bounds)
        variance = variance + (self._worst(rows) / support) ** 2  # of one more that is far off
        half = self._level.t(support - 2) * variance**0.5
        return Estimate(value, value - half, value + half, variance)

    def holds(self, metric: MeanMetric) -> bool:
        return all(value.name in self.means for value in metric.values)

    def estimate(self, metric: MeanMetric) -> Estimate:
        value, rows = metric(self.means), self.effective_n
        if not anywhere(magnitude(value) < math.inf):
            return Estimate(value)
        variance = self.variance(self.slopes(metric))
        if metric.among:
            return self._among(metric, metric.among, value, variance)
        if metric.support:
            support = metric.support(self.means) * rows
            return self._level.bounded(value, variance, support, metric.bounds)
        if metric.loss:
            low, high = self._from_loss(metric, metric.loss)
        elif metric.averages:
            low, high = self._mean_limits(metric.averages, variance)
        else:
            half = self._level.t(self.freedom) * variance**0.5
            low, high = value - half, value + half
        least, most = metric.range(self.means) if metric.range else metric.bounds
        estimate = Estimate(value, maximum(low, least), minimum(high, most), variance)
        if not anywhere(is_share := self._is_share(metric)):
            return estimate
        value = clip(value, 0.0, 1.0)  # rounding can overshoot
        limits = (
            self._level.wilson(value, rows)
            if self._plain
            else self._level.padded(value, variance, rows)
        )
        share = Estimate(value, *limits, variance, rows)
        return Estimate(*(where(is_share, *both) for both in zip(share, estimate, strict=True)))

    def _constant(self, metric: MeanMetric) -> Constant | None:
        """The best one, if the metric's loss names it."""
        loss = metric.loss
        if self._constants and loss and loss.names_constant:
            return self._constants.under(loss, self.means)
        return None

    @property
    def _scores(self) -> JoinedScores | None:
        """A regression's rows, while all are kept and there is one slice."""
        scores = self._constants and self._constants.scores
        return scores if scores and scores.exact and scores.slices == 1 else None

    def _of_terms(self, scores: JoinedScores, *terms: Term) -> MeanEstimator:
        truth = scores.rows.truth
        return self._of(Sums.build(terms, truth, scores.segmented, is_large(truth)))

    def baseline(self, metric: MeanMetric) -> Number:
        if metric.loss and (constant := self._constant(metric)):
            return metric(self.means.replaced(metric.loss.name, constant.loss))
        return metric.baseline(self.means) if metric.baseline else NAN

    def baseline_p_value(self, metric: MeanMetric) -> Number:
        """A paired t test of the loss against the baseline's, or of their ratio's logarithm."""
        loss, theirs, means = metric.loss, metric.constant_loss, self.means
        if loss and theirs:
            variance, _, step = self._log_ratio(loss, theirs)
            lead = np.log(means[theirs.name] / means[loss.name]) - step
            return where(variance > 0, upper_tail(lead, variance + step * step, self.freedom), NAN)
        if metric.averages and theirs:  # with the noise of one more row that falls to 0
            variance = self.variance(self.axis(metric.averages.name) - self.axis(theirs.name))
            step = means[theirs.name] / self.effective_n
            return upper_tail(metric(means) - means[theirs.name], variance + step**2, self.freedom)
        if not (loss and (scores := self._scores) and (constant := self._constant(metric))):
            return NAN
        if loss is ABSOLUTE and self._plain and OFFSET2.name in means:
            # Minkowski's inequality bounds the paired variance, which mostly spares a pass.
            apart = constant.answer - means.anchor
            guess_square = means[OFFSET2.name] - apart * (2 * means[OFFSET.name] - apart)
            most = (guess_square**0.5 + means.variance(loss.name) ** 0.5) ** 2 / self.freedom
            bound = upper_tail(constant.loss - means[loss.name], most, self.freedom)
            if bound < self._level.tail / 100:
                return bound
        if loss.name not in self._leads:
            truth, slopes = scores.rows.truth, np.array([1.0, -1.0])
            guessing = loss.term(truth, np.broadcast_to(constant.answer, truth.shape))
            ours = loss.term(truth, scores.rows.score(self._model))
            both = self._of_terms(scores, guessing._replace(name=FIRST), ours)
            lead = slopes @ both.means.values
            self._leads[loss.name] = upper_tail(lead, both.variance(slopes), self.freedom)
        return self._leads[loss.name]

    def _difference_variance(self, slopes: Array) -> Number:
        """Of a difference between the models, and never less than its rounding error.

        That error counts where both share a huge outlier, or each errs alike on every row. A
        model's copy stays at exactly 0.
        """
        apart = sum(
            (slopes * slopes * matrix.diagonal().T).sum(axis=0) for matrix in self._covariances[:1]
        )
        lead = (slopes * self.means.values).sum(axis=0)
        rounding = _ROUNDING * apart * (lead != 0) + (1e-12 * lead) ** 2
        return cast(Number, self.variance(slopes) + rounding)

    def _winsorized(
        self, loss: PerRow, first: Self, lead: float, variance: float
    ) -> PairedNoise | None:
        """The test of a difference with its few largest rows pulled in, if that makes it clear.

        An outlier adds as much to the noise as to the difference, so it can hide all the others.
        Pulling it in only lessens the difference, so what is then clear holds for the whole.
        """
        scores, name = self._scores, loss.name if lead > 0 else FIRST + loss.name
        outliers = min(_MOST_OUTLIERS, (len(scores.rows) + 80) // 100) if scores else 0
        if (
            not scores
            or 2 * outliers * (self.means.highest(name) / self.effective_n) ** 2 < variance
        ):
            return None
        truth = scores.rows.truth
        terms = (loss.term(truth, scores.rows.score(model._model)) for model in (self, first))
        gaps = np.subtract(*(t.value(np, truth, t.pred, t.constant) for t in terms))
        gaps *= math.copysign(1, lead)
        cap = np.partition(gaps, -outliers - 1)[-outliers - 1]
        capped = self._of_terms(scores, Term(FIRST, losses.given, np.minimum(gaps, cap), 0.0))
        mean, noise = capped.means[FIRST], capped.variance(np.ones(1))
        sure = mean - self._level.t(self.freedom) * noise**0.5
        if not (sure > 0 and 2 * noise < variance):
            return None
        return PairedNoise(
            NAN, 2 * upper_tail(mean, noise, self.freedom), sure_share=sure / abs(lead)
        )

    def flips(self, name: str) -> tuple[Number, Number] | None:
        """For a value of 0 or 1 without weights: the rows that are 1 and 0 only in this model."""
        means = self.means
        if FIRST + name not in means or means.described.by_weight_square:
            return None
        (ours, theirs), moments = (
            (means.places[n] for n in (name, FIRST + name)),
            means.described[0],
        )
        products, net = moments.products, (means[name] - means[FIRST + name]) * moments.weight_sum
        flipped = products[ours, ours] + products[theirs, theirs] - 2 * products[ours, theirs]
        flipped += net * net / moments.weight_sum
        return np.round((flipped + net) / 2), np.round((flipped - net) / 2)

    def _paired_t(self, metric: MeanMetric, first: Self) -> PairedNoise:
        """Where these sums also hold the other model's values."""
        places = self.means.places
        theirs = {name: places[FIRST + name] for name in places if FIRST + name in places}
        apart = self.slopes(metric) - self.slopes(metric, theirs)
        variance = self._difference_variance(apart)
        if (value := metric.loss or metric.averages) is None:
            return PairedNoise(variance * self._thinned(metric), freedom=self.freedom)
        slopes = self.axis(value.name) - self.axis(FIRST + value.name)
        lead = self.means[value.name] - self.means[FIRST + value.name]
        lead_variance = self._difference_variance(slopes)
        if metric.relative_to:  # where a ratio is the same on every row, its divisor is held fixed
            fixed = lead_variance * ((apart * slopes) ** 2).max(axis=0)
            variance = where(variance > _FLAT * fixed, variance, fixed)
        p_value = 2 * upper_tail(magnitude(lead), lead_variance, self.freedom)
        unclear = self._scores and lead and metric.loss and p_value >= 2 * self._level.tail
        if unclear and (
            robust := self._winsorized(value, first, float(lead), float(lead_variance))
        ):
            return robust._replace(variance=variance, freedom=self.freedom)
        noise = PairedNoise(variance, p_value, self.freedom, diluted=self._diluted(metric))
        shares = self._is_share(metric) & first._is_share(metric)
        if not (self._plain and anywhere(shares) and (flips := self.flips(value.name))):
            return noise
        exact = PairedNoise.mcnemar(*flips, self.effective_n)
        variance, p_value = (
            where(shares, exact.variance, variance),
            where(shares, exact.p_value, p_value),
        )
        return PairedNoise(variance, p_value, where(shares, _NORMAL, self.freedom))

    def _diluted(self, metric: MeanMetric) -> Number:
        """A root or a ratio shrinks a difference as the losses grow, and samples lack the worst."""
        loss, means = metric.loss, self.means
        if loss is None or not (loss.outgrows or metric.relative_to):
            return 1.0
        more, mean = self._next_worst(loss) / self.effective_n, means[loss.name]
        bottom = metric.relative_to
        after = means.replaced(bottom.name, means[bottom.name] + more) if bottom else means

        def rise(base: Means, start: Number) -> Number:
            low, high = (metric(base.replaced(loss.name, start + step)) for step in (0, mean / 8))
            return high - low

        diluted: Number = np.fmin(1.0, ratio(rise(after, mean + more), rise(means, mean)))
        return diluted

    def paired_noise(self, metric: MeanMetric, first: Self) -> PairedNoise | None:
        """A paired t test, from whatever holds both models' values: sums, rows or clusters."""
        if first._model < self._model:  # else they are runs with rows of their own
            marker, places = prefix(first._model), self.means.places
            names = [value.name for value in metric.values if not value.of_truth]
            if all(marker + name in places for name in names):
                paired = copy(self)
                paired.means = self.means.varied(
                    self.means.values, {FIRST + n: places[marker + n] for n in names}
                )
                return paired._paired_t(metric, first)
            if scores := self._scores:
                truth, preds = (
                    scores.rows.truth,
                    [scores.rows.scores[m._model] for m in (first, self)],
                )
                both = tally_sums(
                    [metric], truth, preds, scores.segmented, compiled=is_large(truth)
                )[1]
                assert both
                return self._of(both)._paired_t(metric, first)
        if not self.jackknife:
            return None
        return PairedNoise(self.paired_by_cluster(metric, first, False) * self._thinned(metric))
