"""How often each true label meets each answer in large arrays, counted where they are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from fourfold.kernels.arrays import AnyArray, Array, namespace, on_device
from fourfold.kernels.counting import Span, count_guessed, count_pairs
from fourfold.kernels.summing import extent
from fourfold.kernels.threads import each

_WIDEST = 1 << 18  # cells in a table of one item's pairs of labels
_SAMPLE_STEP = 251


def _span(values: AnyArray) -> Span:
    low, high = map(int, extent(values))
    return Span(values, low, high - low + 1)


def _guessed_span(values: AnyArray) -> Span:
    """From a sample, and wide enough for the classes that it missed: up to a power of two."""
    low, high = map(int, extent(values[::_SAMPLE_STEP]))
    return Span(values, min(low, 0), (1 << max(high, 31).bit_length()) - min(low, 0))


def _pair_counts(guess: Sequence[Span], pair: Sequence[AnyArray]) -> Array | None:
    a, b = (span._replace(values=values) for span, values in zip(guess, pair, strict=True))
    table = None if on_device(a.values) or a.size * b.size > _WIDEST else count_guessed(a, b)
    if table is None:
        a, b = map(_span, pair)
        table = count_pairs(a, b) if a.size * b.size <= _WIDEST else None
    if table is None:
        return None
    rows, columns = table.nonzero()
    return np.array([rows + a.low, columns + b.low, table[rows, columns]], np.int64)


def pairs_per_item(truth: AnyArray, answers: AnyArray) -> list[Array] | None:
    """The true labels, the answers and the rows of each pair that occurs; None if too many may.

    Arrays of one axis are one item.
    """
    xp, whole = namespace(truth), truth.ndim == 1
    items = (
        [(truth, answers)]
        if whole
        else [(truth[i, ...], answers[i, ...]) for i in range(truth.shape[0])]
    )
    pairs = [(xp.reshape(a, (-1,)), xp.reshape(b, (-1,))) for a, b in items]
    count = partial(_pair_counts, [_guessed_span(values) for values in pairs[0]])
    counted = list(map(count, pairs)) if on_device(truth) else each(count, pairs)
    tables = [table for table in counted if table is not None]
    return tables if len(tables) == len(counted) else None
