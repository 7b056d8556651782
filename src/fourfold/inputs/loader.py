"""The selected columns of each batch, read as arrays and label codes with one row per case."""

from __future__ import annotations

import math
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np

from fourfold.columns.classes import coded, normalized, numbered_like, same_class, tidied
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import AnyColumn, Column, read, stack
from fourfold.columns.id_keys import id_keys
from fourfold.columns.indicators import is_sparse
from fourfold.columns.periods import to_hours
from fourfold.columns.row_checks import check_index_alignment, common_length
from fourfold.columns.tags import holds_lists, read_labels, read_scores, split_tags
from fourfold.columns.times import read_times
from fourfold.errors import InputError, option
from fourfold.inputs.batches import Context, Loaded, Roles
from fourfold.inputs.history import series_runs
from fourfold.inputs.ids import FILE
from fourfold.inputs.items import count_label_pairs
from fourfold.inputs.sentences import in_sentences
from fourfold.inputs.shapes import flattened
from fourfold.kernels.arrays import Array, on_device, to_host
from fourfold.rows.batch import COUNT, GROUP, SERIES, TRUTH, Given, Origin, Part, Role, by_name
from fourfold.sources.memory import MemorySource
from fourfold.sources.pairing import Paired
from fourfold.sources.source import Batch, Source, Wanted
from fourfold.tallies.setup import Layout, Options
from fourfold.tallies.slice_key import Cut
from fourfold.tasks import TASKS

R = TypeVar("R")

_PLACE = re.compile(r"(.*?), ((?:line|row|record) \d+(?:,\d{3})*)")
_MANY_LOGITS = 1 << 18  # fewer are cheaper to copy, and to tally with other batches
_READ_AS: dict[Part, int] = {
    "truth": 0,
    "pred": 0,
    "human": 0,
    "by": 2,
    "split": 2,
    "time": 2,
    "cluster": 3,
    "id": 3,
    "group": 3,
    "series": 3,
}
"""Where in `Wanted` the columns of each part go. The rest are numbers."""


def _column(value: Any, role: Role, given: Given, name: str, truth: AnyColumn | None) -> AnyColumn:
    if isinstance(given.cut, Cut) and given.cut.period:
        value = to_hours(value)
    if role.part == "id":
        return id_keys(value, name)
    if role == SERIES:
        keys, codes, offsets = series_runs(value, name)
        return np.asarray(keys[codes].repeat(np.diff(offsets)))
    if role.part == "time":  # text in an array is read as it is in a table
        wanted = Wanted(keys=(name,), local_clocks=False)
        texts = {} if given.columns else MemorySource({name: value}).typed(wanted)
        column: AnyColumn = read_times(texts.get(name, value), name)
    elif role.part == "score":
        column = read_scores(value, name, ragged=isinstance(truth, Coded) and holds_lists(truth))
    else:
        column = (read_labels if _READ_AS.get(role.part) == 0 else read)(value, name)
    return column[:, 0] if tuple(column.shape[1:]) == (1,) else column


def _on_host(column: AnyColumn) -> Column:
    is_array = not (isinstance(column, Coded) or is_sparse(column))
    return to_host(cast(Array, column)) if is_array else cast(Column, column)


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


def _id_at(ids: Any, item: Array | None, row: int) -> Label:
    at = row if item is None else int(item[row])
    one = read_labels(getattr(ids, "iloc", ids)[at : at + 1], "")
    value = _on_host(one).tolist()[0] if len(one.shape) == 1 else None
    return value if isinstance(value, str | int | float | None) else str(value)


