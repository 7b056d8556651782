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

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.containers import Values
from fourfold.columns.indicators import column_list
from fourfold.columns.label_codes import check_comparable, label_list
from fourfold.columns.parameters import check_choice, check_number, is_nan
from fourfold.errors import InputError, listed, quoted, warn
from fourfold.formulas.label_metrics import (
    Share,
    average_share,
    f_share,
    overlap_share,
    precision_share,
    recall_share,
)
from fourfold.formulas.operating_points import SLACK
from fourfold.kernels.arrays import Array
from fourfold.metrics.arguments import LabelPairs, LabelSets, read_labels_or_sets
from fourfold.metrics.conventions import undefined
from fourfold.metrics.multilabel_counts import tally_labels, tally_rows
from fourfold.metrics.true_classes import check_two_classes, positive_label
from fourfold.tallies.counts import Counts, tally_counts

_AVERAGES = 'Pass average="macro", "micro", "weighted" or None.'


def negatives(counts: Counts) -> Counts:
    """The counts of each label's absence: its hits are the true negatives."""
    actual, predicted = counts.total - counts.actual, counts.total - counts.predicted
    margins = np.array([actual - (counts.predicted - counts.hits), actual, predicted])
    if margins.dtype.kind == "f":  # what rounding leaves of an empty cell is not a count
        margins[margins < SLACK / 100 * counts.total] = 0
    return Counts(margins[0], margins[1], margins[2], counts.total)


class Rate(NamedTuple):
    """A per-label share, its name in `warn_for`, and why it can have no denominator."""

    name: str
    share: Share
    empty: str
    of_absence: bool = False
    """Whether the share is taken of the rows outside each label."""


class LabelCounts(NamedTuple):
    """The counts that an average runs over."""

    counts: Counts
    labels: Sequence[Label] | None
    """None where rows take the place of labels."""
    weight: Array | None = None
    """The weight of each of those rows."""
    pair: tuple[Sequence[Label], Counts] | None = None
    """The labels and counts of all classes, if there are just two."""

    def absence(self) -> Counts:
        """The counts of each label's absence. Beside one other class they need no subtraction."""
        if self.pair and self.labels and set(self.labels) <= set(self.pair[0]):
            return self.pair[1].of(self.pair[0][::-1], self.labels)
        return negatives(self.counts)

    def only(self, labels: Values | None, multilabel: bool) -> LabelCounts:
        """The caller's choice of labels, if there is one."""
        if labels is None or self.labels is None:
            return self
        wanted = column_list(labels, len(self.labels)) if multilabel else label_list(labels)
        check_comparable(y_true=self.labels[0], labels=wanted[0])
        return self.of(wanted)

    def of(self, wanted: Sequence[Label]) -> LabelCounts:
        return LabelCounts(self.counts.of(self.labels or (), wanted), wanted, None, self.pair)

    def rate(
        self, rate: Rate, average: str | None, zero_division: str | float, warns: bool = True
    ) -> Any:
        """The rate of each label, or their average."""
        top, bottom = rate.share(self.absence() if rate.of_absence else self.counts)
        if average == "micro":
            top, bottom = top.sum(keepdims=True), bottom.sum(keepdims=True)
        empty, fill = bottom == 0, 0.0 if zero_division == "warn" else float(zero_division)
        lacking = np.count_nonzero(empty)
        if lacking and warns and zero_division == "warn":
            self._warn(rate, empty)
        if average is None or len(top) == 1:
            values = np.where(empty, fill, top / (bottom + empty)) if lacking else top / bottom
            return values if average is None else values.item()
        counted = ~empty if is_nan(fill) else np.ones(len(top))
        weights = self.counts.actual if average == "weighted" else self.weight
        if weights is not None and (weighed := weights * counted).any():
            counted = weighed / weighed.max()  # so that their sum cannot overflow
        fill = 0.0 if is_nan(fill) else fill
        return float(average_share(self.counts, lambda _: (top, bottom), lambda _: counted, fill))

    def _warn(self, rate: Rate, empty: Array) -> None:
        if self.labels is None:
            where = f"{empty.sum():,} of {len(empty):,} rows"
        else:
            slots = range(len(self.labels)) if empty.all() else empty.nonzero()[0].tolist()
            where = f"label {listed(self.labels[slot] for slot in slots)}"
        remedy = "Choose that value with zero_division=."
        undefined(f"{rate.name.capitalize()} for {where}", rate.empty, 0.0, remedy)


