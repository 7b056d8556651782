"""The entries that two sparse matrices share."""

from __future__ import annotations

import numpy as np

from fourfold.kernels.arrays import Array, Sparse, is_large, plain
from fourfold.kernels.compiler import Loop
from fourfold.kernels.threads import each, spans


@Loop
def _shared(
    a_rows: Array,
    a: Array,
    b_rows: Array,
    b: Array,
    width: int,
    out_entries: Array,
    out_rows: Array,
) -> None:
    last_row = np.full(width, -1, np.int32)
    for row in range(out_rows.size):
        for i in range(a_rows[row], a_rows[row + 1]):
            last_row[np.uint64(a[np.uint64(i)])] = row
        count = 0
        for i in range(b_rows[row], b_rows[row + 1]):
            out_entries[np.uint64(i)] = is_shared = last_row[np.uint64(b[np.uint64(i)])] == row
            count += is_shared
        out_rows[row] = count


def row_sizes(matrix: Sparse) -> Array:
    return np.diff(matrix.indptr)


def _searched(a: Sparse, b: Sparse) -> tuple[Array, Array]:
    rows, width = a.shape
    a_rows, b_rows = (np.arange(rows).repeat(row_sizes(matrix)) for matrix in (a, b))
    cells = np.sort(np.concat([a_rows * width + a.indices, [rows * width]]))
    wanted = b_rows * width + b.indices
    is_shared = cells.take(cells.searchsorted(wanted)) == wanted
    return is_shared, np.bincount(b_rows[is_shared], minlength=rows)


def _walked(a: Sparse, b: Sparse) -> tuple[Array, Array]:
    rows, width = a.shape
    is_shared, counts = np.empty(len(b.indices), bool), np.empty(rows, np.int32)
    a_columns, b_columns = plain(a.indices), plain(b.indices)

    def work(part: slice) -> None:
        a_rows, b_rows = (plain(m.indptr[part.start : part.stop + 1]) for m in (a, b))
        _shared(a_rows, a_columns, b_rows, b_columns, int(width), is_shared, counts[part])

    each(work, spans(rows))
    return is_shared, counts


def shared_entries(a: Sparse, b: Sparse) -> tuple[Array, Array]:
    """Whether `a` also stores each entry of `b`, and how many entries they share in each row.

    Neither stores a cell twice.
    """
    with _shared.if_paid(a.indices, b.indices, large=is_large(a.indptr)) as compiled:
        return _walked(a, b) if compiled else _searched(a, b)
