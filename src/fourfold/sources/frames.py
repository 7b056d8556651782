"""Whatever speaks Arrow: Polars, PyArrow and DuckDB frames, and Arrow and Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from fourfold.columns.coded import Coded
from fourfold.columns.containers import read
from fourfold.columns.devices import is_tensor
from fourfold.columns.indicators import is_sparse
from fourfold.errors import InputError, InputTypeError, quoted
from fourfold.sources import strings
from fourfold.sources.arrow_types import example_of, reach
from fourfold.sources.memory import MemorySource
from fourfold.sources.names import Address, addresses, locate, no_column
from fourfold.sources.readers import (
    BATCH_ROWS,
    ColumnType,
    Fetch,
    Reader,
    Untyped,
    batch_rows,
    general_type,
)
from fourfold.sources.source import WORDED_COLUMNS, Part, numbered
from fourfold.sources.streams import File, Spool, refusing_damage
from fourfold.sources.totals import WINDOW

if TYPE_CHECKING:
    import pyarrow.parquet as pq

Scan: TypeAlias = Callable[[list[str]], Iterable[pa.RecordBatch]]
"""Reads the given columns, and no others."""


class FrameReader(Reader):
    """Columns with types of their own. Rows count from 0 in a frame and from 1 in a file."""

    def __init__(
        self,
        schema: pa.Schema,
        scan: Scan,
        rows: int | None = None,
        file: File | None = None,
        untyped: Set[str] = frozenset(),
    ) -> None:
        self._schema, self._scan, self._rows, self._untyped = schema, scan, rows, untyped
        self.name = file.name if file else self.name
        self.row_prefix, self._first = (f"{file.name}, row", 1) if file else ("row", 0)
        examples = ((field.name, example_of(field)) for field in schema)
        self._addresses = addresses(examples, file.name if file else "The data")
        self.columns = list(self._addresses)

    def type_of(self, name: str) -> ColumnType:
        key, steps = locate(self._addresses, name, self.name)
        field = self._schema.field(key)
        if (column := reach(pa.nulls(0, field.type), field, steps)) is None:
            raise no_column(name, self.columns, self.name)
        return Untyped() if key in self._untyped else general_type(column.type)

    def _batches(self, wanted: Sequence[Address[str]]) -> Iterable[pa.RecordBatch]:
        return self._scan(list(dict.fromkeys(address.key for address in wanted)))

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        wanted = {name: locate(self._addresses, name, self.name) for name in names}
        start, step = 0, batch_rows(len(names))
        for batch in self._batches(list(wanted.values())):
            for at in range(0, batch.num_rows, step):
                yield partial(self._read, batch.slice(at, step), wanted, start + at)
            start += batch.num_rows

    def _read(
        self, batch: pa.RecordBatch, wanted: Mapping[str, Address[str]], start: int
    ) -> Part[pa.Array]:
        columns = {
            name: reach(batch[key], self._schema.field(key), steps)
            for name, (key, steps) in wanted.items()
        }
        where = numbered(self.row_prefix, self._first + start)
        done = (start + batch.num_rows) / self._rows if self._rows else None
        return Part(columns, batch.num_rows, where, partial(self._words, start), done)

    def _words(self, offset: int, start: int, stop: int) -> list[list[object]]:
        keys = [field.name for field in self._schema if strings.is_text(field.type)]
        cells: dict[str, list[object]] = {key: [] for key in keys[:WORDED_COLUMNS]}
        start, stop = start + offset, stop + offset
        for batch in self._scan(list(cells)) if cells else ():
            for key, texts in cells.items():
                texts += batch[key][max(start, 0) : stop].to_pylist()
            start, stop = start - batch.num_rows, stop - batch.num_rows
            if stop <= 0:
                break
        return list(cells.values())


def open_frame(data: Any) -> FrameReader:
    library = type(data).__module__.partition(".")[0].lstrip("_")
    if library == "polars" and hasattr(data, "collect_schema"):
        return _polars(data)
    if library == "duckdb" and hasattr(data, "project"):
        return FrameReader(pa.table(data.limit(0)).schema, partial(_scan_relation, data))
    if library == "pyarrow" and hasattr(data, "scanner"):
        return FrameReader(data.schema, lambda names: data.to_batches(columns=names))
    if isinstance(data, pa.Table | pa.RecordBatch):
        table = pa.table(data)
        return FrameReader(table.schema, lambda names: table.select(names).to_batches(), len(table))
    if hasattr(data, "__arrow_c_stream__"):
        try:
            return _spooled(pa.RecordBatchReader.from_stream(data))
        except pa.ArrowInvalid as error:
            raise InputError(f"The data cannot be read as a table: {error}") from None
    raise InputTypeError(
        f"The data is of type {type(data).__name__}. Pass a path, a list of paths, a dict of "
        "columns, or a pandas, Polars, PyArrow, DuckDB, Dask or Spark frame."
    )


def _polars(frame: Any) -> FrameReader:
    import polars as pl

    # Arrow has no such types, so the text of these values decides, as it does in CSV.
    foreign = {
        name
        for name, kind in frame.collect_schema().items()
        if kind.is_object() or "Int128" in str(kind)
    }

    def chosen(frame: Any, names: Iterable[str]) -> Any:
        def as_text(values: pl.Series) -> pl.Series:
            return pl.Series([None if v is None else str(v) for v in values], dtype=pl.String)

        texts = [pl.col(n).map_batches(as_text, pl.String) for n in names if n in foreign]
        return frame.select(names).with_columns(texts)

    def scan(names: list[str]) -> Iterator[pa.RecordBatch]:
        pieces = [some := chosen(frame, names)]
        if hasattr(some, "iter_slices"):  # Text is copied, a piece at a time and ahead of its use.
            pieces = some.iter_slices(BATCH_ROWS)
        elif hasattr(some, "collect_batches"):
            pieces = some.collect_batches(chunk_size=BATCH_ROWS)
        elif hasattr(some, "collect"):  # Older Polars can only collect at once.
            pieces = [some.collect()]
        for piece in pieces:
            # Up to Polars 1.41 at least, a streamed piece with a null record is no valid Arrow.
            yield from (piece.rechunk() if rows is None else piece).to_arrow().to_batches()

    kinds = {n: pl.String if n in foreign else t for n, t in frame.collect_schema().items()}
    rows = None if hasattr(frame, "collect") else len(frame)
    return FrameReader(pl.DataFrame(schema=kinds).to_arrow().schema, scan, rows, untyped=foreign)


def _scan_relation(relation: Any, names: list[str]) -> pa.RecordBatchReader:
    escaped = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
    return pa.RecordBatchReader.from_stream(relation.project(escaped))


def _spooled(reader: pa.RecordBatchReader) -> FrameReader:
    """A reader can be read only once, and a source as often as its caller needs."""
    spool = Spool()
    with pa.ipc.new_stream(str(spool.path), reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    return open_ipc(File(spool.path, "the data", spool), name_rows=False)


def open_ipc(file: File, name_rows: bool = True) -> FrameReader:
    """A Feather or Arrow file, or a stream such as Hugging Face's datasets keep."""
    opener = pa.ipc.open_file if file.head(6) == b"ARROW1" else pa.ipc.open_stream

    def scan(names: list[str]) -> Iterator[pa.RecordBatch]:
        options = pa.ipc.IpcReadOptions(included_fields=sorted(map(schema.get_field_index, names)))
        with refusing_damage(file.name, "Arrow"), pa.OSFile(str(file.path)) as handle:
            batches = reader = opener(handle, options=options)
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                batches = map(reader.get_batch, range(reader.num_record_batches))
            for batch in batches:
                batch.validate(full=True)  # Arrow trusts these files, and would crash on damage.
                yield batch

    with refusing_damage(file.name, "Arrow"), pa.OSFile(str(file.path)) as handle:
        schema = opener(handle).schema
    return FrameReader(schema, scan, file=file if name_rows else None)


