"""Dates and timestamps as people write them: `2024-01-31`, `31.01.2024 09:30`, `1/31/2024`."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fourfold.sources import strings
from fourfold.sources.source import DATE_START, MONTHS

Spelling: TypeAlias = Literal["year first", "day first", "month first", "with a zone"]

_DAY, _YEAR = r"(\d\d?)", r"(\d{4})"
_TO_ISO: dict[Spelling, tuple[str, str]] = {
    "year first": (rf"^{_YEAR}[-/.]{_DAY}[-/.]{_DAY}\b", r"\1-\2-\3"),
    "day first": (rf"^{_DAY}[-/.]{_DAY}[-/.]{_YEAR}\b", r"\3-\2-\1"),
    "month first": (rf"^{_DAY}[-/]{_DAY}[-/]{_YEAR}\b", r"\3-\1-\2"),
}
_HALF_DAY = r".*\s[AaPp][Mm]"


def read_times(text: pa.Array) -> dict[Spelling, pa.Array]:
    """The cells as timestamps, by each spelling under which all that hold a value are times."""
    if not re.match(DATE_START, strings.first_cell(text)):
        return {}
    if found := _from_iso(text):
        return found
    text = strings.trim(text)
    text = strings.only(text, ~strings.matches(text, f"{strings.MISSING}|NaT"))
    # Nanoseconds are cut, as Python's own times stop at microseconds.
    text = strings.replace(text, r"(\.\d{6})\d+", r"\1")
    text = _without_month_names(text)
    found = _from_iso(text)
    first = strings.first_cell(strings.as_text(text))
    for spelling, (pattern, iso) in _TO_ISO.items():
        if not found.keys() & {"year first", "with a zone"} and re.match(pattern, first):
            matching = strings.matches(strings.as_text(text), f"|{pattern}.*").all()
            if matching and (times := _from_loose(strings.replace(text, pattern, iso))) is not None:
                found[spelling] = times
    return found


def _without_month_names(text: pa.Array) -> pa.Array:
    """`Mon, 29 Feb 2016` and `February 29th, 2016` as `2016-2-29`."""
    if not re.search("[A-Za-z]{3}", strings.first_cell(strings.as_text(text))):
        return text
    day, name = rf"{_DAY}(?:st|nd|rd|th)?", r"([a-z]{3,9})\.?"
    text = strings.replace(text, r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
    text = strings.replace(text, rf"(?i)^{day}[-/. ]*{name}[-/, ]*{_YEAR},?", r"\3-\2-\1")
    text = strings.replace(text, rf"(?i)^{name}[-/ ]{day}[-/, ]+{_YEAR},?", r"\3-\1-\2")
    for number, month in enumerate(MONTHS, 1):
        text = strings.replace(text, f"(?i)-{month}-", f"-{number}-")
    return text


def _from_iso(text: pa.Array) -> dict[Spelling, pa.Array]:
    zones: dict[Spelling, str | None] = {"year first": None, "with a zone": "UTC"}
    for spelling, zone in zones.items():
        with suppress(pa.ArrowInvalid):
            text[:32].cast(pa.timestamp("us", zone))  # Arrow is slow to give up.
            return {spelling: text.cast(pa.timestamp("us", zone))}
    return {}


def _from_loose(text: pa.Array) -> pa.Array | None:
    """Times in the order of ISO 8601, but perhaps without leading zeros or with AM and PM."""
    for _ in range(2):  # Neighbouring numbers share the mark between them.
        text = strings.replace(text, r"([-: ])(\d)([-: ]|$)", r"\10\2\3")
    half_days = strings.matches(strings.as_text(text), _HALF_DAY)
    times = _from_iso(strings.replace(text, r"\s[AaPp][Mm]$", "")).get("year first")
    if times is None or not half_days.any():
        return times
    after_noon = strings.matches(strings.as_text(text), r".*[Pp][Mm]")
    twelve = strings.matches(strings.as_text(text), r"\S+ 12:.*") & half_days
    hours = 12 * (after_noon.astype("int64") - twelve)
    return pc.add(times, strings.integers(3600 * hours).view(pa.duration("s")))
