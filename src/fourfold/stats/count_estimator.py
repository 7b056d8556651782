"""Estimates and comparisons from one model's predicted labels."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.columns.label_codes import positions
from fourfold.formulas.declaration import ratio
from fourfold.formulas.label_metrics import CountMetric, per_class
from fourfold.formulas.operating_points import SLACK
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.lazy import lazy
from fourfold.stats.estimator import HANDFUL, Gap
from fourfold.stats.intervals import NAN, Estimate, Level
from fourfold.stats.noise import STENCIL, STEP, slope
from fourfold.tallies.cells import RIGHT, Cells
from fourfold.tallies.counts import CLASS, STRAY, Counted, Counts, Number, Pairs

MISSED, FALSE_ALARM, HIT = 2, 1, 3
"""A multilabel outcome: twice the truth plus the prediction."""

_NUDGES = np.array([[0, 1, 0, 0], [0, 1, 1, 0], [0, 1, 0, 1]])[:, None, :, None]
"""Whether hits, actual and predicted grow when a label is: left alone, hit, missed, named."""

Formula = Callable[[Counted], Number]


class Spread(NamedTuple):
    """Estimates of one or several proportions, field for field like `Estimate`."""

    value: Number
    low: Number
    high: Number
    variance: Number
    support: Number


def _per_set(number: Number) -> Number:
    """In the shape that meets each set's labels or cells."""
    return number[:, None] if isinstance(number, np.ndarray) else number


class _Nudged:
    """Counts with a step added to each cell in turn. A formula gives one value per cell.

    `picks` says which of the steps each cell takes; with several rows, so has the result.
    """

    def __init__(self, counts: Counts, pairs: Pairs, steps: Array, picks: Array | int) -> None:
        self._counts, self._pairs, self._steps, self._picks = counts, pairs, steps, picks
        sets = counts.hits.shape[:-1]
        self._sets = tuple(np.arange(size)[:, None] for size in sets)
        steps = steps.reshape(-1, 1, 1, *[1] * len(sets))
        nudges = _NUDGES[..., None] if sets else _NUDGES
        hits, actual, predicted = np.array(counts[:3])[:, None, None] + nudges * steps
        self._variants = Counts(hits, actual, predicted, counts.total + steps, *counts[4:6])

    def add(self, term: Callable[[Counts], Array]) -> Array:
        terms, picks = term(self._variants), (self._picks, *self._sets)
        truth, pred = self._pairs.truth, self._pairs.pred
        hit, missed, named = (terms[:, 1:] - terms[:, :1]).swapaxes(0, 1)
        wrong = missed[*picks, truth] + named[*picks, pred]
        unchanged = np.add.reduce(terms[:, 0], -1)[picks]
        return np.asarray(unchanged + np.where(truth == pred, hit[*picks, truth], wrong))

    def add_cells(self, term: Callable[[Pairs], Array]) -> Array:
        added: Array = self._steps[self._picks] * term(self._pairs)
        return _per_set(self._counts.add_cells(term)) + added


