"""Rows that total or average others, which would pass for cases.

A table with subtotals shows one after its first group, and a grand total stands at one end. So
only the first rows and the last are looked at, and their words only where the numbers add up.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby
from typing import NoReturn, TypeVar

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.errors import InputError, quoted
from fourfold.kernels.arrays import Array
from fourfold.sources.source import Part, Wanted, chained

C = TypeVar("C")

WINDOW = 5000
"""How many rows are looked at, at each end of a file."""
_MOST_COLUMNS = 8

_SUM = (
    r"((grand|sub)[ -]?)?(tota+l[es]?|sum+[ae]?|som+[ae]|\w*(summe|ergebnis)|gesamt|итого|合[计計])"
)
_MEAN = r"(average|avg|mean|mittelwert|durchschnitt|moyenne|promedio)"
# Spreadsheets put the group's name first, as in "North Total". pandas calls its margins "All".
_OF_A_SUM = rf"(?i)(.+\s)?{_SUM}\W*|{_SUM}\b.*|all|overall"
_OF_A_MEAN = rf"(?i)(.+\s)?{_MEAN}\W*|{_MEAN} (\(|of\b).*"
_OF_EITHER = rf"(?i){_SUM}\W*|all|overall"


def without_totals(parts: Iterable[Part[C]], wanted: Wanted) -> Iterator[Part[C]]:
    """The parts as they are, with a refusal at the end of a file that holds a total."""
    names = (*wanted.labels, *wanted.numbers)[:_MOST_COLUMNS]
    for _, file in groupby(parts, lambda part: part.file):
        first: list[Part[C]] = []
        last: deque[Part[C]] = deque()
        passed, rows, held = np.zeros((2, len(names))), 0, 0
        for part in file:
            yield part
            first += [part] * (rows < WINDOW)
            last.append(part)
            rows, held = rows + part.rows, held + part.rows
            while held - last[0].rows >= WINDOW:
                held -= last[0].rows
                passed = _added(passed, [last.popleft()], names)
        whole = partial(_added, passed, last, names)
        check = partial(_check, names, len(wanted.labels), whole)
        check(first, range(min(rows, WINDOW)), True, rows <= WINDOW)
        if rows > WINDOW:
            check(last, range(held - WINDOW, held), False, True)


def _numbers(column: object, rows: slice) -> Array | None:
    """Some rows of a column that holds one number in each, with NaN for a gap."""
    if isinstance(column, Coded) and column.codes.ndim == 1:
        if all(isinstance(label, int | float | None) for label in column.labels):
            return np.array(column.labels, float).take(column.codes[rows])
    elif isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biuf":
        return column[rows]
    return None


@np.errstate(all="ignore")
def _added(so_far: Array, parts: Iterable[Part[object]], names: Sequence[str]) -> Array:
    """Each column's sum and count, with those of some more parts."""
    so_far = so_far.copy()
    for part in parts:
        for at, name in enumerate(names):
            if (numbers := _numbers(part.columns[name], slice(None))) is not None:
                if np.isnan(total := numbers.sum(dtype=float)):
                    total = (numbers := numbers[~np.isnan(numbers)]).sum(dtype=float)
                so_far[:, at] += total, len(numbers)
    return so_far


