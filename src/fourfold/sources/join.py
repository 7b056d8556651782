"""Tables matched row for row by id, and the runs that are stacked in one table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fourfold.errors import InputError, listed, quoted
from fourfold.kernels.arrays import Array
from fourfold.sources import strings
from fourfold.sources.literals import read_numerals, read_times
from fourfold.sources.names import Address, column_of, find_column, locate, spelled
from fourfold.sources.readers import ColumnType, Fetch, Reader, Untyped, batch_rows, read_parts
from fourfold.sources.source import Part, UnpairedError, chained


def _read_whole(reader: Reader, names: Sequence[str]) -> Part[pa.Array]:
    """All the rows of some columns, in one piece."""
    kinds = {name: reader.type_of(name) for name in names}

    def takeable(column: pa.Array, kind: ColumnType) -> pa.Array:
        if isinstance(kind, Untyped) and not pa.types.is_nested(column.type):
            column = strings.as_text(column)
        # Plain strings end at 2 GB.
        return column.cast(pa.large_string()) if column.type == pa.string() else column

    def finish(part: Part[pa.Array]) -> Part[pa.Array]:
        columns = {name: takeable(part.columns[name], kind) for name, kind in kinds.items()}
        return Part(columns, part.rows, part.where, done=part.done)

    pieces = list(read_parts(reader, list(kinds), finish))
    empty = [strings.from_strings(())]
    columns = {n: strings.concatenate([p.columns[n] for p in pieces] or empty) for n in kinds}
    return Part(columns, sum(piece.rows for piece in pieces), chained(pieces))


class Table:
    """The columns of a reader that have been asked for, kept in memory."""

    def __init__(self, reader: Reader, name: str, likely: Callable[[str], bool] | None) -> None:
        self.reader, self.name, self._part = reader, name, Part[pa.Array]({}, 0, str)
        # Most of the time goes into parsing, so a file's likely columns come with the first.
        self._likely = list(filter(likely, reader.columns)) if likely and reader.paths else []

    def read(self, names: Sequence[str]) -> Part[pa.Array]:
        """At least these columns. All are read anew, as a query's rows may change their order."""
        if self._likely:
            likely, self._likely = self._likely, []
            with suppress(InputError):  # A column that is never asked for may hold anything.
                self.read([*names, *likely])
        if not self._part.columns.keys() >= set(names):
            self._part = _read_whole(self.reader, [*self._part.columns, *names])
        return self._part

    def head(self, name: str) -> pa.Array:
        """The first rows of a column."""
        self.reader.type_of(name := column_of(self.reader.columns, name, self.name))
        fetch = next(self.reader.fetches([name]), None)
        return fetch().columns[name][:64] if fetch else pa.nulls(0)


def id_text(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row's id in one spelling, whatever types hold it. Null where a part is missing."""
    texts = list(map(_spelled_id, columns))
    if len(texts) == 1:
        return texts[0]
    for at, text in enumerate(texts):
        if b"," in strings.joined(text):  # or ("a, b", "c") would be ("a", "b, c")
            texts[at] = strings.replace(text, ",", ",,", regex=False)
    return pc.binary_join_element_wise(*texts, strings.from_strings([", "])[0])


def _spelled_id(column: pa.Array) -> pa.Array:
    if strings.is_coded(column):
        return _spelled_id(column.dictionary).take(column.indices)
    if pa.types.is_floating(column.type):
        column = strings.only(column, ~np.isnan(strings.values(column)))
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        with suppress(pa.ArrowException):
            column = column.cast(pa.int64())
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("ns"))
    timed = pa.types.is_timestamp(column.type) or pa.types.is_time(column.type)
    if pa.types.is_timestamp(column.type):  # in UTC
        column = column.cast(pa.timestamp(column.type.unit))
    text = strings.as_ids(column)
    if strings.is_text(column.type) and len(times := read_times(strings.as_text(text))) == 1:
        timed = True
        if not re.search(rb"\.\d{7}", strings.joined(text)):  # Nanoseconds would be cut.
            return _spelled_id(*times.values())
    if timed:
        return strings.replace(text, r"(?: 00:00:00(?:\.0+)?|\.0+|(\.\d*[1-9])0+)$", r"\1")
    return strings.replace(text, r"^(-?\d+)\.0$", r"\1") if b".0" in strings.joined(text) else text