class _Margins(ABC):
    """What single-label and multilabel predictions share: counts per class, and per block."""

    labels: Sequence[Label]
    cells: Cells
    level: Level
    clustered: bool

    @abstractmethod
    def margins(self, values: Array, block: Array | None = None) -> Counts:
        """The counts that per-cell values add up to, overall or per block."""

    def _variance(self, formula: Formula, value: Number) -> Number:
        return self._between(self._shifts(formula, value))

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
        counts = self.counts
        if not self.weighted:
            return counts
        actual = np.nan_to_num(ratio(counts.actual**2, self._squares.actual))
        scale = _per_set(actual.sum(axis=-1) / counts.actual.sum(axis=-1))
        hits, predicted = counts.hits * scale, counts.predicted * scale
        return Counts(hits, actual, predicted, counts.total * scale, counts.role, counts.pairs)

    @lazy
    def _without_block(self) -> Counts:
        axis, mass = self.cells.axes["block"], self.cells.mass
        block = positions(axis, range(BLOCKS))
        used = np.unique(block)

        def rest(part: Number) -> Array:
            others: Array = np.sum(part, axis=0) - np.asarray(part)[used]
            return others

        def weigh(values: Array) -> Array:
            return rest(np.bincount(block, mass * values))

        parts = self.margins(mass, block)
        total = rest(parts.total)
        # What rounding leaves of an empty class, or of all the others, is not a count.
        hits, actual, predicted = (
            np.where(own < SLACK * whole, 0, np.where(abs(own - total) < SLACK * total, total, own))
            for own, whole in zip(map(rest, parts[:3]), self.counts[:3], strict=True)
        )
        return Counts(hits, actual, predicted, total, self.counts.role, self.counts.pairs, weigh)

    @lazy
    def _block_sizes(self) -> Array:
        block = positions(self.cells.axes["block"], range(BLOCKS))
        return np.asarray(np.bincount(block, self.cells.mass)[np.unique(block)])

    def _between(self, shifts: Array) -> Number:
        return self.level.between_blocks(shifts, self._block_sizes)

    def _shifts(self, formula: Callable[[Counts], Number], value: Number) -> Array:
        return np.asarray(formula(self._without_block) - value)

    def proportion(self, share: Callable[[Counts], tuple[Number, Number]]) -> Spread:
        """A share of rows, or one for each class."""
        top, bottom = share(self.counts)
        value = ratio(top, bottom)
        if not (self.weighted or self.clustered):
            variance = ratio(value * (1 - value), bottom)
            return Spread(value, *self.level.wilson(value, bottom), variance, bottom)
        top2, bottom2 = share(self._squares)
        if self.clustered:
            variance = self._between(self._shifts(lambda c: ratio(*share(c)), value))
        else:
            variance = ratio(top2 * (1 - value) ** 2 + (bottom2 - top2) * value**2, bottom**2)
        support = ratio(bottom**2, bottom2)
        return Spread(value, *self.level.padded(value, variance, support), variance, support)

    def _shared(
        self, metric: CountMetric, share: Callable[[Counts], tuple[Number, Number]]
    ) -> Spread:
        found = self.proportion(share)
        value, low, high = map(metric.from_share, found[:3])
        return Spread(value, low, high, found.variance, found.support)

    def holds(self, metric: CountMetric) -> bool:
        return True

    def estimate(self, metric: CountMetric) -> Estimate:
        value = float(metric(self.counts))
        if math.isnan(value):
            return Estimate(value)
        value = min(max(value, metric.bounds[0]), metric.bounds[1])  # rounding can overshoot
        if metric.share:
            return Estimate(value, *map(float, self._shared(metric, metric.share)[1:]))
        variance = float(self._variance(metric, value))
        if metric.support:
            support = float(metric.support(self.effective))
            return self.level.bounded(value, variance, support, metric.bounds)
        down, up = (self.level.one_more(variance, step) for step in self._steps(metric, value))
        low, high = np.clip([value - down, value + up], *metric.bounds)
        return Estimate(value, low, high, variance)

    def _steps(self, metric: CountMetric, value: float) -> tuple[float, float]:
        """How far one more row can move a metric down and up."""
        return 0.0, 0.0

    def per_class(self, chosen: Collection[str] = ()) -> dict[str, Spread]:
        """The metrics that each class has in a report of the chosen ones, one entry per label."""
        return {metric.name: self._shared(metric, share) for metric, share in per_class(chosen)}

    def baseline(self, metric: CountMetric) -> float:
        return float(metric.baseline(self.counts)) if metric.baseline else NAN

    def baseline_p_value(self, metric: CountMetric) -> float:
        return NAN

    def _gap_support(self, metric: CountMetric, first: Self) -> float:
        if metric.support is None:
            return NAN
        if metric.share:
            return float(metric.support(self.effective))
        # A class of a handful of rows, which both models find alike, adds nothing to a difference.
        supports, size = [], min(len(self.labels), len(first.labels))
        alike = np.isclose(self.counts.hits[:size], first.counts.hits[:size], 1e-9, 0)
        idle = np.flatnonzero(alike & (self.row_counts.actual[:size] < HANDFUL))
        for own in (self.effective, first.effective):
            role = np.array(own.role)
            role[idle] = STRAY
            supports.append(float(metric.support(own._replace(role=role))))
        return float(np.min(supports)) or NAN

    def gap(self, metric: CountMetric, first: Self) -> Gap | None:
        """Block by block."""
        ours, theirs = (own._shifts(metric, metric(own.counts)) for own in (self, first))
        variance = float(self._between(ours - theirs))
        return Gap(variance, support=self._gap_support(metric, first))


