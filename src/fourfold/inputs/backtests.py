"""Tables of forecasts: which columns they have, and what each row's horizon and baseline are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from fourfold.columns import times as time_columns
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column, flat
from fourfold.columns.numbers import as_numbers
from fourfold.columns.parameters import check_count
from fourfold.columns.row_checks import gaps, rows_named
from fourfold.columns.times import as_times, on_time_axis
from fourfold.errors import InputError, listed, option, quoted
from fourfold.inputs.arguments import resolve
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.conventions import convention_of, quantiles_of
from fourfold.inputs.history import DAY, History, Origins, Past, Spacing, weekdays_in
from fourfold.inputs.request import Inputs
from fourfold.kernels import seasons
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import dense_index, slice_codes
from fourfold.rows.batch import CLUSTER, CUTOFF, GROUP, SERIES, TIME, TRUTH, Given, Role
from fourfold.rows.groups import Grouping
from fourfold.sources import open_source
from fourfold.sources.names import column_of, find_column
from fourfold.tallies.clusters import hashed
from fourfold.tasks import forecast
from fourfold.wording import plural, shown

ARGUMENTS = ("series", "cutoff", "history", "season", "quantiles")
_NAMES = {
    "series": ("unique_id", "item_id", "series_id", "series"),
    "time": time_columns.NAMES,
    "cutoff": ("cutoff",),
}
_KEYS = dict(zip(_NAMES, (SERIES, TIME, CUTOFF), strict=True))


def is_forecast(columns: Sequence[str], arguments: Inputs, task: str) -> bool:
    """Whether the caller says so, or else a forecasting tool has written the table."""
    asked = [name for name in ARGUMENTS if getattr(arguments, name) is not None]
    if asked and task not in ("undecided", "forecast"):
        raise InputError(
            f"{option(asked[0])} does not apply to a {task} report. Leave it out, or pass "
            f"{option('task', 'forecast')}."
        )
    return (
        bool(asked)
        or task == "forecast"
        or (task == "undecided" and convention_of(columns).forecasts)
    )


def key_arguments(columns: Sequence[str], arguments: Inputs) -> dict[str, object]:
    """The series, time and cutoff, as they are given or else by their usual names."""
    usual = {
        name: next(filter(None, (find_column(columns, n) for n in names)), None)
        for name, names in _NAMES.items()
        if name == "series" or arguments.time is not False
    }
    given = {name: value for name in _NAMES if (value := getattr(arguments, name)) is not None}
    return {k: v for k, v in (usual | given).items() if v is not None and v is not False}


def key_roles(columns: Sequence[str] | None, arguments: Inputs) -> dict[Role, Given]:
    keys = key_arguments(columns or (), arguments)
    return {_KEYS[name]: resolve(columns, name, value) for name, value in keys.items()}


def quantile_roles(
    columns: Sequence[str] | None, quantiles: object, models: Mapping[Role, Given]
) -> dict[Role, Given]:
    """Each model's quantiles, as they are given or else by their columns' names."""
    names = [role.owner for role in models if role.part == "pred"]
    if quantiles is None:
        lone = len(names) == 1
        quantiles = {
            n: quantiles_of(models[Role("pred", n)].name, columns or (), lone) for n in names
        }
    elif isinstance(quantiles, Mapping) and len(names) == 1 and names[0] not in quantiles:
        quantiles = {names[0]: quantiles}
    if not isinstance(quantiles, Mapping) or not all(
        model in names
        and isinstance(levels, Mapping)
        and all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels)
        for model, levels in quantiles.items()
    ):
        raise InputError(
            f"{option('quantiles')} takes a column for each level between 0 and 1, as in {{0.1: "
            f"low, 0.9: high}}. For several models, give such a dict for each of {listed(names)}."
        )
    return {
        Role("quantile", model, round(float(level), 9)): resolve(columns, "quantiles", column)
        for model, levels in quantiles.items()
        for level, column in levels.items()
    }


class _Windows(NamedTuple):
    """A batch whose rows are listed forecast by forecast, each in time order."""

    batch: Loaded
    offsets: Array
    times: Array
    origins: Origins
    keys: Array
    """Of each forecast, the same in every batch."""
    spacing: Spacing


def _filled(times: Array) -> Array:
    """On one axis. Rows with a gap are refused or dropped later, and until then stand apart."""
    axis, blank = on_time_axis(times), ~np.isfinite(times)
    return (
        np.where(blank, np.min(axis, where=~blank, initial=2.0**62), axis) if blank.any() else axis
    )


def _windows(batch: Loaded, given: Mapping[Role, Given], strict: bool) -> _Windows:
    """Where history is cut at them, cutoffs must be `strict`ly before their forecasts."""
    columns = dict(batch.columns)
    with rows_named(batch.where):
        for role in columns.keys() & {TIME, CUTOFF}:
            columns[role] = as_times(flat(columns[role], given[role].name), given[role].name)
    keys = {role: np.asarray(columns[role]) for role in (TIME, CUTOFF, SERIES) if role in columns}
    dated, series = keys[TIME].dtype.kind == "M", keys.get(SERIES, np.zeros(batch.rows))
    if CUTOFF in keys and (keys[CUTOFF].dtype.kind == "M") != dated and gaps(keys[CUTOFF]) is None:
        raise InputError(f"{given[CUTOFF].name} must hold dates if {given[TIME].name} does.")
    for blank in (marks for column in keys.values() if (marks := gaps(column)) is not None):
        series = np.where(blank, -1.0 - np.arange(batch.rows), series)
    times, cutoffs = _filled(keys[TIME]), _filled(keys[CUTOFF]) if CUTOFF in keys else None
    key = series.astype(np.int64)
    key = key if cutoffs is None else key ^ (hashed(cutoffs.view(np.int64)) >> 12).view(np.int64)
    groups, batch = Grouping.of(key), batch._replace(columns=columns)
    steps, order = np.diff(times, prepend=-np.inf), np.arange(batch.rows)
    steps[groups.offsets[:-1]] = np.inf
    if groups.order is not None or steps.min() <= 0:
        order = np.lexsort((times, key))
        batch, times, groups = batch.only(order), times[order], Grouping.of(key[order])
        steps = np.diff(times, prepend=-np.inf)
        steps[groups.offsets[:-1]] = np.inf
    names, first = [given[role].name for role in keys], order[groups.offsets[:-1]]
    if not (shortest := steps.min()):
        remedy = f"tell them apart with {option('series')}, {option('cutoff')} or {option('model')}"
        raise InputError(
            f"Two rows have the same {listed(names)} (first: {batch.where(int(steps.argmin()))}). "
            f"Remove one, or {remedy}."
        )
    starts = times[groups.offsets[:-1]]
    cutoffs = np.nextafter(starts, -np.inf) if cutoffs is None else cutoffs[first]
    if strict and (late := (starts <= cutoffs) & (series[first] >= 0)).any():
        raise InputError(
            f"{names[0]} is not after {names[1]} at {batch.where(groups.offsets[late.argmax()])}. "
            "Remove such rows: a cutoff is the last time that the model saw."
        )
    shortest = (starts - cutoffs).min() if shortest == np.inf and CUTOFF in keys else shortest
    spacing = Spacing.of(shortest, dated, weekdays_in(times))
    return _Windows(
        batch, groups.offsets, times, Origins(series[first], cutoffs, dated), key[first], spacing
    )


def _seasonal_naive(
    windows: _Windows, past: Past, states: Array, steps: Array, leads: Array, truth: Column
) -> dict[Role, Column]:
    """`steps` count from each forecast's first row, and `leads` from its cutoff to that row."""
    lag, window = past.lag, slice_codes(windows.offsets)
    since = (windows.times[windows.offsets[:-1]] - states[:, seasons.TIME]) / past.spacing.step
    first = np.nan_to_num(states[:, seasons.STEP] + np.rint(since)).astype(np.int64)
    values, known_at = np.split(states[:, seasons.SEASON :], 2, axis=1)
    values = np.where(np.isnan(values), states[:, seasons.LATEST, None], values)
    lacking = 1 * ~(known_at + lag > (first - leads)[:, None]) + np.isnan(values)
    position = first[window] + steps
    cell = window * lag + position % lag
    naive, lacking = np.nan_to_num(values).take(cell), lacking.astype(np.uint8).take(cell)
    if len(stale := np.flatnonzero(lacking == 1)):  # earlier forecasts' truths may fill the gap
        series = np.unique(windows.origins.series, return_inverse=True)[1]
        place, true = position + (series << 40)[window], as_numbers(truth, "The truth")
        wanted = place[stale] + -(steps + leads[window])[stale] // lag * lag
        order = place.argsort()
        rows = order.take(place.searchsorted(wanted, sorter=order), mode="clip")
        hit = (place[rows] == wanted) & np.isfinite(true[rows])
        naive[stale[hit]], lacking[stale[hit]] = true[rows[hit]], 0
    absolute, squared = (
        np.nan_to_num(states[:, total] / states[:, seasons.PAIRS].clip(1))[window]
        for total in (seasons.ABSOLUTE, seasons.SQUARED)
    )
    return dict(zip(forecast.KNOWN, (naive, lacking, absolute, squared), strict=True))


