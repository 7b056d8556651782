"""One batch's columns, checked and put in the form in which they are tallied."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.api.loading import Loaded
from fourfold.api.options import check_cost
from fourfold.api.selection import Selection
from fourfold.columns.classes import tidy
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column, distinct, flat
from fourfold.columns.indicators import is_sparse
from fourfold.columns.label_codes import encode
from fourfold.columns.numbers import as_numbers, check_not_negative
from fourfold.columns.row_checks import gap_error, gaps, refuse_gaps, refuse_rows, rows_named
from fourfold.errors import InputError, option
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import block_of
from fourfold.kernels.summing import extent
from fourfold.tallies.state import Layout, ModelColumns, Options
from fourfold.tasks import TASKS
from fourfold.tasks.batch import TARGET, TRUTH, Checked, Offered, Role

_LIGHTEST = 1e-110  # a lighter row changes no total, and its square would vanish
_EXTRAS = ("count", "weight", "cost_fp", "cost_fn")


def tidied(column: Column) -> Column:
    """With each text label trimmed, so that an empty one shows as a gap."""
    return column.renamed(map(tidy, column.labels)) if isinstance(column, Coded) else column


def _gaps(column: Column) -> Array | None:
    floats = not isinstance(column, Coded) and not is_sparse(column) and column.dtype.kind == "f"
    suspect = math.isnan(extent(column)[0]) if floats else isinstance(column, Coded)
    return gaps(column) if suspect else None


def complete_rows(columns: Mapping[Role, Column]) -> Array | None:
    """Of tidied columns, the rows with every value; None if all have. A slice may be missing."""
    found = (_gaps(column) for role, column in columns.items() if role.part != "by")
    lost = [marks for marks in found if marks is not None]
    return np.flatnonzero(~np.any(lost, axis=0)) if lost else None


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


def amounts(column: Column, part: str, name: str) -> Array:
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


def weight_unit(weight: Array, earlier: Layout | None, name: str) -> float:
    """What weights are divided by, so that their squares and products exist."""
    high = float(weight.max())
    unit = 1.0 if high == 0 or 1e-50 < high < 1e50 else 2.0 ** (64 * (math.frexp(high)[1] // 64))
    unit = earlier.weight_unit if earlier else max(unit, 2.0**-1024)
    if high > min(1e60 * unit, 1e280):
        raise InputError(
            f"{name} reaches {high:.3g}, which is too extreme or too far from the first weights. "
            "Use one moderate scale throughout."
        )
    return unit


def _layout(
    selection: Selection, matrices: Sequence[str], classes: Sequence[Any], named: bool
) -> Layout:
    def name(part: str, owner: str = "") -> str | None:
        given = selection.given.get(Role(part, owner))
        return given and given.name

    cost: Any = selection.cost
    if isinstance(cost, dict):
        cost = tuple(name(f"cost_{key}") or cost[key] for key in ("fp", "fn"))
    return Layout(
        truth=selection.given[TRUTH].name,
        models=tuple(
            ModelColumns(m, name("pred", m), name("score", m), m in matrices)
            for m in selection.models
        ),
        classes=tuple(classes),
        named=named,
        by=tuple(role.owner for role in selection.given if role.part == "by"),
        weight=name("weight"),
        count=name("count"),
        cluster=name("cluster"),
        cost=cost,
        notes=selection.notes,
    )


def _checked(
    selection: Selection, raw: Mapping[Role, Column], options: Options, earlier: Layout | None
) -> tuple[dict[Role, Column], Layout, tuple[str, ...]]:
    columns: dict[Role, Column] = {}
    for role, column in raw.items():
        name = selection.given[role].name
        if role.part in _EXTRAS:
            columns[role] = amounts(column, role.part, name)
        elif role.part in ("by", "cluster"):
            columns[role] = (_slice_values if role.part == "by" else _blocks)(column, name)
    found = TASKS[options.task].check(Offered(selection.given, raw, options, earlier))
    columns |= found.columns
    matrices = [
        role.owner for role, c in found.columns.items() if role.part == "score" and c.ndim == 2
    ]
    layout = _layout(selection, matrices, found.classes, found.named)
    if (weight := columns.get(Role("weight"))) is not None:
        unit = weight_unit(weight, earlier, str(layout.weight))
        if unit != 1:
            weight, layout = weight / unit, replace(layout, weight_unit=unit)
        columns[Role("weight")] = (
            weight * (weight >= _LIGHTEST) if weight.min() < _LIGHTEST else weight
        )
    assert TARGET in columns or not any(model.score for model in layout.models)
    return columns, layout, found.unbounded


def _is_answer(role: Role, options: Options) -> bool:
    return role.part == "pred" and TASKS[options.task].has_answers


def _gap_error(
    selection: Selection, columns: Mapping[Role, Column], options: Options
) -> InputError | None:
    for role, column in {TRUTH: columns[TRUTH], **columns}.items():
        remedy = f"Fill them, or pass {option('missing', 'drop')}."
        if _is_answer(role, options):
            remedy += f" If the model gave no answer there, pass {option('missing', 'wrong')}."
        if role.part != "by" and (marks := _gaps(column)) is not None:
            return gap_error(marks, selection.given[role].name, remedy)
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


def prepare(
    selection: Selection, batch: Loaded, options: Options, earlier: Layout | None
) -> Checked:
    """Raise for any bad row, so that nothing can fail once tallying starts."""
    raw, where = {role: tidied(column) for role, column in batch.columns.items()}, batch.where
    answers = [role for role in raw if options.missing == "wrong" and _is_answer(role, options)]
    blanks = {role: blank for role in answers if (blank := _gaps(raw[role])) is not None}
    raw |= {role: _filled(raw[role], blank, raw[TRUTH]) for role, blank in blanks.items()}
    kept = complete_rows(raw) if options.missing == "drop" else None
    rows = batch.rows if kept is None else len(kept)
    if not rows:
        return Checked({}, 0, None, dropped=batch.rows)
    if kept is not None:
        raw, where = (
            {role: c[kept] for role, c in raw.items()},
            lambda row: batch.where(int(kept[row])),
        )
    with rows_named(where):
        try:
            columns, layout, unbounded = _checked(selection, raw, options, earlier)
        except InputError as error:  # a gap fails some check, but has a remedy of its own
            raise _gap_error(selection, raw, options) or error from None
    columns |= {role: _blanked(columns[role], blank) for role, blank in blanks.items()}
    return Checked(columns, rows, layout, batch.rows - rows, unbounded=unbounded).weighing()
