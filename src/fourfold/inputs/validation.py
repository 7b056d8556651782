"""One batch's columns, checked and put in the form in which they are tallied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.columns.classes import PADDING, coded, spelling, tidied
from fourfold.columns.coded import Coded, Label, join
from fourfold.columns.containers import Column, flat
from fourfold.columns.numbers import (
    as_numbers,
    check_not_negative,
    count_fractions,
    finite_extent,
    fraction_rows,
    weight_unit,
)
from fourfold.columns.row_checks import (
    gap_error,
    missing_rows,
    refuse_gaps,
    refuse_labels,
    refuse_rows,
    rows_named,
)
from fourfold.columns.times import NO_TIME, as_times
from fourfold.errors import InputError, option
from fourfold.inputs.batches import Loaded, Roles, Shaping
from fourfold.inputs.lists import tags_as_matrices
from fourfold.inputs.prices import check_cost
from fourfold.inputs.slicing import slice_values
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import (
    CLUSTER,
    CUTOFF,
    GROUP,
    QUESTION,
    ROW,
    SERIES,
    TIME,
    TRUTH,
    Given,
    Offered,
    Outputs,
    Part,
    Role,
)
from fourfold.rows.checked import Checked
from fourfold.rows.scores import as_probabilities
from fourfold.tallies.clusters import cluster_keys
from fourfold.tallies.setup import FIRST_AXIS, Layout, ModelColumns, Options, turned_off
from fourfold.tallies.slice_key import Cut
from fourfold.tasks import TASKS
from fourfold.tasks.grouped import GroupedTask
from fourfold.tasks.task import find_metric
from fourfold.wording import shown

_LIGHTEST = 1e-110  # a lighter row changes no total, and its square would vanish
_EXTRAS = ("count", "cost_fp", "cost_fn")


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


def _times(column: Column, given: Given) -> Array:
    """In a column that nobody asked for, only dates count, and any may be missing."""
    if given.guessed and isinstance(column, np.ndarray) and column.dtype.kind != "M":
        return np.full(len(column), NO_TIME).view("M8[us]")
    times = as_times(column, given.name, f", or pass {turned_off('time')}" * given.guessed)
    if given.guessed:
        return times if times.dtype.kind == "M" else _times(times, given)
    refuse_gaps(times, given.name)
    if times.dtype.kind == "f":
        finite_extent(times, given.name)
    return times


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


def _order(truth: Column | None, options: Options, earlier: Layout | None) -> tuple[Label, ...]:
    known = earlier.order if earlier else ()
    if known or not (isinstance(truth, Coded) and truth.ordered):
        return known
    classes = (x for x in truth.labels if x is not None and x not in options.ignore)
    return tuple(classes) if TASKS[options.task].is_single_label else ()


def _layout(roles: Roles, outputs: Outputs, shaping: Shaping) -> Layout:
    def name(part: Part, owner: str = "") -> str | None:
        given = roles.given.get(Role(part, owner))
        return (given and given.name) or None

    models, notes = list[ModelColumns](), [*shaping.notes, *roles.notes]
    for model in roles.models:
        pred, score = name("pred", model), name("score", model)
        scores = outputs.columns.get(Role("score", model))
        if score and scores is None:  # only its answers are left
            notes.append(
                f"The rows of {shown(score)} are not probabilities with a sum of 1, so only the "
                f"order within a row is judged. If they are logits, pass {option('logits')}."
            )
            pred, score = pred or score, None
        matrix = scores is not None and len(scores.shape) == 2
        logits = bool(score) and roles.given[Role("score", model)].logits
        meaning = roles.given.get(Role("pred", model), Given("")).score_meaning
        levels = sorted(r.level for r in roles.given if r[:2] == ("quantile", model))
        columns = ModelColumns(model, pred, score, matrix, logits, meaning, tuple(levels))
        models.append(replace(columns, human=name("human", model)))
    cost: Any = roles.cost
    if isinstance(cost, Mapping):
        cost = name("cost_fp") or cost["fp"], name("cost_fn") or cost["fn"]
    added = tuple((role.owner,) for role in shaping.given if role.part == "by")
    return Layout(
        truth=name("truth") or "",
        models=tuple(models),
        classes=tuple(outputs.classes),
        named=outputs.named,
        by=tuple(role.owner for role in roles.given if role.part == "by"),
        cuts=tuple(g.cut for g in roles.given.values() if isinstance(g.cut, Cut)),
        crossed=roles.crossed and roles.crossed + added,
        weight=name("weight"),
        count=name("count"),
        cluster=name("cluster"),
        cluster_guessed=CLUSTER in roles.given and roles.given[CLUSTER].guessed,
        time=name("time"),
        series=name("series"),
        cutoff=name(*CUTOFF[:2]),
        season=shaping.season,
        time_guessed=TIME in roles.given and roles.given[TIME].guessed,
        cost=cost,
        notes=tuple(notes),
        masks=shaping.masks,
        class_axis=shaping.class_axis,
        one_hot=shaping.one_hot,
    )


def _checked(roles: Roles, batch: Offered, shaping: Shaping) -> tuple[Outputs, Layout]:
    columns, unit = dict[Role, Column](), 1.0
    order = _order(batch.columns.get(TRUTH), batch.options, batch.earlier)
    for role, column in batch.columns.items():
        given = roles.given.get(role, Given(""))
        if role == ROW or (given.derived and role.part != "by"):
            columns[role] = column
        elif role.part == "weight":
            weight = _amounts(column, role.part, given.name)
            unit = _weight_unit(weight, batch.earlier, given.name)
            weight = weight if unit == 1 else weight / unit
            columns[role] = weight * (weight >= _LIGHTEST) if weight.min() < _LIGHTEST else weight
        elif role.part in _EXTRAS:
            columns[role] = _amounts(column, role.part, given.name)
        elif role.part == "by":
            columns[role] = slice_values(column, given)
        elif role.part == "time":
            columns[role] = _times(flat(column, given.name), given)
        elif role == SERIES:
            refuse_gaps(column, given.name)
            columns[role] = column
        elif role in (CLUSTER, GROUP):
            column = flat(column, given.name)
            if not given.guessed:
                refuse_gaps(column, given.name)
            columns[role] = cluster_keys(column, given.name == FIRST_AXIS)
            if role == CLUSTER and TRUTH not in roles.given:
                columns[QUESTION] = columns[role]
    tags = TRUTH in roles.given and roles.given[TRUTH].tags
    open_ended = tags and not (batch.options.labels or batch.playing("score"))
    batch = tags_as_matrices(batch) if tags else batch
    outputs = TASKS[batch.options.task].check(as_probabilities(batch))
    layout = replace(_layout(roles, outputs, shaping), order=order, weight_unit=unit)
    if open_ended:
        layout = replace(layout, classes=(), tags=layout.classes)
    return outputs._replace(columns=columns | outputs.columns), layout


def _is_answer(role: Role, options: Options) -> bool:
    return role.part == "pred" and TASKS[options.task].is_single_label


def _needs_values(roles: Roles) -> list[Role]:
    """Slices and people's checks may be missing, as may an id or a date that nobody asked for."""
    needy = (
        r
        for r, g in roles.given.items()
        if r.part not in ("by", "human") and not (r in (CLUSTER, TIME) and g.guessed)
    )
    return sorted(needy, key=lambda role: role != TRUTH)


