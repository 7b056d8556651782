"""From opened data to an accumulator: every row, read under the plan that all rows support."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fourfold.columns.usual_names import kind_of
from fourfold.errors import InputError, listed, option, quoted
from fourfold.inputs.accumulator import Accumulator, merged
from fourfold.inputs.arguments import columns_in, refuse
from fourfold.inputs.backtests import Backtest
from fourfold.inputs.batches import Loaded, Roles, Stream
from fourfold.inputs.conventions import convention_of
from fourfold.inputs.evidence import Evidence
from fourfold.inputs.exploring import explore
from fourfold.inputs.guessing import first_rows, refuse_unnamed, with_same_classes
from fourfold.inputs.loader import Loader
from fourfold.inputs.plans import Plan, decide, reassigned
from fourfold.inputs.pooling import refuse_named_runs, refuse_runs
from fourfold.inputs.request import Inputs
from fourfold.inputs.roles import select
from fourfold.inputs.sentences import TagsFound, as_sentences, holds_tags, ids_repeat, names_tags
from fourfold.inputs.slicing import check_for_stream, cut_as, with_bins
from fourfold.rows.batch import TRUTH
from fourfold.slices.weak_slices import Exploration
from fourfold.sources.guesses import Guess, settled
from fourfold.sources.source import Source, end_to_end
from fourfold.tallies.setup import Layout, Options, TaskName
from fourfold.tallies.state import State
from fourfold.tasks import TASKS

_MANY_ROWS = 20  # on which a model that is never wrong is suspect


class Ingested(NamedTuple):
    accumulator: Accumulator
    roles: Roles
    """As they turned out."""
    evidence: Evidence = Evidence()
    paths: Sequence[Path] = ()
    """The files that were read."""


def _check_options(roles: Roles, options: Options) -> None:
    """The one place where options meet the task and the models."""
    if not roles.models:
        refuse_unnamed(roles.available, truth=False, model=True)
    if idle := [run for run in roles.spare if run not in roles.models]:
        raise InputError(
            f"The run {quoted(idle[0])} has no column with a usual name for predictions or scores, "
            f"only {listed(roles.spare[idle[0]], 30)}. Give the runs' columns one name, and pass "
            f"it as {option('pred')} or {option('score')}."
        )
    if roles.renumbered and options.positive is not None:
        raise InputError(
            f"{roles.notes[0]} So {option('positive', options.positive)} could mean either. "
            f"Pass {option('truth', roles.given[TRUTH].name)}, and the class by its number there."
        )
    task = TASKS[options.task]
    scored = [role.owner for role in roles.given if role.part == "score"]
    task.check_options(options, score=scored or None, cost=roles.cost)
    thresholds = options.threshold if isinstance(options.threshold, Mapping) else ()
    if unknown := [name for name in thresholds if name not in scored]:
        raise InputError(
            f"{option('threshold')} names {listed(unknown)}, but the models with scores are "
            f"{listed(scored) or 'none'}. Use those names."
        )


@dataclass(frozen=True)
class _Ingestion(Guess[Loaded, Evidence, Plan, Ingested]):
    roles: Roles
    options: Options
    stream: Stream | None
    evidence: Evidence
    """Of a stream's earlier batches."""
    local: bool
    has_sentences: bool

    def blank(self) -> Evidence:
        return self.evidence if self.local else Evidence()

    def look(self, seen: Evidence, batch: Loaded) -> Evidence:
        in_sentences = self.has_sentences or bool(batch.items)
        if self.options.task == "undecided" and holds_tags(batch.columns.get(TRUTH), in_sentences):
            raise TagsFound
        return seen.with_batch(self.roles, batch, self.options)

    def decide(self, seen: Evidence) -> Plan:
        return decide(seen, self.roles, self.options, self.stream)

    def needs_more(self, plan: Plan) -> bool:
        return bool(plan.more)

    def work(self, plan: Plan, batches: Iterable[Loaded]) -> Ingested:
        options = replace(self.options, task=plan.task)
        accumulator = Accumulator(State(options), self.stream.layout if self.stream else None)
        for batch in batches:
            _check_options(plan.roles, options)
            shaping = batch.shaping._replace(given=reassigned(batch.shaping.given, plan.moves))
            batch = batch._replace(columns=reassigned(batch.columns, plan.moves), shaping=shaping)
            # Workers send tallies, never rows.
            accumulator.add(plan.roles, batch, streaming=self.stream is not None and self.local)
        return Ingested(accumulator, plan.roles)

    def merge(self, results: Sequence[Ingested]) -> Ingested:
        parts = [result.accumulator for result in results]
        return Ingested(merged(parts, "The partitions"), results[0].roles)


