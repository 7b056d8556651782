"""Confusion matrices, and the numbers read straight from their cells."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label, sorted_labels
from fourfold.columns.containers import AnyColumn, Values, read
from fourfold.columns.headings import by_classes
from fourfold.columns.label_codes import check_comparable, label_list, positions
from fourfold.columns.numbers import as_numbers, finite_extent
from fourfold.columns.parameters import check_choice, check_flag, check_number, is_nan
from fourfold.errors import InputError, listed, quoted, warn
from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import AnyArray, Array
from fourfold.kernels.counting import Span, count_codes
from fourfold.kernels.summing import sum_down, total_weight
from fourfold.metrics.arguments import has_integer_weights, hosted, read_labels, read_labels_or_sets
from fourfold.metrics.conventions import undefined
from fourfold.metrics.per_class import per_label, per_row
from fourfold.metrics.true_classes import check_two_classes
from fourfold.tallies.counts import Counts, tally_table

MOST_CLASSES = 25_000
"""The side of the largest dense matrix, which takes 5 GB."""


class Entries(NamedTuple):
    """Entries of a matrix whose axes follow `labels`. Entries for the same cell add up."""

    labels: list[Label]
    truth: Array
    pred: Array
    weight_sum: Array | None
    """1 for each entry if None."""

    def dense(self) -> Array:
        size = len(self.labels)
        if size > MOST_CLASSES:
            raise InputError(
                f"A confusion matrix of {size:,} classes would take {8e-9 * size**2:,.0f} GB; "
                f"the limit is {MOST_CLASSES:,} classes. Choose some with labels=, or use "
                "multilabel_confusion_matrix, which needs four numbers a class."
            )
        return count_codes(Span(self.truth, 0, size), Span(self.pred, 0, size), self.weight_sum)


def _entries(
    labels: list[Label], table: Array | tuple[Array, Array], weight: AnyArray | None
) -> Entries:
    if isinstance(table, tuple):
        return Entries(labels, table[0], table[1], hosted(weight))
    cells = table.nonzero()
    return Entries(labels, cells[0], cells[1], table[cells])


def tally_confusion(
    truth: AnyColumn, pred: AnyColumn, weight: AnyArray | None, labels: list[Label] | None
) -> Entries:
    """The entries whose true and predicted label are both in `labels`; by default, all."""
    present, a, b, weight_sum = entries = _entries(*tally_table(truth, pred, weight), weight)
    if labels is None:
        return entries
    check_comparable(y_true=present[0], labels=labels[0])
    a, b = positions(Coded(a, present), labels), positions(Coded(b, present), labels)
    if a.min() == len(labels):
        raise InputError(
            f"y_true holds none of labels ({listed(labels)}). List at least one of its classes."
        )
    kept = (a < len(labels)) & (b < len(labels))
    return Entries(labels, a[kept], b[kept], None if weight_sum is None else weight_sum[kept])


def tally_matrix(
    truth: AnyColumn, pred: AnyColumn, weight: AnyArray | None, labels: list[Label] | None
) -> Array:
    """The dense matrix of `labels`, or of all labels, with the truth down the side."""
    if labels is not None:
        return tally_confusion(truth, pred, weight, labels).dense()
    present, table = tally_table(truth, pred, weight)
    return _entries(present, table, weight).dense() if isinstance(table, tuple) else table


def _two_by_two(counts: Counts, absence: Counts) -> Array:
    """Per label, [[TN, FP], [FN, TP]]. Mistakes come from the smaller totals, which round less."""
    tp, tn = counts.hits, absence.hits
    fp = np.where(tp < tn, counts.predicted - tp, absence.actual - tn)
    fn = np.where(tp < tn, counts.actual - tp, absence.predicted - tn)
    cells = [tn, fp, fn, tp]
    return np.stack(cells, axis=1).reshape(-1, 2, 2)


def _typed(table: Array, sample_weight: Values | None) -> Array:
    """Integer weights give integer totals, unless those would wrap."""
    whole = table.dtype.kind == "f" and has_integer_weights(sample_weight) and table.max() < 2**63
    return table.astype(np.int64) if whole else table


def confusion_matrix(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    sample_weight: Values | None = None,
    normalize: str | None = None,
) -> Array:
    """The rows per true class (down) and predicted class (across), sorted or as in `labels`.

    `normalize` turns counts into shares of each "true" class, each "pred" class or "all" rows.

    >>> confusion_matrix([0, 0, 0, 1, 1], [0, 0, 1, 1, 1])
    array([[2, 1],
           [0, 2]])
    """
    axes = {"true": 1, "pred": 0, "all": None}
    check_choice("normalize", normalize, None, *axes)
    truth, pred, weight = read_labels(y_true, y_pred, sample_weight, not normalize)
    table = tally_matrix(truth, pred, weight, None if labels is None else label_list(labels))
    if len(table) == 1:
        warn("The matrix has one class, so it is 1 by 1. List all classes in labels=.", UserWarning)
    if normalize is None:
        return _typed(table, sample_weight)
    totals = table.sum(axis=axes[normalize], keepdims=True)
    return table / np.where(totals == 0, 1, totals)


def multilabel_confusion_matrix(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values | None = None,
    labels: Values | None = None,
    samplewise: bool = False,
) -> Array:
    """[[TN, FP], [FN, TP]] for each label against the rest, or for each row if `samplewise`.

    >>> multilabel_confusion_matrix(["a", "b", "c"], ["a", "c", "c"], labels=["c"])
    array([[[1, 1],
            [0, 1]]])
    """
    check_flag("samplewise", samplewise)
    rows = read_labels_or_sets(y_true, y_pred, sample_weight, keep_scale=True)
    chosen = per_row(rows, labels) if samplewise else per_label(rows, labels)
    tables = _two_by_two(chosen.counts, chosen.absence())
    if not samplewise or rows.weight is None:
        return tables
    return _typed(tables * rows.weight[:, None, None], sample_weight)


def _replacements(value: Any) -> tuple[float, float]:
    name = "replace_undefined_by"
    if not isinstance(value, dict):
        if not is_nan(value):
            check_choice(name, value, 1.0, math.nan)
        return float(value), float(value)
    if not {"LR+", "LR-"} <= value.keys():
        raise InputError(f'{name}={quoted(value)} lacks a key. Give both "LR+" and "LR-".')
    for key, low, high in (("LR+", 1, math.inf), ("LR-", 0, 1)):
        if not is_nan(value[key]):
            check_number(f'{name}["{key}"]', value[key], low, high)
    return float(value["LR+"]), float(value["LR-"])


def class_likelihood_ratios(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    sample_weight: Values | None = None,
    replace_undefined_by: float | dict[str, float] = math.nan,
) -> tuple[float, float]:
    """By how much a positive and a negative prediction multiply the odds of being positive.

    `labels` lists the negative class and then the positive one; by default they are sorted.

    >>> class_likelihood_ratios([1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0])
    (2.0, 0.666...)
    """
    instead = _replacements(replace_undefined_by)
    truth, pred, weight = read_labels(y_true, y_pred, sample_weight)
    entries = tally_confusion(truth, pred, weight, None)
    classes = entries.labels if labels is None else label_list(labels)
    check_two_classes(list(dict.fromkeys([*classes, *entries.labels])), "Merge the others first.")
    if len(classes) < 2:
        raise InputError(f"There is one class ({listed(classes)}). List both in labels=.")
    table = entries.dense() if labels is None else tally_matrix(truth, pred, weight, classes)
    # From the cells themselves: one less a rate would lose a rare mistake to rounding.
    (tn, fp), (fn, tp) = ratio(table, table.sum(axis=1, keepdims=True)).tolist()
    positive, negative = ratio(tp, fp), ratio(fn, tn)
    if not table[1].any():
        undefined("A likelihood ratio", "y_true holds no positive row")
    remedy = "See replace_undefined_by."
    if not table[0, 1]:
        positive = undefined("LR+", "there is no false positive", instead[0], remedy)
    if not table[0, 0]:
        negative = undefined("LR-", "there is no true negative", instead[1], remedy)
    return positive, negative


def expected_cost(
    y_true: Values,
    y_pred: Values,
    cost_matrix: Values,
    *,
    labels: Values | None = None,
    normalize: bool = True,
    sample_weight: Values | None = None,
) -> float:
    """The mean cost of a row, or the total if `normalize` is False.

    `cost_matrix` is laid out like the confusion matrix: true class down, predicted class across.

    >>> expected_cost([0, 0, 1, 1], [0, 1, 0, 1], [[0, 1], [5, 0]])
    1.5
    """
    check_flag("normalize", normalize)
    truth, pred, weight = read_labels(y_true, y_pred, sample_weight, not normalize)
    entries = tally_confusion(truth, pred, weight, None)
    classes = entries.labels if labels is None else label_list(labels)
    if unpriced := set(entries.labels).difference(classes):
        raise InputError(
            f"labels lacks {listed(sorted_labels(unpriced))}. List and price every class."
        )
    costs = as_numbers(read(cost_matrix, "cost_matrix"), "cost_matrix")
    if costs.shape != (len(classes),) * 2:
        raise InputError(
            f"cost_matrix has shape {costs.shape}, but the classes are {listed(classes)}. Give "
            "it a row and a column for each, and list them in labels= if some do not occur."
        )
    finite_extent(costs, "cost_matrix")
    costs = by_classes(cost_matrix, costs, classes, "cost_matrix")
    index = {label: slot for slot, label in enumerate(classes)}
    slots = np.array([index[label] for label in entries.labels])
    prices = costs[slots[entries.truth], slots[entries.pred]].astype(np.float64)
    total = float(sum_down(prices, entries.weight_sum))
    return total / total_weight(truth, weight) if normalize else total
