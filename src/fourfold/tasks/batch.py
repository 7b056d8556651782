"""One batch's columns by the part that each plays: as they are offered, and once checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label, join
from fourfold.columns.containers import Column
from fourfold.columns.devices import is_tensor
from fourfold.columns.indicators import is_sparse
from fourfold.columns.row_checks import gaps
from fourfold.facts import Fact
from fourfold.kernels.arrays import Array, kind, to_host
from fourfold.kernels.lazy import lazy
from fourfold.kernels.summing import extent
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.setup import CostMatrix, Layout, ModelColumns, Options
from fourfold.tallies.slice_key import Cut
from fourfold.tasks.mistakes import Origin

Part = Literal[
    "truth",
    "target",
    "pred",
    "score",
    "by",
    "weight",
    "count",
    "cluster",
    "cost_fp",
    "cost_fn",
    "row",
    # These are read only to decide what the others are.
    "rival",
    "id",
    "spare",
]
_EXTRAS: tuple[Part, ...] = ("count", "weight", "cluster", "cost_fp", "cost_fn")


class Role(NamedTuple):
    part: Part
    owner: str = ""
    """The model, or the slicing column."""


TRUTH = Role("truth")
CLUSTER, COUNT = Role("cluster"), Role("count")
ROW = Role("row")
"""Where each row stood in its batch, if mistakes are to be listed."""
TARGET = Role("target")
"""The truth as scores see it: see `ScoredRows.truth`."""


class Conversion(NamedTuple):
    """How one column of scores beside answers becomes chances."""

    certainty: float | None
    """If it is the confidence in each answer, its value when the model is sure."""
    pair: tuple[Label, ...] = ()
    """Both classes, if neither is the positive one. A chance is that of the second."""


class Given(NamedTuple):
    """One argument: columns of the data, or the caller's own array."""

    name: str
    columns: tuple[str, ...] = ()
    value: Any = None
    headings: tuple[Label, ...] | None = None
    """For a matrix whose columns have names: what each is called."""
    argument: str = ""
    """The keyword that it came under."""
    frame_names: tuple[Label, ...] = ()
    """A frame's names for its columns, even if they only number them."""
    guessed: bool = False
    """Whether it was found by its name."""
    trial: Literal["", "answer", "witness"] = ""
    """A guessed prediction that stays only if it proves to be the model's answer, or if the score
    proves to be the confidence in it."""
    listed: bool = False
    """Whether it came as Python's lists."""
    tags: bool = False
    """Whether the truth names its labels on each row, so that every batch may bring new ones."""
    conversion: Conversion | None = None
    cut: Cut | int | None = None
    """Of a slicing column: its bins or periods, how many bins to find, or 0 for each value."""

    @property
    def logits(self) -> bool:
        return self.argument == "logits"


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


def moved(columns: Mapping[Role, Column], move: Callable[[Array], Array]) -> dict[Role, Column]:
    return {
        role: replace(c, codes=move(c.codes)) if isinstance(c, Coded) else move(c)
        for role, c in columns.items()
    }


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

        stacked: Column = vstack([csr_array(part) for part in parts], "csr")
        return stacked
    return np.concatenate(parts)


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

    def moved(self, move: Callable[[Array], Array], rows: int) -> Checked:
        """With every column's rows copied, picked or rearranged alike."""
        return replace(self, columns=moved(self.columns, move), rows=rows)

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
            return replace(self, columns={}, rows=0, layout=None, weightless=weightless)
        return replace(self.moved(lambda column: column[kept], len(kept)), weightless=weightless)
