"""Which column plays which part, as the arguments and the columns' names suggest."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

from fourfold.columns.indicators import is_sparse
from fourfold.columns.parameters import check_count
from fourfold.columns.row_checks import column_names
from fourfold.columns.usual_names import FORECAST_KEYS, NO_FORECAST, Kind, called, kind_of
from fourfold.errors import InputError, listed, option, quoted
from fourfold.facts import fact
from fourfold.inputs.batches import Roles
from fourfold.inputs.detect import labels_are
from fourfold.inputs.prices import read_cost
from fourfold.inputs.slicing import slice_roles
from fourfold.rows.batch import CLUSTER, TRUTH, Given, Part, Role
from fourfold.sources.names import find_column
from fourfold.sources.pairing import Paired
from fourfold.sources.source import Source, Wanted
from fourfold.tallies.setup import Options

OUTPUTS = ("pred", "score", "logits", "grade")
COLUMNS = ("truth", *OUTPUTS, "weight", "count", "by", "cluster", "cost", "class_axis")
"""The arguments that give columns, or say how they lie."""
PREDS: tuple[Kind, ...] = ("pred", "other pred")
SCORES: tuple[Kind, ...] = ("probability", "score", "logits", "confidence")

_MATRICES = ("truth", *OUTPUTS)
_EXTRAS: tuple[Part, ...] = ("weight", "count", "cluster")
_COSTS: tuple[tuple[str, Part], ...] = (("fp", "cost_fp"), ("fn", "cost_fn"))
_MOST_AXES = 64
_UNNAMED = {"truth": "y_true", "pred": "y_pred", "by": "slice"}
_READ_AS: dict[Part, str] = {
    "truth": "labels",
    "pred": "labels",
    "by": "keys",
    "rival": "keys",
    "cluster": "ids",
    "id": "ids",
}


def wanted(roles: Roles, options: Options) -> Wanted:
    """The columns to read. One with several parts is read for the most demanding."""
    order, kinds = ("labels", "numbers", "keys", "ids"), dict[str, str]()
    for kind in order:
        for role, given in roles.given.items():
            if _READ_AS.get(role.part, "numbers") == kind:
                kinds = dict.fromkeys(given.columns, kind) | kinds
    if options.mistakes and roles.case_id:
        kinds.setdefault(roles.case_id, "ids")
    labels, numbers, keys, ids = (tuple(sorted(n for n in kinds if kinds[n] == k)) for k in order)
    classes = tuple(map(str, (*(options.labels or ()), *options.ignore)))
    return Wanted(labels, numbers, keys, ids, labels_are(options), classes)


def names_in(*arguments: Any) -> list[str]:
    """Every column name that the arguments may hold, to help find a file's header."""
    names: list[str] = []
    for argument in arguments:
        if isinstance(argument, str):
            names.append(argument)
        elif isinstance(argument, Mapping):
            names += names_in(*argument.values())
        elif _are_names(argument):
            names += argument
    return names


def _are_names(value: Any) -> bool:
    return (
        isinstance(value, (list, tuple)) and bool(value) and all(isinstance(v, str) for v in value)
    )


def _headings(value: Any) -> tuple[Any, ...] | None:
    """A frame's column names, unless they are what pandas and Polars give unnamed columns."""
    names = column_names(value)
    if not names or [str(n).removeprefix("column_") for n in names] == list(
        map(str, range(len(names)))
    ):
        return None
    return tuple(name if isinstance(name, (str, int, float)) else str(name) for name in names)


def _taken(givens: Iterable[Given]) -> set[str]:
    return {name for given in givens for name in given.columns}


def _found(column: str, argument: str, **more: Any) -> dict[str, Given]:
    return {column: Given(column, (column,), argument=argument, guessed=True, **more)}


