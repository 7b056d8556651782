"""Text tables: CSV, TSV, columns between spaces, and TREC's and CoNLL's files.

Arrow parses the fields. Where records begin and end is worked out here, because Arrow lets an
unclosed quote swallow rows and cannot name a line.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from fourfold.errors import InputError, option, quoted
from fourfold.kernels.threads import BLOCK, spans
from fourfold.sources import headers, streams, strings
from fourfold.sources.headers import TOP_ROWS, Hints, TopRows
from fourfold.sources.names import no_column, positions
from fourfold.sources.readers import ColumnType, Fetch, Reader, Untyped
from fourfold.sources.source import Part
from fourfold.sources.streams import BadText, TextBlock, TextFile, last_line_end, line_breaks

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())
# Atomic groups, since Python before 3.11.5 can match possessive quantifiers wrongly.
_INSIDE = rb'(?>(?:[^"]+|"")*)'
_UNCLOSED = 'a quote (") opens here and never closes. Close it, or remove it.'

_RUN = "query", "", "item", "rank", "score", ""
_QRELS = "query", "", "item", "relevance"
_TAG = re.compile(r"O|[BIESLU]-\S+")
_NO_TOKEN = b"-DOCSTART-", b"-X- ", b"# sent_id ", b"# text ", b"# newdoc"


class Dialect:
    """Fields between separators. A quote opens a field only at its start, spaces aside."""

    def __init__(self, separator: str, quoting: bool = True) -> None:
        self.separator, self.quoting, self._mark = separator, quoting, separator.encode()
        mark = re.escape(self._mark)
        plain = rb"[^%b\r\n]" % mark
        field = rb'(?>(?: *"%b")?%b*)' % (_INSIDE, plain) if quoting else plain + b"*"
        self._record = re.compile(rb"(%b(?>(?:%b%b)*))(?:\r\n?|\n|\Z)" % (field, mark, field))
        self._field = re.compile(rb'(?>(?: *"(%b)")?(%b*))%b' % (_INSIDE, plain, mark))
        self._quoted = re.compile(rb'(?<!%b)(?> *)("%b(?:"|\Z))' % (plain, _INSIDE))
        self._borders = np.zeros(256, bool)
        self._borders[list(self._mark + b'\r\n"')] = True

    def records(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """Each record, whose first group is its text without the line break."""
        return (record for record in self._record.finditer(data) if record[0])

    def fields(self, record: bytes) -> list[bytes]:
        if not self.quoting or b'"' not in record:
            return record.split(self._mark)
        pairs = self._field.findall(record + self._mark)
        return [inside.replace(b'""', b'"') + after for inside, after in pairs]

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
        if not self.quoting or b'"' not in data:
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


class Spaces(Dialect):
    """Fields between runs of spaces and tabs, which become one space for Arrow to split at.

    Lines that start with one of `skipped` are emptied, so that the others keep their numbers.
    """

    def __init__(self, quoting: bool, *skipped: bytes) -> None:
        super().__init__(" ", quoting)
        self._skipped = skipped

    def fields(self, record: bytes) -> list[bytes]:
        if not self.quoting or b'"' not in record:
            return record.split() or [b""]
        parts = re.findall(rb'"((?:\\"|""|[^"])*)"(\S*)|(\S+)', record)
        return list(map(b"".join, parts))

    def cut(self, data: bytes, last: bool) -> tuple[bytes, bytes]:
        if b"\t" in data:  # Arithmetic is several times quicker than `replace`.
            octets = np.frombuffer(data, np.uint8)
            data = (octets + (octets == ord("\t")) * np.uint8(ord(" ") - ord("\t"))).tobytes()
        # R escapes a quote with a backslash.
        whole, rest = super().cut(data.replace(b'\\"', b'""') if self.quoting else data, last)
        octets = np.frombuffer(whole := whole.strip(b" "), np.uint8)
        pieces = spans(len(octets) - 1, 4 * BLOCK)  # which stay in the cache
        if any(np.maximum(octets[1:][at], octets[at]).min() <= ord(" ") for at in pieces):
            # The spaces that another or a line's end follows, then those that start a line.
            whole = self._without_spaces(self._without_spaces(whole, 1), -1)
        if any(start[:1] in whole and start in whole for start in self._skipped):
            starts = (rb"%b(?<![^\r\n]%b)" % ((re.escape(s),) * 2) for s in self._skipped)
            whole = re.sub(rb"(?:%b)[^\r\n]*" % b"|".join(starts), b"", whole)
        return whole, rest

    def _without_spaces(self, data: bytes, side: int) -> bytes:
        """Without the spaces, outside quotes, that have white space on this side of them."""
        octets = np.frombuffer(data, np.uint8)
        spare = octets == ord(" ")
        spare[1:-1] &= octets[1 + side : len(data) - 1 + side] <= ord(" ")
        if len(quotes := self._quotes(data)[0]):
            at = np.flatnonzero(spare)
            spare[at[quotes.searchsorted(at) % 2 == 1]] = False
        return octets[~spare].tobytes() if spare.any() else data


class Grades(Dialect):
    """One column of grades, in which an empty line before the last grade is a missing one."""

    def cut(self, data: bytes, last: bool) -> tuple[bytes, bytes]:
        filled = data.rstrip(b"\r\n")
        doubled = b"\r\r\n" in data  # as Python's `csv` can end its lines on Windows
        marked = filled if doubled else re.sub(rb"(?m)^(?=\r?\n)", b'""', filled)
        whole, rest = super().cut(marked, last)
        return whole, rest + data[len(filled) :]


class _TextLayout(NamedTuple):
    """What the start of a file shows."""

    dialect: Dialect
    header: Sequence[str]
    sample: TopRows
    place: str = ""
    """Of the header. The formats that fix their own columns have none."""
    skip: int = 0
    """How many bytes come before the data."""


class CsvReader(Reader):
    """Every cell is read as text, because Arrow's own guesses merge `01` with `1`."""

    def __init__(self, text: TextFile, hints: Hints) -> None:
        head, whole = text.head()
        self.name = text.file.name
        layout = _standard_format(head, whole, hints) or _read_head(head, whole, self.name, hints)
        self._header, self._standard = layout.header, not layout.place
        self._only_grades = hints.are_grades(layout.header)
        one_grade = self._only_grades and len(layout.header) == 1
        self._dialect = Grades(layout.dialect.separator) if one_grade else layout.dialect
        line = 1 + line_breaks(head[: layout.skip])
        self._blocks = partial(text.blocks, self._dialect.cut, layout.skip, line)
        # Arrow makes a dictionary faster while it parses than afterwards, and a run needs none.
        self._repeating = {
            at
            for at, column in enumerate(zip(*layout.sample, strict=False))
            if 4 * len(set(column)) <= len(column) and layout.header != _RUN
        }
        self._positions = positions(layout.header, layout.place)
        self._sentences = self._standard and "pred" in layout.header
        self.columns = ["sentence"] * self._sentences + list(self._positions)

    def type_of(self, name: str) -> ColumnType:
        if name not in self.columns:
            raise no_column(name, self.columns, self.name)
        if self._standard and name not in ("rank", "score", "relevance"):
            return pa.int64() if name == "sentence" else pa.string()
        return Untyped(self._dialect.separator)

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        if not (self._sentences and "sentence" in names):
            return (partial(self._read, block, names) for block in self._blocks())
        return self._with_sentences([name for name in names if name != "sentence"] or ["pred"])

    def _with_sentences(self, names: Sequence[str]) -> Iterator[Fetch]:
        """Sentences are numbered from 1, and one starts at each token that follows no other."""

        def read(block: TextBlock, numbers: NDArray[np.intp]) -> Part[pa.Array]:
            part = self._read(block, names)
            return part.holding({**part.columns, "sentence": strings.integers(numbers)})

        before, filled = 0, np.zeros(1, bool)
        for block in self._blocks():
            filled = np.fromiter([filled[-1], *map(bool, block.data.splitlines())], bool)
            numbers = before + np.cumsum(filled[1:] & ~filled[:-1])
            yield partial(read, block, numbers[filled[1:]])
            before = numbers[-1]

    def _read(self, block: TextBlock, names: Sequence[str]) -> Part[pa.Array]:
        wanted = {name: self._positions[name] for name in names}
        columns = self._parse(block, list(wanted.values()), self._repeating)
        every = partial(self._parse, block, range(len(self._header)))
        rows = len(columns[0])
        where = streams.row_places(block, rows, self.name, self._blocks, self._offsets)
        # One column nearly always shows that the others need not be looked at.
        if not (self._standard or headers.all_data(columns[0], names[0], self._header)):
            return headers.cases(
                every(), self._header, wanted, where, block.done, self._only_grades
            )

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
        quote = self._dialect.quoting and '"'
        parse = csv.ParseOptions(
            delimiter=self._dialect.separator, quote_char=quote, newlines_in_values=bool(quote)
        )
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
            hint = f"; a value that holds {quoted(self._dialect.separator)} needs quotes around it"
            raise InputError(
                f"{self._place(block, record)}: {fields:,} field{'s' * (fields != 1)} against the "
                f"{'format' if self._standard else 'header'}'s {len(self._header):,}, in "
                f"{quoted(shown)}. Mend or delete the row{hint * self._dialect.quoting}."
            )
        return record[1]

    def _place(self, block: TextBlock, record: re.Match[bytes]) -> str:
        return f"{self.name}, line {block.line + line_breaks(block.data[: record.start()]):,}"


