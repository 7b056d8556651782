"""What every estimator offers. Its methods serve all slices at once, in any order of calls."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from fourfold.formulas.declaration import Metric
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, maximum, minimum
from fourfold.stats.distributions import binomial_tail
from fourfold.stats.intervals import NAN, Estimate
from fourfold.stats.variance import Jackknife

M_contra = TypeVar("M_contra", bound=Metric, contravariant=True)

HANDFUL = 5
"""A class with fewer rows casts no more doubt on a difference than it adds to it."""


class PairedNoise(NamedTuple):
    """The noise in the difference between two estimates from the same rows or clusters."""

    variance: Number
    p_value: Number = NAN
    """From an exact or established test; NaN leaves it to the variance."""
    freedom: Number = math.inf
    """Degrees of freedom, where Student's t applies."""
    support: Number = NAN
    """The rows that it rests on; NaN leaves it to the two estimates."""
    sure_share: Number = NAN
    """Where outliers hide a clear difference from its variance: the share of it that is sure."""
    diluted: Number = 1.0
    """The share of it that would be left after one more row that both models miss badly."""
    jackknife: Jackknife | None = None
    """The one that gave the variance, if it may be another than that of the rows' clusters."""

    @classmethod
    def mcnemar(cls, fixed: Number, broken: Number, rows: Number) -> PairedNoise:
        """McNemar's exact test of a share, from the independent rows on which the models differ."""
        variance = ((fixed + broken) / rows - ((fixed - broken) / rows) ** 2) / rows
        tail = binomial_tail(maximum(fixed, broken), fixed + broken, 0.5)
        return cls(variance, minimum(2 * tail, 1.0))


class Estimator(ABC, Generic[M_contra]):
    """One model's tally of one kind, and the metrics of that kind."""

    @property
    def jackknife(self) -> Jackknife | None:
        """None if the rows are taken as independent."""
        return None

    def holds(self, metric: M_contra) -> bool:
        """Whether the tally has all that the metric needs. The other methods assume it."""
        return True

    def takes_slices(self, metric: M_contra) -> bool:
        """Whether the metric can be estimated on several slices at once."""
        return True

    @abstractmethod
    def estimate(self, metric: M_contra) -> Estimate:
        """Its value and interval."""

    def baseline(self, metric: M_contra) -> Number:
        """What a model that ignores its input scores; NaN if there is no such figure."""
        return NAN

    def baseline_p_value(self, metric: M_contra) -> Number:
        """One-sided, from a test that pairs the rows. NaN leaves it to the interval."""
        return NAN

    def shifts(self, metric: M_contra) -> Array:
        """How far the metric moves when each of the jackknife's groups is left out."""
        raise NotImplementedError

    def paired_by_cluster(self, metric: M_contra, other: Self, bounded: bool = True) -> Number:
        """The variance of a difference; NaN unless both models have the same clusters."""
        ours, theirs = self.jackknife, other.jackknife
        if not (ours and theirs and np.array_equal(ours.keys, theirs.keys)):
            return NAN
        return ours.variance(self.shifts(metric) - other.shifts(metric), bounded)

    @abstractmethod
    def paired_noise(self, metric: M_contra, first: Self) -> PairedNoise | None:
        """Against an earlier model. None if the tallies do not pair the two."""
