"""Matching the columns of data frames by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from fourfold.columns.classes import column_classes
from fourfold.columns.coded import Label
from fourfold.columns.containers import AnyColumn
from fourfold.columns.row_checks import column_names
from fourfold.errors import InputError, listed
from fourfold.kernels.arrays import Array


def _refuse_moved(names: Sequence[Label], wanted: Sequence[Label], name: str, other: str) -> None:
    """Names that match only in part may pair by position, unless that contradicts a match."""
    known = set(wanted)
    if any(ours != theirs and ours in known for ours, theirs in zip(names, wanted, strict=False)):
        raise InputError(
            f"The names in {name} ({listed(names)}) match only some of {other} "
            f"({listed(wanted)}). Rename them to match, or pass {name}.to_numpy() to pair them "
            "by position."
        )


def permutation(names: Sequence[Label], wanted: Sequence[Label]) -> list[int] | None:
    """Where each wanted name stands, if the two hold the same names once each."""
    index = {name: position for position, name in enumerate(names)}
    if len(index) == len(names) == len(wanted) and index.keys() == set(wanted):
        return [index[name] for name in wanted]
    return None


def _order(
    names: Sequence[Label], wanted: Sequence[Label], name: str, other: str
) -> list[int] | None:
    """Where each wanted name stands; None to pair by position."""
    names, wanted = list(map(str, names)), list(map(str, wanted))
    if len(names) != len(wanted) or names == wanted:
        return None
    order = permutation(names, wanted)
    if order is None:
        _refuse_moved(names, wanted, name, f"those of {other}")
    return order


def match_frames(values: Mapping[str, object], columns: dict[str, AnyColumn]) -> None:
    """Put the columns of later frames in the order of the first frame's."""
    frames = [(name, names) for name, value in values.items() if (names := column_names(value))]
    for name, names in frames[1:]:
        if order := _order(names, frames[0][1], name, frames[0][0]):
            columns[name] = columns[name][:, order]


def by_columns(value: Any, column: Array, y_true: object, name: str) -> Array:
    """A value per column of `y_true`, by name if it came as a pandas series."""
    names = column_names(y_true) if hasattr(value, "iloc") else None
    order = _order(list(value.index), names, name, "y_true") if names else None
    return column[order] if order else column


def named_classes(
    names: Sequence[Label] | None, classes: Sequence[Label], name: str
) -> list[Label] | None:
    """The class that each heading names, as `cat` or `proba_cat`; None if they name none."""
    if names is None or len(names) != len(classes):
        return None
    # These are what pandas and Polars call columns that have no names.
    if all(given in (position, f"column_{position}") for position, given in enumerate(names)):
        return None
    named = column_classes(names, classes)
    if permutation(named, classes) is not None:
        return named
    _refuse_moved(list(map(str, names)), list(map(str, classes)), name, "the classes")
    return None


def by_classes(value: Any, matrix: Array, classes: Sequence[Label], name: str) -> Array:
    """A class-by-class table in the order of `classes`, by its row and column names if it can."""
    names = column_names(value)
    index = list(value.index) if names and hasattr(value, "iloc") else None
    across = named_classes(names, classes, name)
    for axis, named in enumerate([named_classes(index, classes, name) or across, across]):
        if named and (order := permutation(named, classes)):
            matrix = matrix.take(order, axis)
    return matrix
