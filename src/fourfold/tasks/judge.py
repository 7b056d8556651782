"""A judge that people have checked on a few rows: prediction-powered inference."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fourfold.errors import InputError, listed, option
from fourfold.findings import Finding
from fourfold.formulas.declaration import ANY_NUMBER, Description, ratio
from fourfold.formulas.grade_metrics import mean_loss
from fourfold.formulas.mean_metrics import grade
from fourfold.formulas.terms import GRADE, MeanMetric, PerRow
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, magnitude, maximum, where
from fourfold.slices.faults import SliceTests
from fourfold.stats.comparisons import unpaired
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import Estimate
from fourfold.stats.results import Fault
from fourfold.tallies.state import State
from fourfold.tallies.sums import Means
from fourfold.wording import amount, measured, number, percent, plural, shown

FEWEST_CHECKED, FEWEST_IN_SLICE, FEWEST_CLUSTERS = 20, 10, 10
JUDGE, HUMAN = PerRow("checked judge"), PerRow("checked human")
CHECKED = PerRow("checked", worst=lambda means, _: _covariance(means, HUMAN, HUMAN) ** 0.5)
"""All are 0 on unchecked rows. One more checked row may be off by people's standard deviation."""


def checked_values(judge: Array, human: Array) -> dict[str, Array]:
    """What is tallied of each row. `human` is NaN where nobody checked."""
    checked = 1.0 * ~np.isnan(human)
    values = judge, checked, checked * judge, np.nan_to_num(human)
    return dict(zip((v.name for v in (GRADE, CHECKED, JUDGE, HUMAN)), values, strict=True))


def _covariance(means: Means, one: PerRow, other: PerRow) -> Number:
    """On the checked rows, and 0 if it is only rounding. No variation of the means moves it."""
    moments = means.described.by_weight
    a, b, checked = (means.places[value.name] for value in (one, other, CHECKED))
    apart, share = moments.mean[a] * moments.mean[b], moments.mean[checked]
    product = ratio(moments.products[a, b] / moments.weight_sum + apart, share)
    covariance = product - ratio(apart, share * share)
    return where(magnitude(covariance) > 1e-12 * magnitude(product), covariance, 0.0)


def _corrected_mean(means: Means) -> Number:
    """People's mean, plus what the judge sees in all rows and not in the checked ones.

    The judge's weight is the slope of people's grades on its own, which makes the variance least
    (PPI++, Angelopoulos and others, 2023). A judge that tells nothing has none, and one
    that happens to vary little on the checked rows has less, lest one or two of them decide.
    """
    spread = maximum(_covariance(means, JUDGE, JUDGE), means.variance(GRADE.name) / 2)
    slope = ratio(_covariance(means, JUDGE, HUMAN), spread)
    human, judge = (ratio(means[value.name], means[CHECKED.name]) for value in (HUMAN, JUDGE))
    mean = human + np.fmax(slope, 0) * (means[GRADE.name] - judge)
    return where(means.effective_among(CHECKED.name) > FEWEST_IN_SLICE - 0.5, mean, math.nan)


def corrected(mean: MeanMetric) -> MeanMetric:
    """A mean of the judge's grades, as people would have graded all rows."""
    return replace(
        mean,
        compute=_corrected_mean,
        title=f"Corrected {mean.title.lower()}",
        meaning=f"{mean.meaning} The judge's grades are corrected by the rows that people checked.",
        averages=None,
        reads=(GRADE, JUDGE, HUMAN),
        among=CHECKED,
    )


_LENIENCY = replace(
    corrected(grade),
    compute=lambda means: ratio(means[JUDGE.name] - means[HUMAN.name], means[CHECKED.name]),
    bounds=ANY_NUMBER,
    rate=False,
    among=replace(CHECKED, worst=lambda m, _: m.highest(GRADE.name) - m.lowest(GRADE.name)),
)


def _checked_rows(state: State) -> Iterator[tuple[str, int]]:
    """Each column of people's grades, and how many equally weighted rows it is worth."""
    for model, sums in zip(state.columns.models, state.whole.sums, strict=True):
        if model.human and sums:
            yield model.human, round(float(Means.of(sums).effective_among(CHECKED.name)))


