"""From influences to variances: over independent rows, or by leaving out one cluster at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number, dense_index, each_segment, per_slice, segment_sums
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.tallies.clusters import ClusterIndex, Codebook
from fourfold.tallies.extras import Segmented, times

STEP = 2.0**-13
"""Of a quantity's size: small against a formula's bends, and large against rounding."""
STENCIL = np.array([1, -1, 2, -2])
"""The multiples of a step at which a formula is tried."""
STRETCHES = 8
"""Times are cut into up to so many stretches, which are taken as clusters."""
FEWEST_STRETCHES = 5
"""A slice that spans fewer cannot show its own design effect, unless all rows span no more."""

_CLUSTER_POWER = 1.5  # a total's variance goes as its rows if they are unrelated, else their square
_FEWEST = 2.0  # degrees of freedom; the jackknife itself allows for one dominant cluster


def slope(tried: Array, step: Array) -> Array:
    """The five-point derivative, from a row of a formula's values per entry of `STENCIL`."""
    return np.asarray((8 * (tried[0] - tried[1]) - (tried[2] - tried[3])) / (12 * step))


class Clustering(NamedTuple):
    """One way in which rows are related."""

    cluster: Array
    """For each code of the tallies."""
    period: Array | None = None
    """If the clusters are stretches of time: the finer period of each code."""

    @property
    def by_time(self) -> bool:
        return self.period is not None

    @property
    def size(self) -> int:
        return int(self.cluster[-1]) + 1

    @property
    def fewest(self) -> int:
        """The clusters that a slice needs for a variance of its own."""
        return max(2, min(FEWEST_STRETCHES, self.size) * self.by_time)


Design = tuple[Clustering, ...]
"""All the ways in which rows are related. The one that gives the larger variance counts."""


