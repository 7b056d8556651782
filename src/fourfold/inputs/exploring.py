"""Which of the data's other columns a search for weak slices can use, and reading them for it."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fourfold.assembly.single import evaluated
from fourfold.columns.classes import coded, tidied
from fourfold.columns.coded import Coded, Label, common_order, sorted_labels
from fourfold.columns.containers import Column, flat, read
from fourfold.columns.periods import NAMES, shortest_period
from fourfold.columns.usual_names import kind_of
from fourfold.errors import InputError, listed, option, quoted
from fourfold.formulas.declaration import safe_divide
from fourfold.inputs.arguments import columns_in
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.conventions import FORECAST_KEYS
from fourfold.inputs.loader import Loader
from fourfold.inputs.slicing import Contents
from fourfold.inputs.validation import validated
from fourfold.kernels.arrays import Array
from fourfold.kernels.threads import each
from fourfold.rows.batch import ROW, TRUTH, Given, Role
from fourfold.rows.checked import Checked
from fourfold.slices.axes import MOST_PAIRED, Axis
from fourfold.slices.exploration import MOST_CROSSED, Binned, error_columns, weak_spots
from fourfold.slices.faults import FEWEST_ROWS
from fourfold.slices.weak_slices import Exploration
from fourfold.sources.names import find_column
from fourfold.sources.source import Source
from fourfold.tallies.setup import Layout, Options
from fourfold.tallies.slice_key import Cut
from fourfold.tallies.state import State
from fourfold.tasks import TASKS
from fourfold.wording import plural, some

B = TypeVar("B")
C = TypeVar("C")
R = TypeVar("R")

MOST_COLUMNS = 1_000
MOST_VALUES = 250
"""Of a column with more categories, the commonest are searched."""
_BINS, _FEW = 8, 12
_FREE_TEXT = 5_000  # different values
_SAMPLE, _LEAK_ROWS = 1 << 15, 1_000  # rows of a batch
_SAME_ORDER = 0.995  # a correlation of ranks, with room for rounding
_KEPT = 1 << 26  # values that stay in memory between passes
_SEARCHED = "?"  # before the name of a column's role, since it may be in `by` as well
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|key|index)|unnamed.*|level_0)|.*[a-z](Id|ID)")
_OUTPUT = re.compile(
    r"\.?(y_|(pred|prediction|predicted|proba?|score|logit|p)[\W_\d]).*"
    r"|((abs|absolute|squared|is)[\W_]?)?(err|error|loss|residual|wrong)",
    re.IGNORECASE,
)
_FEATURES = (None, "maybe truth", "run", "draw", "split", "category")


class _Piece(NamedTuple):
    rows: Checked
    columns: Mapping[str, Column]


def _without_by(columns: Mapping[Role, C]) -> dict[Role, C]:
    return {role: column for role, column in columns.items() if role.part != "by"}


def _pieces(
    roles: Roles, options: Options, layout: Layout, batches: Iterable[Loaded]
) -> Iterator[_Piece]:
    """The rows as they were tallied, each with its other columns."""
    plain = replace(roles, given=_without_by(roles.given), crossed=())
    for batch in batches:
        numbers = {ROW: np.arange(batch.rows, dtype=np.int32)}
        numbered = batch._replace(columns=_without_by(batch.columns) | numbers)
        rows = validated(plain, numbered, options, layout)
        if rows.rows:
            kept = slice(None) if rows.rows == batch.rows else rows.numbers(ROW)
            others = {
                role.owner.removeprefix(_SEARCHED): tidied(flat(column, role.owner))[kept]
                for role, column in batch.columns.items()
                if role.part == "by"
            }
            yield _Piece(
                replace(rows, columns={r: c for r, c in rows.columns.items() if r != ROW}), others
            )


def _composed(
    step: Callable[[Iterable[B]], Iterable[C]],
    work: Callable[[Iterable[C]], R],
    batches: Iterable[B],
) -> R:
    """A named function, since workers of Dask and Spark must unpickle it."""
    return work(step(batches))


@dataclass
class _Passes(Generic[B]):
    """Batches that can be gone over again. If they are few enough, they are made only once."""

    fold: Callable[[Callable[[Iterable[B]], Any], Callable[[Sequence[Any]], Any]], Any]
    keep: bool
    _kept: list[B] | None = None

    def __call__(self, work: Callable[[Iterable[B]], R], merge: Callable[[Sequence[R]], R]) -> R:
        if self.keep and self._kept is None:
            self._kept = self.fold(list, lambda parts: [batch for part in parts for batch in part])
        result: R = self.fold(work, merge) if self._kept is None else work(self._kept)
        return result

    def each(self, step: Callable[[B], C]) -> _Passes[C]:
        mapped = partial(_composed, partial(map, step))
        return _Passes(lambda work, merge: self(partial(mapped, work), merge), self.keep)


def _determines(column: Column, target: Column) -> bool:
    """Whether one column's value, or for numbers its order, tells another's on every row."""
    values, told = (c.codes if isinstance(c, Coded) else c for c in (column, target))
    order = values.argsort(kind="stable")
    steps, tied = np.diff(told[order].astype(float)), values[order][1:] == values[order][:-1]
    rising = not isinstance(column, Coded) and ((steps >= 0).all() or (steps <= 0).all())
    return not steps[tied].any() and bool(rising or tied.mean() > 0.5)


def _ranks(values: Array) -> Array:
    """Centred and of length 1, so that the product of two is their correlation; 0 if all tie."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places] - len(values) / 2
    return safe_divide(ranks, float(np.linalg.norm(ranks)))


