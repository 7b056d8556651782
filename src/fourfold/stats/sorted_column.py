"""One score column in order, and how much each of its rows moves a metric."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.formulas.calibration_metrics import CalibrationLine, NarrowBins
from fourfold.formulas.declaration import ratio
from fourfold.formulas.rank_metrics import Influence, Moves, RankMetric
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.placing import add_by_slot, place
from fourfold.kernels.segments import Number, maximum, spread, where
from fourfold.kernels.sorting import add_at
from fourfold.kernels.threads import each
from fourfold.tallies.extras import Extras
from fourfold.tallies.ranking import Ranking, Side, Steps
from fourfold.tallies.runs import Run


def _running(shifts: Array, slices: Array | None) -> Array:
    """Cumulative sums, which start again in each slice."""
    running = shifts.cumsum()
    if slices is not None:
        running -= (running - shifts)[slices.searchsorted(slices)]
    return running


def _shifted(influence: Influence, slices: Array | None = None) -> tuple[Influence, Array, Array]:
    """With each step's inherited shifts added, and the running totals that later steps inherit."""
    if influence.positive_shift is None or influence.negative_shift is None:
        return influence, np.zeros(1), np.zeros(1)
    up, down = (_running(s, slices) for s in (influence.positive_shift, influence.negative_shift))
    tied, beneath = influence.tied + down, influence.beneath + (down - influence.negative_shift)
    return (
        influence._replace(positive=influence.positive + up, tied=tied, beneath=beneath),
        up,
        down,
    )


def _repeated(values: Array, ends: Array) -> Array:
    """Each value repeated up to its end position; several times faster than `np.repeat`."""
    return values.take(np.bincount(ends)[:-1].cumsum()) if len(ends) else values


def _power_sums(weight_sum: Array, values: Array) -> Array:
    weighted = weight_sum * values
    return np.array([weight_sum.sum(), weighted.sum(), np.einsum("i,i", weighted, values)])


class _Slots(NamedTuple):
    """Runs of the sorted rows of one class that all have the same influence."""

    influence: Array
    ends: Array
    slices: Array

    def variance(self, squares: Side) -> Array:
        assert squares.offsets is not None
        starts = np.concatenate([[0], self.ends[:-1]])
        weight_sum = squares.weight_from(starts, self.slices) - squares.weight_from(
            self.ends, self.slices
        )
        return np.bincount(self.slices, weight_sum * self.influence**2, len(squares.offsets) - 1)


