"""Sums: in each slice, the moments and extremes of a few values that each row gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.moments import Described, Moments, Term, describe
from fourfold.kernels.segments import Mask, Number, maximum, per_slice, rows_in, slice_codes
from fourfold.tallies.clusters import ClusterIndex
from fourfold.tallies.extras import Recoding, Segmented

POWERS = ("offset", "offset2", "offset3")
"""Powers of the truth's distance from an anchor, which merging keeps at the truth's mean."""
FIRST = "first "
"""Marks the first model's values in the sums of a later one."""


class ClusterSums(NamedTuple):
    """Totals for each pair of a slice and a cluster that holds rows, listed slice by slice."""

    slices: Array
    clusters: Array
    weight_sum: Array
    totals: Array
    """A row for each value, weighted."""

    @classmethod
    def summed(
        cls, slices: Array, clusters: Array, weight_sum: Array, totals: Array
    ) -> ClusterSums:
        """From entries in any order, of which several may be of one pair."""
        index = ClusterIndex.of(slices, clusters)
        sums = np.array([index.totals(row) for row in totals])
        return cls(index.slices, index.clusters, index.totals(weight_sum), sums)


@dataclass(frozen=True)
class Sums:
    """Moments of named per-row values. The last axis of every array runs over slices."""

    names: Sequence[str]
    described: Described
    anchor: Array
    clusters: ClusterSums | None

    @classmethod
    def build(
        cls,
        terms: Sequence[Term],
        truth: Array,
        rows: Segmented,
        compiled: bool,
        anchor: Number = 0.0,
    ) -> Sums:
        def weights(part: slice) -> tuple[Array | None, Array | None]:
            extras = rows.extras(part)
            return extras.weight_sum, None if extras.weight is None else extras.weight_square_sum

        index, clusters = rows.clusters, None
        pair = None if index is None else index.pair
        described, totals = describe(terms, truth, rows.offsets, weights, pair, compiled)
        if index is not None and totals is not None:
            clusters = ClusterSums(*index[:2], index.totals(rows.extras.weight_sum), totals)
            if not clusters.weight_sum.all():
                clusters = ClusterSums(*(part[..., clusters.weight_sum > 0] for part in clusters))
        names = tuple(term.name for term in terms)
        return cls(names, described, np.full(rows.size, anchor), clusters)

    @classmethod
    def merge(cls, parts: Sequence[Sums], recodings: Sequence[Recoding]) -> Sums:
        """Only the values that every part holds are kept."""
        if any(part.names != parts[0].names for part in parts):
            shared = [name for name in parts[0].names if all(name in p.names for p in parts)]
            parts = [part._picked(shared, shared) for part in parts]
        slices = np.concatenate([recoding.slices for recoding in recodings])
        anchors = np.concatenate([part.anchor for part in parts])
        weight_sum = np.concatenate([part.described.by_weight.weight_sum for part in parts])
        anchor = anchors[np.unique(slices, return_index=True)[1]]
        anchor += np.bincount(slices, weight_sum * (anchors - anchor[slices])) / np.bincount(
            slices, weight_sum
        )
        parts = [p._anchored(anchor[to.slices]) for p, to in zip(parts, recodings, strict=True)]
        entries = [
            (to.slices[sums.slices], to.of_clusters(sums.clusters), sums.weight_sum, sums.totals)
            for part, to in zip(parts, recodings, strict=True)
            if (sums := part.clusters)
        ]
        columns = [np.concatenate(column, -1) for column in zip(*entries, strict=True)]
        described = Described.pooled([part.described for part in parts], slices)
        return cls(
            parts[0].names, described, anchor, ClusterSums.summed(*columns) if columns else None
        )

    def taken(self, slices: Array) -> Sums:
        """Some of the slices, numbered anew."""
        if clusters := self.clusters:
            offsets = clusters.slices.searchsorted(np.arange(len(self.anchor) + 1))
            pairs, offsets = rows_in(offsets, slices)
            clusters = ClusterSums(slice_codes(offsets), *(c[..., pairs] for c in clusters[1:]))
        described = self.described.mapped(lambda array: array[..., slices])
        return Sums(self.names, described, self.anchor[slices], clusters)

    def of_first(self, names: Sequence[str]) -> Sums:
        """The first model's own sums, which a later model's contain."""
        return self._picked([FIRST + n if FIRST + n in self.names else n for n in names], names)

    def _picked(self, wanted: Sequence[str], names: Sequence[str]) -> Sums:
        at = np.array([self.names.index(name) for name in wanted])
        described = self.described.mapped(lambda array: array[np.ix_(*[at] * (array.ndim - 1))])
        clusters = self.clusters and self.clusters._replace(totals=self.clusters.totals[at])
        return Sums(tuple(names), described, self.anchor, clusters)

    def _anchored(self, anchor: Array) -> Sums:
        """The same rows, with the powers of the offset expanded binomially around other anchors.

        Of the powers, only the first keeps its extremes and cubes; nothing reads the others'.
        """
        at = [self.names.index(name) for name in POWERS if name in self.names]
        if not (at and (steps := self.anchor - anchor).any()):
            return self

        def expanded(values: Array, ones: Number, step: Array = steps) -> Array:
            powers, result = [ones, *values[at]], values.copy()
            for power, row in enumerate(at, 1):
                result[row] = sum(
                    math.comb(power, k) * step ** (power - k) * powers[k] for k in range(power + 1)
                )
            return result

        def moved(moments: Moments) -> Moments:
            products = expanded(expanded(moments.products, 0).swapaxes(0, 1), 0)
            return moments._replace(mean=expanded(moments.mean, 1), products=products)

        if clusters := self.clusters:
            totals = expanded(clusters.totals, clusters.weight_sum, steps[clusters.slices])
            clusters = clusters._replace(totals=totals)
        by_weight, by_weight_square, low, high = self.described
        described = Described(
            moved(by_weight),
            by_weight_square and moved(by_weight_square),
            expanded(low, 1),
            expanded(high, 1),
        )
        return Sums(self.names, described, anchor, clusters)