@np.errstate(all="ignore")
def _check(
    names: Sequence[str],
    labels: int,
    whole: Callable[[], Array],
    parts: Sequence[Part[object]],
    rows: range,
    first: bool,
    last: bool,
) -> None:
    """Refuse a total among some `rows` of the parts, which are a file's `first` or `last`."""
    stated = np.full((len(names), len(rows)), np.nan)
    pieces = []
    for part, start in zip(parts, accumulate((p.rows for p in parts), initial=0), strict=False):
        low, high = max(rows.start - start, 0), min(rows.stop - start, part.rows)
        pieces.append((part, low, high))
        for at, name in enumerate(names):
            if (numbers := _numbers(part.columns[name], slice(low, high))) is not None:
                stated[at, start + low - rows.start :][: high - low] = numbers
    # Among two classes and their chances, a sum is above 1 and a mean is no class.
    if not ((np.abs(stated) > 1).any() or (np.trunc(stated[:labels]) < stated[:labels]).any()):
        return
    sums, means, closing = _adding_up(stated, whole(), first)
    filled = ~np.isnan(stated)
    numeric = np.flatnonzero(filled.any(0))
    ends = np.isin(np.arange(len(rows)), [0] * first + [*numeric[-3:]] * last)
    words: list[list[object]] = []

    def refuse(row: int, named: str, remedy: str) -> NoReturn:
        which = "the last" if last and row == len(rows) - 1 else "this"
        raise InputError(
            f"{chained(parts)(rows[row])}: {which} row{named} is a total or an average of others, "
            f"with no truth or prediction of its own. Delete it and any like it, or if it is a "
            f"case, {remedy}."
        )

    for pattern, hits in (
        (_OF_A_SUM, sums),
        (_OF_A_MEAN, means),
        (_OF_EITHER, (sums | means) & ends),
    ):
        agreeing = hits.sum(0)
        suspects = (2 * agreeing > filled.sum(0)) & ((agreeing > 1) | ends)
        if not suspects.any():
            continue
        # Small numbers add up by chance, but then other rows hold them too.
        rare: Array = (hits & (_repeats(stated) <= 2)).sum(0) > 0
        suspects &= rare | (ends & (hits & (stated % 1 > 0)).any(0))
        for row in np.flatnonzero(suspects).tolist():
            words = words or _words(pieces)
            for cells in words:
                heading = cells[row]
                # The name of an ordinary group is also on the rows that it would sum up.
                if (
                    isinstance(heading, str)
                    and re.fullmatch(pattern, heading.strip()[:100])
                    and (cells.index(heading) == row if rare[row] else cells.count(heading) == 1)
                ):
                    refuse(row, f" ({quoted(heading.strip())})", "give it another name")
    row = int(numeric[-1])
    summed = closing[:, row] & ((stated == stated[:, [row]]).sum(1) == 1)
    if last and summed.sum() > 1 and (summed | ~filled[:, row])[:labels].all():
        refuse(row, "", "move it further up")


def _adding_up(stated: Array, whole: Array, first: bool) -> tuple[Array, Array, Array]:
    """Which numbers are the sum of those above, their mean, and the very sum of three or more.

    The first row has none above, and stands for those below it.
    """
    filled = ~np.isnan(stated)
    terms = np.where(filled, stated, 0)
    above, count, some = (np.cumsum(each, 1) - each for each in (terms, filled, terms != 0))
    if not first:
        above += (whole[0] - terms.sum(1))[:, None]
        count = some = count + (whole[1] - filled.sum(1))[:, None]
    size, rounding = np.abs(stated), np.zeros_like(stated)
    for decimals in 4, 3, 2, 1, 0:
        rounding[np.round(stated, decimals) == stated] = 0.5001 / 10**decimals
    rating = (rounding > 0.5) & (size <= 10)  # Neither rounded, nor ever taken for a mean.
    slack = np.maximum(rounding * ~rating, 1e-4 * size)
    if first:
        below = np.cumsum(terms[:, 1:], 1)[:, 1:]
        opening = (np.abs(below - stated[:, :1]) <= slack[:, :1]).any(1)
        above[:, 0] = np.where(opening, terms[:, 0], whole[0] - terms[:, 0])
        count[:, 0] = some[:, 0] = whole[1] - 1
    gap, possible = np.abs(stated - above), (size > 0) & (some >= 2)
    # Beside subtotals, a grand total is half the sum.
    sums = (gap <= slack) | ((np.abs(stated - above / 2) <= slack) & (some >= 4))
    means = (np.abs(stated - above / count) <= np.maximum(rounding, 1e-5 * size)) & ~rating
    return sums & possible, means & possible, (gap <= 1e-4 * size) & possible & (some >= 3)


def _repeats(stated: Array) -> Array:
    """How often each number occurs in its column."""
    found = (np.unique(column, return_inverse=True, return_counts=True) for column in stated)
    return np.array([counts[which] for _, which, counts in found])


def _words(pieces: Sequence[tuple[Part[object], int, int]]) -> list[list[object]]:
    """The cells of each column that may hold text."""
    found = [part.words(low, high) for part, low, high in pieces if part.words]
    return [[cell for piece in column for cell in piece] for column in zip(*found, strict=True)]
