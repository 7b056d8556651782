"""Every model on every slice."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.periods import DATE
from fourfold.findings import Finding
from fourfold.kernels.arrays import Array
from fourfold.slices.disparities import uninformative
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.tables import SliceTable, slice_table
from fourfold.slices.weak_slices import (
    FALSE_ALARMS,
    ErrorName,
    ModelTests,
    Spot,
    blamed,
    significant,
    weakest,
)
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.results import known
from fourfold.stats.row_set import RowSet
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State


class SliceTester(Protocol):
    """What a task says about slices."""

    error_name: ClassVar[ErrorName]

    def slice_tests(self, slices: Partition, evaluation: Any, /) -> Iterable[SliceTests]:
        """The ways in which a model could be at fault on a slice, each with its test."""

    def slice_findings(self, tables: Sequence[SliceTable], evaluation: Any, /) -> Iterable[Finding]:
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


def _tests(
    task: SliceTester, evaluation: ModelEvaluation, partition: Partition
) -> list[SliceTests]:
    """A very weak slice can make others seem so. Those must therefore stay so without its rows."""
    tests = list(task.slice_tests(partition, evaluation))
    p_values = np.fmin.reduce([test.p_value for test in tests] or [np.ones(1)])
    if len(p_values) < 3 or np.count_nonzero(p_values <= FALSE_ALARMS / len(p_values)) < 2:
        return tests
    rest = np.arange(len(p_values)) != np.nanargmin(p_values)
    again = partition.among(rest, lambda fewer: task.slice_tests(fewer, evaluation))
    second = {test.fault: np.nan_to_num(test.p_value) for test in again}
    return [t._replace(p_value=np.maximum(t.p_value, second.get(t.fault, 0))) for t in tests]


def examine(
    task: SliceTester,
    state: State,
    evaluations: Sequence[ModelEvaluation],
    spots: Sequence[Spot] = (),
) -> Examined:
    """The slices that were asked for, and then those that a search has found."""
    if not (state.columns.slicings or spots):
        return Examined([], {})
    setting, tables, family = evaluations[0].setting, list[SliceTable](), list[ModelTests]()
    findings = {evaluation.name: list[Finding]() for evaluation in evaluations}
    for slicing in state.columns.slicings:
        partition = Partition(RowSet(setting, summary := state.summaries[slicing]))
        models, order = list(map(partition.sliced, evaluations)), in_order(state, summary.slices)
        tables.append(slice_table(evaluations, models, order))
        # Rows that are picked by their truth make any model look biased.
        if len(order) > 1 and setting.layout.truth not in summary.slices[0].columns:
            for whole, sliced in zip(evaluations, models, strict=True):
                tests = _tests(task, whole, partition)
                family += [ModelTests(whole.name, summary.slices, test) for test in tests]
                findings[whole.name] += uninformative(
                    sliced, tables[-1], order, len(state.slice_rows)
                )
    faults = significant(family)
    tables = [blamed(table, faults) for table in tables]
    for whole in evaluations:
        findings[whole.name] += weakest(whole.name, [s for table in tables for s in table.sizes])
        findings[whole.name] += task.slice_findings(tables, whole)
    for spot in (spot for spot in spots if spot.slice not in state.slice_rows):
        rows = RowSet(setting, spot.summary)
        table = slice_table(
            evaluations, [whole.on(rows) for whole in evaluations], np.zeros(1, int)
        )
        (size,) = blamed(table, {spot.slice: spot.faults}).sizes
        size = size._replace(found=True, mistakes=known(spot.shares[spot.faults[0].model][0]))
        tables.append(table._replace(sizes=[size]))
        for name, finding in spot.findings(size, task.error_name):
            findings[name].append(finding)
    return Examined(tables, findings)
