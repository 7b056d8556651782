"""Where a model does clearly worse than on the other rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from fourfold.facts import Fact, fact
from fourfold.formulas.declaration import ratio
from fourfold.formulas.label_metrics import CountMetric
from fourfold.stats.distributions import fisher_tail, holm, upper_tail
from fourfold.stats.intervals import Estimate
from fourfold.stats.subject import Classifier, Forecaster, Subject
from fourfold.tallies.slice_key import Slice

FALSE_ALARMS = 0.05
"""At most this share of reports on an even-handed model name a weak slice."""
FEWEST_ROWS = 10
"""Below this, the mean loss of a slice or of the rest is not tested."""
LEAST_EXCESS = 1.1
"""On huge data any difference is significant; one under a tenth is not worth a finding."""

Fault = Literal["errors", "misses", "alarms", "size"]
_FAULTS: dict[str, Fault] = {"accuracy": "errors", "recall": "misses", "specificity": "alarms"}
_NAMED = 3


class Trial(NamedTuple):
    """One measure of error, on a slice against all other rows."""

    model: str
    slice: Slice
    rows: int
    fault: Fault
    inside: float
    outside: float
    p_value: float
    rare_shares: tuple[float, float] | None = None
    """Of two classes, the share of the rarer one inside and outside the slice."""


def _worth(estimate: Estimate) -> float:
    """The independent, equally weighted rows that a proportion's variance amounts to."""
    share, pad = estimate.value, 2 / estimate.support
    return float(
        min(estimate.support, (share * (1 - share) + pad) / (estimate.variance + pad**2 / 2))
    )


def rate_trials(part: Classifier, whole: Classifier) -> Iterator[Trial]:
    if part.labelled is None:
        return
    exact = not (part.tallied.weighted or part.tallied.clustered)
    for name, fault in _FAULTS.items():
        ours, overall = part.estimates.get(name), whole.estimates.get(name)
        if not (ours and overall) or math.isnan(ours.variance):
            continue
        metric = part.setting.metrics[name]
        assert isinstance(metric, CountMetric) and metric.share
        share = metric.share
        (right, mass), (all_right, all_mass) = (
            share(part.tallied.counts),
            share(whole.tallied.counts),
        )
        if mass >= all_mass * (1 - 1e-12):
            continue
        inside, outside = 1 - right / mass, 1 - (all_right - right) / (all_mass - mass)
        rows, others = mass, all_mass - mass
        if not exact:
            kept = _worth(overall) / overall.support
            rows = min(_worth(ours), kept * ours.support)
            others = kept * overall.support * (1 - mass / all_mass)
        rows, others = round(rows), round(others)
        bad = round(inside * rows) if exact else math.floor(inside * rows + 1e-9)
        p_value = fisher_tail(bad, rows, bad + round(outside * others), rows + others)
        yield Trial(*_where(part), fault, inside, outside, p_value, _rare_shares(part, whole))


def loss_trials(part: Forecaster, whole: Forecaster) -> Iterator[Trial]:
    """Welch's test on the absolute error."""
    rows, others = part.averaged.rows, whole.averaged.rows - part.averaged.rows
    share = part.averaged.means.sums.by_mass.mass / whole.averaged.means.sums.by_mass.mass
    ours, overall = part.estimates["mae"], whole.estimates["mae"]
    if min(part.rows.summary.rows, whole.rows.summary.rows - part.rows.summary.rows) < FEWEST_ROWS:
        return
    if share > 1 - 1e-9:  # the rest weighs nothing
        return
    outside = (overall.value - share * ours.value) / (1 - share)
    # A small, calm rest would understate its own noise, so it gets at least the overall spread.
    noise = (overall.variance - share**2 * ours.variance) / (1 - share) ** 2
    noise = max(noise, overall.variance / (1 - share))
    variance, freedoms = ours.variance + noise, (max(rows - 1, 1), max(others - 1, 1))
    freedom = ratio(variance**2, ours.variance**2 / freedoms[0] + noise**2 / freedoms[1])
    p_value = upper_tail(ours.value - outside, variance, freedom)
    if not math.isnan(p_value):
        yield Trial(*_where(part), "size", ours.value, outside, p_value)


def _rare_shares(part: Classifier, whole: Classifier) -> tuple[float, float] | None:
    if part.setting.positive is None:
        return None
    ours, overall = part.tallied.counts, whole.tallied.counts
    rare = overall.actual[:2].argmin()
    outside = ratio(overall.actual[rare] - ours.actual[rare], overall.total - ours.total)
    return ours.actual[rare] / ours.total, outside


def _where(part: Subject) -> tuple[str, Slice, int]:
    return part.name, part.rows.key, part.rows.summary.rows


def weak(tried: Sequence[Trial]) -> list[Trial]:
    """The trials that stand after allowing for how many there were, the surest first."""
    rejected = [tried[at] for at in holm([trial.p_value for trial in tried], FALSE_ALARMS)]
    return [trial for trial in rejected if trial.inside >= LEAST_EXCESS * trial.outside]


def weakest(weak: Sequence[Trial]) -> Iterator[Fact]:
    """The surest few of one model; the table of slices marks them all."""
    surest = list({trial.slice: trial for trial in reversed(weak)}.values())
    surest.sort(key=lambda trial: trial.p_value)
    for position, trial in enumerate(surest[:_NAMED], 1):
        # An error rate also rises with the share of the harder class, which is not the model's.
        alone = {other.fault for other in weak if other.slice == trial.slice} == {"errors"}
        inside, outside = trial.rare_shares or (0, 0)
        more = len(surest) - _NAMED if position == _NAMED else 0
        yield fact("weak-slice", trial=trial, harder=alone and inside > 1.25 * outside, more=more)
