"""Rows that hold lists: one is that answer, several that line up are tokens, and others tags."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import length_hint
from typing import cast

import numpy as np

from fourfold.columns.classes import PADDING, column_classes, tidied
from fourfold.columns.coded import Coded, Label, sorted_labels
from fourfold.columns.containers import Column, read
from fourfold.columns.indicators import is_zero_or_one
from fourfold.columns.row_checks import refuse_gaps
from fourfold.columns.tags import as_lists, holds_lists, lists_in, tag_matrix, tags_in
from fourfold.errors import InputError, listed, option
from fourfold.inputs.batches import Context, Loaded
from fourfold.inputs.items import broadcast_item_columns
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import TRUTH, Offered, Role
from fourfold.tasks import TASKS


def _unpadded(values: Array, sizes: Array, batch: Loaded, name: str) -> Array:
    """The numbers of each token, from lists that were filled up with NaN."""
    inside = np.arange(values.shape[1]) < sizes[:, None]
    filled = np.isnan(values).reshape(*inside.shape, -1).all(axis=2)
    if (odd := (sizes > values.shape[1]) | ~(inside | filled).all(axis=1)).any():
        row = int(odd.argmax())
        raise InputError(
            f"At {batch.where(row)}, {name} is not as long as the {sizes[row]:,} labels. Cut it "
            f"to their length, or pad them and pass {option('ignore')}."
        )
    return np.asarray(values[inside])


def _tokens(batch: Loaded, lists: Mapping[Role, Coded], sizes: Array, context: Context) -> Loaded:
    item, rows = np.repeat(np.arange(batch.rows), sizes), dict[Role, Column]()
    for role, column in batch.columns.items():
        if role in lists:
            tokens: list[Label] = []
            sentences = cast("list[list[Label]]", lists[role].tolist())
            for sentence, size in zip(sentences, sizes.tolist(), strict=True):
                tokens += sentence or [None] * size
            rows[role] = tidied(read(tokens, context.name(role)), context.options.normalize)
        elif isinstance(column, np.ndarray) and column.ndim > 1:
            rows[role] = _unpadded(column, sizes, batch, context.name(role))
    per_item = {role: column for role, column in batch.columns.items() if role not in rows}
    flat = Loaded(rows, len(item), lambda row: batch.where(int(item[row])))
    return broadcast_item_columns(flat, per_item, item, context)


def _numbered_tags(batch: Loaded, context: Context) -> Loaded:
    """Lists of numbers that happen to be all as long have been read as an array."""
    truth, given, earlier = batch.columns[TRUTH], context.roles.given[TRUTH], context.earlier
    if not isinstance(truth, np.ndarray) or not (given.listed or len(given.columns) == 1):
        return batch
    were_tags = earlier is not None and not earlier.classes
    marks = truth.ndim == 2 and not were_tags and is_zero_or_one(truth, context.options.ignore)
    lists = {} if marks or truth.ndim > 2 else {TRUTH: as_lists(truth, given.name)}
    return batch._replace(columns={**batch.columns, **lists})


def with_lists_read(batch: Loaded, lead: Role, context: Context) -> Loaded:
    """`lead` is the truth, or the first grades."""
    labels = {role: c for role, c in batch.columns.items() if role.part in ("truth", "pred")}
    task_is_named = context.options.task != "undecided"
    if context.options.task == "multilabel":
        return _numbered_tags(batch, context)
    if not any(map(holds_lists, labels.values())):
        return batch
    lists = {role: as_lists(column, context.name(role)) for role, column in labels.items()}
    sizes = {r: np.fromiter(map(length_hint, c.labels), int)[c.codes] for r, c in lists.items()}
    is_set = any(frozenset in set(map(type, c.labels)) for c in lists.values())
    plain = not holds_lists(labels[lead]) and len(labels[lead].shape) == 1
    are_sentences = TASKS[context.options.task].has_sentences
    if not (is_set or are_sentences) and all(
        s.max() <= 1 and (plain or s.min()) for s in sizes.values()
    ):
        lone = {r: c.renamed(next(iter(x), None) for x in lists_in(c)) for r, c in lists.items()}
        return batch._replace(columns={**batch.columns, **lone})
    absent = {r: np.array([x is None for x in c.labels])[c.codes] for r, c in lists.items()}
    size = np.max([*sizes.values(), absent[lead]], axis=0)
    line_up = not is_set and all((absent[r] | (sizes[r] == size)).all() for r in lists)
    if line_up and task_is_named:
        return _tokens(batch, lists, size, context)
    # Tags are seldom listed twice, while tokens mostly repeat.
    repeats = np.array([len(set(x)) < len(x) for x in lists_in(lists[lead])])[lists[lead].codes]
    per_token = any(len(column.shape) > 2 for column in batch.columns.values())
    if line_up and (repeats.any() or per_token):
        return _tokens(batch, lists, size, context)
    marks = any(len(c.shape) > 1 and is_zero_or_one(c) for c in labels.values())
    if marks or repeats.mean() > 0.5 or (plain and not is_set) or task_is_named:
        name = context.name(max(sizes, key=lambda role: sizes[role].max()))
        raise InputError(
            f"{name} holds several values on a row, which do not line up with the other "
            f"column's. Make them as long, or name one, as in '{name}[0]', or pass "
            f"{option('task', 'multilabel')} if they are tags."
        )
    return batch._replace(columns={**batch.columns, **lists})


def tags_as_matrices(batch: Offered) -> Offered:
    """As 0/1 matrices, whose columns are the tags listed or scored, or else all that occur."""
    names = {role: batch.given[role].name for role in batch.playing("truth", "pred")}
    lists = {role: as_lists(batch.columns[role], name) for role, name in names.items()}
    for role, column in lists.items():
        refuse_gaps(column, names[role])
    true, tags = tags_in(lists[TRUTH]) - {None}, tags_in(*lists.values()) - {None}
    if len({isinstance(tag, str) for tag in tags}) > 1:
        raise InputError(f"The tags mix text and numbers ({listed(tags)}). Use one kind.")
    known: Sequence[Label] | None = batch.options.labels
    for role in batch.playing("score"):
        if headings := batch.given[role].headings:
            known = column_classes(headings, list(known or tags))
        elif known is None:
            numbers = range(batch.columns[role].shape[-1])
            known = numbers if tags <= set(numbers) else sorted_labels(true)
    spelled = {str(tag): tag for tag in tags}
    order = tuple(spelled.get(str(tag), tag) for tag in known or sorted_labels(tags)) or (None,)
    if batch.playing("score") and (unscored := true.difference(order)):
        raise InputError(
            f"The tags {listed(unscored)} have no score. Name the score's columns after the "
            f"tags, or pass {option('labels')} with the tag of each."
        )
    if marks := [tag for tag in order if tag in (PADDING, *batch.options.ignore)]:
        raise InputError(
            f"{listed(marks)} is among the tags. Remove it from the lists, or list the tags that "
            f"count in {option('labels')}."
        )
    given = {**batch.given, **{r: batch.given[r]._replace(headings=order) for r in lists}}
    columns = {**batch.columns, **{r: cast(Column, tag_matrix(c, order)) for r, c in lists.items()}}
    return Offered(given, columns, replace(batch.options, labels=None), batch.earlier)
