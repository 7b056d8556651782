"""The scores that ranking metrics, thresholds and medians need.

Within the memory budget the rows are kept whole. Past it they continue as a sketch of each
column, which gives the values, and a sample of rows, which shows how columns, models and the
rows of a cluster move together.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.lazy import lazy
from fourfold.kernels.threads import BLOCK, each, spans
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.middle import middle
from fourfold.tallies.ranking import Side
from fourfold.tallies.runs import Run
from fourfold.tallies.scored_rows import LIKELIEST, TRUTH, WORST, ScoredRows
from fourfold.tallies.sketch import KEY_BYTES, Brackets, RunKey, Sketch

SHOWN = 2000
"""About how many rows of a regression its pictures show."""
FEWEST_BRACKETS, MOST_BRACKETS = 6, 1 << 15  # per run
FEWEST_SAMPLED, MOST_SAMPLED = 20, 1 << 17  # rows
_SAMPLE_SHARE = 0.3
_TRANSPOSED = 256  # rows at a time, which stay in the cache
_PART_BYTES = 1024  # the objects around one batch's arrays, or their entry in a file
_REDUCED_AT_ONCE = 1 << 26  # bytes of rows; bounds the working memory of a reduction


@dataclass(frozen=True)
class Digest:
    """What is left of rows that no longer fit."""

    sketch: Sketch
    sample: ScoredRows | None
    """None if there was no room for one."""
    room: int
    """The bytes that it was made for."""
    fair: bool = True
    """Whether the sample can stand for the rows. Those of version 1 only serve pictures."""

    @property
    def nbytes(self) -> int:
        return self.sketch.nbytes + (self.sample.nbytes if self.sample else 0)

    @classmethod
    def of(cls, digests: Sequence[Digest], rows: ScoredRows | None, room: int) -> Digest | None:
        """Of earlier digests and more rows, in `room` bytes. None if that is too little."""
        earlier = [digest.sketch.runs() for digest in digests]
        keys = _keys(rows) if rows else list(earlier[0])
        keys = [key for key in keys if all(key in runs for runs in earlier)]
        samples = [digest.sample for digest in digests] + ([rows] if rows else [])
        layouts = [(d.sketch.brackets.low, d.sketch.brackets.extras) for d in digests]
        layouts += [(s, rows.extras) for s in rows.scores if s is not None] if rows else []
        cost = max(Brackets.bytes_each(score.itemsize, extras) for score, extras in layouts)
        sample = _sample(samples, int(room * _SAMPLE_SHARE))
        # Calibration rests on one column, so among many it gets a tenth of the room.
        extra = max(1, len(keys) // (10 * max(1, sum(key[1] == LIKELIEST for key in keys))))
        shares = [extra if key[1] == LIKELIEST else 1 for key in keys]
        left = room - KEY_BYTES * len(keys)
        if left - (sample.nbytes if sample else 0) < FEWEST_BRACKETS * cost * sum(shares):
            sample = None
        size = (left - (sample.nbytes if sample else 0)) // (cost * sum(shares))
        if size < FEWEST_BRACKETS:
            return None
        runs, fresh = {}, list[Run]()
        for key, share in zip(keys, shares, strict=True):
            most = min(size * share, MOST_BRACKETS)
            parts = [own[key][0] for own in earlier]
            if rows:
                fresh = fresh if key[2] else rows.sort(*key[:2], traced=False)[0]
                parts.append(Brackets.of(fresh[key[2]], most))
            runs[key] = Brackets.join(parts).coarsened(most), sum(own[key][1] for own in earlier)
        return cls(Sketch.of(runs), sample, room, all(digest.fair for digest in digests))


def _keys(rows: ScoredRows) -> list[RunKey]:
    return [(*column, side) for column in rows.columns() for side in range(2 - rows.quantities)]


def _sample(parts: Sequence[ScoredRows | None], room: int) -> ScoredRows | None:
    """Of all the parts, unless one of them is missing or it would be of no use."""
    present = [part for part in parts if part]
    if len(present) < len(parts):
        return None
    if present[-1].extras.block is None and len(list(present[-1].columns())) == 1:
        return None  # the sketch of a lone score says all there is to say
    row_bytes = ScoredRows.join([part[:1] for part in present])[:1].nbytes + 8  # with its count
    size = min(room // row_bytes, MOST_SAMPLED)
    if size < FEWEST_SAMPLED:
        return None
    return ScoredRows.copied(present).drawn(size)


@dataclass(frozen=True)
class KeptScores:
    chunks: Sequence[ScoredRows]
    digests: Sequence[Digest] = ()
    abandoned: bool = False
    """Whether some rows had no room even for a sketch, so that nothing is known of the scores."""

    @classmethod
    def merge(cls, parts: Sequence[KeptScores]) -> KeptScores:
        if any(part.abandoned for part in parts):
            return cls((), (), abandoned=True)
        chunks = tuple(chunk for part in parts for chunk in part.chunks)
        return cls(chunks, tuple(digest for part in parts for digest in part.digests))

    @property
    def exact(self) -> bool:
        return not (self.digests or self.abandoned)

    @lazy
    def nbytes(self) -> int:
        """Of its arrays."""
        return sum(own.nbytes for own in self.chunks) + sum(own.nbytes for own in self.digests)

    @property
    def overhead(self) -> int:
        """The bytes that it takes to keep its rows in several parts."""
        return _PART_BYTES * max(0, len(self.chunks) + len(self.digests) - 1)

    def _pieces(self) -> Iterator[ScoredRows]:
        waiting, size = list[ScoredRows](), 0
        for chunk in self.chunks:
            step = max(1, len(chunk) * _REDUCED_AT_ONCE // chunk.nbytes)
            for start in range(0, len(chunk), step):
                waiting.append(chunk[start : start + step])
                if (size := size + waiting[-1].nbytes) >= _REDUCED_AT_ONCE // 2:
                    yield ScoredRows.join(waiting)
                    waiting, size = [], 0
        if waiting:
            yield ScoredRows.join(waiting)

    def digested(self, room: int) -> Digest | None:
        """All of it in at most `room` bytes, if that is enough."""
        digests, digest = self.digests, None
        for rows in self._pieces() if self.chunks else [None]:
            if (digest := Digest.of(digests, rows, room)) is None:
                break
            digests = (digest,)
        return digest

    def within(self, room: int) -> KeptScores:
        """In at most `room` bytes, with the rows whole if they fit."""
        if self.abandoned:
            return self
        if self.nbytes + _PART_BYTES * len(self.digests) <= room:
            # A view would keep alive the rows of other slices, which have been given up.
            tidy = self.chunks and (ScoredRows.copied(self.chunks),)
            kept = KeptScores(tidy, self.digests)
            if kept.nbytes + kept.overhead <= room:
                return kept
        digest = self.digested(room)
        return KeptScores((), (digest,)) if digest else KeptScores((), (), abandoned=True)


class JoinedScores:
    """One report's use of `KeptScores`, which joins the parts once for all models."""

    def __init__(self, kept: KeptScores, clustered: bool) -> None:
        self._kept, self.clustered, self.exact = kept, clustered, kept.exact

    @lazy
    def rows(self) -> ScoredRows:
        """All rows, while they are exact."""
        assert self.exact
        return ScoredRows.join(self._kept.chunks)

    @lazy
    def _digest(self) -> Digest | None:
        digests = self._kept.digests
        if len(digests) == 1 and not self._kept.chunks:
            return digests[0]
        # Twice the room, so that nothing that is kept need be coarsened much or given up.
        return self._kept.digested(2 * max(d.room for d in digests)) if digests else None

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
        parts = self._kept.chunks if self.exact else [self.sample] if self.sample else []
        bare = [ScoredRows(part.truth, (), part.extras) for part in parts]
        return ScoredRows.join(bare or [ScoredRows(np.zeros(0), (), Extras())])

    def transposed(self, model: int, columns: Sequence[int]) -> Array:
        """Some rising columns of a model's exact scores, each as a contiguous row."""
        span = slice(columns[0], columns[-1] + 1)
        picked = span if span.stop - span.start == len(columns) else list(columns)
        parts = [chunk.score(model)[:, picked] for chunk in self._kept.chunks]
        out, at = np.empty((len(columns), len(self.unscored)), np.result_type(*parts)), 0
        for part in parts:
            for rows in spans(len(part), max(_TRANSPOSED, BLOCK // len(columns))):
                out[:, at + rows.start : at + rows.stop] = part[rows].T
            at += len(part)
        return out

    def has(self, model: int, column: int) -> bool:
        """Whether the scores of a column that the rows had are still known."""
        return self.exact or (model, column, 0) in self._reduced

    def sort(
        self, model: int, column: int, traced: bool, blocks: bool = True
    ) -> tuple[list[Run], list[Array]]:
        """As `ScoredRows.sort`. Reduced rows cannot be traced, and abandoned ones are empty.

        Scores sort several times faster if the `blocks` of their clusters need not follow them.
        """
        chunks = self._kept.chunks
        if self.exact and chunks[0].quantities:
            return self.rows.sort(model, column, traced)
        if self.exact:  # only this column is joined
            rows = ScoredRows.join([own.lone(model, column) for own in chunks])
            extras = rows.extras if blocks else rows.extras._replace(block=None)
            return ScoredRows(rows.truth, rows.scores, extras).sort(0, 1, traced)
        if not self.has(model, column):
            return [Run(np.zeros(0), Extras())] * 2, []
        found = (self._reduced.get((model, column, side)) for side in (0, 1))
        return [brackets.run(slack) for brackets, slack in filter(None, found)], []

    @lazy
    def _middles(self) -> list[Side | None]:
        """Per model, and last for the truth."""
        rows, mass = self.rows, self.rows.extras.mass
        columns = [rows.quantity(model) for model in (*range(len(rows.scores)), TRUTH)]
        find = partial(middle, weight=mass)
        return each(find, columns) if is_large(rows.truth) else list(map(find, columns))

    def around_median(self, model: int) -> Run:
        """A regression's values, sorted at least near their median. If abandoned, one NaN."""
        # Clusters can widen an interval without limit.
        if self.exact and not self.clustered and (side := self._middles[model]):
            return Run(side.score, Extras(side.mass))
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