def _standard_format(head: bytes, whole: bool, hints: Hints) -> _TextLayout | None:
    """A TREC run, TREC qrels or a CoNLL file, which have no header and no quoting."""
    if hints.positional:
        return None
    lines = head[: 1 << 16].splitlines()[: None if whole and len(head) <= 1 << 16 else -1]

    def rows(*skipped: bytes) -> list[list[str]]:
        kept = (b"" if line.lstrip().startswith(skipped) else line for line in lines[:TOP_ROWS])
        return [[cell.decode(errors="replace") for cell in line.split()] for line in kept]

    sample = list(filter(None, rows(b"#")))
    comments = [row for row in rows() if row and row[0].startswith("#")]
    named = (header := headers.find_header(comments, hints)) and header.hits > 1
    if (names := _trec_columns(sample)) and (names == _RUN or not named):
        return _TextLayout(Spaces(False, b"#"), names, sample)
    if names := _conll_columns(tokens := rows(*_NO_TOKEN)):
        return _TextLayout(Spaces(False, *_NO_TOKEN), names, list(filter(None, tokens)))
    return None


def _trec_columns(rows: TopRows) -> Sequence[str] | None:
    """Lines such as `301 Q0 doc7 1 12.5 tag` and `301 0 doc7 1`, if most of them are."""

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, " ".join(row))) for row in rows) > len(rows)

    number = r"[-+]?(\d*\.?\d+|inf)(e[-+]?\d+)?"
    # A header would have no number where these formats have one.
    if not rows or len(rows[0]) < 4 or not re.fullmatch(number, rows[0][3]):
        return None
    if mostly(rf"(?i)\S+ (q0 \S+ \S+ {number} \S+|\d+ \S+ \d+ {number} [a-z]\S*)"):
        return _RUN if len({row[1] for row in rows}) <= 1 + len(rows) / 50 else None
    judged = mostly(r"(?i)[^ ,;|]+ (q?0 \S+|[\d.]+ \S*[a-z]\S*\d\S*) -?\d+")
    distinct = len({tuple(row[:3]) for row in rows}) > 0.9 * len(rows)
    return _QRELS if judged and distinct and not mostly(r"\S+ \S+ -?\d*\.\d+\S* \S+") else None


