"""Whatever holds a column, as a NumPy array of numbers or as label codes."""

from __future__ import annotations

import numbers
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from itertools import count
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from fourfold.columns.arrow import distinct_rows, from_arrow
from fourfold.columns.coded import Coded, join
from fourfold.columns.precision import exact_dtype
from fourfold.errors import InputError, InputTypeError
from fourfold.kernels.arrays import AnyArray, Array, Sparse, is_long, kind, to_host
from fourfold.kernels.summing import extent
from fourfold.kernels.threads import each, spans
from fourfold.kernels.unboxing import unbox

Column: TypeAlias = Array | Coded
"""Booleans or real numbers on the host, or anything else as codes."""
AnyColumn: TypeAlias = AnyArray | Coded
"""A column whose numbers may be on a device."""
ColumnT = TypeVar("ColumnT", Column, AnyColumn)


class _Convertible(Protocol):
    def __array__(self) -> Any: ...


Values: TypeAlias = Sequence[Any] | _Convertible | AnyArray | Sparse | Coded
"""What a caller passes: a list, array, series, frame or tensor with one entry per row."""

_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


def library(value: object) -> str:
    """The package that a container comes from, found without importing any."""
    for base in type(value).__mro__:
        name = base.__module__.partition(".")[0]
        if name in ("pandas", "polars", "pyarrow", "torch", "scipy"):
            return name
    return ""


def _label(value: Any) -> Any:
    """A value as plain Python holds it, or None if it marks a gap."""
    if type(value).__name__ in _MISSING_TYPES or value != value:
        return None
    return value.item() if isinstance(value, np.generic) else value


def _by_dict(items: Sequence[Any], name: str) -> Coded:
    index: dict[Any, int] = defaultdict(count().__next__)
    try:
        try:
            codes = np.frombuffer(bytearray(map(index.__getitem__, items)), np.uint8)
        except ValueError:  # more than 256 labels
            codes = np.fromiter(map(index.__getitem__, items), np.int32, len(items))
    except TypeError:
        raise InputTypeError(
            f"{name} mixes single values with lists. Give every row the same shape."
        ) from None
    return Coded(codes, list(index)).renamed(map(_label, index))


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
    if not is_long(values):
        hashed = _by_hash(values) if values.dtype.kind in "US" and len(values) > 200 else None
        return hashed or _by_dict(values.tolist(), "")

    def code(rows: slice) -> Coded:
        codes, items = distinct_rows(values[rows])
        return Coded(codes, items.tolist())

    coded = join(each(code, spans(len(values))))
    return coded.renamed(map(_label, coded.labels)) if values.dtype.kind == "f" else coded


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


def _untangled(item: Any) -> Any:
    """An item of a list, in a form that NumPy reads without losing a mask or failing."""
    if isinstance(item, np.ma.MaskedArray):
        return item.tolist()
    return _from_tensor(item, False)[()] if library(item) == "torch" else item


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
        values = unbox(items, np.int64 if first is int else np.float64)
        if values is not None and not _rounded(values, items):
            return values
    if issubclass(first, (str, bytes)):
        return _by_dict(items, name)
    home = library(items[0])
    if home == "torch" or issubclass(first, np.ma.MaskedArray):
        return _from_items(list(map(_untangled, items)), name)
    if issubclass(first, (Sequence, np.ndarray)) or (home and hasattr(first, "__array__")):
        return _from_sequence(items, name)
    types = set(map(type, items))
    if all(issubclass(t, (numbers.Real, np.bool_)) for t in types):
        array = np.array(items)
        if array.dtype.kind != "O" and not _rounded(array, items):
            return _from_numpy(array, name)  # durations count as integers until here
    return _by_dict(items, name)


def _from_numpy(array: Array, name: str) -> Column:
    if array.ndim == 0:
        raise InputTypeError(f"{name} is a single value or not a sequence. Pass one value per row.")
    letter = array.dtype.kind
    if letter in "biuf":
        return array
    if letter not in "OUST":
        raise InputTypeError(
            f"{name} has dtype {array.dtype}. Convert it to real numbers in one unit, or to text."
        )
    flat = array.reshape(-1)
    column = distinct(flat) if letter in "US" else _from_items(flat.tolist(), name)
    if not isinstance(column, Coded):
        return column.reshape(array.shape + column.shape[1:])
    return Coded(column.codes.reshape(array.shape), column.labels)


