"""Which column plays which part: as the caller says, and else as is guessed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fourfold.columns import times
from fourfold.columns.classes import alike, coded, spelling
from fourfold.columns.coded import Coded
from fourfold.columns.numbers import count_fractions
from fourfold.columns.parameters import check_count
from fourfold.columns.usual_names import PREDS, SCORES, called, kind_of, letters
from fourfold.errors import InputError, listed, option
from fourfold.inputs import backtests
from fourfold.inputs.arguments import columns_in, named_outputs, names_in, resolve, resolve_several
from fourfold.inputs.batches import Roles
from fourfold.inputs.guessing import Guesser, Head, first_rows, guessed, refuse_unnamed
from fourfold.inputs.pooling import columns_to_watch
from fourfold.inputs.prices import read_cost
from fourfold.inputs.request import Inputs
from fourfold.inputs.slicing import slice_roles
from fourfold.rows.batch import CUTOFF, SERIES, TIME, TRUTH, Given, Part, Role
from fourfold.sources.names import find_column
from fourfold.sources.pairing import Paired
from fourfold.sources.source import Source
from fourfold.tallies.setup import Layout
from fourfold.wording import shown

_MOST_AXES = 64
_AT_EACH_END = 8  # columns, where tools put what they add to a table


def _head(source: Source, arguments: Inputs, taken: set[str]) -> Head:
    """The first rows of the columns with usual names, and of those at either end of the table."""
    free = [name for name in source.columns if name not in taken]
    unnamed = (not arguments.outputs) + (arguments.truth is None)
    if len(free) <= unnamed and len(source.paths) < 2:
        return {}
    doubts = called(free, "truth", "either", "maybe truth", "maybe case", "confidence", "model")
    # There a look costs a job or a join of its own.
    if (source.distributed or isinstance(source, Paired)) and len(doubts) < 2:
        return {}
    usual = [name for name in free if kind_of(name)][: 4 * _AT_EACH_END]
    names = [*usual, *free[:_AT_EACH_END], *free[-_AT_EACH_END:]]
    return first_rows(source, list(dict.fromkeys(names)))


def _truth(table: Guesser | None, arguments: Inputs) -> Given | None:
    if arguments.truth is not None:
        return resolve(table.available if table else None, "truth", arguments.truth)
    if arguments.grade is not None:
        return None
    if table is None:
        raise InputError(
            f"There is no truth. Pass its values, or {option('data')} that holds it; or "
            f"{option('grade')} for a pass, a fail or a mark on each row."
        )
    named = named_outputs(table.available, arguments)
    if name := table.truth(named):
        return guessed(name, "truth")
    usual = called(table.available, *PREDS, *SCORES) or table.convention.forecasts
    return refuse_unnamed(table.available, truth=True, model=not (named or usual))


def find_truth(columns: Sequence[str] | None, arguments: Inputs) -> Given | None:
    """The truth, as far as names can tell. None where there are grades."""
    named = columns_in(named_outputs(columns, arguments).values())
    return _truth(None if columns is None else Guesser(columns, named), arguments)


def side_roles(columns: Sequence[str] | None, arguments: Inputs, forecasts: bool) -> Roles:
    """The columns that are never guessed, and the options that say how columns lie."""
    cost, axis = read_cost(arguments.cost), arguments.class_axis
    values: dict[Part, Any] = {
        "weight": arguments.weight,
        "count": arguments.count,
        "cluster": None if arguments.cluster is False else arguments.cluster,
        "time": None if arguments.time is False else arguments.time,
    }
    if isinstance(cost, dict):
        prices: dict[Part, Any] = {"cost_fp": cost["fp"], "cost_fn": cost["fn"]}
        values |= {part: price for part, price in prices.items() if not isinstance(price, float)}
        cost = {key: price if isinstance(price, float) else None for key, price in cost.items()}
    given = {
        Role(p): resolve(columns, p, value) for p, value in values.items() if value is not None
    }
    given |= backtests.key_roles(columns, arguments) if forecasts else {}
    derives = (
        forecasts
        and "horizon" in str(names_in(arguments.by))
        and not find_column(columns or (), "horizon")
    )
    known = [*(columns or ()), "horizon"] if derives else columns
    slices, crossed = slice_roles(arguments.by, known, partial(resolve_several, known, "by"))
    for role, by in slices.items():
        if derives and by.columns == ("horizon",):
            slices[role] = by._replace(columns=(), cut=by.cut or 0, derived=True)
    return Roles(
        slices | given,
        cost,
        columns or (),
        finds_clusters=arguments.cluster is None,
        class_axis=axis if axis is None else check_count("class_axis", axis, -_MOST_AXES),
        crossed=crossed,
    )


def _run(table: Guesser | None, arguments: Inputs, truth: Given | None, forecasts: bool) -> Roles:
    """The truth and the models in one run's columns, with the quantiles of forecasts."""
    run, columns = _models(table, arguments, truth), table.available if table else None
    quantiles = (
        backtests.quantile_roles(columns, arguments.quantiles, run.given) if forecasts else {}
    )
    return replace(run, given={**run.given, **quantiles})


