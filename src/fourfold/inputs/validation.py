"""One batch's columns, checked and put in the form in which they are tallied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fourfold.columns.classes import PADDING, coded, column_classes, spelling, tidied
from fourfold.columns.coded import Coded, Label, join, sorted_labels
from fourfold.columns.containers import Column, flat
from fourfold.columns.numbers import as_numbers, check_not_negative, weight_unit
from fourfold.columns.row_checks import (
    gap_error,
    refuse_gaps,
    refuse_labels,
    refuse_rows,
    rows_named,
)
from fourfold.columns.tags import as_lists, tag_matrix, tags_in
from fourfold.errors import InputError, listed, option
from fourfold.facts import fact
from fourfold.inputs.batches import Loaded, Roles, missing_rows
from fourfold.inputs.detect import fraction_rows, fractions_in, labels_are
from fourfold.inputs.lone_scores import as_chances
from fourfold.inputs.prices import check_cost
from fourfold.inputs.slicing import cuts_of, slice_values
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import CLUSTER, ROW, TRUTH, Given, Offered, Outputs, Part, Role
from fourfold.rows.checked import Checked
from fourfold.tallies.clusters import cluster_keys
from fourfold.tallies.setup import FIRST_AXIS, Layout, ModelColumns, Options
from fourfold.tasks import TASKS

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
    return tuple(classes) if TASKS[options.task].has_answers else ()


def _layout(roles: Roles, found: Outputs) -> Layout:
    # Scores of which only the answers are left.
    spent = {
        r: g.name for r, g in roles.given.items() if r.part == "score" and r not in found.columns
    }
    notes = [fact("raw-scores:matrix", columns=tuple(spent.values()))] if spent else []

    def name(part: Part, owner: str = "") -> str | None:
        given = roles.given.get(Role(part, owner))
        return (given and given.name) or None

    def model(owner: str) -> ModelColumns:
        role = Role("score", owner)
        if role in spent:
            return ModelColumns(owner, name("pred", owner) or name("score", owner), None)
        matrix = role in found.columns and len(found.columns[role].shape) == 2
        logits = role in roles.given and roles.given[role].logits
        return ModelColumns(owner, name("pred", owner), name("score", owner), matrix, logits)

    cost: Any = roles.cost
    if isinstance(cost, Mapping):
        cost = name("cost_fp") or cost["fp"], name("cost_fn") or cost["fn"]
    return Layout(
        truth=name("truth") or "",
        models=tuple(map(model, roles.models)),
        classes=tuple(found.classes),
        named=found.named,
        by=tuple(role.owner for role in roles.given if role.part == "by"),
        cuts=cuts_of(roles),
        crossed=roles.crossed,
        weight=name("weight"),
        count=name("count"),
        cluster=name("cluster"),
        cluster_guessed=CLUSTER in roles.given and roles.given[CLUSTER].guessed,
        cost=cost,
        notes=(*roles.notes, *notes),
        masks=roles.masks,
    )


def _as_chances(batch: Offered) -> Offered:
    columns = dict(batch.columns)
    for role, given in batch.given.items():
        if conversion := given.conversion:
            score = as_numbers(columns[role], given.name)
            if conversion.certainty:
                score = score / conversion.certainty
                answers, positive = coded(columns[Role("pred", role.owner)]), batch.options.positive
                columns[role] = as_chances(score, answers, given.name, positive, conversion.pair)
            else:
                columns[role] = np.column_stack([1 - score, score])
    return batch._replace(columns=columns)


def _as_matrices(batch: Offered) -> Offered:
    """Tags as 0/1 matrices. Their columns are those listed or scored, or else all that occur."""
    lists = {
        r: as_lists(batch.columns[r], batch.given[r].name) for r in batch.playing("truth", "pred")
    }
    for role, column in lists.items():
        refuse_gaps(column, batch.given[role].name)
    true, tags = tags_in(lists[TRUTH]) - {None}, tags_in(*lists.values()) - {None}
    if len({isinstance(tag, str) for tag in tags}) > 1:
        raise InputError(f"The tags mix text and numbers ({listed(tags)}). Use one kind.")
    known: Sequence[Label] | None = batch.options.labels
    for role in batch.playing("score"):
        if headings := batch.given[role].headings:
            known = column_classes(headings, list(known or tags))
        elif known is None:
            numbers = range(batch.columns[role].shape[-1])
            known = numbers if tags <= set(numbers) else sorted_labels(true)
    if known is not None:
        spelled = {str(tag): tag for tag in tags}
        known = [spelled.get(str(tag), tag) for tag in known]
        if batch.playing("score") and (unscored := true.difference(known)):
            raise InputError(
                f"The tags {listed(unscored)} have no score. Name the score's columns after the "
                f"tags, or pass {option('labels')} with the tag of each."
            )
    order = tuple(sorted_labels(tags) if known is None else known) or (None,)
    if marks := [tag for tag in order if tag in (PADDING, *batch.options.ignore)]:
        raise InputError(
            f"{listed(marks)} is among the tags, and {option('ignore')} leaves out only whole "
            f"rows. Remove it from the lists, or list the tags that count in {option('labels')}."
        )
    given = {**batch.given, **{r: batch.given[r]._replace(headings=order) for r in lists}}
    columns = {**batch.columns, **{r: cast(Column, tag_matrix(c, order)) for r, c in lists.items()}}
    return Offered(given, columns, replace(batch.options, labels=None), batch.earlier)


def _checked(roles: Roles, batch: Offered) -> tuple[Outputs, Layout]:
    columns, order = (
        dict[Role, Column](),
        _order(batch.columns.get(TRUTH), batch.options, batch.earlier),
    )
    unit = 1.0
    for role, column in batch.columns.items():
        given = roles.given.get(role, Given(""))
        if role == ROW:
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
        elif role.part == "cluster":
            column = flat(column, given.name)
            if not given.guessed:
                refuse_gaps(column, given.name)
            columns[role] = cluster_keys(column, given.name == FIRST_AXIS)
    tags = TRUTH in roles.given and roles.given[TRUTH].tags
    open_ended = tags and not (batch.options.labels or batch.playing("score"))
    batch = _as_matrices(batch) if tags else batch
    found = TASKS[batch.options.task].check(_as_chances(batch))
    layout = replace(_layout(roles, found), order=order, weight_unit=unit)
    if open_ended:
        layout = replace(layout, classes=(), tags=layout.classes)
    return found._replace(columns=columns | found.columns), layout


def _is_answer(role: Role, options: Options) -> bool:
    return role.part == "pred" and TASKS[options.task].has_answers


def _needs_values(roles: Roles) -> list[Role]:
    """A slice may be missing, and so may an id that nobody asked for."""
    found = (
        r for r, own in roles.given.items() if r.part != "by" and not (r == CLUSTER and own.guessed)
    )
    return sorted(found, key=lambda role: role != TRUTH)


def _refuse_gaps(roles: Roles, batch: Offered) -> None:
    for role in _needs_values(roles):
        if (marks := missing_rows(batch.columns[role])) is not None:
            given, remedy = roles.given[role], f"Fill them, or pass {option('missing', 'drop')}."
            if _is_answer(role, batch.options):
                remedy += f" If the model gave no answer there, pass {option('missing', 'wrong')}."
            elif (
                role.part == "score"
                and (pred := roles.given.get(Role("pred", role.owner)))
                and given.guessed
            ):
                remedy += f" To score only the answers, pass {option('pred', pred.name)}."
            elif role.part == "score":
                remedy = f"A model that puts out NaN may have diverged. {remedy}"
            raise gap_error(marks, given.name, remedy)


def _refuse_non_classes(truth: Column, name: str, options: Options) -> None:
    """Padding and stray fractions fail other checks or none, but have remedies of their own."""
    if len(truth.shape) > 1 or not TASKS[options.task].has_answers:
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
    if len(answers.shape) > 1 or not fractions_in(answers):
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
    kinds = ({isinstance(x, str) for x in own.labels if x is not None} for own in answers)
    if labels_are(options) != "classes" or not any(len(own) > 1 for own in kinds):
        return columns
    labels = {r: coded(c) for r, c in columns.items() if r.part in ("truth", "pred")}
    return columns | {
        role: own.renamed(x if x is None or isinstance(x, str) else spelling(x) for x in own.labels)
        for role, own in labels.items()
    }


def _blanks(roles: Roles, lost: Mapping[Role, Array]) -> dict[str, tuple[int, int]]:
    """Per model, the rows with a truth that it left blank, and those that the first did too."""

    def rows(of_model: str | None) -> Array:
        own = (r for r in lost if (r.owner if r.part in ("pred", "score") else None) == of_model)
        return np.asarray(np.any([lost[role] for role in own], axis=0))

    scorable, first = ~rows(None), rows(roles.models[0])
    found = {model: rows(model) & scorable for model in roles.models}
    return {m: (int(own.sum()), int((own & first).sum())) for m, own in found.items() if own.any()}


def validated(roles: Roles, batch: Loaded, options: Options, earlier: Layout | None) -> Checked:
    """Raise for any bad row, so that nothing can fail once tallying starts."""
    result = Checked({}, 0, None, ignored=batch.ignored, items=batch.items)
    if not batch.rows:
        return result
    raw = {r: tidied(c) if r.part in ("by", "cluster") else c for r, c in batch.columns.items()}
    kept = batch._replace(columns=_one_family(raw, options))
    if options.missing == "drop":
        lost = {r: m for r in _needs_values(roles) if (m := missing_rows(raw[r])) is not None}
        if lost:
            kept = kept.only(np.flatnonzero(~np.any(list(lost.values()), axis=0)))
            result = replace(result, dropped=batch.rows - kept.rows, blanks=_blanks(roles, lost))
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
            found, layout = _checked(roles, offered)
        except InputError:
            _refuse_gaps(roles, offered)  # a gap fails some check, but has a remedy of its own
            if truth is not None:
                _refuse_non_classes(truth, roles.given[TRUTH].name, options)
            raise
        if isinstance(classes := found.columns.get(TRUTH), Coded) and PADDING in classes.labels:
            _refuse_non_classes(classes, layout.truth, options)
    columns = found.columns | {r: _restored(found.columns[r], m, given[r]) for r, m in odd.items()}
    return replace(
        result, columns=columns, rows=kept.rows, layout=layout, unbounded=found.unbounded
    ).weighing()
