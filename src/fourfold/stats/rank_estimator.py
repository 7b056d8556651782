"""Estimates and comparisons from one model's sorted scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.formulas.label_metrics import mean_support
from fourfold.formulas.rank_metrics import Influence, Moves, RankMetric
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.sorting import add_at
from fourfold.kernels.threads import each
from fourfold.stats.estimator import HANDFUL, Gap
from fourfold.stats.intervals import NAN, Estimate, Level
from fourfold.stats.noise import row_variance, widened
from fourfold.tallies.kept_scores import JoinedScores
from fourfold.tallies.ranking import Ranking, Steps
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
        self.runs, self.origins = runs, origins
        self.ranking = Ranking(runs[0].side, runs[1].side, walked=[])

    def _correction(self, unbiased: bool, side: int) -> float:
        rows = self.runs[side].effective_rows
        return rows / (rows - 1) if unbiased and rows > 1 + 1e-9 else 1.0

    def variance(self, influence: Moves) -> float:
        """Over independent rows, in pieces and without visiting the negatives one by one."""
        pos, neg = self.runs[0].squares, self.runs[1].squares

        def piece(steps: Steps) -> tuple[Any, ...]:
            moves, up, down = _shifted(influence(steps))
            tails = pos.mass_from(steps.edges)
            at, past = neg.mass_from(steps.below), neg.mass_from(steps.through)
            ours = _power_sums(tails[:-1] - tails[1:], moves.positive)
            theirs = _power_sums(past[:-1] - at[1:], moves.beneath[1:])
            if (tied := at - past).any():
                theirs += _power_sums(tied, moves.tied)
            rim = moves.beneath[0], moves.above, moves.unbiased
            return ours, theirs, up, down, at[0], past[-1], rim

        positives = negatives = rise = fall = 0.0
        left = neg.total
        for ours, theirs, up, down, start, stop, rim in self.ranking.over_steps(piece):
            beneath, above, unbiased = rim
            positives += ours @ (rise * rise, 2 * rise, 1)
            negatives += theirs @ (fall * fall, 2 * fall, 1)
            negatives += (left - start) * (beneath + fall) ** 2
            rise, fall, left = rise + up, fall + down, stop
        negatives += left * (above + fall) ** 2
        total = positives * self._correction(unbiased, 0) + negatives * self._correction(
            unbiased, 1
        )
        return max(0.0, float(total))

    def add_influence(self, influence: Moves, out: Array) -> None:
        """Add each row's influence, in the rows' own order."""
        pos_rows, neg_rows = self.origins
        pieces = self.ranking.over_steps(lambda s: (s, *_shifted(influence(s))))
        rises = np.cumsum([0, *(up for _, _, up, _ in pieces)])
        falls = np.cumsum([0, *(down for _, _, _, down in pieces)])
        starts, rim = [0, *(int(piece[0].through[-1]) for piece in pieces)], pieces[0][1]
        pos_scale, neg_scale = (math.sqrt(self._correction(rim.unbiased, side)) for side in (0, 1))

        def add(at: int) -> None:
            steps, moves = pieces[at][:2]
            ours = _spread(moves.positive, steps.edges[1:] - steps.edges[0])
            add_at(out, pos_rows[steps.edges[0] : steps.edges[-1]], (ours + rises[at]) * pos_scale)
            ends = np.column_stack([steps.below, steps.through]).ravel() - starts[at]
            theirs = _spread(np.column_stack([moves.beneath, moves.tied]).ravel(), ends)
            add_at(out, neg_rows[starts[at] : starts[at + 1]], (theirs + falls[at]) * neg_scale)

        each(add, range(len(pieces)))
        out[neg_rows[starts[-1] :]] += (rim.above + falls[-1]) * neg_scale

    def bound(self, metric: RankMetric, value: float) -> float:
        """How far reducing the scores can have moved a metric."""
        pos, neg = (run.slack for run in self.runs)
        return float(metric.error_bound(self.ranking, pos, neg, value)) if pos or neg else 0.0


class _Measured(NamedTuple):
    """All that one pass over the columns finds out about a metric."""

    estimate: Estimate
    baseline: float
    values: dict[int, float]
    """Its value in each column that has rows of both kinds."""
    influence: Array | None = None
    """That of each row, where rows are traced."""
    supports: Sequence[float] = ()
    """The rows that each of those values rests on."""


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
        self._measured: dict[str, _Measured] = {}

    def sorted(self, column: int, traced: bool = False) -> SortedColumn:
        return SortedColumn(*self._reading.sort(self._model, column, traced))

    @lazy
    def only(self) -> SortedColumn:
        """The one column of a binary model."""
        return self.sorted(self.columns[0], self._traced)

    def _variance(self, influence: Callable[[slice], Array]) -> float:
        rows = self._reading.rows
        return row_variance(influence, len(rows.truth), rows.extras, self._level)

    def _measure(self, metric: RankMetric) -> _Measured:
        values, deviations, supports, bounds, baselines, luck = {}, [], [], [], [], 0.0
        traced = self._traced and metric.influence
        influence = np.zeros(len(self._reading.rows.truth)) if traced else None
        for column in self.columns:
            own = self.only if len(self.columns) == 1 else self.sorted(column, bool(traced))
            value = float(metric(own.ranking))
            if math.isnan(value):
                continue
            values[column] = value
            baselines.append(metric.baseline(own.ranking) if metric.baseline else NAN)
            bounds.append(own.bound(metric, value))
            if metric.influence:
                rows = [run.effective_rows for run in own.runs]
                supports.append(metric.support(*rows))
                luck += metric.optimism(*rows) if metric.optimism else 0.0
                moves = metric.influence(own.ranking, value)
                if influence is not None:
                    own.add_influence(moves, influence)
                else:
                    deviations.append(math.sqrt(own.variance(moves)))
        if not values:
            return _Measured(Estimate(NAN), NAN, values)
        value, bound = math.fsum(values.values()) / len(values), float(np.mean(bounds))
        baseline = math.fsum(baselines) / len(baselines)
        if not supports or (self._clustered and influence is None):
            return _Measured(Estimate(value, bound=bound), baseline, values)
        if influence is not None:
            influence /= len(values)
            variance = self._variance(influence.__getitem__)
        else:  # exact for one column; for several, the most that any correlation could give
            variance = float(np.mean(deviations)) ** 2
        support = mean_support(np.array(supports))
        estimate = self._level.bounded(value, variance, support, metric.bounds)
        estimate = estimate._replace(low=max(estimate.low - luck / len(values), metric.bounds[0]))
        estimate = widened(estimate, bound, metric.bounds)
        return _Measured(estimate, baseline, values, influence, supports)

    def _of(self, metric: RankMetric) -> _Measured:
        if metric.name not in self._measured:
            self._measured[metric.name] = self._measure(metric)
        return self._measured[metric.name]

    def holds(self, metric: RankMetric) -> bool:
        return True

    def estimate(self, metric: RankMetric) -> Estimate:
        return self._of(metric).estimate

    def per_column(self, metric: RankMetric) -> dict[int, float]:
        """The metric's value in each column that has rows of both kinds."""
        return self._of(metric).values

    def baseline(self, metric: RankMetric) -> float:
        return self._of(metric).baseline

    def baseline_p_value(self, metric: RankMetric) -> float:
        return NAN

    def gap(self, metric: RankMetric, first: Self) -> Gap | None:
        """Against the first model, row by row. None once rows can no longer be paired."""
        own, other = self._of(metric), first._of(metric)
        ours, theirs = own.influence, other.influence
        if ours is None or theirs is None:
            return None
        supports = np.array(own.supports)
        if len(supports) > 1 and own.values.keys() == other.values.keys():
            apart = abs(np.array([*own.values.values()]) - [*other.values.values()])
            supports = np.where(supports < 2 * HANDFUL, np.maximum(supports, 1 / apart), supports)
        variance = self._variance(lambda rows: ours[rows] - theirs[rows])
        return Gap(variance, support=mean_support(supports))
