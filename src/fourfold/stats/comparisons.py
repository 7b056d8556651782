"""Is a model clearly better than another, or than doing nothing?

A difference's p-value, interval and verdict always agree.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np

from fourfold.findings import SURE
from fourfold.formulas.declaration import Description, ratio
from fourfold.kernels.segments import Number, anywhere, clip, magnitude, maximum, minimum, where
from fourfold.stats.distributions import normal_quantile, upper_tail
from fourfold.stats.estimator import PairedNoise
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import NAN, ConfidenceLevel, Estimate
from fourfold.stats.results import Difference, Verdict, known
from fourfold.stats.variance import DesignEffect
from fourfold.tallies.slice_key import Slice

ROUNDING = 1e-12
"""Values that differ by less than this share of their size are the same."""


class Comparison(NamedTuple):
    """One estimate less another, in each slice. NaN stands for what is undefined."""

    value: Number
    low: Number
    high: Number
    p_value: Number
    sign: Number
    """1 where the one is clearly better, -1 where it is clearly worse, and else 0."""

    def record(self, model: str, against: str, metric: str, key: Slice | None = None) -> Difference:
        """Of one slice."""
        value, low, high, p_value = map(known, self[:4])
        if low is None or high is None:
            return Difference(model, against, metric, value, None, None, None, "unclear", key)
        verdict: Verdict = "better" if self.sign > 0 else "worse" if self.sign < 0 else "unclear"
        return Difference(model, against, metric, value, low, high, p_value, verdict, key)


def _apart(one: Number, other: Number) -> Number:
    return where(
        magnitude(one - other) <= ROUNDING * maximum(magnitude(one), magnitude(other)),
        0.0,
        one - other,
    )


def _comparison(
    metric: Description, value: Number, reach: tuple[Number, Number], p_value: Number, side: Number
) -> Comparison:
    """`reach` runs towards and away from 0; the values' mean lies on a `side` of the ideal."""
    rising = {"high": 1, "low": -1}.get(metric.best, -side)
    down, up = where(value >= 0, *reach), where(value >= 0, *reach[::-1])
    width = metric.bounds[1] - metric.bounds[0]
    low, high = clip(value - down, -width, width), clip(value + up, -width, width)
    return Comparison(
        value, low, high, p_value, rising * np.sign(value) * (magnitude(value) > reach[0])
    )


def _noise(
    one: ModelEvaluation, other: ModelEvaluation, name: str, first: ModelEvaluation | None
) -> PairedNoise:
    """Where the tallies do not pair two models, the most noise that they leave possible."""
    earlier, later = sorted([other, one], key=lambda evaluation: evaluation.model)
    metric = one.setting.metrics[name]
    noise = later.estimators[name].paired_noise(metric, earlier.estimators[name])
    if noise and anywhere(noise.variance == noise.variance):
        return noise
    both = one.estimates[name], other.estimates[name]
    most = sum((e.high - e.low) / 2 - e.bound for e in both) / one.setting.level.z
    if first and first is not earlier and name in first.estimates:
        through_first = (_noise(model, first, name, None).variance ** 0.5 for model in (one, other))
        most = minimum(most, sum(through_first))
    return PairedNoise(most * most)


def _near_limit(
    size: Number, half: Number, noise: PairedNoise, p_value: Number, level: ConfidenceLevel
) -> Number:
    """How far the interval reaches towards 0. Where a test sees more or less, the test decides."""
    clear = p_value < 2 * level.tail
    if not anywhere(differ := (clear != (size > half)) & (p_value == p_value)):
        return half
    implied = size * ratio(level.z, -normal_quantile(maximum(p_value, 1e-300) / 2))
    implied = where(
        clear, minimum(implied, size * (1 - ROUNDING)), maximum(size, np.fmin(size + half, implied))
    )
    robust = size * (1 - maximum(noise.sure_share, ROUNDING))
    return where(differ, where(robust == robust, robust, implied), half)


