"""Where each fact's code finds its one wording."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from fourfold.facts import Fact
from fourfold.formulas.declaration import Description
from fourfold.stats.results import Measure
from fourfold.wording import measured, title

F = TypeVar("F", bound=Callable[..., str])

_WORDINGS: dict[str, Callable[..., str]] = {}


def wording(code: str) -> Callable[[F], F]:
    """Declare the function that words a fact. It takes the fact's numbers by name."""

    def declare(write: F) -> F:
        _WORDINGS[code] = write
        return write

    return declare


def phrases(texts: dict[str, str]) -> None:
    """Declare the wording of facts that have no numbers."""
    _WORDINGS.update({code: text.format for code, text in texts.items()})


def words(fact: Fact | str) -> str:
    return fact if isinstance(fact, str) else _WORDINGS[fact.code](**fact.numbers)


def quote(about: Description, measure: Measure, interval: bool = True) -> str:
    """A metric's title and value, then its interval."""
    value, low, high = (measured(about, end) for end in (measure.value, measure.low, measure.high))
    ends = f" ({low} to {high})" if interval and measure.low is not None else ""
    return f"{title(about)} {value}{ends}"
