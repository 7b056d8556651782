"""The caller's data as tables to score: joined to a truth file, split into runs, or paired."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fourfold.columns.usual_names import (
    PREDS,
    SCORES,
    called,
    is_unnamed,
    kind_of,
    letters,
    names_question,
    spellings,
)
from fourfold.errors import InputError, InputTypeError, listed, option, quoted
from fourfold.inputs.arguments import names_in
from fourfold.inputs.backtests import is_forecast, key_arguments
from fourfold.inputs.conventions import convention_of
from fourfold.inputs.guessing import first_rows
from fourfold.inputs.ids import BEYOND_CHANCE, is_designed
from fourfold.inputs.ingestion import Opened
from fourfold.inputs.rankings import has_queries, is_ranking, open_ranking
from fourfold.inputs.request import (
    Inputs,
    Predictions,
    Reading,
    SideColumns,
    given_in,
)
from fourfold.inputs.roles import find_truth
from fourfold.sources import open_source
from fourfold.sources.distributed import DistributedSource
from fourfold.sources.names import column_of, find_column, folded
from fourfold.sources.pairing import (
    Paired,
    ShuffledRuns,
    WithId,
    as_table,
    join_truth,
    side_by_side,
    split_runs,
)
from fourfold.sources.source import Source, UnpairedError
from fourfold.tallies.setup import Options, turned_off
from fourfold.wording import shown

if TYPE_CHECKING:
    from fourfold.sources.join import Match

T = TypeVar("T")

_USUAL = tuple(spellings("truth", "either", *PREDS, *SCORES))
_BENCHMARKS = ("benchmark", "suite", "dataset", "task", "taskname")


@dataclass(frozen=True)
class SeparateRuns(Generic[T]):
    """Runs that are each scored on their own rows."""

    runs: dict[str, T]
    same_clusters: bool = False
    """Whether they sample the same cases, which are their clusters and pair them."""


def opener(arguments: Inputs) -> Callable[[Any], Source]:
    """Opens data, finding a file's header by the names that it should hold."""
    return partial(
        open_source,
        named=[*names_in(*_columns(arguments)), *_mentioned(arguments.model)],
        usual=_USUAL,
        grades=_mentioned(arguments.grade),
        sheet=arguments.sheet,
        encoding=arguments.encoding,
    )


def _columns(arguments: Inputs) -> list[Any]:
    return [*given_in(arguments, Predictions).values(), *given_in(arguments, SideColumns).values()]


def _shared(arguments: Inputs) -> list[str]:
    """The names of the columns that paired runs take from the first run."""
    return _mentioned(
        arguments.by, arguments.weight, arguments.count, arguments.cost, arguments.time
    )


def _id_columns(arguments: Inputs) -> list[str]:
    """The columns that `on` names: none if it is None or False."""
    if (on := arguments.on) is None or on is False:
        return []
    names: list[Any] = list(on) if isinstance(on, (list, tuple)) else [on]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputTypeError(
            f"{option('on')} takes the name of the id column or a list of names, not values. "
            f"For runs on other cases, pass {turned_off('on')}."
        )
    return list(dict.fromkeys(names))


def _run_columns(source: Source, arguments: Inputs) -> list[str]:
    """The columns that `model` names: one, or several in a list or between plus signs."""
    model = str(arguments.model) if isinstance(arguments.model, int) else arguments.model
    if not (names := names_in(model)) and model is not None:
        raise InputTypeError(f"{option('model')} takes the name of a column, not its values.")
    parts = ([name] if find_column(source.columns, name) else name.split("+") for name in names)
    return [column_of(source.columns, name, "the data") for names in parts for name in names]


def _forecast_keys(source: Source, arguments: Inputs) -> list[str]:
    """The series, time and cutoff, which are the id of a forecast's rows."""
    keys = key_arguments(source.columns, arguments)
    forecasts = "time" in keys and is_forecast(source.columns, arguments, "undecided")
    return names_in(*keys.values()) if forecasts else []


def _in_benchmark(source: Source, arguments: Inputs, ids: Sequence[str]) -> list[str]:
    """A question's id and that of its benchmark, as each benchmark may number its own from 0."""
    benchmarks = [name for name in source.columns if letters(name) in _BENCHMARKS]
    if arguments.grade is None or not (benchmarks and len(ids) == 1 and names_question(ids[0])):
        return []
    plain = [*first_rows(source, [*benchmarks, *ids])]  # a `task` may be a whole record
    return plain if ids[0] in plain[1:] else []


