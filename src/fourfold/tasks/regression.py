"""Predictions of a quantity."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_matrix
from fourfold.columns.numbers import as_numbers, finite_extent
from fourfold.columns.row_checks import refuse_rows
from fourfold.errors import InputError, option
from fourfold.facts import Fact, fact
from fourfold.findings import SURE, Finding
from fourfold.formulas.declaration import Metric, ratio
from fourfold.formulas.mean_metrics import wape
from fourfold.formulas.terms import ABSOLUTE, MeanMetric, tally_sums
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import magnitude
from fourfold.rows import mistakes
from fourfold.rows.batch import TRUTH, Offered, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.slices.disparities import largest_errors
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import MissKinds, RowKinds
from fourfold.slices.tables import SliceTable
from fourfold.stats import pictures
from fourfold.stats.distributions import upper_tail
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.findings import few_clusters, few_rows, not_beaten
from fourfold.stats.results import Results, known
from fourfold.stats.setting import Output, Setting
from fourfold.stats.shifts import Trait, of_quantities
from fourfold.stats.suspicions import MANY_ROWS
from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import State, Tallies
from fourfold.tallies.sums import Means
from fourfold.tasks.task import Task

LARGEST = 1e45
"""Intervals take sixth powers, which must neither overflow nor vanish."""
LEAST_BIAS = 0.05
"""As a share of the mean size of the truth."""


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


def _share_of_total(subject: ModelEvaluation) -> float | None:
    """How far off the total is, unless true values of both signs blur that total."""
    means = subject.averaged.means
    if not all(name in means for name in ("offset", "error", "size")):
        return None
    truth = means.anchor + means["offset"]
    return float(magnitude(means["error"]) / truth) if truth > 0.5 * means["size"] else None


def zero_targets(subject: ModelEvaluation) -> Iterator[Fact]:
    means = subject.averaged.means
    if "mape" in subject.estimates and means.lowest("size") == 0:
        yield fact("zero-targets", share=means["zero"], all_zero=not means["size"])


def no_better_than_a_constant(subject: ModelEvaluation) -> Iterator[Fact]:
    if constants := subject.rows.constants:
        median = fact("rival:median", median=constants.under(ABSOLUTE).answer)
        yield from not_beaten(subject, "mae", median, {"rmse": fact("use:big-misses")})
    yield from not_beaten(subject, "rmse", fact("rival:mean"), {"mae": fact("use:small-misses")})


def outliers_dominate(subject: ModelEvaluation) -> Iterator[Fact]:
    if not {"mae", "rmse"} <= subject.estimates.keys():
        return
    mae, rmse = subject.estimates["mae"].value, subject.estimates["rmse"].value
    worst = subject.averaged.means.highest("absolute")
    kurtosis = 1 + ratio(subject.averaged.means.variance("squared"), rmse**4)
    # Normal errors give a ratio of 1.25 and a kurtosis of 3.
    if rmse > 1.5 * mae or (rmse > 1.35 * mae and kurtosis > 9):
        yield fact("outliers-dominate", mae=mae, rmse=rmse, worst=worst)


def biased(subject: ModelEvaluation) -> Iterator[Fact]:
    found, own = subject.estimates.get("bias"), subject.averaged
    if found is None:
        return
    chance = 2 * upper_tail(magnitude(found.value), found.variance, own.freedom)
    if chance < SURE and magnitude(found.value) >= LEAST_BIAS * own.means["size"]:
        yield fact("biased", bias=found.value, share=_share_of_total(subject))


def perfect(subject: ModelEvaluation) -> Iterator[Fact]:
    means, rows = subject.averaged.means, subject.rows.summary.rows
    varies = means.lowest("size") < means.highest("size")
    if rows >= MANY_ROWS and varies and means.highest("absolute") <= 1e-12 * means["size"]:
        yield fact("perfect", rows=rows, ranking=False)


class Regression(Task[ModelEvaluation]):
    name = "regression"
    evaluation = ModelEvaluation
    offers = ("quantities",)
    metrics = ("mae", "rmse", "r2", "max_error", "bias", "mape", "wape", "median_ae")
    guards = ("mae", "rmse")
    error_name = "misses"
    telling = ("bias", "wape")
    data_findings = (zero_targets, few_rows, few_clusters)
    findings = (no_better_than_a_constant, outliers_dominate, biased, perfect)

    def check_options(self, options: Options, **columns: object) -> None:
        if columns.get("score"):
            raise InputError(
                f"A regression takes no {option('score')} or {option('logits')}. Pass predicted "
                f"quantities as {option('pred')}. If the truth is of classes, give each row's "
                f"class, or pass {option('task')}."
            )
        super().check_options(options, **columns)

    def check(self, batch: Offered) -> Outputs:
        roles = batch.playing("truth", "pred")
        return Outputs({r: quantities(batch.columns[r], batch.given[r].name) for r in roles})

    def tally(self, rows: Checked, options: Options) -> Tallies:
        truth, preds = rows.numbers(TRUTH), rows.per_model("pred")
        assert rows.layout
        chosen, none = self.chosen(options, rows.layout).values(), (None,) * len(preds)
        metrics = [*chosen, *_ALWAYS]
        sums = tally_sums(metrics, truth, preds, rows.segmented, compiled=rows.compiled)
        ranks = KeptScores.of(ScoredRows(truth, tuple(preds), rows.extras), rows.segmented.offsets)
        kept = any(map(_reads_rows, chosen)) or options.tests_slices(rows.layout)
        return Tallies(none, none, sums, ranks if kept else None)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        return mistakes.misses(rows.numbers(TRUTH), rows.numbers(Role("pred", model.name)))

    def settle(self, state: State) -> tuple[Regression, Setting]:
        outputs = [Output(frozenset({"quantities"}))] * len(state.columns.models)
        for sums in filter(None, state.whole.sums):
            largest = max(Means.of(sums).highest(name) for name in ("size", "absolute"))
            if 0 < largest < 1 / LARGEST:
                raise InputError(
                    f"No value is above {largest:.3g}, which is too small to square safely. "
                    "Express the truth and the predictions in a smaller unit."
                )
        return self, self._setting(state, outputs)

    def proofs(self, subject: ModelEvaluation, headline: str) -> Sequence[Sequence[str]]:
        # The true mean of sparse counts loses to all zeros on MAE, yet no forecast is better.
        return [self.guards if headline in self.guards else [headline]]

    def trials(self, slices: Partition, subject: ModelEvaluation) -> Iterable[SliceTests]:
        return slices.quantities(subject)

    def row_kinds(self, subject: ModelEvaluation) -> Iterable[RowKinds]:
        rows = subject.rows.scores and subject.rows.scores.sample
        return [MissKinds(subject, rows)] if rows else []

    def slice_findings(
        self, tables: Sequence[SliceTable], subject: ModelEvaluation
    ) -> Iterator[Fact | Finding]:
        return largest_errors(tables, subject)

    def traits(self, subject: ModelEvaluation) -> Iterable[Trait]:
        return of_quantities(subject)

    def completed(self, results: Results, subjects: Sequence[ModelEvaluation]) -> Results:
        return replace(
            results, scatters=pictures.scatters(subjects) if subjects[0].rows.scores else ()
        )

    def kind(self, setting: Setting) -> Fact:
        return fact("task:regression")

    def in_practice(self, subject: ModelEvaluation) -> Fact | None:
        if not {"mae", "wape", "bias"} <= subject.estimates.keys():
            return None
        mae, share, bias = (subject.estimates[name] for name in ("mae", "wape", "bias"))
        return fact(
            "practice:misses",
            mae=mae.value,
            wape=known(share.value),
            bias=bias.value if bias.low > 0 or bias.high < 0 else None,
            share=_share_of_total(subject),
        )

    def advice(self, subject: ModelEvaluation, found: Mapping[str, Fact]) -> Fact:
        return fact("quote:quantities", wape=bool(subject.averaged.means["size"]))
