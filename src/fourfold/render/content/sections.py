"""The sections of a report, in order of importance."""

from __future__ import annotations

from collections import Counter

from fourfold.render.content.blocks import Grid, Item, Limits, Row, Section, Tone
from fourfold.render.content.class_tables import class_tables, confusion_tables
from fourfold.render.content.comparison_tables import comparison_tables
from fourfold.render.content.decision_tables import decision_tables
from fourfold.render.content.metric_tables import metric_tables
from fourfold.render.content.row_tables import row_tables
from fourfold.render.content.score_tables import score_tables
from fourfold.render.content.slice_tables import slice_tables
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Check, Highlight, Outcome, Results
from fourfold.wording import at_threshold, printable, shortened, shown, some

_TONES: dict[Outcome, Tone] = {"pass": "good", "fail": "bad", "undecided": "key"}
_FINDINGS = 5
"""How many are in view."""


def heading(results: Results) -> str:
    what = f"Predictions of {shown(results.truth)}" if results.truth else "Grades"
    return f"{what} in {some(results.files)}" if results.files else what


def _finding(lookup: Lookup, highlight: Highlight) -> Item:
    models, text = highlight.models, highlight.message
    if models and (at := _rejected_threshold(lookup, models[0], highlight.metric)):
        text = f"{at.strip().capitalize()}, {text[0].lower()}{text[1:]}"
    if lookup.several and models:
        # Its numbers are not put down to a model that has others.
        same = {r.model for r in lookup.results.findings if r.message == highlight.message}
        whose = [lookup.short(m) for m in models if m in same or m == models[0]]
        alike = [lookup.short(m) for m in models[1:] if m not in same]
        text = some(whose, 8) + f" (and likewise {some(alike, 8)})" * bool(alike) + f": {text}"
    return Item(printable(text))


def _rejected_threshold(lookup: Lookup, model: str, metric: str | None) -> str:
    """A phrase for where a figure holds, if the report's tables are at another threshold."""
    about, threshold = lookup.tallied.about.get(metric or ""), lookup.tallied.model(model).threshold
    moved = about and "labels" in about.needs and threshold != lookup.models[model].threshold
    return at_threshold(threshold) if moved else ""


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
    at = _rejected_threshold(lookup, check.model, check.metric)
    text = f"{rule}: {printable(check.message)}" + f" ({at.strip()})" * bool(at)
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


def _as_tallied(lookup: Lookup, limits: Limits) -> list[Grid]:
    """The figures that the advised thresholds replaced, for a caller who asked about them."""
    results = lookup.tallied
    if results is lookup.results or not results.confusion:
        return []
    asked = any("labels" in about.needs for n, about in results.about.items() if n in results.asked)
    if not (asked or results.given or limits.whole):
        return []
    tallied = Lookup(results)
    tables = metric_tables(tallied, limits)
    for make in (comparison_tables, slice_tables, class_tables) if limits.whole else ():
        tables += make(tallied, limits)
    [threshold, *others] = {model.threshold for model in results.models}
    at = " as predicted" if others or threshold is None else at_threshold(threshold)
    tables = [table._replace(title=(table.title or "Metrics") + at) for table in tables]
    return [table.folded(not asked) for table in (*tables, *confusion_tables(tallied, limits))]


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
        tabled(
            "metrics",
            "Metrics",
            metric_tables(lookup, limits),
            results.footer * (not lookup.several),
        ),
        tabled("comparison", compared, comparison_tables(lookup, limits)),
        tabled("slices", "Slices", slice_tables(lookup, limits)),
        tabled("mistakes", "The worst cases", row_tables(lookup, limits)),
        tabled("confusion", "Right and wrong answers", answers),
        tabled("classes", "Entities" if results.entities else "Classes", classes),
        *[decisions] * (not results.costs),
        tabled("scores", "The scores", score_tables(lookup, limits)),
        tabled("rejected", "Without the advised threshold", _as_tallied(lookup, limits)),
    ]
    return [section for section in body if section.items or section.tables]
