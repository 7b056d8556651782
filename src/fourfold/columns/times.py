"""The time of each row: a moment in microseconds, or a number that counts steps."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from fourfold.columns.arrow import from_arrow
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column, read
from fourfold.columns.row_checks import gaps, refuse_rows
from fourfold.kernels.arrays import Array

NAMES = ("date", "ds", "datetime", "timestamp", "time")
"""A regression's column of dates that is called so gives its times."""

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
NO_TIME = np.iinfo(np.int64).min
"""How NumPy holds NaT."""
_AS_ISO: dict[str, Callable[[re.Match[str]], str]] = {
    r"(\d{4})[-/M](\d\d?)": lambda m: f"{m[1]}-{m[2]:0>2}-01",
    r"(\d{4})[- ]?Q([1-4])": lambda m: f"{m[1]}-{3 * int(m[2]) - 2:02}-01",
    # Monthly dates never show whether the day or the month is first.
    r"(?:0?1/(\d\d?)|(\d\d?)/0?1)/(\d{4})": lambda m: f"{m[3]}-{m[1] or m[2]:0>2}-01",
}


def _microseconds(label: Label) -> int:
    """Of a date, a time, or one in text. A time without a zone is taken as UTC."""
    if isinstance(label, str):
        text = label.strip().removesuffix(" UTC")
        for pattern, spelled in _AS_ISO.items():
            text = re.sub(f"^{pattern}$", spelled, text)
        with suppress(ValueError):
            label = datetime.fromisoformat(text)
    if not isinstance(label, date):
        return NO_TIME
    moment = label if isinstance(label, datetime) else datetime(label.year, label.month, label.day)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND


def read_times(values: Any, name: str) -> Column:
    """A container's own dates and timestamps as datetime64 in UTC; else as `read` gives them."""
    kind = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    if kind.startswith("period"):
        return np.asarray(getattr(values, "dt", values).to_timestamp(), "M8[us]")
    if not kind.startswith(("date", "timestamp")):
        return read(values, name)
    if kind.endswith("[pyarrow]"):
        values = getattr(values, "array", values).__arrow_array__()
    if not hasattr(values, "type"):
        return np.asarray(values, "M8[us]")
    import pyarrow as pa

    stamps = values.cast(pa.timestamp("us", getattr(values.type, "tz", None)), safe=False)
    whole = stamps.cast(pa.int64())
    whole = whole.fill_null(NO_TIME) if whole.null_count else whole
    return np.asarray(from_arrow(whole, name)).view("M8[us]")


def holds_dates(column: Column) -> bool:
    """Whether most of the values that it has are dates."""
    if not isinstance(column, Coded):
        return column.dtype.kind == "M"
    labels = [label for label in column.labels[:100] if label is not None]
    return 2 * sum(_microseconds(label) != NO_TIME for label in labels) > len(labels)


def could_be_dates(column: Column) -> bool:
    """Whether some rows hold dates, or nothing yet."""
    return holds_dates(column) or ((blank := gaps(column)) is not None and bool(blank.all()))


def as_times(column: Column, name: str, remedy: str = "") -> Array:
    """As datetime64 if it holds dates, and else as numbers. Gaps become NaT or NaN."""
    if not isinstance(column, Coded):
        return column
    if holds_dates(column):
        times = np.array(list(map(_microseconds, column.labels)), "M8[us]")
    else:
        steps = (x.total_seconds() if isinstance(x, timedelta) else x for x in column.labels)
        times = np.array([x if isinstance(x, int | float) else np.nan for x in steps], float)
    unread = np.isnan(times) & [label is not None for label in column.labels]
    if unread.any():
        fault = "a value that is no time, or whose day and month could be either way round,"
        remedy = f"Give all rows numbers, or dates with the year first{remedy}."
        refuse_rows(column, unread[column.codes], name, fault, remedy)
    return np.asarray(times[column.codes])


def on_time_axis(times: Array) -> Array:
    """As floats, which hold microseconds exactly. A row without a date comes before all others."""
    return (times.view(np.int64) if times.dtype.kind == "M" else times).astype(
        np.float64, copy=False
    )


def shown_time(time: np.generic) -> Label:
    """A number, or a moment without the parts that are 0."""
    if isinstance(time, np.datetime64):
        return (
            None if np.isnat(time) else str(np.datetime_as_string(time, "auto")).replace("T", " ")
        )
    return int(step) if (step := float(time.item())).is_integer() else step
