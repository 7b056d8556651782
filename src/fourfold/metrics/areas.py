"""Areas under the ROC and precision-recall curves, for one class or averaged over several."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.containers import AnyColumn, Values
from fourfold.columns.indicators import is_matrix, marks, same_matrices
from fourfold.columns.numbers import epsilon, finite_extent, rows_sum_to_one
from fourfold.columns.parameters import check_choice, check_number
from fourfold.errors import InputError, quoted, warn
from fourfold.formulas import rank_metrics as formulas
from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import AnyArray, Array, to_host
from fourfold.kernels.sorting import gather, sort_all
from fourfold.kernels.summing import over_blocks
from fourfold.metrics import row_ranks
from fourfold.metrics.arguments import hosted, read_scores_anywhere
from fourfold.metrics.conventions import average_of, undefined
from fourfold.metrics.row_ranks import RowRanks, rank_rows
from fourfold.metrics.threshold_curves import checked_rank
from fourfold.metrics.true_classes import (
    TrueClasses,
    positive_label,
    read_classes,
    scored_classes,
    sorted_places,
)
from fourfold.tallies.ranking import Ranking, Side, Steps, rank, sortable

_AVERAGES = ("macro", "micro", "weighted", "samples", None)


class _Columns(NamedTuple):
    """A matrix of scores on the host, with the rows that are positive for each column."""

    truth: Array
    """Each row's column, or booleans shaped (columns, rows)."""
    score: Array
    weight: Array | None
    slots: list[int]
    """The columns, in the order of the results."""

    @classmethod
    def of_labels(cls, truth: AnyColumn, score: AnyArray, weight: AnyArray | None) -> _Columns:
        finite_extent(score := to_host(score), "y_score")
        marked = marks(same_matrices(y_true=truth, y_score=score)[0], "y_true")
        return cls(marked, score, hosted(weight), list(range(len(marked))))

    @classmethod
    def of_classes(
        cls, classes: TrueClasses, order: list[Label], score: AnyArray, weight: AnyArray | None
    ) -> _Columns:
        finite_extent(score := to_host(score), "y_score")
        return cls(to_host(classes.codes(order)), score, hosted(weight), sorted_places(order))

    def _marked(self) -> Array:
        if self.truth.ndim == 2:
            return self.truth.T
        marked: Array = self.truth[:, None] == np.arange(len(self.slots))
        return marked

    def areas(
        self,
        average: str | None,
        area: Callable[[Ranking], float],
        by_row: Callable[[RowRanks], Array] | None,
    ) -> tuple[Array, Array | None]:
        """The areas that an average runs over, and their weights."""
        score, weight = self.score, self.weight
        if average == "micro":
            weight = None if weight is None else weight.repeat(score.shape[1])
            return np.array([area(rank(self._marked().ravel(), True, score.ravel(), weight))]), None
        if average == "samples":
            if by_row is None:
                rows = zip(self._marked(), score, strict=True)
                return np.array([area(rank(true, True, row)) for true, row in rows]), weight
            blocks = over_blocks(lambda *block: by_row(rank_rows(*block)), self._marked(), score)
            return np.concat(blocks), weight
        areas, sizes = np.empty((2, len(self.slots)))
        for position, slot in enumerate(self.slots):
            keys, key = (self.truth[slot], True) if self.truth.ndim == 2 else (self.truth, slot)
            ranking = rank(keys, key, score[:, slot], weight)
            areas[position], sizes[position] = area(ranking), ranking.pos.total
        return areas, sizes if average == "weighted" else None


def _partial_roc_auc(ranking: Ranking, max_fpr: float) -> float:
    """The area up to a false positive rate, rescaled so that chance is 0.5 and the best is 1."""

    def area(steps: Steps) -> float:
        # The positives of a step are found evenly as the rate runs from `first` to `last`.
        tails = ranking.pos.weight_from(steps.edges)
        first, last = (ranking.neg.weight_from(p) / ranking.neg.total for p in steps[2:0:-1])
        climb = np.clip(max_fpr - first, 0, last - first)
        width = np.maximum(max_fpr - last, 0) + climb**2 / np.where(climb, 2 * (last - first), 1)
        return float(np.sum((tails[:-1] - tails[1:]) * width))

    if not ranking.neg.total:
        return np.nan
    diagonal = max_fpr**2 / 2
    partial_area = ratio(sum(ranking.over_steps(area), 0.0), ranking.pos.total)
    return 0.5 * (1 + (partial_area - diagonal) / (max_fpr - diagonal))


def _one_vs_one_auc(codes: Array, score: Array, weighted: bool) -> float:
    """Hand and Till's mean AUC over the pairs of classes that occur, optionally by their rows."""
    sizes = np.bincount(codes, minlength=score.shape[1])
    rows, present = codes.argsort(kind="stable"), sizes.nonzero()[0].tolist()
    total = weight_sum = 0.0
    for ours in present:
        groups = np.split(gather(sortable(score[:, ours]), rows), sizes.cumsum()[:-1])
        sides = [Side(group) for group in sort_all(*groups)]
        for theirs in present:
            if theirs != ours:
                weight = sizes[ours] + sizes[theirs] if weighted else 1
                total += weight * formulas.roc_auc(Ranking(sides[ours], sides[theirs]))
                weight_sum += weight
    return ratio(total, weight_sum)


