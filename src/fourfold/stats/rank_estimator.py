"""Estimates and comparisons from one model's sorted scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fourfold.formulas.calibration import bin_scores, even_edges
from fourfold.formulas.declaration import Metric
from fourfold.formulas.label_metrics import mean_support
from fourfold.formulas.rank_metrics import Influence
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.sorting import add_at
from fourfold.kernels.threads import each
from fourfold.stats.intervals import NAN, Estimate, Gap, Level
from fourfold.stats.noise import row_variance, widened
from fourfold.tallies.kept_scores import JoinedScores
from fourfold.tallies.ranking import Ranking, Side, Steps
from fourfold.tallies.sketch import Run


def _shifted(influence: Influence) -> tuple[Influence, float, float]:
    """With each step's inherited shifts added, and the totals that later steps inherit."""
    if influence.positive_shift is None or influence.negative_shift is None:
        return influence, 0.0, 0.0
    up, down = influence.positive_shift.cumsum(), influence.negative_shift.cumsum()
    tied, beneath = influence.tied + down, influence.beneath + (down - influence.negative_shift)
    done = influence._replace(positive=influence.positive + up, tied=tied, beneath=beneath)
    return done, float(up[-1]), float(down[-1])


def _spread(values: Array, ends: Array) -> Array:
    """Each value repeated up to its end position; several times faster than `np.repeat`."""
    return values.take(np.bincount(ends)[:-1].cumsum())


def _power_sums(mass: Array, values: Array) -> Array:
    weighted = mass * values
    return np.array([mass.sum(), weighted.sum(), np.einsum("i,i", weighted, values)])


class SortedColumn:
    """One score column, sorted for one class against the rest."""

    def __init__(self, runs: Sequence[Run], origins: Sequence[Array]) -> None:
        self.runs, self._origins = runs, origins
        self.ranking = Ranking(runs[0].side, runs[1].side, walked=[])

    def _correction(self, influence: Influence, side: int) -> float:
        rows = self.runs[side].effective_rows
        return rows / (rows - 1) if influence.unbiased and rows > 1 + 1e-9 else 1.0

    def variance(self, metric: Metric, value: float) -> float:
        """Over independent rows, in pieces and without visiting the negatives one by one."""
        pos, neg = self.runs[0].squares, self.runs[1].squares

        def piece(steps: Steps) -> tuple[Any, ...]:
            assert metric.influence
            moves, up, down = _shifted(metric.influence(self.ranking, steps, value))
            tails = pos.mass_from(steps.edges)
            at, past = neg.mass_from(steps.below), neg.mass_from(steps.through)
            ours = _power_sums(tails[:-1] - tails[1:], moves.positive)
            theirs = _power_sums(past[:-1] - at[1:], moves.beneath[1:])
            if (tied := at - past).any():
                theirs += _power_sums(tied, moves.tied)
            rim = moves._replace(positive=None, tied=None, beneath=moves.beneath[0])
            return ours, theirs, up, down, at[0], past[-1], Influence(*rim[:4], rim.unbiased)

        positives = negatives = rise = fall = 0.0
        left = neg.total
        for ours, theirs, up, down, start, stop, rim in self.ranking.over_steps(piece):
            positives += ours @ (rise * rise, 2 * rise, 1)
            negatives += theirs @ (fall * fall, 2 * fall, 1)
            negatives += (left - start) * (rim.beneath + fall) ** 2
            rise, fall, left = rise + up, fall + down, stop
        negatives += left * (rim.above + fall) ** 2
        total = positives * self._correction(rim, 0) + negatives * self._correction(rim, 1)
        return max(0.0, float(total))

    def add_influence(self, metric: Metric, value: float, out: Array) -> None:
        """Add each row's influence, in the rows' own order."""
        influence, (pos_rows, neg_rows) = metric.influence, self._origins
        assert influence
        pieces = self.ranking.over_steps(
            lambda s: (s, *_shifted(influence(self.ranking, s, value)))
        )
        rises = np.cumsum([0, *(up for _, _, up, _ in pieces)])
        falls = np.cumsum([0, *(down for _, _, _, down in pieces)])
        starts, rim = [0, *(int(piece[0].through[-1]) for piece in pieces)], pieces[0][1]
        pos_scale, neg_scale = (math.sqrt(self._correction(rim, side)) for side in (0, 1))

        def add(at: int) -> None:
            steps, moves = pieces[at][:2]
            ours = _spread(moves.positive, steps.edges[1:] - steps.edges[0])
            add_at(out, pos_rows[steps.edges[0] : steps.edges[-1]], (ours + rises[at]) * pos_scale)
            ends = np.column_stack([steps.below, steps.through]).ravel() - starts[at]
            theirs = _spread(np.column_stack([moves.beneath, moves.tied]).ravel(), ends)
            add_at(out, neg_rows[starts[at] : starts[at + 1]], (theirs + falls[at]) * neg_scale)

        each(add, range(len(pieces)))
        out[neg_rows[starts[-1] :]] += (rim.above + falls[-1]) * neg_scale

    def effective(self) -> Ranking:
        """A stand-in whose totals are the effective rows of each class."""
        pos, neg = (Side(np.zeros(1), np.array([run.effective_rows])) for run in self.runs)
        return Ranking(pos, neg)

    def bound(self, metric: Metric, value: float) -> float:
        """How far reducing the scores can have moved a metric."""
        slacks = [run.slack for run in self.runs]
        if not any(slacks):
            return 0.0
        return (
            float(metric.error_bound(self.ranking, *slacks, value)) if metric.error_bound else NAN
        )


