"""The sorted scores of one class, each with the weight and costs of its row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.tallies.extras import Extras
from fourfold.tallies.ranking import Side


def expit(logits: Array) -> Array:
    """The probabilities that logits stand for."""
    with np.errstate(over="ignore"):
        probabilities: Array = 1 / (1 + np.exp(-logits.astype(np.float64)))
    return probabilities


def _rising_expit(logits: Array) -> Array:
    """Rounding in the exponential must not disturb the order."""
    return np.maximum.accumulate(expit(logits))


@dataclass(frozen=True)
class Run:
    """Rising scores, with each row's extras in the same order."""

    score: Array
    extras: Extras
    limits: tuple[Side, Side] | None = None
    """Of reduced scores: the same mass as low, and as high, as the real rows can lie."""

    @lazy
    def side(self) -> Side:
        return Side(self.score, self.extras.mass)

    @lazy
    def squares(self) -> Side:
        return self.side if self.extras.weight is None else Side(self.score, self.extras.square)

    @property
    def lowest(self) -> Side:
        return self.limits[0] if self.limits else self.side

    @property
    def highest(self) -> Side:
        return self.limits[1] if self.limits else self.side

    @property
    def effective_rows(self) -> float:
        """How many equally weighted rows would be as informative (Kish's number)."""
        squares = self.squares.total
        return self.side.total**2 / squares if squares else 0.0

    def as_probabilities(self) -> Run:
        """Of a run of logits."""
        if self.limits is None:
            return Run(_rising_expit(self.score), self.extras)
        low, high = (Side(_rising_expit(side.score), side.mass) for side in self.limits)
        return Run(_rising_expit(self.score), self.extras, (low, high))
