"""Work on a guess, and read again only if later rows overturn it.

What a column holds, and so which task it is, depends on every row, but the first rows nearly
always tell. So the work starts under the plan that they suggest, while evidence gathers from all
rows. The result, or the refusal, is the same as if the final plan had been known from the start,
and no input is read more than twice for it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, takewhile
from operator import or_
from typing import Generic, Protocol, Self, TypeVar

from fourfold.errors import InputError


class Mergeable(Protocol):
    def __or__(self, later: Self, /) -> Self: ...


B = TypeVar("B")
E = TypeVar("E", bound=Mergeable)
P = TypeVar("P")
R = TypeVar("R")
B_co = TypeVar("B_co", covariant=True)
P_contra = TypeVar("P_contra", contravariant=True)


class Guess(ABC, Generic[B, E, P, R]):
    """A job on batches `B` whose result `R` needs a plan `P`, decided from evidence `E`.

    It travels to the workers of Dask and Spark, so it must pickle. No method may change its
    arguments, which an engine may use again after a failure.
    """

    @abstractmethod
    def blank(self) -> E:
        """The evidence of no rows."""

    @abstractmethod
    def look(self, seen: E, batch: B) -> E:
        """The evidence so far, with that of one more batch."""

    @abstractmethod
    def decide(self, seen: E) -> P:
        """The plan, which compares by value. A refusal counts only once all rows are seen."""

    @abstractmethod
    def work(self, plan: P, batches: Iterable[B]) -> R:
        """The result for these batches, of which there may be none."""

    @abstractmethod
    def merge(self, results: Sequence[R]) -> R:
        """One result from those of consecutive partitions."""

    def needs_more(self, plan: P) -> bool:
        """Whether a plan needs columns that the first reading leaves out."""
        return False


class Pass(Protocol[B_co, P_contra]):
    """One reading of the input: `work` on each partition's batches, and `merge` on the results.

    The first reading has no plan yet.
    """

    def __call__(
        self,
        plan: P_contra | None,
        work: Callable[[Iterable[B_co]], R],
        merge: Callable[[Sequence[R]], R],
        /,
    ) -> R: ...


@dataclass(frozen=True)
class _Attempt(Generic[E, P, R]):
    """What came of some rows under the plan that their first batch suggested."""

    seen: E
    plan: P | None = None
    outcome: R | InputError | None = None
    """None if there was no plan that lasted."""
    empty: bool = False


def settled(guess: Guess[B, E, P, R], read: Pass[B, P]) -> tuple[E, R]:
    """The evidence of all rows, and the result of the work under the plan that it supports."""
    first: _Attempt[E, P, R] = read(None, partial(_attempt, guess), partial(_merged, guess))
    seen, plan = first.seen, guess.decide(first.seen)
    if first.outcome is None or first.plan != plan:
        del first  # Its tally may be as large as the one to come.
        return seen, read(plan, partial(guess.work, plan), guess.merge)
    if isinstance(first.outcome, InputError):
        raise first.outcome
    return seen, first.outcome


def _attempt(guess: Guess[B, E, P, R], batches: Iterable[B]) -> _Attempt[E, P, R]:
    seen, lasts = guess.blank(), True
    unreadable: list[InputError] = []

    def looked_at() -> Iterator[B]:
        nonlocal seen
        try:
            for batch in batches:
                seen = guess.look(seen, batch)
                yield batch
        except InputError as error:  # No plan can mend this one, unlike a refusal by the work.
            unreadable.append(error)

    def suggested() -> P | None:
        with suppress(InputError):
            return guess.decide(seen)
        return None

    def fits(_: B) -> bool:
        nonlocal lasts
        lasts = suggested() == plan
        return lasts

    rest = looked_at()
    first = next(rest, None)
    plan = None if first is None else suggested()
    outcome: R | InputError | None = None
    if first is not None and plan is not None and not guess.needs_more(plan):
        try:
            outcome = guess.work(plan, chain([first], takewhile(fits, rest)))
        except InputError as refusal:
            outcome = refusal
    for _ in rest:
        pass
    if unreadable:
        raise unreadable[0]
    return _Attempt(seen, plan, outcome, first is None) if lasts else _Attempt(seen)


def _merged(guess: Guess[B, E, P, R], attempts: Sequence[_Attempt[E, P, R]]) -> _Attempt[E, P, R]:
    attempts = [attempt for attempt in attempts if not attempt.empty] or attempts[:1]
    seen, plan = reduce(or_, (attempt.seen for attempt in attempts)), attempts[0].plan
    results: list[R] = []
    if any(attempt.plan != plan for attempt in attempts):
        return _Attempt(seen)
    for attempt in attempts:
        if attempt.outcome is None or isinstance(attempt.outcome, InputError):
            return _Attempt(seen, plan, attempt.outcome, attempt.empty)
        results.append(attempt.outcome)
    try:
        return _Attempt(seen, plan, guess.merge(results))
    except InputError as refusal:
        return _Attempt(seen, plan, refusal)
