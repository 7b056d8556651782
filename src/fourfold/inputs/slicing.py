"""What `by=` asks for, and a column's values as the slices that people would name."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fourfold.columns.classes import coded
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column, distinct, flat, read
from fourfold.columns.periods import NAMES, Period, hour_of, periods, shortest_period
from fourfold.columns.row_checks import refuse_labels
from fourfold.errors import InputError, listed, option, quoted
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.loader import Loader
from fourfold.kernels.arrays import Array
from fourfold.kernels.binning import bin_of
from fourfold.rows.batch import COUNT, Given, Role
from fourfold.rows.checked import Checked
from fourfold.rows.tallying import crossed
from fourfold.sources.names import find_column
from fourfold.sources.source import DATE_START, Source
from fourfold.tallies.frequencies import Frequencies
from fourfold.tallies.setup import Layout
from fourfold.tallies.slice_key import NUMBER, Cut, numbers_in, slice_label
from fourfold.tallies.state import State
from fourfold.wording import plural, shown

R = TypeVar("R")

MOST_SLICES = 2_000
"""In one way of slicing."""
MOST_BINS = 200
MOST_NUMBERS, MOST_TIMES = 50, 36
"""A column with more different values than this may be cut unasked."""
EACH = "each"
"""After a column's name: a slice for each value, however many there are."""
_PLUS = re.compile(r"(?<![0-9][eE])\+")  # not that of an exponent
_HEAD = 2_000  # rows


class TooManySlicesError(InputError):
    """A column, or a crossing of some, has more values than can be slices."""


def _ways_to_cut(name: str) -> str:
    return (
        f"{option('by', f'{name}:5')} makes five equal bins, {option('by', f'{name}:18,40')} cuts "
        f"at those edges, and {option('by', f'{name}:month')} groups times"
    )


def too_many_slices(name: str, layout: Layout) -> TooManySlicesError:
    remedy = "Cut one of those columns into bins or periods, or list them apart"
    if name in layout.by:
        remedy = f"Group them first ({_ways_to_cut(name)}); an id belongs in {option('cluster')}"
    return TooManySlicesError(
        f"{name} has over {MOST_SLICES:,} different values, the limit for {option('by')}. {remedy}."
    )


def _how(name: str, text: str) -> Cut | int | None:
    """What follows a colon: a period, edges, a number of bins, or 0 for each value."""
    text = text.strip().casefold()
    if period := next((period for period in NAMES if text in (period, f"{period}s")), None):
        return Cut(name, period=period)
    if text == EACH:
        return 0
    if text.isdecimal():
        if not 2 <= int(text) <= MOST_BINS:
            raise InputError(
                f"{option('by', f'{name}:{text}')} asks for {text} bins, but there may be 2 to "
                f"{MOST_BINS}. For one edge at {text}, pass {option('by', f'{name}:{text},')}."
            )
        return int(text)
    try:
        edges = [float(edge) for edge in text.removesuffix(",").split(",")]
    except ValueError:
        return None
    if not all(low < high for low, high in pairwise(edges)) or any(map(math.isnan, edges)):
        raise InputError(f"The edges in {option('by', f'{name}:{text}')} must rise. Sort them.")
    return Cut(name, tuple(filter(math.isfinite, edges)))


class _Term(NamedTuple):
    text: str
    column: str
    how: Cut | int | None = None


def _term(text: str, columns: Sequence[str]) -> _Term | None:
    if column := find_column(columns, text.strip()):
        return _Term(column, column)
    name, _, rest = text.rpartition(":")
    if not (column := find_column(columns, name.strip())):
        return None
    if (how := _how(column, rest)) is None:
        raise InputError(
            f"{quoted(rest)} in {option('by', text)} is no way to cut a column. "
            f"{_ways_to_cut(column)}; the periods are {listed(NAMES, 6)}."
        )
    return _Term(f"{column}:{rest.strip()}", column, how)


def _terms(text: str, columns: Sequence[str]) -> Iterator[_Term]:
    """The columns that a text crosses. The longest name wins, as it may hold a plus itself."""
    words = _PLUS.split(text)
    while words:
        names = ("+".join(words[:end]) for end in range(len(words), 0, -1))
        stems = ((name, name.rpartition(":")) for name in names)
        fitting = (
            name
            for name, (stem, _, how) in stems
            if find_column(columns, name.strip()) or (find_column(columns, stem) and "+" not in how)
        )
        name = next(fitting, words[0])
        yield _term(name, columns) or _Term(name, name)
        words = words[len(_PLUS.split(name)) :]


