"""Rows that are not one model's on one test set: several runs, or training rows beside others.

Runs show in the data. The same truths come again under each value of some column, and a witness
agrees: ids that repeat in step, or the truth itself if it is mostly distinct.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Literal, NoReturn

import numpy as np

from fourfold.columns.classes import labels_of
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.id_keys import id_keys
from fourfold.columns.numbers import count_fractions
from fourfold.columns.usual_names import IDS, called, kind_of, letters, names_question
from fourfold.errors import ON_COMMAND_LINE, InputError, option, quoted
from fourfold.inputs.arguments import columns_in
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.guessing import Head, first_rows, guessed
from fourfold.inputs.ids import FILE, MOST_RUNS, IdSample
from fourfold.inputs.loader import Loader
from fourfold.rows.batch import CLUSTER, TRUTH, Given, Role
from fourfold.sources.pairing import Paired
from fourfold.sources.source import SAMPLE_ROWS, Source
from fourfold.tallies.setup import turned_off

Split = Literal["train", "test"]

_SPLITS: dict[Split, str] = {
    "train": "(train(ing)?|insample)(set|data)?",
    "test": "(test(ing)?|val|valid(ation)?|dev|eval|holdout|heldout|outofsample)(set|data)?",
}
_FEW_CASES = 10  # so few values are the levels of a design
_LONGEST_ID = 64  # characters


def splits_in(name: str, column: Column) -> list[Split]:
    """Which of training rows and others a column marks."""
    if letters(name) in ("istrain", "istest") and len(column.shape) == 1:
        return [*_SPLITS][: len(labels_of(column, 2))]
    words = map(letters, map(str, column.used()[:8])) if isinstance(column, Coded) else ()
    return [split for word in words for split in _SPLITS if re.fullmatch(_SPLITS[split], word)]


def refuse_split(column: str) -> NoReturn:
    raise InputError(
        f"{quoted(column)} marks both training rows and others, and pooled they would flatter the "
        f"model. Keep only the rows that it was not trained on, or pass {option('by', column)} to "
        "see each part."
    )


def _could_be_ids(column: Column) -> bool:
    if isinstance(column, Coded):
        return len(str(column.labels[0])) <= _LONGEST_ID
    return not count_fractions(column, 0)


def _witnesses(head: Head, truth: str, free: Sequence[str], files: int) -> list[str]:
    """Columns of any name, the truth among them, that could show the same cases to come again."""
    free = [name for name in free if name in head and _could_be_ids(head[name])]
    few = [name for name in free if len(labels_of(head[name], MOST_RUNS)) <= MOST_RUNS]
    marks, rows = {Role("by", n): head[n] for n in few}, max(map(len, head.values()), default=0)
    cut_short = rows >= SAMPLE_ROWS
    constant = (len(labels_of(head[name][: rows // 2], 1)) == 1 for name in few)
    # Then the first rows may hold hardly more than one run.
    early = files > 1 or (cut_short and (any(constant) or bool(called(few, "model", "run"))))

    def could_be(name: str) -> bool:
        sample = IdSample.of(id_keys(head[name], name), {TRUTH: head.get(truth), **marks})
        if sample.distinct * max(2, files) >= rows:
            shuffled = cut_short and name != truth and sample.same_cases(3)
            if early or shuffled:
                return sample.distinct > _FEW_CASES
        repeats = sample.distinct > _FEW_CASES and sample.mostly_repeat and sample.same_cases()
        return repeats and any(sample.in_step(sample.beside[role]) for role in marks)

    plain = [] if called(free, "case") else [name for name in free if kind_of(name) is None]
    names = [*called(free, "maybe case"), *[truth] * (truth in head), *plain]
    return list(filter(could_be, names))[:2] if marks or early else []


def columns_to_watch(source: Source, roles: Roles, head: Head, on: str | None) -> dict[Role, Given]:
    """The other columns that are read with all rows: ids, and marks of training rows."""
    taken, truth = columns_in(roles.given.values()), roles.given.get(TRUTH, Given("")).name
    paired, cluster = isinstance(source, Paired), roles.given.get(CLUSTER)
    free = [name for name in source.columns if name not in taken and (name in head or not head)]
    free = [name for name in free if name != on and ": " not in name] if paired else free
    usable = [name for name in free if name not in head or _could_be_ids(head[name])]
    # A row may have an id of its own beside that of the question which it answers.
    # Of an id of several columns, one part stands alone only if the others number its samples.
    joint = [name for name in usable if ", " in name and names_question(name) and name != on]
    parts = [name for name in (on or "").split(", ") if kind_of(name) != "draw"]
    cases = [n for n in called(usable, "case") if n != on and (n not in parts or parts == [n])]
    ids = [] if paired else [on] if on and on not in taken else cases[:1]
    ids += [name for name in (*joint, *cases) if names_question(name) and name not in ids][:2]
    if cluster is None:
        ids += called(usable, "subject", "other id")[:2]
        if roles.finds_clusters and not (paired or roles.forecasts):
            ids += _witnesses(head, truth, free, len(source.paths))
    elif called(cluster.columns, *IDS, "maybe case"):  # the caller has said what repeats
        ids = []
    splits = [n for n in free if kind_of(n) == "split" or (n in head and splits_in(n, head[n]))]
    watched = [*(Role("id", name) for name in ids), *(Role("split", name) for name in splits)]
    return {role: guessed(role.owner) for role in watched}


def _sampled(witness: Role, others: Sequence[Role], batches: Iterable[Loaded]) -> IdSample:
    return reduce(
        or_, (IdSample.in_batch(batch, witness, *others) for batch in batches), IdSample()
    )


def _unnamed_runs(sample: IdSample, witness: str, suspects: Sequence[Role]) -> Role | None:
    """Folds and designs repeat their truths too, but those are sorted, or few and repeated."""
    marks = [role for role in suspects if sample.in_step(sample.beside[role])]
    if not marks or kind_of(witness) in IDS:
        return marks[0] if marks and sample.distinct > _FEW_CASES / 2 else None
    keys, truth = sample.beside[marks[0]], sample.beside.get(TRUTH, sample.ids)
    first_run, classes = truth[keys == keys[0]], len(np.unique(truth))
    is_sorted = np.count_nonzero(np.diff(first_run)) < classes < sample.distinct
    runs = math.prod(len(np.unique(sample.beside[role])) for role in marks)
    distinct = kind_of(witness) == "maybe case" or 2 * runs * sample.distinct >= len(sample.ids)
    return marks[0] if distinct and not is_sorted and sample.distinct > _FEW_CASES else None


def _stacked(sample: IdSample, witness: str) -> bool:
    """Whether the ids run through, and then start again in another file or further down."""
    if (files := sample.beside.get(FILE)) is not None:
        if TRUTH not in sample.beside and sample.are_integers:  # which restart in any file
            return len(sample.ids) == sample.distinct * len(np.unique(files)) > sample.distinct
        proven = TRUTH not in sample.beside or sample.same_cases(3)
        if proven and _unnamed_runs(sample, witness, [FILE]):
            return True
    order, turns = sample.ids.argsort(kind="stable"), np.empty(len(sample.ids), int)
    turns[order] = np.arange(len(order)) - np.searchsorted(sample.ids[order], sample.ids[order])
    in_blocks = kind_of(witness) in IDS and (np.diff(turns) >= 0).all()
    return bool(in_blocks and sample.same_cases(3) and sample.in_step(turns))


def refuse_runs(source: Source, roles: Roles, witness: str, loader: Loader) -> None:
    """Read a witness whose cases come again beside the other columns, and refuse if it is runs."""
    taken = columns_in(given for role, given in roles.given.items() if role.part != "id")
    free = [name for name in source.columns if name not in taken and name != witness]
    head = first_rows(source, free[:200] + called(free[200:], "model", "run"))
    # Beside grades, a truth that is not scored still shows whether the cases are the same.
    truths = [] if TRUTH in roles.given else called(head, "truth", "either", "maybe truth")[:1]
    proven = bool(truths) or TRUTH in roles.given
    few = [n for n in head if n not in truths and len(labels_of(head[n], MOST_RUNS)) <= MOST_RUNS]
    sliced = [role for role in roles.given if role.part == "by"]
    marks = {Role("split", name): guessed(name) for name in (*few, *truths)}
    role = Role("id", witness)
    wider = replace(roles, given={**roles.given, **marks, role: guessed(witness)})
    sample = loader(wider, partial(_sampled, role, [*sliced, *marks]), partial(reduce, or_))
    if truths:
        sample = replace(sample, beside={**sample.beside, TRUTH: sample.beside[[*marks][-1]]})
    if not sample.same_cases():
        return
    named, draws = called(few, "model", "run"), called(few, "draw", *IDS)
    for mark in (*sliced, *(Role("split", name) for name in (*named, *draws))):
        if sample.in_step(sample.beside[mark]):
            if mark.part == "split" and mark.owner in named:
                _refuse(witness, mark.owner, roles, proven)
            sample = sample.within_each(mark)  # which accounts for those repeats
    # A patient's rows differ in many ways, and bare numbers restart, so any column will not do.
    summary_metrics = kind_of(witness) != "subject" and (proven or not sample.are_integers)
    others = (n for n in few if n not in draws and (proven or isinstance(head[n], Coded)))
    suspects = [Role("split", name) for name in others if summary_metrics]
    if runs := _unnamed_runs(sample, witness, suspects):
        _refuse(witness, runs.owner, roles, proven)
    if (proven or roles.finds_clusters) and _stacked(sample, witness):
        _refuse(witness, None, roles, proven)


def _refuse(witness: str, column: str | None, roles: Roles, proven: bool) -> NoReturn:
    is_id = witness != roles.given.get(TRUTH, Given("")).name
    on = f" and {option('on', witness)}" if is_id and kind_of(witness) != "case" else ""
    on = "" if ", " in witness else on  # an id of several columns is found again
    command = "fourfold compare" if ON_COMMAND_LINE.get() else "fourfold.compare"
    where = f"under each value of {quoted(column)}" if column else "more than once"
    repeats = f" If they are repeats of one model, pass {option('cluster', witness)}."
    apart = option("by", column) if column else turned_off("cluster")
    others = f" If they are other cases, pass {apart}."
    raise InputError(
        f"The same cases, by {quoted(witness)}, come {where}, so these rows look like several "
        f"runs and not one model. Pass {option('model', column or 'COLUMN')}{on} if a column names "
        f"the runs, or give `{command}` a file for each.{repeats * is_id}"
        + (others if column or not (proven and is_id) else "")
    )