class _Resolver:
    def __init__(self, columns: Sequence[str] | None) -> None:
        self._columns = columns

    def refuse(self, problem: str, remedy: str) -> NoReturn:
        raise InputError(f"{problem}. The columns are {listed(self._columns or (), 30)}. {remedy}")

    def _exact(self, part: str, name: str) -> str:
        found = find_column(self._columns or (), name)
        if found is None:
            self.refuse(
                f"There is no column {quoted(name)}", f"Pass one of them as {option(part)}."
            )
        return found

    def _named(self, part: str, text: str) -> Given:
        """One column, a pattern with `*`, or names between commas."""
        if self._columns is None:
            raise InputError(
                f"{option(part, text)} names a column, but there is no {option('data')} to find "
                "it in. Pass the data too, or the column's values."
            )
        if find_column(self._columns, text) is None and part in _MATRICES:
            if "," in text:
                return self.one(part, text.split(","))
            pattern = re.compile("(.*)".join(map(re.escape, text.split("*"))), re.IGNORECASE)
            matches = [match for name in self._columns if (match := pattern.fullmatch(name))]
            if len(matches) > 1:
                headings = tuple(m[1] if pattern.groups == 1 else m[0] for m in matches)
                return Given(text, tuple(match[0] for match in matches), headings=headings)
            text = matches[0][0] if matches else text
        name = self._exact(part, text)
        return Given(name, (name,))

    def one(self, part: str, value: Any) -> Given:
        return self._one(part, value)._replace(argument=part)

    def _one(self, part: str, value: Any) -> Given:
        if isinstance(value, str):
            return self._named(part, value)
        if self._columns is not None and _are_names(value):
            names = tuple(self._exact(part, name) for name in value)
            return Given(",".join(names), names, headings=names if len(names) > 1 else None)
        name = None if is_sparse(value) else getattr(value, "name", None)
        name = name if name and isinstance(name, str) else _UNNAMED.get(part, part)
        lists, names = isinstance(value, (list, tuple)), tuple(column_names(value) or ())
        return Given(name, (), value, _headings(value), frame_names=names, listed=lists)

    def several(self, part: str, value: Any) -> dict[str, Given]:
        """Named columns, from a dict, a list of names, or one column."""
        if value is None or (part == "by" and isinstance(value, (list, tuple)) and not value):
            return {}
        if isinstance(value, Mapping):
            found = {str(key): self.one(part, column) for key, column in value.items()}
            return {key: g if g.columns else g._replace(name=key) for key, g in found.items()}
        many = self._columns is not None and _are_names(value)
        if part == "by" and column_names(value):
            return self.several(part, {name: value[name] for name in column_names(value) or ()})
        if (
            part == "by"
            and isinstance(value, (list, tuple))
            and value
            and hasattr(value[0], "ndim")
        ):
            many = bool(value[0].ndim)
        givens = [self.one(part, column) for column in (value if many else [value])]
        names = [given.name for given in givens]
        if names.count("slice") > 1:
            names = [f"slice {n}" if name == "slice" else name for n, name in enumerate(names, 1)]
        if len(set(names)) < len(names):
            raise InputError(
                f"{option(part)} repeats a name in {listed(names)}. Name each column once, or "
                "pass a dict from names to columns."
            )
        return dict(zip(names, givens, strict=True))

    def free(self, taken: Collection[str]) -> list[str]:
        return [name for name in self._columns or () if name not in taken]

    def guess(
        self, part: str, taken: Collection[str], *kinds: Kind, needed: bool = True
    ) -> str | None:
        """The one column of the first of these kinds that any has."""
        found = next(filter(None, (called(self.free(taken), kind) for kind in kinds)), [])
        if needed and len(found) > 1:
            self.refuse(
                f"Any of {listed(found)} could be the {part}", f"Say which with {option(part)}."
            )
        return found[0] if len(found) == 1 else None

    def named_outputs(self, arguments: Mapping[str, Any]) -> dict[Role, Given]:
        preds, scores, logits, grades = (self.several(n, arguments.get(n)) for n in OUTPUTS)
        if grades and (preds or scores or logits or arguments.get("truth") is not None):
            raise InputError(
                f"{option('grade')} takes the place of the truth and the predictions. Pass either "
                "the grades or those."
            )
        if set(scores) & set(logits):
            raise InputError(
                f"The model {listed(set(scores) & set(logits))} has both {option('score')} and "
                f"{option('logits')}. Pass one of them."
            )
        named = [arguments.get(name) for name in OUTPUTS if arguments.get(name) is not None]
        by_name = all(isinstance(value, Mapping) for value in named)
        return _models(preds | grades, scores | logits, by_name)

    def truth(self, value: Any, taken: Collection[str]) -> Given | None:
        if value is not None:
            return self.one("truth", value)
        if self._columns is None:
            raise InputError(
                f"There is no truth. Pass its values, or {option('data')} that holds it; or "
                f"{option('grade')} for a pass, a fail or a mark on each row."
            )
        usual = called(self.free(taken), "truth", "either")
        name = usual[0] if usual else self.guess("truth", taken, "maybe truth")
        return None if name is None else _found(name, "truth")[name]

    def forecasts(self, taken: Collection[str]) -> list[str]:
        if not set(FORECAST_KEYS) <= set(self._columns or ()) or called(self.free(taken), *PREDS):
            return []
        found = [n for n in self.free({*taken, *FORECAST_KEYS}) if not NO_FORECAST.fullmatch(n)]
        medians = {f"{name}-median" for name in found}
        return [name for name in found if name not in medians]

    def guessed_outputs(self, taken: Collection[str]) -> dict[Role, Given]:
        if forecasts := self.forecasts(taken):
            return {Role("pred", name): _found(name, "pred")[name] for name in forecasts}
        pred = self.guess("pred", taken, *PREDS)
        score = self.guess("score", taken, *SCORES, needed=not pred)
        preds = _found(pred, "pred") if pred else {}
        if not pred and (either := called(self.free(taken), "either")):
            preds = _found(either[0], "pred", trial="answer")
        if score and not preds and kind_of(score) == "confidence":  # in answers of another name
            score = None
        scores = _found(score, "logits" if kind_of(score) == "logits" else "score") if score else {}
        return _models(preds, scores, False)

    def witness(
        self, named: dict[Role, Given], taken: Collection[str], truth: Given
    ) -> dict[Role, Given]:
        """Beside a lone score, the answers that would show it to be a confidence."""
        (role, own), *others = named.items()
        if others or role.part != "score" or len(own.columns) != 1 or own.logits:
            return {}
        preds, either = called(self.free(taken), *PREDS), called(self.free(taken), "either")
        if not preds and either and truth.guessed:
            return {Role("pred", role.owner): _found(either[0], "pred", trial="answer")[either[0]]}
        if kind_of(own.name) not in (*SCORES, "grade") or not (preds or either):
            return {}
        name = (preds or either)[0]
        return {Role("pred", role.owner): _found(name, "pred", trial="witness")[name]}


