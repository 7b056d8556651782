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
    costs: dict[str, dict[str, float]] = {}
    rows = 0
    wanted = Wanted(numbers=tuple(predicted), ids=(first,))
    batches: list[Batch] = source.fold(wanted, list, end_to_end)
    for batch in batches:
        for actual, *row in zip(
            *(read(batch.columns[n], n).tolist() for n in source.columns), strict=True
        ):
            costs[str(actual).strip()], rows = dict(zip(predicted, row, strict=True)), rows + 1
    if not rows or rows != len(predicted) or rows != len(costs):
        raise InputError(
            f"{path} is not a square table of costs. Give it a first column headed 'actual' that "
            "names each true class once, then a column for each predicted class."
        )
    return costs
