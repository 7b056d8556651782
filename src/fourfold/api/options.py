"""The caller's arguments as records, and their options checked before any row is read."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from inspect import signature
from numbers import Real
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

import numpy as np

from fourfold.columns.classes import normalized, tidy
from fourfold.columns.coded import Label
from fourfold.columns.label_codes import label_list
from fourfold.columns.parameters import check_choice, check_count, check_number
from fourfold.errors import InputError, InputTypeError, listed, option, quoted
from fourfold.formulas.catalogue import find
from fourfold.formulas.declaration import Metric
from fourfold.formulas.user_metrics import resolve
from fourfold.inputs.request import (
    Choices,
    ReportChoices,
    Request,
    given_in,
)
from fourfold.rows.mistakes import MOST_MISTAKES
from fourfold.stats.costs import COST
from fourfold.tallies import budget
from fourfold.tallies.setup import Options
from fourfold.tasks import NAMED
from fourfold.verdicts.rules import named_metrics, parse_rules

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")
T = TypeVar("T")

TASK_NAMES = tuple(task.name for task in NAMED)
_NORMALIZE = ("case", "punctuation")
_THEIR_NAMES = {
    "y_true": "truth",
    "y_pred": "pred",
    "y_score": "score",
    "y_prob": "score",
    "y_proba": "score",
    "sample_weight": "weight",
    "pos_label": "positive",
    "ignore_index": "ignore",
    "groups": "cluster",
}
_LARGEST = sys.float_info.max


def report_options(choices: ReportChoices) -> dict[str, Any]:
    """The confidence level and threshold targets that were given, as fields of `Options`."""
    shares = given_in(replace(choices, require=None), ReportChoices)
    for name, value in shares.items():
        is_share = isinstance(value, Real) and 0 < float(value) <= 1
        if not is_share or (name == "confidence" and value == 1):
            remedy = "Use a fraction between 0 and 1, such as 0.9."
            raise InputError(f"{option(name, value)} is out of range. {remedy}")
    return {name: float(value) for name, value in shares.items()}


def _refuse_unknown(name: str, known: Collection[str], caller: str) -> NoReturn:
    """Refuse a keyword that does not exist, naming our spelling of it."""
    from difflib import get_close_matches

    if name == "explore":
        raise InputError(
            f"{caller} cannot explore, since a search reads the rows more than once. Pass "
            "explore= to evaluate, whose data may be many files, or a Dask or Spark frame."
        )
    if hasattr(Choices, name):
        raise InputTypeError(f"{name}= holds for every batch. Pass it to Evaluator().")
    ours = _THEIR_NAMES.get(name) or next(iter(get_close_matches(name, known, 1)), None)
    remedy = f"Here it is called {ours}=." if ours else f"See help(fourfold.{caller})."
    raise InputTypeError(f"{caller} takes no {name}=. {remedy}")


def _taking(record: Callable[..., object], function: Callable[..., R]) -> Callable[..., R]:
    """The function, with the fields of a record in place of its last parameter."""
    ours, known = signature(function), signature(record).parameters
    *leading, _ = ours.parameters.values()
    caller, first = function.__qualname__.removesuffix(".__init__"), len(leading)

    @wraps(function)
    def call(*values: Any, **named: Any) -> R:
        for name in named:
            if name not in known:
                _refuse_unknown(name, known, caller)
        return function(*values[:first], record(*values[first:], **named))

    vars(call)["__signature__"] = ours.replace(parameters=[*leading, *known.values()])
    return call


def takes(record: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
    """Give a function of one record that record's signature, for callers, `help` and mypy."""
    return partial(_taking, record)


def method_takes(
    record: Callable[P, T],
) -> Callable[[Callable[[S, T], R]], Callable[Concatenate[S, P], R]]:
    """Give a method of one record that record's signature, after `self`."""
    return partial(_taking, record)


def _several(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    many = isinstance(value, Iterable) and not isinstance(value, str)
    return list(value) if many else [] if value is None else [value]


def _label(value: Any, name: str, normalize: Sequence[str]) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, (str, int, float, type(None))):
        raise InputError(f"{option(name, quoted(value))} is no label. Name one class.")
    label: Label = normalized(tidy(value), normalize)
    return label


def _ignored(value: Any, normalize: Sequence[str]) -> Label:
    """One value of `ignore=` as a label. Text such as "-100" becomes the number."""
    if isinstance(value, float | np.floating) and value != value:
        return "nan"  # which equals itself
    number = isinstance(value, str) and re.fullmatch(r"0|-?[1-9]\d*", value)
    return _label(int(value) if number else value, "ignore", normalize)


