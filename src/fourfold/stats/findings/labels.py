"""Answers that the model never gives, and answers that are no class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourfold.errors import listed, quoted
from fourfold.stats.findings.common import Said
from fourfold.stats.subject import Subject
from fourfold.text.formats import exact, percent, plural, some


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


def unanswered(subject: Subject) -> Said:
    own = subject.labelled
    if own is not None and None in own.labels:
        at = own.labels.index(None)
        share = percent(own.counts.predicted[at] / own.counts.total)
        message = (
            f"In {plural(own.row_counts.predicted[at], 'row')} ({share}) there is no prediction, "
            "which counts as an error. Find out why the model gave none."
        )
        yield "no-answer", message


def _letters(label: object) -> str:
    return re.sub(r"[\W_]+", "", str(label).casefold())


def _spellings(classes: Sequence[Any]) -> dict[str, str]:
    """The classes by their bare letters, except those such as A+ and A- that share them."""
    texts = [label for label in classes if isinstance(label, str)]
    uses = Counter(map(_letters, texts))
    return {key: label for label in texts if (key := _letters(label)) and uses[key] == 1}


def unknown(subject: Subject) -> Said:
    own, classes = subject.labelled, subject.setting.classes
    if own is None:
        return
    rows = own.row_counts
    strays = len(classes) + np.flatnonzero(rows.actual[len(classes) :] == 0)
    strays = strays[[own.labels[at] is not None for at in strays.tolist()]]
    if not strays.size:
        return
    strays = strays[np.argsort(-rows.predicted[strays], kind="stable")]
    names = [own.labels[at] for at in strays.tolist()]
    spelled = _spellings(classes)
    step = "Limit the model to the known classes."
    if near := [at for at in strays.tolist() if _letters(own.labels[at]) in spelled]:
        example = own.labels[near[0]]
        step = (
            f"Letter case or punctuation alone explains {plural(rows.predicted[near].sum(), 'row')}"
            f" ({quoted(example)} for {quoted(spelled[_letters(example)])}): map those first."
        )
    share = percent(own.counts.predicted[strays].sum() / own.counts.total)
    message = (
        f"In {plural(rows.predicted[strays].sum(), 'row')} ({share}) the prediction is not a "
        f"true class and counts as an error: {listed(names, 3)}. {step}"
    )
    yield "unknown-labels", message
