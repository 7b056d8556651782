"""The forms that a schema is made of. Each writes a value as JSON, and checks and reads it back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np


class Form(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]
    """Raises `TypeError`, `ValueError` or `KeyError` for JSON of another form."""


def _checked(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError(f"{type(value).__name__} has no place here")
    return value


def plain(*kinds: type) -> Form:
    return Form(
        lambda value: _checked(value.item() if isinstance(value, np.generic) else value, *kinds),
        lambda value: _checked(value, *kinds),
    )


def one_of(*choices: str) -> Form:
    return Form(str, lambda value: choices[choices.index(value)])


def maybe(form: Form) -> Form:
    return Form(
        lambda value: None if value is None else form.write(value),
        lambda value: None if value is None else form.read(value),
    )


def many(form: Form, make: Callable[[Any], Any] = tuple) -> Form:
    return Form(
        lambda values: [form.write(value) for value in values],
        lambda values: make(form.read(value) for value in _checked(values, list)),
    )


def row(*forms: Form) -> Form:
    """A list of fixed length."""
    return Form(
        lambda values: [f.write(v) for f, v in zip(forms, values, strict=True)],
        lambda values: tuple(f.read(v) for f, v in zip(forms, _checked(values, list), strict=True)),
    )


def pairs(key: Form, value: Form) -> Form:
    """A mapping, whose keys need not be text."""
    items = many(row(key, value), dict)
    return Form(
        lambda mapping: {"pairs": items.write(mapping.items())},
        lambda written: items.read(_checked(written, dict)["pairs"]),
    )


def either(*forms: Form) -> Form:
    """The first form that fits."""

    def first(attempts: list[Callable[[Any], Any]], value: Any) -> Any:
        for attempt in attempts[:-1]:
            try:
                return attempt(value)
            except (TypeError, ValueError, KeyError, AttributeError):
                pass
        return attempts[-1](value)

    return Form(
        lambda value: first([form.write for form in forms], value),
        lambda value: first([form.read for form in forms], value),
    )


def record(name: str, make: type, fields: Mapping[str, Form]) -> Form:
    """An object with exactly these fields.

    A key is the field's name in the file. Where the class calls it something else, that follows
    a colon, so that renaming an attribute never changes the format.
    """
    parts = [(key.split(":")[0], key.split(":")[-1], form) for key, form in fields.items()]

    def write(value: Any) -> Any:
        _checked(value, make)
        return {"record": name} | {
            key: f.write(getattr(value, attribute)) for key, attribute, f in parts
        }

    def read(written: Any) -> Any:
        if _checked(written, dict)["record"] != name or len(written) != len(parts) + 1:
            raise ValueError(f"not a {name}")
        return make(**{attribute: form.read(written[key]) for key, attribute, form in parts})

    return Form(write, read)


TEXT, FLAG, WHOLE, NUMBER = plain(str), plain(bool), plain(int), plain(int, float)
LABEL = plain(str, int, float, bool, type(None))
ARRAY = plain(np.ndarray)
NAME, LABELS = maybe(TEXT), many(LABEL)