def _refuse_gaps(roles: Roles, batch: Offered) -> None:
    for role in _needs_values(roles):
        if (marks := missing_rows(batch.columns[role])) is not None:
            given, remedy = roles.given[role], f"Fill them, or pass {option('missing', 'drop')}."
            pred = roles.given.get(Role("pred", role.owner))
            if _is_answer(role, batch.options) or (
                role.part == "pred" and TRUTH not in roles.given
            ):
                remedy += f" If the model gave no answer there, pass {option('missing', 'wrong')}."
            elif role.part == "score" and pred and given.guessed:
                remedy += f" To score only the answers, pass {option('pred', pred.name)}."
            elif role.part == "score":
                remedy = f"A model that puts out NaN may have diverged. {remedy}"
            raise gap_error(marks, given.name, remedy)


def _refuse_non_classes(truth: Column, name: str, options: Options) -> None:
    """Padding and stray fractions fail other checks or none, but have remedies of their own."""
    if len(truth.shape) > 1 or not TASKS[options.task].is_single_label:
        return
    labels = coded(truth)
    if PADDING in labels.labels and PADDING not in (options.labels or ()):
        remedy = (
            f"Pass {option('ignore', PADDING)} to leave them out. If it is a real value, list it "
            f"in {option('labels')} or pass {option('task', 'regression')}."
        )
        refuse_labels(labels, lambda x: x == PADDING, name, "the mark of padding", remedy)
    if not isinstance(labels.labels, range):
        remedy = f"Correct them, or pass {option('task', 'regression')} if these are quantities."
        refuse_rows(labels, fraction_rows(labels), name, "a fraction among its classes", remedy)


def _odd_answers(answers: Column, options: Options, first: bool) -> Array | None:
    """Rows whose answer is wrong whatever the truth: a blank if so asked, or a stray fraction."""
    blank = missing_rows(answers) if options.missing == "wrong" else None
    if len(answers.shape) > 1 or not count_fractions(answers, 0):
        return blank
    odd = fraction_rows(answers)
    if first and odd.sum() > max(1, len(odd) / 2):  # these are scores, which the task will refuse
        return blank
    return odd if blank is None else odd | blank


def _filled(answers: Column, odd: Array, truth: Column) -> Column:
    """With a stand-in for each odd answer, so that the others are checked as usual."""
    return truth if odd.all() else answers[np.where(odd, odd.argmin(), np.arange(len(odd)))]


