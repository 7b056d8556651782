"""How well each row's scores order its classes, labels or documents."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from fourfold.errors import InputError, warn
from fourfold.formulas import losses, rowwise
from fourfold.inputs.arguments import read_arguments, read_scores
from fourfold.inputs.indicators import marks, same_matrices
from fourfold.inputs.numbers import check_not_negative, finite_extent
from fourfold.inputs.options import check_count, check_flag, check_number
from fourfold.inputs.precision import exact_dtype
from fourfold.inputs.scored import read_classes, scored_classes
from fourfold.kernels.arrays import Array
from fourfold.kernels.summing import sum_blocks, sum_down, total_weight
from fourfold.kernels.threads import each_block
from fourfold.metrics.conventions import Values, undefined
from fourfold.tallies.residuals import Residuals
from fourfold.tallies.row_ranks import rank_rows


def _matrices(
    y_true: Values, y_score: Values, sample_weight: Values, least: int = 2
) -> tuple[Array, Array, Array | None]:
    truth, score, weight = read_arguments(
        sample_weight, sparse=True, y_true=y_true, y_score=y_score
    )
    truth, score = same_matrices(y_true=truth, y_score=score)
    if not isinstance(score, np.ndarray) or score.shape[1] < least:
        raise InputError("y_score leaves nothing to order. Pass two or more dense columns.")
    finite_extent(score, "y_score")
    return truth, score, weight


def _mean_over_labels(
    value: Callable[[Array, Array], Array], truth: Array, score: Array, weight: Array | None
) -> float:
    def work(rows: slice) -> float:
        values = value(marks(truth, "y_true", rows), score[rows])
        return float(sum_down(values, None if weight is None else weight[rows]))

    return sum(each_block(work, *score.shape)) / total_weight(score, weight)


def coverage_error(y_true: Values, y_score: Values, *, sample_weight: Values = None) -> float:
    """How far down a row's ranking one must go, on average, to find all of its true labels.

    >>> coverage_error([[1, 0, 1], [0, 1, 0]], [[0.9, 0.5, 0.2], [0.1, 0.8, 0.3]])
    2.0
    """
    return _mean_over_labels(rowwise.coverage, *_matrices(y_true, y_score, sample_weight))


def label_ranking_average_precision_score(
    y_true: Values, y_score: Values, *, sample_weight: Values = None
) -> float:
    """For a true label, the share of those ranked at or above it that are true, averaged by row.

    A row with no true label scores 1.

    >>> label_ranking_average_precision_score([[1, 0], [1, 0]], [[0.9, 0.1], [0.2, 0.8]])
    0.75
    """

    def value(marked: Array, score: Array) -> Array:
        return np.nan_to_num(rowwise.average_precision(rank_rows(marked.T, score)), nan=1)

    return _mean_over_labels(value, *_matrices(y_true, y_score, sample_weight, least=1))


def label_ranking_loss(y_true: Values, y_score: Values, *, sample_weight: Values = None) -> float:
    """The share of a row's (true, false) pairs of labels that are tied or in the wrong order.

    >>> label_ranking_loss([[1, 0, 0]], [[0.5, 0.9, 0.1]])
    0.5
    """

    def value(marked: Array, score: Array) -> Array:
        return np.nan_to_num(rowwise.misordered(rank_rows(marked.T, score), tie=1))

    return _mean_over_labels(value, *_matrices(y_true, y_score, sample_weight))


def _gains(
    y_true: Values, y_score: Values, sample_weight: Values, k: int | None, ignore_ties: bool
) -> tuple[Array, Array, Array | None]:
    check_flag("ignore_ties", ignore_ties)
    if k is not None:
        check_count("k", k)
    truth, score, weight = _matrices(y_true, y_score, sample_weight)
    return truth if isinstance(truth, np.ndarray) else truth.toarray(), score, weight


def dcg_score(
    y_true: Values,
    y_score: Values,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: Values = None,
    ignore_ties: bool = False,
) -> float:
    """The relevance of a row's best `k` items, each divided by log(1 + its place), on average.

    Tied items share their places, unless `ignore_ties` lets them fall in any order.

    >>> dcg_score([[3, 0, 2]], [[0.9, 0.5, 0.1]])
    4.0
    """
    truth, score, weight = _gains(y_true, y_score, sample_weight, k, ignore_ties)
    finite_extent(truth, "y_true")
    worth = rowwise.discounts(score.shape[1], k, check_number("log_base", log_base, 0, above=True))

    def value(relevance: Array, block: Array) -> Array:
        return rowwise.gain(rank_rows(relevance, block, not ignore_ties), worth)

    return sum_blocks(value, weight, truth, score) / total_weight(score, weight)


def ndcg_score(
    y_true: Values,
    y_score: Values,
    *,
    k: int | None = None,
    sample_weight: Values = None,
    ignore_ties: bool = False,
) -> float:
    """`dcg_score` as a share of the best that each row allows. A row of zeros scores 0.

    >>> ndcg_score([[0, 0, 2]], [[0.9, 0.5, 0.1]])
    0.5
    """
    truth, score, weight = _gains(y_true, y_score, sample_weight, k, ignore_ties)
    huge = check_not_negative(truth, "y_true") > 1e290
    worth = rowwise.discounts(score.shape[1], k) * (2.0**-64 if huge else 1)
    blanks: list[int] = []

    def value(relevance: Array, block: Array) -> Array:
        best = rowwise.ideal_gain(relevance, worth)
        blanks.append(len(best) - int(np.count_nonzero(best)))
        found = rowwise.gain(rank_rows(relevance, block, not ignore_ties), worth)
        return np.minimum(found / np.where(best == 0, 1, best), 1)

    total = sum_blocks(value, weight, truth, score)
    if sum(blanks):
        where = f"NDCG in {sum(blanks):,} of {len(score):,} rows"
        undefined(where, "no item is relevant there", 0.0, "Drop those rows to leave them out.")
    return total / total_weight(score, weight)


def top_k_accuracy_score(
    y_true: Values,
    y_score: Values,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Values = None,
    labels: Values = None,
) -> float:
    """The share, or number, of rows whose true class is among their `k` best scores.

    Two classes take one column, cut at 0.5 if it holds probabilities and else at 0.

    >>> top_k_accuracy_score([0, 1, 2, 2], [[5, 3, 2], [5, 3, 2], [5, 3, 2], [1, 2, 7]])
    0.75
    """
    k = check_count("k", k)
    check_flag("normalize", normalize)
    truth, score, weight = read_scores(y_true, y_score, sample_weight, keep_scale=not normalize)
    classes, (low, high) = read_classes(truth), finite_extent(score, "y_score")
    order = scored_classes(classes, y_score, score, labels, "y_score")
    if score.shape[1:] == (2,):
        raise InputError("y_score has two columns. Pass the later class's: y_score[:, 1].")
    total = total_weight(score, weight)
    if k >= len(order):
        warn(f"k={k} covers all {len(order)} classes, so any model is always right. Lower k.")
        right = float(total)
    elif score.ndim == 1:
        flagged = score > (0.5 if low >= 0 and high <= 1 else 0)
        right = float(sum_down(flagged == classes.indicator(order[1]), weight))
    else:
        # Ties go to the later class, wherever its column stands.
        ranks = np.argsort(sorted(range(len(order)), key=order.__getitem__))
        value = partial(rowwise.in_top, k=k, ranks=ranks)
        right = sum_blocks(value, weight, classes.codes(order), score)
    return right / total if normalize else right


def hinge_loss(
    y_true: Values, pred_decision: Values, *, labels: Values = None, sample_weight: Values = None
) -> float:
    """The mean amount by which the margin for the true class falls short of 1.

    One column is positive for the later of two classes. With a column per class, the margin is
    the true class's lead over the best of the others.

    >>> hinge_loss([-1, 1], [-2.0, 0.5])
    0.25
    """
    name = "pred_decision"
    truth, decision, weight = read_scores(y_true, pred_decision, sample_weight, name)
    classes = read_classes(truth)
    finite_extent(decision, name)
    if labels is None and decision.ndim == 1 and classes.labels in ([-1], [0], [1]):
        order = [0, 1]
    else:
        order = scored_classes(classes, pred_decision, decision, labels, name)
    if decision.ndim == 1:
        return float(
            Residuals(classes.indicator(order[1]), decision, weight).means(losses.hinge)[0]
        )
    value = partial(rowwise.hinge, dtype=exact_dtype(decision))
    return sum_blocks(value, weight, classes.codes(order), decision) / total_weight(
        decision, weight
    )