def _models(table: Guesser | None, arguments: Inputs, truth: Given | None) -> Roles:
    named = named_outputs(table.available if table else None, arguments)
    if truth is None or table is None:
        return Roles({TRUTH: truth} | named if truth else named)
    if shared := columns_in(named.values()) & set(truth.columns):
        raise InputError(
            f"The column {listed(shared)} is both the truth and a prediction, which would "
            "score perfectly. Name another column for one of them."
        )
    table = replace(table, taken={*table.taken, *columns_in([truth, *named.values()])})
    outputs = (
        table.answers_beside(named, truth.name) | named if named else table.outputs(truth.name)
    )
    pred = next((given.name for role, given in outputs.items() if role.part == "pred"), "")
    if truth.guessed:
        table.refuse_other_truths(truth.name, pred)
    notes, renumbered = [], False
    if indexed := table.renumbered(truth.name, pred):
        pairs = zip(*(coded(table.head[n]).tolist() for n in (indexed, truth.name)), strict=True)
        key = sorted(
            {f"{spelling(new)} is {shown(str(old).removesuffix('.0'))}" for new, old in pairs}
        )
        advice = f": if the predictions follow it, pass {option('truth', shown(indexed))}"
        note = f"{shown(indexed)} renumbers {shown(truth.name)} ({', '.join(key[:3])})"
        notes = [f"{note}{advice * (not truth.guessed)}."]
        renumbered = truth.guessed and not isinstance(table.head[truth.name], Coded)
        truth = guessed(indexed, "truth") if truth.guessed else truth
    used = {name.partition("[")[0] for name in columns_in(outputs.values())}
    spare = [name for name in table.columns if name not in used and name not in table.sliced]
    before = table.earlier.models[0].name if table.earlier else "scores"
    owner = next((role.owner for role in outputs), before)
    usual = called(spare, "truth", "either", *PREDS, *SCORES, "weight")
    usual += [name for name in table.convention.outputs_in(table.columns) if name in spare]
    return Roles(
        {TRUTH: truth} | outputs,
        spare={} if named else {owner: {name: name for name in spare}},
        unused=tuple(usual),
        renumbered=renumbered,
        notes=tuple(notes),
    )


def _side_by_side(runs: Mapping[str, Roles], paired: Paired) -> Roles:
    """Each run's models, named after it, in the columns of the table that pairs the runs."""
    given, spare = dict[Role, Given](), dict[str, dict[str, str]]()
    for name, run in runs.items():
        for role, output in run.given.items():
            if role == TRUTH:
                given.setdefault(TRUTH, output)
                continue
            model = f"{name}: {role.owner}" if run.models[1:] else name
            columns = tuple(paired.column(name, column) for column in output.columns)
            given[role._replace(owner=model)] = output._replace(columns=columns)
        for names in [] if run.models[1:] else run.spare.values():
            spare[name] = {column: paired.column(name, column) for column in names}
    unused = tuple(name for run in runs.values() for name in run.unused)
    return replace(next(iter(runs.values())), given=given, spare=spare, unused=unused)


def _offering_grade(source: Source, run: Roles, truth: str, grade: str) -> Roles:
    """With a note on a tool's own grade. Guessed answers are refused unless they bear it out."""
    answers = f"{next(iter(run.models), '')}[0]"
    head = first_rows(source, [truth, answers, grade])
    if len(head) == 3 and not alike(alike(head[truth], head[answers]), head[grade]).all():
        raise InputError(
            f"The log's own grade is not whether {shown(run.models[0])} equals {shown(truth)}. To "
            f"score that all the same, name them with {option('pred')} and {option('truth')}."
        )
    note = f"The log has a grade of its own: to report that, pass only {option('grade', grade)}."
    return replace(run, notes=(*run.notes, note))


