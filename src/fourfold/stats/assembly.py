"""From an evaluator's state to everything its report says."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.errors import InputError, option
from fourfold.formulas.catalogue import METRICS
from fourfold.kernels.arrays import Array
from fourfold.kernels.threads import each
from fourfold.stats import findings, pictures, slices
from fourfold.stats.comparisons import above_baseline, differences
from fourfold.stats.confusion import Confusion
from fourfold.stats.costs import standing_cost
from fourfold.stats.results import Measure, Model, Results, SliceSize, known
from fourfold.stats.setting import RARER, Setting, settle
from fourfold.stats.subject import RowSet, Subject
from fourfold.stats.thresholds import priced, thresholds
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State
from fourfold.text import summary as prose

_TOTALS = {"count", "cost", "held_out_cost", "held_out_low", "held_out_high", "flag_none"}
_TOTALS |= {"flag_all", "constant", "tp", "fp", "mass", "positives", "negatives"}


def _measures(subject: Subject, key: Slice | None) -> Iterator[Measure]:
    for name, found in subject.estimates.items():
        value, low, high, baseline = map(known, (*found[:3], subject.baselines[name]))
        if value is not None and low is not None and high is not None:
            low, high = min(low, value), max(high, value)  # rounding may put an end a hair inside
        else:
            low = high = None
        yield Measure(
            subject.name, name, None, key, value, low, high, baseline, found.bound or None
        )


def _listed(values: Array) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]


def _class_measures(subject: Subject) -> Iterator[Measure]:
    if subject.labelled is None:
        return
    ends = {
        name: (
            _listed(e.value),
            _listed(np.minimum(e.low, e.value)),
            _listed(np.maximum(e.high, e.value)),
        )
        for name, e in subject.labelled.per_class().items()
    }
    for at, label in enumerate(subject.setting.classes):
        for name, (value, low, high) in ends.items():
            yield Measure(subject.name, name, label, None, value[at], low[at], high[at], None)


def _headline(subjects: Sequence[Subject]) -> str:
    """The first of the usual ones that every model has."""
    usual = ("mae", "roc_auc", "balanced_accuracy", "f1_macro")
    shared = (name for name in usual if all(name in subject.estimates for subject in subjects))
    return next(shared, "roc_auc")


def _sliced(
    setting: Setting, state: State, subjects: Sequence[Subject]
) -> tuple[list[Measure], list[SliceSize], list[slices.Trial]]:
    def order(key: Slice) -> tuple[Any, ...]:
        return (
            setting.layout.by.index(key[0].column),
            key[0].value is None,
            str(type(key[0].value) is str),
            key[0].value,
        )

    measures, sizes, tried = list[Measure](), list[SliceSize](), list[slices.Trial]()

    def examine(key: Slice) -> tuple[list[Measure], list[slices.Trial], SliceSize]:
        parts = RowSet(setting, state.summaries[key[0]], whole=False).subjects()
        positives = int(parts[0].tallied.row_counts.actual[1]) if setting.task == "binary" else None
        return (
            [row for part in parts for row in _measures(part, key)],
            [t for pair in zip(parts, subjects, strict=True) for t in slices.trials(key, *pair)],
            SliceSize(key, state.summaries[key[0]].rows, positives, ()),
        )

    keys = sorted((Slice([key]) for key in state.summaries if key is not None), key=order)
    # Threads pay only where sorting, not Python, takes a slice's time.
    heavy = keys and (ranks := state.summaries[None].ranks) and ranks.nbytes > len(keys) << 18
    for rows, trials, size in each(examine, keys) if heavy else map(examine, keys):
        measures += rows
        tried += trials
        sizes.append(size)
    weak = slices.weak(tried)
    marked = {(trial.slice, trial.model) for trial in weak}
    names = [subject.name for subject in subjects]
    sizes = [s._replace(weak=tuple(n for n in names if (s.slice, n) in marked)) for s in sizes]
    return measures, sizes, weak


def _from_scores(subjects: Sequence[Subject]) -> dict[str, Any]:
    """Thresholds, and the numbers behind the pictures."""
    setting = subjects[0].setting
    if setting.task == "regression":
        return {"scatters": pictures.scatters(list(subjects))}
    parts: dict[str, list[Any]] = {
        "thresholds": [],
        "curves": [],
        "histograms": [],
        "reliability": [],
    }
    for subject in subjects:
        if subject.ranked is None:
            continue
        costs, rules = priced(subject), []
        if setting.task == "binary":
            rules = list(thresholds(subject, costs))
            parts["thresholds"] += rules
            parts["histograms"].append(pictures.histogram(subject))
            if setting.probabilities[subject.model]:
                parts["reliability"].append(pictures.reliability(subject))
        parts["curves"] += pictures.curves(subject, [rule.threshold for rule in rules], costs)
    return parts


def _in_given_weights(results: Results, unit: float) -> Results:
    """Undo the scaling of extreme weights in every total."""

    def scaled(row: Any) -> Any:
        totals = {name: getattr(row, name) for name in _TOTALS.intersection(row._fields)}
        return row._replace(**{name: v * unit for name, v in totals.items() if v is not None})

    names = ("confusion", "thresholds", "costs", "curves", "reliability", "histograms")
    changes: dict[str, Any] = {
        name: [scaled(row) for row in getattr(results, name)] for name in names
    }
    for row in changes["costs"]:
        if math.inf in row[1:5]:
            raise InputError(
                f"With these weights the total cost is too large for a float. Scale down "
                f"{option('weight')} or {option('cost')}."
            )
    return replace(results, **changes)


def _check_scores_exist(setting: Setting) -> None:
    if all(model.score is None for model in setting.layout.models):
        for name in ("threshold", "min_precision", "min_recall"):
            if getattr(setting.options, name) is not None:
                raise InputError(f"{option(name)} needs scores. Pass {option('score')} as well.")


@np.errstate(all="ignore")  # undefined values are NaN on purpose, until they become None
def assemble(state: State) -> Results:
    setting = settle(state)
    _check_scores_exist(setting)
    layout, overall = setting.layout, state.summaries[None]
    subjects = RowSet(setting, overall, whole=True).subjects()
    first, headline = subjects[0], _headline(subjects)
    gaps = [gap for subject in subjects[1:] for gap in differences(subject, first)]
    beaten = [above_baseline(subject) for subject in subjects]
    slice_measures, sizes, weak = _sliced(setting, state, subjects)
    found = list(findings.of_data(first))
    for subject, metrics in zip(subjects, beaten, strict=True):
        found += findings.of_model(subject, metrics, weak)
    results = Results(
        task=setting.task,
        rows=overall.rows + state.weightless,
        dropped=state.dropped,
        truth=layout.truth,
        models=[
            Model(m.name, m.pred, m.score, setting.threshold(i))
            for i, m in enumerate(layout.models)
        ],
        labels=list(setting.classes),
        positive=setting.positive,
        positive_guessed=setting.positive_reason == RARER,
        confidence=state.options.confidence,
        weighted=layout.weight is not None,
        headline=headline,
        about={
            n: m.description for n, m in METRICS.items() if any(n in s.estimates for s in subjects)
        },
        telling={
            "binary": ("recall", "specificity", "accuracy", "precision"),
            "regression": ("bias", "wape"),
        }.get(setting.task, ("accuracy", "f1_macro")),
        metrics=[
            *(row for subject in subjects for row in _measures(subject, None)),
            *(row for subject in subjects for row in _class_measures(subject)),
            *slice_measures,
        ],
        setup=prose.setup(setting, state),
        advice=prose.advice(first, any(finding.code == "imbalanced" for finding in found)),
        findings=found,
        confusion=Confusion(subjects),
        differences=gaps,
        costs=[standing_cost(subject) for subject in subjects] if layout.cost else [],
        slices=sizes,
        above_baseline={
            (s.name, name) for s, names in zip(subjects, beaten, strict=True) for name in names
        },
        **_from_scores(subjects),
    )
    if layout.weight_unit != 1:
        results = _in_given_weights(results, layout.weight_unit)
    return replace(results, conclusion=prose.conclusion(subjects, beaten, results))
