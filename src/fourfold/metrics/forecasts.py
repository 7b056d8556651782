"""Predicted probabilities, checked and paired with what happened."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.columns import Column
from fourfold.columns.indicators import is_matrix, marks, same_matrices
from fourfold.columns.labels import label_list
from fourfold.columns.numbers import check_probabilities, epsilon, rows_sum_to_one
from fourfold.columns.scored import (
    check_two_classes,
    positive_label,
    read_classes,
    scored_classes,
)
from fourfold.errors import warn
from fourfold.formulas import losses, rowwise
from fourfold.kernels.arrays import Array, to_host
from fourfold.kernels.counting import Span, count_margins
from fourfold.kernels.summing import sum_blocks, sum_down, sum_rows, total_weight
from fourfold.metrics.conventions import Label, Values

BY_LABELS = object()
"""In place of a `pos_label`: one column scores the later of two classes."""


class Forecasts(NamedTuple):
    truth: Array
    """Beside one column, 1 for the positive class and else 0. Beside a matrix, the column of
    each row's class, or a matrix of booleans."""
    proba: Array
    weight: Array | None
    order: list[Any]

    @property
    def total(self) -> float:
        return total_weight(self.truth, self.weight)

    def log_loss(self) -> float:
        """The total over rows."""
        floor = epsilon(self.proba)
        if self.proba.ndim == 1:
            return float(sum_rows((losses.surprise,), *self[:3], floor)[0])
        return sum_blocks(partial(rowwise.log_loss, floor=floor), self.weight, *self[:2])

    def brier(self) -> float:
        """The total over rows and classes."""
        if self.proba.ndim == 1:
            return 2 * float(sum_rows((losses.squared,), *self[:3])[0])
        return sum_blocks(rowwise.brier, self.weight, *self[:2])

    def baseline(self) -> Forecasts | None:
        """The same rows, always answered with the class shares; None if the truth is constant."""
        if self.truth.ndim == 2:
            shares = sum_down(self.truth.astype(np.float64), self.weight) / self.total
        else:
            span = Span(self.truth, 0, max(2, len(self.order)))
            margins: Array = count_margins(span, span, self.weight)
            shares = margins[1] / margins[1].sum()
        if np.isin(shares, (0, 1)).all():
            return None
        answer = shares[1] if self.proba.ndim == 1 else shares
        return self._replace(proba=np.broadcast_to(answer, self.proba.shape))


def forecasts(
    rows: tuple[Column, Array, Array | None],
    y_proba: Values,
    labels: Values,
    pos_label: Label = BY_LABELS,
) -> Forecasts:
    """Check the rows that `read_scores` gave; `y_proba` supplies the names of their columns."""
    truth, proba, weight = rows
    check_probabilities(proba, "y_proba")
    if proba.ndim == 2 and not rows_sum_to_one(proba, math.sqrt(epsilon(proba)) + 1e-8):
        warn("Some rows of y_proba do not add up to 1. Pass probabilities.", UserWarning)
    if is_matrix(truth):
        truth, proba = same_matrices(y_true=truth, y_proba=proba)
        weight = None if weight is None else to_host(weight)
        return Forecasts(marks(truth, "y_true").T, proba, weight, list(range(proba.shape[1])))
    classes = read_classes(truth)
    if proba.ndim == 2 or pos_label is BY_LABELS:
        order = scored_classes(classes, y_proba, proba, labels, "y_proba")
        truth = classes.codes(order) if proba.ndim == 2 else classes.indicator(order[1])
        return Forecasts(truth, proba, weight, order)
    present = classes.labels
    if len(present) == 1 and labels is not None and present[0] in (known := label_list(labels)):
        present = sorted(known)
    check_two_classes(present, "Pass a column of probabilities for each.")
    if pos_label is None and not isinstance(present[0], str) and present not in ([0], [-1]):
        pos_label = present[-1]
    return Forecasts(classes.indicator(positive_label(present, pos_label)), proba, weight, present)
