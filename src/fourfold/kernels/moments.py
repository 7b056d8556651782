"""Means, covariances and extremes of several values that are computed from each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array, plain
from fourfold.kernels.compiler import Loop, is_arithmetic
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.threads import each, each_block, spans

_TILE = 512  # rows whose values stay in the fastest cache while every pair is multiplied
_MAGNITUDE = 2**63 - 1  # the bits of a float besides its sign


class Term(NamedTuple):
    """`values(xp, truth, pred, constant)` gives one value per name, as a tuple."""

    names: tuple[str, ...]
    values: Callable[[Any, Any, Any, Any], tuple[Any, ...]]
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


def _no_values(xp: Any, truth: Any, pred: Any, constant: Any) -> Any:
    return ()


first = second = third = _no_values  # replaced when `_tiles` is compiled


@Loop
def _tiles(
    truth: Any,
    a: Any,
    b: Any,
    c: Any,
    constants: Any,
    weight: Any,
    block: Any,
    out_table: Any,
    out_sums: Any,
    out_ends: Any,
    out_blocks: Any,
) -> None:
    width = out_sums.shape[2]
    weighted = out_table[width]
    for tile in range(out_sums.shape[0]):
        base, sums = np.uint64(tile * _TILE), out_sums[tile]
        rows = min(_TILE, truth.size - tile * _TILE)
        mass = 0.0
        for i in range(rows):
            at = base + np.uint64(i)
            x = np.float64(truth[at])
            values = (
                first(np, x, np.float64(a[at]), constants[0])
                + second(np, x, np.float64(b[at]), constants[1])
                + third(np, x, np.float64(c[at]), constants[2])
            )
            for j in range(len(values)):
                out_table[j, i] = values[j]
            mass += 1.0 if weight is None else weight[at]
        sums[width + 2, 0] = mass
        for j in range(width):
            row, total, cubes = out_table[j], 0.0, 0.0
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
            mean, ours = start + total / mass, row if weight is None else weighted
            for i in range(rows):
                row[i] = centred = row[i] - mean
                if weight is not None:
                    weighted[i] = centred * weight[base + np.uint64(i)]
                cubes += ours[i] * centred * centred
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


def _fused(
    terms: Sequence[Term], truth: Array, mass: Array | None, square: Array | None, block: Any
) -> Described:
    width = sum(len(term.names) for term in terms)
    terms = [*terms, *[terms[0]._replace(values=_no_values)] * (3 - len(terms))]
    parts = dict(zip(("first", "second", "third"), (term.values for term in terms), strict=True))
    given = plain(truth), *(plain(t.pred) for t in terms), tuple(float(t.constant) for t in terms)
    # Rows start on a cache line, and are padded so that they do not compete for the same ones.
    room = np.empty((width + 1) * (_TILE + 8) + 8)
    table = room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(width + 1, -1)
    ends, blocks = np.array([[_MAGNITUDE] * width, [~_MAGNITUDE] * width]), None
    if block is not None:
        block, blocks = plain(block), np.zeros((width + 1, BLOCKS))
        blocks[0] = np.bincount(block, mass, BLOCKS)

    def moments(weight: Array | None, totals: Array) -> Moments:
        sums = np.empty((-(-len(truth) // _TILE), width + 3, width))
        weight = None if weight is None else plain(weight)
        _tiles(*given, weight, block, table, sums, ends, totals, **parts)
        return Moments(sums[:, -1, 0], sums[:, width], sums[:, :width], sums[:, -2]).pooled()

    unread = np.empty((width, BLOCKS))
    by_mass = moments(mass, unread if blocks is None else blocks[1:])
    low, high = (ends ^ ((ends >> 63) & _MAGNITUDE)).view(np.float64)
    by_square = None if square is None else moments(square, unread)
    return Described(by_mass, by_square, low, high, blocks)


def _of_table(values: Array, weight: Array | None) -> Moments:
    """`values` is shaped (values, rows), and is overwritten."""
    mass = float(values.shape[1] if weight is None else weight.sum())
    # Measuring from the first row keeps the mean of a constant exact.
    start = values[:, 0].copy()
    values -= start[:, None]
    shift = (values if weight is None else values * weight).sum(axis=1) / mass
    values -= shift[:, None]
    weighted = values if weight is None else values * weight
    products = np.einsum("in,jn->ij", weighted, values)
    return Moments(mass, start + shift, products, np.einsum("in,in->i", weighted * values, values))


def _portable(
    terms: Sequence[Term], truth: Array, mass: Array | None, square: Array | None, block: Any
) -> Described:
    truth = truth if truth.ndim < terms[0].pred.ndim else truth.astype(np.float64, copy=False)
    table = np.array(
        [
            value
            for term in terms
            for value in term.values(np, truth, term.pred.astype(float, copy=False), term.constant)
        ],
        np.float64,
    )
    low, high, blocks = table.min(axis=1), table.max(axis=1), None
    if block is not None:
        weighted = table if mass is None else table * mass
        blocks = np.array([np.bincount(block, w, BLOCKS) for w in (mass, *weighted)])
    by_square = None if square is None else _of_table(table.copy(), square)
    return Described(_of_table(table, mass), by_square, low, high, blocks)


def describe(
    terms: Sequence[Term],
    truth: Array,
    extras: Callable[[slice], tuple[Array | None, Array | None, Array | None]],
    compiled: bool,
) -> Described:
    """The values of up to three terms, over rows that all have some mass.

    `extras` gives some rows' mass, squared weight and block of clusters, where they have them.
    """
    fused = compiled and is_arithmetic(*(term.values for term in terms))

    def work(rows: slice) -> Described:
        own = [Term(term.names, term.values, term.pred[rows], term.constant) for term in terms]
        return (_fused if fused else _portable)(own, truth[rows], *extras(rows))

    width = max(terms[0].pred[0].size, len(terms))
    parts = each(work, spans(len(truth))) if fused else each_block(work, len(truth), width)
    return parts[0] if len(parts) == 1 else combined(parts)
