"""CSV and TSV files."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv

from fourfold.errors import InputError, option, quoted
from fourfold.sources.header import TOP_ROWS, Hints, Rows, check_header, find_header
from fourfold.sources.names import positions
from fourfold.sources.records import Dialect
from fourfold.sources.rows import all_data, cases
from fourfold.sources.stream import HEAD_BYTES, Block, Text, line_breaks, not_text
from fourfold.sources.table import Job, Part, Table, Untyped
from fourfold.sources.totals import HEADING_COLUMNS, no_totals

_DIALECTS = [Dialect(separator) for separator in "\t;,|"]
_DICTIONARY = pa.dictionary(pa.int32(), pa.string())


class Delimited(Table):
    """Every cell is read as text, because Arrow's own guesses merge `01` with `1`."""

    def __init__(self, text: Text, hints: Hints) -> None:
        self._text = text
        self.name, self.paths = text.file.name, [text.file.path]
        self._dialect, self._header, self._skip, place, sample = _layout(text, hints)
        # Arrow makes a dictionary faster while it parses than afterwards.
        self._repeating = {
            at
            for at, column in enumerate(zip(*sample, strict=True))
            if 4 * len(set(column)) <= len(column)
        }
        self._positions = positions(self._header, place)
        self.types = dict.fromkeys(self._positions, Untyped(self._dialect.separator))

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        for block in self._text.blocks(self._dialect.cut, self._skip):
            if block.data:
                yield partial(self._read, block, names)

    def _read(self, block: Block, names: Sequence[str]) -> Part:
        wanted = {name: self._positions[name] for name in names}
        where = partial(self._where, block.number)
        first, last = not block.number, block.last
        # A few columns nearly always show that the others need not be looked at.
        edge = range(min(HEADING_COLUMNS, len(self._header)) if first or last else 0)
        some = list(dict.fromkeys([*wanted.values(), *edge]))
        columns = dict(zip(some, self._parse(block, some, self._repeating), strict=True))
        if all_data(columns[some[0]], names[0], self._header) and (
            not edge or no_totals([columns[at] for at in edge])
        ):
            return Part({name: columns[at] for name, at in wanted.items()}, where, block.done)
        every = self._parse(block, range(len(self._header)))
        return cases(every, self._header, wanted, where, block.done, first=first, last=last)

    def _parse(self, block: Block, wanted: Sequence[int], coded: Container[int] = ()) -> list[Any]:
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
            # Either some row is at fault, which `_rows` names, or blank rows have another width.
            rows = [record[1] for record in self._rows(block.data, block.number)]
            table = csv.read_csv(pa.BufferReader(b"\n".join(rows) + b"\n"), read, parse, convert)
        if self._dialect.separator == "\t" and b'"' in block.data:
            self._refuse_swallowed(block, table.num_rows)
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _refuse_swallowed(self, block: Block, rows: int) -> None:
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
                    f'{self._place(block.number, record)}: a quote (") makes one row of '
                    f"{len(lines):,} lines that each look like a whole row. Remove it, or save "
                    "the file with its text quoted."
                )

    def _rows(self, data: bytes, number: int, check: bool = True) -> Iterator[re.Match[bytes]]:
        """The records of a block that become rows."""
        for record in self._dialect.records(data):
            fields = self._dialect.fields(record[1])
            fits = len(fields) == len(self._header)
            if not record[1] or not (fits or b"".join(fields).strip(b" \t\x1a")):
                continue
            try:
                shown = record[1].decode("utf-8", "strict" if check else "replace")
            except UnicodeDecodeError:
                raise InputError(f"{self._place(number, record)}: {not_text('UTF-8')}") from None
            if not fits:
                count = f"{len(fields):,} field{'s' * (len(fields) != 1)}"
                raise InputError(
                    f"{self._place(number, record)}: {count} against the header's "
                    f"{len(self._header):,}, in {quoted(shown)}. Mend or delete the row; a value "
                    f"that holds {quoted(self._dialect.separator)} needs quotes around it."
                )
            yield record

    def _place(self, number: int, record: re.Match[bytes]) -> str:
        line = self._text.first_line(self._dialect.cut, self._skip, number)
        return f"{self.name}, line {line + line_breaks(record.string[: record.start()]):,}"

    def _where(self, number: int, row: int) -> str:
        data = self._text.block(self._dialect.cut, self._skip, number)
        return self._place(number, next(islice(self._rows(data, number, False), row, None)))


def _layout(text: Text, hints: Hints) -> tuple[Dialect, list[str], int, str, Rows]:
    """The dialect, the header, the offset of the data, the header's place and the first rows."""
    name = text.file.name
    head, whole = text.head()
    if head.count(b"\0", 0, 4096) > 2:
        raise InputError(
            f"{name} is not CSV, JSON, Parquet or xlsx. Save it as one of those, or if it is "
            f"text, name its encoding, as in {option('encoding', 'utf-16-le')}."
        )
    found = []
    for dialect in _DIALECTS:
        records = list(islice(dialect.records(head), TOP_ROWS))
        if not whole and records[-1].end() == len(head):
            records.pop()
        rows = [[f.decode(errors="replace") for f in dialect.fields(r[1])] for r in records]
        for row in rows:
            row[0] = row[0].removeprefix("# ")  # As `numpy.savetxt` writes a header.
        if header := find_header(rows, hints):
            # Where the rows split as evenly at decimal commas, the header does not.
            fits = len(rows[header.row]) == header.width
            rank = header.hits, len(rows[header.row]) > 1, fits, header.regular, header.width
            found.append((rank, dialect, records, rows, header))
    if not found and whole:
        raise InputError(f"{name} is empty. It needs a header and a row for each case.")
    if not found:
        raise InputError(
            f"{name} has no header within the limit of {TOP_ROWS} rows and {HEAD_BYTES >> 20} MB. "
            "Start it with a line of column names."
        )
    _, dialect, records, rows, header = max(found, key=lambda candidate: candidate[0])
    record, fields = records[header.row], rows[header.row]
    place = f"{name}, line {1 + line_breaks(head[: record.start()]):,}"
    check_header(rows, header.row, place)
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
    return dialect, fields, records[start - 1].end(), place, sample


def _is_rule(rows: Rows) -> bool:
    """Whether the first row only underlines the header, as in Markdown and SQL clients."""
    if not rows or not re.fullmatch(r"[-:+ ]*---[-:+ ]*", " ".join(rows[0])):
        return False
    scale = {"+", *filter(None, map(str.strip, rows[0]))}  # Labels may run from --- to +++.
    return scale.isdisjoint(cell.strip() for row in rows[1:] for cell in row)
