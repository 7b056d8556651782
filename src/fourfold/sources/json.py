"""JSON Lines, and JSON documents: an array of records, by itself or under a key."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import TypeAlias

import pyarrow as pa
import pyarrow.json

from fourfold.errors import InputError, listed, option, quoted
from fourfold.sources import strings
from fourfold.sources.arrow_types import reach
from fourfold.sources.headers import Hints
from fourfold.sources.names import (
    Address,
    Steps,
    addresses,
    dig,
    find_column,
    folded,
    locate,
    no_column,
)
from fourfold.sources.readers import ColumnType, Fetch, Reader, Untyped, batch_rows, general_type
from fourfold.sources.source import WORDED_COLUMNS, Part, Where, numbered
from fourfold.sources.streams import TextBlock, TextFile, last_line_end, not_text, row_places

LARGEST_DOCUMENT = 512 << 20
SAMPLED_RECORDS = 1000
DEEPEST = 32
_FEWEST_ROWS = 8  # from which lists of one length beside other values are columns

Record: TypeAlias = dict[str, object]

_HALF_PAIR = "[\ud800-\udfff]"
_NO_CHARACTER = "has half of a surrogate pair, which is no character. Mend or remove that escape."
_ARROW_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class _RecordReader(Reader):
    """Single values are read as text, so that `1` and `"1"` are typed as they would be in CSV."""

    def _describe(self, records: Sequence[Record]) -> None:
        self._sample, example = records, _example(records)
        if not (isinstance(example, dict) and example):
            raise InputError(f"{self.name} holds no records. It needs one for each case.")
        if len(records) == 1 and all(isinstance(v, list | dict) for v in example.values()):
            raise InputError(
                f"{self.name} holds one object, which is no table. Save it as a record for each "
                'case, as to_json(orient="records") does.'
            )
        self._addresses = addresses(example.items(), self.name)
        if broken := [name for name in self._addresses if re.search(_HALF_PAIR, name)]:
            raise InputError(f"{self.name}: the key {broken[0]!a} {_NO_CHARACTER}")
        self._stored: dict[str, pa.DataType] = {}
        self._worded = [key for key, value in example.items() if not isinstance(value, list | dict)]
        self.columns = list(self._addresses)

    def type_of(self, name: str) -> ColumnType:
        if name not in self._stored:
            values = _values(self._sample, locate(self._addresses, name, self.name))
            example = _example(values)
            if example is None and name not in self._addresses:
                raise no_column(name, self.columns, self.name)
            self._stored[name] = _arrow_type(example)
        kind = self._stored[name]
        return (
            general_type(_plain(pa.nulls(0, kind), name).type)
            if pa.types.is_nested(kind)
            else Untyped()
        )

    def _part(
        self, records: Sequence[Record], names: Sequence[str], where: Where, done: float
    ) -> Part[pa.Array]:
        columns = {}
        for name in names:
            kind = self._stored[name]
            values = _values(records, locate(self._addresses, name, self.name))
            if (column := _converted(values, kind)) is None:
                row = next((n for n, v in enumerate(values) if _converted([v], kind) is None), 0)
                raise InputError(f"{where(row)}: {_misfit(name, values[row], kind)}")
            columns[name] = _plain(column, name)
        return Part(columns, len(records), where, partial(self._words, lambda: records), done)

    def _words(
        self, records: Callable[[], Iterable[Record]], start: int, stop: int
    ) -> list[list[object]]:
        some = list(islice(records(), start, stop))
        return [[record.get(key) for record in some] for key in self._worded[:WORDED_COLUMNS]]


class JsonLinesReader(_RecordReader):
    def __init__(self, text: TextFile) -> None:
        self.name, self._blocks = text.file.name, partial(text.blocks, _cut)
        first = islice((block for block in self._blocks() if block.data.strip()), 1)
        records = (record for block in first for record in self._records(block))
        self._describe(list(islice(records, SAMPLED_RECORDS)))

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        return (partial(self._read, block, names) for block in self._blocks())

    def _read(self, block: TextBlock, names: Sequence[str]) -> Part[pa.Array]:
        wanted = {name: locate(self._addresses, name, self.name) for name in names}
        rows = sum(1 for line in block.data.splitlines() if line.strip())
        where = row_places(block, rows, self.name, self._blocks, _offsets)
        try:
            # Only the wanted keys are parsed, however deep they lie.
            schemas = [
                pa.schema({a.key: _wrapped(self._stored[n], a.steps)}) for n, a in wanted.items()
            ]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            table = pyarrow.json.read_json(
                pa.BufferReader(block.data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 16),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except (pa.ArrowException, UnicodeError):
            table = None
        if table is None or table.num_rows != rows or not rows:
            # Arrow takes one type for each column, and cannot say which line is at fault.
            return self._part(list(self._records(block)), names, where, block.done)
        columns = {
            name: reach(table[key].combine_chunks(), schema.field(key), steps)
            for name, (key, steps) in wanted.items()
        }
        words = partial(self._words, partial(self._records, block))
        return Part(columns, rows, where, words, block.done)

    def _records(self, block: TextBlock) -> Iterator[Record]:
        where = numbered(f"{self.name}, line", block.line)
        for at, line in enumerate(block.data.splitlines()):
            if line.strip():
                try:
                    record = _DECODER.decode(line.decode().removeprefix("\ufeff"))
                except (ValueError, RecursionError) as error:
                    remedy = "Delete the line, or write one whole record on it."
                    raise InputError(f"{where(at)}: {_cause(error, remedy)}") from None
                yield _checked(record, where, at)


class JsonDocumentReader(_RecordReader):
    def __init__(self, text: TextFile, hints: Hints) -> None:
        self.name, data = (name := text.file.name), bytearray()
        too_large = text.file.path.stat().st_size > LARGEST_DOCUMENT
        for chunk, _, _ in text.chunks(1 << 24):
            data += chunk
            if too_large or len(data) > LARGEST_DOCUMENT:
                raise InputError(
                    f"{name}: a JSON document is read whole, and the limit is "
                    f"{LARGEST_DOCUMENT >> 20} MB. Save it as JSON Lines or Parquet."
                )
        try:
            records = _documents(data.decode())
        except (ValueError, RecursionError) as error:
            line = f", line {error.lineno:,}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"{name}{line}: {_cause(error, 'Mend the file.')}") from None
        if len(records) == 1:
            records = _records_in(records[0], hints, name)
        where = numbered(f"{name}, record", 1)
        self._all = [_checked(record, where, row) for row, record in enumerate(records)]
        self._describe(self._all[:SAMPLED_RECORDS])

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        step, total = batch_rows(len(names)), len(self._all)
        for start in range(0, total, step):
            where = numbered(f"{self.name}, record", start + 1)
            done = min((start + step) / total, 1.0)
            yield partial(self._part, self._all[start : start + step], names, where, done)


def open_json(text: TextFile, hints: Hints) -> Reader | None:
    """The reader for a file that starts as JSON does."""
    head = text.head()[0].strip()
    # A comment or a code fence may come first, for the reader to refuse by its line.
    start = re.match(rb'(?:(?:#|//|```).*\n\s*)?(?:(\{)\s*["}]|\[\s*(?:[{\[]|\]\Z))', head)
    if not start:
        return None
    several = re.match(rb".*(\}\s*\n|\n\s*\{)", head)
    is_lines = start[1] and (several or _is_one_record(text.head()[0])) and hints.sheet is None
    return JsonLinesReader(text) if is_lines else JsonDocumentReader(text, hints)


def _is_one_record(data: bytes) -> bool:
    """Whether a file is one line, ended as in JSON Lines, that holds no records or columns."""
    if not re.fullmatch(rb".*\}\s*\n", data) or re.search(rb"\[\s*\{", data):
        return False
    try:
        values = json.loads(data).values()
    except (ValueError, RecursionError):  # which the reader refuses by its line
        return True
    sizes = [len(value) for value in values if isinstance(value, list)]
    long = [size for size in sizes if size >= _FEWEST_ROWS or len(sizes) == len(values)]
    return len(set(long)) == len(long)


def _documents(text: str) -> list[object]:
    """One value, or several in a row, as `jq` prints records."""
    values, end, space = [], 0, re.compile(r"\S")
    while start := space.search(text, end):
        value, end = _DECODER.raw_decode(text, start.start())
        values.append(value)
    return values


def _arrays(value: object, key: str = "", depth: int = 0) -> Iterator[tuple[str, list[object]]]:
    """The arrays of records in an object, each with the keys that lead to it."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield key, value
    for name, inner in value.items() if isinstance(value, dict) and depth < DEEPEST else ():
        yield from _arrays(inner, f"{key}.{name}" if key else name, depth + 1)