def _conll_columns(lines: TopRows) -> Sequence[str] | None:
    """Lines that end in two tags of one set, in BIO's form or else in sentences."""
    rows = list(filter(None, lines))
    if not rows or (width := len(rows[0])) < 2:
        return None
    truths, preds = ({row[at] for row in rows if len(row) == width} - {"O"} for at in (-2, -1))
    later = {tag for row in rows[1:] for tag in row[-2:]}
    breaks = sum(bool(line) and not before for before, line in pairwise(lines))
    in_sentences = width > 2 and breaks > 1 and later >= {*rows[0][-2:]}
    bio = all(map(_TAG.fullmatch, truths | preds))
    if not (bio or (in_sentences and not any(map(headers.looks_numeric, truths | preds)))):
        return None
    if truths and preds and not {tag[2:] for tag in truths} & {tag[2:] for tag in preds}:
        return None  # Two kinds of tag, such as chunks and entities.
    return [*["token", *headers.positional(width)[1:]][: width - 2], "truth", "pred"]


class _Candidate(NamedTuple):
    """The first rows under one dialect, and the likeliest header among them."""

    dialect: Dialect
    records: Sequence[re.Match[bytes]]
    rows: TopRows
    header: headers.Header

    @property
    def fits(self) -> bool:
        """Where the rows split as evenly at decimal commas, the header does not."""
        return len(self.rows[self.header.row]) == self.header.width

    def rank(self) -> tuple[float, ...]:
        hits, regular, width, at = self.header
        return hits, len(self.rows[at]) > 1, self.fits, regular, width

    def lacks_header(self, hints: Hints) -> bool:
        return headers.is_data(self.rows[self.header.row], self.rows[self.header.row + 1 :], hints)

    def is_plain(self) -> bool:
        """Whether the header has the expected names, or comes first and fits most rows."""
        hits, regular, width, at = self.header
        untitled = all(record[1].strip()[:1] in b"#" for record in self.records[:at])
        return regular > 0.5 and (hits > 1 or (untitled and width - len(self.rows[at]) in (0, 1)))


