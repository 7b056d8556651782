"""Sorted scores reduced to a fixed size, with a known error.

Neighbouring rows become a bracket, which keeps their lowest and highest score and their totals.
Every row lies inside its bracket, so the brackets themselves say how wrong a metric can be,
whatever was merged before.

Brackets follow one binary tree over the bits of all floats, as in a q-digest (Shrivastava and
others, 2004). A branch is opened where the weight is, so a tight cluster of scores costs little.
Other batches and machines open the same branches, so merging hardly adds to the error.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.ranking import Side
from fourfold.tallies.runs import Run

RunKey = tuple[int, int, int]
"""A model, a column, and 0 for the rows of that class or 1 for the others."""

KEY_BYTES = 24
"""What a sketch spends on each run, beside its brackets."""
_ALL_BITS = np.uint64(2**64 - 1)


def _leaves(score: Array) -> Array:
    """Odd numbers in the order of the scores. The even ones between them are the branches."""
    bits = (score.astype(np.float64) + 0.0).view(np.int64)  # adding 0 turns -0 into 0
    bits ^= (bits >> 63) | np.int64(-(2**63))  # negative floats sort backwards as integers
    bits |= 1
    return bits.view(np.uint64)


def _spans(first: Array, last: Array) -> Array:
    """The bits that vary within the smallest branch that holds both leaves."""
    differing = first ^ last
    length = np.frexp(differing & ~(differing >> 1))[1]  # no run of ones is left to round up
    spans: Array = _ALL_BITS >> (64 - length).astype(np.uint64)
    return spans


def _small_branches(score: Array, rows: int) -> Array:
    """Where to cut many sorted scores into whole branches, of which only ties exceed `rows`.

    Between two higher forks lies a whole branch, so in each block only records are cuts.
    """
    leaves = _leaves(score)
    forks = leaves[1:] ^ leaves[:-1]
    cuts, whole = forks > 0, len(forks) // rows * rows
    blocks = forks[:whole].reshape(-1, rows)
    from_left = np.maximum.accumulate(blocks, axis=1)
    from_right = np.maximum.accumulate(blocks[:, ::-1], axis=1)[:, ::-1]
    cuts[:whole] &= (blocks == np.minimum(from_left, from_right)).ravel()
    return np.concatenate([[0], np.flatnonzero(cuts) + 1])


@dataclass(frozen=True)
class Brackets:
    """Groups of rows of one class, in no order."""

    low: Array
    high: Array
    lean: Array
    """Where between the two the mean score lies, from 0 to 1."""
    extras: Extras
    """Such that each group has its rows' total weight, squared weight and costs."""

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, part: slice | Array) -> Brackets:
        return Brackets(self.low[part], self.high[part], self.lean[part], self.extras(part))

    @classmethod
    def of(cls, run: Run, size: int) -> Brackets:
        """Of exact scores. If there are far more than `size`, close ones are grouped at once."""
        score, rows = run.score, len(run.score) // size
        each = cls(
            score, score, np.zeros(len(score), np.float32), run.extras._replace(cluster=None)
        )
        return each._grouped(_small_branches(score, rows)) if rows >= 16 else each

    @classmethod
    def join(cls, parts: Sequence[Brackets]) -> Brackets:
        return cls(
            np.concatenate([part.low for part in parts]),
            np.concatenate([part.high for part in parts]),
            np.concatenate([part.lean for part in parts]),
            Extras.join([part.extras for part in parts], [len(part) for part in parts]),
        )

    @staticmethod
    def bytes_each(itemsize: int, extras: Extras) -> int:
        """For scores of this width, on rows with these extras."""
        optional = extras.weight, extras.cost_fp, extras.cost_fn
        return 2 * itemsize + 4 + 8 + sum(8 for column in optional if column is not None)

    @property
    def _count(self) -> Array:
        return np.ones(len(self)) if self.extras.count is None else self.extras.count

    @property
    def _weight_sum(self) -> Array:
        return times(self._count, self.extras.weight)

    def _grouped(self, starts: Array) -> Brackets:
        """With the brackets from each start to the next as one."""
        extras, weight_sum = self.extras, self._weight_sum
        totals = np.add.reduceat(weight_sum, starts, dtype=np.float64)

        def mean(column: Array) -> Array:
            means: Array = np.add.reduceat(column * weight_sum, starts, dtype=np.float64) / totals
            return means

        low, high = np.minimum.reduceat(self.low, starts), np.maximum.reduceat(self.high, starts)
        # Halves, so that no distance overflows; from the group's own end, so that none cancels.
        ours, base = np.multiply(self.low, 0.5, dtype=np.float64), low.astype(np.float64) / 2
        above = ours - base.repeat(np.diff(starts, append=len(self)))
        above += self.lean * (self.high * 0.5 - ours)
        with np.errstate(all="ignore"):
            lean = np.fmin(np.fmax(mean(above) / (high * 0.5 - base), 0), 1).astype(np.float32)
        weight, fp, fn = (c if c is None else mean(c) for c in (extras.weight, *extras[3:]))
        count = totals if weight is None else totals / weight
        return Brackets(low, high, lean, Extras(count, weight, None, fp, fn))

    def coarsened(self, size: int) -> Brackets:
        """At most `size` brackets, which are finest among the highest scores."""
        if len(self) <= size:
            return self
        first, last = _leaves(self.low), _leaves(self.high)
        spans = _spans(first, last)
        branch = np.where(spans, (first & ~spans) | ((spans >> 1) + 1), first)
        order = branch.argsort(kind="stable")
        ordered, branch, first, last = self[order], branch[order], first[order], last[order]
        # Two neighbours can only be joined together with all else in the branch that they share.
        spans = _spans(first[:-1], last[1:])
        base = first[:-1] & ~spans
        tails = np.append(ordered._weight_sum[::-1].cumsum()[::-1], 0.0)
        reach, beyond = (tails[branch.searchsorted(end, "right")] for end in (base, base | spans))
        with np.errstate(invalid="ignore"):
            loss = np.where(branch[1:] == branch[:-1], 0.0, (reach - beyond) / np.sqrt(reach))
        cuts = np.flatnonzero(loss > np.partition(loss, -size)[-size])
        return ordered._grouped(np.concatenate([[0], cuts + 1]))

    def run(self, slack: float) -> Run:
        """Each bracket as two rows at its ends, between which its weight keeps its mean."""
        lean, count = self.lean.astype(np.float64), self._count
        score = np.concatenate([self.low, self.high])
        counts = np.concatenate([count * (1 - lean), count * lean])
        rows = np.flatnonzero(counts)
        rows = rows[score[rows].argsort(kind="stable")]
        extras = self.extras(rows % max(1, len(self)))._replace(count=counts[rows])
        if not slack and np.array_equal(self.low, self.high):
            return Run(score[rows], extras)
        lowest, mirrored = (
            _lowest(self.low, self._weight_sum, slack),
            _lowest(-self.high, self._weight_sum, slack),
        )
        highest = -mirrored[0][::-1], mirrored[1][::-1]
        return Run(score[rows], extras, (Side(*lowest), Side(*highest)))


