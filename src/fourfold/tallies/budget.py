"""Keeping the scores of all rows and of every slice within a memory budget."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.slice_key import Slice

MEMORY = 2 << 30
"""Bytes of scores that are kept whole: 238 million rows of one unweighted binary model."""
LEAST_MEMORY = 1_000_000
"""A smaller budget is taken as this one."""
_REFILLED = 0.25  # the share that is freed for new rows, so that not every batch is reduced


def _level(sizes: list[int], claims: list[int], room: float) -> float:
    """The most bytes per claim at which all fit, where none takes more than its size."""
    order = np.argsort(np.divide(sizes, claims))
    size, claim = np.array(sizes)[order], np.array(claims)[order]
    return float(((room - size.cumsum() + size) / claim[::-1].cumsum()[::-1]).max())


def within_budget(kept: Mapping[Slice, KeptScores], memory: int) -> Mapping[Slice, KeptScores]:
    """The very mapping, if it fits. Otherwise the largest are reduced, and the rest stay whole."""
    memory = max(memory, LEAST_MEMORY)
    sizes = [own.nbytes for own in kept.values()]
    if sum(sizes) + sum(own.overhead for own in kept.values()) <= memory:
        return kept
    # All rows together have the same claim as all slices.
    claims = [1 if key else max(1, len(kept) - 1) for key in kept]
    level = _level(sizes, claims, memory * (1 - _REFILLED))
    pairs = zip(kept.items(), claims, strict=True)
    return {key: own.within(int(level * claim)) for (key, own), claim in pairs}
