"""Scores with a price on each mistake: the cheapest threshold, and its cost on new rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fourfold.formulas.operating_points import SLACK, cheapest
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.sorting import ordering, sort_all
from fourfold.stats.sorted_column import SortedColumn
from fourfold.stats.variance import Design
from fourfold.tallies.extras import times
from fourfold.tallies.ranking import Ranking, Side
from fourfold.tallies.runs import Run

FOLDS, _BLOCKS = 5, 128
_PIECES = 1 << 16  # per class; rows that stand for more than this many move in groups
_LADDER = np.unique((1.1 ** np.arange(300)).astype(np.int64))


class Prices(NamedTuple):
    """What multiplies the weight, or the per-row cost, of each kind of mistake."""

    fp: float
    fn: float
    base: float = 0.0
    """The total that would be paid without any mistake."""


class Stakes(NamedTuple):
    """The sorted rows of one class."""

    run: Run
    cost: Array
    """What getting each row wrong costs, per unit of its weight."""
    wrong: Array
    """How often it is wrong when the threshold is chosen without it."""

    def against(self, always_wrong: bool) -> Stakes:
        """What each row saves over a single answer that gets its class always or never wrong."""
        cost, wrong = (self.cost, 1 - self.wrong) if always_wrong else (-self.cost, self.wrong)
        return Stakes(self.run, cost, wrong)


@cache
def _folds() -> Array:
    """Per fold of 31 splits, 1 for the blocks that it holds.

    Blocks are the points of a 5 by 5 by 5 cube, cut into planes in every direction. Any two then
    share a fold equally often, which cancels more luck than as many random splits would.
    """
    points = np.indices((FOLDS,) * 3).reshape(3, -1).T
    directions = points[[next(filter(None, point), 0) == 1 for point in points.tolist()]]
    folds = directions @ points[np.arange(_BLOCKS) % len(points)].T % FOLDS
    return np.asarray(folds[:, None] == np.arange(FOLDS)[:, None], float).reshape(-1, _BLOCKS)


class _Blocks(NamedTuple):
    """The rows of one class, cut into pieces and dealt to blocks."""

    blocks: Array
    """Of each piece."""
    rows: Array | None = None
    """The row that each piece comes from; None if the pieces are the rows."""
    kinds: Array | None = None
    """For each row, a number that it shares with the rows of the same score and price."""

    def per_row(self, values: Array) -> Array:
        """The mean over the pieces of each kind, as the blocks alone tell those apart."""
        if self.kinds is None:
            return values
        kinds = self.kinds if self.rows is None else self.kinds[self.rows]
        return (np.bincount(kinds, values) / np.bincount(kinds))[self.kinds]


def _blocks_of_rows(run: Run, cost: Array | None, seed: int) -> _Blocks:
    """Row by row, in a way that the order of the input cannot change."""
    extras, size = run.extras, len(run.score)
    rows = kinds = None
    if size and not ((steps := run.score[1:] != run.score[:-1]).all() and extras.count is None):
        kinds = np.concatenate([[0], steps.cumsum()])
        if (price := times(extras.weight, cost)) is not None and not steps.all():
            rows = ordering(price)[1]
            rows = rows[sort_all(kinds[rows] * size + np.arange(size))[0] % size]
            kinds[rows] = np.concatenate([[0], (steps | (np.diff(price[rows]) != 0)).cumsum()])
        if extras.count is not None:
            pieces = np.ceil(extras.count * min(1.0, _PIECES / extras.count.sum())).astype(np.intp)
            rows = np.arange(size).repeat(pieces) if rows is None else rows.repeat(pieces[rows])
    random = np.random.default_rng(seed)
    return _Blocks(
        random.integers(_BLOCKS, size=size if rows is None else len(rows), dtype="u1"), rows, kinds
    )


def _blocks_of_clusters(runs: Sequence[Run], design: Design) -> list[_Blocks]:
    """Cluster by cluster, in an order that follows from their rows and not from their names."""
    codes = [run.extras.cluster for run in runs if run.extras.cluster is not None]
    if not (design and codes):
        return []
    clusters, size = [design[-1].cluster[side] for side in codes], design[-1].size
    traits = [
        np.bincount(side, values, size).astype(np.float32)
        for side, run in zip(clusters, runs, strict=True)
        for values in (times(run.score, run.extras.weight_sum), run.extras.weight_sum)
    ]
    block = np.empty(size, np.uint8)
    block[np.lexsort([*traits[::2], *traits[1::2]])] = (
        np.random.default_rng(0).permutation(max(size, _BLOCKS))[:size] % _BLOCKS
    )
    return [_Blocks(block[side]) for side in clusters]


class Priced:
    """Sorted scores in which each row weighs what getting it wrong would cost."""

    def __init__(self, column: SortedColumn, price: Prices, design: Design) -> None:
        self._design = design
        self.column, self.base, self._prices = column, price.base, (price.fn, price.fp)
        runs = column.runs
        self._costs = runs[0].extras.cost_fn, runs[1].extras.cost_fp
        pos, neg = (
            Side(r.score, times(r.extras.weight_sum, c))
            for r, c in zip(runs, self._costs, strict=True)
        )
        self._ranking = Ranking(pos, neg, column.ranking.walked)  # prices move no score

    def at(self, thresholds: Array) -> Array:
        """The total cost at each threshold."""
        pos, neg = self._ranking.pos, self._ranking.neg
        missed, alarms = (
            pos.total - pos.weight_at_least(thresholds),
            neg.weight_at_least(thresholds),
        )
        return self.base + self._prices[0] * missed + self._prices[1] * alarms

    @lazy
    def threshold(self) -> float:
        """The cheapest on these rows. Infinity flags nothing."""
        return cheapest(self._ranking, self._prices[1], self._prices[0])

    @property
    def bound(self) -> float:
        """How far reducing the scores can have moved the cost at any threshold."""
        moved = 0.0
        for run, cost, price in zip(self.column.runs, self._costs, self._prices, strict=True):
            if run.limits and len(run.score):
                low, high = run.limits
                doubtful = high.weight_at_least(high.score) - low.weight_at_least(high.score)
                moved += price * float(doubtful.max() * (1 if cost is None else cost.max()))
        return moved

    def _candidates(self) -> Array:
        """The positives' scores: all that are near the cheapest, and ever fewer further off."""
        score = self._ranking.pos.score
        if not len(score):
            return score
        best = int(score.searchsorted(score.dtype.type(self.threshold)))
        steps = _LADDER[: _LADDER.searchsorted(len(score)) + 1]
        places = np.concatenate([[best], best - steps, best + steps])
        return np.unique(score.take(places, mode="clip"))

    def _wrong(self, splits: Sequence[_Blocks]) -> list[Array]:
        """Per class and row: in how many splits the other folds' threshold gets it wrong."""
        cuts, cells, tables = self._candidates(), [], []
        ranges = len(cuts) + 1
        for run, cost, price, split in zip(
            self.column.runs, self._costs, self._prices, splits, strict=True
        ):
            sizes = np.diff(run.score.searchsorted(cuts), prepend=0, append=len(run.score))
            cell, stake = (
                (np.arange(ranges) * _BLOCKS).repeat(sizes),
                times(run.extras.weight_sum, cost),
            )
            if (rows := split.rows) is not None:
                cell, stake = cell[rows], times(1 / np.bincount(rows), stake)[rows]
            cell += split.blocks
            cells.append(cell)
            tables.append(
                price * np.bincount(cell, stake, ranges * _BLOCKS).reshape(ranges, _BLOCKS)
            )
        missed = _share_unflagged(tables[0], tables[1]).ravel()
        return [splits[0].per_row(missed[cells[0]]), splits[1].per_row((1 - missed)[cells[1]])]

    @lazy
    def held_out(self) -> list[Stakes]:
        """The positives and the negatives, by five-fold cross-validation of the threshold."""
        runs, costs = self.column.runs, self._costs
        wrong = self._wrong([_blocks_of_rows(runs[side], costs[side], side) for side in (0, 1)])
        splits = _blocks_of_clusters(runs, self._design)
        rarer = int(len(runs[1].score) < len(runs[0].score))
        if splits and (trust := _cluster_weight(runs[rarer], splits[rarer])):
            pairs = zip(wrong, self._wrong(splits), strict=True)
            wrong = [alone + trust * (together - alone) for alone, together in pairs]
        prices = (
            np.broadcast_to(p, rates.shape) for p, rates in zip(self._prices, wrong, strict=True)
        )
        return list(map(Stakes, runs, map(times, prices, costs), wrong))


