"""Curves over thresholds, and the numbers read from them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from fourfold.formulas import losses
from fourfold.formulas.declaration import ratio
from fourfold.formulas.rank_metrics import roc_auc
from fourfold.kernels.arrays import Array
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.sorting import gather, sort_all
from fourfold.kernels.summing import sum_rows
from fourfold.tallies.ranking import Ranking, Side, Steps, sortable


def from_origin(curve: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
    """A curve that starts at an infinite threshold, which flags nothing."""
    thresholds, tp, fp = curve
    return np.concat([[np.inf], thresholds]), np.concat([[0.0], tp]), np.concat([[0.0], fp])


def _inner(curve: tuple[Array, ...], kept: Array) -> Any:
    if len(curve[0]) <= 2:
        return curve
    points = np.concat([[True], kept, [True]]).nonzero()[0]
    return tuple(values[points] for values in curve)


def corners(curve: tuple[Array, Array, Array]) -> Any:
    """A curve without the points that lie halfway between their neighbours."""
    tp, fp = curve[1][1:] - curve[1][:-1], curve[2][1:] - curve[2][:-1]
    return _inner(curve, (tp[1:] != tp[:-1]) | (fp[1:] != fp[:-1]))


def recall_changes(curve: tuple[Array, Array, Array]) -> Any:
    """A curve without the inner points of runs that find no further positive."""
    return _inner(curve, curve[1][2:] != curve[1][:-2])


@arithmetic
def _rise(xp: Any, start: Any, end: Any, _: Any) -> Any:
    return xp.maximum(end - start, 0.0)


@arithmetic
def _fall(xp: Any, start: Any, end: Any, _: Any) -> Any:
    return xp.maximum(start - end, 0.0)


def trapezoids(x: Array, y: Array, dtype: str) -> tuple[Any, Any, Any]:
    """The signed area under a line through some points, and how far x rises and falls in all."""
    sum_steps = partial(sum_rows, truth=x[:-1], pred=x[1:], dtype=dtype)
    (left,), (right,) = (sum_steps((losses.error,), weight=side) for side in (y[:-1], y[1:]))
    rise, fall = sum_steps((_rise, _fall))
    return left / 2 + right / 2, rise, fall


def partial_roc_auc(ranking: Ranking, max_fpr: float) -> Any:
    """The area up to a false positive rate, rescaled so that chance is 0.5 and the best is 1."""

    def area(steps: Steps) -> float:
        # The positives of a step are found evenly as the rate runs from `first` to `last`.
        tails = ranking.pos.mass_from(steps.edges)
        first, last = (ranking.neg.mass_from(p) / ranking.neg.total for p in steps[:0:-1])
        climb = np.clip(max_fpr - first, 0, last - first)
        width = np.maximum(max_fpr - last, 0) + climb**2 / np.where(climb, 2 * (last - first), 1)
        return float(np.sum((tails[:-1] - tails[1:]) * width))

    if not ranking.neg.total:
        return np.nan
    chance = max_fpr**2 / 2
    found = ratio(sum(ranking.over_steps(area), 0.0), ranking.pos.total)
    return 0.5 * (1 + (found - chance) / (max_fpr - chance))


def one_vs_one_auc(codes: Array, score: Array, weighted: bool) -> Any:
    """Hand and Till's mean AUC over the pairs of classes that occur, optionally by their rows."""
    sizes = np.bincount(codes, minlength=score.shape[1])
    rows, present = codes.argsort(kind="stable"), sizes.nonzero()[0].tolist()
    total = mass = 0.0
    for ours in present:
        groups = np.split(gather(sortable(score[:, ours]), rows), sizes.cumsum()[:-1])
        sides = [Side(group) for group in sort_all(*groups)]
        for theirs in present:
            if theirs != ours:
                weight = sizes[ours] + sizes[theirs] if weighted else 1
                total += weight * roc_auc(Ranking(sides[ours], sides[theirs]))
                mass += weight
    return ratio(total, mass)
