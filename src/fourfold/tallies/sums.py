"""Sums: the mean, spread and extremes of a few values that are computed from each row."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.moments import Moments, Term, combined, describe
from fourfold.tallies.extras import Extras

POWERS = ("offset", "offset2", "offset3")
"""Powers of the truth's distance from an anchor, which merging keeps at the truth's mean."""
FIRST = "first "
"""Marks the first model's values in the sums of a later one."""


@dataclass(frozen=True)
class Sums:
    """Moments of named per-row values."""

    names: Sequence[str]
    by_mass: Moments
    by_square: Moments | None
    """The same under squared weights, where rows have weights."""
    low: Array
    high: Array
    blocks: Array | None
    """Per block of clusters: its mass, then the weighted sum of each value."""
    anchor: float = 0.0

    @classmethod
    def build(
        cls,
        terms: Sequence[Term],
        truth: Array,
        extras: Extras,
        compiled: bool,
        anchor: float = 0.0,
    ) -> Sums:
        def of_rows(rows: slice) -> tuple[Array | None, Array | None, Array | None]:
            own = extras(rows)
            return own.mass, None if own.weight is None else own.square, own.block

        names = tuple(name for term in terms for name in term.names)
        return cls(names, *describe(terms, truth, of_rows, compiled), anchor)

    @classmethod
    def merge(cls, parts: Sequence[Sums]) -> Sums:
        first = parts[0]
        if len(parts) == 1:
            return first
        if any(part.anchor != first.anchor for part in parts):
            masses = [part.by_mass.mass for part in parts]
            shift = np.average([part.anchor - first.anchor for part in parts], weights=masses)
            parts = [part._anchored(first.anchor + float(shift)) for part in parts]
        return cls(first.names, *combined(parts), parts[0].anchor)

    def of_first(self) -> Sums:
        """The first model's own sums, which a later model's contain."""
        names = [name for name in self.names if not name.startswith(FIRST)]
        at = [self.names.index(FIRST + n if FIRST + n in self.names else n) for n in names]

        def picked(old: Moments) -> Moments:
            return Moments(old.mass, old.mean[at], old.products[at][:, at], old.cubes[at])

        blocks = None if self.blocks is None else self.blocks[[0, *(row + 1 for row in at)]]
        moments = picked(self.by_mass), self.by_square and picked(self.by_square)
        return Sums(tuple(names), *moments, self.low[at], self.high[at], blocks, self.anchor)

    def _anchored(self, anchor: float) -> Sums:
        """The same rows, with the powers of the offset re-expanded around another anchor.

        Of the powers, only the first keeps its extremes and cubes; nothing reads the others'.
        """
        step, at = self.anchor - anchor, [self.names.index(name) for name in POWERS]
        linear, constant = np.eye(len(self.names)), np.zeros(len(self.names))
        for power, row in enumerate(at, 1):
            constant[row] = step**power
            for lower in range(1, power):
                linear[row, at[lower - 1]] = math.comb(power, lower) * step ** (power - lower)

        def moved(old: Moments) -> Moments:
            mean, products = linear @ old.mean + constant, linear @ old.products @ linear.T
            return old._replace(mean=mean, products=products)

        blocks = self.blocks
        if blocks is not None:
            blocks = np.vstack([blocks[0], linear @ blocks[1:] + np.outer(constant, blocks[0])])
        by_square = self.by_square and moved(self.by_square)
        low, high = self.low + constant, self.high + constant
        return Sums(self.names, moved(self.by_mass), by_square, low, high, blocks, anchor)


@dataclass(slots=True)
class Means:
    """What a formula sees of `Sums`: a mean per name, and the facts that baselines need."""

    sums: Sums
    values: Any
    """One mean per name, or one row of variations on it."""
    places: Mapping[str, int]
    """Where each name stands among them."""
    shares: Any = None
    """The share of each class, with one row per label of a multilabel task."""
    median_miss: float = math.nan
    """The mean distance of the truth from its median."""

    @classmethod
    def of(cls, sums: Sums, **facts: Any) -> Means:
        return cls(sums, sums.by_mass.mean, {n: at for at, n in enumerate(sums.names)}, **facts)

    def varied(self, values: Any, first: bool = False) -> Means:
        """With other means; `first` selects the first model's, where the sums hold two."""
        places = self.places
        if first:
            places = {name: places.get(FIRST + name, at) for name, at in places.items()}
        return Means(self.sums, values, places, self.shares, self.median_miss)

    def __getitem__(self, name: str) -> Any:
        return self.values[self.places[name]] if name in self.places else math.nan

    def lowest(self, name: str) -> float:
        return float(self.sums.low[self.places[name]])

    def highest(self, name: str) -> float:
        return float(self.sums.high[self.places[name]])
