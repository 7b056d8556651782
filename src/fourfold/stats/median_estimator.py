"""Estimates and comparisons from a regression's sorted errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourfold.formulas import losses
from fourfold.formulas.catalogue import METRICS
from fourfold.formulas.declaration import Metric
from fourfold.formulas.quantiles import quantile
from fourfold.kernels.arrays import is_large
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.moments import Term
from fourfold.kernels.summing import sum_rows
from fourfold.stats.intervals import NAN, Estimate, Gap, Level
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.noise import widened
from fourfold.tallies.kept_scores import TRUTH, JoinedScores
from fourfold.tallies.sums import Means, Sums


def around_median(reading: JoinedScores) -> tuple[float, float]:
    """The truth's median, and the truth's mean distance from it."""
    side = reading.around_median(TRUTH)[0]
    median = quantile(side, 0.5)
    truth, mass = (
        (reading.rows.truth, reading.rows.extras.mass) if reading.exact else (side.score, side.mass)
    )
    (distance,) = sum_rows((losses.offset_size,), truth, truth, mass, median)
    return median, float(distance / side.total)


@arithmetic
def _beyond(xp: Any, truth: Any, pred: Any, median: Any) -> Any:
    """A half for an error above the median, and minus a half for one below it."""
    return (0.5 * xp.sign(abs(pred - truth) - median),)


class MedianEstimator:
    """Woodruff's interval: limits on the share of errors below the median, read off as errors."""

    def __init__(
        self, reading: JoinedScores, model: int, means: MeanEstimator, level: Level
    ) -> None:
        self._reading, self._model, self._means, self._level = reading, model, means, level
        self._side, self._slack = reading.around_median(model)
        self._median = quantile(self._side, 0.5)
        self._per_share = NAN

    def _variance(self, models: Sequence[MedianEstimator], slopes: Sequence[float]) -> float:
        """Of a weighted sum of some models' shares of errors above their medians."""
        rows = self._reading.rows
        terms = [Term((str(m._model),), _beyond, rows.scores[m._model], m._median) for m in models]
        sums = Sums.build(terms, rows.truth, rows.extras, is_large(rows.truth))
        return MeanEstimator(Means.of(sums), self._level).variance(np.array(slopes))

    def estimate(self, metric: Metric) -> Estimate:
        side, rows = self._side, self._means.rows
        value, slack = float(metric.compute(side)), self._slack and self._slack / side.total
        bound = slack and max(abs(quantile(side, 0.5 + s * slack) - value) for s in (-1, 1))
        spread = 0.5 / math.sqrt(rows)
        if self._reading.clustered:
            if not self._reading.exact:
                return Estimate(value, bound=bound)
            clustered = self._variance([self], [1.0])
            spread = math.sqrt(clustered if math.isnan(clustered) else max(clustered, spread**2))
        reach = self._level.z * spread + 0.5 / rows
        if math.isnan(reach):
            return Estimate(value)
        low, high = (quantile(side, 0.5 + sign * reach) for sign in (-1, 1))
        self._per_share = (high - low) / (2 * min(reach, 0.5))
        # Too few rows, or none with an error: a median is never above twice the mean.
        if reach >= 0.5 or side.score[-1] == 0:
            low, high = 0.0, max(2 * self._means.estimate(METRICS["mae"]).high, high)
        estimate = Estimate(value, low, high, (self._per_share * spread) ** 2)
        return widened(estimate, bound, metric.bounds)

    def baseline(self, metric: Metric) -> float:
        return NAN

    def gap(self, metric: Metric, first: MedianEstimator) -> Gap | None:
        """Against the first model, row by row. None once rows can no longer be paired."""
        if not self._reading.exact:
            return None
        return Gap(self._variance([self, first], [self._per_share, -first._per_share]))
