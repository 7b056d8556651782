"""One of any number of classes per row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import ClassVar

from fourfold.columns.coded import Label, sorted_labels
from fourfold.errors import InputError, listed, option
from fourfold.facts import Fact, fact
from fourfold.formulas.declaration import Need
from fourfold.formulas.label_metrics import accuracy
from fourfold.formulas.terms import top_k
from fourfold.stats import findings, suspicions
from fourfold.stats.calibration import miscalibrated
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.setting import Output, Setting
from fourfold.tallies.setup import Layout, ModelColumns, Options, TaskName
from fourfold.tallies.state import State
from fourfold.tasks.classification import (
    ANSWER_FINDINGS,
    Classes,
    SingleLabel,
    given_answers,
    offers_of,
)


def no_better_than_one_answer(subject: ClassifierEvaluation) -> Iterator[Fact]:
    return findings.no_better_than_one_answer(subject, {"balanced_accuracy": fact("use:recalls")})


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
    offers: ClassVar[tuple[Need, ...]] = (
        "labels",
        "one label",
        "ranking",
        "probabilities",
        "class scores",
        "order",
    )
    metrics: ClassVar[Sequence[str]] = (
        *("accuracy", "balanced_accuracy", "precision_macro", "recall_macro", "f1_macro"),
        *("f1_weighted", "mcc", "kappa", "roc_auc", "log_loss", "brier", "top_k_accuracy"),
        "ece",
    )
    guards: ClassVar[Sequence[str]] = ("roc_auc", "balanced_accuracy", "accuracy", "log_loss")
    telling: ClassVar[Sequence[str]] = ("accuracy", "f1_macro")
    findings = (
        no_better_than_one_answer,
        *ANSWER_FINDINGS,
        suspicions.mixed_up_columns,
        suspicions.perfect,
        miscalibrated,
    )

    def with_classes(self, state: State, classes: Classes) -> Setting:
        for name in ("positive", "threshold", "min_precision", "min_recall"):
            if getattr(state.options, name) is not None:
                raise InputError(
                    f"{option(name)} applies to a binary report, but this one has the classes "
                    f"{listed(classes.reported)}. Leave it out, or make the truth two classes."
                )

        scale, chosen = scale_of(state, classes), self.chosen(state.options, state.columns)
        order: list[Need] = ["order"] if scale else []
        if scale and any("order" in metric.needs for metric in chosen.values()):
            classes = classes._replace(reported=scale)

        def output(model: ModelColumns) -> Output:
            offers = offers_of(model, state, True, "one label", *order)
            if "probabilities" not in offers:  # such scores compare only within a row
                offers -= {"ranking"}
            answers = classes.columns if model.decides_by_score(state.options) else None
            return Output(offers | {"class scores"} if model.score else offers, None, answers)

        outputs = [output(model) for model in state.columns.models]
        return self._setting(state, outputs, classes=classes.reported, columns=classes.columns)

    def guarded(self, subject: ClassifierEvaluation) -> Sequence[str]:
        # Free-form answers make a class of nearly every row, which a mean over classes overrates.
        rows = subject.tallied.row_counts.actual
        free = (rows[rows > 0] < findings.FEW_IN_CLASS).mean() > 0.5
        return ("accuracy", "roc_auc", "log_loss") if free else self.guards

    def kind(self, setting: Setting) -> Fact:
        return fact("task:multiclass", classes=len(setting.classes))

    def assumptions(self, setting: Setting, state: State) -> Iterator[Fact]:
        for output in setting.outputs:
            if output.answers is not None:
                yield fact("highest-score")
            if "class scores" in output.offers and "top_k_accuracy" in setting.metrics:
                yield fact("top-k", k=top_k(len(setting.columns)))
        yield from super().assumptions(setting, state)
        cells = state.whole.cells[0]
        assert cells
        if others := set(cells.axes["truth"].labels).difference(setting.classes):
            yield fact("unlisted-classes", classes=sorted_labels(others))

    def across_models(self, subjects: Sequence[ClassifierEvaluation]) -> Iterator[Fact]:
        yield from super().across_models(subjects)
        if "quadratic_kappa" not in subjects[0].estimates:
            yield from islice(chain(*map(suspicions.neighbouring_mistakes, subjects)), 1)

    def in_practice(self, subject: ClassifierEvaluation) -> Fact:
        return fact("practice:right", share=accuracy(subject.tallied.counts))
