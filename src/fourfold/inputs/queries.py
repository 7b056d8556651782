"""Runs and their judgments, in any form, read as one table with a row for each judged query.

Runs retrieve different items, so only their queries line up.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fourfold.columns.classes import coded, is_positive, usual_pair
from fourfold.columns.coded import Coded, join, plain_label
from fourfold.columns.containers import Column, Values, flat, read
from fourfold.columns.id_keys import id_keys
from fourfold.columns.numbers import as_numbers
from fourfold.columns.row_checks import (
    check_index_alignment,
    common_length,
    gap_error,
    missing_rows,
    refuse_rows,
    rows_named,
)
from fourfold.errors import InputError, option, quoted
from fourfold.formulas.query_metrics import Ranked
from fourfold.inputs.rankings import QueryTable
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.lists import pair_keys, place_in_tie, repeated_row, standings
from fourfold.kernels.segments import offsets_of, rows_in, segment_sums
from fourfold.rows.batch import Given
from fourfold.rows.groups import Grouping
from fourfold.sources import strings
from fourfold.sources.distributed import Chunk, DistributedSource
from fourfold.sources.frames import as_arrow
from fourfold.sources.join import id_text
from fourfold.sources.memory import MemorySource, as_list
from fourfold.sources.source import Batch, Merge, Wanted, Work, end_to_end
from fourfold.tallies.setup import Options, turned_off
from fourfold.tasks.ranking import RANKING, Retrieved

R = TypeVar("R")

QUERY, KEY, RELEVANT, VALUES = "query: id", "query: key", "query: relevant", "query: values of "
_KINDS = ("labels", "numbers", "keys", "ids")


def _ids(column: Any, name: str) -> pa.Array:
    """As whole numbers, or else as text."""
    ids = as_arrow(column, name)
    ids = ids.dictionary_decode() if strings.is_coded(ids) else ids
    if pa.types.is_nested(ids.type):
        raise InputError(f"{name} holds lists or records where ids belong. Give plain ids.")
    if pa.types.is_integer(ids.type) and ids.type != pa.uint64():
        return strings.cast(ids, pa.int64())
    return ids if ids.type in (pa.string(), pa.large_string()) else id_text([ids])


def _numbers(column: Any, given: Given) -> Array:
    """Scores or relevance, so that higher is better. Relevance may be yes or no."""
    values = flat(read(column, given.name), given.name)
    if isinstance(values, Coded):
        words = {x for x in values.labels if isinstance(x, str) and usual_pair(x)}
        values = values.renamed(
            is_positive(x, None, ()) if x in words else x for x in values.labels
        )
    numbers = as_numbers(values, given.name)
    if given.argument == "truth" and numbers.dtype.kind == "f":
        refuse_rows(numbers, numbers > 1e100, given.name, "too high a value", "Scale it down.")
    return -numbers.astype(float) if given.argument == "rank" else numbers


def _matches(keys: Array, sought: Array) -> tuple[Array, Array]:
    """The rows whose keys are sought, and where each first stands among those."""
    places = pc.index_in(strings.integers(keys), strings.integers(sought))
    return np.flatnonzero(strings.values(places.is_valid())), strings.values(places.drop_null())


@dataclass(frozen=True)
class _Lists:
    """The items of one run, or the judged ones, query by query."""

    offsets: Array
    values: Array
    """Scores, or relevance."""
    items: pa.Array | None
    relevance: Array | None = None
    """Of a run that brings its own."""

    @lazy
    def keys(self) -> Array:
        return id_keys(self.items, "").view(np.uint64)

    def lists_of(self, rows: Array) -> Array:
        """Of rising rows."""
        return np.arange(len(self.offsets) - 1).repeat(np.diff(rows.searchsorted(self.offsets)))

    def only(self, rows: Array) -> _Lists:
        items = None if self.items is None else strings.take(self.items, rows)
        relevance = None if self.relevance is None else self.relevance[rows]
        return _Lists(rows.searchsorted(self.offsets), self.values[rows], items, relevance)

    def paired(self, queries: Array, text: bool) -> Array:
        """A key for each query and item. Beside ids that are `text`, numbers count as spelled."""
        assert self.items is not None
        spell = text and not strings.is_text(self.items.type)
        keys = id_keys(strings.as_text(self.items), "") if spell else self.keys
        return pair_keys(keys, queries.repeat(np.diff(self.offsets)))

    def ahead_in_tie(self, rows: Array) -> Array:
        """How many tied items precede each of these. trec_eval puts ids in falling byte order."""
        some, offsets = rows_in(self.offsets, lists := np.unique(self.lists_of(rows)))
        scores = self.values[some].astype("f8" if self.values.dtype.kind == "f" else "i8")
        keys = pair_keys(scores + 0, lists.repeat(np.diff(offsets)))  # Adding 0 turns -0 into 0.
        members, ties = _matches(keys, keys[some.searchsorted(rows)])
        ids = strings.as_text(strings.take(self.items, members := some[members]))
        table = pa.table({"tie": strings.integers(ties), "id": ids})
        order = strings.values(pc.sort_indices(table, [("tie", "ascending"), ("id", "descending")]))
        return np.asarray(place_in_tie(ties, order)[members.searchsorted(rows)])


def _grouping(ids: pa.Array) -> Grouping:
    """Only the first of some adjacent ids is looked up, as they are usually listed together."""
    changes = strings.values(pc.not_equal(ids[1:], ids[:-1]))
    runs = np.r_[0, np.flatnonzero(changes) + 1, len(ids)][: len(ids) + 1]
    firsts = strings.take(ids, runs[:-1]).dictionary_encode()
    if len(firsts.dictionary) == len(firsts):
        return Grouping(runs)
    codes = strings.values(firsts.indices).astype(np.int64).repeat(np.diff(runs))
    order = np.sort(codes << 32 | np.arange(len(ids))) & 0xFFFFFFFF
    return Grouping(offsets_of(np.bincount(codes)), order)


def _cell(cell: Any, given: Given) -> Collection[Any]:
    """One query's ids. A blank is like a dict without any."""
    listed = isinstance(cell, list | tuple | np.ndarray) and given.argument in ("truth", "pred")
    if listed or isinstance(cell, Mapping):
        return cast(Collection[Any], cell)
    if np.ndim(cell) == 0 and plain_label(cell) is None:
        return {}
    if given.argument == "truth":
        return cell if isinstance(cell, Set) else [cell]
    raise InputError(
        f"{given.name} holds {quoted(str(cell))} for one query. Pass its ids in a list as "
        f"{option('pred')}, best first, or a row for each item with {option('query')}."
    )