def _flat(part: Part[pa.Array], names: Sequence[str], owner: str) -> list[pa.Array]:
    """The columns, which must hold one plain value in each row."""
    for name in names:
        if pa.types.is_nested(part.columns[name].type):
            raise InputError(f"{quoted(name)} in {owner} holds lists or records. Name a plain one.")
    return [part.columns[name] for name in names]


def _refuse_gaps(missing: Array, part: Part[pa.Array], names: Sequence[str], owner: str) -> None:
    if missing.any():
        raise UnpairedError(
            f"{listed(names)} is missing in {missing.sum():,} of the {part.rows:,} rows of "
            f"{owner} (first: {part.where(int(missing.argmax()))}). Give it a value in every row."
        )


class Match:
    """The ids of several tables, numbered alike. With no `on`, a row's position is its id.

    Tables must agree on the `truth`. Rows that share an id are lined up by the truth, then by the
    `shared` columns, which are read from one table for all, and then by those in `order`.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        on: Sequence[str],
        truth: Sequence[str] = (),
        shared: Sequence[str] = (),
        order: Sequence[str] = (),
    ) -> None:
        self.tables, self.on = tables, on
        self._truth, self._shared, self._order = truth, shared, order
        self._spellings = [
            {n: column for n in (*truth, *shared, *order) if (column := find_column(columns, n))}
            | {name: column_of(columns, name, table.name) for name in on}
            for table, columns in ((table, table.reader.columns) for table in tables)
        ]
        self.parts = [
            table.read(list(names.values()))
            for table, names in zip(tables, self._spellings, strict=True)
        ]
        if not any(part.rows for part in self.parts):
            raise InputError(f"There are no rows in {tables[0].name}. It needs one for each case.")
        self._codes, self._ids = self._encode() if on else self._positions()
        # Missing ids have the last code, which is not counted.
        self._counts = [np.bincount(c, minlength=len(self._ids) + 1)[:-1] for c in self._codes]
        self.size = len(self._ids)
        self.repeats = any(counts.max(initial=0) > 1 for counts in self._counts)

    def _positions(self) -> tuple[list[Array], pa.Array]:
        codes = [np.arange(part.rows) for part in self.parts]
        return codes, strings.integers(max(codes, key=len))

    def _encode(self) -> tuple[list[Array], pa.Array]:
        keys = self._columns(self.on[0])
        if len(self.on) > 1 or any(key.type != pa.int64() for key in keys.values()):
            sides = zip(self.parts, self._spellings, self.tables, strict=True)
            texts = [
                id_text(_flat(p, [names[n] for n in self.on], t.name)) for p, names, t in sides
            ]
            keys = dict(enumerate(map(strings.as_whole, texts)))  # Numbers match far sooner.
            if any(key is None for key in keys.values()):
                keys = {side: text.cast(pa.large_string()) for side, text in enumerate(texts)}
        encoded = pa.concat_arrays(list(keys.values())).dictionary_encode()
        gap = strings.integers(np.array([len(encoded.dictionary)]))[0]
        codes = strings.values(pc.coalesce(encoded.indices, gap))
        return np.split(codes, np.cumsum([p.rows for p in self.parts])[:-1]), encoded.dictionary

    def _columns(self, name: str) -> dict[int, pa.Array]:
        """A column of each table that has it, by the table's position."""
        sides = enumerate(zip(self.parts, self._spellings, strict=True))
        return {side: part.columns[names[name]] for side, (part, names) in sides if name in names}

    def after_reading(self, names: Sequence[Sequence[str]]) -> Match:
        """With more columns of each table. Ids are matched again only if their order changed."""
        parts = [table.read(more) for table, more in zip(self.tables, names, strict=True)]
        for old, new, spellings in zip(self.parts, parts, self._spellings, strict=True):
            if old is not new and not all(
                old.columns[name].equals(new.columns[name]) for name in spellings.values()
            ):
                return Match(self.tables, self.on, self._truth, self._shared, self._order)
        self.parts = parts
        return self

    @property
    def overlap(self) -> float:
        """The most ids that a table has in common with the first, as a share of the smaller's."""
        first, *others = (counts > 0 for counts in self._counts)
        shares = ((first & ids).sum() / max(min(first.sum(), ids.sum()), 1) for ids in others)
        return float(max(shares))

    def agrees_beyond_chance(self) -> bool:
        """Whether the truth and `shared` agree on common ids with a kappa of 0.5 or more."""
        for name in (*self._truth, *self._shared):
            sides = list((columns := self._columns(name)).keys())
            for side in sides[1:]:
                codes = self._codes[sides[0]], self._codes[side]
                _, ours, theirs = np.intersect1d(*codes, return_indices=True)
                first = strings.take(columns[sides[0]], ours)
                observed, expected = (
                    len(differing(first, strings.take(columns[side], rows)))
                    for rows in (theirs, np.random.default_rng(0).permutation(theirs))
                )
                if 2 * observed > expected:
                    return False
        return True

    def check_ids(self, repeats: bool, remedy: str) -> None:
        """Refuse an id that is missing, that some table lacks, or that `repeats` does not allow."""
        names, counts, faults = [table.name for table in self.tables], self._counts, []
        for side, (codes, part) in enumerate(zip(self._codes, self.parts, strict=True)):
            _refuse_gaps(codes == self.size, part, self.on, names[side])
            masks = {} if repeats else {"repeated": counts[side] > 1}
            for other in [0] if side else range(1, len(names)):
                masks[f"missing from {names[other]}"] = (counts[side] > 0) & (counts[other] == 0)
            for fault, wrong in masks.items():
                if total := int(wrong.sum()):
                    shown = strings.take(self._ids, np.flatnonzero(wrong)[:5]).to_pylist()
                    first = part.where(int(wrong[codes].argmax()))
                    faults.append(
                        f"{total:,} of the {np.count_nonzero(counts[side]):,} ids in {names[side]} "
                        f"{'is' if total == 1 else 'are'} {fault}: {listed(map(str, shown))}"
                        f"{', ...' * (total > 5)} (first: {first})."
                    )
        if faults:
            raise UnpairedError(
                f"The rows do not match on {listed(self.on)}. {' '.join(faults[:6])} {remedy}"
            )

    def _sorted(self, names: Sequence[str]) -> list[tuple[Array, Array]]:
        """Each table's rows by id and then by these columns, and the keys that they sort by."""
        columns = [c for c in map(self._columns, names) if len(c) == len(self.parts)]
        keys = [
            np.array([codes, *(key for column in columns for key in _sort_keys(column[side]))])
            for side, codes in enumerate(self._codes)
        ]
        return [(np.lexsort(key[::-1]), key) for key in keys]

    @cached_property
    def orders(self) -> list[Array] | None:
        """Each table's row for each row of the first. None unless ids come equally often."""
        if any(not np.array_equal(counts, self._counts[0]) for counts in self._counts):
            return None
        if self.repeats:
            ranked = [row for row, _ in self._sorted((*self._truth, *self._shared, *self._order))]
            return [rows[_inverse(ranked[0])] for rows in ranked]
        return list(map(_inverse, self._codes))  # Ids are numbered as the first table has them.

    def rows_line_up(self) -> bool:
        """Whether there are `orders`, under which the `shared` columns agree."""
        return self.orders is not None and not self._disagreement(self._shared, self.orders)

    def check_truths(self, remedy: str) -> None:
        """Refuse truths that disagree; if ids come unequally often, their distinct truths."""
        orders = self.orders
        if orders is None:
            orders = [
                rows[np.diff(keys[:, rows], prepend=-1).any(0)]
                for rows, keys in self._sorted(self._truth)
            ]
            if len(set(map(len, orders))) > 1:
                raise UnpairedError(
                    f"For some of the ids in {listed(self.on)}, one run has values of the truth "
                    f"{listed(self._truth)} that another lacks. {remedy}"
                )
        if problem := self._disagreement(self._truth, orders):
            raise UnpairedError(f"The runs disagree on the truth {problem}. {remedy}")

    def _disagreement(self, names: Sequence[str], orders: Sequence[Array]) -> str | None:
        for name in names:
            columns = {s: strings.take(c, orders[s]) for s, c in self._columns(name).items()}
            for side in list(columns)[1:]:
                if len(rows := differing(columns[min(columns)], columns[side])):
                    row = int(rows[0])
                    ours, theirs = (
                        f"{quoted(columns[s][row].as_py())} "
                        f"({self.parts[s].where(int(orders[s][row]))})"
                        for s in (min(columns), side)
                    )
                    case = self._ids[int(self._codes[0][orders[0][row]])].as_py()
                    return (
                        f"{quoted(name)} for {len(rows):,} of the {len(columns[side]):,} "
                        f"{'rows' if self.repeats else 'ids'}: for {quoted(case)} it is {ours} "
                        f"and {theirs}"
                    )
        return None

    def truth_codes(self) -> Array:
        """A number for each of the first table's first rows, equal where their truths are."""
        keys = [key for n in self._truth for key in _sort_keys(self._columns(n)[0][:10_000])]
        return np.unique(keys, axis=1, return_inverse=True)[1].reshape(-1)


