"""Checks on a metric's options, as opposed to its rows."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from fourfold.errors import InputError, InputTypeError, listed, quoted


def check_choice(name: str, value: Any, *allowed: Any) -> None:
    """Refuse a value that is none of a few words, numbers or None."""
    if not (value is None or isinstance(value, (str, Real))) or value not in allowed:
        raise InputError(f"{name}={quoted(value)} does not fit here. Use {listed(allowed, 9)}.")


def check_flag(name: str, value: Any) -> None:
    """Refuse anything but True and False: the text "no" would count as true."""
    if not isinstance(value, (bool, np.bool_)):
        raise InputTypeError(f"{name}={quoted(value)} is not a switch. Use True or False.")


def is_nan(value: Any) -> bool:
    return isinstance(value, (float, np.floating)) and math.isnan(value)


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False
) -> float:
    """A number from `low` to `high`; `low` itself is refused if it must be `above`."""
    if isinstance(value, Real) and low <= float(value) <= high and not (above and value == low):
        return float(value)
    limits = f"{'above' if above else 'of at least'} {low:g}"
    limits += f" and at most {high:g}" if high < math.inf else ""
    raise InputError(f"{name}={quoted(value)} is out of range. Use a number {limits}.")


def check_count(name: str, value: Any, low: int = 1) -> int:
    """A whole number of at least `low`."""
    if isinstance(value, Integral) and int(value) >= low:
        return int(value)
    problem = "is out of range" if isinstance(value, Integral) else "is no integer"
    raise InputError(f"{name}={quoted(value)} {problem}. Use a whole number from {low} up.")
