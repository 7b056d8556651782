"""Tables of forecasts: which columns they have, and what each row's horizon and baseline are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column, flat
from fourfold.columns.parameters import check_count
from fourfold.columns.row_checks import rows_named
from fourfold.columns.times import as_times, on_time_axis
from fourfold.errors import InputError, listed, option
from fourfold.inputs.arguments import resolve
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.conventions import convention_of, quantiles_of
from fourfold.inputs.history import DAY, History, Origins, Past, Spacing, weekdays_in
from fourfold.inputs.request import Inputs
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import dense_index
from fourfold.rows.batch import CLUSTER, CUTOFF, GROUP, SERIES, TIME, TRUTH, Given, Role
from fourfold.rows.groups import Grouping
from fourfold.sources import open_source
from fourfold.sources.names import column_of, find_column
from fourfold.tallies.clusters import hashed
from fourfold.tasks import forecast
from fourfold.wording import plural

ARGUMENTS = ("series", "cutoff", "history", "season", "quantiles")
_NAMES = {
    "series": ("unique_id", "item_id", "series_id", "series"),
    "time": ("ds", "date", "datetime", "timestamp"),  # and not `time`, which may be a duration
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
    scored = arguments.score is not None or arguments.logits is not None
    by_tool = task == "undecided" and not scored and convention_of(columns).forecasts
    return bool(asked) or task == "forecast" or by_tool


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
    if quantiles is None or not names:
        preds = ((name, models[Role("pred", name)].name) for name in names)
        quantiles = {n: quantiles_of(pred, columns or (), len(names) == 1) for n, pred in preds}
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


def _key(ids: Array, times: Array) -> Array:
    """One whole number for an id and a time."""
    return np.asarray(ids ^ (hashed(times.view(np.int64)) >> 12).view(np.int64))


class _Windows(NamedTuple):
    """A batch that is listed forecast by forecast, each in time order."""

    batch: Loaded
    keys: Array
    times: Array
    sizes: Array
    origins: Origins


def _windows(batch: Loaded, given: Mapping[Role, Given], is_sorted: bool = False) -> _Windows:
    names = {role: given[role].name for role in (TIME, CUTOFF, SERIES) if role in batch.columns}
    with rows_named(batch.where):
        columns = {role: as_times(flat(batch.columns[role], n), n) for role, n in names.items()}
    batch = batch._replace(columns={**batch.columns, **columns})
    axes = {SERIES: np.zeros(batch.rows)} | {r: on_time_axis(c) for r, c in columns.items()}
    for role, column in columns.items():  # Until it is refused or dropped, a gap stands apart.
        if not (known := np.isfinite(column)).all():
            axes[role] = np.where(known, axes[role], 0)
            axes[SERIES] = np.where(known, axes[SERIES], -1.0 - np.arange(batch.rows))
    series, times = axes[SERIES].astype(np.int64), axes[TIME]
    keys = _key(series, axes[CUTOFF]) if CUTOFF in axes else series
    groups, gaps = Grouping.of(keys), np.diff(times, prepend=0)
    gaps[first := groups.offsets[:-1]] = np.inf
    if groups.order is not None or (shortest := gaps.min()) <= 0:
        if not is_sorted:
            return _windows(batch.only(np.lexsort((times, keys))), given, True)
        raise InputError(
            f"Two rows have the same {listed(names.values())} (first: "
            f"{batch.where(int(gaps.argmin()))}). Remove one, or tell them apart with "
            f"{option('series')}, {option('cutoff')} or {option('model')}."
        )
    cutoffs, dated = np.nextafter(times[first], -np.inf), columns[TIME].dtype.kind == "M"
    if CUTOFF in axes:
        if (columns[CUTOFF].dtype.kind == "M") != dated:
            raise InputError(f"Give {names[TIME]} and {names[CUTOFF]} both dates, or both numbers.")
        leads = times[first] - (cutoffs := axes[CUTOFF][first])
        shortest = shortest if shortest < np.inf else leads.min(where=leads > 0, initial=np.inf)
    spacing = Spacing.of(shortest, dated, weekdays_in(times))
    origins = Origins(keys[first], axes[SERIES][first], cutoffs, times[first], dated, spacing)
    return _Windows(batch, keys, times, np.diff(groups.offsets), origins)


@dataclass
class Backtest:
    """Adds to each batch what follows from its series, times and cutoffs, and from history."""

    given: Mapping[Role, Given]
    history: History | None
    past: Past | None = None

    def origins(self, batches: Iterable[Loaded]) -> list[Origins]:
        return [_windows(batch, self.given).origins for batch in batches]

    def __call__(self, batch: Loaded) -> Loaded:
        derived: dict[Role, Column] = {}
        if GROUP in self.given and batch.rows:
            batch, keys, times, sizes, origins = _windows(batch, self.given)
            if self.history and not (self.past and np.isin(origins.keys, self.past.keys).all()):
                self.past = self.history.at([origins])
            spacing = (self.past or origins).spacing
            steps = np.rint((times - origins.starts.repeat(sizes)) / spacing.step).astype(np.int64)
            sliced = {r: g.cut for r, g in self.given.items() if r.part == "by" and g.derived}
            for role, cut in sliced.items():
                derived[role] = replace(_horizons(origins, spacing, sizes, steps), ordered=not cut)
            # With neither cutoffs nor history, each row is a forecast of its own.
            derived[GROUP] = (
                keys if sliced or self.past or CUTOFF in self.given else _key(keys, times)
            )
            if self.past:
                known = self.past.seasonal_naive(origins, sizes, steps, batch.columns[TRUTH])
                derived |= dict(zip(forecast.KNOWN, known, strict=True))
                derived |= {} if CUTOFF in self.given else {CUTOFF: np.zeros(batch.rows)}
                note = (
                    f"The times are {spacing.name}, and the season is "
                    f"{plural(self.past.lag, 'step')}; {option('season')} sets another."
                )
                notes = (*batch.shaping.notes, note)
                batch = batch._replace(
                    shaping=batch.shaping._replace(notes=notes, season=self.past.lag)
                )
        if CLUSTER in self.given and self.given[CLUSTER].derived:
            derived[CLUSTER] = np.asarray(batch.columns[SERIES]).view(np.uint64) >> 8
        added = {role: Given("", derived=True) for role in derived if role not in self.given}
        shaping = batch.shaping._replace(given={**batch.shaping.given, **added})
        return batch._replace(columns={**batch.columns, **derived}, shaping=shaping)


def _horizons(origins: Origins, spacing: Spacing, sizes: Array, steps: Array) -> Coded:
    """The steps from the cutoff to each row, given those from its forecast's first row."""
    leads = origins.leads(spacing.step)
    ahead = steps + leads.repeat(sizes)
    if spacing.workdays:
        first = (np.rint(origins.starts / DAY) - leads + 1).astype("M8[D]").repeat(sizes)
        ahead = np.busday_count(first, first + ahead)
    horizons, codes = dense_index(ahead, int(ahead.max()) + 1)
    return Coded(codes, horizons.tolist(), ordered=True)


