"""Scores of predicted probabilities.

`y_proba` is the probability of the positive class, or a matrix with a column per class. Columns
named after the classes are matched by name; others follow the sorted classes. Where `y_true`
lacks a class, `labels` lists them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Label, sorted_labels
from fourfold.columns.containers import AnyColumn, Values, flat
from fourfold.columns.indicators import is_matrix, marks, same_matrices
from fourfold.columns.label_codes import label_list
from fourfold.columns.numbers import check_probabilities, epsilon, rows_sum_to_one
from fourfold.columns.parameters import check_count, check_flag
from fourfold.errors import InputError, warn
from fourfold.formulas import losses, rowwise
from fourfold.formulas.calibration_metrics import bin_scores, calibration_gap, even_edges
from fourfold.kernels.arrays import AnyArray, cast, to_host
from fourfold.kernels.counting import Span, count_margins
from fourfold.kernels.summing import sum_blocks, sum_down, sum_rows, total_weight
from fourfold.metrics.arguments import hosted, read_scores, read_scores_anywhere
from fourfold.metrics.conventions import undefined
from fourfold.metrics.fit import skill
from fourfold.metrics.true_classes import (
    check_two_classes,
    positive_label,
    read_classes,
    scored_classes,
    sorted_places,
)
from fourfold.tallies.ranking import rank


class Forecasts(NamedTuple):
    truth: AnyArray
    """Beside one column, 1 for the positive class and else 0. Beside a matrix, the column of
    each row's class, or a matrix of booleans."""
    proba: AnyArray
    weight: AnyArray | None
    order: list[Label]

    @property
    def total(self) -> float:
        return total_weight(self.truth, self.weight)

    def log_loss(self) -> float:
        """The total over rows."""
        floor = epsilon(self.proba)
        if self.proba.ndim == 1:
            return float(sum_rows((losses.log_loss,), *self[:3], floor)[0])
        return sum_blocks(partial(rowwise.log_loss, floor=floor), self.weight, *self[:2])

    def brier(self) -> float:
        """The total over rows and classes."""
        if self.proba.ndim == 1:
            return 2 * float(sum_rows((losses.squared,), *self[:3])[0])
        return sum_blocks(rowwise.brier, self.weight, *self[:2])

    def baseline(self) -> Forecasts | None:
        """The same rows, always answered with the class shares; None if the truth is constant."""
        if self.truth.ndim == 2:
            shares = sum_down(cast(self.truth, "float64"), self.weight) / self.total
        else:
            span = Span(self.truth, 0, max(2, len(self.order)))
            margins = count_margins(span, span, self.weight)
            assert margins is not None
            shares = margins[1] / margins[1].sum()
        if np.isin(shares, (0, 1)).all():
            return None
        answer = shares[1] if self.proba.ndim == 1 else shares
        return self._replace(proba=np.broadcast_to(answer, self.proba.shape))


def forecasts(
    rows: tuple[AnyColumn, AnyArray, AnyArray | None],
    y_proba: Values | None,
    labels: Values | None,
    pos_label: Label = None,
    by_labels: bool = False,
) -> Forecasts:
    """Check the rows that `read_scores` gave; `y_proba` supplies the names of their columns.

    With `by_labels`, one column scores the later of two classes.
    """
    truth, proba, weight = rows
    check_probabilities(proba, "y_proba")
    if proba.ndim == 2 and not rows_sum_to_one(proba, math.sqrt(epsilon(proba)) + 1e-8):
        warn("Some rows of y_proba do not add up to 1. Pass probabilities.", UserWarning)
    if is_matrix(truth):
        marked = marks(same_matrices(y_true=truth, y_proba=(proba := to_host(proba)))[0], "y_true")
        return Forecasts(marked.T, proba, hosted(weight), list(range(proba.shape[1])))
    classes = read_classes(truth)
    if proba.ndim == 2 or by_labels:
        order = scored_classes(classes, y_proba, proba, labels, "y_proba")
        truth = classes.codes(order) if proba.ndim == 2 else classes.indicator(order[1])
        return Forecasts(truth, proba, weight, order)
    present = classes.labels
    if len(present) == 1 and labels is not None and present[0] in (known := label_list(labels)):
        present = sorted_labels(known)
    check_two_classes(present, "Pass a column of probabilities for each.")
    if pos_label is None and not isinstance(present[0], str) and present not in ([0], [-1]):
        pos_label = present[-1]
    return Forecasts(classes.indicator(positive_label(present, pos_label)), proba, weight, present)


