"""Dask and Spark frames: each partition is worked on where it lies, and results merge on workers.

Scheduling and retries are the engines' own.
"""

from __future__ import annotations

import pickle
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from fourfold.columns.containers import Values
from fourfold.errors import InputError, quoted
from fourfold.kernels.threads import one_thread
from fourfold.sources.memory import MemorySource
from fourfold.sources.names import addresses, locate
from fourfold.sources.source import SAMPLE_ROWS, Batch, Merge, Wanted, Work

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark import sql

R = TypeVar("R")
T = TypeVar("T")
Chunk: TypeAlias = Mapping[Hashable, Values]
"""Some rows of a partition, under the frame's own column names."""
ChunkWork: TypeAlias = Callable[[Iterable[Chunk]], R]

DASK_FAN_IN = 8
SPARK_FAN_IN = 32  # A round of merging is a whole stage there, so there is one and it is wide.
_SPARK_ROWS = 1 << 19  # Spark hands over 10,000 rows at a time, too few to tally at speed
_PLACE = "fourfold_place"
_PIECE = 1 << 26  # bytes; one Arrow value holds at most 2 GiB
_SCHEMA = "part long, piece long, data binary"


class DistributedSource(ABC):
    """A frame whose rows lie on workers."""

    distributed = True
    paths: Sequence[Path] = ()
    _together: Sequence[Hashable] | None = None
    """The columns by which the engine shuffles rows. A partition then comes as one chunk."""

    def __init__(self, frame: Any, examples: Iterable[tuple[Hashable, object]]) -> None:
        self._frame, self._addresses = frame, addresses(examples, "The data")
        self.columns = list(self._addresses)

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        return self.each_partition(wanted.names, partial(_on_batches, wanted, work), merge)

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        return MemorySource(self._head(self._keys(names))).sample(names)

    _ordered = False

    def in_order(self) -> Self:
        """The same table, in which the rows of a group keep their order through the shuffle."""
        other = copy(self)
        other._ordered = True
        return other

    def grouped(self, keys: Sequence[str]) -> Self:
        for name in keys:
            if locate(self._addresses, name, "the data").steps:
                raise InputError(f"{quoted(name)} lies inside a record. Select it as a column.")
        other = copy(self)
        other._together = self._keys(keys)
        return other

    def each_partition(self, names: Sequence[str], work: ChunkWork[R], merge: Merge[R]) -> R:
        """`work` on the chunks of each partition, and `merge` on the results."""
        keys = list(dict.fromkeys([*self._keys(names), *(self._together or ())]))
        alone: tuple[ChunkWork[R], Merge[R]] = partial(_alone, work), partial(_alone, merge)
        return self._run(keys, *alone)

    def _keys(self, names: Sequence[str]) -> list[Hashable]:
        return list(dict.fromkeys(locate(self._addresses, name, "the data").key for name in names))

    @abstractmethod
    def _head(self, keys: list[Hashable]) -> Chunk: ...

    @abstractmethod
    def _run(self, keys: list[Hashable], work: ChunkWork[R], merge: Merge[R]) -> R: ...


def _alone(function: Callable[[T], R], argument: T) -> R:
    with one_thread():
        return function(argument)


def _on_batches(wanted: Wanted, work: Work[R], chunks: Iterable[Chunk]) -> R:
    def batches() -> Iterator[Batch]:
        before = 0
        for chunk in chunks:
            yield Batch(MemorySource(chunk).typed(wanted), partial(_in_partition, before))
            before += _rows(chunk)

    return work(batches())


def _in_partition(before: int, row: int) -> str:
    return f"row {before + row:,} of one partition"


def _rows(columns: Any) -> int:
    return len(columns[next(iter(columns))])


def _on_dask_partition(work: ChunkWork[R], frame: Chunk) -> R:
    return work([frame] if _rows(frame) else [])


class _DaskSource(DistributedSource):
    def _head(self, keys: list[Hashable]) -> Chunk:
        for partition in self._frame[keys].partitions:  # A filter may have emptied some.
            if len(head := partition.map_partitions(_first_rows).compute()):
                break
        return {key: head[key] for key in keys}

    def _run(self, keys: list[Hashable], work: ChunkWork[R], merge: Merge[R]) -> R:
        from dask import delayed

        frame = self._frame[keys]
        if self._together and self._ordered:
            frame = frame.assign(**{_PLACE: 1})
            frame = frame.assign(**{_PLACE: frame[_PLACE].cumsum()}).shuffle(list(self._together))
            frame = frame.map_partitions(methodcaller("sort_values", _PLACE))
        elif (together := self._together) is not None:
            frame = frame.shuffle(list(together)) if together else frame.repartition(npartitions=1)
        tally = delayed(partial(_on_dask_partition, work), name="fourfold-tally", pure=False)
        level = [tally(part) for part in frame.to_delayed()]
        while len(level) > 1:
            starts = range(0, len(level), DASK_FAN_IN)
            level = [delayed(merge)(level[at : at + DASK_FAN_IN]) for at in starts]
        result: R = level[0].compute()
        return result


