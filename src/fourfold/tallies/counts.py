"""Counts: per class, the rows that belong to it, were predicted as it, or both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import AnyColumn
from fourfold.columns.label_codes import refuse_fractions, shared_codes, shared_spans
from fourfold.kernels.arrays import AnyArray, Array, is_large, to_host
from fourfold.kernels.counting import Span, count_equal, count_margins, count_pairs, slots_of
from fourfold.kernels.segments import Number
from fourfold.kernels.sorting import gather

STRAY, CLASS, POSITIVE = 0, 1, 2
"""A label's role: left out of averages, a class (of two, the negative one), or the positive."""

_SMALL_TABLE = 64  # classes; past this a table no longer fits the fastest cache


class Pairs(NamedTuple):
    """The non-empty cells of a confusion matrix, each as the slots of its two labels."""

    truth: Array
    pred: Array
    labels: Sequence[Label]
    place: Array
    """Where each label stands in the order of the classes; NaN if it is none of them."""

    @property
    def span(self) -> float:
        """The distance from the first class to the last."""
        return float(np.nanmax(self.place) - np.nanmin(self.place))


class Counted(Protocol):
    """All that a formula may ask of counts.

    It reduces over labels and cells through these alone, which lets the jackknife recompute it
    without a row or a cluster at a fixed cost per cell.
    """

    @property
    def growth(self) -> Number:
        """The relative change in the total weight when the jackknife perturbs it; else 0."""

    def add(self, term: Callable[[Counts], Array]) -> Number:
        """The sum of a per-label term."""

    def add_cells(self, term: Callable[[Pairs], Array]) -> Number:
        """The sum over rows of a value that each cell gives its rows."""


class Counts(NamedTuple):
    """The last axis runs over labels, slice by slice. A slice may omit those that it lacks."""

    hits: Array
    actual: Array
    predicted: Array
    total: Number
    role: int | Array = CLASS
    place: Array | None = None
    """As in `Pairs`."""
    pairs: Pairs | None = None
    """The cells, where they are known and each row has one label."""
    weigh: Callable[[Array], Number] | None = None
    """Adds up a value per cell, by the weight of each."""
    offsets: Array | None = None
    """Where there are several slices."""

    @property
    def growth(self) -> float:
        return 0.0

    @classmethod
    def of_cells(cls, pairs: Pairs, weight_sum: Array) -> Counts:
        truth, pred, size = pairs.truth, pairs.pred, len(pairs.labels)
        hits = np.bincount(truth, weight_sum * (truth == pred), size)
        actual, predicted = (
            np.bincount(truth, weight_sum, size),
            np.bincount(pred, weight_sum, size),
        )
        return cls(
            hits,
            actual,
            predicted,
            float(weight_sum.sum()),
            CLASS,
            pairs.place,
            pairs,
            weight_sum.dot,
        )

    def reduce(self, values: Array, how: np.ufunc = np.add) -> Number:
        """A value per label, combined within each slice."""
        if self.offsets is None:
            combined: Number = how.reduce(values, -1)
            return combined
        return np.asarray(how.reduceat(values, self.offsets[:-1], -1, np.float64))

    def add(self, term: Callable[[Counts], Array]) -> Number:
        return self.reduce(term(self))

    def add_cells(self, term: Callable[[Pairs], Array]) -> Number:
        assert self.pairs and self.weigh
        return self.weigh(term(self.pairs))

    def only(self, slots: Array) -> Counts:
        """The counts of some labels, in the given order."""
        role = self.role[slots] if isinstance(self.role, np.ndarray) else self.role
        hits, actual, predicted = (margin[..., slots] for margin in self[:3])
        return Counts(hits, actual, predicted, self.total, role)

    def of(self, labels: Sequence[Any], wanted: Sequence[Any]) -> Counts:
        """The counts of the wanted labels, given the label of each slot. Absent ones count 0."""
        index = {label: slot for slot, label in enumerate(labels)}
        margins = np.zeros((3, len(labels) + 1), np.result_type(*self[:3]))
        margins[:, :-1] = self[:3]
        hits, actual, predicted = margins.take([index.get(label, -1) for label in wanted], 1)
        return Counts(hits, actual, predicted, self.total)


