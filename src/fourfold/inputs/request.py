"""The arguments of the public calls, as records. Each record is also its call's signature.

A new argument is a field here, a line in the docstring of `evaluate`, and a flag in `cli`. None
stands for one that was not given.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal


@dataclass(kw_only=True)
class Predictions:
    """What is scored. Each is an array or a name; all but the truth may be one for each model."""

    truth: Any = None
    pred: Any = None
    score: Any = None
    logits: Any = None
    grade: Any = None
    human: Any = None

    @property
    def outputs(self) -> dict[str, Any]:
        """Those that the models put out and that are given, by argument."""
        return {k: v for k, v in given_in(self, Predictions).items() if k != "truth"}


@dataclass(kw_only=True)
class SideColumns:
    """What else is known of the rows. An evaluator may name these once for all its batches."""

    weight: Any = None
    count: Any = None
    by: Any = None
    cluster: Any = None
    query: Any = None
    time: Any = None
    series: Any = None
    cutoff: Any = None
    season: int | None = None
    cost: Any = None
    class_axis: int | None = None
    on: str | Sequence[str] | Literal[False] | None = None


@dataclass(kw_only=True)
class Reading:
    """How to open the data."""

    truth_file: Any = None
    model: str | Sequence[str] | None = None
    sheet: str | int | None = None
    encoding: str | None = None


@dataclass(kw_only=True)
class Inputs(Reading, SideColumns, Predictions):
    """All that says where one call's rows are, and what their columns are."""

    quantiles: Mapping[Any, Any] | None = None
    history: Any = None


@dataclass(kw_only=True)
class ReportChoices:
    """Those on which no tally depends."""

    require: str | Iterable[str] | None = None
    confidence: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None


@dataclass(kw_only=True)
class Choices(ReportChoices):
    """The arguments that are no columns. Once checked, they are `Options`."""

    task: str | None = None
    positive: Any = None
    labels: Any = None
    threshold: float | Mapping[str, float] | None = None
    metrics: Any = None
    ignore: Any = None
    normalize: str | None = None
    split: str | None = None
    missing: str | None = None
    mistakes: int | None = None
    memory: int | None = None


@dataclass(kw_only=True)
class Request(Choices, Inputs):
    """All that a report on one table or several can be asked."""

    explore: bool | Sequence[str] | None = None


@dataclass(kw_only=True)
class UpdateCall(Inputs):
    truth: Any = field(default=None, kw_only=False)
    pred: Any = field(default=None, kw_only=False)
    data: Any = None


@dataclass(kw_only=True)
class EvaluateCall(Request, UpdateCall):
    truth: Any = field(default=None, kw_only=False)
    pred: Any = field(default=None, kw_only=False)


@dataclass(kw_only=True)
class CompareCall(Request):
    runs: Mapping[str, Any] | Sequence[Any] = field(kw_only=False)


@dataclass(kw_only=True)
class EvaluatorCall(Choices, SideColumns):
    task: str | None = field(default=None, kw_only=False)
    history: Any = None


def given_in(arguments: object, record: type) -> dict[str, Any]:
    """The arguments that belong to one of these records and were given, by name."""
    values = ((item.name, getattr(arguments, item.name)) for item in fields(record))
    return {name: value for name, value in values if value is not None}
