"""What mistakes cost, as the caller gives it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fourfold.columns.containers import read
from fourfold.columns.numbers import as_numbers, check_not_negative
from fourfold.columns.row_checks import column_names
from fourfold.errors import InputError, listed, option, quoted
from fourfold.tallies.setup import CostMatrix

_DEAREST = 1e200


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
