"""The report for programs and spreadsheets: JSON, Arrow and pandas tables, and CSV."""

from __future__ import annotations

import csv
import io
import json
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

import numpy as np

from fourfold.errors import InputError, listed, quoted
from fourfold.stats.results import Curve, Highlight, Histogram, Reliability, Results, Scatter
from fourfold.tallies.slice_key import Slice

if TYPE_CHECKING:
    import pyarrow as pa

SCHEMA = 1

_WORDS = ("conclusion", "answer", "leader", "advice", "headline", "deciding", "setup")
_FACTS = (
    "task",
    "rows",
    "dropped",
    "truth",
    "files",
    "labels",
    "positive",
    "confidence",
    "weighted",
    "paired",
)
_FOR_PEOPLE = (Curve, Reliability, Histogram, Scatter, Highlight)
"""The records behind pictures, and the digest of the findings."""


@cache
def _records() -> dict[str, Any]:
    """The kind of record in each of a report's lists that programs get."""
    hints = get_type_hints(Results).items()  # both lists of measures are the one of `metrics`
    items = {"metrics" if "measures" in k else k: (*get_args(hint), None)[0] for k, hint in hints}
    return {
        k: item for k, item in items.items() if hasattr(item, "_fields") and item not in _FOR_PEOPLE
    }


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return _plain(float(value) if value.dtype.kind == "f" else value.item())
    if isinstance(value, Slice):
        # As null, an infinite value would pass for the slice of missing ones.
        return {str(c): str(v) if v in (math.inf, -math.inf) else _plain(v) for c, v in value}
    if hasattr(value, "_fields"):
        return {
            key: _plain(field)
            for key, field in zip(value._fields, value, strict=True)
            if field is not None or key not in value._field_defaults
        }
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (Sequence, np.ndarray)) and not isinstance(value, (str, bytes)):
        return [_plain(item) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _member(results: Results, key: str) -> Any:
    value = _plain(getattr(results, key))
    if key == "truth":
        return value or None
    # Only the tables want the negative class first; here "positive" says which is which.
    return sorted(value) if key == "labels" and results.positive is not None else value


def to_dict(results: Results) -> dict[str, Any]:
    """Everything but the pictures' data, in the types that JSON has."""
    keys = (*_WORDS, *_FACTS, *_records())
    return {"schema": SCHEMA} | {key: _member(results, key) for key in keys}


def to_json(results: Results) -> str:
    """Strict JSON in ASCII, with one record a line so that it suits `grep` and `diff`."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def member(key: str, value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f'  "{key}": [\n    ' + ",\n    ".join(map(encode, value)) + "\n  ]"
        return f'  "{key}": {encode(value)}'

    return "{\n" + ",\n".join(member(*item) for item in to_dict(results).items()) + "\n}\n"


def _typed(values: list[Any]) -> pa.Array:
    """An array of the values' own type, or of text if they have none in common."""
    import pyarrow as pa

    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values])


def _joined(values: Collection[Any]) -> Any:
    """A slice's value, or a crossed one's values as one text."""
    if len(values) <= 1:
        return next(iter(values), None)
    return "+".join("" if value is None else str(value) for value in values)


def _columns(results: Results, name: str) -> dict[str, list[Any]]:
    """One of the JSON's lists, by column. Beside a slice, `by` names its columns."""
    plain = [key for key in (*_WORDS, *_FACTS) if isinstance(_member(results, key), list)]
    if name in plain:
        return {name: _member(results, name)}
    if name not in _records():
        known = [*_records(), *plain]
        raise InputError(f"There is no table {quoted(name)}. Choose from {listed(known, 99)}.")
    rows, columns = _member(results, name), dict[str, list[Any]]()
    for key in _records()[name]._fields:
        columns[key] = [row.get(key) for row in rows]
        if key == "slice":
            columns["by"] = ["+".join(part or ()) or None for part in columns[key]]
    return columns


def _arrow(name: str, columns: dict[str, list[Any]]) -> pa.Table:
    """Numbers keep their type even where all of them are missing."""
    import pyarrow as pa

    hints = get_type_hints(_records()[name]) if name in _records() else {}
    arrays = {key: _typed(values) for key, values in columns.items()}
    for key, array in arrays.items():
        if hints.get(key) in (float, float | None) and array.null_count == len(array):
            arrays[key] = array.cast(pa.float64())
    return pa.table(arrays)


def to_table(results: Results, name: str = "metrics") -> pa.Table:
    """One of the JSON's lists. `slice` is a struct, in which each column keeps its type."""
    import pyarrow as pa

    columns = _columns(results, name)
    parts = [part or {} for part in columns.get("slice", ())]
    names = list(dict.fromkeys(column for part in parts for column in part))
    optional = {"by", *getattr(_records().get(name), "_field_defaults", ())}
    for key in optional:
        if all(value is None for value in columns.get(key, [0])):
            del columns[key]
    if not names:
        return _arrow(name, columns)
    table = _arrow(name, columns | {"slice": [None] * len(parts)})
    fields = [_typed([part.get(column) for part in parts]) for column in names]
    slices = pa.StructArray.from_arrays(fields, names, mask=pa.array([not p for p in parts]))
    return table.set_column(list(columns).index("slice"), "slice", slices)


def _flat(results: Results, name: str) -> dict[str, list[Any]]:
    """Columns with one plain value to a cell."""

    def cell(value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return ", ".join(value)
        return json.dumps(value) if isinstance(value, (list, dict)) else value

    columns = _columns(results, name)
    if "slice" in columns:
        columns["slice"] = [_joined((part or {}).values()) for part in columns["slice"]]
    return {key: list(map(cell, values)) for key, values in columns.items()}


def to_pandas(results: Results, name: str = "metrics") -> Any:
    """One of the JSON's lists as a `pandas.DataFrame`, whose columns do not depend on the data."""
    return _arrow(name, _flat(results, name)).to_pandas(integer_object_nulls=True)


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that stops it."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(("=", "+", "-", "@"))
    ):
        return "'" + value
    return value


def to_csv(results: Results) -> str:
    """The metric rows, with a slice's column under `by` and its value under `slice`."""
    text = io.StringIO()
    writer = csv.writer(text)
    columns = _flat(results, "metrics")
    writer.writerow(columns)
    writer.writerows(map(_inert, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()