def _inverse(permutation: Array) -> Array:
    inverse = np.empty(len(permutation), np.intp)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _numbers(column: pa.Array) -> Array | None:
    """A matrix with a row for each of a column of numbers, or of arrays of one shape."""
    flat = column
    while pa.types.is_fixed_size_list(flat.type) and not flat.null_count:
        flat = flat.flatten()
    numeric = pa.types.is_floating(flat.type) or pa.types.is_integer(flat.type)
    plain = (numeric or pa.types.is_boolean(flat.type)) and len(flat) and not flat.null_count
    return strings.values(flat).reshape(len(column), -1) if plain else None


def _sort_keys(column: pa.Array) -> list[Array]:
    """Keys under which two spellings of the same values sort alike."""
    if pa.types.is_nested(column.type):
        if (matrix := _numbers(column)) is not None:
            return [np.nan_to_num(matrix @ np.random.default_rng(0).random(matrix.shape[1]))]
        column = strings.from_strings(str(_tags(value)) for value in column.to_pylist())
    coded = strings.trim(strings.as_text(column)).dictionary_encode()
    numerals, codes = read_numerals(coded.dictionary), strings.values(coded.indices)
    numbers = numerals.either()
    words = np.isnan(numbers) & ~numerals.missing
    ranks = strings.values(pc.rank(coded.dictionary, sort_keys="ascending"))
    return [(ranks * words)[codes], np.nan_to_num(numbers, nan=-1e308)[codes]]


