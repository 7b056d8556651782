"""Numbers and users' text, as every sentence and table writes them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from fourfold.formulas.declaration import Description
from fourfold.tallies.slice_key import Slice

UNDEFINED = "undefined"

_PLAIN_WORD = re.compile(r"(?!Brier|Dice|Gini|Hamming|Jaccard|Poisson)[A-Z][a-z]+(?![\w'])")
"""A word that has a capital only because it starts a title: no acronym, and nobody's name."""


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


def measured(metric: Description, value: float | None) -> str:
    """A metric's value as people read it."""
    if metric.rate or value is None:
        return percent(value)
    if ("quantities" in metric.needs and metric.best != "high") or not metric.needs:
        return number(value)
    return f"{value + 0:,.3f}" if value == 0 or 0.0005 <= abs(value) < 1e6 else number(value, 2)


def apart(
    metric: Description, one: float | None, other: float | None, differ: bool = True
) -> tuple[str, str]:
    """Two values, with more digits if they `differ` and rounding would hide it."""
    texts = measured(metric, one), measured(metric, other)
    if texts[0] != texts[1] or one is None or other is None or not differ:
        return texts
    pairs = ((f"{one:.{digits}g}", f"{other:.{digits}g}") for digits in range(4, 13))
    return next((pair for pair in pairs if pair[0] != pair[1]), texts)


def amount(metric: Description, change: float | None, sign: bool = False) -> str:
    """A change in a metric, which for a rate is in percentage points."""
    text = measured(metric, change).replace("%", " points")
    return f"+{text}" if sign and change and change > 0 else text


def at_threshold(threshold: float | None) -> str:
    return "" if threshold is None else f" at threshold {exact(threshold)}"


def flagged_at(threshold: float | None) -> str:
    """The sentence that says how predictions were made from scores."""
    return "" if threshold is None else f"Flagged at score >= {exact(threshold)}."


def exact(threshold: float) -> str:
    """Every digit of a threshold: a rounded one can flag other rows."""
    return repr(float(threshold)).removesuffix(".0")


def title(metric: Description) -> str:
    """A metric's title inside a sentence."""
    name = metric.title
    return name[0].lower() + name[1:] if _PLAIN_WORD.match(name) else name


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


def _agreed(texts: Sequence[str]) -> int:
    """How many characters the texts start with in common."""
    first, last = min(texts), max(texts)
    return next((at for at, mark in enumerate(first) if mark != last[at]), len(first))


def _shared(texts: Sequence[str]) -> int:
    """How many characters the whole words at the start of all the texts take."""
    return len(re.sub(r"[^\W_]*$", "", texts[0][: _agreed(texts)]))


def _around(text: str, at: int, most: int) -> str:
    """A text's start, and the part at one place."""
    head = take(text, most // 3)
    rest, room = text[max(at - 3, len(head)) :], most - 1 - width(head)
    return f"{head}…{rest if width(rest) <= room else take(rest, room - 1) + '…'}"


def shortened(texts: Sequence[str], most: int) -> list[str]:
    """Printable texts that stand together, cut to a width at which they can still be told apart."""
    long = [text for text in dict.fromkeys(texts) if width(text) > most]
    cores = long
    for _ in ("start", "end"):  # What most of them share says little, so it goes first.
        if (
            len(long) > max(1, len(set(texts)) / 2)
            and max(map(width, cores)) > most
            and (shared := _shared(cores)) > 3
        ):
            cores = ["…" + core[shared:] for core in cores]
        cores = [core[::-1] for core in cores]
    alike = defaultdict(list)
    for text, core in zip(long, cores, strict=True):
        alike[clip(core, most)].append(text)
    names: dict[str, str] = {}
    taken = set(texts)
    for short, group in alike.items():
        at = _agreed(group)
        for text in group:
            name = wanted = short if len(group) == 1 else _around(text, at, most)
            copies = 1
            while name in taken:
                copies += 1
                name = f"{take(wanted, most - 3 - len(str(copies)))} ({copies})"
            taken.add(name)
            names[text] = name
    return [names.get(text, text) for text in texts]


def two_lines(texts: Sequence[str], room: int) -> list[str]:
    """Names for an axis or for narrow columns, which stay distinct."""
    names = []
    for text in shortened(texts, max(2 * room - 4, room)):
        first = take(text, room)
        # The break comes after a word, if the rest then fits.
        word = re.sub(r"([^\W_]|(?<=\d)[.,])+$", "", take(text, room + 1))
        word = word if width(word.rstrip()) <= room else first
        first = word if first != text and width(text) - width(word) <= room else first
        names.append("\n".join(filter(None, [first.rstrip(), text[len(first) :].lstrip()])))
    return names


def shown(label: object, most: int = 60) -> str:
    """A label, model or column. Quotes show up one that is empty or has spaces at its ends."""
    text = printable(label)
    return clip(text if text and text == text.strip() else f'"{text}"', most)


def some(labels: Sequence[object], most: int = 3) -> str:
    """A few labels as a phrase."""
    names = [shown(label) for label in labels[:most]]
    if len(labels) > most:
        names.append(f"{len(labels) - most:,} more")
    return joined(names)


def joined(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def plural(amount: float, noun: str) -> str:
    """An amount and its noun."""
    return f"{count(amount)} {noun if amount == 1 else several(noun)}"


def several(noun: str) -> str:
    """A noun's plural."""
    if noun.endswith(("ss", "ch")):
        return f"{noun}es"
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun.removesuffix("s")) + "s"


def slice_name(key: Slice, most: int = 60) -> str:
    """A slice's conditions, which share the room."""
    room = most // len(key)
    named = ((shown(column, room // 2), value) for column, value in key)
    return ", ".join(f"{name} = {shown(value, room - 3 - width(name))}" for name, value in named)


def where(key: Slice | None) -> str:
    """A phrase for a slice, to follow what holds there."""
    return f" where {slice_name(key)}" if key else ""


def wrap(text: str, room: int) -> list[str]:
    """Break a printable text into lines, inside a word only if it is longer than a line."""
    lines = [""]
    for word in text.split(" "):
        joined = f"{lines[-1]} {word}" if lines[-1] else word
        if width(joined) <= room:
            lines[-1] = joined
            continue
        while word:
            lines.append(take(word, max(room, 1)) or word[0])
            word = word[len(lines[-1]) :]
    return [line for line in lines if line]
