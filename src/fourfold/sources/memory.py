"""Dicts and pandas frames, whose columns are handed on as they are."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from fourfold.columns.containers import Column, Values, library, read
from fourfold.errors import InputError
from fourfold.sources.names import (
    Steps,
    addresses,
    dig,
    find_name,
    is_list,
    locate,
    no_column,
    trimmed,
    unnamed,
)
from fourfold.sources.source import (
    DATE_START,
    SAMPLE_ROWS,
    WORDED_COLUMNS,
    Batch,
    Merge,
    Part,
    Wanted,
    Work,
    numbered,
)
from fourfold.sources.totals import without_totals

R = TypeVar("R")

_ROWS = numbered("row", 0)


class MemorySource:
    """`data` is the caller's own: a pandas frame, or a mapping of names to any kind of column."""

    distributed = False

    def __init__(self, data: Any, name: str = "the data", paths: Sequence[Path] = ()) -> None:
        self.data, self.name, self.paths = data, name, paths
        keys = list(data)
        nested = set(keys)
        if library(data) == "pandas":  # It is slow to hand out a column, and quick to tell types.
            kinds = zip(keys, data.dtypes.tolist(), strict=True)
            nested = {
                key for key, t in kinds if t.kind == "O" and t.name not in ("str", "category")
            }
        examples = ((key, _first_value(data[key]) if key in nested else None) for key in keys)
        self._addresses = addresses(examples, name if paths else "The data")
        levels = _levels(data.index) if library(data) == "pandas" else {}
        self._levels = {n: at for n, at in levels.items() if not find_name(self._addresses, n)}
        self.columns = [*self._addresses, *self._levels]

    def column(self, name: str) -> Any:
        if name in self._levels:
            return self.data.index.get_level_values(self._levels[name]).to_series(self.data.index)
        key, steps = locate(self._addresses, name, self.name)
        column = _inside(self.data[key], steps) if steps else self.data[key]
        if column is None:
            raise no_column(name, self.columns, self.name)
        return column

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        columns = self.typed(wanted)
        numbers = {name: _numbers(columns[name], name) for name in wanted.labels + wanted.numbers}
        # What had to be converted for this look need not be converted again.
        columns |= {
            n: c for n, c in numbers.items() if c is not None and isinstance(columns[n], list)
        }
        sizes = {len(column) for column in numbers.values() if column is not None}
        if len(sizes) == 1:
            for _ in without_totals([Part(numbers, sizes.pop(), _ROWS, self._words)], wanted):
                pass
        return work([Batch(columns, _ROWS)])

    def typed(self, wanted: Wanted) -> dict[str, Values]:
        """The columns, with text read as in a file where it stands for numbers or times."""
        columns = {name: self.column(name) for name in wanted.names}
        numbers = tuple(n for n in wanted.numbers if isinstance(_first_value(columns[n]), str))
        times = tuple(n for n in wanted.keys if _may_be_a_date(columns[n]))
        if numbers or times:
            from fourfold.sources.batches import typed_at_once
            from fourfold.sources.frames import MemoryReader

            text = Wanted(numbers=numbers, keys=times, local_clocks=wanted.local_clocks)
            columns |= typed_at_once(MemoryReader(self), text)
        return columns

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        columns = {name: self.column(name) for name in names}
        heads = {n: some_rows(c, 0, SAMPLE_ROWS) for n, c in columns.items() if _is_one_a_row(c)}
        flat = {n: c for n, c in heads.items() if not _is_nested(_first_value(c))}
        return MemorySource(flat).typed(Wanted(keys=tuple(flat)))

    def grouped(self, keys: Sequence[str]) -> Self:
        return self

    def _words(self, start: int, stop: int) -> list[list[object]]:
        # The index first, as in `frame.loc["Total"] = frame.sum()`.
        index = [self.data.index] if library(self.data) == "pandas" else []
        columns = chain(index, (self.data[key] for key in self.data))
        worded = islice(filter(_holds_objects, columns), WORDED_COLUMNS)
        cells = (as_list(some_rows(column, start, stop)) for column in worded)
        return [some for some in cells if len(some) == stop - start]


def _levels(index: Any) -> dict[str, int]:
    """Those of a pandas index, but for mere row numbers, which never repeat."""
    is_range = hasattr(index, "step")
    if index.names == [None] and (is_range or index.empty or (index == index[0]).sum() < 2):
        return {}
    return {unnamed(at) if x is None else trimmed(x): at for at, x in enumerate(index.names)}


def _holds_objects(column: object) -> bool:
    """Whether a column may hold text, lists or records, as far as its container tells."""
    if library(column) in ("polars", "pyarrow"):
        return not hasattr(type(column), "columns")
    dtype = getattr(column, "dtype", None)
    objects = getattr(dtype, "kind", None) in ("O", "U", "T") and getattr(column, "ndim", 0) > 0
    return objects or isinstance(column, list | tuple)


def _is_one_a_row(column: object) -> bool:
    plain = isinstance(column, list | tuple | range) or library(column) == "pyarrow"
    return plain or len(getattr(column, "shape", ())) == 1


def some_rows(column: Any, start: int, stop: int) -> Any:
    return getattr(column, "iloc", column)[start:stop]


def as_list(column: Any) -> list[object]:
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def _first_value(column: object) -> object:
    """The first value that is no gap, unless the container shows that they are plain numbers."""
    first = as_list(some_rows(column, 0, 32)) if _holds_objects(column) else ()
    return next((value for value in first if _is_nested(value) or _is_plain(value)), None)


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float) and value == value


def _is_nested(value: object) -> bool:
    return is_list(value) or isinstance(value, Mapping | Set)


def _may_be_a_date(column: object) -> bool:
    first = _first_value(column)
    return isinstance(first, str) and re.match(DATE_START, first) is not None


def _inside(column: Any, steps: Steps) -> Values | None:
    """The values some steps into each row's record or list. None if no row has one."""
    if library(column) in ("polars", "pyarrow"):
        import pyarrow as pa

        from fourfold.sources.arrow_types import reach

        array = pa.chunked_array([column] if isinstance(column, pa.Array) else column)
        inner: Values | None = reach(array.combine_chunks(), pa.field("", array.type), steps)
        return inner
    values = [dig(row, steps) for row in column]
    return None if values and all(value is None for value in values) else values


def _numbers(column: Any, name: str) -> Column | None:
    """A column as an array if that comes cheap and it holds one number in each row."""
    plain = getattr(getattr(column, "dtype", None), "kind", None) in ("b", "i", "u", "f")
    on_host = isinstance(column, np.ndarray) or library(column) == "pandas"
    if (plain and on_host) or isinstance(_first_value(column), int | float):
        with suppress(InputError):  # The caller refuses it, and knows better why.
            return read(column, name)
    return None
