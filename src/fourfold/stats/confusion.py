"""What each model does class by class: its rates, and the cells of its confusion matrix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.kernels.arrays import Array
from fourfold.stats.count_estimator import CountEstimator, LabelEstimator
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.intervals import NAN
from fourfold.stats.results import Cell, Measure, Records


def class_measures(evaluation: ClassifierEvaluation) -> Iterator[Measure]:
    if evaluation.labelled is None:
        return
    per_class = evaluation.labelled.per_class(evaluation.setting.metrics)
    columns = {name: np.array(estimate[:3]).T.tolist() for name, estimate in per_class.items()}
    for at, label in enumerate(evaluation.setting.classes):
        for name, rows in columns.items():
            yield Measure.of(evaluation.name, name, label, None, *rows[at], NAN, NAN)


def _per_label(estimator: LabelEstimator) -> tuple[Array, ...]:
    hits, actual, predicted, total = estimator.counts[:4]
    cells = [total - actual - predicted + hits, predicted - hits, actual - hits, hits]
    outcome = np.arange(4 * len(hits)) % 4
    weight_sum = np.maximum(0, np.column_stack(cells).ravel())
    return outcome >> 1, outcome & 1, weight_sum, np.array(estimator.labels, object).repeat(4)


def _per_pair(estimator: CountEstimator, binary: bool) -> tuple[Array, ...]:
    size = len(estimator.labels)
    table = estimator.cells.pooled(
        truth=Coded(estimator.truth, range(size)), pred=Coded(estimator.pred, range(size))
    )
    truth, pred = (np.array(axis.labels)[axis.codes] for axis in table.axes.values())
    weight_sum = table.weight_sum
    if binary:  # all four cells, even the empty ones
        keys = truth * size + pred
        listed = np.array(sorted({0, 1, size, size + 1, *keys.tolist()}))
        (truth, pred), weight_sum = (
            np.divmod(listed, size),
            np.bincount(keys, weight_sum, 2 * size)[listed],
        )
    labels = np.array(estimator.labels, object)
    return labels[truth], labels[pred], weight_sum


def _cells(model: str, columns: Sequence[Array]) -> Iterator[Cell]:
    return map(Cell, repeat(model), *[column.tolist() for column in columns])


def confusion(evaluations: Sequence[ClassifierEvaluation]) -> Records[Cell]:
    """The cells of each model's confusion matrix."""
    makers = []
    for evaluation in evaluations:
        if estimator := evaluation.labelled:
            binary = evaluation.setting.positive is not None
            truth, pred, weight_sum, *label = (
                _per_pair(estimator, binary)
                if isinstance(estimator, CountEstimator)
                else _per_label(estimator)
            )
            weight_sum = weight_sum.astype(float if estimator.weighted else int)
            makers.append(partial(_cells, evaluation.name, (truth, pred, weight_sum, *label)))
    return Records(*makers)
