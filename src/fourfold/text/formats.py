"""Numbers and users' text, as every sentence and table writes them."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from fourfold.formulas.catalogue import METRICS
from fourfold.formulas.declaration import Description
from fourfold.tallies.slice_key import Slice

UNDEFINED = "undefined"

_COMMON_WORDS = frozenset(
    {"Accuracy", "Average", "Balanced", "Bias", "Calibration", "Largest", "Log", "Macro"}
    | {"Median", "Neg.", "Precision", "Recall", "Specificity", "Top-k", "Weighted"}
)
"""A title keeps its capital unless it starts with one of these: any other word may be a name."""


def percent(share: float | None) -> str:
    """A share with one decimal, or as many more as keep it from reading as 0% or 100%."""
    if share is None:
        return UNDEFINED
    gap = min(abs(share), abs(1 - share))
    decimals = 1 if gap < 1e-12 or gap >= 0.0005 else min(6, -math.floor(math.log10(gap)) - 2)
    return f"{100 * share:,.{decimals}f}%"


def number(value: float | None, digits: int = 4) -> str:
    """A quantity to a few significant digits, with thousands separated."""
    if value is None or math.isnan(value):
        return UNDEFINED
    if math.isinf(value):  # a total that passed the largest float
        return ">1e+308" if value > 0 else "<-1e+308"
    if value == 0 or 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value + 0:,.0f}"
    rounded = f"{value:.{digits}g}"
    return f"{Decimal(rounded):,f}" if 1e-6 <= abs(value) < 1e15 else rounded


def count(value: float) -> str:
    """A number of rows, or a sum of weights."""
    return f"{value:,.0f}" if value < 1e15 and value == round(value) else number(value)


def measured(metric: Description | str, value: float | None) -> str:
    """A metric's value as people read it."""
    declared = METRICS[metric] if isinstance(metric, str) else metric
    if declared.rate or value is None:
        return percent(value)
    if "quantities" in declared.needs and declared.best != "high":
        return number(value)
    return f"{value + 0:,.3f}" if value == 0 or 0.0005 <= abs(value) < 1e6 else number(value, 2)


def exact(threshold: float) -> str:
    """Every digit of a threshold: a rounded one can flag other rows."""
    return repr(float(threshold)).removesuffix(".0")


def title(metric: Description | str) -> str:
    """A metric's title inside a sentence."""
    name = (METRICS[metric] if isinstance(metric, str) else metric).title
    return name[0].lower() + name[1:] if name.split()[0] in _COMMON_WORDS else name


def printable(value: object) -> str:
    """All of a text on one line, with control characters written out."""
    text = "(missing)" if value is None else str(value)
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)


def width(text: str) -> int:
    """The columns that a printable text takes in a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def take(characters: str, room: int) -> str:
    """As many of the first characters as fit."""
    if characters.isascii():
        return characters[:room]
    taken = ""
    for character in characters:
        if width(taken + character) > room:
            break
        taken += character
    return taken


def clip(text: str, most: int) -> str:
    """Shorten in the middle, since long labels often differ only at their ends."""
    if width(text) <= most:
        return text
    head = take(text, most // 2)
    tail = take(text[::-1], most - 1 - width(head))[::-1]
    return f"{head}…{tail}"


def shown(label: object, most: int = 60) -> str:
    """A label, model or column. Quotes show up one that is empty or has spaces at its ends."""
    text = printable(label)
    return clip(text if text and text == text.strip() else f'"{text}"', most)


def some(labels: Sequence[object], most: int = 3) -> str:
    """A few labels as a phrase."""
    names = [shown(label) for label in labels[:most]]
    if len(labels) > most:
        names.append(f"{len(labels) - most:,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plural(amount: float, noun: str) -> str:
    """An amount and its noun."""
    return f"{count(amount)} {noun}{'' if amount == 1 else 'es' if noun[-1] == 's' else 's'}"


def slice_name(key: Slice, most: int = 60) -> str:
    """A slice's conditions, which share the room."""
    room = most // len(key)
    named = ((shown(column, room // 2), value) for column, value in key)
    return ", ".join(f"{name} = {shown(value, room - 3 - width(name))}" for name, value in named)


def wrap(text: str, room: int) -> list[str]:
    """Break a printable text into lines, inside a word only if it is longer than a line."""
    lines = [""]
    for word in text.split(" "):
        joined = f"{lines[-1]} {word}" if lines[-1] else word
        if width(joined) <= room:
            lines[-1] = joined
            continue
        while word:
            lines.append(take(word, room))
            word = word[len(lines[-1]) :]
    return [line for line in lines if line]
