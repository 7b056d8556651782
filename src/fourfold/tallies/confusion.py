"""The cells of a confusion matrix, in memory proportional to classes plus rows."""

from __future__ import annotations

from typing import Any, NamedTuple

from fourfold.errors import InputError, listed
from fourfold.inputs.coded import Coded
from fourfold.inputs.columns import Column
from fourfold.inputs.labels import check_comparable, example, positions, shared_codes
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


def tally_confusion(
    truth: Column, pred: Column, weight: Array | None, labels: list[Any] | None
) -> Confusion:
    """The entries whose true and predicted label are both in `labels`; by default, all."""
    if labels is not None:
        check_comparable(y_true=example(truth), labels=labels[0])
    if small := tally_table(truth, pred, weight):
        present, table = small
        a, b = table.nonzero()
        mass, seen = table[a, b], present
    else:
        a, b, seen = shared_codes(truth, pred)
        mass = None if weight is None else to_host(weight)
        present = sorted({*Coded(a, seen).used(), *Coded(b, seen).used()})
    order = present if labels is None else labels
    a, b = positions(Coded(a, seen), order), positions(Coded(b, seen), order)
    if labels is not None and not set(present) <= set(labels):
        if a.min() == len(labels):
            raise InputError(
                f"y_true holds none of labels ({listed(labels)}). List at least one of its classes."
            )
        kept = (a < len(labels)) & (b < len(labels))
        a, b, mass = a[kept], b[kept], None if mass is None else mass[kept]
    return Confusion(order, a, b, mass)


def tally_matrix(
    truth: Column, pred: Column, weight: Array | None, labels: list[Any] | None
) -> tuple[list[Any], Array]:
    """The labels and their dense matrix, with the truth down the side."""
    if labels is None and (small := tally_table(truth, pred, weight)):
        return small
    entries = tally_confusion(truth, pred, weight, labels)
    return entries.labels, entries.dense()
