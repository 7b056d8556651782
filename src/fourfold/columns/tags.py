"""Columns with a list or a set on each row. Each different one is a label of a `Coded`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from itertools import chain
from typing import Any, cast

import numpy as np

from fourfold.columns.coded import Coded, Label, plain_label
from fourfold.columns.containers import AnyColumn, Column, distinct, library, read, read_anywhere
from fourfold.columns.devices import fetched, is_tensor
from fourfold.columns.entity_tags import look_like_tags
from fourfold.columns.indicators import is_sparse, read_sparse
from fourfold.errors import InputError, InputTypeError
from fourfold.kernels.arrays import Array, Sparse

Items = tuple[Label, ...] | frozenset[Label]

_BRACKETED = re.compile(r"\s*[\[({](.*)[\])}]\s*", re.DOTALL)


def _is_collection(row: object) -> bool:
    return isinstance(row, (list, tuple, Set)) or bool(getattr(row, "ndim", 0))


def rows_of_lists(value: Any) -> Sequence[Any] | None:
    """The rows of a column whose first value is a list or a set, and None for any other."""
    if isinstance(value, (list, tuple)):
        rows: Iterable[Any] = value
    elif library(value) == "pyarrow":
        return value.to_pylist() if "list<" in str(getattr(value, "type", "")) else None
    elif getattr(value, "ndim", 1) != 1 or not hasattr(value, "dtype"):
        return None
    elif library(value) == "polars":
        return value.to_list() if value.dtype.is_nested() or value.dtype.is_object() else None
    elif str(value.dtype).startswith(("object", "list", "large_list")):
        rows = np.asarray(value, object)
    else:
        return None
    first = next((row for row in rows if _is_collection(row) or plain_label(row) is not None), 0)
    return list(rows) if _is_collection(first) else None


def _coded(rows: Iterable[Items | None], name: str) -> Coded:
    index: dict[Any, int] = {}
    try:
        codes = [index.setdefault(row, len(index)) for row in rows]
    except TypeError:
        raise InputTypeError(
            f"{name} holds lists of lists or of records. Name one item, as in '{name}[0]'."
        ) from None
    return Coded(np.array(codes, np.int32), list(index))


def read_lists(rows: Iterable[Any], name: str) -> Coded:
    """A lone value among lists is a list of one."""

    def items(row: Any) -> Items | None:
        if isinstance(row, Set):
            return frozenset(row)
        if isinstance(row, (list, tuple)):
            return tuple(row)
        if _is_collection(row):
            return tuple((fetched(row, name) if is_tensor(row) else row).tolist())
        return None if plain_label(row) is None else (row,)

    return _coded(map(items, rows), name)


def _padded(rows: Iterable[Any], name: str, ragged: bool) -> Array | None:
    """Lists of numbers as one array, with NaN for a gap and, if `ragged`, after a short list.

    None if they do not fit in one.
    """
    parts = [read(row, name) if _is_collection(row) else np.empty(0) for row in rows]
    full = {at: part for at, part in enumerate(parts) if len(part)}
    shapes = {part.shape[ragged:] for part in full.values()}
    if len(shapes) != 1 or any(isinstance(part, Coded) for part in full.values()):
        return None
    longest = max(full.values(), key=len)
    out = np.full((len(parts), *longest.shape), np.nan)
    for at, part in full.items():
        out[at, : len(part)] = part
    return out


def read_labels(value: Any, name: str) -> AnyColumn:
    """Lists of numbers that are all as long are a matrix; other lists stay whole."""
    if is_sparse(value):
        return cast(Column, read_sparse(value, name))
    with suppress(InputError):
        column = read_anywhere(value, name)
        labels = column.labels if isinstance(column, Coded) and len(column.shape) > 1 else ()
        if 0 not in column.shape[1:] and not any(isinstance(label, str) for label in labels):
            return column
    rows = rows_of_lists(value)
    return read(value, name) if rows is None else read_lists(rows, name)


def read_scores(value: Any, name: str, ragged: bool) -> AnyColumn:
    """A row may lack its list. Beside lists of tokens, which are `ragged`, each has its length."""
    try:
        return read_anywhere(value, name)
    except InputError:
        rows = rows_of_lists(value)
        if rows is not None and (filled := _padded(rows, name, ragged)) is not None:
            return filled
        if isinstance(value, tuple) and all(getattr(part, "ndim", 0) > 1 for part in value):
            raise InputError(
                f"{name} is a tuple of {len(value)} arrays, as from a model with several outputs. "
                f"Pass the one that scores the classes, which is usually {name}[0]."
            ) from None
        raise


def holds_lists(column: Column) -> bool:
    return isinstance(column, Coded) and any(
        isinstance(label, (tuple, frozenset)) for label in column.labels[:2]
    )


def lists_in(column: Coded) -> Sequence[Items]:
    """The labels of a column of lists, with an empty one for a gap."""
    return [cast(Items, label or ()) for label in column.labels]


def with_lists(column: Coded, lists: Iterable[Items | None]) -> Coded:
    return column.renamed(cast("Iterable[Label]", lists))


def as_lists(column: Column, name: str) -> Coded:
    """Any column as lists: a matrix by its rows, and a lone label as a list of one."""
    coded = column if isinstance(column, Coded) else distinct(column.ravel())
    if len(column.shape) > 1:
        labels = np.array(coded.labels, object)
        return read_lists(labels[coded.codes.reshape(column.shape)].tolist(), name)
    if holds_lists(coded):
        return coded
    return with_lists(coded, (None if label is None else (label,) for label in coded.labels))


def _parts(label: Label, separator: str) -> Items:
    text = "" if label is None else str(label)
    if listed := _BRACKETED.fullmatch(text):  # a list as Python or JSON writes it
        parts = tuple(part.strip(" '\"") for part in listed[1].split(separator))
        in_order = parts == ("O",) * len(parts) or look_like_tags(parts, True)
        return parts if in_order else frozenset(parts) - {""}
    return frozenset(part.strip() for part in text.split(separator)) - {""}


def split_tags(column: Column, separator: str) -> Coded:
    """Text such as `cat;dog` as sets. An empty cell has no tags."""
    if holds_lists(column):
        return cast(Coded, column)
    coded = column if isinstance(column, Coded) else distinct(column)
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in coded.labels)
    return with_lists(coded, (_parts(plain_label(label), separator) for label in whole))


def tags_in(*columns: Coded) -> set[Label]:
    used = (Coded(column.codes, range(len(column.labels))).used() for column in columns)
    return {
        tag
        for lists, codes in zip(map(lists_in, columns), used, strict=True)
        for code in codes
        for tag in lists[cast(int, code)]
    }


def tag_matrix(column: Coded, tags: Sequence[Label]) -> Sparse:
    """A row for each row and a column for each of these tags. Any other tag is left out."""
    from scipy.sparse import csr_array

    index = {tag: position for position, tag in enumerate(tags)}
    places = [sorted({index[tag] for tag in row if tag in index}) for row in lists_in(column)]
    indices = np.fromiter(chain.from_iterable(places), np.int32)
    parts = np.ones(len(indices), bool), indices, np.cumsum([0, *map(len, places)])
    matrix: Sparse = csr_array(parts, shape=(len(places), len(tags)))[column.codes]
    return matrix