def _history(arguments: Inputs, given: Mapping[Role, Given]) -> History | None:
    season = None if arguments.season is None else check_count("season", arguments.season, 1)
    if arguments.history is None:
        if season:
            raise InputError(
                f"{option('season')} scales errors by {option('history')}. Pass that too."
            )
        return None
    names = {role: given[role].name for role in (SERIES, TIME, TRUTH) if role in given}
    source = open_source(arguments.history, named=names.values())
    usual = {SERIES: _NAMES["series"], TIME: _NAMES["time"], TRUTH: ("y", "target")}
    for role, name in names.items():  # An array may have no name of its own.
        spellings = (name, *(() if given[role].columns else usual[role]))
        name = next((n for n in spellings if find_column(source.columns, n)), name)
        names[role] = column_of(source.columns, name, option("history"))
    return History(source, names.get(SERIES), names[TIME], names[TRUTH], season)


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
    # Beside quantiles alone, any number of rows may share a time, as they may in a regression.
    keyed = timed or SERIES in given or arguments.quantiles is None
    given |= {GROUP: series} if TIME in given and keyed else {}
    given |= (
        {CLUSTER: series._replace(columns=())} if SERIES in given and roles.finds_clusters else {}
    )
    prophet = arguments.quantiles is None and any(g.name == "yhat_lower" for g in given.values())
    notes = [f"Prophet's interval is taken as 80%; {option('quantiles')} sets another."] * prophet
    backtest = Backtest(
        {r: g._replace(value=None) for r, g in given.items()}, _history(arguments, given)
    )
    return replace(
        roles,
        given=given,
        backtest=backtest,
        notes=(*roles.notes, *notes),
        finds_clusters=roles.finds_clusters and SERIES not in given,
    )
