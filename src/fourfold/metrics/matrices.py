"""Confusion matrices, and the numbers read straight from their cells."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fourfold.columns.containers import read
from fourfold.columns.headings import by_classes
from fourfold.columns.label_codes import label_list
from fourfold.columns.numbers import as_numbers, finite_extent
from fourfold.columns.parameters import check_choice, check_flag, check_number, is_nan
from fourfold.columns.score_columns import check_two_classes
from fourfold.errors import InputError, listed, quoted, warn
from fourfold.formulas.agreement import likelihood_ratios, two_by_two
from fourfold.kernels.arrays import Array
from fourfold.kernels.summing import sum_down, total_weight
from fourfold.metrics.arguments import has_integer_weights, read_labels
from fourfold.metrics.conventions import Values, undefined
from fourfold.metrics.per_class import Compared
from fourfold.tallies.confusion import tally_confusion, tally_matrix


def _typed(table: Array, sample_weight: Values) -> Array:
    """Integer weights give integer totals, unless those would wrap."""
    whole = table.dtype.kind == "f" and has_integer_weights(sample_weight) and table.max() < 2**63
    return table.astype(np.int64) if whole else table


def confusion_matrix(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    sample_weight: Values = None,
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
    truth, pred, weight, _ = read_labels(y_true, y_pred, sample_weight, not normalize, False)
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
    sample_weight: Values = None,
    labels: Values = None,
    samplewise: bool = False,
) -> Array:
    """[[TN, FP], [FN, TP]] for each label against the rest, or for each row if `samplewise`.

    >>> multilabel_confusion_matrix(["a", "b", "c"], ["a", "c", "c"], labels=["c"])
    array([[[1, 1],
            [0, 1]]])
    """
    check_flag("samplewise", samplewise)
    rows = Compared(*read_labels(y_true, y_pred, sample_weight, keep_scale=True))
    chosen = rows.per_row(labels) if samplewise else rows.per_label(labels)
    tables = two_by_two(chosen.counts, chosen.absence())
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
    labels: Values = None,
    sample_weight: Values = None,
    replace_undefined_by: float | dict[str, float] = math.nan,
) -> tuple[float, float]:
    """By how much a positive and a negative prediction multiply the odds of being positive.

    `labels` lists the negative class and then the positive one; by default they are sorted.

    >>> class_likelihood_ratios([1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0])
    (2.0, 0.666...)
    """
    instead = _replacements(replace_undefined_by)
    truth, pred, weight, _ = read_labels(y_true, y_pred, sample_weight, multilabel=False)
    entries = tally_confusion(truth, pred, weight, None)
    classes = entries.labels if labels is None else label_list(labels)
    check_two_classes(list(dict.fromkeys([*classes, *entries.labels])), "Merge the others first.")
    if len(classes) < 2:
        raise InputError(f"There is one class ({listed(classes)}). List both in labels=.")
    table = entries.dense() if labels is None else tally_matrix(truth, pred, weight, classes)
    positive, negative = likelihood_ratios(table)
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
    labels: Values = None,
    normalize: bool = True,
    sample_weight: Values = None,
) -> float:
    """The mean cost of a row, or the total if `normalize` is False.

    `cost_matrix` is laid out like the confusion matrix: true class down, predicted class across.

    >>> expected_cost([0, 0, 1, 1], [0, 1, 0, 1], [[0, 1], [5, 0]])
    1.5
    """
    check_flag("normalize", normalize)
    truth, pred, weight, _ = read_labels(y_true, y_pred, sample_weight, not normalize, False)
    entries = tally_confusion(truth, pred, weight, None)
    classes = entries.labels if labels is None else label_list(labels)
    if unpriced := set(entries.labels).difference(classes):
        raise InputError(f"labels lacks {listed(sorted(unpriced))}. List and price every class.")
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
    total = float(sum_down(prices, entries.mass))
    return total / total_weight(truth, weight) if normalize else total
