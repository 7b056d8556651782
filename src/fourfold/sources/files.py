"""From the paths that a user typed to one table."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from fourfold.errors import InputError, listed, option
from fourfold.sources.header import Hints
from fourfold.sources.names import find_column
from fourfold.sources.stream import File, Text
from fourfold.sources.table import Job, Part, Table, Untyped

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TABLE_LOGS = ("_delta_log", "metadata/*.metadata.json", ".hoodie")
# A comment or a code fence may come first, for the JSON reader to refuse by its line.
_JSON_START = re.compile(rb'\s*(?:(?:#|//|```).*\n\s*)?(?:(\{)\s*["}]|\[\s*(?:[{\[]|\]\s*\Z))')


class Spool:
    """A temporary file that lasts as long as this object."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="fourfold-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


def open_files(paths: Sequence[str], hints: Hints) -> Table:
    found = [pair for path in paths for pair in _expand(path)]
    if not found:
        raise InputError("The list of files is empty. Name at least one.")
    seen = set()
    for file, _ in found:
        if file.path.resolve() in seen:
            raise InputError(f"{file.name} is given twice, so its rows would be. Name it once.")
        seen.add(file.path.resolve())
    return Files([_open(file, partitions, hints) for file, partitions in found])


def _expand(typed: str) -> Iterator[tuple[File, dict[str, str]]]:
    """The files that a path stands for, each with the columns that its folders spell out."""
    if typed == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        yield _spooled(sys.stdin.buffer, "standard input"), {}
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
            yield File(path, name), {}
        else:
            with File(path, name).open() as (_, pipe):
                yield _spooled(pipe, name), {}


def _folder(folder: Path) -> Iterator[tuple[File, dict[str, str]]]:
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
    for file in files:
        steps = file.path.relative_to(folder).parent.parts
        pairs = (map(unquote, step.split("=", 1)) for step in steps if "=" in step)
        yield file, {k: v.replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}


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


def _spooled(stream: BinaryIO, name: str) -> File:
    """A stream can be read only once, and typing its labels may take two readings."""
    spool = Spool()
    try:
        with spool.path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
    except OSError as error:
        raise InputError(
            f"{name} cannot be copied to {spool.path.parent}: {error.strerror}. "
            "Set TMPDIR to a folder with room for it."
        ) from None
    return File(spool.path, name, spool)


def _is_parquet(file: File) -> bool:
    return file.path.suffix.lower() in (".parquet", ".pq") or file.head(5) == b"PAR1\x15"


def _open(file: File, partitions: dict[str, str], hints: Hints) -> Table:
    """Tell the format by the contents: names mislead, and standard input has none."""
    if file.head(4) in _WORKBOOK_STARTS:
        from fourfold.sources.excel import Workbook

        return Workbook(file, hints)
    if hints.sheet is not None:
        raise InputError(f"{file.name} is not a workbook. Leave {option('sheet')} out.")
    if _is_parquet(file):
        from fourfold.sources.parquet import Parquet

        return Parquet(file, partitions)
    text = Text(file, hints.encoding)
    if start := _JSON_START.match(text.head()[0]):
        from fourfold.sources.jsons import JsonArray, JsonLines

        return JsonLines(text) if start[1] else JsonArray(text)
    from fourfold.sources.delimited import Delimited

    return Delimited(text, hints)


class Files(Table):
    """Tables with the same columns, in any order and letter case, one after another."""

    def __init__(self, tables: Sequence[Table]) -> None:
        first = tables[0]
        self._tables = tables
        self.name = first.name + (f" and {len(tables) - 1:,} more" if len(tables) > 1 else "")
        self.paths = [path for table in tables for path in table.paths]
        self._names = [_matched(first, table) for table in tables]
        types = {}
        for name in first.types:
            kinds = {t.types[own[name]] for t, own in zip(tables, self._names, strict=True)}
            # Where the files' types differ, the text of the values decides, as it does in CSV.
            mixed = Untyped(";") if Untyped(";") in kinds else Untyped()
            types[name] = kinds.pop() if len(kinds) == 1 else mixed
        self.types = types

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        for index, table in enumerate(self._tables):
            for job in table.jobs([self._names[index][name] for name in names]):
                yield partial(self._read, job, index, names)

    def _read(self, job: Job, index: int, names: Sequence[str]) -> Part:
        part = job()
        columns = {name: part.columns[self._names[index][name]] for name in names}
        return Part(columns, part.where, (index + (part.done or 0)) / len(self._tables))


def _matched(first: Table, other: Table) -> dict[str, str]:
    """What `other` calls each column of `first`."""
    own = {
        name: found
        for name in first.types
        if (found := name if name in other.types else find_column(other.types, name))
    }
    lacks = [name for name in first.types if name not in own]
    taken = set(own.values())
    adds = [name for name in other.types if name not in taken]
    if lacks or adds:
        changes = [f"{verb} {listed(n)}" for verb, n in (("lacks", lacks), ("adds", adds)) if n]
        raise InputError(
            f"The columns of {other.name} disagree with those of {first.name}: it "
            f"{' and '.join(changes)}. Give files with the same columns."
        )
    return own
