"""What the tasks share whose unit is a group of rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

from fourfold.formulas.terms import tally_values
from fourfold.kernels.arrays import Array
from fourfold.rows.checked import Checked
from fourfold.rows.groups import grouped
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.tallies.cells import Cells
from fourfold.tallies.extras import Segmented
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import Tallies
from fourfold.tasks.task import Task


class GroupedTask(Task[ModelEvaluation]):
    """Each group is reduced to a row of values, and the metrics are functions of their means.

    Intervals, slices, comparisons, rules and saved states then follow as they do for rows.
    """

    evaluation = ModelEvaluation

    @abstractmethod
    def reduce(
        self, rows: Checked, offsets: Array, model: ModelColumns, options: Options
    ) -> Mapping[str, Array]:
        """One model's values for each group by name, from rows that are listed group by group."""

    def outcomes(
        self, rows: Checked, offsets: Array, model: ModelColumns, units: Segmented
    ) -> Cells | None:
        """What is counted of all groups besides their values, such as each label's hits."""
        return None

    def tally(self, rows: Checked, options: Options) -> Tallies:
        rows, groups, units = grouped(rows)
        values = [self.reduce(rows, groups.offsets, model, options) for model in rows.models]
        none = (None,) * len(values)
        sliced = rows.offsets is not None
        cells = [
            None if sliced else self.outcomes(rows, groups.offsets, m, units) for m in rows.models
        ]
        return Tallies(none, cells, tally_values(values, units), None, sizes=units.sizes)
