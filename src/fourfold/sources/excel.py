"""Excel workbooks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import fastexcel
import numpy as np
import pyarrow as pa

from fourfold.errors import InputError, listed, option, quoted
from fourfold.sources import cells
from fourfold.sources.header import TOP_ROWS, Header, Hints, check_header, find_header
from fourfold.sources.names import find_column, positions
from fourfold.sources.rows import cases
from fourfold.sources.stream import File
from fourfold.sources.table import Job, Part, Table, Untyped, numbered


class Workbook(Table):
    """One sheet, read as text: left to guess, fastexcel drops the text among numbers."""

    def __init__(self, file: File, hints: Hints) -> None:
        self._file = file
        self.name, self.paths = file.name, [file.path]
        with self._open() as book:
            sheets = _sheets(book.sheet_names, hints.sheet, file.name)
            tops = {sheet: _load(book, sheet, "string", n_rows=TOP_ROWS) for sheet in sheets}
        rows = {
            sheet: list(zip(*(cells.as_text(column).to_pylist() for column in top), strict=True))
            for sheet, top in tops.items()
        }
        headers = {sheet: h for sheet in sheets if (h := find_header(rows[sheet], hints))}
        self._sheet = _likeliest(headers, file.name)
        self.name = f"{file.name}, sheet {quoted(self._sheet)}"
        self._row = headers[self._sheet].row
        place = f"{self.name}, row {self._row + 1}"
        check_header(rows[self._sheet], self._row, place)
        self._header = rows[self._sheet][self._row]
        self._positions = positions(self._header, place)
        self.types = dict.fromkeys(self._positions, Untyped())

    @contextmanager
    def _open(self) -> Iterator[fastexcel.ExcelReader]:
        try:
            # From bytes, the format is told by the contents and not by the file's name.
            yield fastexcel.read_excel(self._file.head(-1))
        except fastexcel.FastExcelError as error:
            raise InputError(
                f"{self.name} cannot be read as a workbook ({str(error).splitlines()[0]}). "
                "Save it again as xlsx with no password, or unpack it if it is an archive."
            ) from None

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        yield partial(self._read, names)

    def _read(self, names: Sequence[str]) -> Part:
        start = self._row + 1
        with self._open() as book:
            text = [cells.as_text(column[start:]) for column in _load(book, self._sheet, "string")]
            numbers = _load(book, self._sheet, "float")
        wanted = {name: self._positions[name] for name in names}
        for at in wanted.values():
            text[at] = _unrounded(text[at], numbers[at][start:])
        return cases(text, self._header, wanted, numbered(f"{self.name}, row", start + 1), 1.0)


def _load(
    book: fastexcel.ExcelReader, sheet: str, dtype: Literal["string", "float"], **options: Any
) -> list[Any]:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype, **options)
    return list(loaded.to_arrow().columns)


def _unrounded(text: Any, numbers: Any) -> Any:
    """Restore the digits that fastexcel drops when it writes a number with nine decimals."""
    rows = np.flatnonzero(cells.matches(text, r"-?\d+(\.\d+)?"))
    written = cells.values(cells.cast(cells.take(text, rows), pa.float64()))
    exact = cells.values(cells.take(numbers, rows))
    rounded = rows[(written != exact) & ~np.isnan(exact)]
    order = np.arange(len(text))
    order[rounded] = len(text) + np.arange(len(rounded))
    return cells.take(pa.concat_arrays([text, cells.as_text(cells.take(numbers, rounded))]), order)


def _sheets(names: list[str], sheet: str | int | None, owner: str) -> list[str]:
    if sheet is None:
        return names
    if name := find_column(names, str(sheet)):
        return [name]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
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
