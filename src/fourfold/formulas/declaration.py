"""How a metric is declared. The report, `explain`, the docs and the tests all read this."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

import numpy as np

from fourfold.kernels.lazy import lazy

F = TypeVar("F", bound=Callable[..., Any])

Need = Literal[
    "labels", "one label", "positive", "ranking", "probabilities", "class scores", "quantities"
]
"""What a model must offer for a metric to apply: predicted labels, just one per row, a positive
class, scores that order the rows, probabilities, a score per class, or predicted quantities."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a report keeps of a metric. It holds no code, so that any report pickles."""

    name: str
    title: str
    meaning: str
    """What it asks, in one sentence: the docstring of its formula."""
    needs: tuple[Need, ...]
    best: Literal["high", "low", "zero"] = "high"
    bounds: tuple[float, float] = (0.0, 1.0)
    rate: bool = False
    """Whether people read it as a percentage."""


@dataclass(frozen=True, kw_only=True)
class Metric(Description):
    """One number in a report."""

    compute: Callable[[Any], Any]
    tally: Literal["counts", "ranking", "calibration", "means", "errors"]
    """What `compute`, `baseline` and `support` receive."""
    formula: str
    use: str
    misleads: str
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

    @lazy
    def description(self) -> Description:
        return Description(**{item.name: getattr(self, item.name) for item in fields(Description)})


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
