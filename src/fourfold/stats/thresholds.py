"""Which threshold to use, what each one would do, and how the scores band the rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context

import numpy as np

from fourfold.formulas.calibration_metrics import bin_scores
from fourfold.formulas.declaration import ratio
from fourfold.formulas.label_metrics import f_share, precision_share, recall_share
from fourfold.formulas.operating_points import (
    SLACK,
    best_f1,
    reaching_precision,
    reaching_recall,
    share_at,
)
from fourfold.kernels.arrays import Array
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
    subject: ClassifierEvaluation, ranking: Ranking
) -> Iterator[tuple[Aim, float | None, float | None]]:
    """What each threshold is chosen for, the threshold if there is one, and its target."""
    options, pos = subject.setting.options, ranking.pos
    if subject.billed and subject.billed.priced:
        yield "cost", subject.billed.priced.threshold, None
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


def thresholds(subject: ClassifierEvaluation) -> Iterator[Threshold]:
    """For a binary model with scores."""
    assert subject.ranked
    ranking, billed = subject.ranked.only.ranking, subject.billed
    aims, pos, neg = list(_aims(subject, ranking)), ranking.pos, ranking.neg
    cuts = np.array([math.inf if cut is None else cut for _, cut, _ in aims])
    tp, fp = pos.mass_at_least(cuts), neg.mass_at_least(cuts)
    columns = [share_at(own, ranking, tp, fp) for own in (precision_share, recall_share, f_share)]
    costs = billed.priced.at(cuts) if billed and billed.priced else cuts * math.nan
    table = np.column_stack([cuts, costs, *columns, (tp + fp) / (pos.total + neg.total)]).tolist()
    spared = ratio(neg.total - fp, neg.total).tolist()
    for (aim, cut, target), numbers, specificity in zip(aims, table, spared, strict=True):
        if cut is None:
            yield Threshold(subject.name, aim, None, None, None, None, None, None, target)
            continue
        threshold, cost, precision, recall, f1, flagged = map(known, numbers)
        row = Threshold(
            *(subject.name, aim, threshold, cost, precision, recall, f1, flagged, target),
            rounded=None if threshold is None else _rounded(ranking, threshold),
            specificity=known(specificity),
        )
        if aim == "cost" and billed:
            total, low, high = map(known, billed.held_out[:3])
            row = row._replace(held_out_cost=total, held_out_low=low, held_out_high=high)
        yield row


def _flagging(ranking: Ranking, masses: Array) -> Array:
    """The highest thresholds that flag at least these masses of both classes together."""

    def enough(scores: Array) -> Array:
        flagged = ranking.pos.mass_at_least(scores) + ranking.neg.mass_at_least(scores)
        return flagged >= masses[:, None] * (1 - SLACK)

    found = []
    for side in filter(len, (ranking.pos, ranking.neg)):
        step = math.isqrt(len(side))  # a coarse search, then a fine one
        starts = np.maximum(enough(side.score[::step]).sum(axis=1) - 1, 0) * step
        near = side.score.take(starts[:, None] + np.arange(step), mode="clip")
        found.append(np.where(enough(near), near, -np.inf).max(axis=1))
    cuts: Array = np.max(found, axis=0)
    return cuts


def bands(subject: ClassifierEvaluation) -> Iterator[Band]:
    """Tenths of the rows, from the highest scores down. Rows that tie at an edge are shared out."""
    assert subject.ranked
    ranking = subject.ranked.only.ranking
    positives, total = ranking.pos.total, ranking.pos.total + ranking.neg.total
    if not total:  # the memory budget had no room for the scores
        return
    ends = np.arange(1, BANDS + 1) * (total / BANDS)
    if subject.setting.layout.weight is None:
        ends = np.unique(ends.round().clip(1))
    cuts = _flagging(ranking, ends)
    edges = np.unique([cuts, np.nextafter(cuts, np.inf, dtype=cuts.dtype)])
    # Per edge, the totals of all rows that reach it.
    reach = np.array(bin_scores(ranking, edges))[:, :0:-1].cumsum(axis=1)[:, ::-1]
    at = edges.searchsorted(cuts)
    through, above = reach[:, at], reach[:, at + 1]
    running = above + (through - above) * ((ends - above[0]) / (through[0] - above[0])).clip(0, 1)
    rows = np.diff(ends, prepend=0)
    observed, expected = np.diff(running[1:], prepend=0) / rows
    if "probabilities" not in subject.output.offers:
        expected *= math.nan
    lift, captured = ratio(observed * total, positives), ratio(running[1], positives).clip(0, 1)
    table = np.column_stack([rows, observed.clip(0, 1), expected, lift, captured, cuts]).tolist()
    for band, (size, *rates, lowest) in enumerate(table, 1):
        seen, promised, times, found = map(known, rates)
        yield Band(subject.name, band, size, seen, promised, times, found, lowest)
