"""JSON Lines, and JSON arrays of records."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from fourfold.errors import InputError, quoted
from fourfold.sources.names import by_name
from fourfold.sources.stream import Block, Text, last_line_end, not_text
from fourfold.sources.table import Job, Part, Table, Untyped, Where, batch_rows, numbered

LARGEST_ARRAY = 512 << 20
SAMPLED_RECORDS = 1000

_ARROW_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class _Records(Table):
    """Single values are read as text, so that `1` and `"1"` are typed as they would be in CSV."""

    def _describe(self, text: Text, records: Sequence[dict[str, Any]]) -> None:
        self.name, self.paths = text.file.name, [text.file.path]
        examples: dict[str, Any] = {}
        for record in records:
            for key, value in record.items():
                if examples.get(key) in (None, []) or type(value) is float:
                    examples[key] = value
        if not examples:
            raise InputError(f"{self.name} holds no records. It needs one for each case.")
        if len(records) == 1 and all(isinstance(v, list | dict) for v in examples.values()):
            raise InputError(
                f"{self.name} holds one object of columns. Save it as a record for each case, "
                'as to_json(orient="records") does.'
            )
        self._keys = by_name(examples, self.name)
        self._stored = {name: _arrow_type(examples[key]) for name, key in self._keys.items()}
        self.types = {
            name: kind if pa.types.is_list(kind) else Untyped()
            for name, kind in self._stored.items()
        }

    def _part(
        self, records: Sequence[dict[str, Any]], names: Sequence[str], where: Where, done: float
    ) -> Part:
        columns = {}
        for name in names:
            key, kind = self._keys[name], self.types[name]
            values = [record.get(key) for record in records]
            columns[name] = _converted(values, kind)
            if columns[name] is None:
                row = next(at for at, v in enumerate(values) if _converted([v], kind) is None)
                expected = (
                    "a single value" if isinstance(kind, Untyped) else "a list like the first row's"
                )
                raise InputError(
                    f"{where(row)}: {quoted(name)} holds {quoted(json.dumps(values[row]))}, "
                    f"where {expected} belongs. Mend the record."
                )
        return Part(columns, where, done)


class JsonLines(_Records):
    def __init__(self, text: Text) -> None:
        self._text, self.name = text, text.file.name
        first = next((block for block in text.blocks(_cut) if block.data.strip()), None)
        self._describe(text, list(islice(self._records(first), SAMPLED_RECORDS)) if first else [])

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        return (partial(self._read, block, names) for block in self._text.blocks(_cut))

    def _read(self, block: Block, names: Sequence[str]) -> Part:
        where = partial(self._where, block.number)
        schema = pa.schema({self._keys[name]: self._stored[name] for name in names})
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(block.data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 16),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except pa.ArrowException:
            table = None
        if table is None or table.num_rows != sum(1 for _ in _lines(block.data)):
            # Arrow takes one type for each column, and cannot say which line is at fault.
            return self._part(list(self._records(block)), names, where, block.done)
        columns = {name: table[self._keys[name]].combine_chunks() for name in names}
        return Part(columns, where, block.done)

    def _records(self, block: Block) -> Iterator[dict[str, Any]]:
        where = partial(self._where, block.number)
        for row, (_, line) in enumerate(_lines(block.data)):
            try:
                record = _DECODER.decode(line.decode("utf-8").removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                remedy = "Write one whole record on each line, or one array of records."
                raise InputError(f"{where(row)}: {_cause(error, remedy)}") from None
            yield _checked(record, where, row)

    def _where(self, number: int, row: int) -> str:
        data, first = self._text.block(_cut, 0, number), self._text.first_line(_cut, 0, number)
        return f"{self.name}, line {first + next(islice(_lines(data), row, None))[0]:,}"


class JsonArray(_Records):
    def __init__(self, text: Text) -> None:
        name, data = text.file.name, bytearray()
        too_large = text.file.path.stat().st_size > LARGEST_ARRAY
        for chunk, _, _ in text.chunks(1 << 24):
            data += chunk
            if too_large or len(data) > LARGEST_ARRAY:
                raise InputError(
                    f"{name}: a JSON array is read whole, and the limit is "
                    f"{LARGEST_ARRAY >> 20} MB. Save it as JSON Lines or Parquet."
                )
        try:
            records = _DECODER.decode(data.decode())
        except (ValueError, RecursionError) as error:
            line = f", line {error.lineno:,}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"{name}{line}: {_cause(error, 'Mend the file.')}") from None
        where = numbered(f"{name}, record", 1)
        self._all = [_checked(record, where, row) for row, record in enumerate(records)]
        self._describe(text, self._all[:SAMPLED_RECORDS])

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        step, total = batch_rows(len(names)), len(self._all)
        for start in range(0, total, step):
            where = numbered(f"{self.name}, record", start + 1)
            done = min((start + step) / total, 1.0)
            yield partial(self._part, self._all[start : start + step], names, where, done)


def _cut(data: bytes, last: bool) -> tuple[bytes, bytes]:
    end = len(data) if last else last_line_end(data, len(data))
    return data[:end], data[end:]


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((at, line) for at, line in enumerate(data.splitlines()) if line.strip())


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {quoted(key)} appears twice in one record. Remove one of them.")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _cause(error: Exception, remedy: str) -> str:
    if isinstance(error, UnicodeDecodeError):
        return not_text("UTF-8")
    if isinstance(error, InputError):
        return str(error)
    return f"this is not valid JSON ({getattr(error, 'msg', error)}). {remedy}"


def _checked(record: Any, where: Where, row: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(
            f"{where(row)}: {quoted(json.dumps(record))} is not a record. "
            'Write each case as in {"truth": 1, "pred": 0}.'
        )
    return record


def _arrow_type(example: Any) -> Any:
    if isinstance(example, list):
        inner = _arrow_type(example[0] if example else "")
        return pa.list_(pa.float64() if inner == pa.int64() else inner)
    return _ARROW_TYPES.get(type(example), pa.string())


def _converted(values: list[Any], kind: Any) -> Any:
    """The values as a column, or None if one does not fit it."""
    try:
        if isinstance(kind, Untyped):
            return pa.array([_text(value) for value in values], pa.string())
        return pa.array(values, kind)
    except (pa.ArrowException, TypeError, ValueError):
        return None


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise TypeError
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # As Arrow spells it in the blocks that it reads.
    return str(value).lower() if isinstance(value, bool) else str(value)
