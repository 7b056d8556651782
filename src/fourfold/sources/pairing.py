"""Sources made of others: predictions with their truth, and several runs on the same cases.

The matching itself is in `join`, which loads PyArrow and so is imported only once it is needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from operator import length_hint
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

import numpy as np

from fourfold.columns.containers import Values
from fourfold.errors import InputError, listed, option, quoted
from fourfold.sources.distributed import Chunk, DistributedSource
from fourfold.sources.memory import MemorySource
from fourfold.sources.names import column_of, find_column, folded
from fourfold.sources.source import Batch, Merge, Source, UnpairedError, Wanted, Work

if TYPE_CHECKING:
    import pyarrow as pa

    from fourfold.sources.join import Match, Table

R = TypeVar("R")
Likely: TypeAlias = Callable[[str], bool] | None
"""Whether a column will probably be asked for."""

MOST_RUNS = 1000


def as_table(source: Source, unnamed: str, likely: Likely = None) -> Table:
    """A source whose columns are kept once they are read. Messages call a frame `unnamed`."""
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.frames import MemoryReader
    from fourfold.sources.join import Table

    if not isinstance(source, MemorySource | TypedSource):
        raise InputError(
            "Dask and Spark frames are not matched to other tables here. Join them with the "
            f"engine, or stack the runs in one frame, and pass their names' column as "
            f"{option('model')}."
        )
    reader = MemoryReader(source) if isinstance(source, MemorySource) else source.reader
    return Table(reader, reader.name if reader.paths else unnamed, likely)


def join_truth(
    predictions: Source, truth: Source, on: Sequence[str], truth_column: str, likely: Likely = None
) -> tuple[Source, str]:
    """Match two tables row for row by id. Also returns the truth column's name in the result."""
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.join import JoinReader, Match

    tables = as_table(predictions, "the predictions", likely), as_table(truth, "the truth", likely)
    *ids, truth_column = (column_of(truth.columns, n, tables[1].name) for n in (*on, truth_column))
    if truth_column in ids:
        raise InputError(f"{quoted(truth_column)} is both the id and the truth. Name another.")
    homes = {name: (0, name) for name in predictions.columns}
    taken, renamed = set(map(folded, homes)), {}
    for name in dict.fromkeys([*truth.columns, truth_column]):
        new = name
        while folded(new) in taken or (new != name and new in truth.columns):
            new += " (truth)"
        renamed[name] = new
    homes |= {new: (1, name) for name, new in renamed.items() if name not in ids}
    match = Match(tables, on)
    match.check_ids(False, "Give each id exactly once on every side.")
    return TypedSource(JoinReader(match, homes)), renamed[truth_column]


class _View:
    """A source that shows another one's rows."""

    def __init__(self, source: Source) -> None:
        self._source, self.columns = source, source.columns
        self.paths, self.distributed = source.paths, source.distributed

    def _stored(self, names: Iterable[str]) -> list[str]:
        """The columns of the source beneath that these are made of."""
        return list(names)

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        return self._source.fold(wanted, work, merge)

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        return self._source.sample(names)

    def grouped(self, keys: Sequence[str]) -> Self:
        other = copy(self)
        other._source = self._source.grouped(self._stored(keys))
        return other


class WithId(_View):
    """With a column `name` that holds the id made of `on`, as text; or each row's position."""

    def __init__(self, source: Source, on: Sequence[str]) -> None:
        super().__init__(source)
        self._on = [column_of(source.columns, name, "the data") for name in on]
        self.name = ", ".join(self._on) or "row order"
        self.columns = list(dict.fromkeys([*source.columns, self.name]))

    def _stored(self, names: Iterable[str]) -> list[str]:
        parts = (self._on if name == self.name else [name] for name in names)
        return list(dict.fromkeys(name for names in parts for name in names))

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        if self.name not in wanted.names:
            return self._source.fold(wanted, work, merge)
        labels, numbers, keys, ids = (
            tuple(name for name in names if name != self.name or name in self._on)
            for names in (wanted.labels, wanted.numbers, wanted.keys, wanted.ids)
        )
        ids += tuple(name for name in self._on if name not in wanted.names)
        stored = replace(wanted, labels=labels, numbers=numbers, keys=keys, ids=ids)
        return self._source.fold(stored, partial(_with_ids, self.name, self._on, work), merge)

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        heads = dict(self._source.sample(self._stored(names)))
        if self.name in names and self._on and heads.keys() >= set(self._on):
            heads[self.name] = _id_column(self._on, heads)
        return {name: heads[name] for name in names if name in heads}


def _id_column(on: Sequence[str], columns: Mapping[str, Values]) -> pa.Array:
    from fourfold.sources.frames import as_arrow
    from fourfold.sources.join import id_text

    return id_text([as_arrow(columns[name], name) for name in on])


def _with_ids(name: str, on: Sequence[str], work: Work[R], batches: Iterable[Batch]) -> R:
    def extended() -> Iterator[Batch]:
        start = 0
        for batch in batches:
            rows = length_hint(next(iter(batch.columns.values())))
            ids = _id_column(on, batch.columns) if on else np.arange(start, start + rows)
            start += rows
            yield replace(batch, columns={**batch.columns, name: ids})

    return work(extended())


