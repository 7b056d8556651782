"""Each part of the rows against like rows outside it, for all parts at once.

Rows are alike if they share a stratum, such as a true class or a band of scores. Everything
here is arithmetic on sums per part and stratum, so an entry may be a row or any number of equal
ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.lazy import lazy
from fourfold.stats.findings import FEW_CLUSTERS
from fourfold.tallies.extras import Extras, times

_DENSE = 1 << 22  # sums


def over(top: Array | float, bottom: Array | float) -> Array:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    shares: Array = top / np.where(bottom > 0, bottom, np.inf)
    return shares


def others(sums: Array) -> Array:
    """Per part, the total of all other parts, where rounding leaves no crumb of its own."""
    total = sums.sum(axis=0)
    rest: Array = total - sums
    rest[abs(rest) <= 1e-12 * abs(total)] = 0
    return rest


def normal_quantiles(shares: Array) -> Array:
    from scipy.special import ndtri

    scores: Array = ndtri(shares)
    return scores


def skewed_tails(gap: Array, variance: Array, third: Array | float = 0.0) -> Array:
    """The chance of gaps this large; NaN without variance.

    Where the noise leans to the right it is taken for a count of equal events with the same three
    cumulants, which is exact for rare errors and allows for a few heavy rows.
    """
    from scipy.special import gammainc, ndtr

    score = gap / np.sqrt(np.where(variance > 0, variance, np.nan))
    chances: Array = ndtr(-score)
    skew = third / variance**1.5
    leaning = (skew > 1e-3) & (score > 0)
    events = skew[leaning] ** -2
    counted = gammainc(events + score[leaning] * np.sqrt(events), events)
    chances[leaning] = np.maximum(chances[leaning], counted)
    return chances


class Clustering(NamedTuple):
    """What related rows do to a test."""

    effect: Array
    """How many times larger its variance is than with independent rows."""
    freedom: Array
    """NaN where too few clusters leave no test."""


@dataclass(frozen=True)
class Parts:
    """Entries that are dealt into parts, each to one."""

    size: int
    part: Array
    mass: Array | None = None
    count: Array | None = None
    square: Array | None = None
    """Per entry: its weight, rows and squared weights. None is 1 on every entry."""
    block: Array | None = None
    lenient: bool = False
    """Whether a part with few clusters is still tested, as nobody asked for the clusters."""

    @classmethod
    def of(cls, sizes: Sequence[int], extras: Extras, lenient: bool) -> Parts:
        """From rows that are listed part by part."""
        part, mass = np.arange(len(sizes)).repeat(sizes), extras.mass
        square = mass if extras.weight is None else extras.square
        count = mass if extras.weight is None else extras.count
        return cls(len(sizes), part, mass, count, square, extras.block, lenient)

    @property
    def weighted(self) -> bool:
        return self.square is not self.mass

    @lazy
    def cube(self) -> Array | None:
        """Cubed weights: exact for equal ones, and as log-normal ones would give otherwise."""
        if self.mass is None or self.square is None or not self.weighted:
            return self.mass
        cubes: Array = times(over(self.square, self.mass) ** 3, self.count)
        return cubes

    def sums(self, weight: Array | None, values: Array | None = None) -> Array:
        return np.bincount(self.part, times(weight, values), self.size).astype(float, copy=False)

    @lazy
    def total(self) -> Array:
        return self.sums(self.mass)

    @lazy
    def outside(self) -> Array:
        """Per part, the share of all mass that lies outside it."""
        return over(others(self.total), self.total.sum())

    @lazy
    def worth(self) -> Array:
        """Per part, how many equally weighted rows would be as informative."""
        return over(self.total**2, self.sums(self.square)) if self.weighted else self.total

    def mean(self, values: Array) -> Array:
        return over(self.sums(self.mass, values), self.total)

    def mean_elsewhere(self, means: Array) -> Array:
        return over(others(means * self.total), others(self.total))

    def clustering(self, values: Array) -> Clustering | None:
        """For the mean of some values in each part, judged by how its blocks differ."""
        if self.block is None:
            return None
        centred = values - self.mean(values)[self.part]
        keys = self.part * BLOCKS + self.block
        if self.size * BLOCKS > _DENSE:
            used, keys = np.unique(keys, return_inverse=True)
        else:
            used = np.arange(self.size * BLOCKS)
        owner = used // BLOCKS
        shift = np.bincount(keys, times(self.mass, centred), len(used))
        share = over(np.bincount(keys, self.mass, len(used)), self.total[owner])
        between = np.bincount(owner, over(shift**2, 1 - 1e-9 - share), self.size)
        alone = self.sums(self.square, centred**2)
        freedom = over(1, np.bincount(owner, share**2, self.size)) - 1
        known = (freedom > 1e-6) & (alone > 0)
        own = over(between, alone) * known
        # A part of few clusters can look calm by luck, so it gets at least the usual effect.
        effect = np.maximum(own, max(1.0, float(over(own @ freedom, known @ freedom))))
        effect = self.outside * effect + (1 - self.outside) * self.mean_elsewhere(effect)
        if self.lenient:
            return Clustering(effect, np.maximum(freedom, FEW_CLUSTERS - 1))
        return Clustering(effect, np.where(freedom > 1e-6, np.maximum(freedom, 1), np.nan))


class Contrast(NamedTuple):
    """How far sums lie above what is expected of them, and the cumulants of that by chance."""

    gap: Array
    variance: Array
    third: Array | float = 0.0

    def times(self, factor: Array | float) -> Contrast:
        return Contrast(self.gap * factor, self.variance * factor**2, self.third * factor**3)

    def pooled(self) -> Contrast:
        """Over the strata."""
        return Contrast(*(np.sum(part, axis=1) for part in self))

    def chance(self, clustering: Clustering | None) -> Array:
        """Of so large a gap from noise alone; NaN where there is no telling."""
        if clustering is None:
            return skewed_tails(*self)
        from scipy.special import stdtr

        effect, freedom = (part.reshape(self.gap.shape) for part in clustering)
        chances = skewed_tails(self.gap, self.variance * effect, self.third * effect**2)
        widened: Array = stdtr(freedom, normal_quantiles(chances.clip(1e-300, 1 - 1e-16)))
        return widened


class Strata:
    """Sums with a row per part and a column per stratum."""

    def __init__(self, parts: Parts, stratum: Array, strata: int) -> None:
        self.parts, self.stratum, self._shape = parts, stratum, (parts.size, strata)
        self.cells = replace(parts, size=parts.size * strata, part=parts.part * strata + stratum)
        """The same entries, with each stratum of each part as a part."""
        self.mass = self.cells.total.reshape(self._shape)
        self.outside = over(others(self.mass), self.mass.sum(axis=0))
        """The share of each stratum that lies outside each part."""
        self.square = self._table(parts.square) if parts.weighted else self.mass
        self._cube = self._table(parts.cube) if parts.weighted else self.mass

    def _table(self, weight: Array | None, values: Array | None = None) -> Array:
        return self.cells.sums(weight, values).reshape(self._shape)

    def sums(self, values: Array) -> Array:
        return self._table(self.parts.mass, values)

    def means(self, sums: Array) -> Array:
        """Per stratum, over all parts."""
        return over(sums.sum(axis=0), self.mass.sum(axis=0))

    @lazy
    def matched(self) -> Array:
        """Per part, the share of what the other rows could tell that like rows do tell."""
        return over((self.mass * self.outside).sum(axis=1), self.parts.total * self.parts.outside)

    def side_by_side(self, sums: Array) -> tuple[Array, Array]:
        """A part's means, and those of like rows outside it, as far as there are such rows."""
        paired = (self.mass * self.outside).sum(axis=1)
        ours, theirs = sums * self.outside, others(sums) * (1 - self.outside)
        return over(ours.sum(axis=1), paired), over(theirs.sum(axis=1), paired)

    def moments(self, centred: Array) -> tuple[Array, Array]:
        """Per stratum, the second and third moments that the noise in weighted sums depends on."""
        size, parts, squared = self._shape[1], self.parts, centred * centred
        squares = self.square.sum(axis=0)
        rows = over(self.mass.sum(axis=0) ** 2, squares)
        second = over(np.bincount(self.stratum, times(parts.square, squared), size), squares)
        third = np.bincount(self.stratum, times(parts.cube, squared * centred), size)
        return second * over(rows, rows - 1 - 1e-9), over(third, self._cube.sum(axis=0))

    def contrast(self, values: Array, sums: Array) -> tuple[Contrast, Array]:
        """If parts were drawn at random within each stratum. Also gives the centred values."""
        means = self.means(sums)
        centred = values - means[self.stratum]
        second, third = self.moments(centred)
        outside, inside = self.outside, 1 - self.outside
        found = Contrast(
            (sums - self.mass * means) * (outside > 0),
            second * (outside**2 * self.square + inside**2 * others(self.square)),
            third * (outside**3 * self._cube - inside**3 * others(self._cube)),
        )
        return found, centred
