"""Means, covariances and extremes of several values that are computed from each row.

The loops and NumPy give two models' means the same bits, as their difference would magnify any
rounding. Sums of products and cubes can differ in their last digits, as can one model's logarithms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array, plain
from fourfold.kernels.compiler import Loop, is_arithmetic, is_exact, reordering_loop
from fourfold.kernels.segments import Number, offsets_of, segment_sums, slice_codes, spread
from fourfold.kernels.summing import extent
from fourfold.kernels.threads import each, spans

_TILE = 512  # rows whose values stay in the fastest cache while every pair is multiplied
_PIECE = 128 * _TILE  # rows worked out at a time; with fewer, threads queue for the interpreter
_MAGNITUDE = 2**63 - 1  # the bits of a float besides its sign


class Term(NamedTuple):
    """`value(xp, truth, pred, constant)` gives one number per row, from float64 columns."""

    name: str
    value: Callable[[Any, Any, Any, Any], Any]
    pred: Array
    constant: Number
    """One, or one for each slice."""


class Moments(NamedTuple):
    """Weighted moments of several values per row. The last axis runs over slices."""

    weight_sum: Array
    mean: Array
    products: Array
    """The sums of products of centred values, for every pair of values."""
    cubes: Array
    """The sums of centred cubes."""

    def pooled(self, offsets: Array) -> Moments:
        """With each run of slices as one, by Chan's update, which forms no raw power sums."""
        weight_sum, means, products, cubes = self
        run, first = slice_codes(offsets), means[:, offsets[:-1]]
        total = segment_sums(weight_sum, offsets)
        mean = first + segment_sums(weight_sum * (means - first[:, run]), offsets) / total
        shift = means - mean[:, run]
        pull = weight_sum * shift
        cubes = cubes + shift * (3 * products.diagonal().T + pull * shift)
        products = products + pull[:, None] * shift
        return Moments(total, mean, segment_sums(products, offsets), segment_sums(cubes, offsets))


class Described(NamedTuple):
    """The moments and extremes of some values in each slice."""

    by_weight: Moments
    by_weight_square: Moments | None
    """The moments under squared weights, where rows have weights."""
    low: Array
    high: Array

    def mapped(self, change: Callable[[Array], Array]) -> Described:
        """With the same change to each array."""
        by_weight_square = self.by_weight_square and Moments(*map(change, self.by_weight_square))
        return Described(
            Moments(*map(change, self.by_weight)),
            by_weight_square,
            change(self.low),
            change(self.high),
        )

    @classmethod
    def pooled(cls, parts: Sequence[Described], slices: Array) -> Described:
        """`slices` gives the new slice of each slice of each part in turn, and leaves none out."""
        order = slices.argsort(kind="stable")
        offsets = offsets_of(np.bincount(slices))

        def joined(arrays: Iterable[Array]) -> Array:
            return np.concatenate(list(arrays), -1).take(order, -1)

        def moments(each_part: Iterable[Moments | None]) -> Moments:
            return Moments(*map(joined, zip(*filter(None, each_part), strict=True))).pooled(offsets)

        by_weight, by_weight_square, low, high = zip(*parts, strict=True)
        return cls(
            moments(by_weight),
            by_weight_square[0] and moments(by_weight_square),
            np.minimum.reduceat(joined(low), offsets[:-1], -1),
            np.maximum.reduceat(joined(high), offsets[:-1], -1),
        )


def value(xp: Any, truth: Any, pred: Any, constant: Any) -> Any:
    """Replaced by a term's own when `_fill` is compiled."""


@Loop
def _fill(truth: Array, pred: Array, constants: Array, offsets: Array, out: Array) -> None:
    for segment in range(constants.size):
        start, stop, constant = offsets[segment], offsets[segment + 1], constants[segment]
        x, y, values = truth[start:stop], pred[start:stop], out[start:stop]
        for i in range(x.size):
            values[i] = value(np, np.float64(x[i]), np.float64(y[i]), constant)


