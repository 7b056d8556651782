"""The report as GitHub-flavoured Markdown, for a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from fourfold.render.advised import as_advised
from fourfold.render.content.blocks import (
    COMMENT,
    Entry,
    Grid,
    Item,
    Limits,
    Row,
    Section,
    fitted,
    further,
    no_room,
)
from fourfold.render.content.sections import heading, sections
from fourfold.stats.results import Results
from fourfold.wording import printable

_COMMENT_SIZE = 65_536
_OPEN = ("checks", "findings", "metrics", "comparison")

# GitHub finds mentions, references, links, emoji and maths after it has undone any escapes.
# Only code is exempt. Words end at the characters that would break a code span or a table.
_WORD = re.compile(r"(?:[^\s`|\\]|\\(?!\|))+|[`|\\]")
_LIVE = re.compile(r"[@$]|#\d|://|www\.|:[\w+-]+:|gh-\d|\b(?=\d*[a-f])[\da-f]{7,40}\b", re.I)
_MARKUP = re.compile(r"[\\*\[\]|~#`<&]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = {"`": "&#96;", "<": "&lt;", "&": "&amp;"}
_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+>=]))")


def _word(match: re.Match[str]) -> str:
    if _LIVE.search(match[0]):
        return f"`{match[0]}`"
    return _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], "\\" + mark[0]), match[0])


def _inline(text: str) -> str:
    return _WORD.sub(_word, printable(text).strip())


def _paragraph(text: str) -> str:
    """Text that starts a line, where it could also open a list or a quotation."""
    return _BLOCK.sub(r"\1\\", _inline(text))


def _cell(entry: Entry) -> str:
    text = "; ".join(map(_inline, entry.text.split("\n")))
    if entry.tone and text:
        text = f"**{text}**"
    return f"{text} ({_inline(entry.aside)})" if entry.aside else text


def _table(table: Grid, rows: Sequence[Row]) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    left = {*range(table.keys), *table.words}
    rule = ["---" if index in left else "---:" for index in range(len(table.header))]
    header, *body = ([_cell(entry) for entry in row] for row in (table.header, *rows))
    return "\n".join(map(line, (header, rule, *body)))


def _items(items: Sequence[Item]) -> str:
    return "\n".join(
        f"- **{item.tag}** {_inline(item.text)}" if item.tag else f"- {_paragraph(item.text)}"
        for item in items
    )


def _folded(summary: str, *blocks: str) -> list[str]:
    """GitHub reads no Markdown in a summary, so it never holds users' text."""
    return [f"<details><summary>{summary}</summary>", *blocks, "</details>"]


def _blocks(section: Section) -> Iterator[str]:
    yield _items(section.items)
    if section.more:
        yield from _folded(further(len(section.more), section.noun), _items(section.more))
    yield no_room(section.absent, section.noun)
    for table in section.tables:
        if table.caption not in ("", section.title):
            yield f"#### {_inline(table.caption)}"
        yield _table(table, table.rows or table.more)
        if table.rows and table.more:
            yield from _folded(further(len(table.more), table.noun), _table(table, table.more))
        yield from map(_paragraph, table.notes)
        yield no_room(table.absent * (not table.title), table.noun)
    yield from map(_paragraph, section.paragraphs)


def to_markdown(results: Results) -> str:
    """What decides stands open and the rest is folded, within the size of a GitHub comment."""
    lookup = as_advised(results)

    def write(limits: Limits) -> str:
        blocks = [
            f"## {_inline(heading(results))}",
            _paragraph(results.conclusion),
            _paragraph(" ".join(lookup.results.setup)),
        ]
        body = sections(lookup, limits)
        for section in body:
            if section.name in _OPEN:
                blocks += [f"### {section.title}", *_blocks(section)]
        for section in body:
            if section.name not in _OPEN:
                blocks += _folded(section.title, *_blocks(section))
        return "\n\n".join(filter(None, blocks)) + "\n"

    return fitted(write, COMMENT, _COMMENT_SIZE)
