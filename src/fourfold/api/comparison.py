"""Several runs, each in a table or a state of its own: paired by id, or else side by side."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

from fourfold.api.evaluator import STATE_SUFFIX, Evaluator, report_of
from fourfold.api.options import options_of, takes
from fourfold.api.report import Report
from fourfold.columns.classes import same_class
from fourfold.errors import InputError, InputTypeError, listed, option, quoted
from fourfold.inputs.arguments import names_in
from fourfold.inputs.datasets import (
    SeparateRuns,
    open_data,
    open_one,
    open_rankings,
    open_runs,
    opener,
)
from fourfold.inputs.ingestion import Opened
from fourfold.inputs.prices import read_cost
from fourfold.inputs.request import (
    CompareCall,
    Inputs,
    ReportChoices,
    Request,
    given_in,
)
from fourfold.sources.names import find_column, folded
from fourfold.sources.source import Source
from fourfold.tallies.setup import CostMatrix, Layout, Options
from fourfold.tallies.state import State
from fourfold.tasks import TASKS

Tallied = Evaluator | SeparateRuns[Evaluator]
"""One set of rows, or runs with rows of their own."""


@takes(CompareCall)
def compare(call: CompareCall) -> Report:
    """Compare runs with the first, each in a frame, a file, a saved state or an `Evaluator`.

    Runs are paired by `on`, by ids that they mostly share, or by truths that are the same row for
    row; missing ids and truths that disagree are refused. Otherwise, or with `on=False`, they are
    on other cases: nothing is pooled, and the report says how the data have shifted.

    `runs` is a dict of name to run, or a list of paths, which are named after their files. The
    other arguments are those of `evaluate`, and column names apply to every run.

    >>> old = {"id": [1, 2, 3, 4], "gold": [0, 1, 1, 0], "pred": [0, 0, 0, 0]}
    >>> new = {"id": [4, 3, 2, 1], "gold": [0, 1, 1, 0], "pred": [0, 1, 0, 0]}
    >>> compare({"old": old, "new": new}, on="id")["accuracy", "new"].value
    0.75
    """
    return reported(tally_runs(call.runs, call), call)


def reported(tallied: Tallied, arguments: Request) -> Report:
    if isinstance(tallied, Evaluator):
        return tallied.report(**given_in(arguments, ReportChoices))
    return report_of(tallied.runs, tallied.same_clusters, arguments)


def tally_all(data: Any, arguments: Request) -> Tallied:
    """Everything that `evaluate` does before it reports."""
    options = options_of(arguments)
    return _tallied(open_data(data, arguments, options), options, arguments.explore)


def _refuse_search(explore: object) -> None:
    if explore:
        raise InputError(
            f"{option('explore')} searches one set of rows, but these runs are on different ones. "
            f"Pair them row for row with {option('on')}, or report on each alone."
        )


def _for_run(options: Options, name: str, runs: Collection[str]) -> Options:
    """Thresholds may be given by the names of the runs, as the report calls its models that."""
    if isinstance(options.threshold, Mapping) and set(options.threshold) <= set(runs):
        return replace(options, threshold=options.threshold.get(name))
    return options


def _tallied(opened: Opened | SeparateRuns[Opened], options: Options, explore: Any) -> Tallied:
    if isinstance(opened, Opened):
        return Evaluator._of(opened, options, explore)
    _refuse_search(explore)
    runs, like = dict[str, Evaluator](), None
    for name, run in opened.runs.items():
        runs[name] = Evaluator._of(replace(run, like=like), _for_run(options, name, opened.runs))
        like = like or runs[name]._accumulator.layout
    return SeparateRuns(runs, opened.same_clusters)


def _is_path(run: object) -> bool:
    return isinstance(run, (str, os.PathLike))


def _names_of(paths: Sequence[Any]) -> list[str]:
    """The files' stems, or where those are the same, the nearest folders that differ."""
    steps = [[step.strip("/\\:") for step in PurePath(os.path.abspath(p)).parts] for p in paths]
    stems = tuple(PurePath(path[-1].removesuffix(".gz")).stem for path in steps)
    levels = [level for level in zip_longest(*map(reversed, steps)) if len(set(level)) > 1]
    # Reports are shared, so a name holds no more of a path than tells it from the others.
    joined = (
        ["/".join(filter(None, path)) for path in zip(*levels[depth::-1], strict=True)]
        for depth in range(len(levels))
    )
    for names in (stems, *levels, *joined):
        if len(set(names)) == len(paths) and all(names):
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
    if len(named := {str(name): run for name, run in runs.items()}) < len(runs):
        raise InputError(f"Some of the runs {listed(runs)} are spelled alike. Rename one.")
    return named


