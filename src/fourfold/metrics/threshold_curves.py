"""What a binary score does at every threshold. A row is flagged when its score reaches one.

`pos_label` may be left out for the labels 0/1, -1/1 and False/True.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Values, flat
from fourfold.columns.label_codes import example
from fourfold.columns.numbers import finite_extent, refuse_non_finite
from fourfold.columns.parameters import check_flag, check_number
from fourfold.columns.precision import exact_dtype, wide_dtype
from fourfold.columns.row_checks import refuse_gaps
from fourfold.errors import InputError, warn
from fourfold.formulas import losses
from fourfold.formulas.declaration import ratio
from fourfold.formulas.operating_points import ks, reaching_precision, reaching_recall
from fourfold.kernels.arrays import AnyArray, Array
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.summing import sum_rows
from fourfold.metrics.arguments import read_points, read_scores
from fourfold.metrics.conventions import undefined
from fourfold.metrics.true_classes import check_two_classes, positive_label, read_classes
from fourfold.tallies.ranking import Ranking, rank

F = TypeVar("F", bound=Callable[..., Any])

_NO_POSITIVE = "y_true holds no positive row"
Curve = tuple[Array, Array, Array]
"""Falling thresholds, and the true and false positives at each."""


def _from_origin(curve: Curve) -> Curve:
    """A curve that starts at an infinite threshold, which flags nothing."""
    thresholds, tp, fp = curve
    return np.concat([[np.inf], thresholds]), np.concat([[0.0], tp]), np.concat([[0.0], fp])


def _inner(curve: Curve, kept: Array) -> Curve:
    if len(curve[0]) <= 2:
        return curve
    points = np.concat([[True], kept, [True]]).nonzero()[0]
    return curve[0][points], curve[1][points], curve[2][points]


def _corners(curve: Curve) -> Curve:
    """A curve without the points that lie halfway between their neighbours."""
    tp, fp = curve[1][1:] - curve[1][:-1], curve[2][1:] - curve[2][:-1]
    return _inner(curve, (tp[1:] != tp[:-1]) | (fp[1:] != fp[:-1]))


def _recall_changes(curve: Curve) -> Curve:
    """A curve without the inner points of runs that find no further positive."""
    return _inner(curve, curve[1][2:] != curve[1][:-2])


@arithmetic
def _rise(xp: Any, start: Any, end: Any, _: Any) -> Any:
    return xp.maximum(end - start, 0.0)


@arithmetic
def _fall(xp: Any, start: Any, end: Any, _: Any) -> Any:
    return xp.maximum(start - end, 0.0)


def _trapezoids(x: Array, y: Array, dtype: str) -> tuple[Any, Any, Any]:
    """The signed area under a line through some points, and how far x rises and falls in all."""
    sum_steps = partial(sum_rows, truth=x[:-1], pred=x[1:], dtype=dtype)
    (left,), (right,) = (sum_steps((losses.error,), weight=side) for side in (y[:-1], y[1:]))
    rise, fall = sum_steps((_rise, _fall))
    return left / 2 + right / 2, rise, fall


def checked_rank(keys: AnyArray, key: Label, score: AnyArray, weight: AnyArray | None) -> Ranking:
    """Rank a column of scores, which must be finite."""
    if weight is not None:  # rows of weight 0 would not reach the ends of the ranking
        finite_extent(score, "y_score")
    ranking = rank(keys, key, score, weight)
    if not all(map(math.isfinite, ranking.ends)):
        refuse_non_finite(score, "y_score")
    return ranking


def read_ranking(
    y_true: Values,
    y_score: Values,
    pos_label: Label,
    sample_weight: Values | None,
    keep_scale: bool = False,
    others: bool = True,
    either: bool = False,
) -> Ranking:
    """`pos_label` against the rest, which may be several classes if `others` allows.

    With `either`, the result does not depend on which of two classes is positive.
    """
    truth, score, weight = read_scores(y_true, y_score, sample_weight, keep_scale=keep_scale)
    classes = read_classes(truth)
    if pos_label is None or not others:
        check_two_classes(classes.labels, "Compare one with the rest, as y_true == label.")
    guessed = either and pos_label is None
    positive = classes.labels[-1] if guessed else positive_label(classes.labels, pos_label)
    return checked_rank(*classes.keyed(positive), flat(score, "y_score"), weight)


def _keywords_by_position(function: F) -> F:
    """Accept, with a warning, the calls that scikit-learn has deprecated but still allows."""

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if not 2 < len(args) <= 4:
            return function(*args, **options)
        late = dict(zip(("pos_label", "sample_weight"), args[2:], strict=False))
        warn(f"Pass {' and '.join(late)} by name: their position is deprecated.", FutureWarning)
        return function(*args[:2], **late, **options)

    return cast(F, call)


def _roomy(values: Array, given: Values) -> Array:
    """Small Python integers are read as bytes, which would wrap in the caller's arithmetic."""
    packed = values.dtype == np.uint8 and str(getattr(given, "dtype", "object")) == "object"
    return values.astype(np.int64) if packed else values


