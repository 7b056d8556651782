"""The metrics of many slices at once, from the very formulas that serve one set of rows.

Tallies are stacked so that each total becomes an array with an entry per slice. What cannot be
stacked, such as clustered or reduced rows, is left to be estimated slice by slice.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, cast

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.formulas.label_metrics import CountMetric
from fourfold.formulas.rank_metrics import RankMetric
from fourfold.formulas.terms import MeanMetric
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.sorting import meet
from fourfold.kernels.threads import BLOCK, each
from fourfold.stats.contrasts import over
from fourfold.stats.count_estimator import CountStack
from fourfold.stats.division import Division
from fourfold.stats.intervals import NAN, Level
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.sorted_column import SortedColumn
from fourfold.stats.subject import Classifier, class_shares
from fourfold.tallies.cells import Cells
from fourfold.tallies.counts import Number
from fourfold.tallies.extras import times
from fourfold.tallies.ranking import Ranking, Steps
from fourfold.tallies.runs import Run
from fourfold.tallies.sums import Means

R = TypeVar("R")

_MOST_CELLS = 1 << 18  # of all slices together; past this the rows, not Python, take the time


class _Sides:
    """As `Side`, for one class in several slices. Positions have a column for each."""

    def __init__(self, scores: Sequence[Array], masses: Sequence[Array] | None) -> None:
        self._scores, self._masses = scores, masses
        self._sizes = np.array([len(own) for own in scores])
        self._starts = self._sizes.cumsum() - self._sizes
        self.total = self.mass_from(np.zeros(len(scores), np.intp))

    @lazy
    def score(self) -> Array:
        return np.concatenate(self._scores)

    @lazy
    def mass(self) -> Array | None:
        return None if self._masses is None else np.concatenate(self._masses)

    @lazy
    def _tails(self) -> Array:
        table = np.zeros((self._sizes.max() + 1, len(self._sizes)))
        for column, own in zip(table.T, self._masses or (), strict=True):
            column[: len(own)] = own[::-1].cumsum()[::-1]
        return table

    def mass_from(self, positions: Array) -> Array:
        if self._masses is None:
            return np.asarray(np.subtract(self._sizes, positions, dtype=np.float64))
        return np.asarray(self._tails[positions, np.arange(len(self._sizes))])

    def cuts(self, edges: Array) -> Array:
        inner = [own.searchsorted(edges) for own in self._scores]
        cuts: Array = np.column_stack([0 * self._sizes, inner, self._sizes]) + self._starts[:, None]
        return cuts


class _Runs:
    """As `Run`."""

    def __init__(self, runs: Sequence[Run]) -> None:
        scores, first = [run.score for run in runs], runs[0].extras
        weighed = any(run.extras.count is not None for run in runs) or first.weight is not None
        masses = (
            [times(np.ones(len(run.score)), run.extras.mass) for run in runs] if weighed else None
        )
        self.side = self.squares = _Sides(scores, masses)
        if first.weight is not None:
            self.squares = _Sides(scores, [np.asarray(run.extras.square) for run in runs])
        self.effective_rows = over(self.side.total**2, self.squares.total)


class _Rankings:
    """As `Ranking`, with all steps in one piece. Shorter columns start with steps of no mass."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs, self.runs = runs, (_Runs(runs[::2]), _Runs(runs[1::2]))
        self.pos, self.neg = (own.side for own in self.runs)

    @lazy
    def _steps(self) -> Steps:
        size = max(1, *(len(run.score) for run in self._runs[::2]))
        table = np.zeros((3, len(self._runs) // 2, size + 1), np.intp)
        for at, (pos, neg) in enumerate(zip(self._runs[::2], self._runs[1::2], strict=True)):
            for row, own in zip(
                table, meet(pos.score, neg.score, True) if len(pos.score) else (), strict=False
            ):
                row[at, size + 1 - len(own) :] = own
        return Steps(table[0].T, table[1].T[1:], table[2].T[1:])

    def over_steps(self, work: Callable[[Steps], R]) -> list[R]:
        return [work(self._steps)]

    def add(self, term: Callable[[Steps], Array]) -> Array:
        return np.asarray(term(self._steps).sum(axis=0))


def _ranked(
    metrics: Sequence[RankMetric], runs: Sequence[Run], logits: bool, level: Level
) -> Array:
    """Per metric, the rows of `Stacked.estimates`."""
    order, found = _Rankings(runs), []
    chances = _Rankings([run.as_probabilities() for run in runs]) if logits else order
    for metric in metrics:
        own = chances if "probabilities" in metric.needs else order
        ranking = cast(Ranking, own)
        value = metric(ranking)
        limits: tuple[Number, Number] = NAN, NAN
        if metric.influence:
            column = SortedColumn(cast("Sequence[Run]", own.runs), (), ranking)
            support = metric.support(*(run.effective_rows for run in column.runs))
            variance = column.variance(metric.influence(ranking, value))
            limits = level.within(value, variance, support, metric.bounds)
        baseline = np.where(
            np.isnan(value), NAN, metric.baseline(ranking) if metric.baseline else NAN
        )
        found.append(np.broadcast_arrays(value, *limits, baseline))
    return np.array(found)


def _alike(sizes: Array) -> Iterator[Array]:
    """Groups of slices that fit the cache together, and need little padding."""
    order, start = sizes.argsort(kind="stable"), 0
    for stop in range(1, len(order) + 1):
        if stop == len(order) or (stop + 1 - start) * sizes[order[stop]] > BLOCK:
            yield order[start:stop]
            start = stop


class Stacked:
    """One classifier on the slices of a division, whose rows are independent."""

    def __init__(self, division: Division, subject: Classifier) -> None:
        self._division, self._subject, self._setting = division, subject, subject.setting

    @lazy
    def counts(self) -> CountStack | None:
        whole, setting = self._subject.tallied, self._setting
        parts, truth, pred = self._division.answers(self._subject)
        size = len(whole.labels)
        keys, cell = np.unique(truth.astype(np.intp) * size + pred, return_inverse=True)
        if parts.size * max(len(keys), size) > _MOST_CELLS:
            return None
        given = {"count": parts.count, "mass": parts.mass, "square": parts.square}
        totals = {
            name: np.bincount(parts.part * len(keys) + cell, own, parts.size * len(keys)).reshape(
                parts.size, -1
            )
            for name, own in given.items()
            if name in whole.cells.totals
        }
        axes = {
            name: Coded(codes, whole.labels)
            for name, codes in zip(("truth", "pred"), np.divmod(keys, size), strict=True)
        }
        role = whole.role
        if setting.positive is None and setting.options.labels is None:
            role = role * (
                np.bincount(parts.part * size + truth, minlength=parts.size * size) > 0
            ).reshape(-1, size)
        return CountStack(
            Cells(axes, totals), whole.labels, role, setting.level, len(setting.classes)
        )

    def _of_means(self, metrics: Sequence[MeanMetric], counts: CountStack) -> Array:
        shares, found = counts.counts.actual / counts.counts.total, []
        for summary, own in zip(self._division.summaries, shares, strict=True):
            sums = summary.sums[self._subject.model]
            assert sums
            estimator = MeanEstimator(Means.of(sums, class_shares(own)), self._setting.level)
            found.append([(*estimator.limits(m), estimator.baseline(m)) for m in metrics])
        return np.transpose(found, (1, 2, 0))

    def _of_ranks(self, metrics: Sequence[RankMetric]) -> Array:
        runs, logits = self._division.lone_runs(self._subject), self._subject.output.logits
        groups = list(_alike(np.array([len(run.score) + 1 for run in runs[::2]])))

        def work(group: Array) -> Array:
            own = [runs[2 * at + side] for at in group.tolist() for side in (0, 1)]
            return _ranked(metrics, own, logits, self._setting.level)

        return np.concatenate(each(work, groups), axis=2)[..., np.concatenate(groups).argsort()]

    def estimates(self) -> dict[str, Array]:
        """Per metric that stacks: rows of values, lower limits, upper limits and baselines."""
        subject, counts, found = self._subject, self.counts, dict[str, Array]()
        if counts is None:
            return found
        metrics = [self._setting.metrics[name] for name in subject.estimators]
        for metric in metrics:
            if isinstance(metric, CountMetric) and counts.holds(metric):
                found[metric.name] = np.array(np.broadcast_arrays(*counts.estimates(metric)))
        if means := [metric for metric in metrics if isinstance(metric, MeanMetric)]:
            found |= zip((m.name for m in means), self._of_means(means, counts), strict=True)
        exact = all(own.ranks and own.ranks.exact for own in self._division.summaries)
        ranks = [metric for metric in metrics if isinstance(metric, RankMetric) and metric.stacks]
        if ranks and exact and self._setting.positive is not None:
            found |= zip((m.name for m in ranks), self._of_ranks(ranks), strict=True)
        return found
