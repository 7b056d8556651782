"""Sources made of others: predictions with their truth, and several runs on the same cases.

The matching itself is in `join`, which loads PyArrow and so is imported only once it is needed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from fourfold.columns.containers import Values
from fourfold.errors import InputError, option, quoted
from fourfold.sources.distributed import Chunk, DistributedSource
from fourfold.sources.memory import MemorySource
from fourfold.sources.names import find_column, folded, no_column
from fourfold.sources.source import Merge, Source, UnpairedError, Wanted, Work

if TYPE_CHECKING:
    from fourfold.sources.join import JoinReader
    from fourfold.sources.readers import Reader

R = TypeVar("R")

MOST_RUNS = 1000


def _reader(source: Source) -> Reader:
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.frames import MemoryReader

    if isinstance(source, MemorySource):
        return MemoryReader(source)
    if isinstance(source, TypedSource):
        return source.reader
    raise InputError(
        "Dask and Spark frames are not matched to other tables here. Join them with the engine, "
        f"or stack the runs in one frame, and pass their names' column as {option('model')}."
    )


def join_truth(
    predictions: Source, truth: Source, *, on: str, truth_column: str
) -> tuple[Source, str]:
    """Match two tables row for row by id. Also returns the truth column's name in the result."""
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.join import JoinReader, JoinSide, column_of

    left, right = _reader(predictions), _reader(truth)
    names = (
        left.name if left.paths else "the predictions",
        right.name if right.paths else "the truth",
    )
    id_column, truth_column = (column_of(right, name, names[1]) for name in (on, truth_column))
    if truth_column == id_column:
        raise InputError(f"{quoted(on)} cannot be both the id and the truth. Name another.")
    taken, renamed = {folded(name) for name in left.columns}, {}
    for name in dict.fromkeys([*right.columns, truth_column]):
        new = name
        while folded(new) in taken or (new != name and new in right.columns):
            new += " (truth)"
        renamed[name] = new
    theirs = {new: name for name, new in renamed.items() if name != id_column}
    sides = [
        JoinSide(left, names[0], {n: n for n in left.columns}),
        JoinSide(right, names[1], theirs),
    ]
    return TypedSource(JoinReader(sides, on)), renamed[truth_column]


def _in_run(run: str, name: str) -> str:
    return f"{run}: {name}"


def _joined(runs: Mapping[str, Reader], on: str, truth: str | None) -> JoinReader:
    from fourfold.sources.join import JoinReader, JoinSide

    sides, taken = [], set[str]()
    for run, reader in runs.items():
        plain = {name: name for name in reader.columns if folded(name) not in taken}
        taken.update(map(folded, plain))
        own = {_in_run(run, name): name for name in reader.columns}
        sides.append(
            JoinSide(reader, reader.name if reader.paths else f"the run {quoted(run)}", plain | own)
        )
    return JoinReader(sides, on, truth)


class Paired:
    """A row for each case. A plain name is that column of the first run that has it."""

    def __init__(self, source: Source, runs: Mapping[str, Sequence[str]]) -> None:
        self._source, self.runs = source, list(runs)
        self._own = runs
        self.paths, self.distributed = source.paths, source.distributed
        self.columns = source.columns

    def columns_of(self, run: str) -> Sequence[str]:
        """As the run itself calls them."""
        return self._own[run]

    def column(self, run: str, name: str) -> str:
        """The name by which to read one run's column."""
        if (found := find_column(self._own[run], name)) is None:
            raise no_column(name, self._own[run], f"the run {quoted(run)}")
        return _in_run(run, found)

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        return self._source.fold(wanted, work, merge)

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        return self._source.sample(names)


def pair_runs(runs: Mapping[str, Source], *, on: str, truth: str | None = None) -> Paired:
    """Runs on the same cases. Reading refuses ids that do not match and truths that disagree."""
    from fourfold.sources.batches import TypedSource

    joined = _joined({run: _reader(source) for run, source in runs.items()}, on, truth)
    return Paired(TypedSource(joined), {run: source.columns for run, source in runs.items()})


