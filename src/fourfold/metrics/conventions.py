"""What several families of functions share."""

from __future__ import annotations

import numpy as np

from fourfold.errors import warn
from fourfold.kernels.arrays import Array


def undefined(metric: str, reason: str, value: float = np.nan, remedy: str = "") -> float:
    """Warn that a convention stands in for a metric, and return it."""
    warn(f"{metric} is undefined because {reason}, so it counts as {value:g}. {remedy}".rstrip())
    return value


def average_of(values: Array, weights: Array | None) -> float:
    """The weighted mean, or the plain one if no value has any weight."""
    if weights is None or not weights.any():
        return float(np.add.reduce(values) / len(values))
    weights = weights / weights.max()  # so that no product overflows
    return float(np.add.reduce(values * weights) / np.add.reduce(weights))
