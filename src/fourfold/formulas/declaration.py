"""How a metric is declared. The report, `explain`, the docs and the tests all read this."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

BINARY = ("binary",)
MANY = ("multiclass", "multilabel")
SINGLE_LABEL = ("binary", "multiclass")
CLASSES = ("binary", *MANY)
REGRESSION = ("regression",)


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One number in a report."""

    name: str
    compute: Callable[[Any], Any]
    meaning: str
    """What it asks, in one sentence: the docstring of its formula."""
    title: str
    tasks: tuple[str, ...]
    tally: Literal["counts", "ranking", "calibration", "means", "errors"]
    """What `compute`, `baseline` and `support` receive."""
    formula: str
    use: str
    misleads: str
    best: Literal["high", "low", "zero"] = "high"
    bounds: tuple[float, float] = (0.0, 1.0)
    rate: bool = False
    """Whether people read it as a percentage."""
    baseline: Callable[[Any], Any] | None = None
    """What a model that ignores its input scores."""
    share: Callable[[Any], tuple[Any, Any]] | None = None
    """For a proportion, or a rising function of one: its numerator and denominator."""
    from_share: Callable[[Any], Any] | None = None
    support: Callable[[Any], Any] | None = None
    """The number of rows that the estimate rests on, which pads its interval."""
    influence: Callable[..., Any] | None = None
    """For a ranking metric: how much one row moves it."""
    error_bound: Callable[..., float] | None = None
    """For a ranking metric: how far off it can be, given the slack in each class's mass."""
    loss: str | None = None
    """For a rising function of one mean loss: the name of that loss."""


DECLARED: list[Metric] = []
UNBOUNDED = (0.0, math.inf)


def metric(**facts: Any) -> Callable[[F], F]:
    """Declare a formula as a metric of the report, under the formula's name."""

    def declare(compute: F) -> F:
        name, meaning = compute.__name__, " ".join((compute.__doc__ or "").split())
        DECLARED.append(Metric(name=name, compute=compute, meaning=meaning, **facts))
        return compute

    return declare


def ratio(top: Any, bottom: Any) -> Any:
    """`top / bottom`, and NaN where there is nothing to divide by."""
    if isinstance(bottom, (float, int, np.integer)):
        return top / bottom if bottom else top * math.nan
    return top / np.where(bottom == 0, np.nan, bottom)
