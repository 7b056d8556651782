"""From the paths that a user typed to one source."""

from __future__ import annotations

import glob
import os
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fourfold.columns.usual_names import is_unnamed
from fourfold.errors import InputError, listed, option
from fourfold.sources import strings
from fourfold.sources.batches import TypedSource
from fourfold.sources.frames import MemoryReader, ParquetReader, open_ipc
from fourfold.sources.headers import Hints
from fourfold.sources.memory import MemorySource
from fourfold.sources.names import column_of, find_column, find_name
from fourfold.sources.readers import ColumnType, Fetch, Reader, Untyped
from fourfold.sources.source import Part, Source, file_identity
from fourfold.sources.streams import File, TextFile, refusing_damage, spooled

_TABLE_LOGS = ("_delta_log", "metadata/*.metadata.json", ".hoodie")
_BINARY = re.compile(rb"\0\0|\x01\0|^%PDF")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def open_files(paths: Sequence[str], hints: Hints) -> Source:
    files = [file for path in paths for file in _expand(path)]
    if not files:
        raise InputError("The list of files is empty. Name at least one.")
    seen = set()
    for file in files:
        if file_identity(file.path) in seen:
            raise InputError(f"{file.name} is given twice, so its rows would be. Name it once.")
        seen.add(file_identity(file.path))
    opened = [_open(file, hints) for file in files]
    if len(opened) == 1 and isinstance(opened[0], MemorySource):
        return opened[0]
    readers = [MemoryReader(one) if isinstance(one, MemorySource) else one for one in opened]
    return TypedSource(FilesReader(readers, files))


def _expand(typed: str) -> Iterator[File]:
    """The files that a path stands for."""
    if typed == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        yield spooled(sys.stdin.buffer, "standard input")
        return
    name = os.path.expanduser(typed)
    names = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not names:
        if "://" in name:
            raise InputError(f"{typed} is not a local file. Download it first.")
        problem = "matches no file" if set(name) & set("*?") else "does not exist"
        raise InputError(f"{typed or 'A file with no name'} {problem}. Check the path.")
    for name in names:
        path = Path(name)
        if path.is_dir():
            yield from _folder(path)
        elif path.is_file():
            yield File(path, name)
        else:
            with File(path, name).open() as (_, pipe):
                yield spooled(pipe, name)


def _folder(folder: Path) -> list[File]:
    if any(next(folder.glob(log), None) for log in _TABLE_LOGS):
        raise InputError(
            f"{folder} is a Delta, Iceberg or Hudi table, whose files may also hold deleted rows. "
            "Load it with Spark, Polars or DuckDB, and pass that frame or save it as Parquet."
        )
    files = [file for path in _walk(folder) if _is_parquet(file := File(path, str(path)))]
    if not files:
        raise InputError(
            f"{folder} is a folder with no Parquet files. Name the files in it, as in "
            f"'{folder / '*.csv'}'."
        )
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this passes over neither linked folders nor unreadable ones."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from None
    for path in paths:
        # Spark and others keep their own records, such as `_SUCCESS`, beside the data.
        if not path.name.startswith(("_", ".")):
            yield from _walk(path) if path.is_dir() else [path]


def _is_parquet(file: File) -> bool:
    return file.path.suffix.lower() in (".parquet", ".pq") or file.head(5) == b"PAR1\x15"


def _open(file: File, hints: Hints) -> Reader | MemorySource:
    """Tell the format by the contents: names mislead, and standard input has none."""
    start, members = file.head(4096), list[str]()
    if start.startswith(b"PK\x03\x04"):
        members = _members(file := file.unpacked())
    if start.startswith(b"\xd0\xcf\x11\xe0") or "xl/workbook.xml" in members:
        from fourfold.sources.excel import ExcelReader

        return ExcelReader(file.unpacked(), hints)
    arrays = bool(members) and all(member.endswith(".npy") for member in members)
    if members and not arrays:
        return _open(_only_member(file, members), hints)
    binary = _BINARY.search(start) and not (hints.encoding or start.startswith(_UTF_16_MARKS))
    arrow, parquet = start.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")), _is_parquet(file)
    text = None if arrays or parquet or arrow or binary else TextFile(file, hints.encoding)
    if text and re.match(rb"\s*[{\[#/`]", text.head()[0]):
        from fourfold.sources.json import open_json

        if reader := open_json(text, hints):
            return reader
    if hints.sheet is not None:
        raise InputError(f"{file.name} is not a workbook or JSON. Leave {option('sheet')} out.")
    if text:
        from fourfold.sources.csv import CsvReader

        return CsvReader(text, hints)
    if arrays:
        return _arrays(file)
    if parquet or arrow:
        return (ParquetReader if parquet else open_ipc)(file.unpacked())
    raise InputError(
        f"{file.name} is not CSV, JSON, Parquet, Arrow, xlsx or npz. Save it as one of those."
    )


