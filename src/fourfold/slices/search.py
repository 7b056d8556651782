"""Where to look for a weak slice: conditions on one or two columns, ranked by counts alone.

Each row has a kind, such as its true class and whether it was missed. Counting kinds by the bins of
every pair of columns is all that touches the rows. The counts merge, and those of a slice that
has been dealt with are subtracted again.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import safe_divide
from fourfold.kernels.arrays import Array
from fourfold.kernels.binning import count_by_pairs
from fourfold.kernels.lazy import lazy
from fourfold.slices.axes import Axis
from fourfold.slices.contrasts import Parts
from fourfold.slices.faults import FEWEST_ROWS, SliceTests
from fourfold.stats.distributions import normal_quantile, skewed_tail

_TRIED = 40  # candidates that get the full tests
_SECOND_CONDITION = 8.0  # what it must add to the squared score, which chance alone seldom does


class Kinds(ABC):
    """What a search tells apart in one model's rows."""

    stratum: Array
    """Per kind, which rows are like it."""
    signs: Array
    """A row for each sign of a fault: how much each kind shows of it."""
    least: Array
    """Per sign, the smallest excess worth a look, as a share of its variance."""

    def excused(self, scores: Array) -> Array | bool:
        """Which candidates need no closer look, given their score on each sign."""
        return False

    @abstractmethod
    def trials(self, parts: Parts, kind: Array) -> Iterable[SliceTests] | None:
        """The full tests on counts of kinds, if counts are enough for them."""


