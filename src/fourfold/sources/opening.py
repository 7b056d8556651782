"""The way in: choose the reader for the caller's data, and load only that one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from fourfold.errors import InputError, option
from fourfold.sources.batch import Source
from fourfold.sources.engines import spread_frame
from fourfold.sources.header import Hints
from fourfold.sources.memory import MemorySource


def open_source(
    data: Any,
    *,
    named: Iterable[str] = (),
    usual: Iterable[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Source:
    """Open a path, a list of paths, a dict of columns or a data frame.

    `named` are the names or patterns that the user gave and `usual` those that could be guessed.
    Both serve to find a file's header and separator.
    """
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        from fourfold.sources.files import open_files
        from fourfold.sources.reader import TableSource

        hints = Hints(tuple(map(str, named)), tuple(usual), sheet, encoding)
        return TableSource(open_files([os.fspath(path) for path in paths], hints))

    for name, value in ("sheet", sheet), ("encoding", encoding):
        if value is not None:
            raise InputError(f"{option(name)} is for files, and the data is not one. Leave it out.")
    spread: Any = spread_frame(data)
    if spread:
        return spread  # type: ignore[no-any-return]
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(data).__mro__}
    if isinstance(data, Mapping) or ("pandas", "DataFrame") in bases:
        return MemorySource(data)

    from fourfold.sources.frames import open_frame
    from fourfold.sources.reader import TableSource

    return TableSource(open_frame(data))


def join_truth(
    predictions: Source, truth: Source, *, on: str, truth_column: str
) -> tuple[Source, str]:
    """Match two tables row for row by id. Also returns the truth column's name in the result."""
    from fourfold.sources.join import Joined
    from fourfold.sources.reader import TableSource

    joined = Joined(predictions, truth, on, truth_column)
    return TableSource(joined), joined.truth_column
