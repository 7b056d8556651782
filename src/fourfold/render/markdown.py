"""The report as GitHub-flavoured Markdown, for a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from fourfold.render.content.blocks import COMMENT, Entry, Grid, Item, Section
from fourfold.render.content.sections import heading, sections
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Results
from fourfold.text.formats import printable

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
    text = _inline(entry.text)
    if entry.tone and text:
        text = f"**{text}**"
    return f"{text} ({_inline(entry.aside)})" if entry.aside else text


def _table(table: Grid) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = ["---" if index < table.keys else "---:" for index in range(len(table.header))]
    header, *rows = ([_cell(entry) for entry in row] for row in (table.header, *table.rows))
    return "\n".join(map(line, (header, rule, *rows)))


def _item(item: Item) -> str:
    return f"- **{item.tag}** {_inline(item.text)}" if item.tag else f"- {_paragraph(item.text)}"


def _blocks(section: Section) -> Iterator[str]:
    yield f"### {section.title}"
    yield "\n".join(map(_item, section.items))
    for table in section.tables:
        if table.title not in ("", section.title):
            yield f"#### {_inline(table.title)}"
        yield _table(table)
        yield from map(_paragraph, table.notes)
    yield from map(_paragraph, section.paragraphs)


def to_markdown(results: Results) -> str:
    """The conclusion, checks, findings, metrics and comparison, with the rest folded away."""
    blocks = [
        f"## {_inline(heading(results))}",
        _paragraph(results.conclusion),
        _paragraph(" ".join(results.setup)),
    ]
    found = {section.name: section for section in sections(Lookup(results), COMMENT)}
    for key in ("checks", "findings", "metrics", "comparison"):
        if key in found:
            blocks.extend(_blocks(found.pop(key)))
    for section in found.values():
        _, *body = _blocks(section)
        blocks += [f"<details><summary>{section.title}</summary>", *body, "</details>"]
    return "\n\n".join(filter(None, blocks)) + "\n"
