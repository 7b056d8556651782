"""Numbers and users' text, as every sentence and table writes them."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

from fourfold.formulas.catalogue import METRICS

UNDEFINED = "undefined"


def percent(share: float | None) -> str:
    """A share with one decimal, or as many more as keep it from reading as 0% or 100%."""
    if share is None:
        return UNDEFINED
    gap = min(abs(share), abs(1 - share))
    decimals = 1 if gap < 1e-12 or gap >= 0.0005 else min(6, -math.floor(math.log10(gap)) - 2)
    return f"{100 * share:,.{decimals}f}%"


def number(value: float | None, digits: int = 4) -> str:
    """A quantity to a few significant digits, with thousands separated."""
    if value is None:
        return UNDEFINED
    if value == 0 or 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value + 0:,.0f}"
    return f"{value:.{digits}g}"


def count(value: float) -> str:
    """A number of rows, or a sum of weights."""
    return f"{value:,.0f}" if value < 1e15 and value == round(value) else number(value)


def measured(metric: str, value: float | None) -> str:
    """A metric's value as people read it."""
    declared = METRICS[metric]
    if declared.rate or value is None:
        return percent(value)
    if "regression" in declared.tasks and declared.best != "high":
        return number(value)
    return f"{value + 0:,.3f}" if value == 0 or 0.0005 <= abs(value) < 1e6 else number(value, 2)


def title(metric: str) -> str:
    """A metric's title inside a sentence."""
    name = METRICS[metric].title
    first = name.split()[0]
    proper = first in ("Brier", "Cohen's") or not first[1:].islower()
    return name if proper else name[0].lower() + name[1:]


def shown(label: Any, most: int = 40) -> str:
    """A label or column name on one line, with control characters written out."""
    text = "(missing)" if label is None else str(label)
    if not text.isprintable():
        hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
        text = "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def some(labels: Sequence[Any], most: int = 3) -> str:
    """A few labels as a phrase."""
    names = [shown(label) for label in labels[:most]]
    if len(labels) > most:
        names.append(f"{len(labels) - most:,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plural(amount: float, noun: str) -> str:
    """An amount and its noun."""
    return f"{count(amount)} {noun}{'' if amount == 1 else 'es' if noun[-1] == 's' else 's'}"
