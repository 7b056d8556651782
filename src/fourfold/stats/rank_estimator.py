"""Estimates and comparisons from one model's sorted scores."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.formulas.label_metrics import mean_support
from fourfold.formulas.rank_metrics import RankMetric
from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number, anywhere, maximum, spread
from fourfold.kernels.threads import each, spans
from fourfold.stats.estimator import HANDFUL, Estimator, PairedNoise
from fourfold.stats.intervals import NAN, Estimate
from fourfold.stats.row_set import RowSet
from fourfold.stats.sorted_column import PlacedColumn, SortedColumn
from fourfold.stats.variance import Jackknife, allowing_for_sample, row_variance
from fourfold.tallies.extras import times
from fourfold.tallies.runs import expit
from fourfold.tallies.scored_rows import LIKELIEST, UNKNOWN

_RARE = 1 << 14  # rows of a class that others are placed among faster than all are sorted
_TILE = 1 << 21  # scores that are turned from rows into columns at a time
_JOBS, _JOB_COLUMNS = 16, 16  # each job holds a number per row, so there are few


class _InColumn(NamedTuple):
    """A ranking metric of one score column, against one class and the rest."""

    value: Number
    baseline: Number
    bound: Number
    support: Number = NAN
    optimism: Number = 0.0
    standard_error: Number = NAN
    """DeLong's, for independent rows. NaN where each row's influence is kept instead."""


class _Measured(NamedTuple):
    """A metric's macro average over the score columns, and its value in each."""

    estimate: Estimate
    baseline: Number
    columns: dict[int, _InColumn]
    """Those with both positive and negative rows."""
    influence: Array | None = None
    """Each row's on the average; past the memory budget, each sampled row's. None if unneeded."""


def _across(numbers: Iterable[Number]) -> Array:
    """Numbers stacked by score column, with slices along the second axis if there are any."""
    return np.array(np.broadcast_arrays(*numbers))


