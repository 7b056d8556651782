"""The middle of many values, found without sorting the rest."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.threads import BLOCK, each_block
from fourfold.tallies.ranking import Side

_SAMPLE = 1 << 14
_MARGIN = 0.02  # of the sample on each side of its median: five standard errors
_REACH = 5.0  # in units of 1/sqrt(rows): ten standard errors of the median's position


def middle(values: Callable[[slice], Array], rows: int) -> Side | None:
    """Sorted values near the median, between one infinite point for all below and all above.

    Quantiles that any interval of the median could ask for are those of the full sort. None
    means that a sort is as quick, or that a thin sample misjudged where the middle is.
    """
    if rows < 8 * BLOCK:
        return None
    sample = np.sort(values(slice(None, None, rows // _SAMPLE | 1)))
    margin = _MARGIN + _REACH / math.sqrt(rows)
    low, high = (sample[int((0.5 + sign * margin) * len(sample))] for sign in (-1, 1))

    def sift(part: slice) -> tuple[int, Array]:
        block = values(part)
        reached = block >= low
        return len(block) - int(np.count_nonzero(reached)), block[reached & (block <= high)]

    counts, pieces = zip(*each_block(sift, rows), strict=True)
    inside, below = np.sort(np.concatenate(pieces)), sum(counts)
    above = rows - below - len(inside)
    if max(below, above) > rows / 2 - _REACH * math.sqrt(rows):
        return None
    score = np.concatenate([[-math.inf], inside, [math.inf]])
    mass = np.concatenate([[below], np.ones(len(inside)), [above]])
    return Side(score[mass > 0], mass[mass > 0])