class ClassShares(NamedTuple):
    """What the baseline of a loss on probabilities needs to know of the true classes."""

    total: Callable[[Callable[[Array], Array]], Number]
    """The sum over classes of a function of their shares; of several labels, its mean."""
    binary: bool


@dataclass(slots=True)
class Means:
    """What a formula sees of `Sums`: a mean per name, and the facts that baselines need."""

    described: Described
    """Without the axis of slices, if there is only one."""
    anchor: Number
    values: Array
    """One mean per name. Variations on them add axes before that of the slices."""
    places: Mapping[str, int]
    """Where each name stands among them."""
    classes: ClassShares | None = None

    @classmethod
    def of(cls, sums: Sums, classes: ClassShares | None = None) -> Means:
        described = sums.described.mapped(cast("Callable[[Array], Array]", per_slice))
        places = {name: at for at, name in enumerate(sums.names)}
        return cls(described, per_slice(sums.anchor), described.by_weight.mean, places, classes)

    def varied(self, values: Array, places: Mapping[str, int] | None = None) -> Means:
        """With other means, or with some names standing for other ones."""
        places = {**self.places, **places} if places else self.places
        return Means(self.described, self.anchor, values, places, self.classes)

    def replaced(self, name: str, mean: Number) -> Means:
        """With one other mean."""
        values = self.values.copy()
        values[self.places[name]] = mean
        return self.varied(values)

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def __getitem__(self, name: str) -> Number:
        mean: Number = self.values[self.places[name]]
        return mean

    def lowest(self, name: str) -> Number:
        lowest: Number = self.described.low[self.places[name]]
        return lowest

    def highest(self, name: str) -> Number:
        highest: Number = self.described.high[self.places[name]]
        return highest

    def variance(self, name: str) -> Number:
        """Of one value from row to row."""
        at, moments = self.places[name], self.described.by_weight
        variance: Number = moments.products[at, at] / moments.weight_sum
        return variance

    def is_indicator(self, name: str) -> Mask:
        """Whether a value is 0 or 1 on every row: no other between them varies as much."""
        mean, low, high = self[name], self.lowest(name), self.highest(name)
        ends = ((low == 0) | (low == 1)) & ((high == 0) | (high == 1))
        return ends & (self.variance(name) >= mean * (1 - mean) * (1 - 1e-9) - 1e-15)

    @property
    def effective_n(self) -> Number:
        """How many equally weighted rows would be as informative (Kish's number)."""
        by_weight, by_weight_square = self.described[:2]
        return cast(Number, by_weight.weight_sum**2 / (by_weight_square or by_weight).weight_sum)

    def effective_among(self, name: str) -> Number:
        """The same, of the rows on which a value is 1 and not 0."""
        at, (by_weight, by_weight_square) = self.places[name], self.described[:2]
        weight_sum, weight_square_sum = (
            m.weight_sum * m.mean[at] for m in (by_weight, by_weight_square or by_weight)
        )
        return cast(Number, weight_sum**2 / maximum(weight_square_sum, 1e-300))

    @property
    def reach(self) -> Number:
        """How far the truth strays from its mean."""
        centre = self[POWERS[0]]
        return maximum(self.highest(POWERS[0]) - centre, centre - self.lowest(POWERS[0]))