class KindCounts(NamedTuple):
    """The mass of each kind of row."""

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
    """Per kind, what it adds to the mass of a candidate and to the cumulants of each sign."""

    def __init__(self, kinds: Kinds, counted: KindCounts) -> None:
        mass, stratum = counted.singles[0].sum(axis=1), kinds.stratum
        alike = stratum[:, None] == stratum
        shares = safe_divide(alike * mass, (alike @ mass)[:, None])
        centred = kinds.signs - kinds.signs @ shares.T
        self.total, self._kinds = mass.sum(), kinds
        self.unit = float(safe_divide(counted.squares, self.total))
        self.features = np.vstack(
            [centred, centred**2 @ shares.T, centred**3 @ shares.T, mass >= 0]
        )

    def scores(self, sums: Array, floor: float) -> Array:
        """Of candidates along the last axis: how sure the surest sign is, where past the floor."""
        mass, (gap, second, third) = sums[-1], np.split(sums[:-1], 3)
        outside = 1 - mass / self.total
        variance = second * outside * self.unit
        plain = safe_divide(gap, np.sqrt(variance))
        real = (plain > floor) & (gap >= self._kinds.least[:, None] * second * outside)
        real &= (
            (outside > 1e-9)
            & (mass >= FEWEST_ROWS * self.unit)
            & ~np.asarray(self._kinds.excused(plain))
        )
        third = (third * outside * (2 * outside - 1))[real] * self.unit**2
        chances = skewed_tail(gap[real], variance[real], third)
        scores = np.zeros(gap.shape)
        scores[real] = np.where(chances > 0, -normal_quantile(chances), plain[real].clip(38))
        best: Array = scores.max(axis=0)
        return best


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
        self, codes: Array, kind: Array, kinds: int, mass: Array | None, squares: float
    ) -> KindCounts:
        """`codes` has a row of bins per axis."""
        chosen = codes if len(self.paired) == len(codes) else codes[list(self.paired)]
        pairs = count_by_pairs(chosen, self._width, kind, kinds, mass)

        def single(at: int) -> Array:
            size = self.axes[at].size
            for table, pair in zip(pairs, self._pairs, strict=True):
                if at in pair:
                    return np.asarray(table.sum(axis=2 - pair.index(at))[:, :size])
            found = np.bincount(kind.astype(np.intp) * size + codes[at], mass, kinds * size)
            return found.reshape(kinds, size).astype(float)

        return KindCounts(list(map(single, range(len(self.axes)))), pairs, squares)

    def rows_of(self, candidate: Candidate, codes: Array) -> Array:
        held: Array = np.all(
            [self.axes[at].masks[run][codes[at]] for at, run in candidate.conditions], 0
        )
        return held

    def _table(self, counted: KindCounts, candidate: Candidate) -> tuple[Array, Array]:
        """Its columns' table of kinds by cells, and which cells it holds."""
        axes = tuple(at for at, _ in candidate.conditions)
        if len(axes) == 1:
            return counted.singles[axes[0]], self.axes[axes[0]].masks[candidate.conditions[0][1]]
        table = counted.pairs[self._pairs.index((axes[0], axes[1]))]
        first, second = (self._crossing[condition] for condition in candidate.conditions)
        return table.reshape(len(table), -1), np.outer(first, second).ravel() > 0

    def mass_of(self, counted: KindCounts, candidate: Candidate) -> float:
        table, held = self._table(counted, candidate)
        return float(table[:, held].sum())

    def single_scores(self, kinds: Kinds, counted: KindCounts, floor: float = 0.0) -> list[Array]:
        screen = _Screen(kinds, counted)
        sums = [
            screen.features @ own @ axis.masks.T
            for axis, own in zip(self.axes, counted.singles, strict=True)
        ]
        ends = np.cumsum([len(axis.masks) for axis in self.axes])
        return np.split(screen.scores(np.hstack(sums), floor), ends[:-1])

    def _ranked(self, kinds: Kinds, counted: KindCounts, floor: float) -> list[Candidate]:
        found = [
            Candidate(scores[run] ** 2, ((at, run),))
            for at, scores in enumerate(self.single_scores(kinds, counted, floor))
            for run in np.flatnonzero(scores > floor).tolist()
        ]
        if self._pairs:
            screen, (pairs, size, width, _) = _Screen(kinds, counted), counted.pairs.shape
            first, second = (
                self._crossing[list(own), None] for own in zip(*self._pairs, strict=True)
            )
            cells = (screen.features @ counted.pairs.reshape(pairs, size, -1)).reshape(
                pairs, -1, width, width
            )
            sums = (first @ cells @ second.swapaxes(2, 3)).swapaxes(0, 1)
            scores = screen.scores(sums.reshape(len(sums), -1), floor)
            hits = np.flatnonzero(scores > floor)
            for at in hits[np.argsort(-scores[hits], kind="stable")[: 25 * _TRIED]]:
                pair, *runs = map(int, np.unravel_index(at, sums.shape[1:]))
                conditions = tuple(zip(self._pairs[pair], runs, strict=True))
                found.append(Candidate(scores[at] ** 2 - _SECOND_CONDITION, conditions))
        return sorted(found, key=lambda own: -own.score)

    def _chance(self, kinds: Kinds, counted: KindCounts, candidate: Candidate) -> float:
        """By the full tests, beside the other cells of its table."""
        table, held = self._table(counted, candidate)
        table = np.column_stack([table[:, held].sum(axis=1), table[:, ~held]]).T
        table = table[table.sum(axis=1) > 0]
        part, kind = entries = table.nonzero()
        mass, unit = table[entries], counted.squares / table.sum()
        trials = kinds.trials(Parts(len(table), part, mass, mass / unit, mass * unit), kind)
        return 0.0 if trials is None else float(np.fmin.reduce([own.p_value[0] for own in trials]))

    def likeliest(
        self, kinds: Kinds, counted: KindCounts, chance: float, earlier: Sequence[KindCounts]
    ) -> Candidate | None:
        """Of those with at most this chance of being luck, that stand apart from earlier ones.

        `counted` leaves out the rows of the earlier ones.
        """

        def apart(candidate: Candidate) -> bool:
            shared = [self.mass_of(own, candidate) for own in earlier]
            totals = (own.singles[0].sum() for own in earlier)
            return sum(shared) <= self.mass_of(counted, candidate) and all(
                part <= total / 2 for part, total in zip(shared, totals, strict=True)
            )

        if not counted.squares > 0:
            return None
        ranked = self._ranked(kinds, counted, -float(normal_quantile(np.array(chance))))
        tried: Iterator[Candidate] = islice(filter(apart, ranked), _TRIED)
        return next((own for own in tried if self._chance(kinds, counted, own) <= chance), None)


def candidates(axes: Sequence[Axis]) -> int:
    """How many a search chooses from, even if it keeps to the likeliest pairs."""
    simple = [axis.simple for axis in axes if axis.can_pair]
    return (
        sum(len(axis.masks) for axis in axes) + (sum(simple) ** 2 - sum(n * n for n in simple)) // 2
    )
