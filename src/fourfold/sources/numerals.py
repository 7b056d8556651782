"""Numbers as people write them: `0.5`, `0,5`, `1,234.50`, `1.234,50`, `12%`, `$5`, `TRUE`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fourfold.sources import strings

Floats: TypeAlias = NDArray[np.float64]

MARKS = ".,"
_OTHER = {".": ",", ",": "."}
_GAP = r"[ '\x{a0}\x{2009}\x{202f}\x{2019}]"
_UNITS = r"\p{Sc}"
# `1,234` and `1.234`, where the mark may set off either thousands or decimals.
_TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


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
    found = Numerals(values, missing, strings.matches(text, "(?i:true|false)"))
    true = strings.matches(text, "(?i:true)")
    for numbers in values.values():
        numbers[found.booleans] = true[found.booleans]

    rows = np.flatnonzero(
        strings.matches(text, r"[^a-zA-Z]*(\d[^a-zA-Z]*([eE][-+]?\d+)?|(?i:inf|infinity))")
    )
    if not len(rows):
        return found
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
            found.proof[mark] = int(rows[only.argmax()])
        if differ.any() and (holds := differ & strings.matches(written, f".*[{mark}].*")).any():
            found.two_ways[mark] = int(rows[holds.argmax()])
    found.units = bool(strings.matches(written, f".*[%{_UNITS}].*").any())
    return found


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
