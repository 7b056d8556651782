"""Scores sorted within each of two classes: all that any curve, area or threshold needs."""

from __future__ import annotations

import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fourfold.kernels.arrays import (
    AnyArray,
    Array,
    ArrayT,
    add_up,
    cast,
    is_large,
    kind,
    namespace,
    on_device,
    plain,
)
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number
from fourfold.kernels.sorting import gather, meet, ordering, orderings, sort_all, split
from fourfold.kernels.threads import BLOCK, each

R = TypeVar("R")


@dataclass(frozen=True)
class Side:
    """The scores of one class in rising order, each with its weight (1 if there is none)."""

    score: Array
    weight_sum: Array | None = None
    offsets: Array | None = None
    """Where there are several slices, each of which rises on its own."""

    def __len__(self) -> int:
        return int(self.score.shape[0])

    @lazy
    def apart(self) -> list[Side]:
        """Each slice on its own."""
        assert self.offsets is not None
        segments = (slice(*ends) for ends in pairwise(self.offsets.tolist()))
        return [
            Side(self.score[s], None if self.weight_sum is None else self.weight_sum[s])
            for s in segments
        ]

    @lazy
    def _tails(self) -> Array:
        """The weight from each position to the end of its slice, and a 0 after each slice."""
        if self.offsets is not None:
            return np.concatenate([side._tails for side in self.apart])
        # Summed from the top, where curves start, so that small totals there stay exact.
        xp = namespace(self.score)
        tails: Array = xp.flip(xp.cumulative_sum(xp.flip(self.weight_sum), include_initial=True))
        return tails

    @lazy
    def running(self) -> Array:
        """The weight up to and including each position, of a side that has weights."""
        assert self.weight_sum is not None
        return self.weight_sum.cumsum()

    @lazy
    def totals(self) -> Number:
        """The weight of each slice."""
        if self.offsets is None:
            return float(len(self) if self.weight_sum is None else self._tails[0])
        return self.weight_from(self.offsets[:-1], np.arange(len(self.offsets) - 1))

    @property
    def total(self) -> float:
        """The weight of a side that has one slice."""
        return float(self.totals)

    def weight_from(self, positions: Array, slices: Array | None = None) -> Array:
        """The weight at or after each position, as far as its slice reaches."""
        if self.weight_sum is not None:
            tails, places = self._tails, positions if slices is None else positions + slices
            return gather(tails, places) if on_device(tails) else tails[places]
        if slices is not None and self.offsets is not None:
            return np.asarray(np.subtract(self.offsets[1:].take(slices), positions, dtype=float))
        return self.total - (cast(positions, "float64") if on_device(positions) else positions)

    def cuts(self, edges: Array) -> Array:
        """Where each range between rising edges starts and the last one ends; a row per slice."""
        if self.offsets is None:
            return np.concatenate([[0], self.score.searchsorted(edges), [len(self)]])
        starts, stops = self.offsets[:-1, None], self.offsets[1:, None]
        inner = [self.score[a:b].searchsorted(edges) for a, b in pairwise(self.offsets.tolist())]
        return np.hstack([starts, inner + starts, stops])

    def holding(self, weight_sums: Array) -> Array:
        """The highest thresholds that flag at least these weights, on the host."""
        rows = (
            np.ceil(weight_sums)
            if self.weight_sum is None
            else self._tails[::-1].searchsorted(weight_sums)
        )
        return self.score.take(len(self) - rows.astype(np.intp), mode="clip")

    def weight_at_least(self, thresholds: Array) -> Array:
        """The weight that each of a few thresholds flags."""
        if self.score.dtype == np.float32:  # searching with wider needles would copy every score
            near = np.asarray(thresholds).astype(np.float32)
            thresholds = np.where(near < thresholds, np.nextafter(near, np.float32("inf")), near)
        return self.weight_from(self.score.searchsorted(thresholds))


class Steps(NamedTuple):
    """Some consecutive distinct scores of the positive class, rising.

    Precision and recall only improve at these scores, so they are all that most formulas visit.
    The arrays are positions in the two sides; `Side.weight_from` turns them into totals.
    """

    edges: Array
    """Where each score starts among the positives, and where the last one ends."""
    below: Array
    """The negatives below each score."""
    through: Array
    """The negatives at or below each score."""
    slices: Array | None = None
    """The slice of each step, where there are several."""

    def narrowed(self, dtype: type[np.integer]) -> Steps:
        return Steps(self.edges.astype(dtype), self.below.astype(dtype), self.through.astype(dtype))