def _with_dates(source: Source, roles: Roles, head: Head, earlier: Layout | None) -> Roles:
    """With a column of dates that has a usual name. It is read at once beside clear quantities."""
    scored = [given for role, given in roles.given.items() if role.part in ("truth", "pred")]
    free = {letters(n): n for n in source.columns if n not in columns_in(scored)}
    names = [free[name] for name in times.NAMES if name in free]
    if earlier:
        names = [name for name in names if earlier.time_guessed and name == earlier.time]
    elif names and not head:  # a look that had been spared
        head = first_rows(source, [*names, *columns_in(scored)])
    # The first rows can be empty, and then the rest decide.
    names = [n for n in names if n not in head or times.could_be_dates(head[n])]
    if not names:
        return roles
    amounts = any(count_fractions(head[n], 0) for n in columns_in(scored) if n in head)
    given = {TIME: guessed(names[0])} if amounts or earlier else {}
    return replace(roles, given={**roles.given, **given}, dates=names[0])


def select(
    source: Source | None, arguments: Inputs, on: str | None, earlier: Layout | None, task: str
) -> Roles:
    """Resolve the arguments against the data's columns, and guess those that were left out.

    A stream's later batches are not guessed at anew: they get the columns of `earlier` ones.
    """
    columns = source.columns if source else None
    forecasts = backtests.is_forecast(columns or (), arguments, task)
    roles = side_roles(columns, arguments, forecasts)
    if source is None:
        run = _run(None, arguments, _truth(None, arguments), forecasts)
        roles = replace(roles, given={**roles.given, **run.given})
        return backtests.as_forecasts(roles, arguments) if forecasts else roles
    sliced = columns_in(given for role, given in roles.given.items() if role.part == "by")
    taken = columns_in(given for role, given in roles.given.items() if role.part != "by")
    head = {} if earlier else _head(source, arguments, taken)
    taken |= columns_in(named_outputs(columns, arguments).values())
    taken |= {*names_in(arguments.quantiles), on or ""}
    if earlier and earlier.truth in source.columns:
        used = {earlier.truth, *(name for m in earlier.models for name in (m.pred, m.score))}
        taken |= {name for name in source.columns if kind_of(name) and name not in used}
    table = Guesser(source.columns, taken, head, sliced, earlier)
    truth, on = _truth(table, arguments), on and resolve(columns, "on", on).name
    if isinstance(source, Paired):
        tables = {run: replace(table, available=source.columns_of(run)) for run in source.runs}
        run = _side_by_side(
            {n: _run(t, arguments, truth, forecasts) for n, t in tables.items()}, source
        )
        run = replace(run, notes=(*run.notes, f"Runs are paired by {shown(on)}."))
    else:
        run = _run(table, arguments, truth, forecasts)
        grades = table.convention.grades and table.convention.grades_in(source.columns)
        if grades and truth and not (arguments.outputs or earlier):
            run = _offering_grade(source, run, truth.name, grades[0])
    given = {**roles.given, **run.given}
    playing = columns_in(given.values())
    others = [name for name in source.columns if name not in playing]
    roles = replace(
        roles,
        given=given,
        spare=run.spare,
        renumbered=run.renumbered,
        unused=(*run.unused, *([] if on else called(others, "model"))),
        forecasts=table.convention.forecasts and truth is not None,
        case_id=on or next(iter(called([*others, *sliced], "case", "subject")), None),
        notes=run.notes,
    )
    watched = columns_to_watch(source, roles, head, on)
    watched = {r: given for r, given in watched.items() if r.owner not in table.convention.misnamed}
    if forecasts:
        keyed = SERIES in given or CUTOFF in given  # which then tell the rows apart
        given |= {
            role: column for role, column in watched.items() if role.part == "split" or not keyed
        }
        series = next(iter(given.get(SERIES, Given("")).columns), roles.case_id)
        return backtests.as_forecasts(replace(roles, given=given, case_id=series), arguments)
    roles = replace(roles, given=given | watched)
    return roles if arguments.time is not None else _with_dates(source, roles, head, earlier)
