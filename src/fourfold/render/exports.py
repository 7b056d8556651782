"""The report for programs and spreadsheets: JSON, an Arrow table and CSV."""

from __future__ import annotations

import csv
import io
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fourfold.stats.results import Results
from fourfold.tallies.slice_key import Slice

if TYPE_CHECKING:
    import pyarrow as pa

SCHEMA = 1

_FACTS = ("task", "rows", "dropped", "truth", "labels", "positive", "confidence", "weighted")
_WORDS = ("headline", "setup", "conclusion", "advice")
_RECORDS = ("models", "metrics", "confusion", "differences", "thresholds", "costs", "slices")
_NUMBERS = ("value", "low", "high", "baseline")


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
    if isinstance(value, (Sequence, np.ndarray)) and not isinstance(value, (str, bytes)):
        return [_plain(item) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def to_dict(results: Results) -> dict[str, Any]:
    """Everything but the pictures' data, in the types that JSON has."""
    keys = (*_FACTS, *_WORDS, *_RECORDS, "findings", "checks")
    found: dict[str, Any] = {"schema": SCHEMA} | {
        key: _plain(getattr(results, key)) for key in keys
    }
    # Only the tables want the negative class first; here "positive" says which is which.
    return found if results.positive is None else found | {"labels": sorted(found["labels"])}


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


def to_table(results: Results) -> pa.Table:
    """The metric rows. `slice` is a struct with a field per column, and `by` says which is set."""
    import pyarrow as pa

    rows = _plain(results.metrics)
    columns = {key: _typed([row[key] for row in rows]) for key in ("model", "metric", "label")}
    parts = [row["slice"] or {} for row in rows]
    names = list(dict.fromkeys(name for part in parts for name in part))
    columns["slice"] = pa.nulls(len(rows))
    if names:
        fields = [_typed([part.get(name) for part in parts]) for name in names]
        overall = pa.array([not part for part in parts])
        columns["slice"] = pa.StructArray.from_arrays(fields, names, mask=overall)
        columns["by"] = pa.array(["+".join(part) or None for part in parts])
    for key in (*_NUMBERS, "bound") if any("bound" in row for row in rows) else _NUMBERS:
        columns[key] = pa.array([row.get(key) for row in rows], pa.float64())
    return pa.table(columns)


def _joined(values: list[Any]) -> Any:
    """A slice's value, or a crossed one's values as one text."""
    if len(values) == 1:
        return values[0]
    return "+".join("" if value is None else str(value) for value in values)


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
    keys = ("model", "metric", "label", "slice", "by", *_NUMBERS, "bound")
    writer.writerow(keys)
    for row in _plain(results.metrics):
        if part := row["slice"]:
            row["by"], row["slice"] = "+".join(part), _joined(list(part.values()))
        writer.writerow(_inert(row.get(key)) for key in keys)
    return text.getvalue()
