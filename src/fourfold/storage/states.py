"""A state to a file of the newest version, and a file of any version to a state."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from fourfold.storage import container, version_1
from fourfold.storage.schema import FILE, VERSION
from fourfold.tallies.state import State


def encode(state: State, defaults: Mapping[str, Any]) -> Iterator[bytes]:
    return container.pack(FILE.write((state, defaults)), VERSION)


def decode(path: str | os.PathLike[str]) -> tuple[State, dict[str, Any]]:
    """A saved state, and the columns that its evaluator used by default."""
    readers = {1: lambda written: FILE.read(version_1.upgraded(written)), VERSION: FILE.read}
    state, defaults = container.unpack(path, readers)
    return state, defaults
