"""Column names: how they are tidied and looked up."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import TypeVar

from fourfold.errors import InputError, listed, quoted

T = TypeVar("T")


def trimmed(name: object) -> str:
    """A name without the spaces, or the byte-order mark of a concatenated file, around it."""
    return str(name).replace("\ufeff", "").strip()


def folded(name: object) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFC", trimmed(name)).casefold()


def positions(names: Iterable[object], owner: str) -> dict[str, int]:
    """Where each named column stands. An index that pandas or R wrote has no name."""
    found: dict[str, int] = {}
    for position, name in enumerate(map(trimmed, names)):
        if name in found:
            raise InputError(
                f"{owner}: the column {quoted(name)} appears twice (columns {found[name] + 1} "
                f"and {position + 1}). Rename or remove one of them."
            )
        if name:
            found[name] = position
    return found


def by_name(keys: Iterable[T], owner: str = "The data") -> dict[str, T]:
    """A table's own key for each of its named columns."""
    keys = list(keys)
    return {name: keys[at] for name, at in positions(keys, owner).items()}


def find_column(columns: Iterable[str], name: str) -> str | None:
    """The column called `name`: exactly so, or else but for case and surrounding spaces.

    >>> find_column(["id", "Actual"], " actual")
    'Actual'
    """
    columns = list(columns)
    if name in columns:
        return name
    alike = [column for column in columns if folded(column) == folded(name)]
    if len(alike) > 1:
        raise InputError(f"{quoted(name)} could mean any of {listed(alike)}. Spell it exactly.")
    return alike[0] if alike else None
