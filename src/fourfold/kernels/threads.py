"""Running pieces of one job on several threads.

Pieces have fixed sizes and their results keep their order, so no number depends on how many
threads ran.
"""

from __future__ import annotations

import contextvars
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

CHUNK = 1 << 18
"""Rows per call of a compiled loop."""
BLOCK = 1 << 15
"""Values per piece of NumPy work, so that its temporaries stay in the processor's cache."""
MOST_THREADS = 16  # memory bandwidth runs out before this

# Once glibc has seen a block this large freed, it keeps twice as much free memory at hand.
# Until then it returns each piece's temporaries to the system, and NumPy work runs up to seven
# times slower on page faults. The block is never touched, so it costs nothing anywhere.
np.empty(16 << 20, np.uint8)

_alone = contextvars.ContextVar("alone", default=False)
_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_helpers: list[threading.Thread] = []


def _forget_helpers() -> None:
    global _jobs, _helpers
    _jobs, _helpers = SimpleQueue(), []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)


@contextmanager
def one_thread() -> Iterator[None]:
    """Stay on the calling thread, for use inside another scheduler's worker."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def thread_count() -> int:
    """How many threads a job may use. joblib's workers set OMP_NUM_THREADS to their share."""
    if _alone.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, min(cores, int(asked) if asked.isdecimal() else MOST_THREADS))


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()


def each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`[work(item) for item in items]`, shared among threads.

    The caller works too and waits only for helpers that have started, so calls from several
    threads, or from inside `work`, cannot block each other.
    """
    helpers = min(len(items), thread_count()) - 1 if len(items) > 1 else 0
    if not helpers:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    todo = list(range(len(items)))[::-1]
    failures: dict[int, BaseException] = {}

    def drain() -> None:
        while not failures:
            try:
                index = todo.pop()
            except IndexError:
                return
            try:
                results[index] = work(items[index])
            except BaseException as error:
                failures[index] = error

    def offer() -> threading.Lock:
        turn, context = threading.Lock(), contextvars.copy_context()

        def job() -> None:
            if turn.acquire(blocking=False):
                context.run(drain)
                turn.release()

        _jobs.put(job)
        return turn

    while len(_helpers) < helpers:
        _helpers.append(threading.Thread(target=_serve, args=(_jobs,), daemon=True))
        _helpers[-1].start()
    turns = [offer() for _ in range(helpers)]
    drain()
    for turn in turns:
        turn.acquire()
    if failures:
        raise failures[min(failures)]
    return results


def spans(rows: int, size: int = CHUNK) -> list[slice]:
    """Consecutive slices of at most `size` rows."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def each_block(work: Callable[[slice], R], rows: int, width: int = 1) -> list[R]:
    """Run NumPy work over cache-sized blocks of rows that hold `width` values each."""
    return each(work, spans(rows, max(1, BLOCK // width)))
