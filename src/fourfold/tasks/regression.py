"""Predictions of a quantity."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_matrix
from fourfold.columns.numbers import as_numbers, finite_extent
from fourfold.columns.row_checks import refuse_rows
from fourfold.errors import InputError
from fourfold.facts import Fact, fact
from fourfold.formulas.declaration import ratio
from fourfold.formulas.terms import ABSOLUTE, tally_sums
from fourfold.kernels.arrays import Array
from fourfold.stats import pictures
from fourfold.stats.distributions import upper_tail
from fourfold.stats.findings import few_clusters, few_rows, not_beaten
from fourfold.stats.results import SURE, Results, known
from fourfold.stats.setting import Output, Setting
from fourfold.stats.subject import Forecaster, RowSet
from fourfold.stats.weak_slices import Trial, loss_trials
from fourfold.tallies.kept_scores import KeptScores, ScoredRows
from fourfold.tallies.state import Options, State, Summary
from fourfold.tasks.batch import TRUTH, Checked, Offered, Outputs
from fourfold.tasks.task import Task

LARGEST = 1e45
"""Intervals take sixth powers, which must neither overflow nor vanish."""
LEAST_BIAS = 0.05
"""As a share of the mean size of the truth."""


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


def _share_of_total(subject: Forecaster) -> float | None:
    """How far off the total is, unless true values of both signs blur that total."""
    means = subject.averaged.means
    truth = means.sums.anchor + means["offset"]
    return abs(means["error"]) / truth if truth > 0.5 * means["size"] else None


def zero_targets(subject: Forecaster) -> Iterator[Fact]:
    means = subject.averaged.means
    if means.lowest("size") == 0:
        yield fact("zero-targets", share=means["zero"], all_zero=not means["size"])


def no_better_than_a_constant(subject: Forecaster) -> Iterator[Fact]:
    median = fact("rival:median", median=subject.rows.constants.under(ABSOLUTE).answer)
    yield from not_beaten(subject, "mae", median, {"rmse": fact("use:big-misses")})
    yield from not_beaten(subject, "rmse", fact("rival:mean"), {"mae": fact("use:small-misses")})


def outliers_dominate(subject: Forecaster) -> Iterator[Fact]:
    mae, rmse, worst = (subject.estimates[name].value for name in ("mae", "rmse", "max_error"))
    kurtosis = 1 + ratio(subject.averaged.spread("squared"), rmse**4)
    # Normal errors give a ratio of 1.25 and a kurtosis of 3.
    if rmse > 1.5 * mae or (rmse > 1.35 * mae and kurtosis > 9):
        yield fact("outliers-dominate", mae=mae, rmse=rmse, worst=worst)


def biased(subject: Forecaster) -> Iterator[Fact]:
    found, own = subject.estimates["bias"], subject.averaged
    chance = 2 * upper_tail(abs(found.value), found.variance, own.freedom)
    if chance < SURE and abs(found.value) >= LEAST_BIAS * own.means["size"]:
        yield fact("biased", bias=found.value, share=_share_of_total(subject))


class Regression(Task[Forecaster]):
    name = "regression"
    metrics = ("mae", "rmse", "r2", "max_error", "bias", "mape", "wape", "median_ae")
    headlines = ("mae",)
    telling = ("bias", "wape")
    data_findings = (zero_targets, few_rows, few_clusters)
    findings = (no_better_than_a_constant, outliers_dominate, biased)

    def check(self, batch: Offered) -> Outputs:
        roles = batch.playing("truth", "pred")
        return Outputs({r: quantities(batch.columns[r], batch.given[r].name) for r in roles})

    def tally(self, rows: Checked, options: Options, paired: bool) -> Summary:
        truth, preds = rows.numbers(TRUTH), rows.per_model("pred")
        metrics, none = self.chosen(options).values(), (None,) * len(preds)
        sums = tally_sums(metrics, truth, preds, rows.extras, paired=paired, compiled=rows.compiled)
        ranks = KeptScores((ScoredRows(truth, tuple(preds), rows.extras),))
        return Summary(rows.counted, none, none, sums, ranks)

    def settle(self, state: State) -> tuple[Regression, Setting]:
        outputs = [Output(frozenset({"quantities"}))] * len(state.columns.models)
        for sums in filter(None, state.whole.sums):
            largest = max(sums.high[sums.names.index(name)] for name in ("size", "absolute"))
            if 0 < largest < 1 / LARGEST:
                raise InputError(
                    f"No value is above {largest:.3g}, which is too small to square safely. "
                    "Express the truth and the predictions in a smaller unit."
                )
        return self, self._setting(state, outputs)

    def subject(self, rows: RowSet, model: int) -> Forecaster:
        return Forecaster(rows, model)

    def trials(self, part: Forecaster, whole: Forecaster) -> Iterable[Trial]:
        return loss_trials(part, whole)

    def completed(self, results: Results, subjects: Sequence[Forecaster]) -> Results:
        return replace(results, scatters=pictures.scatters(subjects))

    def kind(self, setting: Setting) -> Fact:
        return fact("task:regression")

    def in_practice(self, subject: Forecaster) -> Fact:
        mae, wape, bias = (subject.estimates[name] for name in ("mae", "wape", "bias"))
        return fact(
            "practice:misses",
            mae=mae.value,
            wape=known(wape.value),
            bias=bias.value if bias.low > 0 or bias.high < 0 else None,
            share=_share_of_total(subject),
            named=len(subject.setting.outputs) > 1,
        )

    def advice(self, subject: Forecaster, found: Mapping[str, Fact]) -> Fact:
        return fact("quote:quantities", wape=math.isfinite(subject.estimates["wape"].value))
