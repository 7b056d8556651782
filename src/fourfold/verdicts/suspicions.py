"""Signs that the columns are not what they were taken for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from fourfold.columns.coded import Label
from fourfold.errors import option, quoted
from fourfold.findings import SURE, Finding
from fourfold.formulas.rank_metrics import roc_auc
from fourfold.kernels.arrays import Array
from fourfold.kernels.score_rows import MOST_CLASSES
from fourfold.rows.batch import MARKERS
from fourfold.stats.distributions import binomial_tail, upper_tail
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.verdicts.findings import InvertedScore, NoBetterThanBaseline, UnknownLabels
from fourfold.wording import percent, plural, shown, some

MANY_ROWS = 50
"""From here on, an honest model rarely gets every row right."""
_SAMPLE = 2000  # rows, which show whether score columns are mixed up


@dataclass(frozen=True)
class Perfect(Finding):
    code = "perfect"
    urgency = 2
    rows: int
    only_order: bool = False

    def message(self) -> str:
        what = "in perfect order" if self.only_order else "predicted without one mistake"
        return (
            f"All {plural(self.rows, 'row')} are {what}, which usually means a leak. Check that "
            "the truth is not the model's own answer, and that the model saw neither it nor these "
            "rows."
        )


def perfect(model: ClassifierEvaluation) -> Iterator[Finding]:
    rows, auc = model.rows.summary.rows, model.estimates.get("roc_auc")
    sizes = model.per_label.row_counts.actual
    if rows < MANY_ROWS or max(rows - sizes.max(), sizes.sum() - rows) < MANY_ROWS / 5:
        return  # nearly every row has the same answer
    if model.labelled and (model.tallied.truth == model.tallied.pred).all():
        yield Perfect(rows)
    elif auc and auc.value == 1:
        yield Perfect(rows, only_order=True)


@dataclass(frozen=True)
class MixedUp(Finding):
    code = "mixed-up"
    urgency = 2
    readings: Sequence[tuple[Label, Label]]
    """Each answer, and the class that it seems to stand for."""
    before: float
    after: float
    columns: bool
    marker: int | None

    def message(self) -> str:
        moves = some(
            [f"{shown(given, 25)} as {shown(meant, 25)}" for given, meant in self.readings]
        )
        step = "Check how the model's answers are mapped to classes."
        if self.columns:
            step = f"Rename them, or pass {option('labels')} in their order."
        if (marker := self.marker) is not None:
            step += f" If {marker} marks rows with no label, pass {option('ignore', marker)}."
        return (
            f"{self.misreading.capitalize()}: reading {moves} would make {percent(self.after)} of "
            f"rows right, not {percent(self.before)}. {step}"
        )

    @property
    def misreading(self) -> str:
        return "the score columns seem swapped" if self.columns else "the classes seem mixed up"

    def covers(self, other: Finding) -> bool:
        return isinstance(other, (NoBetterThanBaseline, UnknownLabels, InvertedScore))


def _better_mapping(truth: Array, answer: Array, count: Array) -> tuple[Array, Array, float] | None:
    """Answers, the classes that they seem to stand for, and the share that is right if they do.

    Each class claims its commonest answer. That must remove a third of the mistakes, by more
    than picking the largest cells could, and leave a model that is well above chance.
    """
    size, rows = max(truth.max(), answer.max()) + 1, count.sum()
    actual, given = np.bincount(truth, count, size), np.bincount(answer, count, size)
    cells = np.argsort(-count / actual[truth], kind="stable")
    for axis in (truth, answer):  # of several claims by a class or on an answer, the strongest
        cells = cells[np.sort(np.unique(axis[cells], return_index=True)[1])]
    moved = cells[truth[cells] != answer[cells]]
    right = truth == answer
    gained, lost = count[moved].sum(), count[right & np.isin(answer, answer[moved])].sum()
    gain, after = gained - lost - len(moved), count[right].sum() + gained - lost
    if 3 * gain < count[~right].sum() or not upper_tail(gain, gained + lost) < SURE:
        return None
    expected = actual[truth[cells]] @ given[answer[cells]] / rows
    good = after - expected >= (rows - expected) / 5
    return (answer[moved], truth[moved], after / rows) if good else None


def _mixed_up(
    labels: Sequence[Label], truth: Array, answer: Array, count: Array, columns: bool
) -> Iterator[Finding]:
    hits = np.bincount(truth, count * (truth == answer))
    sizes = np.bincount(truth, count)
    if np.count_nonzero(sizes) < 2 or not (2 * hits < sizes).any():
        return
    if mapping := _better_mapping(truth, answer, count):
        pairs = [(labels[a], labels[b]) for a, b in zip(*mapping[:2], strict=True)]
        if all(answer is not None for answer, _ in pairs):
            marker = next((marker for marker in MARKERS if marker in labels), None)
            yield MixedUp(pairs, hits.sum() / count.sum(), mapping[2], columns, marker)


def mixed_up_answers(model: ClassifierEvaluation) -> Iterator[Finding]:
    """Classes that are numbered one way in the truth and another in the predictions."""
    tallied, by_score = model.tallied, model.output.answers is not None
    if model.labelled is None or (by_score and model.setting.positive is not None):
        return  # a threshold decides these, and `inverted` looks at their order
    table = tallied.cells.pooled(truth=tallied.cells.axes["truth"], pred=tallied.cells.axes["pred"])
    place = {label: at for at, label in enumerate(tallied.labels)}
    truth, answer = (np.array([place[x] for x in a.labels])[a.codes] for a in table.axes.values())
    yield from _mixed_up(tallied.labels, truth, answer, table.count, by_score)


def mixed_up_columns(model: ClassifierEvaluation) -> Iterator[Finding]:
    """The same of a score per class, where given predictions hide what it would answer."""
    kept = model.rows.scores
    if (
        model.output.answers is not None
        or model.setting.positive is not None
        or not (model.ranked and kept)
    ):
        return
    if min(model.ranked.per_column(roc_auc).values(), default=1) > 0.6 or not kept.sample:
        return
    rows = kept.sample.thinned(_SAMPLE)
    score, width = rows.scores[model.model], len(model.setting.columns)
    assert score is not None
    keys, count = np.unique(rows.truth.astype(int) * width + score.argmax(1), return_counts=True)
    yield from _mixed_up(model.setting.columns, *np.divmod(keys, width), count, True)


@dataclass(frozen=True)
class Unlabelled(Finding):
    code = "unlabelled"
    urgency = 2
    marker: int
    rows: float

    def message(self) -> str:
        return (
            f"The truth is {self.marker} in {plural(self.rows, 'row')}, and no model ever predicts "
            "that, so they all count as mistakes. If it marks rows with no label, pass "
            f"{option('ignore', self.marker)}."
        )


def unlabelled(models: Sequence[ClassifierEvaluation]) -> Iterator[Finding]:
    """A usual marker that is one of many true classes, yet no model's answer."""
    first, setting = models[0].tallied, models[0].setting
    for marker in (
        MARKERS if len(setting.classes) > 2 and len(setting.columns) <= MOST_CLASSES else ()
    ):
        if marker in setting.classes and all(
            m.labelled and not m.tallied.counts.predicted[m.tallied.labels.index(marker)]
            for m in models
        ):
            yield Unlabelled(marker, first.row_counts.actual[first.labels.index(marker)])


