"""One score column in order, and how much each of its rows moves a metric."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourfold.formulas.rank_metrics import Influence, Moves, RankMetric
from fourfold.kernels.arrays import Array
from fourfold.kernels.placing import add_by_slot, place
from fourfold.kernels.sorting import add_at
from fourfold.kernels.threads import each
from fourfold.tallies.extras import Extras
from fourfold.tallies.ranking import Ranking, Steps
from fourfold.tallies.runs import Run


def _shifted(influence: Influence) -> tuple[Influence, float, float]:
    """With each step's inherited shifts added, and the totals that later steps inherit."""
    if influence.positive_shift is None or influence.negative_shift is None:
        return influence, 0.0, 0.0
    up, down = influence.positive_shift.cumsum(0), influence.negative_shift.cumsum(0)
    tied, beneath = influence.tied + down, influence.beneath + (down - influence.negative_shift)
    done = influence._replace(positive=influence.positive + up, tied=tied, beneath=beneath)
    return done, up[-1], down[-1]


def _spread(values: Array, ends: Array) -> Array:
    """Each value repeated up to its end position; several times faster than `np.repeat`."""
    return values.take(np.bincount(ends)[:-1].cumsum())


def _power_sums(mass: Array, values: Array) -> Array:
    weighted = mass * values
    return np.array([mass.sum(0), weighted.sum(0), np.einsum("i...,i...->...", weighted, values)])


class SortedColumn:
    """One score column, sorted for one class against the rest."""

    def __init__(
        self, runs: Sequence[Run], origins: Sequence[Array], ranking: Ranking | None = None
    ) -> None:
        self.runs, self.origins = runs, origins
        self.ranking = ranking or Ranking(runs[0].side, runs[1].side, walked=[])

    def _correction(self, unbiased: bool, side: int) -> float:
        rows = self.runs[side].effective_rows
        return rows / (rows - (rows > 1 + 1e-9)) if unbiased else 1.0

    def variance(self, influence: Moves) -> float:
        """Over independent rows, in pieces and without visiting the negatives one by one."""
        pos, neg = self.runs[0].squares, self.runs[1].squares

        def piece(steps: Steps) -> tuple[Any, ...]:
            moves, up, down = _shifted(influence(steps))
            tails = pos.mass_from(steps.edges)
            at, past = neg.mass_from(steps.below), neg.mass_from(steps.through)
            ours = _power_sums(tails[:-1] - tails[1:], moves.positive)
            theirs = _power_sums(past[:-1] - at[1:], moves.beneath[1:])
            if (tied := at - past).any():
                theirs += _power_sums(tied, moves.tied)
            rim = moves.beneath[0], moves.above, moves.unbiased
            return ours, theirs, up, down, at[0], past[-1], rim

        positives = negatives = rise = fall = 0.0
        left = neg.total
        for ours, theirs, up, down, start, stop, rim in self.ranking.over_steps(piece):
            beneath, above, unbiased = rim
            positives += (ours[0] * rise + 2 * ours[1]) * rise + ours[2]
            negatives += (theirs[0] * fall + 2 * theirs[1]) * fall + theirs[2]
            negatives += (left - start) * (beneath + fall) ** 2
            rise, fall, left = rise + up, fall + down, stop
        negatives += left * (above + fall) ** 2
        total = positives * self._correction(unbiased, 0) + negatives * self._correction(
            unbiased, 1
        )
        variance: float = total * (total > 0)
        return variance

    def add_influence(self, influence: Moves, out: Array) -> None:
        """Add each row's influence, in the rows' own order."""
        pos_rows, neg_rows = self.origins
        pieces = self.ranking.over_steps(lambda s: (s, *_shifted(influence(s))))
        rises = np.cumsum([0, *(up for _, _, up, _ in pieces)])
        falls = np.cumsum([0, *(down for _, _, _, down in pieces)])
        starts, rim = [0, *(int(piece[0].through[-1]) for piece in pieces)], pieces[0][1]
        pos_scale, neg_scale = (math.sqrt(self._correction(rim.unbiased, side)) for side in (0, 1))

        def add(at: int) -> None:
            steps, moves = pieces[at][:2]
            ours = _spread(moves.positive, steps.edges[1:] - steps.edges[0])
            add_at(out, pos_rows[steps.edges[0] : steps.edges[-1]], (ours + rises[at]) * pos_scale)
            ends = np.column_stack([steps.below, steps.through]).ravel() - starts[at]
            theirs = _spread(np.column_stack([moves.beneath, moves.tied]).ravel(), ends)
            add_at(out, neg_rows[starts[at] : starts[at + 1]], (theirs + falls[at]) * neg_scale)

        each(add, range(len(pieces)))
        out[neg_rows[starts[-1] :]] += (rim.above + falls[-1]) * neg_scale

    def _by_slot(self, influence: Moves) -> tuple[Array, Array]:
        """The influence of a positive row on each step, and of a negative one in each slot."""
        walked = self.ranking.walked or []
        moves, _, down = _shifted(
            influence(walked[0] if len(walked) == 1 else self.ranking.steps())
        )
        negative = np.empty(2 * len(moves.tied) + 1)
        negative[:-1:2], negative[1::2], negative[-1] = (
            moves.beneath,
            moves.tied,
            moves.above + down,
        )
        pos_scale, neg_scale = (math.sqrt(self._correction(moves.unbiased, s)) for s in (0, 1))
        return moves.positive * pos_scale, negative * neg_scale

    def influence_on(self, influence: Moves, score: Array, positive: Array) -> Array:
        """That of any rows, such as a sample of those that were reduced."""
        (on_steps, by_slot), marks = self._by_slot(influence), np.unique(self.ranking.pos.score)
        slots = place(score.astype(marks.dtype), marks, large=False)[0]
        return np.where(positive, np.interp(score, marks, on_steps), by_slot[slots])

    def bound(self, metric: RankMetric, value: float) -> float:
        """How far reducing the scores can have moved a metric."""
        pos, neg = self.runs
        if not (pos.limits or neg.limits):
            return 0.0
        worst, best = Ranking(pos.lowest, neg.highest), Ranking(pos.highest, neg.lowest)
        if metric.error_bound:
            return metric.error_bound(worst, best, value)
        return max(metric(best) - value, value - metric(worst), 0.0)

    def as_probabilities(self) -> SortedColumn:
        """Of a column of logits."""
        return SortedColumn([run.as_probabilities() for run in self.runs], self.origins)


