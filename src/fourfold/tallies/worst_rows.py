"""The few worst rows of each model. No other tally holds anything that identifies a row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fourfold.columns.coded import Label
from fourfold.kernels.arrays import Array

MOST_SERIES = 4
Shown = Label | tuple[Label, ...]
"""A label or a number, or several, such as the tags of a row."""


class WorstRow(NamedTuple):
    severity: float
    side: int
    """Beside one score, the row's true column; else 0. Only a report can compare the sides."""
    row: int | None
    """Counted from 0 over all rows read, or None where they have no order."""
    line: str | None
    """Where it is in its file."""
    id: Label
    truth: Shown
    pred: Shown
    """As the model's cells hold it."""
    score: Shown
    before: Shown
    """The first model's `pred`, if the row is here because that one did better."""
    time: Label = None


class WorstSeries(NamedTuple):
    """The forecast of one series from one cutoff."""

    model: str
    error: float
    """Its MASE, or without history its MAE."""
    name: Label
    times: tuple[Label, ...]
    lines: Array
    """Rows of the truth, the forecast and, if there is one, the limits of the widest interval."""
    level: float | None
    """Of that interval, in percent."""


def _worst_series(forecasts: Iterable[WorstSeries]) -> list[WorstSeries]:
    """For each model a few series, each by its worst forecast."""
    kept: dict[str, dict[Label, WorstSeries]] = {}
    for one in sorted(forecasts, key=lambda one: -one.error):
        kept.setdefault(one.model, {}).setdefault(one.name, one)
    return [one for series in kept.values() for one in [*series.values()][:MOST_SERIES]]


def _worst(rows: Iterable[WorstRow], limit: int) -> tuple[WorstRow, ...]:
    """Of each side. Of equally bad rows, the earlier ones stay."""
    ordered = sorted(rows, key=lambda row: -row.severity)
    return tuple(row for side in (0, 1) for row in [r for r in ordered if r.side == side][:limit])


@dataclass(frozen=True)
class WorstRows:
    read: int
    """All rows so far, even those left out, so that later ones get their true numbers."""
    models: Sequence[Sequence[WorstRow]] = ()
    """Empty while no row has counted."""
    series: Sequence[WorstSeries] = ()

    @classmethod
    def merge(cls, parts: Sequence[WorstRows | None], limit: int) -> WorstRows | None:
        """Of consecutive parts."""
        if not any(parts):
            return None
        read, numbered = 0, list[list[list[WorstRow]]]()
        for part in filter(None, parts):
            if part.models:
                numbered.append([[_later(row, read) for row in listing] for listing in part.models])
            read += part.read
        pooled = (
            (row for rows in listing for row in rows) for listing in zip(*numbered, strict=True)
        )
        series = _worst_series(one for part in filter(None, parts) for one in part.series)
        return cls(read, tuple(_worst(rows, limit) for rows in pooled), series)


def _later(row: WorstRow, rows: int) -> WorstRow:
    return row._replace(row=row.row + rows) if rows and row.row is not None else row
