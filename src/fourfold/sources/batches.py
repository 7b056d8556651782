"""From a reader's parts to the large, typed batches that the evaluator takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from fourfold.columns.arrow import from_arrow
from fourfold.columns.classes import coded
from fourfold.columns.coded import join
from fourfold.columns.containers import Values, read
from fourfold.errors import InputError, InputTypeError, quoted
from fourfold.sources import arrow_types, strings
from fourfold.sources.column_types import Cast, ParsedText, TextEvidence, Typed, TypeInference
from fourfold.sources.guesses import Guess, settled
from fourfold.sources.readers import Reader, Untyped, batch_rows, read_parts
from fourfold.sources.source import (
    SAMPLE_ROWS,
    Batch,
    Merge,
    Part,
    Wanted,
    Where,
    Work,
    chained,
    end_to_end,
)
from fourfold.sources.totals import without_totals

R = TypeVar("R")
T = TypeVar("T")


class _ParsedColumn(NamedTuple):
    """One column of a part, made ready on the reading threads for whatever is decided."""

    values: ParsedText | pa.Array | None
    """One for each row. None if some row has several."""
    lists: pa.Array | None = None


@dataclass(frozen=True)
class _TypeEvidence:
    """What the wanted columns hold in some rows."""

    text: Mapping[str, TextEvidence] = field(default_factory=dict)
    several: frozenset[str] = frozenset()
    none: frozenset[str] = frozenset()
    """The columns with a list of more than one item, and those with an empty list."""
    worded: frozenset[str] = frozenset()
    """The ids that are not all whole numbers."""

    def __or__(self, later: _TypeEvidence) -> _TypeEvidence:
        both = {n: self.text[n] | evidence for n, evidence in later.text.items() if n in self.text}
        text = {**self.text, **later.text, **both}
        return _TypeEvidence(
            text, self.several | later.several, self.none | later.none, self.worded | later.worded
        )


class _TypePlan(NamedTuple):
    conversions: Mapping[str, Cast]
    lists: frozenset[str]
    """The columns whose lists stay lists. In the others, a list of one answer is that answer."""
    worded: frozenset[str]


_ParsedPart: TypeAlias = Part[_ParsedColumn]


class _TypedWork(Guess[_ParsedPart, _TypeEvidence, _TypePlan, R], Generic[R]):
    """The caller's work, on columns typed as the rows so far suggest."""

    def __init__(
        self, reader: Reader, wanted: Wanted, work: Work[R], merge: Merge[R], whole: bool = False
    ) -> None:
        self._whole = whole
        self._reader, self._wanted, self._work, self._merge = reader, wanted, work, merge
        self._types = {name: reader.type_of(name) for name in wanted.names}
        self._untyped = {name for name, kind in self._types.items() if isinstance(kind, Untyped)}
        # Labels are typed together, so one column of untyped text takes the others with it.
        self._loose = (
            self._untyped | {*wanted.labels} if self._untyped & {*wanted.labels} else self._untyped
        )

    def parse(self, part: Part[pa.Array]) -> _ParsedPart:
        return part.holding(
            {n: self._parse_column(c, n, part.where) for n, c in part.columns.items()}
        )

    def _parse_column(self, column: pa.Array, name: str, where: Where) -> _ParsedColumn:
        wanted, lists = self._wanted, None
        if pa.types.is_nested(column.type):
            self._refuse_records(column.type, name)
            lists, column = (
                column,
                None if name in wanted.numbers else arrow_types.sole_items(column),
            )
            if column is None:
                return _ParsedColumn(None, lists)
        text = strings.is_text(column.type)
        if name in wanted.ids:
            return _ParsedColumn(_ids(column, name in self._untyped), lists)
        if name in wanted.numbers and text and _holds_vectors(column):
            return _ParsedColumn(arrow_types.parsed_vectors(strings.as_text(column), name, where))
        # Stored text may still be scores, or dates unless its categories have an order.
        ordered = strings.is_coded(column) and column.type.ordered
        stands_for_more = name in wanted.numbers or (name in wanted.keys and not ordered)
        if name in self._loose or (text and stands_for_more):
            return _ParsedColumn(ParsedText(column, name, self._types[name], wanted, where), lists)
        return _ParsedColumn(_floats(column, name) if name in wanted.numbers else column, lists)

    def _refuse_records(self, kind: pa.DataType, name: str) -> None:
        if name in self._untyped:
            raise InputError(
                f"{quoted(name)} holds lists in some files and single values in others. "
                "Save it one way in all of them."
            )
        while arrow_types.is_list_type(kind):
            kind = kind.value_type
        if pa.types.is_nested(kind):
            inner = (n for n in self._reader.columns if n.startswith((f"{name}.", f"{name}[")))
            raise InputTypeError(
                f"{quoted(name)} holds records. Name one of their keys, as in "
                f"{quoted(next(inner, f'{name}.key'))}."
            )

    def blank(self) -> _TypeEvidence:
        return _TypeEvidence()

    def look(self, seen: _TypeEvidence, batch: _ParsedPart) -> _TypeEvidence:
        columns = batch.columns.items()
        lists = {name: column.lists for name, column in columns if column.lists is not None}
        return seen | _TypeEvidence(
            {name: c.values.evidence for name, c in columns if isinstance(c.values, ParsedText)},
            frozenset(name for name, column in columns if column.values is None),
            frozenset(name for name, c in lists.items() if (arrow_types.lengths(c) == 0).any()),
            frozenset(n for n in self._wanted.ids if _is_text(batch.columns[n].values)),
        )

    def decide(self, seen: _TypeEvidence) -> _TypePlan:
        labels, lists = frozenset(self._wanted.labels), seen.several
        all_lists = all(arrow_types.is_list_type(self._types[name]) for name in labels)
        if all_lists and labels & (seen.several | seen.none):  # They are tags.
            lists |= labels
        text = {name: evidence for name, evidence in seen.text.items() if name not in lists}
        return _TypePlan(
            TypeInference(text, self._types, self._wanted).conversions(), lists, seen.worded
        )

    def work(self, plan: _TypePlan, batches: Iterable[_ParsedPart]) -> R:
        typed = (self.convert(plan, part) for part in batches)
        return self._work(_gathered(without_totals(typed, self._wanted), self._whole))

    def merge(self, results: Sequence[R]) -> R:
        return self._merge(results)

    def convert(self, plan: _TypePlan, part: _ParsedPart) -> Part[Typed]:
        columns: dict[str, Typed] = {}
        for name, (values, lists) in part.columns.items():
            if values is None or (name in plan.lists and lists is not None):
                columns[name] = lists
            elif isinstance(values, ParsedText):
                columns[name] = plan.conversions[name].apply(values)
            elif name in self._wanted.ids:
                as_text = name in plan.worded and not _is_text(values)
                columns[name] = strings.cast(values, pa.string()) if as_text else values
            else:
                columns[name] = values if _stays_in_arrow(values.type) else from_arrow(values, name)
        return part.holding(columns)


