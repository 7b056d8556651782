"""The columns of one batch as they are read, before any check."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, join
from fourfold.columns.containers import Column
from fourfold.columns.devices import is_tensor
from fourfold.columns.indicators import is_sparse
from fourfold.columns.row_checks import gaps
from fourfold.facts import Fact
from fourfold.kernels.arrays import Array, kind, to_host
from fourfold.kernels.summing import extent
from fourfold.rows.batch import Given, Origin, Part, Role, moved
from fourfold.tallies.setup import CostMatrix


class Shaping(NamedTuple):
    """What a batch's own shapes add to the roles."""

    given: Mapping[Role, Given] = {}
    notes: tuple[Fact, ...] = ()
    masks: bool = False


@dataclass(frozen=True)
class Roles:
    """Which column plays which part."""

    given: Mapping[Role, Given]
    cost: CostMatrix | Mapping[str, float | None] | None = None
    """None stands for a column."""
    available: Sequence[str] = ()
    """All of the data's columns."""
    spare: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each guessed model, the columns that may be its class scores, by their own names."""
    unused: tuple[str, ...] = ()
    """Columns with usual names that play no part."""
    forecasts: bool = False
    """Whether the layout is that of a forecasting tool."""
    finds_clusters: bool = True
    class_axis: int | None = None
    case_id: str | None = None
    """The column that names a row in a list of mistakes."""
    notes: tuple[Fact, ...] = ()
    masks: bool = False
    crossed: tuple[tuple[str, ...], ...] = ()
    """As in `Layout`."""

    def shaped(self, shaping: Shaping) -> Roles:
        if not (shaping.given or shaping.notes):
            return self
        given, notes = {**self.given, **shaping.given}, (*shaping.notes, *self.notes)
        return replace(self, given=given, notes=notes, masks=shaping.masks)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(r.owner for r in self.given if r.part in ("pred", "score")))


def copied(values: Array) -> Array:
    """Logits on a device need no copy, as only what is worked out from them is kept."""
    return values if is_tensor(values) else values.copy()


class Loaded(NamedTuple):
    """Columns of one length, read but not yet checked. Only class logits can be on a device."""

    columns: Mapping[Role, Column]
    rows: int
    where: Callable[[int], str] = "row {:,}".format
    shaping: Shaping = Shaping()
    items: int = 0
    """Along the first axis, if the rows lay along several."""
    item: Array | None = None
    """Then, the one that each row lay in, before any row was left out."""
    ignored: int = 0
    files: Array | None = None
    """A number for the file of each row, if there are several."""
    origin: Origin | None = None
    """If mistakes are to be listed. Its positions are those of `ROW`."""

    @property
    def values(self) -> int:
        """How much it holds."""
        return sum(c.codes.size if isinstance(c, Coded) else c.size for c in self.columns.values())

    def copy(self) -> Loaded:
        return Loaded(
            moved(self.columns, copied), self.rows, items=self.items, ignored=self.ignored
        )

    def only(self, rows: Array) -> Loaded:
        """The rows at some positions, which messages still name as before."""
        picked = moved(self.columns, lambda column: column[rows])
        return self._replace(
            columns=picked,
            rows=len(rows),
            where=lambda row: self.where(int(rows[row])),
            files=None if self.files is None else self.files[rows],
        )

    def complete(self, *parts: Part) -> Loaded:
        """Without the rows that lack a value in one of these parts. Labels must be tidy."""
        found = (missing_rows(c) for role, c in self.columns.items() if role.part in parts)
        lost = [marks for marks in found if marks is not None]
        return self.only(np.flatnonzero(~np.any(lost, axis=0))) if lost else self

    @staticmethod
    def join(parts: Sequence[Loaded]) -> Loaded:
        columns = {role: _joined([p.columns[role] for p in parts]) for role in parts[0].columns}
        items, ignored = sum(p.items for p in parts), sum(p.ignored for p in parts)
        return Loaded(columns, sum(part.rows for part in parts), items=items, ignored=ignored)


def missing_rows(column: Column) -> Array | None:
    """Per row, whether a value is missing; None where none is."""
    if isinstance(column, Coded):
        return gaps(column)
    floats = not is_sparse(column) and kind(column) == "f" and 0 not in column.shape
    return gaps(to_host(column)) if floats and math.isnan(extent(column)[0]) else None


def _joined(parts: Sequence[Any]) -> Column:
    if isinstance(parts[0], Coded):
        return join(parts)
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        stacked: Column = vstack([csr_array(part) for part in parts], "csr")
        return stacked
    return np.concatenate(parts)
