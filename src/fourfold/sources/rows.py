"""Rows of a sheet or a text table that are not data: blank rows, repeated headers and totals."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fourfold.errors import InputError, listed, quoted
from fourfold.sources import cells
from fourfold.sources.header import looks_numeric
from fourfold.sources.names import folded, trimmed
from fourfold.sources.table import Where

_SPACE = r"[\s\pZ\x{feff}]*"
_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)\b.{0,20}")
_SUMMARY = re.compile(r"(average|avg|mean|median|overall|count)\W*")


def _is_word(name: str) -> bool:
    """A column called 0 or 1 is no sign of a header, since data is spelled the same way."""
    return bool(trimmed(name)) and not looks_numeric(trimmed(name))


def _any_name(header: Sequence[str]) -> str:
    # A few names are enough to recognise a header, and thousands would make a slow expression.
    names = [name for name in map(trimmed, header) if _is_word(name)][:200]
    spelled = "|".join("".join(rf"\x{{{ord(char):x}}}" for char in name[:200]) for name in names)
    return f'{_SPACE}"?(?i:{spelled})"?{_SPACE}'


def all_data(column: Any, name: str, header: Sequence[str]) -> bool:
    """Whether one column is enough to show that no row is blank or a header."""
    text = column.dictionary if cells.is_coded(column) else column
    return not cells.matches(text, f"{_SPACE}|{_any_name([name, *header])}").any()


def data_rows(columns: Sequence[Any], header: Sequence[str], where: Where) -> NDArray[np.intp]:
    """The rows that are neither blank nor the header again, given every column as text."""
    rows = np.arange(len(columns[0]))
    blank = rows
    for column in columns:
        if len(blank):
            blank = blank[cells.matches(cells.take(column, blank), _SPACE)]
    keep = np.ones(len(rows), bool)
    keep[blank] = False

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
    return rows[keep]


def refuse_total(columns: Sequence[Any], rows: NDArray[np.intp], where: Where) -> None:
    """Refuse a last row that sums up the others, which could pass for one more case."""
    if len(rows) < 2:
        return
    last = [column[int(rows[-1])].as_py().strip() for column in columns]
    at = next((at for at, cell in enumerate(last) if cell), 0)
    word, others = folded(last[at]), last[at + 1 :]

    def above(at: int) -> list[str]:
        return [folded(cell) for cell in cells.take(columns[at], rows[:-1]).to_pylist()]

    total = bool(_TOTAL.fullmatch(word))
    if total or _SUMMARY.fullmatch(word):
        earlier = above(at)
        # Files laid end to end have a total each.
        ordinary = [cell for cell in earlier if not (total and _TOTAL.fullmatch(cell))]
        among_numbers = bool(ordinary) and all(map(looks_numeric, ordinary))
        beside_numbers = all(not cell or looks_numeric(cell) for cell in others)
        # "average" is also an ordinary label, so it needs more to show for it than "total".
        odd = word not in earlier and beside_numbers and (total or not all(others))
        is_total = among_numbers or odd
    else:
        is_total = at > 0 and len(rows) > 3 and all(above(0)) and _is_sum(last[at], above(at))
    if is_total:
        raise InputError(
            f"{where(int(rows[-1]))}: the last row ({quoted(last[at])}) is a total, with no truth "
            "or prediction of its own. Delete it."
        )


def _is_sum(total: str, terms: Sequence[str]) -> bool:
    try:
        last, *numbers = (float(cell.replace(",", ".")) for cell in (total, *terms))
    except ValueError:
        return False
    return last not in numbers and math.isclose(last, sum(numbers), rel_tol=1e-6)
