"""Reading a source the way the evaluator does."""

from pathlib import Path

from fourfold.columns.coded import Coded
from fourfold.sources import Wanted, open_source

FILES = Path(__file__).parent / "files"
PAIR = Wanted(labels=("truth", "pred"))
SCORED = Wanted(labels=("truth",), numbers=("score",))
USUAL = ("truth", "pred", "score")


def batches(source, wanted):
    return source.fold(wanted, list, list)


def as_list(column):
    if isinstance(column, Coded):
        return [column.labels[code] for code in column.codes.tolist()]
    values = column.to_pylist() if hasattr(column, "to_pylist") else column.tolist()
    return [None if value != value else value for value in values]


def columns(source, wanted=PAIR):
    """The wanted columns as lists, in order, with None for a missing value."""
    found = batches(source, wanted)
    names = (*wanted.labels, *wanted.numbers, *wanted.keys, *wanted.ids)
    return [[value for batch in found for value in as_list(batch.columns[n])] for n in names]


def read(data, wanted=PAIR, **options):
    return columns(open_source(data, usual=USUAL, **options), wanted)


def places(data, wanted=PAIR):
    found = batches(open_source(data, usual=USUAL), wanted)
    rows = [(batch, len(batch.columns[wanted.labels[0]])) for batch in found]
    return [batch.where(row) for batch, count in rows for row in range(count)]