class ParquetReader(FrameReader):
    def __init__(self, file: File) -> None:
        self._stored = file
        with self._open() as parquet:
            schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
            # Asked to make a dictionary of one, Arrow forgets that it had an order.
            coded = {field.name for field in schema if pa.types.is_dictionary(field.type)}
            self._repeating = _repeating_text(parquet.metadata) - coded
        super().__init__(schema, self._scan_some, rows, file)

    @contextmanager
    def _open(self, dictionaries: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
        import pyarrow.parquet as pq

        with (
            refusing_damage(self._stored.name, "Parquet", UnicodeError),
            pq.ParquetFile(
                pa.OSFile(str(self._stored.path)),
                read_dictionary=dictionaries,
                pre_buffer=False,  # or Arrow reads whole row groups ahead, and memory grows
                buffer_size=1 << 20,
                page_checksum_verification=True,
            ) as parquet,
        ):
            yield parquet

    def _scan_some(self, keys: list[str]) -> Iterator[pa.RecordBatch]:
        """In small batches, for a look at a few rows."""
        with self._open() as parquet:
            yield from parquet.iter_batches(WINDOW, columns=keys)

    def _batches(self, wanted: Sequence[Address[str]]) -> Iterator[pa.RecordBatch]:
        text = [key for key, _ in wanted if key in self._repeating]
        stored = list(dict.fromkeys(map(self._stored_name, wanted)))
        with self._open(text) as parquet:
            yield from parquet.iter_batches(batch_rows(len(wanted)) // 2, columns=stored)

    def _stored_name(self, address: Address[str]) -> str:
        """Each key of a record is stored apart, so the others need not be read."""
        name, kind = address.key, self._schema.field(address.key).type
        for step in address.steps:
            if not (isinstance(step, str) and pa.types.is_struct(kind)):
                break
            name, kind = f"{name}.{step}", kind.field(step).type
        return name


def _repeating_text(metadata: pq.FileMetaData) -> set[str]:
    """The columns that are quicker to read as dictionaries, as a few bytes a row show."""
    if not metadata.num_row_groups:
        return set()
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
    return {
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY"
        and chunk.total_uncompressed_size < 4 * chunk.num_values
    }


class MemoryReader(Reader):
    """A dict or a pandas frame in Arrow's form, each column once it is asked for."""

    def __init__(self, source: MemorySource) -> None:
        self.name, self.paths, self.columns = source.name, source.paths, source.columns
        self._array = cache(lambda name: as_arrow(source.column(name), name))

    def type_of(self, name: str) -> ColumnType:
        return self._frame([name]).type_of(name)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        return self._frame(names).fetches(names)

    def _frame(self, names: Sequence[str]) -> Reader:
        arrays = {name: self._array(name) for name in names}
        if len({len(array) for array in arrays.values()}) > 1:
            sizes = ", ".join(f"{quoted(name)} {len(array):,}" for name, array in arrays.items())
            raise InputError(f"The columns differ in length: {sizes}. Give each one value a row.")
        frame = open_frame(pa.table(arrays))
        frame.row_prefix = f"{self.name}, row" if self.paths else "row"
        return frame


def as_arrow(column: Any, name: str) -> pa.Array:
    """The caller's column, or a batch's, in one piece."""
    column = column.to_arrow() if hasattr(column, "to_arrow") else column
    if is_sparse(column):
        raise InputError(f"{quoted(name)} is sparse, so it cannot be matched by id. Make it dense.")
    flat = getattr(column, "ndim", 1) == 1 and not is_tensor(column)
    if flat and not isinstance(column, pa.Array | pa.ChunkedArray | Coded):
        with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            column = pa.array(column, from_pandas=True)
    if isinstance(column, pa.Array | pa.ChunkedArray):
        chunks = getattr(column, "chunks", [column])
        whole = strings.concatenate(chunks) if chunks else pa.nulls(0, column.type)
        return reach(whole, pa.field(name, whole.type), ())
    values = read(column, name)
    if isinstance(values, Coded):  # Python objects of several types are compared as text.
        labels = (None if label is None else str(label) for label in values.labels)
        array = pa.array(labels, pa.string()).take(values.codes.reshape(-1))
    else:
        array = pa.array(values.reshape(-1), from_pandas=True)
    for width in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, width)
    return array
