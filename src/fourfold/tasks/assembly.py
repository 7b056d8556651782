"""From a state to every number in its report, and the facts that it will put into words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fourfold.errors import InputError, listed, option
from fourfold.facts import Fact, fact
from fourfold.stats.comparisons import above_baseline, differences
from fourfold.stats.costs import COST
from fourfold.stats.findings import FEW_CLUSTERS
from fourfold.stats.gate import standing
from fourfold.stats.opening import chosen_advice, opening
from fourfold.stats.results import Draft, Model, Results
from fourfold.stats.setting import Setting
from fourfold.stats.subject import RowSet, Subject
from fourfold.stats.weak_slices import NOT_EXPLORED, Exploration
from fourfold.tallies.state import State
from fourfold.tasks import TASKS
from fourfold.tasks.mistakes import listed_mistakes
from fourfold.tasks.slices import examine, trends, unclustered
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
    subjects: Sequence[Subject]
    results: Results
    setup: Sequence[Fact]
    findings: Sequence[tuple[str | None, Fact]]
    advice: Fact


def _headline(guards: Sequence[str], subjects: Sequence[Subject]) -> str:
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


def _left_out(task: Task[Any], subjects: Sequence[Subject]) -> Iterator[Fact]:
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
    kept = {key: own.ranks for key, own in state.summaries.items() if own.ranks}
    if any(own.digests for own in kept.values()):
        yield fact("reduced")
    if lost := [key for key, own in kept.items() if own.abandoned]:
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
    for name in ("metrics", "differences"):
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


def _without_few_items(state: State) -> State:
    """Items are tallied as clusters, since no batch can know that too few will come."""
    if not (state.columns.cluster_guessed and 0 < state.items < FEW_CLUSTERS):
        return state
    few: Any = fact("few-items", items=state.items, enough=FEW_CLUSTERS)
    notes = (*state.columns.notes, few)
    layout = replace(state.columns, cluster=None, cluster_guessed=False, notes=notes)
    summaries = {key: unclustered(own) for key, own in state.summaries.items()}
    return replace(state, layout=layout, summaries=summaries)


def assess(state: State, explored: Exploration = NOT_EXPLORED) -> Assessed:
    state = _without_few_items(state)
    task, setting = TASKS[state.options.task].settle(state)
    layout, rows = setting.layout, RowSet(setting, state.whole)
    subjects = [task.subject(rows, model) for model in range(len(layout.models))]
    first, left_out = subjects[0], list(_left_out(task, subjects))
    for subject in subjects:
        subject.beaten = above_baseline(subject)
    slices = examine(task, state, subjects, explored.spots)
    of_data = [found for look in task.data_findings for found in look(first)]
    of_data += task.across_models(subjects)
    findings: list[tuple[str | None, Fact]] = [(None, found) for found in of_data]
    for subject in subjects:
        own = [found for look in task.findings for found in look(subject)]
        own += slices.findings.get(subject.name, ())
        findings += [(subject.name, found) for found in own]
    guards = state.options.metrics or task.guarded(first)
    headline = _headline(guards, subjects)
    standings = (standing(own, task.proofs(own, headline)) for own in subjects)
    gaps = (gap for subject in subjects[1:] for gap in differences(subject, first))
    for_slices = task.only_for_slices(state.options)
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
        metrics=[*(row for own in subjects for row in own.measures.values()), *slices.measures],
        differences=[gap for gap in gaps if gap.metric not in for_slices],
        slices=slices.sizes,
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
    setup = [*_setup(task, setting, state), *left_out, *explored.notes]
    return Assessed(task, subjects, results, setup, findings, advice)


def concluded(assessed: Assessed) -> Draft:
    task, subjects, results, setup, findings, advice = assessed
    facts, leader = opening(results, subjects, {s.name: task.in_practice(s) for s in subjects})
    return Draft(replace(results, leader=leader), setup, findings, facts, advice)


@np.errstate(all="ignore")  # undefined values are NaN on purpose, until they become None
def assemble(state: State, explored: Exploration = NOT_EXPLORED) -> Draft:
    return concluded(assess(state, explored))
