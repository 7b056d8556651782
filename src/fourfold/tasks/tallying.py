"""From checked rows to a state: a task's tallies of all of them, and of each slice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import distinct
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.grouping import BLOCKS, Groups
from fourfold.kernels.threads import each
from fourfold.tallies.cells import RIGHT, Cells
from fourfold.tallies.setup import Options
from fourfold.tallies.slice_key import WHOLE, Slice
from fourfold.tallies.state import State, Summary
from fourfold.tasks.batch import TRUTH, Checked, Role
from fourfold.tasks.task import Task

_MOST_PAIRED = 8  # models; each can double the cells of those after it


def _rights(truth: Coded, answers: Coded) -> Coded:
    codes = {label: code for code, label in enumerate(truth.labels)}
    as_truth = np.array([codes.get(label, -1) for label in answers.labels])
    return Coded((as_truth[answers.codes] == truth.codes).view(np.uint8), (False, True))


def cells_per_model(
    rows: Checked, truth: Coded, answers: Sequence[Coded], paired: bool
) -> tuple[Cells, ...]:
    """Clustered models are paired through their blocks, and others through the first's answers.

    Later models that have no scores to pair them also record which of those before were right.
    """
    few = len(answers) <= _MOST_PAIRED and not any(model.score for model in rows.models)
    between = answers[1:-1] if few and paired and rows.extras.block is None else ()
    rights = [(f"{RIGHT}{at}", _rights(truth, own)) for at, own in enumerate(between, 1)]
    guessed = rows.layout and rows.layout.cluster_guessed

    def cells(model: int) -> Cells:
        axes = {"truth": truth, "pred": answers[model]}
        if rows.extras.block is not None:
            axes["block"] = Coded(rows.extras.block, range(BLOCKS))
        # Clusters that nobody asked for may yet prove too few to be used.
        if model and paired and (rows.extras.block is None or guessed):
            axes |= {"first": answers[0], **dict(rights[: model - 1])}
        return Cells.build(axes, rows.extras)

    return tuple(map(cells, range(len(answers))))


def crossed(keys: Sequence[Coded]) -> tuple[Array, list[tuple[Label, ...]]]:
    """A code for each row's combination of labels, and the combination for each code."""
    codes = keys[0].codes
    named: list[tuple[Label, ...]] = [(label,) for label in keys[0].labels]
    for key in keys[1:]:
        pairs = distinct(codes.astype(np.int64) * len(key.labels) + key.codes)
        places = (divmod(int(str(pair)), len(key.labels)) for pair in pairs.labels)
        codes, named = pairs.codes, [(*named[old], key.labels[new]) for old, new in places]
    return codes, named


def _slices(batch: Checked, columns: Sequence[str]) -> Iterator[tuple[Slice, Checked]]:
    codes, combinations = crossed([batch.labels(Role("by", column)) for column in columns])
    groups = Groups(codes, len(combinations))
    others = {role: own for role, own in batch.columns.items() if role.part != "by"}
    arranged = replace(batch, columns=others).moved(groups.arrange, batch.rows)
    for values, start, stop in zip(combinations, groups.edges, groups.edges[1:], strict=False):
        if stop > start:
            yield Slice(zip(columns, values, strict=True)), arranged.between(start, stop)


@np.errstate(all="ignore")  # scores far outside 0 to 1 overflow losses that are never reported
def summarise(task: Task[Any], batch: Checked, options: Options) -> State:
    """The state of these rows alone. It keeps their arrays, so they must not change."""
    layout, summaries, orders = batch.layout, dict[Slice, Summary](), {}
    if layout and batch.rows:
        some = batch.columns.get(TRUTH, next(iter(batch.columns.values())))
        large = is_large(some.codes if isinstance(some, Coded) else some)
        batch = replace(batch, compiled=large)
        summaries[WHOLE] = task.tally(batch, options, paired=True)
        tally = partial(task.tally, options=options, paired=False)
        for columns in layout.slicings:
            keys, parts = zip(*_slices(batch, columns), strict=True)
            summaries |= zip(keys, each(tally, parts) if large else map(tally, parts), strict=True)
        by = {column: batch.labels(Role("by", column)) for column in layout.by}
        orders = {column: tuple(own.labels) for column, own in by.items() if own.ordered}
    counts = batch.dropped, batch.weightless, batch.unbounded, batch.ignored
    return State(options, layout, summaries, *counts, orders=orders)
