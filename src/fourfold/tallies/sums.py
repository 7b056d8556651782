"""Sums: the mean, spread and extremes of a few values that are computed from each row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.moments import Moments, Term, combined, describe
from fourfold.tallies.extras import Extras
from fourfold.tallies.parts import Dealt, describe_parts

POWERS = ("offset", "offset2", "offset3")
"""Powers of the truth's distance from an anchor, which merging keeps at the truth's mean."""
FIRST = "first "
"""Marks the first model's values in the sums of a later one."""
_NO_CLASSES = np.zeros((0, 0))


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

        names = tuple(term.name for term in terms)
        if isinstance(extras, Dealt):
            return cls(names, *describe_parts(terms, truth, extras), anchor)
        return cls(names, *describe(terms, truth, of_rows, compiled), anchor)

    @classmethod
    def merge(cls, parts: Sequence[Sums]) -> Sums:
        """Only the values that every part holds are kept."""
        if len(parts) == 1:
            return parts[0]
        if any(part.names != parts[0].names for part in parts):
            shared = [name for name in parts[0].names if all(name in p.names for p in parts)]
            parts = [part._picked(shared, shared) for part in parts]
        first = parts[0]
        if any(part.anchor != first.anchor for part in parts):
            masses = [part.by_mass.mass for part in parts]
            shift = np.average([part.anchor - first.anchor for part in parts], weights=masses)
            parts = [part._anchored(first.anchor + float(shift)) for part in parts]
        return cls(first.names, *combined(parts), parts[0].anchor)

    def apart(self) -> list[Sums]:
        """Of rows that were dealt into parts: those of each."""

        def each(moments: Moments) -> Iterator[Moments]:
            return map(Moments, np.asarray(moments.mass).tolist(), *moments[1:])

        squares = each(self.by_square) if self.by_square else repeat(None)
        own = zip(each(self.by_mass), squares, self.low, self.high, strict=False)
        return [Sums(self.names, *part, None, self.anchor) for part in own]

    def of_first(self, names: Sequence[str]) -> Sums:
        """The first model's own sums, which a later model's contain."""
        return self._picked([FIRST + n if FIRST + n in self.names else n for n in names], names)

    def _picked(self, wanted: Sequence[str], names: Sequence[str]) -> Sums:
        at = [self.names.index(name) for name in wanted]

        def picked(old: Moments) -> Moments:
            return Moments(old.mass, old.mean[at], old.products[at][:, at], old.cubes[at])

        blocks = None if self.blocks is None else self.blocks[[0, *(row + 1 for row in at)]]
        moments = picked(self.by_mass), self.by_square and picked(self.by_square)
        return Sums(tuple(names), *moments, self.low[at], self.high[at], blocks, self.anchor)

    def _anchored(self, anchor: float) -> Sums:
        """The same rows, with the powers of the offset re-expanded around another anchor.

        Of the powers, only the first keeps its extremes and cubes; nothing reads the others'.
        """
        step = self.anchor - anchor
        at = [self.names.index(name) for name in POWERS if name in self.names]
        if not at:
            return replace(self, anchor=anchor)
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
    values: Array
    """One mean per name, or one row of variations on it."""
    places: Mapping[str, int]
    """Where each name stands among them."""
    shares: Array
    """The share of each class, with one row per label of a multilabel task."""

    @classmethod
    def of(cls, sums: Sums, shares: Array = _NO_CLASSES) -> Means:
        return cls(sums, sums.by_mass.mean, {n: at for at, n in enumerate(sums.names)}, shares)

    def varied(self, values: Array, first: bool = False) -> Means:
        """With other means; `first` selects the first model's, where the sums hold two."""
        places = self.places
        if first:
            places = {name: places.get(FIRST + name, at) for name, at in places.items()}
        return Means(self.sums, values, places, self.shares)

    def replaced(self, name: str, mean: float) -> Means:
        """With one other mean."""
        values = self.values.copy()
        values[self.places[name]] = mean
        return self.varied(values)

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def __getitem__(self, name: str) -> float:
        """A formula must treat it as NumPy would, since variations make it an array."""
        mean: float = self.values[self.places[name]]
        return mean

    def lowest(self, name: str) -> float:
        return float(self.sums.low[self.places[name]])

    def highest(self, name: str) -> float:
        return float(self.sums.high[self.places[name]])

    def is_indicator(self, name: str) -> bool:
        """Whether a value is 0 or 1 on every row: no other between them varies as much."""
        at, moments, mean = self.places[name], self.sums.by_mass, self[name]
        ends = {self.lowest(name), self.highest(name)} <= {0, 1}
        spread = moments.products[at, at] / moments.mass
        return ends and bool(spread >= mean * (1 - mean) * (1 - 1e-9) - 1e-15)

    @property
    def rows(self) -> float:
        """How many equally weighted rows would be as informative."""
        sums = self.sums
        return float(sums.by_mass.mass**2 / (sums.by_square or sums.by_mass).mass)

    @property
    def reach(self) -> float:
        """How far the truth strays from its mean."""
        centre = float(self[POWERS[0]])
        return max(self.highest(POWERS[0]) - centre, centre - self.lowest(POWERS[0]))