def _first_rows(frame: Any) -> Any:
    return frame.head(SAMPLE_ROWS)


def _packed(part: int, produce: Callable[[], object]) -> pa.Table:
    """A result as rows. A refusal travels as a result, or Spark would retry and then bury it."""
    import pyarrow as pa
    from pyspark import cloudpickle  # a result may hold a metric from the caller's own script

    try:
        result = produce()
    except InputError as error:
        result = error
    data = cloudpickle.dumps(result)
    pieces = [data[start : start + _PIECE] for start in range(0, len(data), _PIECE)]
    columns = {"part": [part] * len(pieces), "piece": list(range(len(pieces))), "data": pieces}
    return pa.table(columns)


def _merged(merge: Merge[R], rows: Iterable[sql.Row]) -> R:
    parts: dict[int, list[bytes]] = {}
    for row in sorted(rows, key=lambda row: (row["part"], row["piece"])):
        parts.setdefault(row["part"], []).append(row["data"])
    results = [pickle.loads(b"".join(pieces)) for pieces in parts.values()]
    for result in results:
        if isinstance(result, InputError):
            raise result
    return merge(results)


def _on_spark_partition(
    work: ChunkWork[R], keys: list[Hashable], whole: bool, records: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa
    from pyspark import TaskContext

    def chunks() -> Iterator[Chunk]:
        while True:
            waiting, rows = [], 0
            while (whole or rows < _SPARK_ROWS) and (record := next(records, None)) is not None:
                waiting.append(record)
                rows += record.num_rows
            if not rows:
                return
            yield dict(zip(keys, pa.Table.from_batches(waiting).columns, strict=True))

    table = _packed(TaskContext.get().partitionId(), lambda: work(chunks()))
    for _ in records:  # Spark expects its input to be read to the end
        pass
    yield from table.to_batches()


def _example(kind: sql.types.DataType) -> object:
    """A Python value with the keys that a column's records have."""
    if hasattr(kind, "fields"):
        return {field.name: _example(field.dataType) for field in kind.fields}
    return [_example(kind.elementType)] if hasattr(kind, "elementType") else None


class _SparkSource(DistributedSource):
    def _selected(self, keys: list[Hashable]) -> sql.DataFrame:
        """Under names that need no quoting, and with MLlib's vectors as plain lists."""
        columns = []
        for position, key in enumerate(map(str, keys)):
            column = self._frame["`" + key.replace("`", "``") + "`"]
            kind = self._frame.schema[key].dataType
            if re.search("(YearMonth|Calendar)IntervalType", repr(kind)):  # Arrow takes neither.
                column = column.cast("string")
            elif type(kind).__name__ == "VectorUDT":
                from pyspark.ml.functions import vector_to_array

                column = vector_to_array(column)
            columns.append(column.alias(f"c{position}"))
        return self._frame.select(*columns)

    def _head(self, keys: list[Hashable]) -> Chunk:
        head = self._selected(keys).limit(SAMPLE_ROWS).toArrow()
        return dict(zip(keys, head.columns, strict=True))

    def _run(self, keys: list[Hashable], work: ChunkWork[R], merge: Merge[R]) -> R:
        frame, whole = self._selected(keys), self._together is not None
        shuffle = [f"c{keys.index(key)}" for key in self._together or ()]
        if shuffle and self._ordered:
            frame = frame.selectExpr("*", f"monotonically_increasing_id() as {_PLACE}")
            frame = frame.repartition(*shuffle).sortWithinPartitions(_PLACE).drop(_PLACE)
        elif whole:
            frame = frame.repartition(*shuffle) if shuffle else frame.coalesce(1)
        results = frame.mapInArrow(partial(_on_spark_partition, work, keys, whole), _SCHEMA)

        def merge_group(key: tuple[pa.Scalar, ...], table: pa.Table) -> pa.Table:
            return _packed(key[0].as_py(), lambda: _merged(merge, table.to_pylist()))

        # Asking how many partitions there are would run every stage before them an extra time.
        grouped = results.selectExpr("*", f"part div {SPARK_FAN_IN} as bunch").groupBy("bunch")
        rows = grouped.applyInArrow(merge_group, _SCHEMA).collect()
        return _merged(merge, rows) if rows else work([])


def open_distributed(data: Any) -> DistributedSource | None:
    """The data as a frame on workers, if it is one."""
    engine = type(data).__module__.partition(".")[0]
    if engine not in ("dask", "pyspark") or not hasattr(data, "columns"):
        return None
    if engine == "dask":
        return _DaskSource(data, ((key, None) for key in data.columns))
    frame = data.to_spark() if hasattr(type(data), "to_spark") else data  # pandas on Spark
    return _SparkSource(frame, ((field.name, _example(field.dataType)) for field in frame.schema))
