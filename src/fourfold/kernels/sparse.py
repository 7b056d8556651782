"""The entries that two sparse matrices share."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.kernels.arrays import Array, is_large, plain
from fourfold.kernels.compiler import Loop
from fourfold.kernels.threads import each, spans


@Loop
def _shared(
    a_rows: Any, a: Any, b_rows: Any, b: Any, width: int, out_entries: Any, out_rows: Any
) -> None:
    last_row = np.full(width, -1, np.int32)
    for row in range(out_rows.size):
        for i in range(a_rows[row], a_rows[row + 1]):
            last_row[np.uint64(a[np.uint64(i)])] = row
        count = 0
        for i in range(b_rows[row], b_rows[row + 1]):
            out_entries[np.uint64(i)] = found = last_row[np.uint64(b[np.uint64(i)])] == row
            count += found
        out_rows[row] = count


def row_sizes(matrix: Any) -> Array:
    return matrix.indptr[1:] - matrix.indptr[:-1]


def shared_entries(a: Any, b: Any) -> tuple[Array, Array]:
    """Whether `a` also stores each entry of `b`, and how many entries they share in each row.

    Both are in compressed rows, with no cell stored twice.
    """
    rows, width = a.shape
    if not is_large(a.indptr):
        a_rows, b_rows = (np.arange(rows).repeat(row_sizes(matrix)) for matrix in (a, b))
        cells = np.sort(np.concat([a_rows * width + a.indices, [rows * width]]))
        wanted = b_rows * width + b.indices
        found = cells.take(cells.searchsorted(wanted)) == wanted
        return found, np.bincount(b_rows[found], minlength=rows)
    found, counts = np.empty(len(b.indices), bool), np.empty(rows, np.int32)
    a_columns, b_columns = plain(a.indices), plain(b.indices)

    def work(part: slice) -> None:
        a_rows, b_rows = (plain(m.indptr[part.start : part.stop + 1]) for m in (a, b))
        _shared(a_rows, a_columns, b_rows, b_columns, int(width), found, counts[part])

    each(work, spans(rows))
    return found, counts