class SortedColumn:
    """One score column, sorted for one class against the rest."""

    def __init__(
        self, runs: Sequence[Run], origins: Sequence[Array], ranking: Ranking | None = None
    ) -> None:
        self.runs, self.origins = runs, origins
        self.ranking = ranking or Ranking(runs[0].side, runs[1].side, walked=[])

    @lazy
    def narrow_bins(self) -> NarrowBins:
        """Of a column of probabilities."""
        return NarrowBins.of(self.ranking)

    @lazy
    def line(self) -> CalibrationLine:
        return self.narrow_bins.line()

    def _correction(self, unbiased: bool, side: int) -> Number:
        """Bessel's, for the squares of one class."""
        rows = self.runs[side].effective_n
        return where(rows > 1 + 1e-9, ratio(rows, rows - 1), 1.0) if unbiased else 1.0

    def variance(self, influence: Moves) -> Number:
        """The sum of squared influences, in pieces and without visiting each negative row."""
        pos, neg = self.runs[0].squares, self.runs[1].squares
        if pos.offsets is not None:
            return sum(
                slots.variance(side)
                for slots, side in zip(self._slots(influence), (pos, neg), strict=True)
            )

        def piece(steps: Steps) -> tuple[Any, ...]:
            moves, up, down = _shifted(influence(steps))
            tails = pos.weight_from(steps.edges)
            at, past = neg.weight_from(steps.below), neg.weight_from(steps.through)
            ours = _power_sums(tails[:-1] - tails[1:], moves.positive)
            theirs = _power_sums(past[:-1] - at[1:], moves.beneath[1:])
            if (tied := at - past).any():
                theirs += _power_sums(tied, moves.tied)
            rim = moves.beneath[0], moves.above, moves.unbiased
            return ours, theirs, up[-1], down[-1], at[0], past[-1], rim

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
        return maximum(total, 0.0)

    def add_influence(self, influence: Moves, out: Array) -> None:
        """Add each row's influence, in the rows' own order."""
        pos_rows, neg_rows = self.origins
        if self.ranking.pos.offsets is not None:
            for rows, slots in zip(self.origins, self._slots(influence), strict=True):
                add_at(out, rows, _repeated(slots.influence, slots.ends))
            return
        pieces = self.ranking.over_steps(lambda s: (s, *_shifted(influence(s))))
        rises = np.cumsum([0, *(up[-1] for _, _, up, _ in pieces)])
        falls = np.cumsum([0, *(down[-1] for _, _, _, down in pieces)])
        starts, rim = [0, *(int(piece[0].through[-1]) for piece in pieces)], pieces[0][1]
        pos_scale, neg_scale = (math.sqrt(self._correction(rim.unbiased, side)) for side in (0, 1))

        def add(at: int) -> None:
            steps, moves = pieces[at][:2]
            ours = _repeated(moves.positive, steps.edges[1:] - steps.edges[0])
            add_at(out, pos_rows[steps.edges[0] : steps.edges[-1]], (ours + rises[at]) * pos_scale)
            ends = np.column_stack([steps.below, steps.through]).ravel() - starts[at]
            theirs = _repeated(np.column_stack([moves.beneath, moves.tied]).ravel(), ends)
            add_at(out, neg_rows[starts[at] : starts[at + 1]], (theirs + falls[at]) * neg_scale)

        each(add, range(len(pieces)))
        out[neg_rows[starts[-1] :]] += (rim.above + falls[-1]) * neg_scale

    def _slots(self, influence: Moves) -> tuple[_Slots, _Slots]:
        """Of positives, at each step; of negatives, beneath it, at it, and above the last."""
        ranking, walked = self.ranking, self.ranking.walked or []
        if (offsets := ranking.neg.offsets) is None:
            steps, offsets = (
                walked[0] if len(walked) == 1 else ranking.steps(),
                np.array([0, len(ranking.neg)]),
            )
        else:
            steps = ranking.sliced_steps
        slices = np.zeros(len(steps.below), np.intp) if steps.slices is None else steps.slices
        moves, every = _shifted(influence(steps), steps.slices)[0], np.arange(len(offsets) - 1)
        shift = moves.negative_shift
        above = moves.above + (0.0 if shift is None else np.bincount(slices, shift, len(every)))
        beneath, last = (
            2 * np.arange(len(slices)) + slices,
            2 * slices.searchsorted(every, "right") + every,
        )
        values, ends = np.empty(last[-1] + 1), np.empty(last[-1] + 1, np.intp)
        values[beneath], values[beneath + 1], values[last] = moves.beneath, moves.tied, above
        ends[beneath], ends[beneath + 1], ends[last] = steps.below, steps.through, offsets[1:]

        def scaled(side: int, slots: _Slots) -> _Slots:
            scale = spread(self._correction(moves.unbiased, side) ** 0.5, slots.slices)
            values = slots.influence * scale  # NaN where a slice lacks a class, and has no metric
            return slots._replace(influence=np.where(np.isfinite(values), values, 0))

        negatives = _Slots(values, ends, every.repeat(np.diff(last, prepend=-1)))
        return scaled(0, _Slots(moves.positive, steps.edges[1:], slices)), scaled(1, negatives)

    def influence_on(self, influence: Moves, score: Array, positive: Array) -> Array:
        """That of any rows, such as a sample of those that were reduced."""
        (on_steps, by_slot), marks = self._slots(influence), np.unique(self.ranking.pos.score)
        slots = place(score.astype(marks.dtype), marks, large=False)[0]
        return np.where(
            positive, np.interp(score, marks, on_steps.influence), by_slot.influence[slots]
        )

    def bound(self, metric: RankMetric, value: Number) -> float:
        """How far reducing the scores can have moved a metric."""
        pos, neg = self.runs
        if not (pos.limits or neg.limits):
            return 0.0
        worst, best = Ranking(pos.lowest, neg.highest), Ranking(pos.highest, neg.lowest)
        value = float(value)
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
        (self._places, counts), self._large = place(score, distinct, large), large
        slots = self._places[rows]
        self._places[rows] = len(counts) + slots // 2  # so that one table serves the rows of both
        size, weight_sum = len(counts), extras.weight_sum
        if weight_sum is None:
            counts -= np.bincount(slots, minlength=size)
        filling = (
            counts if weight_sum is None else np.bincount(self._places, weight_sum, size)[:size]
        )
        filled, weight = filling.nonzero()[0], None
        count = filling[filled].astype(np.float64)
        if extras.weight is not None:
            weight = np.bincount(self._places, extras.weight_square_sum)[filled] / count
            count /= weight
        runs = Run(slots.astype(np.intp), extras(rows)), Run(filled, Extras(count, weight))
        super().__init__(runs, ())

    def add_influence(self, influence: Moves, out: Array) -> None:
        positive, negative = (slots.influence for slots in self._slots(influence))
        add_by_slot(out, np.concatenate([negative, positive]), self._places, self._large)
