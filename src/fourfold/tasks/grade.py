"""Answers that have been marked already: pass or fail, or a number, with no truth."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from fourfold.columns.classes import is_positive, usual_pair
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_zero_or_one
from fourfold.columns.row_checks import missing_rows, refuse_labels
from fourfold.columns.usual_names import kind_of, names_question
from fourfold.errors import InputError, option
from fourfold.formulas.declaration import Metric, Need
from fourfold.formulas.grade_metrics import ENOUGH, PassAtK, pass_at
from fourfold.formulas.mean_metrics import grade
from fourfold.formulas.terms import GRADE, MeanMetric, PerRow, tally_sums, tally_values
from fourfold.kernels.arrays import Array
from fourfold.kernels.binning import bin_of
from fourfold.kernels.segments import Number
from fourfold.rows import mistakes
from fourfold.rows.batch import CLUSTER, QUESTION, Offered, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import GradeKinds, RowKinds
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.results import Results
from fourfold.stats.setting import Output, Setting
from fourfold.tallies.extras import times
from fourfold.tallies.questions import Questions
from fourfold.tallies.setup import FIRST_AXIS, Layout, ModelColumns, Options
from fourfold.tallies.state import State, Tallies
from fourfold.tallies.sums import Means
from fourfold.tasks import judge
from fourfold.tasks.regression import quantities
from fourfold.tasks.task import Task, find_metric
from fourfold.wording import count, plural, shown

_OUTCOMES = {"win": 1.0, "won": 1.0, "tie": 0.5, "draw": 0.5, "loss": 0.0, "lose": 0.0, "lost": 0.0}
_WORDS = {
    **dict.fromkeys(["pass", "passed", "correct", "right", "c", "success", "ok"], 1.0),
    **dict.fromkeys(["fail", "failed", "incorrect", "wrong", "i", "failure"], 0.0),
    **_OUTCOMES,
}
_CONTEST = ("loss", "tie", "win")
"""The classes of a layout whose grades are outcomes against an opponent."""
_PASS_AT_1 = pass_at(1)
_ALL_OFFERS: tuple[Need, ...] = ("grades", "samples")


def _words(column: Column) -> set[str]:
    labels = column.labels if isinstance(column, Coded) else ()
    return {label.casefold() for label in labels if isinstance(label, str)}


def _grades(column: Column, name: str) -> Array:
    """As numbers. Only beside Inspect's C or I is a P its mark for partly correct."""
    if isinstance(column, Coded):
        marks = _WORDS | ({"p": 0.5} if _words(column) & {"c", "i"} else {})

        def mark(label: Label) -> Label:
            if not isinstance(label, str):
                return label
            pair = float(is_positive(label, None, ())) if usual_pair(label) else label
            return marks.get(label.casefold(), pair)

        remedy = (
            "A grade is a number, or pass/fail, correct/incorrect, yes/no, true/false or "
            "win/tie/loss."
        )
        unknown = "a word that is no grade"
        refuse_labels(column, lambda x: isinstance(mark(x), str), name, unknown, remedy)
        column = column.renamed(map(mark, column.labels))
    return quantities(column, name)


def _checks(column: Column, name: str) -> Array:
    """People's grades, which are NaN on the rows that they did not check."""
    if (blank := missing_rows(column)) is None:
        return _grades(column, name)
    if blank.all():
        return np.full(len(blank), np.nan)
    filled = column[np.where(blank, blank.argmin(), np.arange(len(blank)))]
    return np.where(blank, np.nan, _grades(filled, name))


def _loss(options: Options) -> PerRow | None:
    """Each row's value of the leading metric, if that says that high values are bad."""
    lead = options.metrics and find_metric(options.metrics[0], options)
    return lead.averages if isinstance(lead, MeanMetric) and lead.best == "low" else None


def _losses(loss: PerRow, rows: Checked, model: ModelColumns) -> Array:
    grades = rows.numbers(Role("pred", model.name))
    return loss.term(grades, grades).pred


class LossKinds(GradeKinds):
    """A band of losses."""

    def __init__(self, evaluation: ModelEvaluation, loss: PerRow) -> None:
        means, self._loss = evaluation.averaged.means, loss
        super().__init__(evaluation, -means.highest(loss.name), -means.lowest(loss.name))

    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        return bin_of(-_losses(self._loss, rows, self.model), self._edges)


