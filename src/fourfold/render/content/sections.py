"""The sections of a report, in order of importance."""

from __future__ import annotations

from collections import Counter

from fourfold.render.content.blocks import Grid, Item, Limits, Row, Section, Tone
from fourfold.render.content.class_tables import class_tables, confusion_tables
from fourfold.render.content.comparison_tables import comparison_tables
from fourfold.render.content.decision_tables import decision_tables
from fourfold.render.content.entity_tables import entity_tables
from fourfold.render.content.metric_tables import metric_tables
from fourfold.render.content.row_tables import row_tables
from fourfold.render.content.score_tables import score_tables
from fourfold.render.content.slice_tables import slice_tables
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Check, Highlight, Outcome, Results
from fourfold.wording import printable, shortened, shown, some

_TONES: dict[Outcome, Tone] = {"pass": "good", "fail": "bad", "undecided": "key"}
_FINDINGS = 5
"""How many are in view."""


def heading(results: Results) -> str:
    what = f"Predictions of {shown(results.truth)}" if results.truth else "Grades"
    return f"{what} in {some(results.files)}" if results.files else what


def _finding(lookup: Lookup, highlight: Highlight) -> Item:
    if not (lookup.several and highlight.models):
        return Item(printable(highlight.message))
    # Its numbers are not put down to a model that has others.
    same = {
        remark.model for remark in lookup.results.findings if remark.message == highlight.message
    }
    whose = [lookup.short(m) for m in highlight.models if m in same or m == highlight.models[0]]
    alike = [lookup.short(m) for m in highlight.models[1:] if m not in same]
    who = some(whose, 8) + f" (and likewise {some(alike, 8)})" * bool(alike)
    return Item(printable(f"{who}: {highlight.message}"))


def _findings(lookup: Lookup, limits: Limits) -> Section:
    """Every kind of finding gets a place before any kind gets a second one."""
    highlights = lookup.results.highlights
    seen: Counter[str] = Counter()
    turns = []
    for at, highlight in enumerate(highlights):
        turns.append((seen[highlight.code], at))
        seen[highlight.code] += 1
    kept = [at for _, at in sorted(turns)[: limits.items]]
    cut = len(kept) if limits.whole else max(_FINDINGS, len(seen))
    items, more = (
        [_finding(lookup, highlights[at]) for at in sorted(part)]
        for part in (kept[:cut], kept[cut:])
    )
    absent = len(highlights) - len(kept)
    return Section("findings", "Findings", items, more=more, absent=absent, noun="finding")


def _check(lookup: Lookup, check: Check) -> Item:
    named = not lookup.several or check.rule.endswith(f"@{check.model}")
    rule = printable(check.rule) + ("" if named else f" for {lookup.short(check.model)}")
    text = f"{rule}: {printable(check.message)}"
    return Item(text, check.outcome.upper(), _TONES[check.outcome])


def _checks(lookup: Lookup, limits: Limits) -> Section:
    """In the order of the rules. Where there are too many, those that passed give way."""
    checks = lookup.results.checks
    kept = sorted(sorted(range(len(checks)), key=lambda at: checks[at].passed)[: 2 * limits.items])
    items = [_check(lookup, checks[at]) for at in kept]
    return Section("checks", "Required checks", items, absent=len(checks) - len(kept), noun="check")


def tidy(table: Grid, limits: Limits) -> Grid:
    """Shorten the names, and announce an interval only over a column that has some."""

    def brief(cells: Row) -> Row:
        texts = shortened([cell.text for cell in cells], limits.label)
        return [cell._replace(text=text) for cell, text in zip(cells, texts, strict=True)]

    columns: list[Row] = list(zip(*table.rows, *table.more, strict=True))
    if not columns:
        return table
    if not table.phrases:
        columns[: table.keys] = map(brief, columns[: table.keys])
    header = [
        head if any(cell.aside for cell in column) else head._replace(aside="")
        for head, column in zip(brief(table.header), columns, strict=True)
    ]
    rows, cut = list(zip(*columns, strict=True)), len(table.rows)
    table = table._replace(header=header, rows=rows[:cut], more=rows[cut:])
    return table.unfolded() if limits.whole else table


def sections(lookup: Lookup, limits: Limits) -> list[Section]:
    """All that follows the conclusion, without the sections that would be empty."""
    results = lookup.results

    def tabled(key: str, title: str, tables: list[Grid], *paragraphs: str) -> Section:
        filled = [
            tidy(table, limits) for table in tables if table.rows or table.more or table.absent
        ]
        return Section(key, title, (), filled, [printable(text) for text in paragraphs if text])

    choices = "Costs and thresholds" if results.thresholds else "Costs"
    decisions = tabled(
        "decisions", choices if results.costs else "Thresholds", decision_tables(lookup, limits)
    )
    answers, classes = confusion_tables(lookup, limits), class_tables(lookup, limits)
    if lookup.binary:  # two classes add little to the matrix
        answers, classes = answers + [table.folded() for table in classes], []
    compared = "Models compared" if results.paired else "Runs compared"
    # What a caller asked for, by giving costs, models or slices, comes before what is always there.
    body = [
        _checks(lookup, limits),
        _findings(lookup, limits),
        *[decisions] * bool(results.costs),
        tabled("metrics", "Metrics", metric_tables(lookup, limits), results.footer),
        tabled("comparison", compared, comparison_tables(lookup, limits)),
        tabled("slices", "Slices", slice_tables(lookup, limits)),
        tabled("mistakes", "Worst rows", row_tables(lookup, limits)),
        tabled("confusion", "Right and wrong answers", answers),
        tabled("classes", "Classes", classes),
        tabled("entities", "Entities", entity_tables(lookup, limits)),
        *[decisions] * (not results.costs),
        tabled("scores", "The scores", score_tables(lookup, limits)),
    ]
    return [section for section in body if section.items or section.tables]
