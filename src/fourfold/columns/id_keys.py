"""Ids of any type as 64-bit numbers, to see which rows share one without coding them all."""

from __future__ import annotations

from collections.abc import Sequence
from operator import length_hint
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column, library, read
from fourfold.errors import InputError
from fourfold.kernels.arrays import Array
from fourfold.kernels.threads import each

MIX = np.uint64(0x9E3779B97F4A7C15)
"""The multiplier of Fibonacci hashing."""
_CACHED = 1 << 15  # rows, whose hashes stay in the processor's cache


def _text_keys(data: Array, ends: Array) -> Array:
    """A hash of each piece of some bytes, taken eight at a time. An empty piece gives 0."""
    starts, sizes = ends[:-1].astype(np.int64), np.diff(ends).astype(np.int64)
    padded = np.concatenate([data[: ends[-1]], np.zeros(8, np.uint8)])
    words: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    masks = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
    keys = sizes.astype(np.uint64)
    for at in range(0, int(sizes.max(initial=0)), 8):
        live = slice(None) if (shortest := sizes.min()) > at else np.flatnonzero(sizes > at)
        mixed = words[at:][starts[live]]
        if shortest < at + 8:
            mixed &= masks.take(sizes[live] - at, mode="clip")
        mixed ^= keys[live]
        mixed *= MIX
        mixed ^= mixed >> np.uint64(29)
        keys[live] = mixed * MIX  # or a change in one word's last byte could cancel the next's
    return keys


def _arrow_keys(strings: Any) -> Array:
    _, ends, data = strings.buffers()
    ends = np.frombuffer(ends, "i4" if strings.type == "string" else "i8")[strings.offset :]
    text = np.frombuffer(data or b"", np.uint8)[ends[0] :]
    return _text_keys(text, ends[: len(strings) + 1] - ends[0])


def _label_keys(labels: Sequence[Label]) -> Array:
    texts = [b"" if x is None else str(x).removesuffix(".0").encode() for x in labels]
    return _text_keys(np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)]))


def row_keys(column: Column) -> Array:
    """An unsigned number for each row, equal where the rows are, and 0 for a gap."""
    if isinstance(column, Coded):
        keys: Array = _label_keys(column.labels)[column.codes]
    else:
        keys = ~(column.astype(np.float64) + 0.0).view(np.uint64) * (column == column)
    return keys if keys.ndim == 1 else keys @ np.full(keys.shape[1], MIX).cumprod()


def id_keys(value: Any, name: str) -> Array:
    """Integers as int64, and other ids as unsigned hashes. A gap, or what is no id, gives 0."""
    if library(value) == "pandas" and hasattr(value.array, "__arrow_array__"):
        value = value.array.__arrow_array__()
    kind = str(getattr(value, "type", ""))
    if kind in ("string", "large_string"):  # coding millions of different texts takes seconds
        chunks = getattr(value, "chunks", [value])
        parts = [c[at : at + _CACHED] for c in chunks for at in range(0, len(c), _CACHED)]
        return np.concatenate([np.empty(0, np.uint64), *each(_arrow_keys, parts)])
    try:
        column = read(value, name)
    except InputError:
        return np.zeros(length_hint(value), np.uint64)
    if isinstance(column, Coded) or column.ndim > 1 or column.dtype.kind == "f":
        return row_keys(column)
    return column.astype(np.int64, copy=False)