def _has_criteria(layout: Layout) -> bool:
    return bool(layout.class_axis) and "criterion" in layout.by


def _clusters_are_questions(layout: Layout) -> bool:
    """Unless the caller named them, their name must say so: a user or a repository is none."""
    name = layout.cluster or ""
    said = not layout.cluster_guessed or name == FIRST_AXIS or names_question(name)
    return bool(name) and said and not _has_criteria(layout)


def _questions(rows: Checked, grades: Sequence[Array]) -> Questions | None:
    """None unless the rows are unweighted passes and fails of questions."""
    assert rows.layout
    if rows.layout.weight or not _clusters_are_questions(rows.layout):
        return None
    if not all(map(is_zero_or_one, grades)):
        return None
    slices, counts = rows.segmented.slices, np.array([np.ones(rows.rows), *grades])
    return Questions(
        np.zeros(rows.rows, np.uint8) if slices is None else slices,
        rows.numbers(QUESTION),
        rows.numbers(CLUSTER),
        times(counts, rows.extras.count),
    ).summed()


def _is_sampled(state: State) -> bool:
    """Whether questions come again. Ids that restart in each benchmark only seem to."""
    tallies = (summary.questions for summary in state.summaries.values())
    repeat = all(questions and questions.samples.max() > 1 for questions in tallies)
    return repeat and kind_of(state.columns.cluster or "") != "subject"


class GradeEvaluation(ModelEvaluation):
    """A model whose metrics are means over its rows, or over their questions."""

    def flips(self, first: Self) -> tuple[Number, Number] | None:
        """Neither a judge's unchecked word nor the order of samples shows that a row was fixed."""
        in_doubt = self.setting.layout.models[0].human or _PASS_AT_1.name in self.estimates
        return None if in_doubt else super().flips(first)

    def estimator(self, metric: Metric) -> MeanEstimator | None:
        if not isinstance(metric, PassAtK):
            return self.averaged
        if (questions := self.rows.summary.questions) is None:
            return None
        samples, setting = questions.samples, self.setting
        pair = [
            {metric.name: metric.by_question(samples, questions.counts[1 + model])}
            for model in sorted({0, self.model})
        ]
        sums = tally_values(pair, questions.segmented, {ENOUGH.name: 1.0 * (samples >= metric.k)})
        return MeanEstimator(sums[-1], setting.design, setting.level, self.model)


