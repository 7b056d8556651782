"""Whether the data are rankings, and where their queries, items, judgments and runs are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

from fourfold.columns.containers import read
from fourfold.columns.id_keys import id_keys
from fourfold.columns.usual_names import PREDS, SCORES, called, letters
from fourfold.errors import InputError, option, quoted
from fourfold.formulas.catalogue import find
from fourfold.formulas.query_metrics import QueryMetric
from fourfold.inputs.arguments import columns_in, names_in, resolve, resolve_several
from fourfold.inputs.backtests import is_forecast
from fourfold.inputs.guessing import first_rows, guessed
from fourfold.inputs.ids import IdSample
from fourfold.inputs.ingestion import Opened
from fourfold.inputs.pooling import columns_to_watch
from fourfold.inputs.request import Inputs
from fourfold.inputs.roles import side_roles
from fourfold.rows.batch import GROUP, TRUTH, Given, Role
from fourfold.sources.memory import MemorySource, as_list
from fourfold.sources.names import find_column
from fourfold.sources.source import Batch, Source, Wanted
from fourfold.tallies.setup import Options
from fourfold.wording import shown

_NAMES = {
    "query": "query_id qid query",
    "on": "item item_id doc_id docno doc document document_id corpus_id passage_id chunk_id pid",
    "truth": "relevance rel relevant relevant_ids relevant_docs is_relevant",
    "pred": "retrieved retrieved_ids retrieved_docs ranked ranked_ids recommended",
    "score": "rank",
}
_RANK = re.compile(r"(?!.*score)(.*[\W_])?(rank|position)([\W_\d].*)?", re.IGNORECASE)
_PARTS = {"truth": "relevance", "score": "scores", "query": "queries", "on": "items"}


class QueryTable(NamedTuple):
    """Judgments, runs or both. A row is an item, or if the table is `nested`, a query."""

    name: str
    source: Source | None
    nested: bool
    query: Given | None
    item: Given | None = None
    truth: Given | None = None
    runs: Mapping[str, Given] = {}

    @property
    def givens(self) -> list[Given]:
        return [
            given for given in (self.query, self.item, self.truth, *self.runs.values()) if given
        ]


def _usual(source: Source | None, part: str) -> str | None:
    """The column that most likely plays a part, by its name."""
    columns = {letters(name): name for name in source.columns} if source else {}
    names = [columns[name] for name in map(letters, _NAMES[part].split()) if name in columns]
    truths = called(columns.values(), "truth", "either", "maybe truth") * (part == "truth")
    return next(iter(called(columns.values(), *SCORES) * (part == "score") + names + truths), None)


def _keyed(data: object) -> Mapping[Any, Any] | None:
    """The data, if it is a dict of queries and then of items."""
    data = data.data if isinstance(data, MemorySource) else data
    first = next(iter(data.values()), None) if isinstance(data, Mapping) else None
    return data if isinstance(data, Mapping) and isinstance(first, Mapping) else None


def _id_sample(query: str, truth: str, batches: Iterable[Batch]) -> IdSample:
    pairs = ((id_keys(b.columns[query], query), read(b.columns[truth], truth)) for b in batches)
    return reduce(or_, (IdSample.of(ids, {TRUTH: truths}) for ids, truths in pairs), IdSample())


def _lists_items(source: Source, query: str, truth: str) -> bool:
    """Whether queries repeat with different truths, which samples of one question do not."""

    def shows(ids: IdSample) -> bool:
        return ids.mostly_repeat and ids.within_each(TRUTH).distinct > ids.distinct

    head, work = first_rows(source, [query, truth]), partial(_id_sample, query, truth)
    return len(head) == 2 and (
        shows(work([Batch(head, str)]))
        or shows(source.fold(Wanted((truth,), ids=(query,)), work, partial(reduce, or_)))
    )


def is_ranking(source: Source | None, arguments: Inputs, options: Options) -> bool:
    """As the caller says; or by usual names, unless some argument is a classifier's."""
    chosen = [isinstance(find(name), QueryMetric) for name in options.metrics or ()]
    if options.task != "undecided":
        if arguments.query is not None and options.task != "ranking":
            raise InputError(f"{option('query')} is for rankings. Leave it or the task out.")
        return options.task == "ranking"
    keyed = _keyed(arguments.truth) or _keyed(arguments.truth_file)
    if arguments.query is not None or any(chosen) or keyed:
        return True
    others = options.positive, options.labels, options.threshold, arguments.cost
    if source is None or chosen or any(value is not None for value in others):
        return False
    if (ranked := _usual(source, "pred")) and ranked in names_in(arguments.outputs or ranked):
        return not source.sample([ranked])
    query, on = _usual(source, "query"), names_in(arguments.on)
    scored = arguments.outputs or (_usual(source, "score") and not called(source.columns, *PREDS))
    if not (query and scored) or arguments.pred is not None or query in names_in(arguments.cluster):
        return False
    if arguments.truth_file is not None and (not on or _usual(source, "on")):
        return bool(_usual(source, "on"))
    named = names_in(arguments.truth) if arguments.truth_file is None else on[-1:]
    varied = find_column(source.columns, named[0]) if named else _usual(source, "truth")
    return bool(varied and _lists_items(source, query, varied))


