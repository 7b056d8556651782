"""Excel workbooks."""

from __future__ import annotations

import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import fastexcel
import numpy as np
import pyarrow as pa

from fourfold.errors import InputError, listed, option, quoted
from fourfold.sources import strings
from fourfold.sources.headers import TOP_ROWS, Header, Hints, cases, find_header, read_header
from fourfold.sources.names import find_name, no_column, positions
from fourfold.sources.readers import Fetch, Reader, Untyped
from fourfold.sources.source import Part, numbered
from fourfold.sources.streams import DAMAGE, File

LARGEST_BOOK = 2 << 30
"""Bytes, once unpacked."""
MOST_EMPTY_CELLS = 10_000_000
"""In the rectangle around a sheet's values, beyond ten for each value."""

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>/]*>(?!</)""")
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")


class _Outline(NamedTuple):
    """What fastexcel cannot tell of a sheet, or only by loading it."""

    stray: str | None = None
    """A cell so far out that loading would fill memory with the empty ones before it."""
    merged: Sequence[tuple[int, int, int]] = ()
    """The column and the first and last row of each range, counted from 0."""


class ExcelReader(Reader):
    """One sheet, read as text: left to guess, fastexcel drops the text among numbers."""

    def __init__(self, file: File, hints: Hints) -> None:
        self._file, self.name = file, file.name
        with self._open() as book:
            sheets = book.sheet_names
            if hints.sheet is not None:
                sheets = [_chosen(sheets, hints.sheet, file.name)]
            outlines = _outlines(file, sheets, hidden_too=hints.sheet is not None)
            tops = {s: _top(book, s) for s, outline in outlines.items() if not outline.stray}
        headers = {sheet: h for sheet, top in tops.items() if (h := find_header(top, hints))}
        for sheet, outline in outlines.items():
            if outline.stray and not any(header.hits > 1 for header in headers.values()):
                raise InputError(
                    f"{file.name}, sheet {quoted(sheet)} reaches to {outline.stray}, with more "
                    f"than the limit of {MOST_EMPTY_CELLS:,} empty cells. Delete the rows and "
                    f"columns beyond the table, or choose another sheet with {option('sheet')}."
                )
        self._sheet = _likeliest(headers, file.name)
        self.name = f"{file.name}, sheet {quoted(self._sheet)}"
        row, self._merged = headers[self._sheet].row, outlines[self._sheet].merged
        place = f"{self.name}, row {row + 1}"
        self._header, self._start = read_header(tops[self._sheet], row, hints, place)
        self._positions = positions(self._header, place)
        self._only_grades = hints.are_grades(self._header)
        self.columns = list(self._positions)

    @contextmanager
    def _open(self) -> Iterator[fastexcel.ExcelReader]:
        try:
            _refuse_too_large(self._file)
            # From bytes, the format is told by the contents and not by the file's name.
            yield fastexcel.read_excel(self._file.head(-1))
        except (fastexcel.FastExcelError, ElementTree.ParseError, KeyError, *DAMAGE) as error:
            raise InputError(
                f"{self.name} cannot be read as a workbook ({str(error).splitlines()[0]}). "
                "Save it again as xlsx, with no password."
            ) from None

    def type_of(self, name: str) -> Untyped:
        if name not in self._positions:
            raise no_column(name, self.columns, self.name)
        return Untyped()

    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        yield partial(self._read, names)

    def _read(self, names: Sequence[str]) -> Part[pa.Array]:
        start = self._start
        with self._open() as book:
            cells, numbers = (_load(book, self._sheet, kind) for kind in ("string", "float"))
        places, text = list(cells), [strings.as_text(column) for column in cells.values()]
        wanted = {name: self._positions[name] for name in names}
        for at in wanted.values():
            column = _without_epoch(_unrounded(text[at], numbers[places[at]]))
            origin = np.arange(len(column))
            for place, top, bottom in self._merged:  # Only a range's first cell holds its value.
                if place == places[at] and top >= start:
                    origin[top : bottom + 1] = top
            text[at] = strings.take(column, origin)
        where = numbered(f"{self.name}, row", start + 1)
        return cases(
            [column[start:] for column in text], self._header, wanted, where, 1.0, self._only_grades
        )


def _refuse_too_large(file: File) -> None:
    if file.head(2) == b"PK":
        with zipfile.ZipFile(file.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_BOOK:
                raise InputError(
                    f"{file.name} unpacks to more than the limit of {LARGEST_BOOK >> 30} GB for a "
                    "workbook. Save the predictions as CSV."
                )


def _outlines(file: File, sheets: Sequence[str], hidden_too: bool) -> dict[str, _Outline]:
    if file.head(2) != b"PK":  # The old xls format has no room for a far cell.
        return dict.fromkeys(sheets, _Outline())
    with zipfile.ZipFile(file.path) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        outlines = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            shown = hidden_too or sheet.get("state", "visible") == "visible"
            if shown and (name := sheet.get("name", "")) in sheets:
                link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
                outlines[name] = _outline(archive.read(posixpath.join("/xl", targets[link])[1:]))
    return outlines


def _outline(xml: bytes) -> _Outline:
    ranges = _MERGED.findall(xml, max(xml.rfind(b"sheetData>"), 0))
    merged = [(_place(letters), int(top) - 1, int(bottom) - 1) for letters, top, bottom in ranges]
    allowed = MOST_EMPTY_CELLS + 10 * (xml.count(b"c>") + 1)
    # Nearly always, the last row and the widest column of any cell leave no doubt.
    last = re.compile(rb"""[^>]*?\br=["'](\d+)""").match(xml, max(xml.rfind(b"row "), 0))
    widest = max(map(_place, {b"Z", *re.findall(rb"""r=["']([A-Z]{2,})""", xml)}))
    if last and int(last[1]) * (widest + 1) <= allowed:
        return _Outline(None, merged)
    right, bottom = b"A", 1
    for cell in _FILLED_CELL.finditer(xml):
        right, bottom = max(right, cell[1], key=lambda s: (len(s), s)), max(bottom, int(cell[2]))
    far = bottom * (_place(right) + 1) > allowed
    return _Outline(f"{right.decode()}{bottom}" if far else None, merged)


