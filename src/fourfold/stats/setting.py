"""What all rows together say about the models and the classes, which no single batch can know."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.times import NO_TIME
from fourfold.formulas.declaration import Metric, Need
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.stats.variance import STRETCHES, Design, design_of
from fourfold.tallies.setup import FIRST_AXIS, Layout, Options
from fourfold.tallies.state import State

Reason = Literal["usual", "asked", "named", "rarer"]
"""Why a class is the positive one: as 1 or "yes" is, by option, by a score's name, or by size."""


class Output(NamedTuple):
    """What one model puts out."""

    offers: frozenset[Need]
    threshold: float | None = None
    """The score at which its predictions are made, if they are made that way."""
    answers: Sequence[Label] | None = None
    """Where scores decide: the label for each code under which a decision was tallied."""
    logits: bool = False
    """Whether its kept scores are log odds, and not yet probabilities."""


@dataclass(frozen=True)
class Setting:
    options: Options
    layout: Layout
    level: ConfidenceLevel
    metrics: Mapping[str, Metric]
    outputs: Sequence[Output]
    classes: Sequence[Label] = ()
    """With the negative one first, where one is positive."""
    columns: Sequence[Label] = ()
    """The class of each column of the scores."""
    positive: Label = None
    reason: Reason = "usual"
    design: Design = ()


def _rows_per_cluster(state: State) -> float:
    """The size of the cluster that a typical row is in, read from how unequal hashed blocks are."""
    assert state.codebook
    whole, ids = state.whole, len(state.codebook.ids)
    if (cells := whole.cells[0]) and cells.clusters is not None:
        # Counts where there are any, as two large weights in one block can pass for a cluster.
        codes, weight_sum, weight_square_sum = cells.clusters, cells.totals["count"], whole.rows
    else:
        assert whole.sums[0] and whole.sums[0].clusters
        (_, codes, weight_sum, _), (by_weight, by_weight_square, *_) = (
            whole.sums[0].clusters,
            whole.sums[0].described,
        )
        weight_square_sum = (by_weight_square or by_weight).weight_sum[0]
    assert codes is not None
    return float(np.bincount(codes % ids, weight_sum, ids).var() * ids / weight_square_sum)


def cluster_count(state: State) -> int:
    """How many ids the rows have; once they are hashed, an estimate that is good to about 5%."""
    assert state.codebook
    if state.columns.cluster == FIRST_AXIS or not state.codebook.blocks:
        return state.items if state.codebook.blocks else len(state.codebook.ids)
    return round(state.whole.rows / max(1.0, _rows_per_cluster(state)))


def design_for(state: State, overlap: float = 0.0) -> Design:
    """How a state's rows are related. Unasked, ids must repeat and dates fill every stretch."""
    layout, codebook = state.columns, state.codebook
    if codebook is None:
        return ()
    by_id = layout.cluster is not None
    if by_id and layout.cluster_guessed:
        rarely = 1.15 if codebook.blocks else 1  # three standard errors of the estimate
        by_id = 1 < cluster_count(state) < state.whole.rows / rarely
    dates = np.count_nonzero(codebook.times > NO_TIME)
    by_time = layout.time is not None and not (layout.time_guessed and dates < STRETCHES)
    return design_of(codebook, by_id, by_time, overlap)
