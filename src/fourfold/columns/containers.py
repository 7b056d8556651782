"""Whatever holds a column, as a NumPy array of numbers or as label codes."""

from __future__ import annotations

import numbers
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from datetime import datetime
from itertools import count
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from fourfold.columns.arrow import distinct_rows, from_arrow
from fourfold.columns.coded import Coded, Label, join, microseconds, plain_label
from fourfold.columns.devices import fetched, is_tensor, kept_on_device
from fourfold.columns.precision import exact_dtype
from fourfold.errors import InputError, InputTypeError
from fourfold.kernels.arrays import AnyArray, Array, Sparse, is_large
from fourfold.kernels.summing import extent
from fourfold.kernels.threads import each, spans

Column: TypeAlias = Array | Coded
"""Booleans or real numbers on the host, or anything else as codes."""
AnyColumn: TypeAlias = AnyArray | Coded
"""A column whose numbers may be on a device."""
ColumnT = TypeVar("ColumnT", Array, Coded, AnyArray, Column, AnyColumn)
"""Where a result is of its argument's kind."""


class _Convertible(Protocol):
    def __array__(self) -> Any: ...


Values: TypeAlias = Sequence[Any] | _Convertible | AnyArray | Sparse | Coded
"""What a caller passes: a list, array, series, frame or tensor with one entry per row."""


def library(value: object) -> str:
    """The package that a container comes from, found without importing any."""
    for base in type(value).__mro__:
        name = base.__module__.partition(".")[0]
        if name in ("pandas", "polars", "pyarrow", "scipy"):
            return name
    return ""


def _refuse_broken_text(labels: Iterable[Label], name: str) -> None:
    """Half of a surrogate pair is no character, and no report that held one could be written."""
    try:
        "".join(label for label in labels if isinstance(label, str)).encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} holds {error.object[error.start]!a}, which is no character. "
            "Read the text again in the encoding it was written in."
        ) from None


def _by_dict(items: Sequence[Any], name: str) -> Coded:
    index: dict[Label, int] = defaultdict(count().__next__)
    try:
        try:
            codes = np.frombuffer(bytearray(map(index.__getitem__, items)), np.uint8)
        except ValueError:  # more than 256 labels
            codes = np.fromiter(map(index.__getitem__, items), np.int32, len(items))
    except TypeError:
        raise InputTypeError(
            f"{name} mixes single values with lists. Give every row the same shape."
        ) from None
    return Coded(codes, list(index)).renamed(map(plain_label, index))


def _by_hash(text: Array) -> Coded | None:
    """Code fixed-width text without making a Python string of each row. None if hashes clash."""
    text = np.ascontiguousarray(text)
    letters = text.view(np.uint32 if text.dtype.kind == "U" else np.uint8).reshape(len(text), -1)
    hashes = letters @ np.full(letters.shape[1], 0x9E3779B1, np.uint32).cumprod(dtype=np.uint32)
    _, rows, codes = np.unique(hashes, return_index=True, return_inverse=True)
    labels = text.take(rows)
    return Coded(codes, labels.tolist()) if labels.take(codes).tobytes() == text.tobytes() else None


def distinct(values: Array) -> Coded:
    """Code a NumPy column of any fixed-width dtype."""
    if values.dtype.kind in "mM":
        values = microseconds(values)
    if not is_large(values):
        hashed = _by_hash(values) if values.dtype.kind in "US" and len(values) > 200 else None
        return hashed or _by_dict(values.tolist(), "")

    def code(rows: slice) -> Coded:
        codes, items = distinct_rows(values[rows])
        return Coded(codes, items.tolist())

    coded = join(each(code, spans(len(values))))
    return coded.renamed(map(plain_label, coded.labels)) if values.dtype.kind == "f" else coded


def _coarse(array: Array) -> bool:
    """Whether these are floats so large that they skip some integers."""
    return bool(array.dtype.kind == "f" and array.size and max(map(abs, extent(array))) >= 2**53)


def _rounded(array: Array, items: Sequence[Any]) -> bool:
    """Whether turning the items into this array may have changed an integer among them."""
    return _coarse(array) and any(
        isinstance(item, numbers.Integral) and abs(int(item)) > 2**53 for item in items
    )


