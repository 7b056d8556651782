"""Which column plays which part."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from fourfold.api.options import read_cost
from fourfold.columns.indicators import is_sparse
from fourfold.columns.row_checks import column_names
from fourfold.errors import InputError, listed, option, quoted
from fourfold.sources import Wanted, find_column
from fourfold.tasks.batch import TRUTH, Given, Part, Role, Roles

USUAL = {
    "truth": ("y_true", "truth", "true_label", "actual", "label", "target", "obs"),
    "pred": ("y_pred", "pred", "predicted", "prediction"),
    "score": ("score", "proba", "probability"),
}
_EXTRAS: tuple[Part, ...] = ("weight", "count", "cluster")
_COSTS: tuple[tuple[str, Part], ...] = (("fp", "cost_fp"), ("fn", "cost_fn"))
_UNNAMED = {"truth": "y_true", "pred": "y_pred", "by": "slice"}
_READ_AS = {"truth": "labels", "pred": "labels", "by": "keys", "cluster": "ids"}


def wanted(roles: Roles) -> Wanted:
    """The columns to read. One with several parts is read for the most demanding."""
    order, kinds = ("labels", "numbers", "keys", "ids"), dict[str, str]()
    for kind in order:
        for role, given in roles.given.items():
            if _READ_AS.get(role.part, "numbers") == kind:
                kinds = dict.fromkeys(given.columns, kind) | kinds
    return Wanted(*[tuple(sorted(n for n in kinds if kinds[n] == kind)) for kind in order])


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
        if find_column(self._columns, text) is None and part in USUAL:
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
        return Given(name, (), value, _headings(value))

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

    def guess(self, part: str, taken: Iterable[str] = ()) -> str | None:
        free = [name for name in self._columns or () if name not in taken]
        found = [name for name in free if re.sub(r"[ .-]", "_", name.casefold()) in USUAL[part]]
        if len(found) > 1:
            self.refuse(
                f"Any of {listed(found)} could be the {part}", f"Say which with {option(part)}."
            )
        return found[0] if found else None


def refuse_no_model(roles: Roles) -> NoReturn:
    if not roles.available:
        raise InputError(f"There is nothing to score. Pass {option('pred')} or {option('score')}.")
    _Resolver(roles.available).refuse(
        "No column has a usual name for predictions or scores",
        f"Name one with {option('pred')} or {option('score')}.",
    )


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


def select(
    columns: Sequence[str] | None, truth: Any, pred: Any, score: Any, **others: Any
) -> Roles:
    """Resolve the arguments against the data's columns, guessing those that were left out."""
    resolver, cost = _Resolver(columns), read_cost(others["cost"])
    given = {Role("by", name): own for name, own in resolver.several("by", others["by"]).items()}
    extras: dict[Part, Any] = {part: others[part] for part in _EXTRAS}
    if isinstance(cost, dict):
        extras |= {part: cost[key] for key, part in _COSTS if not isinstance(cost[key], float)}
        cost = {key: value if isinstance(value, float) else None for key, value in cost.items()}
    given |= {Role(part): resolver.one(part, v) for part, v in extras.items() if v is not None}
    preds, scores = resolver.several("pred", pred), resolver.several("score", score)
    if truth is None:
        if columns is None:
            raise InputError(
                f"There is no truth. Pass its values, or {option('data')} that holds it."
            )
        truth = resolver.guess(
            "truth", [n for g in (*preds.values(), *scores.values()) for n in g.columns]
        )
    if truth is None:
        resolver.refuse(
            "No column has a usual name for the truth", f"Name it with {option('truth')}."
        )
    given[TRUTH] = resolver.one("truth", truth)
    guessed = columns is not None and pred is None and score is None
    if guessed:
        taken = [name for role, own in given.items() if role.part != "by" for name in own.columns]
        preds, scores = (
            resolver.several(part, resolver.guess(part, taken)) for part in ("pred", "score")
        )
    for own in (*preds.values(), *scores.values()):
        if shared := set(own.columns) & set(given[TRUTH].columns):
            raise InputError(
                f"The column {listed(shared)} is both the truth and a prediction, which would "
                "score perfectly. Name another column for one of them."
            )
    by_name = isinstance(pred, Mapping) and isinstance(score, Mapping)
    return Roles(given | _models(preds, scores, by_name), cost, guessed, columns or ())
