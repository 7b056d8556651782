"""Metrics of how scores order the classes. An undefined value is NaN."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fourfold.formulas.declare import BINARY, CLASSES, metric, ratio
from fourfold.kernels.arrays import Array, add_up
from fourfold.tallies.ranking import Ranking, Steps


class Influence(NamedTuple):
    """Per step, how much one unit of mass moves a metric.

    A row also inherits a shift from each step at or below its score, which is left to the
    caller to add up, so that steps can be handled in independent pieces.
    """

    positive: Array
    """A positive row at the step."""
    tied: Array
    """A negative row at the step."""
    beneath: Array
    """A negative row between this step and the one below."""
    above: float
    """A negative row above every step."""
    positive_shift: Array | None = None
    negative_shift: Array | None = None


def _flagged(ranking: Ranking, steps: Steps) -> tuple[Array, Array, Array]:
    """Per step: its positive mass, and the true and false positives with it as threshold."""
    tails = ranking.pos.mass_from(steps.edges)
    return tails[:-1] - tails[1:], tails[:-1], ranking.neg.mass_from(steps.below)


def _auc_influence(ranking: Ranking, steps: Steps, auc: float) -> Influence:
    """DeLong's placements, centred."""
    positives, negatives = ranking.pos.total, ranking.neg.total
    mass, tp, fp = _flagged(ranking, steps)
    outranked = (fp + ranking.neg.mass_from(steps.through)) * (0.5 / negatives)
    beneath = (tp * (1 / positives) - auc) * (1 / negatives)
    tied = beneath - mass * (0.5 / positives / negatives)
    return Influence(((1 - auc) - outranked) * (1 / positives), tied, beneath, -auc / negatives)


@metric(
    title="ROC AUC",
    tasks=CLASSES,
    tally="ranking",
    influence=_auc_influence,
    support=lambda ranking: 2 * min(ranking.pos.total, ranking.neg.total),
    baseline=lambda ranking: 0.5,
    formula="P(a positive scores above a negative) + P(tie) / 2; with many classes, "
    "the mean of each against the rest",
    use="You compare how well models rank, before any threshold is chosen.",
    misleads="With rare positives it can be high while most alarms are false.",
)
def roc_auc(ranking: Ranking) -> Any:
    """The chance that a random positive row scores higher than a random negative one."""

    def wins(steps: Steps) -> float:
        mass, _, fp = _flagged(ranking, steps)
        return add_up(mass * (2 * ranking.neg.total - fp - ranking.neg.mass_from(steps.through)))

    area = ratio(sum(ranking.over_steps(wins), 0.0), 2 * ranking.pos.total * ranking.neg.total)
    return min(area, 1.0)


def _precision_influence(ranking: Ranking, steps: Steps, average: float) -> Influence:
    mass, tp, fp = _flagged(ranking, steps)
    per_flag = 1 / (tp + fp)
    precision, scale = tp * per_flag, 1 / ranking.pos.total
    pull = mass * per_flag * scale
    dilution, none = pull * precision, np.zeros(len(mass))
    return Influence((precision - average) * scale, none, none, 0.0, pull - dilution, -dilution)


@metric(
    title="Average precision",
    tasks=BINARY,
    tally="ranking",
    influence=_precision_influence,
    support=lambda ranking: ranking.pos.total,
    baseline=lambda ranking: ratio(ranking.pos.total, ranking.pos.total + ranking.neg.total),
    formula="mean over positive rows of the precision with that row's score as threshold",
    use="Positives are rare and you care about the top of the list.",
    misleads="Its baseline is the share of positives, so it does not compare across data sets.",
)
def average_precision(ranking: Ranking) -> Any:
    """The precision that the model holds, on average, as it finds one positive after another."""

    def area(steps: Steps) -> float:
        mass, tp, fp = _flagged(ranking, steps)
        return add_up(mass * tp / (tp + fp))

    return min(ratio(sum(ranking.over_steps(area), 0.0), ranking.pos.total), 1.0)