def _saved(
    loss: Callable[[Forecasts], float],
    y_true: Values,
    y_proba: Values | None,
    sample_weight: Values | None,
    labels: Values | None,
    pos_label: Label,
) -> float:
    read = read_scores(y_true, y_proba, sample_weight, "y_proba")
    if len(read[1]) < 2:
        return undefined("D²", "there is only one row")
    rows = forecasts(read, y_proba, labels, pos_label, by_labels=loss is Forecasts.log_loss)
    if baseline := rows.baseline():
        return float(skill(loss(rows), loss(baseline)))
    # As for any constant target. Even a certain answer loses the rounding step it is clipped by.
    return float(loss(rows) <= 2 * epsilon(rows.proba) * rows.total)


def _renamed(y_proba: Values | None, y_pred: Values) -> Values | None:
    if isinstance(y_pred, str) and y_pred == "deprecated":
        return y_proba
    if y_proba is not None:
        raise InputError("y_pred is the old name of y_proba, and both were given. Pass y_proba.")
    warn("y_pred is the old name of y_proba. Pass y_proba instead.", FutureWarning)
    return y_pred


def log_loss(
    y_true: Values,
    y_proba: Values | None = None,
    *,
    normalize: bool = True,
    sample_weight: Values | None = None,
    labels: Values | None = None,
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
    read = read_scores_anywhere(y_true, y_proba, sample_weight, "y_proba", keep_scale=not normalize)
    rows = forecasts(read, y_proba, labels, by_labels=True)
    return rows.log_loss() / (rows.total if normalize else 1)


def brier_score_loss(
    y_true: Values,
    y_proba: Values,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    labels: Values | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance between the probabilities and what happened.

    It runs from 0 to 2, or to 1 if `scale_by_half`, which "auto" does for two classes.

    >>> brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    if scale_by_half != "auto":
        check_flag("scale_by_half", scale_by_half)
    read = read_scores_anywhere(y_true, y_proba, sample_weight, "y_proba")
    rows = forecasts(read, y_proba, labels, pos_label)
    halved = len(rows.order) <= 2 if scale_by_half == "auto" else scale_by_half
    return rows.brier() / rows.total / (2 if halved else 1)


def d2_log_loss_score(
    y_true: Values,
    y_proba: Values | None = None,
    *,
    sample_weight: Values | None = None,
    labels: Values | None = None,
    y_pred: Values = "deprecated",
) -> float:
    """The share of log loss saved against always answering with the class shares.

    >>> round(d2_log_loss_score([0, 1], [0.75, 0.25]), 9)
    -1.0
    """
    y_proba = _renamed(y_proba, y_pred)
    return _saved(Forecasts.log_loss, y_true, y_proba, sample_weight, labels, None)


def d2_brier_score(
    y_true: Values,
    y_proba: Values,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    labels: Values | None = None,
) -> float:
    """The share of the Brier score saved against always answering with the class shares.

    >>> d2_brier_score([0, 1], [0.25, 0.75])
    0.75
    """
    return _saved(Forecasts.brier, y_true, y_proba, sample_weight, labels, pos_label)


def expected_calibration_error(
    y_true: Values,
    y_proba: Values,
    *,
    n_bins: int = 10,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    labels: Values | None = None,
) -> float:
    """The mean gap between stated probability and observed rate, over `n_bins` equal ranges.

    With two classes it reads the positive one's probability; with more, the likeliest class's.
    A probability on an edge belongs to the range above.

    >>> expected_calibration_error([0, 0, 1, 1], [0.25, 0.25, 0.75, 0.75])
    0.25
    """
    edges = even_edges(check_count("n_bins", n_bins))
    read = read_scores(y_true, y_proba, sample_weight, "y_proba")
    flat(read[0], "y_true")
    rows = forecasts(read, y_proba, labels, pos_label)
    truth, proba, order = to_host(rows.truth), to_host(rows.proba), rows.order
    if proba.ndim == 2:
        if len(order) == 2:
            column = order.index(
                sorted_labels(order)[-1] if pos_label is None else positive_label(order, pos_label)
            )
            truth, proba = truth == column, proba[:, column]
        else:
            columns = np.array(sorted_places(order))
            answer = columns[proba[:, columns].argmax(axis=1)]  # a tie goes to the earlier class
            truth, proba = truth == answer, proba[np.arange(len(proba)), answer]
    proba = proba if proba.dtype.kind == "f" else cast(proba, "float64")
    return float(calibration_gap(bin_scores(rank(truth, 1, proba, rows.weight), edges)))
