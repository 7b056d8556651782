"""What sets slices apart, stated without blaming the model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fourfold.findings import SURE, Finding
from fourfold.kernels.arrays import Array
from fourfold.slices.faults import MATERIAL
from fourfold.slices.tables import SliceTable
from fourfold.slices.weak_slices import conditions, where_rows
from fourfold.stats.distributions import upper_tail
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.stats.results import SliceSize
from fourfold.wording import number, percent

_NAMED, _TOPS = 3, 8


def _clearance(limits: Array, above: Array | int, below: Array | int) -> Array:
    """How many times a gap between slices holds the half-width of its interval."""
    value, low, high = limits
    reach = np.hypot(value[above] - low[above], high[below] - value[below])
    clear: Array = np.nan_to_num((value[above] - value[below]) / reach, posinf=0)
    return clear


def _is_sure(clearance: float, level: ConfidenceLevel, comparisons: int) -> bool:
    return bool(upper_tail(clearance * level.z, 1) * comparisons < SURE)


class _Gap(NamedTuple):
    """Two slices, of which the first has far more false alarms, or misses."""

    sizes: Sequence[SliceSize]
    of_alarms: bool
    alarms: Sequence[float]
    misses: Sequence[float]
    clearance: float


def _gaps(table: SliceTable, model: str) -> Iterator[_Gap]:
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
            yield _Gap(sizes, limits is rates[0], alarms, misses, clear.max())


def _rates(gap: _Gap) -> list[tuple[str, Sequence[float]]]:
    """The one with the gap first."""
    rates = [("false-alarm rate", gap.alarms), ("miss rate", gap.misses)]
    return rates if gap.of_alarms else rates[::-1]


def _gap(gap: _Gap) -> str:
    name, rates = _rates(gap)[0]
    ours, theirs = (
        f"{percent(rate)} where {conditions(size.slice)}"
        for rate, size in zip(rates, gap.sizes, strict=True)
    )
    return f"{name} is {ours}, against {theirs}"


def _other_way(gap: _Gap) -> str:
    name, (ours, theirs) = _rates(gap)[1]
    if not ours < theirs:
        return ""
    text = f" The {name} goes the other way ({percent(ours)} against {percent(theirs)})"
    ours, theirs = ((size.positives or 0) / size.rows for size in gap.sizes)
    if (ours > theirs) != gap.of_alarms:
        return f"{text}."
    return (
        f"{text}, as it does at one threshold when the shares of positives differ "
        f"({percent(ours)} against {percent(theirs)})."
    )


@dataclass(frozen=True)
class RateGap(Finding):
    code = "rate-gap"
    urgency = -1
    gaps: Sequence[_Gap]

    def message(self) -> str:
        more = "".join(f" The {_gap(gap)}." for gap in self.gaps[1:])
        return f"The {_gap(self.gaps[0])}.{_other_way(self.gaps[0])}{more}"


def rate_gap(tables: Sequence[SliceTable], subject: ModelEvaluation) -> Iterator[RateGap]:
    """The surest gap in false alarms or misses between two slices, and those in other columns."""
    surest, pairs = attrgetter("clearance"), 2 * sum(len(table.sizes) ** 2 for table in tables)
    found = (max(_gaps(table, subject.name), key=surest, default=None) for table in tables)
    gaps = [gap for gap in found if gap and _is_sure(gap.clearance, subject.setting.level, pairs)]
    if gaps:
        yield RateGap(sorted(gaps, key=surest, reverse=True)[:_NAMED])


@dataclass(frozen=True)
class LargestErrors(Finding):
    code = "largest-errors"
    urgency = -1
    size: SliceSize
    mae: float
    overall: float

    def message(self) -> str:
        return (
            f"{where_rows(self.size)}, the errors are largest: the MAE is {number(self.mae)}, "
            f"against {number(self.overall)} on all rows. That is in line with the values there."
        )


def largest_errors(
    tables: Sequence[SliceTable], subject: ModelEvaluation
) -> Iterator[LargestErrors]:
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
        yield LargestErrors(size, limits[0, top], limits[0, -1])
