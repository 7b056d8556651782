"""How well each row's scores order its classes, labels or documents."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.containers import Values
from fourfold.columns.indicators import Matrix, marks
from fourfold.columns.numbers import check_not_negative, finite_extent
from fourfold.columns.parameters import check_count, check_flag, check_number
from fourfold.columns.precision import exact_dtype
from fourfold.errors import InputError, warn
from fourfold.formulas import losses
from fourfold.kernels.arrays import Array, add_up
from fourfold.kernels.score_rows import places
from fourfold.kernels.summing import sum_down, total_weight
from fourfold.kernels.threads import each_block
from fourfold.metrics import row_ranks
from fourfold.metrics.arguments import read_matrices, read_scores
from fourfold.metrics.conventions import undefined
from fourfold.metrics.residuals import Residuals
from fourfold.metrics.row_ranks import rank_rows
from fourfold.metrics.true_classes import read_classes, scored_classes, sorted_places


def _matrices(
    y_true: Values, y_score: Values, sample_weight: Values | None, least: int = 2
) -> tuple[Matrix, Array, Array | None]:
    truth, score, weight = read_matrices(sample_weight, y_true=y_true, y_score=y_score)
    if not isinstance(score, np.ndarray) or score.shape[1] < least:
        raise InputError("y_score leaves nothing to order. Pass two or more dense columns.")
    finite_extent(score, "y_score")
    return truth, score, weight


def _over_rows(
    value: Callable[[slice], Array], score: Array, weight: Array | None, normalize: bool = True
) -> float:
    """The mean or total of a value per row."""

    def work(rows: slice) -> tuple[float, float]:
        values = value(rows)
        if weight is None:
            return float(sum_down(values)), len(values)
        # Both sums run in one order, so that a perfect model scores exactly 1.
        return add_up(values * weight[rows]), add_up(weight[rows])

    parts = each_block(work, len(score), score[0].size)
    total, weight_sum = map(sum, zip(*parts, strict=True))
    return float(total / weight_sum if normalize else total)


def _mean_over_labels(
    value: Callable[[Array, Array], Array], truth: Matrix, score: Array, weight: Array | None
) -> float:
    return _over_rows(lambda rows: value(marks(truth, "y_true", rows), score[rows]), score, weight)


def coverage_error(
    y_true: Values, y_score: Values, *, sample_weight: Values | None = None
) -> float:
    """How far down a row's ranking one must go, on average, to find all of its true labels.

    >>> coverage_error([[1, 0, 1], [0, 1, 0]], [[0.9, 0.5, 0.2], [0.1, 0.8, 0.3]])
    2.0
    """
    return _mean_over_labels(row_ranks.coverage, *_matrices(y_true, y_score, sample_weight))


def label_ranking_average_precision_score(
    y_true: Values, y_score: Values, *, sample_weight: Values | None = None
) -> float:
    """For a true label, the share of those ranked at or above it that are true, averaged by row.

    A row with no true label scores 1.

    >>> label_ranking_average_precision_score([[1, 0], [1, 0]], [[0.9, 0.1], [0.2, 0.8]])
    0.75
    """

    def value(marked: Array, score: Array) -> Array:
        return np.nan_to_num(row_ranks.average_precision(rank_rows(marked.T, score)), nan=1)

    return _mean_over_labels(value, *_matrices(y_true, y_score, sample_weight, least=1))


def label_ranking_loss(
    y_true: Values, y_score: Values, *, sample_weight: Values | None = None
) -> float:
    """The share of a row's (true, false) pairs of labels that are tied or in the wrong order.

    >>> label_ranking_loss([[1, 0, 0]], [[0.5, 0.9, 0.1]])
    0.5
    """

    def value(marked: Array, score: Array) -> Array:
        return np.nan_to_num(row_ranks.misordered(rank_rows(marked.T, score), tie=1))

    return _mean_over_labels(value, *_matrices(y_true, y_score, sample_weight))


def _gains(
    y_true: Values, y_score: Values, sample_weight: Values | None, k: int | None, ignore_ties: bool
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
    sample_weight: Values | None = None,
    ignore_ties: bool = False,
) -> float:
    """The relevance of a row's best `k` items, each divided by log(1 + its place), on average.

    Tied items share their places, unless `ignore_ties` lets them fall in any order.

    >>> dcg_score([[3, 0, 2]], [[0.9, 0.5, 0.1]])
    4.0
    """
    truth, score, weight = _gains(y_true, y_score, sample_weight, k, ignore_ties)
    finite_extent(truth, "y_true")
    discounts = row_ranks.discounts(
        score.shape[1], k, check_number("log_base", log_base, 0, above=True)
    )

    def value(rows: slice) -> Array:
        return row_ranks.gain(rank_rows(truth[rows], score[rows], not ignore_ties), discounts)

    return _over_rows(value, score, weight)


def ndcg_score(
    y_true: Values,
    y_score: Values,
    *,
    k: int | None = None,
    sample_weight: Values | None = None,
    ignore_ties: bool = False,
) -> float:
    """`dcg_score` as a share of the best that each row allows. A row of zeros scores 0.

    >>> ndcg_score([[0, 0, 2]], [[0.9, 0.5, 0.1]])
    0.5
    """
    truth, score, weight = _gains(y_true, y_score, sample_weight, k, ignore_ties)
    huge = check_not_negative(truth, "y_true") > 1e290
    discounts = row_ranks.discounts(score.shape[1], k) * (2.0**-64 if huge else 1)
    blanks: list[int] = []

    def value(rows: slice) -> Array:
        best = row_ranks.ideal_gain(truth[rows], discounts)
        blanks.append(len(best) - int(np.count_nonzero(best)))
        dcg = row_ranks.gain(rank_rows(truth[rows], score[rows], not ignore_ties), discounts)
        return np.minimum(dcg / np.where(best == 0, 1, best), 1)

    mean = _over_rows(value, score, weight)
    if sum(blanks):
        where = f"NDCG in {sum(blanks):,} of {len(score):,} rows"
        undefined(where, "no item is relevant there", 0.0, "Drop those rows to leave them out.")
    return mean


def top_k_accuracy_score(
    y_true: Values,
    y_score: Values,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Values | None = None,
    labels: Values | None = None,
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
    if k >= len(order):
        warn(f"k={k} covers all {len(order)} classes, so any model is always right. Lower k.")
        return 1.0 if normalize else float(total_weight(score, weight))
    if score.ndim == 1:
        flagged = score > (0.5 if low >= 0 and high <= 1 else 0)
        right = flagged == classes.indicator(order[1])
    else:  # ties go to the later class, wherever its column stands
        right = places(classes.codes(order), score, np.argsort(sorted_places(order))) < k
    return _over_rows(lambda rows: right[rows], right, weight, normalize)


def hinge_loss(
    y_true: Values,
    pred_decision: Values,
    *,
    labels: Values | None = None,
    sample_weight: Values | None = None,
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
        order: list[Label] = [0, 1]
    else:
        order = scored_classes(classes, pred_decision, decision, labels, name)
    if decision.ndim == 1:
        return float(
            Residuals(classes.indicator(order[1]), decision, weight).means(losses.hinge)[0]
        )
    codes, dtype = classes.codes(order), exact_dtype(decision)
    return _over_rows(lambda r: row_ranks.hinge(codes[r], decision[r], dtype), decision, weight)
