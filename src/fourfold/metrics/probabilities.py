"""Scores of predicted probabilities.

`y_proba` is the probability of the positive class, or a matrix with a column per class. Columns
named after the classes are matched by name; others follow the sorted classes. Where `y_true`
lacks a class, `labels` lists them all.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fourfold.errors import InputError, warn
from fourfold.formulas import losses, rowwise
from fourfold.formulas.calibration import bin_scores, ece, even_edges
from fourfold.formulas.fit import explained
from fourfold.inputs.arguments import read_scores
from fourfold.inputs.classes import (
    check_two_classes,
    positive_label,
    read_classes,
    scored_classes,
)
from fourfold.inputs.numbers import check_probabilities, epsilon, rows_sum_to_one
from fourfold.inputs.options import check_count, check_flag
from fourfold.kernels.arrays import Array, cast
from fourfold.kernels.counting import Span, count_margins
from fourfold.kernels.summing import sum_blocks, sum_rows, total_weight
from fourfold.metrics.conventions import Label, Values, undefined
from fourfold.tallies.ranking import rank

_BY_LABELS = object()  # log loss has no pos_label: its one column scores the later class


class _Forecasts(NamedTuple):
    truth: Array
    """The column of each row's class; beside one column, 1 for the positive class and else 0."""
    proba: Array
    weight: Array | None
    order: list[Any]

    @property
    def total(self) -> float:
        return total_weight(self.truth, self.weight)

    def log_loss(self) -> float:
        floor = epsilon(self.proba)
        if self.proba.ndim == 1:
            return float(sum_rows((losses.surprise,), *self[:3], floor)[0])
        return sum_blocks(partial(rowwise.log_loss, floor=floor), self.weight, *self[:2])

    def brier(self) -> float:
        """The total over rows and classes."""
        if self.proba.ndim == 1:
            return 2 * float(sum_rows((losses.squared,), *self[:3])[0])
        return sum_blocks(rowwise.brier, self.weight, *self[:2])

    def shares(self) -> Array:
        """The share of each class that occurs."""
        span = Span(self.truth, 0, 2 if self.proba.ndim == 1 else len(self.order))
        margins: Array = count_margins(span, span, self.weight)
        return margins[1][margins[1] > 0] / margins[1].sum()

    def saved(self, loss: float, baseline: float) -> float:
        if self.truth.shape[0] < 2:
            return undefined("D²", "there is only one row")
        return float(explained(loss / self.total, baseline))


def _read(
    y_true: Values,
    y_proba: Values,
    sample_weight: Values,
    labels: Values,
    pos_label: Label = _BY_LABELS,
    **how: bool,
) -> _Forecasts:
    truth, proba, weight = read_scores(y_true, y_proba, sample_weight, "y_proba", **how)
    check_probabilities(proba, "y_proba")
    classes = read_classes(truth)
    if proba.ndim == 1 and pos_label is not _BY_LABELS:
        present = classes.labels
        check_two_classes(present, "Pass a column of probabilities for each.")
        if pos_label is None and not isinstance(present[0], str) and present not in ([0], [-1]):
            pos_label = present[-1]
        positive = positive_label(present, pos_label)
        return _Forecasts(classes.indicator(positive), proba, weight, present)
    order = scored_classes(classes, y_proba, proba, labels, "y_proba")
    if proba.ndim == 1:
        return _Forecasts(classes.indicator(order[1]), proba, weight, order)
    if not rows_sum_to_one(proba, math.sqrt(epsilon(proba)) + 1e-8):
        warn("Some rows of y_proba do not add up to 1. Pass probabilities.", UserWarning)
    return _Forecasts(classes.codes(order), proba, weight, order)


def _renamed(y_proba: Values, y_pred: Values) -> Values:
    if isinstance(y_pred, str) and y_pred == "deprecated":
        return y_proba
    if y_proba is not None:
        raise InputError("y_pred is the old name of y_proba, and both were given. Pass y_proba.")
    warn("y_pred is the old name of y_proba. Pass y_proba instead.", FutureWarning)
    return y_pred


