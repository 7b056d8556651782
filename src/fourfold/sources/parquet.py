"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from fourfold.errors import InputError
from fourfold.sources import cells
from fourfold.sources.names import by_name
from fourfold.sources.stream import File
from fourfold.sources.table import Job, Table, Untyped, batch_rows, record_jobs


class Parquet(Table):
    """One file. `partitions` are the columns that its folders spell out, as in `country=FR/`."""

    def __init__(self, file: File, partitions: Mapping[str, str]) -> None:
        self._file = file
        self.name, self.paths = file.name, [file.path]
        with self._open() as parquet:
            schema = parquet.schema_arrow
        self._stored = by_name(schema.names, self.name)
        self._partitions = {k: v for k, v in partitions.items() if k not in self._stored}
        self.types = {
            name: pa.string() if cells.is_text(kind := schema.field(key).type) else kind
            for name, key in self._stored.items()
            if not name.startswith("__index_level_")
        } | dict.fromkeys(self._partitions, Untyped())

    @contextmanager
    def _open(self, dictionaries: Sequence[str] = ()) -> Iterator[Any]:
        try:
            # Unbuffered, Arrow reads whole row groups ahead, and memory grows with the file.
            with ParquetFile(
                pa.OSFile(str(self._file.path)),
                read_dictionary=dictionaries,
                pre_buffer=False,
                buffer_size=1 << 20,
                page_checksum_verification=True,
            ) as parquet:
                yield parquet
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{self.name}: the Parquet file is truncated or damaged "
                f"({str(error).strip().rstrip('.')}). Copy or write it again."
            ) from None

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        stored = [self._stored[name] for name in names if name in self._stored]
        text = [self._stored[name] for name in names if self.types[name] == pa.string()]
        with self._open(text) as parquet:
            batches = parquet.iter_batches(batch_rows(len(names)) // 2, columns=stored)
            filled = (self._filled(batch, names) for batch in batches)
            yield from record_jobs(filled, names, parquet.metadata.num_rows, f"{self.name}, row", 1)

    def _filled(self, batch: Any, names: Sequence[str]) -> Any:
        columns = [
            batch[self._stored[name]]
            if name in self._stored
            else pa.repeat(self._partitions[name], batch.num_rows)
            for name in names
        ]
        return pa.RecordBatch.from_arrays(columns, list(names))
