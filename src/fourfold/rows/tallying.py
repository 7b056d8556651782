"""From checked rows to a state: a task's tallies of all of them, and of each slice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import distinct
from fourfold.columns.times import on_time_axis
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.grouping import Groups
from fourfold.rows.batch import CLUSTER, CUTOFF, TIME, TRUTH, Role
from fourfold.rows.checked import Checked
from fourfold.tallies.cells import RIGHT, Cells
from fourfold.tallies.clusters import Codebook
from fourfold.tallies.setup import Options
from fourfold.tallies.slice_key import WHOLE, Slice
from fourfold.tallies.state import Slicing, State, Summary, Tallies

_MOST_PAIRED = 8  # models; each can double the cells of those after it


def _rights(truth: Coded, answers: Coded) -> Coded:
    codes = {label: code for code, label in enumerate(truth.labels)}
    as_truth = np.array([codes.get(label, -1) for label in answers.labels])
    return Coded((as_truth[answers.codes] == truth.codes).view(np.uint8), (False, True))


def cells_per_model(rows: Checked, truth: Coded, answers: Sequence[Coded]) -> tuple[Cells, ...]:
    """The cells of later models also hold the first model's answers, which pairs them.

    Where nothing else pairs the later ones, they also record which of those before were right.
    """
    few = len(answers) <= _MOST_PAIRED and not any(model.score for model in rows.models)
    between = answers[1:-1] if few and rows.offsets is None else ()
    rights = [(f"{RIGHT}{at}", _rights(truth, earlier)) for at, earlier in enumerate(between, 1)]

    def cells(model: int) -> Cells:
        axes = {"truth": truth, "pred": answers[model]}
        if model:
            axes |= {"first": answers[0], **dict(rights[: model - 1])}
        return Cells.build(axes, rows.extras, rows.segmented.slices)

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


class Tallier(Protocol):
    """What a task says about tallying."""

    def tally(self, rows: Checked, options: Options, /) -> Tallies:
        """Of each slice of some rows."""


def summary_of(task: Tallier, rows: Checked, slices: Sequence[Slice], options: Options) -> Summary:
    """Of rows that are listed slice by slice."""
    cells, outcomes, sums, ranks, questions, sizes = task.tally(rows, options)
    sizes = rows.segmented.sizes if sizes is None else sizes
    return Summary(slices, sizes, cells, outcomes, sums, ranks, questions)


def arranged(batch: Checked, codes: Array, size: int) -> tuple[Checked, list[int]]:
    """The rows listed code by code, without the slicing columns, and the codes that have rows."""
    groups = Groups(codes, size)
    others = {
        role: column for role, column in batch.columns.items() if role.part not in ("by", "time")
    }
    rows = replace(batch, columns=others).moved(groups.arrange, batch.rows)
    return replace(rows, offsets=np.unique(groups.edges)), np.flatnonzero(
        np.diff(groups.edges)
    ).tolist()


def with_cluster_codes(batch: Checked) -> tuple[Checked, Codebook | None]:
    """With codes for the clusters and the times, or the cutoffs, in place of the clusters' keys."""
    keys, times = (
        batch.optional(CLUSTER),
        batch.optional(CUTOFF if CUTOFF in batch.columns else TIME),
    )
    if keys is None and times is None:
        return batch, None
    codebook, codes = Codebook.encode(keys, None if times is None else on_time_axis(times))
    return replace(batch, columns={**batch.columns, CLUSTER: codes}), codebook


@np.errstate(all="ignore")  # scores far outside 0 to 1 overflow losses that are never reported
def summarise(task: Tallier, batch: Checked, options: Options) -> State:
    """The state of these rows alone. It keeps their arrays, so they must not change."""
    layout, summaries, orders, codebook = batch.layout, dict[Slicing, Summary](), {}, None
    if layout and batch.rows:
        some = batch.columns.get(TRUTH, next(iter(batch.columns.values())))
        large = is_large(some.codes if isinstance(some, Coded) else some)
        batch, codebook = with_cluster_codes(replace(batch, compiled=large))
        summaries[()] = summary_of(task, batch, [WHOLE], options)
        by = {column: batch.labels(Role("by", column)) for column in layout.by}
        for slicing in layout.slicings:
            codes, combinations = crossed([by[column] for column in slicing])
            rows, used = arranged(batch, codes, len(combinations))
            keys = [Slice(zip(slicing, combinations[code], strict=True)) for code in used]
            summaries[slicing] = summary_of(task, rows, keys, options)
        orders = {column: tuple(values.labels) for column, values in by.items() if values.ordered}
    counts = batch.dropped, batch.weightless, batch.unbounded, batch.ignored
    return State(options, layout, summaries, codebook, *counts, orders=orders)
