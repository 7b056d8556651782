"""The best threshold for a purpose, and the metrics read there.

A row is flagged when its score is at least the threshold.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import ratio, spelled
from fourfold.formulas.label_metrics import Share, at_thresholds, f_share, precision_share
from fourfold.formulas.rank_metrics import Influence, Moves, RankMetric, metric, roc_auc
from fourfold.kernels.arrays import Array
from fourfold.tallies.ranking import Ranking, Steps

SLACK = 1e-12
"""Sums of weights that should be equal differ by about this share, depending on their order."""


class Point(NamedTuple):
    """A threshold and the weight that it flags in each class."""

    threshold: float
    tp: float
    fp: float


def best_point(ranking: Ranking, gain: Callable[[Array, Array], Array]) -> Point | None:
    """The positive score whose true and false positives gain most; the highest of equals.

    A gain of minus infinity rules a threshold out, and None says that all were.
    """

    def best(steps: Steps) -> tuple[float, Point]:
        tp, fp = ranking.pos.weight_from(steps.edges[:-1]), ranking.neg.weight_from(steps.below)
        gains = gain(tp, fp)
        top = float(gains.max())
        at = (gains >= top - SLACK * abs(top)).nonzero()[0][-1]
        return top, Point(float(ranking.pos.score[steps.edges[at]]), float(tp[at]), float(fp[at]))

    pieces = ranking.over_steps(best)
    top = max((gained for gained, _ in pieces), default=-math.inf)
    if top == -math.inf:
        return None
    return next(point for gained, point in reversed(pieces) if gained >= top - SLACK * abs(top))


def share_at(share: Share, ranking: Ranking, tp: Array, fp: Array) -> Array:
    """A share, such as `f_share`, where these weights of each class are flagged."""
    positives = ranking.pos.total
    return ratio(*share(at_thresholds(tp, fp, positives, positives + ranking.neg.total)))


def best_f1(ranking: Ranking) -> Point | None:
    return best_point(ranking, partial(share_at, f_share, ranking))


def reaching_precision(ranking: Ranking, least: float) -> Point | None:
    """The most recall with at least this precision."""
    least *= 1 - SLACK
    return best_point(ranking, lambda tp, fp: np.where(tp >= least * (tp + fp), tp, -np.inf))


def reaching_recall(ranking: Ranking, least: float) -> Point | None:
    """The most precision with at least this recall."""
    needed = least * ranking.pos.total * (1 - SLACK)
    precision = partial(share_at, precision_share, ranking)
    return best_point(ranking, lambda tp, fp: np.where(tp >= needed, precision(tp, fp), -np.inf))


def reaching_specificity(ranking: Ranking, least: float) -> Point | None:
    """The most recall with at least this specificity."""
    allowed = (1 - least + SLACK) * ranking.neg.total
    return best_point(ranking, lambda tp, fp: np.where(fp <= allowed, tp, -np.inf))


def cheapest(ranking: Ranking, cost_fp: float, cost_fn: float) -> float:
    """The least costly threshold, at these prices per unit of weight; infinity flags nothing."""
    point = best_point(ranking, lambda tp, fp: cost_fn * tp - cost_fp * fp)
    pays = point and cost_fn * point.tp > cost_fp * point.fp * (1 + SLACK)
    return point.threshold if point and pays else math.inf


class _Rate(NamedTuple):
    """A share of rows at one threshold."""

    value: float
    rows: float
    """The weight of its denominator."""
    moves: Array
    """The influence of one unit of TP, FN, FP and TN."""

    @classmethod
    def of(cls, ranking: Ranking, point: Point, cell: int, other: int) -> _Rate:
        """One of TP, FN, FP and TN, by its number, as a share of itself and another."""
        cells = point.tp, ranking.pos.total - point.tp, point.fp, ranking.neg.total - point.fp
        rows, moves = cells[cell] + cells[other], np.zeros(4)
        value = ratio(cells[cell], rows)
        moves[[cell, other]] = ratio(1 - value, rows), ratio(-value, rows)
        return cls(value, rows, np.nan_to_num(moves))


_CELLS = {"recall": (0, 1), "precision": (0, 2), "specificity": (3, 2)}
_NOTHING_FLAGGED = Point(math.inf, 0.0, 0.0)


def _at_threshold(ranking: Ranking, threshold: float, moves: Array) -> Moves:
    """The influence of rows that matter only by their class and their side of a threshold."""
    first, cut = (
        side.score.searchsorted(side.score.dtype.type(threshold))
        if threshold < math.inf
        else len(side)
        for side in (ranking.pos, ranking.neg)
    )
    tp, fn, fp, tn = moves
    return lambda steps: Influence(
        np.where(steps.edges[:-1] >= first, tp, fn),
        np.where(steps.below >= cut, fp, tn),
        np.where(steps.below > cut, fp, tn),
        fp if threshold < math.inf else tn,
    )


def _at_level(
    sought: str, fixed: str, reach: Callable[[Ranking, float], Point | None], level: float
) -> RankMetric:
    """The best of one rate among the thresholds that hold another at a level."""

    def best(ranking: Ranking, least: float = level) -> float:
        if not ranking.pos.total or (fixed == "specificity" and not ranking.neg.total):
            return math.nan
        point = reach(ranking, least)
        return _Rate.of(ranking, point, *_CELLS[sought]).value if point else 0.0

    def influence(ranking: Ranking, value: float) -> Moves:
        """A row moves the sought rate itself, and the threshold through the other rate."""
        point = reach(ranking, level) or _NOTHING_FLAGGED
        ours, theirs = (_Rate.of(ranking, point, *_CELLS[name]) for name in (sought, fixed))
        # The slope is read over about the fixed rate's noise. Distinct scores stand in for rows,
        # so that neither the scale of weights nor the way copies are counted matters.
        scores = sum(
            np.count_nonzero(s.score[1:] != s.score[:-1]) for s in (ranking.pos, ranking.neg)
        )
        rows = max(scores * theirs.rows / (ranking.pos.total + ranking.neg.total), 1.0)
        noise = 2 * math.sqrt(level * (1 - level) / rows) + 1 / rows
        low, high = max(level - noise, 0.0), min(level + noise, 1.0)
        looser, stricter = best(ranking, low) - value, value - best(ranking, high)
        trade = (looser + stricter) / (high - low)
        if fixed == "precision":  # it can stay level over many thresholds, so take the steeper side
            trade = max(trade, looser / (level - low), stricter / noise)
        return _at_threshold(ranking, point.threshold, ours.moves + trade * theirs.moves)

    def guessing(ranking: Ranking) -> float:
        positives = ratio(ranking.pos.total, ranking.pos.total + ranking.neg.total)
        by_fixed = {"specificity": 1 - level, "recall": positives, "precision": positives >= level}
        return float(by_fixed[fixed])

    percent = f"{100 * level:.10g}%"
    return RankMetric(
        best,
        name=f"{sought}_at_{fixed}_{spelled(level)}",
        title=f"{sought.capitalize()} at {percent} {fixed}",
        meaning=f"The highest {sought} of any threshold whose {fixed} is at least {percent}.",
        needs=("ranking", "positive"),
        rate=True,
        baseline=guessing,
        influence=influence,
        mixes_true_classes=fixed != "specificity",
        formula=f"maximum of {sought} over thresholds with {fixed} >= {level:g}; 0 if none has it",
        use=f"The {fixed} is laid down, and models compete on {sought}.",
        misleads="The threshold is chosen on these very rows, and may miss the level on new ones.",
    )


recall_at_precision = partial(_at_level, "recall", "precision", reaching_precision)
recall_at_specificity = partial(_at_level, "recall", "specificity", reaching_specificity)
precision_at_recall = partial(_at_level, "precision", "recall", reaching_recall)


def _widest_gap(ranking: Ranking) -> tuple[float, Point]:
    """Recall less the false-alarm rate, where that is furthest from 0."""
    pos, neg = ranking.pos, ranking.neg

    def widest(steps: Steps) -> tuple[float, Point]:
        # Positives are furthest ahead at one of their scores, and behind just above one.
        hits = pos.weight_from(steps.edges)
        at, past = neg.weight_from(steps.below), neg.weight_from(steps.through)
        shares = hits / pos.total
        ahead, behind = shares[:-1] - at / neg.total, past / neg.total - shares[1:]
        up, down = ahead.argmax(), behind.argmax()
        if ahead[up] >= behind[down]:
            return ahead[up], Point(pos.score[steps.edges[up]], hits[up], at[up])
        above = pos.score[steps.edges[down + 1] :][:1], neg.score[steps.through[down] :][:1]
        threshold = np.concat(above).min() if any(map(len, above)) else math.inf
        return -behind[down], Point(threshold, hits[down + 1], past[down])

    return max(ranking.over_steps(widest), key=lambda pair: abs(pair[0]))


def _ks_influence(ranking: Ranking, value: float) -> Moves:
    gap, point = _widest_gap(ranking)
    moves = sum(_Rate.of(ranking, point, *_CELLS[name]).moves for name in ("recall", "specificity"))
    return _at_threshold(ranking, point.threshold, np.copysign(1, gap) * np.asarray(moves))


def _ks_bound(worst: Ranking, best: Ranking, value: float) -> float:
    """Neither class's distribution is further off than its lowest form is from its highest."""
    return sum(
        float((high.weight_at_least(high.score) - low.weight_at_least(high.score)).max())
        / low.total
        for low, high in ((worst.pos, best.pos), (best.neg, worst.neg))
    )


@metric(
    title="KS",
    needs=("ranking", "positive"),
    influence=_ks_influence,
    support=roc_auc.support,
    optimism=lambda positives, negatives: 0.7 * math.sqrt(1 / positives + 1 / negatives),
    error_bound=_ks_bound,
    baseline=lambda ranking: 0.0,
    formula="maximum over thresholds of |recall - false-alarm rate|",
    use="Your field reports it, as credit scoring does.",
    misleads="It looks at one threshold, and is just as high for scores that point the wrong way.",
)
def ks(ranking: Ranking) -> float:
    """The widest gap between the two classes' distributions of scores."""
    both = ranking.pos.total and ranking.neg.total
    return float(abs(_widest_gap(ranking)[0])) if both else math.nan
