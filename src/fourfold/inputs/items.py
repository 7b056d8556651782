"""Rows that come in items, as tokens do in sentences and pixels in images."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from fourfold.columns.classes import PADDING
from fourfold.columns.coded import Coded
from fourfold.columns.containers import AnyColumn, Column
from fourfold.columns.indicators import is_zero_or_one
from fourfold.errors import InputError
from fourfold.inputs.batches import Loaded, Roles, Shaping
from fourfold.kernels.arrays import Array, kind, on_device, to_host
from fourfold.kernels.label_pairs import pairs_per_item
from fourfold.rows.batch import CLUSTER, COUNT, TRUTH, Given, Role, moved
from fourfold.tallies.setup import FIRST_AXIS, Layout, Options
from fourfold.tasks import TASKS

_MANY_PIXELS = 1 << 14  # in one item, from which counting them at once beats checking each
_TOKENS_TRIED = 256


@dataclass(frozen=True)
class Context:
    """What a batch's shapes mean depends on the task, and on how earlier batches were read."""

    roles: Roles
    options: Options
    earlier: Layout | None
    first_item: int
    """How many items came before this batch."""

    def name(self, role: Role) -> str:
        return self.roles.given[role].name


def _refuse_unshifted(rows: Loaded, item: Array, context: Context) -> None:
    """Refuse answers that match the next position's label far more than their own, or chance."""
    truth = rows.columns.get(TRUTH)
    if not isinstance(truth, np.ndarray) or truth.ndim > 1:
        return
    known = ~np.isin(truth, [PADDING, *context.options.ignored_numbers])
    at = np.flatnonzero(known[1:] & (item[1:] == item[:-1]))
    at = at[np.linspace(0, len(at) - 1, min(len(at), _TOKENS_TRIED), dtype=int)]
    for role, output in rows.columns.items():
        answering = {1: ("pred", "score"), 2: ("score",)}.get(len(output.shape), ())
        if not isinstance(output, np.ndarray) or role.part not in answering:
            continue
        answers = output[at] if output.ndim == 1 else np.array([output[row].argmax() for row in at])
        following, same = (np.sum(answers == truth[at + step]) for step in (1, 0))
        expected = np.sum(answers[:, None] == truth[at + 1]) / max(len(at), 1)
        if following > 2 * max(same, expected) + 10:  # the 10 keeps a few tokens from deciding
            raise InputError(
                f"{context.name(role)} predicts the next position's label, as a causal language "
                f"model does. Shift them: pass {context.name(TRUTH)}[:, 1:] and "
                f"{context.name(role)}[:, :-1]. If it is as it should be, flatten both."
            )


def broadcast_item_columns(
    rows: Loaded, per_item: Mapping[Role, Column], item: Array, context: Context
) -> Loaded:
    """The rows with each item's values repeated, and by default clustered by item."""
    shaping, roles = rows.shaping, context.roles
    if not (shaping.masks or context.earlier) and TASKS[context.options.task].is_single_label:
        _refuse_unshifted(rows, item, context)
    columns = {**rows.columns, **moved(per_item, lambda column: column[item])}
    given = dict(shaping.given)
    are_units = context.options.task == "entities"
    if roles.finds_clusters and CLUSTER not in roles.given and not are_units:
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
