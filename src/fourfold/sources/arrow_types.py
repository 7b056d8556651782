"""Arrow's nested and special types, brought down to plain values and lists."""

from __future__ import annotations

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fourfold.columns.arrow import unwrapped
from fourfold.errors import InputError, quoted
from fourfold.kernels.arrays import Array
from fourfold.sources import strings
from fourfold.sources.names import Steps
from fourfold.sources.source import Where

_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType
_SPARK_VECTOR = {"type", "values"}, {"type", "size", "indices", "values"}


def is_list_type(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS) and not pa.types.is_map(kind)


def _is_spark_vector(kind: pa.DataType) -> bool:
    return (
        pa.types.is_struct(kind)
        and {field.name for field in kind} in _SPARK_VECTOR
        and is_list_type(kind.field("values").type)
    )


def example_of(field: pa.Field) -> object:
    """A Python value with the keys that a column's records have."""
    kind = field.type
    if pa.types.is_struct(kind) and not (_is_spark_vector(kind) or _pandas_type(field)):
        return {inner.name: example_of(inner) for inner in kind}
    return [example_of(kind.value_field)] if is_list_type(kind) else None


def reach(array: pa.Array, field: pa.Field, steps: Steps) -> pa.Array | None:
    """The plain values some steps into a column. None if its type has no such key or item."""
    array = _plain(array, field)
    for step in steps:
        kind = array.type
        if isinstance(step, int) and is_list_type(kind):
            array = _items(array, step)
        elif isinstance(step, str) and pa.types.is_struct(kind) and kind.get_field_index(step) >= 0:
            array = _field(array, step)
        elif isinstance(step, str) and pa.types.is_map(kind) and strings.is_text(kind.key_type):
            array = pc.map_lookup(array, pa.scalar(step, kind.key_type), "first")
        else:
            return None
        array = _plain(array, pa.field("", array.type))
    return array


def _field(records: pa.Array, key: str) -> pa.Array:
    """One field of a struct array. Unlike `records.field(key)`, it is null where the record is."""
    return records.flatten()[records.type.get_field_index(key)]


def _plain(array: pa.Array, field: pa.Field) -> pa.Array:
    """An array with extension types, Spark's vectors and string views as ordinary Arrow types."""
    if strings.is_coded(array) and isinstance(array.type.value_type, pa.BaseExtensionType):
        names = _plain(array.dictionary, pa.field("", array.type.value_type))
        names = strings.as_text(names)
        return pa.DictionaryArray.from_arrays(array.indices, names, ordered=array.type.ordered)
    array = unwrapped(array)
    if described := _pandas_type(field):
        return _as_pandas_writes(array, field.name, *described)
    if _is_spark_vector(array.type):
        if pc.min(_field(array, "type")).as_py() == 0:
            raise InputError(
                f"{quoted(field.name)} holds Spark's sparse vectors. Save it as lists, with "
                "pyspark.ml.functions.vector_to_array."
            )
        return _field(array, "values")
    # Few of Arrow's kernels take Polars' string views.
    return strings.cast(array, pa.large_string()) if pa.types.is_string_view(array.type) else array


def _pandas_type(field: pa.Field) -> tuple[str, dict[str, str]] | None:
    """The name and settings of a pandas period or interval, whether or not Arrow knows them."""
    notes = field.metadata or {}
    name, settings = notes.get(b"ARROW:extension:name", b""), notes.get(b"ARROW:extension:metadata")
    if isinstance(field.type, pa.ExtensionType):
        name, settings = field.type.extension_name.encode(), field.type.__arrow_ext_serialize__()
    known = name in (b"pandas.period", b"pandas.interval")
    return (name.decode(), json.loads(settings or b"{}")) if known else None


def _as_pandas_writes(stored: pa.Array, name: str, kind: str, settings: dict[str, str]) -> pa.Array:
    """Periods and intervals as text: what is stored means something only to pandas."""
    try:
        import pandas as pd  # type: ignore[import-untyped,unused-ignore]
    except ImportError:
        raise InputError(
            f"{quoted(name)} has the type {kind}. Install pandas, or save the column as text."
        ) from None
    if kind == "pandas.period":
        values = pd.PeriodDtype(settings["freq"]).__from_arrow__(stored)
    else:
        ends = (_field(stored, end).to_pandas() for end in ("left", "right"))
        values = pd.arrays.IntervalArray.from_arrays(*ends, settings["closed"])
    codes, distinct = pd.factorize(values, sort=True)
    names = strings.from_strings(map(str, distinct))
    # Periods sort rightly as text, which also holds across parts that each have only some.
    ordered = kind == "pandas.interval"
    return pa.DictionaryArray.from_arrays(codes, names, mask=codes < 0, ordered=ordered)


def lengths(lists: pa.Array) -> Array:
    """How many items each row has, or NaN where it has no list."""
    return strings.values(strings.cast(pc.list_value_length(lists), pa.float64()))


def _items(lists: pa.Array, position: int) -> pa.Array:
    sizes = np.nan_to_num(lengths(lists)).astype(np.int64)
    inside = np.full(len(sizes), position) + (sizes if position < 0 else 0)
    present = (inside >= 0) & (inside < sizes)
    flat = _plain(lists.flatten(), lists.type.value_field)
    return strings.take(flat, np.cumsum(sizes) - sizes + inside, present)


def sole_items(lists: pa.Array) -> pa.Array | None:
    """Each row's one item, however deep it lies. None if some row has several."""
    while is_list_type(lists.type):
        if (lengths(lists) > 1).any():
            return None
        lists = _items(lists, 0)
    return None if pa.types.is_nested(lists.type) else lists


def parsed_vectors(text: pa.Array, name: str, where: Where) -> pa.Array:
    """Lists of numbers from their text, as Spark, pandas and NumPy write it: `[0.9,0.1]`."""
    text = strings.trim(text)
    present = ~strings.matches(text, strings.MISSING)
    number = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)"
    wrong = present & ~strings.matches(text, rf"(?i)\[\s*{number}((\s*,\s*|\s+){number})*\s*\]")
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{where(row)}: {quoted(name)} holds {quoted(text[row].as_py())}, which is not a list "
            "of numbers such as [0.9,0.1]. Correct it, or empty the cell if the value is missing."
        )
    for mark in ",[]":
        text = strings.replace(text, mark, " ", regex=False)
    numbers = pc.ascii_split_whitespace(strings.only(strings.trim(text), present))
    return strings.cast(numbers, pa.list_(pa.float64()))
