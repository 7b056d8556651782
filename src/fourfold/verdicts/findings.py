"""The findings that hold for more than one task."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fourfold.columns.coded import Label
from fourfold.errors import listed, option, quoted
from fourfold.findings import FEW_CLUSTERS, FEW_IN_CLASS, FEW_ROWS, SURE, VERY_FEW_CLUSTERS, Finding
from fourfold.formulas.declaration import Description
from fourfold.kernels.score_rows import MOST_CLASSES
from fourfold.stats.comparisons import is_inverted
from fourfold.stats.distributions import chi_square_tail
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.results import Measure
from fourfold.wording import (
    at_threshold,
    count,
    exact,
    measured,
    percent,
    plural,
    shown,
    some,
    title,
)


@dataclass(frozen=True)
class FewRows(Finding):
    code = "few-rows"
    rows: int
    unit: str

    def message(self) -> str:
        return (
            f"With only {plural(self.rows, self.unit)}, every figure is rough and its interval "
            f"less reliable: score at least {FEW_ROWS}."
        )


def few_rows(models: Sequence[ModelEvaluation], unit: str = "row") -> Iterator[Finding]:
    if (rows := models[0].rows.summary.rows) < FEW_ROWS:
        yield FewRows(rows, unit)


@dataclass(frozen=True)
class FewClusters(Finding):
    code = "few-rows"
    clusters: int
    unit: str

    def message(self) -> str:
        how = "so intervals are wide and rough"
        if self.clusters < VERY_FEW_CLUSTERS:
            how = "which can tell very little: only a huge difference could be clear"
        return f"The rows come from only {plural(self.clusters, self.unit)}, {how}. Add more."


def few_clusters(models: Sequence[ModelEvaluation]) -> Iterator[Finding]:
    setting = models[0].setting
    unit = "series" if setting.layout.cluster == setting.layout.series else "cluster"
    sizes = (way.size for way in setting.design if not way.by_time)
    return (FewClusters(size, unit) for size in sizes if size < FEW_CLUSTERS)


@dataclass(frozen=True)
class FewInClass(Finding):
    code = "few-rows"
    classes: Sequence[Label]
    fewest: float

    def message(self) -> str:
        noun, verb = ("Class", "has") if len(self.classes) == 1 else ("Classes", "have")
        return (
            f"{noun} {some(self.classes)} {verb} under {FEW_IN_CLASS} rows (fewest: "
            f"{count(self.fewest)}). Figures that lean on so few are rough and their intervals "
            "less reliable: add examples."
        )


def few_in_class(models: Sequence[ClassifierEvaluation]) -> Iterator[Finding]:
    if len(models[0].setting.columns) > MOST_CLASSES and not models[0].labelled:
        return  # most tokens of a vocabulary are rare, and no figure is of one alone
    classes = models[0].setting.classes
    rows = models[0].per_label.row_counts.actual[: len(classes)]
    if few := [classes[at] for at in np.flatnonzero(rows < FEW_IN_CLASS).tolist()]:
        yield FewInClass(few, rows.min())


@dataclass(frozen=True)
class Imbalanced(Finding):
    code = "imbalanced"
    advises = True
    common: Label
    common_share: float
    rare: Label
    rare_share: float

    def message(self) -> str:
        return (
            f"Class {shown(self.common)} is {percent(self.common_share)} of the rows and class "
            f"{shown(self.rare)} only {percent(self.rare_share)}, so accuracy mostly reflects the "
            "common class. Quote precision and recall, never accuracy alone."
        )


def is_imbalanced(model: ClassifierEvaluation) -> bool:
    """Whether the commonest class has four times the rows of the rarest, and stands out."""
    counts = model.tallied.counts
    shares = counts.actual[: len(model.setting.classes)] / counts.total
    if len(shares) > 2:
        shares = shares[shares > 0]
        # With a few rows per class, chance alone spreads the sizes that far.
        statistic = model.rows.summary.rows * ((shares - shares.mean()) ** 2).sum() / shares.mean()
        uneven = len(shares) > 1 and chi_square_tail(statistic, len(shares) - 1) < SURE
        if not uneven or shares.max() < 1.5 * shares.mean():
            return False
    return bool(shares.max() >= 4 * shares.min())


def imbalanced(models: Sequence[ClassifierEvaluation]) -> Iterator[Finding]:
    if is_imbalanced(models[0]):
        counts, classes = models[0].tallied.counts, models[0].setting.classes
        shares = counts.actual[: len(classes)] / counts.total
        most, least = (
            shares.argmax(),
            np.where((shares > 0) | (len(classes) == 2), shares, 2).argmin(),
        )
        yield Imbalanced(classes[int(most)], shares[most], classes[int(least)], shares[least])


@dataclass(frozen=True)
class NoBetterThanBaseline(Finding):
    code = "no-better-than-baseline"
    about: Description
    measure: Measure
    baseline: str
    use: str | None
    """What the model is still good for, if it beats its baseline on another metric."""
    explains: tuple[type[Finding], ...] = ()

    @property
    def shown_by(self) -> str:
        return self.about.name

    def message(self) -> str:
        about, measure = self.about, self.measure
        ours, theirs = measured(about, measure.value), measured(about, measure.baseline)
        ahead = ours != theirs and measure.is_ahead(about)
        step = "Score more rows before relying on it." if ahead else "Do not rely on it yet."
        return (
            f"{about.title} is {ours}, and {self.baseline} {'also ' * (ours == theirs)}scores "
            f"{theirs}{'; the lead could be luck' * ahead}. {self.use or step}"
        )

    def covers(self, other: Finding) -> bool:
        # That a model is of no use need not be said again for each metric.
        return isinstance(other, self.explains) or (other.code == self.code and not self.use)

    def gist(self, model: str | None) -> Hashable:
        return re.sub(r"\d[\d.,]*", "", self.message())


def not_beaten(
    model: ModelEvaluation,
    name: str,
    baseline: str,
    uses: Mapping[str, str] | None = None,
    explains: tuple[type[Finding], ...] = (),
) -> Iterator[Finding]:
    """`uses` say what the model is still good for, if it beats the baseline of their metric."""
    if name in model.beaten or math.isnan(model.baselines.get(name, math.nan)):
        return
    measure, about = model.measures[name], model.setting.metrics[name].description
    untestable = measure.low is None and measure.is_ahead(about)
    # Where the truth never varies, no model could beat a constant.
    if not untestable and measure.baseline != about.ideal:
        use = next((use for other, use in (uses or {}).items() if other in model.beaten), None)
        yield NoBetterThanBaseline(about, measure, baseline, use, explains)


def _threshold_to_blame(model: ClassifierEvaluation) -> tuple[str | None, bool]:
    """Why good scores of two classes give poor accuracy, and whether one class goes unflagged."""
    if model.setting.positive is None or not model.labelled or "roc_auc" not in model.beaten:
        return None, False
    counts, rows, threshold = model.tallied.counts, model.tallied.row_counts, model.output.threshold
    asked = model.setting.options.threshold_of(model.name) is not None
    rare, auc = int(counts.actual[:2].argmin()), model.estimates["roc_auc"].value
    hits, actual = rows.hits[rare], rows.actual[rare]
    share = "none" if not hits else "all" if hits == actual else count(hits)
    share += f" of the {plural(actual, 'positive' if rare else 'negative')}"
    if counts.predicted[rare] <= (0 if asked else counts.actual[rare] / 2):
        what = "the threshold behind its predictions"
        if threshold is not None:
            what = f"the {'default ' * (not asked)}threshold of {exact(threshold)}"
        ranks = f"ranks {'well' if auc >= 0.7 else 'better than chance'} (ROC AUC {auc:.3f})"
        why = f"{what} is too {'high' if rare else 'low'} for it"
        return f"The model finds {share}, yet it {ranks}: {why}.", True
    if not rare or counts.hits.sum() > counts.actual.max():
        return None, False
    price = f"finding {share}{at_threshold(threshold)}"
    return f"That is the price of {price}: judge it by recall and precision.", False


def no_better_than_one_answer(model: ClassifierEvaluation) -> Iterator[Finding]:
    uses = {"balanced_accuracy": "Judge it by the recall of each class instead."}
    cause, misplaced = _threshold_to_blame(model)
    for name in "quadratic_kappa", *["roc_auc"] * (not model.decides):
        if name in model.beaten:
            uses[name] = f"Judge it by {title(model.setting.metrics[name])} instead."
    if cause:
        uses = {"roc_auc": cause}
    if model.billed:  # prices say what counts, and where a threshold belongs
        priced = "Mistakes have prices here: judge it by its cost instead."
        uses, misplaced = dict.fromkeys([*uses, "cost"], priced), model.billed.tuned
    commonest = model.tallied.labels[int(model.tallied.counts.actual.argmax())]
    explains = (Imbalanced, NeverPredicted) if misplaced else (Imbalanced,)
    return not_beaten(model, "accuracy", f"always answering {shown(commonest)}", uses, explains)


def no_better_order(model: ClassifierEvaluation) -> Iterator[Finding]:
    return not_beaten(model, "roc_auc", "a random order")


@dataclass(frozen=True)
class NeverPredicted(Finding):
    code = "class-never-predicted"
    classes: Sequence[Label]
    rows: float
    threshold: float | None
    move: str | None

    def message(self) -> str:
        noun, owner = ("class", "its") if len(self.classes) == 1 else ("classes", "their")
        step = "Check that it was trained on such rows, and can give that answer."
        return (
            f"The model never predicts {noun} {some(self.classes)}{at_threshold(self.threshold)}, "
            f"so it misses {owner} {plural(self.rows, 'row')}. "
            + (f"Try a {self.move} threshold." if self.move else step)
        )


def never_predicted(model: ClassifierEvaluation) -> Iterator[Finding]:
    answers, size, threshold = model.labelled, len(model.setting.classes), model.output.threshold
    if answers is None:
        return
    # Among free-form answers, missing a class of one row is an ordinary mistake.
    present = answers.row_counts.actual[:size] > (size > FEW_ROWS)
    never = np.flatnonzero(present & (answers.counts.predicted[:size] == 0))
    if never.size:
        # Moving a threshold is no remedy if the scores are useless, or the caller has settled it.
        useless = "roc_auc" in model.estimates and "roc_auc" not in model.beaten
        fixed = threshold is None or model.decides or model.billed or useless
        move = "higher" if model.setting.positive is not None and never[0] == 0 else "lower"
        classes, rows = (
            [answers.labels[at] for at in never.tolist()],
            answers.row_counts.actual[never].sum(),
        )
        yield NeverPredicted(classes, rows, threshold, None if fixed else move)


@dataclass(frozen=True)
class Unanswered(Finding):
    code = "no-answer"
    rows: float
    share: float

    def message(self) -> str:
        return (
            f"In {plural(self.rows, 'row')} ({percent(self.share)}) there is no prediction, which "
            "counts as an error. Find out why the model gave none."
        )


def unanswered(model: ClassifierEvaluation) -> Iterator[Finding]:
    if (answers := model.labelled) and None in answers.labels:
        at, counts = answers.labels.index(None), answers.counts
        yield Unanswered(answers.row_counts.predicted[at], counts.predicted[at] / counts.total)


@dataclass(frozen=True)
class UnknownLabels(Finding):
    code = "unknown-labels"
    labels: Sequence[Label]
    rows: float
    share: float
    misspelt_rows: float
    misspelling: tuple[Label, Label] | None

    def message(self) -> str:
        which, step = listed(self.labels[:3]), "Limit the model to the known classes."
        if len(self.labels) > 3:
            which = f"{len(self.labels):,} different answers, such as {which}, which a table lists"
        if self.misspelling:
            step = (
                f"Letter case or punctuation alone explains {plural(self.misspelt_rows, 'row')} "
                f"({' for '.join(map(quoted, self.misspelling))}). "
                f"Pass {option('normalize', 'case,punctuation')}."
            )
        return (
            f"In {plural(self.rows, 'row')} ({percent(self.share)}) the prediction is not a true "
            f"class and counts as an error: {which}. {step}"
        )


def _letters(label: object) -> str:
    return re.sub(r"[\W_]+", "", str(label).casefold())


def unknown_labels(model: ClassifierEvaluation) -> Iterator[Finding]:
    answers, classes = model.labelled, model.setting.classes
    if answers is None:
        return
    rows, labels = answers.row_counts, answers.labels
    unseen = len(classes) + np.flatnonzero(rows.actual[len(classes) :] == 0)
    unseen = unseen[np.argsort(-rows.predicted[unseen], kind="stable")]
    if strays := [at for at in unseen.tolist() if labels[at] is not None]:
        # Classes such as A+ and A-, which share their letters, explain no answer.
        texts = [label for label in classes if isinstance(label, str)]
        uses = Counter(map(_letters, texts))
        spelled = {key: label for label in texts if (key := _letters(label)) and uses[key] == 1}
        near = [at for at in strays if _letters(labels[at]) in spelled]
        yield UnknownLabels(
            [labels[at] for at in strays],
            rows.predicted[strays].sum(),
            answers.counts.predicted[strays].sum() / answers.counts.total,
            rows.predicted[near].sum(),
            (labels[near[0]], spelled[_letters(labels[near[0]])]) if near else None,
        )


@dataclass(frozen=True)
class InvertedScore(Finding):
    code = "inverted-score"
    urgency = 2
    about: Description
    auc: Measure
    negative: Label

    def message(self) -> str:
        step = "Check that no two columns are swapped, so that each is the class it is taken for."
        if self.negative is not None:
            negative = shown(self.negative)
            step = f"If it is the score for class {negative}, make that the positive class."
        return (
            f"The score points the wrong way: ROC AUC {self.auc.worded(self.about)}, where a "
            f"random order gets 0.5. Reversed it would get {1 - (self.auc.value or 0):.3f}. {step}"
        )

    @property
    def misreading(self) -> str:
        return "the score points the wrong way"

    def covers(self, other: Finding) -> bool:
        return isinstance(other, NoBetterThanBaseline)


def inverted(model: ClassifierEvaluation) -> Iterator[Finding]:
    if is_inverted(model):
        setting = model.setting
        lone = setting.positive is not None and not setting.layout.classes
        about = setting.metrics["roc_auc"].description
        yield InvertedScore(about, model.measures["roc_auc"], setting.classes[0] if lone else None)