def can_pair(runs: Mapping[str, Source], *, on: str, truth: str | None = None) -> bool:
    """Whether every run has each id once, with the same truth."""
    if any(source.distributed or not find_column(source.columns, on) for source in runs.values()):
        return False
    try:
        _joined({run: _reader(source) for run, source in runs.items()}, on, truth).matched()
    except UnpairedError:
        return False
    return True


def split_runs(source: Source, model: str) -> dict[str, Source]:
    """The runs that are stacked in one table, in the order in which the column names them."""
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.join import RunReader, Stack

    if source.distributed:
        raise InputError(
            f"With Dask or Spark, {option('model')} needs the id column as {option('on')}."
        )
    stack = Stack(_reader(source), model)
    return {run: TypedSource(RunReader(stack, run)) for run in _checked(list(stack.runs), model)}


def _checked(runs: list[str], model: str) -> list[str]:
    if not runs:
        raise InputError("The data has no rows. It needs one for each case.")
    if len(runs) > MOST_RUNS:
        raise InputError(
            f"{quoted(model)} names more runs than the limit of {MOST_RUNS:,}. Pass as "
            f"{option('model')} the column that says which model each row is from."
        )
    return runs


def pair_stacked(source: Source, *, model: str, on: str, truth: str | None = None) -> Paired:
    """The runs that are stacked in one table, paired."""
    if not isinstance(source, DistributedSource):
        return pair_runs(split_runs(source, model), on=on, truth=truth)
    shuffled = _ShuffledRuns(source, model, on, truth)
    return Paired(shuffled, dict.fromkeys(shuffled.runs, shuffled.plain))


class _ShuffledRuns:
    """The engine brings each id's rows into one partition, where they are paired like any."""

    distributed = True

    def __init__(self, source: DistributedSource, model: str, on: str, truth: str | None) -> None:
        for name in model, on:
            if find_column(source.columns, name) is None:
                raise no_column(name, source.columns, "the data")
        self._source, self.paths = source, source.paths
        self._keys = [find_column(source.columns, name) or name for name in (model, on)]
        self._truth = truth and find_column(source.columns, truth)
        found = source.each_partition(self._keys[:1], partial(_runs_in, self._keys[0]), _all_runs)
        self.runs = _checked(found, model)
        self.plain = [name for name in source.columns if name != self._keys[0]]
        self.columns = [*self.plain, *(_in_run(r, n) for r in self.runs for n in self.plain)]

    def _own(self, name: str) -> str:
        prefixes = (_in_run(run, "") for run in self.runs if name not in self.plain)
        return name.removeprefix(
            max((p for p in prefixes if name.startswith(p)), key=len, default="")
        )

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        model, on = self._keys
        names = [model, on, *filter(None, [self._truth]), *map(self._own, wanted.names)]
        paired = partial(_pair_partition, self.runs, model, on, self._truth, wanted, work, merge)
        return self._source.each_partition(names, paired, merge, together=on)

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        found = self._source.sample(list(dict.fromkeys(map(self._own, names))))
        return {name: found[self._own(name)] for name in names if self._own(name) in found}


def _runs_in(model: str, chunks: Iterable[Chunk]) -> list[str]:
    from fourfold.sources.join import Stack

    return _all_runs([list(Stack(_reader(MemorySource(chunk)), model).runs) for chunk in chunks])


def _all_runs(found: Sequence[list[str]]) -> list[str]:
    return list(dict.fromkeys(run for runs in found for run in runs))[: MOST_RUNS + 1]


def _pair_partition(
    runs: Sequence[str],
    model: str,
    on: str,
    truth: str | None,
    wanted: Wanted,
    work: Work[R],
    merge: Merge[R],
    chunks: Iterable[Chunk],
) -> R:
    from fourfold.sources.batches import TypedSource
    from fourfold.sources.join import RunReader, Stack

    for chunk in chunks:  # A partition comes whole, or not at all if it is empty.
        stack = Stack(_reader(MemorySource(chunk)), model)
        joined = _joined({run: RunReader(stack, run) for run in runs}, on, truth)
        return TypedSource(joined).fold(wanted, work, merge)
    return work([])