def _averaged(areas: Array, weights: Array | None, average: str | None) -> Any:
    if weights is None:
        return areas if average is None else average_of(areas, None)
    # An area of weight 0 is left out even if it is undefined.
    return average_of(np.where(weights > 0, areas, 0), weights)


def _row_auc(ranks: RowRanks) -> Array:
    return 1 - row_ranks.misordered(ranks, tie=0.5)


def _check_multiclass(
    multi_class: str, average: str | None, max_fpr: float | None, weight: AnyArray | None
) -> None:
    if max_fpr is not None:
        raise InputError(
            f"max_fpr={max_fpr} needs two classes. Leave it out, or pass y_true == label."
        )
    if multi_class == "raise":
        raise InputError(
            'There are more than two classes. Pass multi_class="ovr" to score each against the '
            'rest, or "ovo" to score each pair.'
        )
    pooled = ("micro",) if multi_class == "ovr" else ()
    check_choice("average", average, "macro", "weighted", None, *pooled)
    if multi_class == "ovo" and average is None:
        raise NotImplementedError('multi_class="ovo" has no score per class. Use "ovr".')
    if multi_class == "ovo" and weight is not None:
        raise InputError('multi_class="ovo" takes no sample_weight. Use "ovr".')


def roc_auc_score(
    y_true: Values,
    y_score: Values,
    *,
    average: str | None = "macro",
    sample_weight: Values | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Values | None = None,
) -> Any:
    """The chance that a positive row scores above a negative one, a tie counting as half.

    One column scores the later of two sorted classes. More classes need probabilities in a column
    each, and `multi_class` "ovr" (each against the rest) or "ovo" (each pair). `max_fpr` keeps the
    curve up to that false positive rate, rescaled so that chance still scores 0.5.

    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    0.75
    """
    check_choice("average", average, *_AVERAGES)
    check_choice("multi_class", multi_class, "raise", "ovr", "ovo")
    area: Callable[[Ranking], Any] = formulas.roc_auc
    if max_fpr is None or check_number("max_fpr", max_fpr, 0, 1, above=True) == 1:
        max_fpr = None
    else:
        area = partial(_partial_roc_auc, max_fpr=float(max_fpr))
    keep_device = max_fpr is None
    truth, score, weight = read_scores_anywhere(
        y_true, y_score, sample_weight, keep_device=keep_device
    )
    if is_matrix(truth):
        columns = _Columns.of_labels(truth, score, weight)
    else:
        classes = read_classes(truth)
        if len(classes.labels) <= 2 and score.ndim == 1:
            value = float(area(checked_rank(*classes.keyed(classes.labels[-1]), score, weight)))
            return undefined("ROC AUC", "y_true holds one class") if math.isnan(value) else value
        if len(classes.labels) <= 2 and score.shape[1] == 2:
            raise InputError("y_score has two columns. Pass the later class's: y_score[:, 1].")
        _check_multiclass(multi_class, average, max_fpr, weight)
        order = scored_classes(classes, y_score, score, labels, "y_score")
        columns = _Columns.of_classes(classes, order, score, weight)
        if not rows_sum_to_one(columns.score, max(1.001e-5, 2 * epsilon(columns.score))):
            raise InputError("Some rows of y_score do not add up to 1. Pass class probabilities.")
        if multi_class == "ovo":
            value = float(_one_vs_one_auc(columns.truth, columns.score, average == "weighted"))
            return undefined("ROC AUC", "y_true holds one class") if math.isnan(value) else value
    areas, weights = columns.areas(average, area, None if max_fpr else _row_auc)
    if lacking := np.isnan(areas).sum():
        undefined(f"ROC AUC in {lacking:,} of {len(areas):,} cases", "y_true holds one class there")
    return _averaged(areas, weights, average)


def _zero_without_positives(areas: Any) -> Any:
    warn("Average precision counts as 0 where y_true holds no positive.", UserWarning)
    return np.nan_to_num(areas)


def average_precision_score(
    y_true: Values,
    y_score: Values,
    *,
    average: str | None = "macro",
    pos_label: Label = 1,
    sample_weight: Values | None = None,
) -> Any:
    """The mean, over the positive rows, of the precision with that row's score as threshold.

    With a column of scores per class or label, each is scored against the rest.

    >>> average_precision_score([0, 0, 1, 1], [0.5, 0.6, 0.4, 0.9])
    0.75
    """
    check_choice("average", average, *_AVERAGES)
    truth, score, weight = read_scores_anywhere(y_true, y_score, sample_weight)
    if is_matrix(truth):
        columns = _Columns.of_labels(truth, score, weight)
    else:
        classes = read_classes(truth)
        if len(classes.labels) <= 2:
            if score.ndim == 2:
                raise InputError("y_score has several columns. Pass only the positive class's.")
            keyed = classes.keyed(positive_label(classes.labels, pos_label))
            value = float(formulas.average_precision(checked_rank(*keyed, score, weight)))
            return float(_zero_without_positives(value)) if math.isnan(value) else value
        order = scored_classes(classes, y_score, score, None, "y_score")
        columns = _Columns.of_classes(classes, order, score, weight)
    if pos_label != 1:
        raise InputError(f"pos_label={quoted(pos_label)} needs two classes. Leave it out.")
    areas, weights = columns.areas(average, formulas.average_precision, row_ranks.average_precision)
    if np.isnan(areas).any():
        areas = _zero_without_positives(areas)
    return _averaged(areas, weights, average)