def _from_sequence(rows: Any, name: str) -> Column:
    """Nested lists, or any other container that NumPy can read."""
    try:
        array = np.asarray(rows)
    except ValueError:
        raise InputError(
            f"{name} has rows of unequal lengths. Give every row one value per column; "
            "several labels on a row are written as a 0/1 matrix."
        ) from None
    # To reach one dtype, NumPy spells numbers as text beside text and rounds them beside floats.
    if not hasattr(rows, "__array__") and (array.dtype.kind in "US" or _coarse(array)):
        array = np.array(rows, object)
    return _from_numpy(array, name)


def _untangled(item: Any, name: str) -> Any:
    """An item of a list, in a form that NumPy reads without losing a mask or failing."""
    if isinstance(item, np.ma.MaskedArray):
        return item.tolist()
    return fetched(item, name)[()] if is_tensor(item) else item


def _packed(items: Sequence[Any], dtype: type[np.float64 | np.int64]) -> Array | None:
    """Python's numbers as an array, in half the time that NumPy takes. None if one won't fit."""
    out = np.empty(len(items), dtype)
    with suppress(TypeError, ValueError, struct.error):
        for rows in spans(len(items), 2048):  # short argument lists stay in the cache
            packer = struct.Struct(f"{rows.stop - rows.start}{'q' if dtype is np.int64 else 'd'}")
            out[rows] = np.frombuffer(packer.pack(*items[rows]), dtype)
        return out
    return None


def _from_items(items: Sequence[Any], name: str) -> Column:
    if not len(items):
        return np.empty(0)
    first = type(items[0])
    if first is bool and set(map(type, items)) == {bool}:
        return np.frombuffer(bytearray(items), bool)
    if first is int:
        with suppress(TypeError, ValueError):
            return np.frombuffer(bytearray(items), np.uint8)
    if first in (int, float):
        values = _packed(items, np.int64 if first is int else np.float64)
        if values is not None and not _rounded(values, items):
            return values
    if issubclass(first, (str, bytes)):
        return _by_dict(items, name)
    if hasattr(first, "toArray"):  # the vectors of Spark's MLlib
        return _from_sequence([item if item is None else item.toArray() for item in items], name)
    home = library(items[0])
    if is_tensor(items[0]) or issubclass(first, np.ma.MaskedArray):
        return _from_items([_untangled(item, name) for item in items], name)
    if issubclass(first, (Sequence, np.ndarray)) or (home and hasattr(first, "__array__")):
        return _from_sequence(items, name)
    types = set(map(type, items))
    if any(issubclass(t, datetime) for t in types):
        return _by_dict(list(map(plain_label, items)), name)
    if all(issubclass(t, (numbers.Real, np.bool_)) for t in types):
        array = np.array(items)
        if array.dtype.kind != "O" and not _rounded(array, items):
            return _from_numpy(array, name)  # durations count as integers until here
    return _by_dict(items, name)


def _from_numpy(array: Array, name: str) -> Column:
    if array.ndim == 0:
        raise InputTypeError(f"{name} is a single value or not a sequence. Pass one value per row.")
    letter = array.dtype.kind
    if array.dtype.isbuiltin == 2 and letter in "fV":  # bfloat16 and its kin, which JAX registers
        return array.astype(np.float32)
    if letter in "biuf":
        return array
    if letter not in "OUSTmM":
        raise InputTypeError(
            f"{name} has dtype {array.dtype}. Convert it to real numbers, or to text."
        )
    flat = array.reshape(-1)
    column = distinct(flat) if letter in "USmM" else _from_items(flat.tolist(), name)
    shape = array.shape + column.shape[1:]  # an item may itself be a list
    if isinstance(column, Coded):
        return Coded(column.codes.reshape(shape), column.labels)
    return column.reshape(shape)


def _from_masked(array: Any, name: str) -> Column:
    if not array.mask.any():
        return _from_numpy(np.asarray(array.data), name)
    if array.dtype.kind == "f":
        return np.asarray(array.filled(np.nan))
    if array.dtype.kind in "mM":
        return _from_numpy(array.filled(array.dtype.type("NaT")), name)
    values = array.data.astype(object)
    values[array.mask] = None
    return _from_numpy(values, name)


def _from_frame(frame: Any, name: str) -> Column:
    if library(frame) == "pandas":
        if len(set(frame.dtypes)) == 1 and isinstance(frame.dtypes.iloc[0], np.dtype):
            return _from_numpy(frame.to_numpy(), name)
        parts = [series for _, series in frame.items()]
    else:
        parts = frame.get_columns() if library(frame) == "polars" else frame.columns
    return stack([read(part, name) for part in parts])


