"""Which faults stand once all tests are allowed for."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple, TypeVar

import numpy as np

from fourfold.findings import Finding
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import offsets_of
from fourfold.slices.faults import SliceTests
from fourfold.slices.tables import SliceTable
from fourfold.stats.distributions import holm
from fourfold.stats.results import Fault, SliceSize, Weakness
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import Summary
from fourfold.wording import number, percent, plural, shown, slice_name, some

F = TypeVar("F", bound="SliceFinding")

FALSE_ALARMS = 0.025
"""Half of the 5% of reports on a right model that may name a weak slice; the tails of the tests
are approximations, and have the other half."""

ErrorName = Literal["errors", "misses", "tags", "failures"]
"""What a row's error is: a wrong answer, the size of a miss, its wrong labels, or a fail."""
_ALL_ERRORS = {"errors": "mistakes", "misses": "the error", "tags": "wrong labels"}

_NAMED = 3
OF_LEVEL = ("total", "confidence", "bias")
"""The faults that need not show in a slice's errors."""
_MEASURED: dict[Fault, str] = {
    "ranking": "roc_auc",
    "misses": "mae",
    "outsize misses": "mae",
    "bias": "bias",
}


_area, _short = "{:.3f}".format, partial(number, digits=3)
FAULTS: dict[Fault, tuple[Callable[[float], str], str, str]] = {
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
        "scores too {side}: share{of} {value}, expected {expected}",
        "the scores{of} are too {side}: the share of {whom} is {value}, though they lead one to "
        "expect {expected}",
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
    "naive": (
        _area,
        "MASE {value}, naive {expected}",
        "the MASE is {value}, and the seasonal naive forecast's is {expected}",
    ),
    "entities": (
        percent,
        "entity F1 {value}, elsewhere {expected}",
        "entity F1 is {value}, against {expected} elsewhere",
    ),
    "grade": (
        _short,
        "grade {value}, elsewhere {expected}",
        "the mean grade is {value}, against {expected} elsewhere",
    ),
    "loss": (
        number,
        "loss {value}, elsewhere {expected}",
        "the mean loss is {value}, against {expected} elsewhere",
    ),
}


def _filled(weakness: Weakness, sentence: bool) -> str:
    write, *forms = FAULTS[weakness.fault]
    label = None if weakness.label is None else shown(weakness.label, 60 if sentence else 20)
    return forms[sentence].format(
        value=write(weakness.value),
        expected=write(weakness.expected),
        on=f" on class {label}" if label else " on rare classes",
        of=f" of {label}" if label else "",
        whom=label or "positives",
        side="high" if weakness.expected > weakness.value else "low",
    )


def reason(weakness: Weakness) -> str:
    """The numbers that made a slice weak, short enough for a table."""
    return _filled(weakness, False)


def conditions(key: Slice) -> str:
    return " and ".join(
        f"{shown(column)} is {'missing' if value is None else shown(value)}"
        for column, value in key
    )


@dataclass(frozen=True)
class SliceFinding(Finding):
    urgency = -1
    also: ClassVar[str] = "Likewise"
    size: SliceSize
    likewise: Sequence[Slice] = field(default=(), kw_only=True)
    """Further slices of which it holds, and which get no finding of their own."""

    @abstractmethod
    def claim(self) -> str:
        """What is so there, with its numbers."""

    def message(self) -> str:
        more = some([slice_name(key) for key in self.likewise], 5)
        where = f"Where {conditions(self.size.slice)} ({plural(self.size.rows, 'row')})"
        return f"{where}, {self.claim()}." + (f" {self.also}: {more}." if more else "")


def first_few(findings: Sequence[F]) -> list[F]:
    """The last of them lists the slices of the rest."""
    rest = [finding.size.slice for finding in findings[_NAMED:]]
    last = [replace(finding, likewise=rest) for finding in findings[_NAMED - 1 : _NAMED]]
    return [*findings[: _NAMED - 1], *last]


