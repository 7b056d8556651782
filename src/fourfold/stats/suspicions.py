"""Signs that the columns are not what they were taken for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fourfold.columns.coded import Label
from fourfold.facts import Fact, fact
from fourfold.findings import SURE
from fourfold.formulas.rank_metrics import roc_auc
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import MARKERS
from fourfold.stats.distributions import binomial_tail, upper_tail
from fourfold.stats.evaluation import ClassifierEvaluation

MANY_ROWS = 50
"""From here on, an honest model rarely gets every row right."""
_SAMPLE = 2000  # rows, which show whether score columns are mixed up
_NO_BETTER = ("no-better-than-baseline", "unknown-labels", "inverted-score")


def perfect(subject: ClassifierEvaluation) -> Iterator[Fact]:
    rows, own, auc = subject.rows.summary.rows, subject.labelled, subject.estimates.get("roc_auc")
    sizes = subject.per_label.row_counts.actual
    if rows < MANY_ROWS or max(rows - sizes.max(), sizes.sum() - rows) < MANY_ROWS / 5:
        return  # nearly every row has the same answer
    if own is not None and (subject.tallied.truth == subject.tallied.pred).all():
        yield fact("perfect", rows=rows, ranking=False)
    elif auc and auc.value == 1:
        yield fact("perfect", rows=rows, ranking=True)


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
    chance = actual[truth[cells]] @ given[answer[cells]] / rows
    good = after - chance >= (rows - chance) / 5
    return (answer[moved], truth[moved], after / rows) if good else None


def _mixed_up(
    labels: Sequence[Label], truth: Array, answer: Array, count: Array, columns: bool
) -> Iterator[Fact]:
    hits = np.bincount(truth, count * (truth == answer))
    sizes = np.bincount(truth, count)
    if np.count_nonzero(sizes) < 2 or not (2 * hits < sizes).any():
        return
    if found := _better_mapping(truth, answer, count):
        pairs = [(labels[a], labels[b]) for a, b in zip(*found[:2], strict=True)]
        if all(answer is not None for answer, _ in pairs):
            numbers = {"before": hits.sum() / count.sum(), "after": found[2]}
            marker = next((label for label in labels if label in MARKERS), None)
            said = fact("mixed-up", pairs=pairs, columns=columns, marker=marker, **numbers)
            yield said._replace(covers=_NO_BETTER)


def mixed_up_answers(subject: ClassifierEvaluation) -> Iterator[Fact]:
    """Classes that are numbered one way in the truth and another in the predictions."""
    own, by_score = subject.tallied, subject.output.answers is not None
    if subject.labelled is None or (by_score and subject.setting.positive is not None):
        return  # a threshold decides these, and `inverted` looks at their order
    table = own.cells.pooled(truth=own.cells.axes["truth"], pred=own.cells.axes["pred"])
    place = {label: at for at, label in enumerate(own.labels)}
    truth, answer = (np.array([place[x] for x in a.labels])[a.codes] for a in table.axes.values())
    yield from _mixed_up(own.labels, truth, answer, table.count, by_score)


def mixed_up_columns(subject: ClassifierEvaluation) -> Iterator[Fact]:
    """The same of a score per class, where given predictions hide what it would answer."""
    kept = subject.rows.scores
    if subject.output.answers is not None or not (subject.ranked and kept):
        return
    if min(subject.ranked.per_column(roc_auc).values(), default=1) > 0.6 or not kept.sample:
        return
    rows = kept.sample.thinned(_SAMPLE)
    score, width = rows.scores[subject.model], len(subject.setting.columns)
    assert score is not None
    keys, count = np.unique(rows.truth.astype(int) * width + score.argmax(1), return_counts=True)
    yield from _mixed_up(subject.setting.columns, *np.divmod(keys, width), count, True)


def unlabelled(subjects: Sequence[ClassifierEvaluation]) -> Iterator[Fact]:
    """A usual marker that is one of many true classes, yet no model's answer."""
    first = subjects[0].tallied
    for marker in MARKERS if len(subjects[0].setting.classes) > 2 else ():
        if marker in subjects[0].setting.classes and all(
            own.labelled and not own.tallied.counts.predicted[own.tallied.labels.index(marker)]
            for own in subjects
        ):
            rows = first.row_counts.actual[first.labels.index(marker)]
            yield fact("unlabelled", marker=marker, rows=rows)


def listed_tags(subject: ClassifierEvaluation) -> Iterator[Fact]:
    """Classes such as `news,sport`, whose parts recur in other classes, or printed lists."""
    classes = [label for label in subject.setting.classes[:1000] if isinstance(label, str)]
    if all(label[:1] + label[-1:] == "[]" for label in classes):
        # Printed lists. Those of two numbers each could as well be ranges.
        sizes = {label: len(label.replace(",", " ").split()) for label in classes}
        longest = max(sizes, key=sizes.__getitem__, default="")
        if sizes.get(longest, 0) > 1 and (set(sizes.values()) != {2} or longest[1] in "'\""):
            yield fact("listed-tags", example=longest, separator="," if "," in longest else " ")
            return
    for separator in ",;|":
        joined = [label for label in classes if separator in label]
        if not joined:
            continue
        parts = {
            c: {re.sub(r"""^[\s[{('"]+|[\s\]})'"]+$""", "", p) for p in c.split(separator)}
            for c in classes
        }
        uses = Counter(part for own in parts.values() for part in own)
        recurring = [uses[part] > 1 for label in joined for part in parts[label]]
        if sum(recurring) >= 0.8 * len(recurring):
            yield fact("listed-tags", example=joined[0], separator=separator)
            return


def neighbouring_mistakes(subject: ClassifierEvaluation) -> Iterator[Fact]:
    """Numbered classes that are mistaken for the next number far more than for others."""
    own, classes = subject.tallied, subject.setting.classes
    if len(classes) < 3 or subject.labelled is None or any(type(x) is not int for x in classes):
        return
    size, wrong = (
        len(classes),
        (own.truth != own.pred) & (np.maximum(own.truth, own.pred) < len(classes)),
    )
    rank = np.argsort(np.argsort(np.array(classes)))
    truth, answer, count = rank[own.truth[wrong]], rank[own.pred[wrong]], own.cells.count[wrong]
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
    named[rank + 1] = own.row_counts.predicted[:size]
    chance = count @ ((named[truth] + named[truth + 2]) / (named.sum() - named[truth + 1]))
    chance /= mistakes
    if near / mistakes >= (1 + chance) / 2 and binomial_tail(near, mistakes, chance) < SURE:
        yield fact("looks-ordinal", share=near / mistakes)
