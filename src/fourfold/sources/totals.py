"""Rows that total or average others, which would pass for cases.

A table with subtotals shows one after its first group, and a grand total stands at one end. So
only the first rows and the last are looked at, and their words only where the numbers add up.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, groupby
from typing import TypeVar

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.errors import InputError, quoted
from fourfold.kernels.arrays import Array
from fourfold.sources.source import Part, Wanted, chained

C = TypeVar("C")

WINDOW = 5000
"""How many of a file's first rows are looked at."""
_TAIL = 8  # and how many of its last, which may end in notes
_MOST_COLUMNS = 8
_MOST_ROWS = 200  # to look at closely: in constant columns, every row is a mean
_SUMS_AGREE = 1e-4  # of their size, as the terms may have been saved rounded

_SUM = r"((grand|sub)[ -]?)?(tota+l[es]?|sum+[ae]?|som+a|somme|\w*(summe|ergebnis)|gesamt|итого)"
_MEAN = r"(average|avg|mean|mittelwert|durchschnitt|moyenne|promedio)"
# Spreadsheets put the group's name first, as in "North Total". pandas calls its margins "All".
_OF_A_SUM = rf"(?i)(.+\s)?{_SUM}\W*|{_SUM}\b.*|all|overall"
_OF_A_MEAN = rf"(?i)(.+\s)?{_MEAN}\W*|{_MEAN} ([(/]|of\b|value).*"
_OF_EITHER = rf"(?i){_SUM}\W*|all|overall"


def without_totals(parts: Iterable[Part[C]], wanted: Wanted) -> Iterator[Part[C]]:
    """The parts as they are, with a refusal at the end of a file that holds a total."""
    names = (*wanted.labels, *wanted.numbers)[:_MOST_COLUMNS]
    for _, file in groupby(parts, lambda part: part.file):
        head: list[Part[C]] = []
        tail: list[Part[C]] = []
        between, rows = np.zeros((2, len(names))), 0
        for part in file:
            yield part
            (head if rows < WINDOW else tail).append(part)
            rows += part.rows
            while sum(later.rows for later in tail[1:]) >= _TAIL:
                between += _sums_and_counts(tail.pop(0), names)
        _check([*head, *tail], between, names, len(wanted.labels))


def _numbers(column: object, rows: slice) -> Array:
    """Some rows of a column, with NaN for a gap. Empty unless it holds one number in each."""
    if isinstance(column, Coded) and column.codes.ndim == 1:
        if all(isinstance(label, int | float | None) for label in column.labels):
            return np.array(column.labels, float).take(column.codes[rows])
    elif isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biuf":
        return column[rows]
    return np.empty(0)


@np.errstate(all="ignore")
def _sums_and_counts(part: Part[object], names: Sequence[str]) -> Array:
    sums = np.zeros((2, len(names)))
    for at, name in enumerate(names):
        numbers = _numbers(part.columns[name], slice(None))
        if np.isnan(total := numbers.sum(dtype=float if numbers.dtype.kind == "f" else int)):
            total = (numbers := numbers[~np.isnan(numbers)]).sum(dtype=float)
        sums[:, at] = total, len(numbers)
    return sums


def _pieces(parts: Sequence[Part[C]], start: int, stop: int) -> list[tuple[Part[C], int, int]]:
    """Where some rows of parts laid end to end are in each."""
    ends = zip(parts, accumulate(part.rows for part in parts), strict=True)
    spans = ((p, max(start - end + p.rows, 0), min(stop - end, 0) + p.rows) for p, end in ends)
    return [(part, low, high) for part, low, high in spans if low < high]


