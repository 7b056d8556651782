"""How the rows of one run differ from another's, which can explain a change in any metric."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.formulas.mean_metrics import grade
from fourfold.formulas.terms import tally_sums
from fourfold.kernels.arrays import Array
from fourfold.stats.distributions import holm, upper_tail
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.results import Aspect, Shift
from fourfold.tallies.extras import Extras, Segmented
from fourfold.tallies.runs import expit

FALSE_ALARMS = 0.01
"""Of runs on rows of one population, at most this share is said to have shifted."""
LEAST = 0.02
"""In standard deviations of one row. On huge data, any difference is beyond chance."""


class Trait(NamedTuple):
    """A mean over the rows of one run."""

    what: Aspect
    label: Label
    mean: float
    variance: float
    """Of that mean."""
    spread: float
    """The standard deviation from row to row."""


def _mean(what: Aspect, values: Array, extras: Extras, subject: ModelEvaluation) -> Trait:
    (sums,) = tally_sums(
        [grade], values, [values], Segmented.whole(extras, len(values)), compiled=False
    )
    assert sums
    own = MeanEstimator(sums, subject.setting.design, subject.setting.level)
    name = sums.names[0]
    numbers = own.means[name], own.variance(own.axis(name)), own.means.variance(name) ** 0.5
    return Trait(what, None, *map(float, numbers))


def _level_and_spread(
    names: tuple[Aspect, Aspect], values: Array, extras: Extras, subject: ModelEvaluation
) -> Iterator[Trait]:
    values = values.astype(np.float64, copy=False)
    yield (level := _mean(names[0], values, extras, subject))
    # The second term has a mean of 0. It adds the noise of the centre, which counts under skew.
    offset = values - level.mean
    lean = np.average(np.sign(offset), weights=extras.mass)
    yield _mean(names[1], abs(offset) - lean * offset, extras, subject)


def of_quantities(subject: ModelEvaluation) -> Iterator[Trait]:
    if subject.rows.scores and (rows := subject.rows.scores.sample):
        pred = rows.scores[subject.model]
        assert pred is not None
        yield from _level_and_spread(("truth", "truth spread"), rows.truth, rows.extras, subject)
        yield _mean("prediction", pred, rows.extras, subject)


def of_classes(subject: ClassifierEvaluation) -> Iterator[Trait]:
    own, setting = subject.per_label, subject.setting
    shares = own.proportions(lambda c: (c.actual, c.total + 0 * c.actual))
    values, variances = np.asarray(shares.value), np.asarray(shares.variance)
    for at, label in enumerate(setting.classes):
        if setting.positive in (None, label):
            share = float(values[at])
            yield Trait("share", label, share, float(variances[at]), (share * (1 - share)) ** 0.5)
    rows = subject.rows.scores.sample if subject.ranked and subject.rows.scores else None
    if rows and (score := rows.scores[subject.model]) is not None:
        if setting.positive is not None and score.ndim > 1:
            score = score[:, setting.columns.index(setting.positive)]
        names: tuple[Aspect, Aspect] = "score", "score spread"
        if score.ndim > 1:
            score, names = score.max(axis=1), ("top score", "top score spread")
        chances = expit(score) if subject.output.logits else score
        yield from _level_and_spread(names, chances, rows.extras, subject)


def shifts(names: Sequence[str], traits: Sequence[Sequence[Trait]]) -> list[Shift]:
    """Each later run against the first. A class that a run lacks has a share of 0 there."""
    first, found, sizable = {own[:2]: own for own in traits[0]}, list[Shift](), list[bool]()
    for name, later in zip(names[1:], traits[1:], strict=True):
        ours = {own[:2]: own for own in later}
        for key in {**first, **ours}:
            if key[0] != "share" and not (key in first and key in ours):
                continue
            before, after = (run.get(key, Trait(*key, 0.0, 0.0, 0.0)) for run in (first, ours))
            change = abs(after.mean - before.mean)
            p_value = 2 * float(upper_tail(change, before.variance + after.variance))
            p_value = 1.0 if np.isnan(p_value) else p_value
            found.append(Shift(name, names[0], *key, before.mean, after.mean, p_value, False))
            sizable.append(
                change > LEAST * max(before.spread, after.spread, 1e-9 * abs(after.mean))
            )
    rejected = set(holm([shift.p_value for shift in found], FALSE_ALARMS))
    return [s._replace(clear=at in rejected and sizable[at]) for at, s in enumerate(found)]
