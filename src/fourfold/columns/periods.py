"""Times as the hours, days, weeks, months, quarters or years that they fall in."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from datetime import date, datetime
from typing import Any, Literal

from fourfold.columns.coded import Coded, Label

Period = Literal["hour", "day", "week", "month", "quarter", "year"]

DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
NAMES: dict[Period, Callable[[datetime], str]] = {
    "hour": lambda hour: hour.isoformat(" ", "minutes"),
    "day": lambda hour: hour.date().isoformat(),
    "week": lambda hour: "{:04}-W{:02}".format(*hour.isocalendar()),
    "month": lambda hour: f"{hour.year:04}-{hour.month:02}",
    "quarter": lambda hour: f"{hour.year:04}-Q{(hour.month + 2) // 3}",
    "year": lambda hour: f"{hour.year:04}",
}
"""From the shortest. Each name sorts as its period does."""


def hour_of(label: Label) -> datetime | None:
    """On the clock of its own time zone. None unless it is a time, or one written year first."""
    if isinstance(label, str) and DATE.match(label):
        try:
            label = datetime.fromisoformat(label.removesuffix(" UTC"))
        except ValueError:
            return None
    if not isinstance(label, date):
        return None
    return datetime(label.year, label.month, label.day, getattr(label, "hour", 0))


def periods(column: Coded, period: Period) -> Coded:
    """What is no time counts as missing."""
    hours = list(map(hour_of, column.labels))
    names = {hour: hour and NAMES[period](hour) for hour in set(hours)}
    return Coded(column.codes, column.labels).renamed(map(names.get, hours))


def shortest_period(hours: Collection[datetime], most: int) -> Period:
    """The first that these hours fill at most so many of. Dates alone have no hours."""
    dates = not any(hour.hour for hour in hours)
    fitting = (
        period
        for period, name in NAMES.items()
        if not (dates and period == "hour") and len(set(map(name, hours))) <= most
    )
    return next(fitting, "year")


def to_hours(values: Any) -> Any:
    """Timestamps cut down to few distinct ones, before each becomes a Python object."""
    kind = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    if not kind.startswith(("datetime", "timestamp")):
        return values
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    elif kind.endswith("[pyarrow]"):  # before pandas 3, dropping their zone gives UTC
        values = getattr(values, "array", values).__arrow_array__()
    if hasattr(values, "type"):
        import pyarrow as pa
        import pyarrow.compute as compute

        try:
            return compute.floor_temporal(compute.local_timestamp(values), unit="hour")
        except pa.ArrowInvalid:  # older versions know no zone such as -04:00, nor any on Windows
            return values
    if hasattr(values, "dt"):
        values = values.dt.tz_localize(None).to_numpy("M8[us]")
    elif hasattr(values, "tz_localize"):
        values = values.tz_localize(None).to_numpy("M8[us]")
    return values.astype("M8[h]")
