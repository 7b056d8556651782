"""Searching other columns for weak slices.

Counts suggest one slice at a time. It is then tallied beside all other rows and tested as any
slice is, allowing for every candidate that there was.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.rows.batch import TARGET, TRUTH, Role
from fourfold.rows.checked import Checked
from fourfold.rows.mistakes import RowErrors
from fourfold.rows.tallying import Tallier, arranged, summary_of, with_cluster_codes
from fourfold.slices.axes import Axis
from fourfold.slices.examination import SliceTester
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import RowKinds
from fourfold.slices.search import Candidate, KindCounts, Space, candidates
from fourfold.slices.weak_slices import FALSE_ALARMS, ModelTests, Spot, significant
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.results import Weakness
from fourfold.stats.row_set import RowSet
from fourfold.tallies.extras import times
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.slice_key import WHOLE, Slice
from fourfold.tallies.state import State, Summary

R = TypeVar("R")

MOST_CROSSED = 32
"""Of more columns, pairs are made of those that look worst alone."""
MOST_SPOTS = 5
_MOST_FAILURES = 3
_TESTS = 3  # that a slice gets for one model
_LENIENCE = 5  # counts are coarser than rows, so they only have to come close


class Binned(NamedTuple):
    """A batch, with a row of bins for each axis."""

    rows: Checked
    codes: Array


class Batches(Protocol):
    """One pass over all rows."""

    def __call__(
        self, work: Callable[[Iterable[Binned]], R], merge: Callable[[Sequence[R]], R], /
    ) -> R: ...


class Searchable(Tallier, SliceTester, Protocol):
    """What a task says about a search."""

    def errors(self, rows: Checked, model: ModelColumns, options: Options, /) -> RowErrors:
        """How wrong a model is on each row."""

    def row_kinds(self, evaluation: Any, /) -> Iterable[RowKinds]:
        """What a search counts to find the slices that deserve its tests."""


class _Tallied(NamedTuple):
    """A candidate beside all other rows."""

    counted: list[KindCounts]
    """Per search, of its rows that no earlier candidate holds."""
    state: State | None = None
    """Its two slices stand where a state has all rows."""
    errors: Array = np.zeros(())
    """Per model, the errors and the weight: inside and outside it."""


def _merged(parts: Sequence[_Tallied]) -> _Tallied:
    counts = zip(*(part.counted for part in parts if part.counted), strict=True)
    states = [part.state for part in parts if part.state]
    return _Tallied(
        [reduce(KindCounts.plus, search) for search in counts],
        State.merge(states, states[0].options) if states else None,
        reduce(np.add, (part.errors for part in parts)),
    )


@dataclass(frozen=True)
class _Counter:
    task: Searchable
    options: Options
    space: Space
    searches: Sequence[RowKinds]

    def _counted(self, rows: Checked, codes: Array) -> list[KindCounts]:
        squares = rows.extras.weight_square_sum
        total = rows.rows if squares is None else float(squares.sum())
        kinds = (
            search.of(rows, partial(self._errors, rows, search.model)) for search in self.searches
        )
        return [
            self.space.count(codes, kind, len(search.stratum), rows.extras.weight_sum, total)
            for search, kind in zip(self.searches, kinds, strict=True)
        ]

    def _errors(self, rows: Checked, model: ModelColumns) -> Array:
        """How much is wrong on each row; NaN where that cannot be said."""
        error = self.task.errors(rows, model, self.options)
        if error.size is None or not np.isfinite(error.right):
            return np.full(rows.rows, np.nan)
        return np.asarray(error.size - error.right if error.right else error.size)

    def _beside(self, picks: Sequence[Candidate], batch: Binned) -> _Tallied:
        (rows, codes), inside = batch, self.space.rows_of(picks[-1], batch.codes)
        outside, errors, weight_sum = (~inside).view(np.uint8), [], rows.extras.weight_sum
        for model in rows.models:
            size = self._errors(rows, model)
            # A wrong answer is one mistake, however many steps off it is.
            size = size.clip(max=1) if self.task.error_name == "errors" else size
            errors.append(
                [np.bincount(outside, w, 2) for w in (times(size, weight_sum), weight_sum)]
            )
        coded, codebook = with_cluster_codes(rows)
        both, sides = arranged(coded, outside, 2)
        keys = self.key(picks[-1]), WHOLE
        summary = summary_of(self.task, both, [keys[side] for side in sides], self.options)
        fresh = np.flatnonzero(inside)
        for earlier in picks[:-1]:
            fresh = fresh[~self.space.rows_of(earlier, codes[:, fresh])]
        counted = self._counted(_only(rows, fresh), codes.take(fresh, 1)) if len(fresh) else []
        return _Tallied(
            counted,
            State(self.options, rows.layout, {(): summary}, codebook),
            np.array(errors),
        )

    @np.errstate(all="ignore")
    def __call__(self, picks: Sequence[Candidate], batches: Iterable[Binned]) -> _Tallied:
        """With no picks, the counts of all rows. Else the last pick, beside the other rows."""
        total = _Tallied([])
        for batch in batches:
            part = self._beside(picks, batch) if picks else _Tallied(self._counted(*batch))
            total = _merged([total, part])
        return total

    def key(self, candidate: Candidate) -> Slice:
        return Slice(self.space.axes[at].condition(run) for at, run in candidate.conditions)


@np.errstate(all="ignore")
def error_columns(task: Searchable, rows: Checked, options: Options) -> Iterator[Array]:
    """The ways in which somebody may have noted how wrong each model is on these rows."""
    for model in rows.models:
        if (size := task.errors(rows, model, options).size) is not None:
            yield size
        for parts in (TRUTH, Role("pred", model.name)), (TARGET, Role("score", model.name)):
            truth, output = map(rows.columns.get, parts)
            if isinstance(truth, np.ndarray) and isinstance(output, np.ndarray) and output.ndim < 2:
                residual = np.subtract(output, truth, dtype=float)
                yield from (residual, abs(residual))


def _only(rows: Checked, places: Array) -> Checked:
    return rows.moved(lambda column: column[places], len(places))


def _paired(counter: _Counter, batches: Batches) -> list[int]:
    """`counter` pairs no axes yet."""
    space = counter.space
    able = [at for at, axis in enumerate(space.axes) if axis.can_pair]
    if len(able) <= MOST_CROSSED:
        return able
    counts = zip(counter.searches, batches(partial(counter, ()), _merged).counted, strict=True)
    scores = np.max([[z.max() for z in space.single_scores(*pair)] for pair in counts], axis=0)
    return sorted(sorted(able, key=lambda at: -scores[at])[:MOST_CROSSED])


def _faults(
    task: Searchable,
    evaluations: Sequence[ModelEvaluation],
    key: Slice,
    summary: Summary,
    searched: int,
) -> list[Weakness]:
    if len(summary.slices) < 2:
        return []
    partition = Partition(RowSet(evaluations[0].setting, summary))
    inside = np.where([other == key for other in summary.slices], 1, np.nan)
    family = [
        ModelTests(model.name, summary.slices, tests._replace(p_value=tests.p_value * inside))
        for model in evaluations
        for tests in task.slice_tests(partition, model)
    ]
    return significant(family, searched).get(key, [])


@np.errstate(all="ignore")  # undefined tests are NaN on purpose
def weak_spots(
    tallier: Searchable,
    task: Searchable,
    evaluations: Sequence[ModelEvaluation],
    axes: Sequence[Axis],
    batches: Batches,
) -> list[Spot]:
    """The few slices with the most significant faults, of which none is mostly in another.

    `tallier` is the task that tallied the rows, and `task` the one that it settled as.
    """
    names = [evaluation.name for evaluation in evaluations]
    searches = [kinds for evaluation in evaluations for kinds in task.row_kinds(evaluation)]
    if not (searches and axes):
        return []
    counter = _Counter(tallier, evaluations[0].setting.options, Space(axes, ()), searches)
    counter = replace(counter, space=Space(axes, _paired(counter, batches)))
    searched = candidates(axes) * len(evaluations) * _TESTS
    left = batches(partial(counter, ()), _merged).counted
    spots, picks, taken = list[Spot](), list[Candidate](), list[KindCounts]()
    while len(spots) < MOST_SPOTS and len(picks) - len(spots) < _MOST_FAILURES:
        # A later one must stand without the rows of the earlier ones, which only counts can show.
        alpha = FALSE_ALARMS / searched * (1 if spots else _LENIENCE)
        pairs = zip(searches, left, strict=True)
        bests = (counter.space.best_candidate(*pair, alpha, taken) for pair in pairs)
        if (best := max(filter(None, bests), default=None)) is None:
            break
        picks.append(best)
        key, beside = counter.key(best), batches(partial(counter, tuple(picks)), _merged)
        left = [ours.plus(theirs, -1) for ours, theirs in zip(left, beside.counted, strict=True)]
        assert beside.state
        if faults := _faults(task, evaluations, key, (both := beside.state.whole), searched):
            taken.append(beside.counted[0])
            shares = dict(zip(names, beside.errors[..., 0] / beside.errors.sum(-1), strict=True))
            spots.append(Spot(key, both.taken(np.array([both.slices.index(key)])), faults, shares))
    return spots
