"""From a state to every number in its report, and the facts that it will put into words."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fourfold.assembly.mistakes import listed_mistakes
from fourfold.errors import InputError, listed, option
from fourfold.facts import Fact, fact
from fourfold.findings import Finding
from fourfold.slices.examination import examine, trends
from fourfold.slices.tables import SliceTable
from fourfold.slices.weak_slices import NOT_EXPLORED, Exploration
from fourfold.stats.comparisons import above_baseline, comparable, paired
from fourfold.stats.costs import COST
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.gate import standing
from fourfold.stats.opening import chosen_advice, opening
from fourfold.stats.results import Difference, Draft, Flips, Measure, Model, Records, Results
from fourfold.stats.row_set import RowSet
from fourfold.stats.setting import Setting, cluster_count
from fourfold.tallies.state import State
from fourfold.tasks import TASKS
from fourfold.tasks.task import Task, find_metric

_TOTALS = {"count", "cost", "held_out_cost", "held_out_low", "held_out_high", "flag_none"}
_TOTALS |= {"flag_all", "constant", "tp", "fp", "mass", "positives", "negatives"}

_NEEDS = {
    "labels": "predicted labels",
    "one label": "one class per row",
    "positive": "two classes",
    "order": "ordered classes",
    "ranking": "scores that order the rows",
    "probabilities": "probabilities or logits",
    "class scores": "a score for each of many classes",
    "quantities": "predicted quantities",
    "grades": "grades",
    "pass or fail": "grades",
}


class Assessed(NamedTuple):
    """A report that lacks only its conclusion."""

    task: Task[Any]
    subjects: Sequence[ModelEvaluation]
    results: Results
    setup: Sequence[Fact]
    findings: Sequence[tuple[str | None, Fact | Finding]]
    advice: Fact
    tables: Sequence[SliceTable] = ()


def _headline(guards: Sequence[str], subjects: Sequence[ModelEvaluation]) -> str:
    """The first that every model has, or else that some model has."""
    chosen = subjects[0].setting.options.metrics
    names = [*(() if chosen else guards), *subjects[0].setting.metrics]
    for enough in (all, any):
        for name in names if chosen or enough is any else guards:
            if enough(name in own.estimates for own in subjects):
                return name
    raise InputError(
        f"This state lacks the sums or the code for {listed(chosen or ())}. Pass your own metrics "
        "to Evaluator.load as metrics=, or tally its rows anew."
    )


def _left_out(task: Task[Any], subjects: Sequence[ModelEvaluation]) -> Iterator[Fact]:
    """Metrics that a saved state has no sums or no code for. Refuse any that could never apply."""
    setting = subjects[0].setting
    applicable = {metric.name for own in subjects for metric in own.applicable}
    for name in setting.options.metrics or ():
        if name not in applicable and (metric := find_metric(name, setting.options)):
            needs = " and ".join(_NEEDS[need] for need in metric.needs)
            raise InputError(
                f"{option('metrics')} lists {name}, which needs {needs}, and this {task.name} "
                "report has no model that gives that. Leave it out, or pass what it needs."
            )
    names = dict.fromkeys(task.names(setting.options, setting.layout))
    if lost := [name for name in names if not find_metric(name, setting.options)]:
        yield fact("left-out:code", metrics=lost)
    held = {name for own in subjects for name in own.estimators}
    if lost := [name for name in setting.metrics if name in applicable - held]:
        yield fact("left-out:sums", metrics=lost)


def _setup(task: Task[Any], setting: Setting, state: State) -> Iterator[Any]:
    """What was read and assumed."""
    rows = state.whole.rows + state.weightless
    yield fact("read", task=task.kind(setting), rows=rows, layout=setting.layout)
    yield from task.assumptions(setting, state)
    yield from setting.layout.notes
    if state.dropped:
        yield fact("dropped", rows=state.dropped)
    if state.ignored:
        yield fact("ignored", rows=state.ignored, labels=state.options.ignore)
    kept = {slicing: summary.ranks for slicing, summary in state.summaries.items() if summary.ranks}
    if any(scores.digests for scores in kept.values()):
        yield fact("reduced")
    if lost := [slicing for slicing, scores in kept.items() for _ in scores.abandoned]:
        yield fact("abandoned", slices=sum(map(bool, lost)), whole=not all(lost))


def _in_given_weights(results: Results, unit: float) -> Results:
    """Undo the scaling of extreme weights in every total."""

    def scaled(row: Any, names: set[str] = _TOTALS) -> Any:
        totals = {name: getattr(row, name) for name in names.intersection(row._fields)}
        return row._replace(**{name: v * unit for name, v in totals.items() if v is not None})

    names = ("confusion", "thresholds", "costs", "curves", "reliability", "histograms")
    changes: dict[str, Any] = {
        name: [scaled(row) for row in getattr(results, name)] for name in names
    }
    changes["bands"] = [scaled(row, {"rows"}) for row in results.bands]
    changes["calibration"] = [scaled(row, {"observed", "expected"}) for row in results.calibration]
    for name in ("measures", "differences"):
        numbers = {"value", "low", "high", "baseline"}
        changes[name] = [
            scaled(row, numbers) if row.metric == COST.name else row
            for row in getattr(results, name)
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
    task, subjects = evaluated(state)
    setting, layout = subjects[0].setting, state.columns
    first, left_out = subjects[0], list(_left_out(task, subjects))
    for subject in subjects:
        subject.beaten = above_baseline(subject)
    slices = examine(task, state, subjects, explored.spots)
    of_data = [found for look in task.data_findings for found in look(first)]
    of_data += task.across_models(subjects)
    findings: list[tuple[str | None, Fact | Finding]] = [(None, found) for found in of_data]
    for subject in subjects:
        own = [found for look in task.findings for found in look(subject)]
        own += slices.findings.get(subject.name, ())
        findings += [(subject.name, found) for found in own]
    guards = state.options.metrics or task.guarded(first)
    headline = _headline(guards, subjects)
    standings = (standing(own, task.proofs(own, headline)) for own in subjects)
    for_slices = task.only_for_slices(state.options)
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
        headline=headline,
        guarded=[*guards, COST.name],
        standings={own.measure.model: own for own in standings if own},
        blanks=state.blanks,
        about={
            name: metric.description
            for name, metric in setting.metrics.items()
            if any(name in subject.estimates for subject in subjects)
        },
        telling=[*task.extras(layout), *task.telling],
        mistakes=list(listed_mistakes(state.worst, setting)),
        measures=[row for own in subjects for row in own.measures.values()],
        slice_measures=slice_measures,
        differences=[
            paired(later, first, name).record(later.name, first.name, name)
            for later in subjects[1:]
            for name in comparable(later.estimates, first.estimates)
            if name not in for_slices
        ],
        slice_differences=slice_differences,
        flips={s.name: Flips(*map(int, flips)) for s in subjects[1:] if (flips := s.flips(first))},
        clusters=min(
            (w.size if w.by_time else cluster_count(state) for w in setting.design), default=None
        ),
        slices=[size for table in slices.tables for size in table.sizes],
        trends=trends(state),
        slice_metrics=[name for name in task.slice_metrics if name in setting.metrics],
        above_baseline={(own.name, name) for own in subjects for name in own.beaten},
    )
    results = task.completed(results, subjects)
    if layout.weight_unit != 1:
        results = _in_given_weights(results, layout.weight_unit)
    advice = task.advice(first, {found.code: found for found in of_data})
    if state.options.metrics or COST.name in results.about:
        advice = chosen_advice(results)
    setup: list[Any] = [*_setup(task, setting, state), *left_out, *explored.notes]
    return Assessed(task, subjects, results, setup, findings, advice, slices.tables)


def concluded(assessed: Assessed) -> Draft:
    task, subjects, results, setup, findings, advice, _ = assessed
    facts, leader = opening(results, subjects, {s.name: task.in_practice(s) for s in subjects})
    return Draft(replace(results, leader=leader), setup, findings, facts, advice)


@np.errstate(all="ignore")  # undefined values are NaN on purpose, until they become None
def assemble(state: State, explored: Exploration = NOT_EXPLORED) -> Draft:
    return concluded(assess(state, explored))
