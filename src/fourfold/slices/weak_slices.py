"""Which faults stand once all tests are allowed for, and what else slices show."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from fourfold.facts import Fact, fact
from fourfold.findings import SURE
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import offsets_of
from fourfold.slices.faults import MATERIAL, SliceTests
from fourfold.slices.tables import SliceTable
from fourfold.stats.distributions import holm, upper_tail
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.stats.results import Fault, SliceSize, Weakness, known
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import Summary

FALSE_ALARMS = 0.025
"""Half of the 5% of reports on a right model that may name a weak slice; the tails of the tests
are approximations, and have the other half."""

ErrorName = Literal["errors", "misses", "tags", "failures"]
"""What a row's error is: a wrong answer, the size of a miss, its wrong labels, or a fail."""

_NAMED, _TOPS = 3, 8
_MEASURED: dict[Fault, str] = {
    "ranking": "roc_auc",
    "misses": "mae",
    "outsize misses": "mae",
    "bias": "bias",
}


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

    def finding(self, model: str, size: SliceSize, error: ErrorName) -> Iterator[Fact]:
        errors, mass = self.errors[model].T
        for fault in [own for own in size.faults if own.model == model][:1]:
            means, share = (errors / mass).tolist(), mass[0] / mass.sum()
            shares = share, self.mistakes(model)
            yield fact(
                "weak-slice:found",
                size=size,
                weakness=fault,
                means=means,
                shares=shares,
                error=error,
            )


class Exploration(NamedTuple):
    spots: Sequence[Spot] = ()
    notes: Sequence[Fact] = ()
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


def weakest(model: str, sizes: Sequence[SliceSize]) -> Iterator[Fact]:
    """The surest few of one model; the table of slices marks them all."""
    own = (next((f for f in size.faults if f.model == model), None) for size in sizes)
    weak = [(fault, size) for fault, size in zip(own, sizes, strict=True) if fault]
    weak.sort(key=lambda pair: pair[0].p_value)
    for position, (fault, size) in enumerate(weak[:_NAMED], 1):
        more = len(weak) - _NAMED if position == _NAMED else 0
        yield fact("weak-slice", size=size, weakness=fault, more=more)


def _clearance(limits: Array, above: Array | int, below: Array | int) -> Array:
    """How many times a gap between slices holds the half-width of its interval."""
    value, low, high = limits
    reach = np.hypot(value[above] - low[above], high[below] - value[below])
    clear: Array = np.nan_to_num((value[above] - value[below]) / reach, posinf=0)
    return clear


def _is_sure(clearance: float, level: ConfidenceLevel, comparisons: int) -> bool:
    return bool(upper_tail(clearance * level.z, 1) * comparisons < SURE)


class RateGap(NamedTuple):
    """Two slices, of which the first has far more false alarms, or misses."""

    sizes: Sequence[SliceSize]
    of_alarms: bool
    alarms: Sequence[float]
    misses: Sequence[float]
    clearance: float


def _gaps(table: SliceTable, model: str) -> Iterator[RateGap]:
    """From each of the few slices with the highest rates, unless errors made it weak."""
    rates = [1 - table.limits(model, name)[[0, 2, 1]] for name in ("specificity", "recall")]
    for limits in rates:
        for top in np.argsort(-limits[1])[:_TOPS].tolist():
            faults = table.sizes[top].faults
            if any(f.model == model and f.fault in ("errors", "class errors") for f in faults):
                continue
            clear = _clearance(limits, top, np.arange(len(table.sizes)))
            clear *= limits[0, top] >= MATERIAL * limits[0]
            two = [top, int(clear.argmax())]
            alarms, misses = (own[0, two].tolist() for own in rates)
            sizes = [table.sizes[at] for at in two]
            yield RateGap(sizes, limits is rates[0], alarms, misses, clear.max())


def rate_gap(tables: Sequence[SliceTable], subject: ModelEvaluation) -> Iterator[Fact]:
    """The surest gap in false alarms or misses between two slices, and those in other columns."""
    surest, pairs = attrgetter("clearance"), 2 * sum(len(table.sizes) ** 2 for table in tables)
    found = (max(_gaps(table, subject.name), key=surest, default=None) for table in tables)
    gaps = [gap for gap in found if gap and _is_sure(gap.clearance, subject.setting.level, pairs)]
    if gaps:
        yield fact("rate-gap", gaps=sorted(gaps, key=surest, reverse=True)[:_NAMED])


def largest_errors(tables: Sequence[SliceTable], subject: ModelEvaluation) -> Iterator[Fact]:
    """The slice whose errors are largest, if they clearly stand out and yet it is not weak.

    They are in line with its values if, relative to those, they are no larger than usual.
    """
    slices = [size for table in tables for size in table.sizes]
    overall, level = subject.measures.get("mae"), subject.setting.level
    if overall is None or overall.high is None or not slices:
        return
    limits = np.column_stack(
        [*(table.limits(subject.name, "mae") for table in tables), np.array(overall[4:7], float)]
    )
    clear = _clearance(limits, np.arange(len(slices)), -1)
    top = int(np.nan_to_num(limits[1, :-1]).argmax())
    size = slices[top]
    if subject.name in size.weak or limits[0, top] < MATERIAL * limits[0, -1]:
        return
    relative = np.concatenate([table.limits(subject.name, "wape")[0] for table in tables])
    typical = np.nanmedian(relative) if np.isfinite(relative).any() else math.nan
    if _is_sure(clear[top], level, len(slices)) and relative[top] <= MATERIAL * typical:
        yield fact("largest-errors", size=size, mae=limits[0, top], overall=overall.value)
