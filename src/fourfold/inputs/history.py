"""The past of each series: the spacing of its times, and its seasonal naive errors and forecast."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.containers import Column, flat, read
from fourfold.columns.id_keys import id_keys
from fourfold.columns.numbers import as_numbers
from fourfold.columns.row_checks import refuse_gaps, rows_named
from fourfold.columns.times import as_times, on_time_axis, read_times
from fourfold.errors import InputError, option
from fourfold.kernels import seasons
from fourfold.kernels.arrays import Array
from fourfold.kernels.sorting import gather, ordering
from fourfold.kernels.threads import each, spans
from fourfold.sources.memory import some_rows
from fourfold.sources.source import Batch, Source, Wanted, end_to_end
from fourfold.wording import number

DAY = 86_400e6  # microseconds
MOST_SAVED = 1 << 27
"""The forecasts, one per series and cutoff, times the length of the season."""
_YEAR = 365.2425 * DAY
_CALENDAR = {  # by their steps: what times are called, and their season
    DAY / 24: ("hourly", 24),
    DAY: ("daily", 7),
    7 * DAY: ("weekly", 52),
    _YEAR / 12: ("monthly", 12),
    _YEAR / 4: ("quarterly", 4),
    _YEAR: ("yearly", 1),
}
_PIECE = 1 << 19  # rows


class Spacing(NamedTuple):
    """How far apart the times of a series are."""

    step: float
    name: str
    season: int
    workdays: bool = False
    """Whether these are days of which none is a Saturday or a Sunday."""

    @classmethod
    def of(cls, shortest: float, dated: bool, weekdays: set[int]) -> Spacing:
        """From the shortest gap. Months differ in length, and so do days when clocks change."""
        step = shortest if shortest < math.inf else DAY if dated else 1.0
        if not dated:
            return cls(step, f"{number(step)} apart", 1)
        if step == 28 * DAY and len(weekdays) == 1:
            return cls(step, "four-weekly", 13)
        for usual, (name, season) in _CALENDAR.items():
            if abs(step / usual - 1) < 0.09:
                return cls(usual, name, season, usual == DAY and weekdays.isdisjoint([5, 6]))
        daily = DAY % step == 0 and step >= 60e6
        return cls(step, f"{number(step / 60e6)} minutes apart", int(DAY / step) if daily else 1)

    def lag(self, season: int | None) -> int:
        """A season in steps of the calendar, where five workdays are seven."""
        weeks = season and self.workdays and season % 5 == 0
        return season // 5 * 7 if season and weeks else season or self.season


def weekdays_in(times: Array) -> set[int]:
    """Of a few hundred of the times, from 0 for Monday."""
    some = (
        times[np.random.default_rng(0).integers(len(times), size=512)]
        if times[512:].size
        else times
    )
    return set(((on_time_axis(some) // DAY + 3) % 7).tolist())


def series_runs(values: Any, name: str) -> tuple[Array, Array, Array]:
    """Of runs of rows with one id: the distinct keys, each run's code, and the runs' offsets.

    A key is a hash of 52 bits in a float, the same for 7 and "7", and NaN for a missing id.
    """
    import pyarrow.compute as pc

    from fourfold.sources import strings
    from fourfold.sources.frames import as_arrow
    from fourfold.sources.join import id_text

    ids = as_arrow(values, name)
    plain = ids.indices if strings.is_coded(ids) else ids
    changes = strings.values(pc.not_equal(plain[1:], plain[:-1]).fill_null(True))
    starts = np.concatenate([[0], np.flatnonzero(changes) + 1])[: len(ids)]
    coded = strings.take(ids, starts).dictionary_encode()
    hashes = np.append(id_keys(id_text([coded.dictionary]), name), np.uint64(0))
    codes = strings.values(coded.indices.cast("int32").fill_null(-1))
    return np.where(hashes, hashes >> 12, np.nan), codes, np.append(starts, len(ids))


class Origins(NamedTuple):
    """Where some forecasts start from, with an entry for each in the arrays."""

    keys: Array
    series: Array
    cutoffs: Array
    starts: Array
    """Their first times."""
    dated: bool
    spacing: Spacing
    """As far as their own times show."""

    def leads(self, step: float) -> Array:
        """The steps to the first times. A cutoff may lie between two, and months vary."""
        return np.asarray(np.ceil((self.starts - self.cutoffs) / step - 0.12).clip(1), np.int64)


class _Scanned(NamedTuple):
    """Of the origins whose series a partition holds: their places, and their states."""

    places: Array
    states: Array
    shortest: float
    weekdays: set[int]


def _where(batch: Batch, order: Array, row: int) -> str:
    return batch.where(int(order[row]))


class _UnsortedError(Exception):
    """The rows of some series are not in time order."""


@dataclass(frozen=True)
class _Reader:
    series: str | None
    time: str
    truth: str
    origins: Origins
    """Sorted by series, and then by cutoff."""
    step: float = 1.0
    lag: int = 1
    whole: bool = False
    """Whether a batch holds all rows of its series, so that they can be sorted."""

    def _columns(self, keys: Array, batch: Batch, rows: slice) -> tuple[Array, ...]:
        """Each run's series, the runs' offsets, and the rows' times and values."""
        some = {name: some_rows(c, rows.start, rows.stop) for name, c in batch.columns.items()}
        with rows_named(lambda row: batch.where(rows.start + row)):
            name = f"{self.time} in {option('history')}"
            refuse_gaps(
                times := as_times(flat(read_times(some[self.time], name), name), name), name
            )
            if (times.dtype.kind == "M") != self.origins.dated:
                raise InputError(f"{name} and in the forecasts must both hold dates or numbers.")
            name = f"{self.truth} in {option('history')}"
            values = as_numbers(flat(read(some[self.truth], name), name), name)
        ids, codes, offsets = np.zeros(1), np.zeros(1, int), np.array([0, len(times)])
        if self.series:
            ids, codes, offsets = series_runs(some[self.series], self.series)
        places = keys.searchsorted(ids)
        places[keys.take(places, mode="clip") != ids] = -1
        times = times.view(np.int64) if self.origins.dated else times.astype(float)
        return places[codes], offsets, times, values.astype(float, copy=False)

    def _pieces(self, keys: Array, batches: Iterable[Batch]) -> Iterator[tuple[Any, ...]]:
        """Those columns and what names their rows: a few pieces at a time, or sorted by time."""
        for batch in batches:
            pieces = spans(length_hint(batch.columns[self.time]), 2**62 if self.whole else _PIECE)
            for some in spans(len(pieces), 4):
                for series, runs, times, values in each(
                    partial(self._columns, keys, batch), pieces[some]
                ):
                    if not self.whole:
                        yield series, runs, times, values, batch.where
                        continue
                    order, series = ordering(1.0 * times)[1], series.repeat(np.diff(runs))
                    series, times, values = (gather(c, order) for c in (series, times, values))
                    yield (
                        series,
                        np.arange(len(order) + 1),
                        times,
                        values,
                        partial(_where, batch, order),
                    )

    def __call__(self, batches: Iterable[Batch]) -> list[_Scanned]:
        keys, starts = np.unique(self.origins.series, return_index=True)
        offsets, weekdays = np.append(starts, len(self.origins.series)), set[int]()
        scan = seasons.SeasonalScan(self.origins.cutoffs, offsets, self.step, self.lag)
        for series, runs, times, values, where in self._pieces(keys, batches):
            weekdays |= weekdays_in(times)
            if (row := scan.add(series, runs, times, values)) is not None:
                if not self.whole:
                    raise _UnsortedError
                raise InputError(
                    f"{option('history')} has the same {self.time} twice in one series (first: "
                    f"{where(row)}). Give each series one value at a time, or name the series' id "
                    f"with {option('series')}."
                )
        states = scan.at_cutoffs()
        places = np.flatnonzero(~np.isnan(states[:, seasons.LATEST]))
        return [_Scanned(places, states[places], scan.shortest, weekdays)]


