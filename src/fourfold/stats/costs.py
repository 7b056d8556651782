"""What mistakes cost: as predicted, at each threshold, and at a threshold chosen on other rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.classes import column_classes
from fourfold.errors import InputError, listed, option
from fourfold.formulas.operating_points import cheapest
from fourfold.kernels.arrays import Array
from fourfold.kernels.sorting import ordering, sort_all
from fourfold.stats.intervals import Level
from fourfold.stats.noise import row_variance
from fourfold.stats.results import Cost
from fourfold.stats.sorted_column import SortedColumn
from fourfold.stats.subject import Classifier
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.ranking import Ranking, Side
from fourfold.tallies.runs import Run
from fourfold.tallies.state import CostMatrix

FOLDS = 5


def _matrix(cost: CostMatrix, classes: Sequence[Any]) -> Array:
    """The costs, with rows and columns in the order of `classes`."""
    costs = np.array(cost.costs)
    for axis, names in enumerate((cost.actual, cost.predicted)):
        named = list(classes) if names is None else column_classes(names, classes)
        place = {label: at for at, label in enumerate(named)}
        absent = [label for label in classes if label not in place]
        if absent or len(named) != costs.shape[axis]:
            raise InputError(
                f"{option('cost')} needs a {('row', 'column')[axis]} for each of the classes "
                f"{listed(classes)}, but has "
                + (f"none for {listed(absent)}." if absent else f"{costs.shape[axis]}.")
            )
        costs = costs.take([place[label] for label in classes], axis)
    return costs


def _ordered_matrix(subject: Classifier, cost: CostMatrix) -> Array:
    """The costs by the report's true classes, then its predicted ones."""
    setting, own = subject.setting, subject.tallied
    classes = list(own.labels[: max(len(setting.classes), own.truth.max() + 1)])
    turned = setting.positive is not None and _listed_backwards(classes, setting.options.labels)
    return _matrix(cost, classes[::-1])[::-1, ::-1] if turned else _matrix(cost, classes)


def _listed_backwards(classes: Sequence[Any], labels: Sequence[Any] | None) -> bool:
    order = sorted(classes) if labels is None else column_classes(labels, classes)
    return bool(order[0] != classes[0])


class Prices(NamedTuple):
    """What multiplies the mass, or the per-row cost, of each kind of mistake."""

    fp: float
    fn: float
    base: float = 0.0
    """The total that would be paid without any mistake."""


def prices(subject: Classifier) -> Prices | None:
    """None unless there are two classes, and no mistake is cheaper than the right answer."""
    cost = subject.setting.layout.cost
    if cost is None or subject.setting.positive is None:
        return None
    if isinstance(cost, CostMatrix):
        (tn, fp), (fn, tp) = _ordered_matrix(subject, cost).tolist()
        base = float(subject.tallied.counts.actual[:2] @ [tn, tp])
        return Prices(fp - tn, fn - tp, base) if fp >= tn and fn >= tp else None
    return Prices(*(1.0 if isinstance(price, str) else price for price in cost))


def standing_cost(subject: Classifier) -> Cost:
    """The cost of the predictions as they stand. An answer that is no class is a mistake."""
    cost, own = subject.setting.layout.cost, subject.tallied
    cells, known = own.cells, subject.labelled is not None
    if price := prices(subject):
        fp = price.fp * cells.totals.get("cost_fp", cells.mass) * (own.truth == 0)
        fn = price.fn * cells.totals.get("cost_fn", cells.mass) * (own.truth == 1)
        totals = (fp + fn) @ (own.truth != own.pred), fn.sum(), fp.sum()
        total, flag_none, flag_all = (price.base + float(part) for part in totals)
        return Cost(subject.name, total if known else None, flag_none, flag_all)
    if not isinstance(cost, CostMatrix):
        raise InputError(
            f"False positives and negatives need two classes, but this report has "
            f"{listed(subject.setting.classes)}. Give {option('cost')} as a matrix."
        )
    costs = _ordered_matrix(subject, cost)
    size = len(costs)
    with_strays = np.column_stack([costs, costs.max(axis=1)])
    total = float(cells.mass @ with_strays[own.truth, np.minimum(own.pred, size)])
    constant = own.counts.actual[:size] @ costs
    best = int(constant.argmin())
    return Cost(
        subject.name, total if known else None, None, None, float(constant[best]), own.labels[best]
    )