def _unnested(cells: Sequence[Collection[Any]], given: Given) -> _Lists:
    """From a list of ids for each query, or a dict of their numbers."""

    def numbers(cell: Collection[Any]) -> Iterable[Any]:
        if isinstance(cell, Mapping):
            return cell.values()
        return [1] * len(cell) if given.argument == "truth" else range(len(cell), 0, -1)

    values = _numbers(list(chain.from_iterable(map(numbers, cells))), given)
    items = _ids(list(chain.from_iterable(cells)), given.name)
    if items.null_count or missing_rows(values) is not None:
        raise InputError(f"Some lists in {given.name} hold a missing value. Take those out.")
    return _Lists(offsets_of(np.array(list(map(len, cells)))), values, items)


def _wanted(table: QueryTable, sides: Wanted) -> Wanted:
    """A table's own columns, and those among `sides` that it has."""
    kinds, columns = {}, table.source.columns if table.source else ()
    for given in (given for given in table.givens if given.columns):
        is_id = given.argument in ("query", "on", "listed") or (table.nested and not given.tags)
        is_label = given.tags or given is table.truth
        kinds[given.columns[0]] = "ids" if is_id else "labels" if is_label else "numbers"
    kinds |= {name: kind for kind in _KINDS for name in getattr(sides, kind) if name in columns}
    names: Any = {kind: tuple(n for n in kinds if kinds[n] == kind) for kind in _KINDS}
    return replace(sides, **names, labels_are="amounts")


