"""Which rows a slice holds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Self

from fourfold.columns.coded import Label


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
