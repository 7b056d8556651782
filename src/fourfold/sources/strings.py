"""Columns of text in Arrow, and the kernels that sources run on them.

No Python value is handed to Arrow here, as that imports pandas wherever it is installed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fourfold.columns.arrow import from_arrow
from fourfold.kernels.arrays import Array

Mask: TypeAlias = NDArray[np.bool_]

SPACE = r"[\s\pZ\x{feff}]*"
MISSING = r"(?i:|na|[-+]?nan|null|n/a|<na>|#n/a|#name\?|#(div/0|value|ref|num|null)!)"
_SAMPLE = 4096


def from_strings(cells: Iterable[str]) -> pa.Array:
    encoded = [cell.encode() for cell in cells]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def integers(numbers: Array, present: Mask | None = None) -> pa.Array:
    """Whole numbers in Arrow, with a null for each that is not `present`."""
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(numbers, np.int64))]
    return pa.Array.from_buffers(pa.int64(), len(numbers), buffers)


def values(array: pa.Array) -> Array:
    """Numbers or booleans without nulls, in NumPy."""
    if not len(array):
        return np.empty(0, bool if pa.types.is_boolean(array.type) else int)
    return np.asarray(from_arrow(array, "a column"))


def cast(array: pa.Array, to: pa.DataType) -> pa.Array:
    if array.type == to:
        return array
    return pc.cast(array, options=pc.CastOptions(to, allow_float_truncate=True))


def trim(text: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(text)


def joined(text: pa.Array) -> bytes:
    """The cells end to end. A slice shares its buffer with the rest of its array."""
    _, offsets, data = text.buffers()
    if not len(text) or not data:
        return b""
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return bytes(memoryview(data)[ends[0] : ends[-1]])


def matches(text: pa.Array, pattern: str) -> Mask:
    """Which cells the regular expression matches from end to end."""
    return values(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def is_among(text: pa.Array, cells: Iterable[str]) -> Mask:
    return values(pc.is_in(text, from_strings(cells)))


def holds(text: pa.Array, pattern: str) -> bool:
    """Whether any cell matches, in plain text or a dictionary."""
    return bool(matches(text.dictionary if is_coded(text) else text, pattern).any())


def holds_words(text: pa.Array) -> bool:
    """Whether any cell has more than a plain number's characters. Quicker than a pattern."""
    return bool(joined(text).translate(None, b"-.0123456789"))


def first_cell(text: pa.Array) -> str:
    """The first cell of plain text that holds a value, trimmed, or else an empty one."""
    for some in text[:32], text:
        if len(filled := np.flatnonzero(~matches(trim(some), MISSING))):
            return str(some[int(filled[0])].as_py()).strip()
    return ""


def replace(text: pa.Array, old: str, new: str, *, regex: bool = True) -> pa.Array:
    return (pc.replace_substring_regex if regex else pc.replace_substring)(text, old, new)


def take(array: pa.Array, rows: Array, present: Mask | None = None) -> pa.Array:
    """The values in these rows, with a null for each that is not `present`."""
    return array.take(integers(rows, present))


def only(array: pa.Array, present: Mask) -> pa.Array:
    """With a null in every other row."""
    return array if present.all() else take(array, np.arange(len(array)), present)


def is_coded(array: pa.Array) -> bool:
    return bool(pa.types.is_dictionary(array.type))


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_text(array: pa.Array) -> pa.Array:
    """Any flat column as plain strings, with an empty one for each missing value."""
    if is_coded(array):
        array = as_text(array.dictionary).take(array.indices)
    if (local := _on_the_clock(array)) is not array:  # spelled as Arrow does with a named zone
        array = replace(cast(local, pa.string()), "^.+", rf"\0{array.type.tz.replace(':', '')}")
    if "binary" in str(array.type) and not pa.types.is_nested(array.type):
        array = _decoded(array.to_pylist())
    if pa.types.is_floating(array.type):
        return replace(as_text(cast(array, pa.string())), "^-?nan$", "")
    array = cast(array, pa.string())
    return pc.coalesce(array, from_strings([""])[0]) if array.null_count else array


def _on_the_clock(array: pa.Array) -> pa.Array:
    """Times in a zone such as `-04:00`, which PyArrow 19 cannot look up, as local times."""
    if not (zone := getattr(array.type, "tz", None) or "").startswith(("+", "-")):
        return array
    seconds = int(zone[0] + "60") * (60 * int(zone[1:3]) + int(zone[-2:]))
    offset = integers(np.array([seconds])).view(pa.duration("s"))
    return pc.add(array.cast(pa.timestamp(array.type.unit)), offset[0])


def _decoded(cells: list[bytes | None]) -> pa.Array:
    """Bytes as the text that they spell, or else in hexadecimal, as a UUID if there are 16."""
    with suppress(UnicodeDecodeError):
        if (text := [(cell or b"").decode() for cell in cells]) and "".join(text).isprintable():
            return from_strings(text)
    digits = from_strings((cell or b"").hex() for cell in cells)
    return replace(digits, r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", r"\1-\2-\3-\4-\5")


def compact(text: pa.Array, *, classes: bool) -> pa.Array:
    """Text as a dictionary, unless a sample shows that its values hardly repeat."""
    if len(text) > _SAMPLE:
        sample = text[:_SAMPLE].unique()
        # Whole numbers get the benefit of the doubt where they may be some 20,000 classes.
        doubt = classes and not matches(sample[:32], r".*[.,]\d*[1-9]\d*").any()
        if len(sample) > (0.95 if doubt else 0.25) * _SAMPLE:
            return text
    return text.dictionary_encode()


def as_ids(array: pa.Array) -> pa.Array:
    """Trimmed text, with a null for each empty cell, and for `NA` and its like among numbers."""
    text = trim(as_text(array))
    present = values(pc.binary_length(text)) > 0
    numbered = rf"-?[\d.]+|{MISSING}"
    if matches(text[:32], numbered).all() and holds_words(text):
        present = ~matches(text, MISSING) if matches(text, numbered).all() else present
    return only(text, present)


def as_whole(text: pa.Array) -> pa.Array | None:
    """Plain text as int64, if that loses nothing: `007` is not `7`."""
    digits = joined(text[:32]).isdigit() and joined(text)
    if not (digits and digits.isdigit()):
        return None
    ends = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)
    sizes = np.diff(ends)
    firsts = np.frombuffer(text.buffers()[2], np.uint8).take(ends[:-1], mode="clip")
    padded = ((firsts == ord("0")) & (sizes > 1)).any()
    # Arrow is slow to give up, so it is not asked about empty cells or numbers past 64 bits.
    fits = sizes.max() <= 18 and np.count_nonzero(sizes) == len(text) - text.null_count
    return text.cast(pa.int64()) if fits and not padded else None


def concatenate(arrays: Sequence[pa.Array]) -> pa.Array:
    """One array from several. Files may store the same text or lists in different ways."""
    if len(arrays) == 1:
        return arrays[0]
    if all(map(is_coded, arrays)):
        # Together, dictionaries may outgrow the small indices that pandas gives each.
        first = arrays[0].type
        kinds = {pa.dictionary(pa.int32(), first.value_type, first.ordered)}
    else:
        kinds = {array.type for array in arrays}
    if len(kinds) == 1:
        (kind,) = kinds
    elif any(map(pa.types.is_nested, kinds)):
        schemas = [pa.schema({"": kind}) for kind in kinds]
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    else:
        kind = pa.large_string()
    return pa.concat_arrays([cast(array, kind) for array in arrays])
