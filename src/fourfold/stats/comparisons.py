"""Is a model clearly better than the first model, or than doing nothing?"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fourfold.formulas.catalogue import METRICS
from fourfold.formulas.declaration import Metric, ratio
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.summing import sum_rows, total_weight
from fourfold.stats.distributions import binomial_tail, upper_tail
from fourfold.stats.intervals import Gap
from fourfold.stats.noise import row_variance
from fourfold.stats.results import Difference, known
from fourfold.stats.subject import Subject
from fourfold.tallies.kept_scores import ScoredRows


def _nearer_zero(metric: Metric, subject: Subject, first: Subject) -> int:
    """Which way the distance from 0 goes when the value rises: the sign of both values' sum."""
    assert subject.averaged
    own = subject.averaged
    total = subject.estimates[metric.name].value + first.estimates[metric.name].value
    variance = own.variance(own.slopes(metric) + own.slopes(metric, first=True))
    clear = upper_tail(abs(total), variance, own.freedom) < subject.setting.level.tail
    return -int(np.sign(total)) if clear else 0


def differences(subject: Subject, first: Subject) -> Iterator[Difference]:
    """For each metric that has an interval. A verdict needs the test and the interval to agree."""
    level = subject.setting.level
    for name, ours in subject.estimates.items():
        metric, theirs = METRICS[name], first.estimates.get(name)
        if theirs is None or (math.isnan(ours.low) and math.isnan(theirs.low)):
            continue
        value, slack = ours.value - theirs.value, ours.bound + theirs.bound
        gap = Gap(math.nan)
        if not math.isnan(value):
            # Unpaired, the noise is at most what perfectly opposed models would give.
            most = (math.sqrt(ours.variance) + math.sqrt(theirs.variance)) ** 2
            gap = subject.estimators[name].gap(metric, first.estimators[name]) or Gap(most)
        support = min(ours.support, theirs.support)
        if name == "f1" and subject.labelled:
            support = 2 * subject.labelled.effective.actual[:2].min()
        half = level.t(gap.freedom) * math.sqrt(gap.variance + 2 * ratio(1.0, support) ** 2) + slack
        p_value = gap.p_value
        if math.isnan(p_value):
            p_value = 2 * upper_tail(max(0.0, abs(value) - slack), gap.variance, gap.freedom)
        sign = 0
        if p_value < 2 * level.tail and abs(value) > half:
            rising = {"high": 1, "low": -1}.get(metric.best) or _nearer_zero(metric, subject, first)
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


@arithmetic
def _lead(xp: Any, truth: Any, pred: Any, median: Any) -> Any:
    """How much nearer the truth a prediction is than the truth's median."""
    return abs(truth - median) - abs(pred - truth)


@arithmetic
def _lead_squared(xp: Any, truth: Any, pred: Any, median: Any) -> Any:
    lead = _lead(xp, truth, pred, median)
    return lead * lead


def _lead_variance(subject: Subject, rows: ScoredRows, median: float, mean: float) -> float:
    """Of the total lead over all rows."""
    truth, pred, extras = rows.truth, rows.scores[subject.model], rows.extras
    assert pred is not None
    if extras.block is not None:
        leads = _lead(np, truth, pred, median) - mean
        return row_variance(leads.__getitem__, len(leads), extras, subject.setting.level)
    # Raw squares lose digits only where the lead is so far beyond its noise that none matter.
    total, squares = sum_rows((_lead, _lead_squared), truth, pred, mass := extras.square, median)
    return max(0.0, float(squares - mean * (2 * total - mean * total_weight(truth, mass))))


def _baseline_p_value(subject: Subject, metric: Metric) -> float | None:
    """From a test that is sharper than the interval, where there is one."""
    own, reading, labelled = subject.averaged, subject.rows.reading, subject.labelled
    if metric.name == "accuracy" and labelled and not (labelled.weighted or labelled.clustered):
        counts = labelled.counts
        return binomial_tail(counts.hits.sum(), counts.total, subject.baselines[metric.name])
    if own and (metric.loss == "squared" or metric.name == "r2"):
        lead = own.axis("offset2") - own.axis("squared")
        return upper_tail(lead @ own.means.values, own.variance(lead), own.freedom)
    if own and metric.loss == "absolute" and reading and reading.exact:
        rows, (median, median_miss) = reading.rows, subject.rows.median
        lead = median_miss - own.means["absolute"]
        variance = _lead_variance(subject, rows, median, lead)
        return upper_tail(lead, variance / own.means.sums.by_mass.mass**2, own.freedom)
    return None


def above_baseline(subject: Subject) -> set[str]:
    """The metrics on which the model's lead over its baseline is more than noise."""
    beaten, p_values = set(), {}
    for name, baseline in subject.baselines.items():
        metric, estimate = METRICS[name], subject.estimates[name]
        if math.isnan(baseline) or math.isnan(estimate.value):
            continue
        test = metric.loss or name
        if test not in p_values:
            p_values[test] = _baseline_p_value(subject, metric)
        if (p_value := p_values[test]) is not None:
            clear = p_value < subject.setting.level.tail
        else:
            clear = estimate.low > baseline if metric.best == "high" else estimate.high < baseline
        if clear:
            beaten.add(name)
    return beaten