def _place(letters: bytes) -> int:
    """Of a column, counted from 0."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _top(book: fastexcel.ExcelReader, sheet: str) -> list[tuple[str, ...]]:
    columns = _load(book, sheet, "string", TOP_ROWS).values()
    return list(zip(*(strings.as_text(column).to_pylist() for column in columns), strict=True))


def _without_epoch(text: pa.Array) -> pa.Array:
    """A time of day is stored as a time on the calendar's first day."""
    return strings.replace(text, r"^(?:1899-12-3[01]|1904-01-01) (\d\d:)", r"\1")


def _load(
    book: fastexcel.ExcelReader,
    sheet: str,
    dtype: Literal["string", "float"],
    rows: int | None = None,
) -> dict[int, pa.Array]:
    """The columns by their place in the sheet, which may start with empty ones."""
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
    places = (column.absolute_index for column in loaded.selected_columns)
    return dict(zip(places, loaded.to_arrow().columns, strict=True))


def _unrounded(text: pa.Array, numbers: pa.Array) -> pa.Array:
    """Restore the digits that fastexcel drops when it writes a number with nine decimals."""
    rows = np.flatnonzero(strings.matches(text, r"-?\d+(\.\d+)?"))
    written = strings.values(strings.cast(strings.take(text, rows), pa.float64()))
    exact = strings.values(strings.take(numbers, rows))
    rounded = rows[(written != exact) & ~np.isnan(exact)]
    order = np.arange(len(text))
    order[rounded] = len(text) + np.arange(len(rounded))
    return strings.take(
        pa.concat_arrays([text, strings.as_text(strings.take(numbers, rounded))]), order
    )


def _chosen(names: list[str], sheet: str | int, owner: str) -> str:
    if name := find_name(names, str(sheet)):
        return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(
        f"{owner} has no sheet {quoted(sheet)}. Its sheets are {listed(names, 20)}: give "
        f"{option('sheet')} one of those, or its number counting from 1."
    )


def _likeliest(headers: dict[str, Header], owner: str) -> str:
    if not headers:
        raise InputError(f"{owner} is empty. It needs a header and a row for each case.")
    # Two expected names make a table of predictions, and a third does not make it the right one.
    most = min(max(header.hits for header in headers.values()), 2)
    best = [sheet for sheet, header in headers.items() if header.hits >= most]
    if len(best) > 1:
        raise InputError(
            f"{owner} has several sheets that could hold the predictions: {listed(best, 20)}. "
            f"Choose one, as in {option('sheet', best[0])}."
        )
    return best[0]
