"""Is a model clearly better than another, or than doing nothing?

A difference's p-value, interval and verdict always agree.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from fourfold.findings import SURE
from fourfold.formulas.declaration import Description, ratio
from fourfold.kernels.segments import Number, anywhere, clip, magnitude, maximum, minimum, where
from fourfold.stats.distributions import normal_quantile, upper_tail
from fourfold.stats.estimator import PairedNoise
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import NAN, ConfidenceLevel, Estimate
from fourfold.stats.results import Difference, Measure, Standing, Verdict, known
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
    size_p_value: Number
    """For a two-sided metric: that the two are as far from its ideal. Otherwise NaN."""

    def record(self, model: str, against: str, metric: str, key: Slice | None = None) -> Difference:
        """Of one slice."""
        value, low, high, p_value = map(known, self[:4])
        if low is None or high is None:
            return Difference(model, against, metric, value, None, None, None, "unclear", key)
        of_size = known(self.size_p_value)
        neither: Verdict = "unclear" if of_size is None or low <= 0 <= high else "different"
        verdict: Verdict = "better" if self.sign > 0 else "worse" if self.sign < 0 else neither
        return Difference(model, against, metric, value, low, high, p_value, verdict, key, of_size)


def is_level(one: float, other: float) -> bool:
    """Equal but for rounding: 4/5 computed in floats must not fail ">=0.8"."""
    return abs(one - other) <= ROUNDING * abs(other)


def badness(about: Description, value: float | None) -> float:
    """A value on a scale where less is better."""
    if value is None:
        return math.nan
    if about.two_sided:
        return abs(value - about.ideal)
    return -value if about.best == "high" else value


def lead(about: Description, row: Measure) -> float:
    """How far a value is on the better side of its baseline, beyond rounding."""
    ours, theirs = badness(about, row.value), badness(about, row.baseline)
    return (
        0.0
        if abs(ours - theirs) <= 1e-9 * max(abs(theirs), about.bounds[1] == 1)
        else theirs - ours
    )


def _apart(one: Number, other: Number) -> Number:
    return where(
        magnitude(one - other) <= ROUNDING * maximum(magnitude(one), magnitude(other)),
        0.0,
        one - other,
    )


def _comparison(
    metric: Description,
    value: Number,
    reach: tuple[Number, Number],
    p_value: Number,
    total: tuple[Number, Number],
    level: ConfidenceLevel,
) -> Comparison:
    """`reach` runs towards and away from 0; `total` is the values' summed excess over the ideal.

    One value is nearer to the ideal than another only if neither that nor their difference is 0,
    so `total` comes with its p-value.
    """
    side = np.sign(total[0]) * (total[1] < 2 * level.tail)
    rising = {"high": 1, "low": -1}.get(metric.best, -side)
    down, up = where(value >= 0, *reach), where(value >= 0, *reach[::-1])
    width = metric.bounds[1] - metric.bounds[0]
    low, high = clip(value - down, -width, width), clip(value + up, -width, width)
    sign = rising * np.sign(value) * (magnitude(value) > reach[0])
    return Comparison(value, low, high, p_value, sign, np.maximum(p_value, total[1]))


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
    total, total_p_value = ours.value + theirs.value - 2 * metric.ideal, cast(Number, NAN)
    if metric.two_sided:
        both = maximum(2 * (ours.variance + theirs.variance) - noise.variance, 0.0)
        total_p_value = 2 * upper_tail(magnitude(total), both, noise.freedom)
    near = _near_limit(size, half, noise, p_value, level)
    reach = near + maximum(size - near, 0.0) * (1 - noise.diluted), half
    # A clustered variance has been enlarged to Student's t.
    if clustered := borrowed or noise.jackknife or one.jackknife:
        score = (
            -normal_quantile(maximum(p_value, 1e-300) / 2) * level.t(clustered.freedom) / level.z
        )
        p_value = 2 * upper_tail(score, 1.0, clustered.freedom)
    return _comparison(metric, value, reach, p_value, (total, total_p_value), level)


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

    def p_value(estimate: Number, near: Number) -> Number:
        return 2 * upper_tail(magnitude(estimate), (near / level.z) ** 2)

    near = where(total >= 0, np.hypot(our_down, their_down), np.hypot(our_up, their_up))
    of_total = p_value(total, near) if metric.two_sided else value * NAN
    return _comparison(metric, value, reach, p_value(value, reach[0]), (total, of_total), level)


def simultaneous(gap: Difference, tests: int, level: ConfidenceLevel) -> Difference:
    """With the p-value, interval and verdict that hold among so many, by Bonferroni's method."""
    if gap.value is None or gap.low is None or gap.high is None or gap.p_value is None:
        return gap
    wider, p_value = -normal_quantile(level.tail / tests) / level.z, min(1.0, tests * gap.p_value)
    low, high = (gap.value + wider * (end - gap.value) for end in (gap.low, gap.high))
    if p_value < 2 * level.tail and not low <= 0 <= high:
        return gap._replace(low=low, high=high, p_value=p_value)
    p_value = max(p_value, 2 * level.tail)
    return gap._replace(low=min(low, 0.0), high=max(high, 0.0), p_value=p_value, verdict="unclear")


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
    ahead = (estimate.value - baseline) * (1 if high else -1)
    if not ahead > 1e3 * ROUNDING * (magnitude(baseline) or 1.0):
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


def standing(evaluation: ModelEvaluation, proofs: Sequence[Sequence[str]]) -> Standing | None:
    """Whether a model is of any use: of each group of metrics, it must beat a baseline on one.

    None if it has no baseline to beat.
    """
    measures, passed = evaluation.measures, None
    for group in proofs:
        rows = [measures[name] for name in group if name in measures]
        rows = [row for row in rows if row.baseline is not None or row.value is None]
        won = [row for row in rows if row.metric in evaluation.beaten]
        won = [
            row
            for row in won
            if len(rows) == 1 or beats_baseline(evaluation, row.metric, len(rows))
        ]
        if rows and not won:
            ahead = [row for row in rows if row.is_ahead(evaluation.setting.metrics[row.metric])]
            return Standing((ahead or rows)[0], False)
        passed = passed or next((Standing(row, True) for row in won), None)
    return passed
