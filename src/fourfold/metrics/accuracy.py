"""How often predicted labels are right, with and without a correction for chance."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fourfold.columns.containers import Values
from fourfold.columns.label_codes import label_list
from fourfold.columns.parameters import check_choice, check_flag, check_number, is_nan
from fourfold.errors import warn
from fourfold.formulas import label_metrics as formulas
from fourfold.formulas.declaration import explained, ratio
from fourfold.kernels.segments import Number
from fourfold.metrics.arguments import LabelPairs, read_labels, read_labels_or_sets
from fourfold.metrics.conventions import undefined
from fourfold.metrics.matrices import Entries, tally_confusion
from fourfold.metrics.multilabel_counts import tally_exact_rows, tally_labels
from fourfold.tallies.counts import Counts, Pairs, tally_counts, tally_hits


def _right_and_wrong(
    y_true: Values, y_pred: Values, sample_weight: Values | None, normalize: bool
) -> tuple[float, float]:
    check_flag("normalize", normalize)
    rows = read_labels_or_sets(y_true, y_pred, sample_weight, not normalize)
    return tally_hits(*rows) if isinstance(rows, LabelPairs) else tally_exact_rows(*rows)


def _counts(y_true: Values, y_pred: Values, sample_weight: Values | None) -> Counts:
    return tally_counts(*read_labels(y_true, y_pred, sample_weight))[1]


def accuracy_score(
    y_true: Values, y_pred: Values, *, normalize: bool = True, sample_weight: Values | None = None
) -> float:
    """The share of rows predicted right, or their number if `normalize` is False.

    A multilabel row is right only if all of its labels are.

    >>> accuracy_score(["cat", "dog", "dog", "owl"], ["cat", "dog", "owl", "owl"])
    0.75
    """
    right, wrong = _right_and_wrong(y_true, y_pred, sample_weight, normalize)
    return right / (right + wrong) if normalize else right


def zero_one_loss(
    y_true: Values, y_pred: Values, *, normalize: bool = True, sample_weight: Values | None = None
) -> float:
    """The share of rows predicted wrongly, or their number if `normalize` is False.

    >>> zero_one_loss([3, 1, 4, 1], [3, 1, 4, 5])
    0.25
    """
    right, wrong = _right_and_wrong(y_true, y_pred, sample_weight, normalize)
    return 1 - right / (right + wrong) if normalize else wrong


def hamming_loss(y_true: Values, y_pred: Values, *, sample_weight: Values | None = None) -> float:
    """The share of labels that are wrong, so a multilabel row can be partly right.

    >>> hamming_loss([[1, 0], [0, 1]], [[1, 1], [0, 1]])
    0.25
    """
    rows = read_labels_or_sets(y_true, y_pred, sample_weight)
    if isinstance(rows, LabelPairs):
        right, wrong = tally_hits(*rows)
        return wrong / (right + wrong)
    counts = tally_labels(*rows)
    return float(counts.add(lambda c: c.actual + c.predicted - 2 * c.hits)) / float(
        counts.total * len(counts.hits)
    )


def balanced_accuracy_score(
    y_true: Values, y_pred: Values, *, sample_weight: Values | None = None, adjusted: bool = False
) -> float:
    """The mean recall of the true classes; `adjusted` rescales it so that chance scores 0.

    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    check_flag("adjusted", adjusted)
    counts = _counts(y_true, y_pred, sample_weight)
    classes = int((counts.actual > 0).sum())
    if classes < len(counts.actual):
        warn("y_pred holds labels with no true rows; the mean leaves them out.", UserWarning)
    score = float(formulas.balanced_accuracy(counts))
    if not adjusted:
        return score
    if classes == 1:
        return undefined("Adjusted balanced accuracy", "y_true holds one class")
    return (score - 1 / classes) / (1 - 1 / classes)


def matthews_corrcoef(
    y_true: Values, y_pred: Values, *, sample_weight: Values | None = None
) -> float:
    """The correlation of predicted with true labels, from -1 to 1; 0 if either is constant.

    >>> matthews_corrcoef([1, 1, 1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0])
    0.5
    """
    counts = _counts(y_true, y_pred, sample_weight)
    if min((counts.actual > 0).sum(), (counts.predicted > 0).sum()) == 1:
        return 0.0
    score = float(formulas.mcc(counts).real)
    return 0.0 if math.isnan(score) else max(-1.0, min(score, 1.0))


def _linear_kappa(counts: Counts) -> Number:
    a, b = (ratio(margin, counts.total) for margin in (counts.actual, counts.predicted))
    # Two labels that differ lie on either side of some gaps; their distance counts those gaps.
    above_a, above_b = a[:0:-1].cumsum()[::-1], b[:0:-1].cumsum()[::-1]
    expected = float(a.cumsum()[:-1] @ above_b + b.cumsum()[:-1] @ above_a)
    apart = counts.add_cells(lambda pairs: abs(pairs.place[pairs.truth] - pairs.place[pairs.pred]))
    return explained(float(ratio(apart, counts.total)), expected)


_KAPPAS: dict[str | None, Callable[[Counts], Number]] = {
    None: formulas.kappa,
    "linear": _linear_kappa,
    "quadratic": formulas.quadratic_kappa,
}


def _in_order(entries: Entries) -> Counts:
    """Places are measured from the commonest class, so that a dominant one costs no digits."""
    labels, truth, pred, weight_sum = entries
    weight_sum = np.ones(len(truth)) if weight_sum is None else weight_sum.astype(np.float64)
    place = np.arange(len(labels), dtype=np.float64) - np.bincount(truth, weight_sum, 1).argmax()
    return Counts.of_cells(Pairs(truth, pred, labels, place), weight_sum)


def cohen_kappa_score(
    y1: Values,
    y2: Values,
    *,
    labels: Values | None = None,
    weights: str | None = None,
    sample_weight: Values | None = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """How much better than chance two raters agree: 1 is perfect and 0 is chance.

    With `weights` "linear" or "quadratic", a disagreement counts by the distance between its two
    classes in `labels`. Rows with a label outside `labels` are left out.

    >>> cohen_kappa_score([1, 1, 0, 0], [1, 0, 0, 0])
    0.5
    """
    check_choice("weights", weights, *_KAPPAS)
    if not is_nan(replace_undefined_by):
        check_number("replace_undefined_by", replace_undefined_by, -1, 1)
    one, other, weight = read_labels(y1, y2, sample_weight)
    entries = tally_confusion(one, other, weight, None if labels is None else label_list(labels))
    score = float(_KAPPAS[weights](_in_order(entries)))
    if math.isnan(score):
        reason = "the rows that count hold fewer than two labels"
        return undefined("Cohen's kappa", reason, replace_undefined_by, "See replace_undefined_by.")
    return score
