"""Signs that the positions of items, such as a sentence's tokens, must not be rows as they stand.

One small batch cannot show them, so each adds to a sample, which `Evidence` keeps and judges.
"""

from __future__ import annotations

import numpy as np

from fourfold.columns.classes import PADDING
from fourfold.inputs.batches import Context, Doubt, Loaded
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import TRUTH

_SAMPLE = 256  # rows, which decide on their own
_FIRST_ITEMS = 64
_MOST_TARGETS = 16  # along an axis of images or sequences
_MOST_VALUES = 1 << 18


def _is_wanted(rows: int, context: Context) -> bool:
    return context.earlier is None or (context.first_item < _FIRST_ITEMS and rows < _SAMPLE)


def _predicts_next(sample: Array) -> bool:
    """Whether answers match the next position's label far more than their own, or than chance."""
    answers, labels, following = sample.T
    expected = np.sum(answers[:, None] == following) / max(len(sample), 1)
    # The 10 keeps a few tokens from deciding.
    return bool(np.sum(answers == following) > 2 * max(np.sum(answers == labels), expected) + 10)


def unshifted(rows: Loaded, item: Array, context: Context) -> dict[Doubt, Array]:
    """For each model, some tokens' answers, their labels and the labels that follow."""
    truth, samples = rows.columns.get(TRUTH), dict[Doubt, Array]()
    if not isinstance(truth, np.ndarray) or truth.ndim > 1 or not _is_wanted(0, context):
        return samples
    known = ~np.isin(truth, [PADDING, *context.options.ignored_numbers])
    at = np.flatnonzero(known[1:] & (item[1:] == item[:-1]))
    at = at[np.linspace(0, len(at) - 1, min(len(at), _SAMPLE), dtype=int)]
    for role, output in rows.columns.items() if _is_wanted(len(at), context) else ():
        answering = {1: ("pred", "score"), 2: ("score",)}.get(len(output.shape), ())
        if not isinstance(output, np.ndarray) or role.part not in answering:
            continue
        answers = output[at] if output.ndim == 1 else np.array([output[row].argmax() for row in at])
        classes_first = output.ndim > 1 and 1 in (rows.shaping.class_axis, context.roles.class_axis)
        refusal = (
            f"{context.name(role)} predicts the next position's label, as a causal language "
            f"model does. Shift them: pass {context.name(TRUTH)}[:, 1:] and {context.name(role)}"
            f"[:, {':, ' * classes_first}:-1]. If it is as it should be, flatten both."
        )
        samples[Doubt(_predicts_next, refusal, 3)] = np.c_[answers, truth[at], truth[at + 1]]
    return samples


def _means_differ(sample: Array, least: float) -> bool:
    """Whether its columns clearly explain this share of the variance, by a one-way ANOVA.

    The F statistic becomes a normal deviate by Paulson's approximation.
    """
    values, (rows, columns) = np.ma.masked_invalid(sample), sample.shape
    if rows < 2 or not (total := values.var()) > 0:
        return False
    between = values.mean(axis=0).var()
    statistic = between / max(total - between, 1e-12 * total) * columns * (rows - 1) / (columns - 1)
    a, b, root = 2 / 9 / (columns - 1), 2 / 9 / columns / (rows - 1), np.cbrt(statistic)
    is_clear = (1 - b) * root - (1 - a) > 4 * (b * root**2 + a) ** 0.5
    return bool(is_clear and statistic - 1 > least * (statistic - 1 + rows))


def _are_targets(sample: Array) -> bool:
    """Whether columns differ in level, or by Levene's test several times over in spread."""
    spread = abs(sample - np.ma.masked_invalid(sample).mean())
    return _means_differ(sample, 0.05) or _means_differ(np.ma.filled(spread, np.nan), 0.25)


def pooled_targets(truth: Array, context: Context) -> dict[Doubt, Array]:
    """The first quantities, with a column for each place along an axis that could hold targets.

    Pooled over targets, a model that only knows their levels, or the largest, has a high R².
    """
    if not _is_wanted(len(truth), context):
        return {}
    first = truth[: 1 + _MOST_VALUES // truth[0].size].astype(float)
    first[~(abs(first) < 1e100) | np.isin(first, context.options.ignored_numbers)] = np.nan
    refusal = (
        f"The values of {context.name(TRUTH)} differ along an axis as several targets do. Make a "
        "report for one target at a time, or flatten it and the predictions to pool them."
    )
    return {
        Doubt(_are_targets, refusal, size, axis): np.moveaxis(first, axis, -1).reshape(-1, size)
        for axis, size in enumerate(truth.shape)
        if axis and (truth.ndim == 2 or size <= _MOST_TARGETS)
    }
