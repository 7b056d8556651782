"""From a table's parts to the large, typed batches that the evaluator takes."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fourfold.columns.arrow import from_arrow
from fourfold.columns.coded import Coded, join
from fourfold.errors import InputError, InputTypeError, quoted
from fourfold.sources import cells
from fourfold.sources.batch import Batch, Reread, Wanted
from fourfold.sources.progress import Bar
from fourfold.sources.reading import Decision, Reading, Unsettled
from fourfold.sources.survey import Evidence, Survey
from fourfold.sources.table import Part, Table, Untyped, batch_rows, chained, run_ahead


def read_parts(
    table: Table, names: Sequence[str], finish: Callable[[Part], Part], verb: str = "Reading"
) -> Generator[Part, None, None]:
    """One pass over a table, with a progress bar. `finish` runs on the reading threads."""
    if unknown := [name for name in names if name not in table.types]:
        raise table.lacks(unknown)
    with (
        closing(Bar(f"{verb} {table.name}")) as bar,
        closing(run_ahead(table.jobs(names), finish)) as parts,
    ):
        for part in parts:
            bar.advance(len(part), part.done)
            if len(part):
                yield part


class TableSource:
    """Reads text as the rows so far suggest, which for most files is also right for the rest.

    At the first doubt or change of mind, one pass over the whole input settles every column.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.columns = list(table.types)
        self.paths = table.paths
        self._settled: dict[Wanted, dict[str, Reading]] = {}

    distributed = False

    def fold(self, wanted: Wanted, work: Any, merge: Any) -> Any:
        while True:
            try:
                with closing(self.batches(wanted)) as batches:
                    return work(batches)
            except Reread:
                pass

    def batches(self, wanted: Wanted) -> Generator[Batch]:
        held: list[Part] = []
        rows = 0
        with closing(self._typed(wanted)) as parts:
            for part in parts:
                held.append(part)
                rows += len(part)
                if rows >= batch_rows(len(part.columns)) // 2:
                    batch, held, rows = _gathered(held, wanted), [], 0
                    yield batch
        if held:
            yield _gathered(held, wanted)

    def _typed(self, wanted: Wanted) -> Generator[Part, None, None]:
        evidence: dict[str, Evidence] = {}
        so_far = Decision(evidence, self.table.types, whole=False)
        used: dict[str, Reading] | None = None
        if wanted not in self._settled:
            with closing(self._surveyed(wanted, evidence, "Reading")) as parts:
                for part in parts:
                    try:
                        readings = so_far.readings(wanted)
                    except Unsettled:
                        break
                    if used not in (None, readings):
                        break
                    used = readings
                    yield _read(part, readings)
                else:
                    return
            self._settle(wanted)
            if used is not None:
                raise Reread
        with closing(self._surveyed(wanted, {}, "Reading")) as parts:
            yield from (_read(part, self._settled[wanted]) for part in parts)

    def _settle(self, wanted: Wanted) -> None:
        evidence: dict[str, Evidence] = {}
        for _ in self._surveyed(wanted, evidence, "Checking"):
            pass
        self._settled[wanted] = Decision(evidence, self.table.types, whole=True).readings(wanted)

    def _surveyed(
        self, wanted: Wanted, evidence: dict[str, Evidence], verb: str
    ) -> Generator[Part, None, None]:
        """Parts in which each column of text is a `Survey`, already added to `evidence`."""
        survey = partial(self._survey, wanted)
        with closing(read_parts(self.table, wanted.names, survey, verb)) as parts:
            for part in parts:
                for name, column in part.columns.items():
                    if isinstance(column, Survey):
                        evidence.setdefault(name, Evidence()).add(column, part.where)
                yield part

    def _survey(self, wanted: Wanted, part: Part) -> Part:
        types = self.table.types
        # Labels are typed together, so one column of untyped text takes the others with it.
        loose = any(isinstance(types[name], Untyped) for name in wanted.labels)
        labels, numbers = set(wanted.labels), set(wanted.numbers)
        columns = {}
        for name, column in part.columns.items():
            untyped = isinstance(types[name], Untyped)
            if pa.types.is_nested(column.type):
                if untyped:
                    raise InputError(f"The type of {quoted(name)} differs between the files.")
            elif name in wanted.ids:
                column = cells.as_ids(column) if untyped else column
            elif untyped or (loose and name in labels):
                column = Survey(column, labels=name not in numbers)
            elif name in numbers:
                text = cells.is_text(column.type)
                column = Survey(column, labels=False) if text else _floats(column, name)
            columns[name] = column
        return replace(part, columns=columns)


def _floats(column: Any, name: str) -> Any:
    try:
        return cells.cast(column, pa.float64())
    except pa.ArrowException:
        raise InputTypeError(
            f"{quoted(name)} holds values of type {column.type}, where numbers belong."
        ) from None


def _read(part: Part, readings: dict[str, Reading]) -> Part:
    typed = {name: reading.apply(part.columns[name]) for name, reading in readings.items()}
    return replace(part, columns={**part.columns, **typed})


def _gathered(parts: Sequence[Part], wanted: Wanted) -> Batch:
    columns: dict[str, Any] = {}
    for name, first in parts[0].columns.items():
        pieces = [part.columns[name] for part in parts]
        if isinstance(first, Coded):
            columns[name] = join(pieces)
        elif isinstance(first, np.ndarray):
            columns[name] = np.concatenate(pieces)
        else:
            column = cells.concatenate(pieces)
            as_is = name in wanted.ids or pa.types.is_nested(column.type)
            columns[name] = column if as_is else from_arrow(column, name)
    return Batch(columns, chained(parts))
