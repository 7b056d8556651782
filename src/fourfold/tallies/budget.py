"""Keeping the scores of all rows and of every slice within a memory budget."""

from __future__ import annotations

from collections.abc import Mapping

from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.slice_key import WHOLE, Slice

MEMORY = 2 << 30
"""Bytes of scores that are kept whole: 238 million rows of one unweighted binary model."""
_POINTS, _MOST_POINTS, _FEWEST_POINTS = 1 << 21, 1 << 18, 1 << 8


def within_budget(ranks: Mapping[Slice, KeptScores], memory: int) -> Mapping[Slice, KeptScores]:
    """The very mapping, if it fits."""
    if not ranks:
        return ranks
    # Once anything is reduced, whole rows buy no exactness, so fewer are kept.
    budget = memory // (8 if any(own.runs for own in ranks.values()) else 1)
    if sum(own.nbytes for own in ranks.values()) <= budget and not any(
        len(runs) > 64 for runs in ranks[WHOLE].runs.values()
    ):
        return ranks

    def points(key: Slice) -> int:
        share = _POINTS // ranks[WHOLE].columns // (len(ranks) - 1 if key else 1)
        return max(_FEWEST_POINTS, min(_MOST_POINTS, share))

    return {key: own.reduced(points(key)) for key, own in ranks.items()}