@dataclass(frozen=True)
class WeakSlice(SliceFinding):
    code = "weak-slice"
    urgency, also = 1, "Also weak"
    weakness: Weakness
    shares: tuple[float, float, ErrorName] | None = None
    """Of one that a search found: its share of the rows, that of the errors, and what those are."""

    def claim(self) -> str:
        text = _filled(self.weakness, True)
        rows, errors, name = self.shares or (0.0, 0.0, "errors")
        if errors > rows and self.weakness.fault not in OF_LEVEL:
            whole = _ALL_ERRORS.get(name, name)
            text += f". These {percent(rows)} of rows hold {percent(errors)} of all {whole}"
        return text

    def covers(self, other: Finding) -> bool:
        """More errors in a slice also show in its rates, and in its lead over guessing."""
        same = isinstance(other, SliceFinding) and other.size.slice == self.size.slice
        return same and other.urgency < 0 and self.weakness.fault not in OF_LEVEL


class ModelTests(NamedTuple):
    model: str
    slices: Sequence[Slice]
    tests: SliceTests


class Spot(NamedTuple):
    """A weak slice that a search has found."""

    slice: Slice
    summary: Summary
    faults: Sequence[Weakness]
    shares: Mapping[str, Array]
    """Per model: its share of all errors, which is NaN if none can say, and of all rows."""

    def findings(self, size: SliceSize, error: ErrorName) -> Iterator[tuple[str, WeakSlice]]:
        for model in size.weak:
            errors, rows = self.shares[model].tolist()
            yield model, WeakSlice(size, _worst_fault(size, model), (rows, errors, error))


class Exploration(NamedTuple):
    spots: Sequence[Spot] = ()
    notes: Sequence[str] = ()
    """What was searched."""


NOT_EXPLORED = Exploration()


def significant(family: Sequence[ModelTests], searched: int = 0) -> dict[Slice, list[Weakness]]:
    """By Holm's method, lowest p-value first. `searched` counts the tests made to find these."""
    p_values = np.concatenate([member.tests.p_value for member in family] or [np.zeros(0)])
    places = offsets_of(np.array([len(member.slices) for member in family], int))
    weak: dict[Slice, list[Weakness]] = {}
    for test in holm(p_values, FALSE_ALARMS, searched):
        at = int(places.searchsorted(test, "right")) - 1
        (model, slices, tests), part = family[at], test - places[at]
        numbers = (float(column[part]) for column in (tests.value, tests.expected, tests.p_value))
        label = tests.labels[part] if tests.labels else None
        weak.setdefault(slices[part], []).append(Weakness(model, tests.fault, label, *numbers))
    return weak


def blamed(table: SliceTable, faults: Mapping[Slice, Sequence[Weakness]]) -> SliceTable:
    """With the faults of its slices, each with the table's value where bands only approach it."""

    def exact(fault: Weakness, at: int) -> Weakness:
        value = float(table.limits(fault.model, _MEASURED.get(fault.fault, ""))[0, at])
        return fault._replace(value=value) if value == value and fault.label is None else fault

    sizes = list(table.sizes)
    for at, size in enumerate(sizes if faults else ()):
        if listed := tuple(exact(fault, at) for fault in faults.get(size.slice, ())):
            weak = tuple(name for name in table.estimates if any(f.model == name for f in listed))
            sizes[at] = size._replace(weak=weak, faults=listed)
    return table._replace(sizes=sizes)


def _worst_fault(size: SliceSize, model: str) -> Weakness:
    return next(fault for fault in size.faults if fault.model == model)


def weakest(model: str, sizes: Sequence[SliceSize]) -> list[WeakSlice]:
    """The most significant few of one model; the table of slices marks them all."""
    weak = (WeakSlice(size, _worst_fault(size, model)) for size in sizes if model in size.weak)
    return first_few(sorted(weak, key=lambda finding: finding.weakness.p_value))
