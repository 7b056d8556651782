"""The best constant answers for a regression's truth: its baselines."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.formulas.quantiles import quantile
from fourfold.formulas.terms import PerRow
from fourfold.kernels.summing import sum_rows
from fourfold.tallies.kept_scores import JoinedScores
from fourfold.tallies.scored_rows import TRUTH


class Constant(NamedTuple):
    answer: float
    loss: float
    """Its mean loss."""


class BestConstants:
    """Found once for all models."""

    def __init__(self, reading: JoinedScores) -> None:
        self.reading = reading
        self._found: dict[str, Constant] = {}

    def under(self, loss: PerRow) -> Constant:
        """For a loss that names its best constant."""
        if loss.name not in self._found:
            self._found[loss.name] = self._find(loss)
        return self._found[loss.name]

    def _find(self, loss: PerRow) -> Constant:
        assert loss.best_quantile is not None
        reading = self.reading
        side = reading.around_median(TRUTH).side
        answer = quantile(side, loss.best_quantile)
        truth, mass = side.score, side.mass
        if reading.exact:
            truth, mass = reading.rows.truth, reading.rows.extras.mass
        term = loss.term(truth, np.broadcast_to(answer, truth.shape))
        (total,) = sum_rows((term.value,), truth, term.pred, mass, term.constant)
        return Constant(answer, float(total / side.total))
