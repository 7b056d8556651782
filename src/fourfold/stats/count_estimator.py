"""Estimates and comparisons from one model's predicted labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.label_codes import positions
from fourfold.formulas.catalogue import METRICS
from fourfold.formulas.declaration import Metric, ratio
from fourfold.formulas.label_metrics import PER_CLASS, Share
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.lazy import lazy
from fourfold.stats.distributions import binomial_tail
from fourfold.stats.intervals import Estimate, Gap, Level
from fourfold.tallies.cells import Cells
from fourfold.tallies.counts import CLASS, Counts

MISSED, FALSE_ALARM, HIT = 2, 1, 3
"""A multilabel outcome: twice the truth plus the prediction."""


_NUDGES = np.array([[0, 1, 0, 0], [0, 1, 1, 0], [0, 1, 0, 1]])[:, :, None]
"""Whether hits, actual and predicted grow when a label is: left alone, hit, missed, named."""


class _Nudged:
    """Counts with `step` added to each cell in turn. A formula gives one value per cell."""

    def __init__(self, counts: Counts, truth: Array, pred: Array, step: complex) -> None:
        self._truth, self._pred, self._miss = truth, pred, truth != pred
        hits, actual, predicted = np.array(counts[:3])[:, None] + _NUDGES * step
        self._variants = Counts(hits, actual, predicted, counts.total + step, counts.role)

    def add(self, term: Callable[[Counts], Array]) -> Array:
        terms, truth = term(self._variants), self._truth
        hit, missed, named = terms[1:] - terms[0]
        changes = np.where(self._miss, missed[truth] + named[self._pred], hit[truth])
        return np.add.reduce(terms[0]) + changes


class _Margins:
    """What single-label and multilabel predictions share: counts per class, and per block."""

    labels: Sequence[Any]
    cells: Cells
    level: Level
    clustered: bool

    def margins(self, values: Array, block: Array | None = None) -> Counts:
        """The counts that per-cell values add up to, overall or per block."""
        raise NotImplementedError

    def _variance(self, compute: Callable[[Any], Any], value: float) -> float:
        return float(self.level.between_blocks(self._shifts(compute, value)))

    @lazy
    def weighted(self) -> bool:
        return "mass" in self.cells.totals

    @lazy
    def counts(self) -> Counts:
        return self.margins(self.cells.mass)

    @lazy
    def row_counts(self) -> Counts:
        """Counts of rows, whatever their weight."""
        return self.margins(self.cells.count) if self.weighted else self.counts

    @lazy
    def _squares(self) -> Counts:
        return self.margins(self.cells.square) if self.weighted else self.counts

    @lazy
    def effective(self) -> Counts:
        """Counts of equally weighted rows that would be as informative, class by class."""
        if not self.weighted:
            return self.counts
        actual = np.nan_to_num(ratio(self.counts.actual**2, self._squares.actual))
        scale = actual.sum() / self.counts.actual.sum()
        counts = Counts(*[part * scale for part in self.counts[:4]], self.counts.role)  # type: ignore[call-arg]
        return counts._replace(actual=actual)

    @lazy
    def _without_block(self) -> Counts:
        block = self.cells.axes["block"]
        used = sorted(block.labels)
        per_block = self.margins(self.cells.mass, positions(block, used))
        rest = [part.sum(axis=0) - part[: len(used)] for part in per_block[:4]]
        return Counts(*rest, self.counts.role)  # type: ignore[call-arg]

    def _shifts(self, compute: Callable[[Any], Any], value: Any) -> Array:
        return compute(self._without_block) - value

    def proportion(self, share: Share) -> Estimate:
        """A share of rows, or one for each class."""
        top, bottom = share(self.counts)
        value = ratio(top, bottom)
        if not (self.weighted or self.clustered):
            variance = ratio(value * (1 - value), bottom)
            return Estimate(value, *self.level.wilson(value, bottom), variance, bottom)
        top2, bottom2 = share(self._squares)
        if self.clustered:
            variance = self.level.between_blocks(self._shifts(lambda c: ratio(*share(c)), value))
        else:
            variance = ratio(top2 * (1 - value) ** 2 + (bottom2 - top2) * value**2, bottom**2)
        return self.level.bounded(value, variance, ratio(bottom**2, bottom2), (0, 1))

    def _shared(self, metric: Metric, share: Share) -> Estimate:
        estimate = self.proportion(share)
        if metric.from_share is None:
            return estimate
        value, low, high = map(metric.from_share, estimate[:3])
        return estimate._replace(value=value, low=low, high=high)

    def estimate(self, metric: Metric) -> Estimate:
        value = float(metric.compute(self.counts))
        if math.isnan(value):
            return Estimate(value)
        value = min(max(value, metric.bounds[0]), metric.bounds[1])  # rounding can overshoot
        if metric.share:
            return self._shared(metric, metric.share)._replace(value=value)
        if metric.support is None:
            return Estimate(value)
        variance, support = self._variance(metric.compute, value), metric.support(self.effective)
        return self.level.bounded(value, variance, support, metric.bounds)

    def per_class(self) -> dict[str, Estimate]:
        """Precision, recall and F1, each with one entry per label."""
        return {name: self._shared(METRICS[name], share) for name, share in PER_CLASS.items()}

    def baseline(self, metric: Metric) -> float:
        return float(metric.baseline(self.counts)) if metric.baseline else math.nan

    def gap(self, metric: Metric, first: Any) -> Gap:
        """Against the first model, block by block."""
        ours, theirs = (m._shifts(metric.compute, metric.compute(m.counts)) for m in (self, first))
        return Gap(float(self.level.between_blocks(ours - theirs)))


class CountEstimator(_Margins):
    """One label per row. `labels` lists the classes first, then any strays."""

    def __init__(self, cells: Cells, labels: Sequence[Any], role: Array, level: Level) -> None:
        self.cells, self.labels, self.role, self.level = cells, labels, role, level
        self.truth, self.pred = (self._slots(cells.axes[name]) for name in ("truth", "pred"))
        self.clustered = "block" in cells.axes

    def _slots(self, axis: Coded) -> Array:
        return positions(axis, self.labels).astype(np.intp, copy=False)

    def margins(self, values: Array, block: Array | None = None) -> Counts:
        size = len(self.labels)
        start, sets = (0, 1) if block is None else (block.astype(np.intp) * size, BLOCKS)
        hits = values * (self.truth == self.pred)
        pairs = (self.truth, hits), (self.truth, values), (self.pred, values)
        sums = [np.bincount(start + slots, part, sets * size) for slots, part in pairs]
        if block is None:
            return Counts(sums[0], sums[1], sums[2], float(values.sum()), self.role)
        sums = [part.reshape(sets, size) for part in sums]
        return Counts(sums[0], sums[1], sums[2], sums[1].sum(axis=1, keepdims=True), self.role)

    def _influence(
        self, compute: Callable[[Any], Any], value: float, counts: Counts, pred: Array
    ) -> Array:
        """Per cell, how much one unit of its mass moves a metric."""
        if self.weighted:
            # An imaginary step gives the exact derivative, free of cancellation.
            step = 1e-30 * counts.total
            return np.imag(compute(_Nudged(counts, self.truth, pred, step * 1j))) / step
        influence = value - np.real(compute(_Nudged(counts, self.truth, pred, -1.0)))
        return np.where(np.isnan(influence), 0, influence)

    def _spread(self, influence: Array) -> float:
        """The jackknife's variance, or its first-order form where rows have weights."""
        influence = influence - self.cells.mass @ influence / self.counts.total
        shrink = 1 if self.weighted else 1 - 1 / self.counts.total
        return float(shrink * (self.cells.square @ influence**2))

    def _variance(self, compute: Callable[[Any], Any], value: float) -> float:
        if self.clustered:
            return super()._variance(compute, value)
        return self._spread(self._influence(compute, value, self.counts, self.pred))

    def gap(self, metric: Metric, first: CountEstimator) -> Gap:
        """Against the first model, whose predictions these cells also hold."""
        if self.clustered:
            return super().gap(metric, first)
        theirs = first._slots(self.cells.axes["first"])
        if metric.name == "accuracy" and not self.weighted:
            right, was_right = self.pred == self.truth, theirs == self.truth
            gained = self.cells.count @ (right & ~was_right)
            lost, rows = self.cells.count @ (was_right & ~right), self.counts.total
            variance = ((gained + lost) / rows - ((gained - lost) / rows) ** 2) / rows
            return Gap(variance, min(1.0, 2 * binomial_tail(max(gained, lost), gained + lost, 0.5)))
        ours, theirs = (
            self._influence(metric.compute, metric.compute(counts), counts, pred)
            for counts, pred in ((self.counts, self.pred), (first.counts, theirs))
        )
        return Gap(self._spread(ours - theirs))


class MultilabelEstimator(_Margins):
    """Several labels per row. They are not independent, so averages over them use blocks."""

    def __init__(self, outcomes: Cells, labels: Sequence[Any], rows: CountEstimator) -> None:
        self.cells, self.labels, self.level = outcomes, labels, rows.level
        self.clustered, self.total = rows.clustered, rows.counts.total
        label, outcome = outcomes.axes["label"], outcomes.axes["outcome"]
        self._slot = (
            np.array(label.labels)[label.codes] * 4 + np.array(outcome.labels)[outcome.codes]
        )

    def margins(self, values: Array, block: Array | None = None) -> Counts:
        size = 4 * len(self.labels)
        start, sets = (0, 1) if block is None else (block.astype(np.intp) * size, BLOCKS)
        table = np.bincount(start + self._slot, values, sets * size).reshape(sets, -1, 4)
        table = table[0] if block is None else table
        hits, role = table[..., HIT], np.full(len(self.labels), CLASS)
        total = self.total if block is None else np.zeros((sets, 1))
        return Counts(hits, hits + table[..., MISSED], hits + table[..., FALSE_ALARM], total, role)