def _normalizing(value: Any) -> tuple[str, ...]:
    kinds = _NORMALIZE if value is True else _several(value or None)
    kinds = [word.strip() for kind in kinds for word in str(kind).split(",")]
    if unknown := set(kinds) - set(_NORMALIZE):
        raise InputError(
            f"{option('normalize')} knows nothing of {listed(unknown)}. Use case, punctuation, "
            f"or both, as in {option('normalize', ','.join(_NORMALIZE))}."
        )
    return tuple(kind for kind in _NORMALIZE if kind in kinds)


def _threshold(value: Any) -> float | dict[str, float] | None:
    def checked(number: Any) -> float:
        return check_number("threshold", number, -_LARGEST, _LARGEST)

    if isinstance(value, Mapping):
        return {str(model): checked(number) for model, number in value.items()} or None
    return None if value is None else checked(value)


def _mistakes(value: Any) -> int:
    if check_count("mistakes", value or 0, 0) > MOST_MISTAKES:
        raise InputError(
            f"{option('mistakes', value)} is over the limit. Use at most {MOST_MISTAKES:,}."
        )
    return int(value or 0)


def _memory(value: Any) -> int:
    if check_count("memory", value) < budget.LEAST_MEMORY:
        raise InputError(
            f"{option('memory', value)} is in bytes, and too little. "
            f"Use at least {budget.LEAST_MEMORY}."
        )
    return int(value)


def _metrics(value: Any) -> dict[str, Metric]:
    """The metrics in `metrics=` by canonical name, in order, less the cost, which `cost=` adds."""
    chosen, sources = dict[str, Metric](), dict[str, object]()
    for item in _listed_metrics(value):
        if item != COST.name:
            metric = resolve(item)
            if sources.setdefault(metric.name, item) is not item and find(metric.name) is None:
                raise InputError(
                    f"Two of {option('metrics')} are called {quoted(metric.name)}. Give each its "
                    'own name, as in @fourfold.metric(best="low", name="pinball_low").'
                )
            chosen[metric.name] = metric
    return chosen


def _listed_metrics(value: Any) -> list[object]:
    items = (item.split(",") if isinstance(item, str) else [item] for item in _several(value))
    return [x.strip() if isinstance(x, str) else x for item in items for x in item]


def declared_metrics(metrics: Any) -> dict[str, Metric]:
    """The user-defined metrics in `metrics=`, by name."""
    return {name: metric for name, metric in _metrics(metrics).items() if find(name) is None}


def make_options(choices: Choices, cost: object) -> Options:
    """The choices, checked. `cost` is the argument of that name."""
    task: Any = choices.task
    missing: Any = choices.missing or "raise"
    split, labels, normalize = choices.split, choices.labels, _normalizing(choices.normalize)
    if task is not None:
        check_choice("task", task, *TASK_NAMES)
    check_choice("missing", missing, "raise", "drop", "wrong")
    if split is not None and not (isinstance(split, str) and split):
        raise InputError(
            f"{option('split', quoted(split))} is no separator. Pass one, such as ';'."
        )
    if isinstance(labels, Mapping) and set(labels) == set(range(len(labels))):  # names by their ids
        labels = [labels[number] for number in range(len(labels))]
    if labels is not None:
        labels = label_list([_label(label, "labels", normalize) for label in label_list(labels)])
    if choices.metrics is not None and not _listed_metrics(choices.metrics):
        raise InputError(f"{option('metrics')} is empty. Name a metric, or leave it out.")
    if cost is None and COST.name in _listed_metrics(choices.metrics):
        raise InputError(f"The metric cost needs the costs of mistakes. Pass {option('cost')}.")
    declared = declared_metrics(choices.metrics)
    return Options(
        task=task or "undecided",
        positive=_label(choices.positive, "positive", normalize),
        labels=tuple(labels) if labels else None,
        threshold=_threshold(choices.threshold),
        missing=missing,
        memory=budget.MEMORY if choices.memory is None else _memory(choices.memory),
        ignore=tuple(_ignored(value, normalize) for value in _several(choices.ignore)),
        normalize=normalize,
        split=split,
        mistakes=_mistakes(choices.mistakes),
        metrics=tuple(_metrics(choices.metrics)) or None,
        required=named_metrics(parse_rules(choices.require, declared)),
        declared=declared,
        **report_options(choices),
    )


def options_of(request: Request) -> Options:
    """A request's checked options. `grade=` implies the task, unless one is named."""
    graded = request.grade is not None and request.task is None
    options = make_options(replace(request, task="grade") if graded else request, request.cost)
    return replace(options, explores=bool(request.explore))
