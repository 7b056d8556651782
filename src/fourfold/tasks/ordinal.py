"""Classes with an order, such as ratings, where a near miss is better than a far one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from fourfold.columns.classes import column_classes
from fourfold.errors import InputError, listed, option
from fourfold.rows import mistakes
from fourfold.rows.batch import TRUTH
from fourfold.rows.checked import Checked
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition, decides_apart
from fourfold.slices.row_kinds import RowKinds, StepKinds
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.results import Results
from fourfold.stats.setting import Setting
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import State
from fourfold.tasks.classification import Classes, SingleLabel
from fourfold.tasks.multiclass import Multiclass, listed_scale, scale_of
from fourfold.wording import percent, plural, shown


class Ordinal(Multiclass):
    name = "ordinal"
    metrics = (
        *("quadratic_kappa", "accuracy", "balanced_accuracy", "f1_macro", "kappa"),
        *("roc_auc", "log_loss", "brier"),
    )
    guards = ("quadratic_kappa", "roc_auc", "log_loss")
    data_findings = SingleLabel.data_findings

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

    def guarded(self, evaluation: ClassifierEvaluation) -> Sequence[str]:
        return self.guards

    def _decision_tests(
        self, slices: Partition, evaluation: ClassifierEvaluation
    ) -> Iterable[SliceTests]:
        return slices.decisions(evaluation, ordered=True)

    def row_kinds(self, evaluation: ClassifierEvaluation) -> Iterator[RowKinds]:
        yield from super().row_kinds(evaluation)
        if decides_apart(evaluation):
            yield StepKinds(evaluation)

    def completed(self, results: Results, evaluations: Sequence[ClassifierEvaluation]) -> Results:
        return replace(super().completed(results, evaluations), ordered=True)

    def title(self, setting: Setting) -> str:
        ends = f"{shown(setting.classes[0], 20)} to {shown(setting.classes[-1], 20)}"
        return f"Classification into {plural(len(setting.classes), 'ordered class')} from {ends}"

    def in_practice(self, evaluation: ClassifierEvaluation) -> str:
        table, steps = evaluation.tallied, len(evaluation.setting.classes)
        distance = abs(table.truth - table.pred) + steps * (table.pred >= steps)
        right, near = (
            table.cells.weight_sum @ (distance <= d) / table.counts.total for d in (0, 1)
        )
        return (
            f"It gets {percent(right)} of rows exactly right, and {percent(near)} within one step."
        )

    def advice(self, evaluation: ClassifierEvaluation) -> str:
        return (
            "Quote quadratic kappa, which counts a far miss for more than a near one, with the "
            "share of rows that are within one step."
        )
