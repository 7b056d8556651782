"""Answers that the model never gives, and answers that are no class."""

from __future__ import annotations

import re

import numpy as np

from fourfold.errors import quoted
from fourfold.inference.findings.common import Said
from fourfold.inference.subject import Subject
from fourfold.inference.wording import exact, percent, plural, some


def never_predicted(subject: Subject) -> Said:
    own, setting = subject.labelled, subject.setting
    if own is None:
        return
    size = len(setting.classes)
    never = np.flatnonzero((own.counts.actual[:size] > 0) & (own.counts.predicted[:size] == 0))
    if not never.size:
        return
    names, threshold = [own.labels[at] for at in never.tolist()], setting.threshold(subject.model)
    step = "Check that it was trained on such rows, and can give that answer."
    if setting.task == "binary" and subject.ranked:
        step = f"Try a {'lower' if never[0] else 'higher'} threshold."
    noun, owner = ("class", "its") if len(names) == 1 else ("classes", "their")
    message = (
        f"The model never predicts {noun} {some(names)}"
        f"{'' if threshold is None else f' at threshold {exact(threshold)}'}, so it misses "
        f"{owner} {plural(own.row_counts.actual[never].sum(), 'row')}. {step}"
    )
    yield "class-never-predicted", message


def _letters(label: object) -> str:
    return re.sub(r"[\W_]+", "", str(label).casefold())


def unknown(subject: Subject) -> Said:
    own, classes = subject.labelled, subject.setting.classes
    if own is None:
        return
    rows = own.row_counts
    strays = len(classes) + np.flatnonzero(rows.actual[len(classes) :] == 0)
    if not strays.size:
        return
    strays = strays[np.argsort(-rows.predicted[strays], kind="stable")]
    names = [own.labels[at] for at in strays.tolist()]
    spelled = {_letters(label): label for label in classes if isinstance(label, str)}
    step = "Limit the model to the known classes."
    if near := [name for name in names if _letters(name) in spelled]:
        step = (
            f"Letter case or punctuation alone explains {plural(len(near), 'such label')} "
            f"({quoted(near[0])} for {quoted(spelled[_letters(near[0])])}): map those first."
        )
    share = percent(own.counts.predicted[strays].sum() / own.counts.total)
    message = (
        f"In {plural(rows.predicted[strays].sum(), 'row')} ({share}) the prediction is not a "
        f"true class and counts as an error: {some(names)}. {step}"
    )
    yield "unknown-labels", message
