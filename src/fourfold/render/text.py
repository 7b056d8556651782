"""Users' text, fitted to a number of columns."""

from __future__ import annotations

from fourfold.tallies.slice_key import Slice
from fourfold.text.formats import shown, take, width


def slice_name(part: Slice, most: int = 60) -> str:
    column = shown(part[0].column, most // 2)
    return f"{column} = {shown(part[0].value, most - 3 - width(column))}"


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
