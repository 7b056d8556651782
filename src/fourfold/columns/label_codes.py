"""Columns of class labels, and the codes under which they are counted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from numbers import Number
from typing import Any, NoReturn, overload

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import AnyColumn, Column, distinct, flat, read
from fourfold.columns.numbers import refuse_non_finite
from fourfold.columns.row_checks import refuse_gaps, refuse_labels, refuse_rows
from fourfold.errors import InputError, InputTypeError, listed, quoted
from fourfold.kernels.arrays import AnyArray, Array, cast, is_large, kind, to_host
from fourfold.kernels.counting import Span, all_whole, whole
from fourfold.kernels.summing import extent
from fourfold.kernels.threads import each, spans

FRACTIONS = "Labels are whole numbers or text: threshold scores first, or use a regression metric."
_TYPES: dict[str, Any] = {"b": bool, "i": int, "u": int, "f": float}


def family(label: object) -> str:
    """Labels of different families never compare equal, so they are never mixed."""
    if isinstance(label, str):
        return "text"
    return "numbers" if isinstance(label, (Number, np.bool_)) else f"{type(label).__name__} values"


def compact(column: Coded) -> Coded:
    """The column without labels that no row holds."""
    if len(column.labels) > max(256, column.codes.size):  # a vocabulary is too long to look through
        old, codes = np.unique(column.codes, return_inverse=True)
        return Coded(codes.astype(np.int32), [column.labels[x] for x in old], column.ordered)
    used = column.used()
    if len(used) == len(column.labels):
        return column
    return Coded(positions(column, used), used, column.ordered)


def _is_fraction(label: Any) -> bool:
    return bool(label % 1 != 0)


@overload
def as_labels(column: Column, name: str) -> Column: ...
@overload
def as_labels(column: AnyColumn, name: str) -> AnyColumn: ...
def as_labels(column: AnyColumn, name: str) -> AnyColumn:
    """One label per row, none missing and all of one family.

    Whether floats are whole is found out while they are counted; see `refuse_fractions`.
    """
    column = flat(column, name)
    if not isinstance(column, Coded):
        if isinstance(column, np.ndarray) and column.dtype.kind == "u" and column.itemsize == 8:
            # Beside signed integers, NumPy and Numba would compare these as rounded floats.
            signed = column.view(column.dtype.str.replace("u", "i"))
            return signed if not len(column) or extent(signed)[0] >= 0 else distinct(column)
        return column
    if all(type(label) is str for label in column.labels):
        return column
    refuse_gaps(column, name)
    column = compact(column)
    examples = {family(label): label for label in reversed(column.labels)}
    if len(examples) > 1:
        raise InputTypeError(
            f"{name} mixes {' and '.join(examples)} ({listed(examples.values())}). "
            "Convert its labels to one type."
        )
    if "numbers" in examples:
        refuse_labels(column, _is_fraction, name, "a fraction", FRACTIONS)
    elif examples and "text" not in examples:
        raise InputTypeError(
            f"{name} holds {next(iter(examples))}, such as {quoted(column.labels[0])}. "
            "Convert its labels to text or whole numbers."
        )
    return column


def refuse_fractions(**columns: AnyColumn) -> NoReturn:
    """Name the float that is no label, once counting has found that there is one."""
    for name, column in columns.items():
        if not isinstance(column, Coded) and kind(column) == "f":
            column = to_host(column)
            refuse_non_finite(column, name)
            refuse_rows(column, column % 1 != 0, name, "a fraction", FRACTIONS)
            remedy = "Floats that large may be rounded: pass integers or text."
            refuse_rows(column, ~whole(column), name, "a label of 2**53 or more", remedy)
    raise AssertionError("a count failed on valid labels")


def example(column: AnyColumn) -> Label:
    """The label of the first row."""
    return column.labels[column.codes[0]] if isinstance(column, Coded) else 0


def check_comparable(**examples: object) -> None:
    """Refuse text against numbers, given one label from each argument."""
    (name, label), *others = examples.items()
    for other, theirs in others:
        if family(label) != family(theirs):
            raise InputTypeError(
                f"{name} holds {family(label)} but {other} holds {family(theirs)}, so no label "
                "could match. Convert one of them."
            )


def label_list(value: object, name: str = "labels") -> list[Label]:
    """A caller's list of classes, in the caller's order."""
    column = as_labels(read(value, name), name)
    labels: list[Label] = column.tolist()
    if not labels:
        raise InputError(f"{name} is empty. List at least one class, or leave it out.")
    if len(set(labels)) < len(labels):
        twice = Counter(labels).most_common(1)[0][0]
        raise InputError(f"{name} lists {quoted(twice)} more than once. List each class once.")
    return labels


def typed_like(column: AnyColumn, labels: Sequence[Label]) -> Sequence[Label]:
    """Labels that a column holds, in its own type: as True, 1 or 1.0."""
    return labels if isinstance(column, Coded) else list(map(_TYPES[kind(column)], labels))


def _bounds(columns: Sequence[AnyArray], guess: bool) -> tuple[int, int] | None:
    """The lowest label and the width of the range, if a table can have a slot for each."""
    if all(kind(column) == "b" for column in columns):
        return 0, 2
    rows = columns[0].shape[0]
    ends = [end for c in columns for end in extent(c[:: rows // 1021 + 1] if guess else c)]
    if not all(abs(end) < 2**53 for end in ends):
        return None
    low, high = int(min(ends)), int(max(ends))
    if 0 <= low <= high < 256:  # a margin, so that a guess survives a rare class
        low, high = 0, high | (15 if guess and high > 1 else 1)
    return (low, high - low + 1) if high - low < min(max(1024, 8 * rows), 1 << 22) else None


def _range(columns: Sequence[AnyArray], low: int, size: int) -> Sequence[Label]:
    kinds = {kind(column) for column in columns}
    convert = _TYPES[max(kinds, key="buif".index)]
    return range(low, low + size) if convert is int else list(map(convert, range(low, low + size)))


def encode(column: AnyColumn, name: str) -> Coded:
    """Checked labels as codes on the host. Some of the labels may be unused."""
    if isinstance(column, Coded):
        return column
    column = to_host(column)
    if not all_whole(column):
        refuse_fractions(**{name: column})
    bounds = _bounds([column], guess=False) if len(column) else None
    if bounds is None:
        return distinct(column)
    low, size = bounds
    codes = np.empty(len(column), np.uint8 if size <= 256 else np.int32)

    def shift(rows: slice) -> None:
        codes[rows] = cast(column[rows], "int64") - low if low else column[rows]

    each(shift, spans(len(column)))
    return Coded(codes, _range([column], low, size))


def positions(column: Coded, labels: Sequence[Label]) -> Array:
    """Per row, where its label stands in `labels`; `len(labels)` for any other label."""
    index = {label: position for position, label in enumerate(labels)}
    moves = [index.get(label, len(labels)) for label in column.labels]
    if moves == list(range(len(moves))):
        return column.codes
    table = np.array(moves, np.uint8 if len(labels) < 256 else np.int32)
    codes = np.empty(len(column), table.dtype)
    each(lambda r: table.take(column.codes[r], out=codes[r], mode="clip"), spans(len(column)))
    return codes


def shared_codes(truth: AnyColumn, pred: AnyColumn) -> tuple[Array, Array, Sequence[Label]]:
    """Both columns as codes into one list of labels."""
    check_comparable(y_true=example(truth), y_pred=example(pred))
    if (
        type(truth) is np.ndarray
        and type(pred) is np.ndarray
        and truth.dtype.kind == pred.dtype.kind == "i"
        and not is_large(truth)
    ):
        present, codes = np.unique(np.concat([truth, pred]), return_inverse=True)  # beats hashing
        return codes[: len(truth)], codes[len(truth) :], present.tolist()
    truth, pred = encode(truth, "y_true"), encode(pred, "y_pred")
    labels = list(dict.fromkeys([*truth.labels, *pred.labels]))
    return truth.codes, positions(pred, labels), labels


def shared_spans(
    truth: AnyColumn, pred: AnyColumn, guess: bool
) -> tuple[Span, Span, Sequence[Label]]:
    """Both columns ready for counting, and the label of each slot.

    Numbers in a narrow range are their own codes and are not copied. With `guess`, the range of
    large columns comes from a sample, and the count may then fail.
    """
    if not isinstance(truth, Coded) and not isinstance(pred, Coded):
        guess = guess and is_large(truth)
        if not guess and not (all_whole(truth) and all_whole(pred)):
            refuse_fractions(y_true=truth, y_pred=pred)
        if bounds := _bounds([truth, pred], guess):
            return Span(truth, *bounds), Span(pred, *bounds), _range([truth, pred], *bounds)
    a, b, labels = shared_codes(truth, pred)
    return Span(a, 0, len(labels)), Span(b, 0, len(labels)), labels
