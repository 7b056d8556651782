"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from pyarrow.parquet import FileMetaData, ParquetFile

from fourfold.sources.frames import FrameReader
from fourfold.sources.names import Address
from fourfold.sources.readers import batch_rows
from fourfold.sources.streams import DAMAGE, File, damaged
from fourfold.sources.totals import WINDOW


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
    def _open(self, dictionaries: Sequence[str] = ()) -> Iterator[ParquetFile]:
        try:
            # Unbuffered, Arrow reads whole row groups ahead, and memory grows with the file.
            with ParquetFile(
                pa.OSFile(str(self._stored.path)),
                read_dictionary=dictionaries,
                pre_buffer=False,
                buffer_size=1 << 20,
                page_checksum_verification=True,
            ) as parquet:
                yield parquet
        except (*DAMAGE, UnicodeError) as error:
            raise damaged(self._stored.name, "Parquet", error) from None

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


def _repeating_text(metadata: FileMetaData) -> set[str]:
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
