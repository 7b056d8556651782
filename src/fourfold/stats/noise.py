"""From each row's influence on a value to the value's variance."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.threads import each_block
from fourfold.stats.intervals import Estimate, Level
from fourfold.tallies.extras import Extras, times


def row_variance(
    influence: Callable[[slice], Array], rows: int, extras: Extras, level: Level
) -> float:
    """`influence` gives, for some rows, how much one unit of each one's mass moves the value."""

    def work(part: slice) -> Any:
        moves, own = influence(part), extras(part)
        if own.block is None:
            return np.einsum("i,i", times(moves, own.square), moves)
        return [np.bincount(own.block, w, BLOCKS) for w in (times(moves, own.mass), None)]

    sums = np.add.reduce(each_block(work, rows))
    if extras.block is None:
        return float(sums)
    return float(level.between_blocks(sums[0, sums[1] > 0], jackknife=False))


def widened(estimate: Estimate, bound: float, limits: tuple[float, float]) -> Estimate:
    """With the error of reduced scores added to both ends."""
    if bound == 0:
        return estimate
    low, high = np.clip([estimate.low - bound, estimate.high + bound], *limits)
    return estimate._replace(low=low, high=high, bound=bound)
