"""Many short lists that lie end to end, as the items of queries do. `offsets` says where."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fourfold.kernels.arrays import Array, is_large, plain
from fourfold.kernels.compiler import Loop
from fourfold.kernels.threads import BLOCK, CHUNK, each, spans

_MIX = np.uint64(0x9E3779B97F4A7C15)
_FEW_SCANS = 48  # of all values; more take longer than sorting them


def sorted_lists(values: Array, offsets: Array) -> Array:
    """A copy with each list rising. Lists of one length are sorted as the rows of a matrix."""
    sizes, ordered = np.diff(offsets), np.empty_like(values)
    by_size = sizes.argsort(kind="stable")
    alike = np.split(by_size, np.flatnonzero(np.diff(sizes[by_size], prepend=0)))[1:]

    def work(lists: Array) -> None:
        starts, size = offsets[lists], sizes[lists[0]]
        matrix = sliding_window_view(values, size)[starts]
        matrix.sort()
        sliding_window_view(ordered, size, writeable=True)[starts] = matrix

    each(work, [s[part] for s in alike for part in spans(len(s), 1 + 4 * BLOCK // sizes[s[0]])])
    return ordered


@Loop
def _scan(values: Array, starts: Array, stops: Array, rows: Array, out: Array) -> None:
    for i in range(rows.size):
        value, greater, equal = values[rows[i]], 0, 0
        others = values[starts[i] : stops[i]]
        for j in range(others.size):
            greater += others[j] > value
            equal += others[j] == value
        out[i, 0], out[i, 1] = greater, equal


def standings(values: Array, offsets: Array, rows: Array, lists: Array) -> tuple[Array, Array]:
    """For some rows and their lists: how many values there are greater, and how many equal."""
    starts, stops, values = offsets[lists], offsets[lists + 1], plain(values)
    counts = np.empty((len(rows), 2), np.intp)

    def scan(part: slice) -> None:
        _scan(values, starts[part], stops[part], rows[part], counts[part])

    def search(part: slice) -> None:
        sought, ends = values[rows[part]], []
        for precedes in np.less, np.less_equal:
            at, stop = starts[part].copy(), stops[part]
            for bit in reversed(range(int((stop - at).max()).bit_length())):
                probe = at + ((1 << bit) - 1)
                at += ((probe < stop) & precedes(ordered.take(probe, mode="clip"), sought)) << bit
            ends.append(at)
        counts[part, 0], counts[part, 1] = stop - ends[1], ends[1] - ends[0]

    few = (stops - starts).sum() <= _FEW_SCANS * len(values)
    with _scan.if_paid(values, large=few and is_large(values)) as compiled:
        ordered = values if compiled else sorted_lists(values, offsets)
        each(scan if compiled else search, spans(len(rows), min(BLOCK, len(rows) // 8 + 256)))
    return counts[:, 0], counts[:, 1]


@Loop
def _find_repeat(keys: Array, offsets: Array, out_table: Array) -> int:
    for at in range(offsets.size - 1):
        start, stop = offsets[at], offsets[at + 1]
        shift = np.uint64(60 - int(np.log2(stop - start + 1)))
        for row in range(start, stop):
            slot: Any = keys[row] * _MIX >> shift
            while out_table[slot] >= start:  # The rows of earlier lists count as empty slots.
                if keys[out_table[slot]] == keys[row]:
                    return row
                slot = (slot + np.uint64(1)) & np.uint64(out_table.size - 1)
            out_table[slot] = row
    return 0


def repeated_row(keys: Array, offsets: Array) -> int:
    """A row whose 64-bit key is also on an earlier row of its list, or else 0."""

    def search(lists: slice) -> int:
        some = offsets[lists.start : lists.stop + 1]
        table = np.full(8 << int(np.diff(some).max() + 1).bit_length(), -1)
        return int(_find_repeat(keys, some, table))

    with _find_repeat.if_paid(large=is_large(keys)) as compiled:
        if compiled:
            return max(each(search, spans(len(offsets) - 1, 1 + CHUNK * len(offsets) // len(keys))))
        ordered = sorted_lists(keys, offsets)
        for row in np.setdiff1d(np.flatnonzero(ordered[1:] == ordered[:-1]) + 1, offsets)[:1]:
            start = offsets[offsets.searchsorted(row) - 1]
            return int(start + np.flatnonzero(keys[start:] == ordered[row])[1])
        return 0


def pair_keys(keys: Array, lists: Array) -> Array:
    """One 64-bit key for a key and the number of its list."""
    return np.asarray(keys.view(np.int64) + lists * _MIX.view(np.int64))


def place_in_tie(keys: Array, order: Array) -> Array:
    """For each row, how many rows with its key come earlier in an order that sorts the keys."""
    places = np.empty_like(order, int)
    places[order] = np.arange(len(order)) - keys[order].searchsorted(keys[order])
    return places
