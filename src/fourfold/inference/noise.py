"""From each row's influence on a value to the value's variance."""

from __future__ import annotations

import numpy as np

from fourfold.inference.intervals import Estimate, Level
from fourfold.kernels.arrays import Array
from fourfold.tallies.rows import Extras, times


def row_variance(influence: Array, extras: Extras, level: Level) -> float:
    """`influence` is how much one unit of each row's mass moves the value."""
    if extras.block is None:
        return float(np.einsum("i,i", times(influence, extras.square), influence))
    shifts = np.bincount(extras.block, times(influence, extras.mass))
    return float(level.between_blocks(shifts[np.bincount(extras.block) > 0], jackknife=False))


def widened(estimate: Estimate, bound: float, limits: tuple[float, float]) -> Estimate:
    """With the error of reduced scores added to both ends."""
    if bound == 0:
        return estimate
    low, high = np.clip([estimate.low - bound, estimate.high + bound], *limits)
    return estimate._replace(low=low, high=high, bound=bound)
