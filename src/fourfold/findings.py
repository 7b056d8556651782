"""What a bare number hides. Each finding is a typed record, with its wording beside it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

SURE = 0.001
"""A remark that chance could raise needs this p-value, so that healthy models get none."""


@dataclass(frozen=True)
class Finding(ABC):
    """It has one subject, says what is so with its numbers, and what to do. No logic reads it."""

    code: ClassVar[str]
    """Its name in the JSON, which several kinds may share."""
    urgency: ClassVar[int] = 0
    """Those that put every number in doubt have 2, and those that are no fault of the model -1."""

    @abstractmethod
    def message(self) -> str:
        """For the report's readers."""

    def covers(self, other: Finding) -> bool:
        """Whether another has the same cause, so that a reader can do without it."""
        return False
