"""Which faults stand once all tests are allowed for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fourfold.findings import Finding
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import offsets_of
from fourfold.slices.faults import SliceTests
from fourfold.slices.tables import SliceTable
from fourfold.stats.distributions import holm
from fourfold.stats.results import Fault, SliceSize, Weakness, known
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import Summary
from fourfold.wording import number, percent, plural, shown

FALSE_ALARMS = 0.025
"""Half of the 5% of reports on a right model that may name a weak slice; the tails of the tests
are approximations, and have the other half."""

ErrorName = Literal["errors", "misses", "tags", "failures"]
"""What a row's error is: a wrong answer, the size of a miss, its wrong labels, or a fail."""

_NAMED = 3
_MEASURED: dict[Fault, str] = {
    "ranking": "roc_auc",
    "misses": "mae",
    "outsize misses": "mae",
    "bias": "bias",
}


def _area(value: float) -> str:
    return f"{value:.3f}"


def _short(value: float) -> str:
    return number(value, 3)


_FAULTS: dict[Fault, tuple[Callable[[float], str], str, str]] = {
    "errors": (
        percent,
        "errors {value}, like rows {expected}",
        "the error rate is {value}, against {expected} on other rows of the same classes",
    ),
    "class errors": (
        percent,
        "errors{on} {value}, elsewhere {expected}",
        "the error rate{on} is {value}, against {expected} elsewhere",
    ),
    "steps": (
        _short,
        "{value} steps off, like rows {expected}",
        "answers are {value} steps off on average, against {expected} on other rows of the same "
        "classes",
    ),
    "ranking": (
        _area,
        "ROC AUC{of} {value}, implied {expected}",
        "ROC AUC{of} is {value}, though such scores reach {expected} on all rows",
    ),
    "total": (
        percent,
        "share{of} {value}, expected {expected}",
        "the share of {whom} is {value}, though the scores lead one to expect {expected}",
    ),
    "confidence": (
        percent,
        "right {value}, expected {expected}",
        "the likeliest class is right on {value} of rows, though the scores promise {expected}",
    ),
    "misses": (
        number,
        "MAE {value}, like rows {expected}",
        "the MAE is {value}, against {expected} on other rows with predictions of that size",
    ),
    "outsize misses": (
        number,
        "MAE {value}, for its size {expected}",
        "the MAE is {value}, though other rows suggest at most {expected} for values of that size",
    ),
    "bias": (
        number,
        "bias {value}, for its size {expected}",
        "the bias is {value}, against {expected} if it were in proportion to that of other rows",
    ),
    "constant": (
        number,
        "RMSE {value}, its mean {expected}",
        "the RMSE is {value}, and always answering the mean of those rows gives {expected}",
    ),
    "grade": (
        _short,
        "grade {value}, elsewhere {expected}",
        "the mean grade is {value}, against {expected} elsewhere",
    ),
}


def _filled(weakness: Weakness, sentence: bool) -> str:
    write, *forms = _FAULTS[weakness.fault]
    label = None if weakness.label is None else shown(weakness.label, 60 if sentence else 20)
    return forms[sentence].format(
        value=write(weakness.value),
        expected=write(weakness.expected),
        on=f" on class {label}" if label else " on rare classes",
        of=f" of {label}" if label else "",
        whom=label or "positives",
    )


def reason(weakness: Weakness) -> str:
    """The numbers that made a slice weak, short enough for a table."""
    return _filled(weakness, False)


def conditions(key: Slice) -> str:
    return " and ".join(
        f"{shown(column)} is {'missing' if value is None else shown(value)}"
        for column, value in key
    )


def where_rows(size: SliceSize) -> str:
    return f"Where {conditions(size.slice)} ({plural(size.rows, 'row')})"


_ERRORS: dict[ErrorName, tuple[Callable[[float], str], str, str]] = {
    "errors": (percent, "the error rate", "mistakes"),
    "misses": (number, "the MAE", "the error"),
    "tags": (number, "the number of wrong labels per row", "wrong labels"),
    "failures": (percent, "the share that fails", "failures"),
}


@dataclass(frozen=True)
class WeakSlice(Finding):
    code = "weak-slice"
    urgency = 1
    size: SliceSize
    weakness: Weakness
    unnamed: int = 0
    """The weak slices that get no finding of their own."""

    def message(self) -> str:
        more = f" Also weak: {plural(self.unnamed, 'more slice')}." if self.unnamed else ""
        return f"{where_rows(self.size)}, {_filled(self.weakness, True)}.{more}"


