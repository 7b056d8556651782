"""Precision, recall and their relatives, for one class or averaged over several.

These functions share their options:

- `average`: "binary" scores the class `pos_label`; None gives a score per label; "macro" is their
  mean; "weighted" weighs them by true rows; "micro" pools all counts first; "samples" scores each
  row of a multilabel matrix.
- `labels`: which labels to score, and in what order. By default all that occur, sorted.
- `zero_division`: the score where there is nothing to divide by. "warn" is 0 with a warning, and
  NaN leaves the label out of averages.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

from fourfold.columns.options import check_number
from fourfold.formulas.labels import f_share, overlap_share, precision_share, recall_share
from fourfold.metrics.averaging import Rate, select
from fourfold.metrics.conventions import Label, Values

_ABSENT = "nothing is either true or predicted there"
PRECISION = Rate("precision", precision_share, "nothing is predicted there")
RECALL = Rate("recall", recall_share, "nothing is true there")
F1 = Rate("f-score", f_share, _ABSENT)
_JACCARD = Rate("jaccard", overlap_share, _ABSENT)
_SPECIFICITY = Rate("specificity", recall_share, "nothing is negative", of_absence=True)
_NPV = Rate(
    "negative predictive value", precision_share, "nothing is predicted negative", of_absence=True
)


def _f_rate(beta: float) -> Rate:
    beta = check_number("beta", beta, 0)
    # Long before its square overflows, beta leaves precision no weight that a float can hold.
    return F1._replace(share=recall_share if beta > 1e100 else partial(f_share, beta=beta))


def precision_recall_fscore_support(
    y_true: Values,
    y_pred: Values,
    *,
    beta: float = 1.0,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-beta and the true rows of each label (None when averaging).

    >>> precision_recall_fscore_support([0, 0, 1, 1], [0, 1, 1, 1], average="binary")
    (0.666..., 1.0, 0.8, None)
    """
    chosen = select(
        y_true,
        y_pred,
        labels,
        pos_label,
        average,
        sample_weight,
        zero_division,
        keep_scale=not average,
    )
    precision, recall, f_score = (
        chosen.rate(rate, average, zero_division, rate.name in warn_for)
        for rate in (PRECISION, RECALL, _f_rate(beta))
    )
    return precision, recall, f_score, None if average else chosen.counts.actual


def precision_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows predicted as a class, the share that belong to it: TP / (TP + FP).

    >>> precision_score([1, 0, 0, 1], [1, 1, 0, 0])
    0.5
    """
    chosen = select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(PRECISION, average, zero_division)


def recall_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows that belong to a class, the share predicted as it: TP / (TP + FN).

    >>> recall_score(["a", "a", "b"], ["a", "b", "b"], average=None)
    array([0.5, 1. ])
    """
    chosen = select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(RECALL, average, zero_division)


def f1_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> Any:
    """One number that is high only if precision and recall both are: 2 TP / (2 TP + FP + FN).

    >>> f1_score(["spam", "spam", "ham"], ["spam", "spam", "spam"], pos_label="spam")
    0.8
    """
    chosen = select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(F1, average, zero_division)


def fbeta_score(
    y_true: Values,
    y_pred: Values,
    *,
    beta: float,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> Any:
    """Like F1, with recall counting `beta` times as much as precision.

    >>> fbeta_score([1, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1], beta=2)
    0.5
    """
    chosen = select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_f_rate(beta), average, zero_division)


def jaccard_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> Any:
    """The overlap of the true and the predicted rows of a class: TP / (TP + FP + FN).

    >>> jaccard_score([1, 1, 1, 0], [1, 1, 0, 1])
    0.5
    """
    chosen = select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_JACCARD, average, zero_division)


def specificity_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows outside a class, the share not predicted as it: TN / (TN + FP).

    >>> specificity_score([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    0.75
    """
    chosen = select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_SPECIFICITY, average, zero_division)


def npv_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows not predicted as a class, the share truly outside it: TN / (TN + FN).

    >>> npv_score([0, 1, 1, 0], [0, 0, 1, 1])
    0.5
    """
    chosen = select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_NPV, average, zero_division)
