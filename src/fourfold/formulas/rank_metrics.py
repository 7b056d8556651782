"""Metrics of how scores order the classes. An undefined value is NaN."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fourfold.formulas.declaration import Metric, declares, ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, minimum, spread
from fourfold.tallies.ranking import Ranking, Steps


class Influence(NamedTuple):
    """Per step, how much one unit of weight moves a metric.

    A row also inherits a shift from each step at or below its score, which is left to the
    caller to add up, so that steps can be handled in independent pieces.
    """

    positive: Array
    """A positive row at the step."""
    tied: Array
    """A negative row at the step."""
    beneath: Array
    """A negative row between this step and the one below."""
    above: Number
    """A negative row above every step."""
    unbiased: bool = False
    """Whether each class's squares are divided by one less than its rows, as DeLong's are."""
    positive_shift: Array | None = None
    negative_shift: Array | None = None


Moves = Callable[[Steps], Influence]


@dataclass(frozen=True)
class RankMetric(Metric):
    """A metric of the sorted scores of one class against the rest."""

    tally = "ranking"

    compute: Callable[[Ranking], Number]
    _: KW_ONLY
    baseline: Callable[[Ranking], Number] | None = None
    """What a model that ignores its input scores."""
    influence: Callable[[Ranking, Any], Moves] | None = None
    """Given its value: how much the rows of any steps move it. An interval needs it or the next."""
    row_influence: Callable[[Ranking], Callable[[Array, Array | bool], Array]] | None = None
    """For a smooth function of the scores: the influence of rows, by their score and class."""
    support: Callable[[Number, Number], Number] = lambda positives, negatives: positives
    """The rows that it rests on, which pad its intervals."""
    mixes_true_classes: bool = False
    """Whether it weighs false alarms against hits, so that one heavy negative row can lower it."""
    optimism: Callable[[float, float], float] | None = None
    """For a best value over thresholds: how far luck can raise it, given each class's rows."""
    error_bound: Callable[[Ranking, Ranking, float], float] | None = None
    """How far off its value can be, given the worst and the best ranking that reduced scores
    allow. Not needed if it never falls when a positive row rises or a negative one sinks."""
    sliced: bool = False
    """Whether its formulas take a ranking of several slices, and give a number for each."""

    def __call__(self, ranking: Ranking) -> float:
        """Its value on one slice."""
        return float(self.compute(ranking))


metric = declares(RankMetric)


def _at_most_1(area: Number) -> Number:
    """Rounding can overshoot."""
    return minimum(area, 1.0)


def _flagged(ranking: Ranking, steps: Steps) -> tuple[Array, Array, Array]:
    """Per step: its positive weight, and the true and false positives with it as threshold."""
    if steps.slices is None:
        tails = ranking.pos.weight_from(steps.edges)
        tp, above = tails[:-1], tails[1:]
    else:
        tp, above = (
            ranking.pos.weight_from(at, steps.slices) for at in (steps.edges[:-1], steps.edges[1:])
        )
    return tp - above, tp, ranking.neg.weight_from(steps.below, steps.slices)


def _auc_influence(ranking: Ranking, auc: Number, steps: Steps) -> Influence:
    """DeLong's placements, centred."""
    above = -auc / ranking.neg.totals
    totals = auc, ranking.pos.totals, ranking.neg.totals
    auc, positives, negatives = (spread(total, steps.slices) for total in totals)
    weight_sum, tp, fp = _flagged(ranking, steps)
    outranked = (fp + ranking.neg.weight_from(steps.through, steps.slices)) * (0.5 / negatives)
    beneath = (tp * (1 / positives) - auc) * (1 / negatives)
    tied = beneath - weight_sum * (0.5 / positives / negatives)
    positive = ((1 - auc) - outranked) * (1 / positives)
    return Influence(positive, tied, beneath, above, unbiased=True)


