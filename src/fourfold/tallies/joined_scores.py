"""Kept scores as a report reads them: joined once for all models, and sorted on demand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.lazy import lazy
from fourfold.kernels.threads import BLOCK, each, spans
from fourfold.tallies.extras import Extras, Segmented, times
from fourfold.tallies.kept_scores import Digest, KeptScores
from fourfold.tallies.middle import middle
from fourfold.tallies.ranking import Side
from fourfold.tallies.runs import Run
from fourfold.tallies.scored_rows import TRUTH, WORST, ScoredRows
from fourfold.tallies.sketch import Brackets, RunKey

SHOWN = 2000
"""About how many rows of a regression its pictures show."""
_TRANSPOSED = 256  # rows at a time, which stay in the cache


class JoinedScores:
    """The scores of some slices. Past the memory budget they can only be read a slice at a time."""

    def __init__(self, kept: KeptScores, slices: int) -> None:
        self.kept = kept.in_order(slices) if slices > 1 else kept
        self.slices, self.exact = slices, kept.exact

    @lazy
    def apart(self) -> list[JoinedScores]:
        """Each slice on its own."""
        return [JoinedScores(self.kept.taken(at), 1) for at in np.arange(self.slices)[:, None]]

    @lazy
    def _parts(self) -> list[ScoredRows]:
        return [chunk.rows for chunk in self.kept.chunks]

    @lazy
    def rows(self) -> ScoredRows:
        """All rows, while they are exact."""
        assert self.exact
        return ScoredRows.join(self._parts)

    @lazy
    def _digest(self) -> Digest | None:
        assert self.slices == 1
        digests = [digest for _, digest in self.kept.digests]
        if len(digests) == 1 and not self.kept.chunks:
            return digests[0]
        # Twice the room, so that nothing that is kept need be coarsened much or given up.
        return self.kept.digested(2 * max(d.room for d in digests)) if digests else None

    @lazy
    def _reduced(self) -> dict[RunKey, tuple[Brackets, float]]:
        return self._digest.sketch.runs() if self._digest else {}

    @property
    def sample(self) -> ScoredRows | None:
        """All rows, or past the budget some whose counts make them stand for all, if any."""
        if self.exact:
            return self.rows
        return self._digest.sample if self._digest and self._digest.fair else None

    @lazy
    def unscored(self) -> ScoredRows:
        """The truth and extras of `sample`, which spares joining its scores. May be empty."""
        parts = self._parts if self.exact else [self.sample] if self.sample else []
        bare = [ScoredRows(part.truth, (), part.extras) for part in parts]
        return ScoredRows.join(bare or [ScoredRows(np.zeros(0), (), Extras())])

    @lazy
    def segmented(self) -> Segmented:
        """The slices, weights and clusters of `sample`."""
        if self.slices == 1:
            return Segmented.whole(self.unscored.extras, len(self.unscored))
        return Segmented(self.rows.extras, self.kept.chunks[0].offsets)

    def transposed(self, model: int, columns: Sequence[int]) -> Array:
        """Some rising columns of a model's exact scores, each as a contiguous row."""
        span = slice(columns[0], columns[-1] + 1)
        picked = span if span.stop - span.start == len(columns) else list(columns)
        parts = [part.score(model)[:, picked] for part in self._parts]
        out, at = np.empty((len(columns), len(self.unscored)), np.result_type(*parts)), 0
        for part in parts:
            for rows in spans(len(part), max(_TRANSPOSED, BLOCK // len(columns))):
                out[:, at + rows.start : at + rows.stop] = part[rows].T
            at += len(part)
        return out

    def has(self, model: int, column: int) -> bool:
        """Whether the scores of a column that the rows had are still known."""
        return self.exact or (model, column, 0) in self._reduced

    def sort(self, model: int, column: int, traced: bool) -> tuple[list[Run], list[Array]]:
        """As `ScoredRows.sort`. Reduced rows cannot be traced, and abandoned ones are empty."""
        if self.exact:
            offsets = self.segmented.offsets if self.slices > 1 else None
            if self._parts[0].quantities:
                return self.rows.sort(model, column, traced, offsets)
            lone = ScoredRows.join([part.lone(model, column) for part in self._parts])
            return lone.sort(0, 1, traced, offsets)
        if not self.has(model, column):
            return [Run(np.zeros(0), Extras())] * 2, []
        sides = (self._reduced.get((model, column, side)) for side in (0, 1))
        return [brackets.run(slack) for brackets, slack in filter(None, sides)], []

    @lazy
    def _middles(self) -> list[Side | None]:
        """Per model, and last for the truth."""
        rows, weight_sum = self.rows, self.rows.extras.weight_sum
        columns = [rows.quantity(model) for model in (*range(len(rows.scores)), TRUTH)]
        find = partial(middle, weight=weight_sum)
        return each(find, columns) if is_large(rows.truth) else list(map(find, columns))

    def sorted_quantity(self, model: int, only_middle: bool) -> Run:
        """A regression's sorted values, or those near their median. If abandoned, one NaN."""
        if only_middle and self.exact and self.slices == 1 and (side := self._middles[model]):
            return Run(side.score, Extras(side.weight_sum))
        if not self.has(model, 1):
            return Run(np.full(1, np.nan), Extras())
        return self.sort(model, 1, traced=False)[0][0]

    def shown(self) -> ScoredRows | None:
        """A regression's rows for a picture: all of them, or an even sample and the worst."""
        rows = self.rows if self.exact else self._digest.sample if self._digest else None
        if not rows or len(rows) <= SHOWN:
            return rows
        if self.exact:
            even = rows.thinned(SHOWN)
        else:
            even = rows.drawn(SHOWN, times(np.ones(len(rows)), rows.extras.count))
        return ScoredRows.join([even, rows[rows.worst(WORST)]])
