"""Rows that come in items, as tokens do in sentences and pixels in images."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import cast

import numpy as np

from fourfold.columns.classes import PADDING
from fourfold.columns.coded import Coded
from fourfold.columns.containers import AnyColumn, Column
from fourfold.columns.indicators import is_zero_or_one
from fourfold.inputs.batches import Context, Loaded, Shaping
from fourfold.inputs.positions import unshifted
from fourfold.kernels.arrays import Array, kind, on_device, to_host
from fourfold.kernels.label_pairs import pairs_per_item
from fourfold.rows.batch import CLUSTER, COUNT, TRUTH, Given, Role, moved
from fourfold.tallies.setup import FIRST_AXIS
from fourfold.tasks import TASKS

_MANY_PIXELS = 1 << 14  # in one item, from which counting them at once beats checking each


def broadcast_item_columns(
    rows: Loaded, per_item: Mapping[Role, Column], item: Array, context: Context
) -> Loaded:
    """The rows with each item's values repeated, and by default clustered by item."""
    shaping, roles = rows.shaping, context.roles
    task = TASKS[context.options.task]
    if task.is_single_label and not shaping.masks:
        shaping = shaping._replace(doubts={**shaping.doubts, **unshifted(rows, item, context)})
    columns = {**rows.columns, **moved(per_item, lambda column: column[item])}
    given = dict(shaping.given)
    if roles.finds_clusters and CLUSTER not in roles.given and not task.has_sentences:
        columns[CLUSTER], given[CLUSTER] = (
            item + context.first_item,
            Given(FIRST_AXIS, guessed=True),
        )
    note = f"Each {'pixel' if shaping.masks else 'position'} of each item is a row."
    shaping = shaping._replace(
        given=given, notes=(*shaping.notes, note), class_axis=shaping.class_axis or -1
    )
    items = int(item[-1]) + 1 if len(item) else 0
    return rows._replace(columns=columns, shaping=shaping, items=items, item=item)


def count_label_pairs(arrays: Mapping[Role, AnyColumn], context: Context) -> Loaded | None:
    """Masks, or many labels on a GPU, as a row for each pair of labels in each item.

    Every later step then sees thousands of rows, not millions. None if that cannot be done.
    """
    pred = next((role for role in arrays if role.part == "pred"), None)
    if pred is None or TRUTH not in arrays or {type(arrays[TRUTH]), type(arrays[pred])} & {Coded}:
        return None
    truth, answers = cast(Array, arrays[TRUTH]), cast(Array, arrays[pred])
    shape, flat, options = tuple(truth.shape), truth.ndim == 1, context.options
    others = {role: column for role, column in arrays.items() if role not in (TRUTH, pred)}
    if not (
        (on_device(truth) and not others if flat else truth.ndim > 2)
        and math.prod(shape if flat else shape[1:]) >= _MANY_PIXELS
        and tuple(answers.shape) == shape
        and truth.device == answers.device
        and {kind(truth), kind(answers)} <= set("biu")
        and all(r.part not in ("pred", "score", "count") for r in others)
        and all(tuple(column.shape) == shape[:1] for column in others.values())
        and TASKS[options.task].is_single_label
        and context.roles.class_axis is None
        and not options.mistakes
        and (tables := pairs_per_item(truth, answers))
    ):
        return None
    true, answered, pair_counts = np.concatenate(tables, axis=1)
    if PADDING not in options.ignore and PADDING in true:
        return None  # its refusal names and counts pixels
    if (
        not flat
        and is_zero_or_one(true)
        and pair_counts.sum() / (true @ pair_counts or -1) in (shape[1], shape[-1])
    ):
        return None  # a single 1 for each position: it may be one-hot along either axis
    columns: dict[Role, Column] = {
        TRUTH: true.astype(bool) if kind(truth) == "b" else true,
        pred: answered.astype(bool) if kind(answers) == "b" else answered,
        COUNT: pair_counts,
    }
    batch = Loaded(columns, len(pair_counts), shaping=Shaping({COUNT: Given("")}, masks=not flat))
    if flat:
        return batch
    item = np.repeat(np.arange(shape[0]), [table.shape[1] for table in tables])
    per_item = {r: c if isinstance(c, Coded) else to_host(c) for r, c in others.items()}
    return broadcast_item_columns(
        batch._replace(where=lambda row: f"item {item[row]:,}"), per_item, item, context
    )
