"""The metrics of each slice: a table for each way of slicing."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.render.content.blocks import (
    Entry,
    Grid,
    Limits,
    Row,
    estimate,
    model_head,
    name,
    share_of,
)
from fourfold.render.content.metric_tables import ABREAST
from fourfold.render.lookup import Lookup
from fourfold.stats.results import SliceSize
from fourfold.tallies.slice_key import Slice
from fourfold.text.formats import count, shown, title


def _metrics(lookup: Lookup, model: str, limits: Limits) -> list[str]:
    others = lookup.overall if limits.whole else lookup.telling(model)
    wanted = dict.fromkeys([lookup.results.headline, *others])
    present = [metric for metric in wanted if metric in lookup.measures(model)]
    return present[:3] if limits.narrow else present


def _table(
    lookup: Lookup, sizes: Sequence[SliceSize], models: list[str], most: int, limits: Limits
) -> Grid:
    """One model on a few metrics, or several models on the headline one."""
    results, columns = lookup.results, sizes[0].slice.columns
    heading = f"By {' and '.join(map(shown, columns))}"
    if len(models) == 1:
        heading = lookup.of(heading, models[0])
        metrics = _metrics(lookup, models[0], limits)
        figures = [(models[0], m, not at or not limits.narrow) for at, m in enumerate(metrics)]
        heads = [Entry(lookup.about[metric].title, lookup.interval) for metric in metrics]
    else:
        heading += f": the {title(lookup.about[results.headline])} of each model"
        roomy = len(models) <= ABREAST or not limits.narrow
        figures = [(model, results.headline, roomy) for model in models]
        heads = [model_head(lookup, model) for model in models]

    def numbers(key: Slice | None, weak: Sequence[str] = ()) -> list[Entry]:
        found = []
        for model, metric, interval in figures:
            measure = lookup.measures(model, part=key).get(metric)
            marked = model in weak and len(models) > 1
            found.append(estimate(lookup, measure, interval, "bad" if marked else ""))
        return found

    def row(size: SliceSize) -> Row:
        label = ", ".join(name(value).text for _, value in size.slice)
        return [
            Entry(label, "weak", "bad") if set(size.weak) & set(models) else Entry(label),
            *(Entry(count(rows)) for rows in (size.rows, size.positives) if rows is not None),
            *numbers(size.slice, size.weak),
        ]

    header = [Entry(", ".join(map(shown, columns))), Entry("Rows")]
    overall = [Entry("All rows", tone="key"), Entry(count(results.rows))]
    if sizes[0].positives is not None:
        header.append(Entry("Pos." if limits.narrow else "Positives"))
        overall.append(Entry(count(sum(size.positives or 0 for size in sizes))))
    kept = lookup.notable(sizes, models, most)
    rows = [*map(row, kept), overall + numbers(None)]
    return Grid(heading, header + heads, rows, "slice", absent=len(sizes) - len(kept), kind="list")


def slice_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models)
    most = share_of(limits.slices, len(lookup.slicings) * len(models), least=12)
    tables = []
    for sizes in lookup.slicings:
        if len(models) > 1 and not limits.whole:
            tables.append(_table(lookup, sizes, models, most, limits))
        for model in models:
            secondary = len(models) > 1 and not limits.whole
            tables.append(_table(lookup, sizes, [model], most, limits).folded(secondary))
    return tables