def _split(dialect: Dialect, head: bytes, whole: bool, hints: Hints) -> _Candidate | None:
    records = list(islice(dialect.records(head), TOP_ROWS))
    if not whole and records[-1].end() == len(head):
        records.pop()
    mark = b"#" if isinstance(dialect, Spaces) else b"# "  # as `numpy.savetxt` writes a header
    fields = (dialect.fields(record[1].removeprefix(mark)) for record in records)
    rows = [[field.decode(errors="replace") for field in row] for row in fields]
    if rows and isinstance(dialect, Spaces):  # where a comment that is no header is a title
        width = mode(map(len, rows[::-1]))
        titles = (
            r[1][:1] == mark and len(row) != width for r, row in zip(records, rows, strict=True)
        )
        rows = [[""] if is_title else row for is_title, row in zip(titles, rows, strict=True)]
    header = headers.find_header(rows, hints)
    if header and isinstance(dialect, Spaces):
        lines = [r[1].decode(errors="replace") for r in records[header.row :] if r[1].strip()]
        if lines and (names := _aligned(lines)):
            rows[header.row] = names
            header = headers.find_header(rows, hints)
    return header and _Candidate(dialect, records, rows, header)


def _read_head(head: bytes, whole: bool, name: str, hints: Hints) -> _TextLayout:
    if head.count(b"\0", 0, 4096) > 2:
        order = "be" if head.startswith(b"\0") else "le"
        raise InputError(
            f"{name} holds zero bytes, as UTF-16 does without its byte-order mark. Name its "
            f"encoding, as in {option('encoding', f'utf-16-{order}')}, or save it as UTF-8."
        )
    splits = [split for mark in "\t;,|" if (split := _split(Dialect(mark), head, whole, hints))]
    if not splits and whole:
        raise InputError(f"{name} is empty. It needs a header and a row for each case.")
    if not splits:
        raise InputError(
            f"{name} has no header within the limit of {TOP_ROWS} rows and "
            f"{streams.HEAD_BYTES >> 20} MB. Start it with a line of column names."
        )
    best = max(splits, key=_Candidate.rank)
    # Names and labels hold spaces too, so those separate only what nothing else does.
    is_table = best.fits and (best.header.width > 1 or best.header.hits > 0)
    if not is_table or best.lacks_header(hints):
        spaces = _split(Spaces(True, *[b"#"] * head.startswith(b"#")), head, whole, hints)
        if spaces and spaces.is_plain() and not (is_table and spaces.lacks_header(hints)):
            best = spaces
    dialect, records, rows, at = *best[:3], best.header.row
    place = f"{name}, line {1 + line_breaks(head[: records[at].start()]):,}"
    names, start = headers.read_header(rows, at, hints, place)
    start += start > at and _is_rule(rows[start:])
    lines = [n for n in range(start, len(rows)) if any(rows[n])]
    body = [rows[n] for n in lines]
    # R's `write.table` starts each row with its name, and leaves that out of the header.
    if (
        all(len(row) == len(names) + 1 for row in body)
        and 0 < len({row[0] for row in body}) == len(body)
        and (isinstance(dialect, Spaces) or all(records[n][1][:1] == b'"' for n in (at, *lines)))
    ):
        names = ["", *names]
    sample = [row for row in body if len(row) == len(names)]
    return _TextLayout(dialect, names, sample, place, records[start - 1].end() if start else 0)


def _aligned(lines: Sequence[str]) -> list[str] | None:
    """The names above columns that are aligned on the right, as pandas and R print them.

    There a name may hold spaces. The first column, which may be the index, need not be aligned.
    """
    header, *body = lines
    ends = [[word.end() for word in re.finditer(r"\S+", line)] for line in body]
    if len({(len(header),), *((row[-1],) for row in ends)}) > 1 or not ends:
        return None
    cuts = [0, max(row[0] for row in ends), *ends[0][1:]]
    if any(row[1:] != cuts[2:] for row in ends) or any(
        header[at : at + 1].strip() for at in cuts[1:]
    ):
        return None
    names = [header[start:end].strip() for start, end in pairwise(cuts)]
    return names if all(names[1:]) and header[0] != "#" and '"' not in header else None


def _is_rule(rows: TopRows) -> bool:
    """Whether the first row only underlines the header, as in Markdown and SQL clients."""
    if not rows or not re.fullmatch(r"[-:+ ]*---[-:+ ]*", " ".join(rows[0])):
        return False
    scale = {"+", *filter(None, map(str.strip, rows[0]))}  # Labels may run from --- to +++.
    return scale.isdisjoint(cell.strip() for row in rows[1:] for cell in row)
