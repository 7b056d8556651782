"""One class per row, where the caller named no task: all rows together say which it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fourfold.errors import InputError
from fourfold.formulas.user_metrics import definition
from fourfold.stats.setting import Setting
from fourfold.tallies.setup import Options, check_same
from fourfold.tallies.state import State
from fourfold.tasks.binary import Binary
from fourfold.tasks.classification import Classes, SingleLabel, given_answers, with_logit_classes
from fourfold.tasks.multiclass import Multiclass
from fourfold.tasks.ordinal import Ordinal
from fourfold.tasks.plausibility import check_are_classes


class Undecided(SingleLabel):
    name = "undecided"
    options = Binary.options
    offers = (*Binary.offers, *Multiclass.offers)
    metrics = tuple(dict.fromkeys([*Binary.metrics, *Multiclass.metrics]))

    def settle(self, state: State) -> tuple[SingleLabel, Setting]:
        state = with_logit_classes(state)
        if state.options.labels is None:
            for name, cells in given_answers(state):
                check_are_classes(cells, state.columns.truth, name)
        classes = self.classes(state)
        task = Binary() if classes.two else Multiclass()
        return task, task.with_classes(state, classes)

    def with_classes(self, state: State, classes: Classes) -> Setting:
        raise AssertionError("an undecided task settles as another")


def shared_options(parts: Sequence[Options]) -> Options:
    """The options of states that are to merge. An undecided task fits any that it can be."""
    either = (Binary.name, Multiclass.name, Ordinal.name)
    named = next((part for part in parts if part.task in either), parts[0])
    for part in parts:
        if part.task == Undecided.name and named.task in either:
            part = replace(part, task=named.task)
        check_same(named, part, "The states to merge")
    declared = {name: metric for part in parts for name, metric in part.declared.items()}
    for name, metric in (item for part in parts for item in part.declared.items()):
        if metric is not declared[name] and definition(metric) != definition(declared[name]):
            raise InputError(
                f"The states to merge have different metrics by the name {name}. Give all the "
                "same function, or each a name= of its own."
            )
    return replace(
        named,
        required=tuple(dict.fromkeys(name for part in parts for name in part.required)),
        declared=declared,
        stored={name: m for part in parts for name, m in part.stored.items()},
    )
