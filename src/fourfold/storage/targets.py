"""Write a file: whole or not at all, and never over an input."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from fourfold.errors import InputError, quoted

Location: TypeAlias = str | os.PathLike[str]


def _real(path: Location) -> Path:
    """The file that a path leads to. Replacing that one leaves a link a link."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def _same(target: Path, source: Location) -> bool:
    try:
        return target.samefile(_real(source))
    except OSError:
        return False


def _feeds_standard_input(target: Path, piped: bool) -> bool:
    """A pipe does not say where it comes from, but `cat` or `head` would bring the first line."""
    try:
        if not target.is_file() or os.path.samestat(target.stat(), os.fstat(0)):
            return target.is_file()
        stream = getattr(sys.stdin, "buffer", None)
        if not (piped and isinstance(stream, io.BufferedReader)) or stream.isatty():
            return False
        first = b"".join(stream.peek().splitlines(keepends=True)[:1])
        with target.open("rb") as file:
            return len(first) > 3 and file.read(len(first)) == first
    except OSError:
        return False


def check_target(
    path: Location, inputs: Collection[Location] = (), suffixes: Collection[str] | None = None
) -> None:
    """Refuse a path that cannot or must not be written."""
    target = _real(path)
    if suffixes is not None and Path(path).suffix.lower() not in suffixes:
        problem = f"its ending names no format. Use one of {', '.join(suffixes)}."
    elif any(_same(target, source) for source in inputs):
        problem = "it is one of the input files. Choose another name."
    elif _feeds_standard_input(target, "-" in inputs):
        problem = "standard input is read from it. Choose another name."
    elif not os.path.isdir(target.parent):
        problem = f"there is no folder {quoted(os.path.dirname(path))}. Create it first."
    elif os.path.exists(target) and not os.path.isfile(target):
        problem = "it is a folder or a device, not a file. Choose another name."
    elif not all(os.access(p, os.W_OK) for p in (target.parent, target) if os.path.exists(p)):
        problem = "it or its folder is read-only. Choose another place."
    else:
        return
    raise InputError(f"Cannot write {os.fspath(path)!r}: {problem}")


def write_whole(path: Location, chunks: Iterable[bytes]) -> None:
    """Write beside the file and then take its place, so that a failure leaves the old one."""
    target = _real(path)
    # Not `tempfile`: its files are private, where a report should get the usual permissions.
    partial = target.with_name(f".fourfold-{os.urandom(8).hex()}.tmp")
    try:
        with open(partial, "xb") as file:
            with suppress(OSError):
                shutil.copymode(target, partial)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        if error.filename == os.fspath(partial):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            partial.unlink()