@_keywords_by_position
def confusion_matrix_at_thresholds(
    y_true: Values, y_score: Values, *, pos_label: Label = None, sample_weight: Values | None = None
) -> tuple[Array, Array, Array, Array, Array]:
    """TN, FP, FN and TP at each distinct score, and those scores, falling.

    >>> tn, fp, fn, tp, thresholds = confusion_matrix_at_thresholds([0, 1, 1], [0.5, 0.2, 0.9])
    >>> tp, thresholds
    (array([1., 1., 2.]), array([0.9, 0.5, 0.2]))
    """
    thresholds, tp, fp = read_ranking(y_true, y_score, pos_label, sample_weight, True).curve()
    return fp[-1] - fp, fp, tp[-1] - tp, tp, _roomy(thresholds, y_score)


def roc_curve(
    y_true: Values,
    y_score: Values,
    *,
    pos_label: Label = None,
    sample_weight: Values | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """False and true positive rates, and their thresholds, falling from infinity.

    `drop_intermediate` leaves out points that do not change the drawn line.

    >>> roc_curve([0, 1, 1], [0.5, 0.2, 0.9])
    (array([0., 0., 1., 1.]), array([0. , 0.5, 0.5, 1. ]), array([inf, 0.9, 0.5, 0.2]))
    """
    check_flag("drop_intermediate", drop_intermediate)
    curve = read_ranking(y_true, y_score, pos_label, sample_weight).curve()
    thresholds, tp, fp = _from_origin(_corners(curve) if drop_intermediate else curve)
    if not fp[-1]:
        undefined("The false positive rate", "y_true holds no negative row")
    if not tp[-1]:
        undefined("The true positive rate", _NO_POSITIVE)
    return ratio(fp, fp[-1]), ratio(tp, tp[-1]), thresholds


def precision_recall_curve(
    y_true: Values,
    y_score: Values,
    *,
    pos_label: Label = None,
    sample_weight: Values | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Precision and recall at rising thresholds, then a last point (1, 0) that has none.

    >>> precision_recall_curve([0, 1], [0.2, 0.9])
    (array([0.5, 1. , 1. ]), array([1., 1., 0.]), array([0.2, 0.9]))
    """
    check_flag("drop_intermediate", drop_intermediate)
    curve = read_ranking(y_true, y_score, pos_label, sample_weight).curve()
    thresholds, tp, fp = (v[::-1] for v in (_recall_changes(curve) if drop_intermediate else curve))
    if not tp[0]:
        warn(f"Recall counts as 1 at every threshold because {_NO_POSITIVE}.", UserWarning)
    recall = tp / tp[0] if tp[0] else np.ones(len(tp))
    return (
        np.concat([tp / (tp + fp), [1.0]]),
        np.concat([recall, [0.0]]),
        _roomy(thresholds, y_score),
    )


def det_curve(
    y_true: Values,
    y_score: Values,
    pos_label: Label = None,
    sample_weight: Values | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """False positive and false negative rates at the rising thresholds that trade them off.

    >>> det_curve([0, 1, 1], [0.5, 0.2, 0.9])
    (array([1., 1., 0.]), array([0. , 0.5, 0.5]), array([0.2, 0.5, 0.9]))
    """
    check_flag("drop_intermediate", drop_intermediate)
    ranking = read_ranking(y_true, y_score, pos_label, sample_weight, others=False)
    if not (ranking.pos.total and ranking.neg.total):
        raise InputError("y_true holds one class, so no errors trade off. Pass rows of both.")
    curve = _from_origin(ranking.curve())
    thresholds, tp, fp = _recall_changes(curve) if drop_intermediate else curve
    part = slice(fp.searchsorted(0, "right") - 1, tp.searchsorted(tp[-1]) + 1)
    return fp[part][::-1] / fp[-1], (tp[-1] - tp[part][::-1]) / tp[-1], thresholds[part][::-1]


def auc(x: Values, y: Values) -> float:
    """The area under straight lines through some points, whose `x` only rises or only falls.

    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    x, y = read_points(x, y)
    if len(x) < 2:
        raise InputError("x has one point, which encloses no area. Pass at least two.")
    area, rise, fall = _trapezoids(x, y, exact_dtype(x))
    if not math.isfinite(area):
        refuse_non_finite(x, "x")
        refuse_non_finite(y, "y")
        area, rise, fall = _trapezoids(x, y, wide_dtype())
    if rise and fall:
        raise InputError("x both rises and falls. Sort the points by x.")
    return float(-area if fall else area)


def metric_at_thresholds(
    y_true: Values,
    y_score: Values,
    metric_func: Callable[..., Any],
    *,
    sample_weight: Values | None = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """`metric_func(y_true, flagged)` at each distinct score, and those scores, falling.

    `flagged` holds 0 and 1. The function is called once per distinct score, so round them first.

    >>> from fourfold.metrics import recall_score
    >>> metric_at_thresholds([0, 1, 1], [0.5, 0.2, 0.9], recall_score)
    (array([0.5, 0.5, 1. ]), array([0.9, 0.5, 0.2]))
    """
    truth, score, weight = read_scores(y_true, y_score, sample_weight, keep_scale=True)
    truth, score, options = flat(truth, "y_true"), flat(score, "y_score"), dict(metric_params or {})
    refuse_gaps(truth, "y_true")
    finite_extent(score, "y_score")
    if isinstance(truth, Coded):
        text = isinstance(example(truth), str)
        truth = np.array(truth.labels, object if text else None)[truth.codes]
    truth, score = _roomy(truth, y_true), _roomy(score, y_score)
    if weight is not None:
        kept = weight > 0
        truth, score, options["sample_weight"] = truth[kept], score[kept], weight[kept]
    thresholds = np.unique(score)[::-1]
    values = [metric_func(truth, (score >= t).astype(np.int32), **options) for t in thresholds]
    return np.asarray(values), thresholds


def ks_statistic(
    y_true: Values, y_score: Values, *, pos_label: Label = None, sample_weight: Values | None = None
) -> float:
    """Kolmogorov and Smirnov's distance: the widest gap between true and false positive rate.

    >>> ks_statistic([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    0.5
    """
    ranking = read_ranking(y_true, y_score, pos_label, sample_weight, either=True)
    distance = ks(ranking)
    return undefined("KS", "y_true holds one class") if math.isnan(distance) else distance


def recall_at_precision(
    y_true: Values,
    y_score: Values,
    min_precision: float,
    *,
    pos_label: Label = None,
    sample_weight: Values | None = None,
) -> float:
    """The most recall of any threshold with at least this precision; 0 if none has it.

    >>> recall_at_precision([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], min_precision=0.9)
    0.5
    """
    least = check_number("min_precision", min_precision, 0, 1)
    ranking = read_ranking(y_true, y_score, pos_label, sample_weight)
    if not ranking.pos.total:
        return undefined("Recall", _NO_POSITIVE)
    point = reaching_precision(ranking, least)
    return point.tp / ranking.pos.total if point else 0.0


def precision_at_recall(
    y_true: Values,
    y_score: Values,
    min_recall: float,
    *,
    pos_label: Label = None,
    sample_weight: Values | None = None,
) -> float:
    """The most precision of any threshold with at least this recall.

    >>> precision_at_recall([0, 0, 1, 1], [0.5, 0.6, 0.4, 0.9], min_recall=1)
    0.5
    """
    least = check_number("min_recall", min_recall, 0, 1)
    point = reaching_recall(read_ranking(y_true, y_score, pos_label, sample_weight), least)
    return point.tp / (point.tp + point.fp) if point else undefined("Recall", _NO_POSITIVE)
