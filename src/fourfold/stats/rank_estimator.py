"""Estimates and comparisons from one model's sorted scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fourfold.formulas.label_metrics import mean_support
from fourfold.formulas.rank_metrics import RankMetric
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.lazy import lazy
from fourfold.kernels.threads import each, spans
from fourfold.stats.estimator import HANDFUL, Gap
from fourfold.stats.intervals import NAN, Estimate, Level
from fourfold.stats.noise import row_variance, widened
from fourfold.stats.sorted_column import PlacedColumn, SortedColumn
from fourfold.tallies.kept_scores import JoinedScores

_RARE = 1 << 14  # rows of a class that others are placed among faster than all are sorted
_TILE = 1 << 21  # scores that are turned from rows into columns at a time
_JOBS, _JOB_COLUMNS = 16, 16  # each job holds a number per row, so there are few


def allowing_for_sample(variance: float, sampled: int, support: float) -> float:
    """The most that a variance can be, given what some `sampled` rows say of it.

    Each row that moves the value adds about `unit`, so this is a limit on a Poisson count.
    """
    unit = 1 / (sampled * support)
    return variance + 2 * math.sqrt(variance * unit) + 3 * unit


class _InColumn(NamedTuple):
    """A metric in one column."""

    value: float
    baseline: float
    bound: float
    support: float = NAN
    luck: float = 0.0
    deviation: float = NAN
    """The standard error over independent rows, unless every row is traced."""


class _Measured(NamedTuple):
    """All that one pass over the columns finds out about a metric."""

    estimate: Estimate
    baseline: float
    columns: dict[int, _InColumn]
    """Those that have rows of both kinds."""
    influence: Array | None = None
    """That of each row, or past the budget of each sampled row, where rows are traced."""


class RankEstimator:
    """A score, averaged over its columns where there is one per class.

    Many columns are sorted a few at a time, so that they are never all held in sorted form.
    """

    def __init__(
        self,
        reading: JoinedScores,
        model: int,
        columns: Sequence[int],
        paired: bool,
        level: Level,
        logits: bool = False,
    ) -> None:
        """With `logits`, metrics of the order use those, and all else their probabilities."""
        self._reading, self._model, self.columns, self._level = reading, model, columns, level
        self._logits, self._measured = logits, dict[str, _Measured]()
        self._traced = paired or reading.clustered or len(columns) > 1

    def _as_kept(self, column: int, traced: bool) -> SortedColumn:
        return SortedColumn(*self._reading.sort(self._model, column, traced, blocks=traced))

    def sorted(self, column: int, traced: bool = False) -> SortedColumn:
        """Only `traced` rows keep their places and their clusters."""
        found = self._as_kept(column, traced)
        return found.as_probabilities() if self._logits else found

    @lazy
    def _only_as_kept(self) -> SortedColumn:
        return self._as_kept(self.columns[0], self._traced)

    @lazy
    def only(self) -> SortedColumn:
        """The one column of a binary model."""
        return self._only_as_kept.as_probabilities() if self._logits else self._only_as_kept

    def _ordered(self, metric: RankMetric, columns: Sequence[int]) -> Iterator[SortedColumn]:
        """Some consecutive columns, each in the cheapest form that serves the metric."""
        reading, by_value = self._reading, "probabilities" in metric.needs
        if len(self.columns) == 1:
            yield self.only if by_value else self._only_as_kept
        elif by_value or not reading.exact:
            yield from ((self.sorted if by_value else self._as_kept)(c, True) for c in columns)
        else:
            rows = reading.unscored
            large = is_large(np.broadcast_to(0, (len(rows), len(self.columns))))
            for part in spans(len(columns), max(1, _TILE // len(rows))):
                tile = reading.transposed(self._model, columns[part])
                for column, score in zip(columns[part], tile, strict=True):
                    if len(positives := rows.of_class(column)) <= _RARE:
                        yield PlacedColumn(score, positives, rows.extras, large)
                    else:
                        yield SortedColumn(*rows.scored(column, score).sort(0, 1, traced=True))

    def _in_column(
        self, metric: RankMetric, column: int, own: SortedColumn, out: Array | None
    ) -> _InColumn | None:
        """Each row's influence is added to `out`."""
        if math.isnan(value := float(metric(own.ranking))):
            return None
        baseline = metric.baseline(own.ranking) if metric.baseline else NAN
        found = _InColumn(value, baseline, own.bound(metric, value))
        if not metric.influence:
            return found
        rows, moves = [run.effective_rows for run in own.runs], metric.influence(own.ranking, value)
        luck = metric.optimism(*rows) if metric.optimism else 0.0
        found = found._replace(support=metric.support(*rows), luck=luck)
        if out is not None and self._reading.exact:
            own.add_influence(moves, out)
            return found
        if out is not None and (sample := self._reading.sample):
            lone = sample.lone(self._model, column)
            out += own.influence_on(moves, lone.score(0), lone.truth == 1)
        return found._replace(deviation=math.sqrt(own.variance(moves)))

    def _in_columns(
        self, metric: RankMetric, part: slice
    ) -> tuple[dict[int, _InColumn], Array | None]:
        columns, traced = self.columns[part], self._traced and metric.influence
        influence = np.zeros(len(rows)) if traced and (rows := self._reading.unscored) else None
        pairs = zip(columns, self._ordered(metric, columns), strict=True)
        found = {column: self._in_column(metric, column, own, influence) for column, own in pairs}
        return {column: own for column, own in found.items() if own}, influence

    def _variance(self, influence: Callable[[slice], Array], support: float) -> float:
        rows = self._reading.unscored
        variance = row_variance(influence, len(rows), rows.extras, self._level)
        return (
            variance if self._reading.exact else allowing_for_sample(variance, len(rows), support)
        )

    def _measure(self, metric: RankMetric) -> _Measured:
        reading, width = self._reading, len(self.columns)
        jobs = spans(width, max(_JOB_COLUMNS, -(-width // _JOBS)))
        work = partial(self._in_columns, metric)
        # Threads pay only where the rows, not Python, take a column's time.
        heavy = len(jobs) > 1 and reading.exact and len(reading.unscored) > _RARE
        parts = each(work, jobs) if heavy else list(map(work, jobs))
        columns = {column: own for found, _ in parts for column, own in found.items()}
        if not columns:
            return _Measured(Estimate(NAN), NAN, columns)
        mean = _InColumn(*[math.fsum(v) / len(v) for v in zip(*columns.values(), strict=True)])
        if not metric.influence:
            return _Measured(Estimate(mean.value, bound=mean.bound), mean.baseline, columns)
        support = mean_support(np.array([own.support for own in columns.values()]))
        # Exact for one column; for several, the most that any correlation could give.
        variance, influence = NAN if reading.clustered else mean.deviation**2, parts[0][1]
        if influence is not None:
            for _, more in parts[1:]:
                influence += more
            influence /= len(columns)
            if width > 1 or math.isnan(variance):
                variance = np.fmin(variance, self._variance(influence.__getitem__, support))
        if math.isnan(variance):
            return _Measured(Estimate(mean.value, bound=mean.bound), mean.baseline, columns)
        estimate = self._level.bounded(mean.value, float(variance), support, metric.bounds)
        estimate = estimate._replace(low=max(estimate.low - mean.luck, metric.bounds[0]))
        estimate = widened(estimate, mean.bound, metric.bounds)
        return _Measured(estimate, mean.baseline, columns, influence)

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
        return {column: own.value for column, own in self._of(metric).columns.items()}

    def baseline(self, metric: RankMetric) -> float:
        return self._of(metric).baseline

    def baseline_p_value(self, metric: RankMetric) -> float:
        return NAN

    def gap(self, metric: RankMetric, first: Self) -> Gap | None:
        """Against the first model, row by row. None where no rows are left to pair."""
        own, other = self._of(metric), first._of(metric)
        ours, theirs = own.influence, other.influence
        if ours is None or theirs is None:
            return None
        supports = np.array([found.support for found in own.columns.values()])
        if len(supports) > 1 and own.columns.keys() == other.columns.keys():
            apart = np.abs([f.value - other.columns[at].value for at, f in own.columns.items()])
            supports = np.where(supports < 2 * HANDFUL, np.maximum(supports, 1 / apart), supports)
        variance = self._variance(lambda rows: ours[rows] - theirs[rows], own.estimate.support)
        # A floor, not a pad, so that DeLong's own test stands wherever rows are not too few.
        return Gap(max(variance, mean_support(supports) ** -2), support=math.inf)
