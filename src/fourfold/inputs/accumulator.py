"""Batches in, one state out. A stream's small batches wait until they can be tallied at speed."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column, read
from fourfold.columns.devices import is_tensor
from fourfold.errors import InputError, listed, option
from fourfold.inputs.batches import Loaded, Roles, copied
from fourfold.inputs.slicing import MOST_SLICES, crossings_in, too_many_slices
from fourfold.inputs.validation import validated
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import all_whole
from fourfold.kernels.summing import extent
from fourfold.rows.batch import ROW, TRUTH, Origin, Role
from fourfold.rows.checked import Checked
from fourfold.rows.scores import SUREST
from fourfold.tallies.budget import LEAST_MEMORY
from fourfold.tallies.setup import Layout, Options, check_same
from fourfold.tallies.state import State
from fourfold.tasks import TASKS
from fourfold.tasks.tallying import summarise
from fourfold.tasks.undecided import shared_options

MOST_LABELS = 200_000
"""Different values in a column of labels."""
_ENOUGH = 1 << 20  # values to tally at once
_SMALL = _ENOUGH // 4
_ENOUGH_ROWS, _MOST = 4096, 4 * _ENOUGH  # each tally costs time per class, so wide rows wait longer

Seen = Mapping[Role, set[Label]]


def _seen_in(state: State) -> dict[Role, set[Label]]:
    seen = TASKS[state.options.task].labels_in(state) if not state.is_empty else {}
    for key in state.slice_rows:
        for column, value in key:
            seen.setdefault(Role("by", column), set()).add(value)
        if key[1:]:
            values = repr(tuple(value for _, value in key))
            seen.setdefault(Role("by", "+".join(key.columns)), set()).add(values)
    return seen


def _check_values(
    role: Role, old: set[Label], new: set[Label], options: Options, layout: Layout
) -> None:
    """Refuse ids, and labels that earlier ones rule out."""
    name, total = role.owner or layout.truth, len(old) + len(new)
    if role.part == "by":
        if total > MOST_SLICES:
            raise too_many_slices(name, layout)
        return
    if total > MOST_LABELS:
        raise InputError(
            f"{name} has over {MOST_LABELS:,} different values, the limit for labels. If it is "
            f"an id, name another column; for quantities, pass {option('task', 'regression')}."
        )
    ours, theirs = (next((x for x in labels if x is not None), None) for labels in (old, new))
    if None not in (ours, theirs) and isinstance(ours, str) != isinstance(theirs, str):
        raise InputError(
            f"{name} holds both text and numbers ({listed(old, 2)}, then {listed(new, 2)}). "
            "Give every batch labels of one type."
        )
    if role == TRUTH:
        TASKS[options.task].check_classes(old | new, layout)


class _Reach(NamedTuple):
    """How far some numbers go, in every respect that a check on numbers looks at."""

    low: float = math.inf
    high: float = -math.inf
    fractions: bool = False
    lowest_sum: float = math.inf
    highest_sum: float = -math.inf

    @classmethod
    def of(cls, values: Array) -> _Reach:
        sums = extent(values.sum(axis=1)) if values.ndim > 1 else (0, 0)
        return cls(*extent(values), not all_whole(values), *sums)

    def __or__(self, other: _Reach) -> _Reach:
        ends = (min, max, max, min, max)
        return _Reach._make(end(*pair) for end, *pair in zip(ends, self, other, strict=True))

    def covers(self, values: Array) -> bool:
        low, high = extent(values)
        if not (self.low <= low and high <= self.high and (self.fractions or all_whole(values))):
            return False
        if values.ndim == 1 or self.highest_sum == math.inf:
            return True
        low, high = extent(values.sum(axis=1))
        return bool(self.lowest_sum <= low and high <= self.highest_sum)


_ANY_LOGITS = _Reach(-SUREST, SUREST, True, -math.inf, math.inf)


class _Backlog:
    """Batches of one form that have passed the checks, as they were before them."""

    def __init__(self, roles: Roles, like: Mapping[Role, Column]) -> None:
        self.roles, self.batches = roles, list[Loaded]()
        self.values = self.rows = self.items = 0
        self.like = like
        """The columns of a batch, without its rows."""
        self.reach: dict[Role, _Reach] = {}
        """Of each column that was checked as numbers, over the batches that lost no row."""

    def extend(self, batches: Sequence[Loaded], reach: Mapping[Role, _Reach]) -> None:
        self.batches += batches
        self.rows += sum(batch.rows for batch in batches)
        self.items += sum(batch.items for batch in batches)
        self.values += sum(batch.values for batch in batches)
        self.reach |= {role: own | self.reach.get(role, own) for role, own in reach.items()}


def _form(roles: Roles, batch: Loaded) -> Hashable:
    """What batches must share to be laid end to end."""

    def holds(column: Column) -> tuple[object, ...]:
        return () if isinstance(column, Coded) else (type(column), column.dtype)

    return tuple(
        (role, roles.given[role].headings, holds(column), column.shape[1:])
        for role, column in batch.columns.items()
    )


def is_bare(value: object) -> bool:
    """Whether a column brings no name, index or categories."""
    return type(value) in (np.ndarray, list) or is_tensor(value)


def _small_array(value: Any) -> Array | None:
    if type(value) is np.ndarray:
        return value
    if is_bare(value) and math.prod(getattr(value, "shape", ())) < _SMALL:
        with suppress(InputError):
            return column if isinstance(column := read(value, ""), np.ndarray) else None
    return None


def _without_rows(roles: Roles) -> Roles:
    given = {role: own._replace(value=None) for role, own in roles.given.items()}
    return replace(roles, given=given)


class Accumulator:
    """A state that grows. Whatever raises does so before anything has changed."""

    def __init__(self, state: State, earlier: Layout | None = None) -> None:
        self._state, self._seen = state, _seen_in(state)
        self.options, self.layout = state.options, state.layout or earlier
        self._backlogs: dict[Hashable, _Backlog] = {}
        self._latest: _Backlog | None = None

    @property
    def items(self) -> int:
        """How many have come along the first axis of arrays with several."""
        return self._state.items + sum(own.items for own in self._backlogs.values())

    def _admit(self, layout: Layout | None, seen: Seen, what: str) -> None:
        if layout is None:
            return
        if self.layout:
            check_same(self.layout, layout, what)
        fresh = {role: values - self._seen.get(role, set()) for role, values in seen.items()}
        for role, new in fresh.items():
            if new:
                _check_values(role, self._seen.get(role, set()), new, self.options, layout)
        self.layout = max(self.layout or layout, layout, key=lambda own: bool(own.order))
        for role, new in fresh.items():
            self._seen.setdefault(role, set()).update(new)

    def _summarised(self, rows: Checked, origin: Origin | None = None) -> State:
        task = TASKS[self.options.task]
        state = summarise(task, rows, self.options)
        if origin:
            kept = rows.numbers(ROW) if rows.rows else origin.positions[:0]
            state = replace(
                state, worst=task.worst(rows, self.options, origin._replace(positions=kept))
            )
        return replace(state, ignored=rows.ignored, items=rows.items, blanks=rows.blanks)

    def add(self, roles: Roles, batch: Loaded, streaming: bool) -> None:
        """Check a batch and take it. While `streaming`, its arrays may change afterwards."""
        roles = roles.shaped(batch.shaping)
        rows = validated(roles, batch, self.options, self.layout)
        seen = {role: set(c.used()) for role, c in rows.columns.items() if isinstance(c, Coded)}
        self._admit(rows.layout, seen | crossings_in(rows), "This batch and the earlier ones")
        away = any(map(is_tensor, batch.columns.values()))
        if not streaming or batch.origin or away or not 0 < batch.values < _SMALL:
            rows = rows.moved(copied, rows.rows) if streaming else rows
            self._state = State.merge(
                [self._state, self._summarised(rows, batch.origin)], self.options
            )
            return
        labels = {*seen, *[TRUTH] * bool(self.options.ignore)}
        reach = {
            role: _ANY_LOGITS if roles.given[role].logits else _Reach.of(column)
            for role, column in batch.columns.items()
            if rows.rows == batch.rows and role not in labels and type(column) is np.ndarray
        }
        reach = {role: own for role, own in reach.items() if math.isfinite(own.high - own.low)}
        backlog = _Backlog(_without_rows(roles), batch.only(np.arange(0)).columns)
        backlog.extend([batch.copy()], reach)
        self._wait(_form(roles, batch), backlog)

    def _wait(self, form: Hashable, more: _Backlog) -> None:
        self._latest = self._backlogs.setdefault(form, _Backlog(more.roles, more.like))
        self._latest.extend(more.batches, more.reach)
        if self._full:
            self.state()

    @property
    def _full(self) -> bool:
        """Waiting rows stay a small part of the memory budget."""
        values = rows = 0
        for backlog in self._backlogs.values():
            values, rows = values + backlog.values, rows + backlog.rows
        room = max(self.options.memory, LEAST_MEMORY) // 32
        return values >= min(room, _ENOUGH if rows >= _ENOUGH_ROWS else _MOST)

    def _knows(self, role: Role, values: list[Label]) -> bool:
        """Whether labels have passed the checks before, or have a column among the scores."""
        if role in self._seen and self._seen[role].issuperset(values):
            return True
        classes = self.layout.classes if role == TRUTH and self.layout else ()
        return role in self._seen and set(classes).difference(self.options.ignore).issuperset(
            values
        )

    def takes_unchecked(self, arguments: Mapping[str, Any]) -> bool:
        """Take arrays like the last batch's, if they hold nothing that the checks have not passed.

        Working out what columns are costs far more than a training loop's few rows do.
        """
        backlog = self._latest
        if backlog is None or backlog.roles.crossed:
            return False
        labels: dict[Role, list[Label]] = {}
        columns, rows, size = dict[Role, Column](), 0, 0
        for role, like in backlog.like.items():
            values = _small_array(arguments.get(backlog.roles.given[role].argument))
            if values is None:
                return False
            if values.shape[1:] == (1,):
                values = values[:, 0]
            rows = rows or (len(values) if values.ndim else 0)
            if type(like) is not np.ndarray or values.dtype != like.dtype:
                return False
            if values.shape != (rows, *like.shape[1:]) or not 0 < values.size < _SMALL:
                return False
            if (reach := backlog.reach.get(role)) is None:
                labels[role] = values.ravel().tolist()
                known = self._knows(role, labels[role])
            else:  # any whole number will do as an id
                known = (role.part == "cluster" and like.dtype.kind != "f") or reach.covers(values)
            if not known:
                return False
            columns[role] = values.copy()
            size += values.size
        if len(columns) < len(arguments):
            return False
        for role, own in labels.items():
            self._seen[role].update(own)
        backlog.batches.append(Loaded(columns, rows))
        backlog.values, backlog.rows = backlog.values + size, backlog.rows + rows
        if self._full:
            self.state()
        return True

    def absorb(self, others: Sequence[Accumulator], what: str, apart: bool = False) -> None:
        """Take over the rows of others, which keep them too. Only for one is it all or nothing.

        If they were tallied `apart`, each has numbered its items from 0.
        """
        options = shared_options([self.options, *(other.options for other in others)])
        for other in others:
            self._admit(other.layout, other._seen, what)
        self.options, self._latest = options, None
        if states := [o._state for o in others if o._state != State(o._state.options)]:
            if apart:
                starts = accumulate((state.items for state in states), initial=self.items)
                states = [state.after(start) for state, start in zip(states, starts, strict=False)]
            self._state = State.merge([self._state, *states], options)
        for other in others:
            for form, backlog in other._backlogs.items():
                self._wait(form, backlog)

    def state(self) -> State:
        """With every row tallied."""
        if waiting := [own for own in self._backlogs.values() if own.batches]:
            fresh = [
                self._summarised(
                    validated(own.roles, Loaded.join(own.batches), self.options, self.layout)
                )
                for own in waiting
            ]
            self._state = State.merge([self._state, *fresh], self.options)
            for own in waiting:
                own.batches, own.values, own.rows, own.items = [], 0, 0, 0
        return replace(self._state, options=self.options)


def merged(parts: Sequence[Accumulator], what: str = "The states to merge") -> Accumulator:
    """The rows of all the parts, which keep them too."""
    for part in parts:
        part.state()  # under its own options, which the merge may narrow
    whole = Accumulator(State(parts[0].options))
    whole.absorb(parts, what, apart=True)
    return whole
