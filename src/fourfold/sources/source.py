"""What every source promises: named columns, read as batches of rows."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Generic, Literal, Protocol, Self, TypeAlias, TypeVar

from fourfold.columns.containers import Values
from fourfold.errors import InputError

R = TypeVar("R")
T = TypeVar("T")
C_co = TypeVar("C_co", covariant=True)

Where: TypeAlias = Callable[[int], str]
"""Names a row as its owner would find it: `preds.csv, line 412`."""
Words: TypeAlias = Callable[[int, int], Iterable[Sequence[object]]]
"""From one row up to another, the cells of each column that may hold text, wanted or not."""

WORDED_COLUMNS = 20
"""`Words` gives no more than the first so many."""
SAMPLE_ROWS = 4096
MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
DATE_START = (
    r"(?i)\s*(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|(\w+,? )?(\d\d?\w*\W*)?({'|'.join(MONTHS)})\W*(\d\d?\w*\W+)?\d{{4}}\b)"
)
"""How text starts that is worth reading as a date."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by the part they play. No name appears twice."""

    labels: tuple[str, ...] = ()
    """Truth and predictions: classes or quantities, typed together."""
    numbers: tuple[str, ...] = ()
    """Scores, weights, counts and costs."""
    keys: tuple[str, ...] = ()
    """Slices, each typed on its own."""
    ids: tuple[str, ...] = ()
    """Clusters: any number of distinct values, which only need to compare equal."""
    labels_are: Literal["classes", "amounts"] | None = None
    """What the caller has said of the labels. A class is never parsed as an amount."""
    listed: tuple[str, ...] = ()
    """Classes that the caller has listed, which are not missing values even if spelled `N/A`."""
    local_clocks: bool = True
    """Whether times in text keep their own zones, as slices need. UTC is far quicker."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.labels, *self.numbers, *self.keys, *self.ids)


@dataclass(frozen=True)
class Batch:
    """Some rows of the wanted columns.

    A missing value is NaN, a `None` label or a null, and is left for the caller to refuse or drop.
    """

    columns: Mapping[str, Values]
    where: Where
    files: Sequence[tuple[str, int]] = ()
    """If there are several files: which ones these rows are from, and how many from each."""
    ignored: int = 0
    dropped: int = 0
    """What the source itself has left out: rows with no truth to judge by, and those with gaps."""


Work: TypeAlias = Callable[[Iterable[Batch]], R]
Merge: TypeAlias = Callable[[Sequence[R]], R]


class Source(Protocol):
    """A table that can be read, more than once if need be."""

    @property
    def columns(self) -> Sequence[str]:
        """The column names, trimmed, and the keys of nested records as in `doc.answer`."""

    @property
    def paths(self) -> Sequence[Path]:
        """The files behind the table, as the user named them."""

    @property
    def distributed(self) -> bool:
        """Whether the rows lie on the workers of Dask or Spark."""

    def fold(self, wanted: Wanted, work: Work[R], merge: Merge[R]) -> R:
        """Run `work` on each partition's batches, and `merge` until one result is left.

        `work` runs again, from the first row, if later rows change how earlier ones are read.
        """

    def sample(self, names: Sequence[str]) -> Mapping[str, Values]:
        """The first rows of those among these columns that could be slices, typed as keys."""

    def grouped(self, keys: Sequence[str]) -> Self:
        """The same table, read so that all rows that share their `keys` lie in one batch.

        They need not be adjacent there. A local table becomes one batch, in its own order.
        """


@dataclass(frozen=True)
class Part(Generic[C_co]):
    """Some consecutive rows of one file or frame, on their way to a batch."""

    columns: Mapping[str, C_co]
    rows: int
    where: Where
    words: Words | None = None
    done: float | None = None
    """The share of the input that ends with this part, if known."""
    file: str = ""
    """Its name, if it is one of several."""

    def holding(self, columns: Mapping[str, T]) -> Part[T]:
        """The same rows in another form."""
        return Part(columns, self.rows, self.where, self.words, self.done, self.file)


def file_identity(path: str | os.PathLike[str]) -> object:
    """A value that is equal for all names of one file, hard links included."""
    path = os.path.realpath(os.path.expanduser(path))
    try:
        status = os.stat(path)
    except OSError:
        return path
    # Some network drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else path


def end_to_end(lists: Sequence[list[T]]) -> list[T]:
    """The merge for work that gives a list."""
    return [item for items in lists for item in items]


def numbered(prefix: str, first: int) -> Where:
    """Names rows by counting on from `first`."""
    return lambda row: f"{prefix} {first + row:,}"


def chained(parts: Sequence[Part[object]]) -> Where:
    """Names the rows of several parts laid end to end."""
    starts = [0, *accumulate(part.rows for part in parts)]
    wheres = [part.where for part in parts]

    def where(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return wheres[index](row - starts[index])

    return where


class UnpairedError(InputError):
    """Tables that were to be matched by id do not hold the same cases."""
