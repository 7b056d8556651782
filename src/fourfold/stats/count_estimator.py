"""Estimates and comparisons from one model's predicted labels, by the jackknife."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.label_codes import positions
from fourfold.formulas.declaration import ratio
from fourfold.formulas.label_metrics import CountMetric, Proportion, Share, per_class
from fourfold.formulas.operating_points import SLACK
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import (
    Number,
    anywhere,
    clip,
    dense_index,
    minimum,
    per_slice,
    segment_sums,
    spread,
    where,
)
from fourfold.kernels.threads import each, spans
from fourfold.stats.estimator import HANDFUL, Estimator, PairedNoise
from fourfold.stats.intervals import NAN, ConfidenceLevel, Estimate
from fourfold.stats.variance import STENCIL, STEP, Clustering, Design, Jackknife, slope
from fourfold.tallies.cells import RIGHT, Cells
from fourfold.tallies.clusters import ClusterIndex
from fourfold.tallies.counts import CLASS, STRAY, Counted, Counts, Pairs
from fourfold.tallies.extras import times

MISSED, FALSE_ALARM, HIT, UNLABELLED = 2, 1, 3, 4
"""A multilabel outcome: twice the truth plus the prediction, where the truth is known."""

_NUDGES = np.array([[0, 1, 0, 0], [0, 1, 1, 0], [0, 1, 0, 1]])[:, None, :, None]
"""Whether hits, actual and predicted grow when a label is: left alone, hit, missed, named."""
_ALL_ENTRIES = 1 << 16  # up to so many, every slice lists every label
_AT_ONCE = 1 << 20  # shifts

Formula = Callable[[Counted], Number]
Total = Literal["weight_sum", "count", "weight_square_sum"]


@dataclass(frozen=True)
class _Perturbed:
    """Many variations of some counts, each of which changes few labels.

    A formula gives a value for each, at a cost that follows the changes and not the classes.
    """

    counts: Counts
    changed: Counts
    """The counts of a label after each change."""
    entries: Array | slice
    """Where among the unchanged counts each change is."""
    collect: Callable[[Array], Array]
    """Sums a value per change into one per variation."""
    slices: Array | None
    """Of each variation."""
    growth: Array
    cell_change: Callable[[Callable[[Pairs], Array]], Array]
    """How much each variation adds to a sum over cells."""

    def add(self, term: Callable[[Counts], Array]) -> Array:
        before = term(self.counts)
        change = np.subtract(term(self.changed), before[self.entries], dtype=np.float64)
        return np.asarray(spread(self.counts.reduce(before), self.slices) + self.collect(change))

    def add_cells(self, term: Callable[[Pairs], Array]) -> Array:
        return np.asarray(spread(self.counts.add_cells(term), self.slices) + self.cell_change(term))


class LabelEstimator(Estimator[CountMetric]):
    """What single-label and multilabel predictions share: counts per class, and their jackknife.

    Counts have an entry for each slice and label. Each cell adds to the `actual` of its truth,
    to the `predicted` of its answer, and if it is a hit to `hits`.
    """

    def __init__(
        self,
        cells: Cells,
        labels: Sequence[Label],
        slots: tuple[Array, Array],
        adds: tuple[Array, Array | None, Array | None],
        design: Design,
        level: ConfidenceLevel,
    ) -> None:
        """Per cell, `slots` are its two labels, and `adds` says which counts it adds to."""
        self.cells, self.labels, self.design, self.level = cells, labels, design, level
        self._slots, self._adds, self._size = slots, adds, int(cells.slices[-1]) + 1
        self._slices = cells.slices if self._size > 1 else None
        self.weighted, width = "mass" in cells.totals, len(labels)
        starts = np.arange(self._size + 1) * width
        self._entries = tuple(cells.slices * width + slot for slot in slots)
        if self._size == 1 or starts[-1] <= _ALL_ENTRIES:
            self._keys = np.arange(starts[-1])
        else:  # a positive class counts even where it has no row
            keys = np.concatenate([*self._entries, starts[:-1], starts[:-1] + (width > 1)])
            self._keys, places = dense_index(keys, starts[-1])
            self._entries = tuple(places[: 2 * len(cells.slices)].reshape(2, -1))
        self._offsets = self._keys.searchsorted(starts) if self._size > 1 else None
        self.entry_labels = self._keys % width
        self._entry_slices = self._keys // width if self._size > 1 else None

    def _margins(self, values: Array, entries: Sequence[Array], size: int) -> list[Array]:
        """Hits, actual and predicted. The cells may be listed several times, a row each."""
        return [
            np.bincount(at.ravel(), np.broadcast_to(times(values, adds), at.shape).ravel(), size)
            for at, adds in zip((entries[0], *entries), self._adds, strict=True)
        ]

    def _counted(self, total: Total) -> Counts:
        """The counts that one of the cells' totals adds up to."""
        values = getattr(self.cells, total)
        hits, actual, predicted = self._margins(values, self._entries, len(self._keys))
        role = np.full(len(self._keys), CLASS)
        return Counts(hits, actual, predicted, NAN, role, offsets=self._offsets)

    def _cell_sums(self, values: Array) -> Number:
        return per_slice(segment_sums(values, self.cells.offsets))

    @lazy
    def counts(self) -> Counts:
        return self._counted("weight_sum")

    @lazy
    def row_counts(self) -> Counts:
        """Counts of rows, whatever their weight."""
        return self._counted("count") if self.weighted else self.counts

    @lazy
    def _squares(self) -> Counts:
        return self._counted("weight_square_sum") if self.weighted else self.counts

    @lazy
    def effective(self) -> Counts:
        """Counts of equally weighted rows that would be as informative (Kish's), class by class."""
        counts = self.counts
        if not self.weighted:
            return counts
        actual = np.nan_to_num(ratio(counts.actual**2, self._squares.actual))
        scale = spread(counts.reduce(actual) / counts.reduce(counts.actual), self._entry_slices)
        hits = np.nan_to_num(ratio(counts.hits, counts.actual)) * actual
        predicted, total = counts.predicted * scale, counts.total * scale
        return counts._replace(hits=hits, actual=actual, predicted=predicted, total=total)

    @lazy
    def jackknife(self) -> Jackknife | None:
        if not self.design or self.cells.clusters is None:
            return None
        index = ClusterIndex.of(self._slices, self.cells.clusters)
        return Jackknife(self.design, self.level, index, self.cells.weight_sum, self._size)

    def _at(self, entries: Array | slice, hits: Array, actual: Array, predicted: Array) -> Counts:
        """Other counts for some entries."""
        counts = self.counts
        total = counts.total[entries] if isinstance(counts.total, np.ndarray) else counts.total
        place = None if counts.place is None else counts.place[entries]
        return Counts(hits, actual, predicted, total, np.asarray(counts.role)[entries], place)

    @lazy
    def _removed(self) -> tuple[Array, Array, Counts]:
        """For each label that each group holds: the group, the entry, and its counts without it."""
        assert self.jackknife
        groups, width = self.jackknife.groups, len(self.labels)
        keys = np.array([groups * width + slot for slot in self._slots])
        distinct, places = dense_index(keys.ravel(), len(self.jackknife.keys) * width)
        places, entries = places.reshape(keys.shape), np.empty(len(distinct), np.intp)
        entries[places] = np.array(self._entries)[:, None]
        removed = self._margins(self.cells.weight_sum, list(places), len(distinct))
        # What rounding leaves of an empty class is not a count.
        hits, actual, predicted = (
            (rest := whole[entries] - part) * (rest > SLACK * part)
            for whole, part in zip(self.counts[:3], removed, strict=True)
        )
        return distinct // width, entries, self._at(entries, hits, actual, predicted)

    @lazy
    def _without_group(self) -> _Perturbed:
        jackknife = self.jackknife
        assert jackknife
        (groups, entries, changed), pairs = self._removed, self.counts.pairs

        def cell_change(term: Callable[[Pairs], Array]) -> Array:
            assert pairs
            return -jackknife.totals(self.cells.weight_sum * term(pairs))

        collect = partial(np.bincount, groups, minlength=len(jackknife.keys))
        slices, growth = jackknife.slices, -jackknife.shares
        return _Perturbed(self.counts, changed, entries, collect, slices, growth, cell_change)

    def shifts(self, metric: Formula) -> Array:
        varied = self._without_group
        return np.asarray(metric(varied) - spread(metric(self.counts), varied.slices))

    def _variance(self, formula: Formula) -> Number:
        """By the delete-one-cluster jackknife."""
        assert self.jackknife
        return self.jackknife.variance(self.shifts(formula))

    @property
    def _clustered(self) -> bool:
        return self.jackknife is not None

    def _proportion(
        self, share: Callable[[Counts], tuple[Number, Number]], clustered: Callable[[], Number]
    ) -> Estimate:
        """Wilson's interval for a share of rows. `clustered` gives the jackknife's variance."""
        top, bottom = share(self.counts)
        value = ratio(top, bottom)
        if not (self.weighted or self._clustered):
            variance = ratio(value * (1 - value), bottom)
            return Estimate(value, *self.level.wilson(value, bottom), variance, bottom)
        top2, bottom2 = share(self._squares)
        if self._clustered:
            variance = clustered()
        else:
            variance = ratio(top2 * (1 - value) ** 2 + (bottom2 - top2) * value**2, bottom**2)
        support = ratio(bottom**2, bottom2)
        return Estimate(value, *self.level.padded(value, variance, support), variance, support)

    def proportion(self, share: Proportion) -> Estimate:
        """A share of rows, with Wilson's interval."""
        return self._proportion(share, lambda: self._variance(lambda c: ratio(*share(c))))

    def proportions(self, share: Share) -> Estimate:
        """A share of rows for each label of one slice, with Wilson's intervals."""

        def clustered() -> Array:
            jackknife = self.jackknife
            assert jackknife
            (groups, labels, changed), counts = self._removed, self.counts
            values, order = ratio(*share(counts)), labels.argsort(kind="stable")
            total, left = np.broadcast_to(counts.total, len(values)), jackknife.rest
            shifts = ratio(*share(changed._replace(total=total[labels] * left[groups])))
            shifts -= values[labels]

            def variances(part: slice) -> Array:
                hits, actual, predicted = (margin[part, None] for margin in counts[:3])
                untouched = Counts(hits, actual, predicted, total[part, None] * left)
                table = ratio(*share(untouched)) - values[part, None] + np.zeros(len(left))
                at = order[slice(*labels.searchsorted([part.start, part.stop], sorter=order))]
                table[labels[at] - part.start, groups[at]] = shifts[at]
                return np.asarray(jackknife.variance(table))

            return np.concatenate(each(variances, spans(len(values), _AT_ONCE // len(left) + 1)))

        return self._proportion(share, clustered)

    @lazy
    def _heavy_weight(self) -> Number:
        """That of a typical row, sum(w²) / sum(w), in the heaviest source of false alarms."""
        squares, weight_sum, rows = (
            c.total - c.actual for c in (self._squares, self.counts, self.row_counts)
        )
        return self.counts.reduce(ratio(squares, weight_sum * (rows > 0)), np.fmax)

    def _heavy_support(self, metric: CountMetric) -> Number:
        """How many such rows a metric rests on, which are few where they were downsampled."""
        if metric.share:
            return metric.share(self.counts)[1] / self._heavy_weight
        assert metric.support
        return metric.support(self.counts) / self._heavy_weight

    def takes_slices(self, metric: CountMetric) -> bool:
        return bool(metric.share or metric.support)

    def estimate(self, metric: CountMetric) -> Estimate:
        value = clip(metric(self.counts), *metric.bounds)  # rounding can overshoot
        if not anywhere(value == value):
            return Estimate(value)
        if metric.share:
            estimate = self.proportion(metric.share)
        elif metric.support:
            support = metric.support(self.effective)
            estimate = self.level.bounded(value, self._variance(metric), support, metric.bounds)
        else:
            variance = self._variance(metric)
            down, up = (self.level.one_more(variance, s) for s in self._one_row(metric, value))
            low, high = (clip(end, *metric.bounds) for end in (value - down, value + up))
            return Estimate(value, low, high, variance)
        if self.weighted and metric.mixes_true_classes:
            estimate = self.level.lowered(estimate, self._heavy_support(metric), metric.bounds)
        return _through(metric, estimate)._replace(value=value)

    def _one_row(self, metric: CountMetric, value: Number) -> tuple[float, float]:
        """How far one more row can move a metric down and up."""
        return 0.0, 0.0

    def per_class(self, chosen: Collection[str] = ()) -> dict[str, Estimate]:
        """The metrics that each class has in a report of the chosen ones, one entry per label."""
        estimates = {}
        for metric, share in per_class(chosen):
            estimate = self.proportions(share)
            if self.weighted and metric.mixes_true_classes:
                support = share(self.counts)[1] / self._heavy_weight
                estimate = self.level.lowered(estimate, support, metric.bounds)
            estimates[metric.name] = _through(metric, estimate)
        return estimates

    def baseline(self, metric: CountMetric) -> Number:
        return metric.baseline(self.counts) if metric.baseline else NAN

    def _paired_support(self, metric: CountMetric, other: Self) -> Number:
        """The rows that a difference rests on."""
        if metric.support is None:
            return NAN
        if metric.share:
            return metric.support(self.effective)
        # A class of a handful of rows, which both models find alike, adds nothing to a difference.
        width = max(len(self.labels), len(other.labels))
        ours, theirs = (
            m._keys + m._keys // len(m.labels) * (width - len(m.labels)) for m in (self, other)
        )
        _, *shared = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
        alike = np.isclose(self.counts.hits[shared[0]], other.counts.hits[shared[1]], 1e-9, 0)
        idle, supports = alike & (self.row_counts.actual[shared[0]] < HANDFUL), []
        for counts, entries in zip((self.effective, other.effective), shared, strict=True):
            role = np.array(counts.role)
            role[entries[idle]] = STRAY
            supports.append(metric.support(counts._replace(role=role)))
        support = minimum(*supports)
        return where(support == 0, NAN, support)

    def _padded(self, metric: CountMetric, first: Self, variance: Number) -> PairedNoise:
        """The noise in a difference. With weights it allows for one more heavy false alarm."""
        if self.weighted and metric.mixes_true_classes:
            steps = (metric(m.counts) / (1 + m._heavy_support(metric)) for m in (self, first))
            variance = variance + np.nan_to_num(np.fmax(*map(np.square, steps)))
        support = self._paired_support(metric, first)
        return PairedNoise(variance, support=support, jackknife=self.jackknife)

    def paired_noise(self, metric: CountMetric, first: Self) -> PairedNoise | None:
        """By leaving out each cluster under both models."""
        return self._padded(metric, first, self.paired_by_cluster(metric, first))


def _through(metric: CountMetric, share: Estimate) -> Estimate:
    """The estimate of a metric that is a rising function of a share."""
    value, low, high = map(metric.from_share, share[:3])
    return share._replace(value=value, low=low, high=high)


class ClassList(NamedTuple):
    """The labels of one model: the classes first, in their order, and then any strays."""

    labels: Sequence[Label]
    role: Array
    classes: int
    listed: bool = True
    """Whether a class counts in the averages of a slice that has no row of it."""


class CountEstimator(LabelEstimator):
    """One label per row."""

    def __init__(
        self, cells: Cells, classes: ClassList, design: Design, level: ConfidenceLevel
    ) -> None:
        labels, self._classes = classes.labels, classes
        self.truth, self.pred = slots = tuple(
            positions(cells.axes[name], labels).astype(np.intp, copy=False)
            for name in ("truth", "pred")
        )
        adds = self.truth == self.pred, None, None
        super().__init__(cells, labels, (slots[0], slots[1]), adds, design, level)
        place = np.arange(float(len(labels)))
        place[classes.classes :] = NAN
        self._pairs = Pairs(self.truth, self.pred, labels, place)

    def _counted(self, total: Total) -> Counts:
        counts, label = super()._counted(total), self.entry_labels
        role = self._classes.role[label]
        rows, answered = (spread(counts.reduce(m), self._entry_slices) for m in counts[1:3])
        return counts._replace(
            predicted=np.where(counts.predicted == answered, rows, counts.predicted),  # exactly
            total=rows,
            role=role if self._classes.listed else role * (counts.actual > 0),
            place=self._pairs.place[label],
            pairs=self._pairs,
            weigh=lambda per_cell: self._cell_sums(getattr(self.cells, total) * per_cell),
        )

    @lazy
    def _weight_sum(self) -> Number:
        return self._cell_sums(self.cells.weight_sum)

    def _nudged(self, steps: Array, picks: Array | int, pairs: Pairs | None = None) -> _Perturbed:
        """With a step added to each cell in turn, or to each of some other `pairs` of one slice.

        `picks` says which of the steps each takes; with several rows, so has the result.
        """
        truth, pred = self._entries if pairs is None else pairs[:2]
        pairs, size = pairs or self._pairs, len(self._keys)
        nudged = np.array(self.counts[:3])[:, None, None] + _NUDGES * steps[:, None, None]
        start, right = 4 * size * picks, truth == pred
        one, other = (
            start + truth + np.where(right, size, 2 * size),
            start + (pred + 3 * size) * ~right,
        )
        return _Perturbed(
            self.counts,
            self._at(slice(None), *nudged),
            slice(None),
            lambda change: change.take(one) + change.take(other),
            self._slices,
            np.asarray(steps[picks] / spread(self._weight_sum, self._slices)),
            lambda term: np.asarray(steps[picks] * term(pairs)),
        )

    @lazy
    def _one_row_less(self) -> _Perturbed:
        return self._nudged(np.array([-1.0]), 0)

    @lazy
    def _stencil(self) -> tuple[_Perturbed, Array]:
        """Each cell at every multiple of its step. Cells with classes of like size share a step."""
        truth, pred = self._entries
        scale = np.minimum(self.counts.actual[truth], self.counts.predicted[pred])
        powers, picks = np.unique(np.frexp(scale)[1] // 4, return_inverse=True)
        steps = np.ldexp(STEP, 4 * powers)
        every = np.add.outer(len(steps) * np.arange(len(STENCIL)), picks)
        return self._nudged(np.outer(STENCIL, steps).ravel(), every), steps[picks]

    def influence(self, formula: Formula) -> Array:
        """Per cell, how much one unit of its weight moves a formula.

        That is what leaving out a row does or, with weights, the slope along the cell's weight.
        """
        if self.weighted:
            influence: Number = slope(np.asarray(formula(self._stencil[0])), self._stencil[1])
        else:
            influence = spread(formula(self.counts), self._slices) - formula(self._one_row_less)
        return np.where(np.isfinite(influence), influence, 0)

    def _one_row(self, metric: CountMetric, value: Number) -> tuple[float, float]:
        pairs, classes = self._pairs, np.flatnonzero(self.counts.role != STRAY)
        if len(classes) == 2:  # then the row may also fall in a cell that is still empty
            pairs = pairs._replace(truth=classes.repeat(2), pred=np.tile(classes, 2))
        row = np.array([self.cells.weight_square_sum.sum() / self._weight_sum])
        moves = np.asarray(metric(self._nudged(row, 0, pairs)) - value)
        moves = np.append(moves[np.isfinite(moves)], 0)
        return -float(moves.min()), float(moves.max())

    def _row_variance(self, influence: Array) -> Number:
        """The delete-one jackknife's variance, or its first-order form where rows have weights."""
        mean = self._cell_sums(self.cells.weight_sum * influence) / self._weight_sum
        squares = self._cell_sums(
            self.cells.weight_square_sum * (influence - spread(mean, self._slices)) ** 2
        )
        return squares if self.weighted else squares * (1 - 1 / self._weight_sum)

    def _variance(self, formula: Formula) -> Number:
        if self.jackknife:
            return super()._variance(formula)
        return self._row_variance(self.influence(formula))

    def _was_right(self, other: Self) -> Array | None:
        """Per cell, whether an earlier model was right, if these cells say."""
        axes = self.cells.axes
        if "first" not in other.cells.axes:
            return positions(axes["first"], other.labels) == self.truth if "first" in axes else None
        number = 1 + sum(name.startswith(RIGHT) for name in other.cells.axes)
        axis = axes.get(f"{RIGHT}{number}")
        return None if axis is None else positions(axis, [False, True]) == 1

    def flips(self, other: Self) -> tuple[Number, Number] | None:
        """The rows that only this model gets right, and those that only an earlier one does."""
        if (was_right := self._was_right(other)) is None:
            return None
        right, count = self.pred == self.truth, self.cells.count
        return self._cell_sums(count * (right > was_right)), self._cell_sums(
            count * (right < was_right)
        )

    def _by_outcome(self, metric: CountMetric, truth: Array, right: Array) -> tuple[Array, Number]:
        """The mean influence of such rows, right or wrong, and the variance that it omits."""
        influence, weight_sum = self.influence(metric), self.cells.weight_sum
        kinds = 2 * self.truth + (self.pred == self.truth)
        means = ratio(np.bincount(kinds, weight_sum * influence), np.bincount(kinds, weight_sum))
        return means[2 * truth + right], self._row_variance(influence - means[kinds])

    def _as_first(self, first: Self) -> CountEstimator:
        """The first model on these very cells, which also hold its predictions."""
        if "_first" not in vars(self):
            axes = {"truth": self.cells.axes["truth"], "pred": self.cells.axes["first"]}
            self._first = CountEstimator(
                replace(self.cells, axes=axes), first._classes, (), self.level
            )
        return self._first

    def paired_noise(self, metric: CountMetric, first: Self) -> PairedNoise | None:
        """Against the first model, the jackknife over cells of the truth and both answers.

        Between later ones it is exact where all wrong answers to a class count alike. Otherwise
        those are taken as independent.
        """
        if self.jackknife:
            return super().paired_noise(metric, first)
        if (was_right := self._was_right(first)) is None:
            return None
        if metric.whole_rows and not self.weighted and (flips := self.flips(first)):
            return PairedNoise.mcnemar(*flips, self._weight_sum)
        if "first" in first.cells.axes:
            ours, our_rest = self._by_outcome(metric, self.truth, self.pred == self.truth)
            theirs, their_rest = first._by_outcome(metric, self.truth, was_right)
            variance = self._row_variance(ours - theirs) + our_rest + their_rest
        else:
            variance = self._row_variance(
                self.influence(metric) - self._as_first(first).influence(metric)
            )
        return self._padded(metric, first, variance)


class MultilabelEstimator(LabelEstimator):
    """Several labels per row. They are not independent, so averages over them use the jackknife.

    Without clusters it leaves out blocks of rows. `rows` tallies whether each row is wholly right.
    """

    def __init__(self, outcomes: Cells, labels: Sequence[Label], rows: CountEstimator) -> None:
        label, outcome = (
            np.array(axis.labels)[axis.codes]
            for axis in (outcomes.axes["label"], outcomes.axes["outcome"])
        )
        assert outcomes.clusters is not None
        blocks = (Clustering(np.arange(outcomes.clusters.max() + 1)),)
        adds = (
            outcome == HIT,
            (outcome == HIT) | (outcome == MISSED),
            (outcome == HIT) | (outcome == FALSE_ALARM),
        )
        super().__init__(outcomes, labels, (label, label), adds, rows.design or blocks, rows.level)
        self._rows, self._unlabelled = rows, outcome == UNLABELLED

    def _counted(self, total: Total) -> Counts:
        rows = self._rows._cell_sums(getattr(self._rows.cells, total))
        known = spread(rows, self._entry_slices)
        if self._unlabelled.any():
            unknown = getattr(self.cells, total) * self._unlabelled
            known = known - np.bincount(self._entries[0], unknown, len(self._keys))
        return super()._counted(total)._replace(total=known)

    @lazy
    def jackknife(self) -> Jackknife:
        """The size of a cluster is that of its rows, however many labels they have."""
        cells, rows = self.cells, self._rows.cells
        assert cells.clusters is not None
        index, weight_sum = ClusterIndex.of(self._slices, cells.clusters), cells.weight_sum
        if rows.clusters is not None:
            sizes = ClusterIndex.of(self._rows._slices, rows.clusters).totals(rows.weight_sum)
            weight_sum = weight_sum * ratio(sizes, index.totals(weight_sum))[index.pair]
        return Jackknife(self.design, self.level, index, weight_sum, self._size)

    @property
    def _clustered(self) -> bool:
        return bool(self._rows.design)

    def estimate(self, metric: CountMetric) -> Estimate:
        return self._rows.estimate(metric) if metric.whole_rows else super().estimate(metric)

    def baseline(self, metric: CountMetric) -> Number:
        """The commonest set of labels is not tallied, so whole rows have none."""
        return NAN if metric.whole_rows else super().baseline(metric)

    def paired_noise(self, metric: CountMetric, first: Self) -> PairedNoise | None:
        if metric.whole_rows:
            return self._rows.paired_noise(metric, first._rows)
        return super().paired_noise(metric, first)
