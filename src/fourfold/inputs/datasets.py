"""The caller's data as tables to score: joined to a truth file, split into runs, or paired."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from fourfold.columns.usual_names import called, spellings
from fourfold.errors import InputError, listed, option, quoted
from fourfold.facts import fact
from fourfold.inputs.ingestion import Opened
from fourfold.inputs.roles import OUTPUTS, PREDS, SCORES, find_truth, names_in
from fourfold.sources import open_source
from fourfold.sources.names import find_column
from fourfold.sources.pairing import can_pair, join_truth, pair_runs, pair_stacked, split_runs
from fourfold.sources.source import Source

READING = ("truth_file", "on", "model", "sheet", "encoding")
"""The arguments that say how to open the data."""
_USUAL = tuple(spellings("truth", "either", *PREDS, *SCORES))


def opener(arguments: Mapping[str, Any], reading: Mapping[str, Any]) -> Callable[[Any], Source]:
    """Opens data, finding a file's header by the names that it should hold."""
    named = names_in(*arguments.values(), reading.get("on"), reading.get("model"))
    text = {name: reading.get(name) for name in ("sheet", "encoding")}
    return partial(open_source, named=named, usual=_USUAL, **text)


def _with_truth_file(
    source: Source, arguments: dict[str, Any], reading: Mapping[str, Any]
) -> Opened:
    """The predictions with their truth. A file of an id and one column needs no more names."""
    if (on := reading.get("on")) is None:
        raise InputError(
            f"{option('truth_file')} needs the id column as {option('on')}. Pass both."
        )
    table = opener(arguments, {**reading, "sheet": None})(reading["truth_file"])
    theirs, ours = (
        [n for n in own.columns if n != find_column(own.columns, on)] for own in (table, source)
    )
    usual = (called(theirs, "truth", "either"), called(theirs, "maybe truth"), theirs)
    name = arguments.get("truth") or next((names[0] for names in usual if len(names) == 1), None)
    found = find_column(table.columns, name) if isinstance(name, str) else None
    if found is None:
        problem = (
            f"has no column {quoted(name)}" if name else "has no one column that must be the truth"
        )
        raise InputError(
            f"{option('truth_file')} {problem}. Its columns are {listed(table.columns, 30)}: "
            f"name one with {option('truth')}."
        )
    if all(arguments.get(output) is None for output in OUTPUTS) and len(ours) == 1:
        arguments["pred"] = ours[0]
    source, arguments["truth"] = join_truth(source, table, on=on, truth_column=found)
    return Opened(source, arguments, on)


def open_one(source: Source, arguments: Mapping[str, Any], reading: Mapping[str, Any]) -> Opened:
    if reading.get("truth_file") is None:
        return Opened(source, arguments, reading.get("on"))
    return _with_truth_file(source, dict(arguments), reading)


def _truth_column(runs: Iterable[Opened]) -> str | None:
    """The one column on which runs must agree. Not all of them need have it."""
    refusals = []
    for run in runs:
        try:
            truth = find_truth(run.source.columns if run.source else None, run.arguments)
        except InputError as refusal:
            refusals.append(refusal)
        else:
            return truth.columns[0] if truth and len(truth.columns) == 1 else None
    raise refusals[0]


def open_runs(
    sources: Mapping[str, Source], arguments: Mapping[str, Any], reading: Mapping[str, Any]
) -> Opened | dict[str, Opened]:
    """Paired if an id is named or the runs plainly share one; else each on its own."""
    runs = {name: open_one(source, arguments, reading) for name, source in sources.items()}
    first, truth = next(iter(runs.values())), _truth_column(runs.values())
    tables = {name: run.source for name, run in runs.items() if run.source}
    ids = called(next(iter(tables.values())).columns, "case", "subject")
    on = first.on or next((n for n in ids[:2] if can_pair(tables, on=n, truth=truth)), None)
    if on is None:
        shared = [n for n in ids[:1] if all(find_column(t.columns, n) for t in tables.values())]
        notes = tuple(fact("ids-unpaired", column=name) for name in shared)
        return {name: replace(run, notes=notes) for name, run in runs.items()}
    return Opened(pair_runs(tables, on=on, truth=truth), first.arguments, on)


def open_data(
    data: Any, arguments: Mapping[str, Any], reading: Mapping[str, Any]
) -> Opened | dict[str, Opened]:
    """One set of rows, or stacked runs that cannot be paired."""
    if data is None:
        if given := [name for name in READING if reading.get(name) is not None]:
            raise InputError(f"{option(given[0])} applies to {option('data')}. Pass that too.")
        return Opened(None, arguments)
    source, model = opener(arguments, reading)(data), reading.get("model")
    if model is None:
        return open_one(source, arguments, reading)
    on = reading.get("on") or next(iter(called(source.columns, "case")), None)
    if source.distributed and on and reading.get("truth_file") is None:
        truth = _truth_column([Opened(source, arguments)])
        return Opened(pair_stacked(source, model=model, on=on, truth=truth), arguments, on)
    runs = split_runs(source, model)
    return (
        open_runs(runs, arguments, reading)
        if len(runs) > 1
        else open_one(source, arguments, reading)
    )
