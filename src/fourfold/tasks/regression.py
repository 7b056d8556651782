"""Predictions of a quantity."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_matrix
from fourfold.columns.numbers import as_numbers, finite_extent
from fourfold.columns.row_checks import refuse_rows
from fourfold.columns.times import shown_time
from fourfold.errors import InputError, option
from fourfold.findings import SURE, Finding
from fourfold.formulas.declaration import Metric, Need, ratio
from fourfold.formulas.mean_metrics import wape
from fourfold.formulas.terms import ABSOLUTE, MeanMetric, tally_sums
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import magnitude
from fourfold.rows import mistakes
from fourfold.rows.batch import TIME, TRUTH, Offered, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.slices.disparities import largest_errors
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import MissKinds, RowKinds
from fourfold.slices.tables import SliceTable
from fourfold.stats import pictures
from fourfold.stats.distributions import upper_tail
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.results import Results
from fourfold.stats.setting import Setting
from fourfold.stats.shifts import Trait, of_quantities
from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.tallies.setup import ModelColumns, Options, TaskName
from fourfold.tallies.state import State, Tallies
from fourfold.tallies.sums import Means
from fourfold.tasks.task import DataFindings, Task
from fourfold.verdicts.findings import few_clusters, few_rows, not_beaten
from fourfold.verdicts.suspicions import MANY_ROWS, Perfect
from fourfold.wording import number, percent

LARGEST = 1e45
"""Intervals take sixth powers, which must neither overflow nor vanish."""
LEAST_BIAS = 0.05
"""As a share of the mean size of the truth."""
PERCENTAGES = ("mape", "wape", "smape")
_ALWAYS = (wape,)
"""Its sums give the scale of the truth and of the errors, whichever metrics are chosen."""


def _reads_rows(metric: Metric) -> bool:
    """Whether a metric or its baseline takes a quantile."""
    if isinstance(metric, MeanMetric):
        return metric.loss is not None and metric.loss.names_constant
    return True


def quantities(column: Column, name: str) -> Array:
    if is_matrix(column):
        raise InputError(f"{name} has several columns. Make a report for one target at a time.")
    values = as_numbers(column, name)
    limit = 2**53 if values.dtype.kind in "iu" else LARGEST
    if max(map(abs, finite_extent(values, name))) > limit:
        remedy = "Subtract a common offset from truth and predictions, or use a larger unit."
        refuse_rows(
            values, (values > limit) | (values < -limit), name, f"a size above {limit:.3g}", remedy
        )
    return values.astype(np.float64, copy=False)


def _share_of_total(evaluation: ModelEvaluation) -> float | None:
    """How far off the total is, unless true values of both signs blur that total."""
    means = evaluation.averaged.means
    if not all(name in means for name in ("offset", "error", "size")):
        return None
    truth = means.anchor + means["offset"]
    return float(magnitude(means["error"]) / truth) if truth > 0.5 * means["size"] else None


@dataclass(frozen=True)
class ZeroTargets(Finding):
    code = "zero-targets"
    share: float

    def message(self) -> str:
        instead = "MAE" if self.share == 1 else "WAPE"
        return (
            f"The true value is 0 in {percent(self.share)} of the rows, where a percentage error "
            f"has no meaning. MAPE is therefore undefined: quote {instead} instead."
        )


@dataclass(frozen=True)
class SignedTargets(Finding):
    code = "signed-targets"
    asked: bool

    def message(self) -> str:
        step = "Quote MAE" if self.asked else "MAPE and WAPE are therefore undefined: quote MAE"
        return (
            "The true values have both signs, so a percentage error has no meaning. "
            f"{step} instead."
        )


def _is_signed(means: Means) -> bool:
    """Whether some true values are above 0 and some below."""
    known = "offset" in means and "size" in means
    return bool(known and magnitude(means.anchor + means["offset"]) < (1 - 1e-9) * means["size"])


def zero_targets(models: Sequence[ModelEvaluation]) -> Iterator[Finding]:
    means = models[0].averaged.means
    percentages = [name for name in PERCENTAGES if name in models[0].estimates]
    if percentages and _is_signed(means):
        yield SignedTargets(any(models[0].measures[name].value is not None for name in percentages))
    elif "mape" in percentages and means.highest("zero"):
        yield ZeroTargets(float(means["zero"]) if means["size"] else 1.0)


def no_better_than_a_constant(evaluation: ModelEvaluation) -> Iterator[Finding]:
    if constants := evaluation.rows.constants:
        median = f"always predicting the median, {number(float(constants.under(ABSOLUTE).answer))},"
        use = "It gains on RMSE only: use it if big misses matter most."
        yield from not_beaten(evaluation, "mae", median, {"rmse": use})
    use = "It gains on MAE only: use it if big misses matter little."
    yield from not_beaten(evaluation, "rmse", "always predicting the mean", {"mae": use})


@dataclass(frozen=True)
class OutliersDominate(Finding):
    code = "outliers-dominate"
    advises = True
    mae: float
    rmse: float
    worst: float

    def message(self) -> str:
        return (
            f"RMSE ({number(self.rmse)}) is {self.rmse / self.mae:.1f} times MAE "
            f"({number(self.mae)}): a few outliers, up to {number(self.worst)}, drive RMSE and R², "
            "and such heavy tails make their intervals less reliable. Look at those rows, and "
            "quote MAE too."
        )


def outliers_dominate(evaluation: ModelEvaluation) -> Iterator[Finding]:
    if {"mae", "rmse"} <= evaluation.estimates.keys():
        mae, rmse = (float(evaluation.estimates[name].value) for name in ("mae", "rmse"))
        means = evaluation.averaged.means
        kurtosis = 1 + ratio(means.variance("squared"), rmse**4)
        # Normal errors give a ratio of 1.25 and a kurtosis of 3.
        if rmse > 1.5 * mae or (rmse > 1.35 * mae and kurtosis > 9):
            yield OutliersDominate(mae, rmse, float(means.highest("absolute")))


@dataclass(frozen=True)
class Biased(Finding):
    code = "biased"
    bias: float
    share_of_total: float | None

    def message(self) -> str:
        share = self.share_of_total
        total = "" if share is None else f", so the total is {percent(share)} off"
        return (
            f"Predictions are {number(abs(self.bias))} too {'high' if self.bias > 0 else 'low'} on "
            f"average{total}. Correct for that before adding them up."
        )


def biased(evaluation: ModelEvaluation) -> Iterator[Finding]:
    if bias := evaluation.estimates.get("bias"):
        size, averaged = magnitude(bias.value), evaluation.averaged
        p_value = 2 * upper_tail(size, bias.variance, averaged.freedom)
        if p_value < SURE and size >= LEAST_BIAS * averaged.means["size"]:
            yield Biased(float(bias.value), _share_of_total(evaluation))


def perfect(evaluation: ModelEvaluation) -> Iterator[Finding]:
    means, rows = evaluation.averaged.means, evaluation.rows.summary.rows
    varies = means.lowest("size") < means.highest("size")
    if rows >= MANY_ROWS and varies and means.highest("absolute") <= 1e-12 * means["size"]:
        yield Perfect(rows)


class Regression(Task[ModelEvaluation]):
    name: ClassVar[TaskName] = "regression"
    evaluation = ModelEvaluation
    offers: ClassVar[tuple[Need, ...]] = ("quantities",)
    metrics: ClassVar[Sequence[str]] = (
        *("rmse", "mae", "r2", "max_error"),
        *("bias", "mape", "wape", "median_ae"),
    )
    guards = ("rmse", "mae", "bias")
    baseline = "a constant guess"
    error_name = "misses"
    summary_metrics: ClassVar[Sequence[str]] = ("mae", "bias", "wape")
    data_findings: DataFindings[ModelEvaluation] = (zero_targets, few_rows, few_clusters)
    findings: Sequence[Callable[[ModelEvaluation], Iterable[Finding]]] = (
        no_better_than_a_constant,
        outliers_dominate,
        biased,
        perfect,
    )

    def check_options(self, options: Options, **columns: object) -> None:
        if columns.get("score"):
            raise InputError(
                f"A regression takes no {option('score')} or {option('logits')}. Pass predicted "
                f"quantities as {option('pred')}. If the truth is of classes, give each row's "
                f"class, or pass {option('task')}."
            )
        super().check_options(options, **columns)

    def check(self, batch: Offered) -> Outputs:
        roles = batch.playing("truth", "pred", "quantile")
        return Outputs({r: quantities(batch.columns[r], batch.given[r].name) for r in roles})

    def tally(self, rows: Checked, options: Options) -> Tallies:
        truth, preds = rows.numbers(TRUTH), rows.per_model("pred")
        assert rows.layout
        chosen, none = self.chosen(options, rows.layout).values(), (None,) * len(preds)
        metrics = [*chosen, *_ALWAYS]
        sums = tally_sums(metrics, truth, preds, rows.segmented, compiled=rows.compiled)
        return Tallies(none, none, sums, self.kept(rows, options, any(map(_reads_rows, chosen))))

    def kept(self, rows: Checked, options: Options, needed: bool) -> KeptScores | None:
        """The rows themselves, if a metric or the tests of slices read them."""
        assert rows.layout
        scored = ScoredRows(rows.numbers(TRUTH), tuple(rows.per_model("pred")), rows.extras)
        needed = needed or options.tests_slices(rows.layout)
        return KeptScores.of(scored, rows.segmented.offsets) if needed else None

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        errors = mistakes.misses(rows.numbers(TRUTH), rows.numbers(Role("pred", model.name)))
        if (times := rows.optional(TIME)) is None:
            return errors
        return errors._replace(time=lambda row: shown_time(times[row]))

    def settle(self, state: State) -> tuple[Task[ModelEvaluation], Setting]:
        setting, options = super().settle(state)[1], state.options
        for sums in filter(None, state.whole.sums):
            largest = max(Means.of(sums).highest(name) for name in ("size", "absolute"))
            if 0 < largest < 1 / LARGEST:
                raise InputError(
                    f"No value is above {largest:.3g}, which is too small to square safely. "
                    "Express the truth and the predictions in a smaller unit."
                )
        if not _is_signed(Means.of(next(filter(None, state.whole.sums)))):
            return self, setting
        unasked = set(PERCENTAGES).difference(options.metrics or (), options.required)
        metrics = {
            name: replace(metric, compute=lambda _: np.nan) if name in unasked else metric
            for name, metric in setting.metrics.items()
        }
        return self, replace(setting, metrics=metrics)

    def proofs(self, evaluation: ModelEvaluation, headline: str) -> Sequence[Sequence[str]]:
        # The true mean of sparse counts loses to all zeros on MAE, yet no forecast is better.
        return [["rmse", "mae"] if headline in ("rmse", "mae") else [headline]]

    def slice_tests(self, slices: Partition, evaluation: ModelEvaluation) -> Iterable[SliceTests]:
        return slices.quantities(evaluation)

    def row_kinds(self, evaluation: ModelEvaluation) -> Iterable[RowKinds]:
        rows = evaluation.rows.scores and evaluation.rows.scores.sample
        return [MissKinds(evaluation, rows)] if rows else []

    def slice_findings(
        self, tables: Sequence[SliceTable], evaluation: ModelEvaluation
    ) -> Iterator[Finding]:
        return largest_errors(tables, evaluation)

    def traits(self, evaluation: ModelEvaluation) -> Iterable[Trait]:
        return of_quantities(evaluation)

    def completed(self, results: Results, evaluations: Sequence[ModelEvaluation]) -> Results:
        return replace(
            results, scatters=pictures.scatters(evaluations) if evaluations[0].rows.scores else ()
        )

    def in_practice(self, evaluation: ModelEvaluation) -> str | None:
        if not {"mae", "wape", "bias"} <= evaluation.estimates.keys():
            return None
        mae, wape, bias = (evaluation.measures[name] for name in ("mae", "wape", "bias"))
        relative = "" if wape.value is None else f", or {percent(wape.value)} of actual values,"
        lean, share = "show no clear over- or under-forecasting", _share_of_total(evaluation)
        if bias.value and not (bias.low or 0) <= 0 <= (bias.high or 0):
            by = (
                f"by {number(abs(bias.value))} a row"
                if share is None
                else f"the total by {percent(share)}"
            )
            lean = f"{'over' if bias.value > 0 else 'under'}-forecast {by}"
        return f"Its predictions miss by {number(mae.value)} on average{relative} and {lean}."

    def advice(self, evaluation: ModelEvaluation) -> str:
        means = evaluation.averaged.means
        relative = " with a percentage error (WAPE)" * bool(means["size"] and not _is_signed(means))
        return (
            "Quote RMSE when big misses matter most, and MAE when they do not. For a business "
            f"reader quote MAE{relative}, not R²."
        )