def _ways_of_slicing(
    by: Any, columns: Sequence[str] | None, resolve: Callable[[Any], dict[str, Given]]
) -> Iterator[list[tuple[_Term, Given]]]:
    """Each way of slicing. An array's name may say how to cut it, as a column's may."""
    texts = [by] if isinstance(by, str) else by if isinstance(by, (list, tuple)) else []
    if columns and texts and all(isinstance(text, str) for text in texts):
        for text in texts:
            yield [(term, resolve(term.column)[term.column]) for term in _terms(text, columns)]
    elif columns and isinstance(by, Mapping) and any(isinstance(v, str) for v in by.values()):
        for name, value in by.items():
            inner = value if isinstance(value, str) else {name: value}
            for way in _ways_of_slicing(inner, columns, resolve):
                if isinstance(value, str) and len(way) == 1:
                    way[0] = way[0][0]._replace(text=str(name), column=str(name)), way[0][1]
                yield way
    else:
        for name, given in resolve(by).items():
            stem, _, rest = name.rpartition(":")
            how = _how(stem, rest) if stem and isinstance(by, Mapping) else None
            yield [(_Term(name, name if how is None else stem, how), given)]


def slice_roles(
    by: Any, columns: Sequence[str] | None, resolve: Callable[[Any], dict[str, Given]]
) -> tuple[dict[Role, Given], tuple[tuple[str, ...], ...]]:
    """The columns of `by`, and `Layout.crossed`. `resolve` finds plain columns and arrays."""
    slices, ways = dict[Role, Given](), list[tuple[str, ...]]()
    names: dict[str, str] = {}
    for way in _ways_of_slicing(by, columns, resolve):
        for term, given in way:
            if term.text not in names:  # a column that is cut in two ways needs two names
                name = term.text if term.column in names.values() else term.column
                name = f"{name}:{EACH}" if name in names.values() else name
                how = term.how._replace(column=name) if isinstance(term.how, Cut) else term.how
                names[term.text], slices[Role("by", name)] = name, given._replace(cut=how)
        ways.append(tuple(names[term.text] for term, _ in way))
    if len(set(ways)) < len(ways) or any(len(set(way)) < len(way) for way in ways):
        raise InputError(
            f"{option('by')} repeats a name in {listed(['+'.join(way) for way in ways])}. Name "
            "each column once."
        )
    return slices, tuple(ways) if any(way[1:] for way in ways) else ()


def _numbers(column: Column, name: str) -> Array:
    if isinstance(column, Coded):
        remedy = f"For times, pass a period, as in {option('by', f'{name}:month')}."
        refuse_labels(
            column,
            lambda x: not (x is None or isinstance(x, NUMBER)),
            name,
            "no number to cut into bins",
            remedy,
        )
    return numbers_in(column)


def _periods(column: Coded, period: Period, name: str) -> Coded:
    grouped = periods(column, period)
    if None in grouped.labels:
        remedy = f"A {period} needs dates, or text such as 2024-03-31 or 2024-03-31 14:05."
        refuse_labels(column, lambda x: not (x is None or hour_of(x)), name, "no date", remedy)
    return grouped


def slice_values(column: Column, given: Given) -> Coded:
    """Each row's slice."""
    column, cut = flat(column, given.name), given.cut
    if isinstance(cut, Cut) and cut.period:
        return _periods(coded(column), cut.period, given.name)
    if isinstance(cut, Cut):
        return Coded(bin_of(_numbers(column, given.name), cut.edges), [*cut.bins, None])
    if isinstance(column, Coded):
        return column.renamed(map(slice_label, column.labels))
    return distinct(column) if column.dtype.kind in "fu" and column.itemsize > 1 else coded(column)


def crossings_in(rows: Checked) -> dict[Role, set[Label]]:
    """The combinations of values that each crossing of columns holds, as text."""
    ways = [way for way in (rows.layout.slicings if rows.layout else ()) if way[1:]]
    values = (crossed([rows.labels(Role("by", name)) for name in way])[1] for way in ways)
    return {
        Role("by", "+".join(w)): set(map(repr, some)) for w, some in zip(ways, values, strict=True)
    }


