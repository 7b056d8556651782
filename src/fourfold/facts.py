"""Something that a report will say, before it is put into words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class Fact(NamedTuple):
    """A code and its numbers. `fourfold.text` holds the one wording of each code."""

    code: str
    """After a colon it may name a case of a finding, as in `few-rows:clusters`."""
    numbers: Mapping[str, Any]
    covers: tuple[str, ...] = ()
    """The codes of the findings that have the same cause, which a reader can then do without."""


def fact(code: str, /, **numbers: object) -> Fact:
    return Fact(code, numbers)
