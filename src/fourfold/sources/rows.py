"""Rows of a sheet or a text table that are not data: blank rows and repeated headers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fourfold.errors import InputError, listed
from fourfold.sources import cells
from fourfold.sources.cells import SPACE
from fourfold.sources.header import looks_numeric
from fourfold.sources.names import folded, trimmed
from fourfold.sources.table import Part, Where
from fourfold.sources.totals import refuse_totals


def cases(
    columns: Sequence[Any],
    header: Sequence[str],
    wanted: Mapping[str, int],
    where: Where,
    done: float,
    *,
    first: bool = True,
    last: bool = True,
) -> Part:
    """The data in the wanted columns, given every column as text.

    Totals are sought in a file's first and last rows, where any file that has them shows one.
    """
    rows = _data_rows(columns, header, where)
    if len(rows) < len(columns[0]):
        columns = [cells.take(column, rows) for column in columns]
    part = Part({n: columns[at] for n, at in wanted.items()}, lambda r: where(int(rows[r])), done)
    if first or last:
        refuse_totals(columns, part, first=first, last=last)
    return part


def _is_word(name: str) -> bool:
    """A column called 0 or 1 is no sign of a header, since data is spelled the same way."""
    return bool(trimmed(name)) and not looks_numeric(trimmed(name))


def _any_name(header: Sequence[str]) -> str:
    # A few names are enough to recognise a header, and thousands would make a slow expression.
    names = [name for name in map(trimmed, header) if _is_word(name)][:200]
    spelled = "|".join("".join(rf"\x{{{ord(char):x}}}" for char in name[:200]) for name in names)
    return f'{SPACE}"?(?i:{spelled})"?{SPACE}'


def all_data(column: Any, name: str, header: Sequence[str]) -> bool:
    """Whether one column is enough to show that no row is blank or a header."""
    return not cells.holds(column, f"{SPACE}|{_any_name([name, *header])}")


def _data_rows(columns: Sequence[Any], header: Sequence[str], where: Where) -> NDArray[np.intp]:
    """The rows that are neither blank nor the header again, given every column as text."""
    keep = cells.first_filled(columns) >= 0
    named = [at for at, name in enumerate(header) if trimmed(name)]
    names = [folded(header[at]) for at in named]
    pattern = _any_name(header)
    probes = [at for at in named if _is_word(header[at])][:8]
    hits = np.sum([cells.matches(columns[at], pattern) for at in probes], axis=0)
    for row in np.flatnonzero(hits > len(probes) / 2).tolist():
        found = [columns[at][row].as_py() for at in named]
        spelled = [folded(cell).strip('"') for cell in found]
        if spelled == names:
            keep[row] = False
        elif len(set(spelled)) == len(spelled):
            raise InputError(
                f"{where(row)}: a second header, {listed(found)}, differs from the first, "
                f"{listed(header[at] for at in named)}. Save each table as a file of its own."
            )
    return np.flatnonzero(keep)