def _readings(document: object) -> list[list[object]]:
    """The records in an object of columns, which are lists or objects, or in one of records."""
    values = document.items() if isinstance(document, dict) else ()
    columns = {
        name: column if isinstance(column, dict) else dict(enumerate(column))
        for name, column in values
        if isinstance(column, list | dict) and len(column) > 1
    }
    rows = max((column.keys() for column in columns.values()), key=len, default=())
    columns = {name: column for name, column in columns.items() if column.keys() == rows}
    if len(columns) < 2:
        return [[document]]
    records: list[object] = [{name: x[row] for name, x in columns.items()} for row in rows]
    return [records, [value for _, value in values]]


def _records_in(document: object, hints: Hints, owner: str) -> list[object]:
    """The array that `sheet` names, or else the one whose records have most of the columns."""
    if isinstance(document, list) and hints.sheet is None:
        return document
    arrays = dict(
        _arrays(document[0] if isinstance(document, list) and len(document) == 1 else document)
    )

    def hits(records: Sequence[object]) -> tuple[int, bool]:
        keys = {key for record in records[:20] if isinstance(record, dict) for key in record}
        named = sum(find_column(keys, name) is not None for name in hints.named)
        return named, not set(map(folded, keys)).isdisjoint(hints.usual)

    most = max(map(hits, arrays.values()), default=(0, False))
    if hints.sheet is None and (not arrays or hits([document]) > most):
        return max(_readings(document), key=hits)
    if not arrays:
        raise InputError(
            f"{owner} has no list of records under a key. Leave {option('sheet')} out."
        )
    keys = [key for key, records in arrays.items() if hits(records) == most]
    keys.sort(key=lambda key: ("train" in key.casefold(), -len(arrays[key])))
    if (key := keys[0] if hints.sheet is None and len(keys) == 1 else hints.sheet) not in arrays:
        raise InputError(
            f"{owner} has records under {listed(filter(None, arrays), 20) or 'no key'}. Choose "
            f"those that are the cases, as in {option('sheet', next(iter(keys), 'KEY'))}."
        )
    return arrays[str(key)]


