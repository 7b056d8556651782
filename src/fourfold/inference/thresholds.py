"""Which threshold to use, and what each one would do."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fourfold.formulas.declare import ratio
from fourfold.formulas.thresholds import SLACK, best_f1, reaching_precision, reaching_recall
from fourfold.inference.costs import Priced, prices
from fourfold.inference.records import Threshold, known
from fourfold.inference.subject import Subject
from fourfold.tallies.ranking import Side

TRADE_OFF = (0.25, 0.5, 0.75, 0.9)
"""The recalls of the short table."""


def priced(subject: Subject) -> Priced | None:
    pair = prices(subject)
    return Priced(subject.ranked.only.runs, *pair) if pair and subject.ranked else None


def _finding(positives: Side, recall: float) -> float:
    """The highest threshold that finds this share of the positives."""
    needed = recall * positives.total * (1 - SLACK)
    if positives.mass is None:
        return float(positives.score[-math.ceil(needed)])
    return float(positives.score[-1 - positives.mass[::-1].cumsum().searchsorted(needed)])


def thresholds(subject: Subject, costs: Priced | None) -> Iterator[Threshold]:
    """For a binary model with scores."""
    assert subject.ranked
    ranking, options = subject.ranked.only.ranking, subject.setting.options
    pos, neg = ranking.pos, ranking.neg

    def at(rule: str, threshold: float | None, target: float | None = None) -> Threshold:
        if threshold is None:
            return Threshold(subject.name, rule, *[None] * 6, target)  # type: ignore[arg-type,call-arg]
        cut = np.array([threshold])
        tp, fp = float(pos.mass_at_least(cut)[0]), float(neg.mass_at_least(cut)[0])
        rates = ratio(tp, tp + fp), ratio(tp, pos.total), ratio(2 * tp, tp + fp + pos.total)
        values = threshold, costs.at(cut)[0] if costs else math.nan, *rates
        flagged = (tp + fp) / (pos.total + neg.total)
        return Threshold(subject.name, rule, *map(known, values), flagged, target)  # type: ignore[arg-type,call-arg]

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
        for threshold, target in {_finding(pos, recall): recall for recall in TRADE_OFF}.items():
            yield at("trade-off", threshold, target)
