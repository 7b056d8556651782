"""What one column of scores beside a model's answers says.

It may be the chance of the positive class, the confidence in whichever answer was given, or a
grade that is 1 where that answer is right. Read as the first, the other two give a wrong ROC AUC.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from fourfold.columns.classes import alike, coded, is_positive, names_class
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.columns.usual_names import kind_of
from fourfold.kernels.arrays import Array

Meaning = Literal["chance", "confidence", "grade"]

_HEAD = 2048  # rows, which nearly always rule out a confidence and a grade
_MOST_ANSWERS = 8
_ROUNDING = 1e-6


class Interval(NamedTuple):
    low: float = math.inf
    high: float = -math.inf

    def __or__(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))


@dataclass(frozen=True)
class ScoreClues:
    rows: int = 0
    bands: Mapping[Label, Interval] = field(default_factory=dict)
    """The scores beside each answer. None stands for blank answers, and for all of very many."""
    graded: bool = True
    """Whether the score has been 1 on every right answer, and 0 on every wrong one."""

    def __or__(self, later: ScoreClues) -> ScoreClues:
        bands = {x: band | self.bands.get(x, band) for x, band in later.bands.items()}
        graded = self.graded and later.graded
        return ScoreClues(self.rows + later.rows, {**self.bands, **bands}, graded)

    @property
    def whole(self) -> Interval:
        return Interval(
            min(b.low for b in self.bands.values()), max(b.high for b in self.bands.values())
        )

    @property
    def certainty(self) -> float | None:
        """What a confidence would be when the model is sure: 1, or 100 in percent."""
        high = self.whole.high
        return 1 if high <= 1 + _ROUNDING else 100 if 50 <= high <= 100 else None

    @property
    def could_be_confidence(self) -> bool:
        """A model that cuts at 0.3 is at least 0.3 sure of a yes, and 0.7 sure of a no."""
        lows = sorted(band.low for band in self.bands.values())
        if not lows or self.certainty is None or (self.certainty > 1 and len(lows) < 2):
            return False
        return sum((lows * 2)[:2]) >= self.certainty - _ROUNDING

    def cut_gives_answers(self, column: str, positive: Label) -> bool:
        """Whether flagging the higher scores reproduces the answers."""
        answers = [answer for answer in self.bands if answer is not None]
        flagged = [answer for answer in answers if is_positive(answer, positive, [column])]
        if len(answers) == 1:  # any cut would, but one above 0.5 that nothing reaches is unlikely
            return bool(flagged) or self.whole.low < 0.5
        if len(answers) != 2:
            return False
        return any(
            self.bands[no].high <= self.bands[yes].low and self.bands[no] != self.bands[yes]
            for no, yes in (answers, answers[::-1])
            if flagged in ([], [yes])
        )

    @property
    def _nearly_cut(self) -> bool:
        """Whether answers overlap only near a cut, as they do when scores are calibrated later."""
        if len(self.bands) != 2:
            return False
        no, yes = sorted(self.bands.values())
        return no.high - yes.low < min(yes.low - no.low, yes.high - no.high)

    def with_rows(
        self, score: Array, answers: Column, truth: Column, needs_cut: bool
    ) -> ScoreClues:
        """Rows are skipped once they could change nothing."""
        clues = self
        for rows in slice(_HEAD), slice(_HEAD, None):
            if len(score[rows]) and not clues._is_settled(needs_cut):
                clues |= _of_rows(score[rows], answers[rows], truth[rows], clues.graded)
        return clues

    def _is_settled(self, needs_cut: bool) -> bool:
        if len(self.bands) < 2 or self.graded or self.could_be_confidence:
            return False
        bands = self.bands.values()
        return not needs_cut or max(b.low for b in bands) < min(b.high for b in bands)

    def meaning(self, column: str, positive: Label) -> Meaning:
        if not self.bands or any(names_class(column, answer) for answer in self.bands):
            return "chance"
        if self.graded:
            flags = {x: is_positive(x, positive, [column]) for x in self.bands}
            if any(band != (flags[x], flags[x]) for x, band in self.bands.items()):
                return "grade"
        called_so = kind_of(column) == "confidence" and not self._nearly_cut
        likely = called_so or self.could_be_confidence
        return "confidence" if likely and not self.cut_gives_answers(column, positive) else "chance"


def _of_rows(score: Array, answers: Column, truth: Column, graded: bool) -> ScoreClues:
    labels = coded(answers)
    used = labels.used()
    if len(used) > _MOST_ANSWERS:
        parts: dict[Label, Array] = {None: score}
    else:
        parts = {x: score[labels.codes == labels.labels.index(x)] for x in used}
    bands = {
        x: Interval(float(np.fmin.reduce(p)), float(np.fmax.reduce(p))) for x, p in parts.items()
    }
    known = score == score
    graded = graded and np.array_equal(score[known], alike(answers, truth)[known])
    return ScoreClues(len(score), {x: b for x, b in bands.items() if b.low <= b.high}, graded)


def as_chances(
    confidence: Array, answers: Coded, column: str, positive: Label, pair: Sequence[Label]
) -> Array:
    """The chance of the positive class, or that of each of a pair, from the confidence."""
    if pair:
        return np.column_stack([as_chances(confidence, answers, "", own, ()) for own in pair])
    flagged = np.array([is_positive(answer, positive, [column]) for answer in answers.labels])
    return np.where(flagged[answers.codes], confidence, 1 - confidence)
