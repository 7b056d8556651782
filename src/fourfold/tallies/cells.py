"""Cells: the non-empty cells of a table of labels against labels, each with its totals."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fourfold.columns.coded import Coded, join
from fourfold.columns.label_codes import compact
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import Span, count_pairs
from fourfold.kernels.sorting import gather, ordering, sort_all
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.parts import PART, Dealt

RIGHT = "right "
"""With a model's number, the axis that says whether that model was right."""


def _combined(columns: Sequence[Coded]) -> Span:
    """One code for each combination of labels."""
    size = math.prod(len(column.labels) for column in columns)
    codes = columns[0].codes
    for column in columns[1:]:
        codes = codes.astype(np.int32 if size < 2**31 else np.int64, copy=False)
        codes = codes * len(column.labels) + column.codes.astype(codes.dtype, copy=False)
    return Span(codes, 0, size)


def _dense(columns: Sequence[Coded], values: Sequence[Array | None]) -> tuple[Array, list[Array]]:
    spans = _combined(columns[:1]), _combined(columns[1:])
    tables = [np.ravel(count_pairs(*spans, column)) for column in values]  # type: ignore[arg-type]
    keys = tables[0].nonzero()[0]
    return keys, [table[keys] for table in tables]


def _sparse(columns: Sequence[Coded], values: Sequence[Array | None]) -> tuple[Array, list[Array]]:
    keys = np.asarray(_combined(columns).values)
    if all(column is None for column in values):
        (keys,) = sort_all(keys)
    else:
        keys, rows = ordering(keys)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], [
        np.diff(starts, append=len(keys)) if c is None else np.add.reduceat(gather(c, rows), starts)
        for c in values
    ]


@dataclass(frozen=True)
class Cells:
    """Memory follows the cells that occur, never the square of the classes."""

    axes: Mapping[str, Coded]
    """Per axis, the label of each cell. There are at least two."""
    totals: Mapping[str, Array]
    """Per cell, its `count` of rows; where given, also `mass`, `square`, the two costs and
    their squares."""

    @classmethod
    def build(cls, axes: Mapping[str, Coded], extras: Extras) -> Cells:
        """Tally rows."""
        values, mass = {"count": extras.count}, extras.mass
        if extras.weight is not None:
            values |= {"mass": mass, "square": extras.square}
        for name in ("cost_fp", "cost_fn"):
            if (cost := getattr(extras, name)) is not None:
                values[name] = times(cost, mass)
                values[f"{name}_square"] = times(np.square(cost, dtype=float), extras.square)
        if isinstance(extras, Dealt):
            sizes = np.diff(extras.edges)
            axes = {
                PART: Coded(np.arange(len(sizes), dtype=np.int32).repeat(sizes), range(len(sizes))),
                **axes,
            }
        return cls._summed(axes, values)

    @classmethod
    def _summed(cls, axes: Mapping[str, Coded], values: Mapping[str, Array | None]) -> Cells:
        columns = list(axes.values())
        shape = [len(column.labels) for column in columns]
        fits = math.prod(shape) <= max(4096, min(len(columns[0]), 1 << 20))
        keys, sums = (_dense if fits else _sparse)(columns, list(values.values()))
        codes = np.unravel_index(keys, shape)
        return cls(
            {n: compact(Coded(c, axes[n].labels)) for n, c in zip(axes, codes, strict=True)},
            {name: total.astype(np.float64) for name, total in zip(values, sums, strict=True)},
        )

    @classmethod
    def merge(cls, parts: Sequence[Cells]) -> Cells:
        if len(parts) == 1:
            return parts[0]
        axes = [name for name in parts[0].axes if all(name in p.axes for p in parts)]
        shared = [name for name in parts[0].totals if all(name in p.totals for p in parts)]
        return cls._summed(
            {name: join([part.axes[name] for part in parts]) for name in axes},
            {name: np.concatenate([p.totals[name] for p in parts]) for name in shared},
        )

    def apart(self) -> list[Cells]:
        """Of rows that were dealt into parts: those of each."""
        part = self.axes[PART].codes.astype(np.intp)
        cuts = [slice(*ends) for ends in pairwise([0, *np.bincount(part).cumsum().tolist()])]

        def split(axis: Coded) -> list[Coded]:
            used = np.bincount(np.unique(part * len(axis.labels) + axis.codes) // len(axis.labels))
            own = zip((axis[cut] for cut in cuts), (used == len(axis.labels)).tolist(), strict=True)
            return [codes if full else compact(codes) for codes, full in own]

        axes = {name: split(axis) for name, axis in self.axes.items() if name != PART}
        return [
            Cells(
                {n: own[at] for n, own in axes.items()}, {n: t[cut] for n, t in self.totals.items()}
            )
            for at, cut in enumerate(cuts)
        ]

    def over(self, **axes: Coded) -> Cells:
        """The same rows along other axes, which give a label for each of the present cells."""
        return self._summed(axes, self.totals)

    @property
    def count(self) -> Array:
        return self.totals["count"]

    @property
    def mass(self) -> Array:
        return self.totals.get("mass", self.count)

    @property
    def square(self) -> Array:
        return self.totals.get("square", self.count)
