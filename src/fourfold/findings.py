"""What a bare number hides. Each finding is a typed record, with its wording beside it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar

SURE = 0.001
"""A remark that chance could raise needs this p-value, so that healthy models get none."""
FEW_IN_CLASS, FEW_ROWS, FEW_CLUSTERS, VERY_FEW_CLUSTERS = 10, 30, 20, 5


@dataclass(frozen=True)
class Finding(ABC):
    """It has one subject, says what is so with its numbers, and what to do."""

    code: ClassVar[str]
    """Its name in the JSON, which several kinds may share."""
    urgency: ClassVar[int] = 0
    """Those that put every number in doubt have 2, and those that are no fault of the model -1."""
    advises: ClassVar[bool] = False
    """Whether it says which metric to quote, so that the report need not say so again."""

    @abstractmethod
    def message(self) -> str:
        """For the report's readers."""

    @property
    def shown_by(self) -> str | None:
        """The metric that shows what it claims, if one does."""
        return None

    @property
    def misreading(self) -> str | None:
        """Why the figures of a model that seems useless may only show how its columns were read."""
        return None

    def covers(self, other: Finding) -> bool:
        """Whether another has the same cause, so that a reader can do without it."""
        return False

    def gist(self, model: str | None) -> Hashable:
        """What it has in common with the same finding about another model."""
        return type(self), _without_sizes(list(vars(self).values()), model)


ModelFinding = tuple[str | None, Finding]
"""A finding after the name of its model, which one about the data lacks."""


def _without_sizes(value: object, model: str | None) -> Hashable:
    if isinstance(value, (list, tuple)):
        return tuple(_without_sizes(item, model) for item in value)
    if isinstance(value, float):
        return float, value > 0
    return None if value == model else value


def by_cause(findings: Sequence[ModelFinding]) -> list[list[ModelFinding]]:
    """Groups that say the same of several models, the most urgent first, less those covered."""
    groups: dict[Hashable, list[ModelFinding]] = {}
    for at, (model, finding) in enumerate(findings):
        # Of two that cover each other, the first stays.
        if not any(
            model in (None, whose)
            and other.covers(finding)
            and (i < at or not finding.covers(other))
            for i, (whose, other) in enumerate(findings)
        ):
            groups.setdefault(finding.gist(model), []).append((model, finding))
    return sorted(groups.values(), key=lambda group: -group[0][1].urgency)