@np.errstate(all="ignore")
def _check(
    parts: Sequence[Part[object]], between: Array, names: Sequence[str], labels: int
) -> None:
    size = sum(part.rows for part in parts)
    skipped = max(size - WINDOW - _TAIL, 0)
    pieces = _pieces(parts, 0, WINDOW) + _pieces(parts, WINDOW + skipped, size)
    stated, start = np.full((len(names), size - skipped), np.nan), 0
    for part, low, high in pieces:
        for column, name in zip(stated, names, strict=True):
            numbers = _numbers(part.columns[name], slice(low, high))
            column[start : start + len(numbers)] = numbers
        start += high - low
    # Among two classes and their probabilities, a sum is above 1 and a mean is no class.
    if not ((np.abs(stated) > 1).any() or (np.trunc(stated[:labels]) < stated[:labels]).any()):
        return

    @cache
    def words(start: int, stop: int) -> list[list[str]]:
        pieces = [p.words(low, high) for p, low, high in _pieces(parts, start, stop) if p.words]
        return [[str(cell).strip() for cell in chain(*some)] for some in zip(*pieces, strict=True)]

    filled = ~np.isnan(stated)
    ends = [0, *filled.any(0).nonzero()[0][-3:].tolist()]
    whole = between + sum(_sums_and_counts(part, names) for part in parts)
    for at, sums, means, exact in _adding_up(stated, ends, whole):
        # Small numbers add up by chance, but then other rows hold them too.
        repeats, row = (stated == stated[:, at, None]).sum(1), at + skipped * (at >= WINDOW)
        exact &= (repeats == 1) & (at == ends[-1])
        remedies = ["move it further up"] * bool(
            exact.sum() > 1 and (exact | ~filled[:, at])[:labels].all()
        )
        heading, either = "", (sums | means) & (at in ends)
        for pattern, hits in (_OF_A_SUM, sums), (_OF_A_MEAN, means), (_OF_EITHER, either):
            rare = (repeats[hits] <= 2).any()
            is_telling = rare or (at in ends and (stated[hits, at] % 1).any())
            if is_telling and hits.sum() > max(filled[:, at].sum() / 2, at not in ends):
                top = words(0, WINDOW)
                labelled = [[cells[row]] for cells in top] if row < WINDOW else words(row, row + 1)
                for cells, (cell,) in zip(top, labelled, strict=True):
                    # The name of an ordinary group is also on the rows that it would sum up.
                    others = cells[:row] + ([] if rare else cells[row + 1 :])
                    if re.fullmatch(pattern, cell[:100]) and cell not in others:
                        heading = f" ({quoted(cell)})"
        if remedies := ["give it another name"] * bool(heading) + remedies:
            raise InputError(
                f"{chained(parts)(row)}: {'the last' if row == size - 1 else 'this'} row{heading} "
                "is a total or an average of others, with no truth or prediction of its own. "
                f"Delete it and any like it, or if it is a case, {' and '.join(remedies)}."
            )


def _adding_up(
    stated: Array, ends: list[int], whole: Array
) -> Iterator[tuple[int, Array, Array, Array]]:
    """Each row in which most numbers are the sum or the mean of those above, and which are.

    The third mask is of sums that need no rounding and have three terms or more.
    """
    filled = ~np.isnan(stated)
    terms = np.where(filled, stated, 0)
    above, count = terms.cumsum(1) - terms, filled.cumsum(1) - 1.0
    # The first row stands for a group under it, or else for all other rows.
    opening = (np.abs(above[:, 3:WINDOW] / terms[:, :1] - 2) <= _SUMS_AGREE).any(1)
    above[:, 0], count[:, 0] = np.where(opening, terms[:, 0], whole[0] - terms[:, 0]), whole[1] - 1
    above[:, WINDOW:] += (whole[0] - terms.sum(1))[:, None]
    count[:, WINDOW:] += (whole[1] - filled.sum(1))[:, None]
    near = (np.abs(terms - above / count) < 0.6) | (np.abs(terms / above - 0.75) < 0.3)
    rows = sorted({*np.flatnonzero(2 * near.sum(0) > filled.sum(0)).tolist(), *ends})

    stated, above, count = stated[:, rows], above[:, rows], count[:, rows]
    size, gap, scale = np.abs(stated), np.abs(stated - above), 10.0 ** np.arange(5)[:, None, None]
    # Half of the last decimal place. A rating such as 3 is neither rounded nor taken for a mean.
    rounding = (0.5001 / scale * (np.rint(stated * scale) / scale == stated)).max(0)
    rounding[(rounding > 0.5) & (size <= 10)] = -np.inf
    slack, possible = np.maximum(rounding, _SUMS_AGREE * size), (size > 0) & (count >= 2)
    # Beside subtotals, a grand total is half the sum.
    sums = possible & ((gap <= slack) | ((np.abs(stated - above / 2) <= slack) & (count >= 4)))
    means = possible & (np.abs(stated - above / count) <= rounding + 1e-5 * size)
    for at in np.flatnonzero(2 * (sums | means).sum(0) > filled[:, rows].sum(0))[-_MOST_ROWS:]:
        some = np.count_nonzero(terms[:, : rows[at] or None], axis=1) + 3 * (rows[at] >= WINDOW)
        exact = sums[:, at] & (gap[:, at] <= _SUMS_AGREE * size[:, at]) & (some >= 3)
        yield rows[at], sums[:, at] & (some >= 2), means[:, at], exact
