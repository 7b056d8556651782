"""A model that is not clearly better than one that ignores its input."""

from __future__ import annotations

import math
from collections.abc import Collection

from fourfold.formulas.catalogue import METRICS
from fourfold.stats.findings.common import Said
from fourfold.stats.subject import Subject
from fourfold.text.formats import measured, number, shown
from fourfold.text.summary import quote


def _rival(subject: Subject, name: str) -> str:
    if name == "accuracy":
        own = subject.tallied
        return f"always answering {shown(own.labels[own.counts.actual.argmax()])}"
    if name == "mae":
        return f"always predicting the median, {number(subject.rows.median[0])},"
    return "always predicting the mean" if name == "rmse" else "a random order"


def _consolation(subject: Subject, name: str, beaten: Collection[str]) -> str | None:
    """What the model is still good for."""
    if name == "accuracy" and "roc_auc" in beaten and subject.setting.task == "binary":
        auc = quote(subject, "roc_auc", interval=False)
        return f"Yet the scores rank well ({auc}): choose a threshold for your purpose."
    if name == "accuracy" and "balanced_accuracy" in beaten:
        return "Judge it by the recall of each class instead."
    if name == "mae" and "rmse" in beaten:
        return "It gains on RMSE only: use it if big misses matter most."
    if name == "rmse" and "mae" in beaten:
        return "It gains on MAE only: use it if big misses matter little."
    return None


def not_beaten(subject: Subject, beaten: Collection[str]) -> Said:
    for name in ("accuracy", "roc_auc", "mae", "rmse"):
        metric, baseline = METRICS[name], subject.baselines.get(name, math.nan)
        if math.isnan(baseline) or name in beaten:
            continue
        value = subject.estimates[name].value
        ours, theirs = measured(name, value), measured(name, baseline)
        ahead = ours != theirs and (value > baseline) == (metric.best == "high")
        if ahead and math.isnan(subject.estimates[name].low):
            continue  # the lead cannot be tested either way
        step = "Score more rows before relying on it." if ahead else "Do not rely on it yet."
        message = (
            f"{metric.title} is {ours}, and {_rival(subject, name)} "
            f"{'also ' * (ours == theirs)}scores {theirs}{'; the lead could be luck' * ahead}. "
        )
        yield "no-better-than-baseline", message + (_consolation(subject, name, beaten) or step)