class CountEstimator(_Margins):
    """One label per row. `labels` lists the classes first, in their order, then any strays."""

    def __init__(
        self,
        cells: Cells,
        labels: Sequence[Label],
        role: Array,
        level: Level,
        classes: int | None = None,
    ) -> None:
        self.cells, self.labels, self.role, self.level = cells, labels, role, level
        self.truth, self.pred = (self._slots(cells.axes[name]) for name in ("truth", "pred"))
        self.clustered = "block" in cells.axes
        place = np.arange(float(len(labels)))
        place[len(labels) if classes is None else classes :] = NAN
        self._pairs = Pairs(self.truth, self.pred, labels, place)

    def _slots(self, axis: Coded) -> Array:
        return positions(axis, self.labels).astype(np.intp, copy=False)

    def margins(self, values: Array, block: Array | None = None) -> Counts:
        if block is None:
            return Counts.of_cells(self._pairs, values, self.role)
        size = len(self.labels)
        start, right = block.astype(np.intp) * size, values * (self.truth == self.pred)
        hits, actual, predicted = (
            np.bincount(start + slots, part, BLOCKS * size).reshape(BLOCKS, size)
            for slots, part in ((self.truth, right), (self.truth, values), (self.pred, values))
        )
        return Counts(hits, actual, predicted, actual.sum(axis=1, keepdims=True), self.role)

    def influence(self, formula: Formula, value: Number, counts: Counts, pred: Array) -> Array:
        """Per cell, how much one unit of its mass moves a formula of these counts.

        That is what leaving out a row does or, with weights, the slope along the cell's mass.
        """
        assert counts.pairs
        pairs = counts.pairs._replace(truth=self.truth, pred=pred)
        if self.weighted:
            # Cells whose classes are of like size share a step, so that few steps are needed.
            scale = np.minimum(counts.actual[..., pairs.truth], counts.predicted[..., pred])
            powers, picks = np.unique(np.frexp(scale)[1] // 4, return_inverse=True)
            steps = np.ldexp(STEP, 4 * powers)
            every = np.add.outer(len(steps) * np.arange(len(STENCIL)), picks)
            tried = formula(_Nudged(counts, pairs, np.outer(STENCIL, steps).ravel(), every))
            influence: Number = slope(np.asarray(tried), steps[picks])
        else:
            influence = _per_set(value) - formula(_Nudged(counts, pairs, np.array([-1.0]), 0))
        return np.where(np.isfinite(influence), influence, 0)

    def _steps(self, metric: CountMetric, value: float) -> tuple[float, float]:
        pairs, classes = self._pairs, np.flatnonzero(self.role != STRAY)
        if len(classes) == 2:  # then the row may also fall in a cell that is still empty
            pairs = pairs._replace(truth=classes.repeat(2), pred=np.tile(classes, 2))
        row = np.array([self.cells.square.sum() / self.counts.total])
        moves = np.asarray(metric(_Nudged(self.counts, pairs, row, 0)) - value)
        moves = np.append(moves[np.isfinite(moves)], 0)
        return -float(moves.min()), float(moves.max())

    def _spreads(self, influence: Array) -> Number:
        """The jackknife's variance, or its first-order form where rows have weights."""
        total = self.cells.mass.sum(axis=-1)
        influence = influence - _per_set(np.vecdot(self.cells.mass, influence) / total)
        shrink = 1 if self.weighted else 1 - 1 / total
        spreads: Number = shrink * np.vecdot(self.cells.square, influence**2)
        return spreads

    def _spread(self, influence: Array) -> float:
        return float(self._spreads(influence))

    def _variance(self, formula: Formula, value: Number) -> Number:
        if self.clustered:
            return super()._variance(formula, value)
        return self._spreads(self.influence(formula, value, self.counts, self.pred))

    def gap(self, metric: CountMetric, first: Self) -> Gap | None:
        """Block by block, or against the first model, whose predictions these cells also hold."""
        if self.clustered:
            return super().gap(metric, first)
        if "first" in first.cells.axes:
            return self._gap_from_later(metric, first)
        if "first" not in self.cells.axes:
            return None
        theirs = first._slots(self.cells.axes["first"])
        if metric.whole_rows and not self.weighted:
            return self._flips(theirs == self.truth)
        ours, theirs = (
            self.influence(metric, float(metric(counts)), counts, pred)
            for counts, pred in ((self.counts, self.pred), (first.counts, theirs))
        )
        return Gap(self._spread(ours - theirs), support=self._gap_support(metric, first))

    def _flips(self, was_right: Array) -> Gap:
        """From the rows on which only one of two models is right."""
        right = self.pred == self.truth
        gained, lost = (self.cells.count @ rows for rows in (right > was_right, right < was_right))
        return Gap.of_flips(gained, lost, float(self.counts.total))

    def _by_outcome(self, metric: CountMetric, truth: Array, right: Array) -> tuple[Array, float]:
        """The mean influence of such rows, right or wrong, and the variance that it omits."""
        influence = self.influence(metric, float(metric(self.counts)), self.counts, self.pred)
        kinds, mass = 2 * self.truth + (self.pred == self.truth), self.cells.mass
        means = ratio(np.bincount(kinds, mass * influence), np.bincount(kinds, mass))
        return means[2 * truth + right], self._spread(influence - means[kinds])

    def _gap_from_later(self, metric: CountMetric, other: Self) -> Gap | None:
        """Exact where all wrong answers to a class count alike. Otherwise they are independent."""
        number = 1 + sum(name.startswith(RIGHT) for name in other.cells.axes)
        if (axis := self.cells.axes.get(f"{RIGHT}{number}")) is None:
            return None
        was_right = positions(axis, [False, True]) == 1
        if metric.whole_rows and not self.weighted:
            return self._flips(was_right)
        ours, our_rest = self._by_outcome(metric, self.truth, self.pred == self.truth)
        theirs, their_rest = other._by_outcome(metric, self.truth, was_right)
        variance = self._spread(ours - theirs) + our_rest + their_rest
        return Gap(variance, support=self._gap_support(metric, other))


class CountStack(CountEstimator):
    """Several sets of independent rows at once. Totals have a row each, over the same cells."""

    def margins(self, values: Array, block: Array | None = None) -> Counts:
        size, right = len(self.labels), values * (self.truth == self.pred)
        start = np.arange(len(values))[:, None] * size
        hits, actual, predicted = (
            np.bincount((start + slots).ravel(), part.ravel(), len(values) * size).reshape(-1, size)
            for slots, part in ((self.truth, right), (self.truth, values), (self.pred, values))
        )
        total = values.sum(axis=1, keepdims=True)
        return Counts(hits, actual, predicted, total, self.role, self._pairs, values.dot)

    def holds(self, metric: CountMetric) -> bool:
        return bool(metric.share or metric.support)

    def estimates(self, metric: CountMetric) -> tuple[Number, Number, Number, Number]:
        """Each set's value, limits and baseline."""
        value = np.clip(metric(self.counts), *metric.bounds)
        if metric.share:
            _, low, high, *_ = self._shared(metric, metric.share)
        else:
            assert metric.support
            noise = self._variance(metric, value), metric.support(self.effective)
            low, high = self.level.within(value, *noise, metric.bounds)
        return value, low, high, metric.baseline(self.counts) if metric.baseline else NAN


class MultilabelEstimator(_Margins):
    """Several labels per row. They are not independent, so averages over them use blocks.

    `rows` tallies whether each row is wholly right.
    """

    def __init__(self, outcomes: Cells, labels: Sequence[Label], rows: CountEstimator) -> None:
        self.cells, self.labels, self.level, self._rows = outcomes, labels, rows.level, rows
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

    def estimate(self, metric: CountMetric) -> Estimate:
        return self._rows.estimate(metric) if metric.whole_rows else super().estimate(metric)

    def baseline(self, metric: CountMetric) -> float:
        """The commonest set of labels is not tallied, so whole rows have none."""
        return NAN if metric.whole_rows else super().baseline(metric)

    def gap(self, metric: CountMetric, first: Self) -> Gap | None:
        if metric.whole_rows:
            return self._rows.gap(metric, first._rows)
        return super().gap(metric, first)
