"""Reading a source the way the evaluator does."""

from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from fourfold.columns.coded import Coded
from fourfold.sources import open_source
from fourfold.sources.source import Wanted

FILES = Path(__file__).parent / "files"
PAIR = Wanted(labels=("truth", "pred"))
SCORED = Wanted(labels=("truth",), numbers=("score",))
USUAL = ("truth", "pred", "score")


def batches(source, wanted):
    return source.fold(wanted, list, list)


def as_list(column):
    if isinstance(column, Coded):
        return [column.labels[code] for code in column.codes.tolist()]
    if hasattr(column, "to_pylist"):
        column = column.to_pylist()
    values = column.tolist() if hasattr(column, "tolist") else column
    return [None if value != value else value for value in values]


def columns(source, wanted=PAIR):
    """The wanted columns as lists, in order, with None for a missing value."""
    found = batches(source, wanted)
    names = (*wanted.labels, *wanted.numbers, *wanted.keys, *wanted.ids)
    return [[value for batch in found for value in as_list(batch.columns[n])] for n in names]


def read(data, wanted=PAIR, **options):
    return columns(open_source(data, usual=USUAL, **options), wanted)


def places(data, wanted=PAIR, **options):
    found = batches(open_source(data, usual=USUAL, **options), wanted)
    rows = [(batch, len(batch.columns[wanted.labels[0]])) for batch in found]
    return [batch.where(row) for batch, count in rows for row in range(count)]


def _saved(name, save):
    def form(frame, folder):
        save(frame, folder / name)
        return folder / name

    return form


def _npz(frame, path):
    arrays = {name: np.array(column.tolist()) for name, column in frame.items()}
    np.savez(path, **arrays)


def _table(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


FORMS = {
    "csv": _saved("p.csv", lambda frame, path: frame.to_csv(path, index=False)),
    "jsonl": _saved("p.jsonl", lambda f, path: f.to_json(path, orient="records", lines=True)),
    "json": _saved("p.json", lambda frame, path: frame.to_json(path, orient="records")),
    "xlsx": _saved("p.xlsx", lambda frame, path: frame.to_excel(path, index=False)),
    "npz": _saved("p.npz", _npz),
    "parquet": _saved("p.parquet", lambda frame, path: frame.to_parquet(path, index=False)),
    "feather": _saved("p.feather", lambda f, path: f.reset_index(drop=True).to_feather(path)),
    "pandas": lambda frame, _: frame,
    "dict": lambda frame, _: {name: column.tolist() for name, column in frame.items()},
    "arrow": lambda frame, _: _table(frame),
    "polars": lambda frame, _: pl.from_arrow(_table(frame)),
    "lazy": lambda frame, _: pl.from_arrow(_table(frame)).lazy(),
    "duckdb": lambda frame, _: duckdb.from_arrow(_table(frame)),
}
"""Each turns a pandas frame and a folder into something to pass as `data`."""
