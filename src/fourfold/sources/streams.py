"""A file's bytes, unpacked and as UTF-8, in blocks of whole records."""

from __future__ import annotations

import codecs
import lzma
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from itertools import count, islice
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fourfold.errors import InputError, option, quoted
from fourfold.kernels.threads import BLOCK, spans

HEAD_BYTES = 4 << 20
BLOCK_BYTES = 4 << 20
LONGEST_RECORD = 16 << 20

_PACKINGS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
    **{bytes([0x50 + n]) + b"\x2a\x4d\x18": "zstd" for n in range(16)},  # a skippable frame
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ\0": "xz",
}
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
"""What the libraries raise for bytes that are not what their format says."""

Cut: TypeAlias = Callable[[bytes, bool], tuple[bytes, bytes]]
"""Splits text into whole records and the rest. Its second argument is true at the file's end."""


class BadText(Exception):
    """A fault at an offset of a block, for the stream to put a line number to."""

    def __init__(self, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause


class Spool:
    """A temporary file that lasts as long as this object."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="fourfold-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


@contextmanager
def refusing_damage(name: str, kind: str, *more: type[Exception]) -> Iterator[None]:
    """Turns what a library raises for a file of this kind into a refusal."""
    try:
        yield
    except (*DAMAGE, *more) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{name} cannot be read: {os.strerror(error.errno)}.") from None
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"{name}: the {kind} file is truncated or damaged ({cause}). Copy or write it again."
        ) from None


@dataclass(frozen=True)
class File:
    """A file on disk, and what its user calls it."""

    path: Path
    name: str
    temporary: Spool | None = None
    """For a copy, the temporary file, which is removed once nothing refers to it."""
    member: str | None = None
    """For a zip archive, the file in it."""

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The contents, and the file beneath them, whose position shows progress."""
        with refusing_damage(self.name, "text"), self.path.open("rb") as raw:
            packings = (name for start, name in _PACKINGS.items() if raw.peek(8).startswith(start))
            if not (packing := "zip" if self.member else next(packings, None)):
                yield raw, raw
                return
            with (
                refusing_damage(self.name, packing),
                BufferedReader(self._unpacking(raw, packing)) as contents,
            ):
                yield contents, raw

    def _unpacking(self, raw: IO[bytes], packing: str) -> pa.NativeFile:
        if self.member:
            return zipfile.ZipFile(raw).open(self.member)
        return lzma.open(raw) if packing == "xz" else pa.CompressedInputStream(raw, packing)

    def head(self, size: int) -> bytes:
        with self.open() as (contents, _):
            return contents.read(size)

    def unpacked(self) -> File:
        """The contents as a file of their own, for the formats that are not read in order."""
        with self.open() as (contents, raw):
            return self if contents is raw else spooled(contents, self.name)


def spooled(stream: IO[bytes], name: str) -> File:
    """A copy of a stream, which can itself be read only once."""
    spool = Spool()
    try:
        with spool.path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
    except OSError as error:
        if not error.errno:  # The fault is in the stream.
            raise
        raise InputError(
            f"{name} cannot be copied to {spool.path.parent}: {error.strerror}. "
            "Set TMPDIR to a folder with room for it."
        ) from None
    return File(spool.path, name, spool)


def line_breaks(data: bytes) -> int:
    octets = np.frombuffer(data, np.uint8)
    pieces = spans(len(octets), 4 * BLOCK)  # A mask of the whole would cost its page faults.
    feeds = sum(int(np.count_nonzero(octets[at] == ord("\n"))) for at in pieces)
    if b"\r" not in data:
        return feeds
    returns = np.flatnonzero(octets == ord("\r"))
    return feeds + int(np.count_nonzero(octets.take(returns + 1, mode="clip") != ord("\n")))


def last_line_end(data: bytes, before: int) -> int:
    """Just past the last line break, or 0. A final CR waits for the LF that may follow it."""
    return data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, min(before, len(data) - 1)) + 1


def not_text(encoding: str) -> str:
    return (
        f"the text is not valid {encoding}. Name its encoding, as in "
        f"{option('encoding', 'cp1252')}, or save it as UTF-8."
    )


