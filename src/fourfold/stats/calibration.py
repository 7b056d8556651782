"""Whether a model's probabilities mean what they say.

With two classes they are those of the positive one; with more, of each row's likeliest class.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fourfold.findings import SURE, Finding
from fourfold.formulas.calibration_metrics import bin_scores, even_edges
from fourfold.formulas.declaration import ratio
from fourfold.kernels.segments import Number
from fourfold.stats.comparisons import is_inverted
from fourfold.stats.distributions import chi_square_tail
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.stats.results import Calibration, known
from fourfold.stats.sorted_column import SortedColumn
from fourfold.stats.variance import row_variance, total_variance
from fourfold.tallies.counts import POSITIVE, Counted
from fourfold.tallies.extras import Segmented, times
from fourfold.wording import percent

LEAST_GAP = 0.03
"""Smaller errors get no finding, unless they are large beside what is rare."""
OF_TOTAL, OF_RARER = 0.1, 0.25
"""For two classes, that is this share of the rarer one: in the total, or over all ranges."""
OF_MISTAKES = 0.5
"""For more classes, this share of the mistakes, so that there are twice or half as many."""


class _Totals(NamedTuple):
    mass: float
    observed: float
    expected: float
    variance: float
    """Of observed less expected."""
    rows: float
    """How many independent rows of equal weight would be as informative."""

    def limits(self, level: ConfidenceLevel) -> tuple[float, float]:
        """For observed over expected."""
        share, variance = self.observed / self.mass, self.variance / self.mass / self.mass
        _, low, high, *_ = level.bounded(share, variance, self.rows, (0, 1))
        return ratio(float(low) * self.mass, self.expected), ratio(
            float(high) * self.mass, self.expected
        )


def _outcome_variance(subject: ClassifierEvaluation) -> float:
    """Of the share of rows that are positive or, with more classes, right."""

    def share(counts: Counted) -> tuple[Number, Number]:
        two = subject.setting.positive is not None
        outcome = counts.add(lambda c: c.actual * (c.role == POSITIVE) if two else c.hits)
        return outcome, counts.add(lambda c: c.actual)

    return float(subject.tallied.proportion(share).variance)


def _totals(subject: ClassifierEvaluation, column: SortedColumn) -> _Totals:
    runs, design = column.runs, subject.setting.design
    mass, observed, expected = (float(s[0]) for s in bin_scores(column.ranking, np.empty(0)))
    # Each row's residual is 1 or 0 less its score, and then less the mean of those.
    centres = [hit - (observed - expected) / mass for hit in (1, 0)]
    residuals = [
        np.subtract(c, run.score, dtype=float) for c, run in zip(centres, runs, strict=True)
    ]
    sides = list(zip(residuals, (run.extras for run in runs), strict=True))
    variance = sum(float(row_variance(r, Segmented.whole(e, len(r)), None)) for r, e in sides)
    rows = mass * mass / sum(run.squares.total for run in runs)
    if not design:
        return _Totals(mass, observed, expected, variance, rows)
    excess, sizes = np.zeros((2, len(design[0].cluster)))
    for residual, extras in sides:
        if extras.cluster is not None:
            excess += np.bincount(extras.cluster, times(residual, extras.mass), len(sizes))
            sizes += np.bincount(extras.cluster, extras.mass, len(sizes))
    if sizes.any():
        clustered = total_variance(excess, sizes, design, subject.setting.level)
    else:  # reduced scores have lost their clusters, but outcomes vary at least as residuals do
        clustered = float(np.maximum(variance, _outcome_variance(subject) * mass * mass))
    clusters = min(way.size for way in design)
    effect = float(np.maximum(1.0, clustered / variance)) if variance else rows / clusters
    return _Totals(mass, observed, expected, clustered, rows / effect)


def calibration(subject: ClassifierEvaluation) -> Iterator[Calibration]:
    """Observed against expected, for a model that gives probabilities."""
    if subject.probabilities and subject.probabilities.only.ranking.ends:
        totals = _totals(subject, subject.probabilities.only)
        numbers = ratio(totals.observed, totals.expected), *totals.limits(subject.setting.level)
        yield Calibration(subject.name, totals.observed, totals.expected, *map(known, numbers))


@dataclass(frozen=True)
class Miscalibrated(Finding):
    """In one range of the scores."""

    code = "miscalibrated"
    expected: float
    observed: float
    binary: bool

    def evidence(self) -> str:
        given, outcome = ("rows", "positive") if self.binary else ("answers", "right")
        expected, observed = percent(self.expected), percent(self.observed)
        return f"off: {given} given about {expected} are {outcome} {observed} of the time"

    def message(self) -> str:
        return (
            f"The probabilities are {self.evidence()}. Calibrate them before reading them as "
            "chances."
        )


class MiscalibratedInTotal(Miscalibrated):
    def evidence(self) -> str:
        expected, observed = self.expected, self.observed
        if not self.binary:
            return (
                f"{'over' if expected > observed else 'under'}confident: the likeliest class is "
                f"given {percent(expected)} on average, and is right in {percent(observed)} of rows"
            )
        by = percent(abs(expected / observed - 1)) if 0 < observed > expected / 2 else "far"
        return (
            f"{by} too {'high' if expected > observed else 'low'}: they promise that "
            f"{percent(expected)} of rows are positive, and {percent(observed)} are"
        )


def miscalibrated(subject: ClassifierEvaluation) -> Iterator[Finding]:
    if not (subject.probabilities and subject.probabilities.only.ranking.ends) or is_inverted(
        subject
    ):
        return
    column, binary = subject.probabilities.only, subject.setting.positive is not None
    # A rare outcome's scores all lie in the first even range, so its own quartiles cut it up.
    rarer = min((run.score for run in column.runs), key=len)
    quartiles = rarer[np.arange(1, 4) * len(rarer) // 4] if len(rarer) >= 100 else np.empty(0)
    bins = bin_scores(column.ranking, np.union1d(even_edges(), np.nextafter(quartiles, 2)))
    mass, observed, expected = np.sum(bins, axis=1).tolist()
    gaps, off = bins.observed - bins.expected, abs(observed - expected)
    least, few = LEAST_GAP * mass, min(observed, mass - observed)
    if not binary:
        least = min(least, OF_MISTAKES * (mass - min(observed, expected)))
    uneven = abs(gaps).sum() >= (min(least, OF_RARER * few) if binary else least)
    shifted = off >= (min(least, OF_TOTAL * few) if binary else least)
    if not (uneven or shifted):
        return
    totals = _totals(subject, column)
    # In independent rows; one is added since a range that promises none may still hold one.
    scale = totals.rows / mass
    noise = np.nan_to_num(bins.expected * (1 - ratio(bins.expected, bins.mass))) * scale + 1
    surprises = (gaps * scale) ** 2 / noise
    uneven = uneven and chi_square_tail(surprises.sum(), int(np.count_nonzero(bins.mass))) < SURE
    low, high = totals.limits(ConfidenceLevel(1 - SURE))
    shifted = shifted and (low > 1 or high < 1 or (uneven and not expected))
    if shifted and (not uneven or 2 * off >= abs(gaps).sum()):
        yield MiscalibratedInTotal(expected / mass, observed / mass, binary)
    elif uneven:
        at = surprises.argmax()
        promised, seen = bins.expected[at] / bins.mass[at], bins.observed[at] / bins.mass[at]
        yield Miscalibrated(promised, seen, binary)
