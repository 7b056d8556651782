"""From checked rows to a state: a task's tallies of all of them, and of each slice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import distinct
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.grouping import BLOCKS, Groups
from fourfold.kernels.lazy import lazy
from fourfold.kernels.threads import each
from fourfold.rows.batch import TRUTH, Role
from fourfold.rows.checked import Checked
from fourfold.tallies.cells import RIGHT, Cells
from fourfold.tallies.extras import Extras
from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.parts import Dealt
from fourfold.tallies.setup import Options
from fourfold.tallies.slice_key import WHOLE, Slice
from fourfold.tallies.state import State, Summary
from fourfold.tasks.task import Task

_MANY, _SMALL = 4, 8_000  # slices, and rows in each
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


@dataclass(frozen=True)
class _Arranged(Checked):
    """Rows that are listed slice by slice."""

    edges: Sequence[int] = ()

    @lazy
    def extras(self) -> Extras:
        return Dealt.of(Checked(self.columns, self.rows, self.layout).extras, np.array(self.edges))


def _at_once(
    task: Task[Any], rows: Checked, edges: Sequence[int], options: Options
) -> list[Summary]:
    """For many small slices, the Python around each tally would cost far more than its rows."""
    both = task.tally(
        _Arranged(rows.columns, rows.rows, rows.layout, compiled=rows.compiled, edges=edges),
        options,
        False,
    )
    cuts, count, size = (
        [slice(*ends) for ends in pairwise(edges)],
        rows.extras.count,
        len(edges) - 1,
    )
    counted = np.diff(edges) if count is None else np.add.reduceat(count, edges[:-1]).astype(int)
    cells, sums = (
        zip(*(own.apart() if own else [None] * size for own in models), strict=True)
        for models in (both.cells, both.sums)
    )
    ranks = (both.ranks and KeptScores((both.ranks.chunks[0][cut],)) for cut in cuts)
    return list(map(Summary, counted.tolist(), cells, repeat(both.outcomes), sums, ranks))


def _slices(
    task: Task[Any], batch: Checked, columns: Sequence[str], options: Options
) -> dict[Slice, Summary]:
    codes, combinations = crossed([batch.labels(Role("by", column)) for column in columns])
    groups = Groups(codes, len(combinations))
    others = {role: own for role, own in batch.columns.items() if role.part != "by"}
    rows = replace(batch, columns=others).moved(groups.arrange, batch.rows)
    held = zip(combinations, pairwise(groups.edges), strict=True)
    keys = [
        Slice(zip(columns, values, strict=True)) for values, (start, stop) in held if stop > start
    ]
    edges = sorted(set(groups.edges))
    small = len(keys) >= _MANY and batch.rows < len(keys) * _SMALL
    if small and task.has_answers and batch.extras.block is None:
        return dict(zip(keys, _at_once(task, rows, edges, options), strict=True))

    def tally(ends: tuple[int, int]) -> Summary:
        return task.tally(rows.between(*ends), options, paired=False)

    found = (each if batch.compiled else map)(tally, list(pairwise(edges)))
    return dict(zip(keys, found, strict=True))


@np.errstate(all="ignore")  # scores far outside 0 to 1 overflow losses that are never reported
def summarise(task: Task[Any], batch: Checked, options: Options) -> State:
    """The state of these rows alone. It keeps their arrays, so they must not change."""
    layout, summaries, orders = batch.layout, dict[Slice, Summary](), {}
    if layout and batch.rows:
        some = batch.columns.get(TRUTH, next(iter(batch.columns.values())))
        large = is_large(some.codes if isinstance(some, Coded) else some)
        batch = replace(batch, compiled=large)
        summaries[WHOLE] = task.tally(batch, options, paired=True)
        for columns in layout.slicings:
            summaries |= _slices(task, batch, columns, options)
        by = {column: batch.labels(Role("by", column)) for column in layout.by}
        orders = {column: tuple(own.labels) for column, own in by.items() if own.ordered}
    counts = batch.dropped, batch.weightless, batch.unbounded, batch.ignored
    return State(options, layout, summaries, *counts, orders=orders)
