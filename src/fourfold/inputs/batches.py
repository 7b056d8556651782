"""Which column plays which part, and the columns of one batch as they are read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, join
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_sparse
from fourfold.columns.row_checks import missing_rows
from fourfold.columns.usual_names import kind_of
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import TRUTH, Given, Origin, Part, Role, moved
from fourfold.tallies.setup import CostMatrix, Layout, Options

DECISIVE = 128
"""Rows of a sample, which settle a `Doubt`."""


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
    backtest: Callable[[Loaded], Loaded] | None = field(default=None, compare=False)
    """If the task is forecasting: adds the derived columns to a batch."""
    renumbered: bool = False
    """Whether the truth was guessed to be a column that gives its classes other numbers."""
    finds_clusters: bool = True
    dates: str | None = None
    """The column that gives the times if the task proves to be a regression."""
    class_axis: int | None = None
    case_id: str | None = None
    """The column that names a row in a list of mistakes."""
    notes: tuple[str, ...] = ()
    crossed: tuple[tuple[str, ...], ...] = ()
    """These two are as in `Layout`."""

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(r.owner for r in self.given if r.part in ("pred", "score")))

    @property
    def truth_may_be_answer(self) -> bool:
        """Whether the truth is only guessed to be `label`, as some tools call their answers."""
        truth = self.given.get(TRUTH)
        return bool(truth and truth.guessed and kind_of(truth.name) == "either")


class Stream(NamedTuple):
    """What an evaluator's earlier batches have settled."""

    layout: Layout | None = None
    items: int = 0


@dataclass(frozen=True)
class Context:
    """What a batch's shapes mean depends on the task, and on how earlier batches were read."""

    roles: Roles
    options: Options
    earlier: Layout | None
    first_item: int
    """How many items came before this batch."""

    def name(self, role: Role) -> str:
        return self.roles.given[role].name


class Doubt(NamedTuple):
    """A refusal that stands once a sample proves it. Samples of one doubt lie end to end."""

    is_proven: Callable[[Array], bool]
    refusal: str
    width: int
    """The sample's columns. With `axis`, it keeps samples of unlike shapes under separate keys."""
    axis: int = -1


class Shaping(NamedTuple):
    """What a batch's shapes add to the roles. All but `given` and `doubts` are as in `Layout`."""

    given: Mapping[Role, Given] = {}
    notes: tuple[str, ...] = ()
    masks: bool = False
    class_axis: int | None = None
    one_hot: bool = False
    season: int | None = None
    doubts: Mapping[Doubt, Array] = {}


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
    dropped: int = 0
    origin: Origin | None = None
    """If mistakes are to be listed."""

    @property
    def values(self) -> int:
        """How much it holds."""
        return sum(c.codes.size if isinstance(c, Coded) else c.size for c in self.columns.values())

    def only(self, rows: Array) -> Loaded:
        """The rows at some positions, which messages still name as before."""
        return self._replace(
            columns=moved(self.columns, lambda column: column[rows]),
            rows=len(rows),
            where=lambda row: self.where(int(rows[row])),
            origin=self.origin and self.origin._replace(positions=self.origin.positions[rows]),
        )

    def complete(self, *parts: Part) -> Loaded:
        """Without the rows that lack a value in one of these parts. Labels must be tidy."""
        gaps = (missing_rows(c) for role, c in self.columns.items() if role.part in parts)
        lost = [marks for marks in gaps if marks is not None]
        return self.only(np.flatnonzero(~np.any(lost, axis=0))) if lost else self

    @staticmethod
    def join(parts: Sequence[Loaded]) -> Loaded:
        first = parts[0]
        return Loaded(
            {role: _joined([part.columns[role] for part in parts]) for role in first.columns},
            sum(part.rows for part in parts),
            shaping=first.shaping,
            items=sum(part.items for part in parts),
            ignored=sum(part.ignored for part in parts),
            dropped=sum(part.dropped for part in parts),
            origin=first.origin and Origin.join([part.origin for part in parts if part.origin]),
        )


def _joined(parts: Sequence[Any]) -> Column:
    if isinstance(parts[0], Coded):
        return join(parts)
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        stacked: Column = vstack([csr_array(part) for part in parts], "csr")
        return stacked
    return np.concatenate(parts)
