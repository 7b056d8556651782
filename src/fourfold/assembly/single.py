"""From a state to the results of its report."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fourfold.assembly.mistakes import listed_mistakes
from fourfold.errors import InputError, listed, option
from fourfold.findings import ModelFinding, by_cause
from fourfold.slices.examination import examine, trends
from fourfold.slices.tables import SliceTable
from fourfold.slices.weak_slices import NOT_EXPLORED, Exploration
from fourfold.stats.comparisons import (
    Comparison,
    badness,
    beats_baseline,
    comparable,
    lead,
    paired,
    simultaneous,
    standing,
)
from fourfold.stats.costs import COST
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.results import (
    Difference,
    Flips,
    Highlight,
    Measure,
    Model,
    Records,
    Remark,
    Results,
)
from fourfold.stats.row_set import RowSet
from fourfold.stats.setting import Setting, cluster_count
from fourfold.stats.variance import FEWEST_STRETCHES
from fourfold.tallies.setup import FIRST_AXIS, Layout, turned_off
from fourfold.tallies.state import State
from fourfold.tasks import TASKS
from fourfold.tasks.task import Task, find_metric
from fourfold.verdicts.opening import deciding, opened
from fourfold.wording import joined, plural, shown, some, title

_TOTALS = {"count", "cost", "held_out_cost", "held_out_low", "held_out_high", "flag_none"}
_TOTALS |= {"flag_all", "constant", "tp", "fp", "weight_sum", "positives", "negatives"}
_ESTIMATE = ("value", "low", "high", "baseline")
R = TypeVar("R", bound=NamedTuple)

_NEEDS = {
    "labels": "predicted labels",
    "one label": "one class per row",
    "positive": "two classes",
    "order": "ordered classes",
    "ranking": "scores that order the rows",
    "probabilities": "probabilities or logits",
    "class scores": "a score for each of many classes",
    "quantities": "predicted quantities",
    "history": "the history of its series",
    "quantiles": "quantiles",
    "grades": "grades",
    "pass or fail": "grades",
    "samples": "unweighted passes and fails, with each question's id as the cluster",
    "queries": "items ranked for each query",
    "entities": "the tags of tokens",
}


class Assessed(NamedTuple):
    """A report that lacks only its conclusion."""

    task: Task[Any]
    models: Sequence[ModelEvaluation]
    results: Results
    findings: Sequence[ModelFinding]
    tables: Sequence[SliceTable] = ()


def _headline(guards: Sequence[str], models: Sequence[ModelEvaluation]) -> str:
    """The first that every model has, or else that some model has."""
    chosen = models[0].setting.options.metrics
    names = [*(() if chosen else guards), *models[0].setting.metrics]
    for enough in (all, any):
        for name in names if chosen or enough is any else guards:
            if enough(name in model.estimates for model in models):
                return name
    raise InputError(
        f"This state lacks the sums or the code for {listed(chosen or ())}. Pass your own metrics "
        "to Evaluator.load as metrics=, or tally its rows anew."
    )


def _left_out(task: Task[Any], models: Sequence[ModelEvaluation]) -> Iterator[str]:
    """Metrics that a saved state has no sums or no code for. Refuse any that could never apply."""
    setting = models[0].setting
    applicable = {metric.name for model in models for metric in model.applicable}
    for name in setting.options.metrics or ():
        if name not in applicable and (metric := find_metric(name, setting.options)):
            needs = " and ".join(_NEEDS[need] for need in metric.needs)
            raise InputError(
                f"{option('metrics')} lists {name}, which needs {needs}, and this {task.name} "
                "report has no model that gives that. Leave it out, or pass what it needs."
            )
    names = dict.fromkeys(task.names(setting.options, setting.layout))
    if lost := [name for name in names if not find_metric(name, setting.options)]:
        yield (
            f"Left out, as a saved state holds no code: {some(lost, 20)}. Pass your own metrics "
            "to Evaluator.load as metrics=."
        )
    estimated = {name for model in models for name in model.estimators}
    if lost := [name for name in setting.metrics if name in applicable - estimated]:
        yield f"Left out, as some rows were tallied without what they need: {some(lost, 20)}."


def _columns(layout: Layout) -> str:
    parts: dict[str, list[str | None]] = {
        "truth": [layout.truth or None],
        "predictions" if layout.truth else "grades": [m.pred or None for m in layout.models],
        "scores": [m.score for m in layout.models if not m.logits],
        "logits": [m.score for m in layout.models if m.logits],
        "weights": [layout.weight],
        "counts": [layout.count],
        "series": [layout.series],
        "clusters": [layout.cluster] * (layout.cluster != layout.series),
    }
    named = {
        part: some([n for n in dict.fromkeys(names) if n is not None])
        for part, names in parts.items()
    }
    return ", ".join(f"{part} in {names}" for part, names in named.items() if names)


def _stretches(setting: Setting) -> Iterator[str]:
    layout = setting.layout
    name = shown(layout.cutoff or ("cutoff" if layout.season else layout.time))
    for way in (way for way in setting.design if way.by_time):
        off = f"; {turned_off('time')} turns that off" * layout.time_guessed
        if way.size < 2:
            yield f"All rows have the same {name}, so there are no intervals."
        else:
            few = ", which can tell little" * (way.size < FEWEST_STRETCHES)
            yield (
                f"Errors may persist in time, so intervals rest on {way.size} stretches of "
                f"{name}{few}{off}."
            )


def _setup(task: Task[Any], setting: Setting, state: State) -> Iterator[str]:
    """What was read and assumed."""
    rows = plural(state.whole.rows + state.weightless, task.unit)
    layout = setting.layout
    if layout.cluster_guessed and all(way.by_time for way in setting.design):
        layout = replace(layout, cluster=None)  # a stream's ids that never came again
    yield f"{task.title(setting)}, {rows}: {_columns(layout)}."
    yield from task.assumptions(setting, state)
    yield from _stretches(setting)
    yield from layout.notes
    if layout.cluster_guessed and layout.cluster not in (None, FIRST_AXIS, layout.series):
        off = f"{turned_off('cluster')} turns that off"
        yield f"Rows with the same {shown(layout.cluster)} are one cluster; {off}."
    if state.dropped:
        yield f"Left out for a missing value: {plural(state.dropped, 'more row')}."
    if state.ignored and state.options.ignore:
        labels = " or ".join(map(shown, state.options.ignore))
        yield f"Left out for a truth of {labels}: {plural(state.ignored, 'more row')}."
    kept = {slicing: summary.ranks for slicing, summary in state.summaries.items() if summary.ranks}
    if any(scores.digests for scores in kept.values()):
        yield (
            "Scores passed the memory budget, so ranking metrics and medians carry an error "
            "bound, and threshold figures are as close."
        )
    if lost := [slicing for slicing, scores in kept.items() for _ in scores.abandoned]:
        where = f" of {plural(len(lost), 'slice')}" * all(lost)
        yield (
            f"The memory budget had no room for the scores{where}, so their ranking metrics and "
            f"medians are undefined. Raise {option('memory')} to get them."
        )


def _in_weights(row: R, names: Collection[str], unit: float) -> R:
    totals = {name: getattr(row, name) for name in names if name in row._fields}
    return row._replace(**{name: v * unit for name, v in totals.items() if v is not None})


def _in_given_weights(results: Results, unit: float) -> Results:
    """Undo the scaling of extreme weights in every total."""
    lists = ("confusion", "thresholds", "costs", "curves", "reliability", "histograms")
    totals = dict.fromkeys(lists, _TOTALS)
    totals |= {"bands": {"rows"}, "calibration": {"observed", "expected"}}
    changes: dict[str, Any] = {
        key: [_in_weights(row, names, unit) for row in getattr(results, key)]
        for key, names in totals.items()
    }
    for key in "measures", "differences":
        rows = getattr(results, key)
        changes[key] = [
            _in_weights(r, _ESTIMATE, unit) if r.metric == COST.name else r for r in rows
        ]
    for row in changes["costs"]:
        if math.inf in row[1:5]:
            raise InputError(
                f"With these weights the total cost is too large for a float. Scale down "
                f"{option('weight')} or {option('cost')}."
            )
    return replace(results, **changes)


def evaluated(state: State) -> tuple[Task[Any], list[ModelEvaluation]]:
    """The task that all rows show it to be, and each model on those rows."""
    task, setting = TASKS[state.options.task].settle(state)
    rows = RowSet(setting, state.whole, is_whole=True)
    return task, [task.evaluation(rows, model) for model in range(len(setting.layout.models))]


def slice_records(
    tables: Sequence[SliceTable], first: str, left_out: Collection[str]
) -> tuple[Records[Measure], Records[Difference]]:
    """The measures of slices, and their differences but for some metrics."""
    compared = (
        table._replace(
            differences={
                m: {n: t for n, t in tables.items() if n not in left_out}
                for m, tables in table.differences.items()
            }
        )
        for table in tables
    )
    differences = (
        partial(table.comparisons, first) for table in compared if any(table.differences.values())
    )
    return Records(*(table.measures for table in tables)), Records(*differences)


def assess(state: State, explored: Exploration = NOT_EXPLORED) -> Assessed:
    task, models = evaluated(state)
    setting, layout = models[0].setting, state.columns
    first, left_out = models[0], list(_left_out(task, models))
    for_slices = task.only_for_slices(state.options, layout)
    differences = [
        paired(later, first, name).record(later.name, first.name, name)
        for later in models[1:]
        for name in comparable(later.estimates, first.estimates)
        if name not in for_slices
    ]
    for model in models:
        model.beaten = {name for name in model.estimates if beats_baseline(model, name)}
        # A first model that scores the baseline, or clearly more, gives a paired test against it.
        better = [g.metric for g in differences if g.model == model.name and g.verdict == "better"]
        for name in better:
            if name in first.beaten or lead(setting.metrics[name], first.measures[name]) == 0:
                model.beaten = {*model.beaten, name}
    slices = examine(task, state, models, explored.spots)
    findings: list[ModelFinding] = [(None, f) for look in task.data_findings for f in look(models)]
    for model in models:
        findings += [(model.name, f) for look in task.findings for f in look(model)]
        findings += [(model.name, f) for f in slices.findings.get(model.name, ())]
    guards = state.options.metrics or task.guarded(first)
    headline = _headline(guards, models)
    standings = (standing(model, task.proofs(model, headline)) for model in models)
    stretches = min((way.size for way in setting.design if way.by_time), default=None)
    ids = next((cluster_count(state) for way in setting.design if not way.by_time), None)
    clusters = min(filter(None, (ids, stretches)), default=None)
    slice_measures, slice_differences = slice_records(slices.tables, first.name, for_slices)
    results = Results(
        task=task.name,
        rows=state.whole.rows + state.weightless,
        dropped=state.dropped,
        truth=layout.truth,
        models=[
            Model(model.name, model.pred, model.score, output.threshold)
            for model, output in zip(layout.models, setting.outputs, strict=True)
        ],
        labels=list(setting.classes),
        positive=setting.positive,
        positive_guessed=setting.reason == "rarer",
        confidence=state.options.confidence,
        weighted=layout.weight is not None,
        unit=task.unit,
        cluster_unit=task.cluster_unit if clusters == ids else "period",
        baseline=task.baseline,
        setup=[*dict.fromkeys(_setup(task, setting, state)), *left_out, *explored.notes],
        headline=headline,
        guarded=[*guards, COST.name],
        standings={s.measure.model: s for s in standings if s},
        blanks=state.blanks,
        about={
            name: metric.description
            for name, metric in setting.metrics.items()
            if any(name in model.estimates for model in models)
        },
        summary_metrics=[*task.extras(layout), *task.summary_metrics],
        mistakes=list(listed_mistakes(state.worst, setting)),
        worst_series=state.worst.series if state.worst else (),
        measures=[row for model in models for row in model.measures.values()],
        slice_measures=slice_measures,
        differences=differences,
        slice_differences=slice_differences,
        flips={s.name: Flips(*map(int, flips)) for s in models[1:] if (flips := s.flips(first))},
        clusters=clusters,
        slices=[size for table in slices.tables for size in table.sizes],
        trends=trends(state),
        slice_metrics=[name for name in task.slice_metrics if name in setting.metrics],
        above_baseline={(model.name, name) for model in models for name in model.beaten},
    )
    results = task.completed(results, models)
    if layout.weight_unit != 1:
        results = _in_given_weights(results, layout.weight_unit)
    usual = not state.options.metrics and COST.name not in results.about
    advice = (usual and task.advice(first)) or _advice(results)
    return Assessed(task, models, replace(results, advice=advice), findings, slices.tables)


def _advice(results: Results) -> str:
    """What to quote where the caller chose the metrics or gave costs, or a task does not say."""
    name = COST.name if COST.name in results.about else results.headline
    if not (row := results.find(results.models[0].name, name)):
        return "Quote a metric that every model has."
    parts = {"its interval": row.low, "its baseline": row.baseline}
    beside = joined([part for part, number in parts.items() if number is not None])
    return f"Quote {title(results.about[name])} with {beside or 'the number of rows'}."


def _against_best(results: Results, models: Sequence[ModelEvaluation]) -> Iterator[Difference]:
    name, first, about = results.deciding, models[0], results.about[results.deciding]
    if not (results.paired and any(gap.metric == name for gap in results.differences)):
        return
    values = {m.name: row.value for m in models if (row := results.find(m.name, name))}
    valued = [model for model in models if values.get(model.name) is not None]
    ranked = sorted(valued, key=lambda model: badness(about, values[model.name]))
    unit = first.setting.layout.weight_unit if name == COST.name else 1
    for model in ranked[1:]:
        if (best := ranked[0]) is first:
            gap = results.difference(model.name, name)
        elif model is first:
            gap = (gap := results.difference(best.name, name)) and gap.reversed()
        else:
            gap = paired(model, best, name, first).record(model.name, best.name, name)
            gap = _in_weights(gap, _ESTIMATE, unit)
        if gap:
            yield simultaneous(gap, len(ranked) - 1, first.setting.level)


def _may_have_changed(results: Results, tables: Sequence[SliceTable]) -> bool:
    """Whether any slice could be one that the opening names. Most reports then make no records."""
    by_metric = (columns for table in tables for columns in table.differences.values())
    for gaps in (Comparison(*c[n]) for c in by_metric for n in results.guarded if n in c):
        clear = gaps.p_value * np.isfinite(gaps.p_value).sum() <= 1 - results.confidence
        if np.any(clear & (gaps.sign < 0 if results.paired else True)):
            return True
    return False


def concluded(assessed: Assessed) -> Results:
    """With the opening, and the findings in words."""
    task, models, results, findings, tables = assessed
    options, given = models[0].setting.options, {model.name for model in models if model.decides}
    asked = [*(options.metrics or ()), *options.required]
    results = replace(results, deciding=deciding(results), given=given, asked=asked)
    sliced = results.slice_differences
    results = replace(
        results,
        against_best=list(_against_best(results, models)),
        slice_differences=sliced if _may_have_changed(results, tables) else (),
    )
    said = results.advice == _advice(results) or any(finding.advises for _, finding in findings)
    causes = by_cause(findings)
    misreading = next(filter(None, (group[0][1].misreading for group in causes)), None)
    return replace(
        opened(results, task.in_practice(models[0]), misreading),
        slice_differences=sliced,
        setup=list(dict.fromkeys(results.setup)),
        footer="" if said else results.advice,
        findings=[Remark(finding.code, model, finding.message()) for model, finding in findings],
        highlights=[
            Highlight(first.code, tuple(m for m, _ in group if m), first.message(), first.shown_by)
            for group in causes
            for _, first in group[:1]
        ],
    )


@np.errstate(all="ignore")  # undefined values are NaN on purpose, until they become None
def assemble(state: State, explored: Exploration = NOT_EXPLORED) -> Results:
    return concluded(assess(state, explored))
