"""What mistakes cost, as a metric with an interval, a baseline and a paired comparison."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from fourfold.columns.classes import column_classes
from fourfold.columns.coded import Label, sorted_labels
from fourfold.columns.label_codes import positions
from fourfold.errors import InputError, listed, option
from fourfold.formulas.declaration import UNBOUNDED, Metric, ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.count_estimator import CountEstimator
from fourfold.stats.estimator import Estimator, PairedNoise
from fourfold.stats.intervals import NAN, Estimate
from fourfold.stats.priced import Priced, Prices, Stakes
from fourfold.stats.rank_estimator import RankEstimator
from fourfold.stats.results import Cost
from fourfold.stats.setting import Setting
from fourfold.stats.variance import Design, total_variance
from fourfold.tallies.extras import times
from fourfold.tallies.setup import CostMatrix


@dataclass(frozen=True)
class CostMetric(Metric):
    tally: ClassVar[Literal["costs"]] = "costs"


COST = CostMetric(
    lambda sums: float(sums.total),
    name="cost",
    title="Cost",
    meaning="What all the mistakes on this many rows cost.",
    needs=(),
    best="low",
    bounds=UNBOUNDED,
    formula="sum over rows of the price of the answer given",
    use="Mistakes have prices.",
    misleads="It grows with the number of rows, and a few dear mistakes can decide it.",
)


COST_PER_ROW = replace(
    COST.description,
    name="cost_per_row",
    title="Cost per row",
    meaning="The cost of an average row.",
)
"""What runs on different rows are compared by."""


def is_tuned(setting: Setting, model: int) -> bool:
    """Whether the threshold is the report's to choose, as no decisions were given."""
    columns = setting.layout.models[model]
    return setting.positive is not None and not columns.decides(setting.options)


def cost_metric(setting: Setting) -> Metric:
    """Under a title that says which cost it is."""
    tuned = {is_tuned(setting, model) for model in range(len(setting.outputs))}
    which = "expected on new rows" if all(tuned) else "as predicted"
    return replace(COST, title=f"Cost {'of mistakes' if len(tuned) > 1 else which}")


def _matrix(cost: CostMatrix, classes: Sequence[Label]) -> Array:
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


def _listed_backwards(classes: Sequence[Label], labels: Sequence[Label] | None) -> bool:
    order = sorted_labels(classes) if labels is None else column_classes(labels, classes)
    return bool(order[0] != classes[0])


class CostSums(NamedTuple):
    """A total over rows, and what its noise follows from."""

    total: float
    squares: float
    """The sum over rows of the squared cost, under squared weights."""
    cross: float
    """The same of the cost itself."""
    clusters: Array | None
    """The total under each cluster code."""


def _sum(*columns: Array | None) -> float:
    """Of a product of columns, where None is 1 on every row."""
    given = [column for column in columns if column is not None]
    return float(np.einsum(",".join("i" * len(given)) + "->", *given))


def _held_out_sums(sides: Sequence[Stakes], design: Design) -> CostSums:
    total = squares = cross = 0.0
    clustered = design and all(side.run.extras.cluster is not None for side in sides)
    clusters = np.zeros(len(design[0].cluster)) if clustered else None
    for run, cost, wrong in sides:
        paid, weight_sum, weight_square_sum = (
            cost * wrong,
            run.extras.weight_sum,
            run.extras.weight_square_sum,
        )
        total, cross = total + _sum(paid, weight_sum), cross + _sum(paid, weight_square_sum)
        squares += _sum(
            paid, cost, weight_square_sum
        )  # at any one threshold, a row is wholly wrong or right
        if clusters is not None and run.extras.cluster is not None:
            clusters += np.bincount(run.extras.cluster, times(paid, weight_sum), len(clusters))
    return CostSums(total, squares, cross, clusters)


