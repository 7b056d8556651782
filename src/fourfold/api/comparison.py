"""Several runs, each in a table or a state of its own: paired by id, or else side by side."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from fourfold.api.evaluator import STATE_SUFFIX, Evaluator, report_of
from fourfold.api.options import FOR_REPORT, OPTIONS, make_options, refuse_unknown
from fourfold.api.report import Report
from fourfold.columns.classes import same_class
from fourfold.errors import InputError, InputTypeError, listed, option, quoted
from fourfold.inputs.datasets import READING, open_data, open_one, open_runs, opener
from fourfold.inputs.ingestion import Opened
from fourfold.inputs.roles import COLUMNS, OUTPUTS
from fourfold.sources.names import find_column
from fourfold.tallies.setup import Options
from fourfold.tallies.state import State
from fourfold.tasks import TASKS

Tallied = Evaluator | Mapping[str, Evaluator]
"""One set of rows, or runs on different rows."""


def compare(runs: Mapping[str, Any] | Sequence[Any], **arguments: Any) -> Report:
    """Compare runs with the first, each in a frame, a file, a saved state or an `Evaluator`.

    With `on`, or where the runs plainly share their ids, rows are paired, and truths that disagree
    are refused. Otherwise the runs are on different rows: nothing is pooled, and the report says
    how the data have shifted.

    Args:
        runs: A dict of name to run, or a list of paths, which are named after their files.
        **arguments: Those of `evaluate`. Column names apply to every run.

    >>> old = {"id": [1, 2, 3, 4], "gold": [0, 1, 1, 0], "pred": [0, 0, 0, 0]}
    >>> new = {"id": [4, 3, 2, 1], "gold": [0, 1, 1, 0], "pred": [0, 1, 0, 0]}
    >>> compare({"old": old, "new": new}, on="id")["accuracy", "new"].value
    0.75
    """
    refuse_unknown(arguments, (*COLUMNS, *OPTIONS, *READING, "explore"), "compare")
    return reported(tally_runs(runs, arguments), arguments)


def reported(tallied: Tallied, arguments: Mapping[str, Any]) -> Report:
    late = {name: arguments.get(name) for name in ("require", *FOR_REPORT)}
    return tallied.report(**late) if isinstance(tallied, Evaluator) else report_of(tallied, **late)


def tally_all(data: Any, arguments: Mapping[str, Any]) -> Tallied:
    """Everything that `evaluate` does before it reports."""
    options, columns = make_options(arguments), {name: arguments.get(name) for name in COLUMNS}
    return _tallied(open_data(data, columns, arguments), options, arguments.get("explore"))


def _refuse_search(explore: object) -> None:
    if explore:
        raise InputError(
            f"{option('explore')} searches one set of rows, but these runs are on different ones. "
            f"Pair them with {option('on')}, or report on each alone."
        )


def _for_run(options: Options, name: str, runs: Collection[str]) -> Options:
    """Thresholds may be given by the names of the runs, as the report calls its models that."""
    if isinstance(options.threshold, Mapping) and set(options.threshold) <= set(runs):
        return replace(options, threshold=options.threshold.get(name))
    return options


def _tallied(opened: Opened | Mapping[str, Opened], options: Options, explore: Any) -> Tallied:
    if isinstance(opened, Opened):
        return Evaluator._of(opened, options, explore)
    _refuse_search(explore)
    runs, like = dict[str, Evaluator](), None
    for name, own in opened.items():
        runs[name] = Evaluator._of(replace(own, like=like), _for_run(options, name, opened))
        like = like or runs[name]._accumulator.layout
    return runs


def _is_path(run: object) -> bool:
    return isinstance(run, (str, os.PathLike))


def _names_of(paths: Sequence[Any]) -> list[str]:
    """The files' stems, or where those are the same, the nearest folders that differ."""
    parts = [PurePath(os.path.abspath(path)).parts[::-1] for path in paths]
    stems = [PurePath(own[0].removesuffix(".gz")).stem for own in parts]
    for names in (stems, *zip(*parts, strict=False), [os.fspath(path) for path in paths]):
        if len(set(names)) == len(paths):
            return list(names)
    raise InputError("A run is given twice. Name each file once.")