@dataclass
class Backtest:
    """Adds to each batch what follows from its series, times and cutoffs, and from history."""

    given: Mapping[Role, Given]
    history: History | None
    past: tuple[Array, Past] | None = None
    """The keys of all forecasts, rising, and what was known at each. History is read once."""

    def learn(self, parts: Sequence[tuple[Array, Origins, Spacing]]) -> None:
        """Read the history for the forecasts of all partitions, and let go of it."""
        if self.history and parts:
            some_keys, origins, spacings = zip(*parts, strict=True)
            order = (keys := np.concatenate(some_keys)).argsort()
            series, cutoffs = (np.concatenate([o[at] for o in origins])[order] for at in (0, 1))
            past = self.history.at(Origins(series, cutoffs, origins[0].dated), min(spacings))
            self.past, self.history = (keys[order], past), None

    def origins(self, batches: Iterable[Loaded]) -> list[tuple[Array, Origins, Spacing]]:
        return [
            (w.keys, w.origins, w.spacing) for w in (_windows(b, self.given, True) for b in batches)
        ]

    def __call__(self, batch: Loaded) -> Loaded:
        if not batch.rows:
            return batch
        derived, shaping = dict[Role, Column](), batch.shaping
        if TIME in self.given:
            windows = _windows(batch, self.given, bool(self.history or self.past))
            self.learn([(windows.keys, windows.origins, windows.spacing)])
            batch, derived = windows.batch, self._derived(windows)
        if CLUSTER in self.given and self.given[CLUSTER].derived:
            derived[CLUSTER] = np.nan_to_num(np.asarray(batch.columns[SERIES])).astype(np.int64)
        if self.past:
            (spacing, lag), time = self.past[1][1:], shown(self.given[TIME].name)
            note = (
                f"The times in {time} are {spacing.name}, and the season is {plural(lag, 'step')}"
            )
            notes = (*shaping.notes, f"{note}; {option('season')} sets another.")
            shaping = shaping._replace(notes=notes, season=lag)
        added = {role: Given("", derived=True) for role in derived if role not in self.given}
        shaping = shaping._replace(given={**shaping.given, **added})
        return batch._replace(columns={**batch.columns, **derived}, shaping=shaping)

    def _derived(self, windows: _Windows) -> dict[Role, Column]:
        sliced = [r for r, given in self.given.items() if r.part == "by" and given.derived]
        times, sizes = windows.times, np.diff(windows.offsets)
        if not (sliced or self.past or CUTOFF in self.given):  # each row stands alone
            return {
                GROUP: windows.keys.repeat(sizes)
                ^ (hashed(times.view(np.int64)) >> 12).view(np.int64)
            }
        spacing, starts = (
            self.past[1].spacing if self.past else windows.spacing,
            times[windows.offsets[:-1]],
        )
        steps = np.rint((times - starts.repeat(sizes)) / spacing.step).astype(np.int64)
        # A cutoff may lie between two times, and months differ in length by up to a tenth.
        leads = (
            np.ceil((starts - windows.origins.cutoffs) / spacing.step - 0.12)
            .clip(1)
            .astype(np.int64)
        )
        ahead = steps + leads.repeat(sizes)
        if spacing.workdays:
            cutoff_days = (np.rint(starts / DAY) - leads).astype("M8[D]").repeat(sizes)
            ahead = np.busday_count(cutoff_days + 1, cutoff_days + 1 + ahead)
        horizons, codes = dense_index(ahead, int(ahead.max()) + 1)
        derived: dict[Role, Column] = dict.fromkeys(
            [forecast.HORIZON, *sliced], Coded(codes, horizons.tolist(), ordered=True)
        )
        if self.past:
            keys, past = self.past
            states, truth = (
                past.states[keys.searchsorted(windows.keys)],
                windows.batch.columns[TRUTH],
            )
            derived |= _seasonal_naive(windows, past, states, steps, leads, truth)
            derived |= {} if CUTOFF in self.given else {CUTOFF: np.zeros(len(times))}
        return derived | {GROUP: windows.keys.repeat(sizes)}


