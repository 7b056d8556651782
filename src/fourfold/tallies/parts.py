"""Tallying many parts of a batch in one go, and taking the result apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.moments import Described, Moments, Term
from fourfold.kernels.threads import BLOCK, each
from fourfold.tallies.extras import Extras, times

PART = "part"
"""The axis of cells that says which part they are of."""


class Dealt(Extras):
    """The extras of independent rows that are listed part by part, so that tallies keep them apart.

    Cells then have the axis `PART` first, and each array of sums has a row per part.
    """

    edges: Array
    """Where each part starts, and where the last one ends. None is empty."""

    @classmethod
    def of(cls, extras: Extras, edges: Array) -> Dealt:
        dealt = cls(*extras)
        dealt.edges = edges
        return dealt


def _moments(values: Array, weight: Array | None, edges: Array, varies: Array) -> Moments:
    def total(rows: Array) -> Array:
        return np.add.reduceat(rows, edges[:-1], axis=-1)

    sizes = np.diff(edges)
    mass = sizes.astype(np.float64) if weight is None else total(weight)
    mean = np.where(varies, total(times(values, weight)) / mass, values[:, edges[:-1]])
    centred = values - mean.repeat(sizes, axis=1)
    products = times(centred, weight)[:, None] * centred
    cubes = total(products.diagonal().T * centred)
    return Moments(mass, mean.T, total(products).transpose(2, 0, 1), cubes.T)


def describe_parts(terms: Sequence[Term], truth: Array, extras: Dealt) -> Described:
    """As `moments.describe`, for parts that are each too small to be worth a call."""

    def work(group: tuple[int, int]) -> Described:
        edges = extras.edges[group[0] : group[1] + 1]
        rows, edges = slice(edges[0], edges[-1]), edges - edges[0]
        own, true = extras(rows), truth[rows].astype(np.float64)
        values = np.empty((len(terms), len(true)))
        for out, term in zip(values, terms, strict=True):
            out[:] = term.value(
                np, true, term.pred[rows].astype(np.float64, copy=False), term.constant
            )
        low, high = (end.reduceat(values, edges[:-1], axis=1) for end in (np.minimum, np.maximum))
        by_square = None if own.weight is None else _moments(values, own.square, edges, low != high)
        return Described(
            _moments(values, own.mass, edges, low != high), by_square, low.T, high.T, None
        )

    def joined(parts: Sequence[Moments | None]) -> Moments:
        return Moments(*map(np.concatenate, zip(*filter(None, parts), strict=True)))

    starts = np.unique(extras.edges.searchsorted(np.arange(0, len(truth), BLOCK // 2), "right") - 1)
    found = each(work, list(pairwise([*starts.tolist(), len(extras.edges) - 1])))
    by_mass, by_square, low, high, _ = zip(*found, strict=True)
    squares = by_square[0] and joined(by_square)
    return Described(joined(by_mass), squares, np.concatenate(low), np.concatenate(high), None)