@reordering_loop
def _tiles(
    values: Array,
    offsets: Array,
    means: Array,
    weight: Array | None,
    out_table: Array,
    out_sums: Array,
    out_ends: Array,
) -> None:
    width = len(means)
    weighted = out_table[width]
    for segment in range(offsets.size - 1):
        sums, ends, stop = out_sums[segment], out_ends[segment], offsets[segment + 1]
        for start in range(offsets[segment], stop, _TILE):
            base, rows = np.uint64(start), min(_TILE, stop - start)
            for j in range(width):
                row, centred, centre = values[j, start:], out_table[j], means[j, segment]
                ours = centred if weight is None else weighted
                low, high, cubes = ends[0, j], ends[1, j], 0.0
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
                sums[width, j] += cubes
                ends[0, j], ends[1, j] = low, high
                for k in range(0, j + 1, 2):
                    after = min(k + 1, j)
                    this, that, one, other = out_table[k], out_table[after], 0.0, 0.0
                    for i in range(rows):
                        one += ours[i] * this[i]
                        other += ours[i] * that[i]
                    sums[j, k] = sums[k, j] = sums[j, k] + one
                    if after > k:
                        sums[j, after] = sums[after, j] = sums[j, after] + other


def _lined(rows: int, length: int) -> Array:
    """Rows that start on a cache line, and are padded so as not to compete for the same ones."""
    room = np.empty(rows * (length + 8) + 8)
    return room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(rows, -1)


def _per_row(numbers: Array, offsets: Array) -> Array:
    """In a shape that meets each row of the slices."""
    return numbers if len(offsets) == 2 else numbers.repeat(np.diff(offsets), -1)


def _totals(values: Array, weight: Array | None, offsets: Array) -> Array:
    if len(offsets) > 2:
        return segment_sums(values if weight is None else values * weight, offsets)
    sums = np.einsum("in->i", values) if weight is None else np.einsum("in,n", values, weight)
    return np.asarray(sums[:, None])


def _products(one: Array, other: Array, offsets: Array) -> Array:
    """`one @ other.T` for each slice, which is symmetric."""
    width, whole = len(one), one.shape[1] - one.shape[1] % _TILE
    if len(offsets) > 2:
        products = np.empty((width, width, len(offsets) - 1))
        for j, row in enumerate(one):
            products[j, : j + 1] = products[: j + 1, j] = _totals(other[: j + 1], row, offsets)
        return products
    products = np.vecdot(one[:, None, whole:], other[:, whole:])
    if whole:  # tiles are faster, and too short for BLAS to start threads
        a, b = (side[:, :whole].reshape(width, -1, _TILE).swapaxes(0, 1) for side in (one, other))
        products += np.vecdot(a[:, :, None], b[:, None], order="C").sum(axis=0)
    return np.asarray(products[..., None])


_Weights = tuple[Array | None, Array | None]
_Spread = tuple[Array, Array, Array, Array]
"""The sums of centred products and cubes, and the least and greatest values."""


def _spread_by_loop(table: Array, offsets: Array, mean: Array, weight: Array | None) -> _Spread:
    width, slices = mean.shape
    sums, ends = np.zeros((slices, width + 1, width)), np.empty((slices, 2, width), np.int64)
    ends[:, 0], ends[:, 1] = _MAGNITUDE, ~_MAGNITUDE
    weight = None if weight is None else plain(weight)
    _tiles(table, offsets, plain(mean), weight, _lined(width + 1, _TILE), sums, ends)
    low, high = (ends ^ ((ends >> 63) & _MAGNITUDE)).view(np.float64).transpose(1, 2, 0)
    return sums[:, :-1].transpose(1, 2, 0), sums[:, -1].T, low, high


def _spread_in_numpy(table: Array, offsets: Array, mean: Array, weight: Array | None) -> _Spread:
    """This overwrites the table."""
    values = table[:, : offsets[-1]]
    low, high = (end.reduceat(values, offsets[:-1], 1) for end in (np.minimum, np.maximum))
    values -= _per_row(mean, offsets)
    weighted = values if weight is None else values * weight
    cubes = _totals(weighted * values * values, None, offsets)
    return _products(weighted, values, offsets), cubes, low, high


def _mean(values: Array, weight: Array | None, offsets: Array) -> tuple[Array, Array]:
    weight_sum = (
        1.0 * (offsets[1:] - offsets[:-1]) if weight is None else segment_sums(weight, offsets)
    )
    mean, first = _totals(values, weight, offsets) / weight_sum, values[:, offsets[:-1]]
    # A constant's mean must be exact, so one that is nearly its first value is measured from it.
    near = ((abs(mean - first) < 1e-9 * abs(first)) & (mean != first)).any(axis=1).nonzero()[0]
    if len(near):
        excess = values[near] - _per_row(first[near], offsets)
        mean[near] = first[near] + _totals(excess, weight, offsets) / weight_sum
    return weight_sum, mean


@Loop
def _add_by_group(values: Array, weight: Array | None, group: Array, out: Array) -> None:
    for j in range(len(out)):
        for i in range(group.size):
            out[j, group[i]] += values[j, i] * (1.0 if weight is None else weight[i])


