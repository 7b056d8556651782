"""A report with its facts put into words."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from fourfold.facts import Fact
from fourfold.findings import Finding
from fourfold.stats.results import Draft, Highlight, Measure, Remark, Results

# Importing these fills the phrasebook.
from fourfold.text import (  # noqa: F401
    findings,
    preamble,
    shifts,
    summary,
    suspicions,
)
from fourfold.text.phrasebook import wording, words

_URGENCY = {
    **dict.fromkeys(("perfect", "mixed-up", "inverted-score", "unlabelled", "listed-tags"), 2),
    "weak-slice": 1,
    "rate-gap": -1,
    "largest-errors": -1,
}
"""First what puts every number in doubt, and last what is no fault of the model."""


def _gist(value: object, model: str | None) -> Hashable:
    """What is left of a fact's numbers without their sizes, or the name of its model."""
    if isinstance(value, Measure):
        return value.metric, (value.value or 0) > (value.baseline or 0)
    if isinstance(value, Mapping):
        return _gist(list(value.items()), model)
    if isinstance(value, (list, tuple)):
        return tuple(_gist(item, model) for item in value)
    if isinstance(value, float):
        return float, value > 0
    return None if value == model else value


def _highlights(found: Sequence[tuple[str | None, Fact]]) -> Iterator[Highlight]:
    covering = [(at, model, own) for at, (model, own) in enumerate(found) if own.covers]
    alike: dict[Hashable, list[tuple[str | None, Fact]]] = {}
    for at, (model, own) in enumerate(found):
        # Of findings that cover their own kind, the first stays.
        if not any(
            own.code in other.covers
            and model in (None, whose)
            and (other.code != own.code or i < at)
            for i, whose, other in covering
        ):
            alike.setdefault(_gist(own, model), []).append((model, own))
    for group in sorted(alike.values(), key=lambda group: -_URGENCY.get(_code(group[0][1]), 0)):
        first = group[0][1]
        yield Highlight(_code(first), tuple(model for model, _ in group if model), words(first))


def _code(found: Fact) -> str:
    return found.code.partition(":")[0]


def _as_fact(found: Fact | Finding) -> Fact:
    """Until every finding is typed."""
    if isinstance(found, Fact):
        return found
    wording(code := f"{found.code}:{type(found).__name__}")(
        lambda **fields: type(found)(**fields).message()
    )
    return Fact(code, vars(found))


def worded(draft: Draft) -> Results:
    said = [(model, _as_fact(found)) for model, found in draft.findings]
    opening = summary.sentences(draft.opening, [model.name for model in draft.results.models])
    return replace(
        draft.results,
        setup=list(dict.fromkeys(map(words, draft.setup))),
        answer=opening[0],
        conclusion=" ".join(opening),
        advice=words(draft.advice),
        findings=[Remark(_code(found), model, words(found)) for model, found in said],
        highlights=list(_highlights(said)),
    )
