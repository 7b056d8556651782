"""How a metric is declared. The report, `explain`, the docs and the tests all read this.

There is one kind of metric for each tally. A formula may use any arithmetic that works on arrays,
since intervals give it many variations of a tally at once. An undefined value is NaN.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Concatenate, Literal, ParamSpec, SupportsIndex, TypeVar, overload

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number

Need = Literal[
    "labels",
    "one label",
    "positive",
    "order",
    "ranking",
    "probabilities",
    "class scores",
    "quantities",
    "history",
    "quantiles",
    "grades",
    "pass or fail",
    "samples",
    "queries",
    "entities",
]
"""What a model must offer for a metric to apply: predicted labels, just one per row, a positive
class, classes in a meaningful order, scores that order the rows, probabilities, a score per
class, predicted quantities, their history, quantiles, a grade per row, grades that are all 0
or 1, or such grades of samples of questions."""
Best = Literal["high", "low", "zero", "one"]

UNBOUNDED = (0.0, math.inf)
ANY_NUMBER = (-math.inf, math.inf)


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a report keeps of a metric. It holds no code, so that any report pickles."""

    name: str = ""
    """By default that of its formula."""
    title: str
    meaning: str = ""
    """What it asks, in one sentence. By default the docstring of its formula."""
    needs: tuple[Need, ...]
    best: Best = "high"
    bounds: tuple[float, float] = (0.0, 1.0)
    rate: bool = False
    """Whether people read it as a percentage."""

    @property
    def ideal(self) -> float:
        """The best value, which can be infinite. The nearer a metric is to it, the better."""
        return {"high": self.bounds[1], "low": self.bounds[0], "zero": 0.0, "one": 1.0}[self.best]

    @property
    def two_sided(self) -> bool:
        """Whether it can miss its ideal in either direction."""
        return self.best in ("zero", "one")

    @property
    def direction(self) -> str:
        """Which values are better, in words."""
        return f"{self.ideal:g} is best" if self.two_sided else f"{self.best}er is better"


@dataclass(frozen=True)
class Metric(Description):
    """One number in a report."""

    tally: ClassVar[Literal["counts", "ranking", "means", "errors", "costs"]]

    compute: Callable[[Any], Number]
    _: KW_ONLY
    formula: str
    use: str
    misleads: str
    otherwise: Metric | None = None
    """Another form of the same metric, for models that do not offer what this one needs."""
    remake: Callable[[], Metric] | None = None
    """Makes it again in another process, where its own closures could not be sent."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return (self.remake, ()) if self.remake else super().__reduce_ex__(protocol)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or self.compute.__name__)
        meaning = self.meaning or " ".join((self.compute.__doc__ or "").split())
        object.__setattr__(self, "meaning", meaning)

    def form(self, offers: Collection[Need]) -> Metric | None:
        """The form that applies to a model with these offers, if any does."""
        if all(need in offers for need in self.needs):
            return self
        return self.otherwise and self.otherwise.form(offers)

    @property
    def summed(self) -> Metric:
        """The metric whose per-row values must be summed for this one, if it has any."""
        return self

    @lazy
    def description(self) -> Description:
        return Description(**{item.name: getattr(self, item.name) for item in fields(Description)})


N = TypeVar("N", float, Array, Number)
F = TypeVar("F")
M = TypeVar("M", bound=Metric)
P = ParamSpec("P")


def declares(kind: Callable[Concatenate[F, P], M]) -> Callable[P, Callable[[F], M]]:
    """The decorator that makes a formula a metric of this kind. It takes the kind's fields."""

    def decorator(*args: P.args, **facts: P.kwargs) -> Callable[[F], M]:
        return lambda compute: kind(compute, *args, **facts)

    return decorator


@overload
def ratio(top: float, bottom: float) -> float: ...
@overload
def ratio(top: Array, bottom: Number) -> Array: ...
@overload
def ratio(top: float, bottom: Array) -> Array: ...
@overload
def ratio(top: Number, bottom: Number) -> Number: ...
def ratio(top: Number, bottom: Number) -> Number:
    """`top / bottom`, and NaN where there is nothing to divide by."""
    if isinstance(bottom, (float, int, np.integer)):
        return top / bottom if bottom else top * math.nan
    return top / np.where(bottom == 0, np.nan, bottom)


def explained(loss: N, baseline: N) -> N:
    """The share of a baseline's loss that a model does away with."""
    return 1 - ratio(loss, baseline)


def spelled(parameter: float) -> str:
    """As it stands in a metric's name: in full, and with no exponent."""
    return np.format_float_positional(parameter, trim="-")


def safe_divide(top: Array | float, bottom: Array | float) -> Array:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    shares: Array = top / np.where(bottom > 0, bottom, np.inf)
    return shares
