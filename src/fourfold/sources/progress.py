"""A progress bar for long reads."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE = 0.7
"""Seconds before the bar appears, so that short reads neither flicker nor load Rich."""


class ProgressBar:
    """Drawn on standard error if that is a terminal, and erased when closed."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._due = time.monotonic() + PATIENCE
        self._visible = sys.stderr is not None and sys.stderr.isatty()
        self._progress: Progress | None = None
        self._rows = 0

    def advance(self, rows: int, done: float | None) -> None:
        self._rows += rows
        if not self._visible or time.monotonic() < self._due:
            return
        progress = self._progress or self._start()
        total = None if done is None else 1.0
        progress.update(progress.task_ids[0], total=total, completed=done, rows=self._rows)
        progress.refresh()

    def _start(self) -> Progress:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[rows]:,} rows"),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._progress.add_task(self._title, total=None, rows=self._rows)
        self._progress.start()
        return self._progress

    def close(self) -> None:
        if self._progress is not None:
            self._progress.stop()
