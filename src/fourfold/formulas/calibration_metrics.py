"""Whether probabilities mean what they say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.formulas.rank_metrics import metric
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number
from fourfold.tallies.ranking import Ranking, Side

BINS = 10


class Bins(NamedTuple):
    """Per range of scores: its mass, its positive mass, and the positive mass it promised."""

    mass: Array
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
        weighted = side.score if side.mass is None else side.score * side.mass
        sums[0, filled] = rows[filled] if side.mass is None else np.add.reduceat(side.mass, starts)
        sums[1, filled] = np.add.reduceat(weighted, starts, dtype=np.float64)
    return sums


def bin_scores(ranking: Ranking, edges: Array) -> Bins:
    """Total the rows between rising inner edges."""
    pos, neg = _binned(ranking.pos, edges), _binned(ranking.neg, edges)
    return Bins(pos[0] + neg[0], pos[0], pos[1] + neg[1])


def calibration_gap(bins: Bins) -> Number:
    """The mean distance between what was promised and what happened."""
    gap: Number = ratio(np.abs(bins.observed - bins.expected).sum(axis=-1), bins.mass.sum(axis=-1))
    return gap


def gap_bound(worst: Ranking, best: Ranking) -> float:
    """How far reduced scores can have moved the calibration error.

    Mass that may have crossed an edge moves the gaps on both sides, and other mass only moves
    what was promised.
    """
    edges, moved = even_edges(), 0.0
    for low, high in (worst.pos, best.pos), (best.neg, worst.neg):
        ends = [_binned(Side(side.score.clip(0, 1), side.mass), edges) for side in (low, high)]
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
