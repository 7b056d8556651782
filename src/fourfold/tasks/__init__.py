"""One module per task. Nothing outside this package asks which task it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fourfold.tallies.setup import TaskName
from fourfold.tasks.binary import Binary
from fourfold.tasks.entities import Entities
from fourfold.tasks.forecast import Forecast
from fourfold.tasks.grade import Grade
from fourfold.tasks.multiclass import Multiclass
from fourfold.tasks.multilabel import Multilabel
from fourfold.tasks.ordinal import Ordinal
from fourfold.tasks.ranking import RANKING
from fourfold.tasks.regression import Regression
from fourfold.tasks.task import Task
from fourfold.tasks.undecided import Undecided

NAMED: tuple[Task[Any], ...] = (
    Binary(),
    Multiclass(),
    Ordinal(),
    Multilabel(),
    Regression(),
    Grade(),
    RANKING,
    Forecast(),
    Entities(),
)
"""The tasks that a caller can ask for."""
TASKS: Mapping[TaskName, Task[Any]] = {task.name: task for task in (*NAMED, Undecided())}
