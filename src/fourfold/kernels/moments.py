"""Means, covariances and extremes of several values that are computed from each row.

The loops and NumPy give means the same bits, as the difference of two models' would magnify any
rounding. Only the sums of products and cubes can differ, in their last digits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array, plain
from fourfold.kernels.compiler import Loop, is_exact, reordering_loop
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.threads import each, spans

_TILE = 512  # rows whose values stay in the fastest cache while every pair is multiplied
_PIECE = 128 * _TILE  # rows worked out at a time; with fewer, threads queue for the interpreter
_MAGNITUDE = 2**63 - 1  # the bits of a float besides its sign


class Term(NamedTuple):
    """`value(xp, truth, pred, constant)` gives one number per row, from float64 columns."""

    name: str
    value: Callable[[Any, Any, Any, Any], Any]
    pred: Array
    constant: float


class Moments(NamedTuple):
    """Weighted moments of several values per row. Any leading axes list separate sets of rows."""

    mass: Any
    mean: Array
    products: Array
    """The sums of products of centred values, for every pair of values."""
    cubes: Array
    """The sums of centred cubes."""

    def pooled(self) -> Moments:
        """Those of the separate sets together, without ever forming raw power sums."""
        mass, means, products, cubes = self
        total = mass.sum()
        mean = means[0] + mass @ (means - means[0]) / total
        shift = means - mean
        pull = mass[:, None] * shift
        cubes = cubes + shift * (3 * products.diagonal(0, 1, 2) + pull * shift)
        return Moments(float(total), mean, products.sum(axis=0) + pull.T @ shift, cubes.sum(axis=0))


class Described(NamedTuple):
    """What one set of rows gives."""

    by_mass: Moments
    by_square: Moments | None
    low: Array
    high: Array
    blocks: Array | None


def combined(parts: Sequence[Any]) -> Described:
    """Several sets of rows as one. Each part has the fields of `Described`."""

    def pooled(moments: list[Moments]) -> Moments:
        return Moments(*map(np.array, zip(*moments, strict=True))).pooled()

    return Described(
        pooled([part.by_mass for part in parts]),
        parts[0].by_square and pooled([part.by_square for part in parts]),
        np.min([part.low for part in parts], axis=0),
        np.max([part.high for part in parts], axis=0),
        None if parts[0].blocks is None else np.array([part.blocks for part in parts]).sum(axis=0),
    )


def value(xp: Any, truth: Any, pred: Any, constant: Any) -> Any:
    """Replaced by a term's own when `_fill` is compiled."""


@Loop
def _fill(truth: Array, pred: Array, constant: float, out: Array) -> None:
    for i in range(truth.size):
        out[i] = value(np, np.float64(truth[i]), np.float64(pred[i]), constant)


@reordering_loop
def _tiles(
    values: Array,
    size: int,
    mean: Array,
    weight: Array | None,
    out_table: Array,
    out_sums: Array,
    out_ends: Array,
) -> None:
    width = mean.size
    weighted = out_table[width]
    for start in range(0, size, _TILE):
        base, rows = np.uint64(start), min(_TILE, size - start)
        for j in range(width):
            row, centred, centre, cubes = values[j, start:], out_table[j], mean[j], 0.0
            ours, low, high = (
                centred if weight is None else weighted,
                out_ends[0, j],
                out_ends[1, j],
            )
            for i in range(rows):
                # Extremes of integers vectorise and those of floats do not.
                key: Any = np.float64(row[i]).view(np.int64)
                key ^= (key >> 63) & _MAGNITUDE
                low, high = min(low, key), max(high, key)
            for i in range(rows):
                centred[i] = offset = row[i] - centre
                if weight is not None:
                    weighted[i] = offset * weight[base + np.uint64(i)]
                cubes += ours[i] * offset * offset
            out_sums[width, j] += cubes
            out_ends[0, j], out_ends[1, j] = low, high
            for k in range(0, j + 1, 2):
                after = min(k + 1, j)
                this, that, one, other = out_table[k], out_table[after], 0.0, 0.0
                for i in range(rows):
                    one += ours[i] * this[i]
                    other += ours[i] * that[i]
                out_sums[j, k] = out_sums[k, j] = out_sums[j, k] + one
                if after > k:
                    out_sums[j, after] = out_sums[after, j] = out_sums[j, after] + other


def _lined(rows: int, length: int) -> Array:
    """Rows that start on a cache line, and are padded so as not to compete for the same ones."""
    room = np.empty(rows * (length + 8) + 8)
    return room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(rows, -1)


def _filler(term: Term, truth: Array, out: Array, compiled: bool) -> Callable[[slice], None]:
    """Writes a term's values on some rows to the start of `out`."""
    if compiled:
        x, y, constant = plain(truth), plain(term.pred), float(term.constant)
        fill = _fill.form(x, y, constant, out, value=term.value)
        return lambda rows: fill(x[rows], y[rows], constant, out)

    def evaluate(rows: slice) -> None:
        x, y = (column[rows].astype(np.float64, copy=False) for column in (truth, term.pred))
        out[: len(x)] = term.value(np, x, y, term.constant)

    return evaluate