@dataclass(frozen=True)
class Ranking:
    """Both classes of one score."""

    pos: Side
    neg: Side
    walked: list[Steps] | None = None
    """If a list is given, it keeps the steps of the first walk for the later ones."""

    @property
    def ends(self) -> list[float]:
        """The lowest and highest score of each side. NaN and infinity would be among them."""
        return [float(s.score[i]) for s in (self.pos, self.neg) if len(s) for i in (0, -1)]

    @property
    def totals(self) -> Number:
        """The weight of both classes in each slice."""
        return self.pos.totals + self.neg.totals

    @lazy
    def _large(self) -> bool:
        return is_large(self.pos.score) or is_large(self.neg.score)

    def steps(self, start: int = 0, stop: int | None = None) -> Steps:
        """The steps of a range of positives that does not cut through a tie."""
        ours = self.pos.score[start : len(self.pos) if stop is None else stop]
        edges, below, through = meet(ours, self.neg.score, self._large)
        return Steps(edges + start if start else edges, below, through)

    @lazy
    def sliced_steps(self) -> Steps:
        pos, neg = self.pos, self.neg
        assert pos.offsets is not None and neg.offsets is not None
        present, theirs = np.flatnonzero(np.diff(pos.offsets)), neg.offsets.tolist()
        ours, empty = pos.offsets.tolist(), np.empty(0, np.intp)
        parts = [
            meet(
                pos.score[ours[at] : ours[at + 1]],
                neg.score[theirs[at] : theirs[at + 1]],
                self._large,
            )
            for at in present.tolist()
        ]
        slices = present.repeat([len(below) for _, below, _ in parts])
        starts = np.concatenate([empty, *(edges[:-1] for edges, _, _ in parts)])
        below, through = (
            np.concatenate([empty, *(part[k] for part in parts)]) + neg.offsets[slices]
            for k in (1, 2)
        )
        return Steps(np.append(starts + pos.offsets[slices], len(pos)), below, through, slices)

    def over_steps(self, work: Callable[[Steps], R]) -> list[R]:
        """Run `work` on all steps: of several slices at once, or else in cache-sized pieces."""
        score = self.pos.score
        if self.pos.offsets is not None:
            return [work(self.sliced_steps)]
        if on_device(score) or (len(score) <= BLOCK and self.walked is None):
            return [work(self.steps())] if len(self.pos) else []
        _ = self.pos.total, self.neg.total  # fill the caches before the threads start
        if self.walked:
            return each(work, self.walked)
        starts = sorted(set(score.searchsorted(score[::BLOCK]).tolist()))
        cuts = list(pairwise([*starts, len(score)]))
        if self.walked is None:
            return each(lambda cut: work(self.steps(*cut)), cuts)
        narrow = np.int32 if len(self.pos) + len(self.neg) < 2**31 else np.int64
        self.walked.extend(each(lambda c: self.steps(*c).narrowed(narrow), cuts))
        return each(work, self.walked)

    def add(self, term: Callable[[Steps], Array]) -> Number:
        """The sum of a value per step, in each slice."""
        if self.pos.offsets is not None:
            steps = self.sliced_steps
            return np.bincount(steps.slices, term(steps), len(self.pos.offsets) - 1)  # type: ignore[arg-type]
        return sum(self.over_steps(lambda steps: add_up(term(steps))), 0.0)

    def curve(self) -> tuple[Array, Array, Array]:
        """Every distinct score, falling, with the positive and negative weight at or above it."""
        pos, neg, xp = self.pos, self.neg, namespace(self.pos.score)

        def piece(low: Sequence[int], high: Sequence[int]) -> Any:
            ours = pos.score[low[0] : high[0]]
            (scores,) = sort_all(xp.concat([ours, neg.score[low[1] : high[1]]]))
            edges, below, _ = meet(scores, ours, self._large)
            starts = edges[:-1]
            flagged = pos.weight_from(below + low[0]), neg.weight_from(starts - below + low[1])
            return tuple(map(xp.flip, (gather(scores, starts), *flagged)))

        ends = len(pos), len(neg)
        if on_device(pos.score) or sum(ends) <= 2 * BLOCK:
            return piece((0, 0), ends)  # type: ignore[no-any-return]
        _ = pos.total, neg.total  # fill the caches before the threads start
        marks = np.unique(np.concat([pos.score[::BLOCK], neg.score[::BLOCK]]))
        cuts = zip(*(side.score.searchsorted(marks).tolist() for side in (pos, neg)), strict=True)
        pieces = each(lambda cut: piece(*cut), list(pairwise([*cuts, ends]))[::-1])
        scores, tp, fp = each(np.concat, list(zip(*pieces, strict=True)))
        return scores, tp, fp


def sortable(score: ArrayT) -> ArrayT:
    """Scores in a dtype that sorts fast and keeps them distinct."""
    if kind(score) == "b":
        return cast(score, "uint8")
    if not isinstance(score, np.ndarray) or (score.dtype.isnative and score.dtype != np.float16):
        return score
    return plain(score)


def sort_side(score: Array, weight_sum: Array) -> Side:
    """Weighted scores in rising order."""
    score, rows = ordering(score)
    return Side(score, gather(weight_sum, rows))


def _side(score: AnyArray, weight_sum: AnyArray | None = None) -> Side:
    # On a device only ROC AUC and average precision read a ranking, through the array API alone.
    return Side(typing.cast("Array", score), typing.cast("Array | None", weight_sum))


def rank(
    truth: AnyArray, positive: object, score: AnyArray, weight: AnyArray | None = None
) -> Ranking:
    """Sort the scores of rows whose truth is `positive`, and of the rest. Weight 0 is no row."""
    score = sortable(score)
    if weight is None:
        pos, neg = map(_side, sort_all(*split(truth, positive, score)))
        return Ranking(pos, neg)
    if not namespace(weight).all(kept := weight > 0):
        truth, score, weight = truth[kept], score[kept], weight[kept]
    weight_sums = weight
    sides = orderings(score, lambda values: split(truth, positive, values))
    pos, neg = (_side(ordered, gather(weight_sums, rows)) for ordered, rows in sides)
    return Ranking(pos, neg)