class _LeakCheck(NamedTuple):
    """A sample of a batch's truth and errors, which no column to search may restate."""

    rows: slice | Array
    truth: Column | None
    errors: Sequence[Array]

    @classmethod
    def at(cls, rows: Checked, options: Options) -> _LeakCheck:
        some = _some_rows(rows.rows, _LEAK_ROWS)
        if rows.rows <= _BINS**2:
            return cls(some, None, ())
        rows = rows if isinstance(some, slice) else rows.moved(lambda c: c[some], len(some))
        truth = rows.columns.get(TRUTH)
        if truth is not None and (len(truth.shape) > 1 or len(coded(truth).used()) < 2):
            truth = None
        ranks = map(_ranks, error_columns(TASKS[options.task], rows, options))
        return cls(some, truth, [errors for errors in ranks if errors.any()])

    def tells_truth(self, column: Column, categories: bool) -> bool | None:
        if self.truth is None:
            return None
        ours, classes = column[self.rows], categories and isinstance(self.truth, Coded)
        return _determines(ours, self.truth) or (classes and _determines(self.truth, coded(ours)))

    def tells_errors(self, column: Column) -> bool | None:
        ours = column[self.rows]
        ranks = _ranks(ours.codes if isinstance(ours, Coded) else ours)
        return any(abs(ranks @ e) > _SAME_ORDER for e in self.errors) if self.errors else None


def _throughout(answers: Iterable[bool | None]) -> bool | None:
    return min((answer for answer in answers if answer is not None), default=None)


def _some_rows(rows: int, most: int) -> slice | Array:
    """Not evenly spaced, or a cycle in the rows would hide values."""
    return (
        np.sort(np.random.default_rng(0).integers(rows, size=most))
        if rows > 2 * most
        else slice(None)
    )


