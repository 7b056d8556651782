"""Checked rows, waiting to be tallied."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourfold.api.selection import Role
from fourfold.columns.coded import Coded, join
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_sparse
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.state import Layout

TARGET = Role("target")
"""The truth as scores see it: see `Rows.truth`."""


def _joined(parts: Sequence[Any]) -> Column:
    if isinstance(parts[0], Coded):
        return join(parts)
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        return vstack([csr_array(part) for part in parts], "csr")
    return np.concatenate(parts)


@dataclass(frozen=True)
class Prepared:
    columns: Mapping[Role, Column]
    rows: int
    layout: Layout | None
    dropped: int = 0
    weightless: int = 0
    unbounded: tuple[str, ...] = ()

    @lazy
    def extras(self) -> Extras:
        parts = ("count", "weight", "cluster", "cost_fp", "cost_fn")
        return Extras(*[self.columns.get(Role(part)) for part in parts])

    @property
    def values(self) -> int:
        """How much it holds."""
        return sum(len(c) if isinstance(c, Coded) else c.size for c in self.columns.values())

    @property
    def narrow(self) -> list[Role]:
        """Its float32 scores, which a threshold and log loss treat at that precision."""
        return [r for r, c in self.columns.items() if r.part == "score" and c.itemsize == 4]

    def moved(self, move: Callable[[Array], Array], rows: int) -> Prepared:
        """With every column's rows copied, picked or rearranged alike."""
        columns = {
            role: Coded(move(c.codes), c.labels) if isinstance(c, Coded) else move(c)
            for role, c in self.columns.items()
        }
        return replace(self, columns=columns, rows=rows)

    def weighing(self) -> Prepared:
        """Without rows of no mass, which must not make a class or a threshold exist."""
        mass = self.extras.mass
        if mass is None or mass.all():
            return self
        kept = np.flatnonzero(mass)
        weightless = int(np.sum(times(mass == 0, self.extras.count)))
        if not len(kept):
            return Prepared({}, 0, None, self.dropped, weightless)
        return replace(self.moved(lambda column: column[kept], len(kept)), weightless=weightless)

    @classmethod
    def join(cls, parts: Sequence[Prepared]) -> Prepared:
        if len(parts) == 1:
            return parts[0]
        full = [part for part in parts if part.rows]
        return cls(
            {role: _joined([p.columns[role] for p in full]) for role in full[0].columns}
            if full
            else {},
            sum(part.rows for part in parts),
            next((part.layout for part in parts if part.layout), None),
            sum(part.dropped for part in parts),
            sum(part.weightless for part in parts),
            tuple({model for part in parts for model in part.unbounded}),
        )
