"""Which threshold to use, what each one would do, and how the scores band the rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context

import numpy as np

from fourfold.formulas.calibration_metrics import bin_scores
from fourfold.formulas.declaration import ratio, safe_divide
from fourfold.formulas.label_metrics import f_share, precision_share, recall_share
from fourfold.formulas.operating_points import (
    SLACK,
    best_f1,
    best_point,
    reaching_precision,
    reaching_recall,
    share_at,
)
from fourfold.kernels.arrays import Array
from fourfold.stats.distributions import binomial_tail
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.results import Aim, Band, Threshold, known
from fourfold.tallies.ranking import Ranking

BANDS = 10
TRADE_OFF = (0.25, 0.5, 0.75, 0.9)
"""The recalls of the short table."""


def _rounded(ranking: Ranking, threshold: float) -> float:
    """Rounded down to three digits, or as many more as keep the next lower score unflagged."""
    sides = ranking.pos.score, ranking.neg.score
    exact = sides[0].dtype.type(threshold)
    below = [score[at - 1] for score in sides if (at := score.searchsorted(exact))]
    for digits in range(3, 17):
        short = float(Context(digits, ROUND_FLOOR).create_decimal(str(exact)))
        if all(lower < short for lower in below):
            return short
    return threshold


def _aims(
    evaluation: ClassifierEvaluation, ranking: Ranking
) -> Iterator[tuple[Aim, float | None, float | None]]:
    """What each threshold is chosen for, the threshold if there is one, and its target."""
    options, pos = evaluation.setting.options, ranking.pos
    if evaluation.billed and evaluation.billed.priced:
        yield "cost", evaluation.billed.priced.threshold, None
    if point := best_f1(ranking):
        yield "f1", point.threshold, None
    if (target := options.min_precision) is not None:
        point = reaching_precision(ranking, target)
        yield "precision", point.threshold if point else None, target
    if (target := options.min_recall) is not None:
        point = reaching_recall(ranking, target)
        yield "recall", point.threshold if point else None, target
    if len(pos):
        cuts = pos.holding(np.array(TRADE_OFF) * pos.total * (1 - SLACK)).tolist()
        for threshold, target in dict(zip(cuts, TRADE_OFF, strict=True)).items():
            yield "trade-off", threshold, target


def _on_new_rows(
    evaluation: ClassifierEvaluation, row: Threshold, cut: Array, target: float
) -> Threshold:
    """With Wilson's interval of the rate that it holds, and the threshold that assures the target.

    That is the best of those whose rate is above the target by a one-sided binomial test.
    """
    assert evaluation.ranked
    column, level = evaluation.ranked.only, evaluation.setting.level
    (pos, neg), of_recall = column.runs, row.rule == "recall"

    def rows_of_rate(tp: Array, fp: Array) -> Array:
        return tp * 0 + pos.side.total if of_recall else tp + fp

    tp, fp = (run.side.weight_at_least(cut) for run in column.runs)
    rate, weight_sum = float(tp[0] / rows_of_rate(tp, fp)[0]), float(rows_of_rate(tp, fp)[0])
    # By class, of rows below the threshold and of those that it flags.
    influence = np.array([[-rate * of_recall, 1 - rate], [0, -rate * (not of_recall)]]) / weight_sum
    variance, effect = evaluation.variance_by_range(column, cut, influence, level)
    # The weight of one independent row. Errors of a downsampled class may not have been seen yet.
    hit, error = (
        safe_divide(run.squares.total, run.side.total) for run in (pos, pos if of_recall else neg)
    )
    unit = max(
        (1 - target) * hit + target * error, safe_divide(variance * weight_sum, rate * (1 - rate))
    )
    unit *= np.maximum(effect, 1)
    # Precision can stay level over many thresholds, each of which may pass by luck.
    alpha = level.tail * (2 if of_recall else 1)

    def gain(tp: Array, fp: Array) -> Array:
        hits, rows = tp / unit, rows_of_rate(tp, fp) / unit
        excess = (hits - target * rows) / np.sqrt(rows)
        passes, near = excess > 4, (excess > 0) & (excess <= 4)  # 8 standard errors need no test
        passes[near] = binomial_tail(hits[near], rows[near], target) <= alpha
        return np.where(passes, tp / (tp + fp) if of_recall else tp, -np.inf)

    point = best_point(Ranking(pos.lowest, neg.highest), gain)
    low, high = map(known, level.wilson(rate, weight_sum / unit))
    return row._replace(low=low, high=high, assured=known(point.threshold) if point else None)


def thresholds(evaluation: ClassifierEvaluation) -> Iterator[Threshold]:
    """What each threshold of a binary model with scores would do."""
    assert evaluation.ranked
    ranking, billed = evaluation.ranked.only.ranking, evaluation.billed
    aims, pos, neg = list(_aims(evaluation, ranking)), ranking.pos, ranking.neg
    cuts = np.array([math.inf if cut is None else cut for _, cut, _ in aims])
    tp, fp = pos.weight_at_least(cuts), neg.weight_at_least(cuts)
    rates = [share_at(share, ranking, tp, fp) for share in (precision_share, recall_share, f_share)]
    costs = billed.priced.at(cuts) if billed and billed.priced else cuts * math.nan
    table = np.column_stack([cuts, costs, *rates, (tp + fp) / (pos.total + neg.total)]).tolist()
    spared = ratio(neg.total - fp, neg.total).tolist()
    for (aim, cut, target), numbers, specificity in zip(aims, table, spared, strict=True):
        if cut is None:
            yield Threshold(evaluation.name, aim, None, None, None, None, None, None, target)
            continue
        threshold, cost, precision, recall, f1, flagged = map(known, numbers)
        row = Threshold(
            *(evaluation.name, aim, threshold, cost, precision, recall, f1, flagged, target),
            rounded=None if threshold is None else _rounded(ranking, threshold),
            specificity=known(specificity),
        )
        if aim == "cost" and billed:
            total, low, high = map(known, billed.held_out[:3])
            row = row._replace(held_out_cost=total, held_out_low=low, held_out_high=high)
        elif aim in ("precision", "recall") and target is not None:
            row = _on_new_rows(evaluation, row, np.array([cut], pos.score.dtype), target)
        yield row


def _flagged(ranking: Ranking, thresholds: Array) -> Array:
    return ranking.pos.weight_at_least(thresholds) + ranking.neg.weight_at_least(thresholds)


def _flagging(ranking: Ranking, weight_sums: Array) -> Array:
    """The highest thresholds that flag at least these weights of both classes together."""
    least, cuts = weight_sums[:, None] * (1 - SLACK), []
    for side in filter(len, (ranking.pos, ranking.neg)):
        step = math.isqrt(len(side))  # a coarse search, then a fine one
        coarse = (_flagged(ranking, side.score[::step]) >= least).sum(axis=1, keepdims=True)
        near = side.score.take(np.maximum(coarse - 1, 0) * step + np.arange(step), mode="clip")
        cuts.append(np.where(_flagged(ranking, near) >= least, near, -np.inf).max(axis=1))
    return np.asarray(np.max(cuts, axis=0))


def bands(evaluation: ClassifierEvaluation) -> Iterator[Band]:
    """About tenths of the rows, highest first. Tied rows stay together, as at any threshold."""
    assert evaluation.ranked
    ranking = evaluation.ranked.only.ranking
    positives, total = ranking.pos.total, ranking.pos.total + ranking.neg.total
    if not total:  # the memory budget had no room for the scores
        return
    cuts = _flagging(ranking, tenths := np.arange(1, BANDS + 1) * (total / BANDS))
    through, above = _flagged(ranking, cuts), _flagged(ranking, np.nextafter(cuts, np.inf))
    ends = np.where((above > 0) & (tenths - above < through - tenths), above, through)
    cuts = np.unique(_flagging(ranking, ends))
    rows, hits, promised = np.array(bin_scores(ranking, cuts[1:]))[:, ::-1]
    expected = promised / rows * (1 if "probabilities" in evaluation.output.offers else math.nan)
    lift, captured = ratio(hits / rows * total, positives), ratio(hits.cumsum(), positives)
    table = np.column_stack([rows, hits / rows, expected, lift, captured.clip(0, 1), cuts[::-1]])
    for band, (size, *rates, lowest) in enumerate(table.tolist(), 1):
        seen, due, times, share = map(known, rates)
        yield Band(evaluation.name, band, size, seen, due, times, share, lowest)
