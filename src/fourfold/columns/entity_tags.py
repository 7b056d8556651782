"""Tags in the BIO, IOBES and BILOU schemes, and the spans of tokens that they mark."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np

from fourfold.columns.coded import Coded, Label
from fourfold.kernels.arrays import Array

OUTSIDE = "O"
_TAG = re.compile(r"O|([BIESLU])(?:[-_](\S.*))?", re.IGNORECASE)
_UNTYPED = "entity"


def is_tag(label: object) -> bool:
    return isinstance(label, str) and bool(_TAG.fullmatch(label))


def entity_type(tag: Label) -> str | None:
    """`PER` for `B-PER`, and None for `O` or what is no tag."""
    match = _TAG.fullmatch(str(tag))
    return match[2] or _UNTYPED if match and match[1] else None


def look_like_tags(labels: Collection[Label], in_sentences: bool) -> bool:
    """Whether labels mark entities, and are not classes such as `B-grade` or blood group `O`.

    Without sentences they must show that an entity can go on. A few strays change nothing.
    """
    labels = {label for label in labels if label is not None}
    tags = {tag for tag in labels if isinstance(tag, str) and is_tag(tag) and tag[0].isupper()}
    typed = {tag for tag in tags if tag[1:]}
    inner = {tag for tag in typed if tag[0] == "I"}
    prefixes_differ = len({tag[2:] for tag in typed}) < len(typed)
    goes_on = any(f"B{tag[1:]}" in tags for tag in inner) or (
        OUTSIDE in tags and bool(inner or prefixes_differ)
    )
    if labels == {"B", "I", OUTSIDE} or (in_sentences and typed and labels <= {*typed, OUTSIDE}):
        return True
    return goes_on and 2 * len(tags) > len(labels)


def spans(tags: Coded, first_tokens: Array) -> tuple[Array, Array, Array]:
    """Each entity's first and last token, and whether each token is in one, by conlleval's rules.

    Any tag but `O` starts an entity unless it can continue one, so a stray `I` does too.
    """
    types = [entity_type(tag) for tag in tags.labels]
    numbers = {name: number for number, name in enumerate(dict.fromkeys([None, *types]))}
    prefixes = np.array([str(tag)[0].upper() for tag in tags.labels])
    kinds = np.array([numbers[name] for name in types], np.min_scalar_type(len(numbers)))
    kind, starts, closes = (
        table.take(tags.codes)
        for table in (kinds, np.isin(prefixes, [*"BSU"]), np.isin(prefixes, [*"ELSU"]))
    )
    starts[1:] |= closes[:-1] | (kind[1:] != kind[:-1])
    starts[first_tokens] = True
    inside, ends = kind > 0, np.append(starts[1:], True)
    return np.flatnonzero(starts & inside), np.flatnonzero(ends & inside), inside
