"""Polars, PyArrow and DuckDB frames, and anything else that speaks Arrow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from fourfold.errors import InputError, InputTypeError, quoted
from fourfold.sources.files import Spool
from fourfold.sources.memory import MemorySource
from fourfold.sources.names import by_name
from fourfold.sources.table import BATCH_ROWS, Job, Table, record_jobs

Scan = Callable[[list[str]], Iterable[Any]]
"""Reads the given columns, and no others, as record batches."""


class Frame(Table):
    def __init__(self, schema: Any, scan: Scan, rows: int | None = None) -> None:
        self._scan, self._rows = scan, rows
        self._keys = by_name(schema.names)
        self.types = {name: schema.field(key).type for name, key in self._keys.items()}

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        batches = self._scan([self._keys[name] for name in names])
        return record_jobs(iter(batches), names, self._rows, "row", 0)


def open_frame(data: Any) -> Frame:
    library = type(data).__module__.partition(".")[0].lstrip("_")
    if library == "polars" and hasattr(data, "collect_schema"):
        schema = pa.table(data.clear().lazy().collect()).schema
        if not hasattr(data, "collect"):
            return Frame(
                schema, lambda names: data.select(names).to_arrow().to_batches(), len(data)
            )
        return Frame(schema, partial(_scan_lazy, data))
    if library == "duckdb" and hasattr(data, "project"):
        return Frame(pa.table(data.limit(0)).schema, partial(_scan_relation, data))
    if library == "pyarrow" and hasattr(data, "scanner"):
        return Frame(data.schema, lambda names: data.to_batches(columns=names))
    if isinstance(data, pa.Table | pa.RecordBatch):
        table = pa.table(data)
        return Frame(table.schema, lambda names: table.select(names).to_batches(), len(table))
    if hasattr(data, "__arrow_c_stream__"):
        try:
            return _spooled(pa.RecordBatchReader.from_stream(data))
        except pa.ArrowInvalid as error:
            raise InputError(f"The data cannot be read as a table: {error}") from None
    raise InputTypeError(
        f"The data is of type {type(data).__name__}. Pass a path, a list of paths, a dict of "
        "columns, or a pandas, Polars, PyArrow or DuckDB frame."
    )


def _scan_lazy(frame: Any, names: list[str]) -> Iterator[Any]:
    chosen = frame.select(names)
    streams = hasattr(chosen, "collect_batches")  # Older Polars can only collect at once.
    for piece in chosen.collect_batches(chunk_size=BATCH_ROWS) if streams else [chosen.collect()]:
        yield from piece.to_arrow().to_batches()


def _scan_relation(relation: Any, names: list[str]) -> Any:
    escaped = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
    return pa.RecordBatchReader.from_stream(relation.project(escaped))


def _spooled(reader: Any) -> Frame:
    """A reader can be read only once, and a source as often as its caller needs."""
    spool, rows = Spool(), 0
    with pa.ipc.new_stream(str(spool.path), reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
            rows += batch.num_rows

    def scan(names: list[str]) -> Iterator[Any]:
        with pa.OSFile(str(spool.path)) as file:
            yield from (batch.select(names) for batch in pa.ipc.open_stream(file))

    return Frame(reader.schema, scan, rows)


def memory_frame(source: MemorySource) -> Frame:
    """A dict or a pandas frame in Arrow form, which only a join needs."""
    arrays = {}
    for name in source.columns:
        column = source.column(name)
        try:
            if getattr(column, "ndim", 1) == 2:
                column = column.tolist()
            arrays[name] = pa.array(column, from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):
            # Python objects of several types, which are compared as text.
            text = [None if value is None or value != value else str(value) for value in column]
            arrays[name] = pa.array(text, pa.string())
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{quoted(name)} {len(array):,}" for name, array in arrays.items())
        raise InputError(f"The columns differ in length: {lengths}. Give each one value a row.")
    return open_frame(pa.table(arrays))
