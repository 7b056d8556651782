"""The overall metrics, and how the models differ on them."""

from __future__ import annotations

from fourfold.formulas.declaration import Description
from fourfold.render.content.blocks import Entry, Grid, Limits, Tone, entries, estimate
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Difference
from fourfold.text.formats import measured, plural, shown

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "unclear": ""}
_USUAL = ("accuracy", "f1", "f1_macro")
"""Readers look for these differences even where they only echo the headline metric."""


def metric_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models)
    columns = [lookup.measures(model) for model in models]
    intervals = limits.intervals(models)
    rows = []
    for metric, declared in lookup.about.items():
        found = [column.get(metric) for column in columns]
        if any(found):
            tone: Tone = "key" if metric == lookup.results.headline else ""
            baseline = next((m.baseline for m in found if m and m.baseline is not None), None)
            rows.append(
                [
                    Entry(declared.title, tone=tone, meaning=declared.meaning),
                    *(estimate(lookup, measure, intervals, tone) for measure in found),
                    Entry("" if baseline is None else measured(declared, baseline)),
                ]
            )
    heads = [
        Entry(shown(model) if lookup.several else "Value", lookup.interval) for model in models
    ]
    notes = limits.cut(len(models), len(lookup.models), "models (the first, then the best)")
    if not intervals:
        notes.append(f"Intervals are left out; {limits.hint}.")
    if any(measure.bound for column in columns for measure in column.values()):
        notes.append("± is the most that summarising so many rows can have moved a value.")
    return [Grid("", [Entry("Metric"), *heads, Entry("Baseline")], rows, 1, notes, "metrics")]


def _signed(metric: Description, value: float | None) -> str:
    return ("+" if value and value > 0 else "") + measured(metric, value)


def _difference(lookup: Lookup, row: Difference) -> list[Entry]:
    metric = lookup.about[row.metric]
    interval = chance = ""
    if row.low is not None and row.high is not None:
        interval = f"{_signed(metric, row.low)} to {_signed(metric, row.high)}"
    if row.p_value is not None:
        chance = "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
    return [
        Entry(metric.title),
        Entry(_signed(metric, row.value).replace("%", " pt"), interval.replace("%", "")),
        Entry(chance),
        Entry(row.verdict, tone=_TONES[row.verdict]),
    ]


def comparison_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    """A row per model on the headline metric, the clear differences that it hides, and the rest."""
    differences, headline = lookup.results.differences, lookup.results.headline
    if not differences:
        return []
    order = list(lookup.about)
    verdicts = {row.model: row.verdict for row in differences if row.metric == headline}

    def echoes(row: Difference) -> bool:
        return row.verdict == verdicts.get(row.model)

    ranked = sorted(
        differences,
        key=lambda r: (
            r.metric != headline,
            r.verdict == "unclear",
            echoes(r),
            order.index(r.metric),
        ),
    )
    telling = [
        row
        for row in ranked
        if row.metric == headline
        or (row.verdict != "unclear" and (row.metric in _USUAL or not echoes(row)))
    ]
    kept = (telling if limits.terse else ranked)[: limits.differences]
    notes = limits.cut(len(kept), len(differences), "differences")
    if notes and kept == telling:
        reasons = dict.fromkeys(
            "could be chance" if row.verdict == "unclear" else "would say the same"
            for row in ranked
            if row not in kept
        )
        rest = plural(len(differences) - len(kept), "other difference")
        notes = [f"{rest} {' or '.join(reasons)}; {limits.hint}."]
    chance = 1 - lookup.results.confidence
    if any(r.verdict == "unclear" and r.p_value is not None and r.p_value < chance for r in kept):
        notes = [*notes, "A small p-value is no verdict unless the interval agrees with it."]
    header = [
        Entry("Metric"),
        Entry("Difference", lookup.interval),
        *entries("p-value", "Verdict"),
    ]
    first = shown(differences[0].against, 30)
    if len(lookup.models) == 2:
        title = f"{shown(differences[0].model, 30)} against {first}"
        return [Grid(title, header, [_difference(lookup, row) for row in kept], 1, notes)]
    rows = [[Entry(shown(row.model)), *_difference(lookup, row)] for row in kept]
    return [Grid(f"Each model against {first}", [Entry("Model"), *header], rows, 2, notes)]