def _same(ours: Array, theirs: Array) -> Array:
    """One run may have kept its fractions as float32."""
    same: Array = ours == theirs
    if ours.dtype.kind == theirs.dtype.kind == "f":
        same |= np.isclose(ours, theirs, rtol=1e-6, atol=0) & (ours != np.floor(ours))
    return same


def differing(ours: pa.Array, theirs: pa.Array) -> Array:
    """The rows whose values are neither the same text, the same number, nor both missing."""
    if ours.equals(theirs):
        return np.empty(0, int)
    a, b = _numbers(ours), _numbers(theirs)
    if a is not None and b is not None:
        if a.shape != b.shape:
            return np.arange(len(a))
        return np.flatnonzero(~(_same(a, b) | ((a != a) & (b != b))).all(1))
    if pa.types.is_nested(ours.type) or pa.types.is_nested(theirs.type):
        pairs = zip(ours.to_pylist(), theirs.to_pylist(), strict=True)
        return np.flatnonzero([a != b and _tags(a) != _tags(b) for a, b in pairs])
    texts = [strings.trim(strings.as_text(column)) for column in (ours, theirs)]
    if not len(rows := np.flatnonzero(~strings.values(pc.equal(*texts)))):
        return rows
    left, right = (read_numerals(strings.take(text, rows)) for text in texts)
    same = [_same(a, b) for a in left.distinct() for b in right.distinct()]
    return np.extract(~np.any([left.missing & right.missing, *same], axis=0), rows)


def _tags(value: object) -> list[object]:
    """Tags have no order, but the numbers of a vector do."""
    items = value if isinstance(value, list) else [value]
    return sorted(items, key=str) if all(isinstance(item, str) for item in items) else items