def _with_question(source: Source, arguments: Inputs, on: Sequence[str]) -> Source:
    """With those two as one more column, unless the question is part of the id already."""
    questions = list(filter(names_question, called(source.columns, "case")))[-1:]
    parts = _in_benchmark(source, arguments, [name for name in questions if name not in on])
    return WithId(source, parts) if parts else source


def _mentioned(*arguments: Any) -> list[str]:
    """The names and patterns in some arguments, also within such as `a,b` and `age:5+sex`."""
    texts = names_in(*arguments)
    return list(dict.fromkeys([*texts, *(n for text in texts for n in re.split("[,:+]", text))]))


def _likely(arguments: Inputs) -> Callable[[str], bool]:
    """Says whether a column will probably be read."""
    named = list(map(folded, _mentioned(*_columns(arguments))))
    return lambda name: bool(kind_of(name)) or any(fnmatchcase(folded(name), n) for n in named)


def _with_id(source: Source, on: Sequence[str]) -> tuple[Source, str]:
    """The source with one column that holds the id, and that column's name."""
    return (source, on[0]) if len(on) == 1 else (view := WithId(source, on), view.name)


def _with_truth(source: Source, arguments: Inputs) -> tuple[Source, Inputs]:
    """The predictions with their truth. A file of an id and one column needs no more names."""
    if arguments.truth_file is None:
        return source, arguments
    if not (on := _id_columns(arguments)):
        raise InputError(
            f"{option('truth_file')} needs the id column as {option('on')}. Pass both."
        )
    table = opener(replace(arguments, sheet=None))(arguments.truth_file)
    theirs, ours = (
        [n for n in columns if not (is_unnamed(n) or n in {find_column(columns, x) for x in on})]
        for columns in (table.columns, source.columns)
    )
    usual = (called(theirs, "truth", "either"), called(theirs, "maybe truth"), theirs)
    name = arguments.truth or next((names[0] for names in usual if len(names) == 1), None)
    column = find_column(table.columns, name) if isinstance(name, str) else None
    if column is None:
        problem = (
            f"has no column {quoted(name)}" if name else "has no one column that must be the truth"
        )
        raise InputError(
            f"{option('truth_file')} {problem}. Its columns are {listed(table.columns, 30)}: "
            f"name one with {option('truth')}."
        )
    if not arguments.outputs and len(ours) == 1:
        arguments = replace(arguments, pred=ours[0])
    likely = _likely(replace(arguments, truth=column))
    source, truth = join_truth(source, table, on, column, likely)
    return source, replace(arguments, truth=truth)


def open_one(source: Source, arguments: Inputs) -> Opened:
    """One run, with its truth file and its id."""
    source, arguments = _with_truth(source, arguments)
    source = _with_question(source, arguments, on := _id_columns(arguments))
    if not on:
        return Opened(source, arguments)
    source, name = _with_id(source, on)
    return Opened(source, arguments, name)


def _truth_columns(runs: Iterable[tuple[Source, Inputs]]) -> Sequence[str]:
    """The columns on which runs must agree. Not all of them need have those."""
    refusals = []
    for source, arguments in runs:
        try:
            truth = find_truth(source.columns, arguments)
        except InputError as refusal:
            refusals.append(refusal)
        else:
            return truth.columns if truth else ()
    raise refusals[0]


def _shared_columns(source: Source, arguments: Inputs) -> list[str]:
    return [name for name in _shared(arguments) if find_column(source.columns, name)]


