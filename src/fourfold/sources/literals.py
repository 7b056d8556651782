"""Numbers and times as people write them: `0,5`, `1,234.50`, `12%`, `TRUE`, `31.01.2024 09:30`."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fourfold.sources import strings
from fourfold.sources.source import DATE_START, MONTHS

Floats: TypeAlias = NDArray[np.float64]

MARKS = ".,"
_OTHER = {".": ",", ",": "."}
_GAP = r"[ '\x{a0}\x{2009}\x{202f}\x{2019}]"
_UNITS = r"\p{Sc}"
# `1,234` and `1.234`, where the mark may set off either thousands or decimals.
_TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

Spelling: TypeAlias = Literal["year first", "day first", "month first", "with a zone"]

_DAY, _YEAR = r"(\d\d?)", r"(\d{4})"
_TO_ISO: dict[Spelling, tuple[str, str]] = {
    "year first": (rf"^{_YEAR}[-/.]{_DAY}[-/.]{_DAY}\b", r"\1-\2-\3"),
    "day first": (rf"^{_DAY}[-/.]{_DAY}[-/.]{_YEAR}\b", r"\3-\2-\1"),
    "month first": (rf"^{_DAY}[-/]{_DAY}[-/]{_YEAR}\b", r"\3-\1-\2"),
}
_HALF_DAY = r".*\s[AaPp][Mm]"


@dataclass
class Numerals:
    """What some cells would mean as numbers. Cells are referred to by their position."""

    values: dict[str, Floats]
    """For each decimal mark, the cells' values: NaN where missing or not a number."""
    missing: strings.Mask
    booleans: strings.Mask | None = None
    proof: dict[str, int] = field(default_factory=dict)
    """For a mark, a cell that is a number only if that is the decimal mark."""
    two_ways: dict[str, int] = field(default_factory=dict)
    """For a mark, a cell in which it could set off either thousands or decimals."""
    units: bool = False
    """Whether a number has a percent or currency sign."""

    def distinct(self) -> list[Floats]:
        """The values by each mark, or just once where the mark makes no difference."""
        point, comma = self.values["."], self.values[","]
        return [point] if point is comma else [point, comma]

    def either(self) -> Floats:
        """The values by whichever mark can read them."""
        point, comma = self.values["."], self.values[","]
        return point if point is comma else np.where(np.isnan(point), comma, point)


def read_numerals(text: pa.Array) -> Numerals:
    if plain := _plain(text):
        return plain
    text = strings.trim(text)
    missing = strings.matches(text, strings.MISSING)
    present = np.flatnonzero(~missing)
    if plain := _plain(strings.take(text, present)):
        numbers = np.full(len(text), np.nan)
        numbers[present] = plain.either()
        proof = {mark: int(present[at]) for mark, at in plain.proof.items()}
        return Numerals(dict.fromkeys(MARKS, numbers), missing, proof=proof)
    return _spelled(text, missing)


def _plain(text: pa.Array) -> Numerals | None:
    """The quick way, for cells with at most one kind of mark and an early proof of its meaning."""
    data = strings.joined(text)
    marks = [mark for mark in MARKS if mark.encode() in data]
    first = text[:32].to_pylist()
    proof = {
        mark: at
        for mark in marks
        for at, cell in enumerate(first)
        if mark in cell and not _TWO_WAYS.fullmatch(cell)
    }
    if len(marks) > 1 or len(proof) < len(marks):
        return None
    if marks == [","]:
        text = strings.replace(text, ",", ".", regex=False)
    try:
        strings.cast(text[:32], pa.float64())  # Arrow is slow to give up on a column of words.
        numbers = strings.values(strings.cast(text, pa.float64()))
    except pa.ArrowInvalid:
        return None
    return Numerals(dict.fromkeys(MARKS, numbers), np.isnan(numbers), proof=proof)