class RankEstimator(Estimator[RankMetric]):
    """A score, averaged over its columns where there is one per class, with DeLong's variance.

    Many columns are sorted a few at a time, so that they are never all held in sorted form.
    """

    def __init__(
        self, rows: RowSet, model: int, columns: Sequence[int], logits: bool = False
    ) -> None:
        """With `logits`, ranking metrics sort the logits, and the others their probabilities."""
        assert rows.scores
        self._rows, self._scores, self._model, self.columns = rows, rows.scores, model, columns
        self._logits, self._measured = logits, dict[str, _Measured]()
        self._weighted = rows.setting.layout.weight is not None
        paired = sum(m.score is not None for m in rows.setting.layout.models) > 1
        self._traced = (
            (paired and columns != [LIKELIEST]) or bool(rows.setting.design) or len(columns) > 1
        )

    @property
    def jackknife(self) -> Jackknife | None:
        return self._rows.jackknife

    def _as_kept(self, column: int, traced: bool) -> SortedColumn:
        return SortedColumn(*self._scores.sort(self._model, column, traced))

    def sorted(self, column: int, traced: bool = False) -> SortedColumn:
        """A column's sorted scores. If `traced`, each keeps its row, for influences."""
        kept = self._as_kept(column, traced)
        return kept.as_probabilities() if self._logits else kept

    @lazy
    def _only_as_kept(self) -> SortedColumn:
        return self._as_kept(self.columns[0], self._traced)

    @lazy
    def only(self) -> SortedColumn:
        """The one column of a binary model."""
        return self._only_as_kept.as_probabilities() if self._logits else self._only_as_kept

    def _ordered(self, metric: RankMetric, columns: Sequence[int]) -> Iterator[SortedColumn]:
        """Some consecutive columns, each in the cheapest form that serves the metric."""
        scores, by_value = self._scores, "probabilities" in metric.needs
        if len(self.columns) == 1:
            yield self.only if by_value else self._only_as_kept
        elif by_value or not scores.exact:
            yield from ((self.sorted if by_value else self._as_kept)(c, True) for c in columns)
        else:
            rows, offsets = scores.unscored, scores.segmented.offsets if scores.slices > 1 else None
            large = is_large(np.broadcast_to(0, (len(rows), len(self.columns))))
            placed = offsets is None and not (rows.truth.ndim == 2 and rows.partly_labelled)
            for part in spans(len(columns), max(1, _TILE // len(rows))):
                tile = scores.transposed(self._model, columns[part])
                for column, score in zip(columns[part], tile, strict=True):
                    if placed and len(positives := rows.of_class(column)) <= _RARE:
                        yield PlacedColumn(score, positives, rows.extras, large)
                    else:
                        yield SortedColumn(*rows.scored(column, score).sort(0, 1, True, offsets))

    def _in_column(
        self, metric: RankMetric, column: int, ordered: SortedColumn, out: Array | None
    ) -> _InColumn | None:
        """The metric in one column, or None if undefined. Adds each row's influence to `out`."""
        ranking, value = ordered.ranking, metric.compute(ordered.ranking)
        if not anywhere(value == value):
            return None
        baseline = metric.baseline(ranking) if metric.baseline else NAN
        result = _InColumn(value, baseline, ordered.bound(metric, value))
        rows = [run.effective_n for run in ordered.runs]
        optimism = metric.optimism(*map(float, rows)) if metric.optimism else 0.0
        result = result._replace(support=metric.support(*rows), optimism=optimism)
        if metric.row_influence:
            of_rows = metric.row_influence(ranking)
            if out is not None and (sample := self._scores.sample):
                lone = sample.lone(self._model, column)
                out += of_rows((expit if self._logits else np.asarray)(lone.score(0)), lone.truth)
            variance = sum(
                times(of_rows(run.score, positive) ** 2, run.extras.weight_square_sum).sum()
                for run, positive in zip(ordered.runs, (True, False), strict=True)
            )
            return result._replace(standard_error=variance**0.5)
        if not metric.influence:
            return result
        moves = metric.influence(ranking, value)
        if out is not None and self._scores.exact:
            ordered.add_influence(moves, out)
            return result
        if out is not None and (sample := self._scores.sample):
            lone = sample.lone(self._model, column)
            known = lone.truth != UNKNOWN
            out += ordered.influence_on(moves, lone.score(0), lone.truth == 1) * known
        return result._replace(standard_error=ordered.variance(moves) ** 0.5)

    def _in_columns(
        self, metric: RankMetric, part: slice
    ) -> tuple[dict[int, _InColumn], Array | None]:
        columns, traced = (
            self.columns[part],
            self._traced and (metric.influence or metric.row_influence),
        )
        influence = np.zeros(len(rows)) if traced and (rows := self._scores.unscored) else None
        pairs = zip(columns, self._ordered(metric, columns), strict=True)
        results = {at: self._in_column(metric, at, ordered, influence) for at, ordered in pairs}
        return {column: result for column, result in results.items() if result}, influence

    def _variance(self, influence: Array, support: Number) -> Number:
        variance = row_variance(influence, self._scores.segmented, self.jackknife)
        return (
            variance
            if self._scores.exact
            else allowing_for_sample(variance, len(influence), support)
        )

    @lazy
    def _heavy_support(self) -> Number:
        """The positives' weight in typical negative rows, which is few if those are downsampled."""
        pos, neg = self._only_as_kept.runs
        return ratio(pos.side.totals * neg.side.totals, neg.squares.totals)

    def _measure(self, metric: RankMetric) -> _Measured:
        scores, width = self._scores, len(self.columns)
        jobs = spans(width, max(_JOB_COLUMNS, -(-width // _JOBS)))
        work = partial(self._in_columns, metric)
        # Threads pay only where the rows, not Python, take a column's time.
        heavy = len(jobs) > 1 and scores.exact and len(scores.unscored) > _RARE
        parts = each(work, jobs) if heavy else list(map(work, jobs))
        columns = {column: result for results, _ in parts for column, result in results.items()}
        if not columns:
            return _Measured(Estimate(NAN), NAN, columns)
        table = np.empty(
            (len(_InColumn._fields), len(columns), *np.shape(next(iter(columns.values())).value))
        )
        for at, result in enumerate(columns.values()):
            for row, number in zip(table, result, strict=True):
                row[at] = number
        defined = table[0] == table[0]
        count = defined.sum(axis=0)
        mean = _InColumn(*np.where(defined, table, 0).sum(axis=1) / count)
        support = mean_support(
            count, np.where(defined, _InColumn(*table).support ** -2.0, 0).sum(axis=0)
        )
        # Exact for one column; for several, the most that any correlation could give.
        variance = NAN if self._rows.setting.design else mean.standard_error**2
        if (influence := parts[0][1]) is not None:
            for _, more in parts[1:]:
                influence += more
            influence /= spread(np.maximum(count, 1), scores.segmented.slices)
            if width > 1 or anywhere(variance != variance):
                variance = np.fmin(variance, self._variance(influence, support))
        level = self._rows.setting.level
        estimate = level.bounded(mean.value, variance, support, metric.bounds)
        estimate = estimate._replace(low=maximum(estimate.low - mean.optimism, metric.bounds[0]))
        if metric.mixes_true_classes and self._weighted:
            estimate = level.lowered(estimate, self._heavy_support, metric.bounds)
        return _Measured(
            estimate.widened(mean.bound, metric.bounds), mean.baseline, columns, influence
        )

    def _of(self, metric: RankMetric) -> _Measured:
        if metric.name not in self._measured:
            self._measured[metric.name] = self._measure(metric)
        return self._measured[metric.name]

    def takes_slices(self, metric: RankMetric) -> bool:
        return metric.sliced

    def estimate(self, metric: RankMetric) -> Estimate:
        return self._of(metric).estimate

    def per_column(self, metric: RankMetric) -> dict[int, float]:
        """The metric's value in each column with both positives and negatives, for one slice."""
        return {column: float(result.value) for column, result in self._of(metric).columns.items()}

    def baseline(self, metric: RankMetric) -> Number:
        return self._of(metric).baseline

    def shifts(self, metric: RankMetric) -> Array:
        influence = self._of(metric).influence
        assert self.jackknife and influence is not None
        return self.jackknife.shifts(times(influence, self._scores.unscored.extras.weight_sum))

    def paired_noise(self, metric: RankMetric, first: Self) -> PairedNoise | None:
        """By the paired difference of influences, as in DeLong's test. None without rows."""
        ours, theirs = self._of(metric), first._of(metric)
        if ours.influence is None or theirs.influence is None:
            return None
        values = _across(column.value for column in ours.columns.values())
        supports = _across(column.support for column in ours.columns.values())
        if len(supports) > 1 and ours.columns.keys() == theirs.columns.keys():
            apart = abs(values - _across(column.value for column in theirs.columns.values()))
            supports = np.where(supports < 2 * HANDFUL, np.fmax(supports, 1 / apart), supports)
        defined = values == values
        support = mean_support(
            defined.sum(axis=0), np.where(defined, supports**-2.0, 0).sum(axis=0)
        )
        if first._rows is self._rows:
            variance = self._variance(ours.influence - theirs.influence, ours.estimate.support)
        else:
            variance = self.paired_by_cluster(metric, first)
        if metric.mixes_true_classes and self._weighted:  # allow for one more heavy false alarm
            step = maximum(ours.estimate.value, theirs.estimate.value) / (1 + self._heavy_support)
            variance = variance + np.nan_to_num(step**2)
        # A floor, not a pad, so that DeLong's own test stands wherever rows are not too few.
        return PairedNoise(maximum(variance, support**-2.0), support=math.inf)
