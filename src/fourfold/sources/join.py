"""Tables matched row for row by id, and the runs that are stacked in one table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fourfold.errors import InputError, listed, quoted
from fourfold.kernels.arrays import Array
from fourfold.sources import strings
from fourfold.sources.names import Address, find_column, locate, no_column, spelled
from fourfold.sources.numerals import read_numerals
from fourfold.sources.readers import ColumnType, Fetch, Reader, Untyped, batch_rows, read_parts
from fourfold.sources.source import Part, UnpairedError, chained


class JoinSide(NamedTuple):
    reader: Reader
    name: str
    """What messages call it."""
    columns: Mapping[str, str]
    """For each name in the join, the reader's own."""


class JoinReader(Reader):
    """Joined before any text is typed, so that truth and predictions are typed together.

    Rows come in the first side's order. All sides that have the column `agreed` must agree on it.
    """

    def __init__(self, sides: Sequence[JoinSide], on: str, agreed: str | None = None) -> None:
        self._sides, self.name = sides, sides[0].name
        self.paths = list(dict.fromkeys(path for side in sides for path in side.reader.paths))
        self._ids = [column_of(side.reader, on, side.name) for side in sides]
        self._agreed = [agreed and find_column(side.reader.columns, agreed) for side in sides]
        self._homes = {
            name: Address((index, own))
            for index, side in enumerate(sides)
            for name, own in side.columns.items()
        }
        self.columns = list(self._homes)

    def _home(self, name: str) -> tuple[int, str]:
        (index, own), steps = locate(self._homes, name, self.name)
        return index, own + spelled(steps)

    def type_of(self, name: str) -> ColumnType:
        index, own = self._home(name)
        return self._sides[index].reader.type_of(own)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        # Not a generator: the sides are read, with their progress bars, on the caller's thread.
        homes = {name: self._home(name) for name in names}
        parts, orders = self.matched(list(homes.values()))
        step, total = batch_rows(len(names)), parts[0].rows

        def read(start: int) -> Part[pa.Array]:
            rows = [order[start : start + step] for order in orders]
            columns = {
                name: strings.take(parts[index].columns[own], rows[index])
                if index
                else parts[0].columns[own][start : start + step]
                for name, (index, own) in homes.items()
            }

            def where(row: int) -> str:
                first, *others = (p.where(int(r[row])) for p, r in zip(parts, rows, strict=True))
                return f"{first} (with {'; '.join(others)})" if others else first

            def words(low: int, high: int) -> list[list[object]]:
                return [parts[0].columns[self._ids[0]][start + low : start + high].to_pylist()]

            return Part(columns, len(rows[0]), where, words, (start + len(rows[0])) / total)

        return (partial(read, start) for start in range(0, total, step))

    def matched(
        self, wanted: Sequence[tuple[int, str]] = ()
    ) -> tuple[list[Part[pa.Array]], list[Array]]:
        """Each side's columns, and its row for each row of the first side."""
        parts = []
        for index, side in enumerate(self._sides):
            own = [name for home, name in wanted if home == index]
            # In one pass, as a query need not give its rows in the same order twice.
            parts.append(
                held(side.reader, [self._ids[index], *filter(None, [self._agreed[index]]), *own])
            )
        if not any(part.rows for part in parts):
            raise InputError(f"There are no rows in {self.name}. It needs one for each case.")
        orders = self._orders(parts)
        self._check_agreement(parts, orders)
        return parts, orders

    def _orders(self, parts: Sequence[Part[pa.Array]]) -> list[Array]:
        names = [side.name for side in self._sides]
        ids = list(map(present_ids, parts, self._ids, names))
        keys = list(map(strings.as_whole, ids))  # numbers are matched far sooner than text
        if any(own is None for own in keys):
            keys = [own.cast(pa.large_string()) for own in ids]
        encoded = pa.concat_arrays(keys).dictionary_encode()
        ends = np.cumsum([part.rows for part in parts])
        codes = np.split(strings.values(encoded.indices), ends[:-1])
        counts = [np.bincount(own, minlength=len(encoded.dictionary)) for own in codes]

        faults = []
        for index, count in enumerate(counts):
            others = range(1, len(parts)) if index == 0 else [0]
            missing = [((count > 0) & (counts[o] == 0), f"missing from {names[o]}") for o in others]
            for wrong, fault in [(count > 1, "repeated"), *missing]:
                if total := int(wrong.sum()):
                    shown = strings.take(encoded.dictionary, np.flatnonzero(wrong)[:5]).to_pylist()
                    first = parts[index].where(int(wrong[codes[index]].argmax()))
                    faults.append(
                        f"{total:,} of the {np.count_nonzero(count):,} ids in {names[index]} "
                        f"{'is' if total == 1 else 'are'} {fault}: {listed(list(map(str, shown)))}"
                        f"{', ...' * (total > 5)} (first: {first})."
                    )
        if faults:
            raise UnpairedError(
                f"The rows do not match on {quoted(self._ids[0])}. {' '.join(faults[:6])} "
                "Give each id exactly once on every side."
            )
        # Ids are numbered as they first appear, so the first side's are its rows.
        orders = [np.empty(len(own), np.intp) for own in codes]
        for order, own in zip(orders, codes, strict=True):
            order[own] = np.arange(len(own))
        return orders

    def _check_agreement(self, parts: Sequence[Part[pa.Array]], orders: Sequence[Array]) -> None:
        truths = [
            (name, strings.take(part.columns[name], order), part, order)
            for name, part, order in zip(self._agreed, parts, orders, strict=True)
            if name
        ]
        for other in truths[1:]:
            if len(rows := _differing(truths[0][1], other[1])):
                row = int(rows[0])
                ours, theirs = (
                    f"{quoted(values[row].as_py())} ({part.where(int(order[row]))})"
                    for _, values, part, order in (truths[0], other)
                )
                case = parts[0].columns[self._ids[0]][row].as_py()
                raise UnpairedError(
                    f"The runs disagree on the truth {quoted(other[0])} for {len(rows):,} of the "
                    f"{len(other[1]):,} ids: for {quoted(case)} it is {ours} and {theirs}. "
                    "Correct the one that is wrong; runs on different cases cannot be paired."
                )


