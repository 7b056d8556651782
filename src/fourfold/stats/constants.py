"""The best constant answers for a regression's truth: its baselines."""

from __future__ import annotations

import sys
from typing import NamedTuple

import numpy as np

from fourfold.formulas.quantiles import quantile
from fourfold.formulas.terms import PerRow, mean_of
from fourfold.kernels.segments import Number, spread, where
from fourfold.tallies.extras import Segmented
from fourfold.tallies.joined_scores import JoinedScores
from fourfold.tallies.scored_rows import TRUTH
from fourfold.tallies.sums import Means


class Constant(NamedTuple):
    answer: Number
    loss: Number
    """Its mean loss."""


class BestConstants:
    """Those of each slice, found once for all models."""

    def __init__(self, scores: JoinedScores) -> None:
        self.scores = scores
        self._by_loss: dict[str, Constant] = {}

    def under(self, loss: PerRow, means: Means | None = None) -> Constant:
        """For a loss that names its best constant; `means` are for one that takes it from them."""
        if loss.name not in self._by_loss:
            self._by_loss[loss.name] = self._find(loss, means)
        return self._by_loss[loss.name]

    def _find(self, loss: PerRow, means: Means | None) -> Constant:
        scores = self.scores
        if loss.best_quantile is not None or not scores.exact:
            run = scores.sorted_quantity(TRUTH, only_middle=loss.best_quantile == 0.5)
        if loss.best_quantile is not None:
            answer = quantile(run.side, loss.best_quantile)
        else:
            assert loss.best_answer and means
            answer = loss.best_answer(means)
            answer = where(answer == 0, sys.float_info.min, answer)  # no deviance allows 0
        if scores.exact:
            truth, rows = scores.rows.truth, scores.segmented
        else:
            truth, rows = run.score, Segmented.whole(run.extras, len(run.score))
        answers = np.broadcast_to(spread(answer, rows.slices), truth.shape)
        return Constant(answer, mean_of(loss.term(truth, answers), truth, rows))