def _by_group(
    table: Array, weight_sum: Array | None, group: Array, out: Array, compiled: bool
) -> None:
    if compiled:
        _add_by_group(table, None if weight_sum is None else plain(weight_sum), plain(group), out)
        return
    for totals, row in zip(out, table[:, : len(group)], strict=True):
        totals += np.bincount(group, row if weight_sum is None else row * weight_sum, len(totals))


def _described(table: Array, offsets: Array, weights: _Weights, compiled: bool) -> Described:
    (weight_sum, weight_square_sum), spread_of = (
        weights,
        _spread_by_loop if compiled else _spread_in_numpy,
    )

    def moments(values: Array, weight: Array | None) -> tuple[Moments, Array, Array]:
        total, mean = _mean(values[:, : offsets[-1]], weight, offsets)
        products, cubes, low, high = spread_of(values, offsets, mean, weight)
        return Moments(total, mean, products, cubes), low, high

    by_weight_square = (
        None
        if weight_square_sum is None
        else moments(table if compiled else table.copy(), weight_square_sum)[0]
    )
    by_weight, low, high = moments(table, weight_sum)
    return Described(by_weight, by_weight_square, low, high)


def _fill_table(
    terms: Sequence[Term], truth: Array, rows: slice, slices: Array, offsets: Array, out: Array
) -> None:
    x = truth[rows].astype(np.float64, copy=False)
    for term, values in zip(terms, out, strict=True):
        constant = term.constant
        if isinstance(constant, np.ndarray):
            constant = _per_row(constant[slices], offsets)
        y = term.pred[rows].astype(np.float64, copy=False)
        values[: len(x)] = term.value(np, x, y, constant)


def _fill_table_by_loop(
    terms: Sequence[Term], truth: Array, rows: slice, slices: Array, offsets: Array, out: Array
) -> None:
    x = plain(truth[rows])
    for term, values in zip(terms, out, strict=True):
        constants = np.full(len(slices), spread(term.constant, slices), np.float64)
        _fill(x, plain(term.pred[rows]), constants, offsets, values, value=term.value)


def describe(
    terms: Sequence[Term],
    truth: Array,
    offsets: Array,
    weights: Callable[[slice], _Weights],
    group: Array | None,
    large: bool,
) -> tuple[Described, Array | None]:
    """The values of some terms in each slice, and their weighted totals in each `group` of rows.

    `weights` gives some rows' weight and squared weight, where they have them. Every slice has
    rows, and every row some weight.
    """
    groups = 0 if group is None else int(group.max()) + 1

    def work(span: slice) -> tuple[list[tuple[Described, Array]], int, Array]:
        table, pieces = _lined(len(terms), min(_PIECE, span.stop - span.start)), []
        lowest, highest = (0, -1) if group is None else map(int, extent(group[span]))
        totals = np.zeros((len(terms), highest + 1 - lowest))
        for start in range(span.start, span.stop, _PIECE):
            rows = slice(start, min(start + _PIECE, span.stop))
            first, stop = offsets.searchsorted(start, "right") - 1, offsets.searchsorted(rows.stop)
            slices, edges = np.arange(first, stop), offsets[first : stop + 1] - start
            edges[0], edges[-1] = 0, rows.stop - start
            fill = _fill_table_by_loop if compiled else _fill_table
            fill(terms, truth, rows, slices, edges, table)
            row_weights = weights(rows)
            if group is not None:
                _by_group(table, row_weights[0], group[rows] - lowest, totals, compiled)
            pieces.append((_described(table, edges, row_weights, compiled), slices))
        return pieces, lowest, totals

    inputs = truth, *(term.pred for term in terms), *(term.value for term in terms), group
    paired = any(term.pred is not terms[0].pred for term in terms)
    large = large and all((is_exact if paired else is_arithmetic)(term.value) for term in terms)
    # Each job has totals of its own, which stay a small part of its rows.
    jobs = spans(len(truth), 2 * _PIECE * (1 + groups // (len(offsets) - 1) // (16 * _TILE)))
    with _tiles.if_paid(*inputs, *weights(slice(0)), large=large) as compiled:
        results = each(work, jobs)
    parts, slices = zip(*(piece for pieces, _, _ in results for piece in pieces), strict=True)
    described = parts[0] if len(parts) == 1 else Described.pooled(parts, np.concatenate(slices))
    if group is None:
        return described, None
    by_group = np.zeros((len(terms), groups))
    for _, lowest, totals in results:
        by_group[:, lowest : lowest + totals.shape[1]] += totals
    return described, by_group