def _lowest(score: Array, weight_sum: Array, slack: float) -> tuple[Array, Array]:
    """Sorted scores and their weights, with `slack` of the highest moved below all others."""
    order = score.argsort(kind="stable")
    score, weight_sum = score[order], weight_sum[order]
    if not slack:
        return score, weight_sum
    left = np.clip(weight_sum[::-1].cumsum()[::-1] - slack, 0, weight_sum)
    score, weight_sum = (
        np.insert(score, 0, -np.inf),
        np.insert(left, 0, min(slack, weight_sum.sum())),
    )
    return score[weight_sum > 0], weight_sum[weight_sum > 0]


@dataclass(frozen=True)
class Sketch:
    """The brackets of many runs, end to end, so that a run costs hardly more than they do."""

    keys: Array
    """A row of three numbers for each run: see `RunKey`."""
    sizes: Array
    slacks: Array
    """Per run, the weight that may lie outside its brackets. Only files of version 1 bring any."""
    brackets: Brackets

    @classmethod
    def of(cls, runs: Mapping[RunKey, tuple[Brackets, float]]) -> Sketch:
        brackets, slacks = zip(*runs.values(), strict=True)
        keys, sizes = np.array(list(runs), np.int32), np.array(list(map(len, brackets)), np.int32)
        return cls(keys, sizes, np.array(slacks, np.float64), Brackets.join(brackets))

    @property
    def nbytes(self) -> int:
        brackets = self.brackets
        columns = brackets.low, brackets.high, brackets.lean, *brackets.extras
        return KEY_BYTES * len(self.keys) + sum(c.nbytes for c in columns if c is not None)

    def runs(self) -> dict[RunKey, tuple[Brackets, float]]:
        """Each run's brackets and slack."""
        parts = pairwise([0, *self.sizes.cumsum().tolist()])
        return {
            (model, column, side): (self.brackets[start:stop], slack)
            for (model, column, side), (start, stop), slack in zip(
                self.keys.tolist(), parts, self.slacks.tolist(), strict=True
            )
        }
