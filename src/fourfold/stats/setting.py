"""What all rows together say about the models and the classes, which no single batch can know."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fourfold.columns.coded import Label
from fourfold.formulas.declaration import Metric, Need
from fourfold.stats.intervals import Level
from fourfold.tallies.setup import Layout, Options

Reason = Literal["usual", "asked", "named", "rarer"]
"""Why a class is the positive one: as 1 or "yes" is, by option, by a score's name, or by size."""


class Output(NamedTuple):
    """What one model puts out."""

    offers: frozenset[Need]
    threshold: float | None = None
    """The score at which its predictions are made, if they are made that way."""
    answers: Sequence[Label] | None = None
    """Where scores decide: the label for each code under which a decision was tallied."""
    logits: bool = False
    """Whether its kept scores are log odds, and not yet probabilities."""


@dataclass(frozen=True)
class Setting:
    options: Options
    layout: Layout
    level: Level
    metrics: Mapping[str, Metric]
    outputs: Sequence[Output]
    classes: Sequence[Label] = ()
    """With the negative one first, where one is positive."""
    columns: Sequence[Label] = ()
    """The class of each column of the scores."""
    positive: Label = None
    reason: Reason = "usual"
