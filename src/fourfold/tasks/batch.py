"""One batch's columns by the part that each plays: as they are offered, and once checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label, join
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_sparse
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.state import Layout, ModelColumns, Options

Part = Literal[
    "truth", "target", "pred", "score", "by", "weight", "count", "cluster", "cost_fp", "cost_fn"
]
_EXTRAS: tuple[Part, ...] = ("count", "weight", "cluster", "cost_fp", "cost_fn")


class Role(NamedTuple):
    part: Part
    owner: str = ""
    """The model, or the slicing column."""


TRUTH = Role("truth")
TARGET = Role("target")
"""The truth as scores see it: see `ScoredRows.truth`."""


class Given(NamedTuple):
    """One argument: columns of the data, or the caller's own array."""

    name: str
    columns: tuple[str, ...] = ()
    value: Any = None
    headings: tuple[Label, ...] | None = None
    """For a matrix whose columns have names: what each is called."""


class Offered(NamedTuple):
    """Columns that are read and of one length, for a task to check."""

    given: Mapping[Role, Given]
    columns: Mapping[Role, Column]
    options: Options
    earlier: Layout | None
    """Of the batches that came before."""

    def playing(self, *parts: Part) -> list[Role]:
        return [role for role in self.columns if role.part in parts]


class Outputs(NamedTuple):
    """The truth and the models' columns, as a task has checked them."""

    columns: dict[Role, Column]
    classes: Sequence[Label] = ()
    named: bool = False
    """These two are as in `Layout`."""
    unbounded: tuple[str, ...] = ()


def by_name(given: Mapping[Role, Given], values: Mapping[Role, Any]) -> dict[str, Any]:
    """Keyed for messages, by role where two arguments share a name."""
    named = {given[role].name: value for role, value in values.items()}
    if len(named) == len(values):
        return named
    return {" ".join(filter(None, role)): value for role, value in values.items()}


def _joined(parts: Sequence[Any]) -> Column:
    if isinstance(parts[0], Coded):
        return join(parts)
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        return vstack([csr_array(part) for part in parts], "csr")
    return np.concatenate(parts)


@dataclass(frozen=True)
class Checked:
    """Rows that are ready to be tallied."""

    columns: Mapping[Role, Column]
    rows: int
    layout: Layout | None
    dropped: int = 0
    weightless: int = 0
    unbounded: tuple[str, ...] = ()
    compiled: bool = False
    """Whether these rows, or those that they were cut from, are worth a compiled loop."""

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

    @property
    def counted(self) -> int:
        """How many rows these stand for."""
        return self.rows if self.extras.count is None else int(self.extras.count.sum())

    @property
    def values(self) -> int:
        """How much it holds."""
        return sum(len(c) if isinstance(c, Coded) else c.size for c in self.columns.values())

    @property
    def narrow(self) -> list[Role]:
        """Its float32 scores, which a threshold and log loss treat at that precision."""
        return [r for r in self.columns if r.part == "score" and self.numbers(r).itemsize == 4]

    def moved(self, move: Callable[[Array], Array], rows: int) -> Checked:
        """With every column's rows copied, picked or rearranged alike."""
        columns = {
            role: replace(c, codes=move(c.codes)) if isinstance(c, Coded) else move(c)
            for role, c in self.columns.items()
        }
        return replace(self, columns=columns, rows=rows)

    def between(self, start: int, stop: int) -> Checked:
        return self.moved(lambda column: column[start:stop], stop - start)

    def weighing(self) -> Checked:
        """Without rows of no mass, which must not make a class or a threshold exist."""
        mass = self.extras.mass
        if mass is None or mass.all():
            return self
        kept = np.flatnonzero(mass)
        weightless = int(np.sum(times(mass == 0, self.extras.count)))
        if not len(kept):
            return Checked({}, 0, None, self.dropped, weightless)
        return replace(self.moved(lambda column: column[kept], len(kept)), weightless=weightless)

    @classmethod
    def join(cls, parts: Sequence[Checked]) -> Checked:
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
