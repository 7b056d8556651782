"""From opened data to an accumulator: every row, read under the plan that all rows support."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fourfold.columns.classes import alike, coded, is_positive, labels_of, spelling, usual_pair
from fourfold.columns.coded import Label
from fourfold.columns.containers import Column, read
from fourfold.columns.usual_names import called, kind_of
from fourfold.errors import InputError, listed, option, quoted
from fourfold.facts import Fact
from fourfold.inputs.accumulator import Accumulator, merged
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.exploring import explore
from fourfold.inputs.loader import NO_DATA, Loader
from fourfold.inputs.plans import DoubtfulTruthError, Plan, Signs, decide, truth_in_doubt
from fourfold.inputs.repeats import refuse_runs
from fourfold.inputs.roles import refuse_unnamed, select, wanted
from fourfold.inputs.slicing import check_for_stream, cut_as, with_bins
from fourfold.rows.batch import TRUTH, Role
from fourfold.sources.guesses import Guess, settled
from fourfold.sources.pairing import Paired
from fourfold.sources.source import Batch, Source
from fourfold.stats.weak_slices import Exploration
from fourfold.tallies.setup import Layout, Options
from fourfold.tallies.state import State
from fourfold.tasks import TASKS

R = TypeVar("R")

_MANY_ROWS = 20  # on which a model that is never wrong is suspect


class Stream(NamedTuple):
    """What earlier batches have settled and shown."""

    layout: Layout | None = None
    signs: Signs = Signs()
    items: int = 0


class Ingested(NamedTuple):
    accumulator: Accumulator
    roles: Roles
    """As they turned out."""
    signs: Signs = Signs()


@dataclass(frozen=True)
class _Ingestion(Guess[Loaded, Signs, Plan, Ingested]):
    roles: Roles
    options: Options
    stream: Stream | None
    local: bool

    @property
    def earlier(self) -> Layout | None:
        return self.stream.layout if self.stream else None

    def blank(self) -> Signs:
        return self.stream.signs if self.stream and self.local else Signs()

    def look(self, seen: Signs, batch: Loaded) -> Signs:
        return seen.with_batch(self.roles, batch, self.options)

    def decide(self, seen: Signs) -> Plan:
        return decide(seen, self.roles, self.options, self.earlier, self.stream is not None)

    def needs_more(self, plan: Plan) -> bool:
        return bool(plan.more)

    def work(self, plan: Plan, batches: Iterable[Loaded]) -> Ingested:
        roles, options = plan.applied(self.roles), replace(self.options, task=plan.task)
        accumulator = Accumulator(State(options), self.earlier)
        for number, batch in enumerate(batches):
            if not number:
                _check_options(roles, options)
            shaping = batch.shaping._replace(given=plan.moved(batch.shaping.given))
            batch = batch._replace(columns=plan.moved(batch.columns), shaping=shaping)
            # Workers send tallies, never rows.
            accumulator.add(roles, batch, streaming=self.stream is not None and self.local)
        return Ingested(accumulator, roles)

    def merge(self, results: Sequence[Ingested]) -> Ingested:
        parts = [result.accumulator for result in results]
        return Ingested(merged(parts, "The partitions"), results[0].roles)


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
    task = TASKS[options.task]
    if (TRUTH in roles.given) != task.has_truth:
        raise InputError(
            f"{option('task', task.name)} does not go with these columns. Pass either "
            f"{option('grade')} alone, or a truth and predictions, and leave the task to them."
        )
    scores = next((role for role in roles.given if role.part == "score"), None)
    task.check_options(options, score=scores, cost=roles.cost)
    if isinstance(options.threshold, Mapping):
        scored = [role.owner for role in roles.given if role.part == "score"]
        if unknown := [name for name in options.threshold if name not in scored]:
            raise InputError(
                f"{option('threshold')} names {listed(unknown)}, but the models with scores are "
                f"{listed(scored) or 'none'}. Use those names."
            )


def _loading(work: Callable[[Iterable[Loaded]], R], load: Loader, batches: Iterable[Batch]) -> R:
    return work(load(batches))


def read_rows(
    source: Source | None,
    load: Loader,
    work: Callable[[Iterable[Loaded]], R],
    merge: Callable[[Sequence[R]], R],
) -> R:
    """One pass over any source: `work` on each partition's batches, and `merge` on the results."""
    columns = wanted(load.roles, load.options)
    if source is None or not columns.names:
        return work(load([NO_DATA]))
    return source.fold(columns, partial(_loading, work, load), merge)


