"""Users' text, made safe to show and fitted to a number of columns."""

from __future__ import annotations

import sys
from typing import Any

from fourfold.inference.records import Slice
from fourfold.inference.wording import shown


def printable(text: Any) -> str:
    """All of a text on one line, with control characters written out."""
    return shown(text, sys.maxsize)


def width(text: str) -> int:
    """The columns that a printable text takes in a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _take(characters: str, room: int) -> str:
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
    head = _take(text, most // 2)
    tail = _take(text[::-1], most - 1 - width(head))[::-1]
    return f"{head}…{tail}"


def name(label: Any, most: int = 60) -> str:
    """A label, model or column. Quotes show up one that is empty or has spaces at its ends."""
    text = printable(label)
    return clip(text if text and text == text.strip() else f'"{text}"', most)


def slice_name(part: Slice, most: int = 60) -> str:
    column = name(part.column, most // 2)
    return f"{column} = {name(part.value, most - 3 - width(column))}"


def wrap(text: str, room: int) -> list[str]:
    """Break a printable text into lines, inside a word only if it is longer than a line."""
    lines = [""]
    for word in text.split(" "):
        joined = f"{lines[-1]} {word}" if lines[-1] else word
        if width(joined) <= room:
            lines[-1] = joined
            continue
        while word:
            lines.append(_take(word, room))
            word = word[len(lines[-1]) :]
    return [line for line in lines if line]


def exact(threshold: float) -> str:
    """Every digit of a threshold: a rounded one can flag other rows."""
    return repr(float(threshold)).removesuffix(".0")
