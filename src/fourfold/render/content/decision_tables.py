"""Thresholds to choose from, and what mistakes cost."""

from __future__ import annotations

from collections.abc import Callable

from fourfold.render.content.blocks import Entry, Grid, Limits, Row, entries, model_head, span
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Threshold
from fourfold.wording import exact, number, percent, shown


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


def _thresholds(lookup: Lookup, models: list[str], limits: Limits) -> Grid:
    """One model's thresholds, or those that were asked for of several, by aim."""
    points = [row for model in models for row in lookup.results.thresholds if row.model == model]
    several, priced = len(models) > 1, any(row.cost is not None for row in points)
    columns: dict[str, Callable[[Threshold], str]] = {
        "Cost": lambda row: number(row.cost),
        "Flagged": lambda row: percent(row.flagged),
        "Precision": lambda row: percent(row.precision),
        "Recall": lambda row: percent(row.recall),
        "Specificity": lambda row: percent(row.specificity),
        "F1": lambda row: percent(row.f1),
    }
    if not priced:
        del columns["Cost"]
    if several and limits.narrow:
        for title in ("Flagged", "F1") if priced else ("Flagged",):
            del columns[title]

    def cells(row: Threshold) -> Row:
        numbers = ("" if row.flagged is None else write(row) for write in columns.values())
        head = Entry(aim(row), tone="" if row.rule == "trade-off" else "key")
        return [*[Entry(lookup.short(row.model))] * several, head, *entries(written(row), *numbers)]

    header = entries(*["Model"] * several, "Aim", "Threshold", *columns)
    if not several:
        return Grid(
            lookup.of("Thresholds", models[0]), header, list(map(cells, points)), "threshold"
        )
    aims = list(dict.fromkeys(map(aim, points)))
    points.sort(key=lambda row: (row.rule == "trade-off", aims.index(aim(row))))
    rows, asked = list(map(cells, points)), sum(row.rule != "trade-off" for row in points)
    return Grid("Thresholds", header, rows[:asked], "threshold", keys=2, more=rows[asked:])


def _total(cost: float | None, low: float | None = None, high: float | None = None) -> Entry:
    return Entry("" if cost is None else number(cost), span(number, low, high))


def _costs(lookup: Lookup, models: list[str]) -> Grid:
    costs = [cost for model in models for cost in lookup.results.costs if cost.model == model]
    rows: dict[str, list[Entry]] = {}
    for cost in costs:
        best = lookup.cheapest.get(cost.model)
        held_out = (best.held_out_cost, best.held_out_low, best.held_out_high) if best else (None,)
        column = {
            "As predicted": _total(cost.cost if cost.model in lookup.results.given else None),
            "Lowest cost on these rows": _total(best.cost if best else None),
            "Expected on new rows": _total(*held_out),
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


def decision_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.abreast(limits.models)
    scored = lookup.abreast(limits.models, {row.model for row in lookup.results.thresholds})
    groups = [[model] for model in scored] if limits.whole else [scored]
    return [
        _costs(lookup, models),
        *(_thresholds(lookup, group, limits) for group in groups if group),
    ]