class JoinReader(Reader):
    """Joined before any text is typed, so that truth and predictions are typed together.

    `homes` gives each column's table and its name there. Rows come in the first table's order.
    """

    def __init__(self, match: Match, homes: Mapping[str, tuple[int, str]]) -> None:
        self._match, self._readers = match, [table.reader for table in match.tables]
        self.name, self.columns = match.tables[0].name, list(homes)
        self.paths = list(dict.fromkeys(path for side in self._readers for path in side.paths))
        self._homes = {name: Address(home) for name, home in homes.items()}

    def _home(self, name: str) -> tuple[int, str]:
        (side, stored), steps = locate(self._homes, name, self.name)
        return side, stored + spelled(steps)

    def type_of(self, name: str) -> ColumnType:
        side, stored = self._home(name)
        return self._readers[side].type_of(stored)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        # Not a generator: the sides are read, with their progress bars, on the caller's thread.
        homes = {name: self._home(name) for name in names}
        wanted = [[n for at, n in homes.values() if at == s] for s in range(len(self._readers))]
        match = self._match = self._match.after_reading(wanted)
        parts, orders, step = match.parts, match.orders, batch_rows(len(names))
        if orders is None:
            raise InputError(f"The rows of {self.name} changed while they were read. Save them.")
        ids = [parts[0].columns[column_of(parts[0].columns, n, self.name)] for n in match.on]

        def read(start: int) -> Part[pa.Array]:
            rows = [order[start : start + step] for order in orders]
            columns = {
                name: strings.take(parts[side].columns[stored], rows[side])
                if side
                else parts[0].columns[stored][start : start + step]
                for name, (side, stored) in homes.items()
            }

            def where(row: int) -> str:
                first, *others = (p.where(int(r[row])) for p, r in zip(parts, rows, strict=True))
                return f"{first} (with {'; '.join(others)})"

            def words(low: int, high: int) -> list[list[object]]:
                return [column[start + low : start + high].to_pylist() for column in ids]

            return Part(columns, len(rows[0]), where, words, (start + len(rows[0])) / parts[0].rows)

        return (partial(read, start) for start in range(0, parts[0].rows, step))


class Stack:
    """A table in which some columns say which run each row is from."""

    def __init__(self, table: Table, model: Sequence[str]) -> None:
        self.table, self.model = table, model
        self._split(table.read(model))

    def _split(self, part: Part[pa.Array]) -> None:
        names = list(map(strings.as_ids, _flat(part, self.model, self.table.name)))
        if names[1:]:  # the values of a grid say little without their columns
            columns, equals = strings.from_strings(self.model), strings.from_strings(["="])[0]
            pairs = zip(columns, map(_spelled_id, names), strict=True)
            names = [pc.binary_join_element_wise(*pair, equals) for pair in pairs]
        runs = id_text(names) if names[1:] else names[0]
        _refuse_gaps(strings.values(runs.is_null()), part, self.model, self.table.name)
        runs, self._part = runs.dictionary_encode(), part
        codes = strings.values(runs.indices).astype(np.intp)
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        self.runs: dict[str, Array] = dict(zip(runs.dictionary.to_pylist(), rows, strict=False))

    def rows_of(self, run: str, names: Sequence[str]) -> Part[pa.Array]:
        """The table is held whole, so that many runs take no more reading than one."""
        if (whole := self.table.read(names)) is not self._part:
            self._split(whole)
        rows = self.runs.get(run, np.empty(0, int))
        columns = {name: strings.take(whole.columns[name], rows) for name in names}
        return Part(columns, len(rows), lambda row: whole.where(int(rows[row])))


class RunReader(Reader):
    """One run of a stack."""

    def __init__(self, stack: Stack, run: str) -> None:
        self._stack, self._run, reader = stack, run, stack.table.reader
        self.name, self.paths = f"the run {quoted(run)}", reader.paths
        self.columns = [name for name in reader.columns if name not in stack.model]

    def type_of(self, name: str) -> ColumnType:
        return self._stack.table.reader.type_of(name)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        part = self._stack.rows_of(self._run, names)
        return iter([lambda: part])