def _differing(ours: pa.Array, theirs: pa.Array) -> Array:
    """The rows whose values are neither the same text, the same number, nor both missing."""
    if pa.types.is_nested(ours.type) or pa.types.is_nested(theirs.type):
        pairs = zip(ours.to_pylist(), theirs.to_pylist(), strict=True)
        return np.flatnonzero([a != b and _tags(a) != _tags(b) for a, b in pairs])
    texts = [strings.trim(strings.as_text(column)) for column in (ours, theirs)]
    rows = np.flatnonzero(~strings.values(pc.equal(*texts)))
    if not len(rows):
        return rows
    left, right = (read_numerals(strings.take(text, rows)) for text in texts)
    same = left.missing & right.missing
    for a in left.distinct():
        for b in right.distinct():
            # One run may have kept its fractions as float32.
            same |= (a == b) | (np.isclose(a, b, rtol=1e-6, atol=0) & (a != np.floor(a)))
    return rows[~same]


def _tags(value: object) -> list[object]:
    """Tags have no order, but the numbers of a vector do."""
    items = value if isinstance(value, list) else [value]
    return sorted(items, key=str) if all(isinstance(item, str) for item in items) else items


class Stack:
    """A table in which one column says which run each row is from."""

    def __init__(self, reader: Reader, model: str) -> None:
        self.reader, self.model = reader, column_of(reader, model, reader.name)
        self._read(())

    def _read(self, names: Sequence[str]) -> None:
        self._held = held(self.reader, [self.model, *names])
        runs = present_ids(self._held, self.model, self.reader.name).dictionary_encode()
        codes = strings.values(runs.indices).astype(np.intp)
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        self.runs: dict[str, Array] = dict(zip(runs.dictionary.to_pylist(), rows, strict=False))

    def rows_of(self, run: str, names: Sequence[str]) -> Part[pa.Array]:
        """The table is held whole, so that many runs take no more reading than one."""
        if not self._held.columns.keys() >= set(names):
            self._read([*self._held.columns, *names])
        whole, rows = self._held, self.runs.get(run, np.empty(0, int))
        columns = {name: strings.take(whole.columns[name], rows) for name in names}
        return Part(columns, len(rows), lambda row: whole.where(int(rows[row])))


class RunReader(Reader):
    """One run of a stack."""

    def __init__(self, stack: Stack, run: str) -> None:
        self._stack, self._run = stack, run
        self.name, self.paths = f"the run {quoted(run)}", stack.reader.paths
        self.columns = [name for name in stack.reader.columns if name != stack.model]

    def type_of(self, name: str) -> ColumnType:
        return self._stack.reader.type_of(name)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        part = self._stack.rows_of(self._run, names)
        return iter([lambda: part])


def column_of(reader: Reader, name: str, owner: str) -> str:
    if (found := find_column(reader.columns, name)) is None:
        raise no_column(name, reader.columns, owner)
    return found


def held(reader: Reader, names: Sequence[str]) -> Part[pa.Array]:
    """All the rows of some columns."""
    kinds = {name: reader.type_of(name) for name in names}

    def takeable(column: pa.Array, kind: ColumnType) -> pa.Array:
        if isinstance(kind, Untyped) and not pa.types.is_nested(column.type):
            column = strings.as_text(column)
        # Plain strings end at 2 GB.
        return column.cast(pa.large_string()) if column.type == pa.string() else column

    def finish(part: Part[pa.Array]) -> Part[pa.Array]:
        columns = {name: takeable(part.columns[name], kind) for name, kind in kinds.items()}
        return Part(columns, part.rows, part.where, done=part.done)

    parts = list(read_parts(reader, list(kinds), finish))
    pieces = {n: [part.columns[n] for part in parts] or [strings.from_strings(())] for n in kinds}
    columns = {name: strings.concatenate(own) for name, own in pieces.items()}
    return Part(columns, sum(part.rows for part in parts), chained(parts))


def present_ids(part: Part[pa.Array], name: str, owner: str) -> pa.Array:
    if pa.types.is_nested(part.columns[name].type):
        raise InputError(f"{quoted(name)} in {owner} holds lists or records. Name a plain column.")
    ids = strings.as_ids(part.columns[name])
    if ids.null_count:
        first = int(strings.values(ids.is_null()).argmax())
        raise UnpairedError(
            f"{quoted(name)} is missing in {ids.null_count:,} of the {len(ids):,} rows of "
            f"{owner} (first: {part.where(first)}). Give it a value in every row."
        )
    return ids
