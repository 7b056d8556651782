"""Means, covariances and extremes of several values that are computed from each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array, plain
from fourfold.kernels.compiler import Loop, is_arithmetic
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.threads import CHUNK, each, spans

_TILE = 512  # rows whose values stay in the fastest cache while every pair is multiplied
_PIECE = 32 * _TILE  # rows whose values are worked out at a time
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


@Loop
def _tiles(
    values: Array,
    size: int,
    weight: Array | None,
    block: Array | None,
    out_table: Array,
    out_sums: Array,
    out_ends: Array,
    out_blocks: Array,
) -> None:
    width = out_sums.shape[2]
    weighted = out_table[width]
    for tile in range(out_sums.shape[0]):
        base, sums = np.uint64(tile * _TILE), out_sums[tile]
        rows = min(_TILE, size - tile * _TILE)
        mass = 0.0
        for i in range(rows):
            mass += 1.0 if weight is None else weight[base + np.uint64(i)]
        sums[width + 2, 0] = mass
        for j in range(width):
            row, centred, total, cubes = values[j, tile * _TILE :], out_table[j], 0.0, 0.0
            start, low, high = row[0], out_ends[0, j], out_ends[1, j]
            for i in range(rows):
                total += (row[i] - start) * (1.0 if weight is None else weight[base + np.uint64(i)])
                # Extremes of integers vectorise and those of floats do not.
                key: Any = np.float64(row[i]).view(np.int64)
                key ^= (key >> 63) & _MAGNITUDE
                low, high = min(low, key), max(high, key)
            if block is not None:
                for i in range(rows):
                    at = base + np.uint64(i)
                    out_blocks[j, block[at]] += row[i] * (1.0 if weight is None else weight[at])
            mean, ours = start + total / mass, centred if weight is None else weighted
            for i in range(rows):
                centred[i] = offset = row[i] - mean
                if weight is not None:
                    weighted[i] = offset * weight[base + np.uint64(i)]
                cubes += ours[i] * offset * offset
            sums[width, j], sums[width + 1, j] = mean, cubes
            out_ends[0, j], out_ends[1, j] = low, high
            for k in range(0, j + 1, 2):
                after = min(k + 1, j)
                this, that, one, other = out_table[k], out_table[after], 0.0, 0.0
                for i in range(rows):
                    one += ours[i] * this[i]
                    other += ours[i] * that[i]
                sums[j, k] = sums[k, j] = one
                sums[j, after] = sums[after, j] = other


def _lined(rows: int, length: int) -> Array:
    """Rows that start on a cache line, and are padded so as not to compete for the same ones."""
    room = np.empty(rows * (length + 8) + 8)
    return room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(rows, -1)


def _evaluate(term: Term, truth: Array, pred: Array, out: Array) -> None:
    truth, pred = truth.astype(np.float64, copy=False), pred.astype(np.float64, copy=False)
    out[: len(truth)] = term.value(np, truth, pred, term.constant)


def _filler(term: Term, truth: Array, out: Array) -> Callable[[slice], None]:
    """Writes a term's values on some rows to `out`, with a loop if the term allows one."""
    pred, constant = plain(term.pred), float(term.constant)
    if not is_arithmetic(term.value):
        return lambda rows: _evaluate(term, truth[rows], pred[rows], out)
    fill = _fill.form(truth, pred, constant, out, value=term.value)
    return lambda rows: fill(truth[rows], pred[rows], constant, out)