class _Matcher:
    """Finds what shows local runs to be on the same cases."""

    def __init__(
        self,
        sources: Mapping[str, Source],
        truth: Sequence[str],
        arguments: Inputs,
        likely: Callable[[str], bool],
    ) -> None:
        first = next(iter(sources.values()))
        self._tables = [as_table(s, f"the run {quoted(n)}", likely) for n, s in sources.items()]
        self._truth, self._shared = truth, _shared_columns(first, arguments)
        self._draws = [name for name in called(first.columns, "draw") if name not in self._shared]

    def _match(self, on: Sequence[str]) -> Match:
        from fourfold.sources.join import Match

        return Match(self._tables, on, self._truth, self._shared, self._draws if on else ())

    def by_ids(self, on: Sequence[str]) -> Match:
        return self._checked(self._match(on))

    def _checked(self, match: Match) -> Match:
        other = f"or if they are on other cases, pass {turned_off('on')}."
        match.check_ids(True, f"Give every run the same ids, {other}")
        match.check_truths(f"Correct the run that is wrong, {other}")
        return match

    def guess(self, cases: Sequence[str], others: Sequence[str]) -> Match | None:
        """By the first of these columns that pairs the runs, or else by the order of the rows.

        Runs that share most ids of `cases` must pair. `others`, such as a customer's id or a row
        number, also recur on other cases, so they count only if the truths bear them out.
        """
        refusals = []
        for name in (*cases, *others):
            try:
                match = self._match([name])
            except InputError:
                if name in cases:
                    raise
                continue
            try:
                if match.overlap <= 0.5 or (match.repeats and match.size == 1):
                    continue
                if name in cases or (not match.repeats and match.agrees_beyond_chance()):
                    return self._checked(match)
            except UnpairedError as refusal:
                refusals.append(refusal)
            samples = match.repeats and match.size >= BEYOND_CHANCE and not refusals
            if samples and (not self._truth or match.rows_line_up()):
                with suppress(UnpairedError):
                    return self._checked(match)
        if refusals:
            raise refusals[0]
        return self._by_position(has_ids=bool(cases))

    def _by_position(self, has_ids: bool) -> Match | None:
        from fourfold.sources.join import differing

        if not self._truth:
            return None
        try:
            # The first rows nearly always spare reading the rest.
            first, *others = (table.head(self._truth[0]) for table in self._tables)
            if any(len(differing(first[: len(head)], head[: len(first)])) for head in others):
                return None
            match = self._checked(self._match(()))
        except InputError:  # They differ, or there is a fault that scoring will name better.
            return None
        if match.rows_line_up() and not is_designed(match.truth_codes()):
            return match
        if has_ids:
            return None
        raise InputError(
            f"The runs have the same {listed(self._truth)} row for row, but too little else shows "
            f"that they are on the same cases. Give them an id column and pass it as "
            f"{option('on')}, or if they are on other cases, pass {turned_off('on')}."
        )


def _candidate_ids(
    sources: Iterable[Source], truth: Sequence[str], arguments: Inputs
) -> tuple[list[str], list[str]]:
    """Of the columns that all runs have, the usual ids of cases, and other possible ones."""
    first, *others = (source.columns for source in sources)
    scored = set(map(folded, [*truth, *_mentioned(arguments.outputs)]))
    sliced = set(map(folded, _shared(arguments)))
    names = [
        name
        for name in dict.fromkeys([*called(first, "subject"), *first])
        if kind_of(name) in ("case", "subject", "other id", "maybe case") and not is_unnamed(name)
        if folded(name) not in scored and all(find_column(columns, name) for columns in others)
    ]
    weak = [name for name in names if kind_of(name) != "case" and folded(name) not in sliced]
    return called(names, "case")[:3], weak[:3]


def open_runs(sources: Mapping[str, Source], arguments: Inputs) -> Opened | SeparateRuns[Opened]:
    """Runs on the same cases as one table if their rows line up, and else each on its own."""
    runs = {name: _with_truth(source, arguments) for name, source in sources.items()}
    sources = {name: source for name, (source, _) in runs.items()}
    arguments, truth = next(iter(runs.values()))[1], _truth_columns(runs.values())
    separate = {name: Opened(_with_question(*run, ()), run[1]) for name, run in runs.items()}
    if arguments.on is False:
        return SeparateRuns(separate)
    first = next(iter(sources.values()))
    on = _id_columns(arguments) or _forecast_keys(first, arguments)
    on = on or names_in(convention_of(first.columns).case)
    cases, others = _candidate_ids(sources.values(), truth, arguments)
    if not on and any(source.distributed for source in sources.values()):
        if cases:
            raise InputError(
                f"The runs may share their ids in {quoted(cases[0])}, and separate Dask or Spark "
                f"frames cannot be paired. Stack them and pass {option('model')}, or if they are "
                f"on other cases, pass {turned_off('on')}."
            )
        return SeparateRuns(separate)
    matcher = _Matcher(sources, truth, arguments, _likely(arguments))
    match = matcher.by_ids(on) if on else matcher.guess(cases, others)
    if match and match.repeats and not on and (on := _in_benchmark(first, arguments, match.on)):
        match = matcher.by_ids(on)
    if match is None:
        notes = tuple(
            f"The ids in {shown(name)} do not pair the runs."
            for name in [*cases, *called(others, "subject")][:1]
        )
        return SeparateRuns({name: replace(run, notes=notes) for name, run in separate.items()})
    if match.repeats and not match.rows_line_up():
        return SeparateRuns({n: _sampled(*run, match.on) for n, run in runs.items()}, True)
    source, name = _with_id(
        _with_question(side_by_side(sources, match), arguments, match.on), match.on
    )
    paired = Opened(Paired(source, {n: s.columns for n, s in sources.items()}), arguments, name)
    return _clustered(paired) if match.repeats else paired


