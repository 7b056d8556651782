"""From checked rows to a state: a task's tallies of all of them, and of each slice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.kernels.arrays import is_large, is_long
from fourfold.kernels.grouping import BLOCKS, Groups
from fourfold.kernels.threads import each
from fourfold.tallies.cells import Cells
from fourfold.tallies.slice_key import WHOLE, Slice
from fourfold.tallies.state import Options, State, Summary
from fourfold.tasks.batch import TRUTH, Checked, Role
from fourfold.tasks.task import Task


def cells_per_model(
    rows: Checked, truth: Coded, answers: Sequence[Coded], paired: bool
) -> tuple[Cells, ...]:
    """Clustered models are paired through their blocks, and others through the first's answers."""

    def cells(model: int) -> Cells:
        axes = {"truth": truth, "pred": answers[model]}
        if rows.extras.block is not None:
            axes["block"] = Coded(rows.extras.block, range(BLOCKS))
        elif model and paired:
            axes["first"] = answers[0]
        return Cells.build(axes, rows.extras)

    return tuple(map(cells, range(len(answers))))


def _slices(batch: Checked, column: str) -> Iterator[tuple[Slice, Checked]]:
    key = batch.labels(Role("by", column))
    groups = Groups(key.codes, len(key.labels))
    others = {role: own for role, own in batch.columns.items() if role.part != "by"}
    arranged = replace(batch, columns=others).moved(groups.arrange, batch.rows)
    for label, start, stop in zip(key.labels, groups.edges, groups.edges[1:], strict=False):
        if stop > start:
            yield Slice([(column, label)]), arranged.between(start, stop)


@np.errstate(all="ignore")  # scores far outside 0 to 1 overflow losses that are never reported
def summarise(task: Task[Any], batch: Checked, options: Options) -> State:
    """The state of these rows alone. It keeps their arrays, so they must not change."""
    layout, summaries = batch.layout, dict[Slice, Summary]()
    if layout and batch.rows:
        truth = batch.columns[TRUTH]
        values = truth.codes if isinstance(truth, Coded) else truth
        batch = replace(batch, compiled=is_large(values))
        summaries[WHOLE] = task.tally(batch, options, paired=True)
        tally = partial(task.tally, options=options, paired=False)
        for column in layout.by:
            keys, parts = zip(*_slices(batch, column), strict=True)
            found = each(tally, parts) if is_long(values) else map(tally, parts)
            summaries |= zip(keys, found, strict=True)
    return State(options, layout, summaries, batch.dropped, batch.weightless, batch.unbounded)
