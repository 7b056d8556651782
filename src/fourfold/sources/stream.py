"""A file's bytes, uncompressed and as UTF-8, in blocks of whole records."""

from __future__ import annotations

import codecs
import gzip
import math
import os
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from fourfold.errors import InputError, option, quoted

HEAD_BYTES = 4 << 20
BLOCK_BYTES = 4 << 20
LONGEST_RECORD = 16 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

Cut = Callable[[bytes, bool], tuple[bytes, bytes]]
"""Splits text into whole records and the rest. Its second argument is true at the file's end."""


class BadText(Exception):
    """A fault at an offset of a block, for the stream to put a line number to."""

    def __init__(self, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause


class Block(NamedTuple):
    data: bytes
    number: int
    last: bool
    done: float


@dataclass(frozen=True)
class File:
    """A file on disk, and what its user calls it."""

    path: Path
    name: str
    keeper: object = None
    """For a spooled stream, the temporary file, which is removed once nothing refers to it."""

    @contextmanager
    def open(self) -> Iterator[tuple[BufferedReader | gzip.GzipFile, BufferedReader]]:
        """The contents, and the file beneath them, whose position shows progress."""
        try:
            with self.path.open("rb") as raw:
                yield gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw, raw
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{self.name}: the gzip file is truncated or damaged ({error}). "
                "Copy or write it again."
            ) from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from None

    def head(self, size: int) -> bytes:
        with self.open() as (contents, _):
            return contents.read(size)


def line_breaks(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def last_line_end(data: bytes, before: int) -> int:
    """Just past the last line break, or 0. A final CR waits for the LF that may follow it."""
    return data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, min(before, len(data) - 1)) + 1


def not_text(encoding: str) -> str:
    return (
        f"the text is not valid {encoding}. Name its encoding, as in "
        f"{option('encoding', 'cp1252')}, or save it as UTF-8."
    )


def _encoding(data: bytes, last: bool) -> str:
    import charset_normalizer

    # End between characters: at a line break, and at an even offset for UTF-16.
    sample = data if last else data[: last_line_end(data, len(data)) // 2 * 2 or None]
    fits = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    # By its own ranking, the library reads some UTF-8 as cp1252.
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index, default="utf_8")


class Text:
    """A text file. Unless it is given, its encoding matters only from the first non-ASCII piece."""

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file, self._encoding = file, encoding
        try:
            "x".encode(encoding or "utf_8")
        except (LookupError, UnicodeError):
            raise InputError(
                f"{option('encoding')} is {quoted(encoding)}, which is not an encoding. "
                "Try utf-8, utf-16 or cp1252."
            ) from None

    def chunks(self, size: int) -> Iterator[tuple[bytes, bool, float]]:
        """Pieces of UTF-8, each with whether it is the last and the share of the file read."""
        decoder = None
        with self.file.open() as (contents, raw):
            total = max(os.fstat(raw.fileno()).st_size, 1)
            for number in count():
                data = contents.read(size)
                last = not contents.peek(1)
                if not (self._encoding or data.isascii()):
                    self._encoding = _encoding(data, last)
                if self._encoding and codecs.lookup(self._encoding).name != "utf-8":
                    decoder = decoder or codecs.getincrementaldecoder(self._encoding)()
                    try:
                        data = decoder.decode(data, last).encode()
                    except UnicodeError as error:
                        good = data[: getattr(error, "start", 0)].decode(self._encoding, "replace")
                        before = (piece for piece, _, _ in islice(self.chunks(size), number))
                        line = 1 + sum(map(line_breaks, before)) + line_breaks(good.encode())
                        raise InputError(
                            f"{self.file.name}, line {line:,}: {not_text(self._encoding)}"
                        ) from None
                yield data if number else data.removeprefix(BOM_UTF8), last, raw.tell() / total
                if last:
                    return

    def head(self) -> tuple[bytes, bool]:
        """The start of the text, and whether that is all of it."""
        return next(self.chunks(HEAD_BYTES))[:2]

    def blocks(self, cut: Cut, skip: int = 0) -> Iterator[Block]:
        """The text after the first `skip` bytes."""
        rest, unread = b"", skip
        for number, (data, last, done) in enumerate(self.chunks(BLOCK_BYTES)):
            data, unread = rest + data[unread:], max(unread - len(data), 0)
            try:
                whole, rest = cut(data, last)
                if len(rest) > LONGEST_RECORD:
                    cause = "a quote never closes, or " if b'"' in rest else ""
                    raise BadText(
                        len(data) - len(rest),
                        f"{cause}the row is longer than the limit of {LONGEST_RECORD >> 20} MB. "
                        "Check the quotes and line breaks from here on.",
                    )
            except BadText as bad:
                line = self.first_line(cut, skip, number) + line_breaks(data[: bad.offset])
                raise InputError(f"{self.file.name}, line {line:,}: {bad.cause}") from None
            yield Block(whole, number, last, done)

    def block(self, cut: Cut, skip: int, number: int) -> bytes:
        return next(islice(self.blocks(cut, skip), number, None)).data

    def first_line(self, cut: Cut, skip: int, number: int) -> int:
        """Where a block starts, found by reading again: only errors need line numbers."""
        before = (block.data for block in islice(self.blocks(cut, skip), number))
        return 1 + line_breaks(self.head()[0][:skip]) + sum(map(line_breaks, before))
