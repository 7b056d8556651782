"""The best threshold for a purpose. A row is flagged when its score is at least the threshold."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.formulas.label_metrics import Share, f_share, flagged, precision_share
from fourfold.kernels.arrays import Array
from fourfold.tallies.ranking import Ranking, Steps

SLACK = 1e-12
"""Sums of weights that should be equal differ by about this share, depending on their order."""


class Point(NamedTuple):
    """A threshold and the mass that it flags in each class."""

    threshold: float
    tp: float
    fp: float


def best_point(ranking: Ranking, gain: Callable[[Array, Array], Array]) -> Point | None:
    """The positive score whose true and false positives gain most; the highest of equals.

    A gain of minus infinity rules a threshold out, and None says that all were.
    """

    def best(steps: Steps) -> tuple[float, Point]:
        tp, fp = ranking.pos.mass_from(steps.edges[:-1]), ranking.neg.mass_from(steps.below)
        gains = gain(tp, fp)
        top = float(gains.max())
        at = (gains >= top - SLACK * abs(top)).nonzero()[0][-1]
        return top, Point(float(ranking.pos.score[steps.edges[at]]), float(tp[at]), float(fp[at]))

    pieces = ranking.over_steps(best)
    top = max((gained for gained, _ in pieces), default=-math.inf)
    if top == -math.inf:
        return None
    return next(point for gained, point in reversed(pieces) if gained >= top - SLACK * abs(top))


def share_at(share: Share, ranking: Ranking, tp: Array, fp: Array) -> Array:
    """A share, such as `f_share`, where these masses of each class are flagged."""
    positives = ranking.pos.total
    return ratio(*share(flagged(tp, fp, positives, positives + ranking.neg.total)))


def best_f1(ranking: Ranking) -> Point | None:
    return best_point(ranking, partial(share_at, f_share, ranking))


def reaching_precision(ranking: Ranking, least: float) -> Point | None:
    """The most recall with at least this precision."""
    least *= 1 - SLACK
    return best_point(ranking, lambda tp, fp: np.where(tp >= least * (tp + fp), tp, -np.inf))


def reaching_recall(ranking: Ranking, least: float) -> Point | None:
    """The most precision with at least this recall."""
    needed = least * ranking.pos.total * (1 - SLACK)
    precision = partial(share_at, precision_share, ranking)
    return best_point(ranking, lambda tp, fp: np.where(tp >= needed, precision(tp, fp), -np.inf))


def cheapest(ranking: Ranking, cost_fp: float, cost_fn: float) -> float:
    """The least costly threshold, at these prices per unit of mass; infinity flags nothing."""
    point = best_point(ranking, lambda tp, fp: cost_fn * tp - cost_fp * fp)
    pays = point and cost_fn * point.tp > cost_fp * point.fp * (1 + SLACK)
    return point.threshold if point and pays else math.inf
