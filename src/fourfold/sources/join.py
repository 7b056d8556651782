"""Truth from one table and predictions from another, matched by id."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fourfold.errors import InputError, listed, quoted
from fourfold.sources import cells
from fourfold.sources.batch import Source
from fourfold.sources.frames import memory_frame
from fourfold.sources.memory import MemorySource
from fourfold.sources.names import find_column, folded
from fourfold.sources.reader import read_parts
from fourfold.sources.table import Job, Part, Table, Untyped, batch_rows, chained


class Joined(Table):
    """Joined before any text is typed, so that truth and predictions are typed together."""

    def __init__(self, predictions: Source, truth: Source, on: str, truth_column: str) -> None:
        self._left, self._right = _table(predictions, "the predictions"), _table(truth, "the truth")
        self._ids = _column(self._left, on), _column(self._right, on)
        truth_column = _column(self._right, truth_column)
        if truth_column == self._ids[1]:
            raise InputError(f"{quoted(on)} cannot be both the id and the truth. Name another.")
        self.name = self._left.name
        self.paths = [*self._left.paths, *self._right.paths]

        taken = {folded(name) for name in self._left.types}
        self._theirs = {}
        for name in self._right.types:
            if name != self._ids[1]:
                new = name
                while folded(new) in taken or (new != name and new in self._right.types):
                    new += " (truth)"
                self._theirs[new] = name
                if name == truth_column:
                    self.truth_column = new
        self.types = {
            **self._left.types,
            **{new: self._right.types[name] for new, name in self._theirs.items()},
        }

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        # Not a generator: both tables are read, with their progress bars, on the caller's thread.
        ours = [name for name in names if name not in self._theirs]
        theirs = [self._theirs[name] for name in names if name in self._theirs]
        left = _whole(self._left, [self._ids[0], *ours])
        right = _whole(self._right, [self._ids[1], *theirs])
        order = self._match(left, right)
        step = batch_rows(len(names))

        def read(start: int) -> Part:
            rows = order[start : start + step]
            columns = {
                name: cells.take(right.columns[self._theirs[name]], rows)
                if name in self._theirs
                else left.columns[name][start : start + step]
                for name in names
            }

            def where(row: int) -> str:
                return f"{left.where(start + row)} (truth: {right.where(int(rows[row]))})"

            return Part(columns, where, (start + len(rows)) / len(order))

        return (partial(read, start) for start in range(0, len(order), step))

    def _match(self, left: Part, right: Part) -> NDArray[np.intp]:
        """For each row of the predictions, its row of the truth."""
        sides = [(self._left, left), (self._right, right)]
        ids = [_ids(*side, name) for side, name in zip(sides, self._ids, strict=True)]
        encoded = cells.encode(pa.concat_arrays([cells.cast(i, pa.large_string()) for i in ids]))
        codes = np.split(cells.values(encoded.indices), [len(left)])
        counts = [np.bincount(side, minlength=len(encoded.dictionary)) for side in codes]

        faults = []
        for (table, part), own, count, other, other_count in zip(
            sides, codes, counts, (self._right, self._left), counts[::-1], strict=True
        ):
            for wrong, fault in (
                (count > 1, "repeated"),
                ((count > 0) & (other_count == 0), f"missing from {other.name}"),
            ):
                if total := int(wrong.sum()):
                    shown = cells.take(encoded.dictionary, np.flatnonzero(wrong)[:5]).to_pylist()
                    faults.append(
                        f"{total:,} of the {np.count_nonzero(count):,} ids in {table.name} "
                        f"{'is' if total == 1 else 'are'} {fault}: {listed(shown)}"
                        f"{', ...' * (total > 5)} (first: {part.where(int(wrong[own].argmax()))})."
                    )
        if faults:
            raise InputError(
                f"The truth and the predictions do not match on {quoted(self._ids[0])}. "
                f"{' '.join(faults)} Give each id exactly once on both sides."
            )
        rows = np.empty(len(right), np.intp)
        rows[codes[1]] = np.arange(len(right))
        return rows.take(codes[0])


def _table(source: Any, role: str) -> Table:
    table: Table = memory_frame(source) if isinstance(source, MemorySource) else source.table
    if not table.paths:
        table.name = role
    return table


def _column(table: Table, name: str) -> str:
    found = find_column(table.types, name)
    if found is None:
        raise table.lacks([name])
    return found


def _whole(table: Table, names: Sequence[str]) -> Part:
    def plain(part: Part) -> Part:
        loose = [name for name in part.columns if isinstance(table.types[name], Untyped)]
        text = {name: cells.as_text(part.columns[name]) for name in loose}
        return replace(part, columns={**part.columns, **text})

    names = list(dict.fromkeys(names))
    parts = list(read_parts(table, names, plain))
    if not parts:
        raise InputError(f"There are no rows in {table.name}. It needs one for each case.")
    columns = {name: _takeable([part.columns[name] for part in parts]) for name in names}
    return Part(columns, chained(parts))


def _takeable(pieces: list[Any]) -> Any:
    # Arrow cannot take from Polars' string views, and plain strings end at 2 GB.
    if cells.is_text(pieces[0].type):
        pieces = [cells.cast(piece, pa.large_string()) for piece in pieces]
    return cells.concatenate(pieces)


def _ids(table: Table, part: Part, name: str) -> Any:
    ids = cells.as_ids(part.columns[name])
    if ids.null_count:
        first = int(cells.values(ids.is_null()).argmax())
        raise InputError(
            f"{quoted(name)} is missing in {ids.null_count:,} of the {len(ids):,} rows of "
            f"{table.name} (first: {part.where(first)}). Give every row an id."
        )
    return ids
