"""Findings about the truth: uneven classes, zeros, and too little of it."""

from __future__ import annotations

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.stats.distributions import chi_square_tail
from fourfold.stats.findings.common import Said
from fourfold.stats.subject import Subject
from fourfold.text.formats import count, percent, plural, shown, some
from fourfold.text.summary import SURE

FEW_IN_CLASS, FEW_ROWS, FEW_CLUSTERS = 10, 30, 20


def _imbalanced(shares: Array, rows: int) -> bool:
    """Whether the commonest class has four times the rows of the rarest, and stands out."""
    if len(shares) > 2:
        shares = shares[shares > 0]
        # With a few rows per class, chance alone spreads the sizes that far.
        surplus = rows * ((shares - shares.mean()) ** 2).sum() / shares.mean()
        uneven = len(shares) > 1 and chi_square_tail(surplus, len(shares) - 1) < SURE
        if not uneven or shares.max() < 1.5 * shares.mean():
            return False
    return bool(shares.max() >= 4 * shares.min())


def of_classes(subject: Subject) -> Said:
    own, classes = subject.per_label, subject.setting.classes
    shares = own.counts.actual[: len(classes)] / own.counts.total
    rows = own.row_counts.actual[: len(classes)]
    if subject.setting.task != "multilabel" and _imbalanced(shares, subject.rows.summary.rows):
        most = int(shares.argmax())
        least = int(np.where((shares > 0) | (len(classes) == 2), shares, 2).argmin())
        message = (
            f"Class {shown(classes[most])} is {percent(shares[most])} of the rows and class "
            f"{shown(classes[least])} only {percent(shares[least])}, so accuracy mostly "
            "reflects the common class."
        )
        yield "imbalanced", message + " Do not quote it alone."
    if few := [classes[at] for at in np.flatnonzero(rows < FEW_IN_CLASS).tolist()]:
        which = f"Class {some(few)} has" if len(few) == 1 else f"Classes {some(few)} have"
        message = (
            f"{which} under {FEW_IN_CLASS} rows (fewest: {count(rows.min())}). Figures that lean "
            "on so few are rough and their intervals less reliable: add examples."
        )
        yield "few-rows", message


def of_targets(subject: Subject) -> Said:
    assert subject.averaged
    means, rows = subject.averaged.means, subject.rows.summary.rows
    if means.lowest("size") == 0:
        other = "WAPE" if means["size"] else "MAE"
        message = (
            f"The true value is 0 in {percent(means['zero'])} of the rows, where a percentage "
            f"error has no meaning. MAPE is therefore undefined: quote {other} instead."
        )
        yield "zero-targets", message
    if rows < FEW_ROWS:
        message = f"With only {plural(rows, 'row')}, every figure is rough and its interval less "
        yield "few-rows", message + f"reliable: score at least {FEW_ROWS}."


def of_clusters(subject: Subject) -> Said:
    if subject.setting.layout.cluster is None:
        return
    if subject.averaged:
        clusters = subject.averaged.blocks
    else:
        clusters = len(subject.tallied.cells.axes["block"].labels)
    if clusters < FEW_CLUSTERS:
        message = f"The rows come from only about {plural(clusters, 'cluster')}, so intervals "
        yield "few-rows", message + "are wide and rough: add more clusters."