class CostEstimator(Estimator[Metric]):
    """One model's cost: of its decisions if any were given, else at its cheapest threshold.

    That threshold flatters the rows that chose it, so each row is judged at other rows' choice.
    """

    def __init__(
        self, setting: Setting, model: int, tallied: CountEstimator, ranked: RankEstimator | None
    ) -> None:
        self._setting, self._model, self._tallied = setting, model, tallied
        self._level = setting.level
        self._decides = "labels" in setting.outputs[model].offers
        self._table = self._price_table()
        self.priced: Priced | None = None
        """None unless there are scores for two classes, and no mistake is the cheaper answer."""
        if ranked and setting.positive is not None and ranked.only.ranking.ends:
            (tn, fp), (fn, tp) = self._table[:2, :2].tolist()
            if fp >= tn and fn >= tp:
                base = float(tallied.counts.actual[:2] @ [tn, tp])
                self.priced = Priced(ranked.only, Prices(fp - tn, fn - tp, base), setting.design)
        self.tuned = self.priced is not None and is_tuned(setting, model)

    def _price_table(self) -> Array:
        """By true class, then answer. The last column is for an answer that is no class."""
        setting, cost, tallied = self._setting, self._setting.layout.cost, self._tallied
        if isinstance(cost, CostMatrix):
            classes = list(tallied.labels[: max(len(setting.classes), tallied.truth.max() + 1)])
            two = setting.positive is not None
            step = -1 if two and _listed_backwards(classes, setting.options.labels) else 1
            costs = _matrix(cost, classes[::step])[::step, ::step]
        elif cost is None or setting.positive is None:
            raise InputError(
                f"False positives and negatives need a binary report, but this one is of the "
                f"classes {listed(setting.classes)}. Give {option('cost')} as a matrix."
            )
        else:
            fp, fn = (1.0 if isinstance(price, str) else price for price in cost)
            costs = np.array([[0, fp], [fn, 0]], float)
        return np.column_stack([costs, costs.max(axis=1)])

    def _prices(self, answers: Array) -> Array:
        """Per cell."""
        return self._table[self._tallied.truth, np.minimum(answers, len(self._table))]

    @lazy
    def _amounts(self) -> tuple[Array, Array, Array]:
        """Per cell, the sums of what a price multiplies: plain, squared, and times the weight."""
        cells = self._tallied.cells
        amounts, squares, cross = cells.weight_sum, cells.weight_square_sum, cells.weight_square_sum
        for truth, name in enumerate(("cost_fp", "cost_fn")):
            if name in cells.totals:
                of_class = self._tallied.truth == truth
                amounts = np.where(of_class, cells.totals[name], amounts)
                squares = np.where(of_class, cells.totals[f"{name}_square"], squares)
                cross = np.where(of_class, cells.totals.get(f"{name}_cross", amounts), cross)
        return amounts, squares, cross

    def _per_cluster(self, values: Array) -> Array | None:
        design, codes = self._setting.design, self._tallied.cells.clusters
        if not design or codes is None:
            return None
        return np.bincount(codes, values, len(design[0].cluster))

    def _charged(self, prices: Array) -> CostSums:
        amounts, squares, weighted = self._amounts
        paid, cross = prices * amounts, _sum(prices, weighted)
        return CostSums(_sum(paid), _sum(prices, prices, squares), cross, self._per_cluster(paid))

    @lazy
    def _as_predicted(self) -> CostSums:
        return self._charged(self._prices(self._tallied.pred))

    @lazy
    def _constants(self) -> Array:
        """The cost of giving each answer on every row."""
        amounts = np.bincount(self._tallied.truth, self._amounts[0], len(self._table))
        return np.asarray(amounts @ self._table[:, :-1])

    def _saving(self) -> CostSums:
        answer = np.asarray(self._constants.argmin())
        return self._charged(self._prices(answer) - self._prices(self._tallied.pred))

    @lazy
    def _held_out(self) -> CostSums:
        assert self.priced
        return _held_out_sums(self.priced.held_out, self._setting.design)

    @property
    def _sums(self) -> CostSums:
        return self._held_out if self.tuned else self._as_predicted

    @lazy
    def _next_mistake(self) -> float:
        """The cost of one more mistake, drawn in proportion to what is at stake."""
        if self.priced and not np.isfinite(self._amounts[1]).all():
            stakes = [(cost, run.extras) for run, cost, _ in self.priced.held_out if len(cost)]
            sums = [
                (_sum(c, c, extras.weight_square_sum), _sum(c, extras.weight_sum))
                for c, extras in stakes
            ]
            return max((squares / total for squares, total in sums if total), default=NAN)
        truth, worst = self._tallied.truth, self._table[:, -1]
        amounts, squares = (np.bincount(truth, part, len(worst)) for part in self._amounts[:2])
        return float((worst * ratio(squares, amounts))[amounts > 0].max(initial=0.0))

    def _between_rows(self, sums: CostSums) -> float:
        cells = self._tallied.cells
        mean = sums.total / cells.weight_sum.sum()
        variance = sums.squares - mean * (2 * sums.cross - mean * cells.weight_square_sum.sum())
        return float(np.maximum(variance, 0.0))

    @lazy
    def _design_effect(self) -> float:
        """The most that clusters multiply the variance of a cost that the cells still hold."""
        answers = (self._tallied.pred, *map(np.asarray, range(len(self._table))))
        bills = [self._charged(self._prices(answer)) for answer in answers]
        effects = [ratio(self._variance(sums), self._between_rows(sums)) for sums in bills]
        return float(np.maximum(1.0, np.fmax.reduce(effects)))

    def _variance(self, sums: CostSums) -> float:
        weight_sum = self._tallied.cells.weight_sum
        if (weight_sums := self._per_cluster(weight_sum)) is None:
            return self._between_rows(sums)
        if sums.clusters is None:  # reduced scores have lost their clusters
            return self._between_rows(sums) * self._design_effect
        excess = sums.clusters - sums.total / weight_sum.sum() * weight_sums
        return total_variance(excess, weight_sums, self._setting.design, self._level)

    def _estimate(
        self, sums: CostSums, saving: Callable[[], CostSums], base: float = 0.0
    ) -> Estimate:
        """With Gamma limits. `saving` gives the difference from the cheapest single answer."""
        variance, rows = self._variance(sums), self._tallied.cells.count.sum()
        low, high = self._level.mean_loss(
            sums.total, variance, 0.0, rows, self._next_mistake * rows
        )
        lead = self._constants.min() - base - sums.total
        if high - sums.total < lead:
            # The mistakes that a model avoids are no part of its cost, but they are of the luck
            # in its saving. An interval does not claim a saving that they leave in doubt.
            constant = self._charged(self._prices(np.asarray(self._constants.argmin())))
            reach = self._level.z * (math.sqrt(variance) + math.sqrt(self._variance(constant)))
            if not reach < lead:  # that much is the most, and needs no pass over the rows
                reach = self._level.z * math.sqrt(self._variance(saving()))
            high = sums.total + reach if reach >= lead else high
        return Estimate(
            base + sums.total, base + low, base + high, variance, ratio(1.0, self._next_mistake)
        )

    @lazy
    def held_out(self) -> Estimate:
        """The cheapest threshold's cost on as many new rows, by repeated cross-validation."""
        assert self.priced
        sides, flags = self.priced.held_out, int(self._constants.argmin())

        def saving() -> CostSums:
            """Flagging every row pays for each negative, and flagging none for each positive."""
            pairs = enumerate(sides)
            return _held_out_sums(
                [stakes.against(side == flags) for side, stakes in pairs], self._setting.design
            )

        estimate = self._estimate(self._held_out, saving, self.priced.base)
        return estimate.widened(self.priced.bound, COST.bounds)

    @lazy
    def record(self) -> Cost:
        """The cost of the predictions as they stand, and of doing without them."""
        name, tallied = self._setting.layout.models[self._model].name, self._tallied
        total = self._as_predicted.total if self._decides else None
        constants = self._constants
        right = np.diagonal(self._table) <= self._table[:, :-1].min(axis=1)
        if self._setting.positive is not None and right.all():
            return Cost(name, total, *constants.tolist())
        best = int(constants.argmin())
        return Cost(name, total, None, None, float(constants[best]), tallied.labels[best])

    def holds(self, metric: Metric) -> bool:
        return self.tuned or self._decides

    def estimate(self, metric: Metric) -> Estimate:
        return self.held_out if self.tuned else self._estimate(self._as_predicted, self._saving)

    def baseline(self, metric: Metric) -> float:
        """The cheapest single answer."""
        return float(self._constants.min())

    def paired_noise(self, metric: Metric, first: Self) -> PairedNoise | None:
        """From the differences in cost, row by row or cluster by cluster."""
        ours, theirs = self._sums, first._sums
        if ours.clusters is not None and theirs.clusters is not None:
            sums = CostSums(ours.total - theirs.total, NAN, NAN, ours.clusters - theirs.clusters)
        elif self.tuned and first.tuned and (paired := self._against(first)):
            sums = paired
        elif (
            not (self.tuned or first.tuned or first._model) and "first" in self._tallied.cells.axes
        ):
            answers = positions(self._tallied.cells.axes["first"], first._tallied.labels)
            sums = self._charged(self._prices(self._tallied.pred) - self._prices(answers))
        else:
            return None
        return PairedNoise(self._variance(sums))

    def _against(self, other: Self) -> CostSums | None:
        """The difference between two held-out costs, if their rows can be traced."""
        assert self.priced and other.priced
        origins = self.priced.column.origins, other.priced.column.origins
        if not all(origins):
            return None
        wrong_rates = np.empty(sum(map(len, origins[1])))
        for rows, stakes in zip(origins[1], other.priced.held_out, strict=True):
            wrong_rates[rows] = stakes.wrong
        squares = cross = 0.0
        for rows, (run, cost, ours) in zip(origins[0], self.priced.held_out, strict=True):
            theirs, weight_square_sum = wrong_rates[rows], run.extras.weight_square_sum
            cross += _sum(cost, ours - theirs, weight_square_sum)
            squares += _sum(
                cost, cost, ours + theirs - 2 * ours * theirs, weight_square_sum
            )  # one is wrong
        return CostSums(self._sums.total - other._sums.total, squares, cross, None)