def per_label(rows: LabelPairs | LabelSets, labels: Values | None = None) -> LabelCounts:
    if isinstance(rows, LabelSets):
        return LabelCounts(tally_labels(*rows), range(rows.truth.shape[1])).only(labels, True)
    present, counts = both = tally_counts(*rows)
    pair = both if len(present) == 2 else None
    return LabelCounts(counts, present, None, pair).only(labels, False)


def per_row(rows: LabelPairs | LabelSets, labels: Values | None) -> LabelCounts:
    if not isinstance(rows, LabelSets):
        raise InputError(
            "A figure per sample needs multilabel matrices, but y_true holds one label a "
            "row. Leave out samplewise=, or choose another average."
        )
    columns = None if labels is None else column_list(labels, rows.truth.shape[1])
    return LabelCounts(tally_rows(rows.truth, rows.pred, columns), None, rows.weight)


def _of_positive(rows: LabelPairs | LabelSets, pos_label: Label) -> LabelCounts:
    if isinstance(rows, LabelSets):
        raise InputError(f'average="binary" does not fit multilabel matrices. {_AVERAGES}')
    everything = per_label(rows)
    present = everything.labels or ()
    check_two_classes(present, _AVERAGES)
    return everything.of([positive_label(present, pos_label)])


def check_zero_division(zero_division: str | float) -> None:
    if not is_nan(zero_division):
        check_choice("zero_division", zero_division, "warn", 0, 1, np.nan)


def _select(
    y_true: Values,
    y_pred: Values,
    labels: Values | None,
    pos_label: Label,
    average: str | None,
    sample_weight: Values | None,
    zero_division: str | float,
    keep_scale: bool = False,
) -> LabelCounts:
    """Check the options that the per-class scores share, and count what they ask for."""
    check_choice("average", average, "binary", "micro", "macro", "weighted", "samples", None)
    check_zero_division(zero_division)
    rows = read_labels_or_sets(y_true, y_pred, sample_weight, keep_scale)
    if average == "binary":
        return _of_positive(rows, pos_label)
    if pos_label not in (None, 1):
        warn(
            f"pos_label={quoted(pos_label)} has no effect with average={average!r}. To score one "
            f"class, pass labels=[{quoted(pos_label)}].",
            UserWarning,
        )
    return per_row(rows, labels) if average == "samples" else per_label(rows, labels)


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
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-beta and the true rows of each label (None when averaging).

    >>> precision_recall_fscore_support([0, 0, 1, 1], [0, 1, 1, 1], average="binary")
    (0.666..., 1.0, 0.8, None)
    """
    chosen = _select(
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
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows predicted as a class, the share that belong to it: TP / (TP + FP).

    >>> precision_score([1, 0, 0, 1], [1, 1, 0, 0])
    0.5
    """
    chosen = _select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(PRECISION, average, zero_division)


def recall_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows that belong to a class, the share predicted as it: TP / (TP + FN).

    >>> recall_score(["a", "a", "b"], ["a", "b", "b"], average=None)
    array([0.5, 1. ])
    """
    chosen = _select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(RECALL, average, zero_division)


def f1_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """One number that is high only if precision and recall both are: 2 TP / (2 TP + FP + FN).

    >>> f1_score(["spam", "spam", "ham"], ["spam", "spam", "spam"], pos_label="spam")
    0.8
    """
    chosen = _select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(F1, average, zero_division)


def fbeta_score(
    y_true: Values,
    y_pred: Values,
    *,
    beta: float,
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Like F1, with recall counting `beta` times as much as precision.

    >>> fbeta_score([1, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1], beta=2)
    0.5
    """
    chosen = _select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_f_rate(beta), average, zero_division)


def jaccard_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The overlap of the true and the predicted rows of a class: TP / (TP + FP + FN).

    >>> jaccard_score([1, 1, 1, 0], [1, 1, 0, 1])
    0.5
    """
    chosen = _select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_JACCARD, average, zero_division)


def specificity_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows outside a class, the share not predicted as it: TN / (TN + FP).

    >>> specificity_score([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    0.75
    """
    chosen = _select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_SPECIFICITY, average, zero_division)


def npv_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Of the rows not predicted as a class, the share truly outside it: TN / (TN + FN).

    >>> npv_score([0, 1, 1, 0], [0, 0, 1, 1])
    0.5
    """
    chosen = _select(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return chosen.rate(_NPV, average, zero_division)
