"""The caller's options and costs, checked before any row is read."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fourfold.columns.classes import tidy
from fourfold.columns.containers import read
from fourfold.columns.label_codes import label_list
from fourfold.columns.numbers import as_numbers, check_not_negative
from fourfold.columns.parameters import check_choice, check_count, check_number
from fourfold.columns.row_checks import column_names
from fourfold.errors import InputError, listed, option, quoted
from fourfold.tallies.budget import MEMORY
from fourfold.tallies.state import CostMatrix, Options
from fourfold.tasks import NAMED

TASK_NAMES = tuple(task.name for task in NAMED)
_LARGEST, _DEAREST = sys.float_info.max, 1e200


def report_options(**given: float | None) -> dict[str, Any]:
    """The confidence level and threshold targets that were given, which no tally depends on."""
    checked: dict[str, Any] = {}
    value: Any
    for name, value in given.items():
        if value is not None:
            if not (isinstance(value, Real) and 0 < float(value) <= 1) or (
                name == "confidence" and value == 1
            ):
                raise InputError(
                    f"{option(name, value)} is out of range. Use a fraction between 0 and 1, "
                    "such as 0.9."
                )
            checked[name] = float(value)
    return checked


def make_options(
    task: str | None,
    positive: Any,
    labels: Any,
    threshold: float | None,
    missing: str,
    memory: int | None,
    **for_report: float | None,
) -> Options:
    if task is not None:
        check_choice("task", task, *TASK_NAMES)
    check_choice("missing", missing, "raise", "drop", "wrong")
    if isinstance(positive, np.generic):
        positive = positive.item()
    if not isinstance(positive, (str, int, float, type(None))):
        raise InputError(f"{option('positive', quoted(positive))} is no label. Name one class.")
    return Options(
        task=task or "undecided",
        positive=tidy(positive),
        labels=None if labels is None else tuple(label_list([tidy(x) for x in label_list(labels)])),
        threshold=None
        if threshold is None
        else check_number("threshold", threshold, -_LARGEST, _LARGEST),
        missing=missing,
        memory=MEMORY if memory is None else check_count("memory", memory),
        **report_options(**for_report),
    )


def check_cost(largest: float, name: str) -> None:
    if largest > _DEAREST:
        raise InputError(
            f"{name} reaches {largest:.3g}, and totals could overflow above {_DEAREST:g}. "
            "Give costs in a larger unit."
        )


def _cost_matrix(cost: Any) -> CostMatrix:
    actual = predicted = None
    if isinstance(cost, Mapping):
        actual = tuple(cost)
        predicted = tuple(dict.fromkeys([*actual, *(key for row in cost.values() for key in row)]))
        if absent := [(a, p) for a in actual for p in predicted if a != p and p not in cost[a]]:
            raise InputError(
                f"{option('cost')} has no cost for predicting {quoted(absent[0][1])} when the "
                f"truth is {quoted(absent[0][0])}. Give one for every mistake."
            )
        cost = [[cost[a].get(p, 0) for p in predicted] for a in actual]
    elif names := column_names(cost):
        rows, numbered = list(getattr(cost, "index", names)), list(range(len(names)))
        if rows != numbered or names != numbered:  # else pandas only counted them
            unnamed = rows == numbered and set(map(str, names)) != set(map(str, rows))
            actual, predicted = tuple(names if unnamed else rows), tuple(names)
    costs = np.empty(0) if np.isscalar(cost) else as_numbers(read(cost, "cost"), "cost")
    if costs.ndim != 2 or not costs.size:
        raise InputError(
            f'{option("cost")} takes {{"fp": ..., "fn": ...}}, or a matrix with a row per true '
            "class and a column per predicted one."
        )
    check_cost(check_not_negative(costs, "cost"), "cost")
    return CostMatrix(tuple(map(tuple, costs.astype(float).tolist())), actual, predicted)


def read_cost(cost: Any) -> CostMatrix | dict[str, Any] | None:
    """A matrix, or the cost of "fp" and "fn", each a checked float or still a column."""
    if cost is None or isinstance(cost, CostMatrix):
        return cost
    if not isinstance(cost, Mapping) or (
        cost and all(isinstance(r, Mapping) for r in cost.values())
    ):
        return _cost_matrix(cost)
    if set(cost) != {"fp", "fn"}:
        raise InputError(
            f"The costs name {listed(cost) or 'nothing'}. Give both 'fp', the cost of a false "
            "positive, and 'fn', that of a false negative."
        )
    for key, value in cost.items():
        if value is None or (isinstance(value, Real) and not 0 <= float(value) < math.inf):
            raise InputError(f"The cost of {key!r} is {quoted(value)}. Use a number of 0 or more.")
        if isinstance(value, Real):
            check_cost(float(value), f"The cost of {key!r}")
    return {key: float(value) if isinstance(value, Real) else value for key, value in cost.items()}
