"""The kinds of rows that a search for weak slices counts, for each thing that models put out."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar

import numpy as np

from fourfold.columns.label_codes import positions
from fourfold.formulas.declaration import safe_divide
from fourfold.formulas.rowwise import Logits
from fourfold.kernels.arrays import Array
from fourfold.kernels.binning import bin_of
from fourfold.kernels.segments import Number
from fourfold.rows.batch import TARGET, TRUTH, Role
from fourfold.rows.checked import Checked
from fourfold.slices import faults
from fourfold.slices.contrasts import Parts
from fourfold.slices.faults import MATERIAL, MATERIAL_BIAS, SliceTests
from fourfold.slices.partition import band_edges, class_strata
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.runs import expit
from fourfold.tallies.scored_rows import LIKELIEST, ScoredRows

_LEAST = 0.8 * math.log(MATERIAL)  # of log odds; the full tests have the last word
_MOST_CLASSES, _BANDS, _TAGS = 32, 16, 8
_MISSES = np.array([0.15, 0.4, 0.8, 1.3, 2, 3, 5, 8])  # in usual misses


class RowKinds(ABC):
    """What a search tells apart in one model's rows. It keeps none, as it travels to workers."""

    stratum: Array
    """Per kind, which rows are like it."""
    symptoms: Array
    """A row for each symptom of a fault: how much each kind shows of it."""
    least: Array
    """Per symptom, the smallest excess that deserves a test, as a share of its variance."""

    def __init__(self, evaluation: ModelEvaluation) -> None:
        self.model = evaluation.setting.layout.models[evaluation.model]

    @abstractmethod
    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        """Each row's kind, for which `errors` can tell how wrong the model is on it."""

    def excused(self, z: Array) -> Array | bool:
        """Which candidates need no test, given their z-score on each symptom."""
        return False

    def tests(self, parts: Parts, kind: Array) -> Iterable[SliceTests]:
        """The full tests on counts of kinds, if counts are enough for them."""
        return ()


class _ClassKinds(RowKinds):
    """A true class, and how many steps off the answer is, up to a most."""

    steps: ClassVar[int]

    def __init__(self, evaluation: ClassifierEvaluation) -> None:
        super().__init__(evaluation)
        self._labels = evaluation.tallied.labels
        self._strata, self._classes = class_strata(evaluation, _MOST_CLASSES)
        self.stratum, off = np.divmod(np.arange(self.steps * len(self._classes)), self.steps)
        alone = len(self._classes) if self.steps == 2 and len(self._classes) <= _TAGS else 0
        self.symptoms = np.array([off, *(off * (self.stratum == at) for at in range(alone))], float)
        self.least = np.full(len(self.symptoms), _LEAST if self.steps == 2 else _LEAST / 2)

    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        truth = self._strata.astype(np.uint8).take(positions(rows.labels(TRUTH), self._labels))
        off = errors() > 0 if self.steps == 2 else errors().clip(max=self.steps - 1)
        return np.asarray(truth * np.uint8(self.steps) + off, np.uint8)

    def tests(self, parts: Parts, kind: Array) -> Iterable[SliceTests]:
        truth, off = np.divmod(kind, self.steps)
        steps = None if self.steps == 2 else 1.0 * off
        return faults.decision_tests(parts, truth, 1.0 * (off > 0), self._classes, steps=steps)


class StepKinds(_ClassKinds):
    steps = 5


class DecisionKinds(_ClassKinds):
    steps = 2

    def excused(self, z: Array) -> Array | bool:
        """Those whose errors are a trade between classes."""
        return np.asarray(z.min(axis=0) < -2 if len(self._classes) == 2 else z[0] < 1)


