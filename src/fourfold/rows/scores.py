"""Scores, with their columns matched to the classes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fourfold.columns import classes as naming
from fourfold.columns.coded import Coded, sorted_labels
from fourfold.columns.containers import Column
from fourfold.columns.headings import permutation
from fourfold.columns.label_codes import positions
from fourfold.columns.numbers import as_numbers, finite_extent, rows_sum_to_one
from fourfold.columns.row_checks import refuse_gaps, refuse_labels, refuse_rows
from fourfold.errors import InputError, listed, option, quoted
from fourfold.kernels.arrays import Array, cast, kind, namespace, to_host
from fourfold.kernels.counting import all_whole
from fourfold.kernels.score_rows import best_columns, logit_extent
from fourfold.kernels.summing import extent
from fourfold.rows.batch import MARKERS, TARGET, TRUTH, Given, Offered, Outputs, Role
from fourfold.tallies.setup import Layout, Options

_ROUNDING = 1e-6  # a float32 softmax can land this far outside 0 to 1
_HALF_ROUNDING = 0.005  # of a sum of probabilities in 16 bits
_TELLING, _HEAD = 4, 64  # rows, from which logits do not look like probabilities by chance
SUREST = 1e30  # a logit whose loss can still be cubed


def _floats(values: Array, name: str) -> Array:
    if values.ndim > 2:
        raise InputError(f"{name} has shape {values.shape}. Give it one row of scores per row.")
    narrow = kind(values) == "f" and values.dtype.itemsize <= 4
    return cast(values, "float32" if narrow else "float64")


def _logits(values: Array, name: str) -> Array:
    """Minus infinity is how a model rules a class out."""
    low, high = logit_extent(values)
    if not high <= SUREST:
        values = to_host(values)
        refuse_gaps(values, name)
        remedy = "The model may have diverged, or overflowed in half precision."
        refuse_rows(values, values > SUREST, name, "an infinite or huge logit", remedy)
    return namespace(values).clip(values, -SUREST, None) if low < -SUREST else values


def checked_scores(column: Column, given: Given) -> tuple[Array, bool]:
    """Scores as floats, and whether each one is, or stands for, a probability."""
    values, name = as_numbers(column, given.name), given.name
    if given.logits:
        return _logits(_floats(values, name), name), True
    low, high = finite_extent(values, name)
    if values.dtype.kind in "iu" and max(-low, high) > 2**53:
        raise InputError(
            f"{name} reaches {high:,}, where floats would tie. Subtract its least value."
        )
    return _floats(values, name), low >= -_ROUNDING and high <= 1 + _ROUNDING


def _class_scores(column: Column, given: Given, first: bool) -> tuple[Array, bool]:
    """The same where a row has one class, so that its probabilities add up to 1."""
    score, bounded = checked_scores(column, given)
    if score.ndim == 1:
        return score, bounded
    if not given.logits:
        return score, bounded and sum_to_one(score)
    head = score[:_HEAD]
    alike = first and len(head) >= _TELLING and head.min() >= 0 and not all_whole(head)
    if alike and rows_sum_to_one(score, _HALF_ROUNDING):
        raise InputError(
            f"The rows of {given.name} are probabilities with a sum of 1, which another softmax "
            f"would flatten. Pass them as {option('score')}."
        )
    return score, bounded


def sum_to_one(rows: Array) -> bool:
    """As nearly as rounding to two decimals allows."""
    return rows_sum_to_one(rows, min(0.005 * rows.shape[1], 0.05) + 1e-6)


def _check_raw_pair(score: Array, role: Role, batch: Offered) -> None:
    """Of two columns that are no probabilities, only the higher one on each row means anything."""
    options, earlier = batch.options, batch.earlier.models if batch.earlier else ()
    ranked = options.threshold_of(role.owner), options.min_precision, options.min_recall
    low, high = extent(score)
    raw = low < 0 or high > 1 or any(m.name == role.owner and not m.score for m in earlier)
    if not raw or ranked != (None, None, None):
        raise InputError(
            f"{batch.given[role].name} has two columns that are not probabilities with a sum of 1, "
            f"and neither alone ranks the rows. If they are logits, pass them as "
            f"{option('logits')}; else pass the positive class's column alone."
        )


def _bare_classes(
    truth: Coded, width: int, options: Options, earlier: Layout | None, given: Given
) -> Sequence[Any]:
    """What unnamed columns stand for: `labels`, or the sorted classes."""
    seen, name = sorted_labels(truth.used()), given.name
    pair = naming.usual_pair(seen[0])
    if options.labels is not None:
        classes: Sequence[Any] = options.labels
    elif earlier and earlier.classes:
        classes = earlier.classes
    elif len(seen) == 1 and width == 2 and pair:
        classes = pair
    elif len(seen) < width and all(label in range(width) for label in seen):
        classes = range(width)  # the report checks that the numbers cannot start at 1
    else:
        classes = seen
        if given.logits and truth.ordered and seen != [x for x in truth.labels if x in seen]:
            raise InputError(
                f"The columns of {name} could follow the truth's categories or their sorted "
                f"names. Pass {option('labels')} with the class of each column."
            )
        # Logits are numbered from 0, and no list of a few classes ends in 255.
        for marker in MARKERS if given.logits or len(seen) != width else MARKERS[1:]:
            if set(seen) - set(range(width)) == {marker}:
                raise InputError(
                    f"{name} has {width} columns, and the truth holds {marker} besides their "
                    f"numbers. If that marks rows with no label, pass {option('ignore', marker)}; "
                    f"else pass {option('labels')} with the class of each column."
                )
    if len(classes) != width:
        raise InputError(
            f"{name} has {width} columns for {len(classes)} classes ({listed(classes)}). "
            f"Pass {option('labels')} with the class of each column, in order."
        )
    return classes


def reordered(matrix: Array, given: Given, wanted: Sequence[Any]) -> Array:
    """The columns of a named matrix in the order of `wanted`."""
    if given.headings is None or tuple(wanted) == given.headings:
        return matrix
    order = permutation(naming.column_classes(given.headings, wanted), wanted)
    if order is None:
        raise InputError(
            f"The columns of {given.name} ({listed(given.headings)}) do not match "
            f"{listed(wanted)}. Rename them, or pass an array to pair them by position."
        )
    return matrix[:, order]


def _class_names(given: Given, labels: Sequence[Any]) -> list[Any]:
    """Headings without their common prefix, in an order that any batch arrives at."""
    names = [str(name) for name in naming.column_classes(given.headings or (), labels)]
    return sorted(names, key=lambda name: (int(name) if name.isdecimal() else -1, name))


def _are_no_classes(headings: Sequence[Any], labels: Sequence[Any]) -> bool:
    """Whether no heading names a class, or all only number their columns, as `V2` to `V4` do."""
    named = naming.column_classes(headings, labels)
    numbered = all(re.fullmatch(r"(?i:column_|v|x)\d+", str(heading)) for heading in headings)
    return set(named).isdisjoint(labels) or (numbered and set(named) != set(labels))


def _matched(
    givens: Mapping[Role, Given],
    scores: dict[Role, Array],
    truth: Coded,
    options: Options,
    earlier: Layout | None,
) -> tuple[list[Any], bool]:
    """Put every matrix's columns in one order. Gives their classes, and whether they had names."""
    matrices = {role: givens[role] for role, score in scores.items() if score.ndim == 2}
    for role, given in matrices.items():
        if options.labels and _are_no_classes(given.headings or (), options.labels):
            matrices[role] = given._replace(headings=None)  # `labels` says what such names mean
    named = next((given for given in matrices.values() if given.headings), None)
    classes: list[Any] = []
    if named:
        classes = list(earlier.classes) if earlier else _class_names(named, truth.used())
        earlier = None  # bare columns follow the labels, not these names
    for role, given in matrices.items():
        if given.headings is None:
            bare = _bare_classes(truth, scores[role].shape[1], options, earlier, given)
            classes, given = classes or list(bare), given._replace(headings=tuple(bare))
        scores[role] = reordered(scores[role], given, classes)
    return classes, named is not None


