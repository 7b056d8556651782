"""A group is a unit: a query, a series or a sentence is one case that is made of many rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fourfold.errors import InputError, option
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import dense_index, offsets_of, rows_in
from fourfold.rows.batch import CLUSTER, COUNT, GROUP, Given, Role
from fourfold.rows.checked import Checked
from fourfold.tallies.extras import Segmented


@dataclass(frozen=True)
class Grouping:
    """Which rows make each group. They keep their order within it."""

    offsets: Array
    """Of the groups among the arranged rows."""
    order: Array | None = None
    """The rows, group by group; None if they are listed so already."""

    @classmethod
    def of(cls, keys: Array, slices: Array | None = None) -> Grouping:
        """By a key for each row. Where rows are listed slice by slice, so are their groups."""
        changes = keys[1:] != keys[:-1]
        if slices is not None:
            changes |= slices[1:] != slices[:-1]
        runs = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(keys)]])
        distinct, group = np.unique(keys[runs[:-1]], return_inverse=True)
        if slices is not None:
            group += slices[runs[:-1]] * len(distinct)
            distinct, group = dense_index(group, (int(slices[-1]) + 1) * len(distinct))
        if len(distinct) == len(group):
            return cls(runs)
        sizes = np.bincount(group, np.diff(runs))
        return cls(offsets_of(sizes), rows_in(runs, group.argsort(kind="stable"))[0])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def arranged(self, column: Array) -> Array:
        """With the rows of each group together."""
        return column if self.order is None else column[self.order]

    @lazy
    def first_rows(self) -> Array:
        return self.offsets[:-1] if self.order is None else self.order[self.offsets[:-1]]


def grouped(rows: Checked) -> tuple[Checked, Grouping, Segmented]:
    """The rows group by group, their groups, and the slice, weight and cluster of each group.

    A group that lies in several slices is a unit in each.
    """
    groups = Grouping.of(rows.numbers(GROUP), rows.segmented.slices)
    units = Segmented(
        rows.extras(groups.first_rows), groups.offsets.searchsorted(rows.segmented.offsets)
    )
    return rows.moved(groups.arranged, rows.rows), groups, units


def check_groups(rows: Checked, given: Mapping[Role, Given]) -> None:
    """Refuse a weight, a count or a named cluster that differs between the rows of one group."""
    # A forecast's rows stay cases, each with its own weight.
    roles = (CLUSTER,) if given[GROUP].derived else (Role("weight"), COUNT, CLUSTER)
    shared = [r for r in roles if r in rows.columns and not (given[r].guessed or given[r].derived)]
    if not shared:
        return
    groups = Grouping.of(rows.numbers(GROUP))
    for role in shared:
        values = groups.arranged(rows.numbers(role))
        if (values != values[groups.offsets[:-1]].repeat(np.diff(groups.offsets))).any():
            raise InputError(
                f"{given[role].name} differs between rows with the same {given[GROUP].name}, which "
                f"count as one case. Give those rows one {option(role.part)}."
            )
