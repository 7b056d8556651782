"""What the page's threshold slider shows at each step.

Every number is worded here, so that the page's script holds no arithmetic to disagree with ours.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fourfold.render.content.blocks import PAGE
from fourfold.render.content.decision_tables import aim
from fourfold.render.lookup import RATES, Lookup, rates
from fourfold.stats.results import Curve
from fourfold.text.formats import count, exact, number, percent

_PAGE_STEPS = 3000
"""Shared between the models, to keep the page small."""


class Slider(NamedTuple):
    model: str
    readings: dict[str, str]
    """The title of each number that is shown beside the matrix."""
    steps: dict[str, list[str]]
    """The text of each field at each step, by rising threshold."""
    stops: dict[str, int]
    """The steps of the report's own thresholds. The slider starts at the first."""


def _marked(lookup: Lookup, curve: Curve) -> list[tuple[str, int]]:
    """The report's own thresholds, and the points of the curve that they fall on."""
    marks = [("As reported", lookup.models[curve.model].threshold)]
    marks += [(aim(r), r.threshold) for r in lookup.results.thresholds if r.model == curve.model]
    return [
        (title, max(1, int((curve.thresholds >= value).sum()) - 1))
        for title, value in marks
        if value is not None
    ]


def _slider(lookup: Lookup, curve: Curve, most: int) -> Slider:
    marks = _marked(lookup, curve)
    # The first point, infinity, is no threshold that anyone could use.
    last = len(curve.thresholds) - 1
    even = np.linspace(1, last, min(most, last)).round().astype(int).tolist()
    points = sorted({*even, *(point for _, point in marks)}, reverse=True)
    tp, fp, positives, negatives = curve.tp[points], curve.fp[points], curve.tp[-1], curve.fp[-1]
    cells = {"tp": tp, "fp": fp, "fn": positives - tp, "tn": negatives - fp}
    shares = {metric: values[points] for metric, values in rates(curve).items()}
    readings = RATES | {"flagged": "Flagged"}
    shares["flagged"] = (tp + fp) / (positives + negatives)
    steps = {"threshold": [exact(value) for value in curve.thresholds[points]]}
    steps |= {key: [count(size) for size in sizes.tolist()] for key, sizes in cells.items()}
    for key, values in shares.items():
        steps[key] = [percent(None if math.isnan(share) else share) for share in values.tolist()]
    if curve.cost is not None:
        readings["cost"] = "Cost"
        steps["cost"] = [number(total) for total in curve.cost[points].tolist()]
    return Slider(curve.model, readings, steps, {title: points.index(at) for title, at in marks})


def sliders(lookup: Lookup) -> list[Slider]:
    """A slider for each model with binary scores."""
    curves = {c.model: c for c in lookup.results.curves if lookup.binary}
    models = lookup.leading(PAGE.models, curves)
    return [_slider(lookup, curves[model], _PAGE_STEPS // len(models)) for model in models]