def _true_columns(truth: Coded, classes: Sequence[Any], name: str) -> Array:
    dtype, numbers = np.uint8 if len(classes) < 256 else np.int32, range(len(classes))
    if all(type(x) is int and x in numbers and classes[x] == x for x in truth.labels):
        return np.array(truth.labels, dtype).take(truth.codes)  # with no look at a whole vocabulary
    columns = naming.column_classes(classes, truth.used())
    known = set(columns)
    remedy = (
        f"The columns are for {listed(classes)}. Name them after the classes, or pass "
        f"{option('labels')} in their order. If they are models, pass each on its own."
    )
    refuse_labels(truth, lambda label: label not in known, name, "a class with no score", remedy)
    return positions(truth, columns).astype(dtype)


def as_probabilities(batch: Offered) -> Offered:
    """With each lone score that has a `Conversion` as the probability of a class, or of both."""
    columns = dict(batch.columns)
    for role, given in batch.given.items():
        if not given.conversion:
            continue
        score, (certainty, pair) = as_numbers(columns[role], given.name), given.conversion
        if certainty:
            answers, score = naming.coded(columns[Role("pred", role.owner)]), score / certainty
            positive = pair[1] if pair else batch.options.positive
            flagged = [naming.is_scored(x, positive, [given.name]) for x in answers.labels]
            score = np.where(np.array(flagged)[answers.codes], score, 1 - score)
        columns[role] = np.column_stack([1 - score, score]) if pair else score
    return batch._replace(columns=columns)


