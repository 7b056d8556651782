"""Find the header among the first rows of a file, and with it the separator or the sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from fourfold.errors import InputError
from fourfold.sources.names import folded

TOP_ROWS = 200
MOST_COLUMNS = 50_000

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Hints:
    """What the caller knows about a file."""

    named: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()
    sheet: str | int | None = None
    encoding: str | None = None


class Header(NamedTuple):
    """A candidate. Of two, the greater is the likelier."""

    hits: int
    """How many of the expected names it holds."""
    regular: float
    """The share of the rows that have the table's width, where that is more than one field."""
    width: int
    row: int


def looks_numeric(cell: str) -> bool:
    return re.fullmatch(r"[\W\d]*\d[\W\d]*([eE][-+]?\d+)?", cell) is not None


def find_header(rows: Rows, hints: Hints) -> Header | None:
    """The first row with the most expected names, else the first that is about as full as any."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    used = [index for index, count in enumerate(filled) if count]
    if not used:
        return None
    width, count = Counter(len(rows[index]) for index in reversed(used)).most_common(1)[0]
    regular = count / len(used) if width > 1 else 0.0
    fullest = max(filled[index] for index in used if len(rows[index]) == width)
    enough = fullest - 1 if fullest > 2 else fullest  # An index column has no name.
    plausible = next(index for index in used if filled[index] >= enough)

    named = {folded(name) for name in hints.named}
    names = named | {folded(name) for name in hints.usual}
    patterns = [name for name in names if set(name) & set("*?[")]

    def hits(index: int) -> int:
        cells = {folded(cell) for cell in rows[index]}
        found = len(cells & names) + sum(
            any(fnmatchcase(cell, pattern) for cell in cells) for pattern in patterns
        )
        # One match may be a word in a title, or a label in the data that is called "target".
        likely = index == plausible or (index > plausible and not cells.isdisjoint(named))
        return found if found > 1 or likely else 0

    best = max(used, key=hits)
    return Header(hits(best), regular, width, best if hits(best) else plausible)


def check_header(rows: Rows, index: int, place: str) -> None:
    """Refuse a header that is too wide, or that would leave data behind as if it were a title."""
    header = rows[index]
    if len(header) > MOST_COLUMNS:
        raise InputError(
            f"{place}: the header has {len(header):,} columns, and the limit is "
            f"{MOST_COLUMNS:,}. Save only the columns to evaluate, with one row for each case."
        )
    above = rows[index - 1] if index else ()
    if len(above) != len(header) or len(header) < 2:
        return
    cells = [(at, cell.strip()) for at, cell in enumerate(above) if header[at].strip()]
    below = {(at, cell.strip()) for row in rows[index + 1 :] for at, cell in enumerate(row)}
    words = {(at, cell) for at, cell in cells if not looks_numeric(cell)}
    if all(cell for _, cell in cells) and (not words or words & below):
        raise InputError(
            f"{place}: this is the header, but there are rows of data above it. "
            "Move the header to the top."
        )