class RankEstimator:
    """A score, averaged over its columns where there is one per class.

    Many columns are sorted one at a time, so that only one is ever held in sorted form.
    """

    def __init__(
        self, reading: JoinedScores, model: int, columns: Sequence[int], paired: bool, level: Level
    ) -> None:
        self._reading, self._model, self.columns, self._level = reading, model, columns, level
        self._clustered = reading.clustered
        self._traced = reading.exact and (paired or self._clustered or len(columns) > 1)
        self._influences: dict[str, Array] = {}
        self._baselines: dict[str, float] = {}
        self.per_column: dict[int, float] = {}
        """The last metric's value in each column that has rows of both kinds."""

    def sorted(self, column: int, traced: bool = False) -> SortedColumn:
        return SortedColumn(*self._reading.sort(self._model, column, traced))

    @lazy
    def only(self) -> SortedColumn:
        """The one column of a binary model."""
        return self.sorted(self.columns[0], self._traced)

    def _tally(self, metric: Metric, classed: SortedColumn) -> Any:
        calibration = metric.tally == "calibration"
        return bin_scores(classed.ranking, even_edges()) if calibration else classed.ranking

    def _variance(self, influence: Callable[[slice], Array]) -> float:
        rows = self._reading.rows
        return row_variance(influence, len(rows.truth), rows.extras, self._level)

    def estimate(self, metric: Metric) -> Estimate:
        values, deviations, supports, bounds, baselines = {}, [], [], [], []
        influence = np.zeros(len(self._reading.rows.truth)) if self._traced else None
        for column in self.columns:
            classed = self.only if len(self.columns) == 1 else self.sorted(column, self._traced)
            value = float(metric.compute(self._tally(metric, classed)))
            if math.isnan(value):
                continue
            values[column] = value
            baselines.append(metric.baseline(classed.ranking) if metric.baseline else NAN)
            bounds.append(classed.bound(metric, value))
            if metric.influence and metric.support:
                supports.append(metric.support(classed.effective()))
                if influence is not None:
                    classed.add_influence(metric, value, influence)
                else:
                    deviations.append(math.sqrt(classed.variance(metric, value)))
        if not values:
            return Estimate(NAN)
        value, bound = math.fsum(values.values()) / len(values), float(np.mean(bounds))
        self._baselines[metric.name] = math.fsum(baselines) / len(baselines)
        if not supports or (self._clustered and influence is None):
            return Estimate(value, bound=bound)
        self.per_column = values
        if influence is not None:
            self._influences[metric.name] = influence = influence / len(values)
            variance = self._variance(influence.__getitem__)
        else:  # exact for one column; for several, the most that any correlation could give
            variance = float(np.mean(deviations)) ** 2
        support = mean_support(np.array(supports))
        estimate = self._level.bounded(value, variance, support, metric.bounds)
        return widened(estimate, bound, metric.bounds)

    def baseline(self, metric: Metric) -> float:
        """Of a metric that has been estimated."""
        return self._baselines.get(metric.name, NAN)

    def gap(self, metric: Metric, first: RankEstimator) -> Gap | None:
        """Against the first model, row by row. None once rows can no longer be paired."""
        if metric.name not in self._influences or metric.name not in first._influences:
            return None
        ours, theirs = self._influences[metric.name], first._influences[metric.name]
        return Gap(self._variance(lambda rows: ours[rows] - theirs[rows]))
