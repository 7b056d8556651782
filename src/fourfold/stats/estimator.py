"""What every estimator offers. Its methods may be called in any order."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol, Self, TypeVar

from fourfold.formulas.declaration import Metric
from fourfold.stats.distributions import binomial_tail
from fourfold.stats.intervals import NAN, Estimate

M_contra = TypeVar("M_contra", bound=Metric, contravariant=True)

HANDFUL = 5
"""A class with fewer rows casts no more doubt on a difference than it adds to it."""


class Gap(NamedTuple):
    """The noise in the difference between two estimates from the same rows."""

    variance: float
    p_value: float = NAN
    """From an exact or established test; NaN leaves it to the variance."""
    freedom: float = math.inf
    """Degrees of freedom, where Student's t applies."""
    support: float = NAN
    """The rows that it rests on; NaN leaves it to the two estimates."""
    kept: float = NAN
    """Where wild rows hide a clear difference from its variance: the share of it that is sure."""
    diluted: float = 1.0
    """The share of it that would be left after one more row that both models miss badly."""

    @classmethod
    def of_flips(cls, gained: float, lost: float, rows: float) -> Gap:
        """McNemar's test of a share, from the independent rows on which the models differ."""
        variance = ((gained + lost) / rows - ((gained - lost) / rows) ** 2) / rows
        return cls(variance, min(1.0, 2 * binomial_tail(max(gained, lost), gained + lost, 0.5)))


class Estimator(Protocol[M_contra]):
    """One model's tally of one kind, and the metrics of that kind."""

    def holds(self, metric: M_contra) -> bool:
        """Whether the tally has all that the metric needs. The other methods assume it."""

    def estimate(self, metric: M_contra) -> Estimate:
        """Its value and interval."""

    def baseline(self, metric: M_contra) -> float:
        """What a model that ignores its input scores; NaN if there is no such figure."""

    def baseline_p_value(self, metric: M_contra) -> float:
        """One-sided, from a test that pairs the rows. NaN leaves it to the interval."""

    def gap(self, metric: M_contra, first: Self) -> Gap | None:
        """Against an earlier model on the same rows. None if the tallies do not pair the two."""
