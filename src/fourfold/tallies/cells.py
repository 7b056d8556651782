"""Cells: the non-empty cells of a table of labels against labels, each with its totals."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fourfold.columns.coded import Coded, join
from fourfold.columns.label_codes import compact
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import Span, count_pairs
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import dense_index, rows_in, slice_codes
from fourfold.kernels.sorting import gather, ordering, sort_all
from fourfold.tallies.extras import Extras, Recoding, times

RIGHT = "right "
"""With a model's number, the axis that says whether that model was right."""

_Column = tuple[Array, int]
"""Codes, and how many there can be."""


def _combined(columns: Sequence[_Column]) -> Span:
    """One code for each combination of codes."""
    size, codes = math.prod(width for _, width in columns), columns[0][0]
    for column, width in columns[1:]:
        codes = codes.astype(np.int32 if size < 2**31 else np.int64, copy=False)
        codes = codes * width + column.astype(codes.dtype, copy=False)
    return Span(codes, 0, size)


def _tabulated(
    columns: Sequence[_Column], values: Sequence[Array | None]
) -> tuple[Sequence[Array], list[Array]]:
    """Each combination of codes that occurs, in order, with its totals. None counts the rows."""
    shape, rows = [width for _, width in columns], np.empty(0, np.intp)
    if math.prod(shape) <= max(4096, min(len(columns[0][0]), 1 << 20)):
        spans = _combined(columns[:1]), _combined(columns[1:])
        tables = [np.ravel(count_pairs(*spans, column)) for column in values]  # type: ignore[arg-type]
        keys = tables[0].nonzero()[0]
        return np.unravel_index(keys, shape), [table[keys] for table in tables]
    if math.prod(shape) >= 2**63:  # too many for one key, so number the pairs that occur
        pairs, pair = dense_index(np.asarray(_combined(columns[-2:]).values), 2**63)
        codes, sums = _tabulated([*columns[:-2], (pair, len(pairs))], values)
        return [*codes[:-1], *np.divmod(pairs[codes[-1]], shape[-1])], sums
    keys = np.asarray(_combined(columns).values)
    if all(column is None for column in values):
        (keys,) = sort_all(keys)
    else:
        keys, rows = ordering(keys)
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return np.unravel_index(keys[starts], shape), [
        np.diff(starts, append=len(keys)) if c is None else np.add.reduceat(gather(c, rows), starts)
        for c in values
    ]


@dataclass(frozen=True)
class Cells:
    """Listed slice by slice. Memory follows the cells that occur, not the square of the classes."""

    axes: Mapping[str, Coded]
    """Per axis, the label of each cell. There are at least two."""
    totals: Mapping[str, Array]
    """Per cell, its `count` of rows; where given, also `mass`, `square`, the two costs and
    their squares, and with weights their `cross` sums of cost times squared weight."""
    slices: Array
    clusters: Array | None = None

    @classmethod
    def build(cls, axes: Mapping[str, Coded], extras: Extras, slices: Array | None) -> Cells:
        """Tally rows, given the slice of each if there are several."""
        values, weight_sum = {"count": extras.count}, extras.weight_sum
        if extras.weight is not None:
            values |= {"mass": weight_sum, "square": extras.weight_square_sum}
        for name in ("cost_fp", "cost_fn"):
            if (cost := getattr(extras, name)) is not None:
                values[name] = times(cost, weight_sum)
                values[f"{name}_square"] = times(
                    np.square(cost, dtype=float), extras.weight_square_sum
                )
                if extras.weight is not None:
                    values[f"{name}_cross"] = times(cost, extras.weight_square_sum)
        return cls._summed(axes, values, slices, extras.cluster)

    @classmethod
    def _summed(
        cls,
        axes: Mapping[str, Coded],
        values: Mapping[str, Array | None],
        slices: Array | None,
        clusters: Array | None,
    ) -> Cells:
        leading = [(c, int(c.max()) + 1) for c in (slices, clusters) if c is not None]
        labelled = [(axis.codes, len(axis.labels)) for axis in axes.values()]
        codes, sums = _tabulated([*leading, *labelled], list(values.values()))
        return cls(
            {
                name: compact(Coded(column, axes[name].labels))
                for name, column in zip(axes, codes[len(leading) :], strict=True)
            },
            {name: total.astype(np.float64) for name, total in zip(values, sums, strict=True)},
            np.zeros(len(sums[0]), np.intp) if slices is None else codes[0],
            None if clusters is None else codes[len(leading) - 1],
        )

    @classmethod
    def merge(cls, parts: Sequence[Cells], recodings: Sequence[Recoding]) -> Cells:
        """Only the axes and totals that every part has are kept."""
        axes = [name for name in parts[0].axes if all(name in p.axes for p in parts)]
        shared = [name for name in parts[0].totals if all(name in p.totals for p in parts)]
        pairs = list(zip(parts, recodings, strict=True))
        clusters = [c for part, to in pairs if (c := to.of_clusters(part.clusters)) is not None]
        return cls._summed(
            {name: join([part.axes[name] for part in parts]) for name in axes},
            {name: np.concatenate([p.totals[name] for p in parts]) for name in shared},
            np.concatenate([to.slices[part.slices] for part, to in pairs]),
            np.concatenate(clusters) if len(clusters) == len(parts) else None,
        )

    @lazy
    def offsets(self) -> Array:
        return self.slices.searchsorted(np.arange(self.slices[-1] + 2))

    def taken(self, slices: Array) -> Cells:
        """Some of the slices, numbered anew."""
        cells, offsets = rows_in(self.offsets, slices)
        return Cells(
            {name: compact(axis[cells]) for name, axis in self.axes.items()},
            {name: total[cells] for name, total in self.totals.items()},
            slice_codes(offsets),
            None if self.clusters is None else self.clusters[cells],
        )

    def pooled(self, **axes: Coded) -> Cells:
        """Over all clusters and along other axes, which give a label for each present cell."""
        return self._summed(axes, self.totals, self.slices, None)

    def only(self, *axes: str) -> Cells:
        """Pooled over all other axes."""
        if len(axes) == len(self.axes):
            return self
        kept = {name: self.axes[name] for name in axes}
        return self._summed(kept, self.totals, self.slices, self.clusters)

    @property
    def count(self) -> Array:
        return self.totals["count"]

    @property
    def weight_sum(self) -> Array:
        return self.totals.get("mass", self.count)

    @property
    def weight_square_sum(self) -> Array:
        return self.totals.get("square", self.count)
