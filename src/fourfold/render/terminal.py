"""The report as text of at most 80 columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from string import ascii_uppercase

from fourfold.render.content.blocks import FULL, SCREEN, Entry, Grid, Item, Section
from fourfold.render.content.sections import sections
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Results
from fourfold.text.formats import clip, printable, width, wrap

WIDTH = 80
_GAP = 2
_LONG_NAME = 30
_SHORT_NAME, _CUT_NAME = 24, 16
"""A short name is never cut. A longer one is cut this far before its table is split."""

_STYLES = {"key": "1", "quiet": "2", "good": "1;32", "bad": "1;31"}
# Blues of the 256-colour palette, each with its own ink so that it reads on any theme.
_SHADES = ("38;5;16;48;5;195", "38;5;16;48;5;153", "38;5;16;48;5;111", "38;5;231;48;5;25")


def _paint(text: str, tone: str, color: bool, shade: float | None = None) -> str:
    style = _SHADES[min(int(shade * 4), 3)] if shade else _STYLES.get(tone)
    return f"\x1b[{style}m{text}\x1b[0m" if color and style and text else text


def _pad(text: str, room: int, left: bool) -> str:
    text = clip(text, room)
    fill = " " * (room - width(text))
    return text + fill if left else fill + text


def _mark(name: Entry) -> str:
    return f" ({name.aside})" if name.aside else ""


class _Strip:
    """A column that would like `wanted` characters, can do with `least`, and has `room`."""

    def __init__(self, table: Grid, index: int) -> None:
        self.head, self.cells = table.header[index], [row[index] for row in table.rows]
        self.named = index < table.keys
        paired = [cell for cell in self.cells if cell.aside and not self.named]
        self.aside = max((width(cell.aside) for cell in paired), default=0)
        self.numbers = max(width(cell.text) for cell in paired or self.cells)
        head, widest = width(self.head.text), max(width(cell.text) for cell in self.cells)
        self.lead = max(widest, head if self.head.aside else 0)
        if self.named:
            self.wanted = max(head, *(width(cell.text + _mark(cell)) for cell in self.cells))
            self.least = self.wanted if self.wanted <= _SHORT_NAME else _CUT_NAME
        else:
            asides = self.aside and _GAP + max(self.aside, width(self.head.aside))
            self.wanted = max(head, self.lead + asides)
            self.least = max(widest, self.numbers + self.aside + bool(paired), min(head, _CUT_NAME))
        self.room = self.wanted

    def _pair(self, text: str, aside: str) -> tuple[str, str]:
        """A number and its aside, each padded to its part of the room."""
        gap = min(_GAP, self.room - self.numbers - self.aside)
        lead = min(self.lead, self.room - gap - self.aside)
        # If room is short, a word such as "undefined" runs on into the place of an interval.
        text = _pad(text, min(max(lead, width(text)), self.room), False)
        rest = self.room - width(text)
        return text, _pad(" " * gap + aside if gap + width(aside) <= rest else "", rest, True)

    def heading(self) -> str:
        if self.aside:
            return "".join(self._pair(self.head.text, self.head.aside))
        return _pad(self.head.text, self.room, self.named)

    def line(self, index: int, color: bool) -> str:
        cell = self.cells[index]
        if self.named:
            text = clip(cell.text, self.room - len(_mark(cell))) + _mark(cell)
            return _paint(text, cell.tone, color) + " " * (self.room - width(text))
        if not self.aside:
            return _paint(_pad(cell.text, self.room, False), cell.tone, color, cell.shade)
        value, aside = self._pair(cell.text, cell.aside)
        if cell.shade:
            return _paint(value + aside, "", color, cell.shade)
        return _paint(value, cell.tone, color) + _paint(aside, "quiet" if cell.aside else "", color)


def _columns(table: Grid) -> list[_Strip]:
    return [_Strip(table, index) for index in range(len(table.header))]


def _least(columns: Sequence[_Strip], gap: int) -> int:
    return sum(column.least + gap for column in columns) - gap


def _lettered(table: Grid) -> Grid:
    """A matrix whose columns are headed by letters, which its rows spell out."""
    letters = ascii_uppercase[: len(table.rows)]
    header = [table.header[0], *map(Entry, letters), *table.header[len(letters) + 1 :]]
    rows = [
        [Entry(f"{letter} {row[0].text}"), *row[1:]]
        for letter, row in zip(letters, table.rows, strict=True)
    ]
    return table._replace(header=header, rows=rows)


def _split(table: Grid, columns: list[_Strip], gap: int) -> list[list[_Strip]]:
    """Groups of columns that fit. Each repeats the names of the rows, and any baseline."""
    keys, rest = columns[: table.keys], columns[table.keys :]
    roomy = all(_least([*keys, column, rest[-1]], gap) <= WIDTH for column in rest[:-1])
    tail = [rest.pop()] if table.kind == "metrics" and roomy else []
    groups: list[list[_Strip]] = [[]]
    for column in rest:
        if groups[-1] and _least([*keys, *groups[-1], column, *tail], gap) > WIDTH:
            groups.append([])
        groups[-1].append(column)
    return [[*keys, *group, *tail] for group in groups]


def _lines(columns: list[_Strip], gap: int, color: bool) -> list[str]:
    for column in columns:
        column.room = column.wanted
    while sum(column.room + gap for column in columns) - gap > WIDTH:
        loose = [column for column in columns if column.room > column.least]
        # Very long names give way first, then the spacing around intervals, then other names.
        widest = max(loose or [c for c in columns if c.named], key=lambda column: column.room)
        spaced = [] if widest.room > _LONG_NAME else [column for column in loose if column.aside]
        for column in spaced or [widest]:
            column.room -= 1
    lines = [_paint((" " * gap).join(c.heading() for c in columns).rstrip(), "key", color)]
    for index in range(len(columns[0].cells)):
        lines.append((" " * gap).join(column.line(index, color) for column in columns).rstrip())
    return lines


def _table_lines(table: Grid, color: bool) -> list[str]:
    """The header and rows. Names are shortened to fit; numbers move to a further block."""
    columns, gap = _columns(table), _GAP
    if table.kind == "matrix":
        if _least(columns, 1) > WIDTH and any(c.wanted > c.numbers for c in columns[1:-1]):
            columns = _columns(_lettered(table))
        gap = _GAP if _least(columns, _GAP) <= WIDTH else 1
    blocks = [_lines(group, gap, color) for group in _split(table, columns, gap)]
    return [line for block in blocks for line in ("", *block)][1:]


def _prose(texts: Iterable[str], tone: str, color: bool) -> list[str]:
    return [_paint(line, tone, color) for text in texts for line in wrap(printable(text), WIDTH)]


def _packed(sentences: Iterable[str]) -> list[str]:
    """Short sentences share a line, but none is broken for the sake of it."""
    lines: list[str] = []
    for sentence in map(printable, sentences):
        if lines and width(lines[-1]) + 1 + width(sentence) <= WIDTH:
            lines[-1] += " " + sentence
        else:
            lines += wrap(sentence, WIDTH)
    return lines


def _item(item: Item, color: bool) -> Iterator[str]:
    mark = item.tag or "*"
    lead = _paint(mark, item.tone, color)
    for line in wrap(item.text, WIDTH - len(mark) - 1):
        yield f"{lead} {line}"
        lead = " " * len(mark)


def _blocks(section: Section, color: bool) -> Iterator[list[str]]:
    if section.items:
        yield [
            _paint(section.title, "key", color),
            *(line for item in section.items for line in _item(item, color)),
            *_prose(section.paragraphs, "quiet", color),
        ]
        return
    for table in section.tables:
        yield [
            *_prose([table.title], "key", color),
            *_table_lines(table, color),
            *_prose(table.notes, "quiet", color),
        ]
    yield _prose(section.paragraphs, "", color)


def to_text(results: Results, *, color: bool = False, full: bool = False) -> str:
    """About a screen for one model, or everything if `full`. It ends without a newline."""
    blocks = [
        _packed(results.setup),
        _prose([results.conclusion], "key", color),
    ]
    for section in sections(Lookup(results), FULL if full else SCREEN):
        blocks.extend(_blocks(section, color))
    return "\n\n".join("\n".join(block) for block in blocks if block)