@metric(
    title="ROC AUC",
    sliced=True,
    needs=("ranking",),
    influence=lambda ranking, value: partial(_auc_influence, ranking, value),
    support=lambda positives, negatives: 2 * np.minimum(positives, negatives),
    baseline=lambda ranking: 0.5,
    formula="P(a positive scores above a negative) + P(tie) / 2; with many classes, "
    "the mean of each against the rest",
    use="You compare how well models rank, before any threshold is chosen.",
    misleads="With rare positives it can be high while most alarms are false.",
)
def roc_auc(ranking: Ranking) -> Number:
    """The chance that a random positive row scores higher than a random negative one."""

    def wins(steps: Steps) -> Array:
        weight_sum, _, fp = _flagged(ranking, steps)
        return weight_sum * (
            2 * spread(ranking.neg.totals, steps.slices)
            - fp
            - ranking.neg.weight_from(steps.through, steps.slices)
        )

    return _at_most_1(ratio(ranking.add(wins), 2 * ranking.pos.totals * ranking.neg.totals))


def _gini_influence(ranking: Ranking, value: Number, steps: Steps) -> Influence:
    half = _auc_influence(ranking, (value + 1) / 2, steps)
    return Influence(2 * half.positive, 2 * half.tied, 2 * half.beneath, 2 * half.above, True)


@metric(
    title="Gini",
    sliced=True,
    needs=("ranking",),
    bounds=(-1.0, 1.0),
    influence=lambda ranking, value: partial(_gini_influence, ranking, value),
    support=roc_auc.support,
    baseline=lambda ranking: 0.0,
    formula="2 ROC AUC - 1",
    use="Your field reports it, as credit scoring and insurance do.",
    misleads="It says nothing that ROC AUC does not, and doubles every difference.",
)
def gini(ranking: Ranking) -> Number:
    """ROC AUC on a scale where chance is 0 and a perfect ranking is 1."""
    return 2 * roc_auc.compute(ranking) - 1


def _precision_influence(ranking: Ranking, average: Number, steps: Steps) -> Influence:
    weight_sum, tp, fp = _flagged(ranking, steps)
    per_flag = 1 / (tp + fp)
    precision, scale = tp * per_flag, 1 / spread(ranking.pos.totals, steps.slices)
    average = spread(average, steps.slices)
    pull = weight_sum * per_flag * scale
    dilution, none = pull * precision, np.zeros(weight_sum.shape)
    return Influence(
        (precision - average) * scale, none, none, 0.0, False, pull - dilution, -dilution
    )


def _precision_bound(worst: Ranking, best: Ranking, value: float) -> float:
    """Give each positive the best and the worst precision that its true threshold could have."""
    tails = [side.weight_from(np.arange(len(side) + 1)) for side in (worst.pos, best.pos)]
    cuts = np.unique(np.concatenate(tails))
    starts, middles = cuts[:-1], (cuts[:-1] + cuts[1:]) / 2
    loose, strict = worst.pos.holding(middles), best.pos.holding(middles)
    tp_high, fp_high = best.pos.weight_at_least(loose), worst.neg.weight_at_least(loose)
    tp_low, fp_low = (
        np.maximum(starts, worst.pos.weight_at_least(strict)),
        best.neg.weight_at_least(strict),
    )
    shares = np.diff(cuts) / cuts[-1]
    most = shares @ (tp_high / (tp_high + fp_low))
    least = shares @ np.nan_to_num(ratio(tp_low, tp_low + fp_high))
    return float(max(most - value, value - least, 0.0))


@metric(
    title="Average precision",
    sliced=True,
    needs=("ranking", "positive"),
    influence=lambda ranking, value: partial(_precision_influence, ranking, value),
    mixes_true_classes=True,
    error_bound=_precision_bound,
    baseline=lambda ranking: ratio(ranking.pos.totals, ranking.totals),
    formula="mean over positive rows of the precision with that row's score as threshold",
    use="Positives are rare and you care about the top of the list.",
    misleads="Its baseline is the share of positives, so it does not compare across data sets.",
)
def average_precision(ranking: Ranking) -> Number:
    """The precision that the model holds, on average, as it finds one positive after another."""

    def area(steps: Steps) -> Array:
        weight_sum, tp, fp = _flagged(ranking, steps)
        weighted: Array = weight_sum * tp / (tp + fp)
        return weighted

    return _at_most_1(ratio(ranking.add(area), ranking.pos.totals))
