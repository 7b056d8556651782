"""The metrics of each slice, weak slices first."""

from __future__ import annotations

from fourfold.render.content.blocks import Entry, Grid, Limits, entries, estimate, share_of
from fourfold.render.lookup import Lookup
from fourfold.stats.results import SliceSize
from fourfold.tallies.slice_key import Slice
from fourfold.text.formats import count, shown, slice_name


def _metrics(lookup: Lookup, model: str, limits: Limits) -> list[str]:
    results = lookup.results
    present = lookup.measures(model, part=results.slices[0].slice)
    others = lookup.about if limits.every_slice_metric else lookup.telling(model)
    wanted = [metric for metric in dict.fromkeys([results.headline, *others]) if metric in present]
    return wanted[:3] if limits.terse else wanted


def _table(lookup: Lookup, model: str, most: int, limits: Limits) -> Grid:
    results = lookup.results
    metrics = _metrics(lookup, model, limits)
    with_interval = metrics[:1] if limits.terse else metrics
    sizes = lookup.slices([model], most)
    columns = list(dict.fromkeys(size.slice.columns for size in results.slices))
    binary = sizes[0].positives is not None

    def numbers(part: Slice | None) -> list[Entry]:
        found = lookup.measures(model, part=part)
        return [estimate(lookup, found.get(metric), metric in with_interval) for metric in metrics]

    def row(size: SliceSize) -> list[Entry]:
        label = ", ".join(shown(value) for _, value in size.slice)
        label = label if len(columns) == 1 else slice_name(size.slice)
        return [
            Entry(label, "weak", "bad") if model in size.weak else Entry(label),
            *(Entry(count(rows)) for rows in (size.rows, size.positives) if rows is not None),
            *numbers(size.slice),
        ]

    overall = [Entry("All rows", tone="key"), Entry(count(results.rows))]
    header = entries(", ".join(map(shown, columns[0])) if len(columns) == 1 else "Slice", "Rows")
    if binary:
        positives = sum(s.positives or 0 for s in results.slices if s.slice.columns == columns[0])
        overall.append(Entry(count(positives)))
        header.append(Entry("Pos." if limits.terse else "Positives"))
    header += [Entry(lookup.about[metric].title, lookup.interval) for metric in metrics]
    notes = limits.cut(len(sizes), len(results.slices), "slices (weak, then largest)")
    rows = [*map(row, sizes), overall + numbers(None)]
    return Grid(lookup.of("Slices", model), header, rows, 1, notes)


def slice_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    if not lookup.results.slices:
        return []
    models = lookup.leading(limits.models)
    most = share_of(limits.slices, len(models), least=12)
    return [_table(lookup, model, most, limits) for model in models]