class Grade(Task[GradeEvaluation]):
    name = "grade"
    evaluation = GradeEvaluation
    offers = ("grades",)
    metrics = guards = summary_metrics = ("grade",)
    baseline = "an even match"
    error_name = "failures"
    has_truth = False
    findings = (judge.judge_checked,)

    def chosen(
        self, options: Options, layout: Layout, offers: Collection[Need] = ()
    ) -> dict[str, Metric]:
        metrics = super().chosen(options, layout, offers)
        if layout.classes and isinstance(mean := metrics.get(grade.name), MeanMetric):
            metrics[grade.name] = replace(
                mean, title="Win rate", bounds=(0.0, 1.0), rate=True, baseline=lambda _: 0.5
            )
        if layout.models[0].human:
            return {n: judge.corrected(m) for n, m in metrics.items() if isinstance(m, MeanMetric)}
        return metrics

    def check(self, batch: Offered) -> Outputs:
        if batch.options.ignore:
            raise InputError(
                f"{option('ignore')} names true labels, and grades have none. Make such grades "
                f"empty, and pass {option('missing', 'drop')}."
            )
        columns = {role: batch.columns[role] for role in batch.playing("pred", "human")}
        words = set[str]().union(*map(_words, columns.values()))
        classes = _CONTEST if words and words <= _OUTCOMES.keys() else ()
        read = {"pred": _grades, "human": _checks}
        return Outputs(
            {r: read[r.part](column, batch.given[r].name) for r, column in columns.items()},
            batch.earlier.classes if batch.earlier else classes,
        )

    def tally(self, rows: Checked, options: Options) -> Tallies:
        assert rows.layout
        grades = [rows.numbers(Role("pred", model.name)) for model in rows.models]
        none = (None,) * len(grades)
        if rows.models[0].human:
            checks = (rows.numbers(Role("human", model.name)) for model in rows.models)
            values = list(map(judge.checked_values, grades, checks))
            return Tallies(none, none, tally_values(values, rows.segmented), None)
        metrics = [grade, *self.chosen(options, rows.layout, _ALL_OFFERS).values()]
        sums = tally_sums(metrics, grades[0], grades, rows.segmented, compiled=rows.compiled)
        wanted = not options.metrics or any(isinstance(m, PassAtK) for m in metrics)
        return Tallies(none, none, sums, None, _questions(rows, grades) if wanted else None)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        errors, loss = mistakes.low_grades(rows.numbers(Role("pred", model.name))), _loss(options)
        if not (loss and loss.computable):
            return errors
        losses = _losses(loss, rows, model)
        return errors._replace(size=losses, right=0.0 if losses.min() >= 0 else -np.inf)

    def settle(self, state: State) -> tuple[Grade, Setting]:
        models, offers = state.columns.models, set[Need](self.offers)
        means = [Means.of(sums) for sums in state.whole.sums if sums]
        if models[0].human:
            judge.check(state)
        if all(m.is_indicator((judge.HUMAN if models[0].human else GRADE).name) for m in means):
            offers.add("pass or fail")
        if state.whole.questions and not state.columns.classes:
            offers.add("samples")
        setting = self._setting(state, [Output(frozenset(offers))] * len(models))
        if "samples" in offers and _is_sampled(state) and not state.options.metrics:
            setting = replace(setting, metrics={_PASS_AT_1.name: _PASS_AT_1, **setting.metrics})
        return self, setting

    def guarded(self, evaluation: GradeEvaluation) -> Sequence[str]:
        return [_PASS_AT_1.name] if _PASS_AT_1.name in evaluation.estimates else self.guards

    def slice_tests(self, slices: Partition, evaluation: GradeEvaluation) -> Iterable[SliceTests]:
        if evaluation.setting.layout.models[0].human:
            return judge.corrected_tests(slices.sliced(evaluation))
        if (loss := _loss(evaluation.setting.options)) and loss.name in evaluation.averaged.means:
            return slices.means(evaluation, loss.name, is_loss=True)
        return slices.means(evaluation, GRADE.name)

    def row_kinds(self, evaluation: GradeEvaluation) -> Iterable[RowKinds]:
        if loss := _loss(evaluation.setting.options):
            return [LossKinds(evaluation, loss)]
        means = evaluation.averaged.means
        return [GradeKinds(evaluation, means.lowest(GRADE.name), means.highest(GRADE.name))]

    def completed(self, results: Results, evaluations: Sequence[GradeEvaluation]) -> Results:
        """To lose to a strong opponent condemns no model."""
        return replace(results, baseline_has_merit=bool(evaluations[0].setting.layout.classes))

    def title(self, setting: Setting) -> str:
        return "Graded answers"

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        yield from judge.assumptions(state)
        if _has_criteria(setting.layout):
            yield "The columns of grades are criteria of one model, and not rival models."
        if setting.layout.classes:
            yield "A win counts as 1, a tie as a half and a loss as 0."
        sampled = [metric for metric in setting.metrics.values() if isinstance(metric, PassAtK)]
        if sampled and state.whole.questions:
            samples = state.whole.questions.samples
            fewest = f"{count(samples.min())} to " * bool(np.ptp(samples))
            yield (
                f"The ids in {shown(setting.layout.cluster)} make "
                f"{plural(len(samples), 'question')}, with {fewest}"
                f"{plural(samples.max(), 'sample')} each."
            )
            for metric in sampled:
                if short := int(np.sum(samples < metric.k)):
                    yield (
                        f"{metric.title} is undefined, for want of {metric.k:,} samples in "
                        f"{plural(short, 'question')}."
                    )

    def advice(self, evaluation: GradeEvaluation) -> str:
        name = "pass@1" if _PASS_AT_1.name in evaluation.estimates else "the grade"
        return f"Quote {name} with its interval, and say who or what did the grading."
