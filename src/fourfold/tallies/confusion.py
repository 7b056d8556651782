"""The cells of a confusion matrix, in memory proportional to classes plus rows."""

from __future__ import annotations

from typing import Any, NamedTuple

from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.label_codes import check_comparable, positions
from fourfold.errors import InputError, listed
from fourfold.kernels.arrays import Array, to_host
from fourfold.kernels.counting import Span, count_pairs
from fourfold.tallies.counts import tally_table

MOST_CLASSES = 25_000
"""The side of the largest dense matrix, which takes 5 GB."""


class Confusion(NamedTuple):
    """Entries of a matrix whose axes follow `labels`. Entries for the same cell add up."""

    labels: list[Any]
    truth: Array
    pred: Array
    mass: Array | None
    """1 for each entry if None."""

    def dense(self) -> Array:
        size = len(self.labels)
        if size > MOST_CLASSES:
            raise InputError(
                f"A confusion matrix of {size:,} classes would take {8e-9 * size**2:,.0f} GB; "
                f"the limit is {MOST_CLASSES:,} classes. Choose some with labels=, or use "
                "multilabel_confusion_matrix, which needs four numbers a class."
            )
        table: Array = count_pairs(Span(self.truth, 0, size), Span(self.pred, 0, size), self.mass)
        return table


def _entries(labels: list[Any], table: Any, weight: Array | None) -> Confusion:
    if isinstance(table, tuple):
        return Confusion(labels, table[0], table[1], None if weight is None else to_host(weight))
    cells = table.nonzero()
    return Confusion(labels, cells[0], cells[1], table[cells])


def tally_confusion(
    truth: Column, pred: Column, weight: Array | None, labels: list[Any] | None
) -> Confusion:
    """The entries whose true and predicted label are both in `labels`; by default, all."""
    present, a, b, mass = entries = _entries(*tally_table(truth, pred, weight), weight)
    if labels is None:
        return entries
    check_comparable(y_true=present[0], labels=labels[0])
    a, b = positions(Coded(a, present), labels), positions(Coded(b, present), labels)
    if a.min() == len(labels):
        raise InputError(
            f"y_true holds none of labels ({listed(labels)}). List at least one of its classes."
        )
    kept = (a < len(labels)) & (b < len(labels))
    return Confusion(labels, a[kept], b[kept], None if mass is None else mass[kept])


def tally_matrix(
    truth: Column, pred: Column, weight: Array | None, labels: list[Any] | None
) -> Array:
    """The dense matrix of `labels`, or of all labels, with the truth down the side."""
    if labels is not None:
        return tally_confusion(truth, pred, weight, labels).dense()
    present, table = tally_table(truth, pred, weight)
    return _entries(present, table, weight).dense() if isinstance(table, tuple) else table