def _cluster_weight(run: Run, split: _Blocks) -> float:
    """How far to go from holding out single rows (0) to holding out whole blocks (1).

    Unrelated clusters share a block by luck, and two dear mistakes that do can move the total by
    a tenth. So blocks count only as far as the rows of the rarer class really come in groups.
    """
    sizes = np.bincount(split.blocks, run.extras.count, _BLOCKS)
    overdispersion = max(0.0, float(sizes.var() / sizes.mean()) - 1) if sizes.any() else 0.0
    return 1 - 1 / (1 + overdispersion**2)


def _share_unflagged(positives: Array, negatives: Array) -> Array:
    """Per range of scores and block: the share of its folds in which it stays unflagged."""
    folds, ranges = _folds(), len(positives)
    # Choice k leaves the ranges up to k unflagged, so the last one flags nothing.
    alarms = np.vstack([negatives[:0:-1].cumsum(axis=0)[::-1], np.zeros(_BLOCKS)])
    totals = (1 - folds) @ (positives.cumsum(axis=0) + alarms).T
    cheap = totals <= totals.min(axis=1, keepdims=True) * (1 + SLACK)
    choice = ranges - 1 - cheap[:, ::-1].argmax(axis=1)  # the highest of equals
    return np.asarray((np.arange(ranges)[:, None] <= choice) @ folds / folds.sum(axis=0))
