"""Finding where many values fall among a few sorted marks, which spares sorting the values.

With m marks there are 2m + 1 slots: below the first mark, on it, between it and the next, and
so on.
"""

from __future__ import annotations

import numpy as np

from fourfold.kernels.arrays import Array, plain
from fourfold.kernels.compiler import Loop
from fourfold.kernels.sorting import ordering

_BLOCK = 512  # values whose counters stay in the fastest cache
_FEW = 96  # up to this many marks, comparing with all of them in vectors beats a search


@Loop
def _place(values: Array, marks: Array, out_slots: Array, out_counts: Array) -> None:
    for start in range(0, values.size, _BLOCK):
        block, slots = values[start : start + _BLOCK], out_slots[start : start + _BLOCK]
        slots[:] = 0  # for now, how many marks lie below each value
        if marks.size <= _FEW:
            for at in range(0, marks.size, 8):
                for i in range(block.size):
                    below = np.uint32(0)
                    for k in range(8):
                        below += np.uint32(marks[np.uint64(at + k)] < block[i])
                    slots[i] += below
        else:
            left = marks.size
            while left > 1:  # one step of every search at a time, so that none waits for another
                half = np.uint32(left // 2)
                for i in range(block.size):
                    slots[i] += half * np.uint32(marks[np.uint64(slots[i] + half - 1)] < block[i])
                left -= int(half)
        for i in range(block.size):
            slot = np.uint32(2 * slots[i] + (marks[slots[i]] == block[i]))
            slots[i] = slot
            out_counts[slot] += 1


def _by_sorting(values: Array, marks: Array) -> tuple[Array, Array]:
    """NumPy's search mispredicts a branch at every step, so that its sort is the faster way."""
    ordered, rows = ordering(values)
    ends = np.zeros(2 * len(marks) + 2, np.intp)
    ends[1:-1:2], ends[2::2] = (ordered.searchsorted(marks, end) for end in ("left", "right"))
    ends[-1] = len(values)
    counts, slots = ends[1:] - ends[:-1], np.empty(len(values), np.uint32)
    slots[rows] = np.arange(len(counts), dtype=np.uint32).repeat(counts)
    return slots, counts


def place(values: Array, marks: Array, large: bool) -> tuple[Array, Array]:
    """Each value's slot, and how many fall in each. `large` is of the whole job.

    The marks are distinct, rising and of the values' dtype.
    """
    with _place.if_paid(values, large=large) as compiled:
        if not compiled:
            return _by_sorting(values, marks)
        padded = np.full(len(marks) // 8 * 8 + 8, np.nan, plain(marks).dtype)  # below no value
        padded[: len(marks)] = marks
        slots, counts = np.empty(len(values), np.uint32), np.zeros(2 * len(marks) + 1, np.int64)
        _place(plain(values), padded, slots, counts)
        return slots, counts


@Loop
def _add_by_slot(table: Array, slots: Array, out: Array) -> None:
    for i in range(slots.size):
        out[i] += table[slots[i]]


def add_by_slot(out: Array, table: Array, slots: Array, large: bool) -> None:
    """`out += table[slots]`, for slots that `place` gave."""
    with _add_by_slot.if_paid(slots, large=large) as compiled:
        if compiled:
            _add_by_slot(table, slots, out)
        else:
            out += table.take(slots)
