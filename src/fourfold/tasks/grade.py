"""Answers that have been marked already: pass or fail, or a number, with no truth."""

from __future__ import annotations

from collections.abc import Iterable

from fourfold.columns.classes import is_positive, usual_pair
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.row_checks import refuse_labels
from fourfold.errors import InputError, option
from fourfold.formulas.declaration import Need
from fourfold.formulas.terms import GRADE, tally_sums
from fourfold.kernels.arrays import Array
from fourfold.rows import mistakes
from fourfold.rows.batch import Offered, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import GradeKinds, RowKinds
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.setting import Output, Setting
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import State, Tallies
from fourfold.tallies.sums import Means
from fourfold.tasks.regression import quantities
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


class Grade(Task[ModelEvaluation]):
    name = "grade"
    evaluation = ModelEvaluation
    offers = ("grades",)
    metrics = guards = ("grade",)
    error_name = "failures"
    has_truth = False

    def check(self, batch: Offered) -> Outputs:
        if batch.options.ignore:
            raise InputError(
                f"{option('ignore')} names true labels, and grades have none. Make such grades "
                f"empty, and pass {option('missing', 'drop')}."
            )
        roles = batch.playing("pred")
        return Outputs({r: _grades(batch.columns[r], batch.given[r].name) for r in roles})

    def tally(self, rows: Checked, options: Options) -> Tallies:
        assert rows.layout
        grades, metrics = rows.per_model("pred"), self.chosen(options, rows.layout).values()
        first, none = rows.numbers(Role("pred", rows.models[0].name)), (None,) * len(grades)
        sums = tally_sums(metrics, first, grades, rows.segmented, compiled=rows.compiled)
        return Tallies(none, none, sums, None)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        return mistakes.low_grades(rows.numbers(Role("pred", model.name)))

    def settle(self, state: State) -> tuple[Grade, Setting]:
        models, offers = state.columns.models, set[Need](self.offers)
        if all(sums and Means.of(sums).is_indicator(GRADE.name) for sums in state.whole.sums):
            offers.add("pass or fail")
        return self, self._setting(state, [Output(frozenset(offers))] * len(models))

    def trials(self, slices: Partition, evaluation: ModelEvaluation) -> Iterable[SliceTests]:
        return slices.means(evaluation, GRADE.name)

    def row_kinds(self, evaluation: ModelEvaluation) -> Iterable[RowKinds]:
        means = evaluation.averaged.means
        return [
            GradeKinds(
                evaluation, float(means.lowest(GRADE.name)), float(means.highest(GRADE.name))
            )
        ]

    def title(self, setting: Setting) -> str:
        return "Graded answers"

    def advice(self, evaluation: ModelEvaluation) -> str:
        return "Quote the grade with its interval, and say who or what did the grading."
