"""The columns that the caller gives: arrays, or names and patterns to find in the data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from fourfold.columns.coded import Label
from fourfold.columns.indicators import is_sparse
from fourfold.columns.row_checks import column_names
from fourfold.columns.usual_names import is_unnamed, name_criteria
from fourfold.errors import InputError, listed, option, quoted
from fourfold.inputs.request import (
    Inputs,
    Predictions,
)
from fourfold.rows.batch import Given, Part, Role
from fourfold.sources.names import find_column

_UNNAMED = {"truth": "y_true", "pred": "y_pred", "by": "slice"}


def refuse(problem: str, columns: Sequence[str], remedy: str) -> NoReturn:
    raise InputError(f"{problem}. The columns are {listed(columns, 30)}. {remedy}")


def columns_in(givens: Iterable[Given]) -> set[str]:
    return {name for given in givens for name in given.columns}


def _are_names(value: object) -> bool:
    return isinstance(value, list | tuple) and {isinstance(v, str) for v in value} == {True}


def names_in(*arguments: Any) -> list[str]:
    """Every column name that the arguments may hold, to help find a file's header."""
    names: list[str] = []
    for argument in arguments:
        if isinstance(argument, Mapping):
            names += names_in(*argument.values())
        elif isinstance(argument, str) or _are_names(argument):
            names += [argument] if isinstance(argument, str) else argument
    return names


def _headings(names: Sequence[object]) -> tuple[Label, ...] | None:
    """A frame's column names, unless they are what pandas and Polars give unnamed columns."""
    if all(str(name) in (str(at), f"column_{at}") for at, name in enumerate(names)):
        return None
    return tuple(name if isinstance(name, str | int | float) else str(name) for name in names)


def _exact(columns: Sequence[str], argument: str, name: str) -> str:
    problem, remedy = (
        f"There is no column {quoted(name)}",
        f"Pass one of them as {option(argument)}.",
    )
    return find_column(columns, name) or refuse(problem, columns, remedy)


def _named(columns: Sequence[str], argument: str, text: str) -> Given:
    """One column; or for a matrix, a pattern with `*` or names between commas."""
    if hasattr(Predictions, argument) and find_column(columns, text) is None:
        if "," in text:
            return resolve(columns, argument, text.split(","))
        pattern = re.compile("(.*)".join(map(re.escape, text.split("*"))), re.IGNORECASE)
        matches = [m for n in columns if (m := pattern.fullmatch(n)) and not is_unnamed(n)]
        if len(matches) > 1:
            headings = tuple(m[1] if pattern.groups == 1 else m[0] for m in matches)
            return Given(text, tuple(match[0] for match in matches), None, headings, argument)
        text = matches[0][0] if matches else text
    name = _exact(columns, argument, text)
    return Given(name, (name,), argument=argument)


def resolve(columns: Sequence[str] | None, argument: str, value: Any) -> Given:
    """One column or matrix. `columns` are those of the data, if there is any."""
    if isinstance(value, str):
        if columns is None:
            raise InputError(
                f"{option(argument, value)} names a column, but there is no {option('data')} to "
                "find it in. Pass the data too, or the column's values."
            )
        return _named(columns, argument, value)
    if columns is not None and _are_names(value):
        names = tuple(_exact(columns, argument, name) for name in value)
        return Given(",".join(names), names, None, names if names[1:] else None, argument)
    name = None if is_sparse(value) else getattr(value, "name", None)
    name = name if name and isinstance(name, str) else _UNNAMED.get(argument, argument)
    frame, is_list = tuple(column_names(value) or ()), isinstance(value, list | tuple)
    return Given(name, (), value, _headings(frame), argument, frame, listed=is_list)


def resolve_several(columns: Sequence[str] | None, argument: str, value: Any) -> dict[str, Given]:
    """Models or slicing columns by name, from a dict, a list of names, or one column."""
    if argument == "by" and (frame := column_names(value)):
        value = {name: value[name] for name in frame}
    if isinstance(value, Mapping):
        givens = {str(key): resolve(columns, argument, column) for key, column in value.items()}
        return {key: g if g.columns else g._replace(name=key) for key, g in givens.items()}
    many = columns is not None and _are_names(value)
    if argument == "by" and isinstance(value, list | tuple):
        many = many or not value or bool(getattr(value[0], "ndim", 0))
    listing = [resolve(columns, argument, x) for x in (value if many else [value]) if x is not None]
    names = [given.name for given in listing]
    if names.count("slice") > 1:
        names = [f"slice {n}" if name == "slice" else name for n, name in enumerate(names, 1)]
    if len(set(names)) < len(names):
        raise InputError(
            f"{option(argument)} repeats a name in {listed(names)}. Name each column once, or "
            "pass a dict from names to columns."
        )
    return dict(zip(names, listing, strict=True))


def named_outputs(columns: Sequence[str] | None, arguments: Inputs) -> dict[Role, Given]:
    """Each model's columns. They pair up in order, or by name if all come in dicts."""
    preds = resolve_several(columns, "pred", arguments.pred)
    scores = resolve_several(columns, "score", arguments.score)
    logits = resolve_several(columns, "logits", arguments.logits)
    grade, human = arguments.grade, arguments.human
    if columns is not None and _are_names(grade) and name_criteria(grade):  # of one model
        grade, human = (",".join(x) if _are_names(x) else x for x in (grade, human))
    grades = resolve_several(columns, "grade", grade)
    if grades and (preds or scores or logits or arguments.truth is not None):
        raise InputError(
            f"{option('grade')} takes the place of the truth and the predictions. Pass either "
            "the grades or those."
        )
    checks = resolve_several(columns, "human", human)
    if checks and checks.keys() != grades.keys():
        by_name = isinstance(human, Mapping) and isinstance(grade, Mapping)
        if len(checks) != len(grades) or by_name:
            raise InputError(
                f"{option('human')} holds people's grades of one model's answers, and "
                f"{option('grade')} the judge's. Give one of each for every model, in the same "
                "order or under the same name."
            )
        checks = dict(zip(grades, checks.values(), strict=True))
    if both := set(scores) & set(logits):
        raise InputError(
            f"The model {listed(both)} has both {option('score')} and {option('logits')}. Pass "
            "one of them."
        )
    preds, scores = preds | grades, scores | logits
    dicts = all(isinstance(value, Mapping) for value in arguments.outputs.values())
    if preds and scores and not (dicts and (len(preds) != len(scores) or preds.keys() & scores)):
        if len(preds) != len(scores):
            raise InputError(
                f"There are {len(preds)} of {option('pred')} and {len(scores)} of "
                f"{option('score')}, and they pair up in order. Give as many of each; scores "
                "with a column per class are one pattern, such as 'proba_*'."
            )
        scores = dict(zip(preds, scores.values(), strict=True))
    parts: dict[Part, dict[str, Given]] = {"pred": preds, "score": scores, "human": checks}
    pairs = ((part, model) for model in preds | scores for part in parts)
    return {Role(part, model): parts[part][model] for part, model in pairs if model in parts[part]}