class Past(NamedTuple):
    """What is known at the cutoffs of some forecasts."""

    keys: Array
    states: Array
    """For each of those rising keys, as `kernels.seasons` has it; NaN without history."""
    spacing: Spacing
    lag: int

    def seasonal_naive(
        self, origins: Origins, sizes: Array, steps: Array, truth: Column
    ) -> list[Array]:
        """The columns of `forecast.KNOWN`, given each row's steps from its forecast's first."""
        states, lag = self.states[self.keys.searchsorted(origins.keys)], self.lag
        since = np.rint((origins.starts - states[:, seasons.TIME]) / self.spacing.step)
        first = np.nan_to_num(states[:, seasons.STEP] + since).astype(np.int64)
        cutoff, position = first - origins.leads(self.spacing.step), first.repeat(sizes) + steps
        values, known_at = np.split(states[:, seasons.SEASON :], 2, axis=1)
        values = np.where(np.isnan(values), states[:, seasons.LATEST, None], values)
        lacking = np.add(~(known_at + lag > cutoff[:, None]), np.isnan(values), dtype=np.uint8)
        cell = np.arange(0, values.size, lag).repeat(sizes) + position - position // lag * lag
        naive, lacking = np.nan_to_num(values).take(cell), lacking.take(cell)
        if len(stale := np.flatnonzero(lacking == 1)):  # earlier forecasts' truths may fill the gap
            series = np.unique(origins.series, return_inverse=True)[1]
            place, true = position + (series << 40).repeat(sizes), as_numbers(truth, "The truth")
            wanted = (place + (cutoff.repeat(sizes) - position) // lag * lag)[stale]
            rows = (order := place.argsort()).take(place[order].searchsorted(wanted), mode="clip")
            hit = (place[rows] == wanted) & np.isfinite(true[rows])
            naive[stale[hit]], lacking[stale[hit]] = true[rows[hit]], 0
        totals = states[:, [seasons.ABSOLUTE, seasons.SQUARED]].T
        return [
            naive,
            lacking,
            *np.nan_to_num(totals / states[:, seasons.PAIRS].clip(1)).repeat(sizes, 1),
        ]


@dataclass(frozen=True)
class History:
    """A table of earlier values, which is streamed if each series comes in time order."""

    source: Source
    series: str | None
    time: str
    truth: str
    season: int | None

    def _scanned(self, reader: _Reader) -> Sequence[_Scanned]:
        if reader.lag * len(reader.origins.series) > MOST_SAVED:
            raise InputError(
                f"A season of {reader.lag:,} steps for {len(reader.origins.series):,} forecasts is "
                f"over the limit of {MOST_SAVED:,} values. Pass a shorter {option('season')}."
            )
        ids = (self.series,) if self.series else ()
        wanted = Wanted(numbers=(self.truth,), keys=(self.time,), ids=ids, local_clocks=False)
        source = self.source.grouped(ids) if reader.whole else self.source
        return source.fold(wanted, reader, end_to_end)

    def at(self, some: Sequence[Origins]) -> Past:
        """Read it with the likely spacing, and again if its own proves to be another."""
        keys, series, cutoffs, starts = (
            np.concatenate(c) for c in zip(*(o[:4] for o in some), strict=True)
        )
        if ((starts <= cutoffs) & (series >= 0)).any():
            raise InputError(
                f"Some rows' {self.time} is not after their cutoff, so they are no forecasts. "
                "Remove them: a cutoff is the last time that the model saw."
            )
        order, spacing = np.lexsort((cutoffs, series)), min(o.spacing for o in some)
        keys, origins = keys[order], some[0]._replace(series=series[order], cutoffs=cutoffs[order])
        reader = _Reader(self.series, self.time, self.truth, origins, whole=self.source.distributed)
        parts: Sequence[_Scanned] = ()
        while not parts or (reader.step, reader.lag) != (spacing.step, spacing.lag(self.season)):
            reader = replace(reader, step=spacing.step, lag=spacing.lag(self.season))
            try:
                parts = self._scanned(reader)
            except _UnsortedError:
                reader = replace(reader, whole=True)
                continue
            if (shortest := min(part.shortest for part in parts)) < math.inf:
                weekdays = set[int]().union(*(part.weekdays for part in parts))
                spacing = Spacing.of(shortest, origins.dated, weekdays)
        states = np.full((len(order), parts[0].states.shape[1]), np.nan)
        for part in parts:
            states[part.places] = part.states
        if np.isnan(states[:, seasons.LATEST]).all():
            raise InputError(
                f"{option('history')} has no value from before the forecasts of any series. Check "
                f"that both tables spell {self.series or self.time} alike."
            )
        if np.isinf(states[:, seasons.LATEST :]).any():
            raise InputError(f"{self.truth} in {option('history')} is infinite. Fix those rows.")
        order = keys.argsort()
        return Past(keys[order], states[order], spacing, reader.lag)