@dataclass(frozen=True, kw_only=True)
class WeakSpot(WeakSlice):
    """One that a search has found."""

    error: ErrorName
    mean_errors: tuple[float, float]
    """Inside and outside it."""
    share_of_rows: float

    def message(self) -> str:
        text, (write, name, whole) = super().message(), _ERRORS[self.error]
        if self.size.mistakes is None:
            return text
        rows, mistakes = percent(self.share_of_rows), percent(self.size.mistakes)
        text += f" These {rows} of rows hold {mistakes} of all {whole}"
        if self.weakness.fault in ("errors", "misses", "grade"):
            return f"{text}."
        inside, outside = map(write, self.mean_errors)
        return f"{text}: {name} is {inside}, against {outside} elsewhere."


class Tried(NamedTuple):
    model: str
    slices: Sequence[Slice]
    trials: SliceTests


class Spot(NamedTuple):
    """A weak slice that a search has found."""

    slice: Slice
    summary: Summary
    faults: Sequence[Weakness]
    errors: Mapping[str, Array]
    """Per model, inside and outside it: how much is wrong, and the mass. NaN if none can say."""

    def mistakes(self, model: str) -> float | None:
        """Its share of them all."""
        inside, outside = self.errors[model][:, 0]
        return known(inside / (inside + outside))

    def finding(self, model: str, size: SliceSize, error: ErrorName) -> WeakSpot:
        errors, mass = self.errors[model].T
        return WeakSpot(
            size._replace(mistakes=self.mistakes(model)),
            next(fault for fault in size.faults if fault.model == model),
            error=error,
            mean_errors=tuple((errors / mass).tolist()),
            share_of_rows=mass[0] / mass.sum(),
        )


class Exploration(NamedTuple):
    spots: Sequence[Spot] = ()
    notes: Sequence[str] = ()
    """What was searched."""


NOT_EXPLORED = Exploration()


def spoiler(trials: Sequence[SliceTests]) -> int | None:
    """The surest of several slices that seem weak, whose rows may make the others seem so."""
    if not trials:
        return None
    chances = np.fmin.reduce([own.chance for own in trials])
    several = np.count_nonzero(chances <= FALSE_ALARMS / len(chances)) > 1
    return int(np.nanargmin(chances)) if several and len(chances) > 2 else None


def confirmed(trials: Sequence[SliceTests], again: Iterable[SliceTests]) -> list[SliceTests]:
    """No surer than they are `again`, where they were tested then."""
    second = {own.fault: own.chance for own in again}
    return [
        own._replace(chance=np.maximum(own.chance, np.nan_to_num(second.get(own.fault, 0))))
        for own in trials
    ]


def significant(tried: Sequence[Tried], searched: int = 0) -> dict[Slice, list[Weakness]]:
    """By Holm's method, the surest first. `searched` counts tests that were made to find these."""
    p_values = np.concatenate([own.trials.chance for own in tried] or [np.zeros(0)])
    places = offsets_of(np.array([len(own.slices) for own in tried], int))
    weak: dict[Slice, list[Weakness]] = {}
    for test in holm(p_values, FALSE_ALARMS, searched):
        at = int(places.searchsorted(test, "right")) - 1
        (model, slices, trials), part = tried[at], test - places[at]
        numbers = (float(own[part]) for own in (trials.value, trials.expected, trials.chance))
        label = trials.labels[part] if trials.labels else None
        weak.setdefault(slices[part], []).append(Weakness(model, trials.fault, label, *numbers))
    return weak


def blamed(table: SliceTable, faults: Mapping[Slice, Sequence[Weakness]]) -> SliceTable:
    """With the faults of its slices, and for each the value that the table shows.

    Bands of scores or a sample only come close to that value.
    """

    def shown(fault: Weakness, at: int) -> Weakness:
        value = table.limits(fault.model, _MEASURED.get(fault.fault, ""))[0, at]
        return (
            fault._replace(value=float(value)) if value == value and fault.label is None else fault
        )

    sizes = list(table.sizes)
    for at, size in enumerate(sizes if faults else ()):
        if size.slice in faults:
            models = {fault.model for fault in faults[size.slice]}
            weak = tuple(name for name in table.estimates if name in models)
            sizes[at] = size._replace(
                weak=weak, faults=tuple(shown(f, at) for f in faults[size.slice])
            )
    return table._replace(sizes=sizes)


def weakest(model: str, sizes: Sequence[SliceSize]) -> Iterator[WeakSlice]:
    """The surest few of one model; the table of slices marks them all."""
    own = (next((f for f in size.faults if f.model == model), None) for size in sizes)
    weak = [(fault, size) for fault, size in zip(own, sizes, strict=True) if fault]
    weak.sort(key=lambda pair: pair[0].p_value)
    for position, (fault, size) in enumerate(weak[:_NAMED], 1):
        more = len(weak) - _NAMED if position == _NAMED else 0
        yield WeakSlice(size, fault, more)
