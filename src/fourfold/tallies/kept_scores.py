"""The scores that ranking metrics, thresholds and medians need, kept row by row.

Within the memory budget the rows are kept side by side, so that models can be compared row by
row. Past it, each score column continues as a few reduced runs.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fourfold.kernels.arrays import Array, is_long
from fourfold.kernels.lazy import lazy
from fourfold.kernels.sifting import Derived
from fourfold.kernels.sorting import orderings, sort_all, split
from fourfold.kernels.threads import each
from fourfold.tallies.extras import Extras
from fourfold.tallies.middle import middle
from fourfold.tallies.ranking import Side
from fourfold.tallies.sketch import Run, settle

TRUTH = -1
"""In a regression, the model number under which the true values themselves are ranked."""
SAMPLE = 2000
"""About how many rows of a regression are kept for its pictures."""
_REDUCED_AT_ONCE = 1 << 24  # scores; bounds the working memory of a reduction


@dataclass(frozen=True)
class ScoredRows:
    """Rows as they came."""

    truth: Array
    """The column of each row's class (1 for the positive class of a lone score), a 0/1 matrix
    of labels, or a regression's floats."""
    scores: Sequence[Array | None]
    """Per model: a column, a matrix, or a regression's predictions."""
    extras: Extras

    @classmethod
    def join(cls, parts: Sequence[ScoredRows]) -> ScoredRows:
        if len(parts) == 1:
            return parts[0]
        scores = zip(*[part.scores for part in parts], strict=True)
        return cls(
            np.concatenate([part.truth for part in parts]),
            tuple(None if model[0] is None else np.concatenate(model) for model in scores),
            Extras.join([part.extras for part in parts], [len(part.truth) for part in parts]),
        )

    @property
    def nbytes(self) -> int:
        return sum(c.nbytes for c in (self.truth, *self.scores, *self.extras) if c is not None)

    @property
    def quantities(self) -> bool:
        return bool(self.truth.dtype.kind == "f")

    def columns(self) -> Iterator[tuple[int, int]]:
        """Every (model, column) that can be ranked."""
        if self.quantities:
            yield TRUTH, 1
        for model, score in enumerate(self.scores):
            if score is not None:
                yield from ((model, k) for k in ([1] if score.ndim == 1 else range(score.shape[1])))

    def quantity(self, model: int) -> Derived:
        """What a regression ranks: the size of a model's misses, or the truth."""
        return Derived(self.truth, None if model == TRUTH else self.scores[model])

    def _values(self, model: int, column: int) -> Array:
        if self.quantities:
            return self.quantity(model).at()
        score = self.scores[model]
        assert score is not None
        return score if score.ndim == 1 else score[:, column]

    def sort(self, model: int, column: int, traced: bool) -> tuple[list[Run], list[Array]]:
        """A run per class, positives first, and with `traced` the rows that each came from."""
        values = self._values(model, column)
        keys, key = (self.truth, column) if self.truth.ndim == 1 else (self.truth[:, column], 1)

        def sides(array: Array) -> Sequence[Array]:
            return [array.copy()] if self.quantities else split(keys, key, array)

        if not traced and all(extra is None for extra in self.extras):
            return [Run(score, self.extras) for score in sort_all(*sides(values))], []
        found = orderings(values, sides)
        runs = [Run(score, self.extras.gathered(rows)) for score, rows in found]
        return runs, [rows for _, rows in found] if traced else []

    def thinned(self, size: int) -> ScoredRows:
        """A seeded sample of the rows, in their order."""
        if len(self.truth) <= size:
            return ScoredRows(self.truth, self.scores, Extras())
        return self._only(np.sort(np.random.default_rng(0).choice(len(self.truth), size, False)))

    def worst(self, size: int) -> ScoredRows:
        """The rows of a regression on which some model misses most."""
        picks = [self._worst(model, size) for model in range(len(self.scores))]
        return self._only(np.unique(np.concatenate(picks)))

    def _worst(self, model: int, size: int) -> Array:
        # The worst of a thin sample rule out nearly every row at the cost of one comparison.
        misses = self.quantity(model)
        thin = np.sort(misses.at(slice(None, None, len(self.truth) // 4096 + 1)))
        rows = misses.sift(thin[-size:][0], np.inf)[2]
        return rows[misses.at(rows).argpartition(-min(size, len(rows)))[-size:]]

    def _only(self, rows: Array) -> ScoredRows:
        scores = tuple(None if score is None else score[rows] for score in self.scores)
        return ScoredRows(self.truth[rows], scores, Extras())


@dataclass(frozen=True)
class ScatterSample:
    """An even sample of a regression's rows, and its worst ones."""

    rows: int
    even: ScoredRows
    worst: ScoredRows

    @classmethod
    def of(cls, rows: ScoredRows) -> ScatterSample:
        return cls(len(rows.truth), rows.thinned(SAMPLE), rows.worst(SAMPLE // 100))

    @classmethod
    def merge(cls, parts: Sequence[ScatterSample]) -> ScatterSample:
        if len(parts) == 1:
            return parts[0]
        rows = sum(part.rows for part in parts)
        even = [part.even.thinned(round(SAMPLE * part.rows / rows)) for part in parts]
        worst = ScoredRows.join([part.worst for part in parts]).worst(SAMPLE // 100)
        return cls(rows, ScoredRows.join(even), worst)


@dataclass(frozen=True)
class KeptScores:
    chunks: Sequence[ScoredRows]
    runs: Mapping[tuple[int, int, int], Sequence[Run]] = field(default_factory=dict)
    """Per model, column and side, what is left of the rows that no longer fit."""
    sample: ScatterSample | None = None

    @classmethod
    def merge(cls, parts: Sequence[KeptScores]) -> KeptScores:
        runs: dict[tuple[int, int, int], Sequence[Run]] = {}
        for part in parts:
            for key, own in part.runs.items():
                runs[key] = (*runs.get(key, ()), *own)
        samples = [part.sample for part in parts if part.sample]
        chunks = tuple(chunk for part in parts for chunk in part.chunks)
        return cls(chunks, runs, ScatterSample.merge(samples) if samples else None)

    @property
    def nbytes(self) -> int:
        """The size of the rows that are still whole."""
        return sum(chunk.nbytes for chunk in self.chunks)

    @property
    def columns(self) -> int:
        if self.runs:
            return len({key[:2] for key in self.runs})
        return len(list(self.chunks[0].columns()))

    def reduced(self, points: int) -> KeptScores:
        """With every whole row folded into the runs."""
        parts, group, size = [KeptScores((), self.runs, self.sample)], [], 0
        for position, chunk in enumerate(self.chunks, 1):
            group.append(chunk)
            size += len(chunk.truth) * self.columns
            if size >= _REDUCED_AT_ONCE or position == len(self.chunks):
                rows, group, size = ScoredRows.join(group), [], 0
                runs = {
                    (*column, side): [run.reduced(points)]
                    for column in rows.columns()
                    for side, run in enumerate(rows.sort(*column, traced=False)[0])
                }
                parts.append(
                    KeptScores((), runs, ScatterSample.of(rows) if rows.quantities else None)
                )
        merged = KeptScores.merge(parts)
        settled = {key: settle(runs, points) for key, runs in merged.runs.items()}
        return KeptScores((), settled, merged.sample)


class JoinedScores:
    """One report's use of `KeptScores`, which joins the chunks once for all models."""

    def __init__(self, ranks: KeptScores, clustered: bool) -> None:
        self._ranks, self.clustered = ranks, clustered
        self.exact = not ranks.runs

    @lazy
    def rows(self) -> ScoredRows:
        """The rows that are still whole."""
        return ScoredRows.join(self._ranks.chunks)

    def sort(self, model: int, column: int, traced: bool) -> tuple[list[Run], list[Array]]:
        """As `ScoredRows.sort`, over all rows. Reduced rows cannot be traced."""
        if self.exact:
            return self.rows.sort(model, column, traced)
        whole = self.rows.sort(model, column, False)[0] if self._ranks.chunks else []
        sides = [self._ranks.runs.get((model, column, side), ()) for side in (0, 1)]
        return [Run.interleave([*r, *whole[i : i + 1]]) for i, r in enumerate(sides) if r], []

    @lazy
    def _middles(self) -> list[Side | None]:
        """Per model, and last for the truth."""
        rows, mass = self.rows, self.rows.extras.mass
        columns = [rows.quantity(model) for model in (*range(len(rows.scores)), TRUTH)]
        find = partial(middle, weight=mass)
        return each(find, columns) if is_long(rows.truth) else list(map(find, columns))

    def around_median(self, model: int) -> tuple[Side, float]:
        """A regression's values, sorted at least near their median, and their slack."""
        # Clusters can widen an interval without limit.
        if self.exact and not self.clustered and (side := self._middles[model]):
            return side, 0.0
        run = self.sort(model, 1, traced=False)[0][0]
        return run.side, run.slack

    def shown(self) -> ScoredRows:
        """A regression's rows for a picture: all of them, or an even sample and the worst."""
        if self.exact and len(self.rows.truth) <= SAMPLE:
            return self.rows
        parts = [self._ranks.sample] if self._ranks.sample else []
        sample = ScatterSample.merge(
            [*parts, ScatterSample.of(self.rows)] if self._ranks.chunks else parts
        )
        whole = len(sample.even.truth) == sample.rows
        return sample.even if whole else ScoredRows.join([sample.even, sample.worst])