def has_queries(source: Source, arguments: Inputs) -> bool:
    """Whether judgments are by query and item, and not by an id of each row."""
    named = (find_column(source.columns, name) for name in names_in(arguments.query))
    return bool(not arguments.on or _usual(source, "query") or any(named) or _keyed(source))


def _shaped(source: Source | None, given: Given) -> Given:
    """With `tags` if it holds lists, and as a rank if its name and first values are a rank's."""
    holder = source if source and given.columns else MemorySource({given.name: given.value})
    if given.columns[1:] or not (sample := holder.sample([given.name])):
        return given._replace(tags=True)
    ranks: list[Any] = as_list(sample[given.name]) if _RANK.fullmatch(given.name) else [-1]
    is_rank = all(
        isinstance(x, int | float) and not (x < 0 or x % 0.5 > 0) for x in filter(None, ranks)
    )
    return given._replace(argument="rank") if is_rank else given


def _table(name: str, source: Source | None, arguments: Inputs, holds: set[str]) -> QueryTable:
    """One table, which `holds` the truth, the scores or both."""
    columns = source.columns if source else None

    def column(part: str, value: Any) -> Given | None:
        usual = _usual(source, part)
        # Judgments may have other names for their ids than runs do.
        spare = usual and part != "truth" and "score" not in holds
        if value is None or (spare and not find_column(columns or (), str(value))):
            return guessed(usual, part) if usual else None
        return resolve(columns, part, value)

    query = column("query", arguments.query)
    on = [n for n in names_in(arguments.on) if not (query and find_column(query.columns, n))]
    item = column("on", on[0] if len(on) == 1 else on or None)
    truth = column("truth", arguments.truth) if "truth" in holds else None
    rest = set(columns or ()) - columns_in(filter(None, (query, item)))
    if holds == {"truth"} and not truth and len(rest) < 2:  # With no more, all items are relevant.
        truth = guessed(rest.pop(), "truth") if rest else item and item._replace(argument="listed")
    scores = _usual(source, "score") or called(rest, *PREDS)[:1] or None
    usual = {"pred": ranked} if (ranked := _usual(source, "pred")) else {"score": scores}
    runs: dict[str, Given] = {}
    for part, value in (arguments.outputs or usual).items() if "score" in holds else ():
        runs |= {n: _shaped(source, g) for n, g in resolve_several(columns, part, value).items()}
    truth = truth and _shaped(source, truth)
    if nested := any(given and given.tags for given in (truth, *runs.values())):
        case = next(iter(called(rest, "case")), None)
        query = query or (item if on else (case and guessed(case)) or None)
        query, item = query and query._replace(argument="query"), None
    parts = {"truth": truth, "score": next(iter(runs.values()), None), "query": query, "on": item}
    needs = {"query": len(holds) < 2 or not nested, "on": len(holds) < 2 and not nested}
    for part, given in parts.items():
        if given.columns[1:] if given else needs.get(part, part in holds):
            problem = f"It is not clear what holds the {_PARTS[part]} in {name}"
            raise InputError(f"{problem}. Name one column as {option(part)}.")
    return QueryTable(name, source, nested, query, item, truth, runs)


def _of_dict(name: str, data: Mapping[Any, Any], part: str) -> QueryTable:
    lists = Given(name, value=list(data.values()), argument=part)
    table = QueryTable(name, None, True, Given("query", value=list(data)))
    return table._replace(truth=lists) if part == "truth" else table._replace(runs={name: lists})


