"""Whether a model's probabilities mean what they say."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fourfold.facts import Fact, fact
from fourfold.formulas.calibration import bin_scores, even_edges
from fourfold.formulas.declaration import ratio
from fourfold.stats.distributions import chi_square_tail
from fourfold.stats.findings import is_inverted
from fourfold.stats.results import SURE
from fourfold.stats.subject import Classifier

LEAST_ECE = 0.03
"""Smaller errors get no finding, unless they are a quarter of the rarer class's share."""


def miscalibrated(subject: Classifier) -> Iterator[Fact]:
    ece = subject.estimates.get("ece")
    if not (ece and subject.ranked and subject.averaged) or is_inverted(subject):
        return
    runs = subject.ranked.only.runs
    bins = bin_scores(subject.ranked.only.ranking, even_edges())
    total, gaps = bins.mass.sum(), bins.observed - bins.expected
    if ece.value < min(LEAST_ECE, min(run.side.total for run in runs) / total / 4):
        return
    # In independent rows; one is added since a range that promises none may still hold one.
    per_row = total / subject.averaged.rows * subject.averaged.design_effect("brier")
    noise = np.nan_to_num(bins.expected * (1 - ratio(bins.expected, bins.mass))) / per_row + 1
    surprises = (gaps / per_row) ** 2 / noise
    if chi_square_tail(surprises.sum(), int(np.count_nonzero(bins.mass))) < SURE:
        at = surprises.argmax()
        expected, observed = bins.expected[at] / bins.mass[at], bins.observed[at] / bins.mass[at]
        yield fact("miscalibrated", error=ece.value, expected=expected, observed=observed)
