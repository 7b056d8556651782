"""The same report, from rows that never sit in one place."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

from fourfold.api.options import (
    TASK_NAMES,
    declared_metrics,
    make_options,
    method_takes,
    report_options,
)
from fourfold.api.report import Report
from fourfold.assembly.runs import assemble_runs
from fourfold.assembly.single import assemble
from fourfold.errors import InputError, listed, option
from fourfold.formulas.catalogue import find
from fourfold.inputs.accumulator import BATCHES, Accumulator, is_bare, merged
from fourfold.inputs.batches import Stream
from fourfold.inputs.datasets import open_data
from fourfold.inputs.evidence import Evidence
from fourfold.inputs.ingestion import Opened
from fourfold.inputs.prices import read_cost
from fourfold.inputs.request import (
    EvaluatorCall,
    ReportChoices,
    SideColumns,
    UpdateCall,
    given_in,
)
from fourfold.slices.weak_slices import NOT_EXPLORED
from fourfold.tallies.setup import CostMatrix, Options
from fourfold.tallies.state import State
from fourfold.verdicts.rules import Rule, Rules, named_metrics, parse_rules

STATE_SUFFIX = ".tally"
_KINDS: dict[str, Any] = {
    "cost": str | float | CostMatrix,
    "class_axis": Integral,
    "season": Integral,
}


def _names_only(call: EvaluatorCall) -> dict[str, Any]:
    """What applies to every update can name columns, but cannot hold one batch's values."""
    names = given_in(replace(call, cost=read_cost(call.cost)), SideColumns)
    for name, value in names.items():
        parts = [*value.values()] if isinstance(value, dict) else value
        parts = parts if isinstance(parts, list | tuple) else [parts]
        if not (value is False or all(isinstance(part, _KINDS.get(name, str)) for part in parts)):
            raise InputError(f"Here {name}= takes column names. Pass a batch's values to update.")
    return names


def _requiring(options: Options, rules: Sequence[Rule]) -> Options:
    return replace(
        options, required=tuple(dict.fromkeys([*options.required, *named_metrics(rules)]))
    )