def _history(arguments: Inputs, given: Mapping[Role, Given]) -> History | None:
    season = None if arguments.season is None else check_count("season", arguments.season, 1)
    if arguments.history is None:
        if season:
            raise InputError(
                f"{option('season')} scales errors by {option('history')}. Pass that too."
            )
        return None
    names = [given[role].name if role in given else None for role in (SERIES, TIME, TRUTH)]
    source = open_source(arguments.history, named=filter(None, names))
    series, time, truth = (n and column_of(source.columns, n, option("history")) for n in names)
    assert time and truth
    return History(source, series, time, truth, season)


def as_forecasts(roles: Roles, arguments: Inputs) -> Roles:
    """With the columns that are derived: forecasts as groups, and series as clusters."""
    given = dict(roles.given)
    timed = (
        CUTOFF in given or arguments.history is not None or any(g.derived for g in given.values())
    )
    if timed and TIME not in given:
        raise InputError(
            f"Cutoffs, horizons and history need each row's time. Pass {option('time')}."
        )
    series = given.get(SERIES, Given(""))._replace(derived=True, value=None)
    given |= {GROUP: series} if TIME in given else {}
    given |= (
        {CLUSTER: series._replace(columns=())} if SERIES in given and roles.finds_clusters else {}
    )
    notes = [
        f"{quoted(g.name)} is taken as the {role.level:g} quantile, as Prophet's default of 80% "
        f"has it; {option('quantiles')} sets another."
        for role, g in given.items()
        if re.fullmatch("yhat_lower", g.name) and arguments.quantiles is None
    ]
    backtest = Backtest(
        {r: g._replace(value=None) for r, g in given.items()}, _history(arguments, given)
    )
    return replace(
        roles, given=given, backtest=backtest, notes=(*roles.notes, *notes), finds_clusters=False
    )