def log_loss(
    y_true: Values,
    y_proba: Values = None,
    *,
    normalize: bool = True,
    sample_weight: Values = None,
    labels: Values = None,
    y_pred: Values = "deprecated",
) -> float:
    """The mean of minus the log of the probability given to what happened.

    Probabilities are kept one rounding step of their dtype away from 0 and 1. One column scores
    the later of two sorted classes. Without `normalize` the result is the total.

    >>> log_loss(["no", "yes"], [0.5, 0.5])
    0.693...
    """
    check_flag("normalize", normalize)
    y_proba = _renamed(y_proba, y_pred)
    rows = _read(y_true, y_proba, sample_weight, labels, keep_device=True, keep_scale=not normalize)
    return rows.log_loss() / (rows.total if normalize else 1)


def brier_score_loss(
    y_true: Values,
    y_proba: Values,
    *,
    sample_weight: Values = None,
    pos_label: Label = None,
    labels: Values = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance between the probabilities and what happened.

    It runs from 0 to 2, or to 1 if `scale_by_half`, which "auto" does for two classes.

    >>> brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    if scale_by_half != "auto":
        check_flag("scale_by_half", scale_by_half)
    rows = _read(y_true, y_proba, sample_weight, labels, pos_label, keep_device=True)
    halved = len(rows.order) <= 2 if scale_by_half == "auto" else scale_by_half
    return rows.brier() / rows.total / (2 if halved else 1)


def d2_log_loss_score(
    y_true: Values,
    y_proba: Values = None,
    *,
    sample_weight: Values = None,
    labels: Values = None,
    y_pred: Values = "deprecated",
) -> float:
    """The share of log loss saved against always answering with the class shares.

    >>> round(d2_log_loss_score([0, 1], [0.75, 0.25]), 9)
    -1.0
    """
    rows = _read(y_true, _renamed(y_proba, y_pred), sample_weight, labels)
    shares = rows.shares()
    baseline = shares @ losses.surprise(np, 1.0, shares, 2.0**-52)
    return rows.saved(rows.log_loss(), baseline)


def d2_brier_score(
    y_true: Values,
    y_proba: Values,
    *,
    sample_weight: Values = None,
    pos_label: Label = None,
    labels: Values = None,
) -> float:
    """The share of the Brier score saved against always answering with the class shares.

    >>> d2_brier_score([0, 1], [0.25, 0.75])
    0.75
    """
    rows = _read(y_true, y_proba, sample_weight, labels, pos_label)
    shares = rows.shares()
    return rows.saved(rows.brier(), shares @ (1 - shares))


def expected_calibration_error(
    y_true: Values,
    y_proba: Values,
    *,
    n_bins: int = 10,
    sample_weight: Values = None,
    pos_label: Label = None,
    labels: Values = None,
) -> float:
    """The mean gap between stated probability and observed rate, over `n_bins` equal ranges.

    With two classes it reads the positive one's probability; with more, the likeliest class's.
    A probability on an edge belongs to the range above.

    >>> expected_calibration_error([0, 0, 1, 1], [0.25, 0.25, 0.75, 0.75])
    0.25
    """
    edges = even_edges(check_count("n_bins", n_bins))
    truth, proba, weight, order = _read(y_true, y_proba, sample_weight, labels, pos_label)
    if proba.ndim == 2:
        if len(order) == 2:
            column = order.index(
                max(order) if pos_label is None else positive_label(order, pos_label)
            )
            truth, proba = truth == column, proba[:, column]
        else:
            answer = proba.argmax(axis=1)
            truth, proba = truth == answer, proba[np.arange(len(proba)), answer]
    proba = proba if proba.dtype.kind == "f" else cast(proba, "float64")
    return float(ece(bin_scores(rank(truth, 1, proba, weight), edges)))
