"""The scores that ranking metrics, thresholds and medians need.

Within the memory budget the rows are kept whole. Past it they continue as a sketch of each
column, which gives the values, and a sample of rows, which shows how columns, models and the
rows of a cluster move together.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.score_rows import MOST_CLASSES
from fourfold.kernels.segments import offsets_of, rows_in
from fourfold.tallies.extras import Recoding
from fourfold.tallies.runs import Run
from fourfold.tallies.scored_rows import LIKELIEST, ScoredRows
from fourfold.tallies.sketch import KEY_BYTES, Brackets, RunKey, Sketch

FEWEST_BRACKETS, MOST_BRACKETS = 6, 1 << 15  # per run
FEWEST_SAMPLED, MOST_SAMPLED = 20, 1 << 17  # rows
_SAMPLE_SHARE = 0.3
_PART_BYTES = 1024  # the objects around one batch's arrays, or their entry in a file
_REDUCED_AT_ONCE = 1 << 26  # bytes of rows; bounds the working memory of a reduction
_COLUMN_BYTES = 1 << 16  # or so many for each column, whose sketch every piece must go through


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
            parts = [runs_before[key][0] for runs_before in earlier]
            if rows:
                fresh = fresh if key[2] else rows.sort(*key[:2], traced=False)[0]
                parts.append(Brackets.of(fresh[key[2]], most))
            runs[key] = (
                Brackets.join(parts).coarsened(most),
                sum(runs_before[key][1] for runs_before in earlier),
            )
        return cls(Sketch.of(runs), sample, room, all(digest.fair for digest in digests))


def _keys(rows: ScoredRows) -> list[RunKey]:
    return [(*column, side) for column in rows.columns() for side in range(2 - rows.quantities)]


def _sample(parts: Sequence[ScoredRows | None], room: int) -> ScoredRows | None:
    """Of all the parts, unless one of them is missing or it would be of no use."""
    present = [part for part in parts if part]
    if len(present) < len(parts):
        return None
    if present[-1].extras.cluster is None and len(list(present[-1].columns())) == 1:
        return None  # the sketch of a lone score says all there is to say
    row_bytes = ScoredRows.join([part[:1] for part in present])[:1].nbytes + 8  # with its count
    size = min(room // row_bytes, MOST_SAMPLED)
    if size < FEWEST_SAMPLED:
        return None
    return ScoredRows.copied(present).drawn(size)


@dataclass(frozen=True)
class Chunk:
    """The rows of one batch, listed slice by slice."""

    rows: ScoredRows
    offsets: Array
    slices: Array
    """The code of each slice that it holds."""

    @classmethod
    def of(cls, rows: ScoredRows, offsets: Array) -> Chunk:
        return cls(rows, offsets, np.arange(len(offsets) - 1))

    @lazy
    def nbytes(self) -> int:
        return self.rows.nbytes + self.offsets[2:].nbytes + self.slices[1:].nbytes

    def recoded(self, to: Recoding) -> Chunk:
        rows = self.rows.reclustered(to)
        return Chunk(rows, self.offsets, to.slices[self.slices])

    def taken(self, codes: Array) -> Chunk:
        """`codes` gives each slice its new number, or -1 to leave it out."""
        kept = np.flatnonzero(codes[self.slices] >= 0)
        if len(kept) == len(self.slices):
            return replace(self, slices=codes[self.slices])
        rows, offsets = rows_in(self.offsets, kept)
        if len(kept) == 1:  # a view
            return Chunk(self.rows[rows[0] : rows[-1] + 1], offsets, codes[self.slices[kept]])
        return Chunk(self.rows[rows], offsets, codes[self.slices[kept]])


@dataclass(frozen=True)
class KeptScores:
    """The scored rows of some slices, and what is left of those that no longer fit."""

    chunks: Sequence[Chunk]
    digests: Sequence[tuple[int, Digest]] = ()
    """Each with its slice."""
    abandoned: Collection[int] = ()
    """The slices that had no room even for a sketch, so that nothing is known of their scores."""

    @classmethod
    def of(cls, rows: ScoredRows, offsets: Array) -> KeptScores:
        return cls((Chunk.of(rows, offsets),))

    @classmethod
    def merge(cls, parts: Sequence[KeptScores], recodings: Sequence[Recoding]) -> KeptScores:
        parts = list(map(KeptScores._recoded, parts, recodings))
        return cls(
            tuple(chunk for part in parts for chunk in part.chunks),
            tuple(digest for part in parts for digest in part.digests),
            tuple(sorted({at for part in parts for at in part.abandoned})),
        )

    def _recoded(self, to: Recoding) -> KeptScores:
        if to.clusters is None and np.array_equal(to.slices, np.arange(len(to.slices))):
            return self
        return KeptScores(
            [chunk.recoded(to) for chunk in self.chunks],
            [
                (int(to.slices[at]), replace(d, sample=d.sample and d.sample.reclustered(to)))
                for at, d in self.digests
            ],
            [int(to.slices[at]) for at in self.abandoned],
        )

    def taken(self, slices: Array) -> KeptScores:
        """Some of the slices, numbered anew."""
        named = [*(at for at, _ in self.digests), *self.abandoned, slices.max(initial=0)]
        codes = np.full(max(*named, *(chunk.slices.max() for chunk in self.chunks), 0) + 1, -1)
        codes[slices] = np.arange(len(slices))
        abandoned = [int(codes[at]) for at in self.abandoned if codes[at] >= 0]
        codes[list(self.abandoned)] = -1
        chunks = (chunk.taken(codes) for chunk in self.chunks)
        digests = [(int(codes[at]), digest) for at, digest in self.digests if codes[at] >= 0]
        return KeptScores([chunk for chunk in chunks if len(chunk.rows)], digests, abandoned)

    def in_order(self, slices: int) -> KeptScores:
        """With all rows in one chunk, whose slices rise."""
        if not self.chunks:
            return self
        codes = np.concatenate([chunk.slices for chunk in self.chunks])
        if len(self.chunks) == 1 and (codes[1:] > codes[:-1]).all():
            return self
        sizes = np.concatenate([np.diff(chunk.offsets) for chunk in self.chunks])
        rows = ScoredRows.join([chunk.rows for chunk in self.chunks])
        if slices > 1:
            rows = rows[rows_in(offsets_of(sizes), codes.argsort(kind="stable"))[0]]
        sizes = np.bincount(codes, sizes)
        present = np.flatnonzero(sizes)
        return replace(self, chunks=(Chunk(rows, offsets_of(sizes[present]), present),))

    @property
    def exact(self) -> bool:
        return not (self.digests or self.abandoned)

    @property
    def nbytes(self) -> int:
        """Of its arrays, and of keeping them in several parts."""
        parts = [*(c.nbytes for c in self.chunks), *(digest.nbytes for _, digest in self.digests)]
        spare = len(self.chunks) + len(self.digests) - max(1, len(dict(self.digests)))
        return sum(parts) + _PART_BYTES * max(0, spare)

    def slice_bytes(self, slices: int) -> Array:
        """The bytes that the arrays of each slice take."""
        sizes = np.zeros(slices)
        for chunk in self.chunks:
            sizes[chunk.slices] += np.diff(chunk.offsets) * (chunk.rows.nbytes / len(chunk.rows))
        for at, digest in self.digests:
            sizes[at] += digest.nbytes
        return sizes

    def _pieces(self, most: int) -> Iterator[ScoredRows]:
        waiting, size = list[ScoredRows](), 0
        for rows in (chunk.rows for chunk in self.chunks):
            step = max(1, len(rows) * most // rows.nbytes)
            for start in range(0, len(rows), step):
                waiting.append(rows[start : start + step])
                if (size := size + waiting[-1].nbytes) >= most // 2:
                    yield ScoredRows.join(waiting)
                    waiting, size = [], 0
        if waiting:
            yield ScoredRows.join(waiting)

    def digested(self, room: int) -> Digest | None:
        """All of one slice in at most `room` bytes, if that is enough.

        A vocabulary has too many columns to be sketched in good time, so it gives None too.
        """
        scores = (score for chunk in self.chunks[:1] for score in chunk.rows.scores)
        widths = [score[0].size for score in scores if score is not None]
        if max(widths, default=0) > MOST_CLASSES:
            return None
        pieces = self._pieces(max(_REDUCED_AT_ONCE, _COLUMN_BYTES * max(widths, default=0)))
        digests, digest = [digest for _, digest in self.digests], None
        for rows in () if self.abandoned else pieces if self.chunks else [None]:
            if (digest := Digest.of(digests, rows, room)) is None:
                break
            digests = [digest]
        return digest

    def within(self, slices: int, room: int) -> KeptScores:
        """With each slice in at most `room` bytes, and its rows whole if they fit."""
        parts = np.bincount([at for at, _ in self.digests], minlength=slices)
        fits = self.slice_bytes(slices) + _PART_BYTES * parts <= room
        fits[list(self.abandoned)] = False
        tidy = self.in_order(slices) if slices > 1 else self
        kept = tidy.taken(np.flatnonzero(fits))._recoded(Recoding(np.flatnonzero(fits)))
        reduced = {int(at[0]): tidy.taken(at).digested(room) for at in np.argwhere(~fits)}
        return KeptScores(
            # A view would keep alive the rows of other slices, which have been given up.
            [replace(c, rows=ScoredRows.copied([c.rows])) for c in kept.in_order(slices).chunks],
            (*kept.digests, *((at, digest) for at, digest in reduced.items() if digest)),
            tuple(at for at, digest in reduced.items() if not digest),
        )
