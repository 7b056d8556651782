"""What each model does class by class: its rates, and the cells of its confusion matrix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.count_estimator import CountEstimator, MultilabelEstimator
from fourfold.stats.results import Cell, Measure
from fourfold.stats.subject import Classifier
from fourfold.tallies.counts import Number


def _listed(values: Number) -> list[float | None]:
    return [value if value == value else None for value in np.asarray(values).tolist()]


def class_measures(subject: Classifier) -> Iterator[Measure]:
    if subject.labelled is None:
        return
    ends = {
        name: (
            _listed(e.value),
            _listed(np.minimum(e.low, e.value)),
            _listed(np.maximum(e.high, e.value)),
        )
        for name, e in subject.labelled.per_class(subject.setting.metrics).items()
    }
    for at, label in enumerate(subject.setting.classes):
        for name, (value, low, high) in ends.items():
            yield Measure(subject.name, name, label, None, value[at], low[at], high[at], None)


def _per_label(own: MultilabelEstimator) -> tuple[Array, ...]:
    hits, actual, predicted, total = own.counts[:4]
    cells = [total - actual - predicted + hits, predicted - hits, actual - hits, hits]
    outcome = np.arange(4 * len(hits)) % 4
    mass = np.maximum(0, np.column_stack(cells).ravel())
    return outcome >> 1, outcome & 1, mass, np.array(own.labels, object).repeat(4)


def _per_pair(own: CountEstimator, binary: bool) -> tuple[Array, ...]:
    size = len(own.labels)
    table = own.cells.over(truth=Coded(own.truth, range(size)), pred=Coded(own.pred, range(size)))
    truth, pred = (np.array(axis.labels)[axis.codes] for axis in table.axes.values())
    mass = table.mass
    if binary:  # all four cells, even the empty ones
        keys = truth * size + pred
        listed = np.array(sorted({0, 1, size, size + 1, *keys.tolist()}))
        (truth, pred), mass = np.divmod(listed, size), np.bincount(keys, mass, 2 * size)[listed]
    labels = np.array(own.labels, object)
    return labels[truth], labels[pred], mass


class Confusion(Sequence[Cell]):
    """Held as columns until it is read, since many classes can make a million records."""

    def __init__(self, subjects: Sequence[Classifier]) -> None:
        self._models = {}
        for subject in subjects:
            if own := subject.labelled:
                binary = subject.setting.positive is not None
                truth, pred, mass, *label = (
                    _per_pair(own, binary) if isinstance(own, CountEstimator) else _per_label(own)
                )
                self._models[subject.name] = (
                    truth,
                    pred,
                    mass.astype(float if own.weighted else int),
                    *label,
                )

    @lazy
    def _cells(self) -> list[Cell]:
        return [
            cell
            for name, columns in self._models.items()
            for cell in map(Cell, repeat(name), *[column.tolist() for column in columns])
        ]

    def __len__(self) -> int:
        return sum(len(columns[0]) for columns in self._models.values())

    def __getitem__(self, at: Any) -> Any:
        return self._cells[at]

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells)

    def __repr__(self) -> str:
        return repr(self._cells)