class _ReadTable:
    """One table's queries, with its judgments and its runs."""

    def __init__(
        self, table: QueryTable, sides: Wanted, arrays: Mapping[str, Any], options: Options
    ) -> None:
        wanted, source, self.table, self.dropped = _wanted(table, sides), table.source, table, 0
        batch = Batch(dict.fromkeys(wanted.names, np.empty(0, int)), "row {:,}".format)
        if isinstance(source, MemorySource):  # A row of totals has no query, so needs no search.
            batch = replace(batch, columns=source.typed(wanted))
        elif source and wanted.names:
            batches: list[Batch] = source.grouped(()).fold(wanted, list, end_to_end)
            batch = batches[0] if batches else batch
        self.sides = {n: c for n, c in {**batch.columns, **arrays}.items() if n in sides.names}
        columns = [batch.columns[g.columns[0]] if g.columns else g.value for g in table.givens]
        named: dict[str, Any] = {g.name: c for g, c in zip(table.givens, columns, strict=True)}
        check_index_alignment(named := named | self.sides)
        common_length({name: np.broadcast_to(0, len(c)) for name, c in named.items()}, True)
        with rows_named(batch.where):
            lists = (self._by_query if table.nested else self._by_item)(columns, options)
        for some in lists if table.nested else lists[:1]:
            if some.items is not None and (row := repeated_row(some.keys, some.offsets)):
                query = self.ids[int(some.lists_of(np.array([row]))[0])].as_py()
                raise InputError(
                    f"The item {quoted(some.items[row].as_py())} is listed twice for the query "
                    f"{quoted(query)} in {table.name}. List it once, or if these are several "
                    f"runs, pass the column that names them as {option('model')}."
                )
        self.truth = lists.pop(0) if table.truth else None
        self.runs = dict(zip(table.runs, lists, strict=True))

    def _by_query(self, columns: list[Any], options: Options) -> list[_Lists]:
        query, rows = self.table.query, np.arange(len(columns[0]) + 1)
        self.ids = _ids(columns.pop(0), query.name) if query else strings.integers(rows[:-1])
        pairs = list(zip(columns, self.table.givens[bool(query) :], strict=True))
        cells = [[_cell(cell, g) for cell in as_list(c)] for c, g in pairs]
        self.judged = np.array([len(c) > 0 or not isinstance(c, Mapping) for c in cells[0]], bool)
        self.groups = Grouping(rows)
        return [_unnested(some, given) for some, (_, given) in zip(cells, pairs, strict=True)]

    def _by_item(self, columns: list[Any], options: Options) -> list[_Lists]:
        table, lost = self.table, list[Array]()
        for at, given in enumerate(table.givens):
            if is_id := given.argument in ("query", "on"):
                ids = columns[at] = _ids(columns[at], given.name)
                blank = strings.values(ids.is_null()) if ids.null_count else None
            else:
                listed = given.argument == "listed"
                columns[at] = np.ones(len(columns[0])) if listed else _numbers(columns[at], given)
                blank = missing_rows(columns[at])
            # Dropping a row that one of several runs left blank would hide that run's failure.
            droppable = is_id or given is table.truth or len(table.runs) < 2
            if blank is not None and options.missing == "drop" and droppable:
                lost.append(blank)
            elif blank is not None and (is_id or options.missing != "wrong"):
                meant = "judged" if given is table.truth else "retrieved"
                drop = f", or pass {option('missing', 'drop')}" * droppable
                wrong = f" If those items were not {meant}, pass {option('missing', 'wrong')}."
                raise gap_error(blank, given.name, f"Fill them{drop}.{wrong * (not is_id)}")
        kept = np.flatnonzero(~np.any(lost, axis=0)) if lost else None
        groups = _grouping(columns[0] if kept is None else strings.take(columns[0], kept))
        if kept is not None:
            groups = Grouping(groups.offsets, groups.arranged(kept))
            self.dropped = len(columns[0]) - len(kept)
        self.groups, self.ids = groups, strings.take(columns.pop(0), groups.first_rows)
        items = columns.pop(0) if table.item else None
        if items is not None and groups.order is not None:
            items = strings.take(items, groups.order)
        numbers = list(map(groups.arranged, columns))
        self.judged, relevance = np.ones(len(groups), bool), numbers[0] if table.truth else None
        if options.missing == "wrong":
            self.judged = segment_sums(~np.isnan(numbers[0]), groups.offsets) > 0
        return [_Lists(groups.offsets, values, items, relevance) for values in numbers]

    def side(self, name: str, remedy: str | None) -> Column:
        """A column's value in each query. If it has several, none; or with a remedy, a refusal."""
        column, groups = as_arrow(self.sides[name], name), self.groups
        if isinstance(given := self.sides[name], Coded):  # in Arrow its labels become text
            values: Column = given[groups.first_rows]
        else:
            values = flat(read(strings.take(column, groups.first_rows), name), name)
        keys = groups.arranged(id_keys(column, name))
        differs = keys != keys[groups.offsets[:-1]].repeat(np.diff(groups.offsets))
        if not differs.any():
            return values
        varies = np.logical_or.reduceat(differs, groups.offsets[:-1])
        if remedy:
            raise InputError(
                f"{name} differs between the items of the query "
                f"{quoted(self.ids[int(varies.argmax())].as_py())}, which is one case. {remedy}"
            )
        return _gathered([values], np.where(varies, -1, np.arange(len(groups))))