def _like_saved(opened: Opened, saved: State) -> Opened:
    """New data has the columns that a saved state had, unless the caller names others."""
    layout, columns = saved.columns, opened.source.columns if opened.source else ()

    def there(names: Iterable[str | None]) -> list[str] | None:
        saved = [name for name in names if name]
        whole = all("*" in n or all(find_column(columns, x) for x in n.split(",")) for n in saved)
        return saved if saved and whole else None

    lone = {
        "truth": layout.truth,
        "weight": layout.weight,
        "count": layout.count,
        "cluster": None
        if layout.cluster_guessed or layout.cluster == layout.series
        else layout.cluster,
        "series": layout.series,
        "cutoff": layout.cutoff,
        "time": None if layout.time_guessed else layout.time,
    }
    earlier: dict[str, Any] = {part: there([name]) and name for part, name in lone.items()}
    earlier["by"] = there(layout.by) and ["+".join(way) for way in layout.slicings]
    earlier["season"] = None if opened.arguments.history is None else layout.season
    if isinstance(cost := layout.cost, tuple):
        lacking = any(isinstance(price, str) and not there([price]) for price in cost)
        earlier["cost"] = None if lacking else dict(zip(("fp", "fn"), cost, strict=True))
    else:
        earlier["cost"] = cost
    if not opened.arguments.outputs:
        models = layout.models
        earlier["pred" if layout.truth else "grade"] = there(m.pred for m in models)
        earlier["human"] = there(m.human for m in models)
        earlier["logits" if models[0].logits else "score"] = there(m.score for m in models)
    arguments = replace(opened.arguments, **earlier | given_in(opened.arguments, Inputs))
    return replace(opened, arguments=arguments, like=layout)


def _same_slices(by: object, layout: Layout) -> bool:
    """Whether a state has every way of slicing that `by` asks for."""
    columns = {folded(repr(cut)): cut.column for cut in layout.cuts}
    ways = {folded("+".join(way)) for way in layout.slicings}
    return all(
        folded("+".join(columns.get(folded(p), re.sub(r":\d+$", "", p)) for p in way.split("+")))
        in ways
        for way in (map(str, by) if isinstance(by, Mapping) else names_in(by))
    ) and bool(ways)


def _clashes(
    state: State, asked: Options, arguments: Request, sources: Collection[Source]
) -> dict[str, bool]:
    """For each argument that decided what a state counted, whether the caller's is another."""
    layout, options, model = state.columns, state.options, state.columns.models[0]

    def differs(ours: object, saved: object) -> bool:
        """New data may call a column otherwise than the state did."""
        if not isinstance(saved, str) or isinstance(ours, float | bool):
            return bool(saved != ours) if isinstance(ours, float | CostMatrix) else True
        renamed = sources and not any(find_column(source.columns, saved) for source in sources)
        return not (renamed or (isinstance(ours, str) and folded(ours) == folded(saved)))

    cost, cluster, time = read_cost(arguments.cost), arguments.cluster, arguments.time
    task, setting = TASKS[options.task].settle(state)
    threshold = setting.outputs[0].threshold if model.score else None
    clashes = {
        "task": asked.task != task.name,
        "labels": asked.labels != options.labels and asked.labels != tuple(setting.classes),
        "ignore": set(asked.ignore) != set(options.ignore),
        "normalize": asked.normalize != options.normalize,
        "split": asked.split != options.split,
        "missing": options.missing not in ("raise", asked.missing),
        "threshold": bool(model.score) and asked.threshold_of(model.name) not in (None, threshold),
        "positive": bool(model.score) and not same_class(asked.positive, setting.positive),
        "weight": differs(arguments.weight, layout.weight),
        "cluster": bool(layout.cluster) if cluster is False else differs(cluster, layout.cluster),
        "time": bool(layout.time) if time is False else differs(time, layout.time),
        "by": not _same_slices(arguments.by, layout),
        "cost": any(map(differs, (cost["fp"], cost["fn"]), layout.cost))
        if isinstance(cost, dict) and isinstance(layout.cost, tuple)
        else isinstance(cost, dict) or cost != layout.cost,
    }
    if not sources:  # These say how to read new data, and there is none.
        saved = {"truth": layout.truth, "count": layout.count}
        saved |= {
            "pred": model.pred,
            "grade": model.pred,
            "score": model.score,
            "human": model.human,
        }
        for name, value in given_in(arguments, Inputs).items():
            column = saved.get(name.replace("logits", "score"))
            clashes.setdefault(name, list(map(folded, names_in(value))) != [folded(column)])
        clashes |= {"on": False, "mistakes": asked.mistakes != options.mistakes}
    return clashes