class ScoreKinds(RowKinds):
    """A band of scores, and whether the row is positive; of many classes, the likeliest one."""

    def __init__(self, evaluation: ClassifierEvaluation, kept: Callable[[Logits], Array]) -> None:
        super().__init__(evaluation)
        assert evaluation.ranked
        lone = evaluation.setting.positive is not None
        self._column, self._kept = evaluation.ranked.columns[0] if lone else LIKELIEST, kept
        runs, self._log_odds = evaluation.ranked.sorted(self._column).runs, evaluation.output.logits
        self._edges = band_edges(runs, min(_BANDS, max(3, evaluation.rows.summary.rows // 200)))
        self.stratum, positive = np.divmod(np.arange(2 * len(self._edges) + 2), 2)
        weight_sums, promised = np.zeros((2, len(self.stratum)))
        for side, run in zip((1, 0), runs, strict=True):
            ends = np.array([0, *run.score.searchsorted(self._edges), len(run.score)])
            scores = np.cumsum(times(run.extras.weight_sum, run.score), dtype=float)
            weight_sums[side::2] = -np.diff(run.side.weight_from(ends))
            promised[side::2] = np.diff(np.concatenate([[0], scores])[ends])
        bounded = "probabilities" in evaluation.output.offers
        self._promise = safe_divide(promised, weight_sums) if bounded else None
        # Halfway between the ranks among positives and among negatives, so that either may be rare.
        sides = weight_sums.reshape(-1, 2)
        rank = safe_divide(sides.cumsum(axis=0) - sides / 2, sides.sum(axis=0)).mean(axis=1)[
            self.stratum
        ]
        self.symptoms = np.array([positive, -positive, positive * (0.5 - rank)][: 2 + lone])
        self.least = np.array([_LEAST, _LEAST, 2 * _LEAST][: 2 + lone])

    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        target, scores = rows.numbers(TARGET), rows.numbers(Role("score", self.model.name))
        scores = self._kept(Logits(target, scores, keep=True)) if self.model.logits else scores
        lone = ScoredRows(target, (scores,), Extras()).lone(0, self._column)
        score = lone.score(0)
        band = bin_of(expit(score) if self._log_odds else score, self._edges)
        return np.asarray(band * np.uint8(2) + lone.truth)

    def tests(self, parts: Parts, kind: Array) -> Iterable[SliceTests]:
        promise = None if self._promise is None else self._promise[kind]
        tests = faults.score_tests(parts, kind >> 1, 1.0 * (kind & 1), promise)
        return tests[self._column == LIKELIEST :]


class TagKinds(RowKinds):
    """How many labels a row has, and how many the model got wrong."""

    def __init__(self, evaluation: ModelEvaluation) -> None:
        super().__init__(evaluation)
        self.stratum, wrong = np.divmod(np.arange(_TAGS * _TAGS), _TAGS)
        self.symptoms, self.least = wrong[None] * 1.0, np.array([_LEAST / 2])

    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        tags = np.asarray(rows.numbers(TRUTH).sum(axis=1)).ravel()
        kind: Array = tags.clip(max=_TAGS - 1) * _TAGS + errors().clip(max=_TAGS - 1)
        return kind.astype(np.uint8)


class MissKinds(RowKinds):
    """How far off a prediction is, beside the usual miss of predictions of that size."""

    def __init__(self, evaluation: ModelEvaluation, rows: ScoredRows) -> None:
        super().__init__(evaluation)
        rows = rows[:: len(rows) // 50_000 + 1]
        pred = rows.scores[evaluation.model]
        assert pred is not None
        reach = math.log(max(len(rows) / 30, 2))
        band = np.unique(np.quantile(pred, expit(np.linspace(-reach, reach, 32)))).searchsorted(
            pred
        )
        sizes, miss = np.bincount(band), abs(pred - rows.truth)
        centres, roots = (
            np.bincount(band, values)[sizes > 0] / sizes[sizes > 0]
            for values in (pred, np.sqrt(miss))
        )
        # One entry for each of `faults.size_bands`, which are the first bits of a float.
        middles = (np.arange(1 << 16, dtype=np.uint64) << 48 | 1 << 47).view(float)
        self._usual = np.interp(np.nan_to_num(middles), centres, roots**2).clip(
            1e-9 * miss.mean() + 1e-300
        )
        self._edges = np.concatenate([-_MISSES[::-1], _MISSES])
        steps = np.convolve([-12, *self._edges, 12], [0.5, 0.5], "valid")
        self.stratum, self.symptoms = (
            np.zeros(len(steps), int),
            np.array([np.sqrt(abs(steps)), steps, -steps]),
        )
        bias = MATERIAL_BIAS * float(np.median(abs(rows.truth)) / (np.median(miss) + 1e-300))
        self.least = np.array([0.35, *[min(bias, 1) / 4] * 2])

    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        pred = np.ascontiguousarray(rows.numbers(Role("pred", self.model.name)))
        usual = self._usual.take(pred.view(np.uint64) >> 48)
        return bin_of((pred - rows.numbers(TRUTH)) / usual, self._edges)


class GradeKinds(RowKinds):
    """A band of grades."""

    def __init__(self, evaluation: ModelEvaluation, low: Number, high: Number) -> None:
        super().__init__(evaluation)
        self._edges = np.linspace(low, high, _BANDS + 1)[1:-1]
        self.stratum, self.symptoms = np.zeros(_BANDS, int), np.linspace(1, 0, _BANDS)[None]
        self.least = np.array([_LEAST])

    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        return bin_of(rows.numbers(Role("pred", self.model.name)), self._edges)