def _gathered(parts: Sequence[Column], rows: Array) -> Coded:
    """Some rows of columns that are laid end to end. Row -1 is a gap."""
    return join([*map(coded, parts), Coded(np.zeros(1, int), [None], True)])[rows]


def _numbered(tables: Sequence[_ReadTable]) -> tuple[pa.Array, list[Array]]:
    """The queries of all tables, and where among them each table's are."""
    ids = [table.ids for table in tables]
    if len(ids) == 1:
        return ids[0], [np.arange(len(ids[0]))]
    alike = ids if len({some.type for some in ids}) == 1 else [id_text([some]) for some in ids]
    encoded = pa.concat_arrays(alike).dictionary_encode(null_encoding="encode")
    ends = np.cumsum(list(map(len, ids)))
    codes = np.split(strings.values(encoded.indices).astype(int), ends[:-1])
    for table, some in zip(tables, codes, strict=True):
        if table.ids.null_count or len(np.unique(some)) < len(some):
            raise InputError(
                f"The queries of {table.table.name} are not each listed once. Give each an id of "
                f"its own, and pass that column as {option('query')}."
            )
        # A run must share some queries with the judgments, or most with a run that has its own.
        least = min(len(some), len(codes[0])) / 2 if table.truth else 0
        if len(some) and np.count_nonzero(some < len(codes[0])) <= least:
            raise InputError(
                f"Too few queries of {table.table.name} are among those of {tables[0].table.name}. "
                f"Spell their ids alike, or for runs on other queries pass {turned_off('on')}."
            )
    return encoded.dictionary, codes


class _Judgments:
    """Those of all tables. Runs that bring their own pool them, so that all have one ideal."""

    def __init__(self, tables: Sequence[tuple[_ReadTable, Array]], queries: int) -> None:
        judges = [(table.truth, table, codes) for table, codes in tables if table.truth]
        (first, table, _), runs = judges[0], [r for t, _ in tables for r in t.runs.values()]
        items = [lists.items for lists in (first, *runs) if lists.items is not None]
        self._joins = len(items) > len(runs) and (len(tables) > 1 or table.table.nested)
        self._text = any(strings.is_text(ids.type) for ids in items)
        self.judged, parts = np.zeros(queries, bool), list[tuple[Array, Array, Array]]()
        for truth, other, codes in judges:
            self.judged[codes[other.judged]] = True
            if self._joins or not parts:
                rows = np.flatnonzero(truth.values >= 0 if self._joins else truth.values > 0)
                keys = truth.only(rows).paired(codes, self._text) if self._joins else rows
                parts.append((keys, codes[truth.lists_of(rows)], truth.values[rows].astype(float)))
            elif not (other.ids.equals(table.ids) and np.array_equal(truth.values, first.values)):
                raise InputError(
                    f"The runs differ in their rows. Name the items' ids with {option('on')}, or "
                    f"for other queries pass {turned_off('on')}."
                )
        self._keys, query, self._gain = map(np.concatenate, zip(*parts, strict=True))
        if parts[1:]:
            self._keys, once, pair = np.unique(self._keys, return_index=True, return_inverse=True)
            # Queries that only their order pairs must have the very same judgments.
            astray = not table.table.query and len(pair) != len(parts) * len(once)
            if astray or not np.allclose(self._gain, self._gain[once][pair]):
                raise InputError(
                    f"The runs disagree on what is relevant. Pair them by {option('query')} "
                    f"and one {option('truth_file')}, or for other queries pass {turned_off('on')}."
                )
            query, self._gain = query[once], self._gain[once]
        self.ideal = Ranked.ideal(queries, query[self._gain > 0], self._gain[self._gain > 0])

    def values(self, run: _Lists, queries: Array, options: Options) -> Array:
        """A row for each query, of all that a report needs of a run."""
        if options.missing == "wrong" and (blank := missing_rows(run.values)) is not None:
            run = run.only(np.flatnonzero(~blank))
        if self._joins or run.relevance is None:
            rows, at = _matches(run.paired(queries, self._text), self._keys)
            # Where only relevant items are listed, the others count as judged.
            gain, all_judged = self._gain[at], bool(self._gain.all())
        else:
            all_judged = missing_rows(run.relevance) is None
            rows = np.flatnonzero(run.relevance > 0 if all_judged else run.relevance >= 0)
            gain = run.relevance[rows].astype(float)
        above, ties = standings(run.values, run.offsets, rows, lists := run.lists_of(rows))
        ahead = None
        if run.items is not None and (tied := ties > 1).any():
            ahead = np.zeros(len(rows), int)
            ahead[tied] = run.ahead_in_tie(rows[tied])
        items = np.bincount(queries, np.diff(run.offsets), len(self.judged)).astype(int)
        retrieved = Retrieved(queries[lists], above, ties, gain, ahead, items, all_judged)
        return RANKING.reduce(retrieved, self.ideal, options)