def _from_masked(array: Any, name: str) -> Column:
    if not array.mask.any():
        return _from_numpy(np.asarray(array.data), name)
    if array.dtype.kind == "f":
        return np.asarray(array.filled(np.nan))
    return _from_numpy(np.where(array.mask, None, array.data.astype(object)), name)


def _from_tensor(tensor: Any, keep_device: bool) -> Array:
    tensor = tensor.detach()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    return tensor if keep_device and not tensor.is_cpu else tensor.cpu().numpy()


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
    if not any(isinstance(column, Coded) for column in columns):
        mixed = len({column.dtype for column in columns}) > 1 and len(columns[0])
        wide = mixed and exact_dtype(*columns) != "float64"
        return np.stack(columns, dtype=np.longdouble if wide else None).T
    joined = join([c if isinstance(c, Coded) else distinct(c) for c in columns])
    return Coded(joined.codes.reshape(len(columns), -1).T, joined.labels)


def _from_pandas(series: Any, name: str) -> Column:
    if isinstance(series.dtype, np.dtype):
        return _from_numpy(np.asarray(getattr(series, "values", series)), name)
    array = getattr(series, "array", series)
    if series.dtype.name == "category":
        codes, labels = array.codes, array.categories.tolist()
        if len(codes) and codes.min() < 0:
            return Coded(np.where(codes < 0, np.int32(len(labels)), codes), [*labels, None])
        return Coded(codes, labels)
    if hasattr(array, "__arrow_array__"):
        return from_arrow(array.__arrow_array__(), name)
    return _from_numpy(np.asarray(array), name)


def read(value: Any, name: str, keep_device: bool = False) -> Column:
    """Numbers as an array, and anything else as `Coded`, in the shape they came in.

    The result may share memory with `value`. Gaps are kept, as NaN or a `None` label. Arrays on
    a GPU come to the host unless `keep_device` is set.
    """
    if type(value) is np.ndarray:
        return _from_numpy(value, name)
    if isinstance(value, (list, tuple)):
        return _from_items(value, name)
    if isinstance(value, Coded):
        return value
    if isinstance(value, np.ma.MaskedArray):
        return _from_masked(value, name)
    home = library(value)
    if home == "torch":
        tensor = _from_tensor(value, keep_device)
        return _from_numpy(tensor, name) if type(tensor) is np.ndarray else tensor
    if home == "scipy" and hasattr(value, "toarray"):
        raise InputTypeError(f"{name} is sparse, which does not fit here. Pass {name}.toarray().")
    if home and hasattr(type(value), "columns"):
        return _from_frame(value, name)
    if home == "pandas":
        return _from_pandas(value, name)
    if home == "polars":
        if value.dtype.is_integer() and not value.null_count():
            return _from_numpy(value.to_numpy(), name)
        if value.dtype.is_object():  # Arrow would receive their addresses
            return _from_items(value.to_list(), name)
        import pyarrow as pa

        return from_arrow(pa.chunked_array(value), name)
    if home == "pyarrow":
        return from_arrow(value, name)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        stays = keep_device and value.ndim and kind(value) != "c"
        return value if stays else _from_numpy(to_host(value), name)
    if value is None or isinstance(value, (str, bytes, Mapping, Set)):
        raise InputTypeError(
            f"{name} is {'None' if value is None else 'a ' + type(value).__name__}. "
            "Pass a list or array with one value per row."
        )
    return _from_sequence(value, name)


def shape_of(column: Column) -> tuple[int, ...]:
    """A column's rows, then its width if it is a matrix."""
    return tuple((column.codes if isinstance(column, Coded) else column).shape)


def flat(column: Column, name: str) -> Column:
    """One value per row: a matrix one column wide is flattened, so that it never broadcasts."""
    shape = shape_of(column)
    if len(shape) == 1:
        return column
    if shape[1:] != (1,):
        raise InputError(f"{name} has shape {shape}, but one value per row is needed here.")
    return column[:, 0]
