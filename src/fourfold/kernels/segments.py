"""Arrays whose rows are listed slice by slice, and numbers that there are one of per slice.

`offsets` says where each slice starts and where the last one ends. The slices are always the last
axis of a result. With one slice that axis is dropped, since arithmetic on NumPy's scalars takes a
tenth of the time that it does on arrays of one.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias, TypeVar, cast, overload

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.sorting import ordering
from fourfold.kernels.threads import CHUNK, each

R = TypeVar("R")

Number: TypeAlias = "float | Array"
"""One number, or one for each slice."""
Mask: TypeAlias = "bool | np.bool_ | Array"

_DENSE_KEYS = 1 << 22


def per_slice(values: Array) -> Number:
    """The values, without their last axis if there is only one slice."""
    return values[..., 0][()] if values.shape[-1] == 1 else values


def spread(number: Number, slices: Array | None) -> Number:
    """A number per slice as one per row, given the slice of each row."""
    return number.take(slices, -1) if slices is not None and np.ndim(number) else number  # type: ignore[union-attr]


@overload
def where(condition: Array, chosen: Number, other: Number) -> Array: ...
@overload
def where(condition: Mask, chosen: Number, other: Number) -> Number: ...
def where(condition: Mask, chosen: Number, other: Number) -> Number:
    """`np.where`, which keeps a scalar a scalar."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, chosen, other)
    return chosen if condition else other


def maximum(one: Number, other: Number) -> Number:
    """`np.maximum`, which is quick on scalars. NaN stays NaN."""
    return where((one >= other) | (one != one), one, other)


def minimum(one: Number, other: Number) -> Number:
    """`np.minimum`, which is quick on scalars. NaN stays NaN."""
    return where((one <= other) | (one != one), one, other)


def clip(value: Number, low: Number, high: Number) -> Number:
    """`np.clip`, which is quick on scalars. NaN stays NaN."""
    return minimum(maximum(value, low), high)


def magnitude(value: Number) -> Number:
    """`abs`, whose type mypy loses on a union."""
    return cast(Number, abs(value))


def anywhere(condition: Mask) -> bool:
    """Whether a condition holds in some slice."""
    return bool(condition.any() if isinstance(condition, np.ndarray) else condition)


def offsets_of(sizes: Array) -> Array:
    """The offsets of slices that have these numbers of rows."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.intp)])


def slice_codes(offsets: Array) -> Array:
    """The slice of each row."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def rows_in(offsets: Array, slices: Array) -> tuple[Array, Array]:
    """The rows of some slices in the given order, and their offsets among themselves."""
    sizes = offsets[slices + 1] - offsets[slices]
    packed = offsets_of(sizes)
    return np.arange(packed[-1]) + (offsets[slices] - packed[:-1]).repeat(sizes), packed


def segment_sums(values: Array, offsets: Array) -> Array:
    """The sum of each slice along the last axis, which is 0 for an empty one."""
    starts = offsets[:-1]
    if (filled := starts < offsets[1:]).all():
        return np.asarray(np.add.reduceat(values, starts, -1, np.float64))
    sums = np.zeros((*values.shape[:-1], len(starts)))
    sums[..., filled] = np.add.reduceat(values, starts[filled], -1, np.float64)
    return sums


def dense_index(keys: Array, size: int) -> tuple[Array, Array]:
    """The distinct keys in rising order, and the place of each key among them.

    Keys run from 0 to `size - 1`. A narrow range is counted, which is faster than sorting.
    """
    if size > min(_DENSE_KEYS, 16 * len(keys) + 4096):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(size, bool)
    present[keys] = True
    distinct, places = np.flatnonzero(present), np.empty(size, np.intp)
    places[distinct] = np.arange(len(distinct))
    return distinct, places.take(keys)


def each_segment(work: Callable[[slice], R], offsets: Array) -> list[R]:
    """`work` on the rows of each slice. Threads take many small slices at a time."""
    segments = [slice(*ends) for ends in pairwise(offsets.tolist())]
    starts = {0, *offsets[:-1].searchsorted(np.arange(0, offsets[-1], CHUNK // 2)).tolist()}
    batches = [segments[a:b] for a, b in pairwise([*sorted(starts), len(segments)])]
    return [result for results in each(lambda b: list(map(work, b)), batches) for result in results]


def sort_segments(values: Array, offsets: Array) -> Array:
    """Sort each slice of an array that the caller owns, in place."""
    each_segment(lambda rows: values[rows].sort(), offsets)
    return values


def order_segments(values: Array, offsets: Array) -> tuple[Array, Array]:
    """The values, rising within each slice, and the rows that they came from."""
    ordered, origins = np.empty_like(values), np.empty(len(values), np.intp)

    def work(rows: slice) -> None:
        ordered[rows], places = ordering(values[rows])
        np.add(places, rows.start, origins[rows])

    each_segment(work, offsets)
    return ordered, origins
