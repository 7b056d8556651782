"""Arrays of any shape as one row per case: tokens, masks, one-hot truth and lists."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NoReturn

import numpy as np

from fourfold.columns.classes import PADDING
from fourfold.columns.coded import Coded
from fourfold.columns.containers import AnyColumn, Column, read
from fourfold.columns.indicators import is_sparse
from fourfold.columns.tags import as_lists, holds_lists, lists_in
from fourfold.errors import InputError, option
from fourfold.facts import Fact, fact
from fourfold.inputs.batches import Loaded, Roles, Shaping
from fourfold.inputs.label_pairs import pairs_per_item
from fourfold.kernels.arrays import Array, kind, namespace, on_device, to_host
from fourfold.kernels.counting import all_whole
from fourfold.kernels.summing import extent
from fourfold.rows.batch import CLUSTER, COUNT, TRUTH, Given, Role, moved
from fourfold.rows.scores import sum_to_one
from fourfold.tallies.setup import FIRST_AXIS, Layout, Options
from fourfold.tasks import TASKS

_MANY_PIXELS = 1 << 14  # in one item, from which counting them at once beats checking each


def _is_output(role: Role) -> bool:
    return role.part in ("pred", "score")


def _zero_or_one(column: Column, besides: Sequence[object] = ()) -> bool:
    """Whether there is nothing else in it, but for gaps."""
    if isinstance(column, Coded):
        return set(column.labels) <= {0, 1, None, *besides}
    allowed = [0, 1, *(value for value in besides if isinstance(value, int))]

    def fits(part: Array) -> bool:  # a few comparisons take a tenth of the time of `np.isin`
        known = part != part
        for value in allowed:
            known |= part == value
        return bool(known.all())

    return fits(column[:1]) and fits(column)


def _is_one_hot(truth: Array, axis: int) -> bool:
    parts = truth[: 1 + len(truth) // 64], truth
    return all(extent(part.sum(axis=axis)) == (1, 1) and _zero_or_one(part) for part in parts)


def _has_chances(output: Array, axis: int) -> bool:
    rows = np.moveaxis(output, axis, -1).reshape(-1, output.shape[axis])
    return extent(rows)[0] >= 0 and sum_to_one(rows)


def _to_last(values: Array, axis: int) -> Array:
    turned: Array = namespace(values).moveaxis(values, axis, -1)
    return turned


def _name_the_axis() -> str:
    last, second = option("class_axis", -1), option("class_axis", 1)
    return f"Pass {last} for the last, or {second} for the second."


@dataclass(frozen=True)
class Shaper:
    """What a batch's shapes mean depends on the task, and on how earlier batches were read."""

    roles: Roles
    options: Options
    earlier: Layout | None

    @property
    def _one_class(self) -> bool:
        """Whether the caller has said that each case has one class."""
        return TASKS[self.options.task].has_answers and self.options.task != "undecided"

    def _name(self, role: Role) -> str:
        return self.roles.given[role].name

    def counted(self, arrays: Mapping[Role, AnyColumn], first_item: int) -> Loaded | None:
        """Masks, or many labels on a GPU, as a row for each pair of labels in each item.

        Every later step then sees thousands of rows, not millions. None if that cannot be done.
        """
        pred = next((role for role in arrays if role.part == "pred"), TRUTH)
        truth, answers = arrays.get(TRUTH), arrays.get(pred)
        if truth is None or answers is None or isinstance(truth, Coded):
            return None
        if isinstance(answers, Coded) or truth.ndim == 2 or not truth.shape[0]:
            return None
        shape, flat = tuple(truth.shape), truth.ndim == 1
        others = {r: c for r, c in arrays.items() if r not in (TRUTH, pred)}
        if not (
            math.prod(shape[not flat :]) >= _MANY_PIXELS
            and (not flat or (on_device(truth) and not others))
            and pred != TRUTH
            and tuple(answers.shape) == shape
            and on_device(truth) == on_device(answers)
            and {kind(truth), kind(answers)} <= set("biu")
            and all(tuple(c.shape) == shape[:1] and r != COUNT for r, c in others.items())
            and not any(map(_is_output, others))
            and TASKS[self.options.task].has_answers
            and self.roles.class_axis is None
            and not self.options.mistakes
        ):
            return None
        if (tables := pairs_per_item(truth, answers)) is None:
            return None
        true, answered, rows = np.concatenate(tables, axis=1)
        if PADDING not in self.options.ignore and PADDING in true:
            return None  # its refusal names and counts pixels
        if not flat and _zero_or_one(true) and rows.sum() in true @ rows * np.take(shape, [1, -1]):
            return None  # as many ones as a one-hot truth would have
        columns: dict[Role, Column] = {
            TRUTH: true.astype(bool) if kind(truth) == "b" else true,
            pred: answered.astype(bool) if kind(answers) == "b" else answered,
            COUNT: rows,
        }
        batch = Loaded(columns, len(rows), shaping=Shaping({COUNT: Given("")}))
        if flat:
            return batch
        item = np.repeat(np.arange(shape[0]), [table.shape[1] for table in tables])
        per_item = {r: c if isinstance(c, Coded) else to_host(c) for r, c in others.items()}
        batch = batch._replace(where=lambda row: f"item {item[row]:,}")
        return self._of_items(batch, per_item, item, first_item, masks=True)

    def _of_items(
        self,
        rows: Loaded,
        per_item: Mapping[Role, Column],
        item: Array,
        first_item: int,
        masks: bool = False,
        axis: int = -1,
    ) -> Loaded:
        """With each item's own values on all of its rows, which by default are a cluster."""
        columns = {**rows.columns, **moved(per_item, lambda column: column[item])}
        given = dict(rows.shaping.given)
        if self.roles.finds_clusters and CLUSTER not in self.roles.given:
            columns[CLUSTER], given[CLUSTER] = item + first_item, Given(FIRST_AXIS, guessed=True)
        notes = (*rows.shaping.notes, fact("items", masks=masks, axis=axis))
        items, shaping = int(item[-1]) + 1 if len(item) else 0, Shaping(given, notes, masks)
        return rows._replace(columns=columns, shaping=shaping, items=items, item=item)

    def flattened(self, batch: Loaded, first_item: int) -> Loaded:
        """One row for each case. `first_item` is how many items came before these."""
        lead = TRUTH if TRUTH in batch.columns else next(filter(_is_output, batch.columns))
        batch = self._without_lists(batch, lead, first_item)
        columns = batch.columns
        if batch.items or any(map(is_sparse, columns.values())):
            return batch
        # A batch of sentences may happen to be one token long.
        shapes = [column.shape for column in columns.values()]
        of_items = self._earlier("items") or any(len(s) == 3 and s[1] == 1 < s[2] for s in shapes)
        if len(columns[lead].shape) == 1 and max(map(len, shapes)) <= 2 and not of_items:
            return batch
        batch = self._one_hot_read(batch._replace(columns=self._squeezed(columns)))
        shape = self._case_shape(batch.columns, lead)
        if len(shape) == 1 and not of_items:
            return batch
        rows, per_item, axis = dict[Role, Column](), dict[Role, Column](), -1
        for role, column in batch.columns.items():
            own = {role: column}
            if column.shape == shape:
                rows |= moved(own, np.ravel)
            elif role == lead or _is_output(role):
                axis = self._class_axis(role, tuple(column.shape), shape, lead)
                turned = moved(own, partial(_to_last, axis=axis))
                rows |= moved(turned, lambda values: values.reshape(-1, values.shape[-1]))
            elif len(column.shape) == 1:
                per_item |= own
            else:
                self._refuse_shape(role, column.shape, shape, lead)
        size = math.prod(shape[1:])

        def where(row: int) -> str:
            inside = ", ".join(map(str, np.unravel_index(row % size, shape[1:] or (1,))))
            return f"{batch.where(row // size)}, position {inside}"

        flat = Loaded(rows, shape[0] * size, where, batch.shaping)
        item = np.repeat(np.arange(shape[0], dtype=np.int32), size)
        return self._of_items(flat, per_item, item, first_item, len(shape) > 2, axis)

    def _earlier(self, code: str) -> Fact | None:
        return (
            next((n for n in self.earlier.notes if n.code == code), None) if self.earlier else None
        )

    def _squeezed(self, columns: Mapping[Role, Column]) -> dict[Role, Column]:
        """Without axes of one place, as for one channel, and with a named class axis last."""
        axis, most = self.roles.class_axis, max(len(column.shape) for column in columns.values())
        if axis is not None and not 0 < axis % most == (axis if axis > 0 else axis + most):
            raise InputError(
                f"{option('class_axis', axis)} is no axis after the first of {most}. "
                "Use 1 for channels first, or -1 for channels last."
            )

        def tidy(values: Array) -> Array:
            if axis is not None and values.ndim == most:
                values = _to_last(values, axis)
            return values.reshape(len(values), *[size for size in values.shape[1:] if size != 1])

        return moved(columns, tidy)

    def _one_hot_axis(self, truth: Array) -> int | None:
        """Tokens of two classes can look one-hot too, so a stream keeps its first reading."""
        if self._earlier("items") and not self._earlier("one-hot"):
            return None
        axes = (-1, 1) if truth.ndim > 2 and self.roles.class_axis is None else (-1,)
        return next((a for a in axes if truth.shape[a] > 1 and _is_one_hot(truth, a)), None)

    def _one_hot_read(self, batch: Loaded) -> Loaded:
        """With a truth that marks one class among several as that class."""
        truth = batch.columns.get(TRUTH)
        if not isinstance(truth, np.ndarray) or truth.ndim < 2:
            return batch
        if not TASKS[self.options.task].has_answers:
            return batch
        outputs = {role: column for role, column in batch.columns.items() if _is_output(role)}
        axis = self._one_hot_axis(truth)
        if axis is None or not self._means_one_class(truth, outputs, axis):
            return batch
        headings, width = self.roles.given[TRUTH].headings, truth.shape[axis]
        named = (self.roles.given[role].headings for role in outputs)
        classes = headings or self.options.labels or next(filter(None, named), range(width))
        if len(classes) != width:
            raise InputError(
                f"{self._name(TRUTH)} has {width} columns, and {option('labels')} lists "
                f"{len(classes)} classes. List one for each column."
            )
        columns: dict[Role, Column] = {**batch.columns, TRUTH: Coded(truth.argmax(axis), classes)}
        given = {}
        for role, output in outputs.items():
            if isinstance(output, np.ndarray) and output.shape == truth.shape:
                own = self.roles.given[role]
                if role.part == "pred" and _is_one_hot(output, axis):
                    columns[role] = Coded(output.argmax(axis), own.headings or classes)
                else:
                    columns[role] = np.moveaxis(output, axis, -1)
                    given[role] = own._replace(headings=own.headings or tuple(classes))
        notes = (fact("one-hot", column=self._name(TRUTH)),)
        return batch._replace(columns=columns, shaping=Shaping(given, notes))

    def _means_one_class(self, truth: Array, outputs: Mapping[Role, Column], axis: int) -> bool:
        """A multilabel truth may also happen to have one label on each row."""
        if self.options.task == "binary" and truth.shape[axis] != 2:
            return False
        for role, output in outputs.items():
            if not isinstance(output, np.ndarray) or output.shape != truth.shape:
                return len(output.shape) < truth.ndim
            if self.roles.given[role].logits and not self._one_class:
                raise InputError(
                    f"{self._name(TRUTH)} marks one class on each row, and logits do not show "
                    f"whether a row could have several. Pass {option('task', 'multiclass')} for "
                    f"a softmax, or {option('task', 'multilabel')} for a sigmoid on each."
                )
            if (role.part == "score" or not all_whole(output)) and _has_chances(output, axis):
                return True
            if self._one_class and role.part == "pred" and not _is_one_hot(output, axis):
                if all_whole(output) and (len(truth) == 1 or not _zero_or_one(output)):
                    return False
                if _zero_or_one(output):
                    raise InputError(
                        f"{self._name(TRUTH)} marks one class on each row, but {self._name(role)} "
                        f"marks none or several on some. Pass class numbers, or the model's "
                        f"{option('score')}; if each position is a case, flatten both."
                    )
        return self._one_class

    def _case_shape(self, columns: Mapping[Role, Column], lead: Role) -> tuple[int, ...]:
        """The axes of the truth that count cases. Any other one holds labels or targets."""
        truth, task = columns[lead], self.options.task
        shape, own = truth.shape, self.roles.given[lead]
        scores = [r for r, c in columns.items() if r.part == "score" and c.shape == shape]
        if task == "multilabel" and len(shape) > 3 and self.roles.class_axis is None:
            raise InputError(
                f"{self._name(lead)} has shape {shape}, so its labels could lie along two axes. "
                f"{_name_the_axis()}"
            )
        if len(shape) == 1 or task == "multilabel":
            return shape[:-1] or shape
        if scores and self._one_class and task != "binary":
            raise InputError(
                f"{self._name(lead)} has the shape of {self._name(scores[0])}, {shape}, but does "
                f"not mark one class on each row. Pass its class numbers, or else "
                f"{option('task', 'multilabel')} or {option('task', 'binary')}."
            )
        if len(shape) > 2 or any(len(column.shape) > 2 for column in columns.values()):
            return shape
        if own.headings or task != "undecided":
            return shape[:1] if own.headings else shape
        if _zero_or_one(truth) or not (isinstance(truth, Coded) or all_whole(np.nan_to_num(truth))):
            return shape[:1]
        if scores and not _zero_or_one(truth, (*self.options.ignore, -100)):
            return shape[:1]
        lists = own.listed and not self.options.ignore
        if (
            lists
            and isinstance(truth, np.ndarray)
            and np.diff(np.sort(truth)).all()
            and truth.min() >= 0
        ):
            raise InputError(
                f"Each row of {self._name(lead)} lists {shape[1]} different numbers. Pass "
                f"{option('task', 'multilabel')} if they are tags, or "
                f"{option('task', 'multiclass')} if each position is a case."
            )
        return shape

    def _class_axis(
        self, role: Role, shape: tuple[int, ...], cases: tuple[int, ...], lead: Role
    ) -> int:
        fits = [-1] * (shape[:-1] == cases) + [1] * (shape[:1] + shape[2:] == cases)
        if not fits:
            self._refuse_shape(role, shape, cases, lead)
        settled = self.roles.class_axis is not None or self.options.task == "multilabel"
        if len(fits) == 1 or len(shape) == 2 or settled or self.roles.given[lead].headings:
            return fits[0]
        if before := self._earlier("items"):
            return int(before.numbers["axis"])
        raise InputError(
            f"{self._name(role)} has shape {shape} and {self._name(lead)} has {cases}, so its "
            f"classes could lie along two axes. {_name_the_axis()}"
        )

    def _refuse_shape(
        self, role: Role, shape: tuple[int, ...], cases: tuple[int, ...], lead: Role
    ) -> NoReturn:
        more = "one more axis for the classes" if _is_output(role) else "one value for each item"
        raise InputError(
            f"{self._name(role)} has shape {shape}, and {self._name(lead)} has {cases}. Give it "
            f"that shape, or {more}."
        )

    def _without_lists(self, batch: Loaded, lead: Role, first_item: int) -> Loaded:
        """Lists of one are that answer, and lists that line up are tokens. The rest are tags."""
        labels = {r: c for r, c in batch.columns.items() if r.part in ("truth", "pred")}
        if self.options.task == "multilabel":
            return self._with_numbered_tags(batch)
        if not any(map(holds_lists, labels.values())):
            return batch
        lists = {role: as_lists(column, self._name(role)) for role, column in labels.items()}
        sizes = {r: np.array([len(x) for x in lists_in(c)])[c.codes] for r, c in lists.items()}
        is_set = any(isinstance(x, frozenset) for c in lists.values() for x in c.labels)
        plain = not holds_lists(labels[lead]) and len(labels[lead].shape) == 1
        if not is_set and all(s.max() <= 1 and (plain or s.min()) for s in sizes.values()):
            lone = {
                r: c.renamed(next(iter(x), None) for x in lists_in(c)) for r, c in lists.items()
            }
            return batch._replace(columns={**batch.columns, **lone})
        absent = {r: np.array([x is None for x in c.labels])[c.codes] for r, c in lists.items()}
        size = np.max([*sizes.values(), absent[lead]], axis=0)
        in_step = not is_set and all((absent[r] | (sizes[r] == size)).all() for r in lists)
        repeats = np.array([len(set(own)) < len(own) for own in lists_in(lists[lead])])
        per_token = any(len(column.shape) > 2 for column in batch.columns.values())
        said = per_token or self.options.ignore or self.options.task != "undecided"
        if in_step and (repeats.any() or said):
            return self._tokens(batch, lists, size, first_item)
        # Tags are seldom listed twice, while tokens mostly repeat.
        marks = any(len(c.shape) > 1 and _zero_or_one(c) for c in labels.values())
        no_tags = marks or repeats[lists[lead].codes].mean() > 0.5 or (plain and not is_set)
        if no_tags or self.options.task != "undecided":
            name = self._name(max(sizes, key=lambda role: sizes[role].max()))
            raise InputError(
                f"{name} holds several values on a row, which do not line up with the other "
                f"column's. Make them as long, or name one, as in '{name}[0]', or pass "
                f"{option('task', 'multilabel')} if they are tags."
            )
        return batch._replace(columns={**batch.columns, **lists})

    def _with_numbered_tags(self, batch: Loaded) -> Loaded:
        """Lists of numbers that happen to be all as long have been read as an array."""
        truth, own = batch.columns[TRUTH], self.roles.given[TRUTH]
        if not isinstance(truth, np.ndarray) or not (own.listed or len(own.columns) == 1):
            return batch
        tagged = self.earlier is not None and not self.earlier.classes
        if truth.ndim > 2 or (
            truth.ndim == 2 and not tagged and _zero_or_one(truth, self.options.ignore)
        ):
            return batch
        return batch._replace(columns={**batch.columns, TRUTH: as_lists(truth, own.name)})

    def _unpadded(self, role: Role, values: Array, sizes: Array, batch: Loaded) -> Array:
        """The numbers of each token, from lists that were filled up with NaN."""
        inside = np.arange(values.shape[1]) < sizes[:, None]
        filled = np.isnan(values).reshape(*inside.shape, -1).all(axis=2)
        if (odd := (sizes > values.shape[1]) | ~(inside | filled).all(axis=1)).any():
            row = int(odd.argmax())
            raise InputError(
                f"At {batch.where(row)}, {self._name(role)} is not as long as the {sizes[row]:,} "
                f"labels. Cut it to their length, or pad them and pass {option('ignore')}."
            )
        return np.asarray(values[inside])

    def _tokens(
        self, batch: Loaded, lists: Mapping[Role, Coded], sizes: Array, first_item: int
    ) -> Loaded:
        item = np.repeat(np.arange(batch.rows), sizes)
        rows = {}
        for role, column in lists.items():
            own = zip(
                map(lists_in(column).__getitem__, column.codes.tolist()),
                sizes.tolist(),
                strict=True,
            )
            values = chain.from_iterable(tokens or [None] * size for tokens, size in own)
            rows[role] = read(list(values), self._name(role))
        for role, other in batch.columns.items():
            if role not in rows and isinstance(other, np.ndarray) and other.ndim > 1:
                rows[role] = self._unpadded(role, other, sizes, batch)
        per_item = {role: column for role, column in batch.columns.items() if role not in rows}
        flat = Loaded(rows, len(item), lambda row: batch.where(int(item[row])))
        return self._of_items(flat, per_item, item, first_item)
