"""Thresholds to choose from, and what mistakes cost."""

from __future__ import annotations

import math
from collections.abc import Iterator

from fourfold.render.content.blocks import Entry, Grid, Limits, entries
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Cost, Threshold
from fourfold.text.formats import UNDEFINED, exact, number, percent, shown, some

_HELD_OUT = "Chosen on other rows"


def aim(row: Threshold) -> str:
    """What a threshold was chosen for."""
    if row.rule in ("cost", "f1"):
        return "Lowest cost" if row.rule == "cost" else "Best F1"
    if row.target is None:
        return "Trade-off"
    return f"{'Precision' if row.rule == 'precision' else 'Recall'} {100 * row.target:g}%+"


def _threshold(row: Threshold, priced: bool) -> list[Entry]:
    if row.threshold is not None:
        threshold = exact(row.threshold if row.rounded is None else row.rounded)
    else:
        threshold = "flag none" if row.rule == "cost" else "out of reach"
    numbers = [percent(share) for share in (row.flagged, row.precision, row.recall, row.f1)]
    if priced:
        numbers.append(number(row.cost))
    if row.flagged is None:
        numbers = [text.replace(UNDEFINED, "") for text in numbers]
    return [
        Entry(aim(row), tone="" if row.rule == "trade-off" else "key"),
        *entries(threshold, *numbers),
    ]


def _thresholds(title: str, rows: list[Threshold]) -> Grid:
    priced = any(row.cost is not None for row in rows)
    header = entries("Aim", "Threshold", "Flagged", "Precision", "Recall", "F1")
    return Grid(
        title,
        [*header, Entry("Cost")] if priced else header,
        [_threshold(row, priced) for row in rows],
    )


def _side_by_side(rows: list[Threshold], limits: Limits) -> Grid:
    """The thresholds that were asked for, with the models that share an aim together."""
    aims = list(dict.fromkeys(map(aim, rows)))
    asked = [row for row in rows if row.rule != "trade-off"]
    asked.sort(key=lambda row: aims.index(aim(row)))
    table = _thresholds("Thresholds", asked)
    named = zip(asked, table.rows, strict=True)
    return table._replace(
        header=[Entry("Model"), *table.header],
        rows=[[Entry(shown(row.model)), *cells] for row, cells in named],
        keys=2,
        notes=limits.cut(len(asked), len(rows), "thresholds"),
    )


def _no_saving(costs: list[Cost], cheapest: dict[str, Threshold], several: bool) -> Iterator[str]:
    """A cheapest threshold always looks like a saving, which may not survive new data."""
    expected = {model: row.held_out_cost for model, row in cheapest.items()}
    for way in ("all", "none"):
        totals = ((c.model, expected.get(c.model), getattr(c, f"flag_{way}")) for c in costs)
        dear = [model for model, ours, theirs in totals if ours and theirs <= ours < math.inf]
        if dear:
            who = some(dear) if several else "the model"
            yield f"Expect {who} to save nothing over flagging {way}."


def _total(cost: float | None, low: float | None = None, high: float | None = None) -> Entry:
    interval = "" if low is None or high is None else f"{number(low)} to {number(high)}"
    return Entry("" if cost is None else number(cost), interval)


def _costs(lookup: Lookup, models: list[str]) -> Grid:
    cheapest = {row.model: row for row in lookup.results.thresholds if row.rule == "cost"}
    costs = [cost for cost in lookup.results.costs if cost.model in models]
    rows: dict[str, list[Entry]] = {}
    for cost in costs:
        best = cheapest.get(cost.model)
        held_out = (best.held_out_cost, best.held_out_low, best.held_out_high) if best else (None,)
        column = {
            "As predicted": _total(cost.cost),
            "Cheapest threshold": _total(best.cost if best else None),
            _HELD_OUT: _total(*held_out),
            "Flagging none": _total(cost.flag_none),
            "Flagging all": _total(cost.flag_all),
            f"Always answering {shown(cost.constant_label)}": _total(cost.constant),
        }
        for title, entry in column.items():
            rows.setdefault(title, []).append(entry)
    heads = [
        Entry(shown(cost.model) if lookup.several else "Total", lookup.interval) for cost in costs
    ]
    filled = [[Entry(title), *row] for title, row in rows.items() if any(e.text for e in row)]
    notes = []
    if any(row.held_out_cost is not None for row in cheapest.values()):
        notes.append(f'"{_HELD_OUT}" is what to expect of the cheapest threshold on new data.')
    notes += _no_saving(costs, cheapest, lookup.several)
    return Grid("", [Entry("Cost of mistakes"), *heads], filled, 1, notes)


def decision_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models)
    rows = [row for row in lookup.results.thresholds if row.model in models]
    if limits.terse and lookup.several:
        return [_side_by_side(rows, limits), _costs(lookup, models)]
    own = {model: [row for row in rows if row.model == model] for model in models}
    tables = [_thresholds(lookup.of("Thresholds", model), own[model]) for model in models]
    return [*tables, _costs(lookup, models)]
