"""CSV and TSV files.

Arrow parses the fields. Where records begin and end is worked out here, because Arrow lets an
unclosed quote swallow rows and cannot name a line.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from fourfold.errors import InputError, option, quoted
from fourfold.sources import headers, streams
from fourfold.sources.headers import TOP_ROWS, Hints, TopRows
from fourfold.sources.names import no_column, positions
from fourfold.sources.readers import Fetch, Reader, Untyped
from fourfold.sources.source import Part
from fourfold.sources.streams import BadText, TextBlock, TextFile, last_line_end, line_breaks

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())
# Atomic groups, since Python before 3.11.5 can match possessive quantifiers wrongly.
_INSIDE = rb'(?>(?:[^"]+|"")*)'
_UNCLOSED = 'a quote (") opens here and never closes. Close it, or remove it.'


class Dialect:
    """Fields between separators. A quote opens a field only at its start, spaces aside."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self._mark = separator.encode()
        mark = re.escape(self._mark)
        plain = rb"[^%b\r\n]" % mark
        field = rb'(?>(?: *"%b")?%b*)' % (_INSIDE, plain)
        self._record = re.compile(rb"(%b(?>(?:%b%b)*))(?:\r\n?|\n|\Z)" % (field, mark, field))
        self._field = re.compile(rb'(?>(?: *"(%b)")?(%b*))%b' % (_INSIDE, plain, mark))
        self._quoted = re.compile(rb'(?<!%b)(?> *)("%b(?:"|\Z))' % (plain, _INSIDE))
        self._borders = np.zeros(256, bool)
        self._borders[list(self._mark + b'\r\n"')] = True

    def records(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """Each record, whose first group is its text without the line break."""
        return (record for record in self._record.finditer(data) if record[0])

    def fields(self, record: bytes) -> list[bytes]:
        if b'"' not in record:
            return record.split(self._mark)
        found = self._field.findall(record + self._mark)
        return [inside.replace(b'""', b'"') + after for inside, after in found]

    def cut(self, data: bytes, last: bool) -> tuple[bytes, bytes]:
        """Split off the whole records, with their quotes checked and in the form Arrow reads."""
        quotes, tidy = self._quotes(data)
        if last and len(quotes) % 2:
            opening = len(quotes) - 1
            while opening and quotes[opening - 1] + 1 == quotes[opening]:
                opening -= 2
            raise BadText(int(quotes[opening]), _UNCLOSED)
        end = len(data) if last else last_line_end(data, len(data))
        while (before := int(quotes.searchsorted(end))) % 2:
            end = last_line_end(data, int(quotes[before - 1]))
        return data[:end] if tidy else self._quoted.sub(rb"\1", data[:end]), data[end:]

    def _quotes(self, data: bytes) -> tuple[NDArray[np.intp], bool]:
        """The offsets of the quotes that open and close, in turn, and whether those are all."""
        if b'"' not in data:
            return np.empty(0, int), True
        octets = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(octets == ord('"'))
        # As programs write CSV, every quote borders on a separator, a line break or its double.
        before = octets.take(quotes[::2] - 1, mode="clip")
        after = octets.take(quotes[1::2] + 1, mode="clip")
        if self._borders.take(before).all() and self._borders.take(after).all():
            return quotes, True

        offsets = []
        for field in self._quoted.finditer(data):
            start, end = field.span(1)
            offsets.append(start)
            if field[1].count(b'"') % 2:
                break
            offsets.append(end - 1)
            spans_lines = b"\n" in field[1] or b"\r" in field[1]
            if spans_lines and data[end : end + 80].lstrip(b" ")[:1] not in self._mark + b"\r\n":
                # What seemed to close this field opens another, some rows further down.
                raise BadText(start, _UNCLOSED)
        return np.array(offsets, int), False


class _Top(NamedTuple):
    """What the start of a file shows."""

    dialect: Dialect
    header: list[str]
    place: str
    """Of the header."""
    skip: int
    line: int
    """Where the data starts, in bytes and in lines."""
    sample: TopRows


class CsvReader(Reader):
    """Every cell is read as text, because Arrow's own guesses merge `01` with `1`."""

    def __init__(self, text: TextFile, hints: Hints) -> None:
        top = _read_top(text, hints)
        self.name, self.paths = text.file.name, [text.file.path]
        self._dialect, self._header = top.dialect, top.header
        self._blocks = partial(text.blocks, top.dialect.cut, top.skip, top.line)
        # Arrow makes a dictionary faster while it parses than afterwards.
        self._repeating = {
            at
            for at, column in enumerate(zip(*top.sample, strict=True))
            if 4 * len(set(column)) <= len(column)
        }
        self._positions = positions(top.header, top.place)
        self.columns = list(self._positions)

    def type_of(self, name: str) -> Untyped:
        if name not in self._positions:
            raise no_column(name, self.columns, self.name)
        return Untyped(self._dialect.separator)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        return (partial(self._read, block, names) for block in self._blocks())

    def _read(self, block: TextBlock, names: Sequence[str]) -> Part[pa.Array]:
        wanted = {name: self._positions[name] for name in names}
        columns = self._parse(block, list(wanted.values()), self._repeating)
        every = partial(self._parse, block, range(len(self._header)))
        rows = len(columns[0])
        where = streams.row_places(block, rows, self.name, self._blocks, self._offsets)
        # One column nearly always shows that the others need not be looked at.
        if not headers.all_data(columns[0], names[0], self._header):
            return headers.cases(every(), self._header, wanted, where, block.done)

        def words(start: int, stop: int) -> list[list[object]]:
            return headers.words_in(every(), start, stop)

        return Part(dict(zip(wanted, columns, strict=True)), rows, where, words, block.done)

    def _parse(
        self, block: TextBlock, wanted: Sequence[int], coded: Container[int] = ()
    ) -> list[pa.Array]:
        types = {str(at): _DICTIONARY if at in coded else pa.string() for at in wanted}
        read = csv.ReadOptions(
            column_names=[str(at) for at in range(len(self._header))],
            block_size=len(block.data) + 16,
            use_threads=False,
        )
        parse = csv.ParseOptions(delimiter=self._dialect.separator, newlines_in_values=True)
        convert = csv.ConvertOptions(include_columns=list(types), column_types=types)
        try:
            table = csv.read_csv(pa.BufferReader(block.data), read, parse, convert)
        except pa.ArrowInvalid:
            # Either some row is at fault, which `_checked` names, or blank rows have another width.
            rows = [self._checked(block, record) for record in self._rows(block.data)]
            table = csv.read_csv(pa.BufferReader(b"\n".join(rows) + b"\n"), read, parse, convert)
        if self._dialect.separator == "\t" and b'"' in block.data:
            self._refuse_swallowed(block, table.num_rows)
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _refuse_swallowed(self, block: TextBlock, rows: int) -> None:
        """TSV is often written without quoting, and then two stray quotes enclose whole rows."""
        tabs = len(self._header) - 1
        if block.data.count(b"\t") == rows * tabs:
            return
        for record in self._dialect.records(block.data):
            lines = record[1].splitlines()
            # Quoted code has tabs too, but at the starts of its lines.
            like_rows = all(line.lstrip(b"\t").count(b"\t") == tabs for line in lines)
            if like_rows and sum(b"\t" in field for field in self._dialect.fields(record[1])) == 1:
                raise InputError(
                    f'{self._place(block, record)}: a quote (") makes one row of '
                    f"{len(lines):,} lines that each look like a whole row. Remove it, or save "
                    "the file with its text quoted."
                )

    def _rows(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """The records that become rows: all but empty lines and blank rows of another width."""
        for record in self._dialect.records(data):
            fields = self._dialect.fields(record[1])
            if record[1] and (
                len(fields) == len(self._header) or b"".join(fields).strip(b" \t\x1a")
            ):
                yield record

    def _offsets(self, data: bytes) -> Iterator[int]:
        return (record.start() for record in self._rows(data))

    def _checked(self, block: TextBlock, record: re.Match[bytes]) -> bytes:
        try:
            shown = record[1].decode()
        except UnicodeDecodeError:
            raise InputError(f"{self._place(block, record)}: {streams.not_text('UTF-8')}") from None
        if (fields := len(self._dialect.fields(record[1]))) != len(self._header):
            raise InputError(
                f"{self._place(block, record)}: {fields:,} field{'s' * (fields != 1)} against the "
                f"header's {len(self._header):,}, in {quoted(shown)}. Mend or delete the row; a "
                f"value that holds {quoted(self._dialect.separator)} needs quotes around it."
            )
        return record[1]

    def _place(self, block: TextBlock, record: re.Match[bytes]) -> str:
        return f"{self.name}, line {block.line + line_breaks(block.data[: record.start()]):,}"


def _read_top(text: TextFile, hints: Hints) -> _Top:
    name = text.file.name
    head, whole = text.head()
    if head.count(b"\0", 0, 4096) > 2:
        order = "be" if head.startswith(b"\0") else "le"
        raise InputError(
            f"{name} holds zero bytes, as UTF-16 does without its byte-order mark. Name its "
            f"encoding, as in {option('encoding', f'utf-16-{order}')}, or save it as UTF-8."
        )
    found = []
    for dialect in map(Dialect, "\t;,|"):
        records = list(islice(dialect.records(head), TOP_ROWS))
        if not whole and records[-1].end() == len(head):
            records.pop()
        rows = [[f.decode(errors="replace") for f in dialect.fields(r[1])] for r in records]
        for row in rows:
            row[0] = row[0].removeprefix("# ")  # As `numpy.savetxt` writes a header.
        if header := headers.find_header(rows, hints):
            # Where the rows split as evenly at decimal commas, the header does not.
            fits = len(rows[header.row]) == header.width
            rank = header.hits, len(rows[header.row]) > 1, fits, header.regular, header.width
            found.append((rank, dialect, records, rows, header))
    if not found and whole:
        raise InputError(f"{name} is empty. It needs a header and a row for each case.")
    if not found:
        raise InputError(
            f"{name} has no header within the limit of {TOP_ROWS} rows and "
            f"{streams.HEAD_BYTES >> 20} MB. Start it with a line of column names."
        )
    _, dialect, records, rows, header = max(found, key=lambda candidate: candidate[0])
    record, fields = records[header.row], rows[header.row]
    place = f"{name}, line {1 + line_breaks(head[: record.start()]):,}"
    headers.check_header(rows, header.row, place)
    start = header.row + 1 + _is_rule(rows[header.row + 1 :])
    body = [(records[at][1], rows[at]) for at in range(start, len(rows)) if records[at][1]]
    # R's `write.table` starts each row with its quoted name, and leaves that out of the header.
    if (
        record[1].startswith(b'"')
        and all(raw.startswith(b'"') and len(row) == len(fields) + 1 for raw, row in body)
        and 0 < len({row[0] for _, row in body}) == len(body)
    ):
        fields = ["", *fields]
    sample = [row for _, row in body if len(row) == len(fields)]
    skip = records[start - 1].end()
    return _Top(dialect, fields, place, skip, 1 + line_breaks(head[:skip]), sample)


def _is_rule(rows: TopRows) -> bool:
    """Whether the first row only underlines the header, as in Markdown and SQL clients."""
    if not rows or not re.fullmatch(r"[-:+ ]*---[-:+ ]*", " ".join(rows[0])):
        return False
    scale = {"+", *filter(None, map(str.strip, rows[0]))}  # Labels may run from --- to +++.
    return scale.isdisjoint(cell.strip() for row in rows[1:] for cell in row)