def _canonical(run: Run, cost: Array | None) -> tuple[Extras, Array | None]:
    """Tied scores ordered by their price, so that folds do not depend on the order of the rows."""
    key, score = times(run.extras.mass, cost), run.score
    if key is None or run.extras.block is not None or (score[1:] != score[:-1]).all():
        return run.extras, cost
    tie = np.concatenate([[0], np.cumsum(score[1:] != score[:-1])])
    by_price = ordering(key)[1]
    rows = by_price[sort_all(tie[by_price] * len(tie) + np.arange(len(tie)))[0] % len(tie)]
    return run.extras(rows), None if cost is None else cost[rows]


class Priced:
    """Sorted scores in which each row weighs what getting it wrong would cost."""

    def __init__(self, classed: SortedColumn, price: Prices) -> None:
        runs, self._steps = classed.runs, classed.ranking.walked  # prices move no score
        self._runs, self._prices, self._base = runs, (price.fn, price.fp), price.base
        self._costs = runs[0].extras.cost_fn, runs[1].extras.cost_fp
        sides = [
            Side(r.score, times(r.extras.mass, c)) for r, c in zip(runs, self._costs, strict=True)
        ]
        self._ranking = Ranking(sides[0], sides[1], self._steps)

    def at(self, thresholds: Array) -> Array:
        """The total cost at each threshold."""
        pos, neg = self._ranking.pos, self._ranking.neg
        missed, alarms = pos.total - pos.mass_at_least(thresholds), neg.mass_at_least(thresholds)
        return self._base + self._prices[0] * missed + self._prices[1] * alarms

    def cheapest(self, ranking: Ranking | None = None) -> float:
        return cheapest(ranking or self._ranking, self._prices[1], self._prices[0])

    def held_out(self, level: Level) -> tuple[float, float, float]:
        """The total, and its limits, when each fold's threshold is chosen on the other folds."""
        random, sides = np.random.default_rng(0), []
        for run, cost in zip(self._runs, self._costs, strict=True):
            extras, cost = _canonical(run, cost)
            sides.append((run.score, extras, cost, _folds(extras, len(run.score), random)))
        wrong = [np.zeros(len(score)) for score, *_ in sides]
        stakes = [times(extras.mass, cost) for _, extras, cost, _ in sides]
        for fold in range(FOLDS):
            training = [
                Side(score, times(1.0 - shares[fold], stake))
                for (score, _, _, shares), stake in zip(sides, stakes, strict=True)
            ]
            threshold = self.cheapest(Ranking(training[0], training[1], self._steps))
            for side, (score, _, _, shares) in enumerate(sides):
                cut = score.searchsorted(score.dtype.type(threshold))
                rows = slice(cut, None) if side else slice(cut)
                wrong[side][rows] += shares[fold][rows]
        extras = Extras.join([side[1] for side in sides], [len(side[0]) for side in sides])
        each = [
            np.full(len(s[0]), p) if s[2] is None else p * s[2]
            for s, p in zip(sides, self._prices, strict=True)
        ]
        total, low, high = _total_cost(np.concatenate(each), np.concatenate(wrong), extras, level)
        return self._base + total, self._base + low, self._base + high


def _folds(extras: Extras, rows: int, random: np.random.Generator) -> Array:
    """Per fold, the share of each row that it holds. A cluster stays whole."""
    if extras.block is None and extras.count is not None:
        units = np.clip(extras.count.round(), 1, 2**53).astype(np.int64)
        return random.multinomial(units, [1 / FOLDS] * FOLDS).T / units
    fold = random.integers(FOLDS, size=rows, dtype="u1") if extras.block is None else extras.block
    return fold % FOLDS == np.arange(FOLDS, dtype="u1")[:, None]


def _total_cost(
    cost: Array, wrong: Array, extras: Extras, level: Level
) -> tuple[float, float, float]:
    """From each row's cost if it is wrong, and the share of it that is."""
    mass, squares = (len(cost) if c is None else c.sum() for c in (extras.mass, extras.square))
    total, largest = float(np.sum(times(cost * wrong, extras.mass))), float(cost.max())
    if not largest:
        return total, math.nan, math.nan
    cost = cost / largest
    paid, share = cost * wrong, total / largest / mass
    variance = row_variance(lambda rows: paid[rows] - share, len(paid), extras, level)
    if extras.block is None and extras.count is not None:  # a row of many can be partly wrong
        variance += float(extras.square @ (paid * (cost - paid)))
    variance, rows = variance / mass / mass, mass * mass / squares
    low, high = level.padded(share, variance, rows)
    # Two more of the dearest mistakes could raise the total, but say nothing of how low it goes.
    low = np.fmax(low, level.mean_loss(share, variance, 0.0, rows, 1.0)[0])
    return total, low * mass * largest, high * mass * largest
