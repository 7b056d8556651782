"""Is a model clearly better than the first model, or than doing nothing?"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.stats.distributions import upper_tail
from fourfold.stats.estimator import Gap
from fourfold.stats.results import Difference, known
from fourfold.stats.subject import Subject


def differences(subject: Subject, first: Subject) -> Iterator[Difference]:
    """For each metric that has an interval. A verdict needs the test and the interval to agree."""
    level = subject.setting.level
    for name, ours in subject.estimates.items():
        metric, theirs = subject.setting.metrics[name], first.estimates.get(name)
        if theirs is None or (math.isnan(ours.low) and math.isnan(theirs.low)):
            continue
        value, slack = ours.value - theirs.value, ours.bound + theirs.bound
        gap = Gap(math.nan)
        if not math.isnan(value):
            # Unpaired, the noise is at most what perfectly opposed models would give.
            most = (math.sqrt(ours.variance) + math.sqrt(theirs.variance)) ** 2
            gap = subject.estimators[name].gap(metric, first.estimators[name]) or Gap(most)
        support = min(ours.support, theirs.support) if math.isnan(gap.support) else gap.support
        half = level.t(gap.freedom) * math.sqrt(gap.variance + 2 * ratio(1.0, support) ** 2) + slack
        p_value = gap.p_value
        if math.isnan(p_value):
            p_value = 2 * upper_tail(max(0.0, abs(value) - slack), gap.variance, gap.freedom)
        sign = 0
        if p_value < 2 * level.tail and abs(value) > half:
            rising = {"high": 1, "low": -1, "zero": -gap.side}[metric.best]
            sign = rising if value > 0 else -rising
        reach = metric.bounds[1] - metric.bounds[0]
        low, high = np.clip([value - half, value + half], -reach, reach)
        yield Difference(
            subject.name,
            first.name,
            name,
            *(known(value), known(low), known(high), known(p_value)),
            "better" if sign > 0 else "worse" if sign < 0 else "unclear",
        )


def beats_baseline(subject: Subject, name: str, tries: int = 1) -> bool:
    """Whether the lead over the baseline is more than noise. `tries` metrics share the level."""
    metric, estimate = subject.setting.metrics[name], subject.estimates[name]
    baseline = subject.baselines[name]
    if math.isnan(baseline) or math.isnan(estimate.value):
        return False
    p_value = subject.estimators[name].baseline_p_value(metric)
    if not math.isnan(p_value):
        return p_value < subject.setting.level.tail / tries
    return estimate.low > baseline if metric.best == "high" else estimate.high < baseline


def above_baseline(subject: Subject) -> set[str]:
    """The metrics on which the model beats its baseline."""
    return {name for name in subject.estimates if beats_baseline(subject, name)}
