"""From each row's influence on a value to the value's variance."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.threads import each_block
from fourfold.stats.intervals import Estimate, Level
from fourfold.tallies.extras import Extras, times

STEP = 2.0**-13
"""Of a quantity's size: small against a formula's bends, and large against rounding."""
STENCIL = np.array([1, -1, 2, -2])
"""The multiples of a step at which a formula is tried."""


def slope(tried: Array, step: Array) -> Array:
    """From a formula's values, one row per entry of `STENCIL`. Good to about twelve digits."""
    return np.asarray((8 * (tried[0] - tried[1]) - (tried[2] - tried[3])) / (12 * step))


def row_variance(
    influence: Callable[[slice], Array], rows: int, extras: Extras, level: Level
) -> float:
    """`influence` gives, for some rows, how much one unit of each one's mass moves the value."""

    def work(part: slice) -> Any:
        moves, own = influence(part), extras(part)
        if own.block is None:
            return np.einsum("i,i", times(moves, own.square), moves)
        return [np.bincount(own.block, w, BLOCKS) for w in (times(moves, own.mass), own.mass)]

    sums = np.add.reduce(each_block(work, rows))
    if extras.block is None:
        return float(sums)
    shifts, sizes = sums[:, sums[1] > 0]
    # Left out, a large block moves the value by more than its first-order share.
    return float(level.between_blocks(ratio(shifts, 1 - sizes / sizes.sum()), sizes))


def widened(estimate: Estimate, bound: float, limits: tuple[float, float]) -> Estimate:
    """With the error of reduced scores added to both ends."""
    if bound == 0:
        return estimate
    low, high = np.clip([estimate.low - bound, estimate.high + bound], *limits)
    return estimate._replace(low=low, high=high, bound=bound)