def _compiled(
    terms: Sequence[Term],
    truth: Array,
    mass: Array | None,
    square: Array | None,
    block: Array | None,
) -> Described:
    """One loop per term and one for all moments, so no choice of terms needs its own."""
    width, truth = len(terms), plain(truth)
    values, table = _lined(width, _PIECE), _lined(width + 1, _TILE)
    fillers = [_filler(term, truth, out) for term, out in zip(terms, values, strict=True)]
    ends = np.array([[_MAGNITUDE] * width, [~_MAGNITUDE] * width])
    weights = [None if w is None else plain(w) for w in (mass, square)[: 1 + (square is not None)]]
    sums = np.empty((len(weights), -(-len(truth) // _TILE), width + 3, width))
    totals = np.zeros((width + 1, BLOCKS))
    for rows in spans(len(truth), _PIECE):
        for fill in fillers:
            fill(rows)
        size, blocks = rows.stop - rows.start, None if block is None else plain(block[rows])
        for weight, tiles in zip(weights, sums[:, rows.start // _TILE :], strict=True):
            weight, tiles = None if weight is None else weight[rows], tiles[: _PIECE // _TILE]
            _tiles(values, size, weight, blocks, table, tiles, ends, totals[1:])
            blocks = None  # they hold mass, not its square
    moments = [Moments(s[:, -1, 0], s[:, width], s[:, :width], s[:, -2]).pooled() for s in sums]
    low, high = (ends ^ ((ends >> 63) & _MAGNITUDE)).view(np.float64)
    if block is not None:
        totals[0] = np.bincount(block, mass, BLOCKS)
    by_square = None if square is None else moments[1]
    return Described(moments[0], by_square, low, high, None if block is None else totals)


def _products(one: Array, other: Array) -> Array:
    """`one @ other.T`, in tiles, which are faster and too short for BLAS to start threads."""
    width, whole = len(one), one.shape[1] - one.shape[1] % _TILE
    products: Array = np.vecdot(one[:, None, whole:], other[:, whole:])
    if whole:
        a, b = (side[:, :whole].reshape(width, -1, _TILE).swapaxes(0, 1) for side in (one, other))
        products += np.vecdot(a[:, :, None], b[:, None], order="C").sum(axis=0)
    return products


def _centre(values: Array, weight: Array | None, varies: Array) -> Moments:
    """The moments of `values`, shaped (values, rows). Their means are taken off in place."""
    if weight is None:
        mass, total = float(values.shape[1]), np.einsum("in->i", values)
    else:
        mass, total = float(weight.sum()), np.einsum("in,n->i", values, weight)
    mean = np.where(varies, total / mass, values[:, 0])  # so that a constant's is exact
    values -= mean[:, None]
    weighted = values if weight is None else values * weight
    cubes = np.einsum("in,in->i", weighted * values, values)
    return Moments(mass, mean, _products(weighted, values), cubes)


def _portable(
    terms: Sequence[Term],
    truth: Array,
    mass: Array | None,
    square: Array | None,
    block: Array | None,
) -> Described:
    table = _lined(len(terms), len(truth))[:, : len(truth)]
    for term, out in zip(terms, table, strict=True):
        _evaluate(term, truth, term.pred, out)
    low, high, blocks = table.min(axis=1), table.max(axis=1), None
    if block is not None:
        weighted = table if mass is None else table * mass
        blocks = np.array([np.bincount(block, w, BLOCKS) for w in (mass, *weighted)])
    by_mass, by_square = _centre(table, mass, low != high), None
    if square is not None:
        by_square = _centre(table, square, low != high)
        by_square = by_square._replace(mean=by_mass.mean + by_square.mean)
    return Described(by_mass, by_square, low, high, blocks)


def describe(
    terms: Sequence[Term],
    truth: Array,
    extras: Callable[[slice], tuple[Array | None, Array | None, Array | None]],
    large: bool,
) -> Described:
    """The values of some terms, over rows that all have some mass.

    `extras` gives some rows' mass, squared weight and block of clusters, where they have them.
    """

    def work(rows: slice) -> Described:
        own = [Term(term.name, term.value, term.pred[rows], term.constant) for term in terms]
        return (_compiled if compiled else _portable)(own, truth[rows], *extras(rows))

    inputs = truth, *(term.pred for term in terms), *(term.value for term in terms)
    with _tiles.if_paid(*inputs, *extras(slice(0)), large=large) as compiled:
        parts = each(work, spans(len(truth), CHUNK if compiled else _PIECE))
    return parts[0] if len(parts) == 1 else combined(parts)
