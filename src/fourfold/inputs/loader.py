"""The selected columns of each batch, read as arrays and label codes with one row per case."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, cast

import numpy as np

from fourfold.columns.classes import coded, normalized, same_class, tidied
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import AnyColumn, Column, read, read_anywhere, stack
from fourfold.columns.indicators import is_sparse, read_sparse
from fourfold.columns.periods import to_hours
from fourfold.columns.row_checks import check_order, same_rows
from fourfold.columns.tags import holds_lists, padded, read_lists, rows_of_lists, split_tags
from fourfold.errors import InputError, option
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.repeats import file_keys, id_keys
from fourfold.inputs.shapes import Shaper
from fourfold.kernels.arrays import Array, on_device, to_host
from fourfold.rows.batch import COUNT, ROW, TRUTH, Origin, Role, by_name
from fourfold.sources.source import Batch
from fourfold.tallies.setup import Layout, Options
from fourfold.tallies.slice_key import Cut
from fourfold.tasks import TASKS

NO_DATA = Batch({}, "row {:,}".format)
"""The one batch of a call whose columns are all arrays."""
_PLACE = re.compile(r"(.*?), ((?:line|row|record) \d+(?:,\d{3})*)")
_MANY_LOGITS = 1 << 18  # fewer are cheaper to copy, and to tally with other batches
_LABELS = ("truth", "pred", "rival")


def _labels(value: Any, name: str) -> AnyColumn:
    """Lists of numbers that are all as long are a matrix; other lists stay whole."""
    if is_sparse(value):
        return cast(Column, read_sparse(value, name))
    with suppress(InputError):
        column = read_anywhere(value, name)
        texts = isinstance(column, Coded) and len(column.shape) > 1
        texts = texts and any(isinstance(label, str) for label in cast(Coded, column).labels)
        if not texts and 0 not in column.shape[1:]:
            return column
    rows = rows_of_lists(value)
    return read(value, name) if rows is None else read_lists(rows, name)


def _scores(value: Any, name: str, ragged: bool) -> AnyColumn:
    """A row may lack its list, and beside lists of tokens each is as long as its own."""
    try:
        return read_anywhere(value, name)
    except InputError:
        rows = rows_of_lists(value)
        if rows is not None and (filled := padded(rows, name, ragged)) is not None:
            return filled
        if isinstance(value, tuple) and all(getattr(part, "ndim", 0) > 1 for part in value):
            raise InputError(
                f"{name} is a tuple of {len(value)} arrays, as from a model with several outputs. "
                f"Pass the one that scores the classes, which is usually {name}[0]."
            ) from None
        raise


def _column(
    value: Any, role: Role, name: str, cut: Cut | int | None, truth: AnyColumn | None
) -> AnyColumn:
    if isinstance(cut, Cut) and cut.period:
        value = to_hours(value)
    if role.part == "id":
        return id_keys(value, name)
    if role.part == "score":
        column = _scores(value, name, isinstance(truth, Coded) and holds_lists(truth))
    else:
        column = _labels(value, name) if role.part in _LABELS else read(value, name)
    return column[:, 0] if tuple(column.shape[1:]) == (1,) else column


def _on_host(column: AnyColumn) -> Column:
    return (
        cast(Column, column) if isinstance(column, Coded) or is_sparse(column) else to_host(column)
    )


def _stacked(parts: Sequence[AnyColumn], name: str) -> Column:
    if any(len(part.shape) > 1 or part.shape != parts[0].shape for part in parts):
        raise InputError(
            f"The columns of {name} differ in shape. Give each one value on every row."
        )
    return stack(list(map(_on_host, parts)))


def _refuse_length(name: str, rows: int) -> NoReturn:
    raise InputError(
        f"{name} has {rows:,} rows, and the data has another number. Give one for every row."
    )


def _marked(truth: Column, options: Options) -> Array:
    """Per row, whether its truth is one to ignore; in a matrix, whether all of it is."""
    if isinstance(truth, Coded):
        hit = [any(same_class(x, own) for own in options.ignore) for x in truth.labels]
        marks = np.array(hit)[truth.codes]
    else:
        marks = np.zeros(truth.shape, bool)
        for own in options.ignore:
            if isinstance(own, (int, float)):
                marks |= truth == own
    return marks if marks.ndim == 1 else np.asarray(marks.all(axis=1))


@dataclass(frozen=True)
class Loader:
    roles: Roles
    options: Options
    earlier: Layout | None = None
    first_item: int = 0
    from_files: bool = False
    in_order: bool = True

    def __call__(self, batches: Iterable[Batch]) -> Iterator[Loaded]:
        shaper, item = Shaper(self.roles, self.options, self.earlier), self.first_item
        for batch, columns, rows in self._dealt(batches):
            loaded = shaper.counted(columns, item)
            if loaded is None:
                self._check_sorting(columns)
                cleaned = {
                    r: cast(Column, c) if self._stays(r, columns) else self._cleaned(r, _on_host(c))
                    for r, c in columns.items()
                }
                files = file_keys(batch.files) if batch.files else None
                loaded = shaper.flattened(Loaded(cleaned, rows, batch.where, files=files), item)
            item += loaded.items
            if self.options.mistakes:
                origin = self._origin(batch, loaded)
                loaded = loaded._replace(
                    columns={**loaded.columns, ROW: origin.positions}, origin=origin
                )
            yield self._without_ignored(loaded)

    def _stays(self, role: Role, columns: Mapping[Role, AnyColumn]) -> bool:
        """Whether these are logits that can be tallied on their GPU, which sends a value per row.

        An earlier batch must have shown, on the host, that they are for one of many classes.
        """
        logits, earlier, options = columns[role], self.earlier, self.options
        if not (earlier and self.roles.given[role].logits):
            return False
        if isinstance(logits, Coded) or not on_device(logits):
            return False
        axes = [sum(size > 1 for size in own.shape[1:]) for own in (columns[TRUTH], logits)]
        return (
            math.prod(logits.shape) >= _MANY_LOGITS
            and len(earlier.classes) > 2
            and TASKS[options.task].has_answers
            and axes[0] < axes[1]
            and not isinstance(columns[TRUTH], Coded)
            and all(other.part != "by" for other in columns)
            and not options.mistakes
        )

    def _origin(self, batch: Batch, loaded: Loaded) -> Origin:
        def record(row: int) -> int:
            return row if loaded.item is None else int(loaded.item[row])

        def case(row: int) -> Label:
            ids: Any = batch.columns[str(self.roles.case_id)]
            one = _labels(getattr(ids, "iloc", ids)[record(row) : record(row) + 1], "")
            value = _on_host(one).tolist()[0] if len(one.shape) == 1 else None
            return value if isinstance(value, (str, int, float, type(None))) else str(value)

        def line(row: int) -> str:
            """Reports are shared, so of a file's path only the name is kept."""
            found = _PLACE.search(batch.where(record(row)))
            path, place = found.groups() if found else ("", "")
            return f"{place} of {os.path.basename(path)}" if batch.files and found else place

        origin = Origin(loaded.rows, np.arange(loaded.rows), ordered=self.in_order)
        if self.roles.case_id:
            origin = origin._replace(id=case)
        return origin._replace(line=line) if self.from_files else origin

    def _check_sorting(self, columns: Mapping[Role, AnyColumn]) -> None:
        """Unnamed columns follow the sorted classes, which normalizing can sort another way."""
        truth, options, given = columns.get(TRUTH), self.options, self.roles.given
        if not (options.normalize and options.labels is None and isinstance(truth, Coded)):
            return
        words = sorted(label for label in coded(tidied(truth)).labels if isinstance(label, str))
        classes = list(dict.fromkeys(normalized(word, options.normalize) for word in words))
        for role, column in columns.items():
            bare = role.part == "score" and len(column.shape) > 1 and not given[role].headings
            if bare and classes != sorted(classes):
                raise InputError(
                    f"With {option('normalize')} the classes sort another way, so pass "
                    f"{option('labels')} with the class of each column of {given[role].name}."
                )

    def _cleaned(self, role: Role, column: Column) -> Column:
        if role.part not in _LABELS:
            return column
        if self.options.split and len(column.shape) == 1:
            column = split_tags(column, self.options.split)
        return tidied(column, self.options.normalize)

    def _without_ignored(self, batch: Loaded) -> Loaded:
        truth = batch.columns.get(TRUTH)
        if not self.options.ignore or truth is None or is_sparse(truth):
            return batch
        marks = _marked(truth, self.options)
        if not marks.any():
            return batch
        counts = batch.columns.get(COUNT)
        rows = np.nansum(counts[marks]) if isinstance(counts, np.ndarray) else marks.sum()
        return batch.only(np.flatnonzero(~marks))._replace(ignored=int(rows))

    def _dealt(
        self, batches: Iterable[Batch]
    ) -> Iterator[tuple[Batch, Mapping[Role, AnyColumn], int]]:
        """The caller's own arrays are dealt out alongside the data's batches."""
        given = self.roles.given
        arrays: dict[Role, AnyColumn] = {}
        for role, own in given.items():
            if not own.columns:
                arrays[role] = _column(own.value, role, own.name, own.cut, arrays.get(TRUTH))
        start = 0
        for batch in batches:
            if not start:
                firsts = {r: batch.columns[g.columns[0]] for r, g in given.items() if g.columns}
                check_order(by_name(given, {r: firsts.get(r, g.value) for r, g in given.items()}))
            columns: dict[Role, AnyColumn] = {}
            for role, own in given.items():
                truth = columns.get(TRUTH, arrays.get(TRUTH))
                parts = [_column(batch.columns[n], role, n, own.cut, truth) for n in own.columns]
                if parts:
                    columns[role] = _stacked(parts, own.name) if parts[1:] else parts[0]
            whole = not columns
            rows = same_rows(by_name(given, columns or arrays), allow_empty=True)
            for role, array in arrays.items():
                if array.shape[0] < start + rows:
                    _refuse_length(given[role].name, array.shape[0])
                columns[role] = array if whole else array[start : start + rows]
            start += rows
            if rows:
                yield batch, columns, rows
        for role, array in arrays.items():
            if array.shape[0] != start:
                _refuse_length(given[role].name, array.shape[0])
