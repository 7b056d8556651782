"""The sorted scores of one class, each with the weight and costs of its row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number, each_segment, where
from fourfold.tallies.extras import Extras
from fourfold.tallies.ranking import Side


def expit(logits: Array) -> Array:
    """The probabilities that logits stand for."""
    with np.errstate(over="ignore"):
        probabilities: Array = 1 / (1 + np.exp(-logits.astype(np.float64)))
    return probabilities


def _rising_expit(side: Side) -> Array:
    """Rounding in the exponential must not disturb the order within a slice."""
    probabilities = expit(side.score)
    offsets = np.array([0, len(side)]) if side.offsets is None else side.offsets
    each_segment(
        lambda rows: np.maximum.accumulate(probabilities[rows], out=probabilities[rows]), offsets
    )
    return probabilities


@dataclass(frozen=True)
class Run:
    """Rising scores, with each row's extras in the same order."""

    score: Array
    extras: Extras
    limits: tuple[Side, Side] | None = None
    """Of reduced scores: the same weight as low, and as high, as the real rows can lie."""
    offsets: Array | None = None
    """Where there are several slices, each of which rises on its own."""

    @lazy
    def side(self) -> Side:
        return Side(self.score, self.extras.weight_sum, self.offsets)

    @lazy
    def squares(self) -> Side:
        if self.extras.weight is None:
            return self.side
        return Side(self.score, self.extras.weight_square_sum, self.offsets)

    @property
    def lowest(self) -> Side:
        return self.limits[0] if self.limits else self.side

    @property
    def highest(self) -> Side:
        return self.limits[1] if self.limits else self.side

    @property
    def effective_n(self) -> Number:
        """How many equally weighted rows would be as informative (Kish's number)."""
        squares = self.squares.totals
        return self.side.totals**2 / where(squares > 0, squares, 1.0)

    def as_probabilities(self) -> Run:
        """Of a run of logits."""
        limits = None
        if self.limits:
            low, high = (Side(_rising_expit(side), side.weight_sum) for side in self.limits)
            limits = low, high
        return Run(_rising_expit(self.side), self.extras, limits, self.offsets)