def design_of(codebook: Codebook, by_id: bool, by_time: bool, overlap: float = 0.0) -> Design:
    """The ids as they are, and the times cut into equal stretches.

    Where rows reach an `overlap` into later times, a stretch is at least twice as long as that.
    """
    period, ids = np.divmod(np.arange(codebook.size), len(codebook.ids))
    by_id = by_id and not (by_time and len(codebook.ids) == 1)
    times, design = codebook.times, (Clustering(ids),) * by_id
    if not by_time or (by_id and len(times) < 2):
        return design
    span = (times[-1] - times[0]) * len(times) / max(1, len(times) - 1)
    stretches = min(
        STRETCHES, len(times), max(2, int(span / overlap / 2)) if overlap else STRETCHES
    )
    return *design, Clustering(period * stretches // len(times), period)


class DesignEffect(NamedTuple):
    """What related rows do to a test."""

    effect: Number
    """How many times larger its variance is than with independent rows."""
    freedom: Number
    """NaN where too few clusters leave no test."""


class Jackknife:
    """The delete-one-cluster jackknife, in every slice at once.

    A group is one cluster of one clustering in one slice. The entries of a tally are summed by
    group, and `variance` takes how far a value moves when each group is left out.
    """

    def __init__(
        self,
        design: Design,
        level: ConfidenceLevel,
        index: ClusterIndex,
        weight_sum: Array | None,
        slices: int,
    ) -> None:
        self.design, self._level, self._index = design, level, index
        self._shape = len(design), slices
        self._width = width = max(way.size for way in design)
        by_pair = index.totals(weight_sum)
        self._used = slice(None) if by_pair.all() else np.flatnonzero(by_pair)
        pair_slices, codes = index.slices[self._used], index.clusters[self._used]
        keys = np.concatenate(
            [
                (at * slices + pair_slices) * width + way.cluster[codes]
                for at, way in enumerate(design)
            ]
        )
        self._group: Array | None = None
        if len(design) > 1 or not (keys[1:] > keys[:-1]).all():
            keys, self._group = dense_index(keys, len(design) * slices * width)
        self.keys = keys
        """Equal for the same groups of another tally."""
        self._offsets = keys.searchsorted(np.arange(len(design) * slices + 1) * width)
        self._counts = np.diff(self._offsets)
        self.slices = self._per_group(np.arange(len(self._counts)) % slices)
        """The slice of each group."""
        self.sizes = self.regrouped(by_pair)

    @classmethod
    def of_rows(cls, design: Design, level: ConfidenceLevel, rows: Segmented) -> Jackknife | None:
        """None if the rows are independent, or have lost their clusters."""
        if not design or (index := rows.clusters) is None:
            return None
        return cls(design, level, index, rows.extras.weight_sum, rows.size)

    def regrouped(self, by_pair: Array) -> Array:
        """Totals per group, from those per pair of a slice and a code."""
        totals = by_pair[self._used]
        if self._group is None:
            return totals
        return np.bincount(self._group, np.tile(totals, len(self.design)))

    def totals(self, values: Array) -> Array:
        """Per group, the sum of a value of each entry."""
        return self.regrouped(self._index.totals(values))

    @property
    def groups(self) -> Array:
        """The group of each entry, with a row per clustering."""
        table = np.zeros((len(self.design), len(self._index.slices)), np.intp)
        groups = np.arange(len(self.keys)) if self._group is None else self._group
        table[:, self._used] = groups.reshape(len(table), -1)
        return table if self._index.pair is None else table.take(self._index.pair, 1)

    def _per_group(self, values: Array) -> Array:
        return values.repeat(self._counts, -1)

    def sums(self, values: Array) -> Array:
        """The sum of a value per group, with an axis for clusterings before that of slices."""
        return segment_sums(values, self._offsets).reshape(*values.shape[:-1], *self._shape)

    @lazy
    def clusters(self) -> Array:
        """How many each clustering has in each slice; NaN where they are too few."""
        counts = self._counts.reshape(self._shape)
        return np.where(counts >= [[way.fewest] for way in self.design], counts, np.nan)

    @lazy
    def shares(self) -> Array:
        """Each group's share of its slice."""
        return np.asarray(self.sizes / self._per_group(self.sums(self.sizes).ravel()))

    @lazy
    def rest(self) -> Array:
        """The share of its slice that is left without each group; infinite if none is."""
        return np.where(self.shares < 1, 1 - self.shares, np.inf)

    @lazy
    def _freedom(self) -> Array:
        """Clusters of unequal sizes count as fewer, after Satterthwaite."""
        parts = self.shares**_CLUSTER_POWER
        effective = self.sums(parts) ** 2 / self.sums(parts * parts)
        return np.asarray(np.minimum(self.clusters - 1, np.maximum(_FEWEST, effective)))

    @property
    def freedom(self) -> Number:
        """The fewest degrees of freedom that any clustering has."""
        return per_slice(np.fmin.reduce(self._freedom))

    @lazy
    def _factors(self) -> tuple[Array, Array]:
        """The jackknife's own, and that which makes a normal interval equal Student's."""
        return 1 - 1 / self.clusters, (self._level.t(self._freedom) / self._level.z) ** 2

    @lazy
    def _expected(self) -> Array:
        """Weights on squared shifts that give the total to expect of clusters of these sizes.

        A huge cluster that happens to be calm hides most of the noise. So a square is fitted as
        a·size + b·size², where the many small clusters have as much say as the few large ones.
        """
        filled = self._counts > 0
        largest = np.maximum.reduceat(self.sizes, self._offsets[:-1][filled])
        sizes = self.sizes / largest.repeat(self._counts[filled])
        inverse = 1 / sizes
        harmonic = self.sums(inverse).ravel()
        apart = sizes - self._per_group(self._counts / harmonic)
        trend = self.sums(sizes * apart) / (self.sums(inverse * apart**2) + 1e-9)
        level = self._per_group(self.sums(sizes).ravel() / harmonic)
        return np.asarray(inverse**2 * (level + self._per_group(trend.ravel()) * apart))

    def _centred(self, shifts: Array) -> Array:
        shifts = np.where(np.isnan(shifts), 0, shifts) if np.isnan(shifts.sum()) else shifts
        means = segment_sums(shifts, self._offsets) / self._counts
        return np.asarray(shifts - self._per_group(means))

    def variance(self, shifts: Array, bounded: bool = True) -> Number:
        """Of a value in each slice, enlarged until a normal interval equals Student's.

        Where a row's influence is `bounded`, other clusters also show what a large one could do.
        """
        squares, (shrink, enlarge) = np.square(self._centred(shifts)), self._factors
        variance = self.sums(squares) * enlarge
        if bounded:
            variance = np.maximum(variance, self.sums(squares * self._expected))
        return per_slice(np.fmax.reduce(variance * shrink, -2))

    def covariances(self, shifts: Array) -> list[Array]:
        """The same for several values, each with a row of shifts: a matrix per clustering."""
        centred, (shrink, enlarge) = self._centred(shifts), self._factors
        products = each_segment(
            lambda groups: np.vecdot(centred[:, None, groups], centred[:, groups]), self._offsets
        )
        matrices = np.stack(products, -1).reshape(len(shifts), len(shifts), *self._shape)
        return list(np.moveaxis(matrices * (shrink * enlarge), 2, 0))

    def shifts(self, weighted: Array) -> Array:
        """From each entry's influence times its weight. A large cluster counts for more."""
        return np.asarray(self.totals(weighted) / self.rest)


def row_variance(influence: Array, rows: Segmented, jackknife: Jackknife | None) -> Number:
    """Of a value in each slice, given how much one unit of each row's weight moves it."""
    if jackknife:
        return jackknife.variance(jackknife.shifts(times(influence, rows.extras.weight_sum)))
    weighted = times(influence, rows.extras.weight_square_sum)
    if rows.size == 1:
        return float(np.einsum("i,i", weighted, influence))
    return segment_sums(weighted * influence, rows.offsets)


def total_variance(
    excess: Array, weight_sum: Array, design: Design, level: ConfidenceLevel
) -> float:
    """Of a total over all rows, from each code's weight and its excess over its share of it."""
    jackknife = Jackknife(
        design, level, ClusterIndex.of(None, np.arange(len(weight_sum))), weight_sum, 1
    )
    return float(jackknife.variance(jackknife.shifts(excess)))


def allowing_for_sample(variance: Number, sampled: int, support: Number) -> Number:
    """The most that a variance can be, given what some `sampled` rows say of it.

    Each row that moves the value adds about `unit`, so this is a limit on a Poisson count.
    """
    unit = 1 / (sampled * support)
    return variance + 2 * (variance * unit) ** 0.5 + 3 * unit
