"""Write a file: whole or not at all, and never over data."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from fourfold.errors import InputError, quoted
from fourfold.sources.source import file_identity

Location: TypeAlias = str | os.PathLike[str]

_HEAD_BYTES = 1 << 22
# Tables are told by their contents and may have any name, so these are too.
_REPLACEABLE = re.compile(
    rb"""
    fourfold.\0{7}                                          # a saved state
    | \{\n\ \ "schema":\ \d+,\n\ \ "conclusion":            # the JSON report
    | model,metric,label,slice,by,value,low,high,baseline,bound\n
    | \#\#\ (Predictions\ of\ |Grades).*\n\n(.*\n)*?\#\#\#\ Metrics\n
    | (.+\n)+(?<=\.\n)\n(.+\n){0,3}?.*,\ [\d,]+\ \w.*\n(.*\n)*?(Metric|Model)\ \   # the text report
    | \x89PNG | \s*<(?i:!doctype|html\b|\?xml|svg\b)        # pictures and pages are no tables
    | [A-Za-z\ ]{0,80}\n?\Z                                 # nor is an empty file, or a stub
    """,
    re.VERBOSE,
)


def _real(path: Location) -> Path:
    """The file that a path leads to. Replacing that one leaves a link a link."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def _may_hold_data(target: Path) -> bool:
    """Whether a file exists that is not known to be a report, a state, a picture or a stub."""
    if not os.path.isfile(target):
        return False
    try:
        with target.open("rb") as file:
            return not _REPLACEABLE.match(file.read(_HEAD_BYTES).replace(b"\r\n", b"\n"))
    except OSError:
        return True


def check_target(
    path: Location, inputs: Collection[Location] = (), suffixes: Collection[str] | None = None
) -> None:
    """Refuse a path that cannot or must not be written.

    A pipe or a lazy frame does not say which file it reads, so `inputs` only adds to the rule
    that no table is replaced: it protects fourfold's own files while they are being read.
    """
    target = _real(path)
    if suffixes is not None and Path(path).suffix.lower() not in suffixes:
        problem = f"its ending names no format. Use one of {', '.join(suffixes)}."
    elif not os.path.isdir(target.parent):
        problem = f"there is no folder {quoted(os.path.dirname(path))}. Create it first."
    elif os.path.exists(target) and not os.path.isfile(target):
        problem = "it is a folder or a device, not a file. Choose another name."
    elif file_identity(target) in map(file_identity, inputs):
        problem = "it is one of the input files. Choose another name."
    elif _may_hold_data(target):
        problem = (
            "it may hold data, and fourfold did not write it. Choose another name, or delete it."
        )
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