def _spelled(text: pa.Array, missing: strings.Mask) -> Numerals:
    values = {mark: np.full(len(text), np.nan) for mark in MARKS}
    numerals = Numerals(values, missing, strings.matches(text, "(?i:true|false)"))
    true = strings.matches(text, "(?i:true)")
    for numbers in values.values():
        numbers[numerals.booleans] = true[numerals.booleans]

    rows = np.flatnonzero(
        strings.matches(text, r"[^a-zA-Z]*(\d[^a-zA-Z]*([eE][-+]?\d+)?|(?i:inf|infinity))")
    )
    if not len(rows):
        return numerals
    written = strings.take(text, rows)
    bare = _bare(written)
    for mark, numbers in values.items():
        readable = np.flatnonzero(strings.matches(bare, _number(mark)))
        digits = strings.replace(strings.take(bare, readable), f"[{_OTHER[mark]}]|{_GAP}", "")
        digits = strings.replace(
            strings.replace(digits, ",", ".", regex=False), "%", "e-2", regex=False
        )
        numbers[rows[readable]] = strings.values(strings.cast(digits, pa.float64()))

    readable_by = {mark: ~np.isnan(numbers[rows]) for mark, numbers in values.items()}
    differ = readable_by["."] & readable_by[","] & (values["."][rows] != values[","][rows])
    for mark in MARKS:
        only = readable_by[mark] & ~readable_by[_OTHER[mark]]
        if only.any():
            numerals.proof[mark] = int(rows[only.argmax()])
        if differ.any() and (holds := differ & strings.matches(written, f".*[{mark}].*")).any():
            numerals.two_ways[mark] = int(rows[holds.argmax()])
    numerals.units = bool(strings.matches(written, f".*[%{_UNITS}].*").any())
    return numerals


def _bare(text: pa.Array) -> pa.Array:
    """Without a currency sign, and with a plain minus for a typeset one or for brackets."""
    if strings.matches(text, r"[-+\d.,eE]*%?").all():
        return text
    text = strings.replace(text, r"\x{2212}", "-")
    text = strings.replace(text, rf"^\((.*[.,{_UNITS}].*)\)$", r"-\1")
    text = strings.replace(text, rf"^([-+]?){_UNITS}{_GAP}?", r"\1")
    return strings.replace(text, rf"{_GAP}?(?:{_UNITS}|(%))$", r"\1")


def _number(mark: str) -> str:
    other = f"[{_OTHER[mark]}]"
    grouped = rf"[1-9]\d{{0,2}}(({other}\d{{3}})+|({_GAP}\d{{3}})+)"
    lakhs = rf"[1-9]\d?({other}\d\d)+{other}\d{{3}}"
    digits = rf"(\d+|{grouped}|{lakhs})([{mark}]\d*)?|[{mark}]\d+"
    return rf"[-+]?(({digits})([eE][-+]?\d+|%)?|(?i:inf|infinity))"


def read_times(text: pa.Array) -> dict[Spelling, pa.Array]:
    """The cells as timestamps, by each spelling under which all that hold a value are times."""
    if not re.match(DATE_START, strings.first_cell(text)):
        return {}
    if readings := _from_iso(text):
        return readings
    text = strings.trim(text)
    text = strings.only(text, ~strings.matches(text, f"{strings.MISSING}|NaT"))
    # Nanoseconds are cut, as Python's own times stop at microseconds.
    text = strings.replace(text, r"(\.\d{6})\d+", r"\1")
    text = _without_month_names(text)
    readings = _from_iso(text)
    first = strings.first_cell(strings.as_text(text))
    for spelling, (pattern, iso) in _TO_ISO.items():
        if not readings.keys() & {"year first", "with a zone"} and re.match(pattern, first):
            matching = strings.matches(strings.as_text(text), f"|{pattern}.*").all()
            if matching and (times := _from_loose(strings.replace(text, pattern, iso))) is not None:
                readings[spelling] = times
    return readings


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
