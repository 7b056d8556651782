"""Dicts and pandas frames, whose columns are handed on as they are."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

from fourfold.sources.batch import Batch, Wanted
from fourfold.sources.names import by_name


class MemorySource:
    """Columns that the input layer can take without help."""

    paths: tuple[Path, ...] = ()
    distributed = False

    def __init__(self, data: Any) -> None:
        self._data, self._keys = data, by_name(data)
        self.columns = list(self._keys)

    def column(self, name: str) -> Any:
        return self._data[self._keys[name]]

    def fold(self, wanted: Wanted, work: Any, merge: Any) -> Any:
        return work(self.batches(wanted))

    def batches(self, wanted: Wanted) -> Generator[Batch]:
        yield Batch({name: self.column(name) for name in wanted.names}, "row {:,}".format)