@dataclass(frozen=True)
class ListedTags(Finding):
    code = "listed-tags"
    urgency = 2
    example: str
    separator: str

    def message(self) -> str:
        return (
            f"Classes such as {quoted(self.example)} look like lists of tags, but each list is "
            f"scored as one class. Pass {option('split', self.separator)} to score the tags."
        )


def listed_tags(models: Sequence[ClassifierEvaluation]) -> Iterator[Finding]:
    """Classes such as `news,sport`, whose parts recur in other classes, or printed lists."""
    classes = [label for label in models[0].setting.classes[:1000] if isinstance(label, str)]
    if all(label[:1] + label[-1:] == "[]" for label in classes):
        # Printed lists. Those of two numbers each could as well be ranges.
        sizes = {label: len(label.replace(",", " ").split()) for label in classes}
        longest = max(sizes, key=sizes.__getitem__, default="")
        if sizes.get(longest, 0) > 1 and (set(sizes.values()) != {2} or longest[1] in "'\""):
            yield ListedTags(longest, "," if "," in longest else " ")
            return
    for separator in ",;|":
        joined = [label for label in classes if separator in label]
        if not joined:
            continue
        parts = {
            c: {re.sub(r"""^[\s[{('"]+|[\s\]})'"]+$""", "", p) for p in c.split(separator)}
            for c in classes
        }
        uses = Counter(part for tags in parts.values() for part in tags)
        recurring = [uses[part] > 1 for label in joined for part in parts[label]]
        if sum(recurring) >= 0.8 * len(recurring):
            yield ListedTags(joined[0], separator)
            return


@dataclass(frozen=True)
class LooksOrdinal(Finding):
    code = "looks-ordinal"
    share: float

    def message(self) -> str:
        return (
            f"{percent(self.share)} of the mistakes fall on a neighbouring number. If the classes "
            f"have an order, pass {option('task', 'ordinal')}, so that near misses count for less."
        )


def looks_ordinal(models: Sequence[ClassifierEvaluation]) -> Iterator[Finding]:
    if "quadratic_kappa" not in models[0].estimates:
        yield from islice(chain(*map(_neighbouring_mistakes, models)), 1)


def _neighbouring_mistakes(model: ClassifierEvaluation) -> Iterator[Finding]:
    """Numbered classes that are mistaken for the next number far more than for others."""
    tallied, classes = model.tallied, model.setting.classes
    if len(classes) < 3 or model.labelled is None or any(type(x) is not int for x in classes):
        return
    size = len(classes)
    wrong = (tallied.truth != tallied.pred) & (np.maximum(tallied.truth, tallied.pred) < size)
    rank = np.argsort(np.argsort(np.array(classes)))
    truth, answer, count = (
        rank[tallied.truth[wrong]],
        rank[tallied.pred[wrong]],
        tallied.cells.count[wrong],
    )
    mistakes, near = count.sum(), count @ (abs(truth - answer) == 1)
    if not 3 * near >= 2 * mistakes > 0:
        return
    # On a scale the steps are even, and nearly every one is crossed: twins such as B-PER and
    # I-PER have neighbouring numbers too.
    crossed = np.bincount(np.minimum(truth, answer), count * (abs(truth - answer) == 1), size - 1)
    even = len(set(np.diff(np.sort(np.array(classes))).tolist())) == 1
    if not even or (crossed > near / size / 20).mean() < 0.75:
        return
    # Were the order irrelevant, a mistake would name the other classes as often as they are named.
    named = np.zeros(size + 2)
    named[rank + 1] = tallied.row_counts.predicted[:size]
    expected = count @ ((named[truth] + named[truth + 2]) / (named.sum() - named[truth + 1]))
    expected /= mistakes
    if near / mistakes >= (1 + expected) / 2 and binomial_tail(near, mistakes, expected) < SURE:
        yield LooksOrdinal(near / mistakes)
