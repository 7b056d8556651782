"""The header of a sheet or a text table, and the rows under it that are not data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from operator import ne
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fourfold.columns.usual_names import kind_of
from fourfold.errors import InputError, listed, option
from fourfold.sources import strings
from fourfold.sources.names import folded, trimmed
from fourfold.sources.source import WORDED_COLUMNS, Part, Where
from fourfold.sources.strings import SPACE

TOP_ROWS = 200
MOST_COLUMNS = 50_000

TopRows: TypeAlias = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Hints:
    """What the caller knows about a file."""

    named: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()
    sheet: str | int | None = None
    encoding: str | None = None
    grades: tuple[str, ...] = ()

    def are_grades(self, header: Sequence[str]) -> bool:
        """Whether a table holds nothing else, so that a blank row is a case with none."""
        return all(any(fnmatchcase(folded(n), folded(g)) for g in self.grades) for n in header)

    @property
    def positional(self) -> bool:
        """Whether the caller uses the names that columns get where there is no header."""
        return any(re.match(r"column_[\d*]", folded(name)) for name in self.named)


def positional(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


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


def find_header(rows: TopRows, hints: Hints) -> Header | None:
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
        count = len(cells & names) + sum(
            any(fnmatchcase(cell, pattern) for cell in cells) for pattern in patterns
        )
        # One match may be a word in a title, or a label in the data that is called "target".
        likely = index == plausible or (index > plausible and not cells.isdisjoint(named))
        return count if count > 1 or likely else 0

    best = max(used, key=hits)
    return Header(hits(best), regular, width, best if hits(best) else plausible)


def is_data(row: Sequence[str], below: TopRows, hints: Hints) -> bool:
    """Whether the row that would be the header is like those below it."""

    def shape(cell: str) -> str:
        return re.sub(r"\d+", "0", folded(cell))

    expected = set(map(folded, (*hints.named, *hints.usual)))
    cells = [cell for cell in map(trimmed, row) if cell]
    # Of a wide table, the expected names and the columns at its ends tell enough.
    places = [n for n, c in enumerate(row) if min(n, len(row) - n) < 20 or folded(c) in expected]
    rows = [some for some in (row, *below) if len(some) == len(row)]
    row, *below = ([trimmed(some[at]) for at in places] for some in rows)
    # A header that came again in a concatenated file would otherwise look like its own data.
    below = [other for other in below if any(map(ne, map(folded, other), map(folded, row)))]
    columns = [[other[at] for other in below if other[at]] for at in range(len(row))]
    # pandas numbers the columns that have no names, after a blank for its index.
    if cells == list(map(str, range(len(cells)))):
        whole = (not column or any(map(str.isdecimal, column)) for column in columns)
        if not (row[0] and all(whole)):
            return False
    # Strong signs are a word that recurs below, and one above numbers. Weak ones break a tie.
    strong = weak = 0
    for cell, column in zip(row, columns, strict=True):
        if looks_numeric(cell):
            weak += cell in column or not cell.isdecimal()
        elif re.fullmatch(rf"{strings.MISSING}|(?i:-?inf)", cell):
            continue
        elif cell not in column and (folded(cell) in expected or kind_of(cell)):
            return False
        elif shape(cell) in set(map(shape, column)):
            strong += 1
        elif 2 * sum(map(looks_numeric, column)) > len(column):
            strong -= 1
        else:
            weak -= 2 * len(set(column)) <= len(column) > 0
    return (strong, weak) > (0, 0) or all(map(looks_numeric, cells))


def read_header(rows: TopRows, index: int, hints: Hints, place: str) -> tuple[Sequence[str], int]:
    """The columns' names, and the row at which the data start.

    Refuses a header that is too wide, or that would leave data behind as if it were a title.
    """
    header = rows[index]
    if len(header) > MOST_COLUMNS:
        raise InputError(
            f"{place}: the header has {len(header):,} columns, and the limit is "
            f"{MOST_COLUMNS:,}. Save only the columns to evaluate, with one row for each case."
        )
    if is_data(header, rows[index + 1 :], hints):
        names = positional(len(header))
        if not hints.positional:
            raise InputError(
                f"{place} holds {listed(header)}, which looks like data, so there is no header. "
                f"Add one in words, or name its columns {listed(names)}, as in "
                f"{option('truth', names[0])}."
            )
        return names, next(n for n, row in enumerate(rows) if len(row) == len(names) and any(row))
    above = rows[index - 1] if index else ()
    if len(above) != len(header) or len(header) < 2:
        return header, index + 1
    cells = [(at, cell.strip()) for at, cell in enumerate(above) if header[at].strip()]
    below = {(at, cell.strip()) for row in rows[index + 1 :] for at, cell in enumerate(row)}
    words = {(at, cell) for at, cell in cells if not looks_numeric(cell)}
    if all(cell for _, cell in cells) and (not words or words & below):
        raise InputError(
            f"{place}: this is the header, but there are rows of data above it. "
            "Move the header to the top."
        )
    return header, index + 1


def cases(
    columns: Sequence[pa.Array],
    header: Sequence[str],
    wanted: Mapping[str, int],
    where: Where,
    done: float,
    keeps_blanks: bool,
) -> Part[pa.Array]:
    """The data in the wanted columns, given every column as text."""
    rows = _data_rows(columns, header, where, _filled(columns) | keeps_blanks)
    if len(rows) < len(columns[0]):
        columns = [strings.take(column, rows) for column in columns]
    return Part(
        {name: columns[at] for name, at in wanted.items()},
        len(rows),
        lambda row: where(int(rows[row])),
        lambda start, stop: words_in(columns, start, stop),
        done,
    )


def words_in(columns: Sequence[pa.Array], start: int, stop: int) -> list[list[object]]:
    return [column[start:stop].to_pylist() for column in columns[:WORDED_COLUMNS]]


def _filled(columns: Sequence[pa.Array]) -> strings.Mask:
    """Which rows have a cell that is not blank."""
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        if not len(rows := np.flatnonzero(~filled)):
            break
        filled[rows] = ~strings.matches(strings.take(column, rows), SPACE)
    return filled


def _is_word(name: str) -> bool:
    """A column called 0 or 1 is no sign of a header, since data is spelled the same way."""
    return bool(trimmed(name)) and not looks_numeric(trimmed(name))


def _any_name(header: Sequence[str]) -> str:
    # A few names are enough to recognise a header, and thousands would make a slow expression.
    names = [name for name in map(trimmed, header) if _is_word(name)][:200]
    spelled = "|".join("".join(rf"\x{{{ord(char):x}}}" for char in name[:200]) for name in names)
    return f'{SPACE}"?(?i:{spelled})"?{SPACE}'


def all_data(column: pa.Array, name: str, header: Sequence[str]) -> bool:
    """Whether one column is enough to show that no row is blank or a header."""
    return not strings.holds(column, f"{SPACE}|{_any_name([name, *header])}")


def _data_rows(
    columns: Sequence[pa.Array], header: Sequence[str], where: Where, keep: strings.Mask
) -> NDArray[np.intp]:
    """Of the rows to keep, those that are not the header again, given every column as text."""
    named = [at for at, name in enumerate(header) if trimmed(name)]
    names = [folded(header[at]) for at in named]
    pattern = _any_name(header)
    probes = [at for at in named if _is_word(header[at])][:8]
    hits = np.sum([strings.matches(columns[at], pattern) for at in probes], axis=0)
    for row in np.flatnonzero(hits > len(probes) / 2).tolist():
        cells = [columns[at][row].as_py() for at in named]
        spelled = [folded(cell).strip('"') for cell in cells]
        if spelled == names:
            keep[row] = False
        elif len(set(spelled)) == len(spelled):
            raise InputError(
                f"{where(row)}: a second header, {listed(cells)}, differs from the first, "
                f"{listed(header[at] for at in named)}. Save each table as a file of its own."
            )
    return np.flatnonzero(keep)