def _in_run(run: str, name: str) -> str:
    return f"{run}: {name}"


class Paired(_View):
    """A row for each case. A plain name is that column of the first run that has it."""

    def __init__(self, source: Source, runs: Mapping[str, Sequence[str]]) -> None:
        super().__init__(source)
        self.runs, self._run_columns = list(runs), runs

    def columns_of(self, run: str) -> Sequence[str]:
        """As the run itself calls them."""
        return self._run_columns[run]

    def column(self, run: str, name: str) -> str:
        """The name by which to read one run's column."""
        return _in_run(run, column_of(self._run_columns[run], name, f"the run {quoted(run)}"))


def side_by_side(runs: Iterable[str], match: Match) -> Source:
    """The matched tables of some runs as one, with the columns that `Paired` expects."""
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.join import JoinReader

    homes, taken = dict[str, tuple[int, str]](), set[str]()
    for side, (run, table) in enumerate(zip(runs, match.tables, strict=True)):
        columns = table.reader.columns
        homes |= {name: (side, name) for name in columns if folded(name) not in taken}
        homes |= {_in_run(run, name): (side, name) for name in columns}
        taken.update(map(folded, columns))
    return TypedSource(JoinReader(match, homes))


def split_runs(source: Source, model: Sequence[str], likely: Likely = None) -> dict[str, Source]:
    """The runs that are stacked in one table, in the order in which the columns name them."""
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.join import RunReader, Stack

    stack = Stack(as_table(source, "the data", likely), model)
    return {run: TypedSource(RunReader(stack, run)) for run in _checked(list(stack.runs), model)}


def _checked(runs: list[str], model: Sequence[str]) -> list[str]:
    if not runs:
        raise InputError("The data has no rows. It needs one for each case.")
    if len(runs) > MOST_RUNS:
        raise InputError(
            f"{listed(model)} names more runs than the limit of {MOST_RUNS:,}. Pass as "
            f"{option('model')} the column that says which model each row is from."
        )
    return runs


class ShuffledRuns(_View):
    """Stacked runs, side by side. The engine brings each id's rows into one partition.

    No partition knows what the others hold, so ids may repeat only if the caller is `clustered`.
    """

    _source: DistributedSource

    def __init__(
        self,
        source: DistributedSource,
        model: Sequence[str],
        on: Sequence[str],
        truth: Sequence[str],
        shared: Sequence[str],
        clustered: bool,
    ) -> None:
        on = [column_of(source.columns, name, "the data") for name in on]
        super().__init__(source.grouped(on))
        self._model, self._keys, self._clustered = model, (on, truth, shared), clustered
        names = source.each_partition(model, partial(_runs_in, model), _all_runs)
        plain = [name for name in source.columns if name not in model]
        self.runs = dict.fromkeys(_checked(names, model), plain)
        self.columns = [*plain, *(_in_run(run, name) for run in names for name in plain)]

    def _stored(self, names: Iterable[str]) -> list[str]:
        def stored(name: str) -> str:
            prefixes = (_in_run(run, "") for run in self.runs if name not in self._source.columns)
            return name.removeprefix(max(filter(name.startswith, prefixes), key=len, default=""))

        return list(map(stored, names))

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        keys = (find_column(self._source.columns, name) for names in self._keys for name in names)
        pair = partial(_pair_partition, list(self.runs), self._model, self._keys, self._clustered)
        names = [*self._model, *filter(None, keys), *self._stored(wanted.names)]
        return self._source.each_partition(names, partial(pair, wanted, work, merge), merge)

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        stored = dict(zip(names, self._stored(names), strict=True))
        heads = self._source.sample(list(dict.fromkeys(stored.values())))
        return {name: heads[column] for name, column in stored.items() if column in heads}


def _runs_in(model: Sequence[str], chunks: Iterable[Chunk]) -> list[str]:
    return _all_runs([list(split_runs(MemorySource(chunk), model)) for chunk in chunks])


def _all_runs(lists: Sequence[list[str]]) -> list[str]:
    return list(dict.fromkeys(run for runs in lists for run in runs))[: MOST_RUNS + 1]


def _pair_partition(
    runs: Sequence[str],
    model: Sequence[str],
    keys: Sequence[Sequence[str]],
    clustered: bool,
    wanted: Wanted,
    work: Work[R],
    merge: Merge[R],
    chunks: Iterable[Chunk],
) -> R:
    from fourfold.sources.join import Match, RunReader, Stack, Table

    for chunk in chunks:  # A partition comes whole, or not at all if it is empty.
        stack = Stack(as_table(MemorySource(chunk), "the data"), model)
        readers = (RunReader(stack, run) for run in runs)
        match = Match([Table(reader, reader.name, None) for reader in readers], *keys)
        remedy = f"If rows are samples of one case, pass its id as {option('cluster')}."
        match.check_ids(clustered, f"Give every run the same ids. {remedy * (not clustered)}")
        if match.repeats and not match.rows_line_up():
            raise UnpairedError(
                f"The runs have different samples of some ids in {listed(match.on)}, and Dask and "
                "Spark pair only equal ones. Pass the rows as Parquet files or a local frame."
            )
        match.check_truths("Correct the run that is wrong.")
        return side_by_side(runs, match).grouped(match.on).fold(wanted, work, merge)
    return work([])
