"""Each part of the rows against like rows outside it, for all parts at once.

Rows are alike if they share a stratum, such as a true class or a band of scores. Everything
here is arithmetic on sums per part and stratum, so an entry may be a row or any number of equal
ones.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fourfold.findings import FEW_CLUSTERS
from fourfold.formulas.declaration import safe_divide
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import dense_index, segment_sums
from fourfold.stats.distributions import normal_quantile, skewed_tail, upper_tail
from fourfold.stats.setting import Setting
from fourfold.stats.variance import DesignEffect, Jackknife
from fourfold.tallies.cells import Cells
from fourfold.tallies.clusters import ClusterIndex
from fourfold.tallies.extras import Segmented, times

_MOST_STRETCHES = 32


def others(sums: Array) -> Array:
    """Per part, the total of all other parts, where rounding leaves no crumb of its own."""
    total = sums.sum(axis=0)
    rest: Array = total - sums
    rest[abs(rest) <= 1e-12 * abs(total)] = 0
    return rest


class Membership(NamedTuple):
    """The clusters of some entries, or of the rows that make them up."""

    setting: Setting
    codes: Array
    weight_sum: Array | None
    entry: Array | None = None
    """That of each row; None if the entries themselves have the codes."""

    @classmethod
    def of(
        cls,
        setting: Setting,
        codes: Array | None,
        weight_sum: Array | None,
        entry: Array | None = None,
    ) -> Membership | None:
        return (
            cls(setting, codes, weight_sum, entry) if setting.design and codes is not None else None
        )


@dataclass(frozen=True)
class Parts:
    """Entries that are dealt into parts, each to one."""

    size: int
    part: Array
    weight_sum: Array | None = None
    count: Array | None = None
    weight_square_sum: Array | None = None
    """Per entry: its weight, rows and squared weights. None is 1 on every entry."""
    members: Membership | None = None
    offsets: Array | None = None
    """If the entries are listed part by part, which makes sums quicker."""

    @classmethod
    def of_rows(cls, rows: Segmented, setting: Setting) -> Parts:
        extras, weight_sum = rows.extras, rows.extras.weight_sum
        weight_square_sum = weight_sum if extras.weight is None else extras.weight_square_sum
        count = weight_sum if extras.weight is None else extras.count
        assert rows.slices is not None
        members = Membership.of(setting, extras.cluster, weight_sum)
        return cls(
            rows.size, rows.slices, weight_sum, count, weight_square_sum, members, rows.offsets
        )

    @classmethod
    def of_cells(cls, cells: Cells, setting: Setting) -> Parts:
        members, offsets = Membership.of(setting, cells.clusters, cells.weight_sum), cells.offsets
        return cls(
            len(offsets) - 1,
            cells.slices,
            cells.weight_sum,
            cells.count,
            cells.weight_square_sum,
            members,
            offsets,
        )

    @property
    def weighted(self) -> bool:
        return self.weight_square_sum is not self.weight_sum

    @lazy
    def cube(self) -> Array | None:
        """Cubed weights: exact for equal ones, and as log-normal ones would give otherwise."""
        if self.weight_sum is None or self.weight_square_sum is None or not self.weighted:
            return self.weight_sum
        cubes: Array = times(safe_divide(self.weight_square_sum, self.weight_sum) ** 3, self.count)
        return cubes

    def sums(self, weight: Array | None, values: Array | None = None) -> Array:
        weighted = times(weight, values)
        if self.offsets is None:
            return np.bincount(self.part, weighted, self.size).astype(float, copy=False)
        return (
            1.0 * np.diff(self.offsets)
            if weighted is None
            else segment_sums(weighted, self.offsets)
        )

    @lazy
    def total(self) -> Array:
        return self.sums(self.weight_sum)

    @lazy
    def outside(self) -> Array:
        """Per part, the share of all weight that lies outside it."""
        return safe_divide(others(self.total), self.total.sum())

    @lazy
    def effective_n(self) -> Array:
        """Per part, how many equally weighted rows would be as informative."""
        return (
            safe_divide(self.total**2, self.sums(self.weight_square_sum))
            if self.weighted
            else self.total
        )

    def mean(self, values: Array) -> Array:
        return safe_divide(self.sums(self.weight_sum, values), self.total)

    def mean_elsewhere(self, means: Array) -> Array:
        return safe_divide(others(means * self.total), others(self.total))

    @lazy
    def _jackknife(self) -> Jackknife:
        assert self.members
        setting, codes, weight_sum, entry = self.members
        index = ClusterIndex.of(self.part if entry is None else self.part[entry], codes)
        return Jackknife(setting.design, setting.level, index, weight_sum, self.size)

    def _cluster_totals(self, values: Array) -> Array:
        assert self.members
        _, _, weight_sum, entry = self.members
        return self._jackknife.totals(times(weight_sum, values if entry is None else values[entry]))

    @lazy
    def _stretches(self) -> tuple[Array, int]:
        """The cell of each row in a table of parts by stretches of time, and that table's width.

        Stretches about as long as a part show its noise best, and give more degrees of freedom.
        """
        assert self.members
        setting, codes, _, entry = self.members
        way, part = setting.design[-1], self.part if entry is None else self.part[entry]
        assert way.period is not None
        period, periods = way.period[codes], int(way.period[-1]) + 1
        pairs = dense_index(part * periods + period, self.size * periods)[0]
        width = round(periods * np.count_nonzero(self.total) / len(pairs))
        width = max(way.size, min(width, _MOST_STRETCHES))
        return part * width + period * width // periods, width

    def _of_other_parts(self, values: Array, independent: Array) -> DesignEffect:
        """That of stretches of time in all other parts. `independent` is each one's variance."""
        assert self.members
        (_, _, weight_sum, entry), (cell, width) = self.members, self._stretches
        totals, sizes = (
            others(1.0 * np.bincount(cell, column, self.size * width).reshape(-1, width))
            for column in (
                times(weight_sum, values if entry is None else values[entry]),
                weight_sum,
            )
        )
        shares = safe_divide(sizes, sizes.sum(axis=1, keepdims=True))
        excess = totals - shares * totals.sum(axis=1, keepdims=True)
        between = safe_divide(excess**2, 1 - 1e-9 - shares).sum(axis=1)
        freedom = safe_divide(1, (shares**2).sum(axis=1)) - 1
        return DesignEffect(np.maximum(1, safe_divide(between, others(independent))), freedom)

    def design_effect(self, values: Array) -> DesignEffect | None:
        """For the mean of some values in each part, judged by how its clusters differ.

        Of two clusterings, the one that widens an interval more counts.
        """
        if self.members is None:
            return None
        jackknife, setting = self._jackknife, self.members.setting
        centred = values - self.mean(values)[self.part]
        between = jackknife.sums(
            safe_divide(self._cluster_totals(centred) ** 2, 1 - 1e-9 - jackknife.shares)
        )
        independent = self.sums(self.weight_square_sum, centred**2)
        effects, freedoms = (
            safe_divide(between, independent),
            safe_divide(1, jackknife.sums(jackknife.shares**2)) - 1,
        )
        for way, effect, freedom, clusters in zip(
            setting.design, effects, freedoms, jackknife.clusters, strict=True
        ):
            known = (freedom > 1e-6) & (independent > 0)
            effect *= known
            # A part of few clusters can look calm by luck, so it gets at least the usual effect.
            effect.clip(max(1.0, float(safe_divide(effect @ freedom, known @ freedom))), out=effect)
            effect[:] = self.outside * effect + (1 - self.outside) * self.mean_elsewhere(effect)
            if way.by_time and (thin := np.isnan(clusters)).any():
                borrowed = self._of_other_parts(values, independent)
                effect[thin], freedom[thin] = np.array(borrowed)[:, thin]
            elif setting.layout.cluster_guessed and not way.by_time:  # they cost no part its test
                freedom.clip(min(way.size, FEW_CLUSTERS) - 1, out=freedom)
        freedoms = np.where(freedoms > 1e-6, np.maximum(freedoms, 1), np.nan)
        wider = np.nan_to_num(effects * (1 + 4 / freedoms)).argmax(axis=0), np.arange(self.size)
        return DesignEffect(effects[wider], freedoms[wider])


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

    def p_value(self, clustering: DesignEffect | None) -> Array:
        """One-sided, by `skewed_tail`, with Student's t for clusters; NaN if there is none."""
        if clustering is None:
            return skewed_tail(*self)
        effect, freedom = (np.reshape(part, self.gap.shape) for part in clustering)
        p_values = skewed_tail(self.gap, self.variance * effect, self.third * effect**2)
        return np.asarray(
            upper_tail(-normal_quantile(p_values.clip(1e-300, 1 - 1e-16)), 1.0, freedom)
        )


