"""Which threshold to use, and what each one would do."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.formulas.operating_points import SLACK, best_f1, reaching_precision, reaching_recall
from fourfold.stats.costs import Priced, prices
from fourfold.stats.results import Threshold, known
from fourfold.stats.subject import Classifier
from fourfold.tallies.ranking import Ranking

TRADE_OFF = (0.25, 0.5, 0.75, 0.9)
"""The recalls of the short table."""


def priced(subject: Classifier) -> Priced | None:
    price = prices(subject)
    return Priced(subject.ranked.only, price) if price and subject.ranked else None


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


def thresholds(subject: Classifier, costs: Priced | None) -> Iterator[Threshold]:
    """For a binary model with scores."""
    assert subject.ranked
    ranking, options = subject.ranked.only.ranking, subject.setting.options
    pos, neg = ranking.pos, ranking.neg

    def at(rule: Any, threshold: float | None, target: float | None = None) -> Threshold:
        if threshold is None:
            return Threshold(subject.name, rule, None, None, None, None, None, None, target)
        cut = np.array([threshold])
        tp, fp = float(pos.mass_at_least(cut)[0]), float(neg.mass_at_least(cut)[0])
        return Threshold(
            subject.name,
            rule,
            threshold=known(threshold),
            cost=known(costs.at(cut)[0]) if costs else None,
            precision=known(ratio(tp, tp + fp)),
            recall=known(ratio(tp, pos.total)),
            f1=known(ratio(2 * tp, tp + fp + pos.total)),
            flagged=(tp + fp) / (pos.total + neg.total),
            target=target,
            rounded=_rounded(ranking, threshold) if threshold < math.inf else None,
        )

    if costs:
        total, low, high = map(known, costs.held_out(subject.setting.level))
        best = at("cost", costs.cheapest())
        yield best._replace(held_out_cost=total, held_out_low=low, held_out_high=high)
    if point := best_f1(ranking):
        yield at("f1", point.threshold)
    for rule, target, reach in (
        ("precision", options.min_precision, reaching_precision),
        ("recall", options.min_recall, reaching_recall),
    ):
        if target is not None:
            point = reach(ranking, target)
            yield at(rule, point.threshold if point else None, target)
    if len(pos):
        cuts = pos.holding(np.array(TRADE_OFF) * pos.total * (1 - SLACK)).tolist()
        for threshold, target in dict(zip(cuts, TRADE_OFF, strict=True)).items():
            yield at("trade-off", threshold, target)
