"""Is a model clearly better than another, or than doing nothing?

A difference's p-value, interval and verdict always agree.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from fourfold.formulas.declaration import Description, ratio
from fourfold.stats.distributions import normal_quantile, upper_tail
from fourfold.stats.estimator import Gap
from fourfold.stats.intervals import NAN, Estimate, Level
from fourfold.stats.results import Difference, known
from fourfold.stats.subject import Subject

ROUNDING = 1e-12
"""Values that differ by less than this share of their size are the same."""


def _apart(one: float, other: float) -> float:
    return 0.0 if abs(one - other) <= ROUNDING * max(abs(one), abs(other)) else one - other


def _record(
    names: tuple[str, str],
    metric: Description,
    value: float,
    reach: tuple[float, float],
    p_value: float,
    side: int,
) -> Difference:
    """`reach` runs to the limits towards and away from 0; `side` is the sign of the values' sum."""
    rising = {"high": 1, "low": -1, "zero": -side}[metric.best]
    sign = rising * np.sign(value) * (abs(value) > reach[0])
    verdict: Literal["better", "worse", "unclear"]
    verdict = "better" if sign > 0 else "worse" if sign < 0 else "unclear"
    down, up = reach if value >= 0 else reach[::-1]
    width = metric.bounds[1] - metric.bounds[0]
    low, high = map(known, np.clip([value - down, value + up], -width, width))
    if low is None or high is None:
        return Difference(*names, metric.name, known(value), None, None, None, "unclear")
    return Difference(*names, metric.name, known(value), low, high, known(p_value), verdict)


def _gap(subject: Subject, other: Subject, name: str, first: Subject | None) -> Gap:
    """Where the tallies do not pair two models, the most noise that they leave possible."""
    metric, (earlier, later) = (
        subject.setting.metrics[name],
        sorted([subject, other], key=lambda s: s.model),
    )
    if gap := later.estimators[name].gap(metric, earlier.estimators[name]):
        return gap
    both = subject.estimates[name], other.estimates[name]
    most = sum((own.high - own.low) / 2 - own.bound for own in both) / subject.setting.level.z
    if first and first is not earlier and name in first.estimates:
        by_way_of_first = sum(
            math.sqrt(_gap(own, first, name, None).variance) for own in (subject, other)
        )
        most = min(most, by_way_of_first)
    return Gap(most * most)


def _near_limit(size: float, half: float, gap: Gap, p_value: float, level: Level) -> float:
    """How far the interval reaches towards 0. Where a test sees more or less, the test decides."""
    clear = p_value < 2 * level.tail
    if clear == (size > half) or math.isnan(p_value):
        return half
    if not math.isnan(gap.kept):
        return size * (1 - max(gap.kept, ROUNDING))
    implied = size * ratio(level.z, -normal_quantile(max(p_value, 1e-300) / 2))
    return min(implied, size * (1 - ROUNDING)) if clear else max(size, min(size + half, implied))


def difference(
    subject: Subject, other: Subject, name: str, first: Subject | None = None
) -> Difference:
    """One model's metric less another's, on the same rows.

    Some tallies pair models with the `first` alone, which then bounds the noise between others.
    """
    metric, level = subject.setting.metrics[name], subject.setting.level
    ours, theirs = subject.estimates[name], other.estimates[name]
    value, slack = _apart(ours.value, theirs.value), ours.bound + theirs.bound
    gap = Gap(NAN) if math.isnan(value) else _gap(subject, other, name, first)
    support = min(ours.support, theirs.support) if math.isnan(gap.support) else gap.support
    variance = gap.variance + 2 * ratio(1.0, support) ** 2  # two more rows that differ
    size, half = abs(value), level.t(gap.freedom) * math.sqrt(variance) + slack
    p_value = gap.p_value
    if math.isnan(p_value) or size <= slack:
        p_value = 2 * upper_tail(max(0.0, size - slack), variance, gap.freedom)
    total, side = ours.value + theirs.value, 0
    if metric.best == "zero":
        noise = max(0.0, 2 * (ours.variance + theirs.variance) - gap.variance)
        side = int(np.sign(total)) if upper_tail(abs(total), noise, gap.freedom) < level.tail else 0
    near = _near_limit(size, half, gap, p_value, level)
    reach = near + max(0.0, size - near) * (1 - gap.diluted), half
    return _record((subject.name, other.name), metric, value, reach, p_value, side)


def differences(subject: Subject, first: Subject) -> Iterator[Difference]:
    """For each metric that both models have, with an interval."""
    for name, ours in subject.estimates.items():
        theirs = first.estimates.get(name)
        if theirs and not (math.isnan(ours.low) and math.isnan(theirs.low)):
            yield difference(subject, first, name)


def unpaired(
    names: tuple[str, str], metric: Description, ours: Estimate, theirs: Estimate, level: Level
) -> Difference:
    """One estimate less another from other rows. Their limits combine as in Newcombe's method."""
    value = _apart(ours.value, theirs.value)
    (our_down, our_up), (their_down, their_up) = (
        (own.value - own.low, own.high - own.value) for own in (ours, theirs)
    )
    down, up = math.hypot(our_down, their_up), math.hypot(our_up, their_down)
    reach = (down, up) if value >= 0 else (up, down)
    total = ours.value + theirs.value
    side = int(total > math.hypot(our_down, their_down)) - int(
        -total > math.hypot(our_up, their_up)
    )
    p_value = 2 * upper_tail(abs(value), (reach[0] / level.z) ** 2)
    return _record(names, metric, value, reach, p_value, side)


def beats_baseline(subject: Subject, name: str, tries: int = 1) -> bool:
    """Whether the lead over the baseline is more than noise. `tries` metrics share the level.

    An interval that clears the baseline says so. One that does not can be overruled by a test
    that pairs the rows, since a baseline worked out on them shares much of the model's noise.
    """
    metric, estimate = subject.setting.metrics[name], subject.estimates[name]
    baseline, high = subject.baselines[name], metric.best == "high"
    lead = (estimate.value - baseline) * (1 if high else -1)
    if not lead > 1e3 * ROUNDING * (abs(baseline) or 1.0):
        return False
    clears = estimate.low > baseline if high else estimate.high < baseline
    if clears and tries == 1:
        return True
    p_value = subject.estimators[name].baseline_p_value(metric)
    return clears if math.isnan(p_value) else p_value < subject.setting.level.tail / tries


def above_baseline(subject: Subject) -> set[str]:
    """The metrics on which the model beats its baseline."""
    return {name for name in subject.estimates if beats_baseline(subject, name)}
