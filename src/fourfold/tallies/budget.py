"""Keeping the scores of all rows and of every slice within a memory budget."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.tallies.kept_scores import KeptScores

MEMORY = 2 << 30
"""Bytes of scores that are kept whole: 238 million rows of one unweighted binary model."""
LEAST_MEMORY = 1_000_000
"""A smaller budget is taken as this one."""
_REFILLED = 0.25  # the share that is freed for new rows, so that not every batch is reduced


def _level(sizes: Array, claims: Array, room: float) -> float:
    """The most bytes per claim at which all fit, where none takes more than its size."""
    order = np.argsort(sizes / claims)
    size, claim = sizes[order], claims[order]
    return float(((room - size.cumsum() + size) / claim[::-1].cumsum()[::-1]).max())


def within_budget(
    kept: Sequence[KeptScores], slices: Sequence[int], memory: int
) -> Sequence[KeptScores]:
    """The very list, if it fits. Otherwise the largest slices are reduced, and the rest stay whole.

    The first entry is of all rows, and `slices` says how many slices each has.
    """
    memory = max(memory, LEAST_MEMORY)
    if sum(scores.nbytes for scores in kept) <= memory:
        return kept
    sizes = np.concatenate([s.slice_bytes(n) for s, n in zip(kept, slices, strict=True)])
    claims = np.ones(len(sizes), int)
    claims[0] = max(1, len(sizes) - 1)  # all rows together have the same claim as all slices
    level = _level(sizes, claims, memory * (1 - _REFILLED))
    rooms = [int(level * claims[0]), *[int(level)] * (len(kept) - 1)]
    return list(map(KeptScores.within, kept, slices, rooms))