def _restored(answers: Column, odd: Array, original: Column) -> Coded:
    both = join([coded(answers), coded(original[odd])])
    codes = both.codes[: len(odd)].copy()
    codes[odd] = both.codes[len(odd) :]
    return Coded(codes, both.labels)


def _one_family(columns: dict[Role, Column], options: Options) -> dict[Role, Column]:
    """Where some answers to numbered classes are words, all are text, as they are in a file."""
    answers = [c for r, c in columns.items() if _is_answer(r, options) and isinstance(c, Coded)]
    kinds = ({isinstance(x, str) for x in column.labels if x is not None} for column in answers)
    if options.labels_are != "classes" or all(len(kind) < 2 for kind in kinds):
        return columns
    labels = {r: coded(c) for r, c in columns.items() if r.part in ("truth", "pred")}
    return columns | {
        role: c.renamed(x if x is None or isinstance(x, str) else spelling(x) for x in c.labels)
        for role, c in labels.items()
    }


def _with_blanks_failed(grades: Column, name: str, options: Options) -> Column:
    """A missing grade as 0, provided that none is worse."""
    if missing_rows(grades) is None:
        return grades
    best = {getattr(find_metric(name, options), "best", None) for name in options.metrics or ()}
    if "low" in best or (isinstance(grades, np.ndarray) and (grades < 0).any()):
        raise InputError(
            f"{option('missing', 'wrong')} counts a missing grade as 0, which is not the worst in "
            f"{name}. Fill them with the worst grade, or pass {option('missing', 'drop')}."
        )
    if isinstance(grades, Coded):
        return grades.renamed(0 if label is None else label for label in grades.labels)
    return np.where(np.isnan(grades), 0, grades)


def _blanks(roles: Roles, lost: Mapping[Role, Array]) -> dict[str, tuple[int, int]]:
    """Per model, the rows with a truth that it left blank, and those that the first did too."""

    def rows(of_model: str | None) -> Array:
        ours = (
            r
            for r in lost
            if (r.owner if r.part in ("pred", "score", "quantile") else None) == of_model
        )
        return np.asarray(np.any([lost[role] for role in ours], axis=0))

    scorable, first = ~rows(None), rows(roles.models[0])
    blank = {model: rows(model) & scorable for model in roles.models}
    return {m: (int(x.sum()), int((x & first).sum())) for m, x in blank.items() if x.any()}


def validated(roles: Roles, batch: Loaded, options: Options, earlier: Layout | None) -> Checked:
    """Raise for any bad row, so that nothing can fail once tallying starts."""
    result = Checked({}, 0, None, batch.dropped, ignored=batch.ignored, items=batch.items)
    if not batch.rows:
        return result
    roles = replace(roles, given={**roles.given, **batch.shaping.given})
    raw = {
        r: tidied(c) if r.part in ("by", "cluster", "group", "time") else c
        for r, c in batch.columns.items()
    }
    raw |= {ROW: batch.origin.positions} if batch.origin else {}
    if options.missing == "wrong" and TRUTH not in raw:
        grades = (role for role in batch.columns if role.part == "pred")
        raw |= {r: _with_blanks_failed(raw[r], roles.given[r].name, options) for r in grades}
        roles = replace(roles, notes=(*roles.notes, "A missing grade counts as 0."))
    kept = batch._replace(columns=_one_family(raw, options))
    if options.missing == "drop":
        lost = {r: m for r in _needs_values(roles) if (m := missing_rows(raw[r])) is not None}
        if lost:
            kept = kept.only(np.flatnonzero(~np.any(list(lost.values()), axis=0)))
            dropped = batch.dropped + batch.rows - kept.rows
            result = replace(result, dropped=dropped, blanks=_blanks(roles, lost))
        if not kept.rows:
            return result
    given, truth = kept.columns, kept.columns.get(TRUTH)
    odd = {
        role: marks
        for role, column in given.items()
        if _is_answer(role, options)
        and (marks := _odd_answers(column, options, earlier is None)) is not None
    }
    filled = {role: _filled(given[role], marks, given[TRUTH]) for role, marks in odd.items()}
    offered = Offered(roles.given, {**given, **filled}, options, earlier)
    with rows_named(kept.where):
        try:
            outputs, layout = _checked(roles, offered, batch.shaping)
        except InputError:
            _refuse_gaps(roles, offered)  # a gap fails some check, but has a remedy of its own
            if truth is not None:
                _refuse_non_classes(truth, roles.given[TRUTH].name, options)
            raise
        if isinstance(classes := outputs.columns.get(TRUTH), Coded) and PADDING in classes.labels:
            _refuse_non_classes(classes, layout.truth, options)
    columns = outputs.columns | {
        r: _restored(outputs.columns[r], m, given[r]) for r, m in odd.items()
    }
    return replace(
        result, columns=columns, rows=kept.rows, layout=layout, unbounded=outputs.unbounded
    ).weighing(GROUP if isinstance(TASKS[options.task], GroupedTask) else None)