class Contents(NamedTuple):
    """What a column holds: numbers, times, or with neither, other values."""

    numbers: Frequencies | None = None
    hours: frozenset[datetime] | None = None
    times: frozenset[Label] = frozenset()
    """Some of the times, enough to tell whether there are many."""

    @classmethod
    def of(cls, column: Column, rows: Array | None = None) -> Contents:
        if not isinstance(column, Coded):
            return cls(Frequencies.of(column, rows))
        labels = [label for label in column.used() if label is not None]
        if column.ordered or not labels:
            return cls() if labels else cls(Frequencies.of(np.zeros(0)), frozenset())
        if all(isinstance(label, NUMBER) for label in labels):
            return cls(Frequencies.of(numbers_in(column), rows))
        hours = set(map(hour_of, labels)) if hour_of(labels[0]) else {None}
        times = frozenset(labels[: MOST_TIMES + 1])
        return cls() if None in hours else cls(None, frozenset(filter(None, hours)), times)

    @classmethod
    def merge(cls, parts: Sequence[Contents]) -> Contents:
        numbers = [part.numbers for part in parts if part.numbers is not None]
        if len(numbers) == len(parts) and any(len(part.values) for part in numbers):
            return cls(Frequencies.merge(numbers))
        parts = [part for part in parts if part.numbers is None or len(part.numbers.values)]
        if any(part.hours is None for part in parts):
            return cls()
        hours = frozenset().union(*(part.hours or () for part in parts))
        times = sorted(frozenset().union(*(part.times for part in parts)), key=str)
        return cls(None if parts else numbers[0], hours, frozenset(times[: MOST_TIMES + 1]))

    @property
    def unbounded(self) -> bool:
        """Whether these are fractions that hardly repeat, so that more rows will bring more."""
        numbers = self.numbers
        return bool(
            numbers
            and numbers.fractional
            and len(numbers.rows) > max(MOST_NUMBERS, numbers.rows.sum() / 2)
        )

    @property
    def continuous(self) -> bool:
        """Whole numbers may be codes, unless many are rare or they thin out toward both ends."""
        if self.numbers is None:
            return len(self.times) > MOST_TIMES
        if len(rows := self.numbers.rows) <= MOST_NUMBERS:
            return False
        first, *middle, last = map(np.median, np.array_split(rows, 10))
        tapers = len(rows) > 2 * MOST_NUMBERS and 5 * max(first, last) < sorted(middle)[-3]
        thin = np.mean(rows <= 2) > 1 / 3
        return bool(self.numbers.fractional or thin or tapers or len(rows) > MOST_SLICES)


def _contents(roles: Sequence[Role], batches: Iterable[Loaded]) -> dict[Role, Contents]:
    contents: dict[Role, Contents] = {}
    for batch in batches:
        count = batch.columns.get(COUNT)
        rows = np.nan_to_num(count).clip(0) if isinstance(count, np.ndarray) else None
        more = {role: Contents.of(flat(batch.columns[role], role.owner), rows) for role in roles}
        contents = _merged_contents([contents, more])
    return contents


def _merged_contents(parts: Sequence[dict[Role, Contents]]) -> dict[Role, Contents]:
    full = [part for part in parts if part] or [{}]
    if len(full) == 1:
        return full[0]
    return {role: Contents.merge([part[role] for part in full]) for role in full[0]}


def _chosen(name: str, given: Given, contents: Contents) -> tuple[Cut | int, str | None]:
    """How to cut a column, given all that it holds."""
    bins = given.cut if isinstance(given.cut, int) else 0
    if bins and contents.numbers is None:
        raise InputError(
            f"{option('by', f'{name}:{bins}')} needs numbers, which {name} does not hold. Convert "
            f"it to numbers, or for dates pass a period, as in {option('by', f'{name}:month')}."
        )
    if not (bins or contents.continuous):
        return 0, None
    if contents.numbers is None:
        period = shortest_period(contents.hours or (), MOST_TIMES)
        other = f"{shown(name)}:{'quarter' if period == 'month' else 'month'}"
        note = f"{shown(name)} is grouped by {period}. For another period, name it, as in {other}."
        return Cut(name, period=period), note
    if bins:
        return Cut(name, contents.numbers.edges(bins)), None
    edges = contents.numbers.edges(5 if contents.numbers.rows.sum() < 50_000 else 10, slack=0.04)
    return Cut(name, edges), (
        f"{shown(name)} is cut into {plural(len(edges) + 1, 'bin')} of about equal size. For "
        f"others, add a number of bins or the edges, as in {shown(name)}:4 or {shown(name)}:10,50."
    )


def _with_cuts(roles: Roles, cuts: Mapping[Role, Cut | int], notes: Iterable[str] = ()) -> Roles:
    given = {r: column._replace(cut=cuts.get(r, column.cut)) for r, column in roles.given.items()}
    return replace(roles, given=given, notes=(*roles.notes, *notes))


