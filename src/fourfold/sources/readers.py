"""What each format provides: Arrow columns in parts, before any meaning is given to text."""

from __future__ import annotations

import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import pyarrow as pa

from fourfold.kernels.threads import thread_count
from fourfold.sources import strings
from fourfold.sources.arrow_types import is_list_type
from fourfold.sources.source import Part

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

BATCH_ROWS = 1 << 20
BATCH_CELLS = 1 << 23
MOST_THREADS = 4  # Each holds a part in memory, and more would outrun the evaluator.
PATIENCE = 0.7
"""Seconds before a progress bar appears, so that short reads neither flicker nor load Rich."""


@dataclass(frozen=True)
class Untyped:
    """The type of a column of text that may stand for numbers."""

    separator: str = ""
    """Of the file's fields. Files with semicolons tend to have decimal commas."""


ColumnType: TypeAlias = "pa.DataType | Untyped"
Fetch: TypeAlias = Callable[[], Part[pa.Array]]


class Reader(ABC):
    """A file or a frame."""

    name = "the data"
    paths: Sequence[Path] = ()
    columns: Sequence[str]

    @abstractmethod
    def type_of(self, name: str) -> ColumnType:
        """The type of a column, or of a key or item in one. Refuses a name that is neither."""

    @abstractmethod
    def fetches(self, names: Sequence[str]) -> Iterator[Fetch]:
        """The work of reading these columns, in order. The pieces may run side by side."""


def general_type(kind: pa.DataType) -> pa.DataType:
    """One type for the many ways to store text, and one for those to store lists."""
    if is_list_type(kind):
        return pa.list_(pa.null())
    return pa.string() if strings.is_text(kind) else kind


def batch_rows(width: int) -> int:
    """How many rows to hold at once: fewer where there is a column for each of 1,000 classes."""
    return max(1024, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))


def read_parts(
    reader: Reader, names: Sequence[str], finish: Callable[[Part[pa.Array]], Part[T]]
) -> Generator[Part[T], None, None]:
    """One pass, with a progress bar. `finish` runs on the reading threads."""
    for name in names:
        reader.type_of(name)
    due, bar, rows = time.monotonic() + PATIENCE, None, 0
    with ExitStack() as stack:
        for part in stack.enter_context(closing(_run_ahead(reader.fetches(names), finish))):
            rows += part.rows
            if time.monotonic() >= due and sys.stderr is not None and sys.stderr.isatty():
                bar = bar or stack.enter_context(_progress_bar(f"Reading {reader.name}"))
                total = None if part.done is None else 1.0
                bar.update(
                    bar.task_ids[0], total=total, completed=part.done, rows=rows, refresh=True
                )
            if part.rows:
                yield part


def _progress_bar(title: str) -> Progress:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[rows]:,} rows"),
        console=console.Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(title, total=None, rows=0)
    return bar


def _run_ahead(
    fetches: Iterator[Fetch], finish: Callable[[Part[pa.Array]], T]
) -> Generator[T, None, None]:
    """Fetch on threads, a few parts ahead of the caller. Results and errors keep their order."""
    threads = min(thread_count(), MOST_THREADS)
    feeder, workers = ThreadPoolExecutor(1), ThreadPoolExecutor(threads)

    def work(fed: Future[Fetch | None]) -> T | None:
        fetch = fed.result()
        return None if fetch is None else finish(fetch())

    def start() -> Future[T | None]:
        # Messages spell options according to the caller's context.
        fed = feeder.submit(copy_context().run, lambda: next(fetches, None))
        return workers.submit(copy_context().run, work, fed)

    try:
        pending = deque(start() for _ in range(threads + 1))
        while (result := pending.popleft().result()) is not None:
            pending.append(start())
            yield result
    finally:
        feeder.shutdown(cancel_futures=True)
        workers.shutdown(cancel_futures=True)
        if isinstance(fetches, Generator):
            fetches.close()
