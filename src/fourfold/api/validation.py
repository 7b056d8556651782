"""One batch's columns, checked and put in the form in which they are tallied."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.api.options import check_cost
from fourfold.columns.classes import tidied
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column, distinct, flat
from fourfold.columns.label_codes import encode
from fourfold.columns.numbers import as_numbers, check_not_negative, weight_unit
from fourfold.columns.row_checks import gap_error, refuse_gaps, refuse_rows, rows_named
from fourfold.errors import InputError, option
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import block_of
from fourfold.kernels.summing import extent
from fourfold.tallies.state import Layout, ModelColumns, Options
from fourfold.tasks import TASKS
from fourfold.tasks.batch import TRUTH, Checked, Loaded, Offered, Role, Roles, missing_rows

_LIGHTEST = 1e-110  # a lighter row changes no total, and its square would vanish
_EXTRAS = ("count", "weight", "cost_fp", "cost_fn")


def _slice_values(column: Column, name: str) -> Coded:
    """Any values will do, so those that JSON lacks, such as dates and ranges, become text."""
    column = flat(column, name)
    if not isinstance(column, Coded):
        return (
            distinct(column)
            if column.dtype.kind in "fu" and column.itemsize > 1
            else encode(column, name)
        )
    plain = (str, int, float, type(None))
    return column.renamed(x if isinstance(x, plain) else str(x) for x in column.labels)


def _id(label: Any) -> int:
    """The same on every machine, and for 7, 7.0 and "7", which files cannot tell apart."""
    text = str(label).removesuffix(".0")
    if text.removeprefix("-").isdecimal() and len(text) < 19:
        return int(text)
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


def _blocks(column: Column, name: str) -> Array:
    column = flat(column, name)
    refuse_gaps(column, name)
    if not isinstance(column, Coded):
        if column.dtype.kind in "iu" and max(map(abs, extent(column))) < 10**17:
            return block_of(column)
        column = distinct(column)
    return block_of(np.array([_id(label) for label in column.labels], np.int64))[column.codes]


def _amounts(column: Column, part: str, name: str) -> Array:
    values = as_numbers(flat(column, name), name).astype(np.float64, copy=False)
    high = check_not_negative(values, name)
    if part.startswith("cost"):
        check_cost(high, name)
    if part == "count":
        remedy = f"A count is a whole number of rows; importance goes in {option('weight')}."
        refuse_rows(
            values, (np.floor(values) != values) | (values > 2**53), name, "a fraction", remedy
        )
    return values


def _weight_unit(weight: Array, earlier: Layout | None, name: str) -> float:
    """What weights are divided by, so that their squares and products exist."""
    high = float(weight.max())
    unit = earlier.weight_unit if earlier else weight_unit(high)
    if high > min(1e60 * unit, 1e280):
        raise InputError(
            f"{name} reaches {high:.3g}, which is too extreme or too far from the first weights. "
            "Use one moderate scale throughout."
        )
    return unit


def _layout(roles: Roles, matrices: Sequence[str], classes: Sequence[Any], named: bool) -> Layout:
    def name(part: str, owner: str = "") -> str | None:
        given = roles.given.get(Role(part, owner))
        return given and given.name

    cost: Any = roles.cost
    if isinstance(cost, Mapping):
        cost = tuple(name(f"cost_{key}") or cost[key] for key in ("fp", "fn"))
    return Layout(
        truth=roles.given[TRUTH].name,
        models=tuple(
            ModelColumns(m, name("pred", m), name("score", m), m in matrices) for m in roles.models
        ),
        classes=tuple(classes),
        named=named,
        by=tuple(role.owner for role in roles.given if role.part == "by"),
        weight=name("weight"),
        count=name("count"),
        cluster=name("cluster"),
        cost=cost,
        notes=roles.notes,
    )


def _checked(
    roles: Roles, raw: Mapping[Role, Column], options: Options, earlier: Layout | None
) -> tuple[dict[Role, Column], Layout, tuple[str, ...]]:
    columns: dict[Role, Column] = {}
    for role, column in raw.items():
        name = roles.given[role].name
        if role.part in _EXTRAS:
            columns[role] = _amounts(column, role.part, name)
        elif role.part in ("by", "cluster"):
            columns[role] = (_slice_values if role.part == "by" else _blocks)(column, name)
    found = TASKS[options.task].check(Offered(roles.given, raw, options, earlier))
    columns |= found.columns
    matrices = [
        role.owner for role, c in found.columns.items() if role.part == "score" and c.ndim == 2
    ]
    layout = _layout(roles, matrices, found.classes, found.named)
    if (weight := columns.get(Role("weight"))) is not None:
        unit = _weight_unit(weight, earlier, str(layout.weight))
        if unit != 1:
            weight, layout = weight / unit, replace(layout, weight_unit=unit)
        columns[Role("weight")] = (
            weight * (weight >= _LIGHTEST) if weight.min() < _LIGHTEST else weight
        )
    return columns, layout, found.unbounded


def _is_answer(role: Role, options: Options) -> bool:
    return role.part == "pred" and TASKS[options.task].has_answers


def _gap_error(roles: Roles, columns: Mapping[Role, Column], options: Options) -> InputError | None:
    for role, column in {TRUTH: columns[TRUTH], **columns}.items():
        remedy = f"Fill them, or pass {option('missing', 'drop')}."
        if _is_answer(role, options):
            remedy += f" If the model gave no answer there, pass {option('missing', 'wrong')}."
        if role.part != "by" and (marks := missing_rows(column)) is not None:
            return gap_error(marks, roles.given[role].name, remedy)
    return None


def _filled(answers: Column, blank: Array, truth: Column) -> Column:
    """With a stand-in for each blank, so that the given answers are checked like any others."""
    if blank.all():
        return truth
    return answers[np.where(blank, blank.argmin(), np.arange(len(blank)))]


def _blanked(answers: Coded, blank: Array) -> Coded:
    """With None, which is no class, as the answer on some rows."""
    codes = np.where(blank, np.int32(len(answers.labels)), answers.codes)
    return Coded(codes, [*answers.labels, None])


def validated(roles: Roles, batch: Loaded, options: Options, earlier: Layout | None) -> Checked:
    """Raise for any bad row, so that nothing can fail once tallying starts."""
    raw = {role: tidied(column) for role, column in batch.columns.items()}
    answers = [role for role in raw if options.missing == "wrong" and _is_answer(role, options)]
    blanks = {role: blank for role in answers if (blank := missing_rows(raw[role])) is not None}
    raw |= {role: _filled(raw[role], blank, raw[TRUTH]) for role, blank in blanks.items()}
    kept = batch._replace(columns=raw)
    if options.missing == "drop":
        kept = kept.complete(*{role.part for role in raw} - {"by"})
    if not kept.rows:
        return Checked({}, 0, None, dropped=batch.rows)
    raw, rows = dict(kept.columns), kept.rows
    with rows_named(kept.where):
        try:
            columns, layout, unbounded = _checked(roles, raw, options, earlier)
        except InputError as error:  # a gap fails some check, but has a remedy of its own
            raise _gap_error(roles, raw, options) or error from None
    columns |= {role: _blanked(columns[role], blank) for role, blank in blanks.items()}
    return Checked(columns, rows, layout, batch.rows - rows, unbounded=unbounded).weighing()