def refuse_unnamed(columns: Sequence[str], truth: bool, model: bool) -> NoReturn:
    """Ask at once for all that no column's name suggests."""
    if not columns:
        raise InputError(f"There is nothing to score. Pass {option('pred')} or {option('score')}.")
    lacking = ["the truth"] * truth + ["predictions or scores"] * model
    flags = [f"the truth with {option('truth')}"] * truth
    flags += [f"a model's column with {option('pred')} or {option('score')}"] * model
    remedy = f"Name {', and '.join(flags)}."
    if grades := called(columns, "grade"):
        remedy += f" If each row is graded already, pass only {option('grade', grades[0])}."
    _Resolver(columns).refuse(f"No column has a usual name for {' or for '.join(lacking)}", remedy)


def _models(preds: dict[str, Given], scores: dict[str, Given], by_name: bool) -> dict[Role, Given]:
    """Predictions and scores pair up in order, or by name if both are dicts that share names."""
    if (
        preds
        and scores
        and not (by_name and (len(preds) != len(scores) or set(preds) & set(scores)))
    ):
        if len(preds) != len(scores):
            raise InputError(
                f"There are {len(preds)} of {option('pred')} and {len(scores)} of "
                f"{option('score')}, and they pair up in order. Give as many of each; scores "
                "with a column per class are one pattern, such as 'proba_*'."
            )
        scores = dict(zip(preds, scores.values(), strict=True))
    parts: dict[Part, dict[str, Given]] = {"pred": preds, "score": scores}
    return {
        Role(part, model): found[model]
        for model in {**preds, **scores}
        for part, found in parts.items()
        if model in found
    }


def find_truth(columns: Sequence[str] | None, arguments: Mapping[str, Any]) -> Given | None:
    """None where there are grades."""
    resolver = _Resolver(columns)
    named = resolver.named_outputs(arguments)
    if arguments.get("grade") is not None:
        return None
    truth = resolver.truth(arguments.get("truth"), _taken(named.values()))
    if truth is None:
        usual = called(columns or (), *PREDS, *SCORES) or resolver.forecasts(())
        refuse_unnamed(columns or (), truth=True, model=not (named or usual))
    return truth


class _Run(NamedTuple):
    """The models in one table's columns."""

    outputs: dict[Role, Given]
    spare: dict[str, dict[str, str]]
    unused: list[str]