def _products(one: Array, other: Array) -> Array:
    """`one @ other.T`, in tiles, which are faster and too short for BLAS to start threads."""
    width, whole = len(one), one.shape[1] - one.shape[1] % _TILE
    products: Array = np.vecdot(one[:, None, whole:], other[:, whole:])
    if whole:
        a, b = (side[:, :whole].reshape(width, -1, _TILE).swapaxes(0, 1) for side in (one, other))
        products += np.vecdot(a[:, :, None], b[:, None], order="C").sum(axis=0)
    return products


_Extras = tuple[Array | None, Array | None, Array | None]
_Spread = tuple[Array, Array, Array, Array]
"""The sums of centred products and cubes, and the least and greatest values."""


def _spread_by_loop(table: Array, size: int, mean: Array, weight: Array | None) -> _Spread:
    width = len(mean)
    sums, ends = (
        np.zeros((width + 1, width)),
        np.array([[_MAGNITUDE] * width, [~_MAGNITUDE] * width]),
    )
    weight = None if weight is None else plain(weight)
    _tiles(table, size, mean, weight, _lined(width + 1, _TILE), sums, ends)
    low, high = (ends ^ ((ends >> 63) & _MAGNITUDE)).view(np.float64)
    return sums[:-1], sums[-1], low, high


def _spread_in_numpy(table: Array, size: int, mean: Array, weight: Array | None) -> _Spread:
    """This overwrites the table."""
    values = table[:, :size]
    low, high = values.min(axis=1), values.max(axis=1)
    values -= mean[:, None]
    weighted = values if weight is None else values * weight
    return _products(weighted, values), np.einsum("in,in->i", weighted * values, values), low, high


def _mean(values: Array, weight: Array | None) -> tuple[float, Array]:
    def total(rows: Array) -> Array:
        sums: Array = (
            np.einsum("in->i", rows) if weight is None else np.einsum("in,n", rows, weight)
        )
        return sums

    mass = float(values.shape[1] if weight is None else weight.sum())
    mean, first = total(values) / mass, values[:, 0]
    # A constant's mean must be exact, so one that is nearly its first value is measured from it.
    near = ((abs(mean - first) < 1e-9 * abs(first)) & (mean != first)).nonzero()[0]
    if len(near):
        mean[near] = first[near] + total(values[near] - first[near, None]) / mass
    return mass, mean


@Loop
def _add_by_block(values: Array, weight: Array | None, block: Array, out: Array) -> None:
    for j in range(len(out)):
        for i in range(block.size):
            out[j, block[i]] += values[j, i] * (1.0 if weight is None else weight[i])


def _by_block(table: Array, mass: Array | None, block: Array, compiled: bool) -> Array:
    totals = np.zeros((len(table) + 1, BLOCKS))
    totals[0] = np.bincount(block, mass, BLOCKS)
    if compiled:
        _add_by_block(table, None if mass is None else plain(mass), plain(block), totals[1:])
    else:
        for out, row in zip(totals[1:], table[:, : len(block)], strict=True):
            out[:] = np.bincount(block, row if mass is None else row * mass, BLOCKS)
    return totals


def _described(table: Array, size: int, extras: _Extras, compiled: bool) -> Described:
    mass, square, block = extras
    blocks = None if block is None else _by_block(table, mass, block, compiled)
    spread = _spread_by_loop if compiled else _spread_in_numpy

    def moments(values: Array, weight: Array | None) -> tuple[Moments, Array, Array]:
        total, mean = _mean(values[:, :size], weight)
        products, cubes, low, high = spread(values, size, mean, weight)
        return Moments(total, mean, products, cubes), low, high

    by_square = None if square is None else moments(table if compiled else table.copy(), square)[0]
    by_mass, low, high = moments(table, mass)
    return Described(by_mass, by_square, low, high, blocks)


def describe(
    terms: Sequence[Term],
    truth: Array,
    extras: Callable[[slice], _Extras],
    large: bool,
) -> Described:
    """The values of some terms, over rows that all have some mass.

    `extras` gives some rows' mass, squared weight and block of clusters, where they have them.
    """

    def work(rows: slice) -> list[Described]:
        table, found = _lined(len(terms), min(_PIECE, rows.stop - rows.start)), []
        fillers = [
            _filler(
                Term(term.name, term.value, term.pred[rows], term.constant),
                truth[rows],
                out,
                compiled,
            )
            for term, out in zip(terms, table, strict=True)
        ]
        for piece in spans(rows.stop - rows.start, _PIECE):
            for fill in fillers:
                fill(piece)
            own = extras(slice(rows.start + piece.start, rows.start + piece.stop))
            found.append(_described(table, piece.stop - piece.start, own, compiled))
        return found

    inputs = truth, *(term.pred for term in terms), *(term.value for term in terms)
    large = large and all(is_exact(term.value) for term in terms)
    with _tiles.if_paid(*inputs, *extras(slice(0)), large=large) as compiled:
        parts = [part for found in each(work, spans(len(truth), 2 * _PIECE)) for part in found]
    return parts[0] if len(parts) == 1 else combined(parts)
