"""The overall metrics, and how the models differ on them."""

from __future__ import annotations

from functools import partial

from fourfold.formulas.declaration import Description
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
    span,
)
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Difference
from fourfold.text.formats import exact, measured, some, title

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "unclear": ""}
_FEW = 8
"""So many metrics are no crowd, and all stay in view."""
ABREAST = 2
"""The models whose intervals fit side by side in a terminal."""


def _baseline(lookup: Lookup, metric: str) -> Entry:
    value = lookup.baseline(metric)
    return Entry("" if value is None else measured(lookup.about[metric], value))


def _bounds(lookup: Lookup) -> list[str]:
    bounded = any(m.bound for model in lookup.models for m in lookup.measures(model).values())
    return ["± is the most that summarising so many rows can have moved a value."] * bounded


def _at_threshold(lookup: Lookup, metrics: list[str]) -> list[str]:
    """The conclusion may advise another threshold than the one behind these figures."""
    used = {model.threshold for model in lookup.models.values()}
    titles = [title(about) for m in metrics if "labels" in (about := lookup.about[m]).needs]
    if not titles or used == {None}:
        return []
    [first, *others] = used
    at = "each model's own threshold" if others or first is None else f"threshold {exact(first)}"
    return [f"The figures for {some(titles)} are at {at}."]


def key_figures(lookup: Lookup, limits: Limits) -> Grid:
    """The few figures that say most: a row for each model, in rank, and one for the baseline."""
    models = lookup.ranked(lookup.leading(limits.models))
    columns = list[list[Entry]]()
    metrics = lookup.key_metrics[: 3 if lookup.several else 4]
    for metric in metrics:
        interval = not columns or not lookup.several
        own = (estimate(lookup, lookup.measures(m).get(metric), interval) for m in models)
        head = Entry(lookup.about[metric].title, lookup.interval)
        columns.append([head, *own, _baseline(lookup, metric)])
    names = [name(model) if limits.whole else Entry(lookup.short(model)) for model in models]
    if models[0] == lookup.results.leader:
        names[0] = Entry(names[0].text, "recommended", "good")
    columns = [[Entry("Model"), *names, Entry("Baseline", tone="key")], *columns]
    header, *rows = zip(*columns, strict=True)
    if not any(entry.text for entry in rows[-1][1:]):
        rows.pop()
    absent = len(lookup.models) - len(models)
    notes = [*_bounds(lookup), *_at_threshold(lookup, metrics)]
    return Grid("", header, rows, "model", absent=absent, notes=notes)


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
    models = lookup.leading(limits.models)

    def row(metric: str) -> Row:
        about = lookup.about[metric]
        tone: Tone = "key" if metric == lookup.results.headline else ""
        return [
            Entry(about.title, tone=tone, meaning=about.meaning),
            *(estimate(lookup, lookup.measures(m).get(metric), tone=tone) for m in models),
            _baseline(lookup, metric),
        ]

    heads = [model_head(lookup, model) for model in models]
    kept = set(lookup.overall) if limits.whole else _in_view(lookup)
    table = Grid(
        "",
        [Entry("Metric"), *heads, Entry("Baseline")],
        [row(metric) for metric in lookup.overall if metric in kept],
        "metric",
        more=[row(metric) for metric in lookup.overall if metric not in kept],
        notes=_bounds(lookup),
        kind="metrics",
    )
    if len(models) > ABREAST and limits.whole:
        return [key_figures(lookup, limits), table]
    if len(models) > ABREAST and limits.narrow:
        figures = key_figures(lookup, limits)
        rest = len(lookup.overall) - len(figures.header) + 1
        return [figures, table._replace(rows=(), more=(), absent=rest)]
    return [table]


def _signed(metric: Description, unit: str, value: float | None) -> str:
    return ("+" if value and value > 0 else "") + measured(metric, value).replace("%", unit)


def _difference(lookup: Lookup, row: Difference) -> Row:
    metric, chance = lookup.about[row.metric], ""
    if row.p_value is not None:
        chance = "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
    interval = span(partial(_signed, metric, ""), row.low, row.high)
    return [
        *([Entry(lookup.short(row.model))] if len(lookup.models) > 2 else []),
        Entry(metric.title),
        Entry(_signed(metric, " pt", row.value), interval),
        Entry(chance),
        Entry(row.verdict, tone=_TONES[row.verdict]),
    ]


def comparison_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    """A row per model on the headline metric, the clear differences that it hides, and the rest."""
    differences, headline = lookup.results.differences, lookup.results.headline
    if not differences:
        return []
    order = list(lookup.about)
    verdicts = {row.model: row.verdict for row in differences if row.metric == headline}
    pair = len(lookup.models) == 2

    def tells(row: Difference) -> bool:
        # Of a pair, readers look for the key metrics even where they only echo the headline one.
        news = row.verdict != verdicts.get(row.model) or (pair and row.metric in lookup.key_metrics)
        return row.metric in lookup.decisive or (row.verdict != "unclear" and news)

    def place(row: Difference) -> tuple[bool, bool, bool, int]:
        unclear = row.verdict == "unclear" and not tells(row)
        return row.metric not in lookup.decisive, not tells(row), unclear, order.index(row.metric)

    kept = sorted(differences, key=place)[: limits.differences]
    chance = 1 - lookup.results.confidence
    doubt = any(
        row.verdict == "unclear" and row.p_value is not None and row.p_value < chance
        for row in kept
        if tells(row) or not limits.narrow
    )
    who = lookup.short(differences[0].model) if pair else "Each model"
    header = [Entry("Metric"), Entry("Difference", lookup.interval), *entries("p-value", "Verdict")]
    return [
        Grid(
            f"{who} against {lookup.short(differences[0].against)}",
            header if pair else [Entry("Model"), *header],
            [_difference(lookup, row) for row in kept if tells(row)],
            "difference",
            keys=1 if pair else 2,
            more=[_difference(lookup, row) for row in kept if not tells(row)],
            absent=len(differences) - len(kept),
            notes=["A small p-value is no verdict unless the interval agrees with it."] * doubt,
            kind="list",
        )
    ]
