"""Arrow arrays as NumPy arrays and label codes.

Buffers are read directly, because `Array.to_numpy` imports pandas wherever it is installed.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, Label, join, plain_label
from fourfold.errors import InputError, InputTypeError
from fourfold.kernels.arrays import Array
from fourfold.kernels.threads import CHUNK, each, spans


def _bits(buffer: Any, offset: int, rows: int) -> Array:
    packed = np.frombuffer(buffer, np.uint8)[offset // 8 : (offset + rows + 7) // 8]
    return np.unpackbits(packed, bitorder="little")[offset % 8 :][:rows].view(bool)


def _values(array: Any) -> Array:
    """The numbers of a primitive array, with arbitrary ones where it is null."""
    import pyarrow.types as types

    if not len(array):
        return np.empty(0)
    if types.is_boolean(array.type):
        return _bits(array.buffers()[1], array.offset, len(array))
    letter = "f" if types.is_floating(array.type) else "iu"[types.is_unsigned_integer(array.type)]
    width = array.type.byte_width
    return np.frombuffer(array.buffers()[1], f"{letter}{width}", len(array), array.offset * width)


def _present(array: Any) -> Array:
    return _bits(array.buffers()[0], array.offset, len(array))


def _labels(distinct: Any) -> list[Label]:
    import pyarrow as pa

    dtype = distinct.type
    if getattr(dtype, "unit", None) == "ns":  # Python's own times stop at microseconds
        if pa.types.is_timestamp(dtype):
            coarser = pa.timestamp("us", dtype.tz)
        else:
            coarser = pa.duration("us") if pa.types.is_duration(dtype) else pa.time64("us")
        distinct = distinct.cast(coarser, safe=False)
    labels = distinct.to_pylist()
    if pa.types.is_decimal(dtype):
        return list(map(int if dtype.scale <= 0 else float, labels))
    return labels if pa.types.is_string(dtype) else list(map(plain_label, labels))


def _coded(array: Any) -> Coded:
    import pyarrow.types as types

    if not types.is_dictionary(array.type):
        array = array.dictionary_encode()
    codes, labels = _values(array.indices), _labels(array.dictionary)
    if array.indices.null_count:
        codes = np.where(_present(array.indices), codes.astype(np.int32), len(labels))
        labels.append(None)
    return Coded(codes, labels, array.type.ordered).renamed(labels)


def unwrapped(array: Any) -> Any:
    """Arrow's kernels take no extension types, such as UUIDs and tensors."""
    import pyarrow as pa

    if array.type == pa.uuid():
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    return array.storage if isinstance(array.type, pa.BaseExtensionType) else array


def _matrix(array: Any, name: str) -> Array | Coded:
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if array.null_count:  # a row without a list is a row of gaps
        given = _matrix(array.drop_null(), name)
        if isinstance(given, Coded):
            labels = list(dict.fromkeys([*given.labels, None]))
            codes = np.full((len(array), *given.shape[1:]), labels.index(None), np.int32)
            codes[_present(array)] = given.codes
            return Coded(codes, labels)
        matrix = np.full((len(array), *given.shape[1:]), np.nan, np.result_type(given, "f4"))
        matrix[_present(array)] = given
        return matrix
    widths = _values(array.value_lengths())
    if widths.min() != widths.max():
        raise InputError(f"{name} holds lists of unequal lengths. Give every row one per class.")
    values = from_arrow(array.flatten(), name)
    shape = (len(array), int(widths[0]), *values.shape[1:])
    if isinstance(values, Coded):
        return Coded(values.codes.reshape(shape), values.labels)
    return values.reshape(shape)


def from_arrow(array: Any, name: str) -> Array | Coded:
    """An Arrow array or chunked array, without a copy where its layout allows.

    Text, times, categories, and whole numbers with nulls become `Coded`; null floats become NaN;
    lists become the rows of a matrix.
    """
    import pyarrow as pa
    import pyarrow.types as types

    chunks = [unwrapped(chunk) for chunk in getattr(array, "chunks", [array]) if len(chunk)]
    if not chunks:
        return np.empty(0)
    dtype = chunks[0].type
    if types.is_null(dtype):
        return Coded(np.zeros(len(array), np.uint8), [None])
    if types.is_decimal(dtype):
        with suppress(pa.ArrowInvalid):  # whole numbers past 64 bits are coded, like text
            return from_arrow(array.cast(pa.int64() if dtype.scale == 0 else pa.float64()), name)
    if types.is_floating(dtype):
        parts = [
            np.where(_present(c), _values(c), np.nan) if c.null_count else _values(c)
            for c in chunks
        ]
    elif (types.is_integer(dtype) or types.is_boolean(dtype)) and not array.null_count:
        parts = [_values(chunk) for chunk in chunks]
    elif types.is_list(dtype) or types.is_large_list(dtype) or types.is_fixed_size_list(dtype):
        return _matrix(chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks), name)
    elif types.is_nested(dtype):
        raise InputTypeError(f"{name} holds nested values ({dtype}). Pass one plain column.")
    else:
        if not types.is_dictionary(dtype):
            chunks = [chunk[rows] for chunk in chunks for rows in spans(len(chunk), CHUNK)]
        return join(each(_coded, chunks))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """Hash a NumPy column of fixed-width items: each row's code, and the distinct items."""
    import pyarrow as pa

    values = np.ascontiguousarray(values)
    dtype = pa.int64() if values.itemsize == 8 else pa.binary(values.itemsize)
    items = pa.Array.from_buffers(dtype, len(values), [None, pa.py_buffer(values.view(np.uint8))])
    coded = items.dictionary_encode()
    distinct = np.frombuffer(coded.dictionary.buffers()[1], values.dtype, len(coded.dictionary))
    return _values(coded.indices), distinct