def _named(runs: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if isinstance(runs, (list, tuple)) and all(map(_is_path, runs)):
        runs = dict(zip(_names_of(runs), runs, strict=True))
    if not isinstance(runs, Mapping):
        raise InputTypeError(
            'compare takes a dict of runs by name, as in {"old": a, "new": b}, or a list of paths. '
            f"For runs that are stacked in one table, pass {option('model')} to evaluate."
        )
    if len(runs) < 2:
        raise InputError(
            f"A comparison needs two runs or more. If one table holds them all, report on it with "
            f"{option('model')}."
        )
    return {str(name): run for name, run in runs.items()}


def _like_saved(opened: Opened, saved: State) -> Opened:
    """New data has the columns that a saved state had, unless the caller names others."""
    layout, columns = saved.columns, opened.source.columns if opened.source else ()

    def there(names: Iterable[str | None]) -> list[str] | None:
        found = [name for name in names if name]
        whole = all("*" in n or all(find_column(columns, x) for x in n.split(",")) for n in found)
        return found if found and whole else None

    cluster = None if layout.cluster_guessed else layout.cluster
    lone = {
        "truth": layout.truth,
        "weight": layout.weight,
        "count": layout.count,
        "cluster": cluster,
    }
    earlier: dict[str, Any] = {part: there([name]) and name for part, name in lone.items()}
    earlier["by"] = there(layout.by) and ["+".join(way) for way in layout.slicings]
    if isinstance(cost := layout.cost, tuple):
        lacking = any(isinstance(price, str) and not there([price]) for price in cost)
        earlier["cost"] = None if lacking else dict(zip(("fp", "fn"), cost, strict=True))
    else:
        earlier["cost"] = cost
    if all(opened.arguments.get(name) is None for name in OUTPUTS):
        models = layout.models
        earlier["pred" if layout.truth else "grade"] = there(m.pred for m in models)
        earlier["logits" if models[0].logits else "score"] = there(m.score for m in models)
    given = {name: value for name, value in opened.arguments.items() if value is not None}
    return replace(opened, arguments=earlier | given, like=layout)


def _as_asked(name: str, run: Evaluator, asked: Options, cost: object) -> Evaluator:
    """A state under the caller's options. Those that decided what it counted cannot change."""
    state = run._accumulator.state()
    model, options = state.columns.models[0], state.options
    threshold, positive = asked.threshold_of(model.name), asked.positive
    clashes = {"cost": cost is not None and state.columns.cost is None}
    if model.score and (threshold, positive) != (None, None):
        held = TASKS[options.task].settle(state)[1]
        clashes["threshold"] = threshold not in (None, held.outputs[0].threshold)
        clashes["positive"] = positive is not None and not same_class(positive, held.positive)
    if clash := next(filter(clashes.get, clashes), None):
        raise InputError(
            f"The state {quoted(name)} was not tallied with that {option(clash)}, so the runs "
            "would not be judged alike. Leave it out, or compare with the state's own data."
        )
    late = {k: v for k, v in _given(asked).items() if k in ("positive", "metrics", "declared")}
    if model.score and threshold is not None:
        late["threshold"] = threshold
    return run._with(replace(state, options=replace(options, **late)))


def _given(options: Options) -> dict[str, Any]:
    usual = Options()
    return {k: v for k, v in vars(options).items() if v != getattr(usual, k)}


def tally_runs(runs: Mapping[str, Any] | Sequence[Any], arguments: Mapping[str, Any]) -> Tallied:
    """Everything that `compare` does before it reports."""
    options, columns = make_options(arguments), {name: arguments.get(name) for name in COLUMNS}
    if arguments.get("model") is not None:
        raise InputError(f"{option('model')} is for runs in one table. Leave it out here.")
    named = _named(runs)
    states = {
        name: run
        if isinstance(run, Evaluator)
        else Evaluator.load(run, metrics=arguments.get("metrics"))
        for name, run in named.items()
        if isinstance(run, Evaluator) or (_is_path(run) and str(run).lower().endswith(STATE_SUFFIX))
    }
    open_run = opener(columns, arguments)
    sources = {name: open_run(run) for name, run in named.items() if name not in states}
    if not states:
        return _tallied(open_runs(sources, columns, arguments), options, arguments.get("explore"))
    if arguments.get("on") is not None and arguments.get("truth_file") is None:
        raise InputError(
            f"A state keeps no ids, so {listed(states)} cannot be paired. Leave out {option('on')}."
        )
    _refuse_search(arguments.get("explore"))
    saved = next(iter(states.values()))._accumulator.state()
    for name in named:
        asked = _for_run(options, name, named)
        if name in states:
            states[name] = _as_asked(name, states[name], asked, arguments.get("cost"))
        else:
            opened = _like_saved(open_one(sources[name], columns, arguments), saved)
            states[name] = Evaluator._of(opened, replace(saved.options, **_given(asked)))
    return {name: states[name] for name in named}