def paired(
    one: ModelEvaluation,
    other: ModelEvaluation,
    name: str,
    first: ModelEvaluation | None = None,
    borrowed: DesignEffect | None = None,
) -> Comparison:
    """One model's metric less another's, on the same rows or in the same clusters.

    Some tallies pair models with the `first` alone, which then bounds the noise between others.
    Rows that are taken as independent may have `borrowed` the design effect of others.
    """
    metric, level = one.setting.metrics[name], one.setting.level
    ours, theirs = one.estimates[name], other.estimates[name]
    value, slack = _apart(ours.value, theirs.value), ours.bound + theirs.bound
    noise = _noise(one, other, name, first) if anywhere(value == value) else PairedNoise(NAN)
    if borrowed:
        noise = noise._replace(variance=noise.variance * borrowed.effect, p_value=NAN)
    support = where(
        noise.support == noise.support, noise.support, minimum(ours.support, theirs.support)
    )
    variance = noise.variance + 2 * ratio(1.0, support) ** 2  # two more rows that differ
    size, half = magnitude(value), level.t(noise.freedom) * variance**0.5 + slack
    p_value = noise.p_value
    if anywhere(untested := (p_value != p_value) | (size <= slack)):
        by_variance = 2 * upper_tail(maximum(size - slack, 0.0), variance, noise.freedom)
        p_value = where(untested, by_variance, p_value)
    total, side = ours.value + theirs.value - 2 * metric.ideal, cast(Number, 0.0)
    if metric.two_sided:
        both = maximum(2 * (ours.variance + theirs.variance) - noise.variance, 0.0)
        side = np.sign(total) * (upper_tail(magnitude(total), both, noise.freedom) < level.tail)
    near = _near_limit(size, half, noise, p_value, level)
    reach = near + maximum(size - near, 0.0) * (1 - noise.diluted), half
    if (
        clustered := borrowed or noise.jackknife or one.jackknife
    ):  # such a variance has been enlarged to Student's t
        score = (
            -normal_quantile(maximum(p_value, 1e-300) / 2) * level.t(clustered.freedom) / level.z
        )
        p_value = 2 * upper_tail(score, 1.0, clustered.freedom)
    return _comparison(metric, value, reach, p_value, side)


def unpaired(
    metric: Description, ours: Estimate, theirs: Estimate, level: ConfidenceLevel
) -> Comparison:
    """One estimate less another from other rows. Their limits combine as in Newcombe's method."""
    value, total = _apart(ours.value, theirs.value), ours.value + theirs.value - 2 * metric.ideal
    (our_down, our_up), (their_down, their_up) = (
        (e.value - e.low, e.high - e.value) for e in (ours, theirs)
    )
    down, up = np.hypot(our_down, their_up), np.hypot(our_up, their_down)
    reach = where(value >= 0, down, up), where(value >= 0, up, down)
    side = 1.0 * (total > np.hypot(our_down, their_down)) - (-total > np.hypot(our_up, their_up))
    return _comparison(
        metric, value, reach, 2 * upper_tail(magnitude(value), (reach[0] / level.z) ** 2), side
    )


def comparable(one: Mapping[str, Estimate], other: Mapping[str, Estimate]) -> list[str]:
    """The metrics that two models both have, with an interval."""
    shared = ((name, ours, other[name]) for name, ours in one.items() if name in other)
    return [name for name, a, b in shared if anywhere((a.low == a.low) | (b.low == b.low))]


def beats_baseline(evaluation: ModelEvaluation, name: str, tries: int = 1) -> bool:
    """Whether the lead over the baseline is more than noise. `tries` metrics share the level.

    An interval that clears the baseline says so. One that does not can be overruled by a test
    that pairs the rows, since a baseline worked out on them shares much of the model's noise.
    """
    metric, estimate = evaluation.setting.metrics[name], evaluation.estimates[name]
    baseline, high = evaluation.baselines[name], metric.best == "high"
    lead = (estimate.value - baseline) * (1 if high else -1)
    if not lead > 1e3 * ROUNDING * (magnitude(baseline) or 1.0):
        return False
    clears = estimate.low > baseline if high else estimate.high < baseline
    if clears and tries == 1:
        return True
    p_value = evaluation.estimators[name].baseline_p_value(metric)
    return bool(clears if math.isnan(p_value) else p_value < evaluation.setting.level.tail / tries)


def is_inverted(evaluation: ModelEvaluation) -> bool:
    """Whether ROC AUC is under 0.5 beyond doubt, since one useless model in forty looks so."""
    auc = evaluation.estimates.get("roc_auc")
    return bool(auc and auc.high < 0.5 and upper_tail(0.5 - auc.value, auc.variance) < SURE)


def above_baseline(evaluation: ModelEvaluation) -> set[str]:
    """The metrics on which the model beats its baseline."""
    return {name for name in evaluation.estimates if beats_baseline(evaluation, name)}