def _cut(data: bytes, last: bool) -> tuple[bytes, bytes]:
    end = len(data) if last else last_line_end(data, len(data))
    return data[:end], data[end:]


def _offsets(data: bytes) -> Iterator[int]:
    return (line.start() for line in re.finditer(rb"\S[^\r\n]*", data))


def _object(pairs: list[tuple[str, object]]) -> Record:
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


def _checked(record: object, where: Where, row: int) -> Record:
    if not isinstance(record, dict):
        raise InputError(
            f"{where(row)}: {quoted(json.dumps(record))} is not a record. "
            'Write each case as in {"truth": 1, "pred": 0}.'
        )
    return record


def _misfit(name: str, value: object, kind: pa.DataType) -> str:
    if re.search(_HALF_PAIR, json.dumps(value, ensure_ascii=False)):
        return f"{quoted(name)} {_NO_CHARACTER}"
    expected = "a value like the first rows'" if pa.types.is_nested(kind) else "a single value"
    part = f", or name one item, as in {quoted(name + '[0]')}" * isinstance(value, list)
    return (
        f"{quoted(name)} holds {quoted(json.dumps(value))}, where {expected} belongs. "
        f"Mend the record{part}."
    )


def _values(records: Iterable[Record], address: Address[str]) -> list[object]:
    values = [record.get(address.key) for record in records]
    return [dig(value, address.steps) for value in values] if address.steps else values


def _example(values: Iterable[object]) -> object:
    return reduce(_fuller, values, None)


def _fuller(example: object, value: object, depth: int = 0) -> object:
    """One example of two values: the keys of both, one item for a list, a float before an int."""
    if depth == DEEPEST:
        return None
    if isinstance(value, dict) and isinstance(example, dict | None):
        known = example or {}
        return known | {k: _fuller(known.get(k), v, depth + 1) for k, v in value.items()}
    if isinstance(value, list) and isinstance(example, list | None):
        return [reduce(partial(_fuller, depth=depth + 1), value[:2], dig(example, (0,)))]
    return value if example is None or (type(example), type(value)) == (int, float) else example


def _arrow_type(example: object) -> pa.DataType:
    if isinstance(example, dict):
        return pa.struct({ascii(k)[1:-1]: _arrow_type(value) for k, value in example.items()})
    if isinstance(example, list):
        inner = _arrow_type(example[0])
        return pa.list_(pa.float64() if inner == pa.int64() else inner)
    return _ARROW_TYPES.get(type(example), pa.string())


def _wrapped(kind: pa.DataType, steps: Steps) -> pa.DataType:
    for step in reversed(steps):
        kind = pa.list_(kind) if isinstance(step, int) else pa.struct({step: kind})
    return kind


def _plain(column: pa.Array, name: str) -> pa.Array:
    return reach(column, pa.field(name, column.type), ())


def _converted(values: list[object], kind: pa.DataType) -> pa.Array | None:
    """The values as a column, or None if one does not fit it."""
    try:
        if not pa.types.is_nested(kind):
            return strings.from_strings(map(_text, values))
        if pa.types.is_list(kind):  # One answer is a list of one, and tags may be numbers or text.
            values = [v if isinstance(v, list | None) else [v] for v in values]
            if kind.value_type == pa.string():
                values = [list(map(_text, v)) if isinstance(v, list) else v for v in values]
        return pa.array(values, kind)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return None


def _text(value: object) -> str:
    while isinstance(value, list) and len(value) <= 1:
        value = dig(value, (0,))
    if isinstance(value, list | dict):
        raise TypeError
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # As Arrow spells it in the blocks that it reads.
    return str(value).lower() if isinstance(value, bool) else str(value)
