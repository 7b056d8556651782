"""The saved form of a state. docs/streams.md describes the format.

A change to the fields of any record below needs a new version, and a step in `decode` that
brings older files up to it.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.errors import InputError
from fourfold.kernels.moments import Moments
from fourfold.tallies.cells import Cells
from fourfold.tallies.extras import Extras
from fourfold.tallies.ranks import Ranks, Rows, Sample
from fourfold.tallies.sketch import Run
from fourfold.tallies.state import CostMatrix, Layout, ModelColumns, Options, State, Summary
from fourfold.tallies.sums import Sums

VERSION = 1
_MAGIC = b"fourfold"
_START = struct.Struct("<8sQQ")  # magic, version, length of the JSON
_DIGEST = hashlib.sha256().digest_size
_DTYPES = ("|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f4", "<f8")
_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(State, Options, Layout, ModelColumns, CostMatrix, Summary),
        *(Cells, Coded, Sums, Moments, Ranks, Rows, Extras, Run, Sample),
    )
}


def _described(value: Any, arrays: list[Any], offsets: list[int]) -> Any:
    """JSON for a value. Its arrays go to `arrays`, and where each will end to `offsets`."""

    def inner(item: Any) -> Any:
        return _described(item, arrays, offsets)

    if isinstance(value, np.ndarray):
        arrays.append(value)
        offsets.append(offsets[-1] + value.nbytes + -value.nbytes % 8)
        return {"array": value.dtype.newbyteorder("<").str, "shape": value.shape, "at": offsets[-2]}
    if type(value) in _RECORDS.values():
        names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value)]
        return {"record": type(value).__name__} | {n: inner(getattr(value, n)) for n in names}
    if isinstance(value, Mapping):
        return {"pairs": [[inner(key), inner(item)] for key, item in value.items()]}
    if isinstance(value, (list, tuple, range)):
        return [inner(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def encode(state: State, defaults: Mapping[str, Any]) -> Iterator[Any]:
    """The bytes of a file, in pieces."""
    arrays: list[Any] = []
    text = json.dumps(_described([state, defaults], arrays, [0]), separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)

    def pieces() -> Iterator[Any]:
        yield _START.pack(_MAGIC, VERSION, len(text)) + text
        for array in arrays:
            yield np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view("u1")
            yield bytes(-array.nbytes % 8)

    digest = hashlib.sha256()
    for piece in pieces():
        digest.update(piece)
        yield piece
    yield digest.digest()


def _revived(value: Any, body: memoryview) -> Any:
    if isinstance(value, list):
        return tuple(_revived(item, body) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        if value["array"] not in _DTYPES or min(value["shape"]) < 0:
            raise ValueError("not an array of numbers")
        # A view of the bytes that are there: a claim of more fails, and nothing is allocated.
        flat = np.frombuffer(body, value["array"], math.prod(value["shape"]), value["at"])
        return flat.reshape(value["shape"])
    if "pairs" in value:
        return dict(_revived(value["pairs"], body))
    record = _RECORDS[value.pop("record")]
    return record(**{name: _revived(item, body) for name, item in value.items()})


def decode(path: str | os.PathLike[str]) -> tuple[State, dict[str, Any]]:
    """A saved state, and the columns that its evaluator used by default."""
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
    if version > VERSION:
        raise InputError(
            f"{name} has format version {version}, and this fourfold reads up to {VERSION}. "
            "Upgrade fourfold; if no newer one wrote the file, it is damaged."
        )
    digest = hashlib.sha256(start)
    digest.update(rest[:-_DIGEST])
    if digest.digest() != rest[-_DIGEST:] or version < 1:
        raise damaged
    try:
        state, defaults = _revived(json.loads(bytes(rest[:length])), rest[length:-_DIGEST])
        if isinstance(state, State) and isinstance(defaults, dict):
            return state, defaults
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        pass
    raise damaged
