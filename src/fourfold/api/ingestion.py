"""From the caller's data to an accumulator: opening it, and reading it under the right plan."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np

from fourfold.api.accumulator import Accumulator, merged
from fourfold.api.roles import USUAL, names_in, refuse_no_model, select, wanted
from fourfold.columns.containers import Column, library, read, shape_of, stack
from fourfold.columns.indicators import is_sparse, read_sparse
from fourfold.columns.row_checks import check_order, same_rows
from fourfold.errors import InputError, listed, option, quoted
from fourfold.sources import Batch, Source, find_column, join_truth, open_source
from fourfold.sources.guesses import Guess, settle
from fourfold.tallies.state import Layout, Options, State
from fourfold.tasks import TASKS
from fourfold.tasks.batch import Loaded, Role, Roles, by_name
from fourfold.tasks.detect import Clues, Plan, decide, moved, with_class_columns

R = TypeVar("R")

_USUAL = tuple(name for names in USUAL.values() for name in names)
_TIMES = re.compile("datetime64|timedelta64|period|interval")
_NO_DATA = Batch({}, "row {:,}".format)  # the one batch of a call whose columns are all arrays


def _column(value: Any, role: Role, name: str) -> Column:
    if is_sparse(value) and role.part in ("truth", "pred"):
        return read_sparse(value, name)
    if role.part in ("by", "cluster") and _TIMES.match(str(getattr(value, "dtype", ""))):
        # Dates and ranges only have to be told apart here, and shown.
        text = value.astype(str)
        value = (
            text.where(value.notna()) if library(value) else np.where(np.isnat(value), None, text)
        )
    column = read(value, name)
    return column[:, 0] if shape_of(column)[1:] == (1,) else column


def _refuse_length(name: str, rows: int) -> NoReturn:
    raise InputError(
        f"{name} has {rows:,} rows, and the data has another number. Give one for every row."
    )


def _load(roles: Roles, batches: Iterable[Batch]) -> Iterator[Loaded]:
    """The caller's own arrays are dealt out alongside the data's batches."""
    given = roles.given
    arrays = {role: _column(g.value, role, g.name) for role, g in given.items() if not g.columns}
    start = 0
    for batch in batches:
        if not start:
            values = {
                r: batch.columns[g.columns[0]] if g.columns else g.value for r, g in given.items()
            }
            check_order(by_name(given, values))
        columns = {}
        for role, own in given.items():
            if own.columns:
                parts = [_column(batch.columns[name], role, name) for name in own.columns]
                columns[role] = parts[0] if len(parts) == 1 else stack(parts)
        whole = not columns
        rows = same_rows(by_name(given, columns or arrays), allow_empty=True)
        for role, array in arrays.items():
            if shape_of(array)[0] < start + rows:
                _refuse_length(given[role].name, shape_of(array)[0])
            columns[role] = array if whole else array[start : start + rows]
        start += rows
        if rows:
            yield Loaded(columns, rows, batch.where)
    for role, array in arrays.items():
        if shape_of(array)[0] != start:
            _refuse_length(given[role].name, shape_of(array)[0])


@dataclass(frozen=True)
class _Ingestion(Guess[Loaded, Clues, Plan, Accumulator]):
    roles: Roles
    options: Options
    earlier: Layout | None
    streaming: bool

    def blank(self) -> Clues:
        return Clues()

    def look(self, seen: Clues, batch: Loaded) -> Clues:
        return seen.with_batch(self.roles, batch, self.options)

    def decide(self, seen: Clues) -> Plan:
        return decide(seen, self.roles, self.options, self.earlier)

    def needs_more(self, plan: Plan) -> bool:
        return bool(plan.class_columns)

    def work(self, plan: Plan, batches: Iterable[Loaded]) -> Accumulator:
        roles, moves = plan.applied(self.roles), plan.moves(self.roles)
        options = replace(self.options, task=plan.task)
        accumulator = Accumulator(State(options), self.earlier)
        for number, batch in enumerate(batches):
            if not number:
                _check_options(roles, options)
            batch = batch._replace(columns=moved(batch.columns, moves))
            accumulator.add(roles, batch, self.streaming)
        return accumulator

    def merge(self, results: Sequence[Accumulator]) -> Accumulator:
        return merged(results, "The partitions")


def _check_options(roles: Roles, options: Options) -> None:
    if not roles.models:
        refuse_no_model(roles)
    scores = next((role for role in roles.given if role.part == "score"), None)
    TASKS[options.task].check_options(options, score=scores, cost=roles.cost)


def _loading(work: Callable[[Iterable[Loaded]], R], roles: Roles, batches: Iterable[Batch]) -> R:
    return work(_load(roles, batches))


def ingest(
    source: Source | None,
    roles: Roles,
    options: Options,
    earlier: Layout | None = None,
    streaming: bool = False,
) -> Accumulator:
    """Every row of a source. `earlier` is the layout of a stream's batches so far."""

    def one_pass(
        plan: Plan | None, work: Callable[[Iterable[Loaded]], R], merge: Callable[[Sequence[R]], R]
    ) -> R:
        own = with_class_columns(roles, plan.class_columns if plan else ())
        columns = wanted(own)
        if source is None or not columns.names:
            return work(_load(own, [_NO_DATA]))
        return source.fold(columns, partial(_loading, work, own), merge)

    streaming &= not (source and source.distributed)  # workers send tallies, never rows
    return settle(_Ingestion(roles, options, earlier, streaming), one_pass)


def _only_column(columns: Sequence[str], on: str, usual: Sequence[str]) -> str | None:
    others = [name for name in columns if name != find_column(columns, on)]
    named = [name for name in others if name.casefold() in usual]
    return next((found[0] for found in (named, others) if len(found) == 1), None)


def _joined(source: Source, table: Source, on: str, columns: dict[str, Any]) -> Source:
    """The predictions with their truth. A file of an id and one column needs no more names."""
    name = columns["truth"] or _only_column(table.columns, on, USUAL["truth"])
    found = find_column(table.columns, name) if isinstance(name, str) else None
    if found is None:
        problem = (
            f"has no column {quoted(name)}" if name else "has no one column that must be the truth"
        )
        raise InputError(
            f"{option('truth_file')} {problem}. Its columns are {listed(table.columns, 30)}: "
            f"name one with {option('truth')}."
        )
    if columns["pred"] is None and columns["score"] is None and len(source.columns) == 2:
        columns["pred"] = _only_column(source.columns, on, ())
    source, columns["truth"] = join_truth(source, table, on=on, truth_column=found)
    return source


def open_data(
    data: Any,
    columns: dict[str, Any],
    truth_file: Any = None,
    on: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> tuple[Source | None, Roles]:
    """The source, if there is data, and the columns to take from it."""
    if (truth_file is None) != (on is None):
        raise InputError(f"{option('truth_file')} and {option('on')} go together. Pass both.")
    source = None
    if data is not None:
        named = names_in(*columns.values(), on)
        opener = partial(open_source, named=named, usual=_USUAL, encoding=encoding)
        source = opener(data, sheet=sheet)
        if on is not None:
            columns = dict(columns)
            source = _joined(source, opener(truth_file), on, columns)
    elif any(value is not None for value in (on, sheet, encoding)):
        names = ", ".join(map(option, ("truth_file", "sheet", "encoding")))
        raise InputError(f"{names} apply to {option('data')}. Leave them out.")
    roles = select(source.columns if source else None, **columns)
    if source and source.distributed and not all(given.columns for given in roles.given.values()):
        raise InputError(
            "With a Dask or Spark frame, every column must be the name of one of its own."
        )
    return source, roles
