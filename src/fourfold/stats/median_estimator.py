"""Estimates and comparisons from a regression's sorted errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fourfold.formulas.mean_metrics import mae
from fourfold.formulas.quantiles import MedianMetric, quantile
from fourfold.kernels.arrays import is_large
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.lazy import lazy
from fourfold.kernels.moments import Term
from fourfold.stats.estimator import Gap
from fourfold.stats.intervals import NAN, Estimate, Level
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.noise import widened
from fourfold.stats.rank_estimator import allowing_for_sample
from fourfold.tallies.kept_scores import JoinedScores
from fourfold.tallies.sums import Means, Sums


@arithmetic
def _beyond(xp: Any, truth: Any, pred: Any, median: Any) -> Any:
    """A half for an error above the median, and minus a half for one below it."""
    return 0.5 * xp.sign(abs(pred - truth) - median)


class MedianEstimator:
    """Woodruff's interval: limits on the share of errors below the median, read off as errors."""

    def __init__(
        self, reading: JoinedScores, model: int, means: MeanEstimator, level: Level
    ) -> None:
        self._reading, self._model, self._means, self._level = reading, model, means, level
        self._run = reading.around_median(model)
        self._side = self._run.side
        self._median = quantile(self._side, 0.5)

    def _variance(self, models: Sequence[MedianEstimator], slopes: Sequence[float]) -> float:
        """Of a weighted sum of some models' shares of errors above their medians."""
        if (rows := self._reading.sample) is None:
            return NAN
        terms = [Term(str(m._model), _beyond, rows.score(m._model), m._median) for m in models]
        sums = Sums.build(terms, rows.truth, rows.extras, is_large(rows.truth))
        variance = MeanEstimator(Means.of(sums), self._level).variance(np.array(slopes))
        if self._reading.exact or not (steepest := max(map(abs, slopes))):
            return variance
        return allowing_for_sample(variance, len(rows), self._means.rows / steepest**2)

    @lazy
    def _spread(self) -> float:
        """The standard error of the share of errors above the median."""
        plain = 0.5 / math.sqrt(self._means.rows)
        if not self._reading.clustered:
            return plain
        clustered = self._variance([self], [1.0])
        return math.sqrt(clustered if math.isnan(clustered) else max(clustered, plain**2))

    @lazy
    def _reach(self) -> float:
        """How far from a half that share can be."""
        return self._level.z * self._spread + 0.5 / self._means.rows

    @lazy
    def _ends(self) -> tuple[float, float]:
        if math.isnan(self._reach):
            return NAN, NAN
        return quantile(self._side, 0.5 - self._reach), quantile(self._side, 0.5 + self._reach)

    @property
    def _per_share(self) -> float:
        """How fast the errors grow with the share, near the median."""
        return (self._ends[1] - self._ends[0]) / (2 * min(self._reach, 0.5))

    def holds(self, metric: MedianMetric) -> bool:
        return self._means.holds(mae)

    def estimate(self, metric: MedianMetric) -> Estimate:
        side, (low, high) = self._side, self._ends
        value = metric.compute(side)
        bound = max((abs(metric.compute(end) - value) for end in self._run.limits or ()), default=0)
        # Too few rows, or none with an error: a median is never above twice the mean.
        if self._reach >= 0.5 or (side.score[-1] == 0 and not math.isnan(high)):
            low, high = 0.0, max(2 * self._means.estimate(mae).high, high)
        estimate = Estimate(value, low, high, (self._per_share * self._spread) ** 2)
        return widened(estimate, bound, metric.bounds)

    def baseline(self, metric: MedianMetric) -> float:
        return NAN

    def baseline_p_value(self, metric: MedianMetric) -> float:
        return NAN

    def gap(self, metric: MedianMetric, first: Self) -> Gap | None:
        """Against the first model, row by row. None where no rows are left to pair."""
        if self._reading.sample is None:
            return None
        return Gap(self._variance([self, first], [self._per_share, -first._per_share]))
