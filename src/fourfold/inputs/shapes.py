"""Arrays of any shape as one row per case. Shapes that allow two readings are refused."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import NoReturn

import numpy as np

from fourfold.columns.classes import PADDING, labels_of
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_sparse, is_zero_or_one
from fourfold.columns.numbers import count_fractions
from fourfold.errors import InputError, option
from fourfold.inputs.batches import Context, Loaded, Shaping
from fourfold.inputs.items import broadcast_item_columns
from fourfold.inputs.lists import with_lists_read
from fourfold.inputs.positions import pooled_targets
from fourfold.kernels.arrays import Array, namespace
from fourfold.kernels.counting import all_whole
from fourfold.kernels.summing import extent
from fourfold.rows.batch import MARKERS, TRUTH, Given, Role, moved
from fourfold.rows.scores import sum_to_one
from fourfold.tasks import TASKS
from fourfold.wording import shown

Shape = tuple[int, ...]


def _outputs(columns: Mapping[Role, Column]) -> dict[Role, Column]:
    return {role: column for role, column in columns.items() if role.part in ("pred", "score")}


def _to_last(values: Array, axis: int) -> Array:
    turned: Array = namespace(values).moveaxis(values, axis, -1)
    return turned


def _refuse_two_axes(problem: str) -> NoReturn:
    last, second = option("class_axis", -1), option("class_axis", 1)
    raise InputError(
        f"{problem} could lie along two axes. Pass {last} for the last, or {second} for the second."
    )


def _squeezed(columns: Mapping[Role, Column], axis: int | None) -> dict[Role, Column]:
    """Without axes of one place, as for one channel, and with a named class axis last."""
    most = max(len(column.shape) for column in columns.values())
    if axis is not None and not 0 < abs(axis) < most:
        raise InputError(
            f"{option('class_axis', axis)} is no axis after the first of {most}. "
            "Use 1 for channels first, or -1 for channels last."
        )

    def tidy(values: Array) -> Array:
        values = _to_last(values, axis) if axis and values.ndim == most else values
        return values.reshape(len(values), *[size for size in values.shape[1:] if size != 1])

    return moved(columns, tidy)


def _is_one_hot(truth: Array, axis: int) -> bool:
    parts = truth[: 1 + len(truth) // 64], truth
    return all(extent(part.sum(axis=axis)) == (1, 1) and is_zero_or_one(part) for part in parts)


def _means_one_class(batch: Loaded, truth: Array, axis: int, context: Context) -> bool:
    """A multilabel truth may also happen to have one label on each row."""
    said, name = context.options.task != "undecided", context.name(TRUTH)
    for role, output in _outputs(batch.columns).items():
        if not isinstance(output, np.ndarray) or output.shape != truth.shape:
            return len(output.shape) < truth.ndim
        if context.roles.given[role].logits and not said:
            raise InputError(
                f"{name} marks one class on each row, and logits do not show whether a row could "
                f"have several. Pass {option('task', 'multiclass')} for a softmax, or "
                f"{option('task', 'multilabel')} for a sigmoid on each."
            )
        if role.part == "score" or not all_whole(output):
            rows = _to_last(output, axis).reshape(-1, output.shape[axis])
            if extent(rows)[0] >= 0 and sum_to_one(rows):
                return True
        elif said and not _is_one_hot(output, axis):
            if len(truth) == 1 or not is_zero_or_one(output):
                return False
            raise InputError(
                f"{name} marks one class on each row, but {context.name(role)} marks none or "
                f"several on some. Pass class numbers, or the model's {option('score')}; if each "
                "position is a case, flatten both."
            )
    return said


def _with_one_hot_read(batch: Loaded, context: Context) -> Loaded:
    """With a truth that marks one class among several as that class."""
    truth, roles, earlier = batch.columns.get(TRUTH), context.roles, context.earlier
    task = TASKS[context.options.task]
    # Tokens of two classes can look one-hot too, so a stream keeps its first reading.
    were_tokens = earlier and earlier.class_axis and not earlier.one_hot
    if (
        not isinstance(truth, np.ndarray)
        or truth.ndim < 2
        or were_tokens
        or not task.is_single_label
    ):
        return batch
    axes = (-1, 1) if truth.ndim > 2 and roles.class_axis is None else (-1,)
    axis = next((axis for axis in axes if _is_one_hot(truth, axis)), None)
    if axis is None or (task.name == "binary" and truth.shape[axis] != 2):
        return batch
    if not _means_one_class(batch, truth, axis, context):
        return batch
    outputs, width = _outputs(batch.columns), truth.shape[axis]
    names = [roles.given[TRUTH].headings, context.options.labels]
    classes = next(
        filter(None, [*names, *(roles.given[r].headings for r in outputs)]), range(width)
    )
    if len(classes) != width:
        raise InputError(
            f"{context.name(TRUTH)} has {width} columns, and {option('labels')} lists "
            f"{len(classes)} classes. List one for each column."
        )
    columns, given = {**batch.columns, TRUTH: Coded(truth.argmax(axis), classes)}, {}
    for role, output in outputs.items():
        if isinstance(output, np.ndarray) and output.shape == truth.shape:
            headings = roles.given[role].headings or tuple(classes)
            if role.part == "pred" and _is_one_hot(output, axis):
                columns[role] = Coded(output.argmax(axis), headings)
            else:
                columns[role] = _to_last(output, axis)
                given[role] = roles.given[role]._replace(headings=headings)
    note = f"{shown(context.name(TRUTH))} is one-hot: each row has one class."
    return batch._replace(columns=columns, shaping=Shaping(given, (note,), one_hot=True))


def _are_quantities(columns: Mapping[Role, Column], lead: Role, context: Context) -> bool:
    if context.options.task != "undecided":
        return context.options.task == "regression"
    truth = columns[lead]
    preds = [c for role, c in columns.items() if role.part == "pred" and c.shape == truth.shape]
    first = moved({TRUTH: truth}, lambda values: values[:64].ravel())[TRUTH]
    amounts = any(count_fractions(pred, 0) for pred in preds) and len(labels_of(first, 3)) > 3
    return amounts or bool(preds and count_fractions(truth, 0))


def _tags_or(task: str) -> str:
    return f"{option('task', 'multilabel')} for tags, or {option('task', task)} for tokens"


def _case_shape(columns: Mapping[Role, Column], lead: Role, context: Context) -> Shape:
    """The axes of the truth that count cases. Any other one holds labels."""
    truth, given, options = columns[lead], context.roles.given[lead], context.options
    shape, outputs, task = truth.shape, _outputs(columns), options.task
    scores = [role for role in outputs if role.part == "score" and outputs[role].shape == shape]
    if task == "multilabel" and len(shape) > 3 and context.roles.class_axis is None:
        _refuse_two_axes(f"{given.name} has shape {shape}, so its labels")
    if len(shape) == 1 or task == "multilabel":
        return shape[:-1] or shape
    unasked = len(shape) == 2 and task == "undecided" and not context.roles.backtest
    if unasked and _are_quantities(columns, lead, context):
        raise InputError(
            f"{given.name} has shape {shape}. Make a report for one target at a time, or pass "
            f"{option('task', 'regression')} if each position is a case."
        )
    if scores and TASKS[task].is_single_label and task not in ("undecided", "binary"):
        raise InputError(
            f"{given.name} has the shape of {context.name(scores[0])}, {shape}, but does not mark "
            f"one class on each row. Pass its class numbers, or {_tags_or('binary')}."
        )
    if given.headings and task != "grade":
        return shape[:1]
    if task != "undecided" or any(len(column.shape) > 2 for column in columns.values()):
        return shape
    # To ignore a class must not make tags of its tokens.
    marks = [
        x for x in options.ignored_numbers if x != PADDING and (x < 0 or x % 1 or x in MARKERS)
    ]
    if is_zero_or_one(truth, marks):
        return shape[:1]
    for doubtful in PADDING, *options.ignored_numbers:
        if is_zero_or_one(truth, [doubtful, *marks]):
            raise InputError(
                f"{given.name} holds 0, 1 and {doubtful}, as tokens and partly known tags both do. "
                f"With {option('ignore', doubtful)}, pass {_tags_or('binary')}."
            )
    if (
        given.listed
        and isinstance(truth, np.ndarray)
        and truth.min() >= 0
        and np.diff(np.sort(truth)).all()
    ):
        raise InputError(
            f"Each row of {given.name} lists {shape[1]} different numbers. Pass "
            f"{_tags_or('multiclass')}."
        )
    return shape


def _class_axis(role: Role, shape: Shape, cases: Shape, lead: Role, context: Context) -> int:
    """Of a column that has another shape than the cases."""
    is_output = role == lead or role.part in ("pred", "score")
    fits = [-1] * (shape[:-1] == cases) + [1] * (shape[:1] + shape[2:] == cases)
    shapes = f"{context.name(role)} has shape {shape}, and {context.name(lead)} has {cases}"
    if not (fits and is_output):
        more = "one more axis for the classes" if is_output else "one value for each item"
        raise InputError(f"{shapes}. Give it that shape, or {more}.")
    said = context.roles.class_axis or context.options.task == "multilabel"
    if len(fits) == 1 or len(shape) == 2 or said or context.roles.given[lead].headings:
        return fits[0]
    earlier = context.earlier and context.earlier.class_axis
    return earlier or _refuse_two_axes(f"{shapes}, so its classes")


def flattened(batch: Loaded, context: Context) -> Loaded:
    """One row for each case."""
    lead = TRUTH if TRUTH in batch.columns else next(iter(_outputs(batch.columns)))
    batch = with_lists_read(batch, lead, context)
    if batch.items or any(map(is_sparse, batch.columns.values())):
        return batch
    shapes = [column.shape for column in batch.columns.values()]
    # A batch of sentences may happen to be one token long.
    has_items = any(len(shape) == 3 and shape[1] == 1 < shape[2] for shape in shapes)
    has_items = has_items or bool(context.earlier and context.earlier.class_axis)
    if len(batch.columns[lead].shape) == 1 and max(map(len, shapes)) <= 2 and not has_items:
        return batch
    columns = _squeezed(batch.columns, context.roles.class_axis)
    batch = _with_one_hot_read(batch._replace(columns=columns), context)
    cases = _case_shape(batch.columns, lead, context)
    if len(cases) == 1 and not has_items:
        return batch
    rows, per_item, axis = dict[Role, Column](), dict[Role, Column](), -1
    for role, column in batch.columns.items():
        if column.shape == cases:
            rows |= moved({role: column}, np.ravel)
        elif len(column.shape) == 1 and role != lead and role.part not in ("pred", "score"):
            per_item[role] = column
        else:
            axis = _class_axis(role, tuple(column.shape), cases, lead, context)
            turned = moved({role: column}, partial(_to_last, axis=axis))
            rows |= moved(turned, lambda values: values.reshape(-1, values.shape[-1]))
    size, given = math.prod(cases[1:]), dict(batch.shaping.given)
    if lead != TRUTH and (criteria := context.roles.given[lead].headings):
        role = Role("by", "criterion")
        rows[role], given[role] = (
            Coded(np.tile(np.arange(size), cases[0]), criteria),
            Given(role.owner),
        )

    def where(row: int) -> str:
        inside = ", ".join(map(str, np.unravel_index(row % size, cases[1:] or (1,))))
        return f"{batch.where(row // size)}, position {inside}"

    shaping = batch.shaping._replace(given=given, masks=len(cases) > 2, class_axis=axis)
    truth = batch.columns[lead]
    if isinstance(truth, np.ndarray) and _are_quantities(batch.columns, lead, context):
        shaping = shaping._replace(doubts=pooled_targets(truth, context))
    item = np.repeat(np.arange(cases[0], dtype=np.int32), size)
    return broadcast_item_columns(Loaded(rows, len(item), where, shaping), per_item, item, context)
