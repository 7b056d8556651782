"""The report as text of at most 80 columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fourfold.render.content.blocks import FULL, SCREEN, Item, Section
from fourfold.render.content.sections import sections
from fourfold.render.grid import WIDTH, paint, table_lines
from fourfold.render.lookup import Lookup
from fourfold.render.text import wrap
from fourfold.stats.results import Results
from fourfold.text.formats import printable, width


def _prose(texts: Iterable[str], tone: str, color: bool) -> list[str]:
    return [paint(line, tone, color) for text in texts for line in wrap(printable(text), WIDTH)]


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
    lead = paint(mark, item.tone, color)
    for line in wrap(item.text, WIDTH - len(mark) - 1):
        yield f"{lead} {line}"
        lead = " " * len(mark)


def _blocks(section: Section, color: bool) -> Iterator[list[str]]:
    if section.items:
        yield [
            paint(section.title, "key", color),
            *(line for item in section.items for line in _item(item, color)),
            *_prose(section.paragraphs, "quiet", color),
        ]
        return
    for table in section.tables:
        yield [
            *_prose([table.title], "key", color),
            *table_lines(table, color),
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
