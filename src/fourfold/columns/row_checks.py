"""Checks on rows: that columns line up, and which row is at fault when one does not pass."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import AnyColumn, Column, library
from fourfold.errors import InputError, quoted
from fourfold.kernels.arrays import AnyArray, Array, Sparse, kind, to_host
from fourfold.kernels.summing import extent

_where: ContextVar[Callable[[int], str]] = ContextVar("where", default="row {:,}".format)


def place(row: int) -> str:
    """Where a row is, for an error: "row 412", or its file and line."""
    return _where.get()(row)


@contextmanager
def rows_named(where: Callable[[int], str]) -> Iterator[None]:
    """Let errors name rows by file and line, in place of their position from 0."""
    token = _where.set(where)
    try:
        yield
    finally:
        _where.reset(token)


def _any_per_row(mask: Array) -> Array:
    return mask if mask.ndim == 1 else np.asarray(mask.reshape(len(mask), -1).any(axis=1))


def refuse_rows(column: AnyColumn, bad: AnyArray, name: str, fault: str, remedy: str) -> None:
    """Raise if any value is marked, saying how many rows and showing the first."""
    bad = to_host(bad)
    if not bad.any():
        return
    first = np.unravel_index(bad.argmax(), bad.shape)
    value = (
        column.labels[column.codes[first]] if isinstance(column, Coded) else to_host(column)[first]
    )
    raise InputError(
        f"{name} has {fault} in {_any_per_row(bad).sum():,} of {len(bad):,} rows "
        f"(first: {quoted(value)} at {place(int(first[0]))}). {remedy}"
    )


def refuse_labels(
    column: Coded, is_bad: Callable[[Label], bool], name: str, fault: str, remedy: str
) -> None:
    """Raise if any row holds a label that fails a test."""
    bad = [is_bad(label) for label in column.labels]
    if any(bad):
        refuse_rows(column, np.array(bad)[column.codes], name, fault, remedy)


def gaps(column: Column) -> Array | None:
    """Per row, whether a value is missing; None where no row has a gap."""
    if isinstance(column, Coded):
        if None not in column.labels:
            return None
        mask = column.codes == column.labels.index(None)
    elif column.dtype.kind in "fM":
        mask = np.isnan(column)
    else:
        return None
    return _any_per_row(mask) if mask.any() else None


def missing_rows(column: Column) -> Array | None:
    """A mask of the rows with a missing value, or None. It also takes sparse and device arrays."""
    if isinstance(column, Coded) or (type(column) is np.ndarray and column.dtype.kind == "M"):
        return gaps(column)
    floats = not hasattr(column, "tocsr") and kind(column) == "f" and 0 not in column.shape
    return gaps(to_host(column)) if floats and math.isnan(extent(column)[0]) else None


def gap_error(mask: Array, name: str, remedy: str) -> InputError:
    return InputError(
        f"{name} has no value in {mask.sum():,} of {len(mask):,} rows "
        f"(first: {place(int(mask.argmax()))}). {remedy}"
    )


def refuse_gaps(column: AnyColumn, name: str, remedy: str = "Fill or remove those rows.") -> None:
    """Raise if any value is missing."""
    mask = gaps(column if isinstance(column, Coded) else to_host(column))
    if mask is not None:
        raise gap_error(mask, name, remedy)


def common_length(columns: Mapping[str, AnyColumn | Sparse], allow_empty: bool = False) -> int:
    """The number of rows. Columns of different lengths are refused, and by default empty ones."""
    rows, first = -1, ""
    for name, column in columns.items():
        shape = column.shape
        if rows < 0:
            rows, first = shape[0], name
        elif shape[0] != rows:
            raise InputError(
                f"{first} has {rows:,} rows but {name} has {shape[0]:,}. "
                "Pass one value of each for every row."
            )
        if 0 in shape and not (allow_empty and not rows):
            raise InputError(
                f"{name} is empty, so there is nothing to score. Pass at least one row."
            )
    return int(rows)


def _is_reordered_index(one: Any, other: Any) -> bool:
    if len(one) != len(other) or one.equals(other):
        return False
    if one.dtype.kind in "iu" and other.dtype.kind in "iu":
        return bool(np.array_equal(np.sort(one.to_numpy()), np.sort(other.to_numpy())))
    counts = [index.value_counts(dropna=False).to_dict() for index in (one, other)]
    return bool(counts[0] == counts[1])


def check_index_alignment(values: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes hold the same values in different orders."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    indexed = (pandas.Series, pandas.DataFrame)
    indexes = [(name, value.index) for name, value in values.items() if isinstance(value, indexed)]
    for position, (name, index) in enumerate(indexes):
        for earlier, other in indexes[:position]:
            if _is_reordered_index(other, index):
                raise InputError(
                    f"{earlier} and {name} have the same index values in a different order, so "
                    f"rows could pair up either way. If one was made from the other's rows as they "
                    f"now stand, as fresh predictions are, pass {name}.to_numpy(). To pair them by "
                    f"index, pass {name}.loc[{earlier}.index]."
                )


def column_names(value: Any) -> list[Any] | None:
    """The names of a data frame's columns; None for any other container."""
    if isinstance(value, (np.ndarray, list)) or not hasattr(type(value), "columns"):
        return None
    home = library(value)
    return list(value.column_names if home == "pyarrow" else value.columns) if home else None