class Strata:
    """Sums with a row per part and a column per stratum."""

    def __init__(self, parts: Parts, stratum: Array, strata: int) -> None:
        self.parts, self.stratum, self._shape = parts, stratum, (parts.size, strata)
        self.cells = replace(
            parts, size=parts.size * strata, part=parts.part * strata + stratum, offsets=None
        )
        """The same entries, with each stratum of each part as a part."""
        self.weight_sum = self.cells.total.reshape(self._shape)
        self.outside = safe_divide(others(self.weight_sum), self.weight_sum.sum(axis=0))
        """The share of each stratum that lies outside each part."""
        self.weight_square_sum = (
            self._table(parts.weight_square_sum) if parts.weighted else self.weight_sum
        )
        self._cube = self._table(parts.cube) if parts.weighted else self.weight_sum

    def _table(self, weight: Array | None, values: Array | None = None) -> Array:
        return self.cells.sums(weight, values).reshape(self._shape)

    def sums(self, values: Array) -> Array:
        return self._table(self.parts.weight_sum, values)

    def means(self, sums: Array) -> Array:
        """Per stratum, over all parts."""
        return safe_divide(sums.sum(axis=0), self.weight_sum.sum(axis=0))

    @lazy
    def matched(self) -> Array:
        """Per part, the share of what the other rows could tell that like rows do tell."""
        return safe_divide(
            (self.weight_sum * self.outside).sum(axis=1), self.parts.total * self.parts.outside
        )

    def side_by_side(self, sums: Array) -> tuple[Array, Array]:
        """A part's means, and those of like rows outside it, as far as there are such rows."""
        paired = (self.weight_sum * self.outside).sum(axis=1)
        ours, theirs = sums * self.outside, others(sums) * (1 - self.outside)
        return safe_divide(ours.sum(axis=1), paired), safe_divide(theirs.sum(axis=1), paired)

    def moments(self, centred: Array) -> tuple[Array, Array]:
        """Per stratum, the second and third moments that the noise in weighted sums depends on."""
        size, parts, squared = self._shape[1], self.parts, centred * centred
        squares = self.weight_square_sum.sum(axis=0)
        rows = safe_divide(self.weight_sum.sum(axis=0) ** 2, squares)
        second = safe_divide(
            np.bincount(self.stratum, times(parts.weight_square_sum, squared), size), squares
        )
        third = np.bincount(self.stratum, times(parts.cube, squared * centred), size)
        return second * safe_divide(rows, rows - 1 - 1e-9), safe_divide(
            third, self._cube.sum(axis=0)
        )

    def contrast(self, values: Array, sums: Array) -> tuple[Contrast, Array]:
        """If parts were drawn at random within each stratum. Also gives the centred values."""
        means = self.means(sums)
        centred = values - means[self.stratum]
        second, third = self.moments(centred)
        outside, inside = self.outside, 1 - self.outside
        contrast = Contrast(
            (sums - self.weight_sum * means) * (outside > 0),
            second
            * (outside**2 * self.weight_square_sum + inside**2 * others(self.weight_square_sum)),
            third * (outside**3 * self._cube - inside**3 * others(self._cube)),
        )
        return contrast, centred
