"""Totals, subtotals and averages, which would pass for cases."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourfold.errors import InputError, quoted
from fourfold.sources import cells
from fourfold.sources.header import looks_numeric
from fourfold.sources.names import folded
from fourfold.sources.numerals import Floats, read_numerals
from fourfold.sources.table import Part

_TOTAL = r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)\b.{0,20}"
_SUMMARY = r"(average|avg|mean|median|overall|count)\W*"
# Spreadsheets put the group's name first, as in "North Total". pandas calls its margins "All".
_HEADING = rf"(?i)\s*(.{{1,40}}\s)?({_TOTAL}|{_SUMMARY}|all|\w*ergebnis|\w+summe|mittelwert)\s*"
_ROUNDING = 0.01
_SQUARABLE = 1e150


def no_totals(first: Any) -> bool:
    """Whether a table's first column is enough to show that no row is a total."""
    return not cells.holds(first, f"{cells.SPACE}|{_HEADING}")


def refuse_totals(columns: Sequence[Any], part: Part, *, last: bool) -> None:
    """Refuse a row that sums up others, given all its `columns`. `last` says the file ends here."""
    if len(part) < 2:
        return
    wanted = list(part.columns.values())[:8]
    starts = cells.first_filled(columns)
    headed = np.zeros(len(starts), bool)
    for at in np.unique(starts).tolist():
        headed |= (starts == at) & cells.matches(columns[at], _HEADING)
    row = _summing(wanted, headed, headed=True)
    if row is None:
        row = _summing(wanted, starts > starts.min(), headed=False)
    if row is None and last:
        row = _closing(columns)
    if row is not None:
        cell = columns[starts[row]][row].as_py().strip()
        raise InputError(
            f"{part.where(row)}: {'the last' if last and row == len(part) - 1 else 'this'} row "
            f"({quoted(cell)}) is a total, with no truth or prediction of its own. Delete it and "
            "any like it, or if it is a case, give it another first cell."
        )


def _summing(wanted: Sequence[Any], marked: cells.Mask, *, headed: bool) -> int | None:
    """The first of the marked rows whose numbers sum up other rows.

    A heading alone shows nothing, as "total loss" and "average" are also labels.
    """
    if not marked.any():
        return None
    filled, hits, novel = np.zeros((3, marked.sum()), int)
    for column in wanted:
        numerals = read_numerals(column)
        hit = np.any([_adds_up(n, marked, headed) for n in numerals.values.values()], axis=0)
        filled += ~numerals.missing[marked]
        hits += hit
        numbers = numerals.either()
        novel += hit & ~np.isin(numbers[marked], numbers[~marked])
    found = 2 * hits > filled
    # A few of many rows add up by chance, and so do the small numbers that other rows hold too.
    if 5 * found.sum() < np.count_nonzero(filled) or not novel[found].any():
        return None
    return int(np.flatnonzero(marked)[found.argmax()])


def _adds_up(numbers: Floats, marked: cells.Mask, headed: bool) -> cells.Mask:
    """Which marked numbers are the sum, or the mean, of the run above them or of all the rest."""
    terms, stated = ~marked & (np.abs(numbers) < _SQUARABLE), numbers[marked]
    runs = np.cumsum(np.append(False, marked[:-1] & ~marked[1:]))
    sums, counts = np.bincount(runs, np.where(terms, numbers, 0)), np.bincount(runs, terms)
    whole, own = sums.sum(), runs[marked]
    # These rows may be only one end of a long file, whose total is larger than theirs.
    hit: cells.Mask = (stated > whole) & (headed and whole > 0 and terms.sum() > 100)
    for total, count in (sums[own], counts[own]), (whole, counts.sum()):
        close = np.isclose(stated, total, rtol=_ROUNDING, atol=0)
        if headed and terms.any():
            mean = total / np.maximum(count, 1)
            # Either scale alone can be so wide that every row is close to the mean.
            close |= np.abs(stated - mean) <= _ROUNDING * np.minimum(
                abs(mean), numbers[terms].std()
            )
        hit |= close & (count > 1)
    return hit


def _closing(columns: Sequence[Any]) -> int | None:
    """The last row, one-cell notes aside, if it is headed like a total whatever its numbers."""
    end = len(columns[0]) - 1
    for row in range(end, max(end - 10, 0), -1):
        last = [column[row].as_py().strip() for column in columns]
        at = next((at for at, cell in enumerate(last) if cell), 0)
        word, others = folded(last[at]), last[at + 1 :]
        total = re.fullmatch(_TOTAL, word)
        if total or re.fullmatch(_SUMMARY, word):
            earlier = [folded(cell) for cell in columns[at][:row].to_pylist()]
            # Files laid end to end have a total each.
            ordinary = [cell for cell in earlier if not (total and re.fullmatch(_TOTAL, cell))]
            among_numbers = ordinary and all(map(looks_numeric, ordinary))
            beside_numbers = all(not cell or looks_numeric(cell) for cell in others)
            # "average" is also an ordinary label, so it needs more to show for it than "total".
            odd = word not in earlier and beside_numbers and (total or not all(others))
            if among_numbers or odd:
                return row
        if any(others):
            break
    return None
