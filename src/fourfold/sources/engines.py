"""Dask and Spark frames: each partition is tallied where it lies, and results merge in a tree.

Scheduling and retries are the engines' own.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from fourfold.errors import InputError
from fourfold.sources.batch import Batch, Wanted
from fourfold.sources.names import by_name

R = TypeVar("R")
Work = Callable[[Iterable[Batch]], R]
Merge = Callable[[Sequence[R]], R]

FAN_IN = 8
_SPARK_ROWS = 1 << 19  # Spark hands over 10,000 rows at a time, too few to tally at speed
_PIECE = 1 << 26  # bytes; one Arrow value holds at most 2 GiB


def _batch(columns: dict[str, Any], before: int) -> Batch:
    return Batch(columns, lambda row: f"row {before + row:,} of one partition")


class Spread:
    """A frame whose rows lie on workers."""

    paths: Sequence[Path] = ()
    distributed = True

    def __init__(self, frame: Any) -> None:
        self._frame, self._keys = frame, by_name(frame.columns)
        self.columns = list(self._keys)

    def _chosen(self, wanted: Wanted) -> dict[str, Any]:
        return {name: self._keys[name] for name in wanted.names}

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        """Run `work` on each partition's batches, and `merge` until one result is left."""
        raise NotImplementedError


def _on_dask_partition(work: Work[R], keys: dict[str, Any], frame: Any) -> R:
    return work([_batch({name: frame[key] for name, key in keys.items()}, 0)])


class _Dask(Spread):
    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        from dask import delayed

        keys = self._chosen(wanted)
        tally = delayed(partial(_on_dask_partition, work, keys), name="fourfold-tally", pure=False)
        level = [tally(part) for part in self._frame[list(keys.values())].to_delayed()]
        while len(level) > 1:
            level = [delayed(merge)(level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        result: R = level[0].compute()
        return result


_SCHEMA = "part long, piece long, data binary"


def _packed(part: int, produce: Callable[[], Any]) -> Any:
    """A result as rows. A refusal travels as a result, or Spark would retry and then bury it."""
    import pyarrow as pa

    try:
        result = produce()
    except InputError as error:
        result = error
    data = pickle.dumps(result)
    pieces = [data[start : start + _PIECE] for start in range(0, len(data), _PIECE)]
    columns = {"part": [part] * len(pieces), "piece": list(range(len(pieces))), "data": pieces}
    return pa.table(columns)


def _merged(merge: Merge[R], rows: Iterable[Any]) -> R:
    parts: dict[int, list[bytes]] = {}
    for row in sorted(rows, key=lambda row: (row["part"], row["piece"])):
        parts.setdefault(row["part"], []).append(row["data"])
    results = [pickle.loads(b"".join(pieces)) for pieces in parts.values()]
    for result in results:
        if isinstance(result, InputError):
            raise result
    return merge(results)


def _on_spark_partition(work: Work[R], names: list[str], records: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa
    from pyspark import TaskContext

    def batches() -> Iterator[Batch]:
        before = 0
        while True:
            held, rows = [], 0
            while rows < _SPARK_ROWS and (record := next(records, None)) is not None:
                held.append(record)
                rows += record.num_rows
            if not held:
                return
            yield _batch(dict(zip(names, pa.Table.from_batches(held).columns, strict=True)), before)
            before += rows

    table = _packed(TaskContext.get().partitionId(), lambda: work(batches()))
    for _ in records:  # Spark expects its input to be read to the end
        pass
    yield from table.to_batches()


class _Spark(Spread):
    def _column(self, name: str) -> Any:
        """MLlib's vectors of probabilities become plain lists."""
        column = self._frame["`" + name.replace("`", "``") + "`"]
        if type(self._frame.schema[name].dataType).__name__ != "VectorUDT":
            return column
        from pyspark.ml.functions import vector_to_array

        return vector_to_array(column)

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        keys = self._chosen(wanted)
        frame = self._frame.select(*map(self._column, keys.values()))
        frame = frame.toDF(*[f"c{position}" for position in range(len(keys))])
        results = frame.mapInArrow(partial(_on_spark_partition, work, list(keys)), _SCHEMA)

        def merge_group(key: tuple[Any, ...], table: Any) -> Any:
            return _packed(key[0].as_py(), lambda: _merged(merge, table.to_pylist()))

        # Spark Connect cannot count partitions; two rounds of merging then serve hundreds.
        local = "connect" not in type(frame).__module__
        parts = frame.rdd.getNumPartitions() if local else FAN_IN**3
        while parts > FAN_IN:
            grouped = results.selectExpr("*", f"part div {FAN_IN} as bunch").groupBy("bunch")
            results, parts = grouped.applyInArrow(merge_group, _SCHEMA), -(-parts // FAN_IN)
        return _merged(merge, results.collect()) if parts else work([])


def spread_frame(data: Any) -> Spread | None:
    """The data as a frame on workers, if it is one."""
    engine = {"dask": _Dask, "pyspark": _Spark}.get(type(data).__module__.partition(".")[0])
    return engine(data) if engine and hasattr(data, "columns") else None
