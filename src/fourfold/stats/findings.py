"""What a bare number hides, where it holds for more than one task."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fourfold.columns.coded import Label
from fourfold.facts import Fact, fact
from fourfold.findings import SURE
from fourfold.kernels.arrays import Array
from fourfold.stats.distributions import chi_square_tail, upper_tail
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation

FEW_IN_CLASS, FEW_ROWS, FEW_CLUSTERS = 10, 30, 20


def few_rows(subject: ModelEvaluation) -> Iterator[Fact]:
    if subject.rows.summary.rows < FEW_ROWS:
        yield fact("few-rows", rows=subject.rows.summary.rows, enough=FEW_ROWS)


def few_clusters(subject: ModelEvaluation) -> Iterator[Fact]:
    for way in subject.setting.design:
        if not way.by_time and way.size < FEW_CLUSTERS:
            yield fact("few-rows:clusters", clusters=way.size)


def few_in_class(subject: ClassifierEvaluation) -> Iterator[Fact]:
    classes = subject.setting.classes
    rows = subject.per_label.row_counts.actual[: len(classes)]
    if few := [classes[at] for at in np.flatnonzero(rows < FEW_IN_CLASS).tolist()]:
        yield fact("few-rows:classes", classes=few, fewest=rows.min(), enough=FEW_IN_CLASS)


def _is_imbalanced(shares: Array, rows: int) -> bool:
    """Whether the commonest class has four times the rows of the rarest, and stands out."""
    if len(shares) > 2:
        shares = shares[shares > 0]
        # With a few rows per class, chance alone spreads the sizes that far.
        surplus = rows * ((shares - shares.mean()) ** 2).sum() / shares.mean()
        uneven = len(shares) > 1 and chi_square_tail(surplus, len(shares) - 1) < SURE
        if not uneven or shares.max() < 1.5 * shares.mean():
            return False
    return bool(shares.max() >= 4 * shares.min())


def imbalanced(subject: ClassifierEvaluation) -> Iterator[Fact]:
    counts, classes = subject.tallied.counts, subject.setting.classes
    shares = counts.actual[: len(classes)] / counts.total
    if _is_imbalanced(shares, subject.rows.summary.rows):
        most = int(shares.argmax())
        least = int(np.where((shares > 0) | (len(classes) == 2), shares, 2).argmin())
        common, rare = ((classes[at], shares[at]) for at in (most, least))
        yield fact("imbalanced", common=common, rare=rare)


def not_beaten(
    subject: ModelEvaluation, name: str, rival: Fact, uses: Mapping[str, Fact] | None = None
) -> Iterator[Fact]:
    """`uses` say what the model is still good for, if it beats its baseline on another metric."""
    if name in subject.beaten or math.isnan(subject.baselines.get(name, math.nan)):
        return
    measure, about = subject.measures[name], subject.setting.metrics[name].description
    if measure.low is None and measure.is_ahead(about):
        return  # the lead cannot be tested either way
    if measure.baseline == about.bounds[about.best == "high"]:
        return  # the truth never varies, so no model could beat a constant
    use = next((use for other, use in (uses or {}).items() if other in subject.beaten), None)
    found = fact("no-better-than-baseline", about=about, measure=measure, rival=rival, use=use)
    # That a model is of no use need not be said again for each metric.
    yield found._replace(covers=use.covers if use else (found.code,))


def no_better_than_one_answer(
    subject: ClassifierEvaluation, uses: Mapping[str, Fact]
) -> Iterator[Fact]:
    own = subject.tallied
    rival = fact("rival:answer", label=own.labels[int(own.counts.actual.argmax())])
    others = ["quadratic_kappa", *["roc_auc"] * (not subject.decides)]
    for name in (name for name in others if name in subject.beaten and name not in uses):
        uses = {**uses, name: fact("use:other", about=subject.setting.metrics[name].description)}
    if subject.billed:  # prices say what counts, and where a threshold belongs
        use = fact("use:cost")._replace(covers=("class-never-predicted",) * subject.billed.tuned)
        uses = dict.fromkeys([*uses, "cost"], use)
    for found in not_beaten(subject, "accuracy", rival, uses):
        yield found._replace(covers=("imbalanced", *found.covers))


def no_better_order(subject: ClassifierEvaluation) -> Iterator[Fact]:
    return not_beaten(subject, "roc_auc", fact("rival:order"))


def never_predicted(subject: ClassifierEvaluation) -> Iterator[Fact]:
    own, size = subject.labelled, len(subject.setting.classes)
    if own is None:
        return
    # Among free-form answers, missing a class of one row is an ordinary mistake.
    held = own.row_counts.actual[:size] > (size > FEW_ROWS)
    never = np.flatnonzero(held & (own.counts.predicted[:size] == 0))
    if never.size:
        # Moving a threshold is no remedy if the scores are useless, or the caller has settled it.
        settled = subject.decides or subject.billed
        useless = "roc_auc" in subject.estimates and "roc_auc" not in subject.beaten
        movable = subject.output.threshold is not None and not (settled or useless)
        negative = subject.setting.positive is not None and never[0] == 0
        yield fact(
            "class-never-predicted",
            classes=[own.labels[at] for at in never.tolist()],
            rows=own.row_counts.actual[never].sum(),
            threshold=subject.output.threshold,
            move=("higher" if negative else "lower") if movable else None,
        )


def unanswered(subject: ClassifierEvaluation) -> Iterator[Fact]:
    own = subject.labelled
    if own is not None and None in own.labels:
        at = own.labels.index(None)
        share = own.counts.predicted[at] / own.counts.total
        yield fact("no-answer", rows=own.row_counts.predicted[at], share=share)


def _letters(label: object) -> str:
    return re.sub(r"[\W_]+", "", str(label).casefold())


def _spellings(classes: Sequence[Label]) -> dict[str, str]:
    """The classes by their bare letters, except those such as A+ and A- that share them."""
    texts = [label for label in classes if isinstance(label, str)]
    uses = Counter(map(_letters, texts))
    return {key: label for label in texts if (key := _letters(label)) and uses[key] == 1}


def unknown(subject: ClassifierEvaluation) -> Iterator[Fact]:
    own, classes = subject.labelled, subject.setting.classes
    if own is None:
        return
    rows = own.row_counts
    strays = len(classes) + np.flatnonzero(rows.actual[len(classes) :] == 0)
    strays = strays[[own.labels[at] is not None for at in strays.tolist()]]
    if not strays.size:
        return
    strays = strays[np.argsort(-rows.predicted[strays], kind="stable")]
    spelled = _spellings(classes)
    near = [at for at in strays.tolist() if _letters(own.labels[at]) in spelled]
    yield fact(
        "unknown-labels",
        labels=[own.labels[at] for at in strays.tolist()],
        rows=rows.predicted[strays].sum(),
        share=own.counts.predicted[strays].sum() / own.counts.total,
        near_rows=rows.predicted[near].sum(),
        near=(own.labels[near[0]], spelled[_letters(own.labels[near[0]])]) if near else None,
    )


def is_inverted(subject: ModelEvaluation) -> bool:
    """Beyond doubt, or one useless model in forty would be told to turn its scores round."""
    auc = subject.estimates.get("roc_auc")
    return bool(auc and auc.high < 0.5 and upper_tail(0.5 - auc.value, auc.variance) < SURE)


def inverted(subject: ClassifierEvaluation) -> Iterator[Fact]:
    if is_inverted(subject):
        setting = subject.setting
        lone = setting.positive is not None and not setting.layout.classes
        found = fact(
            "inverted-score",
            about=setting.metrics["roc_auc"].description,
            measure=subject.measures["roc_auc"],
            negative=setting.classes[0] if lone else None,
        )
        yield found._replace(covers=("no-better-than-baseline",))
