"""Scores, with their columns matched to the classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fourfold.columns import classes as naming
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.headings import permutation
from fourfold.columns.label_codes import positions
from fourfold.columns.numbers import as_numbers, finite_extent, rows_sum_to_one
from fourfold.columns.row_checks import refuse_labels, refuse_rows
from fourfold.errors import InputError, listed, option, quoted
from fourfold.kernels.arrays import Array
from fourfold.tallies.state import Layout, Options
from fourfold.tasks.batch import TARGET, TRUTH, Given, Offered, Outputs, Role

_ROUNDING = 1e-6  # a float32 softmax can land this far outside 0 to 1


def bounded_floats(column: Column, name: str) -> tuple[Array, bool]:
    """Checked scores, and whether all lie between 0 and 1."""
    values = as_numbers(column, name)
    if values.ndim > 2:
        raise InputError(f"{name} has shape {values.shape}. Give it one row of scores per row.")
    low, high = finite_extent(values, name)
    if values.dtype.kind in "iu" and max(-low, high) > 2**53:
        raise InputError(
            f"{name} reaches {high:,}, where floats would tie. Subtract its least value."
        )
    narrow = values.dtype.kind == "f" and values.itemsize <= 4
    return values.astype(
        np.float32 if narrow else np.float64, copy=False
    ), low >= -_ROUNDING and high <= 1 + _ROUNDING


def checked_score(column: Column, name: str) -> tuple[Array, bool]:
    """As `bounded_floats`, for one column or one per class."""
    score, bounded = bounded_floats(column, name)
    if score.shape[1:] > (1,):
        _check_distribution(score, name, bounded)
    return score, bounded


def _check_distribution(score: Array, name: str, bounded: bool) -> None:
    width = score.shape[1]
    slack = min(0.005 * width, 0.05) + 1e-6  # what rounding to two decimals can do
    if width == 2 and not bounded:
        raise InputError(
            f"{name} has two columns that are not probabilities, and neither alone ranks the "
            "rows. Apply a softmax, or pass the positive column minus the negative one."
        )
    if bounded and not rows_sum_to_one(score, slack):
        totals = score.sum(axis=1, dtype=np.float64).round(6)
        remedy = "Check that every class has its column, or divide each row by its sum."
        refuse_rows(totals, np.abs(totals - 1) > slack, name, "a sum other than 1", remedy)


def _bare_classes(
    truth: Coded, width: int, options: Options, earlier: Layout | None, name: str
) -> Sequence[Any]:
    """What unnamed columns stand for: `labels`, or the sorted classes."""
    seen = sorted(truth.used())
    pair = naming.usual_pair(seen[0])
    if options.labels is not None:
        classes: Sequence[Any] = options.labels
    elif earlier and earlier.classes:
        classes = earlier.classes
    elif len(seen) == 1 and width == 2 and pair:
        classes = pair
    elif len(seen) < width and all(label in range(width) for label in seen):
        classes = range(width)  # the report checks that all of them came
    else:
        classes = seen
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
        if options.labels and set(
            naming.column_classes(given.headings or (), options.labels)
        ).isdisjoint(options.labels):
            matrices[role] = given._replace(headings=None)  # `labels` says what such names mean
    named = next((given for given in matrices.values() if given.headings), None)
    classes: list[Any] = []
    if named:
        classes = list(earlier.classes) if earlier else _class_names(named, truth.used())
        earlier = None  # bare columns follow the labels, not these names
    for role, given in matrices.items():
        if given.headings is None:
            own = _bare_classes(truth, scores[role].shape[1], options, earlier, given.name)
            classes, given = classes or list(own), given._replace(headings=tuple(own))
        scores[role] = reordered(scores[role], given, classes)
    return classes, named is not None


def _true_columns(truth: Coded, classes: Sequence[Any], name: str) -> Array:
    columns = naming.column_classes(classes, truth.used())
    known = set(columns)
    remedy = (
        f"The columns are for {listed(classes)}. Name them after the classes, or pass "
        f"{option('labels')} in their order. If they are models, pass each on its own."
    )
    refuse_labels(truth, lambda label: label not in known, name, "a class with no score", remedy)
    return positions(truth, columns).astype(np.uint8 if len(columns) < 256 else np.int32)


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
        scores[role], bounded = checked_score(batch.columns[role], given.name)
        unbounded += () if bounded else (role.owner,)
    classes, named = _matched(givens, scores, truth, options, batch.earlier)
    lone = [givens[role].name for role, score in scores.items() if score.ndim == 1]
    if classes:
        target = _true_columns(truth, classes, batch.given[TRUTH].name)
        two = len(classes) == 2 and may_be_binary
        positive = naming.evident_positive(classes, options.positive, lone) if two else None
        if positive is None and lone:
            raise InputError(
                f"{quoted(lone[0])} is one column while other scores have one per class. "
                f"Give every model the same kind, or pass {option('positive')} for two classes."
            )
        if positive is None:
            return Outputs({**scores, TARGET: target}, classes, named, unbounded)
        at = classes.index(positive)
        scores = {role: s[:, at] if s.ndim == 2 else s for role, s in scores.items()}
    claims = truth.renamed(naming.is_positive(x, options.positive, lone) for x in truth.labels)
    target = positions(claims, [False, True]).astype(np.uint8, copy=False)
    return Outputs({**scores, TARGET: target}, classes, named, unbounded)
