"""What the page's threshold slider shows at each step.

Every number is worded here, so that the page's script holds no arithmetic to disagree with ours.
"""

from __future__ import annotations

import math
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from fourfold.render.content.blocks import PAGE
from fourfold.render.content.decision_tables import aim, written
from fourfold.render.lookup import RATES, Lookup, rates
from fourfold.stats.results import Curve
from fourfold.wording import count, exact, number, percent

_PAGE_STEPS = 2800
"""Shared between the models, to keep the page small."""


class Stop(NamedTuple):
    """One of the report's own thresholds."""

    title: str
    threshold: str


class Slider(NamedTuple):
    model: str
    readings: dict[str, str]
    """The title of each number that is shown beside the matrix."""
    steps: dict[str, list[str]]
    """The text of each field at each step, by rising threshold. Any threshold that is more than
    a step's `above` and no more than its `upto` flags the same rows."""
    stops: list[Stop]
    start: str


def _stops(lookup: Lookup, curve: Curve) -> list[Stop]:
    """The one that the report's figures are at comes first."""
    points = (row for row in lookup.results.thresholds if row.model == curve.model)
    stops = [Stop(aim(row), written(row)) for row in points if row.threshold is not None]
    if (used := lookup.models[curve.model].threshold) is None:
        return stops
    if curve.model in lookup.results.advised:
        return sorted(stops, key=lambda stop: stop.threshold != exact(used))
    return [Stop("As reported", exact(used)), *stops]


def _shortest(above: str, upto: str) -> str:
    """The number with the fewest digits in a range."""
    if not math.isfinite(float(upto)):
        return exact(math.floor(float(above)) + max(1, abs(math.floor(float(above))) // 8))
    for digits in range(1, 17):
        short = float(Context(digits, ROUND_FLOOR).create_decimal(upto))
        if short > float(above):
            return exact(short)
    return upto


def _slider(lookup: Lookup, curve: Curve, most: int) -> Slider:
    assert curve.below is not None
    # Thresholds that flag the same rows are one step, so that every step changes something.
    _, firsts = np.unique(curve.below, return_index=True)
    # As text, a narrow float is the number that a reader would type for it.
    above = [str(score) for score in curve.below[firsts]]
    upto = [str(score) for score in curve.thresholds[firsts].astype(curve.below.dtype)]
    stops = _stops(lookup, curve)
    ends = np.array(above, float)
    marked = [int(ends.searchsorted(float(stop.threshold))) - 1 for stop in stops]
    labels = list(map(_shortest, above, upto))
    for at, stop in reversed(list(zip(marked, stops, strict=True))):
        labels[at] = stop.threshold
    # Where steps have to go, the round thresholds that readers type stay.
    rounder = sorted(range(len(labels)), key=lambda at: len(labels[at]))
    even = np.linspace(0, len(labels) - 1, most // 2).round().astype(int).tolist()
    kept = sorted({*(rounder if len(labels) <= most else rounder[: most // 2]), *even, *marked})
    points = firsts[kept]
    tp, fp, positives, negatives = curve.tp[points], curve.fp[points], curve.tp[-1], curve.fp[-1]
    cells = {"tp": tp, "fp": fp, "fn": positives - tp, "tn": negatives - fp}
    shares = {metric: values[points] for metric, values in rates(curve).items()}
    shares["flagged"] = (tp + fp) / (positives + negatives)
    readings = RATES | {"flagged": "Flagged"}
    texts = {"threshold": labels, "above": above, "upto": upto}
    steps = {key: [column[at] for at in kept] for key, column in texts.items()}
    steps |= {key: [count(size) for size in sizes.tolist()] for key, sizes in cells.items()}
    for key, values in shares.items():
        steps[key] = [percent(None if math.isnan(share) else share) for share in values.tolist()]
    if curve.cost is not None:
        readings["cost"] = "Cost on these rows"
        steps["cost"] = [number(total) for total in curve.cost[points].tolist()]
    # At either end of the slider, a key press would do nothing.
    inner = (stop for at, stop in zip(marked, stops, strict=True) if 0 < at < len(labels) - 1)
    start = next((stop.threshold for stop in inner), labels[kept[len(kept) // 2]])
    return Slider(curve.model, readings, steps, stops, start)


def sliders(lookup: Lookup) -> list[Slider]:
    """A slider for each model with binary scores, the best model's first."""
    curves = {curve.model: curve for curve in lookup.results.curves if lookup.binary}
    models = lookup.ranked(lookup.leading(PAGE.models, curves))
    return [_slider(lookup, curves[model], _PAGE_STEPS // len(models)) for model in models]
