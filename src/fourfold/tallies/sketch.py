"""Sorted scores, and their reduction to a fixed size with a known error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.sorting import ordering
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.ranking import Side

FAN_IN = 4
"""Runs that were reduced equally often are reduced again in fours, so the error grows only with
the logarithm of the rows."""


def expit(logits: Array) -> Array:
    """The probabilities that logits stand for."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits.astype(np.float64)))


@dataclass(frozen=True)
class Run:
    """The rising scores of one class, with each row's extras in the same order."""

    score: Array
    extras: Extras
    slack: float = 0.0
    """At any threshold, the mass that this run flags is within `slack` of the true mass."""
    level: int = 0
    """How many reductions it has been through."""

    @lazy
    def side(self) -> Side:
        return Side(self.score, self.extras.mass)

    @lazy
    def squares(self) -> Side:
        return self.side if self.extras.weight is None else Side(self.score, self.extras.square)

    @property
    def effective_rows(self) -> float:
        """How many equally weighted rows would be as informative (Kish's number)."""
        squares = self.squares.total
        return self.side.total**2 / squares if squares else 0.0

    def as_probabilities(self) -> Run:
        """Of a run of logits. Rounding in the exponential must not disturb the order."""
        return replace(self, score=np.maximum.accumulate(expit(self.score)))

    @classmethod
    def interleave(cls, runs: Sequence[Run]) -> Run:
        """All the rows of several runs, in one order."""
        if len(runs) == 1:
            return runs[0]
        score, rows = ordering(np.concatenate([run.score for run in runs]))
        extras = Extras.join([run.extras for run in runs], [len(run.score) for run in runs])
        extras = extras.gathered(rows)
        return cls(score, extras, sum(run.slack for run in runs), max(run.level for run in runs))

    @np.errstate(all="ignore")  # a mean that overflows is clipped back into its group
    def reduced(self, points: int) -> Run:
        """At most about `2 * points` rows, each standing for neighbours of little mass.

        Groups are cut by mass and not by score, so a tight cluster of scores costs no accuracy.
        """
        score, extras, mass = self.score, self.extras._replace(block=None), self.extras.mass
        if not len(score):
            return replace(self, extras=extras, level=self.level + 1)
        starts = np.flatnonzero(np.concatenate([[True], score[1:] != score[:-1]]))
        if len(starts) > points:
            # A tie that straddles a cut becomes a group of its own, which moves no score.
            cuts = np.arange(1, points) * (self.side.total / points)
            rows = cuts.astype(np.int64) if mass is None else mass.cumsum().searchsorted(cuts)
            at = score.take(rows, mode="clip")
            ends = [[0], score.searchsorted(at), score.searchsorted(at, "right")]
            starts = np.unique(np.concatenate(ends))
            starts = starts[starts < len(score)]
        stops = np.append(starts[1:], len(score))

        def total(column: Array | None) -> Array:
            if column is None:
                return (stops - starts).astype(np.float64)
            return np.add.reduceat(column, starts, dtype=np.float64)

        held, low, high = total(mass), score[starts], score[stops - 1]
        mean = np.fmin(np.fmax(total(times(score, mass)) / held, low), high).astype(score.dtype)
        weight = None if extras.weight is None else total(extras.square) / held
        fp, fn = (None if c is None else total(times(c, mass)) / held for c in extras[3:])
        return Run(
            mean,
            Extras(held if weight is None else held / weight, weight, None, fp, fn),
            self.slack + float(held[low != high].max(initial=0.0)),
            self.level + 1,
        )


def settle(runs: Sequence[Run], points: int) -> tuple[Run, ...]:
    """The same rows in fewer than `FAN_IN` runs per level."""
    kept: list[Run] = []
    waiting, level = list(runs), 0
    while waiting:
        peers = [run for run in waiting if run.level == level]
        waiting = [run for run in waiting if run.level != level]
        if len(peers) >= FAN_IN:
            waiting.append(Run.interleave(peers).reduced(points))
        else:
            kept += peers
        level += 1
    return tuple(kept)
