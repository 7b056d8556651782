"""How the rows of one run differ from another's, which can explain a change in any metric."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.findings import Finding
from fourfold.formulas.mean_metrics import grade
from fourfold.formulas.terms import tally_sums
from fourfold.kernels.arrays import Array
from fourfold.stats.distributions import holm, upper_tail
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.results import Aspect, Shift
from fourfold.tallies.extras import Extras, Segmented
from fourfold.tallies.runs import expit
from fourfold.wording import number, percent, shown

FALSE_ALARMS = 0.01
"""Of runs on rows of one population, at most this share is said to have shifted."""
LEAST = 0.02
"""In standard deviations of one row. On huge data, any difference is beyond chance."""
_NAMED = 3
ASPECTS: dict[Aspect, tuple[str, str]] = {
    "share": ("class shares", "the share of class"),
    "score": ("scores", "the mean score"),
    "score spread": ("scores", "the spread of the scores"),
    "top score": ("scores", "the mean of the highest score"),
    "top score spread": ("scores", "the spread of the highest score"),
    "truth": ("true values", "the mean true value"),
    "truth spread": ("true values", "the spread of the true values"),
    "prediction": ("predictions", "the mean prediction"),
}
"""What each is an aspect of, and its own name."""


@dataclass(frozen=True)
class Shifted(Finding):
    code = "shifted"
    shifts: Sequence[Shift]

    def message(self) -> str:
        changes = [
            f"{ASPECTS[what][1]} {shown(label)} from {percent(before)} to {percent(after)}"
            if what == "share"
            else f"{ASPECTS[what][1]} from {number(before, 3)} to {number(after, 3)}"
            for _, _, what, label, before, after, *_ in self.shifts[:_NAMED]
        ]
        more = f"; and {len(self.shifts) - _NAMED:,} more" * (len(self.shifts) > _NAMED)
        since = f"since {shown(self.shifts[0].against)}: {'; '.join(changes)}{more}"
        if all(ASPECTS[shift.what][0] in ("scores", "predictions") for shift in self.shifts):
            return (
                f"The truth shows no clear change, but the outputs have moved {since}. If the "
                "model is the same, check its inputs."
            )
        return (
            f"The rows have shifted {since}. That alone can move a metric, so check the data "
            "before you credit or blame the model."
        )


class Trait(NamedTuple):
    """A mean over the rows of one run."""

    what: Aspect
    label: Label
    mean: float
    variance: float
    """Of that mean."""
    spread: float
    """The standard deviation from row to row."""


def _mean(what: Aspect, values: Array, extras: Extras, model: ModelEvaluation) -> Trait:
    (sums,) = tally_sums(
        [grade], values, [values], Segmented.whole(extras, len(values)), compiled=False
    )
    assert sums
    estimator = MeanEstimator(sums, model.setting.design, model.setting.level)
    name, means = sums.names[0], estimator.means
    numbers = means[name], estimator.variance(estimator.axis(name)), means.variance(name) ** 0.5
    return Trait(what, None, *map(float, numbers))


def _level_and_spread(
    names: tuple[Aspect, Aspect], values: Array, extras: Extras, model: ModelEvaluation
) -> Iterator[Trait]:
    values = values.astype(np.float64, copy=False)
    yield (level := _mean(names[0], values, extras, model))
    # The second term has a mean of 0. It adds the noise of the centre, which counts under skew.
    offset = values - level.mean
    lean = np.average(np.sign(offset), weights=extras.weight_sum)
    yield _mean(names[1], abs(offset) - lean * offset, extras, model)


def of_quantities(model: ModelEvaluation) -> Iterator[Trait]:
    if model.rows.scores and (rows := model.rows.scores.sample):
        pred = rows.scores[model.model]
        assert pred is not None
        yield from _level_and_spread(("truth", "truth spread"), rows.truth, rows.extras, model)
        yield _mean("prediction", pred, rows.extras, model)


def of_classes(model: ClassifierEvaluation) -> Iterator[Trait]:
    setting = model.setting
    shares = model.per_label.proportions(lambda c: (c.actual, c.total + 0 * c.actual))
    values, variances = np.asarray(shares.value), np.asarray(shares.variance)
    for at, label in enumerate(setting.classes):
        if setting.positive in (None, label):
            share = float(values[at])
            yield Trait("share", label, share, float(variances[at]), (share * (1 - share)) ** 0.5)
    rows = model.rows.scores.sample if model.ranked and model.rows.scores else None
    if rows and (score := rows.scores[model.model]) is not None:
        if setting.positive is not None and score.ndim > 1:
            score = score[:, setting.columns.index(setting.positive)]
        names: tuple[Aspect, Aspect] = "score", "score spread"
        if score.ndim > 1:
            score, names = score.max(axis=1), ("top score", "top score spread")
        probabilities = expit(score) if model.output.logits else score
        yield from _level_and_spread(names, probabilities, rows.extras, model)


def shifts(names: Sequence[str], traits: Sequence[Sequence[Trait]]) -> list[Shift]:
    """Each later run against the first. A class that a run lacks has a share of 0 there."""
    first, tested, sizable = {trait[:2]: trait for trait in traits[0]}, list[Shift](), list[bool]()
    for name, later in zip(names[1:], traits[1:], strict=True):
        ours = {trait[:2]: trait for trait in later}
        for key in {**first, **ours}:
            if key[0] != "share" and not (key in first and key in ours):
                continue
            before, after = (run.get(key, Trait(*key, 0.0, 0.0, 0.0)) for run in (first, ours))
            change = abs(after.mean - before.mean)
            p_value = 2 * float(upper_tail(change, before.variance + after.variance))
            p_value = 1.0 if np.isnan(p_value) else p_value
            tested.append(Shift(name, names[0], *key, before.mean, after.mean, p_value, False))
            sizable.append(
                change > LEAST * max(before.spread, after.spread, 1e-9 * abs(after.mean))
            )
    rejected = set(holm([shift.p_value for shift in tested], FALSE_ALARMS))
    return [s._replace(clear=at in rejected and sizable[at]) for at, s in enumerate(tested)]
