"""Classes with an order, such as ratings, where a near miss is better than a far one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from fourfold.columns.classes import column_classes
from fourfold.errors import InputError, listed, option
from fourfold.facts import Fact, fact
from fourfold.rows import mistakes
from fourfold.rows.batch import TRUTH
from fourfold.rows.checked import Checked
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition, decides_apart
from fourfold.slices.row_kinds import RowKinds, StepKinds
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.results import Results
from fourfold.stats.setting import Setting
from fourfold.stats.suspicions import unlabelled
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import State
from fourfold.tasks.classification import Classes
from fourfold.tasks.multiclass import Multiclass, listed_scale, scale_of


class Ordinal(Multiclass):
    name = "ordinal"
    metrics = (
        *("quadratic_kappa", "accuracy", "balanced_accuracy", "f1_macro", "kappa"),
        *("roc_auc", "log_loss", "brier"),
    )
    guards = ("quadratic_kappa", "roc_auc", "log_loss")

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        assert rows.layout
        truth, answers = rows.labels(TRUTH), self._answers(rows, model, options)
        scale = listed_scale(options, rows.layout)
        if model.decides_by_score(options):
            answers = answers.renamed(column_classes(rows.layout.classes, scale or truth.labels))
        return mistakes.by_distance(super().errors(rows, model, options), truth, answers, scale)

    def with_classes(self, state: State, classes: Classes) -> Setting:
        if not (scale := scale_of(state, classes)):
            raise InputError(
                f"The classes {listed(classes.seen)} are text, so their order is not known. Pass "
                f"{option('labels')} with them from lowest to highest."
            )
        return super().with_classes(state, classes._replace(reported=scale))

    def guarded(self, subject: ClassifierEvaluation) -> Sequence[str]:
        return self.guards

    def _decision_trials(
        self, slices: Partition, subject: ClassifierEvaluation
    ) -> Iterable[SliceTests]:
        return slices.decisions(subject, ordered=True)

    def row_kinds(self, subject: ClassifierEvaluation) -> Iterator[RowKinds]:
        yield from super().row_kinds(subject)
        if decides_apart(subject):
            yield StepKinds(subject)

    def across_models(self, subjects: Sequence[ClassifierEvaluation]) -> Iterator[Fact]:
        return unlabelled(subjects)

    def completed(self, results: Results, subjects: Sequence[ClassifierEvaluation]) -> Results:
        return replace(super().completed(results, subjects), ordered=True)

    def kind(self, setting: Setting) -> Fact:
        return fact("task:ordinal", classes=setting.classes)

    def in_practice(self, subject: ClassifierEvaluation) -> Fact:
        own, steps = subject.tallied, len(subject.setting.classes)
        distance = abs(own.truth - own.pred) + steps * (own.pred >= steps)
        right, near = (own.cells.mass @ (distance <= most) / own.counts.total for most in (0, 1))
        return fact("practice:near", right=right, near=near)

    def advice(self, subject: ClassifierEvaluation, found: Mapping[str, Fact]) -> Fact:
        return fact("quote:ordinal")
