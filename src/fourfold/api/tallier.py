"""Checked batches in, one state out. Small batches wait until they can be tallied at speed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fourfold.columns.coded import Coded
from fourfold.errors import InputError, listed, option
from fourfold.tallies.state import Layout, Options, State, check_same
from fourfold.tasks import TASKS
from fourfold.tasks.batch import TRUTH, Checked, Role
from fourfold.tasks.tallying import summarise
from fourfold.tasks.undecided import shared_options

MOST_LABELS = 200_000
"""Different values in a column of labels."""
MOST_SLICES = 2_000
"""Different values in a column of slices."""
_ENOUGH = 1 << 20  # values

Seen = Mapping[Role, set[Any]]


def _seen_in(state: State) -> dict[Role, set[Any]]:
    seen = TASKS[state.options.task].labels_in(state) if state.summaries else {}
    for key in state.summaries:
        for column, value in key:
            seen.setdefault(Role("by", column), set()).add(value)
    return seen


def _check_values(
    role: Role, old: set[Any], new: set[Any], options: Options, layout: Layout
) -> None:
    """Refuse ids, and labels that earlier ones rule out."""
    name, total = role.owner or layout.truth, len(old) + len(new)
    if role.part == "by":
        if total > MOST_SLICES:
            raise InputError(
                f"{name} has over {MOST_SLICES:,} different values, the limit for "
                f"{option('by')}. Group them first; an id belongs in {option('cluster')}."
            )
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


class Tallier:
    """Whatever raises does so before anything has changed."""

    def __init__(self, state: State) -> None:
        self._state, self._waiting, self._values = state, list[Checked](), 0
        self.options, self.layout, self._seen = state.options, state.layout, _seen_in(state)

    def _admit(self, layout: Layout | None, seen: Seen, what: str) -> None:
        if layout is None:
            return
        if self.layout:
            check_same(self.layout, layout, what)
        fresh = {role: values - self._seen.get(role, set()) for role, values in seen.items()}
        for role, new in fresh.items():
            if new:
                _check_values(role, self._seen.get(role, set()), new, self.options, layout)
        self.layout = self.layout or layout
        for role, new in fresh.items():
            self._seen.setdefault(role, set()).update(new)

    def has_seen(self, role: Role, values: Iterable[Any]) -> bool:
        """Whether a column has held each of these labels before."""
        return role in self._seen and self._seen[role].issuperset(values)

    def add(self, batch: Checked) -> None:
        """Take rows that nobody will change."""
        seen = {role: set(c.used()) for role, c in batch.columns.items() if isinstance(c, Coded)}
        self._admit(batch.layout, seen, "This batch and the earlier ones")
        self._wait([batch])

    def absorb(self, other: Tallier, what: str = "The states to merge") -> None:
        """Take over another's rows, which it keeps too."""
        options = shared_options([self.options, other.options])
        self._admit(other.layout, other._seen, what)
        waiting, self.options = list(other._waiting), options
        if other._state.layout or other._state.dropped or other._state.weightless:
            self._state = State.merge([self._state, other._state], options)
        self._wait(waiting)

    def _wait(self, batches: list[Checked]) -> None:
        for batch in batches:
            values, last = batch.values, self._waiting[-1:]
            if values >= _ENOUGH // 4 or (last and last[0].narrow != batch.narrow):
                self.state()  # not worth joining to the others, or not right to
            self._waiting.append(batch)
            self._values += values
            if self._values >= _ENOUGH:
                self.state()

    def state(self) -> State:
        """With every row tallied."""
        if self._waiting:
            fresh = summarise(TASKS[self.options.task], Checked.join(self._waiting), self.options)
            self._state, self._waiting, self._values = (
                State.merge([self._state, fresh], self.options),
                [],
                0,
            )
        return replace(self._state, options=self.options)
