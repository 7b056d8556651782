"""How much each row counts, and the other columns that travel with it into a tally."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, overload

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import segment_sums, slice_codes
from fourfold.kernels.sorting import gather
from fourfold.tallies.clusters import ClusterIndex


class Extras(NamedTuple):
    """Optional columns beside the truth and the predictions. None means 1 on every row."""

    count: Array | None = None  # type: ignore[assignment]
    """How many identical rows this one stands for."""
    weight: Array | None = None
    """How much each of them matters."""
    cluster: Array | None = None
    """Its code in the state's `Codebook`; None if rows are independent."""
    cost_fp: Array | None = None
    cost_fn: Array | None = None

    def __call__(self, rows: slice | Array) -> Extras:
        """The extras of some rows."""
        return Extras(*[None if column is None else column[rows] for column in self])

    def gathered(self, rows: Array) -> Extras:
        """The same for many row numbers, on several threads."""
        return Extras(*[None if column is None else gather(column, rows) for column in self])

    @classmethod
    def join(cls, parts: Sequence[Extras], sizes: Sequence[int]) -> Extras:
        """Consecutive parts as one. A count that only some parts have is 1 in the others."""
        if any(part.count is not None for part in parts):
            parts = [
                part._replace(count=np.ones(size)) if part.count is None else part
                for part, size in zip(parts, sizes, strict=True)
            ]
        columns = zip(*parts, strict=True)
        return cls(*[None if any(c is None for c in cs) else np.concatenate(cs) for cs in columns])

    @property
    def weight_sum(self) -> Array | None:
        return times(self.count, self.weight)

    @property
    def weight_square_sum(self) -> Array | None:
        """The sum of squared weights that a row stands for, which sets the noise in averages."""
        return times(self.weight_sum, self.weight)


@dataclass(frozen=True)
class Segmented:
    """The extras of rows that are listed slice by slice. All rows together are one slice."""

    extras: Extras
    offsets: Array

    @classmethod
    def whole(cls, extras: Extras, rows: int) -> Segmented:
        return cls(extras, np.array([0, rows]))

    @property
    def size(self) -> int:
        """The number of slices."""
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Array:
        """How many rows each slice stands for."""
        count, offsets = self.extras.count, self.offsets
        return 1.0 * np.diff(offsets) if count is None else segment_sums(count, offsets)

    @lazy
    def slices(self) -> Array | None:
        """The slice of each row; None if there is only one."""
        return slice_codes(self.offsets) if self.size > 1 else None

    @lazy
    def clusters(self) -> ClusterIndex | None:
        codes = self.extras.cluster
        return None if codes is None else ClusterIndex.of(self.slices, codes)


class Recoding(NamedTuple):
    """The new code of each of a tally's slices and clusters. None leaves clusters as they are."""

    slices: Array
    clusters: Array | None = None

    def of_clusters(self, codes: Array | None) -> Array | None:
        return codes if codes is None or self.clusters is None else self.clusters.take(codes)


@overload
def times(one: Array, other: Array | None) -> Array: ...
@overload
def times(one: Array | None, other: Array) -> Array: ...
@overload
def times(one: Array | None, other: Array | None) -> Array | None: ...
def times(one: Array | None, other: Array | None) -> Array | None:
    """The product of two columns, where None is 1 on every row."""
    return other if one is None else one if other is None else one * other
