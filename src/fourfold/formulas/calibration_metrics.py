"""Whether probabilities mean what they say."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import ANY_NUMBER, ratio, safe_divide
from fourfold.formulas.rank_metrics import metric
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number
from fourfold.tallies.extras import times
from fourfold.tallies.ranking import Ranking, Side
from fourfold.tallies.runs import expit

BINS = 10
_MOST_STEPS = 32  # of Newton's method; separated rows take 37 to be fitted within rounding
_FINE = (1 - np.cos(np.linspace(0, math.pi, 300))) / 2  # quantiles, closest where logits spread out


class Bins(NamedTuple):
    """Per range of scores: its weight, its positive weight, and the positive weight it promised."""

    weight_sum: Array
    observed: Array
    expected: Array


def even_edges(bins: int = BINS) -> Array:
    """The inner edges of equal ranges. A score on an edge belongs to the range above."""
    return np.arange(1, bins) / bins


def _binned(side: Side, edges: Array) -> Array:
    cuts = side.cuts(edges.astype(np.result_type(side.score, "f4")))
    rows = np.diff(cuts)
    filled, sums = rows > 0, np.zeros((2, *rows.shape))
    if len(starts := cuts[..., :-1][filled]):
        weighted = side.score if side.weight_sum is None else side.score * side.weight_sum
        sums[0, filled] = (
            rows[filled] if side.weight_sum is None else np.add.reduceat(side.weight_sum, starts)
        )
        sums[1, filled] = np.add.reduceat(weighted, starts, dtype=np.float64)
    return sums


def bin_scores(ranking: Ranking, edges: Array) -> Bins:
    """Total the rows between rising inner edges."""
    pos, neg = _binned(ranking.pos, edges), _binned(ranking.neg, edges)
    return Bins(pos[0] + neg[0], pos[0], pos[1] + neg[1])


class NarrowBins(NamedTuple):
    """A summary of fixed size, whose ranges are so narrow that their means can stand for the rows.

    Weight and score have a row for positives, and one for negatives.
    """

    edges: Array
    weight_sum: Array
    score: Array

    @classmethod
    def of(cls, ranking: Ranking) -> NarrowBins:
        sides = ranking.pos, ranking.neg
        ends = np.array([0, 1], np.result_type(sides[0].score, "f4"))  # each in a range of its own
        edges = [np.nextafter(ends[:1], ends[1:]), ends[1:]]
        edges += [s.score[np.rint(_FINE * (len(s) - 1)).astype(np.intp)] for s in sides if len(s)]
        distinct = np.unique(np.concatenate(edges))
        weight_sum, total = np.stack([_binned(side, distinct) for side in sides], 1)
        return cls(distinct, weight_sum, safe_divide(total, weight_sum))

    def line(self) -> CalibrationLine:
        positive = np.arange(self.weight_sum.size) < self.weight_sum.size / 2
        return CalibrationLine().fitted(self.score.ravel(), positive, self.weight_sum.ravel())


def calibration_gap(bins: Bins) -> Number:
    """The mean distance between what was promised and what happened."""
    gap: Number = ratio(
        np.abs(bins.observed - bins.expected).sum(axis=-1), bins.weight_sum.sum(axis=-1)
    )
    return gap


def gap_bound(worst: Ranking, best: Ranking) -> float:
    """How far reduced scores can have moved the calibration error.

    Weight that may have crossed an edge moves the gaps on both sides, and other weight only moves
    what was promised.
    """
    edges, moved = even_edges(), 0.0
    for low, high in (worst.pos, best.pos), (best.neg, worst.neg):
        ends = [
            _binned(Side(side.score.clip(0, 1), side.weight_sum), edges) for side in (low, high)
        ]
        moved += 2 * abs((ends[0][0] - ends[1][0]).cumsum()).sum() + (ends[1][1] - ends[0][1]).sum()
    return float(ratio(moved, worst.pos.total + worst.neg.total))


@metric(
    title="Calibration error",
    sliced=True,
    needs=("probabilities", "one label"),
    best="low",
    rate=True,
    error_bound=lambda worst, best, _: gap_bound(worst, best),
    formula="mean over 10 equal score ranges, weighted by rows, of |share positive - mean score|; "
    "with many classes, of |share right - mean score of the likeliest class|",
    use="People act on the probability itself, as in pricing or triage.",
    misleads="Always answering the overall rate scores 0, and few rows inflate it.",
)
def ece(ranking: Ranking) -> Number:
    """How far the stated probabilities are, on average, from how often the event happens."""
    return calibration_gap(bin_scores(ranking, even_edges()))


def _logits(score: Array) -> tuple[Array, Array]:
    """The logits, with 0 for a probability of 0 or 1, and a mask of the others."""
    inside = (score > 0) & (score < 1)
    share = np.where(inside, score, 0.5).astype(np.float64, copy=False)
    return np.log(share / (1 - share)), inside


class CalibrationLine(NamedTuple):
    """Cox's (1958) logistic regression of the outcome on the score's logit."""

    intercept: float = 0.0
    slope: float = 0.0
    centre: float = math.nan
    """The mean logit, weighted by each row's binomial variance."""
    information: float = math.nan
    """Fisher's, for the slope."""

    def influence(self, score: Array, positive: Array | bool) -> Array:
        """How much one unit of such a row's weight moves the slope."""
        logit, inside = _logits(score)
        residual = positive - expit(self.intercept + self.slope * logit)
        return np.asarray(residual * inside * (logit - self.centre) / self.information)

    def fitted(self, score: Array, positive: Array, weight: Array | None) -> CalibrationLine:
        """By Newton's method from this line. The slope is NaN if a threshold separates the rows."""
        (logit, inside), (intercept, slope) = _logits(score), self[:2]
        weight = times(weight, inside)
        varies = logit.min(where=inside, initial=np.inf) < logit.max(where=inside, initial=-np.inf)
        for _ in range(_MOST_STEPS if varies else 0):
            share = expit(intercept + slope * logit)
            variance, residual = weight * share * (1 - share), weight * (positive - share)
            centre = ratio(variance @ logit, total := variance.sum())
            information = variance @ np.square(offset := logit - centre)
            step, shift = ratio(residual @ offset, information), ratio(residual.sum(), total)
            intercept, slope = intercept + shift - step * centre, slope + step
            if not abs(step) + abs(shift) > 1e-9 * max(1.0, abs(slope)):
                return CalibrationLine(intercept, slope, centre, information)
        return CalibrationLine(math.nan, math.nan)


def _exact_line(ranking: Ranking) -> CalibrationLine:
    """The summary gives a start from which it takes only a few passes over the rows."""
    pos, neg = ranking.pos, ranking.neg
    score = np.concatenate([pos.score, neg.score])
    weight = (
        None
        if pos.weight_sum is None or neg.weight_sum is None
        else np.concatenate([pos.weight_sum, neg.weight_sum])
    )
    return NarrowBins.of(ranking).line().fitted(score, np.arange(len(score)) < len(pos), weight)


@metric(
    title="Calibration slope",
    needs=("probabilities", "positive"),
    best="one",
    bounds=ANY_NUMBER,
    row_influence=lambda ranking: _exact_line(ranking).influence,
    formula="slope of a logistic regression of the outcome on logit(score), without the rows "
    "whose score is 0 or 1",
    use="You check a risk model for overfitting, or on a new population.",
    misleads="It can be 1 while all probabilities are too high or too low.",
)
def calibration_slope(ranking: Ranking) -> float:
    """Whether the probabilities are too extreme (below 1) or too timid (above 1)."""
    return _exact_line(ranking).slope
