"""Column names: how they are tidied and looked up, and how they reach into nested values."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fourfold.errors import InputError, listed, quoted

K = TypeVar("K")
Steps: TypeAlias = tuple[str | int, ...]

# Patterns, lists of names, bins and crossed slices are written with `*`, `,`, `:` and `+`.
_STEP = re.compile(r"\.([^.\[\]*,:+]+)|\[(-?\d{1,9})\]")
_DEEPEST = 8


class Address(NamedTuple, Generic[K]):
    """Where a named column is: under a key of the table, then by keys and list positions."""

    key: K
    steps: Steps = ()


def trimmed(name: object) -> str:
    """A name without the spaces, or the byte-order mark of a concatenated file, around it."""
    return str(name).replace("\ufeff", "").strip()


def folded(name: object) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFC", trimmed(name)).casefold()


def unnamed(level: int) -> str:
    return f"unnamed_{level}"


def positions(names: Iterable[object], owner: str) -> dict[str, int]:
    """Where each column stands. An index with no name comes last, as `unnamed_0` and so on.

    pandas and R write one under the first, blank cells of a header, and PyArrow under a stand-in.
    """
    places, levels = dict[str, int](), list[int]()
    for position, name in enumerate(map(trimmed, names)):
        if name.startswith("__index_level_") or not (name or places):
            levels.append(position)
        elif name in places:
            raise InputError(
                f"{owner}: the column {quoted(name)} appears twice (columns {places[name] + 1} "
                f"and {position + 1}). Rename or remove one of them."
            )
        elif name:
            places[name] = position
    for level, position in enumerate(levels):
        places.setdefault(unnamed(level), position)
    return places


def addresses(examples: Iterable[tuple[K, object]], owner: str) -> dict[str, Address[K]]:
    """The named columns of a table and the keys nested in them, given a value of each column."""
    examples = list(examples)
    columns = positions((key for key, _ in examples), owner)
    known = {}
    for name, at in columns.items():
        key, example = examples[at]
        known[name] = Address(key)
        for steps in _keys_in(example, ()):
            if (inner := name + spelled(steps)) not in columns:
                known[inner] = Address(key, steps)
    return known


def _keys_in(value: object, steps: Steps) -> Iterator[Steps]:
    if isinstance(value, Mapping) and len(steps) < _DEEPEST:
        for key, inner in value.items():
            yield from _keys_in(inner, (*steps, key)) if isinstance(key, str) else ()
    elif is_list(value) and isinstance(first := dig(value, (0,)), Mapping):
        yield from _keys_in(first, (*steps, 0))
    elif steps:
        yield steps


def spelled(steps: Steps) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def _splits(name: str) -> Iterator[tuple[str, Steps]]:
    """Each way to read a name as a column and steps into it, with the fewest steps first."""
    steps: Steps = ()
    yield name, steps
    for step in reversed(list(_STEP.finditer(name))):
        if step.end() != len(name):
            return
        name, steps = name[: step.start()], (step[1] or int(step[2]), *steps)
        yield name, steps


def locate(known: Mapping[str, Address[K]], name: str, owner: str) -> Address[K]:
    for column, steps in _splits(name):
        if column in known:
            return Address(known[column].key, (*known[column].steps, *steps))
    raise no_column(name, known, owner)


def no_column(name: str, columns: Iterable[str], owner: str) -> InputError:
    return InputError(
        f"There is no column {quoted(name)} in {owner}. Its columns are {listed(columns, 20)}."
    )


def find_name(names: Iterable[str], name: str) -> str | None:
    """The one that is `name`: exactly so, or else but for case and surrounding spaces."""
    names = list(names)
    if name in names:
        return name
    alike = [other for other in names if folded(other) == folded(name)]
    if len(alike) > 1:
        raise InputError(f"{quoted(name)} could mean any of {listed(alike)}. Spell it exactly.")
    return alike[0] if alike else None


def find_column(columns: Iterable[str], name: str) -> str | None:
    """The name to read a column by. Only reading shows whether a key or item in one exists.

    >>> find_column(["id", "Actual"], " actual"), find_column(["id", "Resps"], "resps[0]")
    ('Actual', 'Resps[0]')
    """
    columns = list(columns)
    for column, steps in _splits(name):
        if match := find_name(columns, column):
            return match + spelled(steps)
    return None


def column_of(columns: Collection[str], name: str, owner: str) -> str:
    """As `find_column`, but a name that is none of the columns is refused."""
    if (column := find_column(columns, name)) is None:
        raise no_column(name, columns, owner)
    return column


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def dig(value: object, steps: Steps) -> object:
    """What lies some steps into Python's records and lists, or None if nothing does."""
    for step in steps:
        if isinstance(value, Mapping):
            value = value.get(step)
        elif isinstance(step, int) and isinstance(value, list | tuple | np.ndarray):
            value = value[step] if is_list(value) and -len(value) <= step < len(value) else None
        else:
            return None
    return value
