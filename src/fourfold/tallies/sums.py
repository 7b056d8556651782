"""Sums: the mean, spread and extremes of a few values that are computed from each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.summing import Moments, moments
from fourfold.kernels.threads import each_block
from fourfold.tallies.rows import Extras

POWERS = ("offset", "offset2", "offset3")
"""Powers of the truth's distance from an anchor, which merging keeps at the truth's mean."""
FIRST = "first "
"""Marks the first model's values in the sums of a later one."""


def _pooled(parts: Sequence[Moments]) -> Moments:
    """The moments of several sets of rows together, without ever forming raw power sums."""
    if len(parts) == 1:
        return parts[0]
    mass, means, products, cubes = map(np.array, zip(*parts, strict=True))
    total = mass.sum()
    mean = means[0] + mass @ (means - means[0]) / total
    shift = means - mean
    spread = np.einsum("pii->pi", products)
    return Moments(
        float(total),
        mean,
        products.sum(axis=0) + np.einsum("p,pi,pj->ij", mass, shift, shift),
        (cubes + 3 * shift * spread + mass[:, None] * shift**3).sum(axis=0),
    )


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
        values: Callable[[slice], Mapping[str, Array]],
        rows: int,
        extras: Extras,
        compiled: bool,
        width: int = 1,
        anchor: float = 0.0,
    ) -> Sums:
        """Tally rows whose values are made a block at a time, from inputs `width` wide."""

        def tally(part: slice) -> Sums:
            named, own = values(part), extras(part)
            table, mass = np.array(list(named.values()), np.float64), own.mass
            low, high = table.min(axis=1), table.max(axis=1)
            blocks = by_square = None
            if own.block is not None:
                weighted = table if mass is None else table * mass
                blocks = np.array([np.bincount(own.block, w, BLOCKS) for w in (mass, *weighted)])
            if own.weight is not None:
                by_square = moments(table.copy(), own.square, compiled)
            by_mass = moments(table, mass, compiled)
            return cls(tuple(named), by_mass, by_square, low, high, blocks, anchor)

        return cls.merge(each_block(tally, rows, width))

    @classmethod
    def merge(cls, parts: Sequence[Sums]) -> Sums:
        first = parts[0]
        if len(parts) == 1:
            return first
        if any(part.anchor != first.anchor for part in parts):
            masses = [part.by_mass.mass for part in parts]
            shift = np.average([part.anchor - first.anchor for part in parts], weights=masses)
            parts = [part._anchored(first.anchor + float(shift)) for part in parts]
        return replace(
            parts[0],
            by_mass=_pooled([part.by_mass for part in parts]),
            by_square=first.by_square and _pooled([p.by_square for p in parts if p.by_square]),
            low=np.min([part.low for part in parts], axis=0),
            high=np.max([part.high for part in parts], axis=0),
            blocks=None if first.blocks is None else np.array([p.blocks for p in parts]).sum(0),
        )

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


@dataclass(frozen=True)
class Means:
    """What a formula sees of `Sums`: a mean per name, and the facts that baselines need."""

    sums: Sums
    values: Array
    """One mean per name, or one row of variations on it."""
    prefix: str = ""
    """Selects another model's values, where the sums hold those of two."""
    shares: Any = None
    """The share of each class, with one row per label of a multilabel task."""
    median_miss: float = math.nan
    """The mean distance of the truth from its median."""

    def index(self, name: str) -> int:
        names = self.sums.names
        return names.index(self.prefix + name if self.prefix + name in names else name)

    def __getitem__(self, name: str) -> Any:
        if name not in self.sums.names:
            return math.nan
        return self.values[self.index(name)]

    def lowest(self, name: str) -> float:
        return float(self.sums.low[self.index(name)])

    def highest(self, name: str) -> float:
        return float(self.sums.high[self.index(name)])
