"""Every model on every slice."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.periods import DATE
from fourfold.findings import Finding
from fourfold.kernels.arrays import Array
from fourfold.slices import weak_slices
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.tables import SliceTable, slice_table
from fourfold.slices.weak_slices import ErrorName, Spot, Tried
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.row_set import RowSet
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State


class SliceTester(Protocol):
    """What a task says about slices."""

    error_name: ClassVar[ErrorName]

    def trials(self, slices: Partition, subject: Any, /) -> Iterable[SliceTests]:
        """The ways in which a model could be at fault on a slice, each with its test."""

    def slice_findings(self, tables: Sequence[SliceTable], subject: Any, /) -> Iterable[Finding]:
        """What slices show that is no fault of the model."""


class Examined(NamedTuple):
    tables: list[SliceTable]
    findings: Mapping[str, Sequence[Finding]]
    """Per model."""


def _natural(value: Label) -> tuple[Any, ...]:
    """Numbers before text, and the numbers within text by their size."""
    if not isinstance(value, str):
        return value is None, False, value
    pieces = re.split(r"([0-9]{1,18})", value)
    return False, True, [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], value


def in_order(state: State, keys: Sequence[Slice]) -> Array:
    """The positions of some slices in each column's own order, with missing values last."""
    orders = {
        **state.orders,
        **{cut.column: cut.bins for cut in state.columns.cuts if not cut.period},
    }
    places = {c: {value: at for at, value in enumerate(values)} for c, values in orders.items()}
    ranks = [
        [(v is None, places.get(c, {}).get(v, math.inf), _natural(v)) for c, v in key]
        for key in keys
    ]
    return np.array(sorted(range(len(keys)), key=ranks.__getitem__))


def trends(state: State) -> list[tuple[str, ...]]:
    """The ways of slicing whose first column has an order that means something."""
    ordered = {*state.orders, *(cut.column for cut in state.columns.cuts)}
    firsts = {key[0] for key in state.slice_rows}
    undated = {c for c, value in firsts if value is not None and not DATE.match(str(value))}
    ways = state.columns.slicings
    return [columns for columns in ways if columns[0] in ordered or columns[0] not in undated]


def _tested(task: SliceTester, subject: ModelEvaluation, partition: Partition) -> Iterator[Tried]:
    keys = partition.rows.summary.slices
    # Rows that are picked by their truth make any model look biased.
    if len(keys) < 2 or subject.setting.layout.truth in keys[0].columns:
        return
    trials = list(task.trials(partition, subject))
    if (worst := weak_slices.spoiler(trials)) is not None:
        rest = np.arange(len(keys)) != worst
        trials = weak_slices.confirmed(
            trials, partition.among(rest, lambda p: task.trials(p, subject))
        )
    yield from (Tried(subject.name, keys, tests) for tests in trials)


def examine(
    task: SliceTester, state: State, subjects: Sequence[ModelEvaluation], spots: Sequence[Spot] = ()
) -> Examined:
    """The slices that were asked for, and then those that a search has found."""
    setting, tables, tried = subjects[0].setting, list[SliceTable](), list[Tried]()
    if not (state.columns.slicings or spots):
        return Examined([], {})
    for slicing in state.columns.slicings:
        summary = state.summaries[slicing]
        partition = Partition(RowSet(setting, summary))
        models = list(map(partition.sliced, subjects))
        tables.append(slice_table(subjects, models, in_order(state, summary.slices)))
        tried += [tests for subject in subjects for tests in _tested(task, subject, partition)]
    faults = weak_slices.significant(tried)
    tables = [weak_slices.blamed(table, faults) for table in tables]
    sizes = [size for table in tables for size in table.sizes]
    findings = {
        subject.name: [
            *weak_slices.weakest(subject.name, sizes),
            *task.slice_findings(tables, subject),
        ]
        for subject in subjects
    }
    for spot in (spot for spot in spots if spot.slice not in state.slice_rows):
        rows = RowSet(setting, spot.summary)
        table = slice_table(subjects, [subject.on(rows) for subject in subjects], np.zeros(1, int))
        (size,) = weak_slices.blamed(table, {spot.slice: spot.faults}).sizes
        size = size._replace(found=True, mistakes=spot.mistakes(spot.faults[0].model))
        tables.append(table._replace(sizes=[size]))
        for name in size.weak:
            findings[name].append(spot.finding(name, size, task.error_name))
    return Examined(tables, findings)