def _surveyed(
    roles: Roles, columns: Sequence[Role], loader: Loader, times: Mapping[Role, frozenset[Label]]
) -> Roles:
    """Columns that are known to hold many `times` are read to the hour, which is far quicker."""
    if not columns:
        return roles
    hourly = _with_cuts(roles, {role: Cut(role.owner, period="hour") for role in times})
    surveyed = loader(hourly, partial(_contents, columns), _merged_contents)
    surveyed |= {
        r: surveyed[r]._replace(times=times[r])
        for r in times
        if r in surveyed and surveyed[r].hours
    }
    chosen = {r: _chosen(r.owner, roles.given[r], surveyed[r]) for r in columns if surveyed}
    notes = (note for _, note in chosen.values() if note)
    return _with_cuts(roles, {role: chosen[role][0] if chosen else 0 for role in columns}, notes)


def _head(given: Given, source: Source | None) -> Contents:
    """What a column's first rows hold. Whatever is wrong with them is left for later."""
    with suppress(InputError, TypeError, KeyError):
        if not given.columns:
            return Contents.of(
                flat(read(getattr(given.value, "iloc", given.value)[:_HEAD], ""), "")
            )
        if source and not source.distributed:
            return Contents.of(flat(read(source.sample(given.columns)[given.name], ""), ""))
    return Contents()


def _tallied(state: State, column: str) -> Contents:
    """What a column holds, by the slices that it has made."""
    rows = Counter[Label]()
    way = next(way for way in state.columns.slicings if column in way)
    for key, size in state.slice_rows.items():
        if key.columns == way:
            rows[key[way.index(column)].value] += size
    dates = [x for x in rows if isinstance(x, str) and re.match(DATE_START, x)]
    if any(map(hour_of, dates)) and (unread := [x for x in dates if not hour_of(x)]):
        raise InputError(
            f"Some of {column} was read as dates, but {quoted(unread[0])} could have the day or "
            "the month first. Convert the column to dates."
        )
    values = Coded(np.arange(len(rows)), list(rows), column in state.orders)
    return Contents.of(values, np.array(list(rows.values())))


def _undecided(roles: Roles) -> list[Role]:
    return [r for r, given in roles.given.items() if r.part == "by" and given.cut is None]


def cut_as(roles: Roles, earlier: Layout | None) -> Roles:
    """With the bins that an earlier batch or run has chosen, where none are spelled out."""
    cuts: dict[Role, Cut | int] = {
        role: cut
        for cut in (earlier.cuts if earlier else ())
        if (given := roles.given.get(role := Role("by", cut.column)))
        and not isinstance(given.cut, Cut)
        and given.cut != 0
    }
    return _with_cuts(roles, cuts) if cuts else roles


def check_for_stream(roles: Roles, source: Source | None, earlier: Layout | None) -> None:
    """Quantiles would differ from batch to batch."""
    for role, given in roles.given.items():
        if role.part != "by" or isinstance(given.cut, Cut) or given.cut == 0:
            continue
        if given.cut or (earlier is None and _head(given, source).unbounded):
            name, numbers = role.owner, _head(given, source).numbers
            cut = Cut(name, numbers.edges(given.cut or 5, 0.04) if numbers else (18, 40))
            way = option("by", repr(cut)) if given.columns else f"by={{{repr(cut)!r}: values}}"
            raise InputError(
                f"An Evaluator needs edges to cut {name} into bins, as quantiles would differ "
                f"between batches. Pass them, as in {way}."
            )


def with_bins(
    roles: Roles,
    loader: Loader,
    tally: Callable[[Roles], R],
    state_of: Callable[[R], State],
) -> R:
    """`tally` once every column of `by` is cut as all of its rows suggest.

    The first rows nearly always show which columns need a look beforehand.
    """
    asked = [r for r, given in roles.given.items() if isinstance(given.cut, int) and given.cut]
    heads = {role: _head(roles.given[role], loader.source) for role in _undecided(roles)}
    likely = {role: head for role, head in heads.items() if head.continuous}
    times = {role: head.times for role, head in likely.items() if head.times}
    roles = _surveyed(roles, [*asked, *likely], loader, times)
    if not (left := _undecided(roles)):
        return tally(roles)
    try:
        done = tally(roles)
        state = state_of(done)
        left = [
            role for role in left if not state.is_empty and _tallied(state, role.owner).continuous
        ]
        if not left:
            return done
    except TooManySlicesError:
        cut = _surveyed(roles, left, loader, {})
        if not any(cut.given[role].cut for role in left):
            raise
        return tally(cut)
    return tally(_surveyed(roles, left, loader, {}))
