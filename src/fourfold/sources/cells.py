"""The Arrow kernels that sources use, called so that neither pandas nor much else is imported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# `pyarrow.compute` re-exports these names, but first spends longer building its 300 wrappers
# than a small file takes to read. Methods such as `Array.cast` import it too.
from pyarrow._compute import (
    CastOptions,
    MatchSubstringOptions,
    ReplaceSubstringOptions,
    call_function,
)

from fourfold.columns.arrow import from_arrow

Mask = NDArray[np.bool_]

SPACE = r"[\s\pZ\x{feff}]*"
MISSING = r"(?i:|na|[-+]?nan|null|n/a|<na>|#n/a|#name\?|#(div/0|value|ref|num|null)!)"
_SAMPLE = 4096


def values(array: Any) -> NDArray[Any]:
    """Numbers or booleans without nulls, in NumPy."""
    return np.asarray(from_arrow(array, "a column"))


def cast(array: Any, to: Any) -> Any:
    if array.type == to:
        return array
    return call_function("cast", [array], CastOptions(to, allow_float_truncate=True))


def trim(text: Any) -> Any:
    return call_function("utf8_trim_whitespace", [text])


def joined(text: Any) -> bytes:
    """The cells end to end. A slice shares its buffer with the rest of its array."""
    _, offsets, data = text.buffers()
    if not len(text) or not data:
        return b""
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return bytes(memoryview(data)[ends[0] : ends[-1]])


def matches(text: Any, pattern: str) -> Mask:
    """Which cells the regular expression matches from end to end."""
    options = MatchSubstringOptions(f"^(?:{pattern})$")
    return values(call_function("match_substring_regex", [text], options))


def holds(text: Any, pattern: str) -> bool:
    """Whether any cell matches, in plain text or a dictionary."""
    return bool(matches(text.dictionary if is_coded(text) else text, pattern).any())


def holds_words(text: Any) -> bool:
    """Whether any cell has more than a plain number's characters. Quicker than a pattern."""
    return bool(joined(text).translate(None, b"-.0123456789"))


def replace(text: Any, old: str, new: str, *, regex: bool = True) -> Any:
    function = "replace_substring_regex" if regex else "replace_substring"
    return call_function(function, [text], ReplaceSubstringOptions(old, new))


def take(array: Any, rows: NDArray[Any]) -> Any:
    rows = np.ascontiguousarray(rows, np.int64)
    indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
    return call_function("take", [array, indices])


def first_filled(columns: Sequence[Any]) -> NDArray[np.intp]:
    """For each row of text, the position of its first cell that is not blank, or else -1."""
    first = np.full(len(columns[0]), -1)
    for at, column in enumerate(columns):
        rows = np.flatnonzero(first < 0)
        if not len(rows):
            break
        first[rows[~matches(take(column, rows), SPACE)]] = at
    return first


def encode(array: Any) -> Any:
    return call_function("dictionary_encode", [array])


def is_coded(array: Any) -> bool:
    return bool(pa.types.is_dictionary(array.type))


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_text(array: Any) -> Any:
    """Any flat column as plain strings, with an empty one for each missing value."""
    if is_coded(array):
        array = call_function("take", [cast(array.dictionary, pa.string()), array.indices])
    if pa.types.is_floating(array.type):
        return replace(as_text(cast(array, pa.string())), "^-?nan$", "")
    array = cast(array, pa.string())
    return array.fill_null("") if array.null_count else array


def compact(text: Any) -> Any:
    """Text as a dictionary, unless a sample shows that its values hardly repeat."""
    if len(text) > _SAMPLE:
        sample = encode(text[:_SAMPLE]).dictionary
        # Whole numbers get the benefit of the doubt, as they may be some 20,000 classes.
        fractions = matches(sample[:32], r".*[.,]\d*[1-9]\d*").any()
        if len(sample) > (0.25 if fractions else 0.95) * _SAMPLE:
            return text
    return encode(text)


def as_ids(array: Any) -> Any:
    """Trimmed text, with a null for each empty cell, and for `NA` and its like among numbers."""
    text = trim(as_text(array))
    present = values(call_function("binary_length", [text])) > 0
    numbered = rf"-?[\d.]+|{MISSING}"
    if matches(text[:32], numbered).all() and holds_words(text):
        present = ~matches(text, MISSING) if matches(text, numbered).all() else present
    if present.all():
        return text
    validity = pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(pa.string(), len(text), [validity, *text.buffers()[1:]])


def concatenate(arrays: list[Any]) -> Any:
    """One array from several. Files may store the same text in different ways."""
    if len(arrays) == 1:
        return arrays[0]
    if all(map(is_coded, arrays)):
        # Together, dictionaries may outgrow the small indices that pandas gives each.
        arrays = [cast(a, pa.dictionary(pa.int32(), a.type.value_type)) for a in arrays]
    if len({array.type for array in arrays}) > 1:
        arrays = [cast(array, pa.string()) for array in arrays]
    return pa.concat_arrays(arrays)