def _clustered(run: Opened) -> Opened:
    """With the samples of one case as a cluster, unless the caller has chosen."""
    if run.arguments.cluster is not None:
        return run
    notes = (f"Ids repeat in {shown(run.on)}, and intervals allow for that.",)
    return replace(run, arguments=replace(run.arguments, cluster=run.on), notes=notes)


def _sampled(source: Source, arguments: Inputs, on: Sequence[str]) -> Opened:
    """A run that only its clusters can pair, whose ids must therefore be spelled like others'."""
    if arguments.cluster is False:
        raise InputError(
            f"The runs have different samples of some ids in {listed(on)}, so only clusters can "
            f"pair them. Leave {option('cluster')} out, or pass {turned_off('on')}."
        )
    view = WithId(source, on)
    return _clustered(Opened(view, arguments, view.name))


def _open_shuffled(source: DistributedSource, model: Sequence[str], arguments: Inputs) -> Opened:
    """Runs that are stacked in a Dask or Spark frame."""
    on = (
        _id_columns(arguments)
        or _forecast_keys(source, arguments)
        or called(source.columns, "case")[:1]
    )
    if not on or arguments.on is False:
        raise InputError(
            f"With Dask or Spark, {option('model')} needs the id column as {option('on')}. For "
            "runs on other cases, pass a frame of each to compare."
        )
    truth, shared = _truth_columns([(source, arguments)]), _shared_columns(source, arguments)
    clustered = arguments.cluster is not None
    shuffled = ShuffledRuns(source, model, on, truth, shared, clustered)
    view, name = _with_id(_with_question(shuffled, arguments, on), on)
    return Opened(Paired(view, shuffled.runs), arguments, name)


def open_rankings(
    sources: Mapping[str, Source | None], arguments: Inputs, options: Options
) -> Opened | SeparateRuns[Opened] | None:
    """None unless they are rankings. One table has an empty name."""
    first = next(iter(sources.values()))
    if not is_ranking(first, arguments, options):
        return None
    _id_columns(arguments)
    if arguments.truth_file is not None:
        judgments = opener(replace(arguments, sheet=None))(arguments.truth_file)
        if not has_queries(judgments, arguments):
            runs = {n: _with_truth(s, arguments) for n, s in sources.items() if s}
            joined = replace(next(iter(runs.values()))[1], truth_file=None, on=None)
            return open_rankings({name: run[0] for name, run in runs.items()}, joined, options)
        arguments = replace(arguments, truth_file=judgments)
    if first and not first.distributed and (model := _run_columns(first, arguments)):
        sources, arguments = (
            split_runs(first, model, _likely(arguments)),
            replace(arguments, model=None),
        )
    if arguments.on is False and len(sources) > 1:
        return SeparateRuns(
            {n: open_ranking({n: s}, arguments, options) for n, s in sources.items()}
        )
    return open_ranking(sources, arguments, options)


def open_data(data: Any, arguments: Inputs, options: Options) -> Opened | SeparateRuns[Opened]:
    """One set of rows, or stacked runs whose rows do not line up."""
    if data is None:
        if given := [*given_in(arguments, Reading), *["on"] * (arguments.on is not None)]:
            raise InputError(f"{option(given[0])} applies to {option('data')}. Pass that too.")
        return open_rankings({"": None}, arguments, options) or Opened(None, arguments)
    source = opener(arguments)(data)
    model = _run_columns(source, arguments)
    if rankings := open_rankings({"": source}, arguments, options):
        return rankings
    tool = convention_of(source.columns)
    if not model and tool.runs and arguments.outputs and tool.runs not in _shared(arguments):
        runs = split_runs(source, [tool.runs], _likely(arguments))
        if len(runs) > 1:
            return open_runs({f"{tool.runs} {n}": runs[n] for n in sorted(runs)}, arguments)
    if not model:
        return open_one(source, arguments)
    if isinstance(source, DistributedSource) and arguments.truth_file is None:
        return _open_shuffled(source, model, arguments)
    runs = split_runs(source, model, _likely(arguments))
    if len(runs) == 1:
        return open_one(source, arguments)
    return open_runs(runs, arguments)
