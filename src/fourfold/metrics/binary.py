"""Scores of two classes, checked and ranked."""

from __future__ import annotations

import math
from typing import Any

from fourfold.columns.arguments import read_scores
from fourfold.columns.columns import flat
from fourfold.columns.numbers import finite_extent, refuse_non_finite
from fourfold.columns.scored import check_two_classes, positive_label, read_classes
from fourfold.kernels.arrays import Array
from fourfold.metrics.conventions import Label, Values
from fourfold.tallies.ranking import Ranking, rank


def checked_rank(keys: Array, key: Any, score: Array, weight: Array | None) -> Ranking:
    """Rank a column of scores, which must be finite."""
    if weight is not None:  # rows of weight 0 would not reach the ends of the ranking
        finite_extent(score, "y_score")
    ranking = rank(keys, key, score, weight)
    if not all(map(math.isfinite, ranking.ends)):
        refuse_non_finite(score, "y_score")
    return ranking


def read_ranking(
    y_true: Values,
    y_score: Values,
    pos_label: Label,
    sample_weight: Values,
    keep_scale: bool = False,
    others: bool = True,
    either: bool = False,
) -> Ranking:
    """`pos_label` against the rest, which may be several classes if `others` allows.

    With `either`, the result does not depend on which of two classes is positive.
    """
    truth, score, weight = read_scores(y_true, y_score, sample_weight, keep_scale=keep_scale)
    classes = read_classes(truth)
    if pos_label is None or not others:
        check_two_classes(classes.labels, "Compare one with the rest, as y_true == label.")
    guessed = either and pos_label is None
    positive = classes.labels[-1] if guessed else positive_label(classes.labels, pos_label)
    return checked_rank(*classes.keyed(positive), flat(score, "y_score"), weight)