def _run(
    columns: Sequence[str] | None,
    arguments: Mapping[str, Any],
    truth: Given | None,
    taken: set[str],
) -> _Run:
    resolver = _Resolver(columns)
    outputs, spare = resolver.named_outputs(arguments), {}
    if truth and (shared := _taken(outputs.values()) & set(truth.columns)):
        raise InputError(
            f"The column {listed(shared)} is both the truth and a prediction, which would "
            "score perfectly. Name another column for one of them."
        )
    if truth and outputs:
        outputs = resolver.witness(outputs, taken | _taken(outputs.values()), truth) | outputs
    elif truth and columns is not None:
        outputs = resolver.guessed_outputs(taken)
        owner = next((role.owner for role in outputs), "scores")
        spare[owner] = {name: name for name in resolver.free(taken | _taken(outputs.values()))}
    used = {name.partition("[")[0] for name in taken | _taken(outputs.values())}
    usual: tuple[Kind, ...] = ("truth", "either", *PREDS, *SCORES) if truth else ()
    return _Run(outputs, spare, called(resolver.free(used), *usual, "weight"))


def _side_by_side(runs: Mapping[str, _Run], paired: Paired) -> _Run:
    """Each run's models, named after it, in the columns of the table that pairs the runs."""
    joined = _Run({}, {}, list(dict.fromkeys(n for run in runs.values() for n in run.unused)))
    for name, run in runs.items():
        several = len({role.owner for role in run.outputs}) > 1
        for role, own in run.outputs.items():
            model = f"{name}: {role.owner}" if several else name
            columns = tuple(paired.column(name, column) for column in own.columns)
            joined.outputs[Role(role.part, model)] = own._replace(columns=columns)
        for spare in [] if several else run.spare.values():
            joined.spare[name] = {column: paired.column(name, column) for column in spare}
    return joined


def _ids(
    source: Source, free: Sequence[str], given: Mapping[Role, Given], on: str | None
) -> list[str]:
    """The columns whose repeats matter. A cluster that the caller names needs no second look."""
    paired = isinstance(source, Paired)
    cases = [] if paired else [on] if on else called(free, "case")
    if CLUSTER in given:
        return [] if called(given[CLUSTER].columns, "case", "subject") else cases[:1]
    several = called(free, "model") or (len(source.paths) > 1 and not cases)
    maybe = called(free, "maybe case") if several and not (on or paired) else []
    found = [*cases[:1], *called(free, "subject")[:1], *maybe[:2]]
    return list(dict.fromkeys(found))


def select(source: Source | None, arguments: Mapping[str, Any], on: str | None = None) -> Roles:
    """Resolve the arguments against the data's columns, guessing those that were left out."""
    columns = source.columns if source else None
    axis = arguments.get("class_axis")
    resolver, cost = _Resolver(columns), read_cost(arguments.get("cost"))
    extras: dict[Part, Any] = {part: arguments.get(part) for part in _EXTRAS}
    finds_clusters = extras["cluster"] is not False
    if isinstance(cost, dict):
        extras |= {part: cost[key] for key, part in _COSTS if not isinstance(cost[key], float)}
        cost = {key: value if isinstance(value, float) else None for key, value in cost.items()}
    given = {
        Role(part): resolver.one(part, value)
        for part, value in extras.items()
        if value is not None and (finds_clusters or part != "cluster")
    }
    if truth := find_truth(columns, arguments):
        given[TRUTH] = truth
    taken = _taken(given.values())
    paired = source if isinstance(source, Paired) else None
    if paired:
        runs = {
            name: _run(paired.columns_of(name), arguments, truth, taken) for name in paired.runs
        }
    run = _side_by_side(runs, paired) if paired else _run(columns, arguments, truth, taken)
    given |= run.outputs
    free = resolver.free(_taken(given.values()))
    if truth and truth.guessed:
        rivals = [name for name in called(free, "truth", "either") if name in run.unused]
        given |= {Role("rival", name): _found(name, "")[name] for name in rivals}
    on = on and resolver.one("on", on).name
    for name in _ids(source, free, given, on) if source else ():
        if name in free:
            given[Role("id", name)] = _found(name, "")[name]
    slices, crossed = slice_roles(arguments.get("by"), columns, partial(resolver.several, "by"))
    pooled = [] if on else called(free, "model")  # in case the ids do not show it
    return Roles(
        slices | given,
        cost,
        available=columns or (),
        spare=run.spare,
        unused=tuple(
            name for name in (*run.unused, *pooled) if name not in _taken(slices.values())
        ),
        forecasts=bool(truth and resolver.forecasts(truth.columns)),
        case_id=on or next(iter(called(free, "case", "subject")), None),
        notes=(fact("paired", column=on),) if paired else (),
        finds_clusters=finds_clusters,
        crossed=crossed,
        class_axis=axis if axis is None else check_count("class_axis", axis, -_MOST_AXES),
    )
