"""The best constant answers for a regression's truth: its baselines."""

from __future__ import annotations

import sys
from typing import NamedTuple

import numpy as np

from fourfold.formulas.quantiles import quantile
from fourfold.formulas.terms import PerRow
from fourfold.kernels.summing import sum_rows
from fourfold.tallies.kept_scores import JoinedScores
from fourfold.tallies.scored_rows import TRUTH
from fourfold.tallies.sums import Means


class Constant(NamedTuple):
    answer: float
    loss: float
    """Its mean loss."""


class BestConstants:
    """Found once for all models."""

    def __init__(self, reading: JoinedScores) -> None:
        self.reading = reading
        self._found: dict[str, Constant] = {}

    def under(self, loss: PerRow, means: Means | None = None) -> Constant:
        """For a loss that names its best constant; `means` are for one that takes it from them."""
        if loss.name not in self._found:
            self._found[loss.name] = self._find(loss, means)
        return self._found[loss.name]

    def _find(self, loss: PerRow, means: Means | None) -> Constant:
        reading = self.reading
        if loss.best_quantile in (None, 0.5):
            side = reading.around_median(TRUTH).side
        else:
            side = reading.sort(TRUTH, 1, traced=False)[0][0].side
        if loss.best_quantile is not None:
            answer = quantile(side, loss.best_quantile)
        else:
            assert loss.best_answer and means
            answer = loss.best_answer(means) or sys.float_info.min  # no deviance allows 0
        truth, mass = side.score, side.mass
        if reading.exact:
            truth, mass = reading.rows.truth, reading.rows.extras.mass
        term = loss.term(truth, np.broadcast_to(answer, truth.shape))
        (total,) = sum_rows((term.value,), truth, term.pred, mass, term.constant)
        return Constant(answer, float(total / side.total))
