"""Multilabel input: matrices of 0 and 1 with a column per label, dense or sparse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import AnyColumn, Column, shape_of
from fourfold.columns.label_codes import label_list
from fourfold.columns.numbers import as_numbers
from fourfold.columns.row_checks import refuse_gaps, refuse_rows
from fourfold.errors import InputError, InputTypeError, quoted
from fourfold.kernels.arrays import Array, Sparse, to_host
from fourfold.kernels.summing import extent

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Matrix: TypeAlias = Array | Sparse

_REMEDY = "A multilabel matrix holds only 0 and 1; pass class labels as one column."


def is_sparse(value: object) -> TypeIs[Sparse]:
    return hasattr(value, "tocsr")


def is_matrix(column: AnyColumn | Sparse) -> bool:
    """Whether there are several values per row."""
    return shape_of(column)[1:] not in ((), (1,))


def is_zero_or_one(column: Column, besides: Sequence[Label] = ()) -> bool:
    """Whether there is nothing else in it, but for gaps."""
    if isinstance(column, Coded):
        return set(column.labels) <= {0, 1, None, *besides}

    def fits(part: Array) -> bool:  # a few comparisons take a tenth of the time of `np.isin`
        known = part != part
        for value in (0, 1, *(label for label in besides if isinstance(label, int | float))):
            known |= part == value
        return bool(known.all())

    return fits(column[:1]) and fits(column)


def read_sparse(value: Any, name: str) -> Sparse:
    """The matrix in compressed rows that store each 1 once, and nothing else."""
    if not is_matrix(value):
        raise InputTypeError(
            f"{name} is sparse with one column, but sparse input is for multilabel matrices. "
            f"Pass {name}.toarray()."
        )
    matrix = value.tocsr()
    if matrix.nnz and not (matrix.has_canonical_format and extent(matrix.data) == (1, 1)):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if (other := matrix.data != 1).any():
            raise InputError(f"{name} stores {quoted(matrix.data[other.argmax()])}. {_REMEDY}")
    checked: Sparse = matrix
    return checked


def same_matrices(**columns: AnyColumn | Sparse) -> list[Matrix]:
    """Matrices of numbers with one shape, on the host."""
    shapes = {name: shape_of(column) for name, column in columns.items()}
    if len(set(shapes.values())) > 1 or any(len(shape) != 2 for shape in shapes.values()):
        listing = " and ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise InputError(f"{listing}. Give each a row per sample and the same columns.")
    return [c if is_sparse(c) else to_host(as_numbers(c, name)) for name, c in columns.items()]


def marks(matrix: Matrix, name: str, rows: slice = slice(None)) -> Array:
    """Some rows of a multilabel matrix as checked booleans, with the rows on the last axis."""
    if is_sparse(matrix):
        return matrix[rows].toarray().T.astype(bool)
    block = matrix[rows]
    marked = block != 0
    if block.dtype.kind != "b" and np.count_nonzero(block == 1) != np.count_nonzero(marked):
        refuse_gaps(matrix, name)
        refuse_rows(matrix, (matrix != 0) & (matrix != 1), name, "a value besides 0 and 1", _REMEDY)
    return np.ascontiguousarray(marked.T)


def column_list(labels: Any, width: int) -> list[int]:
    """The columns that `labels=` picks from a multilabel matrix."""
    picked: list[Any] = label_list(labels)
    for label in picked:
        if label not in range(width):
            raise InputError(
                f"labels lists {quoted(label)}, but the labels of a multilabel matrix are its "
                f"column numbers. Use 0 to {width - 1}."
            )
    return [int(label) for label in picked]
