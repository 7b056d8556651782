"""What scores promise against what happened: in total, and in ten bands."""

from __future__ import annotations

from fourfold.render.content.blocks import Entry, Grid, Limits, entries, span
from fourfold.render.lookup import Lookup
from fourfold.wording import count, number, percent


def _times(ratio: float | None) -> str:
    return number(ratio) if ratio is None or ratio >= 100 else f"{ratio:.2f}"


def _totals(lookup: Lookup, models: list[str]) -> Grid:
    rows = [
        [
            Entry(lookup.short(row.model)),
            *entries(count(row.observed), number(row.expected)),
            Entry(_times(row.ratio), span(_times, row.low, row.high)),
        ]
        for row in lookup.results.calibration
        if row.model in models
    ]
    counted = "Positives" if lookup.binary or lookup.per_label else "Right answers"
    header = [*entries(counted, "Observed", "Expected"), Entry("Ratio", lookup.interval)]
    return Grid("", header, rows, "total")


def _bands(lookup: Lookup, model: str) -> Grid:
    bands = [band for band in lookup.results.bands if band.model == model]
    expects = any(band.expected is not None for band in bands)
    rows = [
        entries(
            str(band.band),
            number(band.lowest),
            count(band.rows),
            percent(band.observed),
            *[percent(band.expected)] * expects,
            _times(band.lift),
            percent(band.captured),
        )
        for band in bands
    ]
    titles = ["Band", "Lowest score", lookup.size_title, "Positive", *["Expected"] * expects]
    note = "Captured is the share of all positives that are in this band or a higher one."
    sizes = [band.rows for band in bands]
    note += " Tied scores share a band." * (bool(sizes) and max(sizes) > 1.1 * min(sizes) + 1)
    header = entries(*titles, "Lift", "Captured")
    return Grid(lookup.of("Bands of scores", model), header, rows, "band", notes=[note])


def score_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models)
    featured = () if limits.narrow else lookup.ranked(models)[:1]
    # In a terminal, totals that are materially off are among the findings anyway.
    totals = _totals(lookup, models).folded(limits.narrow and (lookup.several or not lookup.binary))
    return [totals, *(_bands(lookup, m).folded(m not in featured) for m in models)]