def _refuse_answers_as_truth(source: Source, done: Ingested) -> None:
    """Refuse a `label` that is the model's own decision on every row, if it can be another's."""
    state, name = done.accumulator.state(), done.roles.given[TRUTH].name
    if state.is_empty or not TASKS[state.options.task].is_single_label:
        return
    cells, model = state.whole.cells[0], state.columns.models[0]
    assert cells
    truth, pred = cells.axes["truth"], cells.axes["pred"]
    pairs = np.unique(truth.codes.astype(np.int64) * len(pred.labels) + pred.codes)
    lone = None if model.pred else done.evidence.scores.get(model.name)
    if lone and lone.is_too_sure:
        problem = f"{quoted(name)} and {quoted(lone.column)} look like an answer and its confidence"
        refuse(
            problem, source.columns, f"Name the truth with {option('truth')}, even if it is {name}."
        )
    one_to_one = 1 < len(pairs) == len(truth.labels) == len(pred.labels)
    if state.whole.rows >= _MANY_ROWS and (one_to_one or (lone and lone.is_cut_exactly)):
        taken = columns_in(done.roles.given.values())
        free = [n for n in source.columns if n not in taken and kind_of(n) in (None, "maybe truth")]
        if others := with_same_classes(first_rows(source, [name, *free[:1000]]), name, free):
            raise InputError(
                f"{quoted(name)} equals the model's own decision on every row, so it may be the "
                f"prediction, and {listed(others)} could be the truth. Pass "
                f"{option('truth', others[0])}, or {option('truth', name)} if it is the truth."
            )


@dataclass(frozen=True)
class Opened:
    """The caller's data and columns."""

    source: Source | None
    arguments: Inputs
    on: str | None = None
    notes: tuple[str, ...] = ()
    like: Layout | None = None
    """Of a run that this one is compared with, whose bins it takes."""
    roles: Roles | None = None
    task: TaskName | None = None
    """These two, where opening the data has settled them."""

    def ingest(
        self, options: Options, stream: Stream | None = None, evidence: Evidence | None = None
    ) -> Ingested:
        """Every row. A stream brings the `evidence` of its earlier batches."""
        options = replace(options, task=self.task) if self.task else options
        if (self.arguments.grade is None) != TASKS[options.task].has_truth:
            raise InputError(
                f"{option('task', options.task)} does not go with these columns. Pass either "
                f"{option('grade')} alone, or a truth and predictions, and leave the task to them."
            )
        try:
            return self._ingest(options, stream, evidence or Evidence())
        except TagsFound:
            return self.ingest(replace(options, task="entities"))
        except InputError as error:
            columns = self.source.columns if self.source else ()
            grades = convention_of(columns).grades_in(columns)
            if not grades or self.arguments.outputs:
                raise
            remedy = f"If each row is graded already, pass only {option('grade', grades[0])}."
            raise type(error)(f"{error} {remedy}") from None

    def _ingest(self, options: Options, stream: Stream | None, evidence: Evidence) -> Ingested:
        source, earlier = self.source, stream.layout if stream else None
        roles = self.roles or select(source, self.arguments, self.on, earlier, options.task)
        roles = cut_as(roles, earlier or self.like)
        roles = replace(roles, notes=(*roles.notes, *self.notes))
        may_be_tags = options.task == "undecided" and not roles.backtest
        if TASKS[options.task].has_sentences or (may_be_tags and names_tags(roles, options)):
            options, (source, roles) = (
                replace(options, task="entities"),
                as_sentences(source, roles),
            )
        has_sentences = may_be_tags and ids_repeat(source)
        loader = Loader(source, options, earlier, stream.items if stream else None)
        paths = [*(source.paths if source else ())]
        if isinstance(backtest := roles.backtest, Backtest) and backtest.history:
            paths += backtest.history.source.paths
            if source and source.distributed:  # workers get what is known at each cutoff
                origins = loader(
                    replace(roles, backtest=None),
                    replace(backtest, history=None).origins,
                    end_to_end,
                )
                backtest.past, backtest.history = (
                    backtest.history.at(origins) if origins else None,
                    None,
                )

        def tally(roles: Roles) -> Ingested:
            local = not (source and source.distributed)
            guess = _Ingestion(roles, options, stream, evidence, local, has_sentences)
            seen, done = settled(guess, lambda plan, *job: loader(_wider(roles, plan), *job))
            return done._replace(evidence=seen)

        if stream:
            check_for_stream(roles, source, earlier)
        done = tally(roles) if stream else with_bins(roles, loader, tally, _state_of)
        for name, ids in done.evidence.ids.items():
            if source and not roles.forecasts and ids.mostly_repeat and ids.same_cases():
                refuse_runs(source, roles, name, loader)
        for name, starts in done.evidence.starts.items():
            refuse_named_runs(name, starts, roles)
        if source and roles.truth_may_be_answer and not earlier:
            _refuse_answers_as_truth(source, done)
        return done._replace(evidence=replace(done.evidence, ids={}), paths=paths)

    def explore(self, done: Ingested, asked: bool | str | Sequence[str]) -> Exploration:
        """Search the rows that were ingested for weak slices."""
        state = _state_of(done)
        source = self.source
        if TASKS[state.options.task].has_sentences:
            source = as_sentences(source, done.roles)[0]
        loader = Loader(source, replace(state.options, mistakes=0), state.columns)
        return explore(self.source, done.roles, state, loader, asked)


def _wider(roles: Roles, plan: Plan | None) -> Roles:
    return replace(roles, given={**roles.given, **plan.more}) if plan else roles


def _state_of(done: Ingested) -> State:
    return done.accumulator.state()