def _ids(column: pa.Array, untyped: bool) -> pa.Array:
    """Whole numbers as such, since they are the quickest to compare, and no dictionary."""
    if strings.is_coded(column):
        return _ids(column.dictionary, untyped).take(column.indices)
    if not untyped or pa.types.is_integer(column.type):
        return column
    if (whole := strings.as_whole(strings.as_text(column))) is not None:
        return whole
    text = strings.as_ids(column)
    return text if (whole := strings.as_whole(text)) is None else whole


def _is_text(column: ParsedText | pa.Array | None) -> bool:
    return isinstance(column, pa.Array) and strings.is_text(column.type)


def _stays_in_arrow(kind: pa.DataType) -> bool:
    """Lists and times are many times slower to handle as Python's values."""
    return bool(pa.types.is_nested(kind) or pa.types.is_temporal(kind))


def _holds_vectors(text: pa.Array) -> bool:
    cells = text.dictionary if strings.is_coded(text) else text
    return strings.first_cell(strings.as_text(cells)).startswith("[")


def _floats(column: pa.Array, name: str) -> pa.Array:
    # A float32 stays one: widened, its 0.7 would fall short of a threshold of 0.7.
    if pa.types.is_floating(column.type):
        return column
    try:
        return strings.cast(column, pa.float64())
    except pa.ArrowException:
        raise InputTypeError(
            f"{quoted(name)} holds values of type {column.type}, where numbers belong. "
            "Name another column, or convert this one."
        ) from None