def _as_asked(
    name: str,
    run: Evaluator,
    asked: Options,
    arguments: Request,
    sources: Collection[Source],
) -> Evaluator:
    """A state under the caller's options. Those that decided what it counted cannot change."""
    state = run._accumulator.state()
    for argument, clashes in _clashes(state, asked, arguments, sources).items():
        if clashes and getattr(arguments, argument) is not None:
            raise InputError(
                f"The state {quoted(name)} was not tallied with that {option(argument)}, so the "
                "runs would not be judged alike. Leave it out, or compare with the state's data."
            )
    late = {k: v for k, v in _given(asked).items() if k in ("positive", "metrics", "declared")}
    model = state.columns.models[0]
    if model.score and (threshold := asked.threshold_of(model.name)) is not None:
        late["threshold"] = threshold
    return run._with(replace(state, options=replace(state.options, **late)))


def _refuse_unlike(runs: Mapping[str, Evaluator]) -> None:
    """Refuse runs whose rows were weighted, priced or left out by different rules."""

    def rules(run: Evaluator) -> dict[str, object]:
        state = run._accumulator.state()
        cost: object = state.columns.cost
        if isinstance(cost, tuple):
            cost = [None if isinstance(price, str) else price for price in cost]
        weighted, ignored = bool(state.columns.weight), set(state.options.ignore)
        normalize = state.options.normalize
        past = {"history": bool(state.columns.season), "season": state.columns.season}
        shared = {"cost": cost, "weight": weighted, "ignore": ignored, "normalize": normalize}
        return {**shared, **past, "human": bool(state.columns.models[0].human)}

    (first, ours), *others = ((name, rules(run)) for name, run in runs.items())
    for name, theirs in others:
        if unlike := [argument for argument in ours if ours[argument] != theirs[argument]]:
            raise InputError(
                f"The runs {listed([first, name])} differ in {option(unlike[0])}, so they would "
                "not be judged alike. Tally them the same way; if new data has another name for "
                f"a column, pass that as {option(unlike[0])}."
            )


def _given(options: Options) -> dict[str, Any]:
    usual = Options()
    return {k: v for k, v in vars(options).items() if v != getattr(usual, k)}


def tally_runs(runs: Mapping[str, Any] | Sequence[Any], arguments: Request) -> Tallied:
    """Everything that `compare` does before it reports."""
    options = options_of(arguments)
    if arguments.model is not None:
        raise InputError(f"{option('model')} is for runs in one table. Leave it out here.")
    named = _named(runs)
    states = {
        name: run if isinstance(run, Evaluator) else Evaluator.load(run, metrics=arguments.metrics)
        for name, run in named.items()
        if isinstance(run, Evaluator) or (_is_path(run) and str(run).lower().endswith(STATE_SUFFIX))
    }
    open_run = opener(arguments)
    sources = {name: open_run(run) for name, run in named.items() if name not in states}
    if not states:
        opened = open_rankings(sources, arguments, options) or open_runs(sources, arguments)
        return _tallied(opened, options, arguments.explore)
    if arguments.on not in (None, False) and arguments.truth_file is None:
        raise InputError(
            f"A state keeps no ids, so {listed(states)} cannot be paired. Leave out {option('on')}."
        )
    _refuse_search(arguments.explore)
    saved = next(iter(states.values()))._accumulator.state()
    for name in named:
        asked = _for_run(options, name, named)
        if name in states:
            states[name] = _as_asked(name, states[name], asked, arguments, sources.values())
        else:
            asked, source = replace(saved.options, **_given(asked)), sources[name]
            like = _like_saved(Opened(source, arguments), saved).arguments
            ranked = open_rankings({name: source}, like, asked)
            run = (
                ranked
                if isinstance(ranked, Opened)
                else _like_saved(open_one(source, like if like.grade else arguments), saved)
            )
            states[name] = Evaluator._of(replace(run, like=saved.columns), asked)
    states = {name: states[name] for name in named}
    _refuse_unlike(states)
    return SeparateRuns(states)
