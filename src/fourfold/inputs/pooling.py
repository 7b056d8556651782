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

from fourfold.columns.classes import alike, labels_of, spelling
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.id_keys import id_keys
from fourfold.columns.numbers import count_fractions
from fourfold.columns.usual_names import IDS, called, is_unnamed, kind_of, letters, names_question
from fourfold.errors import ON_COMMAND_LINE, InputError, option, quoted
from fourfold.inputs.arguments import columns_in
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.conventions import convention_of
from fourfold.inputs.guessing import Head, first_rows, guessed
from fourfold.inputs.ids import FILE, MOST_RUNS, IdSample, RunStarts, is_designed
from fourfold.inputs.loader import Loader
from fourfold.rows.batch import CLUSTER, TRUTH, Given, Role
from fourfold.sources.pairing import Paired
from fourfold.sources.source import SAMPLE_ROWS, Source
from fourfold.stats.distributions import chi_square_tail
from fourfold.tallies.setup import turned_off
from fourfold.wording import joined

Split = Literal["train", "test"]

_TRAIN = r"\b(train(ing)?|in ?sample)(set|data)?\b"
_TEST = r"\b(test(ing)?|val(id\w*)?|dev|eval|h[eo]ld ?out|out ?of ?(sample|fold)|oof)(set|data)?\b"
_DRAWS_OR_RUNS = ("trial", "promptid")
_ERROR = Role("derived", "error")
_MOST_SPLITS = 8
_FEW_CASES = 10  # so few values are the levels of a design
_LONGEST_ID = 128  # characters


def splits_in(name: str, column: Column) -> set[Split]:
    """Which of training rows and others a column marks. If its name says so, any word is one."""
    kind = kind_of(name)
    labels = labels_of(column, _MOST_SPLITS) if len(column.shape) == 1 else ()
    if kind == "split flag" and len(labels) <= 2:  # `is_test` swaps the two, to no effect
        return {"train" if spelling(label)[0] in "1ty" else "test" for label in labels}
    texts = [x for x in labels if isinstance(x, str) and len(labels) <= _MOST_SPLITS]
    words = {re.sub(r"[\W\d_]+", " ", text.casefold()) for text in texts}
    trains = {text for text in words if re.search(_TRAIN, text)}
    tests = {text for text in words - trains if kind == "split" or re.search(_TEST, text)}
    if len(trains | tests) <= len(words) / 2:  # as among departments
        return set()
    marked: dict[Split, object] = {"train": trains, "test": tests}
    return {split for split in marked if marked[split]}


def refuse_split(column: str) -> NoReturn:
    raise InputError(
        f"{quoted(column)} marks both training rows and others, and pooled they would flatter the "
        f"model. Keep only the rows that it was not trained on, or pass {option('by', column)} to "
        "see each part."
    )


def _could_be_ids(name: str, head: Head) -> bool:
    """Fractions are none, nor is long text unless its name says so."""
    if isinstance(column := head.get(name), Coded):
        return bool(kind_of(name)) or len(str(column.labels[0])) <= _LONGEST_ID
    return column is None or not count_fractions(column, 0)


def _with_few_values(head: Head, names: Iterable[str]) -> list[str]:
    """The columns that could name runs."""
    return [n for n in names if n in head and len(labels_of(head[n], MOST_RUNS)) <= MOST_RUNS]


