"""Two classes, of which one is sought."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from fourfold.columns import classes as naming
from fourfold.columns.coded import Label
from fourfold.errors import InputError, option, quoted
from fourfold.facts import Fact, fact
from fourfold.findings import Finding
from fourfold.formulas.declaration import Need
from fourfold.slices.disparities import rate_gap
from fourfold.slices.tables import SliceTable
from fourfold.stats import findings, pictures, suspicions
from fourfold.stats.calibration import miscalibrated
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.results import Curve, Results, Threshold
from fourfold.stats.setting import Output, Reason, Setting
from fourfold.stats.thresholds import bands, thresholds
from fourfold.tallies.setup import CostMatrix, ModelColumns
from fourfold.tallies.state import State
from fourfold.tasks.classification import (
    ANSWER_FINDINGS,
    Classes,
    SingleLabel,
    offers_of,
    threshold_of,
)


def _positive(classes: Sequence[Label], state: State) -> tuple[Label, Reason]:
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
    sizes = dict(zip(truth.labels, np.bincount(truth.codes, cells.mass), strict=True))
    return min(reversed(classes), key=lambda label: sizes.get(label, 0)), "rarer"


def no_better_than_one_answer(subject: ClassifierEvaluation) -> Iterator[Fact]:
    """With a rare class, that mostly comes from where the threshold stands."""
    uses = {"balanced_accuracy": fact("use:recalls")}
    if subject.labelled and (auc := subject.measures.get("roc_auc")):
        counts, rows = subject.tallied.counts, subject.tallied.row_counts
        asked = subject.setting.options.threshold_of(subject.name) is not None
        rare = int(counts.actual[:2].argmin())
        threshold = subject.output.threshold
        if counts.predicted[rare] <= (0 if asked else counts.actual[rare] / 2):
            about = subject.setting.metrics[auc.metric].description
            use = fact(
                "use:ranking",
                about=about,
                measure=auc,
                lower=bool(rare),
                asked=asked,
                threshold=threshold,
            )
            uses = {auc.metric: use._replace(covers=("class-never-predicted",))}
        elif rare and counts.hits.sum() <= counts.actual.max():
            uses = {
                auc.metric: fact(
                    "use:price", found=rows.hits[1], positives=rows.actual[1], threshold=threshold
                )
            }
    return findings.no_better_than_one_answer(subject, uses)


class Binary(SingleLabel):
    name = "binary"
    surely_binary = True
    options = ("positive", "labels", "threshold", "min_precision", "min_recall", "score", "cost")
    offers: ClassVar[tuple[Need, ...]] = (
        "labels",
        "one label",
        "positive",
        "ranking",
        "probabilities",
    )
    metrics = (
        *("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "npv", "f1"),
        *("mcc", "kappa", "roc_auc", "average_precision", "log_loss", "brier", "ece"),
    )
    guards = ("roc_auc", "balanced_accuracy", "accuracy", "log_loss")
    slice_metrics = ("flagged", "recall", "false_alarm_rate")
    telling = ("recall", "precision", "accuracy", "specificity", "f1")
    findings = (
        no_better_than_one_answer,
        *ANSWER_FINDINGS,
        suspicions.perfect,
        miscalibrated,
    )

    def with_classes(self, state: State, classes: Classes) -> Setting:
        positive, reason = _positive(classes.reported, state)
        pair = [classes.reported[classes.reported[0] == positive], positive]
        models = state.columns.models
        columns = classes.columns if any(model.matrix for model in models) else pair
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

    def completed(self, results: Results, subjects: Sequence[ClassifierEvaluation]) -> Results:
        counts = subjects[0].tallied.counts
        rarest = float(counts.actual[:2].min() / counts.total)
        return super().completed(replace(results, rarest=rarest), subjects)

    def _with_scores(self, results: Results, subjects: Sequence[ClassifierEvaluation]) -> Results:
        points, curves = list[Threshold](), list[Curve]()
        for subject in subjects:
            points += (own := list(thresholds(subject)))
            curves.append(pictures.curve(subject, [point.threshold for point in own]))
        chances = [subject for subject in subjects if "probabilities" in subject.output.offers]
        return replace(
            results,
            thresholds=points,
            curves=curves,
            bands=[band for subject in subjects for band in bands(subject)],
            histograms=[pictures.histogram(subject) for subject in subjects],
            reliability=[pictures.reliability(subject) for subject in chances],
        )

    def slice_findings(
        self, tables: Sequence[SliceTable], subject: ClassifierEvaluation
    ) -> Iterator[Fact | Finding]:
        return rate_gap(tables, subject)

    def kind(self, setting: Setting) -> Fact:
        return fact("task:binary")

    def assumptions(self, setting: Setting, state: State) -> Iterator[Fact]:
        yield fact("positive", label=setting.positive, reason=setting.reason)
        yield from super().assumptions(setting, state)
        if (cost := setting.layout.cost) and not isinstance(cost, CostMatrix):
            yield fact("prices", fp=cost[0], fn=cost[1])

    def in_practice(self, subject: ClassifierEvaluation) -> Fact | None:
        if subject.labelled is None:
            return None
        rows = subject.tallied.row_counts
        return fact(
            "practice:finds",
            hits=rows.hits[1],
            positives=rows.actual[1],
            alarms=rows.predicted[1] - rows.hits[1],
            weighted=subject.tallied.weighted,
        )
