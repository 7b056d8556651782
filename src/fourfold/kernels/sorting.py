"""Splitting, sorting and interleaving scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fourfold.kernels.arrays import AnyArray, Array, ArrayT, is_large, namespace, plain, to_host
from fourfold.kernels.compiler import Loop
from fourfold.kernels.threads import each, spans, thread_count


@Loop
def _split(chosen: Array, values: Array, to_rest: int, to_chosen: int, out: Array) -> None:
    for i in range(values.size):
        hit: Any = np.int64(chosen[i])
        out[np.uint64(to_rest + hit * (to_chosen - to_rest))] = values[i]  # no branch to mispredict
        to_chosen += hit
        to_rest += 1 - hit


def split(keys: AnyArray, key: object, values: ArrayT) -> tuple[ArrayT, ArrayT]:
    """New arrays of the values on rows where `keys` equals `key`, and on the other rows."""
    if not is_large(values):
        chosen = keys == key
        if type(values) is np.ndarray:
            return values.compress(chosen), values.compress(~chosen)
        return values[chosen], values[~chosen]
    return _split_large(keys, key, values)


def _split_large(keys: AnyArray, key: object, values: Array) -> tuple[Array, Array]:
    pieces = spans(len(values))

    def mark(rows: slice) -> tuple[Array, int]:
        chosen = keys[rows] == key
        return chosen, int(np.count_nonzero(chosen))

    marks, counts = zip(*each(mark, pieces), strict=True)
    starts = np.cumsum((0, *counts)).tolist()
    out = np.empty(len(values), plain(values[:0]).dtype)

    def move(i: int) -> None:
        rest = starts[-1] + pieces[i].start - starts[i]
        if compiled:
            _split(marks[i], plain(values[pieces[i]]), rest, starts[i], out)
            return
        for start, rows in (starts[i], marks[i].nonzero()[0]), (rest, (~marks[i]).nonzero()[0]):
            plain(values[pieces[i]]).take(rows, out=out[start : start + len(rows)], mode="clip")

    with _split.if_paid(values) as compiled:
        each(move, range(len(pieces)))
    return out[: starts[-1]], out[starts[-1] :]


def sort_all(*arrays: ArrayT) -> tuple[ArrayT, ...]:
    """Sort arrays that the caller owns, in place on the host. NaN goes last."""
    if host := [array for array in arrays if type(array) is np.ndarray]:
        _sort_in_place(host)
        return arrays
    return tuple(namespace(array).sort(array, stable=False) for array in arrays)


def _sort_in_place(arrays: Sequence[Array]) -> None:
    if not any(map(is_large, arrays)):
        for array in arrays:
            array.sort(kind="stable" if array.itemsize == 1 else None)
        return
    # Partitioning at the middle costs a fraction of a sort and gives two threads equal work.
    share = max(1, 1.3 * sum(map(len, arrays)) / thread_count())
    pieces = list(arrays)
    while long := [piece for piece in pieces if len(piece) > share and is_large(piece)]:
        each(lambda piece: piece.partition(len(piece) // 2), long)
        pieces = [piece for piece in pieces if not any(piece is other for other in long)]
        pieces += [half for piece in long for half in np.split(piece, [len(piece) // 2])]
    pieces.sort(key=len, reverse=True)
    each(lambda piece: piece.sort(kind="stable" if piece.itemsize == 1 else None), pieces)


def settle(values: Array, position: int) -> None:
    """Move to a position, and the one before it, the values that sorting would put there."""
    values.partition(position)  # NumPy vectorises this only for a single position
    if position:
        before = values[:position].argmax()
        values[before], values[position - 1] = values[position - 1], values[before]


def gather(values: ArrayT, rows: AnyArray) -> ArrayT:
    """`values[rows]` for a column."""
    if not isinstance(values, np.ndarray):
        taken: ArrayT = namespace(values).take(values, rows)
        return taken
    if not is_large(rows):
        return values.take(to_host(rows))
    source, out = np.ascontiguousarray(values), np.empty(len(rows), values.dtype)
    each(lambda part: source.take(rows[part], out=out[part], mode="clip"), spans(len(rows)))
    return out


def _unpacked(keys: Array, values: Array, low_bits: int) -> tuple[Array, Array]:
    """The values and rows of sorted keys, with the few runs that their leading bits tie mended."""
    rows = keys & low_bits
    ordered = gather(values, rows)
    falls = np.flatnonzero(ordered[1:] < ordered[:-1])
    if falls.size:
        leads = np.unique(keys[falls] & ~low_bits)
        starts = keys.searchsorted(leads)
        sizes = keys.searchsorted(leads | low_bits, "right") - starts
        tied = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        fixed = tied[ordered[tied].argsort()]
        rows[tied], ordered[tied] = rows[fixed], ordered[fixed]
    return ordered, rows


def orderings(
    values: ArrayT, sides: Callable[[ArrayT], Sequence[ArrayT]]
) -> list[tuple[ArrayT, ArrayT]]:
    """For each part into which `sides` splits a column: its values rising, and their rows."""
    if not is_large(values) or values.dtype.kind != "f":
        numbers = namespace(values).arange(values.shape[0], device=values.device)
        parts = zip(map(ordering, sides(values)), sides(numbers), strict=True)
        return [(ordered, gather(rows, order)) for (ordered, order), rows in parts]
    # NumPy sorts integers several times faster than it finds an order, so sort keys that hold a
    # value's leading bits above its row number.
    low_bits = (1 << (len(values) - 1).bit_length()) - 1
    keys, values = np.empty(len(values), np.int64), np.ascontiguousarray(values)

    def pack(part: slice) -> None:
        bits = (values[part].astype(np.float64) + 0.0).view(np.int64)  # adding 0 turns -0 into 0
        bits ^= (bits >> 63) & np.int64(2**63 - 1)  # negative floats sort backwards as integers
        keys[part] = (bits & ~low_bits) | np.arange(part.start, part.stop)

    each(pack, spans(len(values), 1 << 16))
    return [_unpacked(to_host(side), values, low_bits) for side in sort_all(*sides(keys))]


def ordering(values: ArrayT) -> tuple[ArrayT, ArrayT]:
    """The values in rising order, and the rows they came from."""
    if is_large(values) and values.dtype.kind == "f":
        return orderings(values, lambda keys: [keys])[0]
    rows = values.argsort() if type(values) is np.ndarray else namespace(values).argsort(values)
    return gather(values, rows), rows


@Loop
def _add_at(rows: Array, values: Array, out: Array) -> None:
    for i in range(rows.size):
        out[np.uint64(rows[i])] += values[i]


def add_at(out: Array, rows: Array, values: Array) -> None:
    """`out[rows] += values`, for rows that lie within `out` and do not repeat."""
    with _add_at.if_paid(rows, values, out, large=is_large(out)) as compiled:
        if compiled:
            _add_at(plain(rows), plain(values), out)
        else:
            out[rows] += values


@Loop
def _meet(ours: Array, theirs: Array, offset: int, out: Array) -> int:
    edges, below, through = out[0], out[1], out[2]
    one, count = np.uint64(1), np.uint64(1)
    edges[0] = 0
    for i in range(1, ours.size):
        edges[count] = i
        count += np.uint64(ours[i] != ours[i - 1])
    edges[count] = ours.size
    j, end = np.uint64(0), np.uint64(theirs.size)
    for step in range(count):
        value = ours[np.uint64(edges[step])]
        # Four comparisons at a time, without branches: the interleaving is unpredictable.
        while j + np.uint64(4) <= end:
            ahead = np.uint64(0)
            for k in range(4):
                ahead += np.uint64(theirs[j + np.uint64(k)] < value)
            j += ahead
            if ahead < 4:
                break
        else:
            while j < end and theirs[j] < value:
                j += one
        below[step] = offset + np.int64(j)
        while j < end and theirs[j] == value:
            j += one
        through[step] = offset + np.int64(j)
    return count  # type: ignore[return-value]


def meet(ours: ArrayT, theirs: ArrayT, large: bool) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Interleave two sorted arrays, of which ours is not empty. They may be parts of `large` ones.

    For each distinct value of ours: where it starts (and, last, where ours ends), how many of
    theirs lie below it, and how many lie at or below it.
    """
    if type(ours) is not np.ndarray:
        return _met_on_device(ours, theirs)
    others = to_host(theirs)
    start = int(others.searchsorted(ours[0]))
    near = others[start : others.searchsorted(ours[-1], "right")]
    if not large:
        return _searched(ours, near, start)
    with _meet.if_paid(ours, near) as compiled:
        if not compiled:
            return _searched(ours, near, start)
        out = np.empty((3, len(ours) + 1), np.int64)
        count = _meet(plain(ours), plain(near), start, out)
        return out[0, : count + 1], out[1, :count], out[2, :count]