def _settled(
    source: Source | None, roles: Roles, options: Options, stream: Stream | None
) -> Ingested:
    local = not (source and source.distributed)
    if not local and not all(given.columns for given in roles.given.values()):
        raise InputError(
            "With a Dask or Spark frame, every column must be the name of one of its own."
        )
    guess = _Ingestion(roles, options, stream, local)

    def one_pass(
        plan: Plan | None, work: Callable[[Iterable[Loaded]], R], merge: Callable[[Sequence[R]], R]
    ) -> R:
        own = plan.reading(roles) if plan else roles
        load = Loader(
            own,
            options,
            guess.earlier,
            stream.items if stream else 0,
            bool(source and source.paths),
            local,
        )
        return read_rows(source, load, work, merge)

    signs, done = settled(guess, one_pass)
    for name, ids in signs.ids.items():
        if source and ids.same_cases and not roles.forecasts:
            refuse_runs(source, roles, name, ids)
    return done._replace(signs=replace(signs, ids={}))


def _equals_its_answers(done: Ingested) -> bool:
    """Whether the truth is the first model's decision on every row, however either is spelled."""
    state = done.accumulator.state()
    cells = None if state.is_empty else state.whole.cells[0]
    if cells is None or state.whole.rows < _MANY_ROWS or not TASKS[state.options.task].has_answers:
        return False
    truth, pred = cells.axes["truth"], cells.axes["pred"]
    pairs = np.unique(truth.codes.astype(np.int64) * len(pred.labels) + pred.codes)
    name = done.roles.models[0]
    lone = done.signs.lone.get(name) if state.columns.models[0].pred is None else None
    cut = lone and len(lone.bands) == 2 and lone.cut_gives_answers(name, state.options.positive)
    return bool(cut) or 1 < len(pairs) == len(truth.labels) == len(pred.labels)


def _class_of(label: Label) -> str:
    """One spelling for 1, `Yes` and `positive`, and one for their opposites."""
    return spelling(is_positive(label, None, ()) if usual_pair(label) else label)


def _other_truths(source: Source, roles: Roles) -> list[str]:
    """Columns that hold the classes of the one taken for the truth, on other rows than it does."""
    used = {n for role, own in roles.given.items() if role.part != "id" for n in own.columns}
    name = roles.given[TRUTH].name
    free = [n for n in source.columns if n not in used and kind_of(n) in (None, "maybe truth")]
    columns = {n: read(v, n) for n, v in source.sample([name, *free[:1000]]).items()}
    if (ours := columns.pop(name, None)) is None:
        return []
    classes = set(map(_class_of, labels_of(ours, len(ours))))

    def could_be(other: str) -> bool:
        if columns[other].shape != ours.shape:
            return False
        own = set(map(_class_of, labels_of(columns[other], 2 * len(classes))))
        fits = len(own & classes) > max(len(own), len(classes)) * 2 / 3
        both = (c.renamed(map(_class_of, c.labels)) for c in map(coded, (ours, columns[other])))
        return fits and not alike(*both).all()

    return list(filter(could_be, columns))


