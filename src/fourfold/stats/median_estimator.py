"""Estimates and comparisons from a regression's sorted errors."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from fourfold.formulas.mean_metrics import mae
from fourfold.formulas.quantiles import MedianMetric, quantile
from fourfold.formulas.terms import ABSOLUTE
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.lazy import lazy
from fourfold.kernels.moments import Term
from fourfold.kernels.segments import Number, anywhere, maximum, minimum, spread, where
from fourfold.stats.estimator import Estimator, PairedNoise
from fourfold.stats.intervals import NAN, Estimate
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.row_set import RowSet
from fourfold.stats.variance import Jackknife, allowing_for_sample
from fourfold.tallies.sums import Sums


@arithmetic
def _beyond(xp: Any, truth: Any, pred: Any, median: Any) -> Any:
    """A half for an error above the median, and minus a half for one below it."""
    return 0.5 * xp.sign(abs(pred - truth) - median)


class MedianEstimator(Estimator[MedianMetric]):
    """Woodruff's interval: limits on the share of errors below the median, read off as errors."""

    def __init__(self, rows: RowSet, model: int, means: MeanEstimator) -> None:
        assert rows.scores
        self._rows, self._scores, self._model, self._means = rows, rows.scores, model, means
        self._design, self._level = rows.setting.design, rows.setting.level
        # Clusters can widen an interval without limit.
        self._run = self._scores.sorted_quantity(model, only_middle=not self._design)
        self._median = quantile(self._run.side, 0.5)

    def _shares_above(self, *models: MedianEstimator) -> MeanEstimator | None:
        """The share of some models' errors that lie above their medians."""
        if (rows := self._scores.sample) is None:
            return None
        terms = [Term(str(m._model), _beyond, rows.score(m._model), m._median) for m in models]
        sums = Sums.build(terms, rows.truth, self._scores.segmented, is_large(rows.truth))
        return MeanEstimator(sums, self._design, self._level)

    @lazy
    def _share_above(self) -> MeanEstimator | None:
        return self._shares_above(self)

    def _variance(self, shares: MeanEstimator | None, *slopes: Number) -> Number:
        """Of a weighted sum of such shares."""
        if shares is None:
            return NAN
        variance = shares.variance(np.array(np.broadcast_arrays(*slopes, self._median)[:-1]))
        if self._scores.exact or not (steepest := float(np.abs(np.array(slopes)).max())):
            return variance
        sampled = len(self._scores.unscored)
        return allowing_for_sample(variance, sampled, self._means.effective_n / steepest**2)

    @lazy
    def _standard_error(self) -> Number:
        """Of the share of errors above the median."""
        variance = 0.25 / self._means.effective_n
        if self._design:
            variance = maximum(self._variance(self._share_above, 1.0), variance)
        return variance**0.5

    @lazy
    def _reach(self) -> Number:
        """How far from a half that share can be."""
        return self._level.z * self._standard_error + 0.5 / self._means.effective_n

    @lazy
    def _limits(self) -> tuple[Number, Number]:
        side = self._run.side
        return quantile(side, 0.5 - self._reach), quantile(side, 0.5 + self._reach)

    @property
    def _per_share(self) -> Number:
        """How fast the errors grow with the share, near the median."""
        return (self._limits[1] - self._limits[0]) / (2 * minimum(self._reach, 0.5))

    @property
    def jackknife(self) -> Jackknife | None:
        return self._share_above.jackknife if self._design and self._share_above else None

    def shifts(self, metric: MedianMetric) -> Array:
        assert self._share_above and self.jackknife
        return np.asarray(
            self._share_above.mean_shifts[0] * spread(self._per_share, self.jackknife.slices)
        )

    def holds(self, metric: MedianMetric) -> bool:
        return self._means.holds(mae)

    def estimate(self, metric: MedianMetric) -> Estimate:
        value, (low, high) = metric.compute(self._run.side), self._limits
        bound = max(
            (abs(float(metric.compute(end) - value)) for end in self._run.limits or ()), default=0
        )
        # Too few rows, or none with an error: a median is never above twice the mean.
        blind = (self._reach >= 0.5) | (
            (self._means.means.highest(ABSOLUTE.name) == 0) & (high == 0)
        )
        if anywhere(blind):
            most = maximum(2 * self._means.estimate(mae).high, high)
            low, high = where(blind, 0.0, low), where(blind, most, high)
        estimate = Estimate(value, low, high, (self._per_share * self._standard_error) ** 2)
        return estimate.widened(bound, metric.bounds)

    def paired_noise(self, metric: MedianMetric, first: Self) -> PairedNoise | None:
        """By the paired difference of influences."""
        if first._rows is not self._rows:
            return PairedNoise(self.paired_by_cluster(metric, first, bounded=False))
        both = self._shares_above(self, first)
        return PairedNoise(self._variance(both, self._per_share, -first._per_share))
