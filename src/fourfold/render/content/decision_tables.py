"""Thresholds to choose from, and what mistakes cost."""

from __future__ import annotations

from fourfold.render.content.blocks import Entry, Grid, Limits, Row, entries, model_head, span
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Threshold
from fourfold.text.formats import UNDEFINED, exact, number, percent, shown

LOWEST, EXPECTED = "Lowest cost on these rows", "Expected on new rows"


def aim(row: Threshold) -> str:
    """What a threshold was chosen for."""
    if row.rule in ("cost", "f1"):
        return "Lowest cost" if row.rule == "cost" else "Best F1"
    if row.target is None:
        return "Trade-off"
    return f"{'Precision' if row.rule == 'precision' else 'Recall'} {100 * row.target:g}%+"


def written(row: Threshold) -> str:
    """A threshold as every table, plot and button gives it."""
    if row.threshold is None:
        return "flag none" if row.rule == "cost" else "out of reach"
    return exact(row.threshold if row.rounded is None else row.rounded)


def _threshold(row: Threshold, priced: bool) -> Row:
    numbers = [percent(share) for share in (row.flagged, row.precision, row.recall, row.f1)]
    if priced:
        numbers.append(number(row.cost))
    if row.flagged is None:
        numbers = [text.replace(UNDEFINED, "") for text in numbers]
    return [
        Entry(aim(row), tone="" if row.rule == "trade-off" else "key"),
        *entries(written(row), *numbers),
    ]


def _thresholds(lookup: Lookup, models: list[str]) -> Grid:
    """One model's thresholds, or those that were asked for of several, by aim."""
    found = [row for row in lookup.results.thresholds if row.model in models]
    priced = any(row.cost is not None for row in found)
    header = entries("Aim", "Threshold", "Flagged", "Precision", "Recall", "F1", *["Cost"] * priced)
    if len(models) == 1:
        rows = [_threshold(row, priced) for row in found]
        return Grid(lookup.of("Thresholds", models[0]), header, rows, "threshold")
    aims = list(dict.fromkeys(map(aim, found)))
    found.sort(key=lambda row: (row.rule == "trade-off", aims.index(aim(row))))
    rows = [[Entry(lookup.short(row.model)), *_threshold(row, priced)] for row in found]
    asked = sum(row.rule != "trade-off" for row in found)
    header = [Entry("Model"), *header]
    return Grid("Thresholds", header, rows[:asked], "threshold", keys=2, more=rows[asked:])


def _total(cost: float | None, low: float | None = None, high: float | None = None) -> Entry:
    return Entry("" if cost is None else number(cost), span(number, low, high))


def _costs(lookup: Lookup, models: list[str]) -> Grid:
    costs = [cost for cost in lookup.results.costs if cost.model in models]
    rows: dict[str, list[Entry]] = {}
    for cost in costs:
        best = lookup.cheapest.get(cost.model)
        held_out = (best.held_out_cost, best.held_out_low, best.held_out_high) if best else (None,)
        column = {
            "As predicted": _total(cost.cost),
            LOWEST: _total(best.cost if best else None),
            EXPECTED: _total(*held_out),
            "Flagging none": _total(cost.flag_none),
            "Flagging all": _total(cost.flag_all),
            f"Always answering {shown(cost.constant_label)}": _total(cost.constant),
        }
        for title, entry in column.items():
            rows.setdefault(title, []).append(entry)
    heads = [model_head(lookup, cost.model, "Total") for cost in costs]
    filled = [[Entry(title), *row] for title, row in rows.items() if any(e.text for e in row)]
    notes = []
    if any(row.held_out_cost is not None for row in lookup.cheapest.values()):
        notes.append("The lowest cost is flattered by hindsight: plan on the expected one.")
    return Grid("", [Entry("Cost of mistakes"), *heads], filled, "cost", notes=notes)


def cost_column(lookup: Lookup, models: list[str]) -> list[Entry]:
    """A heading, what each model can be expected to cost, and the least cost without a model."""
    costs = {cost.model: cost for cost in lookup.results.costs}
    first = costs[models[0]]
    ways = {"flagging none": first.flag_none, "flagging all": first.flag_all}
    ways[f"always {shown(first.constant_label, 20)}"] = first.constant
    least, way = min((total, way) for way, total in ways.items() if total is not None)
    chosen = [lookup.cheapest[model] for model in models if model in lookup.cheapest]
    head, totals = "Cost as predicted", [_total(costs[model].cost) for model in models]
    if len(chosen) == len(models) and all(row.held_out_cost is not None for row in chosen):
        head = f"Cost {EXPECTED.lower()}"
        totals = [_total(r.held_out_cost, r.held_out_low, r.held_out_high) for r in chosen]
    return [Entry(head, lookup.interval), *totals, Entry(number(least), way)]


def decision_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models)
    scored = lookup.leading(limits.models, {row.model for row in lookup.results.thresholds})
    groups = [[model] for model in scored] if limits.whole else [scored]
    return [_costs(lookup, models), *(_thresholds(lookup, group) for group in groups)]
