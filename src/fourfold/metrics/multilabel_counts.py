"""Counts of multilabel matrices, per label or per row."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fourfold.columns.indicators import Matrix, is_sparse, marks
from fourfold.kernels.arrays import Array, Sparse
from fourfold.kernels.counting import Span, bin_sums, count_codes, count_marked
from fourfold.kernels.sparse import row_sizes, shared_entries
from fourfold.kernels.summing import sum_down, total_weight
from fourfold.kernels.threads import each_block
from fourfold.tallies.counts import Counts

R = TypeVar("R")

_COARSE = 4  # booleans are small, so blocks can be this many times longer than usual


def _as_sparse(truth: Matrix, pred: Matrix) -> list[Sparse]:
    from scipy.sparse import csr_array

    return [
        matrix if is_sparse(matrix) else csr_array(marks(matrix, name).T)
        for name, matrix in (("y_true", truth), ("y_pred", pred))
    ]


def _dense_blocks(truth: Matrix, pred: Matrix, work: Callable[[slice, Array, Array], R]) -> list[R]:
    """Run `work(rows, true marks, predicted marks)` on blocks shaped (labels, rows)."""
    return each_block(
        lambda rows: work(rows, marks(truth, "y_true", rows), marks(pred, "y_pred", rows)),
        truth.shape[0],
        -(-truth.shape[1] // _COARSE),
    )


def _count(marked: Array, axis: int) -> Array:
    counts: Array = np.add.reduce(marked.view(np.uint8), axis, np.int32)
    return counts


def tally_labels(truth: Matrix, pred: Matrix, weight: Array | None) -> Counts:
    """The counts of each column: integers if unweighted."""

    def count(rows: slice, a: Array, b: Array) -> list[Array]:
        if weight is None:
            return [_count(marked, 1) for marked in (a & b, a, b)]
        return [sum_down(marked.T, weight[rows]) for marked in (a & b, a, b)]

    if is_sparse(truth) or is_sparse(pred):
        a, b = _as_sparse(truth, pred)
        is_shared, _ = shared_entries(a, b)
        a_weight, b_weight = (
            None if weight is None else weight.repeat(row_sizes(m)) for m in (a, b)
        )
        columns, flags = Span(b.indices, 0, b.shape[1]), Span(is_shared, 0, 2)
        by_outcome = count_codes(columns, flags, b_weight)
        hits, predicted = by_outcome[:, 1], by_outcome.sum(axis=1)
        actual = bin_sums(a.indices, a.shape[1], a_weight)
    else:
        hits, actual, predicted = np.sum(_dense_blocks(truth, pred, count), axis=0)
    return Counts(hits, actual, predicted, total_weight(truth, weight))


def tally_rows(truth: Matrix, pred: Matrix, columns: list[int] | None = None) -> Counts:
    """The counts of each row, over all columns or some: rows take the place of labels."""
    picked = slice(None) if columns is None else columns
    margins = np.empty((3, truth.shape[0]), np.int64)

    def count(rows: slice, a: Array, b: Array) -> None:
        margins[:, rows] = [_count(marked[picked], 0) for marked in (a & b, a, b)]

    if is_sparse(truth) or is_sparse(pred):
        a, b = (m if columns is None else m[:, columns] for m in _as_sparse(truth, pred))
        margins[0], margins[1], margins[2] = shared_entries(a, b)[1], row_sizes(a), row_sizes(b)
    else:
        _dense_blocks(truth, pred, count)
    return Counts(margins[0], margins[1], margins[2], len(columns or range(truth.shape[1])))


def tally_exact_rows(truth: Matrix, pred: Matrix, weight: Array | None) -> tuple[float, float]:
    """The rows, or their weight, on which every label is right, and the others."""

    def count(rows: slice, a: Array, b: Array) -> tuple[float, float]:
        return count_marked((a == b).all(axis=0), None if weight is None else weight[rows])

    if not (is_sparse(truth) or is_sparse(pred)):
        right, wrong = map(sum, zip(*_dense_blocks(truth, pred, count), strict=True))
        return right, wrong
    a, b = _as_sparse(truth, pred)
    _, hits = shared_entries(a, b)
    return count_marked((hits == row_sizes(a)) & (hits == row_sizes(b)), weight)
