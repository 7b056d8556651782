"""Every model on every slice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from fourfold.kernels.threads import each
from fourfold.stats import weak_slices
from fourfold.stats.results import Measure, SliceSize
from fourfold.stats.subject import RowSet, Subject
from fourfold.stats.weak_slices import Trial
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State
from fourfold.tasks.task import Task


class Examined(NamedTuple):
    measures: list[Measure]
    sizes: list[SliceSize]
    weak: list[Trial]


def in_order(state: State) -> list[Slice]:
    """Column by column as they were asked for; numbers before text, and missing values last."""
    by = state.columns.by

    def order(key: Slice) -> list[tuple[Any, ...]]:
        return [(by.index(c), value is None, type(value) is str, value) for c, value in key]

    return sorted(filter(None, state.summaries), key=order)


def examine(task: Task[Any], state: State, subjects: Sequence[Subject]) -> Examined:
    setting = subjects[0].setting

    def one(key: Slice) -> Examined:
        rows = RowSet(setting, state.summaries[key], key)
        parts = [task.subject(rows, model) for model in range(len(subjects))]
        two = setting.positive is not None
        positives = int(parts[0].tallied.row_counts.actual[1]) if two else None
        return Examined(
            [row for part in parts for row in part.measures.values()],
            [SliceSize(key, rows.summary.rows, positives, ())],
            [trial for pair in zip(parts, subjects, strict=True) for trial in task.trials(*pair)],
        )

    keys, ranks = in_order(state), state.whole.ranks
    # Threads pay only where sorting, not Python, takes a slice's time.
    heavy = keys and ranks and ranks.nbytes > len(keys) << 18
    found = each(one, keys) if heavy else list(map(one, keys))
    weak = weak_slices.weak([trial for part in found for trial in part.weak])
    marked, names = {(t.slice, t.model) for t in weak}, [subject.name for subject in subjects]
    sizes = [
        size._replace(weak=tuple(name for name in names if (size.slice, name) in marked))
        for part in found
        for size in part.sizes
    ]
    return Examined([row for part in found for row in part.measures], sizes, weak)
