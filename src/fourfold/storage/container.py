"""The bytes of a `.tally` file: a version, JSON, arrays and a checksum. See docs/streams.md."""

from __future__ import annotations

import hashlib
import json
import math
import os
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fourfold.errors import InputError
from fourfold.kernels.arrays import Array

T = TypeVar("T")

_MAGIC = b"fourfold"
_START = struct.Struct("<8sQQ")  # magic, version, length of the JSON
_DIGEST = hashlib.sha256().digest_size
_DTYPES = ("|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f4", "<f8")


def pack(document: object, version: int) -> Iterator[bytes]:
    """The file for JSON with arrays in it, in pieces."""
    arrays, size = list[Array](), 0

    def pointer(array: Array) -> dict[str, object]:
        nonlocal size
        arrays.append(array)
        at, size = size, size + array.nbytes + -array.nbytes % 8
        return {"array": array.dtype.newbyteorder("<").str, "shape": array.shape, "at": at}

    text = json.dumps(document, separators=(",", ":"), default=pointer).encode()
    text += b" " * (-len(text) % 8)

    def pieces() -> Iterator[Any]:
        yield _START.pack(_MAGIC, version, len(text)) + text
        for array in arrays:
            yield np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view("u1")
            yield bytes(-array.nbytes % 8)

    digest = hashlib.sha256()
    for piece in pieces():
        digest.update(piece)
        yield piece
    yield digest.digest()


def _followed(body: memoryview, value: dict[str, Any]) -> object:
    if "array" not in value:
        return value
    if value["array"] not in _DTYPES or min(value["shape"]) < 0:
        raise ValueError("not an array of numbers")
    # A view of the bytes that are there: a claim of more fails, and nothing is allocated.
    flat = np.frombuffer(body, value["array"], math.prod(value["shape"]), value["at"])
    return flat.reshape(value["shape"])


def unpack(path: str | os.PathLike[str], readers: Mapping[int, Callable[[Any], T]]) -> T:
    """What the reader of a file's version makes of its JSON."""
    name = os.fspath(path)
    try:
        with Path(path).expanduser().open("rb") as file:
            start = file.read(_START.size)
            if not start or not _MAGIC.startswith(start[: len(_MAGIC)]):
                raise InputError(
                    f"{name} is not a saved fourfold state. Write one with -o x.tally."
                )
            rest = memoryview(file.read())
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    damaged = InputError(f"{name} is damaged or cut short. Copy it again, or tally its rows anew.")
    if len(start) < _START.size:
        raise damaged
    _, version, length = _START.unpack(start)
    if version > max(readers):
        raise InputError(
            f"{name} has format version {version}, and this fourfold reads up to {max(readers)}. "
            "Upgrade fourfold; if no newer one wrote the file, it is damaged."
        )
    digest = hashlib.sha256(start)
    digest.update(rest[:-_DIGEST])
    if digest.digest() != rest[-_DIGEST:]:
        raise damaged
    try:
        follow = partial(_followed, rest[length:-_DIGEST])
        return readers[version](json.loads(bytes(rest[:length]), object_hook=follow))
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise damaged from None
