"""Reading the data into a tallier, and again if later rows change what the columns are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from fourfold.api.checking import prepare
from fourfold.api.loading import NO_DATA, load
from fourfold.api.planning import Evidence, Plan, decide, with_class_columns
from fourfold.api.selection import USUAL, Selection, names_in, refuse_no_model, select
from fourfold.api.tallier import Tallier
from fourfold.errors import InputError, listed, option, quoted
from fourfold.kernels.threads import one_thread
from fourfold.sources import Batch, Reread, find_column, join_truth, open_source
from fourfold.sources.engines import Spread, spread_frame
from fourfold.tallies.state import Layout, Options, State
from fourfold.tasks import TASKS

_USUAL = tuple(name for names in USUAL.values() for name in names)


class Outcome(NamedTuple):
    evidence: Evidence
    tallier: Tallier | None
    """None if the rows did not fit the plan, or there were none."""
    plan: Plan | None


@dataclass(frozen=True)
class Job:
    selection: Selection
    options: Options
    layout: Layout | None
    """Of the batches that came before."""
    borrow: bool
    """Whether the caller's arrays stay as they are until the report is made."""

    def decide(self, evidence: Evidence) -> Plan:
        return decide(evidence, self.selection, self.options, self.layout)

    def class_columns(self, evidence: Evidence) -> tuple[str, ...]:
        """Those known before a pass, which it must read besides the selection."""
        return self.decide(evidence).class_columns if evidence.truth else ()

    def run(self, batches: Iterable[Batch], evidence: Evidence) -> Outcome:
        """Tally under the plan that the first batch suggests; once it fails, only look on."""
        read_too, tallier, plan = self.class_columns(evidence), None, None
        reading = with_class_columns(self.selection, read_too)
        for batch in load(reading, batches):
            evidence = evidence.with_batch(self.selection, batch, self.options)
            latest = self.decide(evidence)
            if plan is None:
                plan, moves = latest, latest.moves(self.selection)
                selection = replace(reading.changed(moves), notes=plan.notes(self.selection))
                tallier = self._start(selection, plan) if plan.class_columns == read_too else None
            if tallier is None or latest != plan:
                tallier = None
                continue
            moved = ((moves.get(role, role), column) for role, column in batch.columns.items())
            batch = batch._replace(columns={role: column for role, column in moved if role})
            rows = prepare(selection, batch, tallier.options, tallier.layout or self.layout)
            tallier.add(rows if self.borrow else rows.moved(lambda c: c.copy(), rows.rows))
        return Outcome(evidence, tallier, plan)

    def _start(self, selection: Selection, plan: Plan) -> Tallier:
        options = replace(self.options, task=plan.task)
        if not selection.models:
            refuse_no_model(selection)
        scores = next((role for role in selection.given if role.part == "score"), None)
        TASKS[plan.task].check_options(options, score=scores, cost=selection.cost)
        return Tallier(State(options))


def _on_worker(job: Job, evidence: Evidence, batches: Iterable[Batch]) -> Outcome:
    with one_thread():
        outcome = job.run(batches, evidence)
        if outcome.tallier:
            outcome.tallier.state()
    return outcome


def _combined(outcomes: Sequence[Outcome]) -> Outcome:
    """Leaves its arguments as they are, since an engine may use them again after a failure."""
    full = [outcome for outcome in outcomes if outcome.plan] or outcomes[:1]
    evidence = full[0].evidence
    for outcome in full[1:]:
        evidence |= outcome.evidence
    talliers = [o.tallier for o in full if o.tallier and o.plan == full[0].plan]
    if len(talliers) < len(full):
        return Outcome(evidence, None, full[0].plan)
    with one_thread():
        tallier = Tallier(State(talliers[0].options))
        for other in talliers:
            tallier.absorb(other, "The partitions")
    return Outcome(evidence, tallier, full[0].plan)


def tally(job: Job, source: Any) -> Tallier:
    """Each further pass starts from more evidence, so they soon end."""
    evidence = Evidence()
    while True:
        wanted = with_class_columns(job.selection, job.class_columns(evidence)).wanted
        try:
            if isinstance(source, Spread):
                outcome = source.fold(wanted, partial(_on_worker, job, evidence), _combined)
            elif any(vars(wanted).values()):
                with closing(source.batches(wanted)) as batches:
                    outcome = job.run(batches, evidence)
            else:
                outcome = job.run([NO_DATA], evidence)
        except Reread:
            evidence = Evidence()
            continue
        evidence = outcome.evidence
        if outcome.plan is None:
            return Tallier(State(job.options))
        if outcome.tallier and (
            not isinstance(source, Spread) or job.decide(evidence) == outcome.plan
        ):
            return outcome.tallier


def _only_column(columns: Sequence[str], on: str, usual: Sequence[str]) -> str | None:
    others = [name for name in columns if name != find_column(columns, on)]
    named = [name for name in others if name.casefold() in usual]
    return next((found[0] for found in (named, others) if len(found) == 1), None)


def _joined(source: Any, table: Any, on: str, columns: dict[str, Any]) -> Any:
    """The predictions with their truth. A file of an id and one column needs no more names."""
    name = columns["truth"] or _only_column(table.columns, on, USUAL["truth"])
    found = find_column(table.columns, name) if isinstance(name, str) else None
    if found is None:
        problem = (
            f"has no column {quoted(name)}" if name else "has no one column that must be the truth"
        )
        raise InputError(
            f"{option('truth_file')} {problem}. Its columns are {listed(table.columns, 30)}: "
            f"name one with {option('truth')}."
        )
    if columns["pred"] is None and columns["score"] is None and len(source.columns) == 2:
        columns["pred"] = _only_column(source.columns, on, ())
    source, columns["truth"] = join_truth(source, table, on=on, truth_column=found)
    return source


def open_data(
    data: Any,
    columns: dict[str, Any],
    truth_file: Any = None,
    on: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> tuple[Any, Selection]:
    """The source, if there is data, and the columns to take from it."""
    if (truth_file is None) != (on is None):
        raise InputError(f"{option('truth_file')} and {option('on')} go together. Pass both.")
    source: Any = None if data is None else spread_frame(data)
    if data is not None and source is None:
        named = names_in(*columns.values(), on)
        opener = partial(open_source, named=named, usual=_USUAL, encoding=encoding)
        source = opener(data, sheet=sheet)
        if on is not None:
            columns = dict(columns)
            source = _joined(source, opener(truth_file), on, columns)
    elif any(value is not None for value in (on, sheet, encoding)):
        names = ", ".join(map(option, ("truth_file", "sheet", "encoding")))
        raise InputError(f"{names} apply to {option('data')} on this machine. Leave them out.")
    selection = select(source.columns if source else None, **columns)
    if isinstance(source, Spread) and not all(given.columns for given in selection.given.values()):
        raise InputError(
            "With a Dask or Spark frame, every column must be the name of one of its own."
        )
    return source, selection