class _Profile(NamedTuple):
    """What a column holds."""

    contents: Contents
    counts: Counter[Label] | None
    """Roughly, but of every value. None if there are too many."""
    order: Sequence[Label]
    unique: bool
    of_truth: bool | None
    """Whether it only restates the truth; None if no rows could show that."""
    of_errors: bool | None
    """The same, for how wrong a model is."""

    @classmethod
    def of(cls, column: Column, some: slice | Array, rows: int, leaks: _LeakCheck) -> _Profile:
        sample, counts, order = column[some], None, list[Label]()
        contents, scale = Contents.of(sample), rows / len(sample)
        values = 0 if contents.numbers is None else len(contents.numbers.values)
        if contents.numbers is not None:
            contents = contents._replace(
                numbers=contents.numbers._replace(rows=contents.numbers.rows * scale)
            )
        if values <= MOST_VALUES and len(used := (labels := coded(column)).used()) <= _FREE_TEXT:
            sizes = np.bincount(labels.codes[some], minlength=len(labels.labels)) * scale
            size_of = dict(zip(labels.labels, sizes.tolist(), strict=True))
            counts = Counter[Label](
                {label: math.ceil(size_of[label]) or 1 for label in used if label is not None}
            )
            order = list(labels.labels) if labels.ordered else []
        varies = counts is None or len(counts) > 1
        of_truth = leaks.tells_truth(column, counts is not None) if varies else None
        drawn = len(sample) if isinstance(some, slice) else np.count_nonzero(np.diff(some)) + 1
        return cls(contents, counts, order, values == drawn, of_truth, leaks.tells_errors(column))

    @classmethod
    def merge(cls, parts: Sequence[_Profile]) -> _Profile:
        counted = [part.counts for part in parts if part.counts is not None]
        counts = sum(counted, Counter[Label]())
        return cls(
            Contents.merge([part.contents for part in parts]),
            counts if len(counted) == len(parts) and len(counts) <= _FREE_TEXT else None,
            common_order([part.order for part in parts]),
            all(part.unique for part in parts),
            _throughout(part.of_truth for part in parts),
            _throughout(part.of_errors for part in parts),
        )

    def axes(self, name: str, rows: int) -> Iterator[Axis]:
        """None for ids and free text. Many categories get one axis for pairs, and one alone."""
        (numbers, hours, _), counts = self.contents, self.counts or Counter()
        if hours:
            period = shortest_period(hours, MOST_PAIRED)
            yield Axis(
                Cut(name, period=period), tuple(sorted(set(map(NAMES[period], hours)))), True
            )
            return
        commonest = sorted(counts, key=lambda label: (-counts[label], str(label)))
        if numbers is not None and len(values := numbers.values):
            whole = not numbers.fractional
            if whole and self.unique and values[-1] - values[0] < 2 * rows:
                return
            if 0 < len(counts) <= _FEW:
                yield Axis(Cut(name), tuple(sorted_labels(counts)), True)
                return
            cut = Cut(name, numbers.edges(_BINS, slack=0.04))
            yield Axis(cut, tuple(cut.bins), True)
            if not whole:
                return
        elif len(counts) > min(rows / 2, max(rows / FEWEST_ROWS, MOST_VALUES)):
            return
        elif self.order and len(counts) <= MOST_PAIRED:
            yield Axis(Cut(name), tuple(label for label in self.order if label in counts), True)
            return
        elif counts:
            yield Axis(Cut(name), tuple(commonest[:MOST_PAIRED]), False)
        if len(counts) > MOST_PAIRED:
            yield Axis(Cut(name), tuple(commonest[:MOST_VALUES]), False)


def _survey(options: Options, pieces: Iterable[_Piece]) -> dict[str, _Profile]:
    seen: dict[str, _Profile] = {}
    for rows, columns in pieces:
        some, leaks = _some_rows(rows.rows, _SAMPLE), _LeakCheck.at(rows, options)
        look = partial(_Profile.of, some=some, rows=rows.rows, leaks=leaks)
        seen = _all_seen([seen, dict(zip(columns, each(look, [*columns.values()]), strict=True))])
    return seen


def _all_seen(parts: Sequence[dict[str, _Profile]]) -> dict[str, _Profile]:
    full = [part for part in parts if part] or [{}]
    return {n: _Profile.merge([p[n] for p in full]) for n in full[0]} if full[1:] else full[0]


def _binned(axes: Sequence[Axis], piece: _Piece) -> Binned:
    codes = each(lambda axis: axis.codes(piece.columns[axis.cut.column]), axes)
    return Binned(piece.rows, np.array(codes))


