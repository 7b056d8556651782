"""A file's bytes, uncompressed and as UTF-8, in blocks of whole records."""

from __future__ import annotations

import codecs
import gzip
import math
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from itertools import islice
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
    """For a spooled stream, the folder that is removed once nothing refers to it."""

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


def _encoding(file: File, head: bytes, given: str | None) -> str:
    if given is None:
        import charset_normalizer

        if len(head) == HEAD_BYTES:
            # End between characters: at a line break, and at an even offset for UTF-16.
            head = head[: (head.rfind(b"\n") + 1) // 2 * 2 or None]
        # Take the first that fits: by its own ranking, the library reads some UTF-8 as cp1252.
        fits = charset_normalizer.from_bytes(
            head, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        if not fits:
            raise InputError(f"{file.name}: {not_text('UTF-8, UTF-16 or Windows-1252')}")
        given = min((fit.encoding for fit in fits), key=_ENCODINGS.index)
    try:
        "x".encode(given)
    except (LookupError, UnicodeError):
        raise InputError(
            f"{option('encoding')} is {quoted(given)}, which is not an encoding. "
            "Try utf-8, utf-16 or cp1252."
        ) from None
    return codecs.lookup(given).name


class Text:
    """A text file."""

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file = file
        self.encoding = _encoding(file, file.head(HEAD_BYTES), encoding)

    def chunks(self, size: int) -> Iterator[tuple[bytes, bool, float]]:
        """Pieces of UTF-8, each with whether it is the last and the share of the file read."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        with self.file.open() as (contents, raw):
            total = max(os.fstat(raw.fileno()).st_size, 1)
            first, last, lines = True, False, 1
            while not last:
                data = contents.read(size)
                last = not contents.peek(1)
                if self.encoding != "utf-8":
                    try:
                        data = decoder.decode(data, last).encode()
                    except UnicodeError as error:
                        good = data[: getattr(error, "start", 0)].decode(self.encoding, "replace")
                        place = f"{self.file.name}, line {lines + line_breaks(good.encode()):,}"
                        raise InputError(f"{place}: {not_text(self.encoding)}") from None
                    lines += data.count(b"\n")
                yield (
                    data.removeprefix(codecs.BOM_UTF8) if first else data,
                    last,
                    raw.tell() / total,
                )
                first = False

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
                line = self.block(cut, skip, number, read=False)[1] + line_breaks(
                    data[: bad.offset]
                )
                raise InputError(f"{self.file.name}, line {line:,}: {bad.cause}") from None
            yield Block(whole, number, last, done)

    def block(self, cut: Cut, skip: int, number: int, *, read: bool = True) -> tuple[bytes, int]:
        """A block and its first line, found by reading again: only errors need line numbers."""
        blocks = self.blocks(cut, skip)
        line = 1 + line_breaks(self.head()[0][:skip])
        line += sum(line_breaks(block.data) for block in islice(blocks, number))
        return next(blocks).data if read else b"", line
