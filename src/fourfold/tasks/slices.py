"""Every model on every slice."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, repeat
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.periods import DATE
from fourfold.facts import Fact
from fourfold.kernels.arrays import Array
from fourfold.kernels.threads import each
from fourfold.stats import weak_slices
from fourfold.stats.division import Division
from fourfold.stats.results import Measure, SliceSize, Weakness
from fourfold.stats.stacks import Stacked
from fourfold.stats.subject import Classifier, RowSet, Subject
from fourfold.stats.weak_slices import Measured, Spot, Tried
from fourfold.tallies.cells import Cells
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State, Summary
from fourfold.tasks.task import Task

FEWEST_CLUSTERS = 5
"""A slice with fewer of the clusters that nobody asked for takes its rows as independent."""
_WORTH_STACKING = 3  # slices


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


def _alone(
    task: Task[Any], subject: Subject, names: Sequence[str], key: Slice, summary: Summary
) -> Subject:
    """A model on one slice, with only some of the metrics."""
    setting = subject.setting
    if len(names) < len(subject.estimators):
        setting = replace(setting, metrics={name: setting.metrics[name] for name in names})
    if setting.layout.cluster_guessed and _blocks(summary) < FEWEST_CLUSTERS:
        setting = replace(setting, layout=replace(setting.layout, cluster=None))
        summary = unclustered(summary)
    own: Subject = task.subject(RowSet(setting, summary, key), subject.model)
    return own


def _as_measures(model: str, name: str, keys: Sequence[Slice], estimates: Array) -> list[Measure]:
    value, low, high, baseline = np.where(np.isfinite(estimates), estimates, np.nan)
    unknown = np.isnan(value + low + high)
    low, high = (
        np.where(unknown, np.nan, end) for end in (np.fmin(low, value), np.fmax(high, value))
    )
    numbers = np.array([value, low, high, baseline])
    rows = np.where(np.isnan(numbers), np.array(None), numbers).tolist()
    return list(map(Measure, repeat(model), repeat(name), repeat(None), keys, *rows))


def _measures(
    task: Task[Any], subject: Subject, keys: Sequence[Slice], division: Division
) -> list[dict[str, Measure]]:
    """Of one model, per slice."""
    stacked: Mapping[str, Array] = {}
    if task.has_answers and isinstance(subject, Classifier) and not subject.setting.layout.cluster:
        stacked = Stacked(division, subject).estimates() if len(keys) >= _WORTH_STACKING else {}
    found = {name: _as_measures(subject.name, name, keys, own) for name, own in stacked.items()}
    names = [name for name in subject.estimators if subject.setting.metrics[name].tally != "costs"]
    if not (left := [name for name in names if name not in found]):
        return [
            dict(zip(names, own, strict=True)) for own in zip(*map(found.get, names), strict=True)
        ]

    def one(at: int) -> dict[str, Measure]:
        own = _alone(task, subject, left, keys[at], division.summaries[at]).measures
        own |= {name: column[at] for name, column in found.items()}
        return {name: own[name] for name in names if name in own}

    # Threads pay only where sorting, not Python, takes a slice's time.
    ranks = subject.rows.summary.ranks
    heavy = ranks and ranks.nbytes > len(keys) << 18
    return each(one, range(len(keys))) if heavy else list(map(one, range(len(keys))))


def _sizes(first: Subject, keys: Sequence[Slice], division: Division) -> list[SliceSize]:
    rows = [summary.rows for summary in division.summaries]
    if first.setting.positive is None or not isinstance(first, Classifier):
        return list(map(SliceSize, keys, rows, repeat(None)))
    parts, truth, _ = division.answers(first)
    positives = parts.sums(parts.count, 1.0 * (truth == 1)).astype(int)
    return list(map(SliceSize, keys, rows, positives.tolist()))


def _tried(
    task: Task[Any], subject: Subject, keys: Sequence[Slice], division: Division
) -> Iterator[Tried]:
    # Rows that are picked by their truth make any model look biased.
    if len(keys) < 2 or subject.setting.layout.truth in keys[0].columns:
        return
    trials = list(task.trials(division, subject))
    if (worst := weak_slices.spoiler(trials)) is not None:
        again = division.among(np.arange(len(keys)) != worst, lambda own: task.trials(own, subject))
        trials = weak_slices.confirmed(trials, again)
    yield from (Tried(subject.name, keys, own) for own in trials)


def _measured(
    task: Task[Any],
    subjects: Sequence[Subject],
    summaries: Mapping[Slice, Summary],
    tried: list[Tried],
) -> dict[Slice, list[Measured]]:
    """Per slice of one division, and per model. Their tests are added to `tried`."""
    keys, division = list(summaries), Division(subjects[0].setting, list(summaries.values()))
    measures = []
    for subject in subjects:
        measures.append(_measures(task, subject, keys, division))
        tried += _tried(task, subject, keys, division)
    sizes = _sizes(subjects[0], keys, division)
    return {
        size.slice: [Measured(size, own) for own in models]
        for size, *models in zip(sizes, *measures, strict=True)
    }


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
    keys, names = in_order(state), [own.name for own in subjects]
    divisions = [list(group) for _, group in groupby(keys, lambda key: key.columns)]
    found, tried = dict[Slice, list[Measured]](), list[Tried]()
    if not (keys or spots):
        return Examined([], [], {})
    for group in divisions:
        found |= _measured(task, subjects, {key: state.summaries[key] for key in group}, tried)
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
        own = _blamed(
            _measured(task, subjects, {spot.slice: spot.summary}, [])[spot.slice],
            names,
            spot.faults,
        )
        size = own[0].size._replace(found=True, mistakes=spot.mistakes(spot.faults[0].model))
        found[spot.slice] = own
        sizes.append(size)
        for name in size.weak:
            findings[name] += spot.finding(name, size, task.error_name)
    measures = [row for own in found.values() for model in own for row in model.measures.values()]
    return Examined(measures, sizes, findings)