def _witnesses(head: Head, truth: str, free: Sequence[str], files: int) -> list[str]:
    """The truth and the columns of any name, if they could show the same cases to come again."""
    few, rows = _with_few_values(head, free), max(map(len, head.values()), default=0)
    marks, cut_short = {Role("by", name): head[name] for name in few}, rows >= SAMPLE_ROWS
    constant = (len(labels_of(head[name][: rows // 2], 1)) == 1 for name in few)
    # Then the first rows may hold hardly more than one run.
    early = files > 1 or (cut_short and (any(constant) or bool(called(few, "model", "run"))))

    def could_be(name: str) -> bool:
        sample = IdSample.of(id_keys(head[name], name), {TRUTH: head.get(truth), **marks})
        if sample.distinct <= _FEW_CASES:
            return False
        shuffled = cut_short and sample.same_cases(3)
        shuffled = shuffled and (name != truth or any(map(sample.repeat_across, marks)))
        if (early or shuffled) and sample.distinct * max(2, files) >= rows:
            return True
        return sample.mostly_repeat and sample.same_cases() and any(map(sample.in_step, marks))

    kinds = () if called(free, "case") else (None, "draw") if truth in head else (None,)
    plain = [name for name in free if name in head and kind_of(name) in kinds]
    names = [*[truth] * (truth in head), *(n for n in plain if _could_be_ids(n, head))]
    return list(filter(could_be, names))[:2] if marks or early else []


def columns_to_watch(source: Source, roles: Roles, head: Head, on: str | None) -> dict[Role, Given]:
    """The other columns that are read with all rows: ids, and marks of splits and runs."""
    taken, truth = columns_in(roles.given.values()), roles.given.get(TRUTH, Given("")).name
    paired, cluster = isinstance(source, Paired), roles.given.get(CLUSTER)
    free = [name for name in source.columns if name not in taken and (name in head or not head)]
    free = [name for name in free if name != on and ": " not in name] if paired else free
    usable = [name for name in free if _could_be_ids(name, head)]
    # A row may have an id of its own beside that of the question which it answers.
    # Of an id of several columns, one part stands alone only if the others number its samples.
    joint = [name for name in usable if ", " in name and names_question(name) and name != on]
    parts = [name for name in (on or "").split(", ") if kind_of(name) != "draw"]
    cases = [n for n in called(usable, "case") if n != on and (n not in parts or parts == [n])]
    ids = [] if paired else [on] if on and on not in taken else cases[:1]
    ids += [name for name in (*joint, *cases) if names_question(name) and name not in ids][:2]
    seeks_runs = cluster is None and roles.finds_clusters and not (paired or roles.forecasts)
    if cluster is None:
        ids += called(usable, "subject", "other id")[:2]
        if seeks_runs:
            ids += called(usable, "maybe case")[:2]
            ids += _witnesses(head, truth, free, len(source.paths))
            ids.sort(key=is_unnamed)  # a named column makes a clearer witness
    elif called(cluster.columns, *IDS, "maybe case"):  # the caller has said what repeats
        ids = []
    splits = called(free, "split", "split flag")
    splits += [n for n in free if isinstance(head.get(n), Coded) and splits_in(n, head[n])]
    if truth and seeks_runs:
        splits += called(free, "model", "run")[:1]
    watched = [*(Role("id", name) for name in ids), *(Role("split", name) for name in splits)]
    return {role: guessed(role.owner) for role in watched}


def _with_errors(batch: Loaded) -> Loaded:
    """With how far the first model's answer is from the truth on each row, or with its grade."""
    columns = {role.part: column for role, column in reversed([*batch.columns.items()])}
    truth, errors = columns.get("truth"), columns.get("pred", columns.get("score"))
    if errors is None:
        return batch
    if truth is not None and len(truth.shape) == len(errors.shape) == 1:
        if isinstance(truth, Coded) or isinstance(errors, Coded):
            errors = alike(truth, errors)
        else:
            errors = abs(truth.astype(float) - errors)
    return batch._replace(columns={**batch.columns, _ERROR: errors})


def _sampled(witness: Role, others: Sequence[Role], batches: Iterable[Loaded]) -> IdSample:
    samples = (IdSample.in_batch(_with_errors(x), witness, _ERROR, *others) for x in batches)
    return reduce(or_, samples, IdSample())


def _errors_differ(sample: IdSample, name: str) -> bool:
    """Whether the same cases fare better under some value of a column, which draws never do.

    An analysis of variance of ranks, with cases as blocks. A share under 0.2% does not matter.
    """
    if _ERROR not in sample.beside:
        return False
    keys = sample.ids, sample.beside[Role("split", name)], sample.beside[_ERROR]
    case, value, rank = (np.unique(x, return_inverse=True)[1] for x in keys)
    residual = rank - (np.bincount(case, rank) / np.bincount(case))[case]
    explained = np.bincount(value, residual) ** 2 @ (1 / np.bincount(value))
    share = float(explained / (residual @ residual or 1))
    statistic = share * (len(case) - sample.distinct)
    return share > 0.002 and chi_square_tail(statistic, value.max()) < 1e-4


def _is_design(sample: IdSample, witness: str, marks: Sequence[Role]) -> bool:
    """Folds, designs and countdowns repeat their truths too, but sorted, or few and repeated."""
    kind = kind_of(witness)
    if kind in IDS or (kind == "maybe case" and not sample.are_integers):
        return sample.distinct <= _FEW_CASES / 2
    keys, truth = sample.beside[marks[0]], sample.beside.get(TRUTH, sample.ids)
    first_run, sizes = truth[keys == keys[0]], np.unique(keys, return_counts=True)[1]
    is_sorted = np.count_nonzero(np.diff(first_run)) < len(np.unique(truth)) < sample.distinct
    if is_unnamed(witness):  # which starts again in any table
        is_sorted = is_designed(first_run)
    elif is_sorted and kind == "maybe case" and letters(witness) != "index" and marks[0] != FILE:
        is_sorted = not _errors_differ(sample, marks[0].owner)
    counts_down = np.median(sizes) < 0.9 * sizes.max() and all(first_run[1:] >= first_run[:-1])
    runs = math.prod(map(sample.levels, marks))
    repeated = kind != "maybe case" and 2 * runs * sample.distinct < len(sample.ids)
    return bool(is_sorted or counts_down) or repeated or sample.distinct <= _FEW_CASES


def _stacked(sample: IdSample, witness: str) -> bool:
    """Whether the ids run through, and then start again in another file or further down."""
    if (files := sample.beside.get(FILE)) is not None:
        if TRUTH not in sample.beside and sample.are_integers:  # which restart in any file
            return len(sample.ids) == sample.distinct * len(np.unique(files)) > sample.distinct
        proven = TRUTH not in sample.beside or sample.same_cases(3)
        if proven and sample.in_step(FILE) and not _is_design(sample, witness, [FILE]):
            return True
    order, turns = sample.ids.argsort(kind="stable"), np.empty(len(sample.ids), int)
    turns[order] = np.arange(len(order)) - np.searchsorted(sample.ids[order], sample.ids[order])
    in_blocks = kind_of(witness) in IDS and (np.diff(turns) >= 0).all()
    as_files = replace(sample, beside={FILE: turns})
    return bool(in_blocks and sample.same_cases(3) and as_files.in_step(FILE))


def _parted(sample: IdSample, names: Iterable[str]) -> tuple[IdSample, list[str]]:
    """The columns under whose values the same ids come again, and the ids told apart by those."""
    marks = list[str]()
    for name in names:
        if sample.in_step(mark := Role("split", name)):
            sample, marks = sample.within_each(mark), [*marks, name]
    return sample, marks


def _is_draw(name: str, column: Column, roles: Roles, in_parts: bool, sample: IdSample) -> bool:
    """Whether the same case under each value of a column is still one model's.

    Where each case's rows lie together, a number that could name runs may count its parts. Then,
    and under a name that serves for both draws and runs, the errors decide.
    """
    kind, word = kind_of(name), letters(name)
    # An epoch is a sample of a graded answer, but a checkpoint of a model in training.
    if (
        word == "epoch"
        and TRUTH in roles.given
        and name not in convention_of(roles.available).marks
    ):
        could_be = in_parts
    elif word in _DRAWS_OR_RUNS:
        could_be = True
    elif kind in ("draw", "subject", "case") or names_question(name) or word == "visitid":
        return True
    else:
        is_number = not isinstance(column, Coded)
        could_be = in_parts and is_number and (kind == "other id" or count_fractions(column, 0) > 0)
    return could_be and not _errors_differ(sample, name)


def refuse_runs(source: Source, roles: Roles, witness: str, loader: Loader) -> None:
    """Read a witness whose cases come again beside the other columns, and refuse if it is runs."""
    taken = columns_in(
        given for role, given in roles.given.items() if role.part not in ("id", "split")
    )
    free = [name for name in source.columns if name not in taken and name != witness]
    head = first_rows(source, free[:200] + called(free[200:], "model", "run"))
    # Beside grades, a truth that is not scored still shows whether the cases are the same.
    truths = [] if TRUTH in roles.given else called(head, "truth", "either", "maybe truth")[:1]
    proven = bool(truths) or TRUTH in roles.given
    few = _with_few_values(head, (name for name in head if name not in truths))
    sliced = [role for role in roles.given if role.part == "by"]
    marks = {Role("split", name): guessed(name) for name in (*few, *truths)}
    role = Role("id", witness)
    wider = replace(roles, given={**roles.given, **marks, role: guessed(witness)})
    sample = loader(wider, partial(_sampled, role, [*sliced, *marks]), partial(reduce, or_))
    if truths:
        sample = replace(sample, beside={**sample.beside, TRUTH: sample.beside[[*marks][-1]]})
    if not sample.same_cases():
        return
    is_name = witness not in taken and (kind_of(witness) in IDS or not sample.are_integers)
    in_parts = is_name and np.count_nonzero(np.diff(sample.ids)) < sample.distinct
    for mark in sliced:  # which the caller knows of
        sample = sample.within_each(mark) if sample.in_step(mark) else sample
    sample, runs = _parted(sample, called(few, "model", "run"))
    sample, _ = _parted(sample, [n for n in few if _is_draw(n, head[n], roles, in_parts, sample)])

    def could_name_runs(name: str) -> bool:
        """With no truth, whole numbers may count samples, and ids restart under each word."""
        if isinstance(head[name], Coded):
            return proven or not sample.are_integers or letters(name) in _DRAWS_OR_RUNS
        return proven or count_fractions(head[name], 0) > 0 or _errors_differ(sample, name)

    # A patient's rows differ in many ways.
    suspects = () if kind_of(witness) == "subject" else filter(could_name_runs, few)
    _, others = _parted(sample, suspects)
    if others and not _is_design(sample, witness, [Role("split", name) for name in others]):
        runs += others
    if runs or ((proven or roles.finds_clusters) and _stacked(sample, witness)):
        _refuse(witness, runs, roles, proven)


def refuse_named_runs(column: str, starts: RunStarts, roles: Roles) -> None:
    """Without ids, a name such as `model` is the second witness that the same truths are runs."""
    if starts.agree:
        _refuse(roles.given[TRUTH].name, [column], roles, True)


def _refuse(witness: str, columns: Sequence[str], roles: Roles, proven: bool) -> NoReturn:
    is_id = witness != roles.given.get(TRUTH, Given("")).name
    on = f" and {option('on', witness)}" if is_id and kind_of(witness) != "case" else ""
    on = "" if ", " in witness else on  # an id of several columns is found again
    command = "fourfold compare" if ON_COMMAND_LINE.get() else "fourfold.compare"
    names = joined(list(map(quoted, columns)))
    where = f"under each value of {names}" if columns else "more than once"
    repeats = f" If they are repeats of one model, pass {option('cluster', witness)}."
    apart = option("by", "+".join(columns)) if columns else turned_off("cluster")
    others = f" If they are other cases, pass {apart}."
    raise InputError(
        f"The same cases, by {quoted(witness)}, come {where}, so these rows look like several "
        f"runs and not one model. Pass {option('model', '+'.join(columns) or 'COLUMN')}{on} if a "
        f"column names the runs, or give `{command}` a file for each.{repeats * is_id}"
        + (others if columns or not (proven and is_id) else "")
    )
