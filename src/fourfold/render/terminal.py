"""The report as text of at most 80 columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from string import ascii_uppercase

from fourfold.errors import option
from fourfold.render.advised import as_advised
from fourfold.render.content.blocks import FULL, SCREEN, Entry, Grid, Item, Section, further
from fourfold.render.content.sections import sections
from fourfold.stats.results import Results
from fourfold.wording import clip, plural, printable, shortened, some, two_lines, width, wrap

WIDTH = 80
_GAP = 2
_LONG_NAME = 30
_SHORT_NAME, _CUT_NAME = 24, 18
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
            mark = max(len(_mark(cell)) for cell in self.cells)
            self.least = self.wanted if max(head, widest) <= _SHORT_NAME else _CUT_NAME + mark
            self.least = min(self.least, self.wanted)
        else:
            asides = self.aside and _GAP + max(self.aside, width(self.head.aside))
            self.wanted = max(head, self.lead + asides)
            words = re.findall(r"[^ -]+-?", self.head.text)
            # A heading can take two lines.
            halved = max(map(width, [*words, " " * (head // 2 + 2)]))
            pair = self.numbers + self.aside + bool(paired)
            self.least = max(widest, pair, min(head, halved, _CUT_NAME))
        self.room = self.wanted

    def _pair(self, text: str, aside: str) -> tuple[str, str]:
        """A number and its aside, each padded to its part of the room."""
        gap = min(_GAP, self.room - self.numbers - self.aside)
        lead = min(self.lead, self.room - gap - self.aside)
        # If room is short, a word such as "undefined" runs on into the place of an interval.
        text = _pad(text, min(max(lead, width(text)), self.room), False)
        rest = self.room - width(text)
        return text, _pad(" " * gap + aside if gap + width(aside) <= rest else "", rest, True)

    def heading(self, columns: Sequence[_Strip]) -> list[str]:
        """Its lines, cut so that they differ from the headings beside it."""
        texts = two_lines([other.head.text for other in columns], self.room)
        *upper, last = texts[columns.index(self)].split("\n")
        last = "".join(self._pair(last, self.head.aside)) if self.aside else last
        return [_pad(text, self.room, self.named or bool(self.aside)) for text in (*upper, last)]

    def lines(self, color: bool, whole: bool) -> list[list[str]]:
        """The lines of each cell. A name that does not fit is shortened, or wrapped if `whole`."""
        if not self.named:
            return [[self._figure(cell, color)] for cell in self.cells]
        if whole:
            texts = [wrap(cell.text + _mark(cell), self.room) or [""] for cell in self.cells]
        else:
            room = max(self.room - max(len(_mark(cell)) for cell in self.cells), 8)
            names = shortened([cell.text for cell in self.cells], room)
            fits = all(width(cell.text + _mark(cell)) <= self.room for cell in self.cells)
            texts = [
                [(c.text if fits else n) + _mark(c)] for n, c in zip(names, self.cells, strict=True)
            ]
        return [
            [_paint(line, cell.tone, color) + " " * (self.room - width(line)) for line in lines]
            for cell, lines in zip(self.cells, texts, strict=True)
        ]

    def _figure(self, cell: Entry, color: bool) -> str:
        if not self.aside:
            return _paint(_pad(cell.text, self.room, False), cell.tone, color, cell.shade)
        value, aside = self._pair(cell.text, cell.aside)
        if cell.shade:
            return _paint(value + aside, "", color, cell.shade)
        return _paint(value, cell.tone, color) + _paint(aside, "quiet" if cell.aside else "", color)


def _columns(table: Grid) -> list[_Strip]:
    return [_Strip(table, index) for index in range(len(table.header)) if index not in table.words]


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
    tail = [rest.pop()] if table.baseline and roomy else []
    groups: list[list[_Strip]] = [[]]
    for column in rest:
        if groups[-1] and _least([*keys, *groups[-1], column, *tail], gap) > WIDTH:
            groups.append([])
        groups[-1].append(column)
    return [[*keys, *group, *tail] for group in groups]


def _lines(columns: list[_Strip], gap: int, color: bool, whole: bool) -> list[list[str]]:
    """The lines of the header, and of each row."""
    for column in columns:
        column.room = column.wanted
    while sum(column.room + gap for column in columns) - gap > WIDTH:
        loose = [column for column in columns if column.room > column.least]
        # Very long names give way first, then the spacing around intervals, then other names.
        widest = max(loose or [c for c in columns if c.named], key=lambda column: column.room)
        spaced = [] if widest.room > _LONG_NAME else [column for column in loose if column.aside]
        for column in spaced or [widest]:
            column.room -= 1

    def joined(parts: Sequence[str | None]) -> str:
        padded = (part or " " * c.room for part, c in zip(parts, columns, strict=True))
        return (" " * gap).join(padded).rstrip()

    heads = zip_longest(*(reversed(column.heading(columns)) for column in columns))
    rows = zip(*(column.lines(color, whole) for column in columns), strict=True)
    header = [_paint(joined(parts), "key", color) for parts in heads][::-1]
    return [header, *(list(map(joined, zip_longest(*cells))) for cells in rows)]


def _table_lines(table: Grid, color: bool, whole: bool) -> list[str]:
    """Names are shortened to fit, numbers move to a further block, and words go under their row."""
    columns, gap = _columns(table), _GAP
    if table.kind == "matrix":
        if _least(columns, 1) > WIDTH and any(c.wanted > c.numbers for c in columns[1:-1]):
            columns = _columns(_lettered(table))
        gap = _GAP if _least(columns, _GAP) <= WIDTH else 1
    blocks = [
        _lines(group, gap, color, whole or table.phrases) for group in _split(table, columns, gap)
    ]
    for lines, row in zip(blocks[0][1:], table.rows, strict=True):
        for text in (text for at in table.words for text in row[at].text.splitlines()):
            lines += [f"  {_paint(line, 'quiet', color)}" for line in wrap(text, WIDTH - 2)]
    return [line for block in blocks for lines in ([""], *block) for line in lines][1:]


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


def _blocks(section: Section, color: bool, full: bool) -> Iterator[list[str]]:
    if section.items:
        items = (line for item in section.items for line in _item(item, color))
        yield [_paint(section.title, "key", color), *items]
    tables = [table for table in section.tables if table.rows]
    for table in tables:
        after = [*table.notes, *(section.paragraphs if table is tables[-1] else ())]
        yield [
            *_prose([table.caption], "key", color),
            *_table_lines(table, color, full),
            *_prose(after, "quiet", color),
        ]


def _left_out(body: Sequence[Section]) -> list[str]:
    """One sentence on all that the short report leaves to the full one."""
    rows: Counter[str] = Counter()
    tables = 0
    for section in body:
        rows[section.noun] += len(section.more) + section.absent
        for table in section.tables:
            if table.more and not table.rows:
                tables += 1
            else:
                rows[table.noun] += len(table.more) + table.absent
    parts = [plural(amount, noun) for noun, amount in (+rows).items()]
    parts += [further(tables, "table")] * bool(tables)
    return [f"--full adds {some(parts, len(parts))}."] if parts else []


def to_text(results: Results, *, color: bool = False, full: bool = False) -> str:
    """What matters most, or everything if `full`. It ends without a newline."""
    lookup = as_advised(results)
    body = sections(lookup, FULL if full else SCREEN)
    hint = f"Pass {option('threshold')} for all metrics and slices at one threshold."
    setup = [*lookup.results.setup, *[hint] * bool(results.advised)]
    blocks = [_prose([results.conclusion], "key", color), _packed(setup)]
    # Checks come last, where they stay in view above the prompt.
    checks = [section for section in body if section.name == "checks"]
    for section in body:
        if section not in checks:
            blocks += _blocks(section, color, full)
    blocks.append(_prose(_left_out(body), "quiet", color))
    blocks += [block for section in checks for block in _blocks(section, color, full)]
    return "\n\n".join("\n".join(block) for block in blocks if block)
