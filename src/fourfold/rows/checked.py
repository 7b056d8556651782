"""Rows that have passed every check, ready to be tallied."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.rows.batch import Part, Role, moved
from fourfold.tallies.extras import Extras, Segmented, times
from fourfold.tallies.setup import Layout, ModelColumns

_EXTRAS: tuple[Part, ...] = ("count", "weight", "cluster", "cost_fp", "cost_fn")


@dataclass(frozen=True)
class Checked:
    """Rows that are ready to be tallied."""

    columns: Mapping[Role, Column]
    rows: int
    layout: Layout | None
    dropped: int = 0
    weightless: int = 0
    ignored: int = 0
    items: int = 0
    blanks: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    unbounded: tuple[str, ...] = ()
    compiled: bool = False
    """Whether these rows, or those that they were cut from, are worth a compiled loop."""
    offsets: Array | None = None
    """If they are listed slice by slice."""

    @lazy
    def extras(self) -> Extras:
        return Extras(*[self.optional(Role(part)) for part in _EXTRAS])

    def optional(self, role: Role) -> Array | None:
        column = self.columns.get(role)
        assert not isinstance(column, Coded)
        return column

    def numbers(self, role: Role) -> Array:
        column = self.columns[role]
        assert not isinstance(column, Coded)
        return column

    def labels(self, role: Role) -> Coded:
        column = self.columns[role]
        assert isinstance(column, Coded)
        return column

    def per_model(self, part: Part) -> list[Array | None]:
        """Each model's numbers in one part, where it has them."""
        return [self.optional(Role(part, model.name)) for model in self.models]

    @property
    def models(self) -> Sequence[ModelColumns]:
        return self.layout.models if self.layout else ()

    @lazy
    def segmented(self) -> Segmented:
        if self.offsets is None:
            return Segmented.whole(self.extras, self.rows)
        return Segmented(self.extras, self.offsets)

    def moved(self, move: Callable[[Array], Array], rows: int) -> Checked:
        """With every column's rows copied, picked or rearranged alike."""
        return replace(self, columns=moved(self.columns, move), rows=rows)

    def weighing(self, groups: Role | None = None) -> Checked:
        """Without rows of no weight, which must not make a class or a threshold exist.

        Where `groups` are the units, it is those that are counted.
        """
        weight_sum = self.extras.weight_sum
        if weight_sum is None or weight_sum.all():
            return self
        kept = np.flatnonzero(weight_sum)
        units = np.unique(self.numbers(groups), return_index=True)[1] if groups else slice(None)
        weightless = int(np.sum(times(weight_sum == 0, self.extras.count)[units]))
        if not len(kept):
            return replace(self, columns={}, rows=0, layout=None, weightless=weightless)
        return replace(self.moved(lambda column: column[kept], len(kept)), weightless=weightless)