def check(state: State) -> None:
    """Refuse too few checked rows, and metrics that they cannot correct."""
    options, weighted = state.options, " by weight" * bool(state.columns.weight)
    names = (*(options.metrics or ()), *options.required)
    if others := [name for name in names if name not in (grade.name, mean_loss.name)]:
        raise InputError(
            f"{option('human')} corrects {grade.name} and {mean_loss.name}, but not "
            f"{listed(others)}. Leave out one or the other."
        )
    for column, rows in _checked_rows(state):
        if rows < FEWEST_CHECKED:
            raise InputError(
                f"{shown(column)} has a grade on only {plural(rows, 'row')}{weighted}, too few to "
                f"correct the judge. Check at least {FEWEST_CHECKED} rows drawn at random, and "
                f"better a few hundred; or leave out {option('human')}."
            )
    for sums in filter(None, state.whole.sums):
        totals = sums.clusters.totals[sums.names.index(CHECKED.name)] if sums.clusters else ()
        if (clusters := int(np.count_nonzero(totals))) < min(FEWEST_CLUSTERS, len(totals)):
            raise InputError(
                f"The checked rows lie in only {plural(clusters, 'cluster')}, too few to correct "
                f"the judge. Check rows of at least {min(FEWEST_CLUSTERS, len(totals))}."
            )


def assumptions(state: State) -> Iterator[str]:
    """Sentences on the checked rows, if there are any."""
    weighted = " by weight" * bool(state.columns.weight)
    for column, rows in _checked_rows(state):
        yield (
            f"The judge is corrected by the {plural(rows, 'row')}{weighted} checked in "
            f"{shown(column)}, which are assumed to be drawn at random."
        )
    if state.columns.by and state.columns.models[0].human:
        yield f"A slice with under {FEWEST_IN_SLICE} checked rows has no value."


@dataclass(frozen=True)
class Judge(Finding):
    code, urgency = "judge", -1
    about: Description
    uncorrected: float
    leniency: Estimate
    """The judge's grade less people's, on the checked rows."""
    agreement: float | None
    """The share of those on which they agree, for passes and fails."""
    correlation: float

    def gist(self, model: str | None) -> Hashable:
        return Judge, model

    def message(self) -> str:
        about, (value, low, high, *_) = self.about, self.leniency
        how = "lenient" if (low > 0) == (about.best == "high") else "harsh"
        how = how if low > 0 or high < 0 else "not clearly lenient or harsh"
        numbers = (value, low, high) if high > low else (value,)
        value_text, *limits = (amount(about, float(x), sign=True) for x in numbers)
        interval = " ({} to {})".format(*limits).replace(" points", "") if limits else ""
        agree = f"agree on {percent(self.agreement)} of them"
        if self.agreement is None:
            agree = f"agree with a correlation of {number(round(self.correlation, 2))}"
        return (
            f"The judge is {how}: on the checked rows it differs from people by {value_text}"
            f"{interval}, and the two {agree}. Uncorrected, it gives "
            f"{measured(about, self.uncorrected)} on all rows."
        )


def judge_checked(evaluation: ModelEvaluation) -> Iterator[Finding]:
    """How lenient the judge is, and how well it agrees with people."""
    means = evaluation.averaged.means
    if CHECKED.name not in means:
        return
    leniency = evaluation.averaged.estimate(_LENIENCY)
    pairs = (JUDGE, JUDGE), (HUMAN, HUMAN), (JUDGE, HUMAN)
    judge, human, shared = (float(_covariance(means, *pair)) for pair in pairs)
    mean_square = judge + human - 2 * shared + float(leniency.value) ** 2
    binary = means.is_indicator(JUDGE.name) and means.is_indicator(HUMAN.name)
    yield Judge(
        evaluation.applicable[0].description,
        float(means[GRADE.name]),
        leniency,
        1 - mean_square if binary else None,
        ratio(shared, math.sqrt(judge * human)),
    )


def corrected_tests(sliced: ModelEvaluation) -> Sequence[SliceTests]:
    """Each slice's corrected mean against that of the others, as the judge may err unevenly."""
    metric = sliced.applicable[0]
    ours, sizes = (
        sliced.estimates[metric.name],
        sliced.averaged.means.described.by_weight.weight_sum,
    )
    sizes = np.where(np.isnan(ours.high - ours.low), 0, sizes)

    def of_others(values: Number, power: int = 1) -> Array:
        terms = np.nan_to_num(sizes * values) ** power
        return np.asarray((terms.sum() - terms) ** (1 / power) / (sizes.sum() - sizes))

    rest = of_others(ours.value)
    down, up = (of_others(end - ours.value, 2) for end in (ours.low, ours.high))
    gap = unpaired(metric, ours, Estimate(rest, rest - down, rest + up), sliced.setting.level)
    p_value = np.where(gap.sign < 0, gap.p_value / 2, 1 + 0 * gap.p_value)
    fault: Fault = "grade" if metric.best == "high" else "loss"
    return [SliceTests(fault, p_value, np.asarray(ours.value), rest)]
