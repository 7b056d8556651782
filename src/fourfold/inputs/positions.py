"""Signs that the positions of items, such as a sentence's tokens, must not be rows as they stand.

One small batch cannot show them, so each adds to a sample, which `Evidence` keeps and judges.
"""

from __future__ import annotations

import numpy as np

from fourfold.columns.classes import PADDING
from fourfold.inputs.batches import DECISIVE, Context, Doubt, Loaded
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import TRUTH
from fourfold.tallies.setup import Options

_TOKENS_TRIED = 256
_SMALL = 1 << 12  # values
_FEW_TARGETS = 16  # a longer axis of images or sequences may be space or time
_MOST_VALUES = 1 << 16


def _is_wanted(truth: Array, context: Context) -> bool:
    """A stream's later batches add to a sample only if its first was probably too small."""
    return context.earlier is None or (context.first_item < DECISIVE and truth.size < _SMALL)


def _predicts_next(sample: Array) -> bool:
    """Whether answers match the next position's label far more than their own, or than chance."""
    answers, labels, following = sample.T
    expected = np.sum(answers[:, None] == following) / max(len(sample), 1)
    # The 10 keeps a few tokens from deciding.
    return bool(np.sum(answers == following) > 2 * max(np.sum(answers == labels), expected) + 10)


def unshifted(rows: Loaded, item: Array, context: Context) -> dict[Doubt, Array]:
    """For each model, some tokens' answers, their labels and the other labels that follow."""
    truth, samples = rows.columns.get(TRUTH), dict[Doubt, Array]()
    if not (isinstance(truth, np.ndarray) and truth.ndim == 1 and _is_wanted(truth, context)):
        return samples
    known = (truth != PADDING) & ~context.options.ignored_in(truth)
    at = np.flatnonzero(known[1:] & (item[1:] == item[:-1]) & (truth[1:] != truth[:-1]))
    if context.earlier and len(at) >= DECISIVE:  # finding its answers would cost a pass
        return samples
    at = at[np.linspace(0, len(at) - 1, min(len(at), _TOKENS_TRIED), dtype=int)]
    for role, output in rows.columns.items():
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


def _explain(deviations: Array, sample: Array, least: float) -> bool:
    """Whether their columns' means are this share of the variance, beyond three times chance's."""
    counts, totals = np.isfinite(deviations).sum(axis=0), np.nansum(deviations, axis=0)
    between = totals**2 @ (1 / counts.clip(1))
    chance = 3 * np.count_nonzero(counts)
    return bool(chance and between > (least * counts.sum() + chance) * np.nanvar(sample))


def _centred(sample: Array) -> Array:
    return np.asarray(sample - np.nansum(sample) / max(1, np.isfinite(sample).sum()))


def _are_targets(sample: Array) -> bool:
    """Whether columns differ in level, or several times over in spread, as in Levene's test."""
    spread = abs(centred := _centred(sample))
    return _explain(centred, sample, 0.05) or _explain(_centred(spread), spread, 0.25)


def _are_many_targets(sample: Array) -> bool:
    """Whether neighbouring columns differ in level, which those of an image or a series do not.

    The measure is von Neumann's mean square successive difference.
    """
    return _explain(np.diff(sample) / 2**0.5, sample, 0.25)


def _along(truth: Array, axis: int, options: Options) -> Array:
    """Evenly spaced lines along one axis, with NaN for what is not scored."""
    lines = np.moveaxis(truth, axis, -1)
    count, most = truth.size // lines.shape[-1], max(DECISIVE, _MOST_VALUES // lines.shape[-1])
    places = np.unravel_index(
        np.linspace(0, count - 1, min(count, most), dtype=int), lines.shape[:-1]
    )
    sample = lines[places].astype(float)
    return np.where((abs(sample) < 1e100) & ~options.ignored_in(sample), sample, np.nan)


def pooled_targets(truth: Array, context: Context) -> dict[Doubt, Array]:
    """Some quantities, with a column for each place along an axis that could hold targets.

    Pooled over targets, a model that only knows their levels, or the largest, has a high R².
    """
    if not _is_wanted(truth, context):
        return {}
    refusal = (
        f"The values of {context.name(TRUTH)} differ along an axis as several targets do. Make a "
        "report for one target at a time, or flatten it and the predictions to pool them."
    )
    samples = dict[Doubt, Array]()
    for axis in range(1, truth.ndim):
        size = truth.shape[axis]
        test = _are_targets if truth.ndim == 2 or size <= _FEW_TARGETS else _are_many_targets
        samples[Doubt(test, refusal, size, axis)] = _along(truth, axis, context.options)
    return samples
