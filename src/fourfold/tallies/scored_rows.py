"""The truth and every model's scores, row by row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.score_rows import best_columns
from fourfold.kernels.segments import offsets_of, order_segments, segment_sums, sort_segments
from fourfold.kernels.sifting import Derived
from fourfold.kernels.sorting import gather, orderings, sort_all, split
from fourfold.tallies.extras import Extras, Recoding, times
from fourfold.tallies.runs import Run

TRUTH = -1
"""In a regression, the model number under which the true values themselves are ranked."""
LIKELIEST = -1
"""The column number for each row's highest score, with the rows that it gets right as its class."""
UNKNOWN = 255
"""In a matrix of true labels, a cell that nobody labelled. It is left out of its column."""
WORST = 20
"""How many of each model's largest misses a sample of a regression is sure to hold."""
_TINY = 1e-300  # stands for the weight of a class that has no row


@dataclass(frozen=True)
class ScoredRows:
    """Rows as they came, or a sample whose counts say how many rows each stands for."""

    truth: Array
    """The column of each row's class (1 for the positive class of a lone score), a 0/1 matrix
    of labels, or a regression's floats."""
    scores: Sequence[Array | None]
    """Per model: a column, a matrix, or a regression's predictions."""
    extras: Extras

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: slice | Array) -> ScoredRows:
        scores = tuple(None if score is None else score[rows] for score in self.scores)
        return ScoredRows(self.truth[rows], scores, self.extras(rows))

    @classmethod
    def join(cls, parts: Sequence[ScoredRows]) -> ScoredRows:
        return parts[0] if len(parts) == 1 else cls.copied(parts)

    @classmethod
    def copied(cls, parts: Sequence[ScoredRows]) -> ScoredRows:
        """Consecutive parts in arrays of their own."""
        scores = zip(*[part.scores for part in parts], strict=True)
        return cls(
            np.concatenate([part.truth for part in parts]),
            tuple(None if model[0] is None else np.concatenate(model) for model in scores),
            Extras.join([part.extras for part in parts], [len(part) for part in parts]),
        )

    @property
    def arrays(self) -> list[Array]:
        return [c for c in (self.truth, *self.scores, *self.extras) if c is not None]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)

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
                if score.ndim > self.truth.ndim:
                    yield model, LIKELIEST

    def score(self, model: int) -> Array:
        """Of a model that has scores."""
        score = self.scores[model]
        assert score is not None
        return score

    def quantity(self, model: int) -> Derived:
        """What a regression ranks: the size of a model's misses, or the truth."""
        return Derived(self.truth, None if model == TRUTH else self.scores[model])

    @lazy
    def _by_class(self) -> tuple[Array, Array]:
        rows = self.truth.argsort(kind="stable")
        return rows, np.concatenate([[0], np.bincount(self.truth).cumsum()])

    def of_class(self, column: int) -> Array:
        """The rows that belong to the class of a column."""
        if self.truth.ndim == 2:
            return self.truth[:, column].nonzero()[0]
        rows, edges = self._by_class
        return rows[edges[column] : edges[column + 1]] if column < len(edges) - 1 else rows[:0]

    def scored(self, column: int, score: Array) -> ScoredRows:
        """The class of a column against the rest, with this as the one score."""
        truth = self.truth == column if self.truth.ndim == 1 else self.truth[:, column].copy()
        return ScoredRows(truth.view(np.uint8), (score,), self.extras)

    @lazy
    def partly_labelled(self) -> bool:
        """Of a matrix of labels, or of a lone score's truth."""
        return bool(self.truth.max(initial=0) == UNKNOWN)

    def lone(self, model: int, column: int) -> ScoredRows:
        """One of a classifier's columns as the one score, with its class as 1 and the rest as 0."""
        score = self.score(model)
        if score.ndim == 1:
            return ScoredRows(self.truth, (score,), self.extras)
        if column != LIKELIEST:
            return self.scored(column, score[:, column])
        best = best_columns(score)
        right, highest = best == self.truth, score[np.arange(len(self)), best]
        return ScoredRows(right.view(np.uint8), (highest,), self.extras)

    def reclustered(self, to: Recoding) -> ScoredRows:
        return replace(
            self, extras=self.extras._replace(cluster=to.of_clusters(self.extras.cluster))
        )

    def sort(
        self, model: int, column: int, traced: bool, offsets: Array | None = None
    ) -> tuple[list[Run], list[Array]]:
        """A run per class, positives first, and with `traced` the rows that each came from.

        Only traced rows keep their clusters, as scores alone sort several times faster.
        """
        lone = None if self.quantities else self.lone(model, column)
        values = self.quantity(model).at() if lone is None else lone.score(0)
        extras = self.extras if traced else self.extras._replace(cluster=None)
        bare = not traced and all(extra is None for extra in extras)

        def sides(array: Array) -> Sequence[Array]:
            if lone is None:
                return [array.copy()]
            if lone.partly_labelled:
                return [array[lone.truth == side] for side in (1, 0)]
            return split(lone.truth, 1, array)

        if offsets is None:
            if bare:
                return [Run(score, extras) for score in sort_all(*sides(values))], []
            orders, ends = orderings(values, sides), list[Array | None]([None, None])
        else:
            ends = [offsets]
            if lone is not None:
                ends = [offsets_of(segment_sums(lone.truth == side, offsets)) for side in (1, 0)]
            parts = list(zip(sides(values), cast(list[Array], ends), strict=True))
            if bare:
                return [Run(sort_segments(*part), extras, None, part[1]) for part in parts], []
            orders = [order_segments(*part) for part in parts]
            numbers = sides(np.arange(len(self)))
            orders = [(s, gather(n, rows)) for (s, rows), n in zip(orders, numbers, strict=True)]
        runs = [
            Run(s, extras.gathered(rows), None, at)
            for (s, rows), at in zip(orders, ends, strict=False)
        ]
        return runs, [rows for _, rows in orders] if traced else []

    def worst(self, size: int) -> Array:
        """The rows of a regression that are among the `size` largest misses of some model."""

        def of(misses: Derived) -> Array:
            # The worst of a thin sample rule out nearly every row at the cost of one comparison.
            thin = np.sort(misses.at(slice(None, None, len(self) // 4096 + 1)))
            rows = misses.sift(thin[-size:][0], np.inf)[2]
            return rows[misses.at(rows).argpartition(-min(size, len(rows)))[-size:]]

        return np.unique(np.concatenate([of(self.quantity(m)) for m in range(len(self.scores))]))

    def _importance(self) -> Array:
        """How much each row can move a metric: a row of a rare class moves it most."""
        weight_sum = self.extras.weight_sum
        if self.truth.ndim == 1 and not self.quantities:
            rarity: Array = 1 / np.bincount(self.truth, weight_sum).clip(_TINY)
            return times(rarity.take(self.truth), weight_sum)
        shares = times(np.ones(len(self)), weight_sum)
        if not self.quantities:
            marked = self.truth == 1
            totals = np.einsum("i,ij->j", shares, marked).clip(_TINY)
            shares *= 1 / shares.sum() + np.einsum("ij,j->i", marked, 1 / totals) / len(totals)
        return shares

    def thinned(self, size: int) -> ScoredRows:
        """At most `size` rows, each as likely as the next, in their order."""
        if len(self) <= size:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), size, replace=False))]

    def drawn(self, size: int, importance: Array | None = None) -> ScoredRows:
        """At most `size` rows, counted so that any total over them is right on average.

        This is priority sampling (Duffield, Lund and Thorup, 2007), which can be repeated on
        samples that were joined.
        """
        if len(self) <= size:
            return self
        if importance is None:
            importance = self._importance()
            if self.quantities and (sure := min(WORST, size // (8 * len(self.scores)))):
                importance[self.worst(sure)] = np.inf
        # Rows that survived one draw must not meet the same luck in the next.
        seed = len(self), 0 if self.extras.count is None else int(self.extras.count.sum())
        priority = np.random.default_rng(seed).random(len(self))
        np.divide(importance, np.subtract(1, priority, priority), priority)
        bar = np.partition(priority, -size - 1)[-size - 1]
        rows = np.flatnonzero(priority > bar)
        kept = self[rows]
        count = times(np.maximum(1, bar / importance[rows]), kept.extras.count)
        return ScoredRows(kept.truth, kept.scores, kept.extras._replace(count=count))
