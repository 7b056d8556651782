"""One batch's columns by the part that each plays: as they are offered, and once checked."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.kernels.arrays import Array
from fourfold.tallies.setup import Layout, Options, ScoreMeaning
from fourfold.tallies.slice_key import Cut

Part = Literal[
    "truth",
    "target",
    "pred",
    "score",
    "human",
    "by",
    "weight",
    "count",
    "cluster",
    "time",
    "group",
    "series",
    "quantile",
    "derived",
    "cost_fp",
    "cost_fn",
    "row",
    # These are read only to decide what the others are.
    "id",
    "split",
    "spare",
]


class Role(NamedTuple):
    part: Part
    owner: str = ""
    """The model, or the slicing column."""
    level: float = 0.0
    """Of a quantile."""


TRUTH = Role("truth")
CLUSTER, COUNT, TIME = Role("cluster"), Role("count"), Role("time")
SERIES, CUTOFF = Role("series"), Role("time", "cutoff")
QUESTION = Role("cluster", "key")
"""Beside grades, the key of each row's cluster, which outlasts the hashing of many into blocks."""
GROUP = Role("group")
"""The id of the query, series or sentence that a row is part of, where those are the units."""
ROW = Role("row")
"""Where each row stood in its batch, if mistakes are to be listed."""
TARGET = Role("target")
"""The truth as scores see it: see `ScoredRows.truth`."""


class Conversion(NamedTuple):
    """How one column of scores beside answers becomes probabilities."""

    certainty: float | None
    """If it is the confidence in each answer, its value when the model is sure."""
    pair: tuple[Label, ...] = ()
    """Both classes, if neither is the positive one. A probability is that of the second."""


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
    listed: bool = False
    """Whether it came as Python's lists."""
    tags: bool = False
    """Whether the truth names its labels on each row, so that every batch may bring new ones."""
    conversion: Conversion | None = None
    score_meaning: ScoreMeaning = "probability"
    """Of a model's predictions: what the lone score beside them proved to be."""
    cut: Cut | int | None = None
    """Of a slicing column: its bins or periods, how many bins to find, or 0 for each value."""
    derived: bool = False
    """Whether it is worked out from other columns, and not read."""

    @property
    def logits(self) -> bool:
        return self.argument == "logits"


def moved(columns: Mapping[Role, Column], move: Callable[[Array], Array]) -> dict[Role, Column]:
    return {
        role: replace(c, codes=move(c.codes)) if isinstance(c, Coded) else move(c)
        for role, c in columns.items()
    }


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
    return {" ".join(map(str, filter(None, role))): value for role, value in values.items()}


def nothing(row: int) -> None:
    return None


class Origin(NamedTuple):
    """Where a batch's rows came from."""

    read: int
    """How many there were before any was left out."""
    positions: Array
    """Where among those each remaining row was."""
    id: Callable[[int], Label] = nothing
    lines: Callable[[int], Sequence[str] | None] = nothing
    """These two take a position. Runs that lie side by side have a line each."""
    ordered: bool = True
    """Whether batches will be merged in their order, so that rows can be numbered."""

    @staticmethod
    def join(parts: Sequence[Origin]) -> Origin:
        """Of consecutive batches."""
        starts = [0, *accumulate(part.read for part in parts)]

        def inside(row: int) -> tuple[Origin, int]:
            at = bisect_right(starts, row) - 1
            return parts[at], row - starts[at]

        return Origin(
            starts[-1],
            np.concatenate([p.positions + start for p, start in zip(parts, starts, strict=False)]),
            lambda row: inside(row)[0].id(inside(row)[1]),
            lambda row: inside(row)[0].lines(inside(row)[1]),
        )


MARKERS = (-1, 255)
"""What data sets put where a row has no label."""
