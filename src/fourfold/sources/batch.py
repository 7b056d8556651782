"""What every source promises: named columns, read as a stream of batches."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

R = TypeVar("R")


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

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.labels, *self.numbers, *self.keys, *self.ids)


@dataclass(frozen=True)
class Batch:
    """Some rows of the wanted columns.

    A column is a NumPy array, a `Coded`, or an Arrow array. A missing value is NaN, a `None`
    label or a null, and is left for the evaluator to refuse or drop.
    """

    columns: Mapping[str, Any]
    where: Callable[[int], str]
    """Names a row of this batch as its owner would find it: `preds.csv, line 412`."""
    files: Sequence[tuple[str, int]] = ()
    """If there are several files: which ones these rows are from, and how many from each."""


class Reread(Exception):
    """Later rows changed how earlier ones must be read: discard them and read again."""


class Source(Protocol):
    """A table that can be read, more than once if need be."""

    @property
    def columns(self) -> Sequence[str]:
        """The column names, trimmed."""

    @property
    def paths(self) -> Sequence[Path]:
        """The files behind the table, which no output may replace."""

    @property
    def distributed(self) -> bool:
        """Whether the rows lie on the workers of Dask or Spark."""

    def fold(
        self,
        wanted: Wanted,
        work: Callable[[Iterable[Batch]], R],
        merge: Callable[[Sequence[R]], R],
    ) -> R:
        """Run `work` on each partition's batches, and `merge` until one result is left."""

    def batches(self, wanted: Wanted) -> Generator[Batch]:
        """Yield every row once, from the start. May raise `Reread`."""