def _tables(sources: Mapping[str, Source | None], arguments: Inputs) -> Iterator[QueryTable]:
    """The judgments first, if they are apart. `truth_file` has been opened."""
    truth, holds = arguments.truth, {"score"}
    if (keyed := truth if isinstance(truth, Mapping) else _keyed(arguments.truth_file)) is not None:
        yield _of_dict("qrels", keyed, "truth")
    elif arguments.truth_file is not None:
        yield _table("the judgments", arguments.truth_file, arguments, {"truth"})
    else:
        holds.add("truth")
    for name, source in sources.items():
        run = _keyed(source) if source else next(iter(arguments.outputs.values()), None)
        if isinstance(run, Mapping) and "truth" not in holds:
            cells = (x for lists in (_keyed(run) or {}).values() for x in dict(lists).values())
            named = run if isinstance(next(cells, None), Mapping | list) else {name or "run": run}
            yield from (_of_dict(str(model), lists, "pred") for model, lists in named.items())
            continue
        table = _table(f"the run {quoted(name)}" if name else "the data", source, arguments, holds)
        runs = {f"{name}: {n}" if len(table.runs) > 1 else name: g for n, g in table.runs.items()}
        yield table._replace(runs=runs) if name else table


def _notes(tables: Sequence[QueryTable]) -> Iterator[str]:
    for table in tables:
        for run in (run for run in table.runs.values() if run.argument == "rank"):
            yield f"The column {shown(run.name)} is a rank: the lowest is best."
        if table.runs and table.query and not table.nested:
            ties = "Ties count as the mean over their orders"
            if table.item:
                ties = f"The ids in {shown(table.item.name)} break ties, as in trec_eval"
            pooling = f" ({option('task', 'binary')} pools them instead)"
            pooling *= bool(table.query.guessed and table.truth)
            yield f"Items are ranked within each {shown(table.query.name)}{pooling}. {ties}."


def open_ranking(
    sources: Mapping[str, Source | None], arguments: Inputs, options: Options
) -> Opened:
    """Some runs by name, or one table under an empty name, as a table of their queries."""
    from fourfold.inputs.queries import KEY, QUERY, RELEVANT, VALUES, Queries

    for name in (name for name in ("ignore", "normalize", "split") if getattr(options, name)):
        raise InputError(f"{option(name)} does not apply to a ranking report. Leave it out.")
    is_forecast((), arguments, "ranking")  # which refuses a forecast's arguments
    first, *_ = tables = list(_tables(sources, arguments))
    columns = list(dict.fromkeys(n for t in tables if t.source for n in t.source.columns))
    ids = first.query.columns if first.query and first.nested else ()  # which may be clusters
    playing = columns_in(given for table in tables for given in table.givens).difference(ids)
    free = [name for name in columns if name not in playing]
    roles, arrays, remedies = (
        side_roles(columns or None, arguments, forecasts=False),
        dict[str, Any](),
        {},
    )
    given = {TRUTH: Given(first.truth.name if first.truth else "", (RELEVANT,))}
    for model, run in (pair for table in tables for pair in table.runs.items()):
        given[Role("score", model)] = Given(run.name, (VALUES + model,))
    for name in () if first.item or first.nested else called(free, "model", "run"):
        remedies[name] = f"Pass {option('model', name)}, or the items' ids as {option('on')}."
    for role, side in roles.given.items():
        name = side.columns[0] if side.columns else f"{option(role.part)} {side.name}"
        arrays |= {} if side.columns else {name: side.value}
        given[role] = side._replace(columns=(name,), value=None)
        remedies[name] = f"Give all its items one value of {option(role.part)}."
    if first.query and (tables[1:] or not first.nested):
        given[GROUP] = Given(first.query.name, (KEY,))
    queries = Queries(tables, replace(options, task="ranking"), free, arrays, remedies)
    in_one = not (tables[1:] or arrays or arguments.model) and all(g.columns for g in first.givens)
    if queries.distributed and not in_one:
        raise InputError(
            "With Dask or Spark, all runs must be columns of one frame, beside the relevance. "
            f"Make an outer join on query and item, and pass {option('missing', 'wrong')}."
        )
    roles = replace(roles, given=given, case_id=first.query and QUERY, notes=tuple(_notes(tables)))
    roles = replace(roles, given=given | columns_to_watch(queries, roles, {}, None))
    return Opened(queries, arguments, roles=roles, task="ranking")