def _misguessed(source: Source, roles: Roles) -> list[Role]:
    """The guesses that a report can do without, and that do not hold what their names suggest."""
    numbers = "pred" if roles.forecasts else "score"
    spare = [r for r, g in roles.given.items() if g.guessed and r.part in (numbers, "id", "rival")]
    if source.distributed or not spare:
        return []

    def head(role: Role) -> Column | None:
        """Its first rows, if it has one plain value in each."""
        names = roles.given[role].columns[:1] if role in roles.given else ()
        return next((read(values, n) for n, values in source.sample(names).items()), None)

    def is_unfit(role: Role) -> bool:
        name, own = roles.given[role].columns[0], head(role)
        if (
            any(key.startswith((f"{name}.", f"{name}[0].")) for key in source.columns)
            and own is None
        ):
            return True  # records
        if role.part != numbers:
            return truth is not None and (own is None or len(own) != len(truth))
        labels = [0] if own is None else labels_of(own, 20)
        return all(isinstance(label, str) and not re.match(r"\W*\d", label) for label in labels)

    truth = head(TRUTH)
    return list(filter(is_unfit, spare))


@dataclass(frozen=True)
class Opened:
    """The caller's data and columns."""

    source: Source | None
    arguments: Mapping[str, Any]
    on: str | None = None
    notes: tuple[Fact, ...] = ()
    like: Layout | None = None
    """Of a run that this one is compared with, whose bins it takes."""

    def ingest(self, options: Options, stream: Stream | None = None) -> Ingested:
        """Every row."""
        source, earlier = self.source, stream.layout if stream else self.like
        roles = cut_as(select(source, self.arguments, self.on), earlier)
        roles = replace(roles, notes=(*roles.notes, *self.notes))
        if stream:
            check_for_stream(roles, source, earlier)
            return self._without_misguessed(options, stream, roles)
        again = partial(self._read_again, options, None)
        tally = partial(self._without_misguessed, options, None)
        return with_bins(roles, source, again, tally, lambda done: done.accumulator.state())

    def explore(self, done: Ingested, asked: bool | str | Sequence[str]) -> Exploration:
        """Search the rows that were ingested for weak slices."""
        state = done.accumulator.state()
        again = partial(self._read_again, state.options, state.columns)
        return explore(self.source, done.roles, state, again, asked)

    def _read_again(
        self,
        options: Options,
        layout: Layout | None,
        roles: Roles,
        work: Callable[[Iterable[Loaded]], R],
        merge: Callable[[Sequence[R]], R],
    ) -> R:
        load = Loader(roles, replace(options, mistakes=0), layout)
        return read_rows(self.source, load, work, merge)

    def _without_misguessed(
        self, options: Options, stream: Stream | None, roles: Roles
    ) -> Ingested:
        """A guess that cannot be read, such as a score of "high", is passed over."""
        try:
            return self._with_real_truth(roles, options, stream)
        except InputError:
            if not (self.source and (unfit := _misguessed(self.source, roles))):
                raise
        given = {role: own for role, own in roles.given.items() if role not in unfit}
        unused = (*roles.unused, *(roles.given[role].name for role in unfit if role.part != "id"))
        return self._with_real_truth(replace(roles, given=given, unused=unused), options, stream)

    def _with_truth(self, column: str) -> Opened:
        return replace(self, arguments={**self.arguments, "truth": column})

    def _with_real_truth(self, roles: Roles, options: Options, stream: Stream | None) -> Ingested:
        """A `label` that is only the model's own answer gives way to another column."""
        source = self.source
        if not (source and truth_in_doubt(roles)) or isinstance(source, Paired):
            return _settled(source, roles, options, stream)
        name, doubt = roles.given[TRUTH].name, None
        before = stream.layout.truth if stream and stream.layout else None
        if before and before != name and before in source.columns:
            return self._with_truth(before).ingest(options, stream)
        try:
            done = _settled(source, roles, options, stream)
            if before or not _equals_its_answers(done):
                return done
        except DoubtfulTruthError as error:
            doubt = error
        others = _other_truths(source, roles)
        if len(usual := called(others, "maybe truth")) == 1:
            return self._with_truth(usual[0]).ingest(options, stream)
        if doubt or others:
            raise doubt or InputError(
                f"{quoted(name)} equals the model's own decision on every row, so it may be the "
                f"prediction, and {listed(others)} could be the truth. Pass "
                f"{option('truth', others[0])}, or {option('truth', name)} if it is the truth."
            )
        return done