def _names(
    source: Source, roles: Roles, asked: bool | str | Sequence[str]
) -> tuple[list[str], list[str]]:
    """The columns to read, and those that their names rule out."""
    if not isinstance(asked, bool):
        wanted = [asked] if isinstance(asked, str) else list(asked)
        matched = [
            find_column(source.columns, name) if isinstance(name, str) else None for name in wanted
        ]
        if None in matched:
            raise InputError(
                f"{option('explore')} names {quoted(wanted[matched.index(None)])}, but the columns "
                f"are {listed(source.columns, 30)}. List some of those, or pass True."
            )
        return list(dict.fromkeys(filter(None, matched))), []
    searched = ("by", "time", "series", "group")
    used = columns_in(g for role, g in roles.given.items() if role.part not in searched)
    free = [name for name in source.columns if name not in used]
    if roles.forecasts:  # every other column is a forecast, or one of its limits
        kept = [name for name in free if name in (*FORECAST_KEYS, "cutoff", "item_id", "timestamp")]
    else:
        plain = (n for n in free if n != roles.case_id and kind_of(n) in _FEATURES)
        kept = [name for name in plain if not (_ID.fullmatch(name) or _OUTPUT.fullmatch(name))]
    return kept, sorted(set(free).difference(kept), key=free.index)


def _readable(source: Source, names: Sequence[str]) -> dict[Role, Given]:
    """Those whose first rows hold neither lists nor a new text on every row."""
    given = {}
    for name, values in source.sample(names).items():
        with suppress(InputError):
            head = flat(read(values, name), name)
            contents = Contents.of(head)
            text = isinstance(head, Coded) and contents == Contents()
            if not (text and len(coded(head).used()) > max(0.9 * len(head), MOST_VALUES)):
                cut = Cut(name, period="hour") if contents.hours else None
                given[Role("by", _SEARCHED + name)] = Given(name, (name,), cut=cut)
    return given


def _searched(columns: int, spots: int, left_out: Sequence[str]) -> str:
    paired = "in pairs" if columns <= MOST_CROSSED else f"the likeliest {MOST_CROSSED} in pairs"
    how = f", alone and {paired}," if columns > 1 else ""
    result = plural(spots, "weak spot") if spots else "no weak spot"
    text = f"A search of {plural(columns, 'column')}{how} found {result}."
    text = text if columns else "A search for weak spots had no column to use."
    return text + (f" It left out {some(left_out, 8)}." if left_out else "")


def explore(
    source: Source | None,
    roles: Roles,
    state: State,
    reader: Loader,
    asked: bool | str | Sequence[str],
) -> Exploration:
    """Search the rows that `state` has tallied in these `roles`, in all other columns or some."""
    if source is None:
        raise InputError(
            f"{option('explore')} searches a table's other columns. Pass it as {option('data')}."
        )
    names, left_out = _names(source, roles, asked)
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"There are {len(names):,} columns to search, and the limit is {MOST_COLUMNS:,}. "
            f"Leave some out of the data, or in Python list some, as in explore={names[:2]}."
        )
    layout, rows, axes = state.columns, state.whole.rows, list[Axis]()
    readable = _readable(source, names)
    roles = replace(roles, given=_without_by(roles.given) | readable)
    checked = partial(_pieces, roles, state.options, layout)
    keep = not source.distributed and rows * len(roles.given) <= _KEPT
    pieces = _Passes[_Piece](
        lambda work, merge: reader(roles, partial(_composed, checked, work), merge), keep
    )
    profiles = pieces(partial(_survey, state.options), _all_seen) if readable else {}
    for name, seen in profiles.items():
        # With decisions alone the truth is a stratum, so a column that tells it does no harm.
        leaks = seen.of_errors or (seen.of_truth and state.whole.ranks is not None)
        axes += () if leaks and asked is True else seen.axes(name, rows)
    axes = [axis for axis in axes if axis.values]
    spots = weak_spots(
        TASKS[state.options.task], *evaluated(state), axes, pieces.each(partial(_binned, axes))
    )
    searched = {axis.cut.column for axis in axes}
    left_out += [name for name in names if name not in searched]
    return Exploration(spots, [_searched(len(searched), len(spots), left_out)])
