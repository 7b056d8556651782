"""The true classes beside scores: which is positive, and which column scores which."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label, sorted_labels
from fourfold.columns.containers import AnyColumn, shape_of
from fourfold.columns.headings import named_classes
from fourfold.columns.label_codes import (
    as_labels,
    check_comparable,
    encode,
    label_list,
    positions,
    refuse_fractions,
)
from fourfold.columns.row_checks import column_names
from fourfold.errors import InputError, listed, quoted
from fourfold.kernels.arrays import AnyArray, cast, kind, namespace, on_device, to_host
from fourfold.kernels.counting import all_whole
from fourfold.kernels.summing import extent


class TrueClasses(NamedTuple):
    """A column of labels, left as it is if it holds at most two neighbouring numbers."""

    column: AnyColumn
    labels: list[Label]
    """The labels that rows hold, sorted."""

    def keyed(self, label: Label) -> tuple[AnyArray, Label]:
        """An array, and the value that it holds on the rows of one label."""
        column = self.column
        keys = column.codes if isinstance(column, Coded) else column
        if label not in self.labels:
            return keys != keys, True
        if isinstance(column, Coded):
            return keys, column.labels.index(label)
        return keys, self.labels[self.labels.index(label)]

    def indicator(self, label: Label) -> AnyArray:
        """Per row, 1 if it holds the label and else 0."""
        keys, key = self.keyed(label)
        ready = keys is self.column and key == 1 and self.labels in ([0, 1], [1])
        return keys if ready else keys == key

    def codes(self, order: Sequence[Label]) -> AnyArray:
        """Per row, where its label stands in `order`, which lists them all."""
        if isinstance(self.column, Coded) or not on_device(self.column):
            return positions(encode(self.column, "y_true"), order)
        xp, device = namespace(self.column), self.column.device
        known = xp.asarray(np.array(self.labels, np.int64), device=device)
        moves = xp.asarray([order.index(label) for label in self.labels], device=device)
        codes: AnyArray = xp.take(moves, xp.searchsorted(known, cast(self.column, "int64")))
        return codes


def read_classes(column: AnyColumn, name: str = "y_true") -> TrueClasses:
    """Check a column of labels and find its classes."""
    column = as_labels(column, name)
    if not isinstance(column, Coded):
        if not all_whole(column):
            refuse_fractions(**{name: column})
        low, high = extent(column)
        if high - low <= 1:
            ends = [low] if low == high else [low, high]
            return TrueClasses(column, list(map(bool, ends)) if kind(column) == "b" else ends)
        if on_device(column):
            classes = to_host(namespace(column).unique_values(column))
            return TrueClasses(column, np.sort(classes).tolist())
        column = encode(column, name)
    return TrueClasses(column, sorted_labels(column.used()))


def sorted_places(order: Sequence[Label]) -> list[int]:
    """The columns of these classes, in the classes' sorted order."""
    index = {label: place for place, label in enumerate(order)}
    return [index[label] for label in sorted_labels(order)]


def check_two_classes(labels: Sequence[Label], remedy: str) -> None:
    if len(labels) > 2:
        raise InputError(
            f"There are {len(labels):,} classes ({listed(labels)}) where two are needed. {remedy}"
        )


def positive_label(labels: Sequence[Label], pos_label: Label) -> Label:
    """The positive class. It may be absent only beside a single class, which is then negative."""
    if pos_label is None:
        if not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
            raise InputError(
                f"y_true holds {listed(labels)}, which does not say which class is positive. "
                "Pass pos_label=."
            )
        return 1
    if pos_label in labels:
        return labels[labels.index(pos_label)]  # a tensor equals its label, but hashes otherwise
    if len(labels) > 1:
        raise InputError(
            f"pos_label={quoted(pos_label)} is none of the classes ({listed(labels)}). "
            "Pass one of them."
        )
    check_comparable(y_true=labels[0], pos_label=pos_label)
    return pos_label


def scored_classes(
    classes: TrueClasses, value: object, score: AnyArray, labels: object, name: str
) -> list[Label]:
    """The class of each column of `score`, read from `value`. One column counts as two."""
    order = classes.labels if labels is None else label_list(labels)
    if labels is not None and (unlisted := set(classes.labels).difference(order)):
        raise InputError(
            f"y_true holds {listed(sorted_labels(unlisted))}, which labels does not list. "
            "List every class."
        )
    shape = shape_of(score)
    if len(shape) > 2 or len(order) != (2 if len(shape) == 1 else shape[1]):
        source = "y_true holds" if labels is None else "labels lists"
        raise InputError(
            f"{name} has shape {shape}, but {source} {len(order):,} "
            f"class{'es' * (len(order) > 1)} ({listed(order)}). Pass one column per class, and "
            "list all classes in labels= if y_true lacks some."
        )
    if len(shape) == 2 and (named := named_classes(column_names(value), order, name)):
        return named
    if labels is not None and order != sorted_labels(order):
        raise InputError(
            f"labels ({listed(order)}) is not sorted, so {name} could follow either order. Sort "
            f"labels and arrange {name} to match, or pass a frame with columns named after them."
        )
    return order
