"""What each format provides: Arrow columns in parts, before any meaning is given to text."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

from fourfold.columns.arrow import unwrapped
from fourfold.errors import InputError, listed
from fourfold.kernels.threads import thread_count

T = TypeVar("T")
Where = Callable[[int], str]

BATCH_ROWS = 1 << 20
BATCH_CELLS = 1 << 23
MOST_THREADS = 4  # Each holds a part in memory, and more would outrun the evaluator.


@dataclass(frozen=True)
class Untyped:
    """The type of a column of text that may stand for numbers."""

    separator: str = ""
    """Of the file's fields. Files with semicolons tend to have decimal commas."""


@dataclass(frozen=True)
class Part:
    """Some consecutive rows."""

    columns: Mapping[str, Any]
    where: Where
    done: float | None = None
    """The share of the table that ends with this part, if known."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


Job = Callable[[], Part]


class Table:
    """A file or a frame."""

    name = "the data"
    paths: Sequence[Path] = ()
    types: Mapping[str, Any]
    """For each column, an Arrow type or `Untyped`."""

    def jobs(self, names: Sequence[str]) -> Iterator[Job]:
        """The work of reading these columns, in order. Jobs may run side by side."""
        raise NotImplementedError

    def lacks(self, names: Sequence[str]) -> InputError:
        return InputError(
            f"There is no column {listed(names)} in {self.name}. "
            f"Its columns are {listed(self.types, 20)}."
        )


def batch_rows(width: int) -> int:
    """How many rows to hold at once: fewer where there is a column for each of 1,000 classes."""
    return max(1024, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))


def numbered(prefix: str, first: int) -> Where:
    """Names rows by counting on from `first`."""
    return lambda row: f"{prefix} {first + row:,}"


def chained(parts: Sequence[Part]) -> Where:
    """Names the rows of several parts laid end to end."""
    starts = [0, *accumulate(map(len, parts))]
    wheres = [part.where for part in parts]

    def where(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return wheres[index](row - starts[index])

    return where


def record_jobs(
    batches: Iterator[Any], names: Sequence[str], rows: int | None, prefix: str, first: int
) -> Iterator[Job]:
    """Jobs for Arrow record batches, which hold the columns `names` in that order."""
    seen, step = 0, batch_rows(len(names))
    for batch in batches:
        for start in range(0, batch.num_rows, step):
            piece = batch.slice(start, step)
            where = numbered(prefix, first + seen)
            seen += piece.num_rows
            columns = dict(zip(names, map(unwrapped, piece.columns), strict=True))
            yield partial(Part, columns, where, seen / rows if rows else None)


def run_ahead(jobs: Iterator[Job], finish: Callable[[Part], T]) -> Generator[T, None, None]:
    """Run jobs on threads, a few ahead of the caller. Results and errors keep their order."""
    threads = min(thread_count(), MOST_THREADS)
    feeder, workers = ThreadPoolExecutor(1), ThreadPoolExecutor(threads)

    def work(fetched: Future[Job | None]) -> T | None:
        job = fetched.result()
        return None if job is None else finish(job())

    def start() -> Future[T | None]:
        # Messages spell options according to the caller's context.
        fetched = feeder.submit(copy_context().run, lambda: next(jobs, None))
        return workers.submit(copy_context().run, work, fetched)

    try:
        pending = deque(start() for _ in range(threads + 1))
        while (result := pending.popleft().result()) is not None:
            pending.append(start())
            yield result
    finally:
        feeder.shutdown(cancel_futures=True)
        workers.shutdown(cancel_futures=True)
        if isinstance(jobs, Generator):
            jobs.close()