def _counted(
    truth: AnyColumn, pred: AnyColumn, count: Callable[[Span, Span, Any], Any]
) -> tuple[Span, Span, Sequence[Any], Array]:
    """Both columns as slots, the label of each slot, and the count of rows."""
    for guess in (True, False):  # exact spans cannot fail: their labels have been checked
        a, b, labels = shared_spans(truth, pred, guess)
        if (rows := count(a, b, None)) is not None:
            break
    return a, b, labels, rows


def _weighed(
    count: Callable[[Span, Span, Any], Any], a: Span, b: Span, weight: AnyArray | None, rows: Array
) -> Array:
    if weight is None:
        return rows
    weighed: Array = count(a, b, to_host(weight) if type(a.values) is np.ndarray else weight)
    return weighed


def _sorted_slots(labels: Sequence[Any], seen: Array) -> tuple[list[Any], Array]:
    slots = seen.nonzero()[0]
    if isinstance(labels, range):
        return (slots + labels.start).tolist(), slots
    order = sorted(slots.tolist(), key=labels.__getitem__)
    return [labels[slot] for slot in order], np.array(order)


def _margins(a: Span, b: Span, weight: AnyArray | None) -> Array | None:
    # Fractional supports are printed in full, so small ones are summed in row order.
    if a.size > _SMALL_TABLE or (weight is not None and not is_large(weight)):
        return count_margins(a, b, weight)
    table = count_pairs(a, b, weight)
    if table is None:
        return None
    return np.array([table.diagonal(), np.add.reduce(table, 1), np.add.reduce(table, 0)])


def tally_counts(
    truth: AnyColumn, pred: AnyColumn, weight: AnyArray | None
) -> tuple[list[Any], Counts]:
    """The sorted labels that either column holds, and their counts: integers if unweighted."""
    a, b, labels, rows = _counted(truth, pred, _margins)
    labels, slots = _sorted_slots(labels, rows[1] + rows[2])
    hits, actual, predicted = _weighed(_margins, a, b, weight, rows).take(slots, 1)
    return labels, Counts(hits, actual, predicted, np.add.reduce(actual))


def tally_table(
    truth: AnyColumn, pred: AnyColumn, weight: AnyArray | None
) -> tuple[list[Any], Array | tuple[Array, Array]]:
    """The sorted labels and their confusion matrix.

    If their range is too wide for one: each row's true and predicted position among them.
    """

    def count(a: Span, b: Span, weight: AnyArray | None) -> Any:
        return (count_margins if a.size > 4 * _SMALL_TABLE else count_pairs)(a, b, weight)

    a, b, labels, rows = _counted(truth, pred, count)
    if a.size <= 4 * _SMALL_TABLE:
        labels, slots = _sorted_slots(labels, np.add.reduce(rows + rows.T))
        return labels, _weighed(count, a, b, weight, rows).take(slots, 0).take(slots, 1)
    labels, slots = _sorted_slots(labels, rows[1] + rows[2])
    places = np.zeros(a.size, np.int32)
    places[slots] = np.arange(len(slots))
    return labels, (gather(places, to_host(slots_of(a))), gather(places, to_host(slots_of(b))))


def tally_hits(truth: AnyColumn, pred: AnyColumn, weight: AnyArray | None) -> tuple[float, float]:
    """The rows, or their weight, whose prediction is right and whose is wrong."""
    if isinstance(truth, Coded) or isinstance(pred, Coded):
        truth, pred, _ = shared_codes(truth, pred)
    hits = count_equal(truth, pred, weight)
    if hits is None:
        refuse_fractions(y_true=truth, y_pred=pred)
    return hits
