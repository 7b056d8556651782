"""Answers that have been marked already: pass or fail, or a number, with no truth."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from fourfold.columns.classes import is_positive, usual_pair
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.row_checks import refuse_labels
from fourfold.errors import InputError, option
from fourfold.facts import Fact, fact
from fourfold.formulas.declaration import Metric, Need
from fourfold.formulas.terms import GRADE, tally_sums
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.rows.batch import Offered, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.stats.division import Division
from fourfold.stats.faults import Trials
from fourfold.stats.findings import few_clusters, few_rows
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.setting import Output, Setting
from fourfold.stats.subject import RowSet, Subject
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import State, Summary
from fourfold.tallies.sums import Means
from fourfold.tasks import mistakes
from fourfold.tasks.regression import quantities
from fourfold.tasks.row_kinds import GradeKinds, RowKinds
from fourfold.tasks.task import Task

_PASSES = ("pass", "passed", "correct", "right", "c", "success", "ok")
_FAILS = ("fail", "failed", "incorrect", "wrong", "i", "failure")


def _mark(word: str) -> float | None:
    if word.casefold() in (*_PASSES, *_FAILS):
        return float(word.casefold() in _PASSES)
    return float(is_positive(word, None, ())) if usual_pair(word) else None


def _grades(column: Column, name: str) -> Array:
    if isinstance(column, Coded):
        remedy = "A grade is a number, or pass/fail, correct/incorrect, yes/no or true/false."
        unknown = "a word that is no grade"
        refuse_labels(
            column, lambda x: isinstance(x, str) and _mark(x) is None, name, unknown, remedy
        )
        column = column.renamed(_mark(x) if isinstance(x, str) else x for x in column.labels)
    return quantities(column, name)


class Graded(Subject):
    """A model whose answers have grades."""

    @lazy
    def averaged(self) -> MeanEstimator:
        sums = self.rows.summary.sums[self.model]
        assert sums
        return MeanEstimator(Means.of(sums), self.setting.level, model=self.model)

    def estimator(self, metric: Metric) -> MeanEstimator:
        return self.averaged

    @property
    def blocks(self) -> int:
        return self.averaged.blocks


class Grade(Task[Graded]):
    name = "grade"
    offers = ("grades",)
    metrics = guards = ("grade",)
    error_name = "failures"
    has_truth = False
    data_findings = (few_rows, few_clusters)

    def check(self, batch: Offered) -> Outputs:
        if batch.options.ignore:
            raise InputError(
                f"{option('ignore')} names true labels, and grades have none. Make such grades "
                f"empty, and pass {option('missing', 'drop')}."
            )
        roles = batch.playing("pred")
        return Outputs({r: _grades(batch.columns[r], batch.given[r].name) for r in roles})

    def tally(self, rows: Checked, options: Options, paired: bool) -> Summary:
        assert rows.layout
        grades, metrics = rows.per_model("pred"), self.chosen(options, rows.layout).values()
        first, none = rows.numbers(Role("pred", rows.models[0].name)), (None,) * len(grades)
        sums = tally_sums(
            metrics, first, grades, rows.extras, paired=paired, compiled=rows.compiled
        )
        return Summary(rows.counted, none, none, sums, None)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        return mistakes.low_grades(rows.numbers(Role("pred", model.name)))

    def settle(self, state: State) -> tuple[Grade, Setting]:
        models, offers = state.columns.models, set[Need](self.offers)
        if all(sums and Means.of(sums).is_indicator(GRADE.name) for sums in state.whole.sums):
            offers.add("pass or fail")
        return self, self._setting(state, [Output(frozenset(offers))] * len(models))

    def subject(self, rows: RowSet, model: int) -> Graded:
        return Graded(rows, model)

    def trials(self, slices: Division, subject: Graded) -> Iterable[Trials]:
        return slices.grades(subject)

    def row_kinds(self, subject: Graded) -> Iterable[RowKinds]:
        means = subject.averaged.means
        return [GradeKinds(subject, means.lowest(GRADE.name), means.highest(GRADE.name))]

    def kind(self, setting: Setting) -> Fact:
        return fact("task:grade")

    def advice(self, subject: Graded, found: Mapping[str, Fact]) -> Fact:
        return fact("quote:grade")
