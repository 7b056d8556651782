"""A cost matrix kept in a file."""

from __future__ import annotations

from fourfold.columns.containers import read
from fourfold.errors import InputError
from fourfold.sources import open_source
from fourfold.sources.source import Batch, Wanted, end_to_end


def read_cost_table(path: str) -> dict[str, dict[str, float]]:
    """Costs by true class, which the first column names, then by predicted class."""
    source = open_source(path)
    first, *predicted = source.columns
    wanted = Wanted(numbers=tuple(predicted), ids=(first,))
    batches: list[Batch] = source.fold(wanted, list, end_to_end)
    columns = ([read(b.columns[name], name).tolist() for name in source.columns] for b in batches)
    rows = [row for batch in columns for row in zip(*batch, strict=True)]
    costs = {str(actual).strip(): dict(zip(predicted, row, strict=True)) for actual, *row in rows}
    if not 0 < len(rows) == len(predicted) == len(costs):
        raise InputError(
            f"{path} is not a square table of costs. Give it a first column headed 'actual' that "
            "names each true class once, then a column for each predicted class."
        )
    return costs