def _lines_at(batch: Batch, item: Array | None, runs: int, row: int) -> Sequence[str]:
    """A row's line in each run. Reports are shared, so of a file's path only the name is kept."""
    places = _PLACE.findall(batch.where(row if item is None else int(item[row])))
    lines = [f"{at} of {os.path.basename(path)}" if batch.files else at for path, at in places]
    # The line of a run's truth follows its own, if the truth has a file.
    return lines[:: len(lines) // runs] if lines and len(lines) % runs == 0 else ()


@dataclass(frozen=True)
class Loader:
    """Makes passes over the rows of a source, or over the caller's arrays if there is none."""

    source: Source | None
    options: Options
    earlier: Layout | None = None
    first_item: int | None = None
    """In a stream, how many items came before these."""

    def __call__(
        self, roles: Roles, work: Callable[[Iterable[Loaded]], R], merge: Callable[[Sequence[R]], R]
    ) -> R:
        """One pass: `work` on each partition's batches, and `merge` on the results."""
        source = self.source
        runs = bool(source and source.paths) * (
            len(source.runs) if isinstance(source, Paired) else 1
        )
        distributed = bool(source and source.distributed)
        if distributed and not all(
            given.columns or given.derived for given in roles.given.values()
        ):
            raise InputError("With a Dask or Spark frame, every column must be one of its own.")
        job = _Pass(roles, self.options, self.earlier, self.first_item, runs, not distributed)
        if source is None or not (wanted := job.wanted()).names:
            return job.run(work, [Batch({}, "row {:,}".format)])
        if (group := roles.given.get(GROUP)) and (group.columns or group.derived):
            source = source.grouped(group.columns)
        return source.fold(wanted, partial(job.run, work), merge)


class _Pass(NamedTuple):
    """It travels to the workers of Dask and Spark."""

    roles: Roles
    options: Options
    earlier: Layout | None
    first_item: int | None
    runs_in_files: int
    """How many runs lie side by side, each on lines of its own. 0 if there are no files."""
    in_order: bool

    def run(self, work: Callable[[Iterable[Loaded]], R], batches: Iterable[Batch]) -> R:
        return work(self._load(batches))

    def wanted(self) -> Wanted:
        """A column with several parts is read for the most demanding."""
        options, case_id = self.options, self.roles.case_id
        places = {case_id: 3} if options.mistakes and case_id else {}
        for role, given in self.roles.given.items():
            places |= {n: min(_READ_AS.get(role.part, 1), places.get(n, 3)) for n in given.columns}
        labels, numbers, keys, ids = (
            tuple(sorted(n for n in places if places[n] == k)) for k in range(4)
        )
        classes = tuple(map(str, (*(options.labels or ()), *options.ignore)))
        sliced = any(
            role.part == "by" and given.columns for role, given in self.roles.given.items()
        )
        return Wanted(labels, numbers, keys, ids, options.labels_are, classes, sliced)

    def _load(self, batches: Iterable[Batch]) -> Iterator[Loaded]:
        item = self.first_item or 0
        for batch, columns, rows in self._dealt(batches):
            context = Context(self.roles, self.options, self.earlier, item)
            if (loaded := count_label_pairs(columns, context)) is None:
                self._check_sorting(columns)
                cleaned = {role: self._cleaned(role, columns) for role in columns}
                if batch.files and any(role.part == "id" for role in columns):
                    files = [zlib.crc32(name.encode(errors="replace")) for name, _ in batch.files]
                    cleaned[FILE] = np.repeat(np.array(files), [rows for _, rows in batch.files])
                loaded = flattened(Loaded(cleaned, rows, batch.where), context)
            item += loaded.items
            if batch.ignored or batch.dropped:
                loaded = loaded._replace(ignored=batch.ignored, dropped=batch.dropped)
            loaded = self._with_origin(batch, loaded)
            if TASKS[self.options.task].has_sentences:
                files = [size for _, size in batch.files] or [rows] * bool(self.runs_in_files)
                loaded = in_sentences(loaded, files, context)
            loaded = self._without_ignored(loaded)
            yield self.roles.backtest(loaded) if self.roles.backtest else loaded

    def _stays(self, role: Role, columns: Mapping[Role, AnyColumn]) -> bool:
        """Whether these are logits that can be tallied on their GPU, which sends a value per row.

        An earlier batch must have shown, on the host, that they are for one of many classes.
        """
        logits, earlier, options = columns[role], self.earlier, self.options
        if not (earlier and self.roles.given[role].logits) or isinstance(logits, Coded):
            return False
        axes = [sum(size > 1 for size in c.shape[1:]) for c in (columns[TRUTH], logits)]
        return (
            on_device(logits)
            and math.prod(logits.shape) >= _MANY_LOGITS
            and len(earlier.classes) > 2
            and TASKS[options.task].is_single_label
            and axes[0] < axes[1]
            and not isinstance(columns[TRUTH], Coded)
            and all(other.part != "by" for other in columns)
            and not options.mistakes
        )

    def _with_origin(self, batch: Batch, loaded: Loaded) -> Loaded:
        if not self.options.mistakes:
            return loaded
        origin = Origin(loaded.rows, np.arange(loaded.rows), ordered=self.in_order)
        if self.roles.case_id:
            ids = batch.columns[self.roles.case_id]
            ids = ids if self.first_item is None else deepcopy(ids)  # a stream may reuse its arrays
            origin = origin._replace(id=partial(_id_at, ids, loaded.item))
        if runs := self.runs_in_files:
            origin = origin._replace(lines=partial(_lines_at, batch, loaded.item, runs))
        return loaded._replace(origin=origin)

    def _check_sorting(self, columns: Mapping[Role, AnyColumn]) -> None:
        """Unnamed columns follow the sorted classes, which normalizing can sort another way."""
        truth, options, given = columns.get(TRUTH), self.options, self.roles.given
        if not (options.normalize and options.labels is None and isinstance(truth, Coded)):
            return
        if TASKS[options.task].has_sentences:  # whose scores always need names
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

    def _cleaned(self, role: Role, columns: Mapping[Role, AnyColumn]) -> Column:
        column = (
            cast(Column, columns[role]) if self._stays(role, columns) else _on_host(columns[role])
        )
        if _READ_AS.get(role.part) != 0:
            return column
        if self.options.split and len(column.shape) == 1:
            column = split_tags(column, self.options.split)
        if role != TRUTH and TRUTH in columns:
            column = numbered_like(column, cast(Column, columns[TRUTH]))
        if TASKS[self.options.task].has_sentences and holds_lists(column):
            return column  # its tokens are tidied far sooner once they are one column
        return tidied(column, self.options.normalize)

    def _without_ignored(self, batch: Loaded) -> Loaded:
        """Without the rows whose truth is one to ignore; in a matrix, if all of it is."""
        truth, ignore = batch.columns.get(TRUTH), self.options.ignore
        if not ignore or truth is None or is_sparse(truth):
            return batch
        if isinstance(truth, Coded):
            labels = ("nan" if x is None else x for x in truth.labels)
            marks = np.array([any(same_class(x, y) for y in ignore) for x in labels])[truth.codes]
        else:
            marks = self.options.ignored_in(truth)
        marks = marks if marks.ndim == 1 else np.asarray(marks.all(axis=1))
        if not marks.any():
            return batch
        counts = batch.columns.get(COUNT)
        rows = np.nansum(counts[marks]) if isinstance(counts, np.ndarray) else marks.sum()
        return batch.only(np.flatnonzero(~marks))._replace(ignored=int(rows))

    def _dealt(
        self, batches: Iterable[Batch]
    ) -> Iterator[tuple[Batch, dict[Role, AnyColumn], int]]:
        """The caller's own arrays are dealt out alongside the data's batches."""
        givens = {role: given for role, given in self.roles.given.items() if not given.derived}
        arrays, start = dict[Role, AnyColumn](), 0
        for role, given in givens.items():
            if not given.columns:
                arrays[role] = _column(given.value, role, given, given.name, arrays.get(TRUTH))
        for batch in batches:
            if not start:
                values = {
                    r: batch.columns[g.columns[0]] if g.columns else g.value
                    for r, g in givens.items()
                }
                check_index_alignment(by_name(givens, values))
            columns: dict[Role, AnyColumn] = {}
            for role, given in givens.items():
                truth = columns.get(TRUTH, arrays.get(TRUTH))
                if parts := [
                    _column(batch.columns[n], role, given, n, truth) for n in given.columns
                ]:
                    columns[role] = _stacked(parts, given.name) if parts[1:] else parts[0]
            whole, rows = (
                not columns,
                common_length(by_name(givens, columns or arrays), allow_empty=True),
            )
            for role, array in arrays.items():
                if array.shape[0] < start + rows:
                    _refuse_length(givens[role].name, array.shape[0])
                columns[role] = array if whole else array[start : start + rows]
            start += rows
            if rows:
                yield batch, columns, rows
        for role, array in arrays.items():
            if array.shape[0] != start:
                _refuse_length(givens[role].name, array.shape[0])
