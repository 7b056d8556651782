"""What one column of scores beside a model's answers is: see `ScoreMeaning`.

Read as the probability of the positive class, a confidence or a grade gives a wrong ROC AUC.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fourfold.columns.classes import alike, coded, is_positive, names_class
from fourfold.columns.coded import Label
from fourfold.columns.containers import Column
from fourfold.columns.usual_names import kind_of
from fourfold.errors import InputError
from fourfold.kernels.arrays import Array
from fourfold.tallies.setup import ScoreMeaning
from fourfold.wording import shown

_HEAD = 2048  # rows, which nearly always rule out a confidence and a grade
_FEWEST_ROWS = 8  # from which scores do not explain answers by chance
_CONVINCING = 30  # rows, from which so do scores that one cut could still explain
_MOST_ANSWERS = 8
_BINS = 256
_ROUNDING = 1e-6


class ScoreRange(NamedTuple):
    """The scores beside one answer."""

    low: float
    high: float
    histogram: Array
    """From 0 to 1 or 100%: a row for where the answer is wrong, and one for where it is right."""

    @classmethod
    def of(cls, score: Array, right: Array) -> ScoreRange:
        bins = (np.where(score > 1, score / 100, score) * _BINS).clip(0, _BINS - 1).astype(int)
        histogram = np.bincount(bins + _BINS * right, minlength=2 * _BINS).reshape(2, _BINS)
        return cls(float(score.min()), float(score.max()), histogram)

    def __or__(self, other: ScoreRange) -> ScoreRange:
        ends = min(self.low, other.low), max(self.high, other.high)
        return ScoreRange(*ends, self.histogram + other.histogram)

    @property
    def rows(self) -> int:
        return int(self.histogram.sum())

    @property
    def is_higher_where_wrong(self) -> bool:
        """By a two-sample z-test, at three standard errors."""
        sizes, bins = self.histogram.sum(axis=1), np.arange(_BINS)
        if sizes.min() == 0:
            return False
        wrong, right = self.histogram @ bins / sizes
        variance = np.cov(bins, fweights=self.histogram.sum(axis=0))
        return bool(wrong - right > 3 * math.sqrt(variance * (1 / sizes).sum()))

    def lies_below(self, other: ScoreRange) -> bool:
        """Whether a cut parts the two, but for a few answers that were overridden."""
        ours, theirs = (band.histogram.sum(axis=0).cumsum() for band in (self, other))
        overridden = (self.rows - ours + theirs).min()
        apart = self.high <= other.low and self[:2] != other[:2]
        return apart or bool(overridden <= min(self.rows, other.rows) / 3)


@dataclass(frozen=True)
class LoneScore:
    """What the rows so far show of one column of scores. Later rows only add to it."""

    column: str
    named: bool = False
    """Whether the caller said that it is the score."""
    bands: Mapping[Label, ScoreRange] = field(default_factory=dict)
    """By answer. None stands for blank answers, and for all of very many."""
    graded: bool = True
    """Whether the score has been 1 on every right answer, and 0 on every wrong one."""

    def __or__(self, later: LoneScore) -> LoneScore:
        shared = {x: band | self.bands[x] for x, band in later.bands.items() if x in self.bands}
        bands = {**self.bands, **later.bands, **shared}
        return replace(self, bands=bands, graded=self.graded and later.graded)

    def with_rows(self, score: Array, answers: Column, truth: Column) -> LoneScore:
        """Rows are skipped once the score can be neither a confidence nor a grade."""
        seen = self
        for rows in slice(_HEAD), slice(_HEAD, None):
            if len(score[rows]) and (len(seen.bands) < 2 or seen.in_doubt):
                seen |= self._of(score[rows], answers[rows], truth[rows])
        return seen

    def _of(self, score: Array, answers: Column, truth: Column) -> LoneScore:
        labels, known, right = coded(answers), score == score, alike(answers, truth)
        rows: dict[Label, Array] = {None: known}
        if len(used := labels.used()) <= _MOST_ANSWERS:
            rows = {x: known & (labels.codes == labels.labels.index(x)) for x in used}
        bands = {x: ScoreRange.of(score[at], right[at]) for x, at in rows.items() if at.any()}
        return replace(self, bands=bands, graded=np.array_equal(score[known], right[known]))

    @property
    def rows(self) -> int:
        return sum(band.rows for band in self.bands.values())

    @property
    def answers(self) -> list[Label]:
        """From that with the lowest scores."""
        return sorted((x for x in self.bands if x is not None), key=lambda x: self.bands[x][:2])

    @property
    def many_answers(self) -> bool:
        return len(self.answers) > 2 or not self.answers

    @property
    def certainty(self) -> float | None:
        """What the score is when the model is sure, 1 or 100, if it could be a confidence.

        A model that cuts at 0.3 is at least 0.3 sure of a yes, and 0.7 sure of a no.
        """
        lows = sorted(band.low for band in self.bands.values())
        high = max((band.high for band in self.bands.values()), default=math.inf)
        scale = 1 if high <= 1 + _ROUNDING else 100 if 50 <= high <= 100 and lows[1:] else None
        return scale if scale and sum((lows * 2)[:2]) >= scale - _ROUNDING else None

    @property
    def in_doubt(self) -> bool:
        """Whether more rows could still show the score to be a confidence or a grade."""
        return bool(self.bands) and (self.graded or self.certainty is not None)

    def flagged(self, positive: Label) -> Label:
        """The answer that the higher scores get, if one cut gives the answers. Else None."""
        sought = [x for x in self.answers if is_positive(x, positive, [self.column])]
        pairs = [self.answers, self.answers[::-1]] if len(self.answers) == 2 else []
        ordered = (yes for no, yes in pairs if self.bands[no].lies_below(self.bands[yes]))
        return next((yes for yes in ordered if sought in ([], [yes])), None)

    def gives_answers(self, positive: Label) -> bool:
        """Any cut gives one answer, but a cut above 0.5 that nothing reaches is unlikely."""
        if len(self.answers) != 1:
            return self.flagged(positive) is not None
        (only,) = self.answers
        return is_positive(only, positive, [self.column]) or self.bands[only].low < 0.5

    @property
    def _two_bands(self) -> list[ScoreRange]:
        """Those of two answers, if there are enough rows to judge them."""
        two = len(self.answers) == 2 and self.rows >= _FEWEST_ROWS
        return [self.bands[answer] for answer in self.answers if two]

    @property
    def is_too_sure(self) -> bool:
        """Whether it is never under a half beside either of two answers, as a confidence is."""
        return bool(self.certainty and self._two_bands and self._two_bands[0].low >= 0.5)

    @property
    def is_cut_exactly(self) -> bool:
        """Whether one threshold on the score gives every answer."""
        if not self._two_bands:
            return False
        no, yes = self._two_bands
        return no.high <= yes.low and no.low < yes.high

    def _could_be_confidence(self, positive: Label) -> bool:
        """Whether its range or its name suggests that, and the truth does not deny it."""
        if not (self.certainty or kind_of(self.column) == "confidence"):
            return False
        # A high score beside a "no" that is nearly always wrong is right as it stands.
        noes = [b for x, b in self.bands.items() if not is_positive(x, positive, [self.column])]
        wrong = (band.histogram[0].sum() > 0.9 * band.rows >= _FEWEST_ROWS for band in noes)
        falls = any(band.is_higher_where_wrong for band in self.bands.values())
        return not (falls or (len(noes) < len(self.bands) and any(wrong)))

    def meaning(self, positive: Label, more_to_come: bool = False) -> ScoreMeaning:
        """A probability, unless the rows prove otherwise. Against the caller's word, few do not."""
        if not self.bands or any(names_class(self.column, answer) for answer in self.bands):
            return "probability"
        flags = {x: is_positive(x, positive, [self.column]) for x in self.bands}
        if self.graded and any(band[:2] != (flags[x],) * 2 for x, band in self.bands.items()):
            return "grade"
        presumed = not self.named or kind_of(self.column) == "confidence"
        presumed = presumed and (len(self.bands) > 1 or not more_to_come)
        enough = presumed or self.is_too_sure or self.rows >= _CONVINCING
        proven = enough and self._could_be_confidence(positive) and not self.gives_answers(positive)
        return "confidence" if proven else "probability"

    def confirm(self, taken: ScoreMeaning, positive: Label) -> ScoreMeaning:
        """How a stream's earlier rows were read, unless all rows together overturn that."""
        meaning = self.meaning(positive, more_to_come=True)
        if meaning == taken or not self.rows or (taken == "grade" and self.graded):
            return taken
        # One cut parts any answers for as long as one of them has hardly been given.
        too_few = min(band.rows for band in self.bands.values()) < _CONVINCING
        if taken == "confidence" and too_few and self._could_be_confidence(positive):
            return taken
        raise InputError(
            f"The first rows showed {shown(self.column)} to be a {taken}, but all of them show a "
            f"{meaning}. Start with a larger batch, or pass the positive class's probability."
        )
