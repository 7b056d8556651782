"""The few thousand numbers that every picture is drawn from, however many rows there are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fourfold.formulas.calibration_metrics import Bins, bin_scores, even_edges
from fourfold.formulas.rank_metrics import roc_auc
from fourfold.kernels.arrays import Array
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.priced import Priced
from fourfold.stats.results import Curve, Histogram, Reliability, Scatter
from fourfold.tallies.ranking import Ranking, Side

_POINTS = 300  # per class: no curve then strays by more than 1/300 of an axis
_WEAKEST = 12


def _spread(side: Side) -> Array:
    """Scores at even steps of weight, and ever closer near the top, where precision moves most."""
    rows = len(side)
    if rows <= 2 * _POINTS:
        return side.score
    even = side.holding(np.arange(_POINTS + 1) * (side.total / _POINTS))
    top = rows - (rows ** (np.arange(_POINTS // 2) / (_POINTS // 2))).astype(np.intp)
    return np.concatenate([side.score[:1], even, side.score[top]])


def _below(side: Side, cuts: Array) -> Array:
    if not len(side):
        return np.full_like(cuts, -math.inf)
    at = side.score.searchsorted(cuts)
    return np.where(at > 0, side.score[at - 1], -math.inf)


def _round_numbers(low: float, high: float) -> list[float]:
    """Up to a thousand thresholds that a reader might type."""
    if not 1e-9 < high - low < 1e15:
        return []
    digits = 3 - math.ceil(math.log10(high - low))
    return list(np.arange(round(low, digits), high, 10.0**-digits).round(digits).tolist())


def _curve(
    name: str, label: Any, ranking: Ranking, marks: Iterable[float], costs: Priced | None
) -> Curve:
    scores = np.concatenate([_spread(ranking.pos), _spread(ranking.neg)])
    thresholds = np.unique(np.concatenate([scores, [math.inf, *marks]]))[::-1]
    cuts = thresholds.astype(scores.dtype)  # as NumPy compares a threshold with narrow floats
    tp, fp = ranking.pos.weight_at_least(cuts), ranking.neg.weight_at_least(cuts)
    below = np.maximum(_below(ranking.pos, cuts), _below(ranking.neg, cuts))
    return Curve(name, label, thresholds, tp, fp, costs.at(cuts) if costs else None, below)


def curve(evaluation: ClassifierEvaluation, marks: Iterable[float | None]) -> Curve:
    """Of the positive class. `marks` are thresholds that the report names."""
    assert evaluation.ranked
    named = [mark for mark in (evaluation.output.threshold, *marks) if mark is not None]
    ranking = evaluation.ranked.only.ranking
    named += _round_numbers(min(ranking.ends), max(ranking.ends))
    if "probabilities" in evaluation.output.offers:
        named += (np.arange(101) / 100).tolist()
    costs = evaluation.billed.priced if evaluation.billed else None
    return _curve(evaluation.name, evaluation.setting.positive, ranking, named, costs)


def class_curves(evaluation: ClassifierEvaluation) -> Iterator[Curve]:
    """Of the classes that are ranked worst."""
    ranked, threshold = evaluation.ranked, evaluation.output.threshold
    assert ranked
    named = [] if threshold is None else [threshold]
    areas = ranked.per_column(roc_auc)
    for column in sorted(sorted(areas, key=areas.__getitem__)[:_WEAKEST]):
        ranking = ranked.sorted(column).ranking
        yield _curve(evaluation.name, evaluation.setting.columns[column], ranking, named, None)


def histogram(evaluation: ClassifierEvaluation) -> Histogram:
    assert evaluation.ranked
    ranking = evaluation.ranked.only.ranking
    low, high = min(ranking.ends), max(ranking.ends)
    edges = np.linspace(low, high, 41) if low < high else np.array([low - 0.5, low + 0.5])
    cuts = np.concatenate([[-math.inf], edges[1:-1], [math.inf]])
    positives, negatives = (-np.diff(s.weight_at_least(cuts)) for s in (ranking.pos, ranking.neg))
    return Histogram(evaluation.name, edges, positives, negatives)


def _well_filled(bins: Bins, squares: Array) -> list[int]:
    """Where to start each run of neighbouring ranges, so that all runs are about equally sure."""
    variance = np.nan_to_num(bins.expected * (1 - bins.expected / bins.weight_sum))
    needs = np.array(
        [
            variance.sum() / 10,
            max(bins.weight_sum.sum() / 200, 10 * squares.sum() / bins.weight_sum.sum()),
        ]
    )
    running = np.column_stack([variance, bins.weight_sum]).cumsum(axis=0)
    starts, used = [0], np.zeros(2)
    for end, so_far in enumerate(running[:-1], 1):
        if (so_far - used >= needs).all() and (running[-1] - so_far >= needs / 2).all():
            starts.append(end)
            used = so_far
    return starts


def reliability(evaluation: ClassifierEvaluation) -> Reliability:
    """Ranges follow the scores, so that a rare class is not a single point."""
    assert evaluation.ranked
    column = evaluation.ranked.only
    sides = [run.score for run in column.runs if len(run.score)]
    marks = [score[np.arange(1, 12) * len(score) // 12] for score in sides]
    edges = np.unique(np.concatenate([*marks, even_edges()]))
    bins = squared = bin_scores(column.ranking, edges)
    if evaluation.setting.layout.weight is not None:
        squared = bin_scores(Ranking(column.runs[0].squares, column.runs[1].squares), edges)
    starts = _well_filled(bins, squared.weight_sum)
    weight_sum, observed, expected, squares = np.add.reduceat(
        [*bins, squared.weight_sum], starts, axis=1
    )
    low, high = np.array(
        evaluation.setting.level.wilson(observed / weight_sum, weight_sum * weight_sum / squares)
    )
    return Reliability(
        evaluation.name, weight_sum, expected / weight_sum, observed / weight_sum, low, high
    )


def scatters(evaluations: Sequence[ModelEvaluation]) -> list[Scatter]:
    scores = evaluations[0].rows.scores
    assert scores
    if (rows := scores.shown()) is None:
        return []
    return [Scatter(s.name, rows.truth.copy(), np.array(rows.scores[s.model])) for s in evaluations]