class TextBlock(NamedTuple):
    data: bytes
    number: int
    line: int
    """The number of its first line in the file."""
    lines: int
    done: float


class TextFile:
    """Unless it is given, the encoding matters only from the first piece that is not ASCII."""

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file, self._encoding = file, encoding
        try:
            "x".encode(encoding or "utf_8")
        except (LookupError, ValueError):
            raise InputError(
                f"{option('encoding')} is {quoted(encoding)}, which is not an encoding. "
                "Try utf-8, utf-16 or cp1252."
            ) from None

    def _encoding_of(self, data: bytes, last: bool) -> str:
        try:
            # Valid UTF-8 is never in doubt, though the library takes some of it for cp1252.
            codecs.utf_8_decode(data, "strict", last)
            return "utf_8"
        except UnicodeDecodeError as error:
            from charset_normalizer import from_bytes

            if fit := from_bytes(data, cp_isolation=["utf_16", "cp1252"]).best():
                return fit.encoding
            around = data[max(error.start - 10, 0) : error.start + 20]
            raise InputError(
                f"{self.file.name} is not UTF-8, nor plainly UTF-16 or Windows-1252, as at "
                f"{around!r}. Name its encoding, as in {option('encoding', 'cp1251')}, "
                "shift_jis, gbk or cp1252, or save it as UTF-8."
            ) from None

    def chunks(self, size: int) -> Iterator[tuple[bytes, bool, float]]:
        """Pieces of UTF-8, each with whether it is the last and the share of the file read."""
        decoder = None
        with self.file.open() as (contents, raw):
            total = max(os.fstat(raw.fileno()).st_size, 1)
            for number in count():
                data = contents.read(size)
                last = len(data) < size
                if not (self._encoding or data.isascii()):
                    self._encoding = self._encoding_of(data, last)
                if self._encoding and codecs.lookup(self._encoding).name != "utf-8":
                    decoder = decoder or codecs.getincrementaldecoder(self._encoding)()
                    try:
                        data = decoder.decode(data, last).encode()
                    except UnicodeError as error:
                        good = data[: getattr(error, "start", 0)].decode(self._encoding, "replace")
                        before = (piece for piece, _, _ in islice(self.chunks(size), number))
                        line = 1 + sum(map(line_breaks, before)) + good.count("\n")
                        raise InputError(
                            f"{self.file.name}, line {line:,}: {not_text(self._encoding)}"
                        ) from None
                yield data if number else data.removeprefix(BOM_UTF8), last, raw.tell() / total
                if last:
                    return

    def head(self) -> tuple[bytes, bool]:
        """The start of the text, and whether that is all of it."""
        return next(self.chunks(HEAD_BYTES))[:2]

    def blocks(self, cut: Cut, skip: int = 0, line: int = 1) -> Iterator[TextBlock]:
        """The text after the first `skip` bytes, where line number `line` starts."""
        rest = b""
        for number, (data, last, done) in enumerate(self.chunks(BLOCK_BYTES)):
            data, skip = rest + data[skip:], max(skip - len(data), 0)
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
                line += line_breaks(data[: bad.offset])
                raise InputError(f"{self.file.name}, line {line:,}: {bad.cause}") from None
            if whole:
                lines = line_breaks(whole) + (not whole.endswith((b"\n", b"\r")))
                yield TextBlock(whole, number, line, lines, done)
                line += lines


def row_places(
    block: TextBlock,
    rows: int,
    name: str,
    blocks: Callable[[], Iterator[TextBlock]],
    offsets: Callable[[bytes], Iterator[int]],
) -> Callable[[int], str]:
    """Names the rows of a block by their lines, without holding on to its text.

    Unless each line is a row, the block is read again, for `offsets` to say where its rows start.
    """
    number, line, regular = block.number, block.line, block.lines == rows

    def where(row: int) -> str:
        if not regular:
            data = next(block.data for block in blocks() if block.number == number)
            row = line_breaks(data[: next(islice(offsets(data), row, None))])
        return f"{name}, line {line + row:,}"

    return where
