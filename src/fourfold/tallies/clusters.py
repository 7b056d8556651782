"""Which rows belong together: by an id that they share, by their time, or by both."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column, distinct
from fourfold.columns.row_checks import gaps
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import dense_index
from fourfold.kernels.summing import extent
from fourfold.kernels.threads import each_block

MOST_EXACT, BLOCKS = 1000, 1024
"""Up to so many ids are each a cluster. More are hashed into so many blocks."""
MOST_PERIODS = 128

_BLOCK_BITS = np.uint64(7)
_PROBE = 1 << 13  # rows, which nearly always show that there are too many ids


def _numbers(label: Label) -> tuple[int, int]:
    """The same on every machine, and for 7, 7.0 and "7", which files cannot tell apart.

    Among 100,000 texts two would share one checksum, so a text also gets that of its reverse.
    """
    text = str(label).removesuffix(".0")
    if text.removeprefix("-").isdecimal() and len(text) < 19:
        return int(text), 0
    encoded = text.encode("utf-8", "surrogatepass")
    return zlib.crc32(encoded), zlib.crc32(encoded[::-1])


def hashed(numbers: Array) -> Array:
    """Well-mixed 64-bit keys, by SplitMix64's finaliser, whose best bits come last."""

    def mix(part: Array) -> Array:
        mixed = part.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            mixed ^= mixed >> np.uint64(shift)
            mixed *= np.uint64(factor)
        return np.asarray(mixed << _BLOCK_BITS | mixed >> (64 - _BLOCK_BITS))

    return np.concatenate(each_block(lambda rows: mix(numbers[rows]), len(numbers)))


def cluster_keys(column: Column, numbered_items: bool = False) -> Array:
    """A 64-bit key for the id of each row, the same on every machine.

    The numbers of items are their own keys, so that a state can renumber them after another's.
    """
    if not isinstance(column, Coded):
        if column.dtype.kind in "iu" and max(map(abs, extent(column))) < 10**17:
            return column.astype(np.uint64) if numbered_items else hashed(column)
        column = distinct(column)
    pairs = np.fromiter(chain.from_iterable(map(_numbers, column.labels)), np.int64).view(np.uint64)
    # The last bits choose the block, so they stay as they are in saved states.
    keys: Array = (hashed(pairs[::2]) ^ pairs[1::2] << np.uint64(32))[column.codes]
    if (alone := gaps(column)) is not None:  # a row without an id shares it with none
        keys[alone] = hashed(~np.flatnonzero(alone))
    return keys


def _distinct(values: Array) -> Array:
    ordered = np.sort(values)
    return np.asarray(ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])])


def _id_codes(keys: Array, blocks: int) -> tuple[Array, int, Array]:
    """The distinct ids or the blocks, how many blocks there are, and each key's code."""
    ids = _distinct(keys[:: len(keys) // _PROBE + 1])
    if not blocks and len(ids) <= MOST_EXACT:
        ids = _distinct(keys)
    if blocks := blocks or BLOCKS * (len(ids) > MOST_EXACT):
        return np.arange(blocks, dtype=np.uint64), blocks, keys.astype(np.uint16) % blocks
    # A table of the last 16 bits finds nearly every key, many times faster than a search.
    table = np.zeros(1 << 16, np.uint16)
    table[ids.astype(np.uint16)] = np.arange(len(ids))
    codes = table.take(keys.astype(np.uint16))
    missed = np.flatnonzero(ids.take(codes) != keys)
    codes[missed] = ids.searchsorted(keys[missed])
    return ids, 0, codes


def _periods(times: Array, period: float) -> tuple[Array, float]:
    """The start of each period that holds some times, and its length.

    Lengths are powers of two, so the periods are the same however the rows were batched.
    """
    starts = _distinct(np.floor(times / period) * period if period else times)
    while len(starts) > MOST_PERIODS:
        gap = np.partition(np.diff(starts), -MOST_PERIODS)[-MOST_PERIODS]
        period = max(2 * period, 2.0 ** math.floor(math.log2(gap)))
        starts = _distinct(np.floor(starts / period) * period)
    return starts, period


def _time_codes(times: Array, period: float) -> tuple[Array, float, Array]:
    """The periods' starts and length, and each time's code. A few rows spare a sort of all."""
    starts, period = _periods(times[:: len(times) // _PROBE + 1], period)
    if len(starts) == 1 and (times == times[0]).all():
        return starts, period, np.zeros(len(times), np.intp)
    rounded = distinct(np.floor(times / period) * period if period else times)
    values = np.array(rounded.labels, float)
    starts, period = _periods(values, period)
    return starts, period, (starts.searchsorted(values, "right") - 1).take(rounded.codes)


@dataclass(frozen=True)
class Codebook:
    """What the cluster codes of a state's tallies stand for: `period * len(ids) + id`."""

    ids: Array
    """The rising keys of the ids, or the numbers of the blocks. Without ids there is one."""
    blocks: int
    """How many blocks the ids are hashed into, a power of two; 0 while each is its own cluster."""
    times: Array
    """The rising starts of the periods that hold rows. Without times there is one."""
    period: float
    """Their length; 0 while each time is its own period."""

    @property
    def size(self) -> int:
        return len(self.ids) * len(self.times)

    @classmethod
    def encode(
        cls, keys: Array | None, times: Array | None, blocks: int = 0, period: float = 0.0
    ) -> tuple[Codebook, Array]:
        """The codebook of some rows, at least as coarse as is given, and each row's code."""
        ids, blocks, codes = _id_codes(np.zeros(1, np.uint64) if keys is None else keys, blocks)
        starts = np.zeros(1)
        if times is not None:
            starts, period, periods = _time_codes(times, period)
            codes = periods * len(ids) + codes
        codebook = cls(ids, blocks, starts, period)
        return codebook, codes.astype(np.min_scalar_type(codebook.size - 1), copy=False)

    @classmethod
    def merge(cls, parts: Sequence[Codebook]) -> tuple[Codebook, list[Array]]:
        """One for all, and for each part the new code of each of its old ones."""
        merged, codes = cls.encode(
            np.concatenate([np.tile(part.ids, len(part.times)) for part in parts]),
            np.concatenate([part.times.repeat(len(part.ids)) for part in parts]),
            min((part.blocks for part in parts if part.blocks), default=0),
            max(part.period for part in parts),
        )
        return merged, np.split(codes, np.cumsum([part.size for part in parts[:-1]]))

    def renumbered(self, step: int) -> Codebook:
        """With the number of every item `step` higher. Only `merge` can take the result."""
        return replace(self, ids=self.ids + np.uint64(step))


class ClusterIndex(NamedTuple):
    """The pairs of a slice and a cluster that some entries fall in, listed slice by slice."""

    slices: Array
    clusters: Array
    pair: Array | None
    """Of each entry; None if the entries are the pairs."""

    @classmethod
    def of(cls, slices: Array | None, clusters: Array) -> ClusterIndex:
        """None stands for one slice, whose pairs are then all codes, used or not."""
        width = int(clusters.max(initial=0)) + 1
        if slices is None:
            return cls(np.zeros(width, np.intp), np.arange(width), clusters)
        keys, pair = dense_index(slices * width + clusters, (int(slices.max()) + 1) * width)
        pair_slices = keys // width
        return cls(pair_slices, keys - pair_slices * width, pair)

    def totals(self, values: Array | None) -> Array:
        """Per pair, the sum of a value of each entry, or with None the number of entries."""
        if self.pair is None:
            return np.ones(len(self.slices)) if values is None else values
        return np.bincount(self.pair, values, len(self.slices)).astype(np.float64, copy=False)
