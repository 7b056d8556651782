"""Every model on every slice."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.periods import DATE
from fourfold.facts import Fact
from fourfold.kernels.threads import each
from fourfold.stats import weak_slices
from fourfold.stats.division import Division
from fourfold.stats.results import Measure, SliceSize, Weakness
from fourfold.stats.subject import RowSet, Subject
from fourfold.stats.weak_slices import Measured, Spot, Tried
from fourfold.tallies.cells import Cells
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State, Summary
from fourfold.tasks.task import Task

FEWEST_CLUSTERS = 5
"""A slice with fewer of the clusters that nobody asked for takes its rows as independent."""


class Examined(NamedTuple):
    measures: list[Measure]
    sizes: list[SliceSize]
    findings: Mapping[str, Sequence[Fact]]
    """Per model."""


def _natural(value: Label) -> tuple[Any, ...]:
    """Numbers before text, and the numbers within text by their size."""
    if not isinstance(value, str):
        return value is None, False, value
    pieces = re.split(r"([0-9]{1,18})", value)
    return False, True, [int(own) if at % 2 else own for at, own in enumerate(pieces)], value


def in_order(state: State) -> list[Slice]:
    """Column by column as they were asked for, each in its own order, with missing values last."""
    layout = state.columns
    orders = {**state.orders, **{cut.column: cut.bins for cut in layout.cuts if not cut.period}}
    places = {c: {value: at for at, value in enumerate(own)} for c, own in orders.items()}

    def order(key: Slice) -> tuple[Any, ...]:
        own = [(v is None, places.get(c, {}).get(v, math.inf), _natural(v)) for c, v in key]
        return layout.slicings.index(key.columns), own

    return sorted(filter(None, state.summaries), key=order)


def trends(state: State) -> list[tuple[str, ...]]:
    """The ways of slicing whose first column has an order that means something."""
    ordered = {*state.orders, *(cut.column for cut in state.columns.cuts)}
    firsts = {key[0] for key in state.summaries if key}
    undated = {c for c, value in firsts if value is not None and not DATE.match(str(value))}
    ways = state.columns.slicings
    return [columns for columns in ways if columns[0] in ordered or columns[0] not in undated]


def _blocks(summary: Summary) -> int:
    if cells := summary.cells[0]:
        return len(cells.axes["block"].labels)
    sums = summary.sums[0]
    return 0 if sums is None or sums.blocks is None else int(np.count_nonzero(sums.blocks[0]))


def unclustered(summary: Summary) -> Summary:
    """The same rows, for a setting without clusters."""

    def pooled(cells: Cells) -> Cells:
        return cells.over(**{name: axis for name, axis in cells.axes.items() if name != "block"})

    ranks = summary.ranks
    if ranks:
        chunks = [replace(own, extras=own.extras._replace(block=None)) for own in ranks.chunks]
        ranks = replace(ranks, chunks=chunks)
    return replace(
        summary,
        cells=[cells and pooled(cells) for cells in summary.cells],
        sums=[sums and replace(sums, blocks=None) for sums in summary.sums],
        ranks=ranks,
    )


def _measured(
    task: Task[Any], subjects: Sequence[Subject], key: Slice, summary: Summary
) -> list[Measured]:
    """Per model."""
    setting = subjects[0].setting
    if setting.layout.cluster_guessed and _blocks(summary) < FEWEST_CLUSTERS:
        setting = replace(setting, layout=replace(setting.layout, cluster=None))
        summary = unclustered(summary)
    rows = RowSet(setting, summary, key)
    parts = [task.subject(rows, model) for model in range(len(subjects))]
    two = setting.positive is not None
    size = SliceSize(key, summary.rows, int(parts[0].tallied.row_counts.actual[1]) if two else None)
    return [Measured(size, part.measures) for part in parts]


def _tried(
    task: Task[Any], state: State, subjects: Sequence[Subject], keys: Sequence[Slice]
) -> Iterator[Tried]:
    division = Division(subjects[0].setting, [state.summaries[key] for key in keys])
    # Rows that are picked by their truth make any model look biased.
    fair = len(keys) > 1 and state.columns.truth not in keys[0].columns
    for subject in subjects if fair else ():
        trials = list(task.trials(division, subject))
        if (worst := weak_slices.spoiler(trials)) is not None:
            trials = weak_slices.confirmed(
                trials, task.trials(division.without(worst), subject), worst
            )
        yield from (Tried(subject.name, keys, own) for own in trials)


def _blamed(
    own: Sequence[Measured], names: Sequence[str], faults: Sequence[Weakness]
) -> list[Measured]:
    shown = tuple(weak_slices.as_measured(f, own[names.index(f.model)].measures) for f in faults)
    weak = tuple(name for name in names if any(fault.model == name for fault in faults))
    size = own[0].size._replace(weak=weak, faults=shown)
    return [Measured(size, measures) for _, measures in own]


def examine(
    task: Task[Any], state: State, subjects: Sequence[Subject], spots: Sequence[Spot] = ()
) -> Examined:
    keys, ranks, names = in_order(state), state.whole.ranks, [own.name for own in subjects]
    if not (keys or spots):
        return Examined([], [], {})

    def measure(key: Slice) -> list[Measured]:
        return _measured(task, subjects, key, state.summaries[key])

    # Threads pay only where sorting, not Python, takes a slice's time.
    heavy = ranks and ranks.nbytes > len(keys) << 18
    found = dict(zip(keys, each(measure, keys) if heavy else map(measure, keys), strict=True))
    divisions = [list(group) for _, group in groupby(keys, lambda key: key.columns)]
    tried = [own for group in divisions for own in _tried(task, state, subjects, group)]
    for key, faults in weak_slices.standing(tried).items():
        found[key] = _blamed(found[key], names, faults)
    sizes = [found[key][0].size for key in keys]
    findings = {
        subject.name: [
            *weak_slices.weakest(subject.name, sizes),
            *task.slice_findings([[found[key][at] for key in own] for own in divisions], subject),
        ]
        for at, subject in enumerate(subjects)
    }
    for spot in (spot for spot in spots if spot.slice not in found):
        own = _blamed(_measured(task, subjects, spot.slice, spot.summary), names, spot.faults)
        size = own[0].size._replace(found=True, mistakes=spot.mistakes(spot.faults[0].model))
        found[spot.slice] = own
        sizes.append(size)
        for name in size.weak:
            findings[name] += spot.finding(name, size, task.error_name)
    measures = [row for own in found.values() for model in own for row in model.measures.values()]
    return Examined(measures, sizes, findings)
