"""Ids and whole-number quantities, which as classes would give meaningless scores."""

from __future__ import annotations

import numpy as np

from fourfold.errors import InputError, option
from fourfold.kernels.arrays import Array
from fourfold.tallies.cells import Cells

_MANY = 10  # values; ratings and digits are classes


def _misses_have_sizes(actual: Array, predicted: Array, count: Array) -> bool:
    """Whether wrong answers still say something about the truth, as those for classes do not."""
    wrong = actual != predicted
    spread = np.average(np.abs(actual - np.average(actual, weights=count)), weights=count)
    actual, predicted, count = actual[wrong], predicted[wrong], count[wrong]
    near = np.abs(actual - predicted) <= max(1, 0.7 * spread)
    moments = np.cov(actual, predicted, aweights=count, ddof=0)
    link = moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1])
    return bool(count @ near > 0.6 * count.sum() or link > max(0.2, 4 / np.sqrt(count.sum())))


def check_are_classes(cells: Cells, truth_name: str, pred_name: str) -> None:
    """For a caller who named no task."""
    truth, pred = cells.axes["truth"], cells.axes["pred"]
    rows, known = cells.count.sum(), set(truth.labels)
    is_stray = np.array([label not in known and label is not None for label in pred.labels])
    stray_share = cells.count[is_stray[pred.codes]].sum() / rows
    tasks = f"{option('task', 'regression')} or {option('task', 'multiclass')}"
    for name, axis in (truth_name, truth), (pred_name, pred):
        if rows >= 50 and len(axis.labels) > 0.9 * rows and stray_share > 0.9:
            raise InputError(
                f"{name} has {len(axis.labels):,} different values in {rows:,.0f} rows, and "
                "hardly any match the other column, so it looks like an id or a quantity. "
                f"Name a column of labels, or pass {tasks}."
            )
    if isinstance(truth.labels[0], str):
        return
    actual, predicted = (np.array(axis.labels, float)[axis.codes] for axis in (truth, pred))
    hit_share = cells.count[actual == predicted].sum() / rows
    quantities = stray_share > 0.5 and is_stray.sum() > 2
    if len(known) > _MANY and hit_share < 0.5:
        nearly_constant = len(known) > 2 * _MANY and len(pred.labels) < len(known) / 4
        quantities |= nearly_constant or _misses_have_sizes(actual, predicted, cells.count)
    if quantities:
        score = f" If {pred_name} is a score, pass it as {option('score')}." * (len(known) <= 2)
        raise InputError(
            f"{truth_name} and {pred_name} are whole numbers that look like quantities and not "
            f"classes: only {hit_share:.0%} of rows match exactly. Pass {tasks}.{score}"
        )
