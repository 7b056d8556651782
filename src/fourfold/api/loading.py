"""The selected columns of each batch, as arrays and label codes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fourfold.api.selection import Selection
from fourfold.columns.containers import Column, library, read, shape_of, stack
from fourfold.columns.indicators import is_sparse, read_sparse
from fourfold.columns.row_checks import check_order, same_rows
from fourfold.errors import InputError
from fourfold.sources import Batch
from fourfold.tasks.batch import Role, by_name

_TIMES = re.compile("datetime64|timedelta64|period|interval")

NO_DATA = Batch({}, "row {:,}".format)
"""The one batch of a call whose columns are all arrays."""


class Loaded(NamedTuple):
    columns: dict[Role, Column]
    rows: int
    where: Callable[[int], str]


def _column(value: Any, role: Role, name: str) -> Column:
    if is_sparse(value) and role.part in ("truth", "pred"):
        return read_sparse(value, name)
    if role.part in ("by", "cluster") and _TIMES.match(str(getattr(value, "dtype", ""))):
        # Dates and ranges only have to be told apart here, and shown.
        text = value.astype(str)
        value = (
            text.where(value.notna()) if library(value) else np.where(np.isnat(value), None, text)
        )
    column = read(value, name)
    return column[:, 0] if shape_of(column)[1:] == (1,) else column


def _refuse_length(name: str, rows: int) -> NoReturn:
    raise InputError(
        f"{name} has {rows:,} rows, and the data has another number. Give one for every row."
    )


def load(selection: Selection, batches: Iterable[Batch]) -> Iterator[Loaded]:
    """The caller's own arrays are dealt out alongside the data's batches."""
    given = selection.given
    arrays = {role: _column(g.value, role, g.name) for role, g in given.items() if not g.columns}
    start = 0
    for batch in batches:
        if not start:
            values = {
                r: batch.columns[g.columns[0]] if g.columns else g.value for r, g in given.items()
            }
            check_order(by_name(given, values))
        columns = {}
        for role, own in given.items():
            if own.columns:
                parts = [_column(batch.columns[name], role, name) for name in own.columns]
                columns[role] = parts[0] if len(parts) == 1 else stack(parts)
        whole = not columns
        rows = same_rows(by_name(given, columns or arrays), allow_empty=True)
        for role, array in arrays.items():
            if shape_of(array)[0] < start + rows:
                _refuse_length(given[role].name, shape_of(array)[0])
            columns[role] = array if whole else array[start : start + rows]
        start += rows
        if rows:
            yield Loaded(columns, rows, batch.where)
    for role, array in arrays.items():
        if shape_of(array)[0] != start:
            _refuse_length(given[role].name, shape_of(array)[0])
