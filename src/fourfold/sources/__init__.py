"""Files and data frames, read as batches of typed columns.

A format's reader (`csv`, `json`, `excel`, `parquet`, `frames`, `join`) gives parts of Arrow
columns, `column_types` decides what their text means, and `batches` hands them on. Dicts and pandas
frames (`memory`) need none of that, so nothing loads PyArrow until it is called for.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from fourfold.errors import InputError, option
from fourfold.sources.distributed import open_distributed
from fourfold.sources.memory import MemorySource
from fourfold.sources.source import Source


def open_source(
    data: Any,
    *,
    named: Iterable[str] = (),
    usual: Iterable[str] = (),
    grades: Iterable[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Source:
    """Open a path, a list of paths, a dict of columns or a data frame.

    `named` are the names or patterns that the user gave and `usual` those that could be guessed.
    Both serve to find a file's header and separator. `grades` are those that hold grades.
    """
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        from fourfold.sources.files import open_files
        from fourfold.sources.headers import Hints

        hints = Hints(tuple(map(str, named)), tuple(usual), sheet, encoding, tuple(grades))
        return open_files([os.fspath(path) for path in paths], hints)

    for name, value in ("sheet", sheet), ("encoding", encoding):
        if value is not None:
            raise InputError(f"{option(name)} is for files, and the data is not one. Leave it out.")
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(data).__mro__}
    if isinstance(data, Mapping) or ("pandas", "DataFrame") in bases:
        return MemorySource(data)
    if distributed := open_distributed(data):
        return distributed

    from fourfold.sources.batches import TypedSource
    from fourfold.sources.frames import open_frame

    return TypedSource(open_frame(data))
