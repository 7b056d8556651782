"""The sections of a report, in reading order."""

from __future__ import annotations

from collections import Counter

from fourfold.render.content.blocks import Grid, Item, Limits, Section
from fourfold.render.content.class_tables import class_tables, confusion_tables
from fourfold.render.content.decision_tables import decision_tables
from fourfold.render.content.metric_tables import comparison_tables, metric_tables
from fourfold.render.content.slice_tables import slice_tables
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Check, Results
from fourfold.text.formats import printable, shown, some


def heading(results: Results) -> str:
    return f"Predictions of {shown(results.truth)}"


def _findings(lookup: Lookup, limits: Limits) -> Section:
    """What holds for several models is said once, and findings of a kind stand together."""
    said: dict[tuple[str, str], list[str]] = {}
    for code, model, message in lookup.results.findings:
        models = said.setdefault((code, message), [])
        if lookup.several and model is not None:
            models.append(model)
    # Every kind of finding gets a place before any kind gets a second one.
    seen: Counter[str] = Counter()
    turns = {}
    for code, message in said:
        turns[code, message] = seen[code]
        seen[code] += 1
    kept = set(sorted(turns, key=turns.__getitem__)[: limits.findings])
    kinds = list(seen)
    items = [
        Item(printable(f"{some(models)}: {message}" if models else message))
        for (code, message), models in sorted(said.items(), key=lambda it: kinds.index(it[0][0]))
        if (code, message) in kept
    ]
    notes = limits.cut(len(items), len(said), "findings")
    return Section("findings", "Findings", items, paragraphs=notes)


def _check(lookup: Lookup, check: Check) -> Item:
    named = not lookup.several or check.rule.endswith(f"@{check.model}")
    rule = printable(check.rule) + ("" if named else f" for {shown(check.model, 40)}")
    text = f"{rule}: {printable(check.message)}"
    return Item(text, "PASS", "good") if check.passed else Item(text, "FAIL", "bad")


def _without_idle_asides(table: Grid) -> Grid:
    """A header announces an interval only over a column that has some."""
    header = [
        head if any(row[index].aside for row in table.rows) else head._replace(aside="")
        for index, head in enumerate(table.header)
    ]
    return table._replace(header=header)


def sections(lookup: Lookup, limits: Limits) -> list[Section]:
    """All that follows the setup and the conclusion, without the sections that would be empty."""
    results = lookup.results

    def tabled(key: str, title: str, tables: list[Grid], *paragraphs: str) -> Section:
        filled = [_without_idle_asides(table) for table in tables if table.rows]
        return Section(key, title, (), filled, [printable(text) for text in paragraphs if text])

    decisions = "Thresholds" if results.thresholds else "Costs"
    if results.thresholds and results.costs:
        decisions = "Thresholds and costs"
    found = [
        _findings(lookup, limits),
        tabled("metrics", "Metrics", metric_tables(lookup, limits), results.advice),
        tabled("confusion", "Right and wrong answers", confusion_tables(lookup, limits)),
        tabled("classes", "Classes", class_tables(lookup, limits)),
        tabled("comparison", "Models compared", comparison_tables(lookup, limits)),
        tabled("decisions", decisions, decision_tables(lookup, limits)),
        tabled("slices", "Where it does well and badly", slice_tables(lookup, limits)),
        Section("checks", "Required checks", [_check(lookup, check) for check in results.checks]),
    ]
    return [section for section in found if section.items or section.tables]
