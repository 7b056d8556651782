"""One of any number of classes per row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from fourfold.columns.coded import Label, sorted_labels
from fourfold.errors import InputError, listed, option
from fourfold.findings import FEW_IN_CLASS
from fourfold.formulas.declaration import Need
from fourfold.formulas.label_metrics import accuracy
from fourfold.formulas.terms import top_k
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.setting import Output, Setting
from fourfold.tallies.cells import Cells
from fourfold.tallies.setup import Layout, ModelColumns, Options, TaskName
from fourfold.tallies.state import State
from fourfold.tasks.classification import Classes, SingleLabel, given_answers, offers_of
from fourfold.tasks.task import DataFindings
from fourfold.verdicts.suspicions import looks_ordinal
from fourfold.wording import percent, plural, some


def listed_scale(options: Options, layout: Layout) -> Sequence[Label]:
    """Beside unnamed columns, `labels` says what those stand for; categories keep their order."""
    for_columns = layout.classes and set(options.labels or ()) == set(layout.order)
    return layout.order if for_columns else options.labels or layout.order


def scale_of(state: State, classes: Classes) -> Sequence[Label]:
    """Every step, also one that no row truly has, since it sets how far apart the others are.

    Empty if the classes have no known order.
    """
    scale = listed_scale(state.options, state.columns)
    if state.options.labels is not None:
        return classes.reported if scale == state.options.labels else scale
    if set(classes.seen) <= set(scale):
        return scale
    if isinstance(classes.seen[0], str):
        return ()
    answers = {label for _, cells in given_answers(state) for label in cells.axes["pred"].labels}
    steps = {label for label in (*answers, *classes.columns) if isinstance(label, int)}
    return sorted_labels(steps.union(classes.seen))


class Multiclass(SingleLabel):
    name: ClassVar[TaskName] = "multiclass"
    may_be_binary = False
    options = ("labels", "score", "cost")
    offers = ("labels", "one label", "ranking", "probabilities", "class scores", "order")
    metrics: ClassVar[Sequence[str]] = (
        *("accuracy", "balanced_accuracy", "precision_macro", "recall_macro", "f1_macro"),
        *("f1_weighted", "mcc", "kappa", "roc_auc", "log_loss", "brier", "top_k_accuracy"),
        "ece",
    )
    guards: ClassVar[Sequence[str]] = ("roc_auc", "balanced_accuracy", "log_loss")
    summary_metrics: ClassVar[Sequence[str]] = ("accuracy", "f1_macro")
    data_findings: DataFindings[ClassifierEvaluation] = (*SingleLabel.data_findings, looks_ordinal)

    def with_classes(self, state: State, classes: Classes) -> Setting:
        for name in ("positive", "threshold", "min_precision", "min_recall"):
            if getattr(state.options, name) is not None:
                raise InputError(
                    f"{option(name)} applies to a binary report, but this one has the classes "
                    f"{listed(classes.reported)}. Leave it out, or make the truth two classes."
                )

        chosen = self.chosen(state.options, state.columns).values()
        needed = any("order" in metric.needs for metric in chosen)
        scale = scale_of(state, classes) if needed or not self.has_vocabulary(state.columns) else ()
        order: list[Need] = ["order"] if scale else []
        if scale and needed:
            classes = classes._replace(reported=scale)

        def output(model: ModelColumns, cells: Cells | None) -> Output:
            assert cells
            answered = model.pred is not None or None not in cells.axes["pred"].labels
            offers = offers_of(model, state, answered, "one label", *order)
            if "probabilities" not in offers:  # such scores compare only within a row
                offers -= {"ranking"}
            answers = (
                classes.columns if answered and model.decides_by_score(state.options) else None
            )
            return Output(offers | {"class scores"} if model.score else offers, None, answers)

        outputs = list(map(output, state.columns.models, state.whole.cells))
        return self._setting(state, outputs, classes=classes.reported, columns=classes.columns)

    def guarded(self, evaluation: ClassifierEvaluation) -> Sequence[str]:
        if self.has_vocabulary(evaluation.setting.layout):
            return ("perplexity", "accuracy")
        # Free-form answers make a class of nearly every row, which a mean over classes overrates.
        rows = evaluation.tallied.row_counts.actual
        free = (rows[rows > 0] < FEW_IN_CLASS).mean() > 0.5
        return ("accuracy", "roc_auc", "log_loss") if free else self.guards

    def title(self, setting: Setting) -> str:
        if self.has_vocabulary(setting.layout):
            return f"A choice among {len(setting.columns):,} tokens or classes"
        return f"Classification into {plural(len(setting.classes), 'class')}"

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        for output in setting.outputs:
            if output.answers is not None:
                yield "The highest score is the prediction."
            if "class scores" in output.offers and "top_k_accuracy" in setting.metrics:
                yield f"Top-k accuracy uses k = {top_k(len(setting.columns))}."
        yield from super().assumptions(setting, state)
        cells = state.whole.cells[0]
        assert cells
        if others := set(cells.axes["truth"].labels).difference(setting.classes):
            yield f"Averages leave out {some(sorted_labels(others))}: not in {option('labels')}."

    def advice(self, evaluation: ClassifierEvaluation) -> str | None:
        vocabulary = self.has_vocabulary(evaluation.setting.layout)
        return None if vocabulary else super().advice(evaluation)

    def in_practice(self, evaluation: ClassifierEvaluation) -> str | None:
        if evaluation.labelled is None:
            return None
        return f"It gets {percent(float(accuracy(evaluation.tallied.counts)))} of rows right."