def _gathered(parts: Iterable[Part[Typed]], whole: bool) -> Iterator[Batch]:
    """Parts are the size that suits a format, and batches the size that suits a tally."""
    for _, alike in groupby(parts, lambda part: whole or list(map(type, part.columns.values()))):
        waiting, rows = list[Part[Typed]](), 0
        for part in alike:
            waiting.append(part)
            rows += part.rows
            if not whole and rows >= batch_rows(len(part.columns)) // 2:
                batch, waiting, rows = _batch(waiting), [], 0
                yield batch
        if waiting:
            yield _batch(waiting)


def _batch(parts: Sequence[Part[Typed]]) -> Batch:
    columns: dict[str, Values] = {}
    for name in parts[0].columns:
        pieces: list[pa.Array] = [part.columns[name] for part in parts]
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            columns[name] = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
        elif all(isinstance(piece, pa.Array) for piece in pieces):
            columns[name] = strings.concatenate(pieces)
        else:  # Whole numbers are coded only in the parts where some are missing.
            columns[name] = join([coded(read(piece, name)) for piece in pieces])
    files = groupby((part for part in parts if part.file), lambda part: part.file)
    sizes = [(file, sum(part.rows for part in group)) for file, group in files]
    return Batch(columns, chained(parts), sizes)


class TypedSource:
    """Reads text as the first rows suggest, which for most files is also right for the rest."""

    distributed = False

    def __init__(self, reader: Reader, whole: bool = False) -> None:
        self._whole = whole
        self.reader, self.columns, self.paths = reader, reader.columns, reader.paths
        self._corrected: dict[Wanted, _TypePlan] = {}

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        guess = _TypedWork(self.reader, wanted, work, merge, self._whole)

        def read(
            plan: _TypePlan | None, work: Callable[[Iterable[_ParsedPart]], T], _: Merge[T]
        ) -> T:
            if plan is not None:
                self._corrected[wanted] = plan
            with closing(read_parts(self.reader, wanted.names, guess.parse)) as parts:
                return work(parts)

        if known := self._corrected.get(wanted):
            return read(known, partial(guess.work, known), merge)
        return settled(guess, read)[1]

    def grouped(self, keys: Sequence[str]) -> Self:
        return type(self)(self.reader, whole=True)

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        kinds = {name: self.reader.type_of(name) for name in names}
        flat = [n for n, t in kinds.items() if isinstance(t, Untyped) or not pa.types.is_nested(t)]
        return typed_at_once(self.reader, Wanted(keys=tuple(flat)), SAMPLE_ROWS) if flat else {}


def typed_at_once(reader: Reader, wanted: Wanted, most: int | None = None) -> dict[str, Values]:
    """Columns that fit in memory, or their first rows, in one piece each."""
    guess = _TypedWork[list[Batch]](reader, wanted, list, end_to_end)

    def parse(part: Part[pa.Array]) -> _ParsedPart:
        heads = {name: column[:most] for name, column in part.columns.items()}
        return guess.parse(replace(part, columns=heads, rows=min(part.rows, most or part.rows)))

    seen, parts = guess.blank(), list[_ParsedPart]()
    with closing(read_parts(reader, wanted.names, parse)) as stream:
        for part in stream:
            seen = guess.look(seen, part)
            parts.append(part)
            if most and sum(part.rows for part in parts) >= most:
                break
    plan = guess.decide(seen)
    return dict(_batch([guess.convert(plan, part) for part in parts]).columns) if parts else {}
