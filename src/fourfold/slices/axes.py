"""A column as a search sees it: a few bins, and the runs of them that make a condition."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fourfold.columns.classes import coded
from fourfold.columns.coded import Label
from fourfold.columns.containers import Column
from fourfold.columns.label_codes import positions
from fourfold.columns.periods import periods
from fourfold.kernels.arrays import Array
from fourfold.kernels.binning import bin_of
from fourfold.kernels.lazy import lazy
from fourfold.tallies.slice_key import Condition, Cut, numbers_in, span

MOST_PAIRED = 16
"""The values of a column that pairs are made of."""


@dataclass(frozen=True)
class Axis:
    """After its `values` comes a bin for a missing one, and then one for all others."""

    cut: Cut
    values: tuple[Label, ...]
    ordered: bool

    @property
    def size(self) -> int:
        return len(self.values) + 1 + (not self.cut.edges)

    @property
    def can_pair(self) -> bool:
        return len(self.values) <= MOST_PAIRED

    def codes(self, column: Column) -> Array:
        if self.cut.edges:
            return bin_of(numbers_in(column), self.cut.edges)
        labels = coded(column)
        labels = periods(labels, self.cut.period) if self.cut.period else labels
        return positions(labels, [*self.values, None]).astype(np.uint8, copy=False)

    @lazy
    def _runs(self) -> list[tuple[int, int]]:
        """Single bins; then, in an order, those that reach either end, and the rest."""
        size = len(self.values)
        wide = [(a, b) for a, b in combinations(range(size + 1), 2) if 1 < b - a < size]
        wide.sort(key=lambda run: run[0] > 0 and run[1] < size)
        return [*((at, at + 1) for at in range(size + 1)), *(wide if self.ordered else ())]

    @lazy
    def simple(self) -> int:
        """How many of the runs, from the first, may be half of a pair."""
        return sum(b - a == 1 or a == 0 or b == len(self.values) for a, b in self._runs)

    @lazy
    def masks(self) -> Array:
        """Per run, the bins that it holds."""
        starts, stops = np.array(self._runs).T[..., None]
        return np.asarray((starts <= np.arange(self.size)) & (np.arange(self.size) < stops))

    def condition(self, run: int) -> Condition:
        (start, stop), values = self._runs[run], (*self.values, None)
        if stop - start == 1:
            value = values[start]
            return Condition(
                self.cut.column, value if isinstance(value, int | float | None) else str(value)
            )
        if edges := self.cut.edges:
            return Condition(self.cut.column, span((None, *edges)[start], (*edges, None)[stop - 1]))
        return Condition(self.cut.column, f"{values[start]!s} through {values[stop - 1]!s}")