@dataclass
class Queries:
    """A source with a row for each judged query, and for each run a column of its values."""

    tables: Sequence[QueryTable]
    options: Options
    columns: Sequence[str]
    arrays: Mapping[str, Any]
    """The caller's own slices, weights and so on, for the rows of the first table."""
    remedies: Mapping[str, str]
    """For each column that must not vary within a query, what to do if it does."""

    def __post_init__(self) -> None:
        sources = [table.source for table in self.tables if table.source]
        self.paths: Sequence[Path] = [path for source in sources for path in source.paths]
        self.distributed = any(source.distributed for source in sources)

    def grouped(self, keys: Sequence[str]) -> Self:
        return self

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        sources = [table.source for table in reversed(self.tables) if table.source]
        samples = (s.sample([name for name in names if name in s.columns]) for s in sources)
        return {name: values for sample in samples for name, values in sample.items()}

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        more = tuple(name for name in self.remedies if name not in wanted.names)
        wanted, table = replace(wanted, keys=wanted.keys + more), self.tables[0]
        if not isinstance(source := table.source, DistributedSource):
            return work([self._batch(wanted)])
        source = source.grouped(table.query.columns) if table.query and not table.nested else source
        alone = replace(self, tables=[table._replace(source=None)])  # The frame must not travel.
        job = partial(alone._in_partition, wanted, work)
        return source.each_partition(_wanted(table, wanted).names, job, merge)

    def _in_partition(self, wanted: Wanted, work: Work[R], chunks: Iterable[Chunk]) -> R:
        tables = ([self.tables[0]._replace(source=MemorySource(chunk))] for chunk in chunks)
        return work(replace(self, tables=some)._batch(wanted) for some in tables)

    def _batch(self, wanted: Wanted) -> Batch:
        tables = [
            _ReadTable(table, wanted, {} if at else self.arrays, self.options)
            for at, table in enumerate(self.tables)
        ]
        ids, codes = _numbered(tables)
        judgments = _Judgments(pairs := list(zip(tables, codes, strict=True)), len(ids))
        kept = np.flatnonzero(judgments.judged)
        columns: dict[str, Values] = {RELEVANT: judgments.ideal.wanted[kept]}
        for table, queries in pairs:
            for name, run in table.runs.items():
                values = judgments.values(run, queries, self.options)
                columns[VALUES + name] = values if len(kept) == len(ids) else values[kept]
        columns[QUERY] = ids = strings.take(ids, kept)
        # Hashes of 56 bits are small enough to be taken as they are, like numbers.
        columns[KEY] = id_keys(ids, "") >> np.uint8(8 * strings.is_text(ids.type))
        for name in set(wanted.names).difference(columns):
            homes = [(table, queries) for table, queries in pairs if name in table.sides]
            queries, first = np.unique(np.concatenate([c for _, c in homes]), return_index=True)
            rows = np.full(len(judgments.judged), -1)
            rows[queries] = first
            parts, rows = [t.side(name, self.remedies.get(name)) for t, _ in homes], rows[kept]
            columns[name] = _gathered(parts, rows) if parts[1:] or -1 in rows else parts[0][rows]
        left_out = len(judgments.judged) - len(kept), sum(table.dropped for table in tables)
        return Batch(columns, lambda row: f"query {quoted(ids[row].as_py())}", (), *left_out)