def _met_on_device(ours: ArrayT, theirs: ArrayT) -> tuple[ArrayT, ArrayT, ArrayT]:
    xp = namespace(ours)
    rim = xp.ones(1, dtype=xp.bool, device=ours.device)
    edges = xp.nonzero(xp.concat([rim, ours[1:] != ours[:-1], rim]))[0]
    distinct = gather(ours, edges[:-1])
    below, through = (xp.searchsorted(theirs, distinct, side=end) for end in ("left", "right"))
    return edges, below, through


def _searched(ours: Array, near: Array, start: int) -> tuple[Array, Array, Array]:
    changes = np.ones(len(ours) + 1, bool)
    np.not_equal(ours[1:], ours[:-1], out=changes[1:-1])
    edges = changes.nonzero()[0]
    distinct = ours if len(edges) > len(ours) else ours.take(edges[:-1])
    if 3 * len(near) < 2 * len(distinct):  # the time goes by the values that are sought
        passed = _search(distinct, near)
        through, below = (np.bincount(ends, None, len(edges))[:-1].cumsum() for ends in passed)
    else:
        below, through = _search(near, distinct)
    return edges, below + start, through + start


def _search(values: Array, wanted: Array) -> tuple[Array, Array]:
    """How many sorted values lie below each wanted one, and how many at or below it."""
    below = values.searchsorted(wanted)
    tied = values.take(below, mode="clip") == wanted
    if not tied.any():
        return below, below
    through = below + tied
    longer = (values.take(through, mode="clip") == wanted).nonzero()[0]
    through[longer] = values.searchsorted(wanted[longer], "right")
    return below, through