def stack(columns: Sequence[Column]) -> Column:
    """Columns of one length, side by side."""
    if not columns:
        return np.empty((0, 0))
    arrays = [column for column in columns if not isinstance(column, Coded)]
    if len(arrays) == len(columns):
        mixed = len({array.dtype for array in arrays}) > 1 and len(arrays[0])
        wide = mixed and exact_dtype(*arrays) != "float64"
        return np.stack(arrays, dtype=np.longdouble if wide else None).T
    joined = join([c if isinstance(c, Coded) else distinct(c) for c in columns])
    return Coded(joined.codes.reshape(len(columns), -1).T, joined.labels)


def _from_categories(codes: Array, categories: Any, ordered: bool) -> Coded:
    """pandas marks a gap with the code -1."""
    labels = categories.tolist()
    if len(codes) and codes.min() < 0:
        codes, labels = np.where(codes < 0, np.int32(len(labels)), codes), [*labels, None]
    coded = Coded(codes, labels, ordered)
    return (
        coded if categories.inferred_type == "string" else coded.renamed(map(plain_label, labels))
    )


def _from_pandas(series: Any, name: str) -> Column:
    if isinstance(series.dtype, np.dtype):
        return _from_numpy(np.asarray(getattr(series, "values", series)), name)
    array = getattr(series, "array", series)
    if series.dtype.name == "category":
        # Periods and intervals become text, which would sort in another order.
        in_text = array.categories.inferred_type in ("period", "interval")
        return _from_categories(array.codes, array.categories, bool(array.ordered or in_text))
    if series.dtype.name.startswith(("period", "interval", "datetime64")):
        return _from_pandas(series.astype("category"), name)
    if hasattr(array, "__arrow_array__"):
        return from_arrow(array.__arrow_array__(), name)
    return _from_numpy(np.asarray(array), name)


def _from_polars(series: Any, name: str) -> Column:
    if series.dtype.is_object() or str(series.dtype).endswith("Int128"):  # Arrow has neither
        return _from_items(series.to_list(), name)
    if series.dtype.is_integer() and not series.null_count():
        return _from_numpy(series.to_numpy(), name)
    import pyarrow as pa

    return from_arrow(pa.chunked_array(series), name)


def read(value: Any, name: str) -> Column:
    """Numbers as an array on the host, and anything else as `Coded`, in the shape they came in.

    The result may share memory with `value`. Gaps are kept, as NaN or a `None` label.
    """
    column = _from_container(value, name)
    if isinstance(column, Coded) and column is not value:
        _refuse_broken_text(column.labels, name)
    return column


def _from_container(value: Any, name: str) -> Column:
    if type(value) is np.ndarray:
        return _from_numpy(value, name)
    if isinstance(value, (list, tuple)):
        return _from_items(value, name)
    if isinstance(value, Coded):
        return value
    if isinstance(value, np.ma.MaskedArray):
        return _from_masked(value, name)
    home = library(value)
    if home == "scipy" and hasattr(value, "toarray"):
        raise InputTypeError(f"{name} is sparse, which does not fit here. Pass {name}.toarray().")
    if home and hasattr(type(value), "columns"):
        return _from_frame(value, name)
    if home == "pandas":
        return _from_pandas(value, name)
    if home == "polars":
        return _from_polars(value, name)
    if home == "pyarrow":
        return from_arrow(value, name)
    if is_tensor(value):
        return _from_numpy(fetched(value, name), name)
    if value is None or isinstance(value, (str, bytes, Mapping, Set)):
        raise InputTypeError(
            f"{name} is {'None' if value is None else 'a ' + type(value).__name__}. "
            "Pass a list or array with one value per row."
        )
    return _from_sequence(value, name)


def read_anywhere(value: object, name: str) -> AnyColumn:
    """As `read`, but an array stays on its GPU where the primitives can work on it there."""
    kept = kept_on_device(value)
    return read(value, name) if kept is None else kept


def shape_of(column: AnyColumn | Sparse) -> tuple[int, ...]:
    """A column's rows, then its width if it is a matrix."""
    return tuple(column.shape)


def flat(column: ColumnT, name: str) -> ColumnT:
    """One value per row: a matrix one column wide is flattened, so that it never broadcasts."""
    shape = shape_of(column)
    if len(shape) == 1:
        return column
    if shape[1:] != (1,):
        raise InputError(f"{name} has shape {shape}, but one value per row is needed here.")
    narrow: ColumnT = column[:, 0]
    return narrow