def log_odds(logits: Array) -> Array:
    """Of each of two classes against the other."""
    return np.subtract(logits, logits[:, ::-1], dtype=np.float64)


def _for_one(score: Array, column: int, given: Given) -> Array:
    if score.ndim == 1:
        return score
    return log_odds(score)[:, column] if given.logits else score[:, column]


def score_columns(batch: Offered, truth: Coded, may_be_binary: bool) -> Outputs:
    """Each model's scores, and per row the column of its true class.

    Where the task may be binary, two columns are cut down to that of the positive class.
    """
    options = batch.options
    givens = {role: given for role, given in batch.given.items() if role.part == "score"}
    if not givens:
        return Outputs({})
    scores, unbounded = {}, tuple[str, ...]()
    for role, given in givens.items():
        scores[role], bounded = _class_scores(batch.columns[role], given, batch.earlier is None)
        unbounded += () if bounded else (role.owner,)
    classes, named = _matched(givens, scores, truth, options, batch.earlier)
    lone = [givens[role].name for role, score in scores.items() if score.ndim == 1]
    if lone and not may_be_binary:
        raise InputError(
            f"{quoted(lone[0])} is one column, and {option('task', options.task)} needs a score "
            f"for each class. Pass those, or the answers as {option('pred')}, or else "
            f"{option('task', 'binary')}."
        )
    answers: dict[Role, Column] = {}
    if classes:
        target = _true_columns(truth, classes, batch.given[TRUTH].name)
        two = len(classes) == 2 and may_be_binary
        for role in [r for r in scores if two and r.owner in unbounded and scores[r].ndim == 2]:
            _check_raw_pair(scores[role], role, batch)
            names = naming.column_classes(classes, truth.used())
            answers[Role("pred", role.owner)] = Coded(best_columns(scores.pop(role)), names)
        positive = naming.evident_positive(classes, options.positive, lone) if two else None
        if positive is None and lone:
            raise InputError(
                f"{quoted(lone[0])} is one column while other scores have one per class. "
                f"Give every model the same kind, or pass {option('positive')} for two classes."
            )
        if positive is None:
            return Outputs({**answers, **scores, TARGET: target}, classes, named, unbounded)
        at = classes.index(positive)
        scores = {role: _for_one(score, at, givens[role]) for role, score in scores.items()}
    claims = truth.renamed(naming.is_scored(x, options.positive, lone) for x in truth.labels)
    target = positions(claims, [False, True]).astype(np.uint8, copy=False)
    return Outputs({**answers, **scores, TARGET: target}, classes, named, unbounded)
