"""Scores of predicted probabilities.

`y_proba` is the probability of the positive class, or a matrix with a column per class. Columns
named after the classes are matched by name; others follow the sorted classes. Where `y_true`
lacks a class, `labels` lists them all.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fourfold.columns.arguments import read_scores
from fourfold.columns.columns import flat
from fourfold.columns.numbers import epsilon
from fourfold.columns.options import check_count, check_flag
from fourfold.columns.scored import positive_label
from fourfold.errors import InputError, warn
from fourfold.formulas.calibration import bin_scores, ece, even_edges
from fourfold.formulas.fit import explained
from fourfold.kernels.arrays import cast
from fourfold.metrics.conventions import Label, Values, undefined
from fourfold.metrics.forecasts import BY_LABELS, Forecasts, forecasts
from fourfold.tallies.ranking import rank


def _saved(
    loss: Callable[[Forecasts], float],
    y_true: Values,
    y_proba: Values,
    sample_weight: Values,
    labels: Values,
    pos_label: Label,
) -> float:
    read = read_scores(y_true, y_proba, sample_weight, "y_proba")
    if len(read[1]) < 2:
        return undefined("D²", "there is only one row")
    rows = forecasts(read, y_proba, labels, pos_label)
    if baseline := rows.baseline():
        return float(explained(loss(rows), loss(baseline)))
    # As for any constant target. Even a certain answer loses the rounding step it is clipped by.
    return float(loss(rows) <= 2 * epsilon(rows.proba) * rows.total)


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
    read = read_scores(
        y_true, y_proba, sample_weight, "y_proba", keep_device=True, keep_scale=not normalize
    )
    rows = forecasts(read, y_proba, labels)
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
    read = read_scores(y_true, y_proba, sample_weight, "y_proba", keep_device=True)
    rows = forecasts(read, y_proba, labels, pos_label)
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
    y_proba = _renamed(y_proba, y_pred)
    return _saved(Forecasts.log_loss, y_true, y_proba, sample_weight, labels, BY_LABELS)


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
    return _saved(Forecasts.brier, y_true, y_proba, sample_weight, labels, pos_label)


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
    read = read_scores(y_true, y_proba, sample_weight, "y_proba")
    flat(read[0], "y_true")
    truth, proba, weight, order = forecasts(read, y_proba, labels, pos_label)
    if proba.ndim == 2:
        if len(order) == 2:
            column = order.index(
                max(order) if pos_label is None else positive_label(order, pos_label)
            )
            truth, proba = truth == column, proba[:, column]
        else:
            columns = np.array(sorted(range(len(order)), key=order.__getitem__))
            answer = columns[proba[:, columns].argmax(axis=1)]  # a tie goes to the earlier class
            truth, proba = truth == answer, proba[np.arange(len(proba)), answer]
    proba = proba if proba.dtype.kind == "f" else cast(proba, "float64")
    return float(ece(bin_scores(rank(truth, 1, proba, weight), edges)))
