"""A table as lines of a terminal, fitted to its width."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from fourfold.render.content.blocks import Entry, Table
from fourfold.render.text import clip, width

WIDTH = 80
_GAP = 2
_NAME = 14
"""The width to which names are shortened before a table is split."""

_STYLES = {"key": "1", "quiet": "2", "good": "1;32", "bad": "1;31"}
# Blues of the 256-colour palette, each with its own ink so that it reads on any theme.
_SHADES = ("38;5;16;48;5;195", "38;5;16;48;5;153", "38;5;16;48;5;111", "38;5;231;48;5;25")


def paint(text: str, tone: str, color: bool, shade: float | None = None) -> str:
    style = _SHADES[min(int(shade * 4), 3)] if shade else _STYLES.get(tone)
    return f"\x1b[{style}m{text}\x1b[0m" if color and style and text else text


def _pad(text: str, room: int, left: bool) -> str:
    text = clip(text, room)
    fill = " " * (room - width(text))
    return text + fill if left else fill + text


@dataclass
class _Column:
    head: Entry
    cells: Sequence[Entry]
    named: bool

    def __post_init__(self) -> None:
        self.aside = max(width(cell.aside) for cell in self.cells)
        self.numbers = max(width(cell.text) for cell in self.cells)
        if self.named:
            self.room = max(width(f"{c.text} {c.aside}".rstrip()) for c in (self.head, *self.cells))
            self.least = min(self.room, _NAME)
            return
        self.least = self.numbers + (self.aside and self.aside + _GAP)
        self.room = max(self.least, width(self.head.text))
        self.least = max(self.least, min(self.room, _NAME))

    def heading(self) -> str:
        head = self.head
        if self.named or not self.aside:
            return _pad(head.text, self.room, self.named)
        both = f"{head.text}  {head.aside}"
        if head.aside and width(both) <= self.room:
            spare = self.room - width(both)
            indent = min(max(self.numbers - width(head.text), 0), spare)
            return _pad(" " * indent + both, self.room, True)
        return _pad(head.text, self.room, True)

    def line(self, index: int, color: bool) -> str:
        cell = self.cells[index]
        if self.named:
            mark = f" {cell.aside}" if cell.aside else ""
            text = clip(cell.text, self.room - len(mark)) + mark
            return paint(text, cell.tone, color) + " " * (self.room - width(text))
        if not self.aside:
            return paint(_pad(cell.text, self.room, False), cell.tone, color, cell.shade)
        value = _pad(cell.text, self.numbers, False)
        aside = _pad(" " * _GAP + cell.aside, self.room - self.numbers, True)
        if cell.shade:
            return paint(value + aside, "", color, cell.shade)
        return paint(value, cell.tone, color) + paint(aside, "quiet" if cell.aside else "", color)


def _columns(table: Table) -> list[_Column]:
    return [
        _Column(head, [row[index] for row in table.rows], index < table.keys)
        for index, head in enumerate(table.header)
    ]


def _least(columns: Sequence[_Column], gap: int) -> int:
    return sum(column.least + gap for column in columns) - gap


def _lettered(table: Table) -> Table:
    """A matrix whose columns are headed by letters, which its rows spell out."""
    letters = ascii_uppercase[: len(table.rows)]
    header = [table.header[0], *map(Entry, letters), *table.header[len(letters) + 1 :]]
    rows = [
        [Entry(f"{letter} {row[0].text}"), *row[1:]]
        for letter, row in zip(letters, table.rows, strict=True)
    ]
    return table._replace(header=header, rows=rows)


def _split(table: Table, columns: list[_Column], gap: int) -> list[list[_Column]]:
    """Groups of columns that fit. Each repeats the names of the rows, and any baseline."""
    keys, rest = columns[: table.keys], columns[table.keys :]
    tail = [rest.pop()] if table.kind == "metrics" else []
    groups: list[list[_Column]] = [[]]
    for column in rest:
        if groups[-1] and _least([*keys, *groups[-1], column, *tail], gap) > WIDTH:
            groups.append([])
        groups[-1].append(column)
    return [[*keys, *group, *tail] for group in groups]


def _lines(columns: list[_Column], gap: int, color: bool) -> list[str]:
    natural = [column.room for column in columns]
    while sum(column.room + gap for column in columns) - gap > WIDTH:
        loose = [column for column in columns if column.room > column.least]
        max(loose or [c for c in columns if c.named], key=lambda column: column.room).room -= 1
    lines = [paint((" " * gap).join(c.heading() for c in columns).rstrip(), "key", color)]
    for index in range(len(columns[0].cells)):
        lines.append((" " * gap).join(column.line(index, color) for column in columns).rstrip())
    for column, room in zip(columns, natural, strict=True):
        column.room = room
    return lines


def table_lines(table: Table, color: bool) -> list[str]:
    """The header and rows. Names are shortened to fit; numbers move to a further block."""
    columns, gap = _columns(table), _GAP
    if table.kind == "matrix" and _least(columns, gap) > WIDTH:
        gap = 1
        if _least(columns, gap) > WIDTH and any(c.room > c.numbers for c in columns[1:-1]):
            columns = _columns(_lettered(table))
    blocks = [_lines(group, gap, color) for group in _split(table, columns, gap)]
    return [line for block in blocks for line in ("", *block)][1:]
