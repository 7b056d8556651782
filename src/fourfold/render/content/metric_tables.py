"""The overall metrics."""

from __future__ import annotations

from fourfold.render.content.blocks import (
    Entry,
    Grid,
    Limits,
    Row,
    Tone,
    entries,
    estimate,
    model_head,
    name,
)
from fourfold.render.lookup import Lookup
from fourfold.wording import exact, joined, measured, some, title

_FEW = 8
"""So many metrics are no crowd, and all stay in view."""
ABREAST = 2
"""The models whose intervals fit side by side in a terminal."""


def _baseline(lookup: Lookup, metric: str, models: list[str]) -> Entry:
    texts = [measured(lookup.about[metric], value) for value in lookup.baselines(metric, models)]
    return Entry(" / ".join(texts if len(set(texts)) > 1 else texts[:1]))


def _notes(lookup: Lookup) -> list[str]:
    bounded = any(m.bound for model in lookup.models for m in lookup.measures(model).values())
    unlike = any(len(set(lookup.baselines(m, list(lookup.models)))) > 1 for m in lookup.overall)
    notes = ["± is the most that summarising so many rows can have moved a value."] * bounded
    return notes + ["Where the runs' baselines differ, they are given in the same order."] * unlike


def _thresholds(lookup: Lookup, models: list[str]) -> list[str]:
    """As text, and empty for a model whose predictions were not made from scores."""
    used = (lookup.models[model].threshold for model in models)
    return ["" if threshold is None else exact(threshold) for threshold in used]


def key_figures(lookup: Lookup, limits: Limits) -> Grid:
    """The few figures that say most: a row for each model, in rank, and one for the baseline."""
    results, models = lookup.results, lookup.leading(limits.items)
    models = lookup.ranked(models) if results.paired else models
    metrics, columns = lookup.key_metrics[: 3 if lookup.several else 4], list[list[Entry]]()
    for metric in metrics:
        interval = not columns or not lookup.several
        cells = (estimate(lookup, lookup.measures(m).get(metric), interval) for m in models)
        head = Entry(lookup.about[metric].title, lookup.interval)
        columns.append([head, *cells, _baseline(lookup, metric, models)])
    titles = [title(about) for m in metrics if "labels" in (about := lookup.about[m]).needs]
    thresholds, notes = _thresholds(lookup, models), _notes(lookup)
    if titles and len(set(thresholds)) > 1:
        columns.append(entries("Threshold", *thresholds, ""))
    elif titles and thresholds[0]:
        notes.append(f"The figures for {some(titles)} are at threshold {thresholds[0]}.")
    names = [name(model) if limits.whole else Entry(lookup.short(model)) for model in models]
    if models[0] == results.leader:
        names[0] = Entry(names[0].text, "recommended", "good")
    columns = [[Entry("Model"), *names, Entry("Baseline", tone="key")], *columns]
    header, *rows = zip(*columns, strict=True)
    if not any(entry.text for entry in rows[-1][1:]):
        rows.pop()
    return Grid("", header, rows, "model", absent=len(lookup.models) - len(models), notes=notes)


def _in_view(lookup: Lookup) -> set[str]:
    """The key metrics, those under a rule, and the first to judge each other kind of output."""
    if len(lookup.overall) <= _FEW:
        return set(lookup.overall)
    kept = {*lookup.key_metrics, *(check.metric for check in lookup.results.checks)}
    judged = {need for metric in lookup.key_metrics for need in lookup.about[metric].needs}
    for metric in lookup.overall:
        if not judged.issuperset(needs := lookup.about[metric].needs):
            kept.add(metric)
            judged.update(needs)
    return kept


def metric_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.abreast(limits.models)
    based = any(lookup.baselines(metric, models) for metric in lookup.overall)

    def row(metric: str) -> Row:
        about = lookup.about[metric]
        tone: Tone = "key" if metric == lookup.decisive[0] else ""
        return [
            Entry(about.title, tone=tone, meaning=about.meaning),
            *(estimate(lookup, lookup.measures(m).get(metric), tone=tone) for m in models),
            *[_baseline(lookup, metric, models)] * based,
        ]

    heads = [model_head(lookup, model) for model in models]
    kept = set(lookup.overall) if limits.whole else _in_view(lookup)
    notes, advised = _notes(lookup), [m for m in models if m in lookup.results.advised]
    if advised and lookup.tallied is not lookup.results:
        at = zip(_thresholds(lookup, advised), map(lookup.short, advised), strict=True)
        where = joined([threshold + f" for {whose}" * lookup.several for threshold, whose in at])
        notes.append(f"The rates are at the advised threshold, {where}.")
    if len(models) < len(lookup.models):
        notes.append(f"Details are given of {len(models)} of the {len(lookup.models):,} models.")
    table = Grid(
        "",
        [Entry("Metric"), *heads, *[Entry("Baseline")] * based],
        [row(metric) for metric in lookup.overall if metric in kept],
        "metric",
        more=[row(metric) for metric in lookup.overall if metric not in kept],
        notes=notes,
        kind="metrics",
        baseline=based,
        phrases=True,
    )
    if len(models) > ABREAST and limits.whole:
        return [key_figures(lookup, limits), table]
    if len(models) > ABREAST and limits.narrow:
        figures = key_figures(lookup, limits)
        rest = len(lookup.overall) - len(figures.header) + 1
        return [figures, table._replace(rows=(), more=(), absent=rest)]
    return [table]
