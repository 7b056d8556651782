"""Rows that total or average others, which would pass for cases.

A table with subtotals shows one after its first group, and a grand total stands at one end. So
only the first rows and the last are looked at, and their words only where the numbers add up.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, chain, groupby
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
_MOST_ROWS = 200  # to look at closely: in constant columns, every row is a mean
_SUMS_AGREE = 1e-4  # of their size, as the terms may have been saved rounded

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
        whole = cache(partial(_added, passed, last, names))
        _Window(first, range(min(rows, WINDOW)), names, True, rows <= WINDOW).check(wanted, whole)
        if rows > WINDOW:
            _Window(last, range(held - WINDOW, held), names, False, True).check(wanted, whole)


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
                wide = float if numbers.dtype.kind == "f" else np.int64
                if np.isnan(total := numbers.sum(dtype=wide)):
                    total = (numbers := numbers[~np.isnan(numbers)]).sum(dtype=wide)
                so_far[:, at] += total, len(numbers)
    return so_far


def _rounding(stated: Array) -> Array:
    """Half of each number's last decimal place. A rating such as 3 is taken to be exact."""
    scale = 10.0 ** np.arange(5)[:, None, None]
    ends_here = np.rint(stated * scale) / scale == stated
    half: Array = (0.5001 / scale * ends_here).max(0)
    return np.where((half > 0.5) & (np.abs(stated) <= 10), -np.inf, half)


class _Window:
    """Some `rows` of some parts, which are a file's `first` rows, its `last`, or both."""

    def __init__(
        self,
        parts: Sequence[Part[object]],
        rows: range,
        names: Sequence[str],
        first: bool,
        last: bool,
    ) -> None:
        self._parts, self._rows, self._first, self._last = parts, rows, first, last
        self._pieces = []
        self._stated = np.full((len(names), len(rows)), np.nan)
        for part, start in zip(parts, accumulate((p.rows for p in parts), initial=0), strict=False):
            low, high = max(rows.start - start, 0), min(rows.stop - start, part.rows)
            self._pieces.append((part, low, high))
            for at, name in enumerate(names):
                if (numbers := _numbers(part.columns[name], slice(low, high))) is not None:
                    self._stated[at, start + low - rows.start :][: high - low] = numbers

    @np.errstate(all="ignore")
    def check(self, wanted: Wanted, whole: Callable[[], Array]) -> None:
        stated, labels = self._stated, slice(len(wanted.labels))
        # Among two classes and their chances, a sum is above 1 and a mean is no class.
        if not ((np.abs(stated) > 1).any() or (np.trunc(stated[labels]) < stated[labels]).any()):
            return
        filled = ~np.isnan(stated)
        ends = [0] * self._first + filled.any(0).nonzero()[0][-3:].tolist() * self._last
        for row, sums, means, exact in self._adding_up(filled, ends, whole()):
            # Small numbers add up by chance, but then other rows hold them too.
            repeats = (stated == stated[:, row, None]).sum(1)
            either = (sums | means) & (row in ends)
            exact &= repeats == 1
            both = exact.sum() > 1 and (exact | ~filled[:, row])[labels].all()
            closes = bool(self._last and row == ends[-1] and both)
            moved = " and move it further up" * closes
            for pattern, hits in (_OF_A_SUM, sums), (_OF_A_MEAN, means), (_OF_EITHER, either):
                if hits.sum() > max(filled[:, row].sum() / 2, row not in ends):
                    rare = (repeats[hits] <= 2).any()
                    if rare or (row in ends and (stated[hits, row] % 1).any()):
                        self._refuse_if_headed(row, pattern, rare, f"give it another name{moved}")
            if closes:
                self._refuse(row, "", "move it further up")

    def _adding_up(
        self, filled: Array, ends: list[int], whole: Array
    ) -> Iterator[tuple[int, Array, Array, Array]]:
        """Each row in which most numbers are the sum or the mean of those above, and which are.

        The third mask is of sums that need no rounding and have three terms or more.
        """
        terms = np.where(filled, self._stated, 0)
        above, count = terms.cumsum(1) - terms, filled.cumsum(1) - 1.0
        if self._first:
            # The first row stands for a group under it, or else for all other rows.
            opening = (np.abs(above[:, 3:] / terms[:, :1] - 2) <= _SUMS_AGREE).any(1)
            above[:, 0] = np.where(opening, terms[:, 0], whole[0] - terms[:, 0])
            count[:, 0] = whole[1] - 1
            near = (np.abs(terms - above / count) < 0.6) | (np.abs(terms / above - 0.75) < 0.3)
            rows = sorted({*np.flatnonzero(2 * near.sum(0) > filled.sum(0)).tolist(), *ends})
        else:
            above += (whole[0] - terms.sum(1))[:, None]
            count += (whole[1] - filled.sum(1))[:, None]
            rows = ends
        stated, above, count = self._stated[:, rows], above[:, rows], count[:, rows]
        size, gap, rounding = np.abs(stated), np.abs(stated - above), _rounding(stated)
        slack = np.maximum(rounding, _SUMS_AGREE * size)
        # Beside subtotals, a grand total is half the sum.
        sums = (gap <= slack) | ((np.abs(stated - above / 2) <= slack) & (count >= 4))
        means = np.abs(stated - above / count) <= rounding + 1e-5 * size
        sums, means = (hits & (size > 0) & (count >= 2) for hits in (sums, means))
        for at in np.flatnonzero(2 * (sums | means).sum(0) > filled[:, rows].sum(0))[-_MOST_ROWS:]:
            nonzero = np.count_nonzero(terms[:, : rows[at] or None], axis=1)
            some = nonzero + WINDOW * (not self._first)
            exact = sums[:, at] & (gap[:, at] <= _SUMS_AGREE * size[:, at]) & (some >= 3)
            yield rows[at], sums[:, at] & (some >= 2), means[:, at], exact

    @cached_property
    def _words(self) -> list[list[object]]:
        found = [part.words(low, high) for part, low, high in self._pieces if part.words]
        return [list(chain(*column)) for column in zip(*found, strict=True)]

    def _refuse_if_headed(self, row: int, pattern: str, rare: bool, remedy: str) -> None:
        for cells in self._words:
            heading = cells[row]
            if isinstance(heading, str) and re.fullmatch(pattern, heading.strip()[:100]):
                # The name of an ordinary group is also on the rows that it would sum up.
                alike = [
                    at for at, cell in enumerate(cells) if isinstance(cell, str) and cell == heading
                ]
                if alike[0] == row and (rare or len(alike) == 1):
                    self._refuse(row, f" ({quoted(heading.strip())})", remedy)

    def _refuse(self, row: int, named: str, remedy: str) -> NoReturn:
        which = "the last" if self._last and row == len(self._rows) - 1 else "this"
        raise InputError(
            f"{chained(self._parts)(self._rows[row])}: {which} row{named} is a total or an average "
            "of others, with no truth or prediction of its own. Delete it and any like it, or if "
            f"it is a case, {remedy}."
        )
