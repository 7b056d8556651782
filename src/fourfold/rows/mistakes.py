"""How wrong each row is, which rows are the worst, and how a report lists them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.columns import classes as naming
from fourfold.columns.coded import Coded, Label
from fourfold.columns.indicators import is_sparse
from fourfold.kernels.arrays import Array
from fourfold.kernels.score_rows import softmax
from fourfold.rows.batch import Origin, nothing
from fourfold.tallies.runs import expit
from fourfold.tallies.worst_rows import Shown, WorstRow, WorstRows

MOST_MISTAKES = 10_000
_OFF_SCALE = 1e15

Lookup = Callable[[int], Shown]


class RowErrors(NamedTuple):
    """One model's view of a batch."""

    size: Array | None
    """Per row, how much is wrong. None for scores that decide nothing."""
    truth: Lookup
    pred: Lookup
    score: Lookup = nothing
    sureness: Array | None = None
    """What orders the wrong rows, if not their size."""
    sides: Array | None = None
    """As in `WorstRow`."""
    right: float = 0.0
    """The size at which nothing is wrong."""
    time: Callable[[int], Label] = nothing


def _values(column: Array) -> Lookup:
    return lambda row: column[row].item()


def _labels(column: Coded) -> Lookup:
    return lambda row: column.labels[column.codes[row]]


def misses(truth: Array, pred: Array) -> RowErrors:
    """Of predicted quantities."""
    return RowErrors(abs(pred - truth), _values(truth), _values(pred))


def low_grades(grade: Array) -> RowErrors:
    """No grade is known to be the best there is, unless all are 0 or 1."""
    right = -1.0 if ((grade == 0) | (grade == 1)).all() else -math.inf
    return RowErrors(-grade.astype(np.float64), nothing, nothing, _values(grade), right=right)


def wrong_answers(truth: Coded, answers: Coded) -> RowErrors:
    """Of given labels."""
    code = {label: at for at, label in enumerate(truth.labels)}
    as_truth = np.array([code.get(label, -1) for label in answers.labels])
    return RowErrors(as_truth[answers.codes] != truth.codes, _labels(truth), _labels(answers))


def wrong_flags(truth: Coded, answers: Coded, target: Array, decides: bool) -> RowErrors:
    """Of answers that have a bit for each flagged column, of which one alone should be."""
    bits = np.array(answers.labels)[answers.codes]
    wrong = bits != (2 * target if len(answers.labels) == 2 else 1 + target)
    return RowErrors(wrong if decides else None, _labels(truth), _labels(answers))


def wrong_columns(truth: Coded, answers: Coded, target: Array) -> RowErrors:
    """Of answers that are each row's best column."""
    return RowErrors(answers.codes != target, _labels(truth), _labels(answers))


def by_lone_score(errors: RowErrors, score: Array, target: Array) -> RowErrors:
    """Worst are the lowest scores of one class and the highest of the other.

    Of two columns, either may turn out to be the positive one, so both are kept.
    """
    lone = score if score.ndim == 1 else score[:, 1]
    shown = _values(score) if score.ndim == 1 else lambda row: tuple(score[row].tolist())
    return errors._replace(score=shown, sureness=np.where(target, -lone, lone), sides=target)


def by_score_of_answer(
    errors: RowErrors, score: Array, logits: bool, answers: Coded, classes: Sequence[Label] | None
) -> RowErrors:
    """`classes` are those of the columns, or None where the answers are columns themselves."""
    columns = answers.codes
    if classes is not None:
        named = naming.column_classes(classes, [x for x in answers.labels if x is not None])
        place = {label: at for at, label in enumerate(named)}
        columns = np.array([place.get(label, -1) for label in answers.labels])[columns]
    if logits:
        of_answer = np.exp(-softmax(score, np.maximum(columns, 0)).log_loss)
    else:
        of_answer = score[np.arange(len(score)), columns]
    return errors._replace(
        score=lambda row: of_answer[row].item() if columns[row] >= 0 else None,
        sureness=np.where(columns >= 0, of_answer, -np.inf),
    )


def by_distance(
    errors: RowErrors, truth: Coded, answers: Coded, scale: Sequence[Label]
) -> RowErrors:
    """Ordered classes, which without a `scale` are numbers. An answer off the scale is worst."""
    place = {naming.spelling(label): at for at, label in enumerate(scale)}

    def steps(column: Coded) -> Array:
        places = [place.get(naming.spelling(x)) if scale else x for x in column.labels]
        return np.array([x if isinstance(x, int) else np.nan for x in places])[column.codes]

    far = np.nan_to_num(abs(steps(answers) - steps(truth)), nan=_OFF_SCALE)
    sure = 0 if errors.sureness is None else errors.sureness.clip(0, 1) / 2  # only breaks ties
    return errors._replace(size=far, sureness=far + sure)


def wrong_tags(
    truth: Array, tags: Array, names: Sequence[Label], score: Array | None, logits: bool
) -> RowErrors:
    """Of matrices of labels. With probabilities, a row is as bad as its surest wrong label."""

    def marked(matrix: Array) -> Lookup:
        return lambda row: tuple(names[at] for at in matrix[row : row + 1].nonzero()[1].tolist())

    wrong = truth != tags
    errors = RowErrors(np.asarray(wrong.sum(axis=1)).ravel(), marked(truth), marked(tags))
    if score is None or is_sparse(wrong):
        return errors
    probability = expit(score) if logits else score
    against = np.where(wrong, abs(probability - truth), -1)
    surest = probability[np.arange(len(probability)), against.argmax(axis=1)]
    return errors._replace(score=_values(surest), sureness=against.max(axis=1))


def _highest(severity: Array, rows: Array, limit: int) -> Array:
    """Of some rising rows; of equal ones, the first."""
    values = severity[rows]
    if len(rows) > limit:
        bar = np.partition(values, -limit)[-limit]
        rows = np.concatenate([rows[values > bar], rows[values == bar][:limit]])
    return rows[np.argsort(-severity[rows], kind="stable")[:limit]]


def _worst_of(
    models: Sequence[RowErrors], model: int, origin: Origin, limit: int
) -> Iterator[WorstRow]:
    errors, first = models[model], models[0]
    severity, before = errors.sureness, None
    if errors.size is None:
        assert severity is not None
        wrong = np.ones(len(severity), bool)
    else:
        size = errors.size.astype(np.float64)
        wrong = size > errors.right
        if errors is not first and first.size is not None:
            wrong, size = size > first.size, size - first.size
            before = first.score if first.pred is nothing else first.pred
        severity = size if severity is None else severity
    for side in (0,) if errors.sides is None else (0, 1):
        rows = np.flatnonzero(wrong if errors.sides is None else wrong & (errors.sides == side))
        for row in _highest(severity, rows, limit).tolist():
            at = int(origin.positions[row])
            yield WorstRow(
                float(severity[row]),
                side,
                at if origin.ordered else None,
                lines[min(model, len(lines) - 1)] if (lines := origin.lines(at)) else None,
                origin.id(at),
                errors.truth(row),
                errors.pred(row),
                errors.score(row),
                (before or nothing)(row),
                errors.time(row),
            )


def worst_rows(models: Sequence[RowErrors], origin: Origin, limit: int) -> WorstRows:
    """The first model's worst rows, and for each later one those that it made worse."""
    worst = (tuple(_worst_of(models, model, origin, limit)) for model in range(len(models)))
    return WorstRows(origin.read, tuple(worst))
