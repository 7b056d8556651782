"""A report at the thresholds that its conclusion advises, in place of those that it rejects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fourfold.formulas.catalogue import METRICS
from fourfold.render.lookup import Lookup
from fourfold.stats.costs import COST
from fourfold.stats.results import Cell, Measure, Mistake, Results, Threshold
from fourfold.wording import flagged_at

_RATES = ("recall", "precision", "flagged", "specificity", "f1")
"""The metrics that a `Threshold` holds."""


def _cells(results: Results, point: Threshold) -> Iterator[Cell]:
    curve = next(curve for curve in results.curves if curve.model == point.model)
    at, (negative, positive) = (curve.thresholds >= point.threshold).sum() - 1, results.labels
    for truth, flagged in (negative, curve.fp), (positive, curve.tp):
        yield Cell(point.model, truth, negative, float(flagged[-1] - flagged[at]))
        yield Cell(point.model, truth, positive, float(flagged[at]))


def _mistakes(results: Results, rejected: set[str]) -> Iterator[Mistake]:
    """The most extreme scores are the worst at any threshold at which they are wrong."""
    for row in results.mistakes:
        if row.model not in rejected or row.before is not None or row.score is None:
            yield row
        elif (point := results.advised.get(row.model)) is None:
            yield row._replace(pred=None)
        elif (pred := results.labels[row.score >= (point.rounded or 0)]) != row.truth:
            yield row._replace(pred=pred)


def as_advised(results: Results) -> Lookup:
    """Where predictions are rejected, with only the figures that hold at the advised thresholds.

    Those have no intervals, since the thresholds were chosen on the same rows.
    """
    advised, priced = results.advised, results.deciding == COST.name
    unasked = (m.name for m in results.models if m.name not in results.given and m.threshold)
    if results.positive is None or not (rejected := {*advised, *(unasked if priced else ())}):
        return Lookup(results)
    about = {name: metric for name, metric in results.about.items() if "labels" not in metric.needs}
    measures = {
        (row.model, row.metric): row
        for row in results.measures
        if row.label is None
        if row.metric in about or (row.model not in rejected and row.metric in _RATES)
    }
    compared = set(about)
    for model, point in advised.items():
        for name in _RATES:
            value = getattr(point, name)
            measures[model, name] = Measure(model, name, None, None, value, None, None, None)
        if priced and model in results.given:
            cost, low, high = point.held_out_cost, point.held_out_low, point.held_out_high
            key, compared = (model, COST.name), compared - {COST.name}
            measures[key] = measures[key]._replace(value=cost, low=low, high=high)
            about[COST.name] = replace(about[COST.name], title="Cost expected on new rows")
    thresholds = dict.fromkeys(rejected) | {m: point.rounded for m, point in advised.items()}
    outdated = {flagged_at(m.threshold) for m in results.models if m.name in rejected}
    rates = {name: METRICS[name].description for name in _RATES}
    view = replace(
        results,
        summary_metrics=_RATES[:3],
        about={name: about[name] for name in [COST.name] * priced} | about | rates,
        slice_metrics=("average_precision", "log_loss"),
        footer="",
        setup=[line for line in results.setup if line not in outdated],
        models=[m._replace(threshold=thresholds.get(m.name, m.threshold)) for m in results.models],
        measures=list(measures.values()),
        slice_measures=[row for row in results.slice_measures if row.metric in about],
        differences=[gap for gap in results.differences if gap.metric in compared],
        against_best=[gap for gap in results.against_best if gap.metric in compared],
        confusion=[cell for cell in results.confusion if cell.model not in rejected]
        + [cell for point in advised.values() for cell in _cells(results, point)],
        mistakes=list(_mistakes(results, rejected)),
        highlights=[h for h in results.highlights if not (priced and h.metric == "accuracy")],
    )
    return Lookup(view, results)