class Evaluator:
    """Tallies batches of rows, merges with others, and reports at any time.

    It takes the options of `evaluate`, but `task` is needed: one batch cannot tell. `by`,
    `weight`, `count`, `cluster`, `time` and `cost` given here apply to every update.

    >>> state = Evaluator(task="binary")
    >>> _ = state.update([0, 0], score=[0.1, 0.4]).update([1, 1], score=[0.35, 0.8])
    >>> state.report()["roc_auc"].value
    0.75
    """

    @method_takes(EvaluatorCall)
    def __init__(self, call: EvaluatorCall) -> None:
        if call.task is None:
            raise InputError(
                f"An Evaluator needs task=, as one batch cannot tell. Use {listed(TASK_NAMES)}."
            )
        self._start(Accumulator(State(make_options(call, call.cost))))
        rules = [rule.text for rule in self._rules(call.require)]
        self._defaults = _names_only(call) | {"require": rules, "history": call.history}

    def _start(self, accumulator: Accumulator) -> Self:
        self._accumulator, self._evidence, self._bare = accumulator, Evidence(), False
        self._inputs, self._explored = list[Any](), NOT_EXPLORED
        self._defaults = dict[str, Any]()
        """The `SideColumns` and the rules of every batch and report, as they are saved."""
        return self

    @classmethod
    def _of(cls, opened: Opened, options: Options, explore: Any = None) -> Self:
        """Of one call's rows, which are not copied; the task may be left to them."""
        done = opened.ingest(options)
        self = cls.__new__(cls)._start(done.accumulator)
        self._explored = opened.explore(done, explore) if explore else NOT_EXPLORED
        self._inputs += done.paths
        return self

    def _with(self, state: State) -> Self:
        """Another like this one, but for its state."""
        other = copy(self)
        other._accumulator = Accumulator(state)
        return other

    def reset(self) -> Self:
        """Forget every row but keep the options, as between epochs, and return this evaluator.

        >>> state = Evaluator("binary").update([0, 1], [1, 0])
        >>> state.reset().update([0, 1], [0, 1]).report()["accuracy"].value
        1.0
        """
        defaults = self._defaults
        self._start(Accumulator(State(self._accumulator.options)))._defaults = defaults
        return self

    @method_takes(UpdateCall)
    def update(self, call: UpdateCall) -> Self:
        """Add a batch, given as `evaluate` takes it, and return this evaluator.

        A refused batch changes nothing, and the caller may reuse its arrays afterwards.

        >>> Evaluator("regression").update([1.0, 2.0], [1.5, 2.0]).report()["mae"].value
        0.25
        """
        given = {name: value for name, value in vars(call).items() if value is not None}
        ours = self._accumulator
        if self._bare and ours.takes_unchecked(given):
            return self
        defaults: dict[str, Any] = {k: v for k, v in self._defaults.items() if k != "require"}
        defaults |= {"on": None} if call.data is None else {}
        opened = open_data(call.data, replace(call, **defaults | given), ours.options)
        if not isinstance(opened, Opened):
            raise InputError(
                f"In an update, {option('model')} needs the id column as {option('on')}."
            )
        done = opened.ingest(ours.options, Stream(ours.layout, ours.items), self._evidence)
        if ours.could_be_spoiled_by(done.accumulator):
            self._refuse_spoiled(merged([ours, done.accumulator], BATCHES))
        ours.absorb([done.accumulator], BATCHES)
        self._inputs += done.paths
        self._evidence = done.evidence
        bare = call.data is None and all(map(is_bare, given.values()))
        self._bare = bare and not any(x.in_doubt for x in done.evidence.scores.values())
        return self

    def _refusal(self) -> InputError | None:
        """Why no report can be made, if none can."""
        try:
            self.report()
        except InputError as refusal:
            return refusal
        return None

    def _refuse_spoiled(self, whole: Accumulator) -> None:
        """Refuse more rows if a report can be made without them, and none with them."""
        if (refusal := self._with(whole.state())._refusal()) and not self._refusal():
            raise InputError(f"With these rows no report could be made. {refusal}")

    def merge(self, *others: Evaluator) -> Self:
        """Add the rows of other evaluators, which stay as they are, and return this one.

        >>> monday = Evaluator("multiclass").update(["a", "b"], ["a", "a"])
        >>> tuesday = Evaluator("multiclass").update(["c", "b"], ["c", "b"])
        >>> monday.merge(tuesday).report()["accuracy"].value
        0.75
        """
        if wrong := [type(other).__name__ for other in others if not isinstance(other, Evaluator)]:
            raise TypeError(f"merge takes evaluators, not {wrong[0]}; unpack a list with *.")
        whole = merged([self._accumulator, *(other._accumulator for other in others)])
        evidence = self._evidence
        for other in others:
            evidence = evidence.with_doubts(other._evidence.doubts) | other._evidence
        for model in whole.layout.models if whole.layout else ():
            if model.pred and (lone := evidence.scores.get(model.name)):
                lone.confirm(model.score_meaning, whole.options.positive)
        if any(self._accumulator.could_be_spoiled_by(other._accumulator) for other in others):
            self._refuse_spoiled(whole)
        self._accumulator, self._evidence, self._bare = whole, evidence, False
        self._inputs += [path for other in others for path in other._inputs]
        return self

    @method_takes(ReportChoices)
    def report(self, choices: ReportChoices) -> Report:
        """The report of all rows so far. These options need no new pass over them.

        >>> state = Evaluator("binary").update([0, 1, 1, 1], [0, 1, 1, 0])
        >>> state.report(require="accuracy>=0.7", confidence=0.9).passed
        True
        """
        state, rules = self._ready(choices), self._rules(choices.require)
        state = replace(state, options=_requiring(state.options, rules))
        return Report(assemble(state, self._explored), rules, list(self._inputs))

    def _ready(self, choices: ReportChoices) -> State:
        state = self._accumulator.state()
        return replace(state, options=replace(state.options, **report_options(choices)))

    def _rules(self, more: Rules) -> list[Rule]:
        options = self._accumulator.options
        declared = [
            name for name in (*(options.metrics or ()), *options.declared) if find(name) is None
        ]
        return parse_rules(self._defaults.get("require"), declared) + parse_rules(more, declared)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state to a file, whole or not at all. docs/streams.md gives the format.

        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "monday.tally")
        ...     Evaluator("binary").update([0, 1], [0, 0]).save(path)
        ...     Evaluator.load(path).report()["accuracy"].value
        0.5
        """
        from fourfold.storage.states import encode
        from fourfold.storage.targets import check_target, write_whole

        check_target(path, self._inputs)
        defaults = {name: value for name, value in self._defaults.items() if name != "history"}
        write_whole(path, encode(self._accumulator.state(), defaults))

    @classmethod
    def load(cls, path: str | os.PathLike[str], metrics: Any = None) -> Self:
        """Read what `save` wrote, as its example shows. No code in the file can run.

        A state holds no code either, so pass again any `metrics` that you declared.
        """
        from fourfold.storage.states import decode

        state, defaults = decode(path)
        state = replace(state, options=replace(state.options, declared=declared_metrics(metrics)))
        self = cls.__new__(cls)._start(Accumulator(state))
        self._defaults = defaults
        return self


def report_of(
    runs: Mapping[str, Evaluator],
    same_clusters: bool,
    choices: ReportChoices,
) -> Report:
    """Runs on different rows, each set against the first."""
    rules = next(iter(runs.values()))._rules(choices.require)
    states = {name: run._ready(choices) for name, run in runs.items()}
    states = {name: replace(s, options=_requiring(s.options, rules)) for name, s in states.items()}
    inputs = [path for run in runs.values() for path in run._inputs]
    return Report(assemble_runs(states, same_clusters), rules, inputs)
