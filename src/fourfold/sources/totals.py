"""Totals, subtotals and averages, which would pass for cases."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fourfold.errors import InputError, quoted
from fourfold.sources import cells
from fourfold.sources.header import looks_numeric
from fourfold.sources.names import folded
from fourfold.sources.numerals import Floats, read_numerals
from fourfold.sources.table import Part

_TOTAL = r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)\b.{0,40}"
_SUMMARY = r"(average|avg|mean|median|overall|count)\W*"
# Spreadsheets put the group's name first, as in "North Total". pandas calls its margins "All".
_HEADING = rf"(?i)\s*(.{{1,40}}\s)?({_TOTAL}|{_SUMMARY}|all|\w*ergebnis|\w+summe|mittelwert)\s*"
_AVERAGE = r"(?i).*(average|avg|mean|median|mittelwert)\W*"
_ROUNDING = 0.01
_SQUARABLE = 1e150
_NEAR = 10  # rows from an end of the file
_FEWEST_IDS = 10  # distinct cells that show a column to hold ids, not labels
HEADING_COLUMNS = 3
"""Headings are sought this far into a row, as in "North,Total", and in its first filled cell."""


def no_totals(leading: Sequence[Any]) -> bool:
    """Whether a table's first columns are enough to show that no row is a total."""
    if cells.holds(leading[0], cells.SPACE):
        return False
    worded = (c for c in leading if cells.is_coded(c) or cells.holds_words(c))
    return not any(cells.holds(column, _HEADING) for column in worded)


def refuse_totals(columns: Sequence[Any], part: Part, *, first: bool, last: bool) -> None:
    """Refuse a row that sums up others, given all its `columns`.

    `first` and `last` say that the file starts and ends with these rows.
    """
    if len(part) < 2:
        return
    if found := _find_total(columns, list(part.columns.values())[:8], first, last):
        row, at = found
        raise InputError(
            f"{part.where(row)}: {'the last' if last and row == len(part) - 1 else 'this'} row "
            f"({quoted(columns[at][row].as_py().strip())}) is a total, with no truth or prediction "
            "of its own. Delete it and any like it, or if it is a case, give it another name."
        )


def _find_total(
    columns: Sequence[Any], wanted: Sequence[Any], first: bool, last: bool
) -> tuple[int, int] | None:
    """The row of a total, and the column that names it."""
    starts = cells.first_filled(columns)
    # A total at one end of a long file also sums rows that are not among these.
    outer = np.zeros(len(starts), bool)
    outer[slice(_NEAR) if first else slice(-_NEAR, None)] = first != last
    for at in sorted({*np.unique(starts).tolist(), *range(min(HEADING_COLUMNS, len(columns)))}):
        headed = cells.matches(columns[at], _HEADING) & ((starts == at) | (at < HEADING_COLUMNS))
        if headed.any():
            headings = cells.take(columns[at], np.flatnonzero(headed))
            test = partial(_heads, ~cells.matches(headings, _AVERAGE), outer[headed])
            if (row := _summing(wanted, headed, test, least=1)) is not None:
                return row, at
    indented = starts > starts.min()
    row = _summing(wanted, indented, _follows, least=2) if indented.any() else None
    if row is None and last:
        row = _closing(columns)
    return None if row is None else (row, starts[row])


class _Group(NamedTuple):
    """Rows that a marked row may sum up: one group for all of them, or one for each."""

    total: Any
    size: Any

    def sums_to(self, stated: Floats) -> cells.Mask:
        close: cells.Mask = np.isclose(stated, self.total, rtol=_ROUNDING, atol=0) & (self.size > 1)
        return close


class _Column:
    """The marked rows' numbers, and the runs of other rows around them."""

    def __init__(self, numbers: Floats, marked: cells.Mask) -> None:
        terms = ~marked & (np.abs(numbers) < _SQUARABLE)
        self.stated, self.others = numbers[marked], numbers[terms]
        runs = np.cumsum(np.append(False, marked[:-1] & ~marked[1:]))
        sums, sizes = (np.bincount(runs[terms], w, runs[-1] + 2) for w in (self.others, None))
        self.above, self.below = (_Group(sums[r], sizes[r]) for r in runs[marked] + [[0], [1]])
        self.whole = _Group(sums.sum(), len(self.others))


def _summing(
    wanted: Sequence[Any], marked: cells.Mask, test: Callable[[_Column], cells.Mask], least: int
) -> int | None:
    """The first marked row that passes the test in most columns, and in `least` of them.

    A heading alone shows nothing, as "total loss" and "average" are also labels.
    """
    filled, hits, novel = np.zeros((3, marked.sum()), int)
    for column in wanted:
        numerals = read_numerals(column)
        hit = np.any([test(_Column(n, marked)) for n in numerals.distinct()], axis=0)
        filled += ~numerals.missing[marked]
        hits += hit
        numbers = numerals.either()
        novel += hit & ~np.isin(numbers[marked], numbers[~marked])
    found = (2 * hits > filled) & (hits >= least)
    # A few of many rows add up by chance, and so do the small numbers that other rows hold too.
    if 5 * found.sum() < np.count_nonzero(filled) or not novel[found].any():
        return None
    return int(np.flatnonzero(marked)[found.argmax()])


def _follows(column: _Column) -> cells.Mask:
    """Which numbers are the sum of the run above them, or of all the rest."""
    return column.above.sums_to(column.stated) | column.whole.sums_to(column.stated)


def _heads(may_sum: cells.Mask, outer: cells.Mask, column: _Column) -> cells.Mask:
    """Which numbers under a heading are a sum or an average of other rows."""
    stated, others, whole = column.stated, column.others, column.whole
    if whole.size < 2:
        return np.zeros(len(stated), bool)
    beyond = outer & (stated > whole.total) & (whole.total > 0 and whole.size > 100)
    hit: cells.Mask = may_sum & (_follows(column) | column.below.sums_to(stated) | beyond)
    # The rating of a class called "average" is mid-scale too, but it is small or it recurs.
    _, kinds, repeats = np.unique(stated, return_inverse=True, return_counts=True)
    telling = (repeats[kinds] == 1) & ~np.isin(stated, range(-10, 11))
    above = column.above.total / np.where(column.above.size > 1, column.above.size, np.nan)
    spread = others.std()
    for centre in above, others.mean(), np.median(others):
        # Either scale alone can be so wide that every row is close to the centre.
        hit |= telling & (abs(stated - centre) <= _ROUNDING * np.minimum(abs(centre), spread))
    return hit


def _closing(columns: Sequence[Any]) -> int | None:
    """The last row, one-cell notes aside, if it is headed like a total whatever its numbers."""
    end = len(columns[0]) - 1
    for row in range(end, max(end - _NEAR, 0), -1):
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
            among_ids = len(set(earlier)) == len(earlier) >= _FEWEST_IDS
            summary = any(others) and (among_ids or not all(others))
            odd = word not in earlier and beside_numbers and (total or summary)
            if among_numbers or odd:
                return row
        if any(others):
            break
    return None