def _members(file: File) -> list[str]:
    """The files in a zip archive, without those that a system adds."""
    damage = refusing_damage(file.name, "zip or xlsx", UnicodeError, NotImplementedError)
    with damage, zipfile.ZipFile(file.path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
    if any(member.flag_bits & 0x61 or member.compress_type not in methods for member in members):
        raise InputError(
            f"{file.name} has a password, or a compression that Python cannot read, such as "
            "Deflate64. Unpack it, and name the file in it."
        )
    names = (PurePosixPath(member.filename) for member in members)
    return [
        str(name) for name in names if not name.name.startswith(".") and name.parts[0] != "__MACOSX"
    ]


def _only_member(file: File, members: list[str]) -> File:
    if {"xl/workbook.bin", "content.xml"} & set(members):
        raise InputError(f"{file.name} is an xlsb or OpenDocument file. Save it as xlsx or CSV.")
    if len(members) > 1:
        raise InputError(
            f"{file.name} holds several files: {listed(members)}. Unpack it, and name one."
        )
    return replace(file, member=members[0])


def _arrays(file: File) -> MemorySource:
    """NumPy's `savez`, whose arrays are the columns. Pickles are code, and are never loaded."""
    with refusing_damage(file.name, "npz"), np.load(file.path, allow_pickle=False) as archive:
        try:
            arrays = {name: array for name, array in archive.items() if array.ndim}
        except ValueError as error:
            raise InputError(
                f"{file.name} cannot be read ({str(error).rstrip('.')}). Save its arrays as "
                "numbers or text, as astype(str) makes them."
            ) from None
    return MemorySource(arrays, file.name, [Path(file.name)])


def _partitions(file: File) -> dict[str, str]:
    """The columns that a file's folders spell out, as in `country=FR/`."""
    steps = () if file.temporary else file.path.parent.parts
    pairs = (map(unquote, step.split("=", 1)) for step in steps if "=" in step)
    return {key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs if key}


class FilesReader(Reader):
    """Files with the same columns, in any order and letter case, one after another."""

    def __init__(self, readers: Sequence[Reader], files: Sequence[File]) -> None:
        first, self._readers = readers[0], readers
        self.name = first.name + (f" and {len(readers) - 1:,} more" if len(readers) > 1 else "")
        self.paths = [Path(file.name) for file in files]
        for other in readers[1:]:
            _check_same_columns(first, other)
        folders = [_partitions(file) for file in files]
        self._partitions = {
            key: [values[key] for values in folders]
            for key in folders[0]
            if all(key in values for values in folders) and not find_name(first.columns, key)
        }
        indexes = filter(is_unnamed, first.columns)
        lacking = {name for name in indexes if any(name not in r.columns for r in readers)}
        self.columns = [name for name in (*first.columns, *self._partitions) if name not in lacking]

    def type_of(self, name: str) -> ColumnType:
        if name in self._partitions:
            return Untyped()
        kinds = {reader.type_of(self._spelling(reader, name)) for reader in self._readers}
        # Where the files' types differ, the text of the values decides, as it does in CSV.
        return kinds.pop() if len(kinds) == 1 else Untyped(";" * (Untyped(";") in kinds))

    def _spelling(self, reader: Reader, name: str) -> str:
        return name if reader is self._readers[0] else column_of(reader.columns, name, reader.name)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        def read(fetch: Fetch, index: int, stored: Mapping[str, str]) -> Part[pa.Array]:
            part, count = fetch(), len(self._readers)
            columns = {name: part.columns[column] for name, column in stored.items()}
            for name in set(names) - set(stored):
                value = strings.from_strings([self._partitions[name][index]]).dictionary_encode()
                columns[name] = strings.take(value, np.zeros(part.rows, int))
            file, done = self._readers[index].name * (count > 1), (index + (part.done or 0)) / count
            return replace(part, columns=columns, done=done, file=file)

        for index, reader in enumerate(self._readers):
            stored = {n: self._spelling(reader, n) for n in names if n not in self._partitions}
            # Some column must tell how many rows there are.
            columns = list(dict.fromkeys(stored.values())) or [reader.columns[0]]
            reader.type_of(columns[0])
            yield from (partial(read, fetch, index, stored) for fetch in reader.fetches(columns))


def _check_same_columns(first: Reader, other: Reader) -> None:
    """Nested keys may come and go, as long as the wanted ones are there. So may an index."""
    if first.columns == other.columns:
        return
    lacks, adds = (
        [n for n in ours.columns if not (is_unnamed(n) or find_column(theirs.columns, n))]
        for ours, theirs in ((first, other), (other, first))
    )
    if lacks or adds:
        changes = [f"{verb} {listed(n)}" for verb, n in (("lacks", lacks), ("adds", adds)) if n]
        raise InputError(
            f"The columns of {other.name} disagree with those of {first.name}: it "
            f"{' and '.join(changes)}. Give files with the same columns."
        )
