"""Scores that point the wrong way, and probabilities that do not mean what they say."""

from __future__ import annotations

import numpy as np

from fourfold.formulas.calibration import bin_scores, even_edges
from fourfold.formulas.declaration import ratio
from fourfold.stats.distributions import chi_square_tail
from fourfold.stats.findings.common import Said
from fourfold.stats.subject import Subject
from fourfold.text.formats import measured, percent, shown
from fourfold.text.summary import SURE, quote

LEAST_ECE = 0.03
"""Smaller errors get no finding, unless they are a quarter of the rarer class's share."""


def _is_inverted(subject: Subject) -> bool:
    return "roc_auc" in subject.estimates and bool(subject.estimates["roc_auc"].high < 0.5)


def inverted(subject: Subject) -> Said:
    if not _is_inverted(subject):
        return
    step = "Check that each column is the class it is taken for."
    if subject.setting.task == "binary":
        other = shown(subject.setting.classes[0])
        step = f"If it is the score for class {other}, make that the positive class."
    flipped = measured("roc_auc", 1 - subject.estimates["roc_auc"].value)
    message = (
        f"The score points the wrong way: {quote(subject, 'roc_auc')}, where a random order "
        f"gets 0.5. Reversed it would get {flipped}. {step}"
    )
    yield "inverted-score", message


def miscalibrated(subject: Subject) -> Said:
    ece = subject.estimates.get("ece")
    if not (ece and subject.ranked and subject.averaged) or _is_inverted(subject):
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
        message = (
            f"The probabilities are off by {percent(ece.value)} on average (ECE): rows given "
            f"about {percent(bins.expected[at] / bins.mass[at])} are positive "
            f"{percent(bins.observed[at] / bins.mass[at])} of the time. Calibrate them before "
            "reading them as chances."
        )
        yield "miscalibrated", message
