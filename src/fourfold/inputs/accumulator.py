"""Batches in, one state out. A stream's small batches wait until they can be tallied at speed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column, read
from fourfold.columns.devices import is_tensor
from fourfold.columns.indicators import is_zero_or_one
from fourfold.errors import InputError, listed, option
from fourfold.formulas.declaration import Metric
from fourfold.formulas.user_metrics import can_refuse, try_on
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.slicing import MOST_SLICES, crossings_in, too_many_slices
from fourfold.inputs.validation import validated
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import all_whole
from fourfold.kernels.summing import extent
from fourfold.rows.batch import CUTOFF, GROUP, ROW, TARGET, TIME, TRUTH, Origin, Part, Role, moved
from fourfold.rows.checked import Checked
from fourfold.rows.groups import Grouping, check_groups
from fourfold.rows.scores import SUREST
from fourfold.rows.tallying import summarise
from fourfold.tallies.budget import LEAST_MEMORY
from fourfold.tallies.setup import CostMatrix, Layout, Options, check_same
from fourfold.tallies.state import State
from fourfold.tasks import TASKS
from fourfold.tasks.undecided import shared_options
from fourfold.wording import plural

MOST_LABELS = 200_000
"""Different values in a column of labels."""
_ENOUGH = 1 << 20  # values to tally at once
BATCHES = "This batch and the earlier ones"
_SMALL = _ENOUGH // 4
_ENOUGH_ROWS, _MOST = 4096, 4 * _ENOUGH  # each tally costs time per class, so wide rows wait longer


def _seen_in(state: State) -> dict[Role, set[Label]]:
    seen = TASKS[state.options.task].labels_in(state) if not state.is_empty else {}
    for key in state.slice_rows:
        for column, value in key:
            seen.setdefault(Role("by", column), set()).add(value)
        if key[1:]:
            values = repr(tuple(value for _, value in key))
            seen.setdefault(Role("by", "+".join(key.columns)), set()).add(values)
    return seen


def _check_labels(
    role: Role, old: set[Label], new: set[Label], options: Options, layout: Layout
) -> None:
    """Refuse ids, and labels that earlier ones rule out."""
    name, total = role.owner or layout.truth, len(old) + len(new)
    if role.part == "by" and total > MOST_SLICES:
        raise too_many_slices(name, layout)
    if total > max(MOST_LABELS, len(layout.classes)):
        raise InputError(
            f"{name} has over {MOST_LABELS:,} different values, the limit for labels. If it is "
            f"an id, name another column; for quantities, pass {option('task', 'regression')}."
        )
    examples = (next((x for x in labels if x is not None), None) for labels in (old, new))
    if role.part != "by" and len({isinstance(x, str) for x in examples if x is not None}) > 1:
        raise InputError(
            f"{name} holds both text and numbers ({listed(old, 2)}, then {listed(new, 2)}). "
            "Give every batch labels of one type."
        )
    if role == TRUTH:
        TASKS[options.task].check_classes(old | new, layout)


class _Range(NamedTuple):
    """How far some numbers go. Whatever lies within numbers that passed the checks passes too."""

    low: float
    high: float
    fractions: bool = True
    lowest_sum: float = -math.inf
    highest_sum: float = math.inf

    @classmethod
    def of(cls, values: Array) -> _Range:
        sums = extent(values.sum(axis=1)) if values.ndim > 1 else (-math.inf, math.inf)
        return cls(*extent(values), not all_whole(values), *sums)

    def __or__(self, other: _Range) -> _Range:
        ends = (min, max, max, min, max)
        return _Range._make(end(*pair) for end, *pair in zip(ends, self, other, strict=True))

    def covers(self, values: Array) -> bool:
        low, high = extent(values)
        within = self.low <= low and high <= self.high and (self.fractions or all_whole(values))
        if within and self.highest_sum < math.inf:
            low, high = extent(values.sum(axis=1))
            return bool(self.lowest_sum <= low and high <= self.highest_sum)
        return bool(within)


def _copied(values: Array) -> Array:
    return values if is_tensor(values) else values.copy()


def _form(roles: Roles, batch: Loaded) -> object:
    """What batches must share to be laid end to end."""

    def holds(column: Column) -> object:
        if isinstance(column, Coded):
            return Coded
        return type(
            column
        ), int if column.dtype.kind == "i" or column.dtype == "u1" else column.dtype

    givens = {**roles.given, **batch.shaping.given}
    return [(r, givens[r].headings, holds(c), c.shape[1:]) for r, c in batch.columns.items()]


def is_bare(value: object) -> bool:
    """Whether a column brings no name, index or categories."""
    return type(value) in (np.ndarray, list) or is_tensor(value)


def _small_array(value: Any) -> Array | None:
    if (
        type(value) is not np.ndarray
        and is_bare(value)
        and math.prod(getattr(value, "shape", ())) < _SMALL
    ):
        with suppress(InputError):
            value = read(value, "")
    if type(value) is not np.ndarray or not (value.ndim and 0 < value.size < _SMALL):
        return None
    return value[:, 0] if value.shape[1:] == (1,) else value


class _Backlog:
    """Consecutive batches of one form that have passed the checks, as they were before them."""

    def __init__(self, roles: Roles, like: Loaded) -> None:
        given = {role: column._replace(value=None) for role, column in roles.given.items()}
        self.roles, self.form = replace(roles, given=given), _form(roles, like)
        self.like = moved(like.columns, lambda column: column[:0].copy())
        self.batches, self.values, self.rows, self.items = list[Loaded](), 0, 0, 0
        self.ranges: dict[Role, _Range] = {}
        """Of each column that was checked as numbers, over the batches that lost no row."""


class Accumulator:
    """A state that grows. Whatever raises does so before anything has changed."""

    def __init__(self, state: State, earlier: Layout | None = None) -> None:
        self._state, self._seen = state, _seen_in(state)
        self.options, self.layout = state.options, state.layout or earlier
        self._backlog: _Backlog | None = None
        self._fallible: list[Metric] | None = None
        self._stray = set(state.unbounded)
        """The models with a score outside 0 to 1, or a grade that is no pass or fail."""

    def __getstate__(self) -> dict[str, Any]:
        self.state()  # waiting rows may name their places through closures
        return vars(self) | {"_fallible": None}

    @property
    def items(self) -> int:
        """How many have come along the first axis of arrays with several."""
        return self._state.items + (self._backlog.items if self._backlog else 0)

    def could_be_spoiled_by(self, other: Accumulator) -> bool:
        """Whether other rows could rule out what was asked: a metric, a rule or the costs."""
        options, layout = self.options, self.layout
        if not (layout and (options.metrics or options.required or layout.cost)):
            return False
        if other._stray - self._stray:
            return True
        cost, known = layout.cost, self._seen.get(TRUTH, set())
        classes = other._seen.get(TRUTH, set()) - known
        if not isinstance(cost, CostMatrix):
            return bool(cost and classes)
        priced = set(map(str, classes)) <= set(map(str, cost.actual or classes))
        return bool(classes) and not (priced and len(known | classes) <= len(cost.costs))

    def _admit(self, layout: Layout | None, seen: Mapping[Role, set[Label]], what: str) -> None:
        if layout is None:
            return
        check_same(self.layout or layout, layout, what)
        fresh = {role: labels - self._seen.get(role, set()) for role, labels in seen.items()}
        if split := len(seen.get(GROUP, ())) - len(fresh.get(GROUP, ())):
            unit = TASKS[self.options.task].group_unit or TASKS[self.options.task].unit
            raise InputError(
                f"{what} share {plural(split, unit)}, whose rows can only be judged together. "
                f"Put all rows of a {unit} in one batch."
            )
        for role, new in fresh.items():
            if new and role != GROUP:
                _check_labels(role, self._seen.get(role, set()), new, self.options, layout)
        self.layout = max(self.layout or layout, layout, key=lambda one: bool(one.order))
        for role, new in fresh.items():
            self._seen.setdefault(role, set()).update(new)

    def _tally(self, rows: Checked, origin: Origin | None) -> None:
        task = TASKS[self.options.task]
        state = summarise(task, rows, self.options)
        if origin:
            kept = origin._replace(
                positions=rows.numbers(ROW) if rows.rows else origin.positions[:0]
            )
            state = replace(state, worst=task.worst(rows, self.options, kept))
        state = replace(state, ignored=rows.ignored, items=rows.items, blanks=rows.blanks)
        self._state = State.merge([self._state, state], self.options)

    def add(self, roles: Roles, batch: Loaded, streaming: bool) -> None:
        """Check a batch and take it. While `streaming`, its arrays may change afterwards."""
        rows = validated(roles, batch, self.options, self.layout)
        seen = {role: set(c.used()) for role, c in rows.columns.items() if isinstance(c, Coded)}
        if GROUP in rows.columns:
            check_groups(rows, {**roles.given, **batch.shaping.given})
            if streaming and GROUP in roles.given:
                keys = rows.numbers(GROUP)
                seen[GROUP] = set(keys[Grouping.of(keys).first_rows].tolist())
        self._admit(rows.layout, seen | crossings_in(rows), BATCHES)
        if streaming:
            grades = (r for r in rows.columns if r.part == "pred" and TRUTH not in rows.columns)
            marked = (role.owner for role in grades if not is_zero_or_one(rows.numbers(role)))
            self._stray.update(rows.unbounded, marked)
        if (
            not (streaming and self.layout)
            or any(map(is_tensor, batch.columns.values()))
            or not 0 < batch.values < _SMALL
        ):
            if streaming:  # metrics of counts are not worked out before the report
                self._try_metrics(rows.columns, "counts")
            self.state()
            return self._tally(self._detached(rows) if streaming else rows, batch.origin)
        self._try_metrics(rows.columns)
        backlog, labels = (
            _Backlog(roles, batch),
            {*seen, TIME, CUTOFF, *[TRUTH] * bool(self.options.ignore)},
        )
        for role, column in batch.columns.items():
            if rows.rows == batch.rows and role not in labels and type(column) is np.ndarray:
                logits = role in roles.given and roles.given[role].logits
                numbers = _Range(-SUREST, SUREST) if logits else _Range.of(column)
                backlog.ranges |= (
                    {role: numbers} if math.isfinite(numbers.high - numbers.low) else {}
                )
        copy = batch._replace(columns=moved(batch.columns, _copied), where=str, item=None)
        return self._wait(backlog, [copy])

    def _detached(self, rows: Checked) -> Checked:
        """Copies, but not of logits for each class: only what is worked out from them is kept."""
        single = TASKS[self.options.task].is_single_label
        spared = [Role("score", m.name) for m in rows.models if single and m.logits and m.matrix]
        copies = moved({role: c for role, c in rows.columns.items() if role not in spared}, _copied)
        return replace(rows, columns={**rows.columns, **copies})

    def _try_metrics(self, columns: Mapping[Role, Column], tally: str = "") -> bool:
        """Some refuse rows, which must come to light before those wait. False if none can tell."""
        options, layout = self.options, self.layout
        if not (layout and columns and (options.metrics or options.required)):
            return True
        if self._fallible is None:
            chosen = TASKS[options.task].chosen(options, layout).values()
            self._fallible = [metric for metric in chosen if can_refuse(metric)]
        for metric in (m for m in self._fallible if tally in ("", m.tally)):
            part: Part = "score" if "ranking" in metric.needs else "pred"
            truth = TARGET if part == "score" else TRUTH
            for model in layout.models:
                if (output := columns.get(Role(part, model.name))) is not None:
                    if truth not in columns and layout.truth:
                        return False
                    try_on(
                        metric, columns.get(truth, output), output, model.logits and part == "score"
                    )
        return True

    def _wait(self, like: _Backlog, batches: Sequence[Loaded]) -> None:
        """Waiting rows stay a small part of the memory budget."""
        if self._backlog is None or self._backlog.form != like.form:
            self.state()
            self._backlog = _Backlog(like.roles, batches[0])
        backlog = self._backlog
        if like is not backlog:
            backlog.ranges |= {r: x | backlog.ranges.get(r, x) for r, x in like.ranges.items()}
        for batch in batches:
            backlog.batches.append(batch)
            backlog.values += batch.values
            backlog.rows, backlog.items = backlog.rows + batch.rows, backlog.items + batch.items
        room = max(self.options.memory, LEAST_MEMORY) // 32
        if backlog.values >= min(room, _ENOUGH if backlog.rows >= _ENOUGH_ROWS else _MOST):
            self.state()

    def _knows(self, role: Role, labels: list[Label]) -> bool:
        """Whether labels have passed the checks before, or have a column among the scores."""
        if role not in self._seen or self._seen[role].issuperset(labels):
            return role in self._seen
        classes = self.layout.classes if role == TRUTH and self.layout else ()
        return set(classes).difference(self.options.ignore).issuperset(labels)

    def takes_unchecked(self, arguments: Mapping[str, Any]) -> bool:
        """Take arrays like the last batch's, if they hold nothing that the checks have not passed.

        Working out what columns are costs far more than a training loop's few rows do.
        """
        backlog = self._backlog
        if backlog is None or backlog.roles.crossed or len(backlog.like) != len(arguments):
            return False
        labels, columns, rows = dict[Role, list[Label]](), dict[Role, Column](), 0
        for role, like in backlog.like.items():
            given = backlog.roles.given.get(role)
            values = _small_array(arguments.get(given.argument)) if given else None
            if values is None or type(like) is not np.ndarray or values.dtype != like.dtype:
                return False
            rows = rows or len(values)
            if values.shape != (rows, *like.shape[1:]):
                return False
            if role not in backlog.ranges:
                labels[role] = values.ravel().tolist()
                known = self._knows(role, labels[role])
            else:  # any whole number will do as an id
                known = role.part == "cluster" and like.dtype.kind != "f"
                known = known or backlog.ranges[role].covers(values)
            if not known:
                return False
            columns[role] = values.copy()
        if not self._try_metrics(columns):
            return False
        for role, new in labels.items():
            self._seen[role].update(new)
        origin = Origin(rows, np.arange(rows)) if self.options.mistakes else None
        self._wait(backlog, [Loaded(columns, rows, origin=origin)])
        return True

    def absorb(self, others: Sequence[Accumulator], what: str, apart: bool = False) -> None:
        """Take over the rows of others, which keep them too. Only for one is it all or nothing.

        If they were tallied `apart`, each has numbered its items from 0.
        """
        options = shared_options([self.options, *(other.options for other in others)])
        for other in others:
            self._admit(other.layout, other._seen, what)
            self._stray |= other._stray
        self.options = options
        if states := [o._state for o in others if o._state != State(o._state.options)]:
            if apart:
                starts = accumulate((state.items for state in states), initial=self.items)
                states = [state.after(start) for state, start in zip(states, starts, strict=False)]
            self._state, self._backlog = State.merge([self.state(), *states], options), None
        for other in others:
            if other._backlog and other._backlog.batches:
                self._wait(other._backlog, other._backlog.batches)

    def state(self) -> State:
        """With every row tallied."""
        if (backlog := self._backlog) and backlog.batches:
            batch = Loaded.join(backlog.batches)
            self._tally(validated(backlog.roles, batch, self.options, self.layout), batch.origin)
            backlog.batches, backlog.values, backlog.rows, backlog.items = [], 0, 0, 0
        return replace(self._state, options=self.options)


def merged(parts: Sequence[Accumulator], what: str = "The states to merge") -> Accumulator:
    """The rows of all the parts, which keep them too."""
    for part in parts:
        part.state()  # under its own options, which the merge may narrow
    whole = Accumulator(State(parts[0].options))
    whole.absorb(parts, what, apart=True)
    return whole
