"""Which rows a slice holds."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.periods import Period
from fourfold.kernels.arrays import Array

NUMBER = int, float, Decimal
_NUMPY_TIME = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})T([0-9:]{8})\.(?:000){1,3}$")
_MIDNIGHT = re.compile(r"(?<=^[0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$")


def slice_label(value: Label) -> Label:
    """What JSON lacks becomes text, and a time has one name whichever library spelled it."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, timedelta) and value == timedelta(value.days):
        return f"{value.days} days"
    text = str(value)
    time = _NUMPY_TIME.match(text)
    return _MIDNIGHT.sub("", " ".join(time.groups()) if time else text)


class Condition(NamedTuple):
    """The rows that hold one value in one column. None stands for a missing value."""

    column: str
    value: Label


class Slice(tuple[Condition, ...]):
    """The rows that meet every one of some conditions. With none, that is all rows."""

    __slots__ = ()

    def __new__(cls, conditions: Iterable[tuple[str, Label]] = ()) -> Self:
        return super().__new__(cls, (Condition(*condition) for condition in conditions))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(condition.column for condition in self)


WHOLE = Slice()


def numbers_in(column: Array | Coded) -> Array:
    """What is no number counts as missing."""
    if not isinstance(column, Coded):
        return column
    return np.array([x if isinstance(x, NUMBER) else np.nan for x in column.labels], float)[
        column.codes
    ]


def edge_text(edge: float) -> str:
    return repr(float(edge) + 0.0).removesuffix(".0")


def span(low: float | None, high: float | None) -> str:
    """The name of the numbers from `low` up to but not including `high`."""
    if low is None:
        return "all" if high is None else f"under {edge_text(high)}"
    return (
        f"{edge_text(low)} and over" if high is None else f"{edge_text(low)} to {edge_text(high)}"
    )


class Cut(NamedTuple):
    """How a column of numbers is cut into bins, or one of times into periods."""

    column: str
    edges: tuple[float, ...] = ()
    period: Period | None = None

    @property
    def bins(self) -> list[str]:
        return [span(low, high) for low, high in pairwise([None, *self.edges, None])]

    def __repr__(self) -> str:
        """As it is asked for. A lone edge ends in a comma, or it would be a number of bins."""
        edges = ",".join(map(edge_text, self.edges)) + "," * (len(self.edges) == 1)
        return f"{self.column}:{self.period or edges}"
