"""The sections of a report, in order of importance."""

from __future__ import annotations

from collections import Counter

from fourfold.render.content.blocks import Grid, Item, Limits, Row, Section
from fourfold.render.content.class_tables import class_tables, confusion_tables
from fourfold.render.content.decision_tables import decision_tables
from fourfold.render.content.metric_tables import comparison_tables, metric_tables
from fourfold.render.content.slice_tables import slice_tables
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Check, Results
from fourfold.text.formats import printable, shortened, shown, some

_FINDINGS = 5
"""How many are in view."""


def heading(results: Results) -> str:
    files = results.files
    return f"Predictions of {shown(results.truth)}" + f" in {some(files)}" * bool(files)


def _findings(lookup: Lookup, limits: Limits) -> Section:
    """What holds for several models is said once, and findings of a kind stand together."""
    said: dict[tuple[str, str], list[str]] = {}
    for finding in lookup.results.findings:
        models = said.setdefault((finding.code, finding.message), [])
        if lookup.several and finding.model is not None:
            models.append(lookup.short(finding.model))
    # Every kind of finding gets a place before any kind gets a second one.
    seen: Counter[str] = Counter()
    turns = {}
    for code, message in said:
        turns[code, message] = seen[code]
        seen[code] += 1
    kept = sorted(turns, key=turns.__getitem__)[: limits.items]
    kinds = list(seen)

    def items(keys: list[tuple[str, str]]) -> list[Item]:
        return [
            Item(printable(f"{some(said[key], 8)}: {key[1]}" if said[key] else key[1]))
            for key in sorted(keys, key=lambda key: kinds.index(key[0]))
        ]

    cut = len(kept) if limits.whole else max(_FINDINGS, len(kinds))
    return Section(
        "findings",
        "Findings",
        items(kept[:cut]),
        more=items(kept[cut:]),
        absent=len(said) - len(kept),
        noun="finding",
    )


def _check(lookup: Lookup, check: Check) -> Item:
    named = not lookup.several or check.rule.endswith(f"@{check.model}")
    rule = printable(check.rule) + ("" if named else f" for {lookup.short(check.model)}")
    text = f"{rule}: {printable(check.message)}"
    return Item(text, "PASS", "good") if check.passed else Item(text, "FAIL", "bad")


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
    # What a caller asked for, by giving costs, models or slices, comes before what is always there.
    found = [
        _checks(lookup, limits),
        _findings(lookup, limits),
        *[decisions] * bool(results.costs),
        tabled("metrics", "Metrics", metric_tables(lookup, limits), results.advice),
        tabled("comparison", "Models compared", comparison_tables(lookup, limits)),
        tabled("slices", "Slices", slice_tables(lookup, limits)),
        tabled("confusion", "Right and wrong answers", answers),
        tabled("classes", "Classes", classes),
        *[decisions] * (not results.costs),
    ]
    return [section for section in found if section.items or section.tables]
