"""Where to look for a weak slice: conditions on one or two columns, ranked by counts alone.

Each row has a kind, such as its true class and whether it was missed. Counting kinds by the bins of
every pair of columns is all that touches the rows. The counts merge, and those of a slice that
has been dealt with are subtracted again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import safe_divide
from fourfold.kernels.arrays import Array
from fourfold.kernels.binning import count_by_pairs
from fourfold.kernels.lazy import lazy
from fourfold.slices.axes import Axis
from fourfold.slices.contrasts import Parts
from fourfold.slices.faults import FEWEST_ROWS
from fourfold.slices.row_kinds import RowKinds
from fourfold.stats.distributions import normal_quantile, skewed_tail

_TESTED = 40  # candidates that get the full tests
_SECOND_CONDITION = 8.0  # what it must add to the squared score, which chance alone seldom does


class KindCounts(NamedTuple):
    """The weight of each kind of row."""

    singles: Sequence[Array]
    """Per axis, by its bins."""
    pairs: Array
    """Per pair of the axes that are paired, by the bins of both."""
    squares: float
    """The sum of squared weights."""

    def plus(self, other: KindCounts, sign: int = 1) -> KindCounts:
        def added(ours: Array, theirs: Array) -> Array:
            total: Array = ours + sign * theirs
            return np.where(total > 1e-9 * ours, total, 0) if sign < 0 else total

        singles = list(map(added, self.singles, other.singles))
        return KindCounts(
            singles, added(self.pairs, other.pairs), self.squares + sign * other.squares
        )


class Candidate(NamedTuple):
    score: float
    conditions: tuple[tuple[int, int], ...]
    """Each an axis, and the place of a run of bins among those that it offers."""


class _Screen:
    """Per kind, what it adds to the weight of a candidate and to the cumulants of each symptom."""

    def __init__(self, kinds: RowKinds, counted: KindCounts) -> None:
        weight_sum, stratum = counted.singles[0].sum(axis=1), kinds.stratum
        alike = stratum[:, None] == stratum
        shares = safe_divide(alike * weight_sum, (alike @ weight_sum)[:, None])
        centred = kinds.symptoms - kinds.symptoms @ shares.T
        self.total, self._kinds = weight_sum.sum(), kinds
        self.unit = float(safe_divide(counted.squares, self.total))
        self.features = np.vstack(
            [centred, centred**2 @ shares.T, centred**3 @ shares.T, weight_sum >= 0]
        )

    def scores(self, sums: Array, floor: float) -> Array:
        """Of candidates along the last axis: the highest z-score of a symptom past the floor."""
        weight_sum, (gap, second, third) = sums[-1], np.split(sums[:-1], 3)
        outside = 1 - weight_sum / self.total
        variance = second * outside * self.unit
        z = safe_divide(gap, np.sqrt(variance))
        material = (z > floor) & (gap >= self._kinds.least[:, None] * second * outside)
        material &= (
            (outside > 1e-9)
            & (weight_sum >= FEWEST_ROWS * self.unit)
            & ~np.asarray(self._kinds.excused(z))
        )
        third = (third * outside * (2 * outside - 1))[material] * self.unit**2
        p_values = skewed_tail(gap[material], variance[material], third)
        scores = np.zeros(gap.shape)
        scores[material] = np.where(p_values > 0, -normal_quantile(p_values), z[material].clip(38))
        return np.asarray(scores.max(axis=0))


class Space:
    """The axes of a search. Those that are `paired` are also searched two at a time."""

    def __init__(self, axes: Sequence[Axis], paired: Sequence[int]) -> None:
        self.axes, self.paired = axes, paired
        self._pairs = list(combinations(paired, 2))
        self._width = max((axes[at].size for at in paired), default=1)

    @lazy
    def _crossing(self) -> Array:
        """Per axis, the runs of bins that pairs are made of, padded to one shape."""
        offers = {at: self.axes[at].masks[: self.axes[at].simple] for at in self.paired}
        padded = np.zeros((len(self.axes), max(map(len, offers.values()), default=0), self._width))
        for at, masks in offers.items():
            padded[at, : len(masks), : masks.shape[1]] = masks
        return padded

    def count(
        self, codes: Array, kind: Array, kinds: int, weight_sum: Array | None, squares: float
    ) -> KindCounts:
        """`codes` has a row of bins per axis."""
        chosen = codes if len(self.paired) == len(codes) else codes[list(self.paired)]
        pairs = count_by_pairs(chosen, self._width, kind, kinds, weight_sum)

        def single(at: int) -> Array:
            size = self.axes[at].size
            for table, pair in zip(pairs, self._pairs, strict=True):
                if at in pair:
                    return np.asarray(table.sum(axis=2 - pair.index(at))[:, :size])
            cells = kind.astype(np.intp) * size + codes[at]
            return np.bincount(cells, weight_sum, kinds * size).reshape(kinds, size).astype(float)

        return KindCounts(list(map(single, range(len(self.axes)))), pairs, squares)

    def rows_of(self, candidate: Candidate, codes: Array) -> Array:
        masks = [self.axes[at].masks[run][codes[at]] for at, run in candidate.conditions]
        return np.asarray(np.all(masks, 0))

    def _table(self, counted: KindCounts, candidate: Candidate) -> tuple[Array, Array]:
        """Its columns' table of kinds by cells, and which cells it holds."""
        axes = tuple(at for at, _ in candidate.conditions)
        if len(axes) == 1:
            return counted.singles[axes[0]], self.axes[axes[0]].masks[candidate.conditions[0][1]]
        table = counted.pairs[self._pairs.index((axes[0], axes[1]))]
        first, second = (self._crossing[condition] for condition in candidate.conditions)
        return table.reshape(len(table), -1), np.outer(first, second).ravel() > 0

    def weight_of(self, counted: KindCounts, candidate: Candidate) -> float:
        table, inside = self._table(counted, candidate)
        return float(table[:, inside].sum())

    def single_scores(
        self, kinds: RowKinds, counted: KindCounts, floor: float = 0.0
    ) -> list[Array]:
        screen = _Screen(kinds, counted)
        sums = [
            screen.features @ table @ axis.masks.T
            for axis, table in zip(self.axes, counted.singles, strict=True)
        ]
        ends = np.cumsum([len(axis.masks) for axis in self.axes])
        return np.split(screen.scores(np.hstack(sums), floor), ends[:-1])

    def _ranked(self, kinds: RowKinds, counted: KindCounts, floor: float) -> list[Candidate]:
        ranked = [
            Candidate(scores[run] ** 2, ((at, run),))
            for at, scores in enumerate(self.single_scores(kinds, counted, floor))
            for run in np.flatnonzero(scores > floor).tolist()
        ]
        if self._pairs:
            screen, (pairs, size, width, _) = _Screen(kinds, counted), counted.pairs.shape
            first, second = (
                self._crossing[list(axes), None] for axes in zip(*self._pairs, strict=True)
            )
            cells = (screen.features @ counted.pairs.reshape(pairs, size, -1)).reshape(
                pairs, -1, width, width
            )
            sums = (first @ cells @ second.swapaxes(2, 3)).swapaxes(0, 1)
            scores = screen.scores(sums.reshape(len(sums), -1), floor)
            hits = np.flatnonzero(scores > floor)
            for at in hits[np.argsort(-scores[hits], kind="stable")[: 25 * _TESTED]]:
                pair, *runs = map(int, np.unravel_index(at, sums.shape[1:]))
                conditions = tuple(zip(self._pairs[pair], runs, strict=True))
                ranked.append(Candidate(scores[at] ** 2 - _SECOND_CONDITION, conditions))
        return sorted(ranked, key=lambda candidate: -candidate.score)

    def _p_value(self, kinds: RowKinds, counted: KindCounts, candidate: Candidate) -> float:
        """By the full tests, beside the other cells of its table."""
        table, inside = self._table(counted, candidate)
        table = np.column_stack([table[:, inside].sum(axis=1), table[:, ~inside]]).T
        table = table[table.sum(axis=1) > 0]
        part, kind = entries = table.nonzero()
        weight_sum, unit = table[entries], counted.squares / table.sum()
        tests = kinds.tests(
            Parts(len(table), part, weight_sum, weight_sum / unit, weight_sum * unit), kind
        )
        return float(np.fmin.reduce([test.p_value[0] for test in tests] or [0.0]))

    def best_candidate(
        self, kinds: RowKinds, counted: KindCounts, alpha: float, earlier: Sequence[KindCounts]
    ) -> Candidate | None:
        """Of those whose p-value is at most `alpha`, and that stand apart from earlier ones.

        `counted` leaves out the rows of the earlier ones.
        """

        def apart(candidate: Candidate) -> bool:
            shared = [self.weight_of(other, candidate) for other in earlier]
            totals = (other.singles[0].sum() for other in earlier)
            return sum(shared) <= self.weight_of(counted, candidate) and all(
                part <= total / 2 for part, total in zip(shared, totals, strict=True)
            )

        if not counted.squares > 0:
            return None
        ranked = self._ranked(kinds, counted, -float(normal_quantile(np.array(alpha))))
        tested: Iterator[Candidate] = islice(filter(apart, ranked), _TESTED)
        return next(
            (other for other in tested if self._p_value(kinds, counted, other) <= alpha), None
        )


def candidates(axes: Sequence[Axis]) -> int:
    """How many a search chooses from, even if it keeps to the likeliest pairs."""
    simple = [axis.simple for axis in axes if axis.can_pair]
    return (
        sum(len(axis.masks) for axis in axes) + (sum(simple) ** 2 - sum(n * n for n in simple)) // 2
    )
