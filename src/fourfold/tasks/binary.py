"""Two classes, of which one is sought."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fourfold.columns import classes as naming
from fourfold.columns.coded import Label
from fourfold.errors import InputError, option, quoted
from fourfold.findings import Finding
from fourfold.slices.disparities import rate_gap
from fourfold.slices.tables import SliceTable
from fourfold.stats import pictures
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.results import Curve, Results, Threshold
from fourfold.stats.setting import Output, Reason, Setting
from fourfold.stats.thresholds import bands, thresholds
from fourfold.tallies.setup import CostMatrix, ModelColumns
from fourfold.tallies.state import State
from fourfold.tasks.classification import Classes, SingleLabel, offers_of, threshold_of
from fourfold.wording import count, number, plural, shown

_REASONS: dict[Reason, str] = {
    "usual": "",
    "asked": " (as asked)",
    "named": " (named by the score column)",
    "rarer": " (the rarer one)",
}


def _positive(classes: Sequence[Label], state: State) -> tuple[Label, Reason]:
    """The positive class and why: it was asked for, its name shows it, or it is the rarer."""
    asked, lone = state.options.positive, state.columns.lone_scores
    positive = naming.evident_positive(classes, asked, lone)
    both = f"{quoted(classes[0])} and {quoted(classes[1])}"
    if asked is not None:
        if positive is None:
            raise InputError(
                f"{option('positive', asked)} is neither of the classes {both}. Name one of them."
            )
        return positive, "asked"
    if positive is not None:
        for column in lone:
            naming.check_lone_score(column, classes[classes[0] == positive], positive)
        return positive, "named" if any(naming.names_class(c, positive) for c in lone) else "usual"
    if lone:
        raise InputError(
            f"The score {quoted(lone[0])} could be for either of the classes {both}, and the "
            f"wrong one would turn every result around. Say which: {option('positive', classes[1])}"
            + ("." if isinstance(classes[0], str) else f", or pass {option('task', 'regression')}.")
        )
    cells = state.whole.cells[0]
    assert cells
    truth = cells.axes["truth"]
    sizes = dict(zip(truth.labels, np.bincount(truth.codes, cells.weight_sum), strict=True))
    return min(reversed(classes), key=lambda label: sizes.get(label, 0)), "rarer"


class Binary(SingleLabel):
    name = "binary"
    always_two_classes = True
    options = ("positive", "labels", "threshold", "min_precision", "min_recall", "score", "cost")
    offers = ("labels", "one label", "positive", "ranking", "probabilities")
    metrics = (
        *("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "npv", "f1"),
        *("mcc", "kappa", "roc_auc", "average_precision", "log_loss", "brier", "ece"),
    )
    guards = ("roc_auc", "balanced_accuracy", "log_loss")
    slice_metrics = ("flagged", "recall", "false_alarm_rate")
    summary_metrics = ("recall", "precision", "accuracy", "specificity", "f1")

    def with_classes(self, state: State, classes: Classes) -> Setting:
        positive, reason = _positive(classes.reported, state)
        pair = [next(label for label in classes.reported if label != positive), positive]
        models = state.columns.models
        columns = classes.columns if any(model.matrix for model in models) else pair
        # Decisions by score are tallied as codes, whose bit i says that column i was flagged.
        answers = [pair[bits >> columns.index(positive) & 1] for bits in range(4)]

        def output(model: ModelColumns) -> Output:
            threshold = threshold_of(model, state)
            offers = offers_of(model, state, threshold is not None, "one label", "positive")
            by_score = model.decides_by_score(state.options)
            return Output(offers, threshold, answers if by_score else None, model.logits)

        outputs = [output(model) for model in models]
        return self._setting(
            state, outputs, classes=pair, columns=columns, positive=positive, reason=reason
        )

    def completed(self, results: Results, evaluations: Sequence[ClassifierEvaluation]) -> Results:
        counts = evaluations[0].tallied.counts
        rarest = float(counts.actual[:2].min() / counts.total)
        return super().completed(replace(results, rarest=rarest), evaluations)

    def _with_scores(
        self, results: Results, evaluations: Sequence[ClassifierEvaluation]
    ) -> Results:
        points, curves = list[Threshold](), list[Curve]()
        for evaluation in evaluations:
            points += (chosen := list(thresholds(evaluation)))
            curves.append(pictures.curve(evaluation, [point.threshold for point in chosen]))
        with_probabilities = [
            evaluation for evaluation in evaluations if "probabilities" in evaluation.output.offers
        ]
        return replace(
            results,
            thresholds=points,
            curves=curves,
            bands=[band for evaluation in evaluations for band in bands(evaluation)],
            histograms=[pictures.histogram(evaluation) for evaluation in evaluations],
            reliability=[pictures.reliability(evaluation) for evaluation in with_probabilities],
        )

    def slice_findings(
        self, tables: Sequence[SliceTable], evaluation: ClassifierEvaluation
    ) -> Iterator[Finding]:
        return rate_gap(tables, evaluation)

    def title(self, setting: Setting) -> str:
        return "Binary classification"

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        yield f"Positive class: {shown(setting.positive)}{_REASONS[setting.reason]}."
        yield from super().assumptions(setting, state)
        if (cost := setting.layout.cost) and not isinstance(cost, CostMatrix):
            alarm, miss = (f"its {shown(c)}" if isinstance(c, str) else number(c) for c in cost)
            yield f"A false positive costs {alarm}; a false negative costs {miss}."

    def in_practice(self, evaluation: ClassifierEvaluation) -> str | None:
        if evaluation.labelled is None:
            return None
        rows = evaluation.tallied.row_counts
        hits, positives, alarms = rows.hits[1], rows.actual[1], rows.predicted[1] - rows.hits[1]
        false = plural(alarms, "false alarm") if alarms else "no false alarms"
        false += ", counting each row once" * evaluation.tallied.weighted
        finds = f"finds {count(hits) if hits else 'none'} of the {plural(positives, 'positive')}"
        return f"It {finds}, with {false}." if positives else f"It raises {false}."
