"""The metrics of each slice: a table for each way of slicing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fourfold.render.content.blocks import (
    Entry,
    Grid,
    Limits,
    entries,
    estimate,
    model_head,
    name,
    share_of,
)
from fourfold.render.content.comparison_tables import change
from fourfold.render.lookup import Lookup
from fourfold.slices.weak_slices import OF_LEVEL, conditions, reason
from fourfold.stats.results import SliceSize
from fourfold.tallies.slice_key import Slice
from fourfold.wording import count, percent, printable, several, shown, title


def _metrics(lookup: Lookup, model: str, limits: Limits) -> list[str]:
    results = lookup.results
    wanted = [
        results.headline,
        *(results.slice_metrics or results.summary_metrics),
        *(lookup.overall if limits.whole else ()),
    ]
    sliced = lookup.sliced_metrics(model)
    present = [metric for metric in dict.fromkeys(wanted) if metric in sliced]
    return present[:4] if limits.narrow else present


def _why(lookup: Lookup, size: SliceSize, models: Sequence[str], limits: Limits) -> Entry:
    """The numbers that made a slice weak; in a terminal, only the surest for each model."""
    lines = []
    for model in models:
        reasons = [reason(fault) for fault in size.faults if fault.model == model]
        whose = f"{lookup.short(model, 24)}: " * (len(models) > 1)
        lines += [whose + text for text in (reasons[:1] if limits.narrow else reasons)]
    return Entry("\n".join(map(printable, lines)))


def _table(
    lookup: Lookup, sizes: Sequence[SliceSize], models: list[str], most: int, limits: Limits
) -> Grid:
    """One model on a few metrics, or several models on the headline one."""
    results, columns, searched = lookup.results, sizes[0].slice.columns, sizes[0].found
    heading = "Weak spots" if searched else f"By {' and '.join(map(shown, columns))}"
    if len(models) == 1:
        heading = lookup.of(heading, models[0])
        metrics = _metrics(lookup, models[0], limits)
        metrics = metrics[:1] if searched and not limits.whole else metrics
        figures = [(models[0], m, not at or not limits.narrow) for at, m in enumerate(metrics)]
        heads = [Entry(lookup.about[metric].title, lookup.interval) for metric in metrics]
    else:
        offered = lookup.measures(models[0], part=sizes[0].slice)
        # At an advised threshold the headline can be a rate, which then has no slices.
        lead = next(m for m in (results.headline, *offered, *lookup.about) if m in lookup.about)
        heading += f": the {title(lookup.about[lead])} of each model"
        roomy = len(models) > 2 and not (limits.narrow or searched)
        figures = [(model, lead, roomy) for model in models]
        heads = [model_head(lookup, model) for model in models]

    def numbers(key: Slice | None, weak: Sequence[str] = ()) -> Iterator[Entry]:
        for model, metric, interval in figures:
            measure = lookup.measures(model, part=key).get(metric)
            marked = model in weak and len(models) > 1
            yield estimate(lookup, measure, interval, "bad" if marked else "")

    def label(size: SliceSize) -> Entry:
        if searched:
            return Entry(conditions(size.slice))
        text = ", ".join(name(value).text for _, value in size.slice)
        return Entry(text, "weak", "bad") if set(size.weak) & set(models) else Entry(text)

    def mistakes(size: SliceSize) -> Entry:
        """The share is of the model that is most surely at fault."""
        if size.mistakes is None or (model := size.faults[0].model) not in models:
            return Entry("")
        if size.faults[0].fault in OF_LEVEL:  # which the mistakes need not show
            return Entry("")
        return Entry(percent(size.mistakes), lookup.short(model, 24) * (len(models) > 1))

    def rows_of(size: SliceSize) -> str:
        runs = dict(zip(lookup.models, size.run_rows or (), strict=False))
        return " / ".join(count(runs[model]) for model in models) if runs else count(size.rows)

    # Gaps spoil a trend, so it gets more room.
    most *= 1 + (columns in results.trends)
    kept = sizes if searched else lookup.notable(sizes, models, most)
    # Each column ends with all rows, to compare with.
    head = "Where" if searched else ", ".join(map(shown, columns))
    crowded = limits.narrow and len(figures) > 3
    totals = (count(results.rows_of(m)) for m in (models if sizes[0].run_rows else models[:1]))
    table = [
        [Entry(head), *map(label, kept), Entry("All rows", tone="key")],
        entries(several(results.unit).capitalize(), *map(rows_of, kept), " / ".join(totals)),
    ]
    if searched:
        shares = list(map(mistakes, kept))
        table += [[Entry("Of all mistakes"), *shares, Entry("")]] * any(e.text for e in shares)
    elif sizes[0].positives is not None and not (sizes[0].run_rows or models[1:] or crowded):
        every = sum(size.positives or 0 for size in sizes)
        table.append(entries("Positives", *(count(s.positives or 0) for s in kept), count(every)))
    table += map(
        list, zip(heads, *(numbers(s.slice, s.weak) for s in kept), numbers(None), strict=True)
    )
    notes: list[str] = []
    if len(models) == len(lookup.models) == 2 and not searched:
        keys = [*(size.slice for size in kept), None]
        gaps = [results.difference(models[1], lead, key) for key in keys]
        *clear, overall = (gap and gap.verdict != "unclear" for gap in gaps)
        if any(clear) and not overall:
            notes = ["Among several slices, an interval can miss 0 by luck."]
        table.append([Entry("Difference", lookup.interval), *(change(lookup, g) for g in gaps)])
    whys = [_why(lookup, size, models, limits) for size in kept]
    words = [len(table)] if any(why.text for why in whys) else []
    table += [[Entry("Why weak"), *whys, Entry("")]] * len(words)
    header, *rows = zip(*table, strict=True)
    absent, phrases = len(sizes) - len(kept), searched or len(columns) > 1
    grid = Grid(heading, header, rows, "slice", absent=absent, notes=notes, kind="list")
    return grid._replace(phrases=phrases, words=words)


def slice_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.abreast(limits.models)
    most = share_of(limits.slices, len(lookup.slicings) * len(models), least=12)
    together = len(models) > 1 and not limits.whole
    tables = []
    for sizes in lookup.slicings:
        if together:
            tables.append(_table(lookup, sizes, models, most, limits))
        for model in models:
            if relevant := [size for size in sizes if model in size.weak or not size.found]:
                tables.append(_table(lookup, relevant, [model], most, limits).folded(together))
    return tables