class PlacedColumn(SortedColumn):
    """For a rare class: only its own rows are sorted, and the others are placed among them.

    Slots stand in for the scores, so it serves only metrics of their order.
    """

    def __init__(self, score: Array, positives: Array, extras: Extras, large: bool) -> None:
        """`positives` are the rows of the class, and `large` is of all columns together."""
        rows = positives[score[positives].argsort()]
        marks = score[rows]
        distinct = np.concatenate([marks[:1], marks[1:][marks[1:] != marks[:-1]]])
        (self._slots, counts), self._large = place(score, distinct, large), large
        own = self._slots[rows]
        self._slots[rows] = len(counts) + own // 2  # so that one table serves the rows of both
        size, mass = len(counts), extras.mass
        if mass is None:
            counts -= np.bincount(own, minlength=size)
        held = counts if mass is None else np.bincount(self._slots, mass, size)[:size]
        filled, weight = held.nonzero()[0], None
        count = held[filled].astype(np.float64)
        if extras.weight is not None:
            weight = np.bincount(self._slots, extras.square)[filled] / count
            count /= weight
        runs = Run(own.astype(np.intp), extras(rows)), Run(filled, Extras(count, weight))
        super().__init__(runs, ())

    def add_influence(self, influence: Moves, out: Array) -> None:
        positive, negative = self._by_slot(influence)
        add_by_slot(out, np.concatenate([negative, positive]), self._slots, self._large)
