"""Metrics of grades besides their mean: of several samples of a question, and of losses."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from fourfold.formulas.declaration import ANY_NUMBER, declares
from fourfold.formulas.terms import GRADE, MeanMetric, PerRow
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, where
from fourfold.tallies.sums import Means

ENOUGH = PerRow("enough", of_truth=True)
"""Whether a question has k samples or more."""


@declares(MeanMetric)(
    title="Mean loss",
    needs=("grades",),
    best="low",
    bounds=ANY_NUMBER,
    averages=GRADE,
    range=lambda means: (where(means.lowest(GRADE.name) < 0, -math.inf, 0.0), math.inf),
    formula="mean of the grades, of which lower ones are better",
    use="The grades are losses, such as error rates, toxicity or seconds.",
    misleads="A few very large losses can decide it.",
)
def mean_loss(means: Means) -> Number:
    """The average grade of a row, where a lower grade is better."""
    return means[GRADE.name]


@dataclass(frozen=True)
class PassAtK(MeanMetric):
    """A mean over questions, whatever their numbers of samples."""

    k: int = field(kw_only=True)

    def by_question(self, samples: Array, passes: Array) -> Array:
        """The unbiased estimate of Chen and others (2021), as a product that cannot overflow."""
        all_fail = np.ones(len(samples))
        for drawn in range(min(self.k, int(samples.max()))):
            all_fail *= np.maximum(samples - passes - drawn, 0) / np.maximum(samples - drawn, 1)
        return 1 - all_fail


def pass_at(k: int) -> PassAtK:
    name, tries = f"pass@{k}", f"at least one of {k} samples" if k > 1 else "one sample"
    return PassAtK(
        lambda means: where(means.lowest(ENOUGH.name) == 1, means[name], math.nan),
        k=k,
        name=name,
        title=name.capitalize(),
        meaning=f"The chance that {tries} of a question passes, averaged over questions.",
        needs=("samples",),
        rate=True,
        averages=PerRow(name),
        among=ENOUGH,
        formula=f"mean over questions of 1 - C(fails, {k}) / C(samples, {k}); undefined if a "
        f"question has fewer samples than {k}",
        use="The model answered each question several times.",
        misleads="Above 1, it assumes that something can pick the sample that passes.",
    )
