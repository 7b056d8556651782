"""Counts of multilabel matrices, per label or per row."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.inputs.indicators import is_sparse, marks
from fourfold.kernels.arrays import Array
from fourfold.kernels.summing import sum_down, total_weight
from fourfold.kernels.threads import each_block
from fourfold.tallies.counts import Counts

_COARSE = 4  # booleans are small, so blocks can be this many times longer than usual


def _sparse_three(truth: Array, pred: Array) -> list[Any]:
    from scipy.sparse import csr_array

    truth, pred = (
        matrix if is_sparse(matrix) else csr_array(marks(matrix, name).T)
        for name, matrix in (("y_true", truth), ("y_pred", pred))
    )
    return [truth.multiply(pred), truth, pred]


def _dense_blocks(truth: Array, pred: Array, work: Any) -> list[Any]:
    """Run `work(rows, true marks, predicted marks)` on blocks shaped (labels, rows)."""
    return each_block(
        lambda rows: work(rows, marks(truth, "y_true", rows), marks(pred, "y_pred", rows)),
        len(truth),
        -(-truth.shape[1] // _COARSE),
    )


def _count(marked: Array, axis: int) -> Array:
    return np.add.reduce(marked.view(np.uint8), axis, np.int32)


def tally_labels(truth: Array, pred: Array, weight: Array | None) -> Counts:
    """The counts of each column: integers if unweighted."""

    def count(rows: slice, a: Array, b: Array) -> list[Array]:
        if weight is None:
            return [_count(marked, 1) for marked in (a & b, a, b)]
        return [sum_down(marked.T, weight[rows]) for marked in (a & b, a, b)]

    if is_sparse(truth) or is_sparse(pred):
        hits, actual, predicted = (
            np.bincount(
                m.indices, None if weight is None else weight.repeat(np.diff(m.indptr)), m.shape[1]
            )
            for m in _sparse_three(truth, pred)
        )
    else:
        hits, actual, predicted = np.sum(_dense_blocks(truth, pred, count), axis=0)
    return Counts(hits, actual, predicted, total_weight(truth, weight))


def tally_rows(truth: Array, pred: Array, columns: list[int] | None = None) -> Counts:
    """The counts of each row, over all columns or some: rows take the place of labels."""
    picked: Any = slice(None) if columns is None else columns
    margins = np.empty((3, truth.shape[0]), np.int64)

    def count(rows: slice, a: Array, b: Array) -> None:
        margins[:, rows] = [_count(marked[picked], 0) for marked in (a & b, a, b)]

    if is_sparse(truth) or is_sparse(pred):
        three = _sparse_three(truth, pred)
        margins[:] = [np.diff((m if columns is None else m[:, columns]).indptr) for m in three]
    else:
        _dense_blocks(truth, pred, count)
    return Counts(margins[0], margins[1], margins[2], len(columns or range(truth.shape[1])))


def tally_exact_rows(truth: Array, pred: Array, weight: Array | None) -> float:
    """The rows, or their weight, on which every label is right."""

    def count(rows: slice, a: Array, b: Array) -> Any:
        return sum_down((a == b).all(axis=0), None if weight is None else weight[rows])

    if not (is_sparse(truth) or is_sparse(pred)):
        return float(sum(_dense_blocks(truth, pred, count)))
    counts = tally_rows(truth, pred)
    return float(sum_down(2 * counts.hits == counts.actual + counts.predicted, weight))
